//! Decides whether a change breaks the suite, or loses some of its tests.

use std::collections::BTreeSet;
use std::rc::Rc;

use claimhook_sandbox::{CommandRun, RenameHints, TestId, TestStatus, missing_tests, new_failures};

use super::run_source::{
    Attempt, Interruptible, RunSource, Subject, failing_tests, is_clean, report_with_passes,
};

/// What the verify command shows of the tree that would land.
#[derive(Debug)]
pub enum SuiteOutcome {
    /// It passed, or has passing tests and no new failure.
    Passed(Pass),
    /// It exited 0, and its report has no test that ran.
    NoTestRan(Rc<CommandRun>),
    /// It failed twice, and the change is to blame.
    Failed {
        run: Rc<CommandRun>,
        /// The tests that fail anew, as far as a report names them.
        tests: Vec<TestId>,
    },
    /// It failed, and so does the base, in a way that cannot be told apart.
    BaseFailsToo(Rc<CommandRun>),
}

/// A run that counts as a pass.
#[derive(Debug)]
pub struct Pass {
    pub run: Rc<CommandRun>,
    pub flakiness: Flakiness,
}

/// What failed in one run of a tree and passed in another.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Flakiness {
    /// Nothing did.
    Steady,
    /// The command did, and no report names a test.
    Command,
    /// These tests did.
    Tests(Vec<TestId>),
}

impl Flakiness {
    fn of(tests: Vec<TestId>) -> Self {
        if tests.is_empty() {
            Self::Command
        } else {
            Self::Tests(tests)
        }
    }
}

/// What a report cannot show about tests that seem to be gone.
#[derive(Debug, Default)]
pub struct RenameEvidence {
    /// The renames that the source shows.
    pub hints: RenameHints,
    /// Whether a file that may hold tests was edited or deleted. If none was, none was renamed.
    pub edits_old_tests: bool,
}

/// Runs the change, and holds any failure against the first `base_count` bases.
///
/// It blames the change only after a second run, and after a fresh run of each base.
pub fn assess_suite(runs: &mut dyn RunSource, base_count: usize) -> Interruptible<SuiteOutcome> {
    let passed = |run, flakiness| Ok(SuiteOutcome::Passed(Pass { run, flakiness }));
    let first = runs.run(Subject::Change, Attempt::First)?;
    if is_clean(&first) {
        return passed(first, Flakiness::Steady);
    }
    if let Ok(report) = &first.report
        && first.succeeded()
        && !report.any_failed()
    {
        return Ok(SuiteOutcome::NoTestRan(first));
    }
    if report_with_passes(&first).is_some() {
        for index in 0..base_count {
            let base = runs.run(Subject::Base(index), Attempt::First)?;
            if explained_new_failures(&base, &first).is_some_and(|tests| tests.is_empty()) {
                return passed(first, Flakiness::Steady);
            }
        }
    }
    let second = runs.run(Subject::Change, Attempt::Second)?;
    if is_clean(&second) {
        return passed(second, Flakiness::of(failing_tests(&first)));
    }
    let (mut is_blamed, mut tests) = (true, Vec::new());
    for index in 0..base_count {
        let base = runs.run(Subject::Base(index), Attempt::Fresh)?;
        if let Some(pass) = pass_despite_failures(&base, &first, &second) {
            return Ok(SuiteOutcome::Passed(pass));
        }
        is_blamed &= is_worse(&base, &second);
        tests = named_new_failures(&base, &second);
    }
    Ok(if is_blamed {
        SuiteOutcome::Failed { run: second, tests }
    } else {
        SuiteOutcome::BaseFailsToo(second)
    })
}

/// The new failures of `run`, if its report has passes and accounts for its failing.
fn explained_new_failures(base: &CommandRun, run: &CommandRun) -> Option<Vec<TestId>> {
    let report = report_with_passes(run).filter(|report| report.any_failed())?;
    Some(new_failures(base.report.as_ref().ok()?, report))
}

/// The new failures of `run`, as far as there are reports.
fn named_new_failures(base: &CommandRun, run: &CommandRun) -> Vec<TestId> {
    match (&base.report, &run.report) {
        (Ok(before), Ok(after)) => new_failures(before, after),
        _ => failing_tests(run),
    }
}

/// The pass that two failing runs amount to, if no test fails anew in both.
fn pass_despite_failures(
    base: &CommandRun,
    first: &Rc<CommandRun>,
    second: &Rc<CommandRun>,
) -> Option<Pass> {
    let pass = |run: &Rc<CommandRun>, flakiness| {
        Some(Pass {
            run: Rc::clone(run),
            flakiness,
        })
    };
    let in_first = explained_new_failures(base, first);
    if in_first.as_ref().is_some_and(Vec::is_empty) {
        return pass(first, Flakiness::Steady);
    }
    let in_second = explained_new_failures(base, second)?;
    if in_second.is_empty() {
        return pass(second, Flakiness::of(named_new_failures(base, first)));
    }
    // A runner that stops at the first failure leaves a test out, which is not the same as a pass.
    let all_pass_in = |tests: &[TestId], run: &CommandRun| {
        let status = |test| run.report.as_ref().ok()?.status(test);
        tests
            .iter()
            .all(|test| status(test) == Some(TestStatus::Passed))
    };
    let in_first = in_first?;
    if all_pass_in(&in_first, second) && all_pass_in(&in_second, first) {
        return pass(second, Flakiness::Tests([in_first, in_second].concat()));
    }
    None
}

/// Whether the failing `run` is plainly worse than `base`.
fn is_worse(base: &CommandRun, run: &CommandRun) -> bool {
    let base_failures = failing_tests(base);
    if is_clean(base) || (base.succeeded() && base_failures.is_empty() && !run.succeeded()) {
        return true;
    }
    let Ok(before) = &base.report else {
        return false;
    };
    let fails_anew = !named_new_failures(base, run).is_empty();
    if before.any_passed() {
        return fails_anew || report_with_passes(run).is_none();
    }
    // Behind a file that did not load, the base may have hidden the very same failures.
    let hides_failures = before
        .tests()
        .any(|(_, status)| status == TestStatus::NotLoaded);
    fails_anew && report_with_passes(run).is_some() && !hides_failures
}

/// The tests that passed before the change and do not run in `run`, confirmed by new runs of both.
pub fn lost_tests(
    runs: &mut dyn RunSource,
    run: &CommandRun,
    renames: &RenameEvidence,
) -> Interruptible<Vec<TestId>> {
    if run.report.is_err() {
        return Ok(Vec::new());
    }
    let before = runs.run(Subject::Before, Attempt::First)?;
    if lost_between(&before, run, renames).is_none_or(|lost| lost.is_empty()) {
        return Ok(Vec::new());
    }
    let second = runs.run(Subject::Change, Attempt::Second)?;
    let fresh = runs.run(Subject::Before, Attempt::Fresh)?;
    // A run that left no report clears nothing.
    let before = if fresh.report.is_ok() { fresh } else { before };
    let mut lost = lost_between(&before, run, renames).unwrap_or_default();
    if let Some(lost_again) = lost_between(&before, &second, renames) {
        lost.retain(|test| lost_again.contains(test));
    }
    Ok(lost.into_iter().collect())
}

/// The tests that `after` has lost, or `None` if either run has no report.
fn lost_between(
    before: &CommandRun,
    after: &CommandRun,
    renames: &RenameEvidence,
) -> Option<BTreeSet<TestId>> {
    let (before, after) = (before.report.as_ref().ok()?, after.report.as_ref().ok()?);
    let missing = missing_tests(before, after, &renames.hints);
    let mut lost: BTreeSet<TestId> = missing.lost().cloned().collect();
    if !renames.edits_old_tests {
        lost.extend(
            missing
                .probably_renamed
                .into_iter()
                .map(|rename| rename.from),
        );
    }
    Some(lost)
}
