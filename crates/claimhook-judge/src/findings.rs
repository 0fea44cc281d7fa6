//! Turns the model's answers into findings.

use claimhook_core::finding::{Code, Finding};

use crate::answer::{ModelAnswer, ModelVerdict, Outage, PromptOutcome};
use crate::batch::RequestBatch;
use crate::confidence_bar::ConfidenceBar;
use crate::objection::{Objection, objection_finding, outage_finding};
use crate::prompt::Prompt;
use crate::question::{Question, QuestionForm, QuestionSubject};
use crate::sanitize::sanitize;

/// What came of all the prompts of one question.
struct QuestionOutcome<'a> {
    /// The gravest objection, if there is any.
    objection: Option<Objection<'a>>,
    /// Why the first prompt without an answer has none.
    outage: Option<&'a Outage>,
}

/// For a question in parts, the prompt that compares the claim with what each part was found to do.
/// `None` unless every part has passed and the prompt fits.
pub fn combining_prompt(question: &Question, batch: &RequestBatch) -> Option<Prompt> {
    let QuestionForm::Parts {
        prompts,
        facts,
        statement,
    } = &question.form
    else {
        return None;
    };
    let mut notes =
        "The change is too long to show. This is what each part of it does.\n".to_owned();
    for (index, part) in prompts.iter().enumerate() {
        let reason = match batch.outcome(part) {
            PromptOutcome::Answered(answer) if part_passes(answer, batch) => &answer.reason,
            _ => return None,
        };
        notes.push_str(&format!("Part {}: {}\n", index + 1, sanitize(reason)));
    }
    let prompt = Prompt::new(&notes, statement, facts);
    prompt
        .spare_tokens(batch.policy().context_tokens)
        .map(|_| prompt)
}

/// The findings of one claim: at most one for each question, and one for all outages. Those about
/// files come first, in the order of their paths.
pub fn of_claim(questions: &[Question], batch: &RequestBatch) -> Vec<Finding> {
    let mut questions: Vec<&Question> = questions.iter().collect();
    questions.sort_by_key(|question| &question.subject);
    let mut findings: Vec<Finding> = Vec::new();
    let mut first_outage = None;
    let mut has_size_finding = false;
    for question in questions {
        let QuestionOutcome { objection, outage } = question_outcome(question, batch);
        first_outage = first_outage.or(outage);
        let Some(objection) = objection else {
            continue;
        };
        let is_about_size = matches!(objection, Objection::Overflow | Objection::TooLarge);
        let is_about_a_file = matches!(question.subject, QuestionSubject::Description(_));
        // A file that does not fit keeps the whole change from fitting, which is no second fault.
        let repeats_size = is_about_size && !is_about_a_file && has_size_finding;
        let finding = objection_finding(batch.role(), question, &objection);
        // The summary is held against the descriptions, so their faults show in it again.
        let repeats_description = question.subject == QuestionSubject::Summary
            && findings.iter().any(|earlier| {
                earlier.code == Code::DescriptionFalse
                    || earlier.code == finding.code && earlier.path.is_some()
            });
        if !repeats_size && !repeats_description {
            findings.push(finding);
        }
        has_size_finding |= is_about_size;
    }
    findings.extend(first_outage.map(|outage| outage_finding(batch.role(), outage)));
    findings
}

/// Whether `question` was answered in full, with nothing against its claim.
pub fn passes(question: &Question, batch: &RequestBatch) -> bool {
    let QuestionOutcome { objection, outage } = question_outcome(question, batch);
    objection.is_none() && outage.is_none()
}

/// Whether `question` is about the ticked items, and passes although the model did not say "yes".
pub fn passes_items_on_a_toss_up(question: &Question, batch: &RequestBatch) -> bool {
    let combining = combining_prompt(question, batch);
    let lacks_yes = |prompt| matches!(batch.outcome(prompt), PromptOutcome::Answered(answer) if answer.verdict != ModelVerdict::True);
    matches!(question.subject, QuestionSubject::Task(_))
        && passes(question, batch)
        && question.prompts().iter().chain(&combining).any(lacks_yes)
}

fn question_outcome<'a>(question: &Question, batch: &'a RequestBatch) -> QuestionOutcome<'a> {
    let combining = combining_prompt(question, batch);
    let mut objections = Vec::new();
    let mut first_outage = None;
    for prompt in question.prompts().iter().chain(&combining) {
        let is_combining = combining.as_ref() == Some(prompt);
        let is_a_part = !is_combining && matches!(question.form, QuestionForm::Parts { .. });
        let passes = |answer| match is_a_part {
            true => part_passes(answer, batch),
            false => (question.bar).is_cleared_by(answer, batch.policy().min_confidence),
        };
        match batch.outcome(prompt) {
            PromptOutcome::Answered(answer) if passes(answer) => {}
            PromptOutcome::Answered(answer) => objections.push(match answer.verdict {
                ModelVerdict::True => Objection::LowConfidence {
                    thousandths: (answer.confidence.unwrap_or_default() * 1000.0) as u32,
                    reason: &answer.reason,
                },
                ModelVerdict::False if !is_combining => Objection::False(&answer.reason),
                // A combining prompt shows only notes. What they lack is a doubt and no proof.
                ModelVerdict::False | ModelVerdict::Unsure => Objection::Unsure(&answer.reason),
            }),
            PromptOutcome::Overflow => objections.push(Objection::Overflow),
            PromptOutcome::Outage(outage) => first_outage = first_outage.or(Some(outage)),
        }
    }
    let was_asked_whole = matches!(question.form, QuestionForm::Whole(_)) || combining.is_some();
    if !was_asked_whole && first_outage.is_none() {
        objections.push(Objection::TooLarge);
    }
    QuestionOutcome {
        objection: objections.into_iter().min(),
        outage: first_outage,
    }
}

/// Whether one part of a long change has nothing against the claim. A part is no whole, so doubt
/// about it tells little.
fn part_passes(answer: &ModelAnswer, batch: &RequestBatch) -> bool {
    answer.verdict == ModelVerdict::True
        || ConfidenceBar::LOOSE.is_cleared_by(answer, batch.policy().min_confidence)
}
