//! Writes a gate's policy: the annotated example, with the operator's choices filled in.

use std::fs;
use std::path::{Path, PathBuf};

use claimhook_core::error::{Error, Result};
use claimhook_core::operation::Reporter;
use claimhook_core::policy::Policy;
use claimhook_core::test_command::report_of;
use claimhook_core::text::decode;
use claimhook_git::{Repo, write_atomically};
use toml_edit::{DocumentMut, Value};

use super::shims::replace_file;
use crate::host::Host;
use crate::policy_file::{policy_path, read_policy};

const TEMPLATE: &str = include_str!("../../../../examples/claimhook.toml");

/// What goes into a new policy. A policy that exists can gain only `verify`.
#[derive(Debug, Clone, Default)]
pub struct PolicyChoices {
    /// The base URL of an OpenAI-compatible endpoint for the judge.
    pub judge_url: Option<String>,
    /// The model to ask at that endpoint.
    pub judge_model: Option<String>,
    /// The pushers to whom no rule applies.
    pub operators: Vec<String>,
    /// The variable in which the host names the pusher, in place of the host's usual one.
    pub pusher_env: Option<String>,
    /// The command that proves work, with `require_proof`.
    pub verify: Option<VerifyChoice>,
}

impl PolicyChoices {
    /// Whether `policy` already has all that is chosen here.
    fn are_met_by(&self, policy: &Policy) -> bool {
        let is_met =
            |chosen: &Option<String>, set: &Option<String>| chosen.is_none() || chosen == set;
        let command = self.verify.as_ref().map(|it| it.command.clone());
        is_met(&self.judge_url, &policy.judge.url)
            && is_met(&self.judge_model, &policy.judge.model)
            && is_met(&self.pusher_env, &policy.pusher_env)
            && is_met(&command, &policy.verify.command)
            && self.operators.iter().all(|name| policy.is_operator(name))
    }
}

/// The command with which a gate is to prove work.
#[derive(Debug, Clone)]
pub struct VerifyChoice {
    /// The value of `verify.command`.
    pub command: String,
    /// The value of `verify.readable`, if the policy has none.
    pub readable: Vec<PathBuf>,
}

impl VerifyChoice {
    /// A choice of `command`, which must not be blank, with nothing readable.
    pub fn new(command: String) -> Result<Self> {
        if command.trim().is_empty() {
            return Err(Error::usage("the verify command is blank")
                .with_hint("Give the project's test command, such as 'npm test'."));
        }
        Ok(Self {
            command,
            readable: Vec::new(),
        })
    }
}

/// Writes the policy of `repo` if it has none. Otherwise it warns of choices that were not applied.
pub(crate) fn write_policy(
    repo: &Repo,
    host: Host,
    choices: &PolicyChoices,
    reporter: &dyn Reporter,
) -> Result {
    let path = policy_path(repo);
    if !path.exists() {
        replace_file(&path, &first_policy(repo, host, choices)?, 0o644)?;
    }
    if let Some(verify) = &choices.verify {
        add_verify(&path, verify)?;
    }
    if !choices.are_met_by(&read_policy(&path)?) {
        reporter.warning(&format!(
            "{} exists and is kept, so the options were not applied: edit it instead",
            path.display()
        ));
    }
    Ok(())
}

fn first_policy(repo: &Repo, host: Host, choices: &PolicyChoices) -> Result<String> {
    // A key of no table goes to the top of a document, and the introduction must stay above it.
    let (introduction, keys) = TEMPLATE.split_once("\n\n").unwrap_or_default();
    let mut document: DocumentMut = keys.parse().map_err(Error::cannot("read the template"))?;
    if !choices.operators.is_empty() {
        document["operators"] = Value::from_iter(&choices.operators).into();
    }
    if let Some(name) = (choices.pusher_env.as_deref()).or(host.pusher_variable(repo)?) {
        document["pusher_env"] = name.into();
    }
    for (key, value) in [("url", &choices.judge_url), ("model", &choices.judge_model)] {
        if let Some(value) = value {
            document["judge"][key] = value.into();
        }
    }
    let policy = format!("{introduction}\n\n{document}");
    Policy::parse(policy.as_bytes())
        .map_err(|cause| Error::usage(format!("those options make a bad policy: {cause}")))?;
    Ok(policy)
}

/// Sets the command, any report that it names, and `require_proof` in the policy at `path`, unless
/// that has a command. Its comments and other keys stay.
fn add_verify(path: &Path, choice: &VerifyChoice) -> Result {
    let verify = read_policy(path)?.verify;
    if verify.command.is_some() {
        return Ok(());
    }
    let edit = || -> std::io::Result<()> {
        let text = decode(&fs::read(path)?).into_owned();
        let mut document: DocumentMut = text.parse().map_err(std::io::Error::other)?;
        let table = document["verify"].or_insert(toml_edit::table());
        table["command"] = (&choice.command).into();
        if let Some(report) = report_of(&choice.command) {
            table["report"] = report.into();
        }
        table["require_proof"] = true.into();
        if verify.readable.is_empty() && !choice.readable.is_empty() {
            let paths = choice.readable.iter().filter_map(|it| it.to_str());
            table["readable"] = Value::from_iter(paths).into();
        }
        // The library writes every line end as Unix does.
        let line_end = if text.contains("\r\n") { "\r\n" } else { "\n" };
        let edited = Vec::from_iter(document.to_string().lines()).join(line_end) + line_end;
        write_atomically(&path.canonicalize()?, edited.as_bytes())
    };
    edit().map_err(Error::cannot(format_args!("edit {}", path.display())))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_annotated_policy_shows_the_defaults() {
        let examples = [
            "pusher_env",
            "command",
            "report",
            "url",
            "model",
            "api_key_file",
            "authority",
        ];
        let is_default = |line: &&str| {
            let key = line.split(' ').nth(1).unwrap_or_default();
            line.starts_with(&format!("# {key} =")) && !examples.contains(&key)
        };
        let lines: Vec<&str> = TEMPLATE
            .lines()
            .map(|line| Some(line).filter(is_default).map_or(line, |it| &it[2..]))
            .collect();
        assert!(lines.iter().any(|line| line.starts_with("strikes = ")));
        let shown = Policy::parse(lines.join("\n").as_bytes()).unwrap();
        let default = Policy::default();
        assert_eq!(serde_json::json!(shown), serde_json::json!(default));
        assert_eq!(
            format!("{:?}", (shown.judge, shown.notify)),
            format!("{:?}", (default.judge, default.notify))
        );
    }
}
