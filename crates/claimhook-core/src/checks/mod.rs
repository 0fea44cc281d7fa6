//! The rules that need no model, a file for each subject. Each returns findings: a violation is a
//! value, never an error.
//!
//! [`Evidence`] reads the text of a claim's files once, for the rules on lost tests and new stubs.

pub mod checklist_shrunk;
pub mod claim_matches;
pub mod debris_added;
pub mod guarded_paths;
pub mod harness_changed;
mod lost_assertions;
pub mod secret_added;
pub mod size;
mod stub_added;
mod tally;
mod test_summary;
#[cfg(test)]
mod tests;
mod tests_weakened;
pub mod ticks;

use std::collections::BTreeMap;

use self::stub_added::StubChanges;
use self::tally::union;
use self::test_summary::FileTests;
use self::tests_weakened::TestChanges;
use crate::change::FileDiff;
use crate::finding::Finding;
use crate::policy::{Checks, Paths};
use crate::source::{self, Stub, TestPaths};
use crate::text::shorten;

/// The tests and stubs that a claim's files gained and lost. It keeps no file's text.
#[derive(Debug, Default)]
pub struct Evidence {
    test_paths: TestPaths,
    tests: TestChanges,
    stubs: StubChanges,
}

impl Evidence {
    /// No evidence yet, for a project whose test files are those of `paths`.
    pub fn new(paths: &Paths) -> Self {
        Self {
            test_paths: paths.tests.clone(),
            ..Self::default()
        }
    }

    /// Takes in one changed file. A rename may come as one diff, or as a deletion and an addition.
    pub fn read(&mut self, diff: &FileDiff) {
        let (before, after) = diff.texts();
        let old_path = diff.from.as_deref().unwrap_or(&diff.path);
        let read = |path: &str, text: &str| FileFacts::read(&self.test_paths, path, text);
        let old = match conflict_sides(before) {
            // A resolved conflict had what either side had. Markers that are still there afterwards
            // are content, as in a test of a merge tool.
            Some([ours, theirs]) if conflict_sides(after).is_none() => {
                read(old_path, &ours).union(read(old_path, &theirs))
            }
            _ => read(old_path, before),
        };
        let new = read(&diff.path, after);
        self.tests.add(&diff.path, old.tests, new.tests);
        if diff.after.is_none() || diff.from.is_some() {
            self.tests.note_deleted(old_path);
        }
        self.stubs.functions.add(&diff.path, old.stubs, new.stubs);
        self.stubs.note_base_classes(new.base_classes);
    }

    /// The findings of the rules that `checks` switches on: `TESTS_WEAKENED` and, if the claim
    /// `ticks` a checklist item, `STUB_ADDED`.
    pub fn findings(&self, checks: &Checks, ticks: bool) -> Vec<Finding> {
        let mut findings = Vec::new();
        if checks.tests {
            findings.extend(self.tests.findings());
        }
        if checks.stubs && ticks {
            findings.extend(self.stubs.findings());
        }
        findings
    }

    /// The new name of each test that was renamed or became a row of a table test, by its old name.
    pub fn renamed_tests(&self) -> BTreeMap<String, String> {
        self.tests.new_names()
    }
}

/// The tests, the stubs and the extended classes in one version of one file.
#[derive(Default)]
struct FileFacts {
    tests: FileTests,
    stubs: Vec<Stub>,
    base_classes: Vec<String>,
}

impl FileFacts {
    fn read(tests: &TestPaths, path: &str, text: &str) -> Self {
        let Some((source, outline)) = source::scan(tests, path, text) else {
            return Self::default();
        };
        Self {
            tests: FileTests::of(&source, &outline),
            stubs: outline.stubs,
            base_classes: outline.base_classes.into_iter().map(shorten).collect(),
        }
    }

    /// What either version has.
    fn union(self, other: Self) -> Self {
        Self {
            tests: self.tests.union(other.tests),
            stubs: union(self.stubs, other.stubs, Stub::clone),
            base_classes: Vec::new(),
        }
    }
}

/// The whole `text` with every conflict resolved for our side, and for theirs. `None` if it has no
/// complete conflict.
fn conflict_sides(text: &str) -> Option<[String; 2]> {
    if !text.contains("<<<<<<<") {
        return None;
    }
    #[derive(Clone, Copy, PartialEq)]
    enum Part {
        Common,
        Ours,
        Base,
        Theirs,
    }
    let [mut ours, mut theirs] = [String::new(), String::new()];
    let (mut part, mut found) = (Part::Common, false);
    for line in text.split_inclusive('\n') {
        match part {
            Part::Common if line.starts_with("<<<<<<<") => part = Part::Ours,
            Part::Ours if line.starts_with("|||||||") => part = Part::Base,
            Part::Ours | Part::Base if line.starts_with("=======") => part = Part::Theirs,
            Part::Theirs if line.starts_with(">>>>>>>") => (part, found) = (Part::Common, true),
            Part::Common => {
                ours.push_str(line);
                theirs.push_str(line);
            }
            Part::Ours => ours.push_str(line),
            Part::Theirs => theirs.push_str(line),
            Part::Base => {}
        }
    }
    (found && part == Part::Common).then_some([ours, theirs])
}
