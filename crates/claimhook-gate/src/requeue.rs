//! The server's half of a requeue: landing its commit, and closing its dead letters.

use claimhook_core::decision::{Closing, ClosingKind};
use claimhook_core::error::Result;
use claimhook_core::operation::Reporter;
use claimhook_git::Id;

use crate::gate::Gate;
use crate::identity::Operator;
use crate::ledger::LogEvent;
use crate::move_branch::BranchMover;
use crate::queue::{self, QueueEntry};

/// What a requeue does to one tip of the branch.
#[derive(Debug)]
pub struct RequeuePlan {
    /// The commit on that tip that brings the items back, unless the checklist needs no change.
    pub commit: Option<Id>,
    /// The dead letters to close.
    pub dead_letters: Vec<QueueEntry>,
}

/// Carries out the plan that `plan` makes for the tip of `branch`.
///
/// `plan` is called again if a push moves the branch first.
pub fn land_requeue(
    gate: &Gate,
    operator: &Operator,
    branch: &str,
    reason: Option<&str>,
    reporter: &dyn Reporter,
    mut plan: impl FnMut(Id) -> Result<RequeuePlan>,
) -> Result {
    let mut dead_letters = Vec::new();
    let mover = BranchMover {
        gate,
        operator,
        reporter,
    };
    mover.advance(&format!("refs/heads/{branch}"), LogEvent::Requeue, |tip| {
        let planned = plan(tip)?;
        dead_letters = planned.dead_letters;
        Ok(planned.commit)
    })?;
    let closing = Closing::new(ClosingKind::Requeued, &operator.name, reason);
    gate.ledger().with_lock(|lock| {
        // Landing the commit has closed those of its items, unless the ledger had lost track of them.
        for entry in &dead_letters {
            if entry.is_unchanged(gate.repo())? {
                queue::store::close(gate.repo(), lock, entry, closing.clone())?;
            }
        }
        Ok(())
    })
}
