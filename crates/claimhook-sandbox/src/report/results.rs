//! The tests of one run, and how each ended.

use std::collections::BTreeMap;
use std::fmt;

use serde::{Deserialize, Serialize};

/// Why a run has no test report.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ReportFault {
    /// None was asked for.
    NotRequested,
    /// The command wrote none, or did not run to its end.
    NotWritten,
    /// What it wrote cannot be used, for this reason.
    Unreadable(String),
}

/// How a test ended.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum TestStatus {
    /// It ran and passed.
    Passed,
    /// It did not run, or was expected to fail.
    Skipped,
    /// It is a try that failed, of a test that passed when its runner tried it again.
    Retried,
    /// An assertion failed.
    Failed,
    /// Something else went wrong, such as its set-up.
    Errored,
    /// The entry is no test. It stands for a file or package that could not be imported or built, or
    /// for a failure that the report only counts.
    NotLoaded,
}

impl TestStatus {
    /// Whether it is a pass.
    pub fn is_pass(self) -> bool {
        self == Self::Passed
    }

    /// Whether it makes a run fail.
    pub fn is_failure(self) -> bool {
        self >= Self::Failed
    }
}

/// The name of an entry that stands for a failure which the report only counts.
pub(super) const UNLISTED_NAME: &str = "a test that has subtests";

/// The full name of a test. Both parts are the command's own text.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct TestId {
    /// Its class, file or package.
    pub suite: String,
    /// Its name there, with any parameters.
    pub name: String,
}

impl TestId {
    pub(crate) fn new(suite: &str, name: &str) -> Self {
        Self {
            suite: suite.to_owned(),
            name: name.to_owned(),
        }
    }

    /// Whether it stands for a failure that the report only counts. A run without that has no such entry.
    pub fn is_unlisted(&self) -> bool {
        self.name.starts_with(UNLISTED_NAME)
    }

    /// The test without the number that a [`TestReport`] gives the later ones of a name.
    #[must_use]
    pub fn first_of_its_name(mut self) -> Self {
        self.name
            .truncate(self.name.rfind(" [#").unwrap_or(self.name.len()));
        self
    }
}

impl fmt::Display for TestId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.name.starts_with(&self.suite) {
            return f.write_str(&self.name);
        }
        write!(f, "{}::{}", self.suite, self.name)
    }
}

/// The tests of one run. It serialises as `{suite: {name: status}}`.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct TestReport {
    suites: BTreeMap<String, BTreeMap<String, TestStatus>>,
}

impl TestReport {
    /// Every test, in the order of their names.
    pub fn tests(&self) -> impl Iterator<Item = (TestId, TestStatus)> {
        self.suites.iter().flat_map(|(suite, tests)| {
            (tests.iter()).map(|(name, status)| (TestId::new(suite, name), *status))
        })
    }

    /// How `test` ended, if the report has it.
    pub fn status(&self, test: &TestId) -> Option<TestStatus> {
        self.suites.get(&test.suite)?.get(&test.name).copied()
    }

    /// Whether any test passed. A run in which none did proves nothing.
    pub fn any_passed(&self) -> bool {
        self.statuses().any(TestStatus::is_pass)
    }

    /// Whether any test failed, erred or could not be loaded.
    pub fn any_failed(&self) -> bool {
        self.statuses().any(TestStatus::is_failure)
    }

    fn statuses(&self) -> impl Iterator<Item = TestStatus> {
        self.suites.values().flat_map(BTreeMap::values).copied()
    }
}

/// Tests that share a name are all kept: the second is called `name [#2]`, and so on. They are
/// numbered from the best status to the worst, so the order in which they ran does not matter.
impl FromIterator<(TestId, TestStatus)> for TestReport {
    fn from_iter<I: IntoIterator<Item = (TestId, TestStatus)>>(tests: I) -> Self {
        let mut tests: Vec<_> = tests.into_iter().collect();
        tests.sort();
        let mut report = Self::default();
        for namesakes in tests.chunk_by(|a, b| a.0 == b.0) {
            for (number, (test, status)) in (1..).zip(namesakes) {
                let name = match number {
                    1 => test.name.clone(),
                    _ => format!("{} [#{number}]", test.name),
                };
                let suite = report.suites.entry(test.suite.clone()).or_default();
                let kept = suite.entry(name).or_insert(*status);
                *kept = (*kept).max(*status);
            }
        }
        report
    }
}
