//! What an operator can do with an open entry: approve it in spite of its findings, reject it, send
//! it back to its agent, or retry it under today's policy.

use std::cmp::Reverse;

use claimhook_core::decision::{Closing, ClosingKind};
use claimhook_core::error::{Error, Result};
use claimhook_core::operation::Reporter;
use serde::{Deserialize, Serialize};

use super::land_entry::{Grounds, ReviewOutcome, ReviewResult, land_entry};
use super::landing_plan::how_to_send_back;
use super::version::EntryVersion;
use crate::evaluation::EvaluationContext;
use crate::gate::Gate;
use crate::identity::Operator;
use crate::ledger::rejections;
use crate::move_branch::BranchMover;
use crate::queue::{self, QueueEntry};
use crate::verify;

/// An operator's request to land an entry.
#[derive(Debug, Serialize, Deserialize)]
pub struct Approval {
    /// The entry's ref, the start of its commit id, or its task.
    pub entry: String,
    /// Why, for the log.
    pub reason: Option<String>,
    /// The version that the operator was shown, if any. The entry lands only as that.
    pub shown: Option<EntryVersion>,
}

/// Lands the open entry that `approval` names.
///
/// The findings that the entry lists are waived. If what would land has others, the entry stays open
/// and lists those too.
pub fn approve(
    gate: &Gate,
    operator: &Operator,
    approval: &Approval,
    reporter: &dyn Reporter,
) -> Result<ReviewOutcome> {
    let entry = queue::find(queue::entries(gate.repo(), queue::OPEN)?, &approval.entry)?;
    let mover = BranchMover::new(gate, operator, reporter);
    let (reason, shown) = (approval.reason.as_deref(), approval.shown.as_ref());
    land_entry(&mover, &entry, Grounds::Approval { reason }, shown)
}

/// Tests side by side what would land if the open entries with these full `names` landed in that order.
/// It changes nothing. Call it again for the rest once one of them has not landed.
pub fn test_ahead(gate: &Gate, names: &[String], reporter: &dyn Reporter) -> Result {
    let (repo, context) = (gate.repo(), EvaluationContext::on_server(gate));
    let mut entries = Vec::new();
    for name in names {
        entries.extend(
            queue::read_open_entry(repo, name)?
                .filter(|it| it.is_readable && !it.decision.withheld),
        );
    }
    let [first, _, ..] = &entries[..] else {
        return Ok(());
    };
    let branch = &first.decision.reference;
    let tip = context.branch_tip(branch)?;
    if tip.is_null() {
        return Ok(());
    }
    let (rules, mut line) = (context.merge_rules(tip)?, vec![tip]);
    for entry in entries.iter().filter(|it| it.decision.reference == *branch) {
        let parents = [line[line.len() - 1], entry.commit];
        let merge = repo.merge_all(&parents, &rules)?;
        if merge.conflicts.is_empty() {
            line.push(repo.make_commit(merge.tree, &parents, "claimhook", "Ahead of its turn")?);
        }
    }
    verify::test_ahead(gate, tip, &line[1..], reporter)
}

/// Closes the open entry that `wanted` names. Its task's next attempt is told `reason`.
///
/// If the operator was `shown` a version, the entry must still be that.
pub fn reject(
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
        rejections::set_reason(lock, entry.decision.task_keys(), reason)?;
        queue::store::expire_closed_daily(repo, lock)?;
        let closed_as = entry.closed_name();
        Ok(ReviewResult::Rejected { closed_as }.of(&entry))
    })
}

/// Closes the open entry that `wanted` names, so that the runner has its agent bring the work up to
/// date. Nothing is held against that work. The agent is told any `reason`.
pub fn send_back(
    gate: &Gate,
    operator: &Operator,
    wanted: &str,
    reason: Option<&str>,
) -> Result<ReviewOutcome> {
    let repo = gate.repo();
    gate.ledger().with_lock(|lock| {
        let entry = queue::find(queue::entries(repo, queue::OPEN)?, wanted)?;
        if entry.decision.dead_letter {
            let cause = format!("{} is a dead letter, which needs a requeue", entry.name);
            return Err(Error::declined(cause).with_hint(how_to_send_back(&entry)));
        }
        let closing = Closing::new(ClosingKind::Returned, &operator.name, reason);
        queue::store::close(repo, lock, &entry, closing)?;
        let returned_as = entry.closed_name();
        Ok(ReviewResult::SentBack { returned_as }.of(&entry))
    })
}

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
    /// The outcome for each entry that was retried, in the order of that.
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
    let mover = BranchMover::new(gate, operator, reporter);
    let mut outcomes = Vec::new();
    for entry in in_order_of_retry(&entries) {
        if queue::is_open(repo, &entry.name)? {
            let outcome = retry_entry(&mover, entry, None, None)?;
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

/// `entries`, with the oldest task first. Of one task the last attempt comes first, since it closes
/// the earlier ones when it lands.
fn in_order_of_retry(entries: &[QueueEntry]) -> Vec<&QueueEntry> {
    let mut ordered = Vec::from_iter(entries);
    ordered.sort_by_cached_key(|QueueEntry { decision, name, .. }| {
        let is_own = |key: &String| decision.task_keys().contains(key);
        let is_same_task =
            |it: &QueueEntry| it.name == *name || it.decision.task_keys().iter().any(is_own);
        (
            entries.iter().position(is_same_task),
            Reverse(decision.parked_micros),
        )
    });
    ordered
}

/// Retries one `entry`. If the operator was `shown` a version, it lands only as that.
fn retry_entry(
    mover: &BranchMover<'_>,
    entry: &QueueEntry,
    reason: Option<&str>,
    shown: Option<&EntryVersion>,
) -> Result<ReviewOutcome> {
    land_entry(mover, entry, Grounds::Retry { reason }, shown)
        .or_else(|error| ReviewOutcome::if_declined(&entry.name, error))
}

/// What to do with an entry.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum EntryAction {
    /// As [`approve`].
    Approve,
    /// As [`reject`].
    Reject,
    /// As [`send_back`].
    SendBack,
    /// As [`retry`].
    Retry,
}

/// Carries out `action` on the entry that was shown at `version`, unless that has changed or closed.
///
/// The entry closes with `reason`, which only a rejection needs.
pub fn act_on_shown(
    gate: &Gate,
    operator: &Operator,
    version: &EntryVersion,
    action: EntryAction,
    reason: Option<&str>,
    reporter: &dyn Reporter,
) -> Result<ReviewOutcome> {
    let name = &version.entry;
    let entry = queue::read_open_entry(gate.repo(), name)?.ok_or_else(|| {
        Error::declined("this entry has been closed since it was shown").with_hint(
            "This request changed nothing. The entry's page says who closed it, and how.",
        )
    })?;
    version.require_entry(&entry)?;
    let (mover, shown) = (BranchMover::new(gate, operator, reporter), Some(version));
    match action {
        EntryAction::Approve => land_entry(&mover, &entry, Grounds::Approval { reason }, shown),
        EntryAction::Reject => reject(gate, operator, name, reason.unwrap_or_default(), shown),
        EntryAction::SendBack => send_back(gate, operator, name, reason),
        EntryAction::Retry => retry_entry(&mover, &entry, reason, shown),
    }
}
