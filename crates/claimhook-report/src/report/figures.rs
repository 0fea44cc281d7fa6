//! The figures of a report. The JSON and the HTML page are views of them.

use claimhook_core::finding::Finding;
use jiff::Timestamp;
use serde::Serialize;

use super::attempts::AttemptCounts;
use super::chart::Chart;
use super::requeues::PastRequeue;
use super::timeline::TimelinePoint;
use crate::branch_state::BranchState;
use crate::status::figures::Status;
use crate::status::listing::ItemListing;

/// A status with its history. It serialises as `claimhook report --json` prints it.
#[derive(Debug, Serialize)]
pub struct ProgressReport {
    /// Where the branch stands now.
    #[serde(flatten)]
    pub status: Status,
    /// The counts after each change, oldest first.
    pub(super) history: Vec<TimelinePoint>,
    /// Each requeue with what came of it, oldest first.
    pub(super) requeues: Vec<PastRequeue>,
    pub(super) attempts: AttemptCounts,
    /// The open entries, oldest first.
    pub(super) queue: Vec<OpenEntry>,
    #[serde(flatten)]
    pub(super) listing: ItemListing,
}

impl ProgressReport {
    /// The layout of the history's chart, for a page to draw; `None` if there is no history.
    pub fn chart(&self) -> Option<impl Serialize> {
        Chart::new(&self.history, &self.requeues)
    }
}

/// An open entry of the review queue, with the findings that keep it there.
#[derive(Debug, Serialize)]
pub(super) struct OpenEntry {
    /// The full name of its ref.
    entry: String,
    /// When it was parked.
    time: Timestamp,
    pusher: String,
    task: Option<String>,
    dead_letter: bool,
    /// The titles of the unfinished items that it worked on.
    items: Vec<String>,
    findings: Vec<Finding>,
    /// How many more findings there were than are listed.
    findings_omitted: usize,
}

impl OpenEntry {
    /// The whole queue of `state`, oldest first.
    pub fn list(state: &BranchState) -> Vec<Self> {
        let mut entries: Vec<Self> = state
            .queue
            .iter()
            .map(|entry| Self {
                entry: entry.name.clone(),
                time: entry.time,
                pusher: entry.decision.pusher.clone(),
                task: entry.decision.task.clone(),
                dead_letter: entry.decision.dead_letter,
                items: Vec::new(),
                findings: entry.decision.findings.clone(),
                findings_omitted: entry.decision.findings_omitted,
            })
            .collect();
        for (item, status) in state.items() {
            for &position in &status.entries {
                entries[position].items.push(item.title.clone());
            }
        }
        entries
    }
}
