//! Verify at the gate, through real pushes.

mod checkout;
mod failures;
mod first_code;
mod packages;
mod processes;
pub mod project;
mod proof;
mod red_branch;
mod remembered_runs;
mod reports;
mod review;
mod sandbox;
mod staged_proof;
