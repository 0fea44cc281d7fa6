//! The runner's calls to the gate: probe, fetch and push.
//!
//! Each has a limit on its silence, so none can hang a run, and a gate that reports its progress
//! may verify for as long as its policy allows. Git writes its output straight to a file, so the
//! answer to a push is kept even if the runner is killed while it waits.

use std::fs::{self, File};
use std::process::Child;
use std::sync::mpsc;
use std::time::{Duration, Instant};

use claimhook_client::{GateInfo, PushResult, Upstream};
use claimhook_core::decision::Decision;
use claimhook_core::error::{Error, Result};
use claimhook_core::policy::Mode;
use claimhook_core::secrets::mask;
use claimhook_gate::protocol::{AHEAD_OPTION, VERIFY_OPTION};
use claimhook_git::{Git, Id};
use claimhook_sandbox::interrupt::{self, POLL_INTERVAL};
use nix::sys::signal::{Signal, killpg};
use nix::unistd::Pid;

use crate::night::run_dir::{RunDir, write_file};

/// Where the gate's tags are fetched to. An agent may change those below `refs/tags/`.
pub(crate) const GATE_TAGS: &str = "refs/claimhook/tags/";

/// How long a fetch or a push may be silent, which allows for a large first fetch or a slow judge.
const TRANSFER_TIMEOUT: Duration = Duration::from_secs(1800);

/// The limit on a probe, which carries no objects and is not judged.
const PROBE_TIMEOUT: Duration = Duration::from_secs(120);

/// The limit on the probe by which a run that is ending gives back its leases.
const EXIT_TIMEOUT: Duration = Duration::from_secs(5);

/// How long git has to exit after SIGTERM, before it gets SIGKILL.
const GRACE_PERIOD: Duration = Duration::from_secs(2);

/// The file that takes the output of a probe that only renews leases.
const RENEWAL_OUTPUT: &str = "last-renewal.txt";

/// The file that takes the output of a push.
const PUSH_OUTPUT: &str = "last-push.txt";

/// The file that takes the output of any other call.
const OTHER_OUTPUT: &str = "last-call.txt";

/// The way by which one thread reaches the gate.
#[derive(Clone, Copy)]
pub(crate) struct GateLink<'a> {
    dir: &'a RunDir,
    /// A repository in which no agent is at work.
    upstream: &'a Upstream,
    /// The file in `dir` that takes the output of a probe.
    probe_output: &'static str,
    /// Whether a caught signal ends the call.
    is_interruptible: bool,
}

impl<'a> GateLink<'a> {
    /// The link of the job that has `dir`.
    pub fn new(dir: &'a RunDir, upstream: &'a Upstream) -> Self {
        Self {
            dir,
            upstream,
            probe_output: OTHER_OUTPUT,
            is_interruptible: true,
        }
    }

    /// A link that can probe while that job makes calls of its own.
    pub(crate) fn for_renewals(dir: &'a RunDir, upstream: &'a Upstream) -> Self {
        Self {
            probe_output: RENEWAL_OUTPUT,
            ..Self::new(dir, upstream)
        }
    }

    /// Asks the gate for its rules, with these further push `options`. It is a usage error if it
    /// would not check the runner's pushes.
    pub fn probe(self, options: &[String]) -> Result<GateInfo> {
        let probe = self.upstream.probe_command_with(options);
        let answer = self.call(probe, self.probe_output, PROBE_TIMEOUT)?;
        let gate = GateInfo::from_probe(answer, &self.upstream.remote)?;
        require_enforcement(&gate, self.upstream)?;
        Ok(gate)
    }

    /// Sends a probe with these push `options`, also after a signal. Returns whether the gate answered.
    pub(crate) fn probe_at_exit(mut self, options: &[String]) -> bool {
        self.is_interruptible = false;
        let probe = self.upstream.probe_command_with(options);
        let answer = self.call(probe, self.probe_output, EXIT_TIMEOUT);
        (answer.and_then(|answer| GateInfo::from_probe(answer, &self.upstream.remote))).is_ok()
    }

    /// Fetches the gate's branches, its queue and its tags.
    pub fn fetch(self) -> Result {
        let tags = format!("+refs/tags/*:{GATE_TAGS}*");
        let fetch = self.upstream.fetch_command().args([tags]);
        let answer = self.call(fetch, OTHER_OUTPUT, TRANSFER_TIMEOUT)?;
        if answer.succeeded {
            return Ok(());
        }
        let cause = format!("cannot fetch from {}", self.upstream.remote);
        Err(Error::environment(format!("{cause}\n{}", answer.output)))
    }

    /// Pushes `commit` to the accepted branch, with these further push `options`.
    pub fn push(self, commit: Id, options: &[String]) -> Result<PushResult> {
        let push = self.upstream.push_command_with(commit, options);
        self.call(push, PUSH_OUTPUT, TRANSFER_TIMEOUT)
    }

    /// Like [`Self::push`], but the gate only tries the last claim ahead of its turn, and lands nothing.
    pub fn push_ahead(self, commit: Id, mut options: Vec<String>) -> Result<PushResult> {
        options.push(AHEAD_OPTION.to_owned());
        let push = self.upstream.push_command_with(commit, &options);
        self.call(push, OTHER_OUTPUT, TRANSFER_TIMEOUT)
    }

    /// Runs `git` until it ends or is silent for `limit`. Its output goes to the file `output_name`.
    fn call(self, git: Git, output_name: &str, limit: Duration) -> Result<PushResult> {
        let check_signal = || match self.is_interruptible {
            true => interrupt::check(),
            false => Ok(()),
        };
        check_signal()?;
        let path = self.dir.path(output_name);
        let file =
            File::create(&path).map_err(Error::cannot(format!("write {}", path.display())))?;
        let mut command = self.dir.git_command(git)?;
        let mut start = || (command.stdout(file.try_clone()?).stderr(file.try_clone()?)).spawn();
        let child = start().map_err(Error::cannot("run git"))?;
        let Some(succeeded) = wait_or_kill(child, &file, limit, || check_signal().is_err()) else {
            check_signal()?;
            let seconds = limit.as_secs();
            return Ok(PushResult::failed(format!("no answer in {seconds} s")));
        };
        let output = fs::read(&path).unwrap_or_default();
        let mut result = PushResult::from_output(succeeded, &output);
        // The gate masks its own answer, but another hook may have printed a secret.
        if let std::borrow::Cow::Owned(masked) = mask(&result.output) {
            result.output = masked;
            write_file(&path, &*mask(&String::from_utf8_lossy(&output)))?;
        }
        Ok(result)
    }
}

/// The gate's decision on the last push of the job that has `dir`, in this run or an earlier one.
pub(crate) fn last_decision(dir: &RunDir) -> Option<Decision> {
    let output = fs::read(dir.path(PUSH_OUTPUT)).ok()?;
    PushResult::from_output(false, &output).decision().cloned()
}

/// The push options that name the verify `command` to the gate, which then parks a change to a
/// script that it starts.
///
/// An option cannot hold a line break, so the lines are joined with `;`. A comment would hide all
/// that follows it there, so a line that may end in one also ends its option.
pub(crate) fn verify_options(command: &str) -> Vec<String> {
    let command = command.replace("\\\n", "");
    let lines: Vec<&str> = (command.lines().map(str::trim))
        .filter(|line| !line.is_empty() && !line.starts_with('#'))
        .collect();
    lines
        .split_inclusive(|line| line.contains(" #") || line.contains("\t#"))
        .map(|lines| format!("{VERIFY_OPTION}{}", lines.join("; ")))
        .collect()
}

/// Waits for `child`, which leads a process group, and returns whether it succeeded.
///
/// Once it has written nothing to `output` for `limit`, or `is_cancelled` says so, this kills the
/// group and returns `None`.
fn wait_or_kill(
    mut child: Child,
    output: &File,
    limit: Duration,
    is_cancelled: impl Fn() -> bool,
) -> Option<bool> {
    let group = Pid::from_raw(child.id().cast_signed());
    let (sender, exit) = mpsc::channel();
    std::thread::spawn(move || sender.send(child.wait()));
    let (mut written, mut silent_since) = (0, Instant::now());
    while silent_since.elapsed() < limit && !is_cancelled() {
        if let Ok(status) = exit.recv_timeout(POLL_INTERVAL) {
            return Some(status.is_ok_and(|status| status.success()));
        }
        let length = output.metadata().map_or(0, |file| file.len());
        if length != written {
            (written, silent_since) = (length, Instant::now());
        }
    }
    for signal in [Signal::SIGTERM, Signal::SIGKILL] {
        // It may have ended by itself.
        let _ = killpg(group, signal);
        if exit.recv_timeout(GRACE_PERIOD).is_ok() {
            break;
        }
    }
    None
}

/// Fails unless `gate` checks the runner's pushes to the branch, and lets them tick items.
fn require_enforcement(gate: &GateInfo, upstream: &Upstream) -> Result {
    let Upstream { remote, branch, .. } = upstream;
    let GateInfo { policy, pusher, .. } = gate;
    let checklist = &policy.checklist;
    let refuse = |cause: String, fix: &str| {
        let hint = format!("{fix}, or make a gate of your own with `claimhook init --gate DIR`.");
        Err(Error::usage(cause).with_hint(hint))
    };
    if gate.is_operator {
        refuse(
            format!("{pusher} is an operator at {remote}, so nothing would be checked"),
            "Run as a user who is not among the policy's `operators`",
        )
    } else if gate.is_person {
        refuse(
            format!("{pusher} is one of the people at {remote}, so work would need no claim"),
            "Run as a user who is not among the policy's `people`",
        )
    } else if policy.mode == Mode::Observe {
        refuse(
            format!("the gate at {remote} is in observe mode, so it lets everything in"),
            "Set mode = \"enforce\" in its claimhook.toml",
        )
    } else if !policy.branches.guarded.matches(branch) {
        refuse(
            format!("the gate at {remote} does not guard {branch}, so nothing would be checked"),
            "Switch to a guarded branch, or add this one to `branches.guarded`",
        )
    } else if policy.paths.protected.find(checklist.as_bytes()).is_some() {
        refuse(
            format!("the gate at {remote} protects {checklist}, so no item can be ticked"),
            "Take it out of `paths.protected`",
        )
    } else {
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use std::os::unix::process::CommandExt;
    use std::process::Command;

    use super::*;

    #[test]
    fn a_child_is_ended_for_its_silence_and_not_for_its_time() {
        let ends = [
            ("exec sleep 600", 1),
            ("for _ in $(seq 30); do echo; sleep 0.1; done", 2500),
        ];
        let ends = ends.map(|(script, limit)| {
            let output = tempfile::tempfile().unwrap();
            let mut command = Command::new("sh");
            command.args(["-c", script]).process_group(0);
            let child = command.stdout(output.try_clone().unwrap()).spawn().unwrap();
            wait_or_kill(child, &output, Duration::from_millis(limit), || false)
        });
        assert_eq!(ends, [None, Some(true)]);
    }

    #[test]
    fn every_line_of_a_command_is_named_and_no_option_has_a_line_break() {
        for (command, named) in [
            ("sh ci.sh", &["sh ci.sh"][..]),
            ("# Test\ncd app\r\n\nsh \\\nci.sh\n", &["cd app; sh ci.sh"]),
            ("make # build\n./ci.sh", &["make # build", "./ci.sh"]),
        ] {
            let expected = named.iter().map(|it| format!("{VERIFY_OPTION}{it}"));
            assert_eq!(verify_options(command), expected.collect::<Vec<_>>());
        }
    }
}
