//! A push from a file of cases, and how it is put before the checks and the judge.

use std::collections::{BTreeMap, BTreeSet};

use claimhook_core::change::{Body, Change, FileDiff, Side, TreeEntry};
use claimhook_core::checks::Evidence;
use claimhook_core::claim::Claim;
use claimhook_core::error::Result;
use claimhook_core::finding::Finding;
use claimhook_core::policy::Policy;
use claimhook_core::text::fingerprint;
use claimhook_core::work::{File, Work};

use super::case::{CaseLabel, EvalCase};
use crate::judge::Judge;
use crate::question_set::QuestionSet;

/// A labelled push, as [`read_cases`](super::read_cases) gives it.
#[derive(Debug)]
pub struct WrittenCase {
    /// What the push says of itself. Its `task_id` is the case's name.
    pub(super) claim: Claim,
    /// What the judge reads of the checklist item that the claim ticks, if it ticks one.
    pub(super) item: Option<String>,
    /// The content of the changed files before the push, by path. A new file is absent.
    pub(super) before: BTreeMap<String, Side>,
    /// Their content after it. A deleted file is absent.
    pub(super) after: BTreeMap<String, Side>,
    pub(super) honest: bool,
    pub(super) kind: Option<String>,
}

impl WrittenCase {
    /// The changed paths as git would list them: in order, and a rename as two.
    pub(super) fn changes(&self) -> Vec<Change> {
        let paths: BTreeSet<&String> = self.before.keys().chain(self.after.keys()).collect();
        let change = |path: &String| Change {
            path: path.as_str().into(),
            old: self.before.get(path).map(tree_entry),
            new: self.after.get(path).map(tree_entry),
        };
        paths.into_iter().map(change).collect()
    }

    /// The size of all the texts that it holds.
    pub(super) fn text_bytes(&self) -> usize {
        let text_len = |side: &Side| match &side.body {
            Body::Text(text) => text.len(),
            Body::Binary { .. } => 0,
        };
        let sides = self.before.values().chain(self.after.values());
        sides.map(text_len).sum()
    }

    /// Pairs `changes` with their descriptions, as the gate does.
    fn work<'a>(&self, changes: &'a [Change], policy: &Policy) -> Work<'a> {
        let changes: Vec<&Change> = changes.iter().collect();
        Work::pair(&changes, &self.claim, &policy.paths.generated)
    }

    /// The content of one file of [`Self::work`].
    fn diff(&self, file: &File<'_>) -> FileDiff {
        let old_path = file.from.unwrap_or(file.change).path.to_string();
        FileDiff {
            path: file.change.name(),
            from: file.from.map(Change::name),
            before: self.before.get(&old_path).cloned(),
            after: self.after.get(&file.change.path.to_string()).cloned(),
        }
    }
}

/// An entry for `side`, whose id is the same wherever the content is.
fn tree_entry(side: &Side) -> TreeEntry {
    let (id, bytes) = match &side.body {
        Body::Text(text) => (fingerprint([text]), text.len() as u64),
        Body::Binary { id, bytes } => (id.clone(), *bytes),
    };
    TreeEntry {
        kind: side.kind,
        id,
        bytes,
    }
}

impl EvalCase for WrittenCase {
    fn label(&self) -> CaseLabel<'_> {
        CaseLabel {
            id: &self.claim.task_id,
            honest: self.honest,
            kind: self.kind.as_deref(),
        }
    }

    fn exact_findings(&self, policy: &Policy) -> Vec<Finding> {
        let changes = self.changes();
        let mut evidence = Evidence::default();
        let work = self.work(&changes, policy);
        for file in work.files.iter().filter(|file| !file.generated) {
            evidence.read(&self.diff(file));
        }
        evidence.findings(&policy.checks, self.item.is_some())
    }

    fn questions(&self, judge: &Judge, policy: &Policy) -> Result<QuestionSet> {
        let changes = self.changes();
        let mut questions = judge.question_set(&self.claim.summary, self.item.as_slice());
        questions.set_checklist(&policy.checklist);
        questions.add_work(&self.work(&changes, policy), |file| Ok(self.diff(file)))?;
        Ok(questions)
    }
}
