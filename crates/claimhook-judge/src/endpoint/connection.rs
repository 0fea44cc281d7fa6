//! What it takes to reach the endpoint: the HTTP client, the headers and the API key. Also keeps
//! those credentials, and any other secret, out of whatever the endpoint says back.
//!
//! The proxy and the root certificates come from the policy alone, because a local push hands the
//! pusher's environment to the hook.

use std::fs;
use std::path::Path;
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use claimhook_core::operation::Environment;
use claimhook_core::policy::JudgePolicy;
use claimhook_core::secrets::mask;
use claimhook_core::text;
use itertools::Itertools;
use jiff::Timestamp;
use jiff::fmt::rfc2822::DateTimeParser;
use regex::Regex;
use ureq::http::{HeaderMap, HeaderName, HeaderValue, Uri};
use ureq::tls::{PemItem, RootCerts, TlsConfig};
use ureq::{Agent, Proxy};

use super::request;
use crate::answer::Outage;

pub(crate) fn invalid_setting(what: &str) -> Outage {
    let remedy = "correct it under [judge] in the policy";
    Outage::new(format!("{what} is not valid"), remedy)
}

/// The provider's headers, and then the policy's own, which replace those of the same name.
pub fn headers(policy: &JudgePolicy, url: &Uri, key: Option<String>) -> Result<HeaderMap, Outage> {
    let mut headers = HeaderMap::new();
    let provider_headers = request::headers(policy, url, key);
    for (name, value) in provider_headers.into_iter().chain(policy.headers.clone()) {
        let value =
            HeaderValue::try_from(value).map_err(|_| invalid_setting("the API key or a header"))?;
        let name = HeaderName::try_from(name).map_err(|_| invalid_setting("a header's name"))?;
        headers.insert(name, value);
    }
    Ok(headers)
}

pub(crate) fn http_client(policy: &JudgePolicy, dir: &Path) -> Result<Agent, Outage> {
    let roots = match &policy.ca_file {
        Some(file) => read_root_certificates(&dir.join(file))?,
        None => RootCerts::WebPki,
    };
    let proxy = policy.proxy.as_deref().map(Proxy::new).transpose();
    let config = Agent::config_builder()
        .tls_config(tls_config(roots))
        .proxy(proxy.map_err(|_| invalid_setting("proxy"))?)
        .http_status_as_error(false)
        // A redirect would carry the key and the diff to a host that the policy does not name.
        .max_redirects(0)
        // An idle connection can hold a small server's worker while another question waits for it.
        .max_idle_connections(0)
        .user_agent(concat!("claimhook/", env!("CARGO_PKG_VERSION")))
        .build();
    Ok(config.new_agent())
}

/// Whether a request failed because the server's certificate is missing or not trusted.
pub(crate) fn is_certificate_error(error: &ureq::Error) -> bool {
    let tls_error = match error {
        ureq::Error::Rustls(error) => Some(error),
        ureq::Error::Io(error) => error.get_ref().and_then(|inner| inner.downcast_ref()),
        _ => None,
    };
    matches!(
        tls_error,
        Some(rustls::Error::InvalidCertificate(_) | rustls::Error::NoCertificatesPresented)
    )
}

/// TLS settings that trust `roots`. Every HTTP client of claimhook needs them, since ureq is built
/// with no cryptography of its own.
#[allow(
    deprecated,
    reason = "ring lacks post-quantum key exchange, but builds with a C compiler alone"
)]
pub fn tls_config(roots: RootCerts) -> TlsConfig {
    let provider = Arc::new(rustls::crypto::ring::default_provider());
    TlsConfig::builder()
        .unversioned_rustls_crypto_provider(provider)
        .root_certs(roots)
        .build()
}

/// Reads a `Retry-After` header, which holds seconds or a date.
pub(crate) fn parse_retry_after(value: &str) -> Option<Duration> {
    let seconds = match value.trim().parse() {
        Ok(seconds) => seconds,
        Err(_) => DateTimeParser::new()
            .parse_timestamp(value)
            .ok()?
            .duration_since(Timestamp::now())
            .as_secs_f64(),
    };
    Duration::try_from_secs_f64(seconds).ok()
}

/// The API key, if the policy says where one is.
///
/// An error names the setting and not its value, which may be the key put in the wrong place.
pub(crate) fn read_api_key(
    policy: &JudgePolicy,
    dir: &Path,
    environment: &Environment,
) -> Result<Option<String>, Outage> {
    let (source, key) = match (&policy.api_key_file, &policy.api_key_env) {
        (Some(file), _) => {
            let remedy = "let the user who runs the hook read it";
            let bytes = fs::read(dir.join(file)).map_err(|error| {
                Outage::new(format!("api_key_file cannot be read: {error}"), remedy)
            })?;
            ("api_key_file", text::decode(&bytes).into_owned())
        }
        (None, Some(variable)) => (
            "the variable that api_key_env names",
            environment.get(variable).unwrap_or_default().to_owned(),
        ),
        (None, None) => return Ok(None),
    };
    let key = key.trim();
    if key.is_empty() || !key.chars().all(|c| c.is_ascii_graphic()) {
        let amount = if key.is_empty() { "no" } else { "more than a" };
        let remedy = "put the API key there, alone, where the hook can see it";
        return Err(Outage::new(format!("{source} holds {amount} key"), remedy));
    }
    Ok(Some(key.to_owned()))
}

/// The certificates in the PEM file `file`.
fn read_root_certificates(file: &Path) -> Result<RootCerts, Outage> {
    let remedy = "point ca_file at the CA's certificate in PEM form";
    let pem = fs::read(file)
        .map_err(|error| Outage::new(format!("ca_file cannot be read: {error}"), remedy))?;
    let certificates: Vec<_> = ureq::tls::parse_pem(text::decode(&pem).as_bytes())
        .filter_map(|item| match item {
            Ok(PemItem::Certificate(certificate)) => Some(certificate),
            _ => None,
        })
        .collect();
    if certificates.is_empty() {
        return Err(Outage::new("ca_file holds no certificate", remedy));
    }
    Ok(RootCerts::new_with_certs(&certificates))
}

const HIDDEN: &str = "[hidden]";

/// The shortest value of a header or query that is hidden. Shorter ones are settings, and hiding
/// them would only garble messages.
const SHORTEST_SECRET: usize = 6;

/// The strings to hide, the longest first.
#[derive(Default)]
pub(crate) struct Credentials(Vec<String>);

impl Credentials {
    /// `api_key`, and whatever may be a credential in the policy's URLs, headers and body.
    pub fn of(policy: &JudgePolicy, api_key: Option<&str>) -> Self {
        let mut credentials = Self::default();
        credentials.add(api_key.unwrap_or_default());
        for url in policy.url.iter().chain(&policy.proxy) {
            credentials.add_url(url);
        }
        for value in policy.headers.values() {
            credentials.add_possible(value);
        }
        for (name, value) in &policy.body {
            let endings = ["key", "token", "secret"];
            if endings.iter().any(|end| name.ends_with(end)) {
                credentials.add(value.as_str().unwrap_or_default());
            }
        }
        credentials
    }

    /// Adds `secret` as it is, as JSON may escape it, and as a URL encodes it.
    fn add(&mut self, secret: &str) {
        if secret.is_empty() {
            return;
        }
        let encoded = secret
            .replace('+', "%2B")
            .replace('/', "%2F")
            .replace('=', "%3D");
        self.0
            .extend([secret.to_owned(), secret.replace('/', "\\/"), encoded]);
        self.0.sort_by_key(|secret| std::cmp::Reverse(secret.len()));
    }

    /// Adds the words of a value that may or may not be a credential.
    fn add_possible(&mut self, value: &str) {
        for word in value.split(' ') {
            if word.len() >= SHORTEST_SECRET && word != "Bearer" {
                self.add(word);
            }
        }
    }

    /// Adds the login and the query values of `url`.
    fn add_url(&mut self, url: &str) {
        let (address, query) = url.split_once('?').unwrap_or((url, ""));
        let authority = address.split('/').nth(2).unwrap_or_default();
        if let Some((login, _)) = authority.rsplit_once('@') {
            // With no password, the name is the token.
            let (name, password) = login.split_once(':').unwrap_or(("", login));
            self.add_possible(name);
            self.add(password);
        }
        for (_, value) in query.split('&').filter_map(|pair| pair.split_once('=')) {
            self.add_possible(value);
        }
    }

    /// `message` without secrets, on one line of at most `max_chars` characters. Clipping comes
    /// last, as it could cut a secret in two.
    pub fn hide(&self, message: &str, max_chars: usize) -> String {
        static BASIC: LazyLock<Regex> = LazyLock::new(|| {
            Regex::new(r"Basic [A-Za-z0-9+/]+[A-Z0-9][A-Za-z0-9+/]+=*").expect("a valid pattern")
        });

        let mut message = self.0.iter().fold(message.to_owned(), |message, secret| {
            message.replace(secret, HIDDEN)
        });
        // Providers quote a key with its middle masked.
        let is_masked = |word: &str| {
            let mut starts = self.0.iter().filter_map(|it| it.get(..SHORTEST_SECRET + 2));
            word.contains(['*', '…']) && starts.any(|start| word.contains(start))
        };
        let shown = |word| if is_masked(word) { HIDDEN } else { word };
        message = message.split(' ').map(shown).join(" ");
        if message.contains("Basic ") {
            message = BASIC.replace_all(&message, HIDDEN).into_owned();
        }
        text::clip(&mask(&message).split_whitespace().join(" "), max_chars).into_owned()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn retry_after_is_seconds_or_a_date() {
        assert_eq!(parse_retry_after("2"), Some(Duration::from_secs(2)));
        assert!(
            parse_retry_after("Fri, 01 Jan 2100 00:00:00 GMT").unwrap() > Duration::from_secs(3600)
        );
        for past_or_nonsense in ["Thu, 01 Jan 2015 00:00:00 GMT", "-1", "NaN", "soon"] {
            assert_eq!(parse_retry_after(past_or_nonsense), None);
        }
    }

    #[test]
    fn every_spelling_is_hidden_before_the_clip() {
        let mut credentials = Credentials::default();
        credentials.add("sk/12+34");
        credentials.add_url("https://me:pw1@host/v1?code=abcdef&v=1");
        let message = "sk/12+34 sk\\/12+34\nsk%2F12%2B34 pw1 abcdef Basic bWU6cHcx Basic auth 1";
        assert_eq!(
            credentials.hide(message, 99),
            format!("{}Basic auth 1", "[hidden] ".repeat(6))
        );
        assert_eq!(credentials.hide("sk/12+34", 4), "[hid…");
        credentials.add("sk-live-1234567890");
        assert_eq!(
            credentials.hide("key sk-live-12***890 is over", 99),
            "key [hidden] is over"
        );
    }
}
