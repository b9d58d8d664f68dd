//! Reverse mode: recording a graph, and running passes over it.
//!
//! The two halves are one unit, because a node holds the code of its own backward step, and a pass frees nodes.

pub(crate) mod autocast;
pub mod backward;
pub mod graph;
pub(crate) mod jvp;
pub mod once;
