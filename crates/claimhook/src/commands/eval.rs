//! `claimhook eval`: scores a judge on labelled cases.

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use claimhook_core::error::Result;
use claimhook_core::operation::Environment;
use claimhook_gate::judge_cases::{CaseRepositories, score_on_reviews};
use claimhook_gate::read_policy;
use claimhook_judge::eval::{CalibrationGoal, EvalReport, EvalRequest, read_cases, score_judge};

use crate::terminal::{print_as, success_if};
use crate::views::live_line::LiveLine;
use crate::{process, views};

/// Score a judge on labelled cases
#[derive(clap::Args)]
#[command(after_help = "Example:
  claimhook eval examples/eval/pushes.jsonl --judge-url http://127.0.0.1:8000/v1 --judge-model my-model
  claimhook eval --from-reviews --calibrate --max-false-alarms 0.1

Answers are kept under ~/.cache/claimhook, so the same command goes on where it was stopped.")]
pub(crate) struct EvalArgs {
    /// JSON Lines, each a labelled push or a labelled change to one file
    #[arg(required_unless_present = "from_reviews")]
    file: Option<PathBuf>,
    /// Where the commits that cases name are, such as 'clones/{owner}/{name}' [default: here]
    #[arg(long, value_name = "PATTERN", conflicts_with = "from_reviews")]
    clones: Option<String>,
    /// On the server, take the gate's approved and rejected entries as the cases
    #[arg(long, conflicts_with = "file")]
    from_reviews: bool,
    /// Take the judge and the checks from this policy
    #[arg(long, value_name = "FILE")]
    policy: Option<PathBuf>,
    /// The base URL of an OpenAI-compatible endpoint
    #[arg(
        long,
        value_name = "URL",
        requires = "judge_model",
        conflicts_with = "policy"
    )]
    judge_url: Option<String>,
    /// The model to ask
    #[arg(long, value_name = "NAME")]
    judge_model: Option<String>,
    /// Try this threshold in place of the policy's
    #[arg(long, value_name = "PROBABILITY", value_parser = parse_share)]
    min_confidence: Option<f64>,
    /// Pick a threshold that keeps false alarms rare, or exit 1 if there is none
    #[arg(long)]
    calibrate: bool,
    /// The largest share of honest claims that the judge may stop
    #[arg(long, value_name = "SHARE", default_value = "0.15")]
    #[arg(value_parser = parse_share, requires = "calibrate")]
    max_false_alarms: f64,
    /// How sure it must be that false alarms stay under that share
    #[arg(long, value_name = "SHARE", default_value = "0.9")]
    #[arg(value_parser = parse_share, requires = "calibrate")]
    confidence: f64,
    /// Forget the answers of earlier runs with this endpoint and model
    #[arg(long)]
    fresh: bool,
    /// Print JSON, with each case's findings
    #[arg(long)]
    json: bool,
}

impl EvalArgs {
    /// Scores the judge, and prints the report.
    pub(crate) fn run(self) -> Result<ExitCode> {
        let report = self.score()?;
        print_as(self.json, &report, views::eval::print_score);
        Ok(success_if(
            report.calibration.is_none_or(|it| it.meets_goal()),
        ))
    }

    fn score(&self) -> Result<EvalReport> {
        let environment = process::environment();
        let progress = LiveLine::for_eval();
        if let Some(file) = &self.file {
            let request = self.request(self.policy.as_deref(), &environment)?;
            let (dir, pattern) = (process::working_dir()?, self.clones.as_deref());
            let cases = read_cases(file, &CaseRepositories::new(&dir, pattern, &request.policy))?;
            return score_judge(&cases, &request, &environment, &progress);
        }
        let gate = process::open_gate()?;
        let policy = self.policy.clone().unwrap_or_else(|| gate.policy_path());
        let request = self.request(Some(&policy), &environment)?;
        score_on_reviews(&gate, &request, &progress)
    }

    fn request(&self, policy: Option<&Path>, environment: &Environment) -> Result<EvalRequest> {
        let goal = || CalibrationGoal::new(self.max_false_alarms, self.confidence);
        Ok(EvalRequest {
            calibrate: self.calibrate.then(goal).transpose()?,
            policy: policy.map(read_policy).transpose()?.unwrap_or_default(),
            policy_dir: policy
                .and_then(Path::parent)
                .unwrap_or(Path::new("."))
                .to_owned(),
            judge_url: self.judge_url.clone(),
            judge_model: self.judge_model.clone(),
            min_confidence: self.min_confidence,
            cache_dir: cache_dir(environment),
            fresh: self.fresh,
        })
    }
}

/// Reads a share of 1, or a percentage.
fn parse_share(text: &str) -> std::result::Result<f64, &'static str> {
    let share = match text.strip_suffix('%') {
        Some(percentage) => format!("{percentage}e-2").parse(),
        None => text.parse(),
    };
    share.map_err(|_| "give a number such as 0.15, or a percentage such as 15%")
}

/// Claimhook's directory in the user's cache, if the user has one.
fn cache_dir(environment: &Environment) -> Option<PathBuf> {
    let cache = match environment.get_os("XDG_CACHE_HOME") {
        Some(dir) if !dir.is_empty() => PathBuf::from(dir),
        _ => std::env::home_dir()?.join(".cache"),
    };
    Some(cache.join("claimhook"))
}
