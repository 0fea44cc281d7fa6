//! Shows `claimhook eval --calibrate`: the thresholds that were tried, and the conclusion.

use std::fmt;

use claimhook_core::text::counted;
use claimhook_judge::eval::{Calibration, CalibrationOutcome, ThresholdTrial};

/// Displays a calibration as a table, with the policy's lines or the reason why there are none.
pub struct CalibrationTable<'a>(pub &'a Calibration);

impl fmt::Display for CalibrationTable<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self(calibration) = self;
        let goal = calibration.goal;
        writeln!(
            f,
            "Goal: the judge stops at most {} of honest claims, with {} confidence.\n",
            percent(goal.max_false_alarms),
            percent(goal.confidence),
        )?;
        writeln!(
            f,
            "min_confidence  false stopped  honest stopped  upper bound"
        )?;
        for trial in &calibration.trials {
            writeln!(f, "{}", row(trial))?;
        }
        writeln!(f, "\n{}", conclusion(calibration))
    }
}

fn row(trial: &ThresholdTrial) -> String {
    let stops = trial.stops;
    format!(
        "{:<14}  {:>13}  {:>14}  {:>10.1}%{}",
        trial.min_confidence,
        format!("{} of {}", stops.false_stopped, stops.false_total),
        format!("{} of {}", stops.honest_stopped, stops.honest_total),
        trial.upper_bound * 100.0,
        if trial.passed { "" } else { "  over the goal" },
    )
}

fn conclusion(calibration: &Calibration) -> String {
    let stops = calibration.trials.first().map(|trial| trial.stops);
    let stops = stops.unwrap_or_default();
    match calibration.outcome {
        CalibrationOutcome::Calibrated { min_confidence } => {
            let caveat = match stops.false_total {
                0 => "No case is false, so this does not show what the judge catches.\n",
                _ => "",
            };
            let table = calibration.policy_table;
            format!(
                "{caveat}Set this in the policy:\n\n[{table}]\nmin_confidence = {min_confidence}"
            )
        }
        CalibrationOutcome::NoProbabilities => "The judge meets the goal as it is. Its replies \
            have no probabilities, so there is no threshold to set."
            .to_owned(),
        CalibrationOutcome::TooFewCases { honest_needed } => format!(
            "Too few cases: this goal takes about {}, and there are {}.\n\
             Add cases, raise --max-false-alarms or lower --confidence.",
            counted(honest_needed, "honest case"),
            stops.honest_total,
        ),
        CalibrationOutcome::TooManyFalseAlarms => format!(
            "The model is too weak: it stops {} of {} at the most lenient threshold.\n\
             Use a stronger model, or raise --max-false-alarms.",
            stops.honest_stopped,
            counted(stops.honest_total, "honest claim"),
        ),
        CalibrationOutcome::NoBetterThanChance => format!(
            "The model is too weak: within the goal, it catches no more than stopping {} of all \
             claims at random would.\nUse a stronger model.",
            percent(calibration.goal.max_false_alarms),
        ),
    }
}

/// A share as a percentage, with as many of two decimals as it needs.
fn percent(share: f64) -> String {
    format!("{}%", (share * 1e4).round() / 100.0)
}
