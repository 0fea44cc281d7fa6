//! Asks a language model whether a claim is true of its diff.
//!
//! [`Judge::rule`] shows the way: a [`QuestionSet`] turns a claim into questions, each question is
//! fitted to a model's context as prompts, the model answers those from the [`Cache`] or from its
//! endpoint or its program, and the answers become findings. [`eval`] scores a judge on labelled cases.
//!
//! [`examiner`] asks a second agent to try the work.

#![deny(missing_docs)]

mod answer;
mod endpoint;
pub mod eval;
pub mod examiner;
mod findings;
mod judge;
mod model;
mod program;
mod question;
mod self_test;

pub use self::answer::Cost;
pub use self::endpoint::tls_config;
pub use self::judge::{Judge, Ruling};
pub use self::model::{Cache, NoCache};
pub use self::question::{QuestionSet, is_prose, task_text};
pub use self::self_test::SelfTest;
