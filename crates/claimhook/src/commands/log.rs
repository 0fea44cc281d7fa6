//! `claimhook log`: the audit trail.

use std::process::ExitCode;

use claimhook_core::error::Result;
use claimhook_core::finding::Verdict;
use claimhook_gate::ledger::LogFilter;
use jiff::Timestamp;

use crate::terminal::{Terminal, print_json};
use crate::{process, times, views};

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
        let mut filter = LogFilter::default();
        filter.task = self.task;
        filter.pusher = self.pusher;
        filter.verdict = self.verdict.map(|verdict| match verdict {
            VerdictArg::Accepted => Verdict::Accepted,
            VerdictArg::Parked => Verdict::Parked,
            VerdictArg::Rejected => Verdict::Rejected,
        });
        filter.since = self.since;
        filter.until = self.until;
        filter.limit = self.limit;
        let entries = process::reviewer()?.log(filter, &Terminal)?;
        if self.json {
            print_json(&entries);
        } else {
            views::log::print_log(&entries);
        }
        Ok(ExitCode::SUCCESS)
    }
}
