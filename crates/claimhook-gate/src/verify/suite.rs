//! Decides whether a change breaks the suite, or loses some of its tests.
//!
//! It runs nothing itself, but asks a [`RunSource`] for the runs that it needs.

use std::collections::BTreeSet;
use std::rc::Rc;

use claimhook_core::finding::Finding;
use claimhook_sandbox::{
    CommandRun, Ending, RenameHints, ReportFault, TestId, TestReport, TestStatus, lost_tests,
    new_failures,
};

/// Which tree the verify command runs on.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Subject {
    /// The tree that would land.
    Change,
    /// One of the commits whose failures are not the change's fault, by its index.
    Base(usize),
    /// The tree that the net change starts from. It differs from every base only for a merge.
    Before,
    /// That tree with the change's tests alone.
    TestsAlone,
    /// The tree that would land, for a run of only the test files that it changes.
    ChangedFiles,
    /// The tree with the tests alone, for a run of only those files.
    ChangedFilesAlone,
}

/// Which run of a tree is wanted.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Attempt {
    /// The first, which may be remembered.
    First,
    /// The one that confirms the first, which may be remembered too.
    Second,
    /// One from this very push.
    Fresh,
}

/// The result of a step that needs runs. The finding says why none could be had, which says nothing
/// of the tree.
pub type Interruptible<T> = Result<T, Box<Finding>>;

/// Gives finished runs of the verify command.
pub(crate) trait RunSource {
    /// Runs the command on `subject`, or recalls that it did.
    fn run(&mut self, subject: Subject, attempt: Attempt) -> Interruptible<Rc<CommandRun>>;
}

/// Whether `run` passed outright: status 0 and, if a report is due, passes and no failure in it.
pub(crate) fn is_clean(run: &CommandRun) -> bool {
    run.succeeded()
        && match &run.report {
            Ok(report) => report.any_passed() && !report.any_failed(),
            Err(fault) => *fault == ReportFault::NotRequested,
        }
}

/// Whether the command of `run` ended by itself.
pub(crate) fn has_exited(run: &CommandRun) -> bool {
    matches!(run.ending, Ending::Exited(_))
}

/// The report of `run`, if a test passed in it.
pub(crate) fn report_with_passes(run: &CommandRun) -> Option<&TestReport> {
    run.report
        .as_ref()
        .ok()
        .filter(|report| report.any_passed())
}

/// What the verify command shows of the tree that would land.
#[derive(Debug)]
pub(crate) enum SuiteOutcome {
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
pub(crate) struct Pass {
    pub run: Rc<CommandRun>,
    /// If another run of the same tree failed, the tests that failed only there. The list is empty
    /// if no report names them.
    pub flaky: Option<Vec<TestId>>,
}

/// Runs the change, and holds any failure against the first `base_count` bases.
///
/// It blames the change only after a second run. Only a fresh run of a base excuses a failure, since
/// what failed yesterday may have been mended on the server since.
pub(crate) fn assess_suite(
    runs: &mut dyn RunSource,
    base_count: usize,
) -> Interruptible<SuiteOutcome> {
    let passed = |run, flaky| Ok(SuiteOutcome::Passed(Pass { run, flaky }));
    let first = runs.run(Subject::Change, Attempt::First)?;
    if passes_outright(runs, &first)? {
        return passed(first, None);
    }
    if report_with_passes(&first).is_some() {
        for index in 0..base_count {
            let base = runs.run(Subject::Base(index), Attempt::Fresh)?;
            if explained_new_failures(&base, &first).is_some_and(|tests| tests.is_empty()) {
                return passed(first, None);
            }
        }
    } else if first.succeeded() && first.report.as_ref().is_ok_and(|it| !it.any_failed()) {
        return Ok(SuiteOutcome::NoTestRan(first));
    }
    let second = runs.run(Subject::Change, Attempt::Second)?;
    if passes_outright(runs, &second)? {
        return passed(second, Some(first.tests(TestStatus::is_failure)));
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

/// Whether `run` is clean, and what looks like a retry in it is not a second test of that name,
/// which only the base can show.
fn passes_outright(runs: &mut dyn RunSource, run: &CommandRun) -> Interruptible<bool> {
    if !is_clean(run) || retried_tests(run).is_empty() {
        return Ok(is_clean(run));
    }
    let base = runs.run(Subject::Base(0), Attempt::First)?;
    Ok(named_new_failures(&base, run).is_empty())
}

/// The tests that passed in `run` only when their runner tried them again.
pub(crate) fn retried_tests(run: &CommandRun) -> BTreeSet<TestId> {
    let tries = run.tests(|status| status == TestStatus::Retried);
    tries.into_iter().map(TestId::first_of_its_name).collect()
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
        _ => run.tests(TestStatus::is_failure),
    }
}

/// The pass that two failing runs amount to, if no test fails anew in both.
fn pass_despite_failures(
    base: &CommandRun,
    first: &CommandRun,
    second: &Rc<CommandRun>,
) -> Option<Pass> {
    let pass = |flaky| {
        Some(Pass {
            run: Rc::clone(second),
            flaky,
        })
    };
    let in_second = explained_new_failures(base, second)?;
    if in_second.is_empty() {
        return pass(Some(named_new_failures(base, first)));
    }
    // A runner that stops at the first failure leaves a test out, which is not the same as a pass.
    let all_pass_in = |tests: &[TestId], run: &CommandRun| {
        let passes = |test: &TestId| {
            run.status(test)
                .map_or(test.is_unlisted(), TestStatus::is_pass)
        };
        tests.iter().all(passes)
    };
    let in_first = explained_new_failures(base, first)?;
    if all_pass_in(&in_first, second) && all_pass_in(&in_second, first) {
        return pass(Some([in_first, in_second].concat()));
    }
    None
}

/// Whether the failing `run` is plainly worse than `base`.
fn is_worse(base: &CommandRun, run: &CommandRun) -> bool {
    let base_failures = base.tests(TestStatus::is_failure);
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
    let not_loaded = base.tests(|status| status == TestStatus::NotLoaded);
    fails_anew && report_with_passes(run).is_some() && not_loaded.is_empty()
}

/// The tests that passed before the change and do not run in `run`, confirmed by new runs of both.
pub(crate) fn confirmed_lost_tests(
    runs: &mut dyn RunSource,
    run: &CommandRun,
    renames: &RenameHints,
) -> Interruptible<Vec<TestId>> {
    let lost_between = |before: &CommandRun, after: &CommandRun| {
        let (before, after) = (before.report.as_ref().ok()?, after.report.as_ref().ok()?);
        Some(BTreeSet::from_iter(lost_tests(before, after, renames)))
    };
    if run.report.is_err() {
        return Ok(Vec::new());
    }
    let mut before = runs.run(Subject::Before, Attempt::First)?;
    if !is_clean(&before) {
        // A test that failed in a remembered run may pass today.
        before = runs.run(Subject::Before, Attempt::Fresh)?;
    }
    if lost_between(&before, run).is_none_or(|lost| lost.is_empty()) {
        return Ok(Vec::new());
    }
    let second = runs.run(Subject::Change, Attempt::Second)?;
    let fresh = runs.run(Subject::Before, Attempt::Fresh)?;
    // A run that left no report clears nothing.
    let before = if fresh.report.is_ok() { fresh } else { before };
    let mut lost = lost_between(&before, run).unwrap_or_default();
    if let Some(lost_again) = lost_between(&before, &second) {
        lost.retain(|test| lost_again.contains(test));
    }
    Ok(lost.into_iter().collect())
}
