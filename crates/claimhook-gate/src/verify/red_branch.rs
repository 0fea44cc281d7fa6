//! Notes the trees on which the verify command fails, so that `status` can say that a branch is red.

use claimhook_core::text::clip;
use claimhook_git::{Id, Journal, Repo};
use claimhook_sandbox::{CommandRun, TestStatus};
use serde::{Deserialize, Serialize};

use super::targets::is_bookkeeping;

/// A clone fetches this ref along with the proof marks, whose ref's name it starts with.
const RED_REF: &str = "refs/claimhook/proof-red";

/// How many commits of mere bookkeeping may follow the one that was run.
const MAX_BOOKKEEPING_COMMITS: usize = 100;

/// What fails on a branch.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct RedBranch {
    /// How many tests fail. It is 0 if the command fails and no report names a test.
    pub failing: usize,
    /// The names of the first few. They are the command's own text.
    pub tests: Vec<String>,
}

/// One line of the ref. A tree that passes has a line only after one on which it failed.
#[derive(Serialize, Deserialize)]
struct Note {
    tree: String,
    red: Option<RedBranch>,
}

/// What fails at `tip`, if the verify command failed when the gate last ran it on that code.
pub fn red_branch(repo: &Repo, checklist: &str, tip: Id) -> Option<RedBranch> {
    let notes = Some(read_notes(repo)).filter(|notes| !notes.is_empty())?;
    let mut commit = repo.commit(tip).ok()?;
    for _ in 0..MAX_BOOKKEEPING_COMMITS {
        if let Some(note) = newest_note(&notes, commit.tree) {
            return note.red.clone();
        }
        let parent = repo.commit(*commit.parents.first()?).ok()?;
        is_bookkeeping(repo, checklist, parent.tree, commit.tree)
            .ok()?
            .then_some(())?;
        commit = parent;
    }
    None
}

/// Notes how the verify command's `run` on `tree` went, if that is news.
pub(super) fn note_run(repo: &Repo, tree: Id, run: &CommandRun) {
    let failing = run.tests(TestStatus::is_failure);
    let names = failing
        .iter()
        .take(4)
        .map(|test| clip(&test.to_string(), 120).into_owned());
    let red = (!run.succeeded() || !failing.is_empty()).then(|| RedBranch {
        failing: failing.len(),
        tests: names.collect(),
    });
    if newest_note(&read_notes(repo), tree).and_then(|note| note.red.as_ref()) != red.as_ref() {
        let tree = tree.to_string();
        let line = serde_json::json!(Note { tree, red }).to_string();
        // No verdict depends on the note, so one that cannot be written stops no work.
        let _ = Journal::new(repo, RED_REF).append(&[line]);
    }
}

fn read_notes(repo: &Repo) -> Vec<Note> {
    let lines = Journal::new(repo, RED_REF).lines().unwrap_or_default();
    lines
        .iter()
        .flat_map(|line| serde_json::from_str(line))
        .collect()
}

fn newest_note(notes: &[Note], tree: Id) -> Option<&Note> {
    let tree = tree.to_string();
    notes.iter().rfind(|note| note.tree == tree)
}
