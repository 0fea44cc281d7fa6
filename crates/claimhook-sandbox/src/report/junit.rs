//! Reads JUnit XML, in the dialects of the common test runners.

use std::io;

use claimhook_core::text::{clip, fingerprint};
use quick_xml::events::{BytesStart, Event};
use quick_xml::{Reader, XmlVersion};

use super::results::{TestId, TestReport, TestStatus};

const MAX_TESTS: usize = 500_000;
const MAX_DEPTH: usize = 100;
const MAX_NAME_CHARS: usize = 200;

/// Gathers the tests of one or more files.
#[derive(Default)]
pub(crate) struct JunitReader {
    tests: Vec<(TestId, TestStatus)>,
}

/// An element that is open.
enum Element {
    Suite(String),
    Test(TestCase),
    Other,
}

struct TestCase {
    class: String,
    name: String,
    status: TestStatus,
}

impl JunitReader {
    pub(crate) fn read(&mut self, xml: &str) -> io::Result<()> {
        let mut reader = Reader::from_str(xml);
        reader.config_mut().expand_empty_elements = true;
        let mut open = Vec::new();
        let mut has_suite = false;
        loop {
            match reader.read_event().map_err(io::Error::other)? {
                Event::Start(_) if open.len() >= MAX_DEPTH => {
                    return Err(io::Error::other("the XML is nested too deeply"));
                }
                Event::Start(tag) => {
                    has_suite |= matches!(tag.local_name().as_ref(), "testsuite" | "testsuites");
                    let element = read_element(&tag, open.last_mut())?;
                    open.push(element);
                }
                Event::End(_) => {
                    if let Some(Element::Test(test)) = open.pop() {
                        self.add(test, &open)?;
                    }
                }
                Event::Eof if !has_suite => return Err(io::Error::other("not JUnit XML")),
                Event::Eof if !open.is_empty() => {
                    return Err(io::Error::other("the XML is cut short"));
                }
                Event::Eof => return Ok(()),
                _ => {}
            }
        }
    }

    pub(crate) fn finish(self) -> TestReport {
        self.tests.into_iter().collect()
    }

    fn add(&mut self, test: TestCase, open: &[Element]) -> io::Result<()> {
        if self.tests.len() >= MAX_TESTS {
            return Err(io::Error::other(format!("more than {MAX_TESTS} tests")));
        }
        let suite = match open.last() {
            Some(Element::Suite(suite)) if test.class.is_empty() => suite,
            _ => &test.class,
        };
        // jest-junit leaves the separator before the title of a test that is in no `describe`.
        let mut id = TestId::new(suite, test.name.trim_start_matches("> "));
        let is_jest_file = id.suite == "Test suite failed to run";
        if is_jest_file {
            id.suite.clone_from(&id.name);
        }
        let status = if test.status.is_failure() && (is_jest_file || stands_for_suite(&id)) {
            TestStatus::NotLoaded
        } else {
            test.status
        };
        self.tests.push((id, status));
        Ok(())
    }
}

/// Whether a failed entry is how a runner tells of a whole file or package: vitest names it after
/// the file, and Go's converters after no real test.
fn stands_for_suite(test: &TestId) -> bool {
    let is_named_after_file =
        test.name == test.suite && test.name.contains('.') && !test.name.contains(' ');
    is_named_after_file
        || ["TestMain", "[build failed]", "[setup failed]"].contains(&test.name.as_str())
}

/// Reads an opening tag. One that tells how a test ended is noted in `parent`.
fn read_element(tag: &BytesStart, parent: Option<&mut Element>) -> io::Result<Element> {
    let (test, status) = match (tag.local_name().as_ref(), parent) {
        ("testsuite", _) => return Ok(Element::Suite(attribute(tag, "name")?)),
        ("testcase", _) => {
            // GoogleTest and CTest tell of a skip in an attribute.
            let status = match attribute(tag, "status")?.as_str() {
                "notrun" | "disabled" | "skipped" => TestStatus::Skipped,
                _ => TestStatus::Passed,
            };
            return Ok(Element::Test(TestCase {
                class: attribute(tag, "classname")?,
                name: attribute(tag, "name")?,
                status,
            }));
        }
        ("skipped", Some(Element::Test(test))) => (test, TestStatus::Skipped),
        ("failure", Some(Element::Test(test))) => (test, TestStatus::Failed),
        ("error", Some(Element::Test(test))) => {
            if attribute(tag, "message")? == "collection failure" {
                // pytest splits the module's name between the class and the name.
                test.class = match test.class.as_str() {
                    "" => test.name.clone(),
                    class => shorten(&format!("{class}.{}", test.name)),
                };
                (test, TestStatus::NotLoaded)
            } else {
                (test, TestStatus::Errored)
            }
        }
        _ => return Ok(Element::Other),
    };
    // The worst status stands: `TestStatus` is ordered from best to worst.
    test.status = test.status.max(status);
    Ok(Element::Other)
}

/// The value of an attribute, or nothing if the tag lacks it.
fn attribute(tag: &BytesStart, name: &str) -> io::Result<String> {
    let Some(attribute) = tag.try_get_attribute(name).map_err(io::Error::other)? else {
        return Ok(String::new());
    };
    // A parameter may hold a character that XML forbids. It then stays as it was written.
    let value = attribute.normalized_value(XmlVersion::Implicit1_0);
    Ok(shorten(value.as_deref().unwrap_or(&attribute.value).trim()))
}

/// Cuts a long name, and keeps it distinct.
fn shorten(name: &str) -> String {
    if name.chars().nth(MAX_NAME_CHARS).is_none() {
        return name.to_owned();
    }
    format!("{} [{}]", clip(name, MAX_NAME_CHARS), fingerprint([name]))
}
