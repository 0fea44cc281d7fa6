//! The `reject` operation: closes an entry without landing it.

use claimhook_core::decision::{Closing, ClosingKind};
use claimhook_core::error::Result;

use super::outcome::{ReviewOutcome, ReviewResult};
use super::version::EntryVersion;
use crate::gate::Gate;
use crate::identity::Operator;
use crate::ledger::reasons;
use crate::queue;

/// Closes the open entry that `wanted` names. Its task's next attempt is told `reason`.
pub fn reject(
    gate: &Gate,
    operator: &Operator,
    wanted: &str,
    reason: &str,
) -> Result<ReviewOutcome> {
    reject_version(gate, operator, wanted, reason, None)
}

/// Like [`reject`]. If the operator was `shown` a version, the entry must still be that.
pub(super) fn reject_version(
    gate: &Gate,
    operator: &Operator,
    wanted: &str,
    reason: &str,
    shown: Option<&EntryVersion>,
) -> Result<ReviewOutcome> {
    let repo = gate.repo();
    gate.ledger().with_lock(|lock| {
        let entry = queue::find(queue::entries(repo, queue::OPEN)?, wanted)?;
        shown.map_or(Ok(()), |shown| shown.require_entry(&entry))?;
        let closing = Closing::new(ClosingKind::Rejected, &operator.name, Some(reason));
        queue::store::close(repo, lock, &entry, closing)?;
        reasons::set(lock, entry.decision.task_keys(), reason)?;
        queue::store::expire_closed_daily(repo, lock)?;
        Ok(ReviewOutcome::new(
            &entry,
            ReviewResult::Rejected {
                closed_as: entry.closed_name(),
            },
        ))
    })
}
