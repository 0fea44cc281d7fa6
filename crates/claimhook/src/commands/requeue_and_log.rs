//! `claimhook requeue` and `claimhook log`: bringing skipped items back, and the audit trail.

use std::process::ExitCode;

use claimhook_client::Reviewer;
use claimhook_core::bookkeeping::SkipCause;
use claimhook_core::error::Result;
use claimhook_core::finding::Verdict;
use claimhook_gate::ledger::LogFilter;
use claimhook_report::{RequeueFilter, RequeueSelector};
use jiff::Timestamp;

use crate::terminal::{Terminal, print_as};
use crate::{process, times, views};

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
        let filter = if !self.item.is_empty() {
            RequeueFilter::Named(self.item)
        } else if !self.cause.is_empty() {
            RequeueFilter::Causes(self.cause.into_iter().map(SkipCause::from).collect())
        } else {
            RequeueFilter::All
        };
        let location = process::location()?;
        let selector = RequeueSelector::new(&location, self.branch.as_deref(), filter, &Terminal)?;
        let outcome = Reviewer::at(location, &process::environment())?.requeue(
            selector.branch(),
            self.reason.as_deref().filter(|_| !self.dry_run),
            &|repo, tip| selector.select(repo, tip),
            &Terminal,
        )?;
        print_as(self.json, &outcome, views::queue::print_requeue);
        Ok(ExitCode::SUCCESS)
    }
}

/// Show the audit trail, oldest first
#[derive(clap::Args)]
#[command(after_help = "Example:\n  claimhook log --verdict rejected --since 12h")]
pub struct LogArgs {
    /// Only this task
    #[arg(long, value_name = "ID")]
    task: Option<String>,
    /// Only this pusher or operator
    #[arg(long, value_name = "NAME")]
    pusher: Option<String>,
    /// Only this verdict
    #[arg(long, ignore_case = true)]
    verdict: Option<VerdictArg>,
    /// From this time on: a span such as 12h or 3d, or a date
    #[arg(long, value_name = "WHEN", value_parser = times::parse)]
    since: Option<Timestamp>,
    /// Up to this time
    #[arg(long, value_name = "WHEN", value_parser = times::parse)]
    until: Option<Timestamp>,
    /// Only the last N entries
    #[arg(short = 'n', long, value_name = "N")]
    limit: Option<u32>,
    /// Print a JSON array of decisions, each with "time" and "event"
    #[arg(long)]
    json: bool,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum VerdictArg {
    Accepted,
    Parked,
    Rejected,
}

impl LogArgs {
    /// Prints the entries that match.
    pub fn run(self) -> Result<ExitCode> {
        let filter = LogFilter {
            task: self.task,
            pusher: self.pusher,
            verdict: self.verdict.map(|verdict| match verdict {
                VerdictArg::Accepted => Verdict::Accepted,
                VerdictArg::Parked => Verdict::Parked,
                VerdictArg::Rejected => Verdict::Rejected,
            }),
            since: self.since,
            until: self.until,
            limit: self.limit,
        };
        let entries = process::reviewer()?.log(filter, &Terminal)?;
        print_as(self.json, &entries, |it| views::queue::print_log(it));
        Ok(ExitCode::SUCCESS)
    }
}
