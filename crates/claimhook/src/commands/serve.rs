//! `claimhook serve`: the review pages.

use std::path::PathBuf;
use std::process::ExitCode;

use claimhook_core::error::Result;
use claimhook_web::{ServeRequest, serve};

use crate::process;
use crate::terminal::{Terminal, print_line};

/// Review the queue and follow progress in a browser
#[derive(clap::Args)]
#[command(after_help = "Examples:
  claimhook serve
  claimhook serve --listen 127.0.0.1:0 /srv/git/app.git /srv/git/site.git

It prints the URL to open. Whoever has that URL acts as you, until you end this with Ctrl-C.")]
pub struct ServeArgs {
    /// Gated bare repositories, or clones of local gates [default: the current one]
    #[arg(value_name = "REPO")]
    repositories: Vec<PathBuf>,
    /// The address and port; port 0 picks a free one
    #[arg(long, value_name = "ADDR", default_value = "127.0.0.1:7377")]
    listen: String,
    /// Take the token from FILE, so that it outlasts a restart
    #[arg(long, value_name = "FILE")]
    token_file: Option<PathBuf>,
    /// The URL at which a proxy offers the pages
    #[arg(long, value_name = "URL")]
    public_url: Option<String>,
    /// The header in which that proxy names the person, who must be among a repository's operators
    #[arg(long, value_name = "NAME", requires = "token_file")]
    operator_header: Option<String>,
}

impl ServeArgs {
    /// Serves until the process is ended.
    pub fn run(self) -> Result<ExitCode> {
        let dir = process::working_dir()?;
        let mut request = ServeRequest::default();
        request.repositories = self.repositories.iter().map(|it| dir.join(it)).collect();
        if request.repositories.is_empty() {
            request.repositories.push(dir);
        }
        request.listen = self.listen;
        request.token_file = self.token_file;
        request.proxy.public_url = self.public_url;
        request.proxy.operator_header = self.operator_header;
        serve(&request, &process::environment(), &Terminal, |url| {
            print_line(url)
        })?;
        Ok(ExitCode::SUCCESS)
    }
}
