//! `[examiner]`: the second agent, which tries the work and may object only with a failing test.

use std::path::PathBuf;

use serde::Deserialize;
use smart_default::SmartDefault;

use super::judge::{JudgePolicy, agent, model, variable_names};

/// The `[examiner]` table. With neither `agent` nor `command` there is no examiner.
#[derive(Debug, Clone, SmartDefault, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ExaminerPolicy {
    /// One of [`JUDGE_AGENTS`](super::JUDGE_AGENTS).
    #[serde(deserialize_with = "agent")]
    pub agent: Option<String>,
    /// The model that the agent is to use.
    #[serde(deserialize_with = "model")]
    pub model: Option<String>,
    /// Any other program, with its arguments.
    pub command: Vec<String>,
    /// More paths that it may read.
    pub readable: Vec<PathBuf>,
    /// More paths that it may write.
    pub writable: Vec<PathBuf>,
    /// The names of more variables that it gets.
    #[serde(deserialize_with = "variable_names")]
    pub pass_env: Vec<String>,
    /// The longest that one answer may take.
    #[default(1200)]
    pub timeout_secs: u64,
    /// The most objections that stop the work on one item.
    #[default(2)]
    pub objections: usize,
}

impl ExaminerPolicy {
    /// The name of its program, or `None` if there is no examiner.
    pub fn name(&self) -> Option<&String> {
        self.agent.as_ref().or(self.command.first())
    }

    /// How to start it, in the keys by which a judge's program is started.
    pub fn program(&self) -> JudgePolicy {
        JudgePolicy {
            agent: self.agent.clone(),
            model: self.model.clone(),
            command: self.command.clone(),
            readable: self.readable.clone(),
            writable: self.writable.clone(),
            pass_env: self.pass_env.clone(),
            ..JudgePolicy::default()
        }
    }

    /// What keeps it from working at a gate that `has_verify` or not.
    pub(super) fn fault(&self, has_verify: bool) -> Option<&'static str> {
        if self.agent.is_some() && !self.command.is_empty() {
            Some("agent and command are both set; keep one")
        } else if self.name().is_some() && !has_verify {
            Some("the gate must run an examiner's tests; set command under [verify]")
        } else if !(1..=86_400).contains(&self.timeout_secs) {
            Some("timeout_secs must be from 1 to 86400")
        } else {
            None
        }
    }
}
