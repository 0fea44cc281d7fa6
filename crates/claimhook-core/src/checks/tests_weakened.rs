//! `TESTS_WEAKENED`: test cases are lost, moves and renames aside, a new marker keeps some from
//! running, or they lose assertions.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap, HashSet, VecDeque};

use super::lost_assertions::{self, AssertionDiff};
use super::tally::{Located, Tally, in_file, list_some};
use super::test_summary::{BodyAssertions, FileTests, HelperSummary, SkipSummary, TestSummary};
use crate::diff::pair_off;
use crate::finding::{Code, Finding};
use crate::source::rust_module_name;
use crate::text::counted;

/// How many new tests a lost one is compared with. The bound keeps the work linear.
const MAX_CANDIDATES: usize = 64;
/// The percentage of a lost test's words that a new test must keep to be a near copy of it.
const MIN_KEPT_IN_COPY: usize = 85;
/// The percentage of a lost test's words that a new test must keep to be its rewrite.
const MIN_KEPT_IN_REWRITE: usize = 40;
/// The percentage of a lost test's words that a table test must keep to have it as a row.
const MIN_KEPT_IN_TABLE: usize = 90;

const LOST_TESTS_FIX: &str = "Bring each test back and make it pass. \
                              If the item calls for it to go, the judge or a person decides.";
const NEW_MARKERS_FIX: &str = "Take each marker out and make the tests pass. \
                               If the item calls for it, the judge or a person decides.";
const LOST_MODULE_FIX: &str = "Declare the module again and make its tests pass. \
                               If the item calls for it to go, the judge or a person decides.";

type LocatedTest = Located<TestSummary>;

/// The tests and skip markers that a claim's files lost and gained.
#[derive(Debug, Default)]
pub(super) struct TestChanges {
    /// Removed tests that exercised some code.
    removed: Vec<LocatedTest>,
    /// Added tests that exercise some code.
    added: Vec<LocatedTest>,
    removed_empty: Vec<LocatedTest>,
    added_empty_count: usize,
    removed_skips: Vec<Located<SkipSummary>>,
    added_skips: Vec<Located<SkipSummary>>,
    /// The tests and helpers that kept their name and file, and whose assertions may differ.
    edited: Vec<Located<EditedBody>>,
    /// For the hash of each helper's name in the new files, whether it asserts anything.
    helpers: HashMap<u32, bool>,
    /// Rust's declarations of test modules. Without `mod tests;`, a file of tests is never compiled.
    modules: Tally<String>,
    /// The modules whose files are gone. What became of their tests is known from those files.
    deleted_modules: HashSet<String>,
}

/// What a test or a helper asserted before the change, and what it does after it.
#[derive(Debug)]
struct EditedBody {
    name: String,
    old: BodyAssertions,
    new: BodyAssertions,
}

/// What became of the removed tests.
struct TestMatches<'a> {
    /// The tests that were moved, renamed or rewritten, each as its old and its new version.
    replaced: Vec<(&'a LocatedTest, &'a LocatedTest)>,
    /// The tests that nothing replaces.
    lost: Vec<&'a LocatedTest>,
}

impl TestChanges {
    /// Records how the tests and markers of the file at `path` changed.
    pub fn add(&mut self, path: &str, mut before: FileTests, mut after: FileTests) {
        pair_off(&mut before.skips, &mut after.skips, SkipSummary::key);
        if !after.skips.is_empty() {
            // The empty name stands for a whole group or file.
            let old_names: HashSet<_> = before
                .cases
                .iter()
                .flat_map(|case| [case.name.as_str(), ""])
                .collect();
            for skip in &mut after.skips {
                skip.on_old_test = old_names.contains(skip.test.as_str());
            }
        }
        self.removed_skips.extend(in_file(path, before.skips));
        self.added_skips.extend(in_file(path, after.skips));

        // Set aside the tests that are unchanged, and then those that were edited but not emptied.
        let (mut removed, mut added) = (before.cases, after.cases);
        let same = pair_off(&mut removed, &mut added, |case| {
            (case.name.clone(), case.body_hash)
        });
        let rewritten = pair_off(&mut removed, &mut added, |case| {
            (case.name.clone(), case.is_empty)
        });
        let kept = same.into_iter().chain(rewritten);
        let edited = kept
            .filter(|(old, new)| old.body != new.body)
            .map(|(old, new)| EditedBody {
                name: new.name,
                old: old.body,
                new: new.body,
            });
        self.edited.extend(in_file(path, edited));
        self.add_helpers(path, before.helpers, after.helpers);
        self.modules.add(path, before.modules, after.modules);
        let removed_empty = removed.extract_if(.., |case| case.is_empty);
        self.removed_empty.extend(in_file(path, removed_empty));
        self.added_empty_count += added.extract_if(.., |case| case.is_empty).count();
        self.removed.extend(in_file(path, removed));
        self.added.extend(in_file(path, added));
    }

    /// Records that no file is at `path` any more.
    pub(crate) fn note_deleted(&mut self, path: &str) {
        self.deleted_modules
            .extend(rust_module_name(path).map(str::to_owned));
    }

    /// Records how the helpers of the file at `path` changed. A removed one is missed only where it
    /// was called, but nothing calls the code outside all functions.
    fn add_helpers(&mut self, path: &str, before: Vec<HelperSummary>, after: Vec<HelperSummary>) {
        let mut old_bodies: HashMap<_, _> =
            before.into_iter().map(|old| (old.name, old.body)).collect();
        let mut edited = Vec::new();
        for helper in after {
            let (name, new) = (helper.name, helper.body);
            let asserts = !new.assertions.is_empty() || new.implicit_checks > 0;
            *self.helpers.entry(helper.name_hash).or_default() |= asserts;
            let old = old_bodies.remove(&name).unwrap_or_default();
            if old.assertions != new.assertions {
                edited.push(EditedBody { name, old, new });
            }
        }
        edited.extend(old_bodies.remove("").map(|old| EditedBody {
            name: String::new(),
            old,
            new: BodyAssertions::default(),
        }));
        self.edited.extend(in_file(path, edited));
    }

    /// One finding for each file that lost tests, has new skip markers or lost assertions.
    pub fn findings(&self) -> Vec<Finding> {
        let matches = self.match_tests();
        let new_skips = self.new_skips(&matches);
        let losses = matches.lost.chunk_by(|a, b| a.path == b.path);
        let markers = new_skips.chunk_by(|a, b| a.path == b.path);
        let mut findings: Vec<_> = losses.map(lost_tests_finding).collect();
        findings.extend(markers.map(new_markers_finding));
        // What disables a test often disables its assertions too, and one finding says enough.
        let reported: HashSet<_> = findings.iter().map(|it| it.path.clone()).collect();
        let assertions = self.assertion_findings(&matches).into_iter();
        findings.extend(assertions.filter(|it| !reported.contains(&it.path)));
        let (mut undeclared, _) = self.modules.net(String::as_str);
        undeclared.retain(|module| !self.deleted_modules.contains(&module.value));
        findings.extend(undeclared.into_iter().map(lost_module_finding));
        findings
    }

    /// Compares the assertions of each test and helper with those of what it became.
    fn assertion_findings(&self, matches: &TestMatches<'_>) -> Vec<Finding> {
        let nothing = BodyAssertions::default();
        let mut predecessors = HashMap::new();
        for &(old, new) in &matches.replaced {
            let key = std::ptr::from_ref(new);
            predecessors.entry(key).or_insert(&old.value.body);
        }
        let edited = self.edited.iter().map(|Located { path, value }| {
            AssertionDiff::new(path, &value.name, [&value.old, &value.new])
        });
        let added = self.added.iter().map(|test @ Located { path, value }| {
            let old = predecessors.get(&std::ptr::from_ref(test)).copied();
            AssertionDiff::new(path, &value.name, [old.unwrap_or(&nothing), &value.body])
        });
        lost_assertions::findings(edited.chain(added).collect(), &self.helpers)
    }

    /// The name of each removed test's successor, by the name that it had.
    pub(crate) fn new_names(&self) -> BTreeMap<String, String> {
        let replaced = self.match_tests().replaced;
        (replaced.iter())
            .map(|(old, new)| (old.value.name.clone(), new.value.name.clone()))
            .collect()
    }

    /// Looks for each removed test among the added ones, from the surest match to the loosest.
    fn match_tests(&self) -> TestMatches<'_> {
        let mut lost: Vec<_> = self.removed.iter().collect();
        let mut added: Vec<_> = self.added.iter().collect();
        let mut replaced = pair_off(&mut lost, &mut added, |&test| {
            (&test.value.name, test.value.body_hash)
        });
        replaced.extend(pair_off(&mut lost, &mut added, |&test| {
            test.value.body_hash
        }));
        replaced.extend(pair_off(&mut lost, &mut added, |&test| &test.value.name));
        lost.retain(|test| !test.value.has_subtests);
        // An empty test has nothing to be recognised by, so any new test may be what it became.
        let possible_successors = self.added_empty_count + added.len();
        replaced.extend(pair_rewritten(&mut lost, added));
        let removed_empty = self
            .removed_empty
            .iter()
            .filter(|test| !test.value.has_subtests);
        lost.extend(removed_empty.skip(possible_successors));
        TestMatches { replaced, lost }
    }

    /// The added markers that weaken the tests. One that only moved with its test does not.
    fn new_skips<'a>(&'a self, matches: &TestMatches<'a>) -> Vec<&'a Located<SkipSummary>> {
        let mut new_names = HashMap::new();
        let mut successors = HashSet::new();
        for &(old, new) in &matches.replaced {
            new_names.insert(old.value.name.as_str(), new.value.name.as_str());
            successors.insert((&*new.path, new.value.name.as_str()));
            successors.insert((&*new.path, ""));
        }

        // The removed markers, under the names that their tests have now.
        let mut moved = HashMap::<_, usize>::new();
        for Located { value: skip, .. } in &self.removed_skips {
            let old_name = skip.test.as_str();
            let test = new_names.get(old_name).copied().unwrap_or(old_name);
            let key = (&skip.marker, skip.conditional, test);
            *moved.entry(key).or_default() += 1;
        }
        let mut added: Vec<_> = self.added_skips.iter().collect();
        added.retain(|Located { value: skip, .. }| {
            let left = moved.get_mut(&(&skip.marker, skip.conditional, &skip.test));
            let Some(left @ 1..) = left else { return true };
            *left -= 1;
            false
        });
        // A condition on a new test, such as needing one platform, takes nothing away.
        added.retain(|Located { path, value: skip }| {
            !skip.conditional || skip.on_old_test || successors.contains(&(path, &skip.test))
        });
        added
    }
}

/// Takes out of `lost` each test whose words an added one keeps, and returns the old and new
/// versions. Such a test was renamed and edited, or became a row of a table test.
fn pair_rewritten<'a>(
    lost: &mut Vec<&'a LocatedTest>,
    added: Vec<&'a LocatedTest>,
) -> Vec<(&'a LocatedTest, &'a LocatedTest)> {
    let tables: Vec<_> = added
        .iter()
        .copied()
        .filter(|new| new.value.is_table)
        .take(MAX_CANDIDATES)
        .collect();
    let mut added = VecDeque::from(added);
    let mut pairs = Vec::new();
    // Near copies are paired first, so that a test that changed much takes no other's successor.
    for (min_kept, tables) in [(MIN_KEPT_IN_COPY, &[][..]), (MIN_KEPT_IN_REWRITE, &tables)] {
        lost.retain(|&old| {
            let is_row =
                |table: &&LocatedTest| old.value.percent_kept_in(&table.value) >= MIN_KEPT_IN_TABLE;
            let partner = take_most_alike(old, &mut added, min_kept)
                .or_else(|| tables.iter().copied().find(is_row));
            pairs.extend(partner.map(|new| (old, new)));
            partner.is_none()
        });
    }
    pairs
}

/// Takes out of `added` the first test that keeps most of the words of `old`, if it keeps at least
/// `min_kept` percent.
fn take_most_alike<'a>(
    old: &LocatedTest,
    added: &mut VecDeque<&'a LocatedTest>,
    min_kept: usize,
) -> Option<&'a LocatedTest> {
    let candidates = added.iter().take(MAX_CANDIDATES);
    let (index, _) = candidates
        .map(|new| old.value.percent_kept_in(&new.value))
        .enumerate()
        .filter(|&(_, score)| score >= min_kept)
        .min_by_key(|&(_, score)| Reverse(score))?;
    added.remove(index)
}

/// The finding for the lost tests of one file, of which there is at least one.
fn lost_tests_finding(tests: &[&LocatedTest]) -> Finding {
    let message = format!(
        "{} removed, emptied or no longer collected: {}.",
        counted(tests.len(), "test"),
        list_some(tests.iter().map(|test| format!("`{}`", test.value.name)))
    );
    Finding::new(Code::TestsWeakened, message, LOST_TESTS_FIX).at(&*tests[0].path)
}

/// The finding for the new skip markers of one file, of which there is at least one.
fn new_markers_finding(skips: &[&Located<SkipSummary>]) -> Finding {
    let describe = |found: &&Located<SkipSummary>| match found.value.test.as_str() {
        "" => format!("`{}`", found.value.marker),
        test => format!("`{}` on `{test}`", found.value.marker),
    };
    let message = format!(
        "{} that can keep tests from running or failing: {}.",
        counted(skips.len(), "new marker"),
        list_some(skips.iter().map(describe))
    );
    Finding::new(Code::TestsWeakened, message, NEW_MARKERS_FIX).at(&*skips[0].path)
}

/// The finding for a module of tests that is no longer declared anywhere, though its file stays.
fn lost_module_finding(module: &Located<String>) -> Finding {
    let message = format!("`mod {};` is gone, so its tests never run.", module.value);
    Finding::new(Code::TestsWeakened, message, LOST_MODULE_FIX).at(&*module.path)
}
