//! One attempt: the agent works on an item, and its files become a commit.
//!
//! Nothing that the agent prints or returns makes an item done. Only the gate does that, later.

mod agent_run;
mod classify;
mod collect;
mod prompt;
mod steps;

pub(crate) use self::collect::keep_unfinished_attempt;
pub(crate) use self::steps::{AfterAttempt, Attempt};
