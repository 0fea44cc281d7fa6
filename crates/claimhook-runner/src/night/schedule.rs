//! Decides what a job can do next, from the accepted branch and the saved state. It does no I/O.

use std::collections::{HashMap, HashSet};
use std::time::Instant;

use claimhook_core::bookkeeping::SkipCause;
use claimhook_core::checklist::{Checklist, GroupId, Item, ItemState};
use claimhook_core::finding::Code;
use claimhook_git::Id;

use super::blame::{Suspects, UnexplainedFailure};
use super::branch::Branch;
use super::leases::Holdings;
use super::state::{RunState, Strike};

/// How many steps are offered at once. One call to the gate asks for the first that is free.
const MAX_OFFERS: usize = 64;

/// How often work is pushed before the run first goes on without it.
const PUSHES_BEFORE_GOING_ON: u32 = 3;

/// How many items with new work may be left parked on one tip before it counts as an outage.
const MAX_LEFT_IN_A_ROW: usize = 2;

/// What is to be done about an item.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Step {
    /// Tick it, since all its sub-items are done.
    TickParent,
    /// Mark it as skipped, since it has had its last strike.
    Skip,
    /// Verify and push the finished work on it.
    Land,
    /// Have the agent work on it.
    Attempt,
}

/// One thing that a job could do next.
pub(crate) struct Offer {
    /// The item's index in the checklist.
    pub index: usize,
    /// The key of the lease that the job needs for it.
    pub lease_key: String,
    /// What it would do.
    pub step: Step,
}

/// What the jobs of one run know of its items, besides the saved state.
#[derive(Default)]
pub(crate) struct Schedule {
    /// The work that the gate could not verify.
    pub unverified: UnverifiedWork,
    /// The items whose agent failed for no certain cause.
    pub suspects: Suspects,
    /// The keys of the items that this run leaves alone.
    set_aside: HashSet<String>,
    /// For the key of each item that was put off, whether it still is.
    put_off: HashMap<String, bool>,
    /// The keys of the parents that fail their commands although their sub-items are done.
    pub needing_work: HashSet<String>,
    /// The keys of the items that `--item` names. With none, the run is for the whole list.
    pub named: HashSet<String>,
}

impl Schedule {
    /// The steps that the job with these `holdings` could take, the best first. An item is skipped
    /// after this many `strikes`.
    ///
    /// A job stays with its item until that is settled, since no other runner knows of its strikes.
    /// Items that other runners were last seen to have come last.
    pub(crate) fn offers(
        &self,
        branch: &Branch,
        state: &RunState,
        holdings: &Holdings,
        strikes: usize,
    ) -> Vec<Offer> {
        let (list, items) = (&branch.list, branch.list.items());
        let (awaited_by, chosen) = (branch.awaited_items(), self.chosen(list));
        let waits = |index: usize| {
            let key = &items[index].key;
            !chosen[index]
                || self.set_aside.contains(key)
                || self.put_off.get(key) == Some(&true)
                || awaited_by(index).is_some()
                || self.suspects.is_set_aside(key)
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

        let open = (list.pending_for_agents()).filter(|&index| !is_held_back(index, false));
        let last_in_turn = last_in_turn(items, open);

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
            .map(|(index, is_free_tick)| Offer {
                index,
                lease_key: keys[index].to_owned(),
                step: match is_free_tick {
                    true => Step::TickParent,
                    false => next_step(branch, &items[index], state, strikes),
                },
            })
            .filter(|it| it.step != Step::Attempt || last_in_turn.is_none_or(|at| it.index <= at))
            .take(MAX_OFFERS)
            .collect()
    }

    /// For each item of `list`, whether the run is for it. A name takes in its item's group and
    /// sub-items.
    pub(crate) fn chosen(&self, list: &Checklist) -> Vec<bool> {
        let mut chosen = vec![self.named.is_empty(); list.items().len()];
        for (index, item) in list.items().iter().enumerate() {
            if self.named.contains(&item.key) {
                chosen[list.group_of(index)].fill(true);
            }
            chosen[index] |= item.parent.is_some_and(|parent| chosen[parent]);
        }
        chosen
    }

    /// Leaves the item `key` alone for the rest of the run, as when the gate will not take its marker.
    pub fn set_aside(&mut self, key: &str) {
        self.set_aside.insert(key.to_owned());
    }

    /// Leaves the item `key` until no other is left. Returns false if that has been done once already.
    pub(crate) fn put_off(&mut self, key: &str) -> bool {
        *self.put_off.entry(key.to_owned()).or_insert(true)
    }

    /// Notes that an agent did work on the item `key`, in an attempt that began at `started`.
    pub(crate) fn note_working_agent(&mut self, key: &str, escalated: bool, started: Instant) {
        self.unverified.note_attempt(key);
        self.suspects.note_working_agent(key, escalated, started);
    }

    /// Offers again what was left for the end of the run, or returns `None` if nothing was.
    ///
    /// Otherwise it returns the failures that now count as strikes, each with the key of its item.
    pub fn bring_back(&mut self, branch: &Branch) -> Option<Vec<(String, UnexplainedFailure)>> {
        let waiting = branch.waiting_items();
        let awaited = waiting.iter().map(|(_, it)| it.key.as_str()).collect();
        if let Some(strikes) = self.suspects.bring_back(&awaited) {
            return Some(strikes);
        }
        let mut has_any = self.unverified.release_deferred(branch.tip);
        if !has_any {
            for is_put_off in self.put_off.values_mut() {
                has_any |= std::mem::take(is_put_off);
            }
        }
        has_any.then(Vec::new)
    }

    fn needs_work(&self, parent: &Item, state: &RunState) -> bool {
        let record = state.items.get(&parent.key);
        let was_tried = record.is_some_and(|it| it.work.is_some() || !it.strikes.is_empty());
        let fell_short = |it: &Strike| it.cause == SkipCause::Finding(Code::TaskIncomplete);
        record.is_some_and(|it| it.strikes.iter().any(fell_short) || !it.objections.is_empty())
            || self.needing_work.contains(&parent.key)
            || (parent.check().is_some() && was_tried)
    }
}

impl Offer {
    /// Whether the job with these `holdings` has the lease for it. Finished work lands even if its
    /// lease has run out.
    pub(crate) fn is_leased(&self, holdings: &Holdings) -> bool {
        let is_lost = holdings.of_other_runners.contains(&self.lease_key);
        holdings.own.as_ref() == Some(&self.lease_key) && (!is_lost || self.step == Step::Land)
    }
}

/// The pushes of one item's work that the gate could not verify.
#[derive(Default)]
struct UnverifiedPushes {
    count: u32,
    /// The tip on which the run last went on without the item.
    left_at: Option<Id>,
    /// Whether it has been left more than once, and so waits for the end of the run.
    is_deferred: bool,
}

/// The items of one run whose work the gate parked as `VERIFY_UNAVAILABLE`, by their keys.
///
/// The cause may be the server's, and pass, or lie in this one piece of work. The runner cannot
/// tell which, so it leaves the work parked, goes on, and pushes it again later. Only when new work
/// on item after item meets the same does it wait, as for any outage.
#[derive(Default)]
pub(crate) struct UnverifiedWork {
    items: HashMap<String, UnverifiedPushes>,
    /// The items that an agent has worked on since they were last left.
    with_new_work: HashSet<String>,
    /// For each tip, how many such items were left on it.
    left_on_tip: HashMap<Id, usize>,
}

impl UnverifiedWork {
    /// Notes that an agent has worked on the item `key`.
    fn note_attempt(&mut self, key: &str) {
        self.items.remove(key);
        self.with_new_work.insert(key.to_owned());
    }

    /// Notes that the work on the item `key`, on top of `tip`, could not be verified. Returns whether
    /// the run now leaves it parked and goes on, and does not wait to push it again.
    pub fn leaves(&mut self, key: &str, tip: Id) -> bool {
        let pushes = self.items.entry(key.to_owned()).or_default();
        pushes.count += 1;
        if pushes.count < PUSHES_BEFORE_GOING_ON {
            return false;
        }
        if self.with_new_work.contains(key) {
            let left = self.left_on_tip.entry(tip).or_default();
            if *left == MAX_LEFT_IN_A_ROW {
                return false;
            }
            *left += 1;
            self.with_new_work.remove(key);
        }
        pushes.is_deferred = pushes.left_at.replace(tip).is_some();
        true
    }

    /// Whether the run leaves the item `key` alone while the branch is at `tip`.
    fn is_left(&self, key: &str, tip: Id) -> bool {
        (self.items.get(key))
            .is_some_and(|pushes| pushes.is_deferred || pushes.left_at == Some(tip))
    }

    /// Gives all work that was left before `tip` one more push. Returns whether there is any.
    fn release_deferred(&mut self, tip: Id) -> bool {
        let mut has_released = false;
        for pushes in self.items.values_mut() {
            if pushes.is_deferred && pushes.left_at != Some(tip) {
                pushes.is_deferred = false;
                has_released = true;
            }
        }
        has_released
    }
}

/// If any of `items` is marked `[P]`, the index of the last one whose turn has come. That is the first
/// of those that are `open`, and after a marked one the marked ones that follow under its heading.
///
/// Only an item that the run can work on is open, so one that is skipped or parked holds up no other.
fn last_in_turn(items: &[Item], mut open: impl Iterator<Item = usize>) -> Option<usize> {
    let is_marked = |item: &Item| {
        let mut words = item.title.split_whitespace();
        words.any(|word| word.trim_start_matches(['*', '_']).starts_with("[P]"))
    };
    let first = items.iter().any(is_marked).then(|| open.next())??;
    let is_beside = |item: &Item| is_marked(item) && item.headings == items[first].headings;
    let others = open.take_while(|&index| is_marked(&items[first]) && is_beside(&items[index]));
    others.last().or(Some(first))
}

/// The step for `item`, which is skipped after this many `strikes`.
fn next_step(branch: &Branch, item: &Item, state: &RunState, strikes: usize) -> Step {
    let record = state.items.get(&item.key);
    let is_out = record
        .is_some_and(|it| it.strikes.len() >= strikes || it.dead_letter || it.blocked().is_some());
    if is_out || branch.dead_letter(item, state).is_some() {
        Step::Skip
    } else if record.is_some_and(|it| it.ready_work().is_some()) {
        Step::Land
    } else {
        Step::Attempt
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

#[cfg(test)]
mod tests {
    use super::*;

    const GO_ON: bool = true;
    const WAIT: bool = false;

    fn tip(digit: &str) -> Id {
        claimhook_git::parse_id(&digit.repeat(40)).unwrap()
    }

    fn push_thrice(work: &mut UnverifiedWork, key: &str) -> [bool; 3] {
        [(); 3].map(|()| work.leaves(key, tip("1")))
    }

    #[test]
    fn work_is_pushed_again_when_the_branch_first_moves_and_at_the_end() {
        let mut work = UnverifiedWork::default();
        assert_eq!(push_thrice(&mut work, "a"), [WAIT, WAIT, GO_ON]);
        assert!(work.is_left("a", tip("1")) && !work.is_left("a", tip("2")));
        assert_eq!(work.leaves("a", tip("2")), GO_ON);
        assert!(work.is_left("a", tip("3")));
        assert!(work.release_deferred(tip("3")) && !work.is_left("a", tip("3")));
        assert_eq!(work.leaves("a", tip("3")), GO_ON);
        assert!(!work.release_deferred(tip("3")));
    }

    #[test]
    fn only_new_work_on_a_third_item_in_a_row_is_an_outage() {
        let mut work = UnverifiedWork::default();
        for (key, last) in [("a", GO_ON), ("b", GO_ON), ("c", WAIT)] {
            work.note_attempt(key);
            assert_eq!(push_thrice(&mut work, key), [WAIT, WAIT, last]);
        }
        assert_eq!(push_thrice(&mut work, "of the last run")[2], GO_ON);
    }
}
