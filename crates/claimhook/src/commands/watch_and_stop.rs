//! `claimhook watch` and `claimhook stop`: follow or end a night that runs in this clone.

use std::process::ExitCode;

use claimhook_core::error::Result;
use claimhook_report::night::{stop, watch};

use crate::terminal::{print_json, print_line};
use crate::{process, views};

/// Follow the night that runs in this clone, with what its agents say and do
#[derive(clap::Args)]
#[command(after_help = "Example:\n  claimhook watch --quiet\n\n\
                        It ends when the night does. Ctrl-C ends only the watching.")]
pub struct WatchArgs {
    /// Show only the runner's own lines
    #[arg(long, short)]
    quiet: bool,
    /// Print each line as JSON, and last the night itself
    #[arg(long)]
    json: bool,
}

/// End the night that runs in this clone, once the attempts under way are over
#[derive(clap::Args)]
#[command(after_help = "Example:\n  claimhook stop --wait\n\n\
                        Finished work still lands. To end the agents at once, send the runner Ctrl-C or SIGTERM.")]
pub struct StopArgs {
    /// Return only when the night has ended
    #[arg(long)]
    wait: bool,
}

impl WatchArgs {
    /// Prints the night's lines as they come, and then how it ended.
    pub fn run(self) -> Result<ExitCode> {
        let night = watch(&process::open_clone()?, |line| match line {
            _ if self.quiet && line.from_agent => {}
            _ if self.json => print_json(line),
            _ => print_line(views::night::feed_line(line)),
        })?;
        if self.json {
            print_json(&night);
        } else {
            views::night::summary(&night).iter().for_each(print_line);
        }
        Ok(ExitCode::SUCCESS)
    }
}

impl StopArgs {
    /// Asks the night to stop, and says what it still waits for.
    pub fn run(self) -> Result<ExitCode> {
        let clone = process::open_clone()?;
        let Some(night) = stop(&clone)? else {
            print_line("No night is running in this clone.");
            return Ok(ExitCode::SUCCESS);
        };
        print_line("The night starts no more attempts, and ends once those under way are over.");
        views::night::jobs(&night).iter().for_each(print_line);
        if self.wait {
            let night = watch(&clone, |_| ())?;
            views::night::summary(&night).iter().for_each(print_line);
        }
        Ok(ExitCode::SUCCESS)
    }
}
