//! HTTP to the endpoint.
//!
//! The proxy and the root certificates come from the policy alone, because a local push hands the
//! pusher's environment to the hook.

use std::fs;
use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

use claimhook_core::operation::Environment;
use claimhook_core::policy::JudgePolicy;
use claimhook_core::text;
use jiff::Timestamp;
use jiff::fmt::rfc2822::DateTimeParser;
use serde_json::Value;
use ureq::http::{HeaderMap, HeaderName, HeaderValue, Request, Uri};
use ureq::tls::{PemItem, RootCerts, TlsConfig};
use ureq::{Agent, AsSendBody, Proxy};

use super::credentials::Credentials;
use super::request;
use crate::answer::Outage;

const MAX_REPLY_BYTES: u64 = 16 << 20;

/// An HTTP client with the address and credentials of one endpoint.
pub struct Connection {
    agent: Agent,
    /// Where prompts are posted.
    pub url: Uri,
    headers: HeaderMap,
    /// The credentials to hide in whatever comes back.
    pub credentials: Credentials,
}

/// A response of any status.
pub struct HttpResponse {
    pub status: u16,
    /// How long the server asks its clients to wait.
    pub retry_after: Option<Duration>,
    pub body: String,
}

impl Connection {
    /// Reads the key and the certificates, from paths that start at `dir`. It sends nothing.
    pub fn open(
        policy: &JudgePolicy,
        dir: &Path,
        environment: &Environment,
    ) -> Result<Self, Outage> {
        let url = request::chat_url(policy).ok_or_else(|| invalid_setting("url"))?;
        let key = read_api_key(policy, dir, environment)?;
        Ok(Self {
            credentials: Credentials::of(policy, key.as_deref()),
            headers: header_map(policy, &url, key)?,
            agent: http_client(policy, dir)?,
            url,
        })
    }

    /// Posts `body` to the endpoint.
    pub fn post(&self, body: &Value, deadline: Instant) -> Result<HttpResponse, ureq::Error> {
        self.send(Request::post(&self.url).body(body.to_string())?, deadline)
    }

    /// Gets `url` with the endpoint's headers.
    pub fn get(&self, url: &str, deadline: Instant) -> Result<HttpResponse, ureq::Error> {
        self.send(Request::get(url).body(())?, deadline)
    }

    fn send(
        &self,
        mut request: Request<impl AsSendBody>,
        deadline: Instant,
    ) -> Result<HttpResponse, ureq::Error> {
        let time_left = deadline
            .checked_duration_since(Instant::now())
            .ok_or(ureq::Error::Timeout(ureq::Timeout::Global))?;
        request.headers_mut().clone_from(&self.headers);
        let mut response = self.agent.run(
            self.agent
                .configure_request(request)
                .timeout_global(Some(time_left))
                .build(),
        )?;
        let bytes = response
            .body_mut()
            .with_config()
            .limit(MAX_REPLY_BYTES)
            .read_to_vec()?;
        Ok(HttpResponse {
            status: response.status().as_u16(),
            retry_after: response
                .headers()
                .get("retry-after")
                .and_then(|value| parse_retry_after(value.to_str().ok()?)),
            body: text::decode(&bytes).into_owned(),
        })
    }
}

fn invalid_setting(what: &str) -> Outage {
    Outage::new(
        format!("{what} is not valid"),
        "correct it under [judge] in the policy",
    )
}

/// The provider's headers, and then the policy's own, which replace those of the same name.
fn header_map(policy: &JudgePolicy, url: &Uri, key: Option<String>) -> Result<HeaderMap, Outage> {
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

fn http_client(policy: &JudgePolicy, dir: &Path) -> Result<Agent, Outage> {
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
pub fn is_certificate_error(error: &ureq::Error) -> bool {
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

/// TLS settings that trust `roots`.
#[allow(
    deprecated,
    reason = "ring lacks post-quantum key exchange, but builds with a C compiler alone"
)]
fn tls_config(roots: RootCerts) -> TlsConfig {
    let provider = Arc::new(rustls::crypto::ring::default_provider());
    TlsConfig::builder()
        .unversioned_rustls_crypto_provider(provider)
        .root_certs(roots)
        .build()
}

/// Reads a `Retry-After` header, which holds seconds or a date.
fn parse_retry_after(value: &str) -> Option<Duration> {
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
fn read_api_key(
    policy: &JudgePolicy,
    dir: &Path,
    environment: &Environment,
) -> Result<Option<String>, Outage> {
    let (source, key) = match (&policy.api_key_file, &policy.api_key_env) {
        (Some(file), _) => {
            let bytes = fs::read(dir.join(file)).map_err(|error| {
                Outage::new(
                    format!("api_key_file cannot be read: {error}"),
                    "let the user who runs the hook read it",
                )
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
        let fault = if key.is_empty() {
            "holds no key"
        } else {
            "holds more than a key"
        };
        return Err(Outage::new(
            format!("{source} {fault}"),
            "put the API key there, alone, where the hook can see it",
        ));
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
}
