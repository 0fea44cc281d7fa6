//! Asks a model server's health endpoint, such as vLLM's `/health`.

use std::net::IpAddr;
use std::time::Duration;

use claimhook_core::environment::Environment;
use ureq::http::Uri;
use ureq::tls::RootCerts;
use ureq::{Agent, Proxy, ProxyProtocol};

use crate::endpoint::tls_config;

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

/// The address of a health endpoint.
#[derive(Debug, Clone)]
pub struct HealthUrl(Uri);

/// A health check that got no answer, or one with an error status.
#[derive(Debug, thiserror::Error)]
#[error(transparent)]
pub struct HealthError(ureq::Error);

impl HealthUrl {
    /// Reads `url`. `None` unless it is a URL with a host.
    pub fn new(url: &str) -> Option<Self> {
        url.parse::<Uri>()
            .ok()
            .filter(|url| url.host().is_some_and(|host| !host.is_empty()))
            .map(Self)
    }

    /// Succeeds if the server answers with a status of 2xx within `timeout`.
    ///
    /// This runs as the user and not in a hook, so the proxy variables of `environment` apply.
    pub fn check(&self, timeout: Duration, environment: &Environment) -> Result<(), HealthError> {
        let agent = Agent::config_builder()
            .tls_config(tls_config(RootCerts::WebPki))
            .proxy(self.proxy(environment))
            .timeout_global(Some(timeout))
            .build()
            .new_agent();
        agent.get(&self.0).call().map(drop).map_err(HealthError)
    }

    /// The proxy through which this URL is reached, if any.
    fn proxy(&self, environment: &Environment) -> Option<Proxy> {
        if self.is_loopback() || self.is_exempt_from_proxy(environment) {
            return None;
        }
        PROXY_VARIABLES
            .iter()
            .find_map(|name| Proxy::new(environment.get(name)?).ok())
            // ureq is built without SOCKS.
            .filter(|proxy| matches!(proxy.protocol(), ProxyProtocol::Http | ProxyProtocol::Https))
    }

    fn is_loopback(&self) -> bool {
        let host = self.0.host().unwrap_or_default().trim_matches(['[', ']']);
        host == "localhost"
            || host
                .parse::<IpAddr>()
                .is_ok_and(|address| address.is_loopback())
    }

    fn is_exempt_from_proxy(&self, environment: &Environment) -> bool {
        let Some(hosts) = NO_PROXY_VARIABLES
            .iter()
            .find_map(|name| environment.get(name))
        else {
            return false;
        };
        // ureq matches such a list only as part of a proxy. Nothing connects to this one.
        let matcher = Proxy::builder(ProxyProtocol::Http).host("localhost");
        hosts
            .split(',')
            .fold(matcher, |matcher, host| matcher.no_proxy(host))
            .build()
            .is_ok_and(|matcher| matcher.is_no_proxy(&self.0))
    }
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
            let url = HealthUrl::new(&format!("http://{host}/health")).unwrap();
            let chosen = url.proxy(&variables.iter().copied().collect());
            assert_eq!(chosen.is_some(), is_proxied, "{host} {variables:?}");
        }
    }
}
