//! Works out the counts of items after each change of the checklist or the review queue, by playing
//! both forward through time.

use std::collections::{BTreeSet, HashMap};

use claimhook_core::checklist::Progress;
use claimhook_core::decision::{ClosingKind, Decision};
use claimhook_core::error::Result;
use claimhook_gate::ledger::{LogEntry, LogEvent};
use claimhook_gate::queue::QueueEntry;
use claimhook_git::Id;
use jiff::{SignedDuration, Timestamp};
use serde::Serialize;

use crate::branch::history::{ChecklistVersion, ItemTransition, commit_time};
use crate::branch::{BranchState, EntryIndex, ProgressBucket};

/// How long after a requeue's commit a closing counts as simultaneous with it.
///
/// A dead letter closes just after that commit, and the moment between the two is worth no point.
const CLOSING_DELAY: SignedDuration = SignedDuration::from_secs(5);

/// The counts of items from one moment on.
#[derive(Debug, Serialize)]
pub struct TimelinePoint {
    /// The moment.
    pub time: Timestamp,
    /// The counts.
    #[serde(flatten)]
    pub progress: Progress,
}

/// How the counts of items have moved over the life of a checklist.
#[derive(Default)]
pub(super) struct Timeline {
    /// A point for each change of the counts, oldest first, from the checklist's first item on.
    pub points: Vec<TimelinePoint>,
    /// The commits of the first-parent chain that bring skipped items back, each with the
    /// position of its point.
    pub requeue_points: HashMap<Id, usize>,
}

impl Timeline {
    /// Replays the branch's first-parent chain and the queue side by side.
    ///
    /// `parked_log` has the parked pushes, oldest first, and is empty in a clone.
    pub fn read(
        state: &BranchState,
        closed: &[QueueEntry],
        parked_log: &[LogEntry],
    ) -> Result<Self> {
        let index = EntryIndex::new(state.queue.iter().chain(closed));
        let mut replay = Replay::new(state, closed, parked_log)?;
        let landed_at = landing_times(closed);
        let mut versions = state.version_reader();

        let mut timeline = Self::default();
        for commit in state.history.first_parent_chain(None)?.iter().rev() {
            // Work that waited in the queue was not done when it was committed.
            let time = landed_at
                .get(&commit.id)
                .copied()
                .unwrap_or(commit_time(commit));
            timeline.add_queue_changes(&mut replay, time);

            let version = versions.read(commit.tree)?;
            let is_requeue = version
                .transitions_from(&replay.checklist)
                .iter()
                .any(ItemTransition::is_requeue);
            replay.replace_checklist(version, &index);
            if is_requeue {
                replay.close_until(time.saturating_add(CLOSING_DELAY).unwrap_or(time));
            }
            timeline.add(time, replay.progress());
            if is_requeue {
                timeline
                    .requeue_points
                    .insert(commit.id, timeline.points.len() - 1);
            }
        }
        timeline.add_queue_changes(&mut replay, Timestamp::MAX);
        Ok(timeline)
    }

    /// The position of the last point at or before `time`, or else of the first point.
    pub(crate) fn position_at(&self, time: Timestamp) -> usize {
        let found = self.points.iter().rposition(|point| point.time <= time);
        found.unwrap_or(0)
    }

    /// Adds what happens in the queue before `limit`, while the checklist stays as it is.
    fn add_queue_changes(&mut self, replay: &mut Replay, limit: Timestamp) {
        while let Some(time) = replay.advance_before(limit) {
            self.add(time, replay.progress());
        }
    }

    /// Adds a point, unless the counts are those of the last one.
    fn add(&mut self, time: Timestamp, progress: Progress) {
        let last = self.points.last().map(|point| point.progress);
        if last.unwrap_or_default() != progress {
            self.points.push(TimelinePoint { time, progress });
        }
    }
}

/// When each commit that reached the branch from the queue did so.
fn landing_times(closed: &[QueueEntry]) -> HashMap<Id, Timestamp> {
    closed
        .iter()
        .filter(|entry| {
            matches!(
                closing_kind(&entry.decision),
                Some(ClosingKind::Approved | ClosingKind::Retried)
            )
        })
        .map(|entry| (entry.commit, entry.time))
        .collect()
}

/// How the entry with this decision was closed; `None` if it was not.
pub(super) fn closing_kind(decision: &Decision) -> Option<ClosingKind> {
    decision.closed.as_ref().map(|closing| closing.how)
}

/// The checklist and the review queue at some past moment. Both start empty, and only move forward.
struct Replay {
    checklist: ChecklistVersion,
    /// For each item of `checklist`, the positions in `spans` of the entries that ever worked on it.
    entries_by_item: Vec<Vec<usize>>,
    /// When each entry opened and closed. What never happened, or is not known, is `Timestamp::MAX`.
    spans: Vec<(Timestamp, Timestamp)>,
    /// The times in `spans` that are still to come.
    upcoming: BTreeSet<Timestamp>,
    /// How far the openings have been played.
    opened_until: Timestamp,
    /// How far the closings have been played, which a requeue takes further.
    closed_until: Timestamp,
}

impl Replay {
    /// A replay of the open entries of `state` followed by `closed`, which are known by their positions.
    fn new(state: &BranchState, closed: &[QueueEntry], parked_log: &[LogEntry]) -> Result<Self> {
        // Read backwards, so that the first push wins where several were parked under one name.
        let first_parked: HashMap<&str, Timestamp> = parked_log
            .iter()
            .rev()
            .filter(|logged| logged.event == LogEvent::Push)
            .filter_map(|logged| Some((logged.decision.parked_as.as_deref()?, logged.time)))
            .collect();

        let mut spans =
            Vec::from_iter(state.queue.iter().map(|entry| (entry.time, Timestamp::MAX)));
        for entry in closed {
            // A closed entry has only the time of its closing. The log knows when it opened, and
            // without the log the time of its commit is the best guess.
            let name = entry.decision.parked_as.as_deref();
            let logged = name.and_then(|name| first_parked.get(name).copied());
            let committed = state.history.commit(entry.commit)?;
            let opened = logged.or(committed.as_deref().map(commit_time));
            spans.push((opened.unwrap_or(Timestamp::MAX), entry.time));
        }
        Ok(Self {
            checklist: ChecklistVersion::empty(),
            entries_by_item: Vec::new(),
            upcoming: spans.iter().flat_map(|span| [span.0, span.1]).collect(),
            spans,
            opened_until: Timestamp::MIN,
            closed_until: Timestamp::MIN,
        })
    }

    /// Plays all the events of the next moment and returns its time, if that is before `limit`.
    fn advance_before(&mut self, limit: Timestamp) -> Option<Timestamp> {
        let &time = self.upcoming.first().filter(|&&time| time < limit)?;
        self.upcoming.remove(&time);
        self.opened_until = time;
        self.close_until(time);
        Some(time)
    }

    /// Plays the closings up to and including `time`, and no openings.
    fn close_until(&mut self, time: Timestamp) {
        self.closed_until = self.closed_until.max(time);
    }

    /// Moves on to `version`. Entries are looked up again only if its items may be other ones.
    fn replace_checklist(&mut self, version: ChecklistVersion, index: &EntryIndex) {
        if !version.shares_items_with(&self.checklist) {
            let entries = version.items().map(|(item, _)| index.entries_for(item));
            self.entries_by_item = entries.collect();
        }
        self.checklist = version;
    }

    /// The counts of items at the moment that the replay has reached.
    fn progress(&self) -> Progress {
        let is_open = |&entry: &usize| {
            let (opened, closed) = self.spans[entry];
            opened <= self.opened_until && closed > self.closed_until
        };
        let items = self.checklist.items().zip(&self.entries_by_item);
        ProgressBucket::count(
            items.map(|((_, state), entries)| {
                ProgressBucket::of(state, || entries.iter().any(is_open))
            }),
        )
    }
}
