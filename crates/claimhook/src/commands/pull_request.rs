//! `claimhook check --pull-request`: the whole gate for one request, in CI.

use std::path::PathBuf;
use std::process::ExitCode;

use claimhook_client::check::resolve_request;
use claimhook_core::error::{Error, Result};
use claimhook_core::finding::Verdict;
use claimhook_core::text::decode;
use claimhook_gate::pull_request::{PullRequest, check};
use claimhook_gate::{open_repo, verdict_text};
use claimhook_report::request_summary::{
    github_annotations, gitlab_report, request_summary, request_verdict, summary_of_error,
};

use crate::process;
use crate::terminal::{Terminal, print_json, success_if};

/// The exit code for a request that a gate would park.
const NEEDS_APPROVAL: u8 = 4;

/// The most of a request's text that is read. GitHub allows 65,536 characters.
const MAX_TEXT_BYTES: u64 = 1 << 20;

#[derive(clap::Args)]
#[command(next_help_heading = "In CI")]
pub(crate) struct RequestArgs {
    /// Run the whole gate on the merge of TIP into BASE, by BASE's .claimhook.toml and with no claim
    #[arg(long, value_name = "BASE..TIP", requires = "description", conflicts_with_all = ["range", "worktree"])]
    pub pull_request: Option<String>,
    /// The request's title, and below it its text
    #[arg(long, value_name = "FILE", requires = "pull_request")]
    description: Option<PathBuf>,
    /// An operator has approved the request: waive what would park
    #[arg(long, requires = "pull_request")]
    approved: bool,
    /// Leave out the judge and the examiner, as for a fork's request, which gets no key
    #[arg(long, requires = "pull_request")]
    no_models: bool,
    /// Print the findings as this host's annotations
    #[arg(
        long,
        value_name = "HOST",
        requires = "pull_request",
        conflicts_with = "json"
    )]
    format: Option<Host>,
    /// Write the verdict to FILE as Markdown
    #[arg(long, value_name = "FILE", requires = "pull_request")]
    summary: Option<PathBuf>,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Host {
    Github,
    Gitlab,
}

impl RequestArgs {
    /// Checks the request in `range`, and shows the outcome.
    pub(crate) fn run(
        &self,
        range: &str,
        policy_file: Option<PathBuf>,
        is_json: bool,
    ) -> Result<ExitCode> {
        let checkout = open_repo(&process::working_dir()?)?;
        let (base, tip) = resolve_request(&checkout, range)?;
        let text = claimhook_git::read_at_most(
            &self.description.clone().unwrap_or_default(),
            MAX_TEXT_BYTES,
        )?;
        let request = PullRequest {
            text: decode(&text).into_owned(),
            is_approved: self.approved,
            lacks_models: self.no_models,
            base,
            tip,
            policy_file,
        };
        let outcome = check(&checkout, &request, &process::environment(), &Terminal);
        if let Some(file) = &self.summary {
            let summary = outcome
                .as_ref()
                .map_or_else(summary_of_error, request_summary);
            std::fs::write(file, summary)
                .map_err(Error::cannot(format!("write {}", file.display())))?;
        }
        let outcome = outcome?;

        let (decision, prefix) = (&outcome.decision, "claimhook: ");
        let mut text = verdict_text::excuses(decision, prefix)
            + &verdict_text::findings(&decision.findings, prefix);
        for line in outcome.left_out.iter().chain([&request_verdict(&outcome)]) {
            text += &format!("{prefix}{line}\n");
        }
        match self.format {
            Some(Host::Github) => anstream::print!("{}", github_annotations(&outcome)),
            Some(Host::Gitlab) => print_json(&gitlab_report(&outcome)),
            None if is_json => print_json(decision),
            None => anstream::print!("{}", std::mem::take(&mut text)),
        }
        anstream::eprint!("{text}");
        Ok(match decision.verdict {
            _ if outcome.is_only_observed => ExitCode::SUCCESS,
            Verdict::Parked => ExitCode::from(NEEDS_APPROVAL),
            verdict => success_if(verdict == Verdict::Accepted),
        })
    }
}
