//! `[judge]` and `[judge.second]`: the models, each behind an endpoint or a program.
//!
//! Pushers read a policy's errors, so none here quotes a URL or a header's value.

use std::collections::BTreeMap;
use std::path::PathBuf;

use itertools::Itertools;
use serde::de::Error;
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::{Map, Value};
use smart_default::SmartDefault;

use crate::finding::Code;

/// The findings that a judge can be allowed to set aside.
pub const EXCUSABLE: [Code; 4] = [
    Code::Unproven,
    Code::NoChangeClaimed,
    Code::TestsWeakened,
    Code::HarnessChanged,
];

/// The coding agents that can serve as the judge and the examiner, by the names of their programs.
pub const JUDGE_AGENTS: [&str; 4] = ["claude", "codex", "gemini", "opencode"];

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
#[derive(Debug, Clone, SmartDefault, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct JudgePolicy {
    /// One of [`JUDGE_AGENTS`]. A judge has this, a `command` or a `url`.
    #[serde(deserialize_with = "agent")]
    pub agent: Option<String>,
    /// A program and its arguments. It reads a question, and prints the answer.
    pub command: Vec<String>,
    /// More paths that the program may read.
    pub readable: Vec<PathBuf>,
    /// More paths that it may write.
    pub writable: Vec<PathBuf>,
    /// The names of more variables that it gets.
    #[serde(deserialize_with = "variable_names")]
    pub pass_env: Vec<String>,
    /// Those of [`EXCUSABLE`] that it may set aside.
    #[serde(deserialize_with = "excuses")]
    pub excuses: Vec<Code>,
    /// The endpoint's URL.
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
    /// What [`Self::timeout_secs`] gives, if it is set.
    #[serde(deserialize_with = "timeout_secs")]
    pub timeout_secs: Option<u64>,
    /// What [`Self::parallel`] gives, if it is set.
    #[serde(deserialize_with = "parallel")]
    pub parallel: Option<usize>,
    /// What [`Self::context_tokens`] gives, if it is set.
    #[serde(deserialize_with = "context_tokens")]
    pub context_tokens: Option<usize>,
    /// The probability that a "yes" needs in a push of one file, where the endpoint gives one.
    #[serde(deserialize_with = "min_confidence")]
    #[default(0.6)]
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

impl JudgePolicy {
    /// What to call the judge, or `None` if there is none.
    pub fn name(&self) -> Option<String> {
        let program = self.agent.as_ref().or(self.command.first());
        match (program, &self.model) {
            (Some(program), Some(model)) => Some(format!("{program}, with {model}")),
            _ => program
                .or(self.url.as_ref().and(self.model.as_ref()))
                .cloned(),
        }
    }

    /// Whether the judge is a program, and no endpoint.
    pub fn is_program(&self) -> bool {
        self.agent.is_some() || !self.command.is_empty()
    }

    /// How long to wait for the judge, for the whole push and with retries included.
    pub fn timeout_secs(&self) -> u64 {
        (self.timeout_secs).unwrap_or(if self.is_program() { 600 } else { 60 })
    }

    /// The most questions that are asked at once.
    pub fn parallel(&self) -> usize {
        (self.parallel).unwrap_or(if self.is_program() { 4 } else { 8 })
    }

    /// The model's context window, which a prompt and its reply share.
    pub fn context_tokens(&self) -> usize {
        (self.context_tokens).unwrap_or(if self.agent.is_some() {
            128_000
        } else {
            16_384
        })
    }

    /// Writes all that pushers are told of the judge: what it may excuse.
    pub(super) fn serialize_rules<S: serde::Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        BTreeMap::from([("excuses", &self.excuses)]).serialize(to)
    }

    /// This table, and then that of the second judge if there is one.
    pub fn tables(&self) -> impl Iterator<Item = &Self> {
        std::iter::once(self).chain(self.second.as_deref())
    }

    /// Checks the rules that involve more than one key. The error names the table.
    pub(super) fn validate(&self) -> Result<(), String> {
        if let Some(fault) = self.fault() {
            return Err(format!("[judge]: {fault}"));
        }
        let Some(second) = &self.second else {
            return Ok(());
        };
        let fault = if self.name().is_none() {
            Some("there is no first judge; set agent, command or url under [judge]")
        } else if second.url.is_none() && !second.is_program() {
            Some("url is not set; a second judge needs its own, or an agent or a command")
        } else if !second.excuses.is_empty() {
            Some("excuses belongs under [judge]; the second judge is then the one that is asked")
        } else if second.second.is_some() {
            Some("there can be no third judge; take out [judge.second.second]")
        } else {
            second.fault()
        };
        fault.map_or(Ok(()), |fault| Err(format!("[judge.second]: {fault}")))
    }

    fn fault(&self) -> Option<&'static str> {
        let kinds = [
            self.url.is_some(),
            self.agent.is_some(),
            !self.command.is_empty(),
        ];
        if kinds.iter().filter(|&&is_set| is_set).count() > 1 {
            Some("only one of url, agent and command can be set; take the others out")
        } else if self.url.is_some() && self.model.is_none() {
            Some("url is set but model is not; name the model to ask")
        } else if self.api_key_file.is_some() && self.api_key_env.is_some() {
            Some("api_key_file and api_key_env are both set; keep one")
        } else {
            None
        }
    }
}

/// Reads a value, and fails with `fault` unless it `is_valid`.
fn read_valid<'de, D: Deserializer<'de>, T: Deserialize<'de>>(
    from: D,
    is_valid: impl Fn(&T) -> bool,
    fault: &str,
) -> Result<T, D::Error> {
    let value = Some(T::deserialize(from)?).filter(is_valid);
    value.ok_or_else(|| D::Error::custom(fault))
}

fn url<'de, D: Deserializer<'de>>(from: D) -> Result<Option<String>, D::Error> {
    let is_url = |url: &String| {
        let (scheme, rest) = url.split_once("://").unwrap_or_default();
        matches!(scheme.to_ascii_lowercase().as_str(), "http" | "https")
            && rest.starts_with(|c| c != '/')
            && rest.chars().all(|c| c.is_ascii_graphic())
    };
    let fault = "this is not an http or https URL, such as \"http://127.0.0.1:8000/v1\"";
    read_valid(from, is_url, fault).map(Some)
}

pub(super) fn agent<'de, D: Deserializer<'de>>(from: D) -> Result<Option<String>, D::Error> {
    let name = String::deserialize(from)?.trim().to_lowercase();
    let name = name.strip_suffix("-code").unwrap_or(&name);
    if !JUDGE_AGENTS.contains(&name) {
        let known = JUDGE_AGENTS.join(", ");
        let fault = format!("agent is one of {known}; for another program, set command");
        return Err(D::Error::custom(fault));
    }
    Ok(Some(name.to_owned()))
}

fn excuses<'de, D: Deserializer<'de>>(from: D) -> Result<Vec<Code>, D::Error> {
    let fault = format!("excuses can list only {}", EXCUSABLE.iter().join(", "));
    let are_excusable = |codes: &Vec<Code>| codes.iter().all(|code| EXCUSABLE.contains(code));
    read_valid(from, are_excusable, &fault)
}

pub(super) fn variable_names<'de, D: Deserializer<'de>>(from: D) -> Result<Vec<String>, D::Error> {
    let fault = "pass_env takes the names of variables, and no values";
    let are_names = |names: &Vec<String>| names.iter().all(|name| is_variable_name(name));
    read_valid(from, are_names, fault)
}

pub(super) fn model<'de, D: Deserializer<'de>>(from: D) -> Result<Option<String>, D::Error> {
    let fault = "model is blank; name the model to ask";
    read_valid(from, |name: &String| !name.trim().is_empty(), fault).map(Some)
}

fn key_variable<'de, D: Deserializer<'de>>(from: D) -> Result<Option<String>, D::Error> {
    let fault = "api_key_env takes the name of a variable, such as \"OPENAI_API_KEY\", not the key";
    read_valid(from, |name: &String| is_variable_name(name), fault).map(Some)
}

pub(super) fn is_variable_name(name: &str) -> bool {
    !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
}

const BAD_HEADER_NAME: &str =
    "a header's name has only letters, digits and hyphens, such as \"api-key\"";

fn is_header_name(name: &str) -> bool {
    let is_allowed = |c: char| c.is_ascii_alphanumeric() || "-_.".contains(c);
    !name.is_empty() && name.chars().all(is_allowed)
}

fn key_header<'de, D: Deserializer<'de>>(from: D) -> Result<Option<String>, D::Error> {
    read_valid(from, |name: &String| is_header_name(name), BAD_HEADER_NAME).map(Some)
}

fn headers<'de, D: Deserializer<'de>>(from: D) -> Result<BTreeMap<String, String>, D::Error> {
    // Read as any value first, since serde's own type error would quote a secret.
    let Value::Object(table) = Value::deserialize(from)? else {
        return Err(D::Error::custom(
            "headers is a table, such as { X-Team = \"gate\" }",
        ));
    };
    let is_printable = |c: char| c == ' ' || c.is_ascii_graphic();
    let header = |(name, value): (String, Value)| match value {
        _ if !is_header_name(&name) => Err(D::Error::custom(BAD_HEADER_NAME)),
        Value::String(value) if value.chars().all(is_printable) => Ok((name, value)),
        _ => Err(D::Error::custom(format!(
            "the value of the header {name} must be a string of printable ASCII"
        ))),
    };
    table.into_iter().map(header).collect()
}

fn body<'de, D: Deserializer<'de>>(from: D) -> Result<Map<String, Value>, D::Error> {
    let body = Map::deserialize(from)?;
    let reserved = ["model", "messages", "system", "stream", "truncate"];
    if let Some(key) = reserved.into_iter().find(|&key| body.contains_key(key)) {
        let fault = format!("claimhook sets `{key}` itself; take it out of body");
        return Err(D::Error::custom(fault));
    }
    Ok(body)
}

fn timeout_secs<'de, D: Deserializer<'de>>(from: D) -> Result<Option<u64>, D::Error> {
    let fault = "timeout_secs must be from 1 to 86400";
    let seconds: usize = read_valid(from, |it| (1..=86_400).contains(it), fault)?;
    Ok(Some(seconds as u64))
}

fn parallel<'de, D: Deserializer<'de>>(from: D) -> Result<Option<usize>, D::Error> {
    let fault = "parallel must be from 1 to 256";
    read_valid(from, |it| (1..=256).contains(it), fault).map(Some)
}

fn context_tokens<'de, D: Deserializer<'de>>(from: D) -> Result<Option<usize>, D::Error> {
    let fault = "context_tokens must be from 4096 to 2000000";
    read_valid(from, |it| (4096..=2_000_000).contains(it), fault).map(Some)
}

fn min_confidence<'de, D: Deserializer<'de>>(from: D) -> Result<f64, D::Error> {
    let fault = "min_confidence must be at least 0 and below 1, such as 0.6";
    read_valid(from, |it| (0.0..1.0).contains(it), fault)
}

#[cfg(test)]
mod tests {
    use crate::policy::Policy;

    #[test]
    fn an_error_names_its_line_and_quotes_no_secret() {
        for (line, expected) in [
            ("url = 'localhost:8000/s3cret'", "not an http or https URL"),
            (
                "proxy = 'socks5://me:s3cret@proxy'",
                "not an http or https URL",
            ),
            ("model = ' '", "model is blank"),
            ("api_key_env = 'sk-s3cret'", "not the key"),
            ("api_key_header = 'api-key: s3cret'", "a header's name"),
            ("headers = 'X-Key: s3cret'", "headers is a table"),
            ("headers = { X-Key = \"s3cret\\n\" }", "printable ASCII"),
            ("body = { stream = true }", "sets `stream` itself"),
            ("authority = 'warn'", "`advise`, `park`, `reject`"),
            (
                "second.url = 'localhost/s3cret'",
                "not an http or https URL",
            ),
            ("agent = 'aider'", "for another program, set command"),
            ("excuses = ['VERIFY_FAILED']", "can list only UNPROVEN"),
            ("pass_env = ['KEY=s3cret']", "no values"),
            ("min_confidence = 97", "below 1"),
            ("parallel = 0", "from 1 to 256"),
            ("timeout_secs = 0", "from 1 to 86400"),
            ("context_tokens = 512", "from 4096"),
        ] {
            let error = Policy::parse(format!("[judge]\n{line}").as_bytes())
                .unwrap_err()
                .to_string();
            assert!(
                error.starts_with("line 2: ")
                    && error.contains(expected)
                    && !error.contains("s3cret"),
                "{error}"
            );
        }
    }

    #[test]
    fn the_body_takes_nested_tables() {
        let policy =
            Policy::parse(b"[judge.body]\nchat_template_kwargs.enable_thinking = false").unwrap();
        assert_eq!(
            policy.judge.body["chat_template_kwargs"]["enable_thinking"],
            false
        );
    }

    #[test]
    fn a_second_judge_is_whole_and_follows_a_first() {
        let endpoint = "url = 'http://judge.test'\nmodel = 'm'";
        let third = format!("{endpoint}\n[judge.second.second]\n{endpoint}");
        for (first, second, expected) in [
            ("", endpoint, "there is no first judge"),
            (endpoint, "model = 'larger'", "url is not set"),
            (
                endpoint,
                "url = 'http://judge.test'",
                "url is set but model",
            ),
            (endpoint, &third, "there can be no third judge"),
        ] {
            let policy = format!("[judge]\n{first}\n[judge.second]\n{second}");
            let error = Policy::parse(policy.as_bytes()).unwrap_err().to_string();
            assert!(
                error.starts_with(&format!("[judge.second]: {expected}")),
                "{error}"
            );
        }
    }
}
