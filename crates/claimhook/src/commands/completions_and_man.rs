//! Shell completions and man pages, made from the same definitions as `--help`.

use std::io::Write;
use std::path::PathBuf;
use std::process::ExitCode;

use claimhook_core::error::{Error, Result};
use clap::Command;

use crate::man_pages;

/// Print a completion script for a shell
#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  claimhook completions bash > ~/.local/share/bash-completion/completions/claimhook"
)]
pub struct CompletionsArgs {
    /// The shell to complete for
    shell: clap_complete::Shell,
}

// The hidden `man` command, with which `dist/manual.sh` writes the pages.
#[derive(clap::Args)]
pub struct ManArgs {
    /// Where to write the pages
    dir: PathBuf,
}

impl CompletionsArgs {
    /// Prints the script for the commands of `all`.
    pub fn run(self, all: &Command) -> Result<ExitCode> {
        let mut script = Vec::new();
        // The generator would offer the hidden commands too.
        let mut offered = Command::new("claimhook")
            .version(env!("CARGO_PKG_VERSION"))
            .args(all.get_arguments())
            .subcommands(
                all.get_subcommands()
                    .filter(|command| !command.is_hide_set()),
            );
        clap_complete::generate(self.shell, &mut offered, "claimhook", &mut script);
        std::io::stdout()
            .write_all(&script)
            .map_err(Error::cannot("print the script"))?;
        Ok(ExitCode::SUCCESS)
    }
}

impl ManArgs {
    /// Writes a page for each command of `all`.
    pub fn run(self, all: Command) -> Result<ExitCode> {
        let mut all = all.disable_help_subcommand(true);
        all.build();
        man_pages::write_all(&all, &self.dir).map_err(Error::cannot("write the man pages"))?;
        Ok(ExitCode::SUCCESS)
    }
}
