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

use crate::branch::history::{ChecklistVersion, CommitHistory, ItemTransition, commit_time};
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
        let entries: Vec<QueueEntry> = state.queue.iter().chain(closed).cloned().collect();
        let index = EntryIndex::new(&entries);
        let mut queue = QueueReplay::new(&state.queue, closed, parked_log, &state.history)?;
        let landed_at = landing_times(closed);
        let mut versions = state.version_reader();

        let mut timeline = Self::default();
        let mut checklist = IndexedVersion::empty();
        for commit in state.history.first_parent_chain(None)?.iter().rev() {
            // Work that waited in the queue was not done when it was committed.
            let time = landed_at
                .get(&commit.id)
                .copied()
                .unwrap_or(commit_time(commit));
            timeline.add_queue_changes(&mut queue, &checklist, time);

            let version = versions.read(commit.tree)?;
            let is_requeue = version
                .transitions_from(&checklist.version)
                .iter()
                .any(ItemTransition::is_requeue);
            checklist.replace(version, &index);
            if is_requeue {
                queue.close_until(time.saturating_add(CLOSING_DELAY).unwrap_or(time));
            }
            timeline.add(time, checklist.progress(&queue));
            if is_requeue {
                timeline
                    .requeue_points
                    .insert(commit.id, timeline.points.len() - 1);
            }
        }
        timeline.add_queue_changes(&mut queue, &checklist, Timestamp::MAX);
        Ok(timeline)
    }

    /// The position of the last point at or before `time`, or else of the first point.
    pub fn position_at(&self, time: Timestamp) -> usize {
        let found = self.points.iter().rposition(|point| point.time <= time);
        found.unwrap_or(0)
    }

    /// Adds what happens in the queue before `limit`, while the checklist stays as it is.
    fn add_queue_changes(
        &mut self,
        queue: &mut QueueReplay,
        checklist: &IndexedVersion,
        limit: Timestamp,
    ) {
        while let Some(time) = queue.advance_before(limit) {
            self.add(time, checklist.progress(queue));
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

/// A version of the checklist, with the queue entries that ever worked on each of its items.
struct IndexedVersion {
    version: ChecklistVersion,
    /// For each item, the positions of its entries.
    entries_by_item: Vec<Vec<usize>>,
}

impl IndexedVersion {
    fn empty() -> Self {
        Self {
            version: ChecklistVersion::empty(),
            entries_by_item: Vec::new(),
        }
    }

    /// Moves on to `version`. Entries are looked up again only if its items may be other ones.
    fn replace(&mut self, version: ChecklistVersion, index: &EntryIndex) {
        if !version.shares_items_with(&self.version) {
            self.entries_by_item = version
                .items()
                .map(|(item, _)| index.entries_for(item))
                .collect();
        }
        self.version = version;
    }

    /// The counts of items while the queue is as `queue` has it.
    fn progress(&self, queue: &QueueReplay) -> Progress {
        let items = self.version.items().zip(&self.entries_by_item);
        ProgressBucket::count(items.map(|((_, state), entries)| {
            ProgressBucket::of(state, || entries.iter().any(|&entry| queue.is_open(entry)))
        }))
    }
}

/// How the entry with this decision was closed; `None` if it was not.
pub(super) fn closing_kind(decision: &Decision) -> Option<ClosingKind> {
    decision.closed.as_ref().map(|closing| closing.how)
}

/// The review queue at some moment of its past. It starts empty, and only moves forward.
struct QueueReplay {
    /// When each entry opened and closed. What never happened, or is not known, is `Timestamp::MAX`.
    spans: Vec<(Timestamp, Timestamp)>,
    /// The times in `spans` that are still to come.
    upcoming: BTreeSet<Timestamp>,
    /// How far the openings have been played.
    opened_until: Timestamp,
    /// How far the closings have been played, which a requeue takes further.
    closed_until: Timestamp,
}

impl QueueReplay {
    /// A replay of the entries `open` followed by `closed`, which are known by their positions.
    ///
    /// `parked_log` has the parked pushes, oldest first, and is empty in a clone.
    fn new(
        open: &[QueueEntry],
        closed: &[QueueEntry],
        parked_log: &[LogEntry],
        history: &CommitHistory,
    ) -> Result<Self> {
        // Read backwards, so that the first push wins where several were parked under one name.
        let first_parked: HashMap<&str, Timestamp> = parked_log
            .iter()
            .rev()
            .filter(|logged| logged.event == LogEvent::Push)
            .filter_map(|logged| Some((logged.decision.parked_as.as_deref()?, logged.time)))
            .collect();

        let mut spans = Vec::from_iter(open.iter().map(|entry| (entry.time, Timestamp::MAX)));
        for entry in closed {
            // A closed entry has only the time of its closing. The log knows when it opened, and
            // without the log the time of its commit is the best guess.
            let name = entry.decision.parked_as.as_deref();
            let logged = name.and_then(|name| first_parked.get(name).copied());
            let committed = history.commit(entry.commit)?.map(|it| commit_time(&it));
            spans.push((logged.or(committed).unwrap_or(Timestamp::MAX), entry.time));
        }
        Ok(Self {
            upcoming: spans.iter().flat_map(|span| [span.0, span.1]).collect(),
            spans,
            opened_until: Timestamp::MIN,
            closed_until: Timestamp::MIN,
        })
    }

    /// Plays all the events of the next moment and returns its time, if that is before `limit`.
    fn advance_before(&mut self, limit: Timestamp) -> Option<Timestamp> {
        let time = self
            .upcoming
            .first()
            .copied()
            .filter(|&time| time < limit)?;
        self.upcoming.remove(&time);
        self.opened_until = time;
        self.close_until(time);
        Some(time)
    }

    /// Plays the closings up to and including `time`, and no openings.
    fn close_until(&mut self, time: Timestamp) {
        self.closed_until = self.closed_until.max(time);
    }

    /// Whether the entry at `position` is open at the moment that the replay has reached.
    fn is_open(&self, position: usize) -> bool {
        let (opened, closed) = self.spans[position];
        opened <= self.opened_until && closed > self.closed_until
    }
}
