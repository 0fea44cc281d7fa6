//! Compares the checklist with how it stood some time ago.

use std::rc::Rc;

use claimhook_core::checklist::{ItemState, Progress};
use claimhook_core::error::Result;
use claimhook_gate::ledger::{Ledger, PushCounts, count_pushes};
use claimhook_git::CommitDetails;
use jiff::Timestamp;
use serde::Serialize;

use crate::branch_state::BranchState;
use crate::history::requeue_reason;
use crate::versions::{ChecklistVersion, VersionReader};

/// Into how many parts a period is always cut in the search for edits of the checklist's text.
const MIN_SAMPLES: usize = 32;

/// What has changed since some time. A checklist younger than that is compared with its first text.
#[derive(Debug, Serialize)]
pub struct RecentActivity {
    /// The start of the period.
    pub time: Timestamp,
    /// By how much the number of done items has grown.
    pub done: isize,
    /// By how much the number of skipped items has grown.
    pub skipped: isize,
    /// By how much the number of all items has grown.
    pub total: isize,
    /// The share of items that was done at the start.
    pub percent_before: usize,
    /// How many requeue commits were made.
    pub requeues: usize,
    /// How many entries were parked in the period, and are still open.
    pub queued: usize,
    /// The pushes to any branch; `None` in a clone, since only the server logs them.
    pub pushes: Option<PushCounts>,
}

impl RecentActivity {
    /// Counts what happened in `history`, and in the queue and the ledger over the same period.
    pub(super) fn new(
        state: &BranchState,
        history: &RecentHistory,
        ledger: Option<&Ledger>,
    ) -> Result<Self> {
        let RecentHistory {
            since,
            commits,
            first,
            current,
            ..
        } = history;
        let growth = |before: usize, now: usize| now.cast_signed() - before.cast_signed();
        let done_before = first.count(ItemState::Done);
        let progress_before = Progress {
            done: done_before,
            pending: first.total() - done_before,
            ..Progress::default()
        };
        Ok(Self {
            time: *since,
            done: growth(done_before, current.count(ItemState::Done)),
            skipped: growth(
                first.count(ItemState::Skipped),
                current.count(ItemState::Skipped),
            ),
            total: growth(first.total(), current.total()),
            percent_before: progress_before.percent(),
            requeues: commits
                .iter()
                .filter(|commit| requeue_reason(commit).is_some())
                .count(),
            queued: state
                .queue
                .iter()
                .filter(|entry| entry.time >= *since)
                .count(),
            pushes: ledger
                .map(|ledger| count_pushes(ledger, *since))
                .transpose()?,
        })
    }
}

/// The commits of a period, and the versions of the checklist in it that are worth comparing.
pub(super) struct RecentHistory {
    /// The start of the period.
    pub since: Timestamp,
    /// The commits of the first-parent chain that were made in the period, newest first.
    pub commits: Vec<Rc<CommitDetails>>,
    /// The checklist at the start of the period, or its first version if that is younger.
    pub first: ChecklistVersion,
    /// The version with the longest text, if that has more items than `first`; or else `first`.
    /// It has the items that were added and taken out again within the period.
    pub fullest: ChecklistVersion,
    /// The checklist at the tip.
    pub current: ChecklistVersion,
}

impl RecentHistory {
    /// Reads the history of `state` from `since` on.
    pub fn read(state: &BranchState, since: Timestamp) -> Result<Self> {
        let mut chain = state.history.first_parent_chain(Some(since))?;
        let mut versions = state.version_reader();
        let current = ChecklistVersion::new(Rc::clone(&state.checklist));

        let edits = length_changes(&chain, &versions)?;
        let first_edit = edits.iter().find(|edit| edit.length > 0);
        let longest_edit = edits.iter().rev().max_by_key(|edit| edit.length);
        let mut version_after = |edit: Option<&LengthSample>| match edit {
            Some(edit) => versions.read(chain[edit.position].tree),
            None => Ok(current.clone()),
        };
        let first = version_after(first_edit)?;
        let mut fullest = first.clone();
        if longest_edit != first_edit {
            let longest = version_after(longest_edit)?;
            if longest.total() > first.total() {
                fullest = longest;
            }
        }

        chain.retain(|commit| commit.time > since.as_second());
        Ok(Self {
            since,
            commits: chain,
            first,
            fullest,
            current,
        })
    }
}

/// The length of the checklist's file in one commit.
#[derive(Clone, Copy, PartialEq, Eq)]
struct LengthSample {
    /// The commit's position in a chain that has the newest first.
    position: usize,
    length: u64,
}

/// The oldest commit of `chain`, and then each commit that gives the file a new length.
///
/// A change of markers keeps the length, so bisection finds the few commits that edit the text
/// without a look at all the others.
fn length_changes(
    chain: &[Rc<CommitDetails>],
    versions: &VersionReader,
) -> Result<Vec<LengthSample>> {
    let Some(oldest_position) = chain.len().checked_sub(1) else {
        return Ok(Vec::new());
    };
    let sample = |position: usize| -> Result<LengthSample> {
        let length = versions.file_length(chain[position].tree)?;
        Ok(LengthSample { position, length })
    };
    // An edit that was undone leaves equal lengths on both sides, so long spans are halved anyway.
    let longest_unexamined_span = (chain.len() / MIN_SAMPLES).max(1);

    let oldest = sample(oldest_position)?;
    let mut changes = vec![oldest];
    let mut spans = vec![(oldest, sample(0)?)];
    while let Some((older, newer)) = spans.pop() {
        let distance = older.position - newer.position;
        if older.length == newer.length && distance <= longest_unexamined_span {
            continue;
        }
        if distance == 1 {
            changes.push(newer);
        } else {
            let middle = sample(older.position.midpoint(newer.position))?;
            spans.extend([(middle, newer), (older, middle)]);
        }
    }
    Ok(changes)
}
