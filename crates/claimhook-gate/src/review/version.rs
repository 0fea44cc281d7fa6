//! Tells whether an entry, and what it would land, are still what an operator was shown.

use claimhook_core::claim::DIRECTORY;
use claimhook_core::error::{Error, ErrorKind, Result};
use claimhook_core::text::fingerprint;
use serde::{Deserialize, Serialize};

use super::full_patch::full_patch;
use super::landing_plan::LandingPlan;
use crate::evaluation::EvaluationContext;
use crate::queue::QueueEntry;

/// How the lines of a patch start that say what changes, and not where or amid what.
const CHANGE_PREFIXES: [&str; 7] = [
    "diff --git ",
    "+",
    "-",
    "old mode ",
    "new mode ",
    "new file ",
    "Binary ",
];

/// An open entry as it stood at one moment. Other work may land on its branch without changing this.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct EntryVersion(String);

impl EntryVersion {
    /// The version of `entry` now.
    pub(super) fn of(context: &EvaluationContext<'_>, entry: &QueueEntry) -> Result<Self> {
        match LandingPlan::new(context, entry, "claimhook") {
            Err(error) if error.kind() == ErrorKind::Declined => {
                Ok(Self(format!("{}-", entry.tag)))
            }
            plan => Self::of_plan(context, entry, &plan?),
        }
    }

    /// The version of `entry` if it lands by `plan`.
    fn of_plan(
        context: &EvaluationContext<'_>,
        entry: &QueueEntry,
        plan: &LandingPlan,
    ) -> Result<Self> {
        let (repo, update) = (context.repo, &plan.update);
        // A new branch gets the entry's own commits, unless they are made again.
        let landing = if update.old.is_null() {
            repo.commit(update.new)?.tree.to_string()
        } else {
            let before = repo.commit(update.old)?.tree;
            let patch = full_patch(repo, context.policy, before, update.new, None)?;
            fingerprint(changed_lines(&patch))
        };
        Ok(Self(format!("{}-{landing}", entry.tag)))
    }

    /// Fails unless this is the version of `entry`, whatever that would land.
    pub(super) fn require_entry(&self, entry: &QueueEntry) -> Result {
        if self.0.starts_with(&format!("{}-", entry.tag)) {
            return Ok(());
        }
        Err(changed("this entry has changed since it was shown"))
    }

    /// Fails unless this is the version of `entry` if it lands by `plan`.
    pub(super) fn require_plan(
        &self,
        context: &EvaluationContext<'_>,
        entry: &QueueEntry,
        plan: &LandingPlan,
    ) -> Result {
        self.require_entry(entry)?;
        if *self == Self::of_plan(context, entry, plan)? {
            return Ok(());
        }
        Err(changed(
            "the branch has moved, and what this entry would land has changed since it was shown",
        ))
    }
}

fn changed(cause: &str) -> Error {
    Error::declined(format!("{cause}; nothing was done")).with_hint("Look at it again.")
}

/// The lines of `patch` that say what it changes, less those of claim files.
///
/// A box that is ticked reads the same whether it was pending or skipped.
pub(super) fn changed_lines(patch: &str) -> impl Iterator<Item = String> {
    let claim_header = format!("diff --git a/{DIRECTORY}/");
    let mut is_in_claim = false;
    let lines = patch.split('\n').filter(move |line| {
        if line.starts_with("diff --git ") {
            is_in_claim = line.starts_with(&claim_header) && line.ends_with(".json");
        }
        !is_in_claim
            && CHANGE_PREFIXES
                .iter()
                .any(|prefix| line.starts_with(prefix))
    });
    lines.map(|line| match line.strip_prefix('-') {
        Some(_) => line.replacen("[!]", "[ ]", 1),
        None => line.to_owned(),
    })
}
