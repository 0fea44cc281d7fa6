//! `claimhook sync` and `claimhook publish`: between a local gate and the project's host.

use std::path::PathBuf;
use std::process::ExitCode;

use claimhook_client::hosted::{PublishRequest, publish, sync};
use claimhook_core::error::{Error, Result};
use claimhook_core::secrets::mask;
use claimhook_report::pull_request_text;

use crate::terminal::{Terminal, print_as};
use crate::{process, views};

/// Put the host's new commits and your own into the local gate, and bring accepted work to your branch
#[derive(clap::Args)]
#[command(after_help = "Example:
  claimhook sync

A conflict changes nothing, names the files and exits 1.")]
pub(crate) struct SyncArgs {
    /// The host's remote [default: origin, or the only remote that is no gate]
    #[arg(long, value_name = "NAME")]
    remote: Option<String>,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

/// Push accepted work to a branch on the host: a commit for each item, with no claims or skips
#[derive(clap::Args)]
#[command(after_help = "Example:
  claimhook publish --branch night-1 --description ../night-1.md

It replaces only commits that it made itself. Once the branch is merged, run `claimhook sync`.")]
pub(crate) struct PublishArgs {
    /// The branch on the host
    #[arg(long, value_name = "NAME")]
    branch: String,
    /// Also write the text of a pull request to FILE, with each item's proof and what is unfinished
    #[arg(long, value_name = "FILE")]
    description: Option<PathBuf>,
    /// Make one commit of all the work, with none of its history
    #[arg(long)]
    squash: bool,
    /// Show the commits, and push nothing
    #[arg(long)]
    dry_run: bool,
    /// The host's remote [default: origin, or the only remote that is no gate]
    #[arg(long, value_name = "NAME")]
    remote: Option<String>,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

impl SyncArgs {
    /// Syncs, and says what went where.
    pub(crate) fn run(self) -> Result<ExitCode> {
        let (dir, remote) = (process::working_dir()?, self.remote.as_deref());
        let outcome = sync(&dir, remote, &process::environment(), &Terminal)?;
        print_as(self.json, &outcome, views::hosted::print_sync);
        Ok(ExitCode::SUCCESS)
    }
}

impl PublishArgs {
    /// Publishes, and lists the commits.
    pub(crate) fn run(self) -> Result<ExitCode> {
        let request = PublishRequest {
            branch: self.branch,
            remote: self.remote,
            dry_run: self.dry_run,
            squash: self.squash,
        };
        let dir = process::working_dir()?;
        let publication = publish(&dir, &request, &process::environment(), &Terminal)?;
        print_as(self.json, &publication, views::hosted::print_publication);
        if let Some(path) = &self.description {
            let text = pull_request_text(&process::open_clone()?, &publication)?;
            std::fs::write(path, mask(&text).as_bytes()).map_err(|cause| {
                Error::usage(format!("cannot write {}: {cause}", path.display()))
                    .with_hint("Run this again with another --description FILE.")
            })?;
        }
        Ok(ExitCode::SUCCESS)
    }
}
