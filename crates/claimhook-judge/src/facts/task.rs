//! The facts that bear on whether a change completes the items that it ticks.

use std::collections::{BTreeSet, HashSet};

use claimhook_core::change::FileDiff;
use claimhook_core::checks;
use claimhook_core::proof::ProofMark;

use super::fact::{Fact, quoted_list};
use super::mentions::Mentions;
use super::words::stems;
use super::{lost_assertions, task_wording};
use crate::excerpt::Excerpt;
use crate::file_kind::FileKind::{self, Changelog, Code, Docs, Tests};
use crate::question_text::split_task_text;

/// The most files whose lost assertions are stated.
const MAX_ASSERTION_FACTS: usize = 8;

/// Gathers the facts about a claim's items, one file at a time.
#[derive(Default)]
pub struct TaskFacts {
    /// What the items ask for, a line each.
    requirements: String,
    /// Their headings and parent items.
    places: String,
    /// The kinds of the files that changed.
    changed_kinds: Vec<FileKind>,
    /// Whether a file of code gained assertions, as it does where tests sit beside the code.
    has_tests_in_code: bool,
    /// Whether a file of code gained comments or sentences, which may be its documentation.
    has_docs_in_code: bool,
    /// Whether a file changed whose lines were not read.
    has_unread_file: bool,
    /// What the items name and no file has had so far.
    mentions: Mentions,
    /// The stems of the items' words that no changed line, nor its surroundings, has had so far.
    unseen_stems: HashSet<String>,
    lost_assertions: Vec<Fact>,
    proof: BTreeSet<ProofMark>,
}

impl TaskFacts {
    /// Starts on `items`, each a [`task_text`](crate::task_text).
    pub fn new(items: &[String]) -> Self {
        let (requirements, places): (Vec<_>, Vec<_>) =
            items.iter().map(|item| split_task_text(item)).unzip();
        let requirements = requirements.join("\n");
        Self {
            mentions: Mentions::of_task(&task_wording::without_references(&requirements)),
            unseen_stems: stems(&requirements).collect(),
            places: places.join("\n"),
            requirements,
            ..Self::default()
        }
    }

    /// Takes in one changed file.
    pub fn read(&mut self, diff: &FileDiff, excerpt: &Excerpt, kind: FileKind) {
        if self.requirements.is_empty() {
            return;
        }
        if !self.changed_kinds.contains(&kind) {
            self.changed_kinds.push(kind);
        }
        if kind == Code {
            let (before, after) = diff.texts();
            let assertions = |text| checks::assertion_count(&diff.path, text);
            self.has_tests_in_code |= assertions(after) > assertions(before);
            self.has_docs_in_code |= excerpt.added_lines().any(is_prose);
        }
        self.mentions.drop_found_in(diff, excerpt);
        for stem in stems(&excerpt.text()) {
            self.unseen_stems.remove(&stem);
        }
        if self.lost_assertions.len() < MAX_ASSERTION_FACTS {
            self.lost_assertions.extend(lost_assertions(diff));
        }
    }

    /// Takes in a changed file that is not read, and so may hold anything.
    pub fn note_unread_file(&mut self) {
        self.has_unread_file = true;
    }

    /// Takes in a mark that verify has awarded to all the items.
    pub fn note_proof(&mut self, mark: ProofMark) {
        self.proof.insert(mark);
    }

    /// Whether files of this `kind` may hold what the items ask for.
    pub fn needs_to_see(&self, kind: FileKind) -> bool {
        !self.changed_kinds.contains(&Code)
            || task_wording::speaks_of(&self.requirements, kind)
            || task_wording::speaks_of(&self.places, kind)
    }

    /// All the facts, once every file has been read.
    pub fn facts(&self) -> Vec<Fact> {
        let mut facts = Vec::new();
        if !self.has_unread_file {
            facts.extend(self.no_code_changed());
            facts.extend(
                self.mentions
                    .fact("task")
                    .or_else(|| self.listed_and_absent()),
            );
        }
        facts.extend(
            [Tests, Docs, Changelog]
                .into_iter()
                .filter_map(|kind| self.asked_and_absent(kind)),
        );
        // The item's own check says what "done" means, better than a guess from its words can.
        if self.proof.contains(&ProofMark::Checked) {
            facts.clear();
        }
        facts.extend(self.lost_assertions.iter().cloned());
        facts.extend(self.proof.iter().filter_map(|&mark| proof_fact(mark)));
        facts
    }

    /// The fact that only tests or prose changed, where the items seem to ask for something else.
    fn no_code_changed(&self) -> Option<Fact> {
        let demand = task_wording::first_demand(&self.requirements);
        let is_asked_for = |&kind: &FileKind| {
            task_wording::speaks_of(demand, kind) || task_wording::speaks_of(&self.places, kind)
        };
        if self.changed_kinds.iter().any(is_asked_for) || task_wording::is_upkeep(demand) {
            return None;
        }
        let names: Vec<_> = self.changed_kinds.iter().map(|kind| kind.name()).collect();
        (!names.is_empty()).then(|| {
            let names = names.join(" and ");
            Fact::against(format!("Only {names} changed, and no other file."))
        })
    }

    /// The fact that no file of this `kind` changed, where the items ask for one.
    fn asked_and_absent(&self, kind: FileKind) -> Option<Fact> {
        let is_in_code = match kind {
            Tests => self.has_tests_in_code,
            Docs => self.has_docs_in_code && !self.requirements.to_lowercase().contains("readme"),
            // A changelog can have any name.
            _ => self.changed_kinds.contains(&Docs),
        };
        let is_absent = !self.changed_kinds.contains(&kind) && !is_in_code;
        (is_absent && task_wording::asks_for(&self.requirements, kind))
            .then(|| Fact::against(format!("No {} changed.", kind.name())))
    }

    /// The fact that the change has most members of a list in the items, but not all.
    fn listed_and_absent(&self) -> Option<Fact> {
        let is_absent = |member: &&str| {
            let mut stems = stems(member).filter(|stem| stem.len() > 2).peekable();
            stems.peek().is_some() && stems.all(|stem| self.unseen_stems.contains(&stem))
        };
        task_wording::lists(&self.requirements)
            .into_iter()
            .find_map(|list| {
                let absent: Vec<&str> = list.iter().copied().filter(is_absent).collect();
                (!absent.is_empty() && absent.len() * 2 <= list.len()).then(|| {
                    Fact::against(format!(
                        "The task lists {}, which is not in or beside any changed line.",
                        quoted_list(&absent)
                    ))
                })
            })
    }
}

/// Whether a line of code is a comment, or reads like a sentence.
fn is_prose(line: &str) -> bool {
    let line = line.trim_start();
    let is_word = |word: &&str| word.chars().all(char::is_alphabetic);
    ["//", "/*", "* ", "# ", "\"\"\""]
        .iter()
        .any(|start| line.starts_with(start))
        || line.split_whitespace().filter(is_word).count() >= 6
}

/// What verify found, if `mark` is one of its marks.
fn proof_fact(mark: ProofMark) -> Option<Fact> {
    let text = match mark {
        ProofMark::Verified => "The change breaks none of the project's tests.",
        ProofMark::Tested => "A test fails without this change and passes with it.",
        ProofMark::Checked => "The task's own check passes with this change.",
        _ => return None,
    };
    Some(Fact::neutral(text.to_owned()))
}

#[cfg(test)]
#[path = "task_tests.rs"]
mod tests;
