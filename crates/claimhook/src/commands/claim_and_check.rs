//! `claimhook claim` and `check`: what an agent runs before it pushes.

use std::path::PathBuf;
use std::process::ExitCode;

use claimhook_client::check::{CheckRequest, check};
use claimhook_client::draft::draft_claim;
use claimhook_core::claim::Claim;
use claimhook_core::error::Result;
use claimhook_core::finding::Verdict;
use claimhook_core::text::counted;

use super::pull_request::RequestArgs;
use crate::process;
use crate::terminal::{Terminal, print_as, success_if};

/// Draft the claim for the work that is not pushed, with its descriptions left to fill in
#[derive(clap::Args)]
#[command(after_help = "Examples:
  claimhook claim --task T012
  claimhook claim --schema

What is already written for this task is kept.")]
pub(crate) struct ClaimArgs {
    /// The task's name. A new one starts a new claim after those that are committed but not pushed
    #[arg(long, value_name = "ID")]
    task: Option<String>,
    /// Write .claim/NAME.json, so that agents who work side by side never conflict
    #[arg(long, value_name = "NAME", default_value = "claim")]
    name: String,
    /// Only print the draft; write no file
    #[arg(long)]
    json: bool,
    /// Print the JSON Schema of a claim
    #[arg(long, conflicts_with_all = ["task", "name"])]
    schema: bool,
}

impl ClaimArgs {
    /// Prints the draft, and saves it unless only JSON is asked for.
    pub(crate) fn run(self) -> Result<ExitCode> {
        if self.schema {
            anstream::println!("{:#}", Claim::schema());
            return Ok(ExitCode::SUCCESS);
        }
        let dir = process::working_dir()?;
        let draft = draft_claim(&dir, &self.name, self.task.as_deref(), &Terminal)?;
        anstream::print!("{}", draft.claim.to_json());
        if !self.json {
            draft.save()?;
            let file = &draft.file;
            let paths = counted(draft.claim.changes.len(), "changed path");
            anstream::eprintln!(
                "Wrote {file} with {paths}. Fill in every blank, and commit it with the work."
            );
        }
        Ok(ExitCode::SUCCESS)
    }
}

/// Show the hook's decision, with no push, strike or park
#[derive(clap::Args)]
#[command(after_help = "Examples:
  claimhook check
  claimhook check --worktree
  claimhook check main..topic --policy claimhook.toml
  claimhook check --pull-request origin/main..HEAD --description request.md --format github

Exits 0 only if the push would be accepted. A pull request that would park exits 4.")]
pub(crate) struct CheckArgs {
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
    #[command(flatten)]
    request: RequestArgs,
}

impl CheckArgs {
    /// Checks the commits, and prints the decision.
    pub(crate) fn run(self) -> Result<ExitCode> {
        if let Some(range) = &self.request.pull_request {
            return self.request.run(range, self.policy, self.json);
        }
        let request = CheckRequest {
            range: self.range,
            policy_file: self.policy,
            worktree: self.worktree,
        };
        let dir = process::working_dir()?;
        let outcome = check(&dir, &request, &process::environment(), &Terminal)?;
        print_as(self.json, &outcome, |it| anstream::print!("{}", it.text()));
        Ok(success_if(outcome.decision.verdict == Verdict::Accepted))
    }
}
