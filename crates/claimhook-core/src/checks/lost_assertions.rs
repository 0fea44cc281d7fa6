//! The part of `TESTS_WEAKENED` about tests that stay but check less: an assertion is removed, kept
//! from failing, or loosened. One whose expected value changes, or that moves, is not lost.

use std::collections::{HashMap, HashSet};

use super::tally::list_some;
use super::test_summary::{AssertionSummary, BodyAssertions, CalledName};
use crate::diff::pair_off;
use crate::finding::{Code, Finding};
use crate::source::{Reach, Strength};
use crate::text::counted;

const FIX: &str = "Bring each assertion back as strict as it was, and make it pass. \
                   If the item calls for it to go, the judge or a person decides.";

/// A test or a helper before and after a change, and the assertions that only one version has. A new
/// one had an empty body before.
pub(super) struct AssertionDiff<'a> {
    path: &'a str,
    /// Empty for the code outside all functions.
    name: &'a str,
    old: &'a BodyAssertions,
    new: &'a BodyAssertions,
    removed: Vec<&'a AssertionSummary>,
    added: Vec<&'a AssertionSummary>,
    /// How many are known to be weakened, whatever else the claim adds.
    weakened: usize,
}

/// One finding for each file in which `diffs` lose assertions.
///
/// `helpers` tells, for the hash of each helper's name in the changed files, whether it asserts.
pub(super) fn findings(
    mut diffs: Vec<AssertionDiff>,
    helpers: &HashMap<u32, bool>,
) -> Vec<Finding> {
    drop_moved(&mut diffs, |assertion| (assertion.hash, Strength::Unknown));
    for diff in &mut diffs {
        // Of the assertions that check the same expression, those that are now looser are weakened.
        let (removed, added) = (&mut diff.removed, &mut diff.added);
        pair_off(removed, added, |it| (it.subject, it.strength));
        diff.weakened += pair_and_count_looser(removed, added);
    }
    drop_moved(&mut diffs, |it| (it.subject, it.strength));
    drop_moved(&mut diffs, |it| (it.expectation, it.strength));
    for diff in &mut diffs {
        diff.weakened += diff.count_gone(helpers);
    }
    diffs.retain(|diff| diff.weakened > 0);
    diffs.sort_by_key(|diff| diff.path);
    let by_file = diffs.chunk_by(|a, b| a.path == b.path);
    by_file.map(finding).collect()
}

/// Sets aside each removed assertion that some body has gained, as `key` tells, with its new copy.
fn drop_moved(diffs: &mut [AssertionDiff], key: impl Fn(&AssertionSummary) -> (u32, Strength)) {
    let (mut removed, mut added) = (Vec::new(), Vec::new());
    for (index, diff) in diffs.iter_mut().enumerate() {
        removed.extend(diff.removed.drain(..).map(|it| (index, it)));
        added.extend(diff.added.drain(..).map(|it| (index, it)));
    }
    pair_off(&mut removed, &mut added, |(_, it)| key(it));
    for (index, assertion) in removed {
        diffs[index].removed.push(assertion);
    }
    for (index, assertion) in added {
        diffs[index].added.push(assertion);
    }
}

impl<'a> AssertionDiff<'a> {
    pub fn new(path: &'a str, name: &'a str, [old, new]: [&'a BodyAssertions; 2]) -> Self {
        let mut removed: Vec<_> = old.assertions.iter().collect();
        let mut added: Vec<_> = new.assertions.iter().collect();
        pair_off(&mut removed, &mut added, |it| (it.hash, it.reach));
        let rewrapped = pair_off(&mut removed, &mut added, |it| it.hash);
        // In a new loop over rows, a condition picks the rows that an assertion is for.
        let is_table = new.loops > old.loops;
        let mut now_conditional: Vec<_> = rewrapped.into_iter().map(|(old, _)| old).collect();
        now_conditional.retain(|old| old.reach == Reach::Always && !is_table);
        // With a counterpart in another new branch, an assertion has been split into cases.
        let mut in_branches = added.clone();
        in_branches.retain(|it| it.reach == Reach::Conditional);
        let loosened = pair_and_count_looser(&mut now_conditional, &mut in_branches);
        Self {
            path,
            name,
            old,
            new,
            removed,
            added,
            weakened: now_conditional.len() + loosened,
        }
    }

    /// How many assertions are gone with nothing in their place.
    fn count_gone(&mut self, helpers: &HashMap<u32, bool>) -> usize {
        if self.removed.is_empty() {
            return 0;
        }
        let (old, new) = (self.old, self.new);
        // That a value is there goes without saying where it is still compared exactly.
        let compared: HashSet<_> = (new.assertions.iter())
            .filter(|it| it.strength == Strength::Exact)
            .map(|it| (it.subject, it.reach))
            .collect();
        self.removed.retain(|lost| {
            lost.strength != Strength::Presence || !compared.contains(&(lost.subject, lost.reach))
        });
        let gained: HashSet<Strength> = self.added.iter().map(|it| it.strength).collect();
        let gained_literals: HashSet<u32> = (self.added.iter())
            .flat_map(|it| it.literals.iter().copied())
            .collect();
        pair_off(&mut self.removed, &mut self.added, |it| it.strength);

        let (mut old_calls, mut new_calls) = (old.calls.clone(), new.calls.clone());
        pair_off(&mut old_calls, &mut new_calls, |call| call.hash);
        let asserts = |call: &CalledName| helpers.get(&call.hash).copied();
        let calls_new_helper = self.added.iter().any(|it| it.strength == Strength::Helper)
            || (new_calls.iter()).any(|call| asserts(call).unwrap_or(call.suggests_check));
        if calls_new_helper {
            return 0;
        }
        // Several assertions may become one, the rows of a table, or the arguments of a helper in
        // a file that did not change. Their values then stay.
        let may_be_data = (new.loops > old.loops && !new.assertions.is_empty())
            || new_calls.iter().any(|call| asserts(call).is_none());
        self.removed.retain(|lost| {
            let is_merged = gained.iter().any(|it| it.can_replace(lost.strength))
                && lost.literals.iter().all(|it| gained_literals.contains(it));
            let is_data = may_be_data
                && (lost.literals.iter()).all(|it| new.literals.binary_search(it).is_ok());
            lost.literals.is_empty() || !(is_merged || is_data)
        });
        let implicit = new.implicit_checks.saturating_sub(old.implicit_checks);
        count_unreplaced(&self.removed, &self.added, implicit)
    }
}

/// Takes out the assertions that pair off by their subject, and counts those that are now looser.
fn pair_and_count_looser<'a>(
    old: &mut Vec<&'a AssertionSummary>,
    new: &mut Vec<&'a AssertionSummary>,
) -> usize {
    let mut pairs = pair_off(old, new, |it| it.subject);
    pairs.retain(|(old, new)| new.strength.is_looser_than(old.strength));
    pairs.len()
}

/// How many of `removed` are left when each of `added` replaces one that demanded no more, and each
/// of `implicit` new ways to fail replaces one that compared no value.
fn count_unreplaced(
    removed: &[&AssertionSummary],
    added: &[&AssertionSummary],
    implicit: usize,
) -> usize {
    let count = |list: &[&AssertionSummary], is_wanted: &dyn Fn(Strength) -> bool| {
        list.iter().filter(|it| is_wanted(it.strength)).count()
    };
    let shortfall = |level: Strength, of: &[Strength]| {
        count(removed, &|it| of.contains(&it))
            .saturating_sub(count(added, &|it| it.can_replace(level)))
    };
    let strictest_first = [Strength::Exact, Strength::SomeFields, Strength::Partial];
    let exact = shortfall(Strength::Exact, &strictest_first[..2]);
    let partial = shortfall(Strength::Partial, &strictest_first);
    let any = removed.len().saturating_sub(added.len() + implicit);
    exact.max(partial).max(any)
}

/// The finding for the bodies of one file that lost assertions.
fn finding(losses: &[AssertionDiff]) -> Finding {
    let describe = |diff: &AssertionDiff| match diff.name {
        "" => "the code outside any test".to_owned(),
        name => format!("`{name}`"),
    };
    let message = format!(
        "{} removed, loosened or kept from failing, in {}.",
        counted(losses.iter().map(|diff| diff.weakened).sum(), "assertion"),
        list_some(losses.iter().map(describe))
    );
    Finding::new(Code::TestsWeakened, message, FIX).at(losses[0].path)
}
