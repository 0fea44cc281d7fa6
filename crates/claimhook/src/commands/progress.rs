//! `claimhook status`, `show` and `report`: how far the checklist has got.

use std::path::PathBuf;
use std::process::ExitCode;

use claimhook_core::error::{Error, Result};
use claimhook_report::{ItemName, StatusRequest, prometheus_metrics};
use jiff::Timestamp;

use crate::terminal::{Terminal, print_as, print_json, print_line};
use crate::{process, times, views};

/// Show true progress, the queue, and what to do next
#[derive(clap::Args)]
#[command(after_help = "Example:\n  claimhook status --since 12h\n\n\
                        Progress is done / (done + pending + skipped + parked), on the accepted branch.")]
pub(crate) struct StatusArgs {
    /// Also show how each item was read, and which boxes were left out
    #[arg(long)]
    items: bool,
    /// Show what changed since this time: a span such as 12h or 3d, or a date
    #[arg(long, value_name = "WHEN", value_parser = times::parse, default_value = "24h")]
    since: Timestamp,
    /// The branch to read [default: the server's default branch, or the clone's upstream]
    #[arg(long, value_name = "NAME")]
    branch: Option<String>,
    /// Print JSON
    #[arg(long)]
    json: bool,
    /// Print metrics for Prometheus's textfile collector
    #[arg(long, conflicts_with_all = ["json", "items"])]
    prometheus: bool,
}

impl StatusArgs {
    /// Reads the status, and prints it in the form that was asked for.
    pub(crate) fn run(self) -> Result<ExitCode> {
        let request = StatusRequest {
            branch: self.branch,
            since: Some(self.since),
            list_items: self.items,
        };
        let status = claimhook_report::status(&process::location()?, &request, &Terminal)?;
        if self.prometheus {
            anstream::print!("{}", prometheus_metrics(&status));
        } else if self.json {
            print_json(&status);
        } else {
            anstream::print!("{}", views::status::text(&status));
        }
        Ok(ExitCode::SUCCESS)
    }
}

/// Tell one item's story: each attempt with its cause and cost, the findings, the proof and the diff
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  claimhook show T12\n  claimhook show 'retry uploads' --no-diff\n\n\
                        A clone knows the attempts that were made in it, and the server those of every runner."
)]
pub(crate) struct ShowArgs {
    /// The item's label, its line, its text or a part of that, or the task of its queue entry
    #[arg(value_parser = clap::builder::NonEmptyStringValueParser::new())]
    item: String,
    /// The branch to read [default: the server's default branch, or the clone's upstream]
    #[arg(long, value_name = "NAME")]
    branch: Option<String>,
    /// Leave out the diff
    #[arg(long)]
    no_diff: bool,
    /// Show the lines of lock files and other generated files too
    #[arg(long, conflicts_with = "no_diff")]
    generated: bool,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

impl ShowArgs {
    /// Reads the story, and prints it.
    pub(crate) fn run(self) -> Result<ExitCode> {
        let (name, branch) = (ItemName::Typed(&self.item), self.branch.as_deref());
        let mut story =
            claimhook_report::show(&process::location()?, None, name, branch, &Terminal)?;
        story.diff.take_if(|_| self.no_diff);
        print_as(self.json, &story, |it| {
            views::story::print(it, self.generated)
        });
        Ok(ExitCode::SUCCESS)
    }
}

/// Write a page that shows progress over the branch's history
#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  claimhook report --html /var/www/progress.html\n\n\
                        The page is one file. It needs no script, and loads nothing."
)]
pub(crate) struct ReportArgs {
    /// The file to write
    #[arg(long, value_name = "FILE", required_unless_present = "json")]
    html: Option<PathBuf>,
    /// The branch to read [default: the server's default branch, or the clone's upstream]
    #[arg(long, value_name = "NAME")]
    branch: Option<String>,
    /// Print the page's figures as JSON
    #[arg(long)]
    json: bool,
}

impl ReportArgs {
    /// Reads the report, then writes the page, prints the JSON, or both.
    pub(crate) fn run(self) -> Result<ExitCode> {
        let report =
            claimhook_report::report(&process::location()?, self.branch.as_deref(), &Terminal)?;
        if let Some(file) = self.html {
            let page = claimhook_web::report_page(&report)?;
            // After -C, a relative name is not where its user may look for it.
            let file = std::path::absolute(&file).unwrap_or(file);
            std::fs::write(&file, page)
                .map_err(Error::cannot(format!("write {}", file.display())))?;
            if !self.json {
                print_line(format_args!("Wrote {}.", file.display()));
            }
        }
        if self.json {
            print_json(&report);
        }
        Ok(ExitCode::SUCCESS)
    }
}
