//! Reading the source text of a claim's files for what it shows without a model: lost tests, new
//! stubs, assertions, and changes that touch only comments.

use std::collections::BTreeMap;

use super::file_tests::FileTests;
use super::multiset::union;
use super::names::shorten;
use super::stub_added::{StubChanges, StubFunction};
use super::tests_weakened::TestChanges;
use crate::change::FileDiff;
use crate::finding::Finding;
use crate::policy::{Checks, Paths};
use crate::source::TestPaths;
use crate::source::{self, Language, ScannedFile, TokenList};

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
        let old = match source::conflict_sides(before) {
            // A resolved conflict had what either side had. Markers that are still there afterwards
            // are content, as in a test of a merge tool.
            Some(sides) if source::conflict_sides(after).is_none() => {
                read(old_path, &sides.ours).union(read(old_path, &sides.theirs))
            }
            _ => read(old_path, before),
        };
        let new = read(&diff.path, after);
        self.tests.add(&diff.path, old.tests, new.tests);
        if diff.after.is_none() || diff.from.is_some() {
            self.tests.modules.note_deleted(old_path);
        }
        self.stubs.add(&diff.path, old.stubs, new.stubs);
        self.stubs.note_base_classes(new.base_classes);
    }

    /// The findings of the rules that `checks` switches on: `TESTS_WEAKENED` and, if the claim
    /// `ticks` a checklist item, `STUB_ADDED`.
    pub fn findings(&self, checks: &Checks, ticks: bool) -> Vec<Finding> {
        let mut findings = if checks.tests {
            self.tests.findings()
        } else {
            Vec::new()
        };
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

/// The number of assertions outside comments and strings. Zero in a language that is not read.
pub fn assertion_count(path: &str, text: &str) -> usize {
    let Some(language) = Language::of(path) else {
        return 0;
    };
    let source = TokenList::new(language, text);
    (0..source.len())
        .filter(|&at| source::starts_assertion(&source, at))
        .count()
}

/// Gives way to [`FileDiff::changes_only_comments`].
pub fn only_comments_changed(diff: &FileDiff) -> bool {
    diff.changes_only_comments()
}

/// The tests, the stubs and the extended classes in one version of one file.
#[derive(Default)]
struct FileFacts {
    tests: FileTests,
    stubs: Vec<StubFunction>,
    base_classes: Vec<String>,
}

impl FileFacts {
    fn read(tests: &TestPaths, path: &str, text: &str) -> Self {
        let Some(ScannedFile { source, outline }) = source::scan(tests, path, text) else {
            return Self::default();
        };
        Self {
            tests: FileTests::of(&source, &outline),
            stubs: outline.stubs.iter().map(StubFunction::from).collect(),
            base_classes: outline
                .base_classes
                .iter()
                .map(|name| shorten(name))
                .collect(),
        }
    }

    /// What either version has.
    fn union(self, other: Self) -> Self {
        Self {
            tests: self.tests.union(other.tests),
            stubs: union(self.stubs, other.stubs, StubFunction::clone),
            base_classes: Vec::new(),
        }
    }
}
