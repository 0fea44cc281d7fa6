//! A command to run, and what came of running it.

use std::ffi::OsString;
use std::fmt;
use std::fs::File;
use std::path::Path;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::supervise::machine_memory_mb;
use crate::confinement::Sandbox;
use crate::files::ScratchDir;
use crate::report::ReportPattern;
use crate::report::results::{ReportFault, TestId, TestReport, TestStatus};

/// A command to run. Its log and its listener get its output without colours or secrets.
pub struct Task<'a> {
    /// The program and its arguments.
    pub command: Vec<OsString>,
    /// Where it runs.
    pub place: Place<'a>,
    /// Variables to add to those that its place gives it.
    pub variables: Vec<(String, OsString)>,
    /// The file that is its standard input. Without one the input is empty.
    pub input: Option<&'a Path>,
    /// The most that it may use.
    pub limits: Limits,
    /// Takes the first 32 MiB of its output, and then the end.
    pub log: Option<File>,
    /// Takes each line of its output, and returns whether the line shows progress. A line that
    /// does not, such as the same error again, counts as silence.
    pub on_line: Option<&'a mut dyn FnMut(&str) -> bool>,
    /// Is called several times a second, to show progress by.
    pub on_tick: Option<&'a mut dyn FnMut()>,
    /// Where it writes its report. Matching files are removed first, so no older report is read.
    pub report: Option<&'a ReportPattern>,
}

impl<'a> Task<'a> {
    /// A task that runs `command`, with no input, no log and no limits.
    pub fn new(command: Vec<OsString>, place: Place<'a>) -> Self {
        Self {
            command,
            place,
            variables: Vec::new(),
            input: None,
            limits: Limits::default(),
            log: None,
            on_line: None,
            on_tick: None,
            report: None,
        }
    }

    /// This task at another `place`, which need not live as long as the task's own.
    pub fn at<'b>(self, place: Place<'b>) -> Task<'b>
    where
        'a: 'b,
    {
        Task {
            command: self.command,
            place,
            variables: self.variables,
            input: self.input,
            limits: self.limits,
            log: self.log,
            on_line: self.on_line.map(|it| it as _),
            on_tick: self.on_tick.map(|it| it as _),
            report: self.report,
        }
    }

    /// Like [`Self::new`], for a `script` that `sh` runs.
    pub fn shell(script: &str, place: Place<'a>) -> Self {
        Self::new(["sh", "-c", script].map(OsString::from).to_vec(), place)
    }
}

/// Where a [`Task`] runs.
#[derive(Clone, Copy)]
pub enum Place<'a> {
    /// Unconfined in the user's own working directory, with this process's variables.
    User(&'a Path),
    /// Unconfined in a checkout, with those variables that do not name the user's directories.
    Checkout(&'a Path),
    /// In a sandbox, in the tree of a scratch directory, with none of this process's variables.
    Sandboxed(&'a Sandbox, &'a ScratchDir),
}

impl<'a> Place<'a> {
    pub(super) fn dir(self) -> &'a Path {
        match self {
            Self::User(dir) | Self::Checkout(dir) => dir,
            Self::Sandboxed(_, scratch) => scratch.tree(),
        }
    }
}

/// The most that a [`Task`] may use, with all its processes together.
#[derive(Debug, Clone, Copy, Default)]
pub struct Limits {
    /// How long it may take.
    pub time: Option<Duration>,
    /// How long it may print nothing.
    pub silence: Option<Duration>,
    /// How many processes and threads it may have at once.
    pub processes: Option<usize>,
    /// How many MiB it may hold. Address space that is only reserved does not count.
    pub memory_mb: Option<u64>,
}

impl Limits {
    /// The limits on processes and memory for code that someone pushed. Without `memory_mb`, it gets
    /// half of the machine's.
    pub fn for_untrusted_code(memory_mb: Option<u64>) -> Self {
        Self {
            processes: Some(4096),
            memory_mb: memory_mb.or_else(|| Some(machine_memory_mb()? / 2)),
            ..Self::default()
        }
    }
}

/// How a run ended. It displays as the rest of a sentence: "exited with 1".
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Ending {
    /// The command ended with this status. Death by a signal is 128 plus its number.
    Exited(i32),
    /// It was stopped for running longer than this.
    TimedOut(Duration),
    /// It was stopped for printing nothing for this long.
    Silent(Duration),
    /// It was stopped at the limit on processes.
    TooManyProcesses,
    /// It was stopped for holding more than this many MiB.
    OutOfMemory(u64),
    /// It was stopped in a sandbox because the disk was nearly full, which need not be its doing.
    DiskFull,
    /// The command was not run, because the install step before it failed. The output is that step's.
    SetupFailed,
    /// The program or its sandbox did not start, and the output says why. A command cannot cause
    /// this ending, since it is held back until its sandbox is known to be up.
    NotStarted,
}

impl Ending {
    /// Whether the command exited with 0.
    pub fn is_success(self) -> bool {
        self == Self::Exited(0)
    }

    /// Whether one of the limits on time ended the command.
    pub fn is_timeout(self) -> bool {
        matches!(self, Self::TimedOut(_) | Self::Silent(_))
    }
}

impl fmt::Display for Ending {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Exited(code) => write!(f, "exited with {code}"),
            Self::TimedOut(limit) => write!(f, "timed out after {} s", limit.as_secs()),
            Self::Silent(limit) => {
                let seconds = limit.as_secs();
                write!(f, "timed out after printing nothing for {seconds} s")
            }
            Self::TooManyProcesses => f.write_str("started too many processes"),
            Self::OutOfMemory(limit) => write!(f, "took more than {limit} MiB of memory"),
            Self::DiskFull => f.write_str("was stopped by a nearly full disk"),
            Self::SetupFailed => f.write_str("was not run, since the install step failed"),
            Self::NotStarted => f.write_str("could not be started"),
        }
    }
}

/// One finished run.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct CommandRun {
    /// How it ended.
    pub ending: Ending,
    /// The last 64 KiB of its standard output and error, without colours or secrets. It is the
    /// command's own text, so a view escapes it.
    pub output: String,
    /// How long it took.
    pub duration: Duration,
    /// The tests that it reported.
    pub report: Result<TestReport, ReportFault>,
}

impl CommandRun {
    /// Whether the command exited with status 0.
    pub fn succeeded(&self) -> bool {
        self.ending.is_success()
    }

    /// How `test` ended, if there is a report that has it.
    pub fn status(&self, test: &TestId) -> Option<TestStatus> {
        self.report.as_ref().ok()?.status(test)
    }

    /// The reported tests whose status is `wanted`.
    pub fn tests(&self, wanted: impl Fn(TestStatus) -> bool) -> Vec<TestId> {
        let mut tests = Vec::from_iter(self.report.iter().flat_map(TestReport::tests));
        tests.retain(|(_, status)| wanted(*status));
        tests.into_iter().map(|(test, _)| test).collect()
    }

    /// The last `max_lines` lines that are not blank, cut to their last `max_chars` characters.
    pub fn last_lines(&self, max_lines: usize, max_chars: usize) -> String {
        let mut lines: Vec<&str> = (self.output.rsplit(['\n', '\r']))
            .filter(|line| !line.trim().is_empty())
            .take(max_lines)
            .collect();
        lines.reverse();
        let text = lines.join("\n");
        let kept = text.char_indices().rev().take(max_chars);
        let start = kept.last().map_or(0, |(start, _)| start);
        text[start..].to_owned()
    }
}
