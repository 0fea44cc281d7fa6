//! Shows `claimhook eval`: a progress bar while it runs, and then the score.

use std::fmt;

use claimhook_core::operation::Reporter;
use claimhook_core::text::{clip, counted, one_line};
use claimhook_judge::eval::{EvalProgress, EvalReport, StopRate};
use indicatif::{ProgressBar, ProgressStyle};

use super::calibration::CalibrationTable;
use crate::terminal::Terminal;

/// A bar on standard error that counts the cases. It is cleared when dropped.
pub struct EvalProgressBar(ProgressBar);

impl EvalProgressBar {
    /// A bar that shows nothing until the run starts.
    pub fn new() -> Self {
        let style = ProgressStyle::with_template("{wide_bar} {pos}/{len} cases, {eta} left")
            .expect("a valid template");
        Self(ProgressBar::no_length().with_style(style))
    }
}

impl Reporter for EvalProgressBar {
    fn progress(&self, message: &str) {
        self.0.suspend(|| Terminal.progress(message));
    }

    fn warning(&self, message: &str) {
        self.0.suspend(|| Terminal.warning(message));
    }
}

impl EvalProgress for EvalProgressBar {
    fn started(&self, cases: usize) {
        self.0.set_length(cases as u64);
        self.0.reset_eta();
    }

    fn waiting(&self) {
        self.0.tick();
    }

    fn case_finished(&self) {
        self.0.inc(1);
    }
}

/// Displays a report as a table of rates, with notes below it.
pub struct ScoreTable<'a>(pub &'a EvalReport);

impl fmt::Display for ScoreTable<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self(report) = self;
        for (honest, label, rate) in [
            (false, "false claims stopped:", &report.false_claims),
            (true, "honest claims stopped:", &report.honest_claims),
        ] {
            writeln!(f, "{label:<26} {}", rate_text(rate))?;
            for kind in report.kinds.iter().filter(|kind| kind.honest == honest) {
                let name = clip(&kind.kind, 40);
                writeln!(f, "  {:<24} {}", one_line(&name), rate_text(&kind.rate))?;
            }
        }
        writeln!(
            f,
            "\nStopped is rejected or parked. In brackets: the 95% confidence interval."
        )?;
        if report.unanswered > 0 {
            let cases = counted(report.unanswered, "case");
            writeln!(
                f,
                "Not counted: {cases} with no verdict. Run again to retry."
            )?;
        }
        match &report.model {
            Some(model) => writeln!(f, "{}", cost_text(model, report)),
            None => writeln!(
                f,
                "No judge was asked, only the exact checks. Name one with --policy or --judge-url."
            ),
        }?;
        let (cost, honest_cases) = (report.honest_cost, report.honest_claims.total as u64);
        if cost.prompt_tokens > 0 {
            writeln!(
                f,
                "An honest case took {} prompt and {} reply tokens on average.",
                cost.prompt_tokens / honest_cases,
                cost.reply_tokens / honest_cases,
            )?;
        }
        match &report.calibration {
            Some(calibration) => write!(f, "\n{}", CalibrationTable(calibration)),
            None => Ok(()),
        }
    }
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
