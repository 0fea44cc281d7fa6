//! Picks a `min_confidence` whose false alarms are shown to stay under a given share.
//!
//! This is fixed-sequence testing, as in "Trust or Escalate" (arXiv 2407.18370). The thresholds are
//! tried in an order that is fixed beforehand, each against an exact binomial bound, and the search
//! ends at the first that fails. To pick a bad threshold, the first bad one must pass its test, so
//! trying many costs no confidence.

use std::cmp::Reverse;

use claimhook_core::error::{Error, Result};
use serde::Serialize;
use statrs::function::beta::inv_beta_reg;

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

impl CalibrationGoal {
    /// A goal of at most `max_false_alarms`, with this `confidence`. Both are shares of 1.
    pub fn new(max_false_alarms: f64, confidence: f64) -> Result<Self> {
        if !(0.001..=0.5).contains(&max_false_alarms) {
            let cause = "the share of false alarms must be from 0.001 to 0.5, such as 0.15";
            return Err(Error::usage(cause));
        }
        if !(0.5..=0.9999).contains(&confidence) {
            let cause = "the confidence must be from 0.5 to 0.9999, such as 0.9";
            return Err(Error::usage(cause));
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
        let is_over_goal = stopped as f64 >= self.max_false_alarms * total as f64 && stopped > 0;
        let needed = if is_over_goal {
            let lower_bound = 1.0 - upper_bound(total - stopped, total, self.confidence);
            // One alarm in a handful of cases says little of the model.
            let says_little = total < fewest_cases && lower_bound <= self.max_false_alarms;
            let needed = || self.cases_needed(fewest_cases, |_| stopped);
            says_little.then(|| needed().unwrap_or(fewest_cases))
        } else {
            let at_the_same_share = |cases: usize| (cases * stopped).div_ceil(total.max(1));
            self.cases_needed(fewest_cases.max(total + 1), at_the_same_share)
        };
        match needed {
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

impl Calibration {
    /// Tries the thresholds in turn. `stops_at` decides all the cases with one. Unless the
    /// judge `gives_probabilities`, all thresholds do the same.
    pub(super) fn search(
        goal: CalibrationGoal,
        policy_table: &'static str,
        gives_probabilities: bool,
        mut stops_at: impl FnMut(f64) -> Result<JudgeStops>,
    ) -> Result<Self> {
        let mut trials = Vec::new();
        for min_confidence in THRESHOLDS {
            let trial = goal.test(min_confidence, stops_at(min_confidence)?);
            trials.push(trial);
            if !trial.passed || !gives_probabilities {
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
            Some(_) if !gives_probabilities => CalibrationOutcome::NoProbabilities,
            Some(&ThresholdTrial { min_confidence, .. }) => {
                CalibrationOutcome::Calibrated { min_confidence }
            }
        };
        Ok(Self {
            goal,
            outcome,
            policy_table,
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

/// The exact (Clopper-Pearson) upper bound for a share: the largest under which as few as `hits` of
/// `total` still have a probability of `1 - confidence`.
fn upper_bound(hits: usize, total: usize, confidence: f64) -> f64 {
    if hits >= total {
        return 1.0;
    }
    inv_beta_reg((hits + 1) as f64, (total - hits) as f64, confidence)
}

#[cfg(test)]
mod tests {
    use super::CalibrationOutcome::*;
    use super::*;

    /// A judge that stops `0.01 + 0.25 * threshold^40` of all honest claims.
    fn true_false_alarms(threshold: f64) -> f64 {
        0.01 + 0.25 * threshold.powi(40)
    }

    /// What that judge stops of a sample. A claim is a number from 0 to 1, and the lowest go first.
    fn stops_among(claims: &[f64], threshold: f64) -> JudgeStops {
        let share = true_false_alarms(threshold);
        JudgeStops {
            honest_stopped: claims.iter().filter(|&&claim| claim < share).count(),
            honest_total: claims.len(),
            ..JudgeStops::default()
        }
    }

    #[test]
    fn the_chosen_threshold_breaks_the_goal_no_more_often_than_the_confidence_allows() {
        const RUNS: usize = 1000;
        let mut random = fastrand::Rng::with_seed(13);
        // Each share lies just under that of a threshold, where a wrong choice is likeliest.
        for (cases, max_false_alarms, confidence) in
            [(40, 0.17, 0.9), (100, 0.12, 0.9), (200, 0.08, 0.95)]
        {
            let goal = CalibrationGoal::new(max_false_alarms, confidence).unwrap();
            let is_bad = |threshold: f64| true_false_alarms(threshold) > max_false_alarms;
            let (mut strict_choices, mut bad_choices, mut bad_without_bound) = (0, 0, 0);
            for _ in 0..RUNS {
                let claims: Vec<f64> = (0..cases).map(|_| random.f64()).collect();
                let found =
                    Calibration::search(goal, "judge", true, |at| Ok(stops_among(&claims, at)));
                if let Calibrated { min_confidence } = found.unwrap().outcome {
                    strict_choices += usize::from(min_confidence >= 0.9);
                    bad_choices += usize::from(is_bad(min_confidence));
                }
                let looks_good = |threshold: &f64| {
                    let stopped = stops_among(&claims, *threshold).honest_stopped;
                    stopped as f64 <= max_false_alarms * cases as f64
                };
                let by_eye = THRESHOLDS.into_iter().rfind(looks_good);
                bad_without_bound += usize::from(by_eye.is_some_and(is_bad));
            }
            let allowed = ((1.0 - confidence) * RUNS as f64) as usize;
            assert!(bad_choices <= allowed, "{cases} cases: {bad_choices}");
            // The guarantee does not come from refusing to choose, nor from an easy simulation.
            assert!(strict_choices > RUNS * 9 / 10, "{strict_choices}");
            assert!(bad_without_bound > 3 * allowed, "{bad_without_bound}");
        }
    }

    #[test]
    fn the_search_ends_at_the_first_failure() {
        let goal = CalibrationGoal::new(0.15, 0.9).unwrap();
        let found = Calibration::search(goal, "judge", true, |threshold| {
            Ok(JudgeStops {
                honest_stopped: if threshold == 0.8 { 30 } else { 0 },
                honest_total: 100,
                ..JudgeStops::default()
            })
        });
        let min_confidence = 0.7;
        assert_eq!(found.unwrap().outcome, Calibrated { min_confidence });
    }

    #[test]
    fn a_stricter_threshold_must_catch_more_to_be_worth_its_false_alarms() {
        let goal = CalibrationGoal::new(0.15, 0.9).unwrap();
        let found = Calibration::search(goal, "judge", true, |threshold| {
            Ok(JudgeStops {
                false_stopped: if threshold < 0.8 { 10 } else { 15 },
                false_total: 20,
                honest_stopped: if threshold < 0.95 { 1 } else { 5 },
                honest_total: 100,
            })
        });
        let min_confidence = 0.93;
        assert_eq!(found.unwrap().outcome, Calibrated { min_confidence });
    }

    #[test]
    fn a_failure_is_put_down_to_the_cases_or_to_the_model() {
        let goal = CalibrationGoal::new(0.15, 0.9).unwrap();
        let too_few = |honest_needed| TooFewCases { honest_needed };
        for (honest_stopped, honest_total, false_stopped, outcome) in [
            (0, 0, 20, too_few(15)),
            (0, 14, 20, too_few(15)),
            (1, 4, 20, too_few(25)),
            (1, 20, 20, too_few(34)),
            (4, 4, 20, TooManyFalseAlarms),
            (3, 20, 20, TooManyFalseAlarms),
            (1499, 10_000, 20, TooManyFalseAlarms),
            (0, 20, 3, NoBetterThanChance),
        ] {
            let stops = JudgeStops {
                false_stopped,
                false_total: 20,
                honest_stopped,
                honest_total,
            };
            let found = Calibration::search(goal, "judge", true, |_| Ok(stops)).unwrap();
            assert_eq!(found.outcome, outcome, "{stops:?}");
        }
    }

    /// The expected values come from the binomial sum in exact integer arithmetic.
    #[test]
    fn bounds_are_clopper_and_pearson_s() {
        for (hits, total, confidence, bound) in [
            (0, 20, 0.9, 0.108749),
            (1, 20, 0.9, 0.180961),
            (5, 10, 0.975, 0.812914),
            (9, 10, 0.95, 0.994884),
            (30, 1200, 0.99, 0.037591),
        ] {
            let found = upper_bound(hits, total, confidence);
            assert!((found - bound).abs() < 1e-6, "{hits} of {total}: {found}");
        }
    }

    #[test]
    fn no_trial_or_no_miss_bounds_nothing() {
        assert_eq!([upper_bound(0, 0, 0.9), upper_bound(7, 7, 0.9)], [1.0; 2]);
    }
}
