//! Approves, rejects or retries an entry only if it is still what the operator was shown.

use claimhook_core::error::{Error, Result};
use claimhook_core::reporter::Reporter;

use super::land_entry::{Grounds, land_entry};
use super::outcome::ReviewOutcome;
use super::reject::reject_version;
use super::retry::retry_entry;
use super::version::EntryVersion;
use crate::gate::Gate;
use crate::identity::Operator;
use crate::move_branch::BranchMover;
use crate::queue;

/// What to do with an entry.
#[derive(Debug, Clone, Copy)]
pub enum EntryAction<'a> {
    /// As [`approve`](super::approve()), with any reason for the log.
    Approve(Option<&'a str>),
    /// As [`reject`](super::reject()), with the reason for the task's next attempt.
    Reject(&'a str),
    /// As [`retry`](super::retry()).
    Retry,
}

/// Carries out `action` on the open entry with the ref `name`. It is declined unless that is at `version`.
pub fn act_on_shown(
    gate: &Gate,
    operator: &Operator,
    name: &str,
    version: &EntryVersion,
    action: EntryAction<'_>,
    reporter: &dyn Reporter,
) -> Result<ReviewOutcome> {
    let entry = queue::read_open_entry(gate.repo(), name)?.ok_or_else(|| {
        Error::declined("this entry has been closed since it was shown; nothing was done")
            .with_hint("Look at it again, to see who closed it.")
    })?;
    version.require_entry(&entry)?;
    let mover = BranchMover {
        gate,
        operator,
        reporter,
    };
    match action {
        EntryAction::Approve(reason) => {
            land_entry(&mover, &entry, Grounds::Approval { reason }, Some(version))
        }
        EntryAction::Reject(reason) => reject_version(gate, operator, name, reason, Some(version)),
        EntryAction::Retry => retry_entry(&mover, &entry, Some(version)),
    }
}
