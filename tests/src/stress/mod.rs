//! Graphs that are very deep, never differentiated, shared between threads or interrupted by a panic.

mod depth;
mod leaks;
mod loops;
mod panics;
mod threads;
