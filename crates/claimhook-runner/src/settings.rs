//! What a run is given: the user's choices, and the facts of the process that it runs in.

use std::path::{Path, PathBuf};
use std::time::Duration;

use claimhook_core::error::{Error, Result};
use claimhook_core::operation::Environment;
use claimhook_core::policy::Policy;
use claimhook_core::text;
use claimhook_git::read_at_most;
use claimhook_sandbox::Grants;
use jiff::Timestamp;

use crate::agent::AgentCommand;
use crate::agent::health::HealthCheck;

/// The size limit of a file of instructions, which is more than any model's context holds.
const MAX_INSTRUCTIONS_BYTES: u64 = 4 << 20;

/// The longest verify command. It is named to the gate in a push option, which holds under 64 KiB.
const MAX_VERIFY_BYTES: usize = 16 << 10;

/// The most jobs that one run may have.
pub const MAX_JOBS: usize = 64;

/// The user's choices for one run.
#[derive(Debug, Clone)]
pub struct RunSettings {
    /// The command that starts the agent.
    pub agent: AgentCommand,
    /// What the agent gets in its sandbox besides the usual. With none, it has no sandbox.
    pub sandbox: Option<Grants>,
    /// A shell command that takes the agent's place in an item's last attempt.
    pub escalate: Option<String>,
    /// The names of the only items to work on. With none, the run is for the whole list.
    pub items: Vec<String>,
    /// How many agents work at once, from 1 to [`MAX_JOBS`].
    pub jobs: usize,
    /// The project's own instructions, which are added to every prompt.
    pub instructions: Option<String>,
    /// A shell command that must pass in a fresh clone of the work before that is pushed.
    pub verify: Option<String>,
    /// A check that must pass before each attempt.
    pub health: Option<HealthCheck>,
    /// A shell command that gets one JSON event at each skip, stop and finish.
    pub notify: Option<String>,
    /// How many failed attempts skip an item.
    pub strikes: usize,
    /// How long one attempt, or one run of verify, may take.
    pub timeout: Option<Duration>,
    /// How long the agent may print nothing.
    pub idle_timeout: Option<Duration>,
    /// How long to wait for one outage to pass.
    pub max_wait: Duration,
    /// How many skips in a row stop the run.
    pub max_skips: Option<u32>,
    /// How many attempts end the run.
    pub max_attempts: Option<u32>,
    /// The cost in US dollars, by the agents' own word, from which no attempt starts.
    pub max_cost: Option<f64>,
    /// The time from which no attempt starts.
    pub until: Option<Timestamp>,
}

impl RunSettings {
    /// The verify command, unless the gate with `policy` runs the same.
    pub(crate) fn own_verify(&self, policy: &Policy) -> Option<&str> {
        let gates = policy.verify.command.as_deref().map(str::trim);
        self.verify
            .as_deref()
            .filter(|own| Some(own.trim()) != gates)
    }

    /// Fails if a setting is out of its range.
    pub(crate) fn check(&self) -> Result {
        if (self.verify.iter()).any(|command| command.len() > MAX_VERIFY_BYTES) {
            let cause = format!("--verify is longer than {} KiB", MAX_VERIFY_BYTES >> 10);
            let hint = "Put the commands in a script, and name that.";
            return Err(Error::usage(cause).with_hint(hint));
        }
        if !(1..=MAX_JOBS).contains(&self.jobs) {
            return Err(Error::usage(format!("--jobs must be from 1 to {MAX_JOBS}")));
        }
        Ok(())
    }
}

/// What the calling process knows of itself, since this library does not look it up.
#[derive(Debug, Clone)]
pub struct ProcessInfo {
    /// The variables that the runner reads. A command with no sandbox inherits the process's own.
    pub environment: Environment,
    /// The absolute directory in which the user's health and notify commands start.
    pub working_dir: PathBuf,
    /// The path of the `claimhook` binary, which the checkout's merge drivers run.
    pub binary: String,
}

/// Reads [`RunSettings::instructions`] from the file at `path`, which may be relative to
/// `working_dir`.
pub fn read_instructions(path: &Path, working_dir: &Path) -> Result<String> {
    let bytes = read_at_most(&working_dir.join(path), MAX_INSTRUCTIONS_BYTES).map_err(|cause| {
        Error::usage(format!("--prompt: {cause}"))
            .with_hint("Name a file of instructions, not the text itself.")
    })?;
    Ok(text::decode(&bytes).replace("\r\n", "\n"))
}
