//! What can stand against a statement, and the finding that tells a pusher of it.

use claimhook_core::finding::{Code, Finding};
use claimhook_core::text;

use crate::answer::Outage;
use crate::lazy_endpoint::JudgeRole;
use crate::question::{Question, QuestionSubject};

/// What stands against one question's statement, the gravest first. Each text is the model's reason.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub enum Objection<'a> {
    /// The model found the statement false.
    False(&'a str),
    /// The model could not tell.
    Unsure(&'a str),
    /// The model found the statement true, but with too low a probability.
    LowConfidence {
        /// The probability that it gave.
        thousandths: u32,
        /// Why it found so.
        reason: &'a str,
    },
    /// The model did not see the whole prompt.
    Overflow,
    /// The question does not fit the context even in parts.
    TooLarge,
}

/// The finding that tells a pusher of `objection`, and what to do about it.
pub fn objection_finding(judge: JudgeRole, question: &Question, objection: &Objection) -> Finding {
    let message = message(judge, question, objection);
    let finding = match (objection, &question.subject) {
        (Objection::False(_), QuestionSubject::Description(_)) => Finding::new(
            Code::DescriptionFalse,
            message,
            "Make the change that the description promises, or rewrite this file's description in the claim to say \
             all that its diff does and nothing more.",
        ),
        (Objection::False(_), QuestionSubject::Summary) => Finding::new(
            Code::DescriptionFalse,
            message,
            "Make the change that the summary promises, or rewrite \"summary\" in the claim to say only what was done.",
        ),
        (Objection::False(_), QuestionSubject::Task(_)) => Finding::new(
            Code::TaskIncomplete,
            message,
            "Finish all that the item asks, or set its box back to [ ].",
        ),
        (Objection::Overflow | Objection::TooLarge, _) => Finding::new(
            Code::JudgeUnsure,
            message,
            "Split the work into smaller pushes with short descriptions, or wait for an operator's review.",
        ),
        (_, QuestionSubject::Task(_)) => Finding::new(
            Code::JudgeUnsure,
            message,
            "If the item asks for more than the change does, finish it. If not, wait for an operator's review.",
        ),
        _ => Finding::new(
            Code::JudgeUnsure,
            message,
            "State what the diff itself shows, with its names and values, or wait for an operator's review.",
        ),
    };
    match &question.subject {
        QuestionSubject::Description(path) => finding.at(path),
        _ => finding,
    }
}

/// What the judge found, with the facts that spoke against the statement and then its own reason.
fn message(judge: JudgeRole, question: &Question, objection: &Objection) -> String {
    let what = match &question.subject {
        QuestionSubject::Description(_) => "the description".to_owned(),
        QuestionSubject::Summary => "the summary".to_owned(),
        QuestionSubject::Task(title) => format!("the ticked item \"{}\"", text::clip(title, 80)),
    };
    let because = |reason: &str| match (question.facts_against.as_str(), reason) {
        ("", "") => "it gave no reason".to_owned(),
        ("", only) | (only, "") => only.to_owned(),
        (facts, reason) => format!("{facts} The model said: {reason}"),
    };
    match (objection, &question.subject) {
        (Objection::False(reason), QuestionSubject::Description(_)) => format!(
            "{judge} found the description untrue of this file's diff: {}",
            because(reason)
        ),
        (Objection::False(reason), QuestionSubject::Summary) => format!(
            "{judge} found the summary untrue of the change: {}",
            because(reason)
        ),
        (Objection::False(reason), QuestionSubject::Task(_)) => format!(
            "{judge} found that the change falls short of {what}: {}",
            because(reason)
        ),
        (Objection::Unsure(reason), _) => {
            format!("{judge} could not confirm {what}: {}", because(reason))
        }
        (
            Objection::LowConfidence {
                thousandths,
                reason,
            },
            _,
        ) => format!(
            "{judge} leaned towards {what}, but only with a probability of {:.1}%: {}",
            f64::from(*thousandths) / 10.0,
            because(reason)
        ),
        (Objection::Overflow, _) => format!(
            "the question about {what} overflowed the model's context, which seems to be smaller than \
             context_tokens in the policy"
        ),
        (Objection::TooLarge, _) => {
            format!("the question about {what} is too large for {judge}, even in parts")
        }
    }
}

/// The finding for a judge that gave no verdict.
pub fn outage_finding(judge: JudgeRole, outage: &Outage) -> Finding {
    Finding::new(
        Code::JudgeUnavailable,
        format!("{judge} gave no verdict: {outage}"),
        "Change nothing. Push the same commits again later, or wait for an operator to run `claimhook review retry`.",
    )
}
