//! The supervisor process: it starts one command, and ends all of that command's descendants when
//! the command exits or the caller is gone.

use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io::{self, Write};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Command;
use std::sync::mpsc::{self, Receiver, Sender};
use std::time::{Duration, Instant};

use claimhook_core::error::Result;
use nix::errno::Errno;
use nix::sys::signal::{Signal, killpg};
use nix::sys::wait::{WaitPidFlag, WaitStatus, wait, waitpid};
use nix::unistd::{Pid, setsid};
use rustix::fs::{Mode, OFlags};

use super::descendants::{descendants_of, signal_all};
use super::interrupt::{self, POLL_INTERVAL};

/// The subcommand under which a binary calls [`supervise`].
///
/// It is started as `BINARY supervise -- INPUT PROGRAM [ARGUMENT]...`.
pub const SUPERVISE_SUBCOMMAND: &str = "supervise";

/// How long a process has to exit after SIGTERM, before it gets SIGKILL.
const GRACE_PERIOD: Duration = Duration::from_secs(2);

/// When to stop killing. What is left by then is stuck in the kernel, or is another user's.
pub(super) const KILL_DEADLINE: Duration = Duration::from_secs(10);

/// The exit code for a command that cannot be started, as a shell has it.
const NOT_STARTED: u8 = 127;

/// The supervisor's two connections to the process that started it.
#[derive(Debug)]
pub struct SupervisorStreams {
    /// Its standard input, a socket. The end of input means that the command must end. If the
    /// command cannot be started, the cause is written back to it.
    pub control: File,
    /// Its standard error, which takes all that the command prints.
    pub output: File,
}

/// What the supervisor's threads tell its main thread.
enum ProcessEvent {
    /// The command exited with this code.
    CommandExited(u8),
    /// The caller closed the control socket, or died.
    CallerHungUp,
    /// The supervisor has no child left.
    AllReaped,
}

/// Runs `program` with the file `input` as its standard input, and returns its exit code.
///
/// When this returns, the program's descendants have ended. It takes over the calling process: it
/// starts a new session, catches signals and reaps every child. So it needs a process of its own.
pub fn supervise(
    program: &OsStr,
    arguments: &[OsString],
    input: &Path,
    mut streams: SupervisorStreams,
) -> Result<u8> {
    interrupt::install_handlers()?;
    // With no terminal, a command that asks a question fails at once, and does not wait.
    let _ = setsid();
    // Orphans become our children, however they detach themselves.
    #[cfg(target_os = "linux")]
    let _ = nix::sys::prctl::set_child_subreaper(true);

    let command = match start(program, arguments, input, &streams.output) {
        Ok(command) => command,
        Err(cause) => {
            let cause = format!("{}: {cause}", program.display());
            // If the caller is gone, there is nobody to tell.
            let _ = writeln!(streams.output, "claimhook: cannot start {cause}");
            let _ = streams.control.write_all(cause.as_bytes());
            return Ok(NOT_STARTED);
        }
    };
    let events = watch(command, streams.control);
    let code = loop {
        match events.recv_timeout(POLL_INTERVAL) {
            Ok(ProcessEvent::CommandExited(code)) => break code,
            Err(_) if interrupt::caught_signal().is_none() => {}
            _ => break exit_code_for(Signal::SIGTERM),
        }
    };
    end_descendants(command, &events);
    Ok(code)
}

fn start(program: &OsStr, arguments: &[OsString], input: &Path, output: &File) -> io::Result<Pid> {
    // Opening a sandbox's named pipe would otherwise wait for a caller that may be dead.
    let input = rustix::fs::open(input, OFlags::NONBLOCK | OFlags::CLOEXEC, Mode::empty())?;
    rustix::fs::fcntl_setfl(&input, OFlags::empty())?;
    let child = Command::new(program)
        .args(arguments)
        .stdin(input)
        .stdout(output.try_clone()?)
        .stderr(output.try_clone()?)
        .process_group(0)
        .spawn()?;
    Ok(Pid::from_raw(child.id().cast_signed()))
}

/// Starts the threads that wait for the children and for the caller.
fn watch(command: Pid, mut control: File) -> Receiver<ProcessEvent> {
    let (sender, events) = mpsc::channel();
    let reaper = sender.clone();
    std::thread::spawn(move || reap_children(command, &reaper));
    std::thread::spawn(move || {
        // An error ends the connection just as the end of input does.
        let _ = io::copy(&mut control, &mut io::sink());
        sender.send(ProcessEvent::CallerHungUp)
    });
    events
}

fn reap_children(command: Pid, events: &Sender<ProcessEvent>) {
    loop {
        let code = match wait() {
            Ok(WaitStatus::Exited(pid, code)) if pid == command => code as u8,
            Ok(WaitStatus::Signaled(pid, signal, _)) if pid == command => exit_code_for(signal),
            Err(Errno::ECHILD) => break,
            _ => continue,
        };
        let _ = events.send(ProcessEvent::CommandExited(code));
    }
    let _ = events.send(ProcessEvent::AllReaped);
}

/// The exit code that a shell gives for a command that `signal` ended.
fn exit_code_for(signal: Signal) -> u8 {
    128 + signal as u8
}

/// Sends SIGTERM to every descendant, and SIGKILL to those that outlast the grace period.
fn end_descendants(command: Pid, events: &Receiver<ProcessEvent>) {
    signal_descendants(command, Signal::SIGTERM);
    let started = Instant::now();
    while !matches!(
        events.recv_timeout(POLL_INTERVAL),
        Ok(ProcessEvent::AllReaped)
    ) && started.elapsed() < KILL_DEADLINE
    {
        if started.elapsed() > GRACE_PERIOD {
            signal_descendants(command, Signal::SIGKILL);
        }
    }
    // Only on Linux are orphans our children, so elsewhere some may be left unseen.
    if cfg!(not(target_os = "linux")) {
        signal_descendants(command, Signal::SIGKILL);
    }
}

fn signal_descendants(command: Pid, signal: Signal) {
    // Most commands leave no child behind, and then there is no need to list every process.
    if waitpid(None, Some(WaitPidFlag::WNOHANG)) != Err(Errno::ECHILD) {
        signal_all(&descendants_of(&[Pid::this()]), signal);
    }
    if cfg!(not(target_os = "linux")) {
        let _ = killpg(command, signal);
    }
}
