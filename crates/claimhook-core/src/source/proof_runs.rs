//! Source text for the runs that prove a test: a Rust file's new tests on its old code, and a test
//! file with a planted failure, which shows whether the code ends the run before a test can fail.
//!
//! A Rust test is an item at the top level of a file that has the attribute `cfg(test)` or `test`.

use std::collections::{BTreeMap, BTreeSet};

use super::lexer::{Language, TokenKind};
use super::rust::rust_module_name;
use super::test_files::{TestPaths, TestRole};
use super::token_list::TokenList;

/// One version of a Rust file, in two parts.
#[derive(Debug, Clone, Default)]
struct RustFile {
    code: String,
    tests: String,
    /// The modules that the code declares with `mod name;`.
    modules: BTreeSet<String>,
    /// The modules that the tests declare so. All of such a module's file is tests.
    test_modules: BTreeSet<String>,
}

/// A changed Rust file that is not itself a test file.
#[derive(Debug, Clone)]
pub struct RustChange {
    path: String,
    old: Option<RustFile>,
    new: Option<RustFile>,
}

/// The Rust files of a change, with their new tests on their old code.
#[derive(Debug, Clone, Default)]
pub struct RustTestsAlone {
    /// The text of each file that differs from its old version, by path.
    pub files: BTreeMap<String, String>,
    /// Whether any file has new or changed tests.
    pub has_new_tests: bool,
    /// How many of the files changed in nothing but their tests.
    pub files_with_same_code: usize,
}

impl RustChange {
    /// Reads the file at `path`. A version that does not exist is `None`.
    pub fn new(path: &str, old: Option<&str>, new: Option<&str>) -> Self {
        Self {
            path: path.to_owned(),
            old: old.map(RustFile::read),
            new: new.map(RustFile::read),
        }
    }
}

impl RustTestsAlone {
    /// Puts the tests of `changes` on the old code. `added_test_files` are paths that come along.
    ///
    /// A new file keeps only its tests, and stays declared as a module so that they are built.
    pub fn of(mut changes: Vec<RustChange>, added_test_files: &[String]) -> Self {
        mark_test_modules(&mut changes);
        let old_versions = changes.iter().filter_map(|change| change.old.as_ref());
        let old_tests: BTreeSet<&str> = old_versions.map(|old| old.tests.as_str()).collect();
        // Tests that only moved to another file fail on the old code, and prove nothing.
        let has_new_tests =
            |new: &RustFile| !new.tests.is_empty() && !old_tests.contains(&*new.tests);
        let mut new_modules: BTreeSet<&str> = added_test_files
            .iter()
            .filter_map(|path| rust_module_name(path))
            .collect();
        let mut result = Self {
            files_with_same_code: changes.iter().filter(|it| has_same_code(it)).count(),
            ..Self::default()
        };
        // Each round may find the file that declares a module which the last round kept.
        loop {
            let known_modules = new_modules.len();
            for change in &changes {
                let Some(new) = &change.new else { continue };
                let old = change.old.clone().unwrap_or_default();
                let declared = new.modules.difference(&old.modules);
                let declarations: String = declared
                    .filter(|name| new_modules.contains(name.as_str()))
                    .map(|name| format!("mod {name};\n"))
                    .collect();
                if !has_new_tests(new) && declarations.is_empty() {
                    continue;
                }
                result.has_new_tests |= has_new_tests(new);
                let tests = if has_new_tests(new) {
                    &new.tests
                } else {
                    &old.tests
                };
                let mut code = old.code;
                if change.old.is_none() {
                    new_modules.extend(rust_module_name(&change.path));
                    if new.code.contains("fn main(") {
                        code += "fn main() {}";
                    }
                }
                result.files.insert(
                    change.path.clone(),
                    format!("{code}\n{declarations}{tests}"),
                );
            }
            if new_modules.len() == known_modules {
                return result;
            }
        }
    }
}

/// Takes each file that one of `changes` declares with `#[cfg(test)] mod name;` as all tests.
fn mark_test_modules(changes: &mut [RustChange]) {
    let new_versions = changes.iter().filter_map(|change| change.new.as_ref());
    let names: BTreeSet<String> = new_versions
        .flat_map(|new| new.test_modules.clone())
        .collect();
    for change in changes {
        if rust_module_name(&change.path).is_some_and(|name| names.contains(name)) {
            (change.old.iter_mut().chain(&mut change.new)).for_each(RustFile::make_all_tests);
        }
    }
}

fn has_same_code(change: &RustChange) -> bool {
    match (&change.old, &change.new) {
        (Some(old), Some(new)) => old.tests != new.tests && old.code.trim() == new.code.trim(),
        (None, Some(new)) => !new.tests.is_empty() && new.code.trim().is_empty(),
        _ => false,
    }
}

impl RustFile {
    /// Takes all of the file as tests.
    fn make_all_tests(&mut self) {
        self.tests.insert_str(0, &std::mem::take(&mut self.code));
        self.modules.clear();
    }

    fn read(text: &str) -> Self {
        let text = text.strip_prefix('\u{feff}').unwrap_or(text);
        let source = TokenList::new(Language::Rust, text);
        let mut file = Self::default();
        let (mut index, mut copied) = (0, 0);
        while index < source.len() {
            let (start, mut is_test) = (index, false);
            while source.matches_at(index, &["#", "["]) {
                is_test |= marks_a_test(&source, index + 1);
                index = source.after(index + 1);
            }
            if is_test && let Some(end) = end_of_item(&source, index) {
                let (from, to) = (source.offset(start), source.offset(end) + 1);
                file.code += text.get(copied..from).unwrap_or_default();
                file.tests += text.get(from..to).unwrap_or_default();
                file.tests.push('\n');
                if source.text_at(end) == ";" && source.text_before(end, 2) == "mod" {
                    file.test_modules
                        .insert(source.text_before(end, 1).to_owned());
                }
                (index, copied) = (end + 1, to);
                continue;
            }
            if is_test {
                // The file is cut off or does not compile.
                break;
            }
            if source.text_at(index) == "mod" && source.text_at(index + 2) == ";" {
                file.modules.insert(source.text_at(index + 1).to_owned());
            }
            index = source.after(index);
        }
        file.code += text.get(copied..).unwrap_or_default();
        file
    }
}

/// Whether the attribute whose `[` is at `open` makes its item a test, or part of the tests.
fn marks_a_test(source: &TokenList<'_>, open: usize) -> bool {
    source.matches_at(open + 1, &["cfg", "(", "test", ")"])
        || source.matches_at(open + 1, &["cfg", "(", "all", "(", "test", ","])
        || source.matches_at(open + 1, &["test", "]"])
        || source.matches_at(open + 2, &[":", ":", "test"])
}

/// The `;` or `}` that ends the item which starts at `index`.
fn end_of_item(source: &TokenList<'_>, index: usize) -> Option<usize> {
    let last = source
        .same_level(index)
        .find(|&at| match source.text_at(at) {
            "{" => source.text_at(source.after(at)) != ";",
            text => text == ";",
        })?;
    let end = source.after(last) - 1;
    (source.text_at(end) == ";" || source.is(end, TokenKind::Close)).then_some(end)
}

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
    let texts = source.texts(&(0..source.len()));
    texts.filter(|text| words.contains(text)).count()
}

#[cfg(test)]
mod tests {
    use super::*;

    const OLD_TESTS: &str = "#[cfg(test)]\nmod tests { fn a() { \"}\"; } }";
    const NEW_TESTS: &str = "#[cfg(test)]\n#[allow(unused)]\nmod tests { fn b() {} }";

    #[test]
    fn tests_are_told_from_code_wherever_they_stand() {
        for (text, code, tests) in [
            ("fn a() {}", "fn a() {}", ""),
            (
                "#[cfg(test)] mod t { }fn a() {}",
                "fn a() {}",
                "#[cfg(test)] mod t { }\n",
            ),
            (
                "#[cfg(test)] use a::{b, c};x",
                "x",
                "#[cfg(test)] use a::{b, c};\n",
            ),
            (
                "#[tokio::test] async fn t() {}",
                "",
                "#[tokio::test] async fn t() {}\n",
            ),
            (
                "#[cfg(not(test))] fn a() {}",
                "#[cfg(not(test))] fn a() {}",
                "",
            ),
            (
                "// #[cfg(test)]\nfn a() {}",
                "// #[cfg(test)]\nfn a() {}",
                "",
            ),
            ("#[cfg(test)] mod t { é", "#[cfg(test)] mod t { é", ""),
        ] {
            let file = RustFile::read(text);
            assert_eq!(
                (file.code.as_str(), file.tests.as_str()),
                (code, tests),
                "{text}"
            );
        }
    }

    #[test]
    fn new_tests_meet_the_old_code() {
        let old = format!("fn a() {{ 1 }}\n{OLD_TESTS}");
        let alone = |new: &str| {
            RustTestsAlone::of(
                vec![RustChange::new("src/a.rs", Some(&old), Some(new))],
                &[],
            )
        };
        let both = alone(&format!("fn a() {{ 2 }}\n{NEW_TESTS}\nfn late() {{}}"));
        assert_eq!(
            both.files["src/a.rs"],
            format!("fn a() {{ 1 }}\n\n{NEW_TESTS}\n")
        );
        assert_eq!((both.has_new_tests, both.files_with_same_code), (true, 0));
        assert_eq!(
            alone(&format!("fn a() {{ 1 }}\n{NEW_TESTS}")).files_with_same_code,
            1
        );
        assert!(
            alone(&format!("fn a() {{ 2 }}\n{OLD_TESTS}"))
                .files
                .is_empty()
        );
    }

    #[test]
    fn a_new_module_keeps_its_tests_and_its_declaration() {
        let changes = vec![
            RustChange::new("src/lib.rs", Some(""), Some("pub mod a; mod plain;")),
            RustChange::new("src/a/mod.rs", None, Some("pub mod b; fn a() {}")),
            RustChange::new("src/a/b.rs", None, Some(&format!("fn b() {{}}{NEW_TESTS}"))),
            RustChange::new("src/plain.rs", None, Some("fn plain() {}")),
        ];
        let files = RustTestsAlone::of(changes, &[]).files;
        let texts: Vec<&str> = files.values().map(|text| text.trim()).collect();
        assert_eq!(texts, [NEW_TESTS, "mod b;", "mod a;"]);
    }

    #[test]
    fn a_test_module_in_its_own_file_keeps_its_helpers() {
        let cases = "use super::*;\n#[test] fn t() {}";
        let changes = vec![
            RustChange::new("src/lib.rs", Some(""), Some("#[cfg(test)] mod cases;")),
            RustChange::new("src/cases.rs", None, Some(cases)),
        ];
        let alone = RustTestsAlone::of(changes, &[]);
        assert_eq!(alone.files["src/cases.rs"].trim(), cases);
        assert_eq!(alone.files_with_same_code, 2);
    }

    #[test]
    fn tests_that_only_moved_are_not_new() {
        let text = format!("fn a() {{}}\n{OLD_TESTS}");
        let changes = vec![
            RustChange::new("src/a.rs", Some(&text), None),
            RustChange::new("src/b.rs", None, Some(&text)),
        ];
        assert!(!RustTestsAlone::of(changes, &[]).has_new_tests);
    }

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
            let planted = plant_failure(&TestPaths::default(), path, text);
            assert_eq!(planted.is_some(), expected.is_some(), "{text}");
            let planted = planted.unwrap_or_default();
            assert!(planted.contains(expected.unwrap_or_default()), "{planted}");
        }
    }
}
