//! The `approve` operation: lands an entry in spite of its findings.

use claimhook_core::error::Result;
use claimhook_core::reporter::Reporter;

use super::land_entry::{Grounds, land_entry};
use super::outcome::ReviewOutcome;
use crate::gate::Gate;
use crate::identity::Operator;
use crate::move_branch::BranchMover;
use crate::queue;

/// Lands the open entry that `wanted` names, and logs `reason` with it.
///
/// The findings that the entry lists are waived. If what would land has others, the entry stays open
/// and lists those too.
pub fn approve(
    gate: &Gate,
    operator: &Operator,
    wanted: &str,
    reason: Option<&str>,
    reporter: &dyn Reporter,
) -> Result<ReviewOutcome> {
    let entry = queue::find(queue::entries(gate.repo(), queue::OPEN)?, wanted)?;
    if let Some(rejected) = queue::rejected_work_in(gate.repo(), &entry)? {
        reporter.warning(&format!(
            "this also takes the work that was rejected as {}",
            rejected.name
        ));
    }
    let mover = BranchMover {
        gate,
        operator,
        reporter,
    };
    land_entry(&mover, &entry, Grounds::Approval { reason }, None)
}
