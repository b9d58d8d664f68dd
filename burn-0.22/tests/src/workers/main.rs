//! Threads that a trainer starts: a budget that reaches them, and gradients that are reduced over their devices.

mod budget;
mod cards;
mod reduction;
