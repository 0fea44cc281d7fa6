//! Reads the signs that a test fails before a change and passes after it for a staged reason: it
//! needs only a comment, or the code ends the run before the test can fail.

pub use crate::source::only_comments_changed as is_inert;
use crate::source::{Language, TokenList};
use crate::source::{TestPaths, TestRole};

/// The names with which Python or JavaScript ends its process, or sets its status.
const EXIT_WORDS: &[&str] = &["exit", "_exit", "reallyExit", "exitCode", "SystemExit"];

/// Whether the Python or JavaScript at `path` has more ways to end its process in `new` than in `old`.
pub fn gains_an_exit(path: &str, old: Option<&str>, new: &str) -> bool {
    let exits = |text| count_words(path, text, EXIT_WORDS);
    exits(new) > exits(old.unwrap_or_default())
}

/// The test file `text` with a failure added at its end, which any run of the whole file meets.
///
/// `None` for a helper, for another language than Python or JavaScript, and for a file that may end
/// or narrow the run by itself.
pub fn with_planted_failure(path: &str, text: &str) -> Option<String> {
    plant_failure(&TestPaths::default(), path, text)
}

/// The test file `text` with a failure added at its end, which any run of the whole file meets.
///
/// `None` for a helper, for another language than Python or JavaScript, and for a file that may end
/// or narrow the run by itself.
pub fn plant_failure(tests: &TestPaths, path: &str, text: &str) -> Option<String> {
    tests.role(path).filter(|&role| role != TestRole::Support)?;
    let language = Language::of(path)?;
    let has = |words: &[&str]| count_words(path, text, words) > 0;
    if has(EXIT_WORDS) || has(&["__name__", "only"]) {
        return None;
    }
    // A test runs after those above it. A plain statement would fail before any of them is run.
    let failure = match language {
        Language::Python if text.contains("\ndef test") || text.starts_with("def test") => {
            "def test_planted_failure():\n    raise AssertionError"
        }
        Language::Python => "raise AssertionError",
        Language::JavaScript if has(&["it"]) => "it('planted failure', () => { throw Error(); });",
        Language::JavaScript if has(&["test"]) => {
            "test('planted failure', () => { throw Error(); });"
        }
        Language::JavaScript if has(&["assert", "expect"]) => "throw Error();",
        _ => return None,
    };
    Some(format!("{text}\n{failure}\n"))
}

/// How often the Python or JavaScript `text` has one of `words`, outside comments and strings.
fn count_words(path: &str, text: &str, words: &[&str]) -> usize {
    let Some(language @ (Language::Python | Language::JavaScript)) = Language::of(path) else {
        return 0;
    };
    let source = TokenList::new(language, text);
    (0..source.len())
        .filter(|&at| words.contains(&source.text_at(at)))
        .count()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_new_exit_in_code_counts() {
        for (path, old, new, expected) in [
            ("a.js", None, "process.exit(0)", true),
            ("a.py", Some("import os"), "import os\nos._exit(0)", true),
            ("a.py", Some("exit(1)"), "a = 1\nexit(1)", false),
            ("a.py", None, "a = 'exit' # exit", false),
        ] {
            assert_eq!(gains_an_exit(path, old, new), expected, "{new}");
        }
    }

    #[test]
    fn a_failure_is_planted_only_where_a_run_must_meet_it() {
        for (path, text, expected) in [
            ("test_a.py", "def test_a(): pass", Some("def test_planted")),
            ("test_a.py", "class TestA: pass", Some("\nraise")),
            ("a.test.js", "it('a', f)", Some("it('planted")),
            ("a.test.ts", "test('a', f)", Some("test('planted")),
            ("test.js", "assert(a)", Some("\nthrow")),
            ("test_a.py", "if __name__ == '__main__': main()", None),
            ("test.js", "assert(a); process.exit(0)", None),
            ("tests/helpers.py", "a = 1", None),
            ("test/helpers.js", "exports.a = 1", None),
        ] {
            let planted = with_planted_failure(path, text);
            assert_eq!(planted.is_some(), expected.is_some(), "{text}");
            let planted = planted.unwrap_or_default();
            assert!(planted.contains(expected.unwrap_or_default()), "{planted}");
        }
    }
}
