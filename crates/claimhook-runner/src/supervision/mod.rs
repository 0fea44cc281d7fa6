//! Runs a command with time limits and a log, so that nothing it starts outlives it.
//!
//! ```text
//! caller ──starts──> supervisor ──starts──> command ──> descendants
//! ```
//!
//! The caller uses a [`JobRunner`]. The supervisor is a second process of the same binary, which
//! calls [`supervise`]. It ends all descendants when the command exits, when the caller asks, or
//! when the caller dies, even by `kill -9`.
//!
//! This module uses nothing else of this crate.

mod child;
mod descendants;
pub(crate) mod interrupt;
mod job;
mod job_result;
mod log;
mod output;
mod supervisor;

pub(crate) use self::child::{wait_briefly, wait_or_kill};
pub(crate) use self::descendants::kill_tagged;
pub(crate) use self::job::{Job, JobDir, JobRunner};
pub(crate) use self::job_result::{JobEnd, JobResult};
pub(crate) use self::log::LogFile;
pub(crate) use self::output::OutputListener;
pub use self::supervisor::{SUPERVISE_SUBCOMMAND, SupervisorStreams, supervise};
