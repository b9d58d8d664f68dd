//! The forward pass: tensors own the graph.
//!
//! A [`Tracked`] value points to the node that made it, and nodes point to their parents, so dropping the last
//! tensor frees the graph. Nodes carry gradient edges and [`Cell`]s carry recompute edges. They are apart so that a
//! gradient edge never keeps a value alive.

mod cell;
mod draft;
mod node;
mod recording;
mod tracked;

pub use cell::Cell;
pub(crate) use cell::{Kept, KeptValues, Replay, Source};
pub(crate) use node::Node;
pub use node::{NodeId, NodeRef};
pub use recording::Recording;
pub use tracked::Tracked;
