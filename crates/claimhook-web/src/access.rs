//! Decides who is let in: by the token or its cookie, by `Host` and `Origin`, and by a proxy's word.

use std::net::{IpAddr, Ipv4Addr, SocketAddr};
use std::path::Path;

use axum::http::header::{AUTHORIZATION, COOKIE, HOST, ORIGIN};
use axum::http::uri::Authority;
use axum::http::{HeaderMap, HeaderName, StatusCode, Uri};
use claimhook_core::error::{Error, Result};
use claimhook_core::text::decode;
use subtle::ConstantTimeEq;

/// The fewest characters of a token that is read from a file.
const MIN_TOKEN_CHARS: usize = 32;

/// What a proxy in front of the server does. The default is no proxy.
#[derive(Debug, Default)]
pub struct ProxySettings {
    /// The URL at which people reach it, such as `https://review.example.com`.
    pub public_url: Option<String>,
    /// The header in which it names the person. Only a repository's `operators` then see that repository.
    pub operator_header: Option<String>,
}

/// The secrets of one run of the server, and the names under which it answers.
pub struct Access {
    address: SocketAddr,
    token: String,
    /// The value of the cookie for which the token is exchanged.
    session: String,
    /// What each form carries, and what no page of another site can know.
    pub form_token: String,
    /// The scheme and the authority of the public URL.
    public: Option<(String, Authority)>,
    operator_header: Option<HeaderName>,
}

/// What is to be done with a request.
pub(crate) enum Admission {
    /// Answer it, for the operator that a proxy has named, if any.
    Enter(Option<String>),
    /// Set this cookie, and send the browser to the same page without the token.
    Exchange { cookie: String, location: String },
    /// Refuse it, and say what the visitor can do about that. The advice holds nothing of the request's.
    Refuse(StatusCode, &'static str),
}

impl Access {
    /// Makes the secrets for a server at `address`.
    pub fn new(
        address: SocketAddr,
        token_file: Option<&Path>,
        proxy: &ProxySettings,
    ) -> Result<Self> {
        let parse_header = |name: &str| {
            HeaderName::try_from(name).map_err(|_| {
                Error::usage(format!("{name} is not the name of a header"))
                    .with_hint("Give one such as X-Forwarded-User.")
            })
        };
        let (url, header) = (
            proxy.public_url.as_deref(),
            proxy.operator_header.as_deref(),
        );
        Ok(Self {
            address,
            token: token_file.map_or_else(new_secret, read_token)?,
            session: new_secret()?,
            form_token: new_secret()?,
            public: url.map(parse_public_url).transpose()?,
            operator_header: header.map(parse_header).transpose()?,
        })
    }

    /// The URL that lets a browser in. Behind a proxy that names people, only the proxy has the token.
    pub(crate) fn start_url(&self) -> String {
        let mut address = self.address;
        if address.ip().is_unspecified() {
            address.set_ip(Ipv4Addr::LOCALHOST.into());
        }
        let start = match &self.public {
            Some((scheme, authority)) => format!("{scheme}://{authority}/"),
            None => format!("http://{address}/"),
        };
        match self.operator_header {
            Some(_) => start,
            None => format!("{start}?token={}", self.token),
        }
    }

    /// Decides on a request for `uri` with these `headers`.
    pub(crate) fn admit(&self, uri: &Uri, headers: &HeaderMap) -> Admission {
        if let Err(advice) = self.check_host_and_origin(headers) {
            return Admission::Refuse(StatusCode::FORBIDDEN, advice);
        }
        if let Some(name) = &self.operator_header {
            // A cookie would let anyone whom the proxy has logged in go round it, under any name.
            if !self.has_bearer_token(headers) {
                return Admission::Refuse(
                    StatusCode::UNAUTHORIZED,
                    "Come through the proxy, which must send the token as `Authorization: Bearer TOKEN`.",
                );
            }
            return match only_value(headers, name) {
                None | Some("") => Admission::Refuse(
                    StatusCode::FORBIDDEN,
                    "The proxy did not say who you are. It must set the header of --operator-header, once.",
                ),
                Some(operator) => Admission::Enter(Some(operator.to_owned())),
            };
        }
        let has_credentials = self.has_cookie(headers) || self.has_bearer_token(headers);
        let query = form_urlencoded::parse(uri.query().unwrap_or_default().as_bytes());
        let (tokens, others): (Vec<_>, Vec<_>) = query.partition(|(key, _)| key == "token");
        if let Some((_, token)) = tokens.first()
            && (has_credentials || is_same_secret(token, &self.token))
        {
            let query = form_urlencoded::Serializer::new(String::new())
                .extend_pairs(others)
                .finish();
            let separator = if query.is_empty() { "" } else { "?" };
            // A path that starts with two slashes would name another site.
            let path = uri.path().trim_start_matches(['/', '\\']);
            return Admission::Exchange {
                cookie: self.cookie(),
                location: format!("/{path}{separator}{query}"),
            };
        }
        if !has_credentials {
            return Admission::Refuse(
                StatusCode::UNAUTHORIZED,
                "Open the whole URL that `claimhook serve` printed, with its token. Each start has a new one. \
                 This request changed nothing.",
            );
        }
        Admission::Enter(None)
    }

    /// Whether a form that was sent with `form_token` came from one of our pages.
    pub(crate) fn is_own_form(&self, form_token: &str) -> bool {
        is_same_secret(form_token, &self.form_token)
    }

    fn check_host_and_origin(&self, headers: &HeaderMap) -> std::result::Result<(), &'static str> {
        let host = only_value(headers, &HOST).filter(|host| self.is_own_host(host));
        let host = host.ok_or("This server does not answer to that name. Use localhost or its address, or start it with --public-url.")?;
        let mut own_origins = vec![format!("http://{host}")];
        own_origins.extend((self.public.iter()).map(|(scheme, name)| format!("{scheme}://{name}")));
        let is_own = |origin: &str| {
            own_origins
                .iter()
                .any(|own| own.eq_ignore_ascii_case(origin))
        };
        if headers.contains_key(ORIGIN) && !only_value(headers, &ORIGIN).is_some_and(is_own) {
            return Err(
                "This request came from another site's page. Behind a proxy, give --public-url.",
            );
        }
        Ok(())
    }

    /// Whether `host` is a name that no other site can have pointed here. Any port will do, since a
    /// tunnel may have its own.
    fn is_own_host(&self, host: &str) -> bool {
        let Ok(authority) = host.parse::<Authority>() else {
            return false;
        };
        let name = authority.host();
        let is_own_address = |ip: IpAddr| ip.is_loopback() || !self.address.ip().is_loopback();
        name.eq_ignore_ascii_case("localhost")
            || name
                .trim_matches(['[', ']'])
                .parse()
                .is_ok_and(is_own_address)
            || (self.public.iter()).any(|(_, public)| public.host().eq_ignore_ascii_case(name))
    }

    /// The cookie's name has the port, since browsers share cookies among the ports of a host.
    fn cookie_name(&self) -> String {
        format!("claimhook-{}", self.address.port())
    }

    fn cookie(&self) -> String {
        let is_secure = self.public.iter().any(|(scheme, _)| scheme == "https");
        let secure = if is_secure { "; Secure" } else { "" };
        format!(
            "{}={}; Path=/; HttpOnly; SameSite=Lax{secure}",
            self.cookie_name(),
            self.session
        )
    }

    fn has_cookie(&self, headers: &HeaderMap) -> bool {
        let own_name = self.cookie_name();
        headers.get_all(COOKIE).iter().any(|line| {
            let line = String::from_utf8_lossy(line.as_bytes());
            let mut cookies = line.split(';').filter_map(|it| it.trim().split_once('='));
            cookies.any(|(name, value)| name == own_name && is_same_secret(value, &self.session))
        })
    }

    fn has_bearer_token(&self, headers: &HeaderMap) -> bool {
        let token = only_value(headers, &AUTHORIZATION).and_then(|it| it.strip_prefix("Bearer "));
        token.is_some_and(|token| is_same_secret(token, &self.token))
    }
}

/// The value of the header `name`, if there is just one and it is text.
fn only_value<'h>(headers: &'h HeaderMap, name: &HeaderName) -> Option<&'h str> {
    let mut values = headers.get_all(name).iter();
    let value = values.next().filter(|_| values.next().is_none())?;
    str::from_utf8(value.as_bytes()).ok()
}

fn is_same_secret(given: &str, secret: &str) -> bool {
    given.as_bytes().ct_eq(secret.as_bytes()).into()
}

pub(crate) fn new_secret() -> Result<String> {
    let mut bytes = [0; 24];
    getrandom::fill(&mut bytes).map_err(Error::cannot("make a token"))?;
    Ok(hex::encode(bytes))
}

fn read_token(path: &Path) -> Result<String> {
    let unusable = |cause: &dyn std::fmt::Display| {
        Error::usage(format!(
            "cannot take a token from {}: {cause}",
            path.display()
        ))
        .with_hint("Make one with `openssl rand -hex 24`, in a file that only you can read.")
    };
    let bytes = std::fs::read(path).map_err(|cause| unusable(&cause))?;
    let token = decode(&bytes).trim().to_owned();
    let is_plain = |c: char| c.is_ascii_alphanumeric() || matches!(c, '-' | '_');
    if token.len() < MIN_TOKEN_CHARS || !token.chars().all(is_plain) {
        return Err(unusable(&format_args!(
            "it needs {MIN_TOKEN_CHARS} or more letters and digits, and nothing else"
        )));
    }
    Ok(token)
}

fn parse_public_url(url: &str) -> Result<(String, Authority)> {
    let parse = || {
        let uri: Uri = url.parse().ok().filter(|it: &Uri| it.path() == "/")?;
        let (scheme, authority) = (uri.scheme_str()?, uri.authority()?);
        // A browser leaves the usual port out of an origin.
        let authority = match (scheme, authority.port_u16()) {
            ("http", Some(80)) | ("https", Some(443)) => authority.host().parse().ok()?,
            ("http" | "https", _) => authority.clone(),
            _ => return None,
        };
        Some((scheme.to_owned(), authority))
    };
    parse().ok_or_else(|| {
        Error::usage(format!("{url} is not an http or https URL with no path")).with_hint(
            "Give the pages a host name of their own, such as https://review.example.com.",
        )
    })
}
