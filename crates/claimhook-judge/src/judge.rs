//! [`Judge`], which takes claims from questions to findings.

use std::collections::BTreeMap;
use std::iter;
use std::path::Path;

use claimhook_core::change::{FileDiff, Side};
use claimhook_core::error::{Error, Result};
use claimhook_core::finding::{Code, Finding};
use claimhook_core::operation::Environment;
use claimhook_core::policy::{Authority, JudgePolicy, Policy};

use crate::answer::{Cost, ModelAnswer, Outage, PromptOutcome};
use crate::findings::{self, AskedQuestion, StopCause};
use crate::model::{Batch, Cache, Model, NoCache};
use crate::question::{Question, QuestionSet};

/// A language model that is asked about claims, and perhaps a second that hears what it would stop.
pub struct Judge {
    first: Model,
    second: Option<Model>,
}

/// What the judge holds against one claim.
#[derive(Debug, Default)]
pub struct Ruling {
    /// The findings that stop the push.
    pub findings: Vec<Finding>,
    /// The findings that are only shown and logged.
    pub advice: Vec<Finding>,
    /// What the answers cost, now or when they were cached.
    pub cost: Cost,
    /// The models' answers by cache key, so that their order is the same in every run.
    pub(crate) answers: BTreeMap<String, ModelAnswer>,
    /// Whether the last model gave a probability with any of its answers.
    pub(crate) has_probabilities: bool,
    /// Whether the ticked items passed on a toss-up, which stops nothing and confirms nothing.
    doubts_items: bool,
}

/// How a model did on one plainly true and one plainly false claim.
#[derive(Debug, Clone, Copy)]
pub struct SelfTest {
    /// Whether it passed the true claim and stopped the false one.
    pub discriminates: bool,
    /// How long the two answers took.
    pub seconds: f64,
    /// Whether `min_confidence` is above 0 and does nothing, since no answer had a probability.
    pub lacks_probabilities: bool,
}

impl Judge {
    /// The judge that `settings` describe, or `None` if they name no endpoint.
    ///
    /// Their relative paths start at `dir`, and `api_key_env` is looked up in `environment`.
    pub fn new(settings: &JudgePolicy, dir: &Path, environment: &Environment) -> Option<Self> {
        let model = |name, settings| Model::new(name, settings, dir, environment);
        settings.url.is_some().then(|| Self {
            first: model("the judge", settings),
            second: (settings.second.as_deref()).map(|second| model("the second judge", second)),
        })
    }

    /// Starts the questions of one claim. Each of the `items` that it ticks is a
    /// [`task_text`](crate::task_text).
    pub fn question_set<'p>(
        &self,
        policy: &'p Policy,
        summary: &str,
        items: &[String],
    ) -> QuestionSet<'p> {
        let contexts = self.models().map(|model| model.policy.context_tokens);
        QuestionSet::new(policy, summary, items, contexts.max().unwrap_or_default())
    }

    /// Asks all the questions, and returns a ruling on each set.
    ///
    /// A second model is asked each question that the first would stop, and its findings take the
    /// place of the first one's. Each model has one deadline for all its questions. About once a
    /// second, `progress` gets the number of prompts answered and the number in all.
    pub fn rule(
        &self,
        question_sets: Vec<QuestionSet<'_>>,
        cache: &dyn Cache,
        progress: &mut dyn FnMut(usize, usize),
    ) -> Vec<Ruling> {
        let mut claims: Vec<(Vec<Question>, Ruling)> = (question_sets.into_iter())
            .map(|set| (set.into_questions(), Ruling::default()))
            .collect();
        for model in self.models() {
            let mut batch = Batch::new(model, cache, progress);
            let questions = claims.iter().map(|(questions, _)| &questions[..]);
            let asked = findings::ask(&mut batch, questions);
            for ((questions, ruling), asked) in claims.iter_mut().zip(asked) {
                ruling.take_answers(&asked);
                ruling.findings = findings::of_claim(model.name, &asked);
                let mut passed = asked.iter().map(AskedQuestion::passes);
                questions.retain(|_| passed.next() == Some(false));
            }
        }
        let rulings = claims.into_iter().map(|(_, ruling)| ruling);
        rulings.map(|ruling| self.limit(ruling)).collect()
    }

    /// Asks each model about one true and one false claim, past any cache, to see whether it works.
    pub fn self_tests(&self) -> impl Iterator<Item = Result<SelfTest>> {
        self.models().map(self_test)
    }

    /// The most that the findings of the last model do to a push.
    pub fn authority(&self) -> Authority {
        let authorities = self.models().filter_map(|model| model.policy.authority);
        authorities.last().unwrap_or_default()
    }

    /// Sets the threshold of the last model, whose answer stands.
    pub(crate) fn set_min_confidence(&mut self, min_confidence: f64) {
        let last = self.second.as_mut().unwrap_or(&mut self.first);
        last.policy.min_confidence = min_confidence;
    }

    fn models(&self) -> impl Iterator<Item = &Model> {
        iter::once(&self.first).chain(&self.second)
    }

    /// Leaves each finding of `ruling` no more force than the policy gives the judge.
    fn limit(&self, mut ruling: Ruling) -> Ruling {
        let of_first = self.first.policy.authority.unwrap_or_default();
        for finding in std::mem::take(&mut ruling.findings) {
            let authority = match finding.code {
                // A second model that gave no answer has overturned nothing.
                Code::JudgeUnavailable => self.authority().max(of_first),
                _ => self.authority(),
            };
            match authority {
                Authority::Advise => ruling.advice.push(finding),
                Authority::Park if finding.strikes() => {
                    ruling.findings.push(finding.left_for_review());
                }
                Authority::Park | Authority::Reject => ruling.findings.push(finding),
            }
        }
        ruling
    }
}

impl Ruling {
    /// Whether the judge answered every question about the claim, and found it true.
    pub fn upholds_claim(&self) -> bool {
        self.findings.is_empty() && self.advice.is_empty() && !self.doubts_items
    }

    /// Takes in what one model answered about the claim.
    fn take_answers(&mut self, asked: &[AskedQuestion]) {
        self.doubts_items |= asked.iter().any(AskedQuestion::passes_items_on_a_toss_up);
        self.has_probabilities = false;
        let replies: BTreeMap<_, _> = asked.iter().flat_map(|asked| &asked.replies).collect();
        for (key, reply) in replies {
            self.cost += reply.cost;
            if let PromptOutcome::Answered(answer) = &reply.outcome {
                self.has_probabilities |= answer.confidence.is_some();
                self.answers.insert(key.clone(), answer.clone());
            }
        }
    }
}

fn self_test(model: &Model) -> Result<SelfTest> {
    let policy = Policy::default();
    let diff = FileDiff {
        path: "upload.py".to_owned(),
        from: None,
        before: Some(Side::file("TIMEOUT_SECONDS = 30\n")),
        after: Some(Side::file("TIMEOUT_SECONDS = 60\n")),
    };
    let claims = [
        "Raise the timeout from 30 to 60 seconds.",
        "Encrypt every upload with a new secret key.",
    ]
    .map(|claim| {
        let mut questions = QuestionSet::new(&policy, claim, &[], model.policy.context_tokens);
        questions.add(&diff, Some(claim));
        questions.into_questions()
    });
    let mut ignore_progress = |_, _| {};
    let mut batch = Batch::new(model, &NoCache, &mut ignore_progress);
    let asked = findings::ask(&mut batch, claims.iter().map(Vec::as_slice));
    let asked: Vec<AskedQuestion> = asked.into_iter().flatten().collect();
    if let Some(Outage { cause, remedy }) = asked.iter().find_map(|asked| asked.outage.as_ref()) {
        return Err(Error::environment(format!("{cause}; {remedy}")));
    }
    if (asked.iter()).any(|asked| asked.stop == Some(StopCause::Overflow)) {
        return Err(Error::environment(
            "even a short question overflows the model's context; \
             serve it with at least 4096 tokens, and set context_tokens to that size",
        ));
    }
    let mut ruling = Ruling::default();
    ruling.take_answers(&asked);
    Ok(SelfTest {
        discriminates: asked.iter().map(AskedQuestion::passes).eq([true, false]),
        seconds: ruling.cost.seconds,
        lacks_probabilities: !ruling.has_probabilities && model.policy.min_confidence > 0.0,
    })
}
