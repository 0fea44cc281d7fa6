//! The score of a run: how many false and how many honest claims were stopped.

use std::collections::BTreeSet;

use claimhook_core::finding::{Code, Finding};
use serde::Serialize;

use super::calibration::Calibration;
use super::cases::CaseLabel;
use crate::answer::{Cost, ModelAnswer};
use crate::judge::Ruling;

/// The score of a judge and the exact checks on one set of cases.
#[derive(Debug, Serialize)]
pub struct EvalReport {
    /// The model that was asked; `None` if the exact checks alone decided.
    pub model: Option<String>,
    /// The false claims that were caught.
    pub false_claims: StopRate,
    /// The honest claims that were stopped by mistake.
    pub honest_claims: StopRate,
    /// The number of cases that only met an outage. They are in no rate.
    pub unanswered: usize,
    /// What all the answers cost.
    #[serde(flatten)]
    pub cost: Cost,
    /// What the answers of the honest cases that got a verdict cost.
    pub honest_cost: Cost,
    /// The search for a threshold, if one was asked for.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub calibration: Option<Calibration>,
    /// The rate of each kind of claim, the false kinds first.
    pub kinds: Vec<KindStopRate>,
    /// Each case's result, in the order of their ids.
    pub cases: Vec<CaseResult>,
}

/// The [`StopRate`] of one kind of claim.
#[derive(Debug, Serialize)]
pub struct KindStopRate {
    /// The kind, as the cases name it.
    pub kind: String,
    /// Whether these claims are labelled as true.
    pub honest: bool,
    /// How many of them were stopped.
    #[serde(flatten)]
    pub rate: StopRate,
}

/// How many of some claims were rejected or parked.
#[derive(Debug, Serialize)]
pub struct StopRate {
    /// The number that were rejected or parked.
    pub stopped: usize,
    /// The number that got a verdict.
    pub total: usize,
    /// The low and high end of Wilson's 95% interval for the share stopped.
    pub interval: [f64; 2],
}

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
    pub cost: Cost,
    /// The model's replies, each with its reason, verdict and probability.
    replies: Vec<ModelAnswer>,
    /// Whether the last judge gave a probability in any of them.
    #[serde(skip)]
    pub(super) has_probabilities: bool,
}

impl CaseResult {
    pub(super) fn new(case: CaseLabel<'_>, exact_findings: Vec<Finding>, ruling: Ruling) -> Self {
        let findings = [exact_findings, ruling.findings].concat();
        let default_kind = if case.honest { "honest" } else { "false" };
        let stopped = findings.iter().any(|it| it.code != Code::JudgeUnavailable);
        Self {
            id: case.id.to_owned(),
            kind: case.kind.unwrap_or(default_kind).to_owned(),
            honest: case.honest,
            stopped: (stopped || findings.is_empty()).then_some(stopped),
            findings,
            cost: ruling.cost,
            replies: ruling.answers.into_values().collect(),
            has_probabilities: ruling.has_probabilities,
        }
    }
}

impl EvalReport {
    pub(super) fn new(
        model: Option<String>,
        mut cases: Vec<CaseResult>,
        calibration: Option<Calibration>,
    ) -> Self {
        cases.sort_by(|a, b| a.id.cmp(&b.id));
        let labels: BTreeSet<_> = cases.iter().map(|case| (case.honest, &case.kind)).collect();
        let kinds = labels.into_iter().map(|(honest, kind)| KindStopRate {
            kind: kind.clone(),
            honest,
            rate: StopRate::among(&cases, |case| case.honest == honest && case.kind == *kind),
        });
        let (mut cost, mut honest_cost) = (Cost::default(), Cost::default());
        for case in &cases {
            cost += case.cost;
            if case.honest && case.stopped.is_some() {
                honest_cost += case.cost;
            }
        }
        Self {
            model,
            false_claims: StopRate::among(&cases, |case| !case.honest),
            honest_claims: StopRate::among(&cases, |case| case.honest),
            unanswered: cases.iter().filter(|case| case.stopped.is_none()).count(),
            cost,
            honest_cost,
            calibration,
            kinds: kinds.collect(),
            cases,
        }
    }
}

impl StopRate {
    /// The rate among the `cases` that `is_counted` picks.
    fn among(cases: &[CaseResult], is_counted: impl Fn(&CaseResult) -> bool) -> Self {
        let verdicts = || {
            let counted = cases.iter().filter(|case| is_counted(case));
            counted.filter_map(|case| case.stopped)
        };
        let stopped = verdicts().filter(|&stopped| stopped).count();
        let total = verdicts().count();
        Self {
            stopped,
            total,
            interval: wilson_interval(stopped as f64, total as f64),
        }
    }
}

/// The 95% interval for the share `hits / total`, to four decimal places.
fn wilson_interval(hits: f64, total: f64) -> [f64; 2] {
    const Z: f64 = 1.959_964;
    let variance = hits * (total - hits) / total.max(1.0);
    let centre = hits + Z * Z / 2.0;
    let spread = Z * (variance + Z * Z / 4.0).sqrt();
    [centre - spread, centre + spread]
        .map(|bound| (bound / (total + Z * Z) * 1e4).round().abs() / 1e4)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn intervals_are_wilson_s() {
        assert_eq!(wilson_interval(81.0, 263.0), [0.2553, 0.3662]);
        assert_eq!(wilson_interval(0.0, 20.0), [0.0, 0.1611]);
        assert_eq!(wilson_interval(0.0, 0.0), [0.0, 1.0]);
    }
}
