//! The runner's calls to the gate: probe, fetch and push.
//!
//! Each has a limit on its silence, so none can hang a run, and a gate that reports its progress
//! may verify for as long as its policy allows. Git writes its output straight to a file, so the
//! answer to a push is kept even if the runner is killed while it waits.

use std::fs::{self, File};
use std::path::Path;
use std::process::Child;
use std::time::Duration;

use claimhook_client::{GateInfo, PushResult, Upstream};
use claimhook_core::decision::Decision;
use claimhook_core::error::{Error, Result};
use claimhook_core::policy::Mode;
use claimhook_git::{Git, Id};

use crate::run_dir::RunDir;
use crate::supervision::{interrupt, wait_briefly, wait_or_kill};

/// How long a fetch or a push may be silent, which allows for a large first fetch or a slow judge.
const TRANSFER_TIMEOUT: Duration = Duration::from_secs(1800);

/// The limit on a probe, which carries no objects and is not judged.
const PROBE_TIMEOUT: Duration = Duration::from_secs(120);

/// The limit on the probe by which a run that is ending gives back its leases.
const EXIT_TIMEOUT: Duration = Duration::from_secs(5);

/// The file that takes the output of a probe that only renews leases.
const RENEWAL_OUTPUT: &str = "last-renewal.txt";

/// The file that takes the output of a push.
const PUSH_OUTPUT: &str = "last-push.txt";

/// The file that takes the output of any other call.
const OTHER_OUTPUT: &str = "last-call.txt";

/// Calls the gate, and keeps its answers in the run's directory.
#[derive(Clone, Copy)]
pub(crate) struct GateClient<'a> {
    run_dir: &'a RunDir,
    /// The file that takes the output of a probe.
    probe_output: &'static str,
}

impl<'a> GateClient<'a> {
    /// A client for the job that uses `run_dir`.
    pub fn new(run_dir: &'a RunDir) -> Self {
        let probe_output = OTHER_OUTPUT;
        Self {
            run_dir,
            probe_output,
        }
    }

    /// A client that can probe while that job makes calls of its own.
    pub fn for_renewals(run_dir: &'a RunDir) -> Self {
        let probe_output = RENEWAL_OUTPUT;
        Self {
            run_dir,
            probe_output,
        }
    }

    /// Sends a probe with these push `options`, also after a signal. Returns whether the gate answered.
    pub fn probe_at_exit(self, upstream: &Upstream, options: &[String]) -> bool {
        let path = self.run_dir.path(self.probe_output);
        let Ok((child, _)) = self.start(upstream.probe_command_with(options), &path) else {
            return false;
        };
        wait_briefly(child, EXIT_TIMEOUT);
        let decision = PushResult::from_output(false, &read_output(&path)).decision;
        decision.is_some_and(|decision| decision.leases.is_some())
    }

    /// Asks the gate for its rules, with these further push `options`. It is a usage error if it
    /// would not check the runner's pushes.
    pub fn probe_gate(self, upstream: &Upstream, options: &[String]) -> Result<GateInfo> {
        let probe = upstream.probe_command_with(options);
        let answer = self.call(probe, self.probe_output, PROBE_TIMEOUT)?;
        let gate = GateInfo::from_probe(answer, &upstream.remote)?;
        require_enforcement(&gate, upstream)?;
        Ok(gate)
    }

    /// Fetches the gate's branches and its queue.
    pub fn fetch(self, upstream: &Upstream) -> Result {
        let answer = self.call(upstream.fetch_command(), OTHER_OUTPUT, TRANSFER_TIMEOUT)?;
        if answer.succeeded {
            return Ok(());
        }
        let cause = format!("cannot fetch from {}\n{}", upstream.remote, answer.output);
        Err(Error::environment(cause))
    }

    /// Pushes `commit` to the accepted branch, with these further push `options`.
    pub fn push(self, upstream: &Upstream, commit: Id, options: &[String]) -> Result<PushResult> {
        let push = upstream.push_command_with(commit, options);
        self.call(push, PUSH_OUTPUT, TRANSFER_TIMEOUT)
    }

    /// The gate's decision on the runner's last push, in this run or an earlier one.
    pub fn last_decision(self) -> Option<Decision> {
        let output = read_output(&self.run_dir.path(PUSH_OUTPUT));
        PushResult::from_output(false, &output).decision
    }

    /// Runs `git` until it ends or is silent for `limit`. Its output goes to the file `output_name`.
    fn call(self, git: Git, output_name: &str, limit: Duration) -> Result<PushResult> {
        interrupt::check()?;
        let path = self.run_dir.path(output_name);
        let (child, file) = self.start(git, &path)?;
        Ok(match wait_or_kill(child, &file, limit)? {
            Some(status) => {
                let succeeded = status.is_ok_and(|status| status.success());
                PushResult::from_output(succeeded, &read_output(&path))
            }
            None => PushResult::failed(format!("no answer in {} s", limit.as_secs())),
        })
    }

    /// Starts `git`, with its output in a new file at `path`.
    fn start(self, git: Git, path: &Path) -> Result<(Child, File)> {
        let mut command = self.run_dir.git_launcher().command(git)?;
        let file =
            File::create(path).map_err(Error::cannot(format!("write {}", path.display())))?;
        let mut start = || (command.stdout(file.try_clone()?).stderr(file.try_clone()?)).spawn();
        let child = start().map_err(Error::cannot("run git"))?;
        Ok((child, file))
    }
}

fn read_output(path: &Path) -> Vec<u8> {
    fs::read(path).unwrap_or_default()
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
