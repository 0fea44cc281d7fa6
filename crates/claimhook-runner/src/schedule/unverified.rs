//! Decides what to do with work that the gate parks as `VERIFY_UNAVAILABLE`.
//!
//! The cause may be the server's, and pass, or lie in this one piece of work. The runner cannot
//! tell which, so it leaves the work parked, goes on, and pushes it again later. Only when new work
//! on item after item meets the same does it wait, as for any outage.

use std::collections::{HashMap, HashSet};

use claimhook_git::Id;

/// How often work is pushed before the run first goes on without it.
const PUSHES_BEFORE_GOING_ON: u32 = 3;

/// How many items with new work may be left parked on one tip before it counts as an outage.
const MAX_LEFT_IN_A_ROW: usize = 2;

/// What follows a push that the gate could not verify.
#[derive(Debug, PartialEq, Eq)]
pub(crate) enum AfterUnverified {
    /// Wait, and push the same work again.
    Wait,
    /// Leave it parked, and go on with other items.
    GoOn,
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

/// The items of one run whose work the gate could not verify, by their keys.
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
    pub fn note_attempt(&mut self, key: &str) {
        self.items.remove(key);
        self.with_new_work.insert(key.to_owned());
    }

    /// Notes that the work on the item `key`, on top of `tip`, could not be verified.
    pub fn note_push(&mut self, key: &str, tip: Id) -> AfterUnverified {
        let pushes = self.items.entry(key.to_owned()).or_default();
        pushes.count += 1;
        if pushes.count < PUSHES_BEFORE_GOING_ON {
            return AfterUnverified::Wait;
        }
        if self.with_new_work.contains(key) {
            let left = self.left_on_tip.entry(tip).or_default();
            if *left == MAX_LEFT_IN_A_ROW {
                return AfterUnverified::Wait;
            }
            *left += 1;
            self.with_new_work.remove(key);
        }
        pushes.is_deferred = pushes.left_at.replace(tip).is_some();
        AfterUnverified::GoOn
    }

    /// Whether the run leaves the item `key` alone while the branch is at `tip`.
    pub fn is_left(&self, key: &str, tip: Id) -> bool {
        (self.items.get(key))
            .is_some_and(|pushes| pushes.is_deferred || pushes.left_at == Some(tip))
    }

    /// Gives all work that was left before `tip` one more push. Returns whether there is any.
    pub fn release_deferred(&mut self, tip: Id) -> bool {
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

#[cfg(test)]
mod tests {
    use super::AfterUnverified::{GoOn, Wait};
    use super::*;

    fn tip(digit: &str) -> Id {
        claimhook_git::parse_id(&digit.repeat(40)).unwrap()
    }

    fn push_thrice(work: &mut UnverifiedWork, key: &str) -> [AfterUnverified; 3] {
        [(); 3].map(|()| work.note_push(key, tip("1")))
    }

    #[test]
    fn work_is_pushed_again_when_the_branch_first_moves_and_at_the_end() {
        let mut work = UnverifiedWork::default();
        assert_eq!(push_thrice(&mut work, "a"), [Wait, Wait, GoOn]);
        assert!(work.is_left("a", tip("1")) && !work.is_left("a", tip("2")));
        assert_eq!(work.note_push("a", tip("2")), GoOn);
        assert!(work.is_left("a", tip("3")));
        assert!(work.release_deferred(tip("3")) && !work.is_left("a", tip("3")));
        assert_eq!(work.note_push("a", tip("3")), GoOn);
        assert!(!work.release_deferred(tip("3")));
    }

    #[test]
    fn only_new_work_on_a_third_item_in_a_row_is_an_outage() {
        let mut work = UnverifiedWork::default();
        for (key, last) in [("a", GoOn), ("b", GoOn), ("c", Wait)] {
            work.note_attempt(key);
            assert_eq!(push_thrice(&mut work, key), [Wait, Wait, last]);
        }
        assert_eq!(push_thrice(&mut work, "of the last run")[2], GoOn);
    }
}
