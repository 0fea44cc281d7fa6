//! Decides a run's next step from the accepted branch and the saved state. It does no I/O.

use std::collections::HashSet;

use claimhook_core::checklist::{GroupId, Item, ItemState, WorkOrder};

use crate::branch::BranchSnapshot;
use crate::settings::RunSettings;
use crate::state::{RunState, SavedWork};
use crate::unverified::UnverifiedWork;

/// The one thing that a run does next.
pub(crate) enum RunStep<'l> {
    /// Tick this item, since all its sub-items are done.
    TickParent(&'l Item),
    /// Mark this item as skipped, since it has had its last strike.
    Skip(&'l Item),
    /// Verify and push the finished work on this item.
    Deliver(&'l Item, SavedWork),
    /// Have the agent work on this item.
    Attempt(&'l Item),
    /// End the run, since it may make no more attempts than this.
    StopAtAttemptLimit(u32),
    /// End the run, since no item is left that it can work on.
    Finish,
}

/// Picks the steps of one run.
pub(crate) struct Scheduler<'a> {
    /// The work that the gate could not verify.
    pub unverified: UnverifiedWork,
    settings: &'a RunSettings,
    /// How many attempts this run has made, not counting those that met an outage.
    attempts: u32,
    /// The keys of the items that this run leaves alone.
    set_aside: HashSet<String>,
    /// The keys of the parents that fail their commands although their sub-items are done.
    needing_work: HashSet<String>,
}

impl<'a> Scheduler<'a> {
    /// A scheduler for a run that has done nothing yet.
    pub fn new(settings: &'a RunSettings) -> Self {
        Self {
            unverified: UnverifiedWork::default(),
            settings,
            attempts: 0,
            set_aside: HashSet::new(),
            needing_work: HashSet::new(),
        }
    }

    /// The next step. The item that it is about gets a record in `state`, if it has none.
    pub fn next_step<'l>(
        &mut self,
        branch: &'l BranchSnapshot,
        state: &mut RunState,
    ) -> RunStep<'l> {
        match self.pick_step(branch, state) {
            RunStep::Finish if self.unverified.release_deferred(branch.tip) => {
                self.pick_step(branch, state)
            }
            step => step,
        }
    }

    fn pick_step<'l>(&self, branch: &'l BranchSnapshot, state: &mut RunState) -> RunStep<'l> {
        let items = branch.list.items();
        let order = WorkOrder::of(items);
        let out_of_turn: HashSet<&str> = (0..items.len())
            .filter(|&index| order.awaited_by(index).is_some())
            .map(|index| items[index].key.as_str())
            .collect();

        let mut parents = branch
            .list
            .free_parents()
            .into_iter()
            .map(|index| &items[index]);
        let needs_work = |item: &Item| {
            let record = state.items.get(&item.key);
            let was_tried =
                record.is_some_and(|record| record.work.is_some() || !record.strikes.is_empty());
            self.needing_work.contains(&item.key) || (item.check().is_some() && was_tried)
        };
        let waits = |item: &Item| {
            self.set_aside.contains(&item.key)
                || out_of_turn.contains(item.key.as_str())
                || self.unverified.is_left(&item.key, branch.tip)
                || branch.is_parked(item, state)
        };
        if let Some(parent) = parents.find(|item| !item.manual && !waits(item) && !needs_work(item))
        {
            state.record(parent, branch.tip);
            return RunStep::TickParent(parent);
        }

        // One box that waits holds back its whole group.
        let grouped = items.iter().filter(|item| item.group().is_some());
        let waiting_groups: HashSet<GroupId> = grouped
            .filter(|item| item.state == ItemState::Pending && waits(item))
            .filter_map(Item::group)
            .collect();
        let is_held_back = |item: &Item| match item.group() {
            Some(group) => waiting_groups.contains(&group),
            None => waits(item),
        };
        let Some(index) = branch.list.next_pending(is_held_back) else {
            return RunStep::Finish;
        };
        let item = &items[index];
        let is_dead_letter = branch.dead_letter(item, state).is_some();
        let record = state.record(item, branch.tip);
        if record.strikes.len() >= self.settings.strikes || record.dead_letter || is_dead_letter {
            RunStep::Skip(item)
        } else if let Some(work) = record.ready_work() {
            RunStep::Deliver(item, work.clone())
        } else if self
            .settings
            .max_attempts
            .is_some_and(|limit| self.attempts >= limit)
        {
            RunStep::StopAtAttemptLimit(self.attempts)
        } else {
            RunStep::Attempt(item)
        }
    }

    /// Counts one attempt at `item` against the run's limit.
    pub fn count_attempt(&mut self, item: &Item) {
        self.unverified.note_attempt(&item.key);
        self.attempts += 1;
    }

    /// Has the agent work on `parent`, which cannot be ticked for free.
    pub fn require_work(&mut self, parent: &Item) {
        self.needing_work.insert(parent.key.clone());
    }

    /// Leaves `item` alone for the rest of the run, as when the gate will not take its marker.
    pub fn set_aside(&mut self, item: &Item) {
        self.set_aside.insert(item.key.clone());
    }
}
