//! Asks whether the agent's model server is up, so that no attempt is spent while it is down.

use std::path::Path;
use std::time::Duration;

use claimhook_core::environment::Environment;
use claimhook_core::error::{Error, Result};
use claimhook_judge::HealthUrl;

use crate::supervision::{Job, JobDir, JobRunner, interrupt};

/// How long a health check may take.
const TIMEOUT: Duration = Duration::from_secs(30);

/// The user's way to tell that the agent can work.
#[derive(Debug, Clone)]
pub enum HealthCheck {
    /// A shell command that must exit with 0.
    Command(String),
    /// A URL that must answer with a status of 2xx.
    Url(HealthUrl),
}

impl HealthCheck {
    /// Reads `given` as a URL if it starts like one, and as a shell command otherwise.
    pub fn parse(given: &str) -> Result<Self> {
        let lower = given.trim().to_ascii_lowercase();
        if !lower.starts_with("http://") && !lower.starts_with("https://") {
            return Ok(Self::Command(given.to_owned()));
        }
        HealthUrl::new(given.trim()).map(Self::Url).ok_or_else(|| {
            Error::usage("--health is not a valid URL")
                .with_hint("Write one such as http://127.0.0.1:8000/health.")
        })
    }

    /// Runs the check, and returns what is wrong if it fails.
    pub(crate) fn fault(
        &self,
        jobs: JobRunner,
        working_dir: &Path,
        environment: &Environment,
    ) -> Result<Option<String>> {
        match self {
            Self::Url(url) => url_fault(url.clone(), environment.clone()),
            Self::Command(script) => {
                let result = jobs.run(&Job {
                    timeout: Some(TIMEOUT),
                    ..Job::shell(script, JobDir::User(working_dir))
                })?;
                let fault = || {
                    format!(
                        "the health check {}\n{}",
                        result.end,
                        result.last_lines(2, 300)
                    )
                };
                Ok((!result.end.is_success()).then(fault))
            }
        }
    }
}

fn url_fault(url: HealthUrl, environment: Environment) -> Result<Option<String>> {
    // The request has a thread of its own, so that Ctrl-C need not wait for a server that hangs.
    let request = std::thread::spawn(move || url.check(TIMEOUT, &environment));
    while !request.is_finished() {
        interrupt::sleep(Duration::from_millis(2))?;
    }
    let answer = request.join().expect("a request does not panic");
    Ok(answer
        .err()
        .map(|cause| format!("the health check failed: {cause}")))
}
