//! Which judge to score, and how.

use std::path::PathBuf;

use claimhook_core::error::{Error, Result};
use claimhook_core::policy::{JudgePolicy, Policy};

use super::calibration::CalibrationGoal;

/// The timeout for an endpoint that no policy describes: as long as a slow model needs.
const TIMEOUT_SECS_WITHOUT_POLICY: u64 = 600;

/// The settings of [`score_judge`](super::score_judge).
#[derive(Default)]
pub struct EvalRequest {
    /// The judge and the exact checks. With no judge, the checks alone decide.
    pub policy: Policy,
    /// Where the policy's relative paths start.
    pub policy_dir: PathBuf,
    /// An endpoint to ask in place of the policy's judge. It gets none of that one's settings.
    pub judge_url: Option<String>,
    /// A model to ask in place of the policy's.
    pub judge_model: Option<String>,
    /// A threshold to use in place of the policy's.
    pub min_confidence: Option<f64>,
    /// What to pick a threshold for, if anything.
    pub calibrate: Option<CalibrationGoal>,
    /// Where answers are kept between runs; `None` if the user has no home directory. Only a run
    /// with a judge needs it.
    pub cache_dir: Option<PathBuf>,
    /// Whether to forget the answers of earlier runs with this endpoint and model.
    pub fresh: bool,
}

/// The judge whose answer stands, and whose threshold is therefore the one to try and to calibrate.
pub struct FinalJudge<'a> {
    /// The name of its table in the policy.
    pub table: &'static str,
    /// The keys of that table.
    pub settings: &'a mut JudgePolicy,
}

/// The last judge that `policy` asks.
pub fn final_judge(policy: &mut Policy) -> FinalJudge<'_> {
    match &mut policy.judge {
        JudgePolicy {
            second: Some(second),
            ..
        } => FinalJudge {
            table: "judge.second",
            settings: second,
        },
        first => FinalJudge {
            table: "judge",
            settings: first,
        },
    }
}

impl EvalRequest {
    /// Fails unless there is an endpoint to ask. `why` says what needs one.
    pub fn require_judge(&self, why: &str) -> Result {
        if self.judge_url.is_some() || self.policy.judge.url.is_some() {
            return Ok(());
        }
        let hint = "Add --judge-url, or --policy with a file that sets url under [judge].";
        Err(Error::usage(format!("{why}, but no endpoint")).with_hint(hint))
    }

    /// The policy, with this request's endpoint, model and threshold in it.
    pub(super) fn effective_policy(&self) -> Result<Policy> {
        let mut policy = self.policy.clone();
        if let Some(url) = &self.judge_url {
            // The policy's key and headers are for its own endpoint alone.
            policy.judge = JudgePolicy {
                url: Some(url.clone()),
                timeout_secs: TIMEOUT_SECS_WITHOUT_POLICY,
                ..JudgePolicy::default()
            };
        }
        if let Some(model) = &self.judge_model {
            self.require_judge("a model is named")?;
            policy.judge.model = Some(model.clone());
        }
        let threshold = &mut final_judge(&mut policy).settings.min_confidence;
        if let Some(min_confidence) = self.min_confidence {
            self.require_judge("a threshold is given")?;
            if !(0.0..1.0).contains(&min_confidence) {
                let cause = "the threshold must be at least 0 and below 1, such as 0.95";
                return Err(Error::usage(cause));
            }
            *threshold = min_confidence;
        }
        if self.calibrate.is_some() {
            self.require_judge("a calibration is asked for")?;
            // At 0 the endpoint is not asked for the probabilities that a calibration needs.
            if *threshold == 0.0 {
                *threshold = JudgePolicy::default().min_confidence;
            }
        }
        Ok(policy)
    }
}
