//! Asks a language model whether a claim is true of its diff.
//!
//! A [`QuestionSet`] turns a claim into questions, and each question into prompts that fit the
//! model's context. [`Judge::rule`] sends the prompts to the endpoint, and turns its answers into
//! findings. [`eval`] scores a judge on labelled cases.

#![deny(missing_docs)]

mod answer;
mod batch;
mod cache;
mod cache_keys;
mod confidence_bar;
mod connection;
mod enclosing;
mod endpoint;
pub mod eval;
mod excerpt;
mod facts;
mod file_kind;
mod findings;
mod health;
mod item_text;
mod judge;
mod lazy_endpoint;
mod objection;
mod prompt;
mod provider;
mod question;
mod question_set;
mod question_text;
mod ruling;
mod sanitize;
mod secrets;
mod tokens;
mod turns;

pub use self::cache::{Cache, NoCache};
pub use self::endpoint::Usage;
pub use self::health::{HealthError, HealthUrl};
pub use self::item_text::task_text;
pub use self::judge::{Judge, Probe, ProbeError};
pub use self::question_set::QuestionSet;
pub use self::ruling::Ruling;

/// The former name of [`QuestionSet`].
#[deprecated(note = "renamed to `QuestionSet`")]
pub type Docket = QuestionSet;
