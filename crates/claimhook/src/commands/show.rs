//! `claimhook show`: tells one item's story.

use std::process::ExitCode;

use claimhook_client::RepoLocation;
use claimhook_core::error::Result;
use claimhook_report::StoryRequest;

use crate::terminal::{Terminal, print_json};
use crate::{process, views};

/// Tell one item's story: each attempt with its cause and cost, the findings, the proof and the diff
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  claimhook show T12\n  claimhook show 'retry uploads' --no-diff\n\n\
                        A clone knows the attempts that were made in it, and the server those of every runner."
)]
pub struct ShowArgs {
    /// The item's label, its line, its text or a part of that, or the task of its queue entry
    #[arg(value_parser = clap::builder::NonEmptyStringValueParser::new())]
    item: String,
    /// The branch to read [default: the server's default branch, or the clone's upstream]
    #[arg(long, value_name = "NAME")]
    branch: Option<String>,
    /// Leave out the diff
    #[arg(long)]
    no_diff: bool,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

impl ShowArgs {
    /// Reads the story, and prints it.
    pub fn run(self) -> Result<ExitCode> {
        let mut request = StoryRequest::default();
        (request.item, request.branch) = (self.item, self.branch);
        let location = RepoLocation::open(&process::working_dir()?, &process::environment())?;
        let mut story = claimhook_report::show(&location, &request, &Terminal)?;
        if self.no_diff {
            story.diff = None;
        }
        if self.json {
            print_json(&story);
        } else {
            views::story::print(&story);
        }
        Ok(ExitCode::SUCCESS)
    }
}
