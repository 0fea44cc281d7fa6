//! The supervisor process: it starts one command, and ends all of that command's descendants when
//! the command exits or the caller is gone.
//!
//! Descendants are found and measured in Linux's `/proc`. Elsewhere only the process group is ended.

use std::collections::HashMap;
use std::ffi::{OsStr, OsString};
use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Command;
use std::sync::mpsc::{self, Receiver, Sender};
use std::time::{Duration, Instant};

use claimhook_core::bookkeeping::RUN_VARIABLE;
use claimhook_core::error::Result;
use nix::errno::Errno;
use nix::sys::signal::{Signal, kill, killpg};
use nix::sys::wait::{WaitPidFlag, WaitStatus, wait, waitpid};
use nix::unistd::{Pid, SysconfVar, setsid, sysconf};
use rustix::fs::{Mode, OFlags};

use super::interrupt::{self, POLL_INTERVAL};
use crate::files::entries_of;

/// The subcommand under which a binary calls [`supervise`].
///
/// It is started as `BINARY supervise -- INPUT PROGRAM [ARGUMENT]...`.
pub const SUPERVISE_SUBCOMMAND: &str = "supervise";

/// How long a process has to exit after SIGTERM, before it gets SIGKILL.
const GRACE_PERIOD: Duration = Duration::from_secs(2);

/// When to stop killing. What is left by then is stuck in the kernel, or is another user's.
pub(super) const KILL_DEADLINE: Duration = Duration::from_secs(10);

/// How many times [`kill_tagged`] searches before it gives up.
const KILL_ROUNDS: usize = 200;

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
#[derive(PartialEq)]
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
    let are_all_reaped = || events.recv_timeout(POLL_INTERVAL) == Ok(ProcessEvent::AllReaped);
    while !are_all_reaped() && started.elapsed() < KILL_DEADLINE {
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

/// A process, as `/proc` tells of it.
pub(super) struct Process {
    id: Pid,
    parent: Pid,
    pub threads: usize,
    resident_pages: u64,
}

/// All processes that descend from `ancestors`, whatever their process group or session.
pub(super) fn descendants_of(ancestors: &[Pid]) -> Vec<Process> {
    let mut children = HashMap::<Pid, Vec<Process>>::new();
    for process in all_ids().filter_map(read_process) {
        children.entry(process.parent).or_default().push(process);
    }
    let mut found = Vec::new();
    let mut unvisited = ancestors.to_vec();
    while let Some(id) = unvisited.pop() {
        let below = children.remove(&id).unwrap_or_default();
        unvisited.extend(below.iter().map(|process| process.id));
        found.extend(below);
    }
    found
}

/// Sends `signal` to each of `processes` that still exists.
pub(super) fn signal_all(processes: &[Process], signal: Signal) {
    for process in processes {
        let _ = kill(process.id, signal);
    }
}

/// Whether `processes` together hold more than `limit_mb` MiB.
///
/// Their resident sizes are cheap to read, but count mapped files, and count a page once for each
/// process that shares it. So only the slower, exact figures can put them over the limit.
pub(super) fn hold_more_than(processes: &[Process], limit_mb: u64) -> bool {
    let page_bytes = sysconf(SysconfVar::PAGE_SIZE).ok().flatten();
    let page_kib = page_bytes.unwrap_or(4096) as u64 >> 10;
    let resident_kib = |process: &Process| process.resident_pages * page_kib;
    let exact_kib = |process: &Process| {
        let figures = match fs::read_to_string(format!("/proc/{}/smaps_rollup", process.id)) {
            Ok(figures) => figures,
            // A process that has just ended holds nothing.
            Err(_) => return read_process(process.id).as_ref().map_or(0, resident_kib),
        };
        let figure = |name| kib_in(&figures, name).unwrap_or(0);
        figure("Pss:").saturating_sub(figure("Pss_File:"))
    };
    let limit_kib = limit_mb.saturating_mul(1024);
    processes.iter().map(resident_kib).sum::<u64>() > limit_kib
        && processes.iter().map(exact_kib).sum::<u64>() > limit_kib
}

/// How many MiB this machine has, or the container that this process is in.
pub(super) fn machine_memory_mb() -> Option<u64> {
    let machine = kib_in(&fs::read_to_string("/proc/meminfo").ok()?, "MemTotal:")? >> 10;
    let container_limits = ["memory.max", "memory/memory.limit_in_bytes"].map(|file| {
        let text = fs::read_to_string(format!("/sys/fs/cgroup/{file}")).ok()?;
        Some(text.trim().parse::<u64>().ok()? >> 20)
    });
    let limits = container_limits.into_iter().flatten();
    Some(limits.fold(machine, u64::min))
}

/// The number in the line `NAME 123 kB` of `text`.
fn kib_in(text: &str, name: &str) -> Option<u64> {
    let figure = text.lines().find_map(|line| line.strip_prefix(name))?;
    figure.split_whitespace().next()?.parse().ok()
}

/// Kills every process whose environment holds `tag`, alone or before a dot, and its descendants.
///
/// This is the last resort, for when a supervisor was itself killed.
pub fn kill_tagged(tag: &str) {
    let variable = format!("{RUN_VARIABLE}={tag}");
    let is_tagged = |id: &Pid| {
        let environment = fs::read(format!("/proc/{id}/environ")).unwrap_or_default();
        (environment.split(|&byte| byte == 0))
            .filter_map(|found| found.strip_prefix(variable.as_bytes()))
            .any(|rest| rest.is_empty() || rest.starts_with(b"."))
    };
    // A process can fork between the search and the kill, so search until none is left.
    for _ in 0..KILL_ROUNDS {
        let others = all_ids().filter(|&id| id != Pid::this());
        let tagged: Vec<Pid> = others.filter(is_tagged).collect();
        if tagged.is_empty() {
            return;
        }
        let mut doomed = descendants_of(&tagged);
        doomed.extend(tagged.into_iter().filter_map(read_process));
        signal_all(&doomed, Signal::SIGKILL);
        std::thread::sleep(Duration::from_millis(10));
    }
}

fn all_ids() -> impl Iterator<Item = Pid> {
    entries_of("/proc")
        .filter_map(|entry| entry.file_name().to_str()?.parse().ok())
        .map(Pid::from_raw)
}

/// Reads `/proc/ID/stat`, whose fields are listed in proc_pid_stat(5). The name may hold any bytes.
fn read_process(id: Pid) -> Option<Process> {
    let stat = fs::read(format!("/proc/{id}/stat")).ok()?;
    let stat = String::from_utf8_lossy(&stat);
    let (_, after_name) = stat.rsplit_once(") ")?;
    let fields: Vec<&str> = after_name.split(' ').collect();
    Some(Process {
        id,
        parent: Pid::from_raw(fields.get(1)?.parse().ok()?),
        threads: fields.get(17)?.parse().ok()?,
        resident_pages: fields.get(21)?.parse().ok()?,
    })
}
