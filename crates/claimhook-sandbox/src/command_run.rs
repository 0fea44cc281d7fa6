//! What came of running a command.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::report::TestReport;

/// How a run ended.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Ending {
    /// The command ended with this status. Death by a signal is 128 plus its number.
    Exited(i32),
    /// It was stopped at the limit on time.
    TimedOut,
    /// It was stopped at the limit on processes.
    TooManyProcesses,
    /// It was stopped because the disk was nearly full, which need not be its own doing.
    DiskFull,
    /// The sandbox did not start, so the command never ran. The output says why. A command cannot
    /// cause this ending, since it is held back until the sandbox is known to be up.
    SandboxUnavailable,
}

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

/// One finished run.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct CommandRun {
    /// How it ended.
    pub ending: Ending,
    /// The end of its standard output and error, without colours. It is the command's own text, so
    /// a view escapes it.
    pub output: String,
    /// How long it took.
    pub duration: Duration,
    /// The tests that it reported.
    pub report: Result<TestReport, ReportFault>,
}

impl CommandRun {
    /// Whether the command exited with status 0.
    pub fn succeeded(&self) -> bool {
        self.ending == Ending::Exited(0)
    }
}
