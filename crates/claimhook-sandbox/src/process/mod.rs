//! Runs a command within limits, so that nothing it starts outlives it.
//!
//! ```text
//! caller ──starts──> supervisor ──starts──> [sandbox ──starts──>] command ──> descendants
//! ```
//!
//! This file is the caller's side, which reads the output and enforces the limits. The supervisor
//! is a second process of the same binary (`supervise`). It ends all descendants when the command
//! exits, when the caller asks, or when the caller dies, even by `kill -9`.

pub mod interrupt;
mod output;
pub(crate) mod supervise;
pub(crate) mod task;

use std::fs::File;
use std::io::{self, PipeReader, Read};
use std::net::Shutdown;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::time::{Duration, Instant};

use claimhook_core::bookkeeping::RUN_VARIABLE;
use claimhook_core::error::{Error, Result};
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use nix::sys::signal::Signal;
use nix::sys::statvfs::statvfs;
use nix::unistd::Pid;

use self::interrupt::POLL_INTERVAL;
use self::output::Output;
use self::supervise::{
    KILL_DEADLINE, SUPERVISE_SUBCOMMAND, descendants_of, hold_more_than, kill_tagged, signal_all,
};
use self::task::{CommandRun, Ending, Limits, Place, Task};
use crate::confinement::Launcher;
use crate::report::results::ReportFault;

/// How often the limits are checked.
const CHECK_INTERVAL: Duration = Duration::from_millis(100);

/// The size of one read, which is also the most that a pipe holds by default.
const CHUNK_BYTES: usize = 64 << 10;

/// The free space that a sandboxed run must leave on the disk of its tree.
const DISK_RESERVE_BYTES: u64 = 256 << 20;

/// The variables that would lead a command in a checkout to the user's own working tree.
const LOCATION_VARIABLES: [&str; 5] = [
    "OLDPWD",
    "GIT_DIR",
    "GIT_WORK_TREE",
    "GIT_INDEX_FILE",
    "GIT_COMMON_DIR",
];

/// A path that starts this very binary. On Linux it does so even after an upgrade replaced the file.
#[allow(clippy::disallowed_methods, reason = "it is the supervisor")]
pub fn this_program() -> PathBuf {
    match cfg!(target_os = "linux") {
        true => "/proc/self/exe".into(),
        false => std::env::current_exe().unwrap_or_else(|_| "claimhook".into()),
    }
}

/// Runs tasks, each under a supervisor process of its own. Any number may run at once.
#[derive(Clone, Copy)]
pub struct Supervisor<'a> {
    /// The binary that has the [`SUPERVISE_SUBCOMMAND`].
    pub program: &'a Path,
    /// Put in each task's environment, so that [`kill_tagged`] finds what a killed supervisor left.
    /// Tasks that run at once need different tags.
    pub tag: &'a str,
    /// A locked file that each supervisor keeps open until its task's descendants have ended.
    pub lock: Option<&'a File>,
}

impl Supervisor<'_> {
    /// Runs `task` to its end. When this returns, all that the task started is gone.
    ///
    /// It fails if a signal was caught, or if the supervisor itself cannot be started.
    pub fn run(&self, task: Task<'_>) -> Result<CommandRun> {
        interrupt::check()?;
        let began = Instant::now();
        let (dir, report) = (task.place.dir(), task.report);
        let (ending, output) = match self.command_for(&task) {
            Ok((command, launcher)) => (self.start_and_watch(command, launcher, task))
                .map_err(Error::cannot("run the supervisor"))?,
            Err(cause) => (Ending::NotStarted, cause.to_string()),
        };
        interrupt::check()?;
        Ok(CommandRun {
            ending,
            output,
            duration: began.elapsed(),
            report: match (report, ending) {
                (None, _) => Err(ReportFault::NotRequested),
                (Some(report), Ending::Exited(status)) => report.read(dir, status == 0),
                (Some(_), _) => Err(ReportFault::NotWritten),
            },
        })
    }

    /// Prepares the place of `task`, and returns the command that starts its supervisor.
    fn command_for(&self, task: &Task<'_>) -> io::Result<(Command, Option<Launcher>)> {
        if let Some(report) = task.report {
            report.remove_matches(task.place.dir())?;
        }
        let mut command = Command::new(self.program);
        command.arg0("claimhook").args([SUPERVISE_SUBCOMMAND, "--"]);
        // The user may remove their directory during a run, and the task must still start.
        if !matches!(task.place, Place::User(dir) if !dir.is_dir()) {
            command.current_dir(task.place.dir());
        }
        if let Place::Checkout(dir) = task.place {
            // Some agents go by $PWD, and not by their real working directory.
            command.env("PWD", dir);
            for variable in LOCATION_VARIABLES {
                command.env_remove(variable);
            }
        }
        let input = task.input.unwrap_or(Path::new("/dev/null"));
        let launcher = if let Place::Sandboxed(sandbox, scratch) = task.place {
            Some(sandbox.enclose(&mut command, scratch, input, task.limits.processes)?)
        } else {
            command.arg(input);
            None
        };
        command.args(&task.command);
        command.envs(task.variables.iter().cloned());
        command.env(RUN_VARIABLE, self.tag);
        Ok((command, launcher))
    }

    fn start_and_watch(
        &self,
        mut command: Command,
        launcher: Option<Launcher>,
        task: Task<'_>,
    ) -> io::Result<(Ending, String)> {
        let (mut control, their_control) = UnixStream::pair()?;
        let (pipe, their_pipe) = io::pipe()?;
        let lock = self.lock.map(File::try_clone).transpose()?;
        command.stdin(OwnedFd::from(their_control));
        command.stdout(lock.map_or_else(Stdio::null, Stdio::from));
        let child = command.stderr(their_pipe).spawn()?;
        // The pipe ends only once our copy of their end is closed.
        drop(command);
        let (dir, is_sandboxed) = (task.place.dir(), launcher.is_some());
        let mut watch = Watch {
            child,
            pipe,
            launcher,
            output: Output::new(task.log, task.on_line),
            limits: task.limits,
            disk: is_sandboxed.then(|| (dir, DISK_RESERVE_BYTES.min(free_bytes(dir) / 2))),
            began: Instant::now(),
        };
        let (status, passed_limit) = watch.until_exit(&control, task.on_tick)?;
        if status.signal().is_some() {
            // The supervisor was killed before it could end the task's descendants.
            kill_tagged(self.tag);
        }
        let by_signal = 128 + status.signal().unwrap_or_default();
        let ending = passed_limit.unwrap_or(Ending::Exited(status.code().unwrap_or(by_signal)));
        if let Some(launcher) = watch.launcher {
            let note = format!("the sandbox {ending} before the command began\n");
            watch.output.push(&launcher.printed);
            watch.output.push(note.as_bytes());
            return Ok((Ending::NotStarted, watch.output.finish()));
        }
        let (output, mut start_failure) = (watch.output.finish(), String::new());
        control.set_nonblocking(true)?;
        // What was read before an error is kept, and is all that there is.
        let _ = control.read_to_string(&mut start_failure);
        Ok(match start_failure.is_empty() {
            true => (ending, output),
            false => (Ending::NotStarted, start_failure),
        })
    }
}

/// A supervisor that has been started.
struct Watch<'a> {
    child: Child,
    pipe: PipeReader,
    /// The sandbox's launcher, until it has been told to start the command.
    launcher: Option<Launcher>,
    output: Output<'a>,
    limits: Limits,
    /// A directory, and the free bytes that must be left on its disk.
    disk: Option<(&'a Path, u64)>,
    began: Instant,
}

impl Watch<'_> {
    /// Reads the output until the supervisor exits. Returns its status and any limit that was passed.
    fn until_exit(
        &mut self,
        control: &UnixStream,
        mut on_tick: Option<&mut dyn FnMut()>,
    ) -> io::Result<(ExitStatus, Option<Ending>)> {
        let (mut next_check, mut passed_limit, mut stopped_at) = (CHECK_INTERVAL, None, None);
        // The supervisor keeps the pipe open, and so may a process that it could not kill.
        while self.read_output(POLL_INTERVAL) != Some(0) && self.child.try_wait()?.is_none() {
            let elapsed = self.began.elapsed();
            if stopped_at.is_none() && elapsed >= next_check {
                passed_limit = self.passed_limit();
                next_check = self.began.elapsed() + CHECK_INTERVAL;
                on_tick.iter_mut().for_each(|tick| tick());
            }
            if passed_limit.is_some() || interrupt::caught_signal().is_some() {
                // This tells the supervisor to end the task. It fails only if that is gone already.
                let _ = control.shutdown(Shutdown::Write);
                if elapsed - *stopped_at.get_or_insert(elapsed) > 2 * KILL_DEADLINE {
                    self.child.kill()?;
                }
            }
        }
        let status = self.child.wait()?;
        // Bounded, since a process that could not be killed could go on writing.
        for _ in 0..16 {
            if self.read_output(Duration::ZERO).unwrap_or(0) == 0 {
                break;
            }
        }
        Ok((status, passed_limit))
    }

    /// Waits up to `wait` for output, and returns how many bytes came. At the end that is 0.
    fn read_output(&mut self, wait: Duration) -> Option<usize> {
        let timeout = PollTimeout::try_from(wait).unwrap_or(PollTimeout::ZERO);
        let mut readable = [PollFd::new(self.pipe.as_fd(), PollFlags::POLLIN)];
        poll(&mut readable, timeout)
            .ok()
            .filter(|&ready| ready > 0)?;
        let mut chunk = [0; CHUNK_BYTES];
        let count = self.pipe.read(&mut chunk).ok()?;
        match &mut self.launcher {
            None => self.output.push(&chunk[..count]),
            Some(launcher) => {
                if let Some(rest) = launcher.release_if_ready(&chunk[..count]) {
                    self.output.push(&rest);
                    self.launcher = None;
                }
            }
        }
        Some(count)
    }

    fn passed_limit(&self) -> Option<Ending> {
        let (limits, silence) = (self.limits, self.output.silence());
        if let Some(limit) = limits.time.filter(|&limit| self.began.elapsed() >= limit) {
            return Some(Ending::TimedOut(limit));
        }
        if let Some(limit) = limits.silence.filter(|&limit| silence > limit) {
            return Some(Ending::Silent(limit));
        }
        if matches!(self.disk, Some((dir, reserve)) if free_bytes(dir) < reserve) {
            return Some(Ending::DiskFull);
        }
        if limits.processes.is_none() && limits.memory_mb.is_none() {
            return None;
        }
        let processes = descendants_of(&[Pid::from_raw(self.child.id().cast_signed())]);
        let threads: usize = processes.iter().map(|process| process.threads).sum();
        let ending = match (limits.processes, limits.memory_mb) {
            (Some(most), _) if threads > most => Ending::TooManyProcesses,
            (_, Some(most)) if hold_more_than(&processes, most) => Ending::OutOfMemory(most),
            _ => return None,
        };
        // With a grace period they could go on to exhaust the machine.
        signal_all(&processes, Signal::SIGKILL);
        Some(ending)
    }
}

fn free_bytes(path: &Path) -> u64 {
    statvfs(path).map_or(u64::MAX, |disk| {
        let bytes = u128::from(disk.blocks_available()) * u128::from(disk.fragment_size());
        u64::try_from(bytes).unwrap_or(u64::MAX)
    })
}
