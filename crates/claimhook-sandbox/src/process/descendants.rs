//! Finds, measures and signals the processes that a command started. It reads Linux's `/proc`, and
//! on other systems finds none.

use std::collections::HashMap;
use std::fs;
use std::time::Duration;

use claimhook_core::bookkeeping::RUN_VARIABLE;
use nix::sys::signal::{Signal, kill};
use nix::unistd::{Pid, SysconfVar, sysconf};

/// How many times [`kill_tagged`] searches before it gives up.
const KILL_ROUNDS: usize = 200;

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
pub fn machine_memory_mb() -> Option<u64> {
    let machine = kib_in(&fs::read_to_string("/proc/meminfo").ok()?, "MemTotal:")? >> 10;
    let container_limits = ["memory.max", "memory/memory.limit_in_bytes"].map(|file| {
        let text = fs::read_to_string(format!("/sys/fs/cgroup/{file}")).ok()?;
        Some(text.trim().parse::<u64>().ok()? >> 20)
    });
    container_limits
        .into_iter()
        .flatten()
        .chain([machine])
        .min()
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
    let entries = fs::read_dir("/proc").into_iter().flatten().flatten();
    entries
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
