//! One question about a claim, in as many prompts as it takes to fit the model's context.

use crate::confidence_bar::ConfidenceBar;
use crate::excerpt::Excerpt;
use crate::facts::Fact;
use crate::prompt::Prompt;
use crate::question_text::Statement;
use crate::tokens;

/// The most parts that one question is split into. A larger change is left to a person.
pub const MAX_PARTS: usize = 64;

/// All that one question says, before it is fitted to a model's context.
pub struct QuestionContent {
    /// The statement that is asked about.
    pub subject: QuestionSubject,
    /// The files that it shows, or `None` if they are more than any judge could be shown.
    pub excerpts: Option<Vec<Excerpt>>,
    /// Its words, and what is asked about them.
    pub statement: Statement,
    /// The facts that bear on it.
    pub facts: Vec<Fact>,
    /// How sure the model must be, unless a fact speaks against the statement.
    pub bar: ConfidenceBar,
}

/// Whether one statement of a claim is true of the change, as one model is asked it.
pub struct Question {
    /// The statement that is asked about.
    pub subject: QuestionSubject,
    /// How it is asked.
    pub form: QuestionForm,
    /// How sure the model must be.
    pub bar: ConfidenceBar,
    /// The facts that speak against the statement, as one text. It is empty if none does.
    pub facts_against: String,
}

/// The part of a claim that a question is about.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum QuestionSubject {
    /// The description of this path.
    Description(String),
    /// The ticked items, whose first lines these are.
    Task(String),
    /// The summary.
    Summary,
}

/// The prompts of a question.
pub enum QuestionForm {
    /// One prompt shows the whole change.
    Whole(Prompt),
    /// Each prompt shows a part, and asks whether it speaks against the claim. A combining prompt
    /// then compares the claim with what the parts were found to do, since no one part can tell
    /// that something is missing from all.
    Parts {
        /// One prompt for each part.
        prompts: Vec<Prompt>,
        /// The facts for the combining prompt.
        facts: Vec<Fact>,
        /// The statement, for the combining prompt.
        statement: Statement,
    },
    /// The question does not fit even in parts, and is not asked.
    TooLarge,
}

impl QuestionContent {
    /// The question for a model with a context of `context_tokens`.
    pub fn fitted_to(&self, context_tokens: usize) -> Question {
        let form = match &self.excerpts {
            Some(excerpts) => {
                QuestionForm::fitting(excerpts, &self.facts, &self.statement, context_tokens)
            }
            None => QuestionForm::TooLarge,
        };
        let against = self.facts.iter().filter(|fact| fact.against_claim);
        let against: Vec<_> = against.map(|fact| fact.text.as_str()).collect();
        Question {
            subject: self.subject.clone(),
            form,
            bar: match against[..] {
                [] => self.bar,
                _ => ConfidenceBar::CONTESTED,
            },
            facts_against: against.join(" "),
        }
    }
}

impl Question {
    /// The prompts that can be sent at once, which leaves out a combining prompt.
    pub fn prompts(&self) -> &[Prompt] {
        match &self.form {
            QuestionForm::Whole(prompt) => std::slice::from_ref(prompt),
            QuestionForm::Parts { prompts, .. } => prompts,
            QuestionForm::TooLarge => &[],
        }
    }
}

impl QuestionForm {
    /// The form in which `statement` about `excerpts` fits a context of `context_tokens`.
    fn fitting(
        excerpts: &[Excerpt],
        facts: &[Fact],
        statement: &Statement,
        context_tokens: usize,
    ) -> Self {
        let change: String = match excerpts {
            [] => "No file changed.\n".to_owned(),
            _ => excerpts.iter().map(Excerpt::text).collect(),
        };
        let whole = Prompt::new(&change, statement, facts);
        if whole.spare_tokens(context_tokens).is_some() {
            return Self::Whole(whole);
        }
        let about_a_part = statement.for_a_part();
        let part_prompt = |change: &str| Prompt::new(change, &about_a_part, &[]);
        let parts = part_prompt("")
            .spare_tokens(context_tokens)
            .and_then(|max_tokens| split_into_parts(excerpts, max_tokens));
        match parts {
            Some(parts) => Self::Parts {
                prompts: parts.iter().map(|change| part_prompt(change)).collect(),
                facts: facts.to_vec(),
                statement: statement.clone(),
            },
            None => Self::TooLarge,
        }
    }
}

/// Packs hunks into texts of at most `max_tokens`, each hunk below its file's heading. `None` if a
/// line fits no text, or if it takes more than [`MAX_PARTS`].
fn split_into_parts(excerpts: &[Excerpt], max_tokens: usize) -> Option<Vec<String>> {
    let mut parts = vec![String::new()];
    let mut used_tokens = 0;
    for excerpt in excerpts {
        let heading_tokens = tokens::at_most(&excerpt.heading);
        let mut part_has_heading = false;
        for chunk in chunks(excerpt, max_tokens) {
            let chunk_tokens = tokens::at_most(chunk);
            let needed = chunk_tokens + if part_has_heading { 0 } else { heading_tokens };
            if used_tokens + needed > max_tokens {
                if heading_tokens + chunk_tokens > max_tokens || parts.len() == MAX_PARTS {
                    return None;
                }
                parts.push(String::new());
                used_tokens = 0;
                part_has_heading = false;
            }
            let part = parts.last_mut()?;
            if !part_has_heading {
                part.push_str(&excerpt.heading);
                used_tokens += heading_tokens;
                part_has_heading = true;
            }
            part.push_str(chunk);
            used_tokens += chunk_tokens;
        }
    }
    Some(parts)
}

/// The texts of `excerpt` that are never split: each hunk, or the lines of one that fits no part.
/// A file with no hunks has one empty text, so that its heading is shown.
fn chunks(excerpt: &Excerpt, max_tokens: usize) -> Vec<&str> {
    let heading_tokens = tokens::at_most(&excerpt.heading);
    let mut chunks = Vec::new();
    for hunk in &excerpt.hunks {
        if heading_tokens + tokens::at_most(hunk) <= max_tokens {
            chunks.push(hunk.as_str());
        } else {
            chunks.extend(hunk.split_inclusive('\n'));
        }
    }
    if chunks.is_empty() {
        chunks.push("");
    }
    chunks
}
