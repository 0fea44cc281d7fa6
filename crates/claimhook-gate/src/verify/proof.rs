//! Decides whether a test proves a change: it passes with the change, and fails without the rest.

use std::collections::{BTreeSet, HashSet};

use claimhook_core::checklist::Item;
use claimhook_sandbox::{CommandRun, ReportFault, TestId, TestStatus, proving_tests};

use super::changed_tests::{ChangeKind, WrittenTests};
use super::suite::{Attempt, Interruptible, Pass, RunSource, Subject, has_exited, is_clean};

/// What the runs without the change show.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Proof {
    /// A test fails without the change.
    Tested,
    /// There is no proof, and the pusher can add one.
    Missing(MissingProof),
    /// The runs show nothing either way.
    Inconclusive(Doubt),
}

/// Why a change is not proven.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum MissingProof {
    /// There is nothing but tests, so nothing to leave out.
    OnlyTestsChanged,
    /// No test changed, and none failed before.
    NoTestChanged,
    /// The tests pass without the rest of the change.
    PassesWithout,
    /// With the change, the command passes even when one of its tests must fail.
    CannotFail,
}

/// Why runs show nothing either way.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Doubt {
    /// The run without the change was stopped at a limit, or its report cannot be read.
    RunWithoutUnusable,
    /// What fails without the change also failed once with it.
    FlakyWithChange,
}

/// What fails in a run without the change, and passes with it.
enum Failure {
    Nothing,
    Unusable,
    /// The command as a whole, where there are no reports.
    Command,
    Tests(BTreeSet<TestId>),
}

/// Looks for a test that proves the change which got `pass`. It must fail twice without it.
pub(crate) fn assess_proof(
    runs: &mut dyn RunSource,
    kind: ChangeKind,
    written: &WrittenTests,
    pass: &Pass,
) -> Interruptible<Proof> {
    let missing = Proof::Missing(match kind {
        ChangeKind::TestsOnly => return Ok(Proof::Missing(MissingProof::OnlyTestsChanged)),
        ChangeKind::SourceOnly => MissingProof::NoTestChanged,
        ChangeKind::SourceAndTests => MissingProof::PassesWithout,
    });
    if kind == ChangeKind::SourceOnly && is_clean(&*runs.run(Subject::Before, Attempt::First)?) {
        return Ok(missing);
    }
    let mut failure = failure_without(runs, Attempt::First, &pass.run, written)?;
    if matches!(failure, Failure::Command | Failure::Tests(_)) {
        let again = failure_without(runs, Attempt::Second, &pass.run, written)?;
        failure = match (failure, again) {
            (Failure::Tests(first), Failure::Tests(second)) => of_tests(&first & &second),
            (_, second) => second,
        };
    }
    let is_flaky = match (failure, &pass.flaky) {
        (Failure::Nothing, _) => return Ok(missing),
        (Failure::Unusable, _) => return Ok(Proof::Inconclusive(Doubt::RunWithoutUnusable)),
        (_, None) => false,
        (Failure::Command, Some(_)) => true,
        (Failure::Tests(tests), Some(flaky)) => tests.iter().all(|test| flaky.contains(test)),
    };
    Ok(if is_flaky {
        Proof::Inconclusive(Doubt::FlakyWithChange)
    } else {
        Proof::Tested
    })
}

/// Whether a test of the changed files proves the change which got `pass`, in runs of only those files.
/// It must also pass in such a run with the change, since it may fail for the lack of the other files.
pub(crate) fn changed_files_prove(runs: &mut dyn RunSource, pass: &Pass) -> Interruptible<bool> {
    let with = runs.run(Subject::ChangedFiles, Attempt::First)?;
    let mut tests = BTreeSet::from_iter(pass.run.tests(TestStatus::is_pass));
    tests.retain(|test| {
        pass.flaky
            .as_ref()
            .is_none_or(|flaky| !flaky.contains(test))
    });
    for attempt in [Attempt::First, Attempt::Second] {
        let without = runs.run(Subject::ChangedFilesAlone, attempt)?;
        tests = &tests & &BTreeSet::from_iter(proving_tests(&with, &without));
        if tests.is_empty() {
            return Ok(false);
        }
    }
    Ok(true)
}

fn failure_without(
    runs: &mut dyn RunSource,
    attempt: Attempt,
    with: &CommandRun,
    written: &WrittenTests,
) -> Interruptible<Failure> {
    let without = runs.run(Subject::TestsAlone, attempt)?;
    if !has_exited(&without) || matches!(without.report, Err(ReportFault::Unreadable(_))) {
        return Ok(Failure::Unusable);
    }
    match with.report {
        Err(_) if without.succeeded() => return Ok(Failure::Nothing),
        Err(_) => return Ok(Failure::Command),
        Ok(_) => {}
    }
    let mut tests = proving_tests(with, &without);
    // Beside another failure, a report may say nothing of a file that did not load. Its tests are
    // then left out. One that only the new source makes, such as a doctest, shows nothing by that.
    let count = |run: &CommandRun| run.tests(|status| status != TestStatus::NotLoaded).len();
    if tests.is_empty() && !without.succeeded() && count(&without) < count(with) {
        let before = runs.run(Subject::Before, Attempt::First)?;
        tests = with.tests(TestStatus::is_pass);
        tests.retain(|test| without.status(test).is_none());
        tests.retain(|test| before.status(test).is_some() || written.may_include(test));
    }
    Ok(of_tests(tests.into_iter().collect()))
}

fn of_tests(tests: BTreeSet<TestId>) -> Failure {
    if tests.is_empty() {
        Failure::Nothing
    } else {
        Failure::Tests(tests)
    }
}

/// The `ticked` items that no check speaks for: neither their own, nor one of their group, which may
/// be that of a parent among `free_ticks`.
pub(crate) fn without_a_check<'a>(ticked: &'a [Item], free_ticks: &[Item]) -> Vec<&'a Item> {
    let all_ticks = ticked.iter().chain(free_ticks);
    let with_check = all_ticks.filter(|item| item.check().is_some());
    let checked_groups: HashSet<_> = with_check.filter_map(Item::group).collect();
    let is_covered = |item: &Item| {
        item.check().is_some()
            || item
                .group()
                .is_some_and(|group| checked_groups.contains(&group))
    };
    ticked.iter().filter(|item| !is_covered(item)).collect()
}
