//! How the decisions ask for runs, and the plain questions that they ask of a run.

use std::rc::Rc;

use claimhook_sandbox::{CommandRun, Ending, ReportFault, TestId, TestReport};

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

/// Why no run can be had. None of these says anything of the tree.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Interruption {
    /// `push_secs` has passed.
    OutOfTime,
    /// The server cannot run the command.
    CannotRun {
        /// What went wrong.
        cause: String,
        /// What the sandbox printed.
        output: String,
    },
}

/// The result of a step that needs runs.
pub type Interruptible<T> = Result<T, Interruption>;

/// Gives finished runs of the verify command.
pub trait RunSource {
    /// Runs the command on `subject`, or recalls that it did.
    fn run(&mut self, subject: Subject, attempt: Attempt) -> Interruptible<Rc<CommandRun>>;
}

/// Whether `run` passed outright: status 0 and, if a report is due, passes and no failure in it.
pub fn is_clean(run: &CommandRun) -> bool {
    run.succeeded()
        && match &run.report {
            Ok(report) => report.any_passed() && !report.any_failed(),
            Err(fault) => *fault == ReportFault::NotRequested,
        }
}

/// Whether the command of `run` ended by itself.
pub fn has_exited(run: &CommandRun) -> bool {
    matches!(run.ending, Ending::Exited(_))
}

/// The report of `run`, if a test passed in it.
pub fn report_with_passes(run: &CommandRun) -> Option<&TestReport> {
    run.report
        .as_ref()
        .ok()
        .filter(|report| report.any_passed())
}

/// The tests that the report of `run` shows as failing.
pub fn failing_tests(run: &CommandRun) -> Vec<TestId> {
    let tests = run.report.iter().flat_map(TestReport::tests);
    tests
        .filter(|(_, status)| status.is_failure())
        .map(|(test, _)| test)
        .collect()
}
