//! One file for each command, or for a few that belong together.
//!
//! A command parses its flags, calls one operation and shows the result.

pub mod check;
pub mod claim;
pub mod completions_and_man;
pub mod eval;
pub mod hooks;
pub mod init;
pub mod install;
pub mod progress;
pub mod queue;
pub mod run;
pub mod sync_and_publish;
pub mod watch_and_stop;
