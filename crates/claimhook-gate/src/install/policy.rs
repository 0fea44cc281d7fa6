//! Writes a gate's policy: the annotated example, with the operator's choices filled in.

use std::fs;
use std::path::Path;

use claimhook_core::error::{Error, Result};
use claimhook_core::finding::Code;
use claimhook_core::policy::{ExaminerPolicy, JudgePolicy, Policy};
use claimhook_git::Repo;
use toml_edit::Value;

use super::shims::replace_file;
use crate::host::Host;
use crate::policy_file::{
    KeyChange, differing, edit_policy, examiner_changes, policy_path, read_policy, with_changes,
};

const TEMPLATE: &str = include_str!("../../../../examples/claimhook.toml");

/// The keys that flags set in a policy.
#[derive(Debug, Clone, Default)]
pub struct PolicyChoices {
    /// The coding agent that is to be the judge.
    pub judge_agent: Option<String>,
    /// The base URL of an OpenAI-compatible endpoint for the judge.
    pub judge_url: Option<String>,
    /// The model that the judge is to use.
    pub judge_model: Option<String>,
    /// Whether there is to be no examiner. Otherwise `judge_agent` is that too.
    pub no_examiner: bool,
    /// Pushers to add to those to whom no rule applies.
    pub operators: Vec<String>,
    /// The variable in which the host names the pusher, in place of the host's usual one.
    pub pusher_env: Option<String>,
}

impl PolicyChoices {
    /// The keys that these choices are about, as they would be in `policy` with them.
    fn keys_over(&self, policy: &Policy) -> [KeyChange; 10] {
        let text = |chosen: &Option<String>, set: &Option<String>| {
            chosen.as_ref().or(set.as_ref()).map(Value::from)
        };
        // A new judge gets none of the old one's keys, and must earn its own excuses.
        let is_new = |chosen: &Option<String>, set| chosen.is_some() && chosen != set;
        let (old, none) = (&policy.judge, JudgePolicy::default());
        let is_new_judge = is_new(&self.judge_agent, &old.agent)
            || is_new(&self.judge_url, &old.url)
            || is_new(&self.judge_model, &old.model);
        let judge = if is_new_judge { &none } else { old };
        // The limits that suited an endpoint would starve an agent.
        let limits = if self.judge_agent.is_some() && old.url.is_some() {
            &none
        } else {
            old
        };
        let number = |value: Option<u64>| value.map(|it| Value::from(it.cast_signed()));
        let count = |value: Option<usize>| number(value.map(|it| it as u64));
        let list = |words: Vec<String>| (!words.is_empty()).then(|| Value::from_iter(words));
        let added = self.operators.iter().filter(|it| !policy.is_operator(it));
        let operators = Value::from_iter(policy.operators.iter().chain(added));
        let excuses = judge.excuses.iter().map(Code::to_string);
        [
            ("operators", Some(operators)),
            ("pusher_env", text(&self.pusher_env, &policy.pusher_env)),
            ("judge.agent", text(&self.judge_agent, &judge.agent)),
            ("judge.timeout_secs", number(limits.timeout_secs)),
            ("judge.parallel", count(limits.parallel)),
            ("judge.context_tokens", count(limits.context_tokens)),
            ("judge.command", list(judge.command.clone())),
            ("judge.url", text(&self.judge_url, &judge.url)),
            ("judge.model", text(&self.judge_model, &judge.model)),
            ("judge.excuses", list(excuses.collect())),
        ]
    }

    fn changes_to(&self, policy: &Policy) -> Vec<KeyChange> {
        differing(Self::default().keys_over(policy), self.keys_over(policy))
    }
}

/// Makes the judge's agent in `choices` the examiner too, if the policy at `path` has a verify command.
/// Returns the keys that changed.
pub(super) fn write_examiner(path: &Path, choices: &PolicyChoices) -> Result<Vec<&'static str>> {
    let policy = read_policy(path)?;
    let new = match &choices.judge_agent {
        _ if choices.no_examiner => ExaminerPolicy::default(),
        // An examiner that an operator has written into the policy stays.
        Some(agent) if policy.verify.command.is_some() && policy.examiner.command.is_empty() => {
            ExaminerPolicy {
                agent: Some(agent.clone()),
                model: policy.judge.model,
                ..ExaminerPolicy::default()
            }
        }
        _ => policy.examiner.clone(),
    };
    edit_policy(path, &examiner_changes(&policy.examiner, &new))
}

/// Writes the policy of `repo` if it has none, and returns `None`. Otherwise it applies `choices`, and
/// returns the keys that changed.
pub(crate) fn write_policy(
    repo: &Repo,
    host: Host,
    choices: &PolicyChoices,
) -> Result<Option<Vec<&'static str>>> {
    let path = policy_path(repo);
    if path.exists() {
        let changes = choices.changes_to(&read_policy(&path)?);
        let old = fs::read(&path).map_err(Error::cannot("read the policy"))?;
        let keys = edit_policy(&path, &changes)?;
        // A key may clash with one of an included file, and the gate must go on working.
        if let Err(clash) = read_policy(&path) {
            fs::write(&path, old).map_err(Error::cannot("restore the policy"))?;
            return Err(clash);
        }
        return Ok(Some(keys));
    }
    let mut choices = choices.clone();
    if choices.pusher_env.is_none() {
        choices.pusher_env = host.pusher_variable(repo)?.map(str::to_owned);
    }
    let policy = with_changes(TEMPLATE, &choices.changes_to(&Policy::default()))?;
    replace_file(&path, &policy, 0o644)?;
    Ok(None)
}
