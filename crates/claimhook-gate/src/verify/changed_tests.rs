//! The tests in a change: the tree that has only those, and which are new or renamed.

use std::cmp::Reverse;
use std::collections::{HashMap, HashSet};
use std::path::Path;

use claimhook_core::change::{Change, TreeEntry};
use claimhook_core::checks::Evidence;
use claimhook_core::error::Result;
use claimhook_core::paths::is_manifest;
use claimhook_core::policy::{Paths, Policy};
use claimhook_core::source::only_comments_changed;
use claimhook_core::source::proof_runs::{
    RustChange, RustTestsAlone, gains_an_exit, plant_failure,
};
use claimhook_git::{Id, Repo};
use claimhook_sandbox::{CommandRun, RenameHints, TestId};

use crate::evaluation::ClaimRange;
use crate::gate::Gate;

/// How many new tests are looked for in a report, which bounds the time that it takes.
const MAX_ADDED_TESTS: usize = 2000;

/// What a change is made of.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ChangeKind {
    /// Nothing but tests.
    TestsOnly,
    /// No added or changed test.
    SourceOnly,
    /// Both.
    SourceAndTests,
}

/// A net change, divided into its tests and the rest.
///
/// The tree with only the tests keeps the claim and the checklist as pushed, so a test of those
/// proves nothing. It also keeps a first harness, since any test fails where nothing can start it,
/// and changes to nothing but comments, since a test that needs those tests no behaviour.
pub(crate) struct SplitChange<'a> {
    tests: Vec<&'a Change>,
    source: Vec<&'a Change>,
    /// The files of `source` that have tests of their own, with those tests on the old code.
    inline: RustTestsAlone,
}

impl<'a> SplitChange<'a> {
    /// Divides `changes`, leaving out the checklist and any first harness for `command`.
    pub fn of(repo: &Repo, changes: &'a [Change], policy: &Policy, command: &str) -> Result<Self> {
        let (paths, checklist) = (&policy.paths, policy.checklist.as_str());
        let is_test = |change: &&Change| paths.is_test(&change.name());
        let work = changes.iter().filter(|change| change.path != checklist);
        let work =
            work.filter(|change| change.old.is_some() || !starts_tests(&change.name(), command));
        let (tests, source): (Vec<_>, Vec<_>) = work.partition(is_test);
        let mut rust_changes = Vec::new();
        for change in source.iter().filter(|change| change.path.ends_with(b".rs")) {
            if let Ok(path) = str::from_utf8(&change.path) {
                let (old, new) = (text_of(repo, &change.old)?, text_of(repo, &change.new)?);
                rust_changes.push(RustChange::new(path, old.as_deref(), new.as_deref()));
            }
        }
        let added_tests = tests.iter().filter(|change| change.old.is_none());
        let added_tests: Vec<String> = added_tests.map(|change| change.name()).collect();
        let inline = RustTestsAlone::of(rust_changes, &added_tests);
        Ok(Self {
            tests,
            source,
            inline,
        })
    }

    /// Which of the two halves the change has. Deleting a test is not writing one.
    pub fn kind(&self) -> ChangeKind {
        let has_source = self.source.len() > self.inline.files_with_same_code;
        let has_tests =
            self.inline.has_new_tests || self.tests.iter().any(|change| change.new.is_some());
        match (has_source, has_tests) {
            (false, _) => ChangeKind::TestsOnly,
            (true, false) => ChangeKind::SourceOnly,
            (true, true) => ChangeKind::SourceAndTests,
        }
    }

    /// The paths of the test files that it adds or changes.
    pub fn test_paths(&self) -> Vec<String> {
        let present = self.tests.iter().filter(|change| change.new.is_some());
        present.map(|change| change.name()).collect()
    }

    /// The pushed `tree` with all but its tests as it was before. Where the gate `installs`, it also
    /// keeps the manifests, since a test that needs nothing but a new package proves nothing.
    pub(crate) fn tests_alone(&self, repo: &Repo, tree: Id, installs: bool) -> Result<Id> {
        // With no new test, the proof is an old one that failed, and a linter may want a comment.
        let keeps_inert = self.kind() == ChangeKind::SourceAndTests;
        let mut left_out = Vec::new();
        for &change in &self.source {
            let names_packages = installs && is_manifest(&change.name());
            if !(keeps_inert && (names_packages || changes_no_code(repo, change)?)) {
                left_out.push(change);
            }
        }
        let mut tree = repo.without_changes(tree, &left_out)?;
        for (path, text) in &self.inline.files {
            tree = repo.with_file(tree, path, text.as_bytes())?;
        }
        Ok(tree)
    }

    /// The pushed `tree` with a failure added to each changed test file.
    ///
    /// `None` if that run is not worth its time, since the source gains no way to end a process, or
    /// if no test file can take a failure.
    pub(crate) fn with_planted_failures(
        &self,
        repo: &Repo,
        paths: &Paths,
        tree: Id,
        is_first_code: bool,
    ) -> Result<Option<Id>> {
        // Nothing has shown yet that the command of a project's first code can fail.
        let mut may_exit = is_first_code;
        for change in &self.source {
            let (old, new) = (text_of(repo, &change.old)?, text_of(repo, &change.new)?);
            may_exit |= gains_an_exit(&change.name(), old.as_deref(), &new.unwrap_or_default());
        }
        if !may_exit {
            return Ok(None);
        }
        let mut planted = None;
        for change in &self.tests {
            if let Ok(path) = str::from_utf8(&change.path)
                && let Some(text) = text_of(repo, &change.new)?
                && let Some(text) = plant_failure(&paths.tests, path, &text)
            {
                planted = Some(repo.with_file(planted.unwrap_or(tree), path, text.as_bytes())?);
            }
        }
        Ok(planted)
    }
}

/// Whether `change` adds a file with no code, or edits nothing but a file's comments and layout.
fn changes_no_code(repo: &Repo, change: &Change) -> Result<bool> {
    let (old, Some(new)) = (text_of(repo, &change.old)?, text_of(repo, &change.new)?) else {
        return Ok(false);
    };
    let is_comparable = match (&change.old, &change.new) {
        (Some(before), Some(after)) => old.is_some() && before.kind == after.kind,
        _ => true,
    };
    Ok(is_comparable && only_comments_changed(&change.name(), old.as_deref(), &new))
}

/// Whether the file at `path` is a manifest or task file of the whole project, or a script that
/// `command` names.
fn starts_tests(path: &str, command: &str) -> bool {
    let is_task_file = ["makefile", "justfile"].contains(&&*path.to_lowercase());
    let is_script = |word: &str| match word.strip_prefix("./") {
        Some(script) => script == path,
        None => word == path && path.ends_with(".sh"),
    };
    (!path.contains('/') && (is_task_file || is_manifest(path)))
        || command.split([' ', '\t', '\n', ';']).any(is_script)
}

fn text_of(repo: &Repo, entry: &Option<TreeEntry>) -> Result<Option<String>> {
    match entry {
        Some(entry) if entry.is_file() => Ok(String::from_utf8(repo.blob(entry)?).ok()),
        _ => Ok(None),
    }
}

/// What the source of a claim shows of its tests, which a report cannot.
#[derive(Default)]
pub(crate) struct WrittenTests {
    pub renames: RenameHints,
    /// The tests that the claim adds.
    pub added: Vec<AddedTest>,
    /// Whether it changes a test file in which no test can be read, and which so may hold any.
    has_unread_file: bool,
}

/// A new test, or a new test file in which no test can be read.
pub struct AddedTest {
    pub path: String,
    pub name: Option<String>,
    /// The letters that its entry in a report should have.
    letters: String,
}

impl WrittenTests {
    /// Reads the files of `claim`.
    pub fn of(gate: &Gate, claim: &ClaimRange) -> Result<Self> {
        let (repo, policy, paths) = (gate.repo(), gate.policy(), &gate.policy().paths);
        let (mut written, mut evidence) = (Self::default(), Evidence::new(paths));
        let (mut tests, mut old_names) = (Vec::new(), HashMap::<String, usize>::new());
        let renames = &mut written.renames;
        let work = claim.work(&claim.claim.clone().unwrap_or_default(), policy);
        for file in work.files.iter().filter(|file| !file.generated) {
            let diff = repo.file_diff(file.change, file.from, policy.limits.file_bytes)?;
            evidence.read(&diff);
            let (path, old_path) = (&diff.path, diff.from.as_ref().unwrap_or(&diff.path));
            let may_hold_tests = paths.is_test(old_path) || old_path.ends_with(".rs");
            renames.edits_old_tests |= diff.before.is_some() && may_hold_tests;
            if diff.from.is_some() {
                // A test may be named after its file.
                let names = names_of(old_path).into_iter().zip(names_of(path));
                renames.renamed.extend(names);
            }

            let (before, after) = diff.texts();
            for name in paths.test_names(old_path, before).unwrap_or_default() {
                *old_names.entry(name).or_default() += 1;
            }
            let names = paths.test_names(path, after);
            if diff.before.is_none() && names.as_ref().is_some_and(Vec::is_empty) {
                written.added.push(AddedTest::new(path, None));
            }
            let names = names.unwrap_or_default();
            written.has_unread_file |=
                diff.after.is_some() && names.is_empty() && paths.is_test(path);
            tests.extend(names.into_iter().map(|name| (path.clone(), name)));
        }
        renames.renamed.extend(evidence.renamed_tests());
        for (path, name) in tests {
            match old_names.get_mut(&name) {
                // A name that was there before is that of an old test, even in another file.
                Some(count @ 1..) => *count -= 1,
                _ => written.added.push(AddedTest::new(&path, Some(name))),
            }
        }
        written.added.truncate(MAX_ADDED_TESTS);
        // Longer names are matched first, since a short one may be part of another's entry.
        written.added.sort_by_key(|it| Reverse(it.letters.len()));
        Ok(written)
    }

    /// Whether the report's `entry` may be one of the claim's new tests.
    pub(crate) fn may_include(&self, entry: &TestId) -> bool {
        let entry = letters_of(&entry.to_string());
        self.has_unread_file || self.added.iter().any(|test| entry.contains(&test.letters))
    }

    /// The new tests for which the report of `run` has no entry that the report `before` lacks.
    ///
    /// A runner may show a test under another name than its source has. So each new entry that
    /// matches no test's name stands for one test.
    pub fn left_out(&self, before: &CommandRun, run: &CommandRun) -> Vec<&AddedTest> {
        let mut entries = run.tests(|_| true);
        entries.retain(|entry| before.status(entry).is_none());
        // A test that has subtests may have no entry, but only a place in their names.
        let parents = entries.iter().flat_map(|it| it.name.rsplit(" > ").skip(1));
        let parents: HashSet<String> = parents.map(letters_of).collect();
        let mut entries = Vec::from_iter(entries.iter().map(|it| letters_of(&it.to_string())));
        let is_named =
            |entry: &&String| self.added.iter().any(|test| entry.contains(&test.letters));
        let unmatched_entries = entries.len() - entries.iter().filter(is_named).count();
        let mut left_out = Vec::new();
        for test in self
            .added
            .iter()
            .filter(|it| !parents.contains(&it.letters))
        {
            match entries.iter().position(|it| it.contains(&test.letters)) {
                Some(index) => drop(entries.swap_remove(index)),
                None => left_out.push(test),
            }
        }
        if left_out.len() <= unmatched_entries {
            left_out.clear();
        }
        left_out
    }
}

impl AddedTest {
    fn new(path: &str, name: Option<String>) -> Self {
        let [.., stem] = names_of(path);
        // Of a title such as `adds %i and ${b}`, only the words outside the placeholders are sure.
        let words = Vec::from_iter(name.as_ref().unwrap_or(&stem).split(' '));
        let plain_parts = words.split(|word| word.contains(['%', '$', '{', '}', '\\']));
        let letters = plain_parts.map(|words| letters_of(&words.concat()));
        Self {
            letters: letters.max_by_key(String::len).unwrap_or_default(),
            path: path.to_owned(),
            name,
        }
    }
}

/// `name` in lower case and without punctuation, which runners write in their own ways.
fn letters_of(name: &str) -> String {
    name.to_lowercase()
        .replace(|c: char| !c.is_alphanumeric(), "")
}

/// The names that a runner may give the test in the file at `path`.
fn names_of(path: &str) -> [String; 4] {
    let file = Path::new(path);
    let bare = file.with_extension("");
    [
        Some(file.as_os_str()),
        Some(bare.as_os_str()),
        file.file_name(),
        file.file_stem(),
    ]
    .map(|name| name.unwrap_or_default().to_string_lossy().into_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_harness_is_what_starts_the_whole_suite() {
        for (path, command, expected) in [
            ("package.json", "npm test", true),
            ("Makefile", "make test", true),
            ("ci.sh", "sh ci.sh; true", true),
            ("bin/ci", "./bin/ci --all", true),
            ("crates/new/Cargo.toml", "cargo test", false),
            ("src/b.py", "grep -q b src/b.py", false),
        ] {
            assert_eq!(starts_tests(path, command), expected, "{path}");
        }
    }
}
