//! The tensors of a module, in the order of its visit, which is all that ranks have in common: ids are random.

use std::collections::HashMap;
use std::fmt::{Debug, Write};
use std::hash::Hash;

use crate::Layout;

/// What a step does with a float of a module.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Role {
    /// Its gradient is averaged.
    Trained,
    /// Its value is averaged.
    Statistic,
    /// Nothing.
    Frozen,
}

/// Follows the visit of a module whose floats are of type `T`.
pub struct Census<Id, T> {
    description: String,
    /// Each of these once, however often it is tied.
    trained: Vec<(Id, T, Vec<usize>)>,
    statistics: Vec<(Id, T, Vec<usize>)>,
    /// A name for each parameter that no other has, whatever its role, with its shape. And how often each path was met.
    keys: HashMap<Id, (String, Vec<usize>)>,
    paths: HashMap<String, usize>,
    path: Vec<String>,
    /// The name under which each parameter first appeared in a role.
    names: HashMap<(Id, Role), String>,
}

impl<Id, T> Default for Census<Id, T> {
    fn default() -> Self {
        let (description, trained, statistics, keys, paths, path, names) = Default::default();
        Self { description, trained, statistics, keys, paths, path, names }
    }
}

impl<Id: Copy + Eq + Hash, T> Census<Id, T> {
    /// The visit enters the field `name`.
    pub fn enter(&mut self, name: &str) {
        self.path.push(name.into());
    }

    /// The visit leaves the field that it entered last.
    pub fn exit(&mut self) {
        self.path.pop();
    }

    /// Where the visit is.
    pub fn path(&self) -> String {
        self.path.join(".")
    }

    /// The visit meets a tensor that can have no gradient.
    pub fn constant(&mut self, dtype: impl Debug, shape: &[usize]) {
        self.describe("frozen", dtype, shape);
    }

    /// The visit meets a float.
    pub fn float(&mut self, id: Id, role: Role, tensor: T, dtype: impl Debug, shape: &[usize]) {
        self.keys.entry(id).or_insert_with(|| {
            // A module that is written by hand may not name its fields.
            let path = self.path.join(".");
            let count = *self.paths.entry(path.clone()).and_modify(|count| *count += 1).or_default();
            (if count == 0 { path } else { format!("{path}#{count}") }, shape.to_vec())
        });
        if let Some(name) = self.names.get(&(id, role)) {
            return self.describe(&format!("tied to `{name}`"), dtype, shape);
        }
        self.names.insert((id, role), self.path());
        let (words, list) = match role {
            Role::Trained => ("trained", &mut self.trained),
            Role::Statistic => ("a running statistic", &mut self.statistics),
            Role::Frozen => return self.constant(dtype, shape),
        };
        list.push((id, tensor, shape.to_vec()));
        self.describe(words, dtype, shape);
    }

    fn describe(&mut self, role: &str, dtype: impl Debug, shape: &[usize]) {
        let name = self.path();
        write!(self.description, "\nhas `{name}` ({dtype:?} {shape:?}, {role})").expect("a string has room");
    }

    /// What a rank does that broadcasts this module. Ranks can work together if they say the same.
    pub fn broadcast(&self) -> String {
        format!("broadcasts a model{}", self.description)
    }

    /// The name and the shape of each parameter for which `find` has something, with that, in the order of the names.
    pub fn named<Found>(self, mut find: impl FnMut(Id) -> Option<Found>) -> Vec<(String, Vec<usize>, Found)> {
        let mut all =
            Vec::from_iter(self.keys.into_iter().filter_map(|(id, (name, shape))| Some((name, shape, find(id)?))));
        all.sort_by(|a, b| a.0.cmp(&b.0));
        all
    }

    /// Gives each tensor its place. Statistics are ready first, and gradients in about the reverse of the visit.
    pub fn into_places(self, is_double: impl Fn(&T) -> bool) -> Places<Id, T> {
        let mut layout = Layout::new(self.description, self.statistics.len());
        let (mut tensors, mut by_id) = (Vec::new(), HashMap::new());
        for (id, tensor, shape) in self.statistics.into_iter().chain(self.trained.into_iter().rev()) {
            layout.push(self.keys[&id].0.clone(), shape, is_double(&tensor));
            by_id.insert(id, tensors.len());
            tensors.push(tensor);
        }
        Places { layout, tensors, by_id }
    }
}

/// The tensors that ranks average, each at its place in their vector.
pub struct Places<Id, T> {
    /// Where the places lie.
    pub layout: Layout,
    /// The tensor at each place.
    pub tensors: Vec<T>,
    by_id: HashMap<Id, usize>,
}

impl<Id: Eq + Hash, T> Places<Id, T> {
    /// The place of the gradient of `id`, if that is trained.
    pub fn of_gradient(&self, id: Id) -> Option<usize> {
        self.by_id.get(&id).copied().filter(|&place| place >= self.layout.statistics)
    }

    /// The place of each trained parameter. The tensors are let go.
    pub fn into_gradients(mut self) -> HashMap<Id, usize> {
        self.by_id.retain(|_, place| *place >= self.layout.statistics);
        self.by_id
    }

    /// The place of `id`, if that is a running statistic.
    pub fn of_statistic(&self, id: Id) -> Option<usize> {
        self.by_id.get(&id).copied().filter(|&place| place < self.layout.statistics)
    }

    /// Whether any tensor is a running statistic.
    pub fn has_statistics(&self) -> bool {
        self.layout.statistics > 0
    }

    /// The trained tensors, with their places.
    pub fn trained(&self) -> impl Iterator<Item = (usize, &T)> {
        self.tensors.iter().enumerate().skip(self.layout.statistics)
    }
}
