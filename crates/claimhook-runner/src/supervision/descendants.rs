//! Finds and signals the processes that a command started. It reads Linux's `/proc`, and on other
//! systems finds none.

use std::collections::HashMap;
use std::fs;
use std::time::Duration;

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;

/// The environment variable that tags every supervised process with the run that started it.
pub(super) const TAG_VARIABLE: &str = claimhook_core::bookkeeping::RUN_VARIABLE;

/// How many times [`kill_tagged`] searches before it gives up.
const KILL_ROUNDS: usize = 200;

/// All processes that descend from `ancestors`, whatever their process group or session.
pub(super) fn descendants_of(ancestors: &[Pid]) -> Vec<Pid> {
    let mut children = HashMap::<Pid, Vec<Pid>>::new();
    for pid in all_processes() {
        if let Some(parent) = parent_of(pid) {
            children.entry(parent).or_default().push(pid);
        }
    }
    let mut found = Vec::new();
    let mut unvisited = ancestors.to_vec();
    while let Some(pid) = unvisited.pop() {
        let below = children.remove(&pid).unwrap_or_default();
        found.extend(&below);
        unvisited.extend(below);
    }
    found
}

/// Kills every process whose environment holds `tag`, alone or before a dot, and its descendants.
///
/// This is the last resort, for when a supervisor was itself killed.
pub(crate) fn kill_tagged(tag: &str) {
    let variable = format!("{TAG_VARIABLE}={tag}");
    let is_tagged = |pid: &Pid| {
        let environment = fs::read(format!("/proc/{pid}/environ")).unwrap_or_default();
        environment
            .split(|&byte| byte == 0)
            .filter_map(|found| found.strip_prefix(variable.as_bytes()))
            .any(|rest| rest.is_empty() || rest.starts_with(b"."))
    };
    // A process can fork between the search and the kill, so search until none is left.
    for _ in 0..KILL_ROUNDS {
        let tagged: Vec<Pid> = all_processes()
            .filter(|&pid| pid != Pid::this())
            .filter(is_tagged)
            .collect();
        if tagged.is_empty() {
            return;
        }
        signal_all(&[descendants_of(&tagged), tagged].concat(), Signal::SIGKILL);
        std::thread::sleep(Duration::from_millis(10));
    }
}

/// Sends `signal` to each of `pids` that still exists.
pub(super) fn signal_all(pids: &[Pid], signal: Signal) {
    for &pid in pids {
        // It may have ended by itself.
        let _ = kill(pid, signal);
    }
}

fn all_processes() -> impl Iterator<Item = Pid> {
    let entries = fs::read_dir("/proc").into_iter().flatten().flatten();
    entries
        .filter_map(|entry| entry.file_name().to_str()?.parse().ok())
        .map(Pid::from_raw)
}

fn parent_of(pid: Pid) -> Option<Pid> {
    // The line is `PID (NAME) STATE PARENT ...`, and a name may hold any bytes.
    let stat = fs::read(format!("/proc/{pid}/stat")).ok()?;
    let stat = String::from_utf8_lossy(&stat);
    let (_, after_name) = stat.rsplit_once(')')?;
    let parent = after_name.split_whitespace().nth(1)?;
    parent.parse().ok().map(Pid::from_raw)
}
