//! What a requeue did, or would do.

use claimhook_core::bookkeeping::SkipCause;
use claimhook_git::Id;
use serde::Serialize;

use crate::serialize;

/// What a requeue did, or would do. It serialises as `claimhook requeue --json` prints it.
#[derive(Debug, Serialize)]
pub struct RequeueOutcome {
    /// The branch, without `refs/heads/`.
    pub branch: String,
    /// Whether this only tells what would be done.
    pub dry_run: bool,
    /// The branch's new tip; `None` in a dry run, or if the checklist needed no change.
    #[serde(serialize_with = "serialize::optional_id")]
    pub commit: Option<Id>,
    /// The skipped items that become pending, in the order of the checklist.
    pub items: Vec<RequeuedItem>,
    /// The dead letters that close.
    pub dead_letters: Vec<RequeuedDeadLetter>,
    /// Why there was nothing to requeue; `None` if there was something.
    #[serde(skip)]
    pub why_nothing: Option<String>,
}

/// A skipped item that a requeue makes pending.
#[derive(Debug, Serialize)]
pub struct RequeuedItem {
    /// Its line in the checklist, counted from 1.
    pub line: usize,
    /// Its text.
    pub title: String,
    /// Why it was skipped.
    pub cause: SkipCause,
}

/// A dead letter that a requeue closes. It serialises as its name.
#[derive(Debug, Serialize)]
#[serde(transparent)]
pub struct RequeuedDeadLetter {
    /// The full name of its ref while it was open.
    pub name: String,
    /// The codes of its findings and its task, on one line.
    #[serde(skip)]
    pub subject: String,
}
