//! [`Judge`], which takes claims from questions to findings.

use std::collections::BTreeMap;
use std::iter;
use std::path::Path;

use claimhook_core::finding::{Code, Finding};
use claimhook_core::operation::Environment;
use claimhook_core::policy::{Authority, JudgePolicy, Policy};
use claimhook_core::text::fingerprint;
use claimhook_core::usage::Usage;

use crate::answer::{Cost, ModelAnswer, PromptOutcome};
use crate::findings::{self, AskedQuestion};
use crate::model::{Batch, Cache, Model};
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
    /// The codes of the findings that the items call for, each with the model's reason.
    pub excuses: BTreeMap<Code, String>,
    /// What the answers that were not cached have cost.
    pub spent: Usage,
    /// What the answers cost, now or when they were cached.
    pub cost: Cost,
    /// The models' answers by cache key, so that their order is the same in every run.
    pub(crate) answers: BTreeMap<String, ModelAnswer>,
    /// Whether the last model gave a probability with any of its answers.
    pub(crate) has_probabilities: bool,
    /// Whether the ticked items passed on a toss-up, which stops nothing and confirms nothing.
    doubts_items: bool,
}

impl Judge {
    /// The judge that `settings` describe, or `None` if they name none.
    ///
    /// Their relative paths start at `dir`, and keys and programs are looked up in `environment`.
    pub fn new(settings: &JudgePolicy, dir: &Path, environment: &Environment) -> Option<Self> {
        let model = |name, settings| Model::new(name, settings, dir, environment);
        settings.name().map(|_| Self {
            first: model("the judge", settings),
            second: (settings.second.as_deref()).map(|second| model("the second judge", second)),
        })
    }

    /// Starts the questions of one claim. Each of the `items` that it ticks is a
    /// [`task_text`](crate::task_text).
    pub fn question_set<'p>(
        &self,
        policy: &'p Policy,
        summary: Option<&str>,
        items: &[String],
    ) -> QuestionSet<'p> {
        let contexts = self.models().map(|model| model.policy.context_tokens());
        QuestionSet::new(policy, summary, items, contexts.max().unwrap_or_default())
    }

    /// Asks all the questions, and returns a ruling on each set.
    ///
    /// A second model is asked each question that the first would stop, and its findings take the
    /// place of the first one's. Only the last model is asked for excuses. Each model has one deadline for all its questions. About once a
    /// second, `progress` gets the number of prompts answered and the number in all.
    pub fn rule(
        &self,
        question_sets: Vec<QuestionSet<'_>>,
        cache: &dyn Cache,
        progress: &mut dyn FnMut(usize, usize),
    ) -> Vec<Ruling> {
        let (questions, mut about_findings): (Vec<_>, Vec<_>) = question_sets
            .into_iter()
            .map(QuestionSet::into_questions)
            .unzip();
        let mut claims: Vec<(Vec<Question>, Ruling)> = questions
            .into_iter()
            .map(|it| (it, Ruling::default()))
            .collect();
        for model in self.models() {
            if std::ptr::eq(model, self.last()) {
                for ((questions, _), more) in claims.iter_mut().zip(&mut about_findings) {
                    questions.append(more);
                }
            }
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

    /// A digest of the last model's address and settings.
    pub fn identity(&self) -> String {
        fingerprint(&self.last().identity)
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

    /// The model whose answers stand.
    pub(crate) fn last(&self) -> &Model {
        self.second.as_ref().unwrap_or(&self.first)
    }

    pub(crate) fn models(&self) -> impl Iterator<Item = &Model> {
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
    pub(crate) fn take_answers(&mut self, asked: &[AskedQuestion]) {
        self.doubts_items |= asked.iter().any(AskedQuestion::passes_items_on_a_toss_up);
        self.excuses = asked.iter().filter_map(AskedQuestion::excuse).collect();
        self.has_probabilities = false;
        let replies: BTreeMap<_, _> = asked.iter().flat_map(|asked| &asked.replies).collect();
        for (key, reply) in replies {
            self.cost += reply.cost;
            if !reply.is_remembered {
                self.spent.add(reply.cost.usage());
            }
            if let PromptOutcome::Answered(answer) = &reply.outcome {
                self.has_probabilities |= answer.confidence.is_some();
                self.answers.insert(key.clone(), answer.clone());
            }
        }
    }
}
