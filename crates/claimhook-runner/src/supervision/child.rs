//! Waiting for a child process with a time limit.

use std::fs::File;
use std::io;
use std::process::{Child, ExitStatus};
use std::sync::mpsc::{self, Receiver};
use std::time::{Duration, Instant};

use claimhook_core::error::Result;
use nix::sys::signal::{Signal, killpg};
use nix::unistd::Pid;

use super::interrupt::{self, POLL_INTERVAL};

/// How long a process has to exit after SIGTERM, before it gets SIGKILL.
pub(super) const GRACE_PERIOD: Duration = Duration::from_secs(2);

/// A channel that receives the exit status of `child`, and so can be waited on with a time limit.
pub(super) fn watch_exit(mut child: Child) -> Receiver<io::Result<ExitStatus>> {
    let (sender, exit) = mpsc::channel();
    std::thread::spawn(move || sender.send(child.wait()));
    exit
}

/// Waits for `child`, which leads a process group, and kills that group once it has written
/// nothing to the file `output` for `limit`.
///
/// Returns `None` if the time ran out. A caught signal also kills the group, and is an error.
pub(crate) fn wait_or_kill(
    child: Child,
    output: &File,
    limit: Duration,
) -> Result<Option<io::Result<ExitStatus>>> {
    let group = Pid::from_raw(child.id().cast_signed());
    let exit = watch_exit(child);
    let mut timer = SilenceTimer::starting(Instant::now());
    let written = || output.metadata().map_or(0, |file| file.len());
    while timer.silence(written(), Instant::now()) < limit && interrupt::caught_signal().is_none() {
        if let Ok(status) = exit.recv_timeout(POLL_INTERVAL) {
            return Ok(Some(status));
        }
    }
    for signal in [Signal::SIGTERM, Signal::SIGKILL] {
        // It may have ended by itself.
        let _ = killpg(group, signal);
        if exit.recv_timeout(GRACE_PERIOD).is_ok() {
            break;
        }
    }
    interrupt::check()?;
    Ok(None)
}

/// Waits for `child` for at most `limit`, whatever signal was caught, and then kills its group.
pub(crate) fn wait_briefly(child: Child, limit: Duration) {
    let group = Pid::from_raw(child.id().cast_signed());
    if watch_exit(child).recv_timeout(limit).is_err() {
        // It may have ended by itself.
        let _ = killpg(group, Signal::SIGKILL);
    }
}

/// Measures how long a process's output has not grown.
struct SilenceTimer {
    bytes: u64,
    since: Instant,
}

impl SilenceTimer {
    fn starting(since: Instant) -> Self {
        Self { bytes: 0, since }
    }

    /// The silence up to `now`, when the output has this many `bytes`.
    fn silence(&mut self, bytes: u64, now: Instant) -> Duration {
        if bytes != self.bytes {
            *self = Self { bytes, since: now };
        }
        now - self.since
    }
}

#[cfg(test)]
mod tests {
    use std::os::unix::process::CommandExt;
    use std::process::Command;

    use super::*;

    #[test]
    fn each_new_output_starts_the_silence_afresh() {
        let start = Instant::now();
        let mut timer = SilenceTimer::starting(start);
        for (second, bytes, silence) in [(900, 0, 900), (1700, 5, 0), (3400, 9, 0), (5300, 9, 1900)]
        {
            let now = start + Duration::from_secs(second);
            assert_eq!(timer.silence(bytes, now).as_secs(), silence);
        }
    }

    #[test]
    fn a_silent_child_is_ended() {
        let child = Command::new("sleep").arg("600").process_group(0).spawn();
        let output = File::open("/dev/null").unwrap();
        let end = wait_or_kill(child.unwrap(), &output, Duration::from_millis(1));
        assert!(end.unwrap().is_none());
    }
}
