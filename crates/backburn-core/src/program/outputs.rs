//! The values that a program gives.

use alloc::collections::BTreeMap;
use alloc::sync::Arc;
use alloc::vec::Vec;
use core::fmt;

use super::{Program, ProgramError};
use crate::lower::{Concrete, Kernels};
use crate::meta::Meta;

/// The targets of one evaluation, by name.
pub struct Outputs<K: Kernels> {
    program: Arc<Program>,
    /// One place for each output of the program.
    values: Vec<Option<Concrete<K>>>,
}

/// Is shown the path, the id and the meta of each tracked parameter of a module.
type SeeParameter<'a, Id> = &'a mut dyn FnMut(&str, Id, Meta);

impl<K: Kernels> Outputs<K> {
    /// The values that were `computed`, each with its place among the outputs of `program`.
    pub fn new(program: Arc<Program>, computed: impl Iterator<Item = (usize, Concrete<K>)>) -> Self {
        let mut values: Vec<_> = program.outputs().iter().map(|_| None).collect();
        computed.for_each(|(place, value)| values[place] = Some(value));
        Self { program, values }
    }

    /// The output `name` as a tensor of this `kind` and `rank`, if `typed` takes it for one.
    pub fn get<T>(
        &self,
        name: &str,
        (kind, rank): (&str, usize),
        typed: impl FnOnce(Concrete<K>) -> Option<T>,
    ) -> Result<T, ProgramError> {
        let value = self.at(self.program.outputs().place(name)?)?;
        let expected = format_args!("{kind} of rank {rank}, as it is asked for");
        typed(value.clone()).ok_or_else(|| ProgramError::unfit("output", name, expected, value.meta()))
    }

    /// The outputs in `group` as the gradients of the parameters that `visit` shows. Those of a tied one are added.
    ///
    /// A parameter that the program has no gradient for gets none, but some parameter must have one.
    pub fn gradients<Id: Ord>(
        &self,
        group: &str,
        visit: impl FnOnce(SeeParameter<Id>),
    ) -> Result<BTreeMap<Id, Concrete<K>>, ProgramError> {
        let (mut sums, mut failure) = (BTreeMap::new(), None);
        visit(&mut |path, id, parameter| match self.like(path, parameter) {
            Ok(Some(gradient)) => {
                let sum = sums.remove(&id).into_iter().fold(gradient, |sum, term| sum + term);
                sums.insert(id, sum);
            }
            Ok(None) => {}
            Err(error) => failure = Some(error),
        });
        let unknown = || self.program.outputs().place(group).err().filter(|_| sums.is_empty());
        failure.or_else(unknown).map_or(Ok(sums), Err)
    }

    /// The output `name`, if the program has one of that name. It must be like `expected`, a tensor of a module.
    pub fn like(&self, name: &str, expected: Meta) -> Result<Option<Concrete<K>>, ProgramError> {
        let Some(place) = self.program.outputs().find(name) else { return Ok(None) };
        match self.at(place)? {
            value if value.meta() == expected => Ok(Some(value.clone())),
            value => {
                Err(ProgramError::unfit("output", name, format_args!("{expected}, as in the module"), value.meta()))
            }
        }
    }

    fn at(&self, place: usize) -> Result<&Concrete<K>, ProgramError> {
        let name = &self.program.outputs()[place];
        let missing = || ProgramError::unfit("output", name, "among the targets of `eval`", "not computed");
        self.values[place].as_ref().ok_or_else(missing)
    }
}

impl<K: Kernels> Clone for Outputs<K> {
    fn clone(&self) -> Self {
        Self { program: self.program.clone(), values: self.values.clone() }
    }
}

impl<K: Kernels> fmt::Debug for Outputs<K> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let named = self.program.outputs().iter().zip(&self.values);
        f.debug_map().entries(named.filter_map(|(name, value)| Some((name, value.as_ref()?.meta())))).finish()
    }
}
