//! Plays the review queue forward through time, to tell which entries were open at each moment.

use std::collections::{HashMap, HashSet};

use claimhook_core::decision::{ClosingKind, Decision};
use claimhook_core::error::Result;
use claimhook_gate::ledger::{LogEntry, LogEvent};
use claimhook_gate::queue::QueueEntry;
use jiff::Timestamp;

use crate::history::{CommitHistory, commit_time};

/// How the entry with this decision was closed; `None` if it was not.
pub(super) fn closing_kind(decision: &Decision) -> Option<ClosingKind> {
    decision.closed.as_ref().map(|closing| closing.how)
}

/// The opening or the closing of one entry. Events are ordered by their time.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct QueueEvent {
    time: Timestamp,
    /// The entry's position among the open entries followed by the closed ones.
    entry: usize,
}

/// The review queue at some moment of its past. It starts empty, and only moves forward.
#[derive(Default)]
pub(super) struct QueueReplay {
    /// The openings still to come, the next one last.
    openings: Vec<QueueEvent>,
    /// The closings still to come, the next one last.
    closings: Vec<QueueEvent>,
    opened: HashSet<usize>,
    /// Kept apart from `opened`, since an estimated opening can fall after its closing.
    closed: HashSet<usize>,
}

impl QueueReplay {
    /// A replay of the entries `open` followed by `closed`, which are known by their positions.
    ///
    /// `parked_log` has the parked pushes, oldest first, and is empty in a clone.
    pub fn new(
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

        let mut replay = Self::default();
        for (position, entry) in open.iter().enumerate() {
            replay.openings.push(QueueEvent {
                time: entry.time,
                entry: position,
            });
        }
        for (position, entry) in (open.len()..).zip(closed) {
            // A closed entry has only the time of its closing. The log knows when it opened, and
            // without the log the time of its commit is the best guess.
            let name = entry.decision.parked_as.as_deref();
            let logged = name.and_then(|name| first_parked.get(name).copied());
            let committed = history
                .commit(entry.commit)?
                .map(|commit| commit_time(&commit));
            let event_at = |time| QueueEvent {
                time,
                entry: position,
            };
            replay.openings.extend(logged.or(committed).map(event_at));
            replay.closings.push(event_at(entry.time));
        }
        replay.openings.sort_by(|a, b| b.cmp(a));
        replay.closings.sort_by(|a, b| b.cmp(a));
        Ok(replay)
    }

    /// Plays all the events of the next moment and returns its time, if that is before `limit`.
    pub fn advance_before(&mut self, limit: Timestamp) -> Option<Timestamp> {
        let time = [self.openings.last(), self.closings.last()]
            .into_iter()
            .flatten()
            .map(|event| event.time)
            .min()
            .filter(|&time| time < limit)?;
        while let Some(event) = self.openings.pop_if(|event| event.time <= time) {
            self.opened.insert(event.entry);
        }
        self.close_until(time);
        Some(time)
    }

    /// Plays the closings up to and including `time`, and no openings.
    pub fn close_until(&mut self, time: Timestamp) {
        while let Some(event) = self.closings.pop_if(|event| event.time <= time) {
            self.closed.insert(event.entry);
        }
    }

    /// Whether the entry at `position` is open at the moment that the replay has reached.
    pub fn is_open(&self, position: usize) -> bool {
        self.opened.contains(&position) && !self.closed.contains(&position)
    }
}
