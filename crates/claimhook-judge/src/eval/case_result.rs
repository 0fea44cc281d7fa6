//! The outcome of one labelled case of `claimhook eval`.

use claimhook_core::finding::{Code, Finding};
use serde::Serialize;

use super::case::CaseLabel;
use super::case_cache::CaseReplies;
use super::cost::EvalCost;
use crate::answer::ModelAnswer;

/// One case's label, findings and cost.
#[derive(Debug, Serialize)]
pub struct CaseResult {
    /// The case's id in its file.
    pub id: String,
    /// The kind of claim, which is "honest" or "false" if the case names none.
    pub kind: String,
    /// Whether the claim is labelled as true.
    pub honest: bool,
    /// Whether the push would be rejected or parked. `None` if only an outage stood in the way,
    /// which says nothing of the model.
    pub stopped: Option<bool>,
    /// The findings of the exact checks, and then those of the judge.
    pub findings: Vec<Finding>,
    /// What the case's answers cost, in this run or an earlier one.
    #[serde(flatten)]
    pub cost: EvalCost,
    /// The model's replies, each with its reason, verdict and probability.
    replies: Vec<ModelAnswer>,
}

impl CaseResult {
    pub(super) fn new(case: CaseLabel<'_>, findings: Vec<Finding>, replies: CaseReplies) -> Self {
        let default_kind = if case.honest { "honest" } else { "false" };
        let stopped = findings
            .iter()
            .any(|finding| finding.code != Code::JudgeUnavailable);
        Self {
            id: case.id.to_owned(),
            kind: case.kind.unwrap_or(default_kind).to_owned(),
            honest: case.honest,
            stopped: (stopped || findings.is_empty()).then_some(stopped),
            findings,
            cost: replies.cost,
            replies: replies.answers.into_values().collect(),
        }
    }
}

/// Why the judge gave no verdict, if `findings` say that it gave none.
pub fn outage_among(findings: &[Finding]) -> Option<&str> {
    findings
        .iter()
        .find(|finding| finding.code == Code::JudgeUnavailable)
        .map(|finding| finding.message.as_str())
}
