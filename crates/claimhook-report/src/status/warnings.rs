//! Finds what should worry a checklist's owner: stalled work, lost items and doubtful lines.

use std::collections::{HashMap, HashSet};
use std::fmt;

use claimhook_core::checklist::{Item, ItemState};
use claimhook_core::text::counted;
use serde::Serialize;

use super::recent::{RecentActivity, RecentHistory};
use crate::branch_state::BranchState;
use crate::history::cause_trailers;
use crate::versions::ChecklistVersion;

/// How many skips in a row earn a warning even in a period that began well.
const WORRYING_SKIP_STREAK: usize = 3;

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
    /// Items are being skipped, and none are getting done.
    Stalled,
    /// The checklist has lost items.
    Shrunk,
    /// A line of the checklist may not be read as it was meant.
    Checklist,
}

impl StatusWarningKind {
    /// Every kind, in the order in which warnings are listed.
    pub(super) const ALL: [Self; 3] = [Self::Stalled, Self::Shrunk, Self::Checklist];
}

impl fmt::Display for StatusWarningKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

/// All the warnings about a branch and its recent history.
pub(super) fn find(
    state: &BranchState,
    history: &RecentHistory,
    activity: &RecentActivity,
) -> Vec<StatusWarning> {
    let doubtful_lines = state
        .checklist
        .warnings()
        .iter()
        .map(|warning| StatusWarning {
            kind: StatusWarningKind::Checklist,
            message: format!("{}, {warning}", state.checklist_path),
        });
    stalled(history, activity)
        .into_iter()
        .chain(shrunk(&history.fullest, &history.current))
        .chain(doubtful_lines)
        .collect()
}

/// Warns if the whole period, or the end of it, has brought nothing but skips.
fn stalled(history: &RecentHistory, activity: &RecentActivity) -> Option<StatusWarning> {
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
    Some(StatusWarning {
        kind: StatusWarningKind::Stalled,
        message: format!("{symptom} Look for one cause in the environment."),
    })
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
fn shrunk(before: &ChecklistVersion, now: &ChecklistVersion) -> Option<StatusWarning> {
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
    (!sentences.is_empty()).then(|| StatusWarning {
        kind: StatusWarningKind::Shrunk,
        message: sentences.join(" "),
    })
}
