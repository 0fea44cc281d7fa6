//! [`Judge`], which takes claims from questions to findings.

use std::path::Path;
use std::time::Instant;

use claimhook_core::change::{FileDiff, Side};
use claimhook_core::environment::Environment;
use claimhook_core::finding::{Code, Finding};
use claimhook_core::policy::{Authority, JudgePolicy};

use crate::answer::{Outage, PromptOutcome};
use crate::batch::RequestBatch;
use crate::cache::{Cache, NoCache};
use crate::endpoint::Usage;
use crate::findings;
use crate::lazy_endpoint::{JudgeRole, LazyEndpoint};
use crate::question::{Question, QuestionContent};
use crate::question_set::QuestionSet;
use crate::ruling::Ruling;

/// How the judge did on one plainly true and one plainly false claim.
#[derive(Debug, Clone, Copy)]
pub struct Probe {
    /// Whether it passed the true claim and stopped the false one.
    pub discriminates: bool,
    /// How long the two answers took.
    pub seconds: f64,
    /// Whether `min_confidence` is above 0 and does nothing, since no answer had a probability.
    pub lacks_probabilities: bool,
}

/// Why the judge did not answer [`Judge::self_test`]. It displays as the cause and the fix.
#[derive(Debug, thiserror::Error)]
pub enum ProbeError {
    /// The endpoint could not be reached, or gave no verdict.
    #[error("{cause}; {remedy}")]
    Unavailable {
        /// What went wrong.
        cause: String,
        /// What an operator can do about it.
        remedy: &'static str,
    },
    /// The model's context does not hold even a short question.
    #[error(
        "even a short question overflows the model's context; \
         serve it with at least 4096 tokens, and set context_tokens to that size"
    )]
    ContextTooSmall,
}

/// A language model that is asked about claims, and perhaps a second that hears what it would stop.
pub struct Judge {
    endpoint: LazyEndpoint,
    authority: Authority,
    second: Option<Box<Judge>>,
}

/// What one judge made of one claim.
struct ClaimOutcome {
    findings: Vec<Finding>,
    /// The questions that led to the findings.
    stopped: Vec<QuestionContent>,
    /// Whether the ticked items passed on a toss-up whose word was not "yes".
    doubts_items: bool,
}

impl Judge {
    /// The judge that `settings` describe, or `None` if they name no endpoint.
    ///
    /// Their relative paths start at `dir`, and `api_key_env` is looked up in `environment`. No
    /// file is read until a question has no cached answer.
    pub fn with_environment(
        settings: &JudgePolicy,
        dir: &Path,
        environment: &Environment,
    ) -> Option<Self> {
        let authority = settings.authority.unwrap_or_default();
        let second = |second: &JudgePolicy| Self {
            endpoint: LazyEndpoint::new(second, JudgeRole::Second, dir, environment),
            authority: second.authority.unwrap_or(authority),
            second: None,
        };
        settings.url.is_some().then(|| Self {
            endpoint: LazyEndpoint::new(settings, JudgeRole::First, dir, environment),
            authority,
            second: settings.second.as_deref().map(second).map(Box::new),
        })
    }

    /// [`Judge::with_environment`] with the variables of this process.
    #[deprecated(note = "reads the process's environment; use `Judge::with_environment`")]
    #[expect(
        clippy::disallowed_methods,
        reason = "kept for the first release's callers"
    )]
    pub fn new(policy: &JudgePolicy, dir: &Path) -> Option<Self> {
        Self::with_environment(policy, dir, &std::env::vars_os().collect())
    }

    /// Starts the questions of one claim. `items` are the checklist items that it ticks.
    pub fn question_set(&self, summary: &str, items: &[String]) -> QuestionSet {
        let second_context = self.second().map_or(0, Self::context_tokens);
        QuestionSet::new(summary, items, self.context_tokens().max(second_context))
    }

    /// The former name of [`Judge::question_set`].
    #[deprecated(note = "renamed to `question_set`")]
    pub fn docket(&self, summary: &str, items: &[String]) -> QuestionSet {
        self.question_set(summary, items)
    }

    /// Asks all the questions, and returns the findings of each set, whatever the judge's authority.
    ///
    /// A second judge is asked each question that the first would stop, and its findings take the
    /// place of the first one's. Each judge has one deadline for all its questions. About once a
    /// second, `progress` gets the number of prompts answered and the number in all.
    pub fn decide(
        &self,
        question_sets: Vec<QuestionSet>,
        cache: &dyn Cache,
        progress: &mut dyn FnMut(usize, usize),
    ) -> Vec<Vec<Finding>> {
        let outcomes = self.ask_both(question_sets, cache, progress).into_iter();
        outcomes.map(|outcome| outcome.findings).collect()
    }

    /// [`Judge::decide`], with each finding held to the authority that the policy gives the judge.
    pub fn rule(
        &self,
        question_sets: Vec<QuestionSet>,
        cache: &dyn Cache,
        progress: &mut dyn FnMut(usize, usize),
    ) -> Vec<Ruling> {
        let rule_on = |outcome: ClaimOutcome| {
            let mut ruling = Ruling {
                doubts_items: outcome.doubts_items,
                ..Ruling::default()
            };
            for finding in outcome.findings {
                let authority = self.authority_for(&finding);
                ruling.add(finding, authority);
            }
            ruling
        };
        let outcomes = self.ask_both(question_sets, cache, progress);
        outcomes.into_iter().map(rule_on).collect()
    }

    /// Asks about one true and one false claim, past any cache, to see whether the judge works.
    /// A [second judge](Judge::second) is not asked.
    pub fn self_test(&self) -> Result<Probe, ProbeError> {
        let true_claim = self.sample_questions("Raise the timeout from 30 to 60 seconds.");
        let false_claim = self.sample_questions("Encrypt every upload with a new secret key.");
        let prompts = || {
            let questions = true_claim.iter().chain(&false_claim);
            questions.flat_map(Question::prompts)
        };
        let start = Instant::now();
        let mut ignore_progress = |_, _| {};
        let mut batch = RequestBatch::new(&self.endpoint, &NoCache, &mut ignore_progress);
        batch.ask(prompts());
        let mut has_probability = false;
        for prompt in prompts() {
            match batch.outcome(prompt) {
                PromptOutcome::Answered(answer) => has_probability |= answer.confidence.is_some(),
                PromptOutcome::Overflow => return Err(ProbeError::ContextTooSmall),
                PromptOutcome::Outage(outage) => {
                    let Outage { cause, remedy } = outage.clone();
                    return Err(ProbeError::Unavailable { cause, remedy });
                }
            }
        }
        let passes = |claim: &[Question]| findings::of_claim(claim, &batch).is_empty();
        Ok(Probe {
            discriminates: passes(&true_claim) && !passes(&false_claim),
            seconds: start.elapsed().as_secs_f64(),
            lacks_probabilities: !has_probability && self.endpoint.policy().min_confidence > 0.0,
        })
    }

    /// [`Judge::self_test`] with its error as text.
    #[deprecated(note = "use `self_test`, whose error is a type")]
    pub fn probe(&self) -> Result<Probe, String> {
        self.self_test().map_err(|error| error.to_string())
    }

    /// What this judge and its second have spent so far.
    pub fn usage(&self) -> Usage {
        let own = self.endpoint.usage();
        let second = self.second().map(Self::usage).unwrap_or_default();
        Usage {
            requests: own.requests.saturating_add(second.requests),
            prompt_tokens: own.prompt_tokens.saturating_add(second.prompt_tokens),
            reply_tokens: own.reply_tokens.saturating_add(second.reply_tokens),
        }
    }

    /// The judge that is asked what this one would stop.
    pub fn second(&self) -> Option<&Self> {
        self.second.as_deref()
    }

    /// The most that this judge's findings do to a push.
    pub fn authority(&self) -> Authority {
        self.authority
    }

    fn context_tokens(&self) -> usize {
        self.endpoint.policy().context_tokens
    }

    /// The authority behind `finding`, which is the last judge's.
    fn authority_for(&self, finding: &Finding) -> Authority {
        match self.second() {
            None => self.authority,
            // A second judge that gave no answer has overturned nothing.
            Some(second) if finding.code == Code::JudgeUnavailable => {
                second.authority.max(self.authority)
            }
            Some(second) => second.authority,
        }
    }

    /// Asks this judge, and then its second whatever it would stop.
    fn ask_both(
        &self,
        question_sets: Vec<QuestionSet>,
        cache: &dyn Cache,
        progress: &mut dyn FnMut(usize, usize),
    ) -> Vec<ClaimOutcome> {
        let claims = question_sets.into_iter().map(QuestionSet::into_questions);
        let outcomes = self.ask(claims, cache, progress);
        let Some(second) = self.second() else {
            return outcomes;
        };
        let doubts: Vec<bool> = outcomes.iter().map(|first| first.doubts_items).collect();
        let stopped = outcomes.into_iter().map(|outcome| outcome.stopped);
        let mut outcomes = second.ask(stopped, cache, progress);
        for (outcome, first_doubts) in outcomes.iter_mut().zip(doubts) {
            outcome.doubts_items |= first_doubts;
        }
        outcomes
    }

    /// Asks this judge alone the questions of all `claims`, inside one deadline.
    fn ask(
        &self,
        claims: impl Iterator<Item = Vec<QuestionContent>>,
        cache: &dyn Cache,
        progress: &mut dyn FnMut(usize, usize),
    ) -> Vec<ClaimOutcome> {
        let contents: Vec<Vec<QuestionContent>> = claims.collect();
        let fitted: Vec<Vec<Question>> = contents.iter().map(|claim| self.fit(claim)).collect();
        let questions = || fitted.iter().flatten();
        let mut batch = RequestBatch::new(&self.endpoint, cache, progress);
        batch.ask(questions().flat_map(Question::prompts));
        let combining_prompts: Vec<_> = questions()
            .filter_map(|question| findings::combining_prompt(question, &batch))
            .collect();
        batch.ask(&combining_prompts);
        contents
            .into_iter()
            .zip(&fitted)
            .map(|(contents, questions)| ClaimOutcome {
                findings: findings::of_claim(questions, &batch),
                doubts_items: (questions.iter())
                    .any(|question| findings::passes_items_on_a_toss_up(question, &batch)),
                stopped: (contents.into_iter().zip(questions))
                    .filter(|(_, question)| !findings::passes(question, &batch))
                    .map(|(content, _)| content)
                    .collect(),
            })
            .collect()
    }

    /// `contents` as questions that fit this judge's context.
    fn fit(&self, contents: &[QuestionContent]) -> Vec<Question> {
        let fit = |content: &QuestionContent| content.fitted_to(self.context_tokens());
        contents.iter().map(fit).collect()
    }

    /// The questions of `claim` about a change that raises a timeout from 30 to 60 seconds.
    fn sample_questions(&self, claim: &str) -> Vec<Question> {
        let diff = FileDiff {
            path: "upload.py".to_owned(),
            from: None,
            before: Some(Side::file("TIMEOUT_SECONDS = 30\n")),
            after: Some(Side::file("TIMEOUT_SECONDS = 60\n")),
        };
        let mut questions = self.question_set(claim, &[]);
        questions.add(&diff, Some(claim));
        self.fit(&questions.into_questions())
    }
}
