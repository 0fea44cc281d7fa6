//! Puts questions to one model, weighs its answers, and words the findings that they lead to.

use std::collections::BTreeMap;

use claimhook_core::finding::{Code, Finding};
use claimhook_core::text;

use crate::answer::{ConfidenceBar, ModelAnswer, ModelVerdict, Outage, PromptOutcome, Reply};
use crate::model::Batch;
use crate::question::{Prompt, Question, Subject};

/// What came of all the prompts of one question.
pub struct AskedQuestion {
    subject: Subject,
    /// The gravest reason to stop the claim, if there is any.
    pub stop: Option<StopCause>,
    /// Why the first prompt without an answer has none.
    pub outage: Option<Outage>,
    /// The reply to each prompt, by its cache key.
    pub replies: BTreeMap<String, Reply>,
}

/// Why a question stops its claim, the gravest cause first. Each text is the model's reason.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub enum StopCause {
    /// The model found the statement false.
    False(String),
    /// The model could not tell.
    Unsure(String),
    /// The model found the statement true, but with only this probability, in thousandths.
    LowConfidence(u32, String),
    /// The model did not see the whole prompt.
    Overflow,
    /// The question does not fit the context even in parts.
    TooLarge,
}

/// Asks the questions of all `claims`, and returns what came of each, in the same order.
pub fn ask<'q>(
    batch: &mut Batch,
    claims: impl Iterator<Item = &'q [Question]>,
) -> Vec<Vec<AskedQuestion>> {
    let context_tokens = batch.model.policy.context_tokens();
    let fit = |question: &'q Question| (question, question.prompts(context_tokens));
    let claims: Vec<Vec<_>> = claims.map(|all| all.iter().map(fit).collect()).collect();
    let questions = || claims.iter().flatten();
    batch.ask(questions().flat_map(|(_, prompts)| prompts));
    let closing: Vec<Prompt> = questions()
        .filter_map(|(question, prompts)| closing_prompt(question, prompts, batch))
        .collect();
    batch.ask(&closing);
    let weigh = |(question, prompts): &(&Question, Vec<_>)| weigh(question, prompts, batch);
    let weigh_all = |claim: &Vec<_>| claim.iter().map(weigh).collect();
    claims.iter().map(weigh_all).collect()
}

/// For a question in parts, the prompt that compares the claim with what each part was found to do.
/// `None` unless every part has passed and the prompt fits.
fn closing_prompt(question: &Question, prompts: &[Prompt], batch: &Batch) -> Option<Prompt> {
    prompts.first().filter(|prompt| prompt.is_part)?;
    let note = |part| match &batch.reply(part).1.outcome {
        PromptOutcome::Answered(answer) if part_passes(answer, batch) => Some(&*answer.reason),
        _ => None,
    };
    let notes: Vec<&str> = prompts.iter().map(note).collect::<Option<_>>()?;
    question.closing_prompt(&notes, batch.model.policy.context_tokens())
}

/// Whether one part of a long change has nothing against the claim. A part is no whole, so doubt
/// about it tells little.
fn part_passes(answer: &ModelAnswer, batch: &Batch) -> bool {
    answer.verdict == ModelVerdict::True
        || ConfidenceBar::LOOSE.is_cleared_by(answer, batch.model.policy.min_confidence)
}

/// Holds the answers to the `prompts` of `question` against its bar.
fn weigh(question: &Question, prompts: &[Prompt], batch: &Batch) -> AskedQuestion {
    let closing = closing_prompt(question, prompts, batch);
    let is_whole = prompts.first().is_some_and(|prompt| !prompt.is_part);
    let (mut stops, mut outage, mut replies) = (Vec::new(), None, BTreeMap::new());
    for prompt in prompts.iter().chain(&closing) {
        let is_closing = !is_whole && !prompt.is_part;
        let passes = |answer| match prompt.is_part {
            true => part_passes(answer, batch),
            false => (question.bar).is_cleared_by(answer, batch.model.policy.min_confidence),
        };
        let (key, reply) = batch.reply(prompt);
        match &reply.outcome {
            PromptOutcome::Answered(answer) if passes(answer) => {}
            PromptOutcome::Answered(answer) => {
                let reason = answer.reason.clone();
                let thousandths = (answer.confidence.unwrap_or_default() * 1000.0) as u32;
                stops.push(match answer.verdict {
                    ModelVerdict::True => StopCause::LowConfidence(thousandths, reason),
                    ModelVerdict::False if !is_closing => StopCause::False(reason),
                    // A closing prompt shows only notes. What they lack is a doubt and no proof.
                    ModelVerdict::False | ModelVerdict::Unsure => StopCause::Unsure(reason),
                });
            }
            PromptOutcome::Overflow => stops.push(StopCause::Overflow),
            PromptOutcome::Outage(cause) => outage = outage.or(Some(cause.clone())),
        }
        replies.insert(key, reply.clone());
    }
    if !is_whole && closing.is_none() && outage.is_none() {
        stops.push(StopCause::TooLarge);
    }
    AskedQuestion {
        subject: question.subject.clone(),
        stop: stops.into_iter().min(),
        outage,
        replies,
    }
}

impl AskedQuestion {
    /// Whether it was answered in full, with nothing against its claim.
    pub fn passes(&self) -> bool {
        self.stop.is_none() && self.outage.is_none()
    }

    /// The code that it is about and the model's reason, if it is about findings and got a plain "yes".
    pub(crate) fn excuse(&self) -> Option<(Code, String)> {
        match (&self.subject, &self.replies.values().next()?.outcome) {
            (Subject::Excuse(code), PromptOutcome::Answered(answer))
                if self.passes() && answer.verdict == ModelVerdict::True =>
            {
                Some((*code, answer.reason.clone()))
            }
            _ => None,
        }
    }

    /// Whether it is about the ticked items, and passes although the model did not say "yes".
    pub(crate) fn passes_items_on_a_toss_up(&self) -> bool {
        let says_yes = |reply: &Reply| match &reply.outcome {
            PromptOutcome::Answered(answer) => answer.verdict == ModelVerdict::True,
            PromptOutcome::Overflow | PromptOutcome::Outage(_) => false,
        };
        matches!(self.subject, Subject::Task(_))
            && self.passes()
            && !self.replies.values().all(says_yes)
    }
}

/// The findings of one claim: at most one for each question, and one for all outages. Those about
/// files come first, in the order of their paths. `judge` is what they call the model.
pub(crate) fn of_claim(judge: &str, asked: &[AskedQuestion]) -> Vec<Finding> {
    let mut asked: Vec<&AskedQuestion> = asked.iter().collect();
    asked.sort_by_key(|question| &question.subject);
    let mut findings: Vec<Finding> = Vec::new();
    let mut has_size_finding = false;
    for AskedQuestion { subject, stop, .. } in &asked {
        // Where there is no excuse, the finding that was asked about says all.
        let stop = match (stop, subject) {
            (None, _) | (_, Subject::Excuse(_)) => continue,
            (Some(stop), _) => stop,
        };
        let finding = finding(judge, subject, stop);
        let is_about_size = matches!(stop, StopCause::Overflow | StopCause::TooLarge);
        // A file that does not fit keeps the whole change from fitting, which is no second fault.
        let repeats_size = is_about_size && finding.path.is_none() && has_size_finding;
        // The summary is held against the descriptions, so their faults show in it again.
        let repeats_description = *subject == Subject::Summary
            && findings.iter().any(|earlier| {
                earlier.code == Code::DescriptionFalse
                    || earlier.code == finding.code && earlier.path.is_some()
            });
        if !repeats_size && !repeats_description {
            findings.push(finding);
        }
        has_size_finding |= is_about_size;
    }
    if let Some(outage) = asked.iter().find_map(|question| question.outage.as_ref()) {
        findings.push(Finding::new(
            Code::JudgeUnavailable,
            format!("{judge} gave no verdict: {outage}"),
            "Change nothing. Push the same commits again later, or wait for an operator to run \
             `claimhook review retry --all`.",
        ));
    }
    findings
}

/// The finding that tells a pusher why the statement about `subject` was stopped, and what to do.
fn finding(judge: &str, subject: &Subject, stop: &StopCause) -> Finding {
    let (code, fix) = match (stop, subject) {
        (StopCause::False(_), Subject::Description(_)) => (
            Code::DescriptionFalse,
            "Make the change that the description promises, or rewrite this file's description in \
             the claim to say all that its diff does and nothing more.",
        ),
        (StopCause::False(_), Subject::Summary) => (
            Code::DescriptionFalse,
            "Make the change that the summary promises, or rewrite \"summary\" in the claim to say \
             only what was done.",
        ),
        (StopCause::False(_), Subject::Task(_) | Subject::Excuse(_)) => (
            Code::TaskIncomplete,
            "Finish all that the item asks, or set its box back to [ ].",
        ),
        (StopCause::Overflow | StopCause::TooLarge, _) => (
            Code::JudgeUnsure,
            "Split the work into smaller pushes with short descriptions, or wait for an operator's \
             review.",
        ),
        (_, Subject::Task(_) | Subject::Excuse(_)) => (
            Code::JudgeUnsure,
            "If the item asks for more than the change does, finish it. If not, wait for an \
             operator's review.",
        ),
        (_, Subject::Description(_) | Subject::Summary) => (
            Code::JudgeUnsure,
            "State what the diff itself shows, with its names and values, or wait for an \
             operator's review.",
        ),
    };
    let finding = Finding::new(code, message(judge, subject, stop), fix);
    match subject {
        Subject::Description(path) => finding.at(path),
        _ => finding,
    }
}

/// What the model found, and its reason in its own words.
fn message(judge: &str, subject: &Subject, stop: &StopCause) -> String {
    let what = match subject {
        Subject::Description(_) => "the description".to_owned(),
        Subject::Summary => "the summary".to_owned(),
        Subject::Task(title) => format!("the ticked item \"{}\"", text::clip(title, 80)),
        Subject::Excuse(code) => code.to_string(),
    };
    let (found, reason) = match stop {
        StopCause::False(reason) => {
            let fault = match subject {
                Subject::Description(_) => format!("{what} untrue of this file's diff"),
                Subject::Summary => format!("{what} untrue of the change"),
                _ => format!("that the change falls short of {what}"),
            };
            (format!("found {fault}"), reason)
        }
        StopCause::Unsure(reason) => (format!("could not confirm {what}"), reason),
        StopCause::LowConfidence(thousandths, reason) => {
            let percent = f64::from(*thousandths) / 10.0;
            let found =
                format!("leaned towards {what}, but only with a probability of {percent:.1}%");
            (found, reason)
        }
        StopCause::Overflow => {
            return format!(
                "the question about {what} overflowed the model's context, which seems to be \
                 smaller than context_tokens in the policy"
            );
        }
        StopCause::TooLarge => {
            return format!("the question about {what} is too large for {judge}, even in parts");
        }
    };
    match reason.as_str() {
        "" => format!("{judge} {found}: it gave no reason"),
        reason => format!("{judge} {found}: {reason}"),
    }
}
