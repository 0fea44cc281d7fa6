//! A local gate and a host that takes no hooks: [`publish()`] sends accepted work to the host, and
//! [`sync()`] brings the host's commits and the user's own into the gate.
//!
//! The host gets copies of the gate's commits, and may squash or rebase those again. So ancestry does
//! not tell what it has merged:
//!
//! - `work` divides the gate's history into the pieces that the host is not known to have.
//! - `host_merge` finds which of them the host has merged since, and merges its branch accordingly.
//! - `publications` is the record by which the copies are known again.

mod gate_supplies;
mod host_merge;
pub(crate) mod local_gate;
mod project;
mod publications;
mod publish;
mod sync;
mod work;

pub use self::publish::{Publication, PublishRequest, PublishedCommit, publish};
pub use self::sync::{SyncOutcome, sync};
