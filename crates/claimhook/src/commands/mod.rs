//! One file for each command, or for a few that belong together.
//!
//! A command parses its flags, calls one operation and shows the result.

pub(crate) mod claim_and_check;
pub(crate) mod completions_and_man;
pub(crate) mod eval;
pub(crate) mod hooks;
pub(crate) mod night;
pub(crate) mod plan;
pub(crate) mod progress;
pub(crate) mod pull_request;
pub(crate) mod queue;
pub(crate) mod setup;
pub(crate) mod sync_and_publish;
