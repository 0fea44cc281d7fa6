//! One file for each command, or for a few that belong together.
//!
//! A command parses its flags, calls one operation and shows the result.

pub mod claim_and_check;
pub mod completions_and_man;
pub mod eval;
pub mod hooks;
pub mod night;
pub mod progress;
pub mod queue;
pub mod setup;
pub mod sync_and_publish;
