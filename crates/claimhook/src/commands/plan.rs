//! `claimhook plan`: what a night would do, and bringing in other tools' tasks.

use std::path::PathBuf;
use std::process::ExitCode;

use claimhook_client::import::{Import, import};
use claimhook_core::error::Result;
use claimhook_core::text::{clip, counted};
use claimhook_report::Plan;

use crate::process;
use crate::terminal::{Terminal, print_as, print_line};

/// Show the order of a night's work and what is likely to stop, or import tasks
#[derive(clap::Args)]
#[command(after_help = "Examples:
  claimhook plan
  claimhook plan --import prd.json")]
pub(crate) struct PlanArgs {
    /// Add to the checklist the tasks of a prd.json, Task Master's tasks.json, a Backlog.md directory, or the output of `gh issue list --json`
    #[arg(long, value_name = "PATH")]
    import: Option<PathBuf>,
    /// The branch to read [default: the server's default branch, or the clone's upstream]
    #[arg(long, value_name = "NAME", conflicts_with = "import")]
    branch: Option<String>,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

impl PlanArgs {
    /// Prints the plan, or imports the tasks.
    pub(crate) fn run(self) -> Result<ExitCode> {
        if let Some(path) = self.import {
            print_as(
                self.json,
                &import(process::open_clone()?, &path)?,
                print_import,
            );
        } else {
            let plan =
                claimhook_report::plan(&process::location()?, self.branch.as_deref(), &Terminal)?;
            print_as(self.json, &plan, print_plan);
        }
        Ok(ExitCode::SUCCESS)
    }
}

fn print_plan(plan: &Plan) {
    let Plan {
        branch, checklist, ..
    } = plan;
    print_line(format_args!(
        "{branch}: {} in {checklist}",
        counted(plan.pending, "pending item")
    ));
    for (number, item) in (1..).zip(&plan.order) {
        print_line(format_args!(
            "{number:>4}. {} (line {})",
            clip(&item.title, 90),
            item.line
        ));
    }
    print_line("");
    if plan.obstacles.is_empty() {
        print_line("Nothing in the list's words suggests a stop.");
    }
    for obstacle in &plan.obstacles {
        print_line(format_args!("Warning: {}", obstacle.cause));
        obstacle
            .cure
            .inspect(|cure| print_line(format_args!("  fix: {cure}")));
    }
}

fn print_import(
    Import {
        source,
        checklist,
        counts,
    }: &Import,
) {
    print_line(format_args!(
        "{source}: added {} pending and {} done to {}; {} there already, {} cancelled.",
        counts.pending,
        counts.done,
        checklist.display(),
        counts.known,
        counts.cancelled
    ));
    if counts.pending + counts.done > 0 {
        print_line(
            "Read what was added, since agents will act on it. Then commit it, and run `claimhook sync`, or push it as an operator.",
        );
    }
}
