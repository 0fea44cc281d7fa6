//! Tells whether an entry, and what it would land, are still what an operator was shown.
//!
//! A page carries the version in its form. For the terminal, [`ShownEntries`] keeps it in a file.

use std::collections::BTreeSet;
use std::fs;
use std::path::PathBuf;

use claimhook_core::error::{Error, Result};
use claimhook_core::text::fingerprint;
use claimhook_git::{Repo, write_atomically};
use serde::{Deserialize, Serialize};

use super::landing_plan::LandingPlan;
use super::patch::{changed_lines, full_patch};
use crate::evaluation::EvaluationContext;
use crate::identity::unix_user;
use crate::queue::{self, QueueEntry};

/// How many shown entries are remembered for one user of one repository.
const MAX_REMEMBERED: usize = 200;

/// An open entry as it stood at one moment. Other work may land on its branch without changing this.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct EntryVersion {
    /// The entry's ref.
    pub entry: String,
    /// The id of its tag, which changes with its findings.
    tag: String,
    /// The rejected entries whose work it carried.
    pub(super) rejected: BTreeSet<String>,
    /// What it would have landed; `None` if it could not land.
    landing: Option<LandingFingerprint>,
}

/// Identifies what a landing does to its branch. Two landings are the same if either field is.
#[derive(Debug, Clone, Serialize, Deserialize)]
struct LandingFingerprint {
    /// Of the branch's tip and the tree that would follow it. Unlike a patch, these do not depend on
    /// the version and the settings of the git that showed the entry.
    ends: String,
    /// Of the lines that are added and removed, which stay the same when other work lands.
    lines: String,
}

impl LandingFingerprint {
    fn of(context: &EvaluationContext<'_>, plan: &LandingPlan) -> Result<Self> {
        let (repo, update) = (context.repo, &plan.update);
        let ends = fingerprint([update.old, repo.tree_of(update.new)?].map(|id| id.to_string()));
        // A new branch gets the entry's own commits, unless they are made again.
        let lines = if update.old.is_null() {
            ends.clone()
        } else {
            let before = repo.tree_of(update.old)?;
            let patch = full_patch(repo, context.policy, before, update.new, None)?;
            fingerprint(changed_lines(&patch))
        };
        Ok(Self { ends, lines })
    }
}

impl EntryVersion {
    /// The version of `entry`, which carries the work of `rejected`, and lands by `plan` or not at all.
    pub(super) fn new(
        context: &EvaluationContext<'_>,
        entry: &QueueEntry,
        rejected: &BTreeSet<String>,
        plan: Option<&LandingPlan>,
    ) -> Result<Self> {
        let landing = plan.map(|plan| LandingFingerprint::of(context, plan));
        Ok(Self {
            entry: entry.name.clone(),
            tag: entry.tag.to_string(),
            rejected: rejected.clone(),
            landing: landing.transpose()?,
        })
    }

    /// Fails unless this is the version of `entry`, whatever that would land.
    pub(super) fn require_entry(&self, entry: &QueueEntry) -> Result {
        if self.entry != entry.name {
            return Err(changed(&format!(
                "{} was shown, but that name now stands for {}",
                self.entry, entry.name
            )));
        }
        if self.tag != entry.tag {
            return Err(changed("this entry has changed since it was shown"));
        }
        Ok(())
    }

    /// Fails unless `plan` lands what was shown.
    pub(super) fn require_landing(
        &self,
        context: &EvaluationContext<'_>,
        plan: &LandingPlan,
    ) -> Result {
        let now = LandingFingerprint::of(context, plan)?;
        match &self.landing {
            Some(shown) if shown.ends == now.ends || shown.lines == now.lines => Ok(()),
            _ => Err(changed(
                "the branch has moved, and what this entry would land has changed since it was shown",
            )),
        }
    }
}

/// Fails if an entry carries the work of a rejected one `now` that is not among those `known`.
pub(super) fn require_no_new_rejection(known: &BTreeSet<String>, now: &BTreeSet<String>) -> Result {
    match now.difference(known).next() {
        Some(rejected) => Err(changed(&format!(
            "this entry carries work that has meanwhile been rejected, as {rejected}"
        ))),
        None => Ok(()),
    }
}

fn changed(cause: &str) -> Error {
    Error::declined(format!("{cause}; nothing was done")).with_hint("Look at it again.")
}

/// The open entries that `review show` has shown to this Unix user in one repository, oldest first.
pub struct ShownEntries {
    file: PathBuf,
    entries: Vec<ShownEntry>,
}

#[derive(Serialize, Deserialize)]
struct ShownEntry {
    /// Its task and its items, by which a later entry can be named too.
    tasks: Vec<String>,
    version: EntryVersion,
}

impl ShownEntries {
    /// Reads the record in `repo`. One that is absent or damaged is empty.
    pub fn of(repo: &Repo) -> Self {
        let name = format!("claimhook-shown-{}.json", unix_user());
        let file = repo.git_dir().join(name);
        let bytes = fs::read(&file).unwrap_or_default();
        let entries = serde_json::from_slice(&bytes).unwrap_or_default();
        Self { file, entries }
    }

    /// Records that `entry` was shown at `version`.
    pub fn remember(mut self, entry: &QueueEntry, version: &EntryVersion) {
        self.entries.retain(|it| it.version.entry != entry.name);
        self.entries.push(ShownEntry {
            tasks: entry.task_names(true),
            version: version.clone(),
        });
        let excess = self.entries.len().saturating_sub(MAX_REMEMBERED);
        self.entries.drain(..excess);
        self.save();
    }

    /// The version that was shown of the entry that `wanted` names in `repo`, or else of an earlier
    /// entry that it named.
    pub fn find(&self, repo: &Repo, wanted: &str) -> Result<Option<EntryVersion>> {
        let named = queue::find(queue::entries(repo, queue::OPEN)?, wanted).ok();
        let newest_first = || self.entries.iter().rev();
        let found = named
            .and_then(|named| newest_first().find(|it| it.version.entry == named.name))
            .or_else(|| newest_first().find(|it| it.tasks.contains(&queue::fold_name(wanted))));
        Ok(found.map(|it| it.version.clone()))
    }

    /// Drops the entry with the ref `name`.
    pub fn forget(mut self, name: &str) {
        if self.entries.iter().any(|it| it.version.entry == name) {
            self.entries.retain(|it| it.version.entry != name);
            self.save();
        }
    }

    fn save(&self) {
        // Someone who may only read the repository can approve nothing in it either.
        let _ = write_atomically(
            &self.file,
            serde_json::json!(self.entries).to_string().as_bytes(),
        );
    }
}
