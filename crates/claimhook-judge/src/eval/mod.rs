//! Scores a judge, together with the exact checks, on labelled cases, and calibrates its threshold.
//!
//! [`score_judge`] is the operation. [`read_cases`] gives it the cases of a file.

mod calibration;
mod cases;
mod report;

use std::cell::RefCell;
use std::collections::HashMap;
use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};

use claimhook_core::error::{Error, Result};
use claimhook_core::finding::{Code, Finding};
use claimhook_core::operation::{Environment, Reporter};
use claimhook_core::policy::{Authority, JudgePolicy, Policy};
use claimhook_core::text::fingerprint;
use serde::Deserialize;
use serde_json::json;

pub use self::calibration::{
    Calibration, CalibrationGoal, CalibrationOutcome, JudgeStops, ThresholdTrial,
};
pub use self::cases::{CaseCommit, CaseLabel, CommitReader, EvalCase, WrittenCase, read_cases};
pub use self::report::{CaseResult, EvalReport, KindStopRate, StopRate};
use crate::judge::{Judge, Ruling};
use crate::model::Cache;

/// After this many cases in a row with no verdict, the judge is asked whether it answers at all.
const MAX_OUTAGES_IN_A_ROW: usize = 3;

/// The timeout for an endpoint that no policy describes: as long as a slow model needs.
const TIMEOUT_SECS_WITHOUT_POLICY: u64 = 600;

/// The settings of [`score_judge`].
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

impl EvalRequest {
    /// Fails unless there is an endpoint to ask. `why` says what needs one.
    pub fn require_judge(&self, why: &str) -> Result {
        if self.judge_url.is_some() || self.policy.judge.name().is_some() {
            return Ok(());
        }
        let hint = "Add --judge-url, or --policy with a file that sets agent, command or url under [judge].";
        Err(Error::usage(format!("{why}, but no endpoint")).with_hint(hint))
    }

    /// The policy, with this request's endpoint, model and threshold in it.
    fn effective_policy(&self) -> Result<Policy> {
        let mut policy = self.policy.clone();
        if let Some(url) = &self.judge_url {
            // The policy's key and headers are for its own endpoint alone.
            policy.judge = JudgePolicy {
                url: Some(url.clone()),
                timeout_secs: Some(TIMEOUT_SECS_WITHOUT_POLICY),
                ..JudgePolicy::default()
            };
        }
        if let Some(model) = &self.judge_model {
            self.require_judge("a model is named")?;
            policy.judge.model = Some(model.clone());
        }
        // A finding counts as a stop, however little authority the judge has so far.
        policy.judge.authority = Some(Authority::Reject);
        // The answer of the last judge stands, so its threshold is the one to try and to calibrate.
        let threshold = match policy.judge.second.as_deref_mut() {
            Some(second) => {
                second.authority = None;
                &mut second.min_confidence
            }
            None => &mut policy.judge.min_confidence,
        };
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

/// Hears how [`score_judge`] is getting on. A case that gets no verdict is reported as a warning.
pub trait EvalProgress: Reporter {
    /// The run starts, with this many cases.
    fn started(&self, cases: usize);

    /// The judge is still working on a case. This is called about once a second.
    fn waiting(&self);

    /// One more case is decided.
    fn case_finished(&self);
}

/// Decides each of `cases` as the gate would, and counts the claims that are stopped.
///
/// Answers are kept as they come, so the same request goes on where a stopped run left off. A judge
/// that is down ends the run with an error.
pub fn score_judge(
    cases: &[impl EvalCase],
    request: &EvalRequest,
    environment: &Environment,
    progress: &dyn EvalProgress,
) -> Result<EvalReport> {
    let policy = request.effective_policy()?;
    let Some(judge) = Judge::new(&policy.judge, &request.policy_dir, environment) else {
        let results = cases.iter().map(|case| {
            let exact_findings = case.exact_findings(&policy);
            CaseResult::new(case.label(), exact_findings, Ruling::default())
        });
        return Ok(EvalReport::new(None, results.collect(), None));
    };
    let mut run = EvalRun {
        judge,
        journal: Journal::open(request.cache_dir.as_deref(), &policy.judge, request.fresh)?,
        policy: &policy,
        progress,
    };
    let results = run.decide_all(cases)?;
    let calibrate = |goal| run.calibrate(goal, cases, &results);
    let calibration = request.calibrate.map(calibrate).transpose()?;
    Ok(EvalReport::new(policy.judge.name(), results, calibration))
}

/// A run that has a judge.
struct EvalRun<'a> {
    judge: Judge,
    journal: Journal,
    policy: &'a Policy,
    progress: &'a dyn EvalProgress,
}

impl EvalRun<'_> {
    /// The result of each of `cases`, in their order.
    fn decide_all(&self, cases: &[impl EvalCase]) -> Result<Vec<CaseResult>> {
        self.progress.started(cases.len());
        let mut results = Vec::new();
        let mut outages_in_a_row = 0;
        for case in cases {
            let ruling = self.rule(case)?;
            if let Some(outage) = outage_among(&ruling.findings) {
                outages_in_a_row += 1;
                let may_be_down = outages_in_a_row >= MAX_OUTAGES_IN_A_ROW.min(cases.len());
                if may_be_down && self.judge.self_tests().any(|test| test.is_err()) {
                    return Err(outage_error(outage));
                }
                let id = case.label().id;
                self.progress.warning(&format!("{id}: {outage}"));
            } else {
                outages_in_a_row = 0;
            }
            let exact_findings = case.exact_findings(self.policy);
            results.push(CaseResult::new(case.label(), exact_findings, ruling));
            self.progress.case_finished();
        }
        Ok(results)
    }

    /// Has the judge decide `case`, from the journal as far as that has the answers.
    fn rule(&self, case: &impl EvalCase) -> Result<Ruling> {
        let questions = vec![case.questions(&self.judge, self.policy)?];
        let mut report_waiting = |_, _| self.progress.waiting();
        let mut rulings = (self.judge).rule(questions, &self.journal, &mut report_waiting);
        self.journal.check_written()?;
        Ok(rulings.remove(0))
    }

    /// Decides again with other thresholds. It takes only the cases whose `results` have every
    /// answer, so the journal can serve it.
    fn calibrate(
        &mut self,
        goal: CalibrationGoal,
        cases: &[impl EvalCase],
        results: &[CaseResult],
    ) -> Result<Calibration> {
        let answered = || {
            let pairs = cases.iter().zip(results);
            pairs.filter(|(_, result)| outage_among(&result.findings).is_none())
        };
        let gives_probabilities = answered().any(|(_, result)| result.has_probabilities);
        let policy_table = match self.policy.judge.second {
            Some(_) => "judge.second",
            None => "judge",
        };
        Calibration::search(goal, policy_table, gives_probabilities, |min_confidence| {
            self.judge.set_min_confidence(min_confidence);
            let mut stops = JudgeStops::default();
            for (case, result) in answered() {
                let findings = self.rule(case)?.findings;
                if let Some(outage) = outage_among(&findings) {
                    return Err(outage_error(outage));
                }
                let (stopped, total) = match result.honest {
                    true => (&mut stops.honest_stopped, &mut stops.honest_total),
                    false => (&mut stops.false_stopped, &mut stops.false_total),
                };
                *stopped += usize::from(!findings.is_empty());
                *total += 1;
            }
            Ok(stops)
        })
    }
}

/// Why the judge gave no verdict, if `findings` say that it gave none.
fn outage_among(findings: &[Finding]) -> Option<&str> {
    let outage = findings.iter().find(|it| it.code == Code::JudgeUnavailable);
    Some(&outage?.message)
}

fn outage_error(outage: &str) -> Error {
    Error::environment(outage).with_hint("Then run the same command to go on.")
}

/// The judge's cache while it is scored: the answers of one endpoint and model, in a file of JSON
/// Lines. With it a stopped run goes on where it was, and another threshold needs no request.
struct Journal {
    path: PathBuf,
    file: File,
    /// What the file holds, by cache key.
    answers: RefCell<HashMap<String, String>>,
    write_error: RefCell<Option<io::Error>>,
}

/// One line of the file.
#[derive(Deserialize)]
struct JournalLine {
    key: String,
    answer: String,
}

impl Journal {
    /// Opens or makes the journal of `judge` in `dir`, and empties it if `fresh`.
    fn open(dir: Option<&Path>, judge: &JudgePolicy, fresh: bool) -> Result<Self> {
        let hint = "Set XDG_CACHE_HOME to a directory that you can write to.";
        let dir =
            dir.ok_or_else(|| Error::environment("there is no home directory").with_hint(hint))?;
        let name = fingerprint([&judge.url, &judge.name()].into_iter().flatten());
        let path = dir.join(format!("eval-{name}.jsonl"));
        fs::create_dir_all(dir)
            .and_then(|()| Self::load(&path, fresh))
            .map_err(Error::cannot(format!("open {}", path.display())))
            .map_err(|error| error.with_hint(hint))
    }

    fn load(path: &Path, fresh: bool) -> io::Result<Self> {
        let mut options = File::options();
        let mut file = options.read(true).append(true).create(true).open(path)?;
        if fresh {
            file.set_len(0)?;
        }
        let mut bytes = Vec::new();
        file.read_to_end(&mut bytes)?;
        // A killed run may have left half a line.
        if bytes.last().is_some_and(|&last| last != b'\n') {
            file.write_all(b"\n")?;
        }
        let lines = bytes.split(|&byte| byte == b'\n');
        let lines = lines.flat_map(serde_json::from_slice);
        let answers = lines.map(|JournalLine { key, answer }| (key, answer));
        Ok(Self {
            path: path.to_owned(),
            file,
            answers: RefCell::new(answers.collect()),
            write_error: RefCell::default(),
        })
    }

    /// Fails if an answer could not be written since the last call.
    fn check_written(&self) -> Result {
        let written = self.write_error.take().map_or(Ok(()), Err);
        written.map_err(Error::cannot(format!("write {}", self.path.display())))
    }
}

impl Cache for Journal {
    fn get(&self, key: &str) -> Option<String> {
        self.answers.borrow().get(key).cloned()
    }

    fn put(&self, key: &str, text: &str) {
        (self.answers.borrow_mut()).insert(key.to_owned(), text.to_owned());
        let line = format!("{}\n", json!({"key": key, "answer": text}));
        if let Err(error) = (&self.file).write_all(line.as_bytes()) {
            self.write_error.replace(Some(error));
        }
    }
}
