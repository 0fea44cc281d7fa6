//! Finds the tests that passed before a change and no longer run.
//!
//! A test's cases are taken together, so its parameters may change. A test that is gone is looked
//! for among the tests that are new: under the same name elsewhere, then under a name that the
//! caller gives, then under a rewording of its name in the same suite. Each new test stands in for
//! at most one that is gone, or one for each of its cases if the caller names it. A test that was
//! there before stands in for none.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::results::{TestId, TestReport, TestStatus};
use super::test_name::{is_rewording, last_part, without_parameters, words};

/// The most pairs of names that are compared to guess at renames.
const MAX_COMPARISONS: usize = 1_000_000;

/// What the caller knows from the source, which a report cannot show. A name is that of a test's
/// function, or its title, with no class, module or parameters.
#[derive(Debug, Clone, Default)]
pub struct RenameHints {
    /// New names by old names, such as of tests whose bodies are alike.
    pub renamed: BTreeMap<String, String>,
    /// Names for which no rename is guessed, such as of tests that are still in the source, or
    /// whose body is nowhere any more.
    pub not_renamed: BTreeSet<String>,
}

/// A test that is gone, and the new one that seems to be it.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct RenamedTest {
    /// Its name before the change.
    pub from: TestId,
    /// Its name after the change.
    pub to: TestId,
}

/// The tests that passed before a change and do not run under the same name after it. Each is named
/// once, by one of its cases.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct MissingTests {
    /// Lost: the report does not have them.
    pub gone: Vec<TestId>,
    /// Lost: the report has them as skipped.
    pub skipped: Vec<TestId>,
    /// Not lost, but fewer of their cases or subtests run than passed before.
    pub fewer_cases: Vec<TestId>,
    /// Not lost, going only by the likeness of the names.
    pub probably_renamed: Vec<RenamedTest>,
}

impl MissingTests {
    /// The tests that are gone or skipped.
    pub fn lost(&self) -> impl Iterator<Item = &TestId> {
        self.gone.iter().chain(&self.skipped)
    }
}

/// The cases of one test.
#[derive(Default)]
struct Cases {
    passed: Vec<TestId>,
    ran: Vec<TestId>,
}

/// A report's tests, by their names without parameters.
type Tests = BTreeMap<TestId, Cases>;

/// The tests that passed in `base` and do not run in `changed`. A test that now fails still runs.
pub fn missing_tests(base: &TestReport, changed: &TestReport, hints: &RenameHints) -> MissingTests {
    let (before, after) = (group_cases(base), group_cases(changed));
    let mut missing = MissingTests::default();
    let mut gone = Vec::new();
    for (test, cases) in &before {
        let Some(first) = cases.passed.first() else {
            continue;
        };
        let is_skipped = |case: &&TestId| changed.status(case) == Some(TestStatus::Skipped);
        let skipped_case = cases.passed.iter().find(is_skipped);
        match (after.get(test), skipped_case) {
            // A test that is named after its file reads as `NotLoaded` when it fails.
            (None, _) if changed.status(first).is_some() => {}
            (None, _) => gone.push((test, first)),
            (Some(_), Some(case)) => missing.skipped.push(case.clone()),
            (Some(now), None) if now.ran.is_empty() => missing.skipped.push(first.clone()),
            (Some(now), None) if now.ran.len() < cases.passed.len() => {
                missing.fewer_cases.push(first.clone());
            }
            (Some(_), None) => {}
        }
    }

    let mut new: BTreeMap<&str, Vec<&TestId>> = BTreeMap::new();
    let mut further_cases: BTreeMap<&str, Vec<&TestId>> = BTreeMap::new();
    for (test, cases) in after.iter().filter(|(test, _)| !before.contains_key(test)) {
        let name = last_part(&test.name);
        new.entry(name).or_default().extend(cases.ran.first());
        further_cases
            .entry(name)
            .or_default()
            .extend(cases.ran.iter().skip(1));
    }
    let mut take_new = |name: &str| new.get_mut(name).and_then(Vec::pop);
    gone.retain(|(test, _)| take_new(last_part(&test.name)).is_none());
    let renamed: BTreeMap<String, String> = (hints.renamed.iter())
        .map(|(from, to)| (without_parameters(from), without_parameters(to)))
        .collect();
    gone.retain(|(test, _)| {
        let new_name = renamed.get(last_part(&test.name));
        let mut take_case = |name: &str| further_cases.get_mut(name)?.pop();
        new_name
            .and_then(|name| take_new(name).or_else(|| take_case(name)))
            .is_none()
    });

    let mut guesser = RenameGuesser::new(&new, hints);
    for (test, case) in gone {
        match guesser.take_rewording(test) {
            Some(to) => missing.probably_renamed.push(RenamedTest {
                from: case.clone(),
                to: to.clone(),
            }),
            None => missing.gone.push(case.clone()),
        }
    }
    missing
}

fn group_cases(report: &TestReport) -> Tests {
    let mut tests = Tests::new();
    for (case, status) in report.tests() {
        if status == TestStatus::NotLoaded {
            continue;
        }
        let test = TestId::new(&case.suite, &without_parameters(&case.name));
        let cases = tests.entry(test).or_default();
        if status == TestStatus::Passed {
            cases.passed.push(case.clone());
        }
        if status != TestStatus::Skipped {
            cases.ran.push(case);
        }
    }
    tests
}

/// Pairs tests that are gone with new tests of a like name in the same suite.
struct RenameGuesser<'a> {
    /// The new tests of each suite, each with the words of its name.
    candidates: BTreeMap<&'a str, Vec<(&'a TestId, BTreeSet<String>)>>,
    not_renamed: BTreeSet<String>,
    comparisons_left: usize,
}

impl<'a> RenameGuesser<'a> {
    fn new(new: &BTreeMap<&str, Vec<&'a TestId>>, hints: &RenameHints) -> Self {
        let mut candidates: BTreeMap<&str, Vec<_>> = BTreeMap::new();
        for (name, tests) in new {
            for test in tests {
                let suite = candidates.entry(&test.suite).or_default();
                suite.push((*test, words(name)));
            }
        }
        let not_renamed = hints.not_renamed.iter();
        Self {
            candidates,
            not_renamed: not_renamed.map(|name| without_parameters(name)).collect(),
            comparisons_left: MAX_COMPARISONS,
        }
    }

    fn take_rewording(&mut self, test: &TestId) -> Option<&'a TestId> {
        let name = last_part(&test.name);
        if self.not_renamed.contains(name) {
            return None;
        }
        let candidates = self.candidates.get_mut(test.suite.as_str())?;
        self.comparisons_left = self.comparisons_left.checked_sub(candidates.len())?;
        let old = words(name);
        let index = (candidates.iter()).position(|(_, new)| is_rewording(&old, new))?;
        Some(candidates.swap_remove(index).0)
    }
}
