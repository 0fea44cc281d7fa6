//! The `retry` operation: examines entries again under today's policy, and lands those that pass.

use claimhook_core::error::{Error, ErrorKind, Result};
use claimhook_core::reporter::Reporter;
use serde::{Deserialize, Serialize};

use super::land_entry::{Grounds, land_entry};
use super::outcome::{ReviewOutcome, ReviewResult};
use super::version::EntryVersion;
use crate::gate::Gate;
use crate::identity::Operator;
use crate::ledger::rejections;
use crate::move_branch::BranchMover;
use crate::queue::{self, QueueEntry};

/// Which entries to retry.
#[derive(Debug, Clone, Copy)]
pub enum RetryTarget<'a> {
    /// The open entry with this name.
    Named(&'a str),
    /// Every open entry.
    All,
}

/// What a retry came to.
#[derive(Debug, Serialize, Deserialize)]
pub struct RetrySummary {
    /// The outcome for each entry that was examined, newest first.
    pub outcomes: Vec<ReviewOutcome>,
    /// How many of the entries that were asked for are still open.
    pub still_open: usize,
}

/// Retries the entries of `target`, and hands each outcome to `on_outcome` as soon as it is known.
pub fn retry(
    gate: &Gate,
    operator: &Operator,
    target: RetryTarget<'_>,
    reporter: &dyn Reporter,
    mut on_outcome: impl FnMut(&ReviewOutcome),
) -> Result<RetrySummary> {
    let repo = gate.repo();
    let open = queue::entries(repo, queue::OPEN)?;
    let entries = match target {
        RetryTarget::Named(wanted) => vec![queue::find(open, wanted)?],
        RetryTarget::All => open,
    };
    let mover = BranchMover {
        gate,
        operator,
        reporter,
    };
    let mut outcomes = Vec::new();
    // Newest first: when a task's last attempt lands, it closes the earlier ones.
    for entry in entries.iter().rev() {
        if queue::is_open(repo, &entry.name)? {
            let outcome = retry_entry(&mover, entry, None)?;
            on_outcome(&outcome);
            outcomes.push(outcome);
        }
    }
    let mut still_open = 0;
    for entry in &entries {
        still_open += usize::from(queue::is_open(repo, &entry.name)?);
    }
    Ok(RetrySummary {
        outcomes,
        still_open,
    })
}

/// Retries one `entry`. If the operator was `shown` a version, it lands only as that.
pub(super) fn retry_entry(
    mover: &BranchMover<'_>,
    entry: &QueueEntry,
    shown: Option<&EntryVersion>,
) -> Result<ReviewOutcome> {
    let landed = refuse_rejected_claims(mover.gate, entry)
        .and_then(|()| land_entry(mover, entry, Grounds::Retry, shown));
    match landed {
        Err(error) if error.kind() == ErrorKind::Declined => Ok(ReviewOutcome::new(
            entry,
            ReviewResult::CannotLand {
                error: error.to_string(),
            },
        )),
        outcome => outcome,
    }
}

/// Declines an `entry` that carries the claim of a rejected one as it stood.
fn refuse_rejected_claims(gate: &Gate, entry: &QueueEntry) -> Result {
    for claim in &entry.decision.claims {
        if let Some(rejection) = rejections::of_commit(gate.ledger(), claim.end)? {
            return Err(Error::declined(format!(
                "{} carries the rejected {}; approve or reject it",
                entry.name, rejection.entry
            )));
        }
    }
    Ok(())
}
