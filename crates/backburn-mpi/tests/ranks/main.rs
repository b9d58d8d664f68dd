//! Tests on several ranks. Each starts `mpirun` on this same program, where it runs again as a rank.

mod checkpoints;
mod disagreements;
mod failures;
mod gradients;
mod launch;
mod models;
mod training;
