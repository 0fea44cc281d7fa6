//! Compares the checklist with how it stood some time ago, and finds what should worry its owner:
//! stalled work, lost items and doubtful lines.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::fmt;
use std::rc::Rc;

use claimhook_core::bookkeeping::requeue_reason;
use claimhook_core::checklist::{Item, ItemState, Progress};
use claimhook_core::error::Result;
use claimhook_core::text::{ago, counted};
use claimhook_gate::ledger::{Ledger, PushCounts, count_pushes};
use claimhook_gate::verify::RedBranch;
use claimhook_git::CommitDetails;
use jiff::Timestamp;
use serde::Serialize;

use crate::branch::BranchState;
use crate::branch::history::{ChecklistVersion, VersionReader, cause_trailers};

/// Into how many parts a period is always cut in the search for edits of the checklist's text.
const MIN_SAMPLES: usize = 32;

/// How many skips in a row earn a warning even in a period that began well.
const WORRYING_SKIP_STREAK: usize = 3;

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
        let (since, first, current) = (history.since, &history.first, &history.current);
        let growth = |state| current.count(state).cast_signed() - first.count(state).cast_signed();
        let done_before = first.count(ItemState::Done);
        let progress_before = Progress {
            done: done_before,
            pending: first.total() - done_before,
            ..Progress::default()
        };
        Ok(Self {
            time: since,
            done: growth(ItemState::Done),
            skipped: growth(ItemState::Skipped),
            total: current.total().cast_signed() - first.total().cast_signed(),
            percent_before: progress_before.percent(),
            requeues: (history.commits.iter())
                .filter(|commit| requeue_reason(commit.subject()).is_some())
                .count(),
            queued: state
                .queue
                .iter()
                .filter(|entry| entry.time >= since)
                .count(),
            pushes: ledger
                .map(|ledger| count_pushes(ledger, since))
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
    let longest_unread_span = (chain.len() / MIN_SAMPLES).max(1);

    let oldest = sample(oldest_position)?;
    let mut changes = vec![oldest];
    let mut spans = vec![(oldest, sample(0)?)];
    while let Some((older, newer)) = spans.pop() {
        let distance = older.position - newer.position;
        if older.length == newer.length && distance <= longest_unread_span {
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

/// Something that a checklist's owner should look into.
#[derive(Debug, Serialize)]
pub struct StatusWarning {
    /// What it is about.
    pub kind: StatusWarningKind,
    /// What was found, in words.
    pub message: String,
}

/// What a [`StatusWarning`] is about.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum StatusWarningKind {
    /// The gate's verify command fails on the branch itself.
    Red,
    /// The gate's policy has changed lately.
    Policy,
    /// Items are being skipped, and none are getting done.
    Stalled,
    /// The checklist has lost items.
    Shrunk,
    /// A line of the checklist may not be read as it was meant.
    Checklist,
}

impl StatusWarningKind {
    /// Every kind, in the order in which warnings are listed.
    pub(super) const ALL: [Self; 5] = [
        Self::Red,
        Self::Policy,
        Self::Stalled,
        Self::Shrunk,
        Self::Checklist,
    ];
}

impl fmt::Display for StatusWarningKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

/// All the warnings about `branch`, which is in `state` and may be `red`, and about its recent history.
pub(super) fn warnings(
    state: &BranchState,
    branch: &str,
    red: Option<&RedBranch>,
    history: &RecentHistory,
    activity: &RecentActivity,
    since: Timestamp,
) -> Vec<StatusWarning> {
    use StatusWarningKind::{Checklist, Policy, Red, Shrunk, Stalled};
    let mut messages = vec![
        (Red, red.map(|red| failing(branch, red))),
        (Policy, policy_changed(state, since)),
        (Stalled, stalled(history, activity)),
        (Shrunk, shrunk(&history.fullest, &history.current)),
    ];
    for doubt in state.checklist.warnings() {
        let message = format!("{}, {doubt}", state.checklist_path);
        messages.push((Checklist, Some(message)));
    }
    let warning =
        |(kind, message): (_, Option<_>)| message.map(|message| StatusWarning { kind, message });
    messages.into_iter().filter_map(warning).collect()
}

/// The warning that the policy has changed from `since` on, if it has.
fn policy_changed(state: &BranchState, since: Timestamp) -> Option<String> {
    let mut changes = state.policy_changes.iter().filter(|it| it.time >= since);
    let keys = BTreeSet::from_iter(changes.clone().flat_map(|it| &it.keys).map(String::as_str));
    let when = ago(changes.next_back()?.time, Timestamp::now());
    Some(format!(
        "The gate's policy was changed {when}, in {}. If neither you nor your `init` did that, read the policy.",
        Vec::from_iter(keys).join(", ")
    ))
}

/// The warning that `branch` is `red`.
fn failing(branch: &str, red: &RedBranch) -> String {
    let more = if red.failing > red.tests.len() {
        ", …"
    } else {
        ""
    };
    let symptom = match red.failing {
        0 => "the verify command fails there".to_owned(),
        count => format!(
            "it has {} ({}{more})",
            counted(count, "failing test"),
            red.tests.join(", ")
        ),
    };
    format!("{branch} is red: {symptom}. No work is marked `verified` until that is mended.")
}

/// Warns if the whole period, or the end of it, has brought nothing but skips.
fn stalled(history: &RecentHistory, activity: &RecentActivity) -> Option<String> {
    let streak = history
        .commits
        .iter()
        .take_while(|commit| cause_trailers(commit).next().is_some())
        .count();
    let symptom = if activity.skipped > 0 && activity.done <= 0 {
        format!("Skips grew by {} while done stood still.", activity.skipped)
    } else if streak >= WORRYING_SKIP_STREAK {
        format!("The last {streak} items were all skipped, while done stood still.")
    } else {
        return None;
    };
    Some(symptom + " Look for one cause in the environment.")
}

/// How many done items with each title stand where `before` had none, as under "Finished".
fn done_items_in_new_places<'a>(
    before: &ChecklistVersion,
    now: &'a ChecklistVersion,
) -> HashMap<&'a str, usize> {
    let old_keys: HashSet<&str> = before.items().map(|(item, _)| item.key.as_str()).collect();
    let mut counts = HashMap::new();
    for (item, state) in now.items() {
        if state == ItemState::Done && !old_keys.contains(item.key.as_str()) {
            *counts.entry(item.title.as_str()).or_default() += 1;
        }
    }
    counts
}

/// Warns if there are fewer items than `before`, or if unfinished ones have gone.
fn shrunk(before: &ChecklistVersion, now: &ChecklistVersion) -> Option<String> {
    let kept: HashSet<&str> = now.items().map(|(item, _)| item.key.as_str()).collect();
    let mut moved_ticks = done_items_in_new_places(before, now);
    let mut is_accounted_for = |item: &Item| match moved_ticks.get_mut(item.title.as_str()) {
        Some(count) if *count > 0 => {
            *count -= 1;
            true
        }
        _ => false,
    };
    let (done, unfinished): (Vec<_>, Vec<_>) = before
        .items()
        .filter(|(item, _)| !kept.contains(item.key.as_str()))
        .partition(|(_, state)| *state == ItemState::Done);
    // Items that were done before have the first right to their namesakes.
    let lost = done
        .into_iter()
        .chain(unfinished)
        .filter(|(item, state)| !is_accounted_for(item) && *state != ItemState::Done)
        .count();

    let mut sentences = Vec::new();
    if now.total() < before.total() {
        sentences.push(format!(
            "The total has shrunk from {} to {}.",
            before.total(),
            now.total()
        ));
    }
    if lost > 0 {
        sentences.push(format!(
            "The list lost {}: removed, reworded or moved.",
            counted(lost, "unfinished item")
        ));
    }
    (!sentences.is_empty()).then(|| sentences.join(" "))
}
