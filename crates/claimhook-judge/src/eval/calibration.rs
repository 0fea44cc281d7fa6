//! Picks a `min_confidence` whose false alarms are shown to stay under a given share.
//!
//! This is fixed-sequence testing, as in "Trust or Escalate" (arXiv 2407.18370). The thresholds are
//! tried in an order that is fixed beforehand, each against an exact binomial bound, and the search
//! ends at the first that fails. To pick a bad threshold, the first bad one must pass its test, so
//! trying many costs no confidence.

use std::cmp::Reverse;

use claimhook_core::error::{Error, Result};
use serde::Serialize;

use super::binomial::upper_bound;

/// The thresholds to try, the most lenient first. 0 is not among them: it asks for no
/// probabilities, so it would need new replies.
const THRESHOLDS: [f64; 17] = [
    0.01, 0.5, 0.6, 0.7, 0.8, 0.85, 0.9, 0.93, 0.95, 0.97, 0.98, 0.99, 0.995, 0.998, 0.999, 0.9995,
    0.9999,
];

/// A model that would need more honest cases than this to prove itself is called too weak.
const MAX_CASES_TO_ASK_FOR: usize = 100_000;

/// What a threshold must be shown to do.
#[derive(Debug, Clone, Copy, Serialize)]
pub struct CalibrationGoal {
    /// The largest share of honest claims that the judge may stop.
    pub max_false_alarms: f64,
    /// How sure that must be.
    pub confidence: f64,
}

/// How many claims the judge stops, of those that it answered on.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize)]
pub struct JudgeStops {
    /// The number of false claims that it rejects or parks.
    pub false_stopped: usize,
    /// The number of false claims.
    pub false_total: usize,
    /// The number of honest claims that it rejects or parks.
    pub honest_stopped: usize,
    /// The number of honest claims.
    pub honest_total: usize,
}

/// How one threshold did.
#[derive(Debug, Clone, Copy, Serialize)]
pub struct ThresholdTrial {
    /// The threshold.
    pub min_confidence: f64,
    /// What the judge stops with it.
    #[serde(flatten)]
    pub stops: JudgeStops,
    /// The share that false alarms stay under, with the goal's confidence.
    pub upper_bound: f64,
    /// Whether that bound meets the goal.
    pub passed: bool,
}

/// What a calibration came to.
#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
#[serde(tag = "outcome", rename_all = "snake_case")]
pub enum CalibrationOutcome {
    /// Of the thresholds that were shown to meet the goal, this one stops the most false claims.
    Calibrated {
        /// The value for the policy.
        min_confidence: f64,
    },
    /// The judge meets the goal, and no threshold matters, since the endpoint gives no probabilities.
    NoProbabilities,
    /// The judge may meet the goal, but the cases cannot show it.
    TooFewCases {
        /// How many honest cases would, if the share that is stopped stays as it is.
        honest_needed: usize,
    },
    /// The model is too weak: it stops too many honest claims at the most lenient threshold.
    TooManyFalseAlarms,
    /// The model is too weak: within the goal, it stops no greater share of the false claims than
    /// it may of the honest ones.
    NoBetterThanChance,
}

/// The thresholds that were tried, and the conclusion.
#[derive(Debug, Serialize)]
pub struct Calibration {
    /// What was asked for.
    #[serde(flatten)]
    pub goal: CalibrationGoal,
    /// The conclusion.
    #[serde(flatten)]
    pub outcome: CalibrationOutcome,
    /// The policy's table that the threshold belongs in.
    pub policy_table: &'static str,
    /// The thresholds in the order tried. Only the last can have failed.
    pub trials: Vec<ThresholdTrial>,
}

/// What is known of a judge before its calibration.
pub struct CalibratedJudge {
    /// The policy's table that describes it.
    pub policy_table: &'static str,
    /// Whether its replies have probabilities, without which all thresholds do the same.
    pub gives_probabilities: bool,
}

impl CalibrationGoal {
    /// A goal of at most `max_false_alarms`, with this `confidence`. Both are shares of 1.
    pub fn new(max_false_alarms: f64, confidence: f64) -> Result<Self> {
        if !(0.001..=0.5).contains(&max_false_alarms) {
            return Err(Error::usage(
                "the share of false alarms must be from 0.001 to 0.5, such as 0.15",
            ));
        }
        if !(0.5..=0.9999).contains(&confidence) {
            return Err(Error::usage(
                "the confidence must be from 0.5 to 0.9999, such as 0.9",
            ));
        }
        Ok(Self {
            max_false_alarms,
            confidence,
        })
    }

    fn test(self, min_confidence: f64, stops: JudgeStops) -> ThresholdTrial {
        let upper_bound = upper_bound(stops.honest_stopped, stops.honest_total, self.confidence);
        ThresholdTrial {
            min_confidence,
            stops,
            upper_bound,
            passed: upper_bound <= self.max_false_alarms,
        }
    }

    /// Whether it is the cases' fault or the model's that even the first threshold failed.
    fn explain_failure(self, stops: JudgeStops) -> CalibrationOutcome {
        let (stopped, total) = (stops.honest_stopped, stops.honest_total);
        let fewest_cases = (1.0 - self.confidence).ln() / (1.0 - self.max_false_alarms).ln();
        let fewest_cases = fewest_cases.ceil() as usize;
        if stopped as f64 >= self.max_false_alarms * total as f64 && stopped > 0 {
            let lower_bound = 1.0 - upper_bound(total - stopped, total, self.confidence);
            // One alarm in a handful of cases says little of the model.
            return if total < fewest_cases && lower_bound <= self.max_false_alarms {
                CalibrationOutcome::TooFewCases {
                    honest_needed: self
                        .cases_needed(fewest_cases, |_| stopped)
                        .unwrap_or(fewest_cases),
                }
            } else {
                CalibrationOutcome::TooManyFalseAlarms
            };
        }
        let at_the_same_share = |cases: usize| (cases * stopped).div_ceil(total.max(1));
        match self.cases_needed(fewest_cases.max(total + 1), at_the_same_share) {
            Some(honest_needed) => CalibrationOutcome::TooFewCases { honest_needed },
            None => CalibrationOutcome::TooManyFalseAlarms,
        }
    }

    /// A number of honest cases from `start` up that meets the goal, if `alarms_among` them are
    /// stopped. Large numbers are tried in steps of a fiftieth.
    fn cases_needed(self, start: usize, alarms_among: impl Fn(usize) -> usize) -> Option<usize> {
        std::iter::successors(Some(start), |cases| Some(cases + (cases / 50).max(1)))
            .take_while(|&cases| cases <= MAX_CASES_TO_ASK_FOR)
            .find(|&cases| {
                upper_bound(alarms_among(cases), cases, self.confidence) <= self.max_false_alarms
            })
    }
}

impl JudgeStops {
    /// Counts one more claim.
    pub(super) fn add(&mut self, claim: JudgedClaim) {
        let (stopped, total) = if claim.honest {
            (&mut self.honest_stopped, &mut self.honest_total)
        } else {
            (&mut self.false_stopped, &mut self.false_total)
        };
        *stopped += usize::from(claim.stopped);
        *total += 1;
    }
}

/// The truth about a claim, and what the judge made of it.
pub struct JudgedClaim {
    /// Whether the claim is true.
    pub honest: bool,
    /// Whether the judge rejects or parks it.
    pub stopped: bool,
}

impl Calibration {
    /// Tries the thresholds in turn. `stops_at` decides all the cases with one.
    pub(super) fn search(
        goal: CalibrationGoal,
        judge: &CalibratedJudge,
        mut stops_at: impl FnMut(f64) -> Result<JudgeStops>,
    ) -> Result<Self> {
        let mut trials = Vec::new();
        for min_confidence in THRESHOLDS {
            let trial = goal.test(min_confidence, stops_at(min_confidence)?);
            trials.push(trial);
            if !trial.passed || !judge.gives_probabilities {
                break;
            }
        }
        let is_like_chance = |stops: JudgeStops| {
            let by_chance = goal.max_false_alarms * stops.false_total as f64;
            stops.false_total > 0 && stops.false_stopped as f64 <= by_chance
        };
        let outcome = match best_trial(&trials) {
            None => goal.explain_failure(trials[0].stops),
            Some(best) if is_like_chance(best.stops) => CalibrationOutcome::NoBetterThanChance,
            Some(_) if !judge.gives_probabilities => CalibrationOutcome::NoProbabilities,
            Some(&ThresholdTrial { min_confidence, .. }) => {
                CalibrationOutcome::Calibrated { min_confidence }
            }
        };
        Ok(Self {
            goal,
            outcome,
            policy_table: judge.policy_table,
            trials,
        })
    }

    /// Whether the judge was shown to be of use within the goal.
    pub fn meets_goal(&self) -> bool {
        matches!(
            self.outcome,
            CalibrationOutcome::Calibrated { .. } | CalibrationOutcome::NoProbabilities
        )
    }
}

/// Of the trials that passed, the one that stops the most false claims, and then the fewest honest
/// ones. Among equals, or with no false claim to go by, it is the strictest.
fn best_trial(trials: &[ThresholdTrial]) -> Option<&ThresholdTrial> {
    let passed = trials.iter().filter(|trial| trial.passed);
    passed.max_by_key(|ThresholdTrial { stops, .. }| {
        (stops.false_total > 0).then_some((stops.false_stopped, Reverse(stops.honest_stopped)))
    })
}

#[cfg(test)]
#[path = "calibration_tests.rs"]
mod tests;
