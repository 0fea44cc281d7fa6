//! Writes a new gate's policy: the annotated example, with the operator's choices filled in.

use claimhook_core::error::{Error, Result};
use claimhook_core::policy::Policy;
use claimhook_core::reporter::Reporter;
use claimhook_git::Repo;

use super::files::replace_file;
use super::policy_text::{is_about, setting_line};
use super::verify_table::{VerifyChoice, add_verify};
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

/// Writes the policy of `repo` if it has none. Otherwise it warns of choices that were not applied.
pub fn write_policy(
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
    let operators = (!choices.operators.is_empty()).then(|| choices.operators.clone());
    let pusher_env = choices
        .pusher_env
        .as_deref()
        .or(host.pusher_variable(repo)?);
    let values = [
        ("operators", operators.map(toml::Value::from)),
        ("pusher_env", pusher_env.map(toml::Value::from)),
        ("url", choices.judge_url.as_deref().map(toml::Value::from)),
        (
            "model",
            choices.judge_model.as_deref().map(toml::Value::from),
        ),
    ];
    let policy: String = TEMPLATE
        .lines()
        .map(|line| fill_in(line, &values))
        .collect();
    Policy::parse(policy.as_bytes())
        .map_err(|cause| Error::usage(format!("those options make a bad policy: {cause}")))?;
    Ok(policy)
}

/// A `line` of the template, set to the value that `values` has for its key. Its comment stays.
fn fill_in(line: &str, values: &[(&str, Option<toml::Value>)]) -> String {
    match values.iter().find(|(key, _)| is_about(line, key)) {
        Some((key, Some(value))) => setting_line(key, value, line) + "\n",
        _ => format!("{line}\n"),
    }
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
            is_about(line, key) && !examples.contains(&key)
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
