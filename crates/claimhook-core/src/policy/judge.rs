//! `[judge]` and `[judge.second]`: the model endpoints.
//!
//! Pushers read a policy's errors, so none here quotes a URL or a header's value.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;
use std::path::PathBuf;

use serde::de::Error;
use serde::{Deserialize, Deserializer};
use serde_json::{Map, Value};

use crate::text::CheckedString;

/// The HTTP API that the judge's endpoint speaks.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Api {
    /// OpenAI's chat completions, which many other servers speak too.
    #[default]
    OpenAi,
    /// Ollama's own chat API.
    Ollama,
    /// Anthropic's messages API.
    Anthropic,
}

/// The most that a judge can do to a push, from the least to the most.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Authority {
    /// Its findings are shown and logged, and the push goes on.
    Advise,
    /// Its findings park the push, with no strike.
    Park,
    /// Its findings have the verdicts and strikes of their codes.
    #[default]
    Reject,
}

/// The `[judge]` table: which model to ask, and how to reach it.
#[derive(Debug, Clone, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct JudgePolicy {
    /// The endpoint's URL. Without one, there is no judge.
    #[serde(deserialize_with = "url")]
    pub url: Option<String>,
    /// The name of the model. It is required if `url` is set.
    #[serde(deserialize_with = "model")]
    pub model: Option<String>,
    /// A file that holds the API key.
    pub api_key_file: Option<PathBuf>,
    /// The name of an environment variable that holds the API key.
    #[serde(deserialize_with = "key_variable")]
    pub api_key_env: Option<String>,
    /// The header that carries the bare key, where it is not the API's usual one.
    #[serde(deserialize_with = "key_header")]
    pub api_key_header: Option<String>,
    /// The API that the endpoint speaks.
    pub api: Api,
    /// How long to wait for the judge, in seconds, for the whole push and with retries included.
    #[serde(deserialize_with = "timeout_secs")]
    pub timeout_secs: u64,
    /// The most requests that are in flight at once.
    #[serde(deserialize_with = "parallel")]
    pub parallel: usize,
    /// The model's context window, which a prompt and its reply share.
    #[serde(deserialize_with = "context_tokens")]
    pub context_tokens: usize,
    /// The probability that a "yes" needs in a push of one file, where the endpoint gives one.
    #[serde(deserialize_with = "min_confidence")]
    pub min_confidence: f64,
    /// PEM certificates to trust in place of the bundled roots.
    pub ca_file: Option<PathBuf>,
    /// The URL of a proxy through which to reach the endpoint.
    #[serde(deserialize_with = "url")]
    pub proxy: Option<String>,
    /// Extra HTTP headers for every request.
    #[serde(deserialize_with = "headers")]
    pub headers: BTreeMap<String, String>,
    /// Extra fields that are merged into the JSON of every request.
    #[serde(deserialize_with = "body")]
    pub body: Map<String, Value>,
    /// The most that its findings do. Where it is not set, a second judge has the first one's, and
    /// the first has the default.
    pub authority: Option<Authority>,
    /// The judge that is asked what this one would stop, and whose answer stands.
    pub second: Option<Box<JudgePolicy>>,
}

impl Default for JudgePolicy {
    fn default() -> Self {
        Self {
            url: None,
            model: None,
            api_key_file: None,
            api_key_env: None,
            api_key_header: None,
            api: Api::OpenAi,
            timeout_secs: 60,
            parallel: 8,
            context_tokens: 16_384,
            min_confidence: 0.6,
            ca_file: None,
            proxy: None,
            headers: BTreeMap::new(),
            body: Map::new(),
            authority: None,
            second: None,
        }
    }
}

impl JudgePolicy {
    /// This table, and then that of the second judge if there is one.
    pub fn tables(&self) -> impl Iterator<Item = &Self> {
        std::iter::once(self).chain(self.second.as_deref())
    }

    /// Checks the rules that involve more than one key. The error names the table.
    pub(super) fn validate(&self) -> Result<(), String> {
        if let Some(fault) = self.endpoint_fault() {
            return Err(format!("[judge]: {fault}"));
        }
        let Some(second) = &self.second else {
            return Ok(());
        };
        let fault = if self.url.is_none() {
            Some("there is no first judge; set url and model under [judge]")
        } else if second.url.is_none() {
            Some("url is not set; a second judge needs its own, even on the first one's server")
        } else if second.second.is_some() {
            Some("there can be no third judge; take out [judge.second.second]")
        } else {
            second.endpoint_fault()
        };
        fault.map_or(Ok(()), |fault| Err(format!("[judge.second]: {fault}")))
    }

    fn endpoint_fault(&self) -> Option<&'static str> {
        if self.url.is_some() && self.model.is_none() {
            Some("url is set but model is not; name the model to ask")
        } else if self.api_key_file.is_some() && self.api_key_env.is_some() {
            Some("api_key_file and api_key_env are both set; keep one")
        } else {
            None
        }
    }
}

fn url<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<String>, D::Error> {
    let check = |url: &str| {
        let (scheme, rest) = url.split_once("://").unwrap_or_default();
        let known = ["http", "https"]
            .iter()
            .any(|known| scheme.eq_ignore_ascii_case(known));
        if !known
            || rest.is_empty()
            || rest.starts_with('/')
            || !rest.chars().all(|c| c.is_ascii_graphic())
        {
            return Err(
                "this is not an http or https URL, such as \"http://127.0.0.1:8000/v1\"".to_owned(),
            );
        }
        Ok(())
    };
    deserializer.deserialize_str(CheckedString(check)).map(Some)
}

fn model<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<String>, D::Error> {
    let check = |name: &str| match name.trim() {
        "" => Err("model is blank; name the model to ask".to_owned()),
        _ => Ok(()),
    };
    deserializer.deserialize_str(CheckedString(check)).map(Some)
}

fn key_variable<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<String>, D::Error> {
    let check = |name: &str| {
        if name.is_empty() || !name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_') {
            return Err(
                "api_key_env takes the name of a variable, such as \"OPENAI_API_KEY\", not the key"
                    .to_owned(),
            );
        }
        Ok(())
    };
    deserializer.deserialize_str(CheckedString(check)).map(Some)
}

fn check_header_name(name: &str) -> Result<(), String> {
    if name.is_empty()
        || !name
            .chars()
            .all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c))
    {
        return Err(
            "a header's name has only letters, digits and hyphens, such as \"api-key\"".to_owned(),
        );
    }
    Ok(())
}

fn key_header<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<String>, D::Error> {
    deserializer
        .deserialize_str(CheckedString(check_header_name))
        .map(Some)
}

fn headers<'de, D: Deserializer<'de>>(
    deserializer: D,
) -> Result<BTreeMap<String, String>, D::Error> {
    // Read as any value first, since serde's own type error would quote a secret.
    let Value::Object(table) = Value::deserialize(deserializer)? else {
        return Err(D::Error::custom(
            "headers is a table, such as { X-Team = \"gate\" }",
        ));
    };
    let header = |(name, value): (String, Value)| {
        check_header_name(&name)?;
        match value {
            Value::String(value) if value.chars().all(|c| c == ' ' || c.is_ascii_graphic()) => {
                Ok((name, value))
            }
            _ => Err(format!(
                "the value of the header {name} must be a string of printable ASCII"
            )),
        }
    };
    table
        .into_iter()
        .map(header)
        .collect::<Result<_, String>>()
        .map_err(D::Error::custom)
}

fn body<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Map<String, Value>, D::Error> {
    let body = Map::deserialize(deserializer)?;
    let reserved = ["model", "messages", "system", "stream", "truncate"];
    match reserved.into_iter().find(|&key| body.contains_key(key)) {
        Some(key) => Err(D::Error::custom(format!(
            "claimhook sets `{key}` itself; take it out of body"
        ))),
        None => Ok(body),
    }
}

fn integer_in_range<'de, D: Deserializer<'de>>(
    deserializer: D,
    key: &str,
    range: RangeInclusive<usize>,
) -> Result<usize, D::Error> {
    let value = usize::deserialize(deserializer)?;
    if !range.contains(&value) {
        return Err(D::Error::custom(format!(
            "{key} must be from {} to {}",
            range.start(),
            range.end()
        )));
    }
    Ok(value)
}

fn timeout_secs<'de, D: Deserializer<'de>>(deserializer: D) -> Result<u64, D::Error> {
    integer_in_range(deserializer, "timeout_secs", 1..=86_400).map(|seconds| seconds as u64)
}

fn parallel<'de, D: Deserializer<'de>>(deserializer: D) -> Result<usize, D::Error> {
    integer_in_range(deserializer, "parallel", 1..=256)
}

fn context_tokens<'de, D: Deserializer<'de>>(deserializer: D) -> Result<usize, D::Error> {
    integer_in_range(deserializer, "context_tokens", 4096..=2_000_000)
}

fn min_confidence<'de, D: Deserializer<'de>>(deserializer: D) -> Result<f64, D::Error> {
    let value = f64::deserialize(deserializer)?;
    if !(0.0..1.0).contains(&value) {
        return Err(D::Error::custom(
            "min_confidence must be at least 0 and below 1, such as 0.6",
        ));
    }
    Ok(value)
}
