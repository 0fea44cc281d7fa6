//! `claimhook check`: the hook's decision, with no push.

use std::path::PathBuf;
use std::process::ExitCode;

use claimhook_client::check::{CheckRequest, check};
use claimhook_core::error::Result;
use claimhook_core::finding::Verdict;

use crate::process;
use crate::terminal::{Terminal, declined, print_json};

/// Show the hook's decision, with no push, strike or park
#[derive(clap::Args)]
#[command(after_help = "Examples:
  claimhook check
  claimhook check --worktree
  claimhook check main..topic --policy claimhook.toml

Exits 0 only if the push would be accepted.")]
pub struct CheckArgs {
    /// The commits, with BASE taken as accepted [default in a clone: those that are not pushed]
    #[arg(value_name = "BASE..TIP")]
    range: Option<String>,
    /// Take uncommitted and untracked files as the next commit
    #[arg(long, conflicts_with = "range")]
    worktree: bool,
    /// Use this policy, and its judge, in place of the gate's
    #[arg(long, value_name = "FILE")]
    policy: Option<PathBuf>,
    /// Print the decision as JSON
    #[arg(long)]
    json: bool,
}

impl CheckArgs {
    /// Checks the commits, and prints the decision.
    pub fn run(self) -> Result<ExitCode> {
        let request = CheckRequest {
            range: self.range,
            policy_file: self.policy,
            worktree: self.worktree,
        };
        let outcome = check(
            &process::working_dir()?,
            &request,
            &process::environment(),
            &Terminal,
        )?;
        if self.json {
            print_json(&outcome);
        } else {
            anstream::print!("{}", outcome.text());
        }
        Ok(match outcome.decision.verdict {
            Verdict::Accepted => ExitCode::SUCCESS,
            Verdict::Parked | Verdict::Rejected => declined(),
        })
    }
}
