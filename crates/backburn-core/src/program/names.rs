//! The names of a program's feeds or outputs.

use alloc::format;
use alloc::string::String;
use alloc::vec::Vec;
use core::ops::Deref;

use hashbrown::HashMap;

use super::ProgramError;

/// Distinct names, in order. Dots group them: `model` stands for `model.weight` and `model.bias`.
#[derive(Clone)]
pub struct Names {
    role: &'static str,
    list: Vec<String>,
    places: HashMap<String, usize>,
}

impl Names {
    pub(super) fn new(role: &'static str, list: Vec<String>) -> Result<Self, ProgramError> {
        let mut places = HashMap::with_capacity(list.len());
        for (place, name) in list.iter().enumerate() {
            if places.insert(name.clone(), place).is_some() {
                return Err(ProgramError::DuplicateName { role, name: name.clone() });
            }
        }
        Ok(Self { role, list, places })
    }

    /// The place of `name`, if it is here.
    pub fn find(&self, name: &str) -> Option<usize> {
        self.places.get(name).copied()
    }

    /// The place of `name`.
    pub fn place(&self, name: &str) -> Result<usize, ProgramError> {
        self.find(name).ok_or_else(|| self.unknown(name))
    }

    /// The places of the given names, and of the members of the given groups, in order and each once.
    pub fn select(&self, wanted: &[&str]) -> Result<Vec<usize>, ProgramError> {
        let mut places = Vec::new();
        for &name in wanted {
            let is_member = |&place: &usize| self[place].strip_prefix(name).is_some_and(|rest| rest.starts_with('.'));
            let before = places.len();
            match self.find(name) {
                Some(place) => places.push(place),
                None => places.extend((0..self.len()).filter(is_member)),
            }
            if places.len() == before {
                return Err(self.unknown(name));
            }
        }
        places.sort_unstable();
        places.dedup();
        Ok(places)
    }

    /// Each of `names` behind `prefix`, which is repeated until none of them is taken.
    pub(super) fn unused(&self, prefix: &str, mut names: Vec<String>) -> Vec<String> {
        loop {
            names.iter_mut().for_each(|name| *name = format!("{prefix}.{name}"));
            if names.iter().all(|name| self.find(name).is_none()) {
                return names;
            }
        }
    }

    fn unknown(&self, name: &str) -> ProgramError {
        const SHOWN: usize = 8;
        let known = match self.len().checked_sub(SHOWN) {
            None | Some(0) => format!("{:?}", self.list),
            Some(more) => format!("{:?} and {more} more", &self[..SHOWN]),
        };
        ProgramError::UnknownName { role: self.role, name: name.into(), known }
    }
}

impl Deref for Names {
    type Target = [String];

    fn deref(&self) -> &[String] {
        &self.list
    }
}
