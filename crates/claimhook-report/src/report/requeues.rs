//! Finds each past requeue, and what became of the items that it brought back.

use std::collections::{HashMap, HashSet};
use std::rc::Rc;

use claimhook_core::bookkeeping::requeue_reason;
use claimhook_core::checklist::ItemState;
use claimhook_core::decision::ClosingKind;
use claimhook_core::error::Result;
use claimhook_gate::queue::QueueEntry;
use claimhook_git::{CommitDetails, Id};
use jiff::{SignedDuration, Timestamp};
use serde::Serialize;
use serde_with::{As, DisplayFromStr as Hex};

use super::timeline::Timeline;
use crate::branch::history::commit_time;
use crate::branch::{BranchState, EntryIndex};

/// Dead letters that closed for the same reason within this time of a requeue are a part of it.
const SAME_REQUEUE_WITHIN: SignedDuration = SignedDuration::from_mins(5);

/// One requeue in a branch's history, and what came of it.
#[derive(Debug, Default, Serialize)]
pub struct PastRequeue {
    time: Timestamp,
    /// `None` if it only closed dead letters, and left the checklist as it was.
    #[serde(with = "As::<Option<Hex>>")]
    commit: Option<Id>,
    reason: String,
    /// How many items it brought back. The next four counts add up to this.
    items: usize,
    /// How many are done now, and needed no later requeue.
    recovered: usize,
    /// How many are skipped now, or were requeued again.
    skipped_again: usize,
    /// How many are still pending or parked.
    unfinished: usize,
    /// How many are no longer in the checklist.
    removed: usize,
    /// The position of its point in the timeline.
    #[serde(skip)]
    pub timeline_position: usize,
    /// The keys of the items that it brought back.
    #[serde(skip)]
    item_keys: HashSet<String>,
}

/// Every requeue that brought an item back, oldest first. `commits` has the newest first.
pub(super) fn find(
    state: &BranchState,
    commits: &[Rc<CommitDetails>],
    closed: &[QueueEntry],
    timeline: &Timeline,
) -> Result<Vec<PastRequeue>> {
    let mut requeues = in_commits(state, commits, timeline)?;
    add_requeued_dead_letters(&mut requeues, state, closed, timeline);
    requeues.retain(|requeue| !requeue.item_keys.is_empty());
    count_outcomes(&mut requeues, state);
    Ok(requeues)
}

/// The commits that `requeue` made, and those in which a person brought items back by hand.
fn in_commits(
    state: &BranchState,
    commits: &[Rc<CommitDetails>],
    timeline: &Timeline,
) -> Result<Vec<PastRequeue>> {
    let mut requeues = Vec::new();
    let mut versions = state.version_reader();
    for commit in commits
        .iter()
        .rev()
        .filter(|commit| commit.parents.len() == 1)
    {
        let position = timeline.requeue_points.get(&commit.id).copied();
        let reason = requeue_reason(commit.subject());
        if position.is_none() && reason.is_none() {
            continue;
        }
        let Some(parent) = state.history.first_parent(commit)? else {
            continue;
        };
        let before = versions.read(parent.tree)?;
        let after = versions.read(commit.tree)?;
        let time = commit_time(commit);
        requeues.push(PastRequeue {
            time,
            commit: Some(commit.id),
            reason: reason.unwrap_or(commit.subject()).to_owned(),
            timeline_position: position.unwrap_or_else(|| timeline.position_at(time)),
            item_keys: after
                .transitions_from(&before)
                .iter()
                .filter(|transition| transition.is_requeue())
                .map(|transition| transition.item.key.clone())
                .collect(),
            ..PastRequeue::default()
        });
    }
    Ok(requeues)
}

/// Adds the items whose dead letters a requeue closed, since those may be in no commit.
fn add_requeued_dead_letters(
    requeues: &mut Vec<PastRequeue>,
    state: &BranchState,
    closed: &[QueueEntry],
    timeline: &Timeline,
) {
    let index = EntryIndex::new(closed);
    for item in state.checklist.items() {
        for position in index.entries_for(item) {
            let entry = &closed[position];
            let closing =
                (entry.decision.closed.as_ref()).filter(|it| it.how == ClosingKind::Requeued);
            // With no reason it was closed by a commit, which is among the requeues already.
            if let Some(reason) = closing.and_then(|closing| closing.reason.as_deref()) {
                let requeue = find_or_insert(requeues, entry.time, reason, timeline);
                requeue.item_keys.insert(item.key.clone());
            }
        }
    }
}

/// The requeue that gave `reason` at about `time`. If there is none, it is added in its place.
fn find_or_insert<'a>(
    requeues: &'a mut Vec<PastRequeue>,
    time: Timestamp,
    reason: &str,
    timeline: &Timeline,
) -> &'a mut PastRequeue {
    let is_same = |requeue: &PastRequeue| {
        requeue.reason == reason && requeue.time.duration_until(time).abs() <= SAME_REQUEUE_WITHIN
    };
    if let Some(position) = requeues.iter().rposition(is_same) {
        return &mut requeues[position];
    }
    let previous = requeues.iter().rposition(|requeue| requeue.time <= time);
    let position = previous.map_or(0, |previous| previous + 1);
    let requeue = PastRequeue {
        time,
        reason: reason.to_owned(),
        timeline_position: timeline.position_at(time),
        ..PastRequeue::default()
    };
    requeues.insert(position, requeue);
    &mut requeues[position]
}

/// Counts what became of each requeue's items. Only an item's last requeue gets the credit for it.
fn count_outcomes(requeues: &mut [PastRequeue], state: &BranchState) {
    let mut outcomes: HashMap<String, ItemState> = state
        .checklist
        .items()
        .iter()
        .map(|item| (item.key.clone(), item.state))
        .collect();
    for requeue in requeues.iter_mut().rev() {
        requeue.items = requeue.item_keys.len();
        for key in &requeue.item_keys {
            // For every earlier requeue, the outcome is that the item was skipped again.
            match outcomes.insert(key.clone(), ItemState::Skipped) {
                Some(ItemState::Done) => requeue.recovered += 1,
                Some(ItemState::Skipped) => requeue.skipped_again += 1,
                Some(ItemState::Pending) => requeue.unfinished += 1,
                None => requeue.removed += 1,
            }
        }
    }
}
