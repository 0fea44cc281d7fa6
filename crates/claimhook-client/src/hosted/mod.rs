//! A local gate and a host that takes no hooks: [`publish()`] sends accepted work to the host, and
//! [`sync()`] brings the host's commits and the user's own into the gate.
//!
//! The host gets copies of the gate's commits, and may squash or rebase those again. So ancestry does
//! not tell what it has merged:
//!
//! - `work` divides the gate's history into the pieces that the host is not known to have.
//! - `arrivals` finds which of them the host has merged since.
//! - `host_merge` merges the host's branch as if it had those very commits.
//! - `copies` makes the commits that are published, from the `trees` without claims and skips.

mod arrivals;
mod copies;
mod host_merge;
mod lock;
mod own_commits;
mod project;
mod publications;
mod publish;
mod sync;
mod trees;
mod work;

pub use self::publish::{Publication, PublishRequest, PublishedCommit, PublishedItem, publish};
pub use self::sync::{SyncOutcome, SyncRequest, sync};
