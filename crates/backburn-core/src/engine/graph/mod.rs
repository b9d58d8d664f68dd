//! The forward pass: tensors own the graph.
//!
//! A [`Tracked`] value points to the node that made it, and nodes point to their parents, so dropping the last
//! tensor frees the graph. Nodes carry gradient edges and cells or ledger entries carry recompute edges. They are apart
//! so that a gradient edge never keeps a value alive.

mod applied;
mod cell;
mod crossing;
mod draft;
mod edge;
mod hooks;
mod keep;
mod link;
mod node;
mod recording;
pub(crate) mod savers;
mod tracked;
mod watch;

pub(crate) use cell::{Cell, CellRecipe, Source};
pub(crate) use edge::Edge;
pub use edge::{Mark, NodeRef};
pub(crate) use hooks::HookChain;
pub use hooks::{Callbacks, Hook, HookHandle, Label};
pub(crate) use keep::Kept;
pub use keep::{Backing, Provenance};
pub(crate) use link::Link;
pub(crate) use node::{Flags, Nature, Node, Operand};
pub use recording::Recording;
pub use tracked::Tracked;
pub(crate) use watch::{excuse, intended};
