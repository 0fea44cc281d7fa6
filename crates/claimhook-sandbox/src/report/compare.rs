//! Compares two runs: what a change broke, what it made pass, and which tests it lost.

use std::collections::{BTreeMap, BTreeSet};

use super::results::{ReportFault, TestId, TestReport, TestStatus};
use crate::process::task::{CommandRun, Ending};

/// The most pairs of names that are compared to guess at renames.
const MAX_COMPARISONS: usize = 1_000_000;

/// What stands for the name of a test whose cases are only numbered.
const NAMELESS: &str = "[#]";

/// The tests that fail in `changed` and did not fail in `base`.
///
/// A failing test that only moved to another file or class is not new, unless a new test of its
/// name passes, which may as well be the one that moved.
pub fn new_failures(base: &TestReport, changed: &TestReport) -> Vec<TestId> {
    // For each name, how many failing tests are gone, and how many more passing ones came than went.
    let mut moves: BTreeMap<String, (i64, i64)> = BTreeMap::new();
    for (test, status) in tests_only_in(base, changed) {
        let (failing, passing) = moves.entry(last_part(&test.name).into()).or_default();
        *failing += i64::from(status.is_failure() && status != TestStatus::NotLoaded);
        *passing -= i64::from(status == TestStatus::Passed);
    }
    for (test, status) in tests_only_in(changed, base) {
        if let Some((_, passing)) = moves.get_mut(last_part(&test.name)) {
            *passing += i64::from(status == TestStatus::Passed);
        }
    }
    let is_new = |(test, status): &(TestId, TestStatus)| match base.status(test) {
        // The base passed one more test of that name, so this entry is that test and no retry.
        before if *status == TestStatus::Retried => before == Some(TestStatus::Passed),
        _ if !status.is_failure() => false,
        Some(before) => !before.is_failure(),
        None => moves
            .get_mut(last_part(&test.name))
            .is_none_or(|(failing, passing)| {
                *failing -= 1;
                *failing < (*passing).max(0)
            }),
    };
    Vec::from_iter(changed.tests().filter(is_new).map(|(test, _)| test))
}

fn tests_only_in(report: &TestReport, other: &TestReport) -> Vec<(TestId, TestStatus)> {
    Vec::from_iter(report.tests().filter(|it| other.status(&it.0).is_none()))
}

/// The tests that pass `with` a change and do not `without` it, where `without` is a run of the
/// base with only the change's test files.
///
/// A test counts if it fails or errs there, or if its file or package could not be loaded. If the
/// command failed and reported no failure, as when nothing builds, every test that it did not reach
/// counts. A test that is skipped there does not count, and a run that was stopped shows nothing.
pub fn proving_tests(with: &CommandRun, without: &CommandRun) -> Vec<TestId> {
    let (Ending::Exited(status), Ok(_) | Err(ReportFault::NotWritten)) =
        (without.ending, &without.report)
    else {
        return Vec::new();
    };
    let failed_before_tests = status != 0 && without.tests(TestStatus::is_failure).is_empty();
    let mut not_loaded = without.tests(|status| status == TestStatus::NotLoaded);
    not_loaded.retain(|file| with.status(file) != Some(TestStatus::NotLoaded));
    let not_loaded = BTreeSet::from_iter(not_loaded.into_iter().map(|file| file.suite));
    // pytest's suites are classes, within the module that could not be loaded.
    let was_not_loaded = |suite: &str| {
        let mut modules = suite.match_indices('.').map(|(end, _)| &suite[..end]);
        not_loaded.contains(suite) || modules.any(|module| not_loaded.contains(module))
    };
    let mut tests = with.tests(TestStatus::is_pass);
    tests.retain(|test| match without.status(test) {
        Some(status) => status.is_failure(),
        None => failed_before_tests || was_not_loaded(&test.suite),
    });
    tests
}

/// What the source shows of renamed tests, which a report cannot.
#[derive(Debug, Clone, Default)]
pub struct RenameHints {
    /// New names by old names. A name is that of a test's function or file, or its title.
    pub renamed: BTreeMap<String, String>,
    /// Whether a file that may hold tests was edited or deleted. If none was, no rename is guessed.
    pub edits_old_tests: bool,
}

/// The cases of one test.
#[derive(Default)]
struct Cases {
    passed: Vec<TestId>,
    ran: usize,
}

/// The tests that passed in `base` and are gone or skipped in `changed`, each by one of its cases.
///
/// A test's cases are taken together, so its parameters may change. A test that is gone is looked
/// for among the tests that are new: under the same name elsewhere, then under the name that `hints`
/// gives, then under a rewording of its name in the same suite. Each new test stands in for at most
/// one that is gone, or for one with each of its cases if `hints` names it.
pub fn lost_tests(base: &TestReport, changed: &TestReport, hints: &RenameHints) -> Vec<TestId> {
    let (before, after) = (group_cases(base), group_cases(changed));
    let (mut lost, mut gone) = (Vec::new(), Vec::new());
    for (test, cases) in &before {
        let Some(first) = cases.passed.first() else {
            continue;
        };
        let is_skipped = |case: &&TestId| changed.status(case) == Some(TestStatus::Skipped);
        match after.get(test) {
            // A test that is named after its file reads as `NotLoaded` when it fails.
            None if changed.status(first).is_some() => {}
            None => gone.push((test, first)),
            Some(now) if now.ran == 0 => lost.push(first.clone()),
            Some(_) => lost.extend(cases.passed.iter().find(is_skipped).cloned()),
        }
    }

    // By name: the new tests that stand in for none yet, and how many further cases they have.
    let mut new: BTreeMap<&str, (Vec<&TestId>, usize)> = BTreeMap::new();
    for (test, cases) in after.iter().filter(|(_, cases)| cases.ran > 0) {
        let has_grown = |old: &Cases| test.name == NAMELESS && old.ran < cases.ran;
        if before.get(test).is_none_or(has_grown) {
            let (tests, further_cases) = new.entry(last_part(&test.name)).or_default();
            tests.push(test);
            *further_cases += cases.ran - 1;
        }
    }
    gone.retain(|(test, _)| {
        let moved = new.get_mut(last_part(&test.name));
        moved.and_then(|(tests, _)| tests.pop()).is_none()
    });
    let renamed: BTreeMap<String, String> = (hints.renamed.iter())
        .map(|(from, to)| (without_parameters(from), without_parameters(to)))
        .collect();
    gone.retain(|(test, _)| {
        let new_name = renamed.get(last_part(&test.name));
        let Some((tests, further_cases)) = new_name.and_then(|name| new.get_mut(&**name)) else {
            return true;
        };
        if tests.pop().is_some() {
            return false;
        }
        let is_gone = *further_cases == 0;
        *further_cases = further_cases.saturating_sub(1);
        is_gone
    });

    let mut by_suite: BTreeMap<&str, Vec<BTreeSet<String>>> = BTreeMap::new();
    if hints.edits_old_tests {
        for test in new.values().flat_map(|(tests, _)| tests) {
            let names = by_suite.entry(&test.suite).or_default();
            names.push(words(last_part(&test.name)));
        }
    }
    let mut comparisons_left = MAX_COMPARISONS;
    let mut take_rewording = |test: &TestId| {
        let candidates = by_suite.get_mut(test.suite.as_str())?;
        comparisons_left = comparisons_left.checked_sub(candidates.len())?;
        let old = words(last_part(&test.name));
        let index = candidates.iter().position(|new| is_rewording(&old, new))?;
        Some(candidates.swap_remove(index))
    };
    gone.retain(|(test, _)| take_rewording(test).is_none());
    lost.extend(gone.into_iter().map(|(_, case)| case.clone()));
    lost
}

/// A report's tests, by their names without parameters.
fn group_cases(report: &TestReport) -> BTreeMap<TestId, Cases> {
    let mut tests = BTreeMap::<TestId, Cases>::new();
    let is_test = |(_, status): &(_, _)| *status != TestStatus::NotLoaded;
    for (case, status) in report.tests().filter(is_test) {
        let test = TestId::new(&case.suite, &without_parameters(&case.name));
        let cases = tests.entry(test).or_default();
        cases.ran += usize::from(status != TestStatus::Skipped);
        if status == TestStatus::Passed {
            cases.passed.push(case);
        }
    }
    tests
}

/// The name that all cases of a test share.
fn without_parameters(name: &str) -> String {
    // Gradle leaves out the method: `[1] apple`, or `repetition 1 of 2`.
    let number = name.strip_prefix('[').and_then(|rest| rest.split_once(']'));
    let is_numbered = number.is_some_and(|(number, _)| number.parse::<u32>().is_ok());
    if is_numbered || name.starts_with("repetition ") && name.contains(" of ") {
        return NAMELESS.to_owned();
    }
    // PHPUnit's `testRipe with data set "apple"`.
    let mut name = before(name, " with data set ");
    // pytest's `test[1-2]`, and JUnit's `test(int)[1]`.
    if name.ends_with(']') {
        name = before(name, "[");
    }
    let is_sentence = |text: &str| text.contains(' ');
    if name.ends_with(')') && !is_sentence(before(name, "(")) {
        name = before(name, "(");
    }
    // Go's subtests, and the cases of rstest.
    if ["Test", "Fuzz"].iter().any(|start| name.starts_with(start)) && !is_sentence(name) {
        name = before(name, "/");
    }
    name = before(name, "::case_");
    if !is_sentence(name) {
        return name.to_owned();
    }
    // JavaScript's runners write the values into the title. Only numbers can be told from words.
    let is_number = |word: &str| {
        word.contains(|c: char| c.is_ascii_digit()) && !word.contains(char::is_alphabetic)
    };
    let words = name.split(' ');
    let words = words.map(|word| if is_number(word) { "#" } else { word });
    words.collect::<Vec<_>>().join(" ")
}

/// The last part of a name, without the modules or `describe` blocks around it.
fn last_part(name: &str) -> &str {
    ["::", " > ", " › "].iter().fold(name, |name, separator| {
        name.rsplit_once(separator).map_or(name, |(_, last)| last)
    })
}

/// The words of a name, in lower case, apart from those that say nothing of its subject.
fn words(name: &str) -> BTreeSet<String> {
    if name == NAMELESS {
        return BTreeSet::from([name.to_owned()]);
    }
    let mut spaced = String::new();
    let mut previous = ' ';
    for c in name.chars() {
        if c.is_uppercase() && previous.is_lowercase() {
            spaced.push(' ');
        }
        spaced.extend(c.to_lowercase());
        previous = c;
    }
    (spaced.split(|c: char| !c.is_alphanumeric()))
        .filter(|word| !["", "test", "tests", "it", "should", "the"].contains(word))
        .map(str::to_owned)
        .collect()
}

/// Whether one name only adds words to the other, at most doubling it. A word swapped for another,
/// as in `parses_ipv4` and `parses_ipv6`, is how two different tests are usually named. Cases that
/// are only numbered may be those of any test.
fn is_rewording(a: &BTreeSet<String>, b: &BTreeSet<String>) -> bool {
    let (short, long) = if a.len() <= b.len() { (a, b) } else { (b, a) };
    let adds_words = !short.is_empty() && long.len() <= 2 * short.len() && short.is_subset(long);
    adds_words || a.contains(NAMELESS) || b.contains(NAMELESS)
}

/// `name` up to `separator`, unless that leaves nothing.
fn before<'a>(name: &'a str, separator: &str) -> &'a str {
    match name.split_once(separator) {
        Some((start, _)) if !start.is_empty() => start.trim_end(),
        _ => name,
    }
}
