//! Asks whether the agent's model server is up, so that no attempt is spent while it is down.

use std::net::IpAddr;
use std::path::Path;
use std::time::Duration;

use claimhook_core::error::{Error, Result};
use claimhook_core::operation::Environment;
use claimhook_sandbox::{Limits, Place, Supervisor, Task, interrupt};
use ureq::http::Uri;
use ureq::tls::RootCerts;
use ureq::{Agent, Proxy, ProxyProtocol};

/// How long a health check may take.
const TIMEOUT: Duration = Duration::from_secs(30);

/// The variables that may name a proxy. The first valid one counts.
const PROXY_VARIABLES: [&str; 6] = [
    "ALL_PROXY",
    "all_proxy",
    "HTTPS_PROXY",
    "https_proxy",
    "HTTP_PROXY",
    "http_proxy",
];

/// The variables that may list the hosts to reach directly. The first that is set counts.
const NO_PROXY_VARIABLES: [&str; 2] = ["NO_PROXY", "no_proxy"];

/// The user's way to tell that the agent can work.
#[derive(Debug, Clone)]
pub enum HealthCheck {
    /// A shell command that must exit with 0.
    Command(String),
    /// A URL that must answer with a status of 2xx.
    Url(Uri),
}

impl HealthCheck {
    /// Reads `given` as a URL if it starts like one, and as a shell command otherwise.
    pub fn parse(given: &str) -> Result<Self> {
        let lower = given.trim().to_ascii_lowercase();
        if !lower.starts_with("http://") && !lower.starts_with("https://") {
            return Ok(Self::Command(given.to_owned()));
        }
        let url = given.trim().parse::<Uri>().ok();
        let url = url.filter(|url| url.host().is_some_and(|host| !host.is_empty()));
        url.map(Self::Url).ok_or_else(|| {
            Error::usage("--health is not a valid URL")
                .with_hint("Write one such as http://127.0.0.1:8000/health.")
        })
    }

    /// Runs the check, and returns what is wrong if it fails.
    pub(crate) fn fault(
        &self,
        supervisor: Supervisor,
        working_dir: &Path,
        environment: &Environment,
    ) -> Result<Option<String>> {
        let script = match self {
            Self::Url(url) => return url_fault(url.clone(), environment),
            Self::Command(script) => script,
        };
        let run = supervisor.run(Task {
            limits: Limits {
                time: Some(TIMEOUT),
                ..Limits::default()
            },
            ..Task::shell(script, Place::User(working_dir))
        })?;
        let (ending, output) = (run.ending, run.last_lines(2, 300));
        Ok((!ending.is_success()).then(|| format!("the health check {ending}\n{output}")))
    }
}

fn url_fault(url: Uri, environment: &Environment) -> Result<Option<String>> {
    let client = Agent::config_builder()
        .tls_config(claimhook_judge::tls_config(RootCerts::WebPki))
        .proxy(proxy_for(&url, environment))
        .timeout_global(Some(TIMEOUT))
        .build()
        .new_agent();
    // The request has a thread of its own, so that Ctrl-C need not wait for a server that hangs.
    let request = std::thread::spawn(move || client.get(&url).call().err());
    while !request.is_finished() {
        interrupt::sleep(Duration::from_millis(2))?;
    }
    let failure = request.join().expect("a request does not panic");
    Ok(failure.map(|cause| format!("the health check failed: {cause}")))
}

/// The proxy through which the variables of `environment` have `url` reached, if any.
fn proxy_for(url: &Uri, environment: &Environment) -> Option<Proxy> {
    let host = url.host().unwrap_or_default().trim_matches(['[', ']']);
    let is_loopback = host == "localhost" || host.parse().is_ok_and(|it: IpAddr| it.is_loopback());
    let exempt_hosts = (NO_PROXY_VARIABLES.iter()).find_map(|name| environment.get(name));
    // ureq matches such a list only as part of a proxy. Nothing connects to this one.
    let matcher = Proxy::builder(ProxyProtocol::Http).host("localhost");
    let matcher = (exempt_hosts.iter().flat_map(|hosts| hosts.split(',')))
        .fold(matcher, |matcher, host| matcher.no_proxy(host));
    if is_loopback || matcher.build().is_ok_and(|it| it.is_no_proxy(url)) {
        return None;
    }
    (PROXY_VARIABLES.iter())
        .find_map(|name| Proxy::new(environment.get(name)?).ok())
        // ureq is built without SOCKS.
        .filter(|proxy| matches!(proxy.protocol(), ProxyProtocol::Http | ProxyProtocol::Https))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_proxy_comes_from_the_given_environment() {
        let proxy = ("https_proxy", "http://proxy.test:3128");
        for (host, variables, is_proxied) in [
            ("model.test", vec![], false),
            ("model.test", vec![proxy], true),
            ("127.0.0.1", vec![proxy], false),
            ("model.test", vec![proxy, ("NO_PROXY", "a,.test")], false),
            ("model.test", vec![proxy, ("NO_PROXY", "a,b")], true),
            ("model.test", vec![("ALL_PROXY", "socks5://p.test")], false),
        ] {
            let url = format!("http://{host}/health").parse().unwrap();
            let chosen = proxy_for(&url, &variables.iter().copied().collect());
            assert_eq!(chosen.is_some(), is_proxied, "{host} {variables:?}");
        }
    }
}
