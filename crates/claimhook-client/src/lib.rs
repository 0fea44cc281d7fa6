//! A clone's side of claimhook: reaching a gate through plain git, and preparing work for it.
//!
//! The operations are [`init`](init::init), [`check`](check::check),
//! [`draft_claim`](draft::draft_claim), [`doctor`](doctor::doctor), [`sync`](hosted::sync),
//! [`publish`](hosted::publish), an agent's [`stop_hook`] and those of a [`Reviewer`]. Those that also
//! work on the server live here, since they must know both sides.

#![deny(missing_docs)]

pub mod check;
pub mod doctor;
pub mod draft;
mod gate_access;
pub mod hosted;
pub mod import;
pub mod init;

pub mod merging;
mod push;
pub mod requeue;
mod reviewer;
pub mod stop_hook;
mod upstream;

pub use self::gate_access::{AGENT_AT_WORK_FILE, gate_dir, has_agent_at_work};
pub use self::init::land_command;
pub use self::push::{GateInfo, PushResult};
pub use self::reviewer::Reviewer;
pub use self::upstream::{RepoLocation, Upstream};
