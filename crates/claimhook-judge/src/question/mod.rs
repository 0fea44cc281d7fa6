//! What a model is asked about a claim.
//!
//! All text of a push comes in through [`QuestionSet`], which masks its secrets.

mod excerpt;
mod prompts;
mod sanitize;
mod set;
pub mod tokens;

pub use self::prompts::{Prompt, Prompts, Question, Subject};
pub use self::set::{QuestionSet, task_text};
