//! Compares two runs: what a change broke, and what it made pass.

use std::collections::{BTreeMap, BTreeSet};

use super::ReportFault;
use super::results::{TestId, TestReport, TestStatus};
use super::test_name::last_part;
use crate::process::task::{CommandRun, Ending};

/// The tests that fail in `changed` and did not fail in `base`. A failing test that only moved to
/// another file or class is not new.
pub fn new_failures(base: &TestReport, changed: &TestReport) -> Vec<TestId> {
    let mut moved_away: BTreeMap<String, usize> = BTreeMap::new();
    for (test, status) in base.tests() {
        let is_test = status != TestStatus::NotLoaded;
        if is_test && status.is_failure() && changed.status(&test).is_none() {
            *moved_away.entry(last_part(&test.name).into()).or_default() += 1;
        }
    }
    let mut failed_before = |test: &TestId| match base.status(test) {
        Some(status) => status.is_failure(),
        None => match moved_away.get_mut(last_part(&test.name)) {
            Some(count @ 1..) => {
                *count -= 1;
                true
            }
            _ => false,
        },
    };
    (changed.tests())
        .filter(|(test, status)| status.is_failure() && !failed_before(test))
        .map(|(test, _)| test)
        .collect()
}

/// The tests that pass `with` a change and do not `without` it, where `without` is a run of the
/// base with only the change's test files.
///
/// A test counts if it fails or errs there, or if its file or package could not be loaded. If the
/// command failed and reported no failure, as when nothing builds, every test that it did not reach
/// counts. A test that is skipped there does not count, and a run that was stopped shows nothing.
pub fn proving_tests(with: &TestReport, without: &CommandRun) -> Vec<TestId> {
    let nothing = TestReport::default();
    let report = match (without.ending, &without.report) {
        (Ending::Exited(_), Ok(report)) => report,
        (Ending::Exited(_), Err(ReportFault::NotWritten)) => &nothing,
        _ => return Vec::new(),
    };
    let failed_before_tests = !without.succeeded() && !report.any_failed();
    let not_loaded: BTreeSet<String> = (report.tests())
        .filter(|(test, status)| {
            *status == TestStatus::NotLoaded && with.status(test) != Some(*status)
        })
        .map(|(test, _)| test.suite)
        .collect();
    // pytest's suites are classes, within the module that could not be loaded.
    let was_not_loaded = |suite: &str| {
        let mut modules = suite.match_indices('.').map(|(end, _)| &suite[..end]);
        not_loaded.contains(suite) || modules.any(|module| not_loaded.contains(module))
    };
    (with.tests())
        .filter(|(_, status)| *status == TestStatus::Passed)
        .map(|(test, _)| test)
        .filter(|test| match report.status(test) {
            Some(status) => status.is_failure(),
            None => failed_before_tests || was_not_loaded(&test.suite),
        })
        .collect()
}
