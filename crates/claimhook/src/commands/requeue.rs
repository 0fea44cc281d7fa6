//! `claimhook requeue`: brings skipped items and dead letters back to pending.

use std::process::ExitCode;

use claimhook_client::RepoLocation;
use claimhook_core::bookkeeping::SkipCause;
use claimhook_core::error::Result;
use claimhook_report::{RequeueFilter, RequeueMode, RequeueRequest};

use crate::terminal::{Terminal, print_json};
use crate::{process, views};

/// Bring skipped items and dead letters back to pending, in one commit
#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  claimhook requeue --cause no-change --reason 'Set the right tool-call parser'\n\n\
                        With neither --item nor --cause it takes all. Your working tree and branch are left alone."
)]
pub struct RequeueArgs {
    /// What has changed, so that another try is worth it. Reports show what it recovered
    #[arg(long, value_name = "TEXT", value_parser = fold_spaces, required_unless_present = "dry_run")]
    reason: Option<String>,
    /// Only this item: its text, label or line, or a dead letter's task or commit. Repeatable
    #[arg(long, value_name = "NAME", value_parser = fold_spaces, conflicts_with = "cause")]
    item: Vec<String>,
    /// Only what was skipped for this cause, as status shows it. Repeatable
    #[arg(long, value_name = "CAUSE", value_parser = fold_spaces)]
    cause: Vec<String>,
    /// Show what would be requeued, and change nothing
    #[arg(long)]
    dry_run: bool,
    /// The branch whose checklist to change [default: the server's default branch, or the clone's upstream]
    #[arg(long, value_name = "NAME")]
    branch: Option<String>,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

/// Turns each run of white space into one space, as in a commit's subject and an item's title.
fn fold_spaces(text: &str) -> std::result::Result<String, &'static str> {
    let words = text.split_whitespace().collect::<Vec<_>>().join(" ");
    if words.is_empty() {
        Err("it is blank")
    } else {
        Ok(words)
    }
}

impl RequeueArgs {
    /// Requeues, and prints what was brought back.
    pub fn run(self) -> Result<ExitCode> {
        let mut request = RequeueRequest::default();
        request.branch = self.branch;
        request.filter = if !self.item.is_empty() {
            RequeueFilter::Named(self.item)
        } else if !self.cause.is_empty() {
            RequeueFilter::Causes(self.cause.into_iter().map(SkipCause::from).collect())
        } else {
            RequeueFilter::All
        };
        request.mode = match self.reason {
            Some(reason) if !self.dry_run => RequeueMode::Apply { reason },
            _ => RequeueMode::DryRun,
        };

        let environment = process::environment();
        let location = RepoLocation::open(&process::working_dir()?, &environment)?;
        let outcome = claimhook_report::requeue_as(location, &request, &environment, &Terminal)?;
        if self.json {
            print_json(&outcome);
        } else {
            views::requeue::print(&outcome);
        }
        Ok(ExitCode::SUCCESS)
    }
}
