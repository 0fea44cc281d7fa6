//! Decides what a job can do next, from the accepted branch and the saved state. It does no I/O.

mod quick_exits;
mod unverified;

use std::collections::{HashMap, HashSet};

use claimhook_core::checklist::{Checklist, GroupId, Item, ItemState, WorkOrder};

use self::quick_exits::QuickExits;
pub(crate) use self::quick_exits::{Blame, QuickExit};
pub(crate) use self::unverified::AfterUnverified;
use self::unverified::UnverifiedWork;
use crate::branch::BranchSnapshot;
use crate::leases::Holdings;
use crate::state::{RunState, SavedWork};

/// How many steps are offered at once. One call to the gate asks for the first that is free.
const MAX_OFFERS: usize = 64;

/// What is to be done about an item.
pub(crate) enum Action {
    /// Tick it, since all its sub-items are done.
    TickParent,
    /// Mark it as skipped, since it has had its last strike.
    Skip,
    /// Verify and push the finished work on it.
    Deliver(SavedWork),
    /// Have the agent work on it.
    Attempt,
}

/// One thing that a job could do next.
pub(crate) struct Step {
    /// The item's index in the checklist.
    pub index: usize,
    /// The key of the lease that the job needs for it.
    pub lease_key: String,
    /// What it would do.
    pub action: Action,
}

/// What the jobs of one run know of its items, besides the saved state.
pub(crate) struct Scheduler {
    /// The work that the gate could not verify.
    pub unverified: UnverifiedWork,
    /// The attempts that failed at once, for no known cause.
    pub quick_exits: QuickExits,
    /// How many failed attempts skip an item.
    strikes: usize,
    /// The keys of the items that this run leaves alone.
    set_aside: HashSet<String>,
    /// For the key of each item that was put off, whether it still is.
    put_off: HashMap<String, bool>,
    /// The keys of the parents that fail their commands although their sub-items are done.
    needing_work: HashSet<String>,
}

impl Scheduler {
    /// A scheduler for a run that has done nothing yet.
    pub fn new(strikes: usize) -> Self {
        Self {
            unverified: UnverifiedWork::default(),
            quick_exits: QuickExits::default(),
            strikes,
            set_aside: HashSet::new(),
            put_off: HashMap::new(),
            needing_work: HashSet::new(),
        }
    }

    /// The steps that the job with these `holdings` could take, the best first.
    ///
    /// A job stays with its item until that is settled, since no other runner knows of its strikes.
    /// Items that other runners were last seen to have come last.
    pub fn offers(
        &self,
        branch: &BranchSnapshot,
        state: &RunState,
        holdings: &Holdings,
    ) -> Vec<Step> {
        let (list, items) = (&branch.list, branch.list.items());
        let order = WorkOrder::of(items);
        let waits = |index: usize| {
            let key = &items[index].key;
            self.set_aside.contains(key)
                || self.put_off.get(key) == Some(&true)
                || order.awaited_by(index).is_some()
                || self.quick_exits.is_set_aside(key)
                || self.unverified.is_left(key, branch.tip)
                || branch.is_parked(&items[index], state)
        };
        // One box that waits holds back its whole group.
        let waiting_groups: HashSet<GroupId> = (0..items.len())
            .filter(|&index| items[index].group().is_some())
            .filter(|&index| items[index].state == ItemState::Pending && waits(index))
            .filter_map(|index| items[index].group())
            .collect();
        let is_held_back = |index: usize, is_free_tick: bool| match items[index].group() {
            Some(group) if !is_free_tick => waiting_groups.contains(&group),
            _ => waits(index),
        };

        let parents = list.free_parents().into_iter();
        let free_ticks =
            parents.filter(|&at| !items[at].manual && !self.needs_work(&items[at], state));
        let keys = lease_keys(list);
        let mut candidates: Vec<(usize, bool)> = (free_ticks.map(|index| (index, true)))
            .chain(list.pending_for_agents().map(|index| (index, false)))
            .filter(|&(index, _)| !holdings.of_other_jobs.contains(keys[index]))
            .collect();
        candidates.sort_by_cached_key(|&(index, _)| {
            let is_own = holdings.own.as_deref() == Some(keys[index]);
            let is_elsewhere = holdings.of_other_runners.contains(keys[index]);
            (!is_own, is_elsewhere)
        });

        let mut offered = HashSet::new();
        candidates
            .into_iter()
            .filter(|&(index, is_free_tick)| {
                !is_held_back(index, is_free_tick) && offered.insert(keys[index])
            })
            .take(MAX_OFFERS)
            .map(|(index, is_free_tick)| Step {
                index,
                lease_key: keys[index].to_owned(),
                action: if is_free_tick {
                    Action::TickParent
                } else {
                    self.action_for(branch, &items[index], state)
                },
            })
            .collect()
    }

    /// Has the agent work on `parent`, which cannot be ticked for free.
    pub fn require_work(&mut self, parent: &Item) {
        self.needing_work.insert(parent.key.clone());
    }

    /// Leaves `item` alone for the rest of the run, as when the gate will not take its marker.
    pub fn set_aside(&mut self, item: &Item) {
        self.set_aside.insert(item.key.clone());
    }

    /// Leaves `item` until no other is left. Returns false if that has been done once already.
    pub fn put_off(&mut self, item: &Item) -> bool {
        *self.put_off.entry(item.key.clone()).or_insert(true)
    }

    /// Offers the items that were put off again. Returns whether there are any.
    pub fn bring_back_put_off(&mut self) -> bool {
        let had_any = self.put_off.values().any(|&is_put_off| is_put_off);
        self.put_off.values_mut().for_each(|it| *it = false);
        had_any
    }

    fn needs_work(&self, parent: &Item, state: &RunState) -> bool {
        let record = state.items.get(&parent.key);
        let was_tried = record.is_some_and(|it| it.work.is_some() || !it.strikes.is_empty());
        self.needing_work.contains(&parent.key) || (parent.check().is_some() && was_tried)
    }

    fn action_for(&self, branch: &BranchSnapshot, item: &Item, state: &RunState) -> Action {
        let record = state.items.get(&item.key);
        let is_out = record.is_some_and(|it| it.strikes.len() >= self.strikes || it.dead_letter);
        if is_out || branch.dead_letter(item, state).is_some() {
            return Action::Skip;
        }
        let work = record.and_then(|record| record.ready_work());
        work.map_or(Action::Attempt, |work| Action::Deliver(work.clone()))
    }
}

/// For each item of `list`, the key of its lease: its own, or that of the first box of its group.
pub(crate) fn lease_keys(list: &Checklist) -> Vec<&str> {
    let items = list.items();
    let mut keys: Vec<&str> = items.iter().map(|item| item.key.as_str()).collect();
    for index in 1..items.len() {
        if items[index].group().is_some() && items[index].group() == items[index - 1].group() {
            keys[index] = keys[index - 1];
        }
    }
    keys
}
