//! The facts that bear on whether a change completes the items that it ticks.

use std::collections::{BTreeSet, HashSet};

use claimhook_core::change::FileDiff;
use claimhook_core::proof::ProofMark;

use super::assertions::{gains_assertions, lost_assertions};
use super::change_class::ChangeClass;
use super::fact::{Fact, quoted_list};
use super::mentions::Mentions;
use super::task_wording;
use super::words::stems;
use crate::excerpt::Excerpt;
use crate::file_kind::FileKind::{self, Changelog, Code, Docs, Tests};
use crate::item_text::split_task_text;

/// The most files whose lost assertions are stated.
const MAX_ASSERTION_FACTS: usize = 8;

/// Gathers the facts about a claim's items, one file at a time.
#[derive(Default)]
pub struct TaskFacts {
    /// The items' own words, a line each.
    requirements: String,
    /// What they ask for, without asides.
    demands: String,
    /// What they ask to change.
    subjects: String,
    /// Their headings and parent items, less those that are about several things.
    places: String,
    /// The kinds of the files that changed. Code in which only comments did counts as docs.
    changed_kinds: Vec<FileKind>,
    /// The kinds that a changed file may be or hold, though it is counted as another.
    possible_kinds: Vec<FileKind>,
    /// Whether a file changed that is not prose: tests, or code if only in its comments.
    has_tests_or_comments: bool,
    /// Whether the checklist changed.
    has_checklist: bool,
    /// Whether a generated file changed. Its lines are not read.
    has_generated_file: bool,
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
        let demands: Vec<_> = requirements
            .iter()
            .map(|text| task_wording::demands(text))
            .collect();
        let subjects: Vec<_> = demands
            .iter()
            .map(|text| task_wording::subject(text))
            .collect();
        let subjects = subjects.join("\n");
        let places = places.iter().flat_map(|place| place.split(" > "));
        let places: Vec<_> = places.filter(|place| !place.contains(" and ")).collect();
        Self {
            requirements: requirements.join("\n"),
            demands: demands.join("\n"),
            places: places.join("\n"),
            mentions: Mentions::names_and_paths(&subjects),
            unseen_stems: stems(&subjects).collect(),
            subjects,
            ..Self::default()
        }
    }

    /// Takes in one changed file.
    pub fn read(&mut self, diff: &FileDiff, excerpt: &Excerpt, kind: FileKind) {
        if self.requirements.is_empty() {
            return;
        }
        let is_cosmetic = kind == Code && matches!(ChangeClass::of(diff), ChangeClass::Cosmetic(_));
        add_once(
            &mut self.changed_kinds,
            if is_cosmetic { Docs } else { kind },
        );
        self.has_tests_or_comments |= is_cosmetic || kind == Tests;
        for possible in [Tests, Docs, Changelog] {
            if self.may_hold(diff, excerpt, possible) {
                add_once(&mut self.possible_kinds, possible);
            }
        }
        self.mentions.drop_found_in(diff, excerpt);
        for stem in stems(&excerpt.text()) {
            self.unseen_stems.remove(&stem);
        }
        if self.lost_assertions.len() < MAX_ASSERTION_FACTS {
            self.lost_assertions.extend(lost_assertions(diff));
        }
    }

    /// Whether a changed file may have work of this `kind`, by its path or its new lines.
    fn may_hold(&self, diff: &FileDiff, excerpt: &Excerpt, kind: FileKind) -> bool {
        let path = diff.path.to_lowercase();
        let path_has = |parts: &[&str]| parts.iter().any(|part| path.contains(part));
        match kind {
            Tests => path_has(&["test", "spec"]) || gains_assertions(diff),
            Docs if self.demands.to_lowercase().contains("readme") => path_has(&["readme"]),
            Docs => path_has(&["doc", ".md", ".html"]) || excerpt.added_lines().any(is_prose),
            _ => path_has(&["change", "news", "history", "release"]),
        }
    }

    /// Takes in a change to the checklist beyond its ticks.
    pub fn note_checklist(&mut self) {
        self.has_checklist = true;
    }

    /// Takes in a changed file that is generated.
    pub fn note_generated_file(&mut self) {
        self.has_generated_file = true;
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
        if !(self.has_generated_file && task_wording::speaks_of_generated_files(&self.demands)) {
            facts.extend(self.no_code_changed());
            let absent = self.mentions.fact("task");
            facts.extend(absent.or_else(|| self.listed_and_absent()));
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
        let demand = task_wording::first_demand(&self.demands);
        let is_asked_for = |&kind: &FileKind| {
            task_wording::speaks_of(demand, kind)
                || task_wording::speaks_of(&self.places, kind)
                || task_wording::may_lie_in(demand, kind)
        };
        let is_about_checklist = self.has_checklist && task_wording::speaks_of_planning(demand);
        let may_be_about_prose = !self.has_tests_or_comments
            && !self.changed_kinds.is_empty()
            && !task_wording::reads_like_code_work(demand);
        if is_about_checklist || may_be_about_prose || self.changed_kinds.iter().any(is_asked_for) {
            return None;
        }
        let kinds = self.changed_kinds.iter().map(|kind| kind.name());
        let names: Vec<_> = kinds
            .chain(self.has_checklist.then_some("the checklist"))
            .collect();
        if names.is_empty() {
            return None;
        }
        let aside = if self.has_generated_file {
            ", generated files aside"
        } else {
            ""
        };
        Some(Fact::against(format!(
            "Only {} changed{aside}.",
            names.join(" and ")
        )))
    }

    /// The fact that no file of this `kind` changed, where the items ask for one.
    fn asked_and_absent(&self, kind: FileKind) -> Option<Fact> {
        let is_absent = !self.changed_kinds.contains(&kind) && !self.possible_kinds.contains(&kind);
        (is_absent && task_wording::asks_for(&self.demands, kind))
            .then(|| Fact::against(format!("No {} changed.", kind.name())))
    }

    /// The fact that the change has some members of a list in the items, but not all. Where members
    /// are phrases it must have most, since a sentence can look like such a list.
    fn listed_and_absent(&self) -> Option<Fact> {
        let is_absent = |member: &&str| {
            let mut stems = stems(member).filter(|stem| stem.len() > 2).peekable();
            stems.peek().is_some() && stems.all(|stem| self.unseen_stems.contains(&stem))
        };
        task_wording::lists(&self.subjects)
            .into_iter()
            .find_map(|list| {
                let absent: Vec<&str> = list.iter().copied().filter(is_absent).collect();
                let has_phrases = list.iter().any(|member| member.contains(' '));
                let most_absent = if has_phrases {
                    list.len() / 2
                } else {
                    list.len().saturating_sub(1)
                };
                (1..=most_absent).contains(&absent.len()).then(|| {
                    Fact::against(format!(
                        "The task lists {}, which is not in or beside any changed line.",
                        quoted_list(&absent)
                    ))
                })
            })
    }
}

fn add_once(kinds: &mut Vec<FileKind>, kind: FileKind) {
    if !kinds.contains(&kind) {
        kinds.push(kind);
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
