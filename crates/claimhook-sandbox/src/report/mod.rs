//! Finds the JUnit XML that a run wrote, and reads it in the dialects of the common test runners.

pub(crate) mod compare;
pub(crate) mod results;

use std::fs;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use claimhook_core::error::{Error, Result};
use claimhook_core::secrets::mask;
use claimhook_core::text::{clip, decode, fingerprint};
use globset::{GlobBuilder, GlobMatcher};
use quick_xml::events::{BytesStart, Event};
use quick_xml::{Reader, XmlVersion};
use walkdir::{DirEntry, WalkDir};

use self::results::{ReportFault, TestId, TestReport, TestStatus, UNLISTED_NAME};
use crate::confinement::bubblewrap::TREE;
use crate::files::{is_directory_inside, open_without_following, path_inside_tree};

/// The most that all the reports of a run may hold.
const MAX_BYTES: u64 = 64 << 20;
const MAX_TESTS: usize = 500_000;
const MAX_DEPTH: usize = 100;
const MAX_NAME_CHARS: usize = 200;

/// The class that `node --test` gives a test, whatever file or `describe` it is in.
const NODE_CLASS: &str = "test";

/// Where a command writes its JUnit XML.
#[derive(Debug, Clone)]
pub struct ReportPattern {
    glob: GlobMatcher,
    /// The directories before the first wildcard.
    start: PathBuf,
    /// How far below `start` a match can be.
    depth: usize,
}

impl ReportPattern {
    /// Reads a path or glob that is relative to the tree. `*` stays within a directory, and `**`
    /// does not. Matches are removed before a run, so it must match nothing but reports.
    pub fn new(pattern: &str) -> Result<Self> {
        let path = path_inside_tree("the report", pattern)?;
        let glob = GlobBuilder::new(&path.to_string_lossy())
            .literal_separator(true)
            .build()
            .map_err(Error::usage)?;
        let start: PathBuf = (path.parent().into_iter().flatten())
            .take_while(|part| !part.to_string_lossy().contains(['*', '?', '[', '{', '\\']))
            .collect();
        let depth = if pattern.contains("**") {
            usize::MAX
        } else {
            path.iter().count() - start.iter().count()
        };
        Ok(Self {
            glob: glob.compile_matcher(),
            start,
            depth,
        })
    }

    pub(crate) fn remove_matches(&self, tree: &Path) -> io::Result<()> {
        (self.matches(tree).iter()).try_for_each(|entry| fs::remove_file(entry.path()))
    }

    /// Reads what a command wrote in `tree`. `succeeded` is whether it exited with 0.
    pub(crate) fn read(
        &self,
        tree: &Path,
        succeeded: bool,
    ) -> std::result::Result<TestReport, ReportFault> {
        let matches = self.matches(tree);
        if matches.is_empty() {
            return Err(ReportFault::NotWritten);
        }
        let read_all = |masks_names| {
            let mut reader = JunitReader {
                tree: tree.to_string_lossy().into_owned(),
                masks_names,
                ..JunitReader::default()
            };
            let mut allowance = MAX_BYTES;
            for entry in &matches {
                let read =
                    read_file(entry, &mut allowance).and_then(|xml| reader.read(&decode(&xml)));
                if let Err(error) = read {
                    let path = entry.path().strip_prefix(tree).unwrap_or(entry.path());
                    let cause = format!("{}: {error}", path.display());
                    return Err(ReportFault::Unreadable(mask(&cause).into_owned()));
                }
            }
            Ok(reader)
        };
        // One search of all names costs far less than a search of each, and mostly finds no secret.
        let mut reader = read_all(false)?;
        if mask(&reader.all_names) != reader.all_names {
            reader = read_all(true)?;
        }
        Ok(reader.finish(succeeded))
    }

    /// The matches that are not directories. No link is followed to find one.
    fn matches(&self, tree: &Path) -> Vec<DirEntry> {
        if !is_directory_inside(tree, &self.start) {
            return Vec::new();
        }
        let is_match = |entry: &DirEntry| {
            let path = entry.path().strip_prefix(tree);
            !entry.file_type().is_dir() && path.is_ok_and(|path| self.glob.is_match(path))
        };
        let walk = WalkDir::new(tree.join(&self.start)).max_depth(self.depth);
        let entries = walk
            .into_iter()
            .filter_entry(|it| it.file_name() != "node_modules");
        entries.flatten().filter(is_match).collect()
    }
}

/// Reads a regular file, and takes its size from `allowance`.
fn read_file(entry: &DirEntry, allowance: &mut u64) -> io::Result<Vec<u8>> {
    if !entry.file_type().is_file() {
        return Err(io::Error::other("not a regular file"));
    }
    let file = open_without_following(entry.path())?;
    let size = file.metadata()?.len();
    *allowance = allowance.checked_sub(size).ok_or_else(|| {
        io::Error::other(format!("reports are limited to {} MiB", MAX_BYTES >> 20))
    })?;
    let mut bytes = Vec::new();
    file.take(size).read_to_end(&mut bytes)?;
    Ok(bytes)
}

/// Gathers the tests of one or more files.
#[derive(Default)]
struct JunitReader {
    /// The directory in which the command ran.
    tree: String,
    masks_names: bool,
    /// Every name that was read, one a line and before it was cut.
    all_names: String,
    tests: Vec<TestCase>,
    suite_count: usize,
}

/// An element that is open.
enum Element {
    /// A suite, with its name and its number among all that were read.
    Suite(String, usize),
    Test(TestCase),
    Other,
}

/// One `<testcase>`.
struct TestCase {
    id: TestId,
    status: TestStatus,
    /// Whether it is expected to fail, as a `todo` of `node --test` is.
    is_todo: bool,
    has_class: bool,
    /// Its file and the suites around it, which tell tests of one class and name apart.
    origin: String,
    /// The number of its suite, and its line. All tries of one test have the same.
    position: (usize, String),
}

impl JunitReader {
    fn read(&mut self, xml: &str) -> io::Result<()> {
        let mut reader = Reader::from_str(xml);
        reader.config_mut().expand_empty_elements = true;
        let (mut open, suites_before, tests_before) =
            (Vec::new(), self.suite_count, self.tests.len());
        let mut counted_failures = 0;
        let fault = loop {
            match reader.read_event().map_err(io::Error::other)? {
                Event::Start(_) if open.len() >= MAX_DEPTH => break "the XML is nested too deeply",
                Event::Start(tag) => {
                    let element = self.read_element(&tag, &mut open)?;
                    open.push(element);
                }
                Event::End(_) if self.tests.len() > MAX_TESTS => break "it has too many tests",
                Event::End(_) => {
                    if let Some(Element::Test(test)) = open.pop() {
                        self.tests.push(test.finish());
                    }
                }
                Event::Comment(comment) if open.len() == 1 => {
                    if let Some(("fail" | "cancelled", count)) = comment.trim().split_once(' ') {
                        counted_failures += count.parse::<u32>().unwrap_or(0) as usize;
                        self.add_unlisted_failures(counted_failures, tests_before);
                    }
                }
                Event::Eof if self.suite_count == suites_before => break "not JUnit XML",
                Event::Eof if !open.is_empty() => break "the XML is cut short",
                Event::Eof => return Ok(()),
                _ => {}
            }
        };
        Err(io::Error::other(fault))
    }

    /// Adds an entry for each failure that Node has `counted` in its closing comments, and that the tests
    /// from `first` on do not show. Node writes a test that has subtests as a suite, without its failure.
    fn add_unlisted_failures(&mut self, counted: usize, first: usize) {
        let listed = self.tests[first..]
            .iter()
            .filter(|it| it.status.is_failure());
        for number in listed.count()..counted.min(MAX_TESTS.saturating_sub(self.tests.len())) {
            self.tests.push(TestCase {
                id: TestId::new(NODE_CLASS, UNLISTED_NAME),
                status: TestStatus::NotLoaded,
                is_todo: false,
                has_class: true,
                origin: String::new(),
                position: (number, String::new()),
            });
        }
    }

    /// Reads an opening tag. One that tells how a test ended is noted in that test.
    fn read_element(&mut self, tag: &BytesStart, open: &mut [Element]) -> io::Result<Element> {
        let (test, status) = match (tag.local_name().as_ref(), open.last_mut()) {
            (kind @ ("testsuite" | "testsuites"), _) => {
                self.suite_count += 1;
                let name = (kind == "testsuite").then(|| self.name(tag, "name"));
                let name = name.transpose()?.unwrap_or_default();
                return Ok(Element::Suite(name, self.suite_count));
            }
            ("testcase", _) => return Ok(Element::Test(self.read_test(tag, open)?)),
            ("skipped", Some(Element::Test(test))) => {
                test.is_todo |= attribute(tag, "type")? == "todo";
                (test, TestStatus::Skipped)
            }
            ("failure", Some(Element::Test(test))) => (test, TestStatus::Failed),
            ("error", Some(Element::Test(test)))
                if attribute(tag, "message")? == "collection failure" =>
            {
                (test, TestStatus::NotLoaded)
            }
            ("error", Some(Element::Test(test))) => (test, TestStatus::Errored),
            _ => return Ok(Element::Other),
        };
        // The worst status stands: `TestStatus` is ordered from best to worst.
        test.status = test.status.max(status);
        Ok(Element::Other)
    }

    fn read_test(&mut self, tag: &BytesStart, open: &[Element]) -> io::Result<TestCase> {
        let (mut suites, mut suite_number) = (Vec::new(), 0);
        for element in open {
            if let Element::Suite(name, number) = element {
                suites.push(name.as_str());
                suite_number = *number;
            }
        }
        let (class, file) = (self.name(tag, "classname")?, self.name(tag, "file")?);
        // jest-junit leaves the separator before the title of a test that is in no `describe`.
        let name = self.name(tag, "name")?.trim_start_matches("> ").to_owned();
        let path = joined(&suites);
        let extensions = [".js", ".cjs", ".mjs", ".ts", ".cts", ".mts"];
        let is_script = extensions.iter().any(|it| name.ends_with(it));
        let id = match class.as_str() {
            // A file that has no test, or does not load, stands in for its tests.
            NODE_CLASS if path.is_empty() && is_script => TestId::new(&name, &name),
            NODE_CLASS if file.is_empty() => TestId::new(&class, &joined(&[&path, &name])),
            NODE_CLASS => TestId::new(&file, &joined(&[&path, &name])),
            "" => TestId::new(suites.last().unwrap_or(&""), &name),
            _ => TestId::new(&class, &name),
        };
        Ok(TestCase {
            id,
            // GoogleTest and CTest tell of a skip in an attribute.
            status: match attribute(tag, "status")?.as_str() {
                "notrun" | "disabled" | "skipped" => TestStatus::Skipped,
                _ => TestStatus::Passed,
            },
            is_todo: false,
            has_class: !class.is_empty(),
            origin: joined(&[&file, &path]),
            position: (suite_number, attribute(tag, "line")?),
        })
    }

    /// An attribute that goes into a test's name. It loses the path of the tree, which differs
    /// between runs. A long one is cut, and kept distinct.
    fn name(&mut self, tag: &BytesStart, key: &str) -> io::Result<String> {
        let mut name = attribute(tag, key)?;
        for top in [&self.tree, TREE] {
            name = name.replace(&format!("{top}/"), "").replace(top, ".");
        }
        if self.masks_names {
            name = mask(&name).into_owned();
        }
        self.all_names.extend([&name, "\n"]);
        if name.chars().nth(MAX_NAME_CHARS).is_some() {
            name = format!("{} [{}]", clip(&name, MAX_NAME_CHARS), fingerprint([&name]));
        }
        Ok(name)
    }

    fn finish(self, succeeded: bool) -> TestReport {
        let mut tests = self.tests;
        // The sort is stable, so the tries of a test stay in their order.
        tests.sort_by(|a, b| (&a.id, &a.position).cmp(&(&b.id, &b.position)));
        for namesakes in tests.chunk_by_mut(|a, b| a.id == b.id) {
            if namesakes.iter().any(|it| it.origin != namesakes[0].origin) {
                for test in namesakes {
                    test.id.name = joined(&[&test.origin, &test.id.name]);
                }
            }
        }
        mark_retries(&mut tests, succeeded);
        TestReport::from_iter(tests.into_iter().map(|test| (test.id, test.status)))
    }
}

impl TestCase {
    /// Settles the status, and knows an entry that tells of a whole file or package: vitest and
    /// Node name it after the file, and Go's converters after no real test.
    fn finish(mut self) -> Self {
        let TestId { suite, name } = &mut self.id;
        let is_jest_file = suite == "Test suite failed to run";
        if self.status == TestStatus::NotLoaded && self.has_class {
            // pytest splits the module's name between the class and the name.
            *suite = format!("{suite}.{name}");
        } else if self.status == TestStatus::NotLoaded || is_jest_file {
            suite.clone_from(name);
        }
        let stands_for_suite = is_jest_file
            || (name == suite && name.contains('.') && !name.contains(' '))
            || ["TestMain", "[build failed]", "[setup failed]"].contains(&name.as_str());
        if self.is_todo {
            self.status = TestStatus::Skipped;
        } else if self.status.is_failure() && stands_for_suite {
            self.status = TestStatus::NotLoaded;
        }
        self
    }
}

/// Marks the failures that the runner's own retry made good. gotestsum and Gradle write each try as
/// a case of its own, which looks just like two tests of one name. So they count as tries only if
/// that explains the whole run: every failure was tried again, and the command failed exactly if
/// some test failed each time.
fn mark_retries(tests: &mut [TestCase], succeeded: bool) {
    let is_same = |a: &TestCase, b: &TestCase| a.id == b.id && a.position == b.position;
    let has_failed =
        |test: &TestCase| matches!(test.status, TestStatus::Failed | TestStatus::Errored);
    let (mut made_good, mut fails_each_time) = (Vec::new(), false);
    for tries in tests.chunk_by_mut(is_same) {
        match tries {
            _ if !tries.iter().any(has_failed) => {}
            [.., last] if last.status == TestStatus::Passed => made_good.extend(tries),
            [_, _, ..] if tries.iter().all(has_failed) => fails_each_time = true,
            _ => return,
        }
    }
    if succeeded != fails_each_time {
        for test in made_good.into_iter().filter(|test| has_failed(test)) {
            test.status = TestStatus::Retried;
        }
    }
}

/// The `parts` that are not empty, as a path of suites.
fn joined(parts: &[&str]) -> String {
    Vec::from_iter(parts.iter().copied().filter(|part| !part.is_empty())).join(" > ")
}

/// The value of an attribute, or nothing if the tag lacks it.
fn attribute(tag: &BytesStart, name: &str) -> io::Result<String> {
    let Some(attribute) = tag.try_get_attribute(name).map_err(io::Error::other)? else {
        return Ok(String::new());
    };
    // A parameter may hold a character that XML forbids. It then stays as it was written.
    let value = attribute.normalized_value(XmlVersion::Implicit1_0);
    let value = value.as_deref().unwrap_or(&attribute.value);
    Ok(value.trim().to_owned())
}
