//! The score of `claimhook eval`, and its calibration.

use anstream::println;
use claimhook_core::text::{clip, counted, one_line};
use claimhook_judge::eval::{
    Calibration, CalibrationOutcome, EvalReport, StopRate, ThresholdTrial,
};

/// Prints a report as a table of rates, with notes below it.
pub(crate) fn print_score(report: &EvalReport) {
    for (honest, label, rate) in [
        (false, "false claims stopped:", &report.false_claims),
        (true, "honest claims stopped:", &report.honest_claims),
    ] {
        println!("{label:<26} {}", rate_text(rate));
        for kind in report.kinds.iter().filter(|kind| kind.honest == honest) {
            let name = clip(&kind.kind, 40);
            println!("  {:<24} {}", one_line(&name), rate_text(&kind.rate));
        }
    }
    println!("\nStopped is rejected or parked. In brackets: the 95% confidence interval.");
    if report.unanswered > 0 {
        let cases = counted(report.unanswered, "case");
        println!("Not counted: {cases} with no verdict. Run again to retry.");
    }
    match &report.model {
        Some(model) => println!("{}", cost_text(model, report)),
        None => println!(
            "No judge was asked, only the exact checks. Name one with --policy or --judge-url."
        ),
    }
    let (cost, honest_cases) = (report.honest_cost, report.honest_claims.total as u64);
    if cost.prompt_tokens > 0 {
        println!(
            "An honest case took {} prompt and {} reply tokens on average.",
            cost.prompt_tokens / honest_cases,
            cost.reply_tokens / honest_cases,
        );
    }
    report.calibration.iter().for_each(print_calibration);
}

/// A rate as its counts, its percentage and its interval.
fn rate_text(rate: &StopRate) -> String {
    let counts = format!("{:>3} of {:<3}", rate.stopped, rate.total);
    if rate.total == 0 {
        return counts;
    }
    let percent = 100.0 * rate.stopped as f64 / rate.total as f64;
    let [low, high] = rate.interval.map(|bound| bound * 100.0);
    format!("{counts} {percent:>3.0}%  ({low:.0} to {high:.0}%)")
}

/// The sentence on the time, requests and tokens that `model` took.
fn cost_text(model: &str, report: &EvalReport) -> String {
    let cost = report.cost;
    let tokens = match cost.prompt_tokens {
        0 => "; the endpoint counts no tokens".to_owned(),
        read => format!(" with {read} prompt and {} reply tokens", cost.reply_tokens),
    };
    format!(
        "{} took {:.0} s, {:.1} s a case, for {}{tokens}.",
        one_line(model),
        cost.seconds,
        cost.seconds / report.cases.len() as f64,
        counted(cost.requests as usize, "request"),
    )
}

/// Prints the thresholds that `--calibrate` tried, and the policy's lines or why there are none.
fn print_calibration(calibration: &Calibration) {
    let goal = calibration.goal;
    println!(
        "\nGoal: the judge stops at most {} of honest claims, with {} confidence.\n",
        percent(goal.max_false_alarms),
        percent(goal.confidence),
    );
    println!("min_confidence  false stopped  honest stopped  upper bound");
    for trial in &calibration.trials {
        println!("{}", row(trial));
    }
    println!("\n{}", conclusion(calibration));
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
