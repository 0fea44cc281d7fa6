//! Runs git, and turns a failure into an error that carries git's own words.

use std::ffi::OsStr;
use std::fs::File;
use std::io::{self, BufRead, BufReader, Write};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Child, Command, Output, Stdio};

use bstr::BString;

use crate::error::{Error, Result};
use crate::id::{Id, parse_id};

/// The exit status with which git reports a fatal error of its own.
const FATAL_EXIT_CODE: i32 = 128;

/// Variables that would point git at another repository's files, or change what history it sees.
const REDIRECTING_VARIABLES: &[&str] = &[
    "GIT_DIR",
    "GIT_WORK_TREE",
    "GIT_INDEX_FILE",
    "GIT_COMMON_DIR",
    "GIT_SHALLOW_FILE",
    "GIT_GRAFT_FILE",
    "GIT_QUARANTINE_PATH",
    "GIT_OBJECT_DIRECTORY",
    "GIT_ALTERNATE_OBJECT_DIRECTORIES",
];

/// A git command that is ready to run.
#[derive(Debug)]
pub struct Git {
    command: Command,
    input: Vec<u8>,
}

impl Git {
    /// `git ARGS` in `dir`. It sees no quarantine, and ignores replacement refs.
    pub fn new<S: AsRef<OsStr>>(dir: &Path, args: impl IntoIterator<Item = S>) -> Self {
        let mut command = Command::new("git");
        command
            .current_dir(dir)
            .args(args)
            .env("GIT_NO_REPLACE_OBJECTS", "1");
        // A few failures have no exit status of their own, and are known only by git's words.
        command.env("LANGUAGE", "en");
        for variable in REDIRECTING_VARIABLES {
            command.env_remove(variable);
        }
        Self {
            command,
            input: Vec::new(),
        }
    }

    /// Adds arguments.
    #[must_use]
    pub fn args<S: AsRef<OsStr>>(mut self, args: impl IntoIterator<Item = S>) -> Self {
        self.command.args(args);
        self
    }

    /// Sets an environment variable for the command.
    #[must_use]
    pub fn env(mut self, key: &str, value: impl AsRef<OsStr>) -> Self {
        self.command.env(key, value);
        self
    }

    /// Sets the directory in which the command starts.
    #[must_use]
    pub(crate) fn current_dir(mut self, dir: &Path) -> Self {
        self.command.current_dir(dir);
        self
    }

    /// Sets what the command reads on standard input.
    #[must_use]
    pub fn input(mut self, input: impl Into<Vec<u8>>) -> Self {
        self.input = input.into();
        self
    }

    /// Runs the command, and leaves its exit status to the caller.
    pub fn attempt(self) -> Result<Output> {
        self.output_to(Stdio::piped())
    }

    /// Runs a command that needs no input, and gives `on_line` each line of its standard error as
    /// it comes. Returns whether it succeeded, and all those lines.
    pub fn attempt_watching(mut self, mut on_line: impl FnMut(&str)) -> Result<(bool, Vec<u8>)> {
        let mut child = self.spawn(Stdio::null(), Stdio::null())?;
        let mut printed = Vec::new();
        if let Some(stderr) = child.stderr.take() {
            for line in BufReader::new(stderr)
                .split(b'\n')
                .map_while(io::Result::ok)
            {
                on_line(&String::from_utf8_lossy(&line));
                printed.extend(line);
                printed.push(b'\n');
            }
        }
        let status = child.wait().map_err(Error::io("run git"))?;
        Ok((status.success(), printed))
    }

    /// Runs a quiet command, which must succeed, in a process group of its own, so that it finishes
    /// even if ours is killed. It keeps `lock` open until then.
    pub(crate) fn run_to_its_end(mut self, lock: File) -> Result<()> {
        let name = self.name();
        let output = self.command.process_group(0).stdin(lock).output();
        stdout_of(name, output.map_err(Error::io("run git"))?).map(drop)
    }

    /// Runs the command, which must succeed, and returns its output.
    pub fn bytes(self) -> Result<Vec<u8>> {
        stdout_of(self.name(), self.attempt()?)
    }

    /// Runs the command, which must succeed, and returns its output without the last line end.
    pub fn text(self) -> Result<String> {
        Ok(text_of(&self.bytes()?))
    }

    /// Runs the command, which must succeed, and returns the fields that it ends with a NUL each.
    pub(crate) fn fields(self) -> Result<Vec<BString>> {
        let output = self.bytes()?;
        let fields = output.split_inclusive(|&byte| byte == 0);
        Ok(fields.map(|it| it[..it.len() - 1].into()).collect())
    }

    /// Runs a `git config -z`, and returns the keys and values that it lists. There are none if it fails.
    pub fn settings(self) -> Vec<(String, String)> {
        let listed = self.text().unwrap_or_default();
        let pairs = listed.split('\0').filter_map(|it| it.split_once('\n'));
        Vec::from_iter(pairs.map(|(key, value)| (key.to_owned(), value.to_owned())))
    }

    /// Runs the command, which must succeed.
    pub fn run(self) -> Result<()> {
        self.bytes().map(drop)
    }

    /// Runs the command, which must succeed and print one object id.
    pub fn id(self) -> Result<Id> {
        parse_id(&self.text()?)
    }

    /// Runs a command that says "no" with exit status 1. Returns its output, or `None` for "no".
    pub fn answer(self) -> Result<Option<String>> {
        let name = self.name();
        let output = self.attempt()?;
        match output.status.code() {
            Some(0) => Ok(Some(text_of(&output.stdout))),
            Some(1) => Ok(None),
            _ => Err(failure(name, &output)),
        }
    }

    /// The command itself, for a caller that must own the process.
    pub fn into_command(self) -> Command {
        self.command
    }

    /// Runs `self | next`, where both must succeed, and returns the output of `next`.
    pub(crate) fn pipe(self, mut next: Self) -> Result<String> {
        let next_name = next.name();
        let (reader, writer) = io::pipe().map_err(Error::io("open a pipe"))?;
        let child = next.spawn(reader.into(), Stdio::piped())?;
        // Our copy of the read end would keep the first command waiting if the second one died.
        drop(next.command);
        let first_name = self.name();
        let (first, second) = std::thread::scope(|scope| {
            let first = scope.spawn(|| self.output_to(writer.into()));
            let second = child.wait_with_output();
            (first.join().expect("running git does not panic"), second)
        });
        let second = second.map_err(Error::io("run git"))?;
        // A first command that only lost its reader dies of SIGPIPE, and is not the cause.
        let first_is_the_cause = first
            .as_ref()
            .is_ok_and(|first| first.status.code() == Some(FATAL_EXIT_CODE));
        if !second.status.success() && !first_is_the_cause {
            return Err(failure(next_name, &second));
        }
        stdout_of(first_name, first?)?;
        Ok(text_of(&second.stdout))
    }

    /// The subcommand, for errors.
    fn name(&self) -> String {
        self.command
            .get_args()
            .map(OsStr::to_string_lossy)
            .find(|word| !word.starts_with('-') && !word.contains('='))
            .unwrap_or_default()
            .into_owned()
    }

    /// Starts the command with these streams, and a pipe for its standard error.
    fn spawn(&mut self, stdin: Stdio, stdout: Stdio) -> Result<Child> {
        let command = self.command.stdin(stdin).stdout(stdout);
        let started = command.stderr(Stdio::piped()).spawn();
        started.map_err(Error::io("run git"))
    }

    /// Runs the command with its standard output sent to `stdout`.
    fn output_to(mut self, stdout: Stdio) -> Result<Output> {
        let stdin = match self.input.is_empty() {
            true => Stdio::null(),
            false => Stdio::piped(),
        };
        let mut child = self.spawn(stdin, stdout)?;
        std::thread::scope(|scope| {
            if let Some(mut stdin) = child.stdin.take() {
                // If git stops reading, its exit status says why.
                scope.spawn(move || stdin.write_all(&self.input));
            }
            child.wait_with_output().map_err(Error::io("run git"))
        })
    }
}

/// What the subcommand `command` printed, unless it failed.
fn stdout_of(command: String, output: Output) -> Result<Vec<u8>> {
    if !output.status.success() {
        return Err(failure(command, &output));
    }
    Ok(output.stdout)
}

/// What a command `printed`, without the last line end.
fn text_of(printed: &[u8]) -> String {
    let text = String::from_utf8_lossy(printed);
    text.trim_end_matches('\n').to_owned()
}

/// The error for the subcommand `command`, which ended with `output`.
pub(crate) fn failure(command: String, output: &Output) -> Error {
    let message = match String::from_utf8_lossy(&output.stderr).trim() {
        "" => output.status.to_string(),
        words => words.to_owned(),
    };
    Error::Git { command, message }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pipe_blames_the_command_that_failed_first() {
        let dir = tempfile::tempdir().unwrap();
        let git = |args: &[&str]| Git::new(dir.path(), args);
        let blamed = |first: Git, second: Git| match first.pipe(second) {
            Err(Error::Git { command, .. }) => command,
            other => panic!("{other:?}"),
        };
        let failing_reader = || git(&["hash-object", "absent"]);
        let more_than_a_pipe_holds = "line\n".repeat(500_000);

        let writer = git(&["stripspace"]).input(more_than_a_pipe_holds);
        assert_eq!(blamed(writer, failing_reader()), "hash-object");
        let failing_writer = || git(&["apply", "absent"]);
        assert_eq!(blamed(failing_writer(), failing_reader()), "apply");
        assert_eq!(blamed(failing_writer(), git(&["stripspace"])), "apply");
    }
}
