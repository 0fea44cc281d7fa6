//! Decides whose fault it is when an agent fails for no certain cause: it exits at once with nothing
//! changed, or ends with an error of its own.
//!
//! One item cannot tell. So it is set aside while another is tried: if that fails in the same words,
//! the fault is the environment's, and if it does not, the first item's. A failure that two items have
//! had is never an item's fault, however often the agent works in between.

use std::collections::{HashMap, HashSet};
use std::time::Instant;

use claimhook_sandbox::Ending;
use claimhook_sandbox::agent::faults::{AgentFault, FaultKind};

use super::state::Strike;

/// How often an item is spared a strike for a failure that is its alone, but sounds like an outage.
const MAX_SPARED: u32 = 3;

/// An attempt in which the agent failed for no certain cause.
#[derive(Clone)]
pub(crate) struct UnexplainedFailure {
    /// The name of the attempt.
    pub attempt: String,
    /// When the agent started.
    pub started: Instant,
    /// Whether the agent was that of `--escalate`.
    pub escalated: bool,
    /// How it ended.
    pub ending: Ending,
    /// What it said last.
    pub words: String,
    /// The title of the item, which the agent may have quoted.
    pub title: String,
    /// The fault that its words suggest. That can spare the item a strike, and never costs one.
    pub suspected: Option<AgentFault>,
    /// The strike that it costs if it is the item's fault.
    pub strike: Strike,
}

/// Whose fault an [`UnexplainedFailure`] is.
#[derive(Debug, PartialEq, Eq)]
pub(crate) enum Blame {
    /// The item's.
    Item,
    /// Not the item's, since another has failed in the same way.
    Environment,
    /// That is not known until another item has been tried.
    Undecided,
    /// That cannot be known yet: no other item can be tried, or the failure sounds like an outage.
    Unknown,
}

/// How much is known of an item's failure.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Standing {
    /// No other item has been tried since.
    Alone,
    /// Another item has failed in the same way.
    Shared,
    /// The agent has since done otherwise on another item, or there is no other to try.
    Singled,
    /// No other item can be tried, and either the others wait for it or its words suggest a cause.
    Awaited,
}

struct Suspect {
    failure: UnexplainedFailure,
    failed_at: Instant,
    standing: Standing,
    is_set_aside: bool,
    /// Whether it has failed again after the agent had worked. It then waits until no other is left.
    has_recurred: bool,
    /// How often it has been spared a strike.
    spared: u32,
}

/// The items of one run whose last attempt was an [`UnexplainedFailure`].
#[derive(Default)]
pub(crate) struct Suspects {
    by_key: HashMap<String, Suspect>,
    /// One example of each failure that two items have had.
    shared: Vec<UnexplainedFailure>,
    /// Whether any attempt of this run has shown that the agent can work.
    pub has_agent_worked: bool,
}

impl Suspects {
    /// Notes the `failure` of an attempt at the item `key`.
    pub fn blame(&mut self, key: &str, failure: UnexplainedFailure) -> Blame {
        let earlier = self.by_key.remove(key);
        let is_shared = self.note_if_shared(&failure);
        let (mut standing, mut has_recurred, mut spared) = (Standing::Alone, false, 0);
        if let Some(earlier) = earlier {
            spared = earlier.spared;
            has_recurred = earlier.has_recurred || earlier.standing == Standing::Singled;
            if earlier.failure.escalated == failure.escalated
                && earlier.standing != Standing::Shared
            {
                standing = earlier.standing;
            }
        }
        if is_shared {
            standing = Standing::Shared;
        }
        for other in self.by_key.values_mut() {
            if other.failure.is_like(&failure) {
                other.standing = Standing::Shared;
            } else if other.standing == Standing::Alone {
                other.note_other_end(failure.escalated, failure.started);
            }
        }
        let is_spared =
            standing == Standing::Singled && failure.sounds_like_outage() && spared < MAX_SPARED;
        let suspect = Suspect {
            failure,
            failed_at: Instant::now(),
            standing,
            is_set_aside: standing != Standing::Singled || is_spared,
            spared: spared + u32::from(is_spared),
            has_recurred: has_recurred && is_shared,
        };
        self.by_key.insert(key.to_owned(), suspect);
        match standing {
            Standing::Alone => Blame::Undecided,
            Standing::Shared => Blame::Environment,
            Standing::Singled if is_spared => Blame::Unknown,
            Standing::Singled => Blame::Item,
            Standing::Awaited => Blame::Unknown,
        }
    }

    /// Whether another item has failed like `failure` in this run. That is remembered.
    fn note_if_shared(&mut self, failure: &UnexplainedFailure) -> bool {
        if self.shared.iter().any(|known| known.is_like(failure)) {
            return true;
        }
        let is_shared = self.by_key.values().any(|it| it.failure.is_like(failure));
        self.shared.extend(is_shared.then(|| failure.clone()));
        is_shared
    }

    /// Notes that the agent did work on the item `key`, in an attempt that began at `started`.
    pub(crate) fn note_working_agent(&mut self, key: &str, escalated: bool, started: Instant) {
        self.has_agent_worked = true;
        self.by_key.remove(key);
        for suspect in self.by_key.values_mut() {
            suspect.note_other_end(escalated, started);
        }
    }

    /// Whether the item `key` waits until another has been tried.
    pub(crate) fn is_set_aside(&self, key: &str) -> bool {
        self.by_key.get(key).is_some_and(|it| it.is_set_aside)
    }

    /// Brings back the items that were set aside, since no other is left to try.
    ///
    /// Returns `None` if there are none. Otherwise it returns the key and the failure of each that has
    /// failed in a way of its own. A skip of one that is `awaited` would free no other, so it is left out.
    pub fn bring_back(
        &mut self,
        awaited: &HashSet<&str>,
    ) -> Option<Vec<(String, UnexplainedFailure)>> {
        let mut strikes = None;
        for (key, suspect) in self.by_key.iter_mut().filter(|(_, it)| it.is_set_aside) {
            let strikes: &mut Vec<_> = strikes.get_or_insert_default();
            suspect.is_set_aside = false;
            let is_in_doubt = awaited.contains(key.as_str()) || suspect.failure.suspected.is_some();
            if suspect.standing == Standing::Alone && is_in_doubt {
                suspect.standing = Standing::Awaited;
            } else if suspect.standing == Standing::Alone {
                suspect.standing = Standing::Singled;
                strikes.push((key.clone(), suspect.failure.clone()));
            }
        }
        strikes
    }
}

impl Suspect {
    /// Notes that an attempt at another item ended otherwise. One that was already under way, or
    /// that was another agent's, shows nothing.
    fn note_other_end(&mut self, escalated: bool, started: Instant) {
        if escalated == self.failure.escalated && started >= self.failed_at {
            (self.standing, self.is_set_aside) =
                (Standing::Singled, self.is_set_aside && self.has_recurred);
        }
    }
}

impl UnexplainedFailure {
    fn sounds_like_outage(&self) -> bool {
        (self.suspected.iter()).any(|fault| fault.kind == FaultKind::Temporary)
    }

    /// Whether `other` is the same failure, but for the words of either item's title.
    fn is_like(&self, other: &Self) -> bool {
        let quoted: HashSet<&str> = fixed_words(&self.title)
            .chain(fixed_words(&other.title))
            .collect();
        let is_own = |word: &&str| !quoted.contains(word);
        let has_same_words =
            (fixed_words(&self.words).filter(is_own)).eq(fixed_words(&other.words).filter(is_own));
        // One outage can be worded in many ways.
        let is_one_outage = self.sounds_like_outage() && other.sounds_like_outage();
        self.escalated == other.escalated
            && (is_one_outage || (self.ending == other.ending && has_same_words))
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

    fn fail(suspects: &mut Suspects, key: &str, words: &str) -> Blame {
        let failure = UnexplainedFailure {
            attempt: String::new(),
            escalated: false,
            ending: Ending::Exited(1),
            started: Instant::now(),
            suspected: words.contains("reset").then(|| AgentFault {
                kind: FaultKind::Temporary,
                is_certain: false,
                text: words.to_owned(),
            }),
            words: words.to_owned(),
            title: key.to_owned(),
            strike: Strike::new(SkipCause::NoChange, "", ""),
        };
        suspects.blame(key, failure)
    }

    #[test]
    fn the_same_failure_on_two_items_is_neithers_even_if_a_third_works() {
        let (mut suspects, before) = (Suspects::default(), Instant::now());
        assert_eq!(
            fail(&mut suspects, "A", "no go for A, id 1f"),
            Blame::Undecided
        );
        assert_eq!(
            fail(&mut suspects, "B", "no go for B, id 9"),
            Blame::Environment
        );
        assert_eq!(
            suspects
                .bring_back(&HashSet::new())
                .map(|strikes| strikes.len()),
            Some(0)
        );

        suspects.note_working_agent("under way already", false, before);
        suspects.note_working_agent("by the other agent", true, Instant::now());
        assert_eq!(
            fail(&mut suspects, "A", "no go for A, id 2"),
            Blame::Environment
        );
        suspects.note_working_agent("C", false, Instant::now());
        assert!(!suspects.is_set_aside("A"));
        assert_eq!(
            fail(&mut suspects, "A", "no go for A, id 3"),
            Blame::Environment
        );
        suspects.note_working_agent("D", false, Instant::now());
        assert!(suspects.is_set_aside("A") && !suspects.is_set_aside("B"));
    }

    #[test]
    fn an_outage_whose_first_words_differ_is_still_no_items_fault() {
        let mut suspects = Suspects::default();
        assert_eq!(fail(&mut suspects, "A", "stream closed"), Blame::Undecided);
        assert_eq!(fail(&mut suspects, "B", "no route"), Blame::Undecided);
        assert_eq!(fail(&mut suspects, "A", "no route"), Blame::Environment);
    }

    #[test]
    fn words_of_an_outage_spare_an_item_until_it_has_failed_alone_again_and_again() {
        let mut suspects = Suspects::default();
        assert_eq!(
            fail(&mut suspects, "A", "connection reset"),
            Blame::Undecided
        );
        assert!(suspects.bring_back(&HashSet::new()).unwrap().is_empty());
        for _ in 0..10 {
            assert_eq!(fail(&mut suspects, "A", "connection reset"), Blame::Unknown);
        }
        suspects.note_working_agent("B", false, Instant::now());
        for _ in 0..MAX_SPARED {
            assert_eq!(fail(&mut suspects, "A", "connection reset"), Blame::Unknown);
        }
        assert_eq!(fail(&mut suspects, "A", "connection reset"), Blame::Item);
        assert_eq!(
            fail(&mut suspects, "C", "reset by peer"),
            Blame::Environment
        );
    }

    #[test]
    fn a_failure_that_no_other_item_has_is_a_strike() {
        let mut suspects = Suspects::default();
        assert_eq!(fail(&mut suspects, "A", "one thing"), Blame::Undecided);
        assert_eq!(fail(&mut suspects, "B", "another"), Blame::Undecided);
        assert!(!suspects.is_set_aside("A") && suspects.is_set_aside("B"));
        assert_eq!(
            suspects
                .bring_back(&HashSet::new())
                .map(|strikes| strikes.len()),
            Some(1)
        );
        assert!(suspects.bring_back(&HashSet::new()).is_none());
        assert_eq!(fail(&mut suspects, "B", "another"), Blame::Item);
    }
}
