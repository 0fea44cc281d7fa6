//! Decides whose fault it is when an agent fails at once, changes nothing, and gives no known cause.
//!
//! One item cannot tell. So it is set aside while another is tried: if that fails in the same words,
//! the fault is the environment's, and if it does not, the first item's. A failure that two items have
//! had is never an item's fault, however often the agent works in between.

use std::collections::{HashMap, HashSet};
use std::time::Instant;

use crate::strike::Strike;
use crate::supervision::JobEnd;

/// An attempt in which the agent soon exited with an error, and changed nothing.
#[derive(Clone)]
pub(crate) struct QuickExit {
    /// The name of the attempt.
    pub attempt: String,
    /// Whether the agent was that of `--escalate`.
    pub escalated: bool,
    /// How it ended.
    pub end: JobEnd,
    /// What it said last.
    pub words: String,
    /// The title of the item, which the agent may have quoted.
    pub title: String,
    /// The strike that it costs if it is the item's fault.
    pub strike: Strike,
}

/// Whose fault a [`QuickExit`] is.
#[derive(Debug, PartialEq, Eq)]
pub(crate) enum Blame {
    /// The item's.
    Item,
    /// Not the item's, since another has failed in the same way.
    Environment,
    /// That is not known until another item has been tried.
    Undecided,
    /// That cannot be known, since the other items wait for this one. A skip would free none of them.
    Unknown,
}

/// How much is known of an item's quick exit.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Standing {
    /// No other item has been tried since.
    Alone,
    /// Another item has failed in the same way.
    Shared,
    /// The agent has since done otherwise on another item, or there is no other to try.
    Singled,
    /// There is no other to try, since they wait for it.
    Awaited,
}

struct Suspect {
    exit: QuickExit,
    failed_at: Instant,
    standing: Standing,
    is_set_aside: bool,
    /// Whether it has failed again after the agent had worked. It then waits until no other is left.
    has_recurred: bool,
}

/// The items of one run whose last attempt was a [`QuickExit`], by their keys.
#[derive(Default)]
pub(crate) struct QuickExits {
    suspects: HashMap<String, Suspect>,
    /// One example of each failure that two items have had.
    shared: Vec<QuickExit>,
    has_agent_worked: bool,
}

impl QuickExits {
    /// Notes the `exit` of an attempt at the item `key`, which began at `started`.
    pub fn blame(&mut self, key: &str, exit: QuickExit, started: Instant) -> Blame {
        let earlier = self.suspects.remove(key);
        let is_shared = self.note_if_shared(&exit);
        let (mut standing, mut has_recurred) = (Standing::Alone, false);
        if let Some(earlier) = earlier {
            has_recurred = earlier.has_recurred || earlier.standing == Standing::Singled;
            if earlier.exit.escalated == exit.escalated && earlier.standing != Standing::Shared {
                standing = earlier.standing;
            }
        }
        if is_shared {
            standing = Standing::Shared;
        }
        for other in self.suspects.values_mut() {
            if other.exit.is_like(&exit) {
                other.standing = Standing::Shared;
            } else if other.standing == Standing::Alone {
                other.note_other_end(exit.escalated, started);
            }
        }
        let suspect = Suspect {
            exit,
            failed_at: Instant::now(),
            standing,
            is_set_aside: standing != Standing::Singled,
            has_recurred: has_recurred && is_shared,
        };
        self.suspects.insert(key.to_owned(), suspect);
        match standing {
            Standing::Alone => Blame::Undecided,
            Standing::Shared => Blame::Environment,
            Standing::Singled => Blame::Item,
            Standing::Awaited => Blame::Unknown,
        }
    }

    /// Whether another item has failed like `exit` in this run. That is remembered.
    fn note_if_shared(&mut self, exit: &QuickExit) -> bool {
        if self.shared.iter().any(|known| known.is_like(exit)) {
            return true;
        }
        let is_shared = self.suspects.values().any(|other| other.exit.is_like(exit));
        self.shared.extend(is_shared.then(|| exit.clone()));
        is_shared
    }

    /// Notes that the agent did work on the item `key`, in an attempt that began at `started`.
    pub fn note_working_agent(&mut self, key: &str, escalated: bool, started: Instant) {
        self.has_agent_worked = true;
        self.suspects.remove(key);
        for suspect in self.suspects.values_mut() {
            suspect.note_other_end(escalated, started);
        }
    }

    /// Whether any attempt of this run has shown that the agent can work.
    pub fn has_agent_worked(&self) -> bool {
        self.has_agent_worked
    }

    /// Whether the item `key` waits until another has been tried.
    pub fn is_set_aside(&self, key: &str) -> bool {
        self.suspects.get(key).is_some_and(|it| it.is_set_aside)
    }

    /// Brings back the items that were set aside, since no other is left to try.
    ///
    /// Returns `None` if there are none. Otherwise it returns the key, the attempt and the strike of
    /// each that has failed in a way of its own, unless it is among those that are `awaited`.
    pub fn bring_back(&mut self, awaited: &HashSet<&str>) -> Option<Vec<(String, String, Strike)>> {
        let mut strikes = None;
        for (key, suspect) in self.suspects.iter_mut().filter(|(_, it)| it.is_set_aside) {
            let strikes: &mut Vec<_> = strikes.get_or_insert_default();
            suspect.is_set_aside = false;
            if suspect.standing == Standing::Alone && awaited.contains(key.as_str()) {
                suspect.standing = Standing::Awaited;
            } else if suspect.standing == Standing::Alone {
                suspect.standing = Standing::Singled;
                let exit = &suspect.exit;
                strikes.push((key.clone(), exit.attempt.clone(), exit.strike.clone()));
            }
        }
        strikes
    }
}

impl Suspect {
    /// Notes that an attempt at another item ended otherwise. One that was already under way, or
    /// that was another agent's, shows nothing.
    fn note_other_end(&mut self, escalated: bool, started: Instant) {
        if escalated == self.exit.escalated && started >= self.failed_at {
            (self.standing, self.is_set_aside) =
                (Standing::Singled, self.is_set_aside && self.has_recurred);
        }
    }
}

impl QuickExit {
    /// Whether `other` is the same failure, but for the words of either item's title.
    fn is_like(&self, other: &Self) -> bool {
        let quoted: HashSet<&str> = fixed_words(&self.title)
            .chain(fixed_words(&other.title))
            .collect();
        let is_own = |word: &&str| !quoted.contains(word);
        (self.escalated, self.end) == (other.escalated, other.end)
            && (fixed_words(&self.words).filter(is_own))
                .eq(fixed_words(&other.words).filter(is_own))
    }
}

/// The words of `text`, less any with a digit in it, such as a time, a path or the id of a request.
fn fixed_words(text: &str) -> impl Iterator<Item = &str> {
    text.split_whitespace()
        .filter(|word| !word.contains(|c: char| c.is_ascii_digit()))
        .flat_map(|word| word.split(|c: char| !c.is_alphanumeric()))
        .filter(|word| !word.is_empty())
}

#[cfg(test)]
mod tests {
    use claimhook_core::bookkeeping::SkipCause;

    use super::*;

    fn fail(exits: &mut QuickExits, key: &str, words: &str) -> Blame {
        let exit = QuickExit {
            attempt: String::new(),
            escalated: false,
            end: JobEnd::Exited(1),
            words: words.to_owned(),
            title: key.to_owned(),
            strike: Strike::new(SkipCause::NoChange, "", ""),
        };
        exits.blame(key, exit, Instant::now())
    }

    #[test]
    fn the_same_failure_on_two_items_is_neithers_even_if_a_third_works() {
        let (mut exits, before) = (QuickExits::default(), Instant::now());
        assert_eq!(
            fail(&mut exits, "A", "no go for A, id 1f"),
            Blame::Undecided
        );
        assert_eq!(
            fail(&mut exits, "B", "no go for B, id 9"),
            Blame::Environment
        );
        assert_eq!(
            exits
                .bring_back(&HashSet::new())
                .map(|strikes| strikes.len()),
            Some(0)
        );

        exits.note_working_agent("under way already", false, before);
        exits.note_working_agent("by the other agent", true, Instant::now());
        assert_eq!(
            fail(&mut exits, "A", "no go for A, id 2"),
            Blame::Environment
        );
        exits.note_working_agent("C", false, Instant::now());
        assert!(!exits.is_set_aside("A"));
        assert_eq!(
            fail(&mut exits, "A", "no go for A, id 3"),
            Blame::Environment
        );
        exits.note_working_agent("D", false, Instant::now());
        assert!(exits.is_set_aside("A") && !exits.is_set_aside("B"));
    }

    #[test]
    fn an_outage_whose_first_words_differ_is_still_no_items_fault() {
        let mut exits = QuickExits::default();
        assert_eq!(fail(&mut exits, "A", "stream closed"), Blame::Undecided);
        assert_eq!(fail(&mut exits, "B", "no route"), Blame::Undecided);
        assert_eq!(fail(&mut exits, "A", "no route"), Blame::Environment);
    }

    #[test]
    fn a_failure_that_no_other_item_has_is_a_strike() {
        let mut exits = QuickExits::default();
        assert_eq!(fail(&mut exits, "A", "one thing"), Blame::Undecided);
        assert_eq!(fail(&mut exits, "B", "another"), Blame::Undecided);
        assert!(!exits.is_set_aside("A") && exits.is_set_aside("B"));
        assert_eq!(
            exits
                .bring_back(&HashSet::new())
                .map(|strikes| strikes.len()),
            Some(1)
        );
        assert!(exits.bring_back(&HashSet::new()).is_none());
        assert_eq!(fail(&mut exits, "B", "another"), Blame::Item);
    }
}
