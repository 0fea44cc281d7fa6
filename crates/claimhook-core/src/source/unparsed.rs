//! Reading by the shapes that most languages and frameworks share.
//!
//! That finds the tests and skip markers in languages that have no reader of their own, such as Ruby,
//! C#, C++, PHP, Kotlin, Swift, Dart, Elixir and shell, where a test ends as its indentation does. It
//! also finds the named functions of any language, so that a test's helpers are known.

use super::lexer::{Language, TokenKind};
use super::outline::{SkipMarker, SourceOutline, TestCase};
use super::test_files::TestRole;
use super::token_list::TokenList;
use crate::paths::file_name;

/// How many tokens of a signature are read, with its attributes. The bound keeps the search linear.
const MAX_SIGNATURE: usize = 48;

/// The name of the one test that a script is.
pub(super) const WHOLE_FILE: &str = "the whole file";

/// Words that declare a test when its name follows as a string.
const NAMED_BY_STRING: &[&str] = &[
    "it",
    "xit",
    "fit",
    "It",
    "test",
    "xtest",
    "specify",
    "xspecify",
    "scenario",
    "xscenario",
    "example",
    "should",
    "property",
    "subtest",
    "testWidgets",
    "test_that",
    "TEST_CASE",
    "SCENARIO",
    "SECTION",
];

/// Macros of C and C++ whose arguments name a test.
const MACROS: &[&str] = &[
    "TEST",
    "TEST_F",
    "TEST_P",
    "TYPED_TEST",
    "TEST_METHOD",
    "BOOST_AUTO_TEST_CASE",
    "START_TEST",
    "RUN_TEST",
    "cmocka_unit_test",
];

/// Attributes and annotations that make the next function a test.
const ATTRIBUTES: &[&str] = &[
    "Test",
    "Fact",
    "Theory",
    "TestMethod",
    "DataTestMethod",
    "TestCase",
    "ParameterizedTest",
];

/// Words that come before the name of a function that is being defined.
const DEFINERS: &[&str] = &[
    "def", "func", "function", "fun", "void", "sub", "int", "bool",
];

/// Finds the tests and skip markers in the file at `path`.
pub(super) fn outline<'a>(
    path: &str,
    role: Option<TestRole>,
    source: &TokenList<'a>,
) -> SourceOutline<'a> {
    let mut outline = SourceOutline::default();
    outline.add_markers(source, marker);
    let mut line = 0;
    // Tokens before this one belong to the declaration of the last test.
    let mut declared_until = 0;
    for at in 0..source.len() {
        if source.starts_line(at) {
            line = at;
        }
        if at >= declared_until
            && let Some(name) = declared_name(source, at)
        {
            declared_until = name + 1;
            outline.add_test(source.unquoted(name), line, name + 1..source.len());
        }
    }
    let mut next_start = source.len();
    for test in outline.tests.iter_mut().rev() {
        let limit = next_start.max(test.body.start);
        test.body.end = body_end(source, test, limit);
        next_start = test.start;
    }
    // A script with no tests inside it is one test, which passes or fails as a whole.
    // A class such as `BaseTest` is no script.
    let is_named = role == Some(TestRole::Named) && file_name(path).contains("test");
    let is_script = source.language == Language::Shell || is_named || path.ends_with(".t");
    let is_support = file_name(path).split(['.', '-', '_']).any(|word| {
        let word = word.trim_end_matches('s');
        matches!(
            word,
            "helper" | "util" | "common" | "lib" | "setup" | "run" | "runner" | "runtest"
        )
    });
    if outline.tests.is_empty() && is_script && !is_support && source.len() > 0 {
        outline.add_test(WHOLE_FILE, 0, 0..source.len());
    }
    outline
}

/// The token that names the test which is declared at `at`, if one is.
fn declared_name(source: &TokenList, at: usize) -> Option<usize> {
    let (word, next) = (source.text_at(at), source.text_at(at + 1));
    let before = source.text_before(at, 1);
    let is_test_name = word
        .get(..4)
        .is_some_and(|it| it.eq_ignore_ascii_case("test"));
    if source.language == Language::Shell {
        return match (before, word) {
            ("@", "test") | (_, "test_expect_success") => Some(at + 1),
            ("function", _) if is_test_name => Some(at),
            _ => (is_test_name && source.matches_at(at + 1, &["(", ")"])).then_some(at),
        };
    }
    if source.language == Language::Other {
        let is_erlang_test = word.trim_end_matches('_').ends_with("_test") && next == "(";
        return match word {
            "deftest" => Some(at + 1),
            "Scenario" if source.starts_line(at) => Some(at + 2 + usize::from(next != ":")),
            _ => (is_erlang_test && source.starts_line(at)).then_some(at),
        };
    }
    let starts_statement = source.starts_line(at) || matches!(before, "{" | ";");
    let argument = at + 1 + usize::from(next == "(");
    if starts_statement && NAMED_BY_STRING.contains(&word) {
        if source.is(argument, TokenKind::Text) {
            return Some(argument);
        } else if matches!(next, "{" | "do") {
            return Some(at);
        }
    }
    if MACROS.contains(&word) && next == "(" {
        return Some(source.inside(at + 1).end.saturating_sub(1).max(at + 2));
    }
    let is_doc_annotation = word.starts_with("/*") && source.is(at, TokenKind::Text);
    if (ATTRIBUTES.contains(&word) && matches!(before, "[" | "@")) || is_doc_annotation {
        let start = if before == "[" { at - 1 } else { at };
        return source.same_level(start).take(MAX_SIGNATURE).find(|&at| {
            source.text_at(at + 1) == "(" && !matches!(source.text_before(at, 1), "@" | ".")
        });
    }
    let is_defined = DEFINERS.contains(&before) && (next == "(" || before == "def" || next == "{");
    let is_sentence = source.starts_line(at)
        && source.is(at, TokenKind::Text)
        && matches!(next, "{" | "in" | "should");
    let is_hidden = source.text_before(at, 2) == "private";
    ((is_test_name && is_defined && !is_hidden) || is_sentence).then_some(at)
}

/// The first token before `limit` that starts a line no deeper than the test's own first line.
fn body_end(source: &TokenList, test: &TestCase, limit: usize) -> usize {
    if test.body.start >= limit {
        return test.body.start;
    }
    let indent = source.indent(test.start);
    let mut depth = 0_usize;
    for at in test.body.start..limit {
        let is_outside = source.starts_line(at) && source.indent(at) <= indent;
        if is_outside && depth == 0 && !matches!(source.text_at(at), "{" | "rescue" | "ensure") {
            return at;
        }
        depth += usize::from(source.is(at, TokenKind::Open));
        depth = depth.saturating_sub(usize::from(source.is(at, TokenKind::Close)));
    }
    limit
}

/// The skip marker at the token `at`, if there is one.
fn marker<'a>(source: &TokenList<'a>, at: usize) -> Option<SkipMarker<'a>> {
    let (word, next) = (source.text_at(at), source.text_at(at + 1));
    let before = source.text_before(at, 1);
    let is_statement = source.starts_line(at) && !matches!(next, "=" | "." | ":");
    let is_marker = match word {
        "xit" | "fit" | "xtest" | "xspecify" | "xscenario" | "xdescribe" | "xcontext"
        | "fdescribe" => is_statement,
        "Ignore" | "Disabled" => matches!(before, "[" | "@" | ","),
        "Skip" => before == "@" || (next == "=" && matches!(before, "(" | ",")),
        "skip" | "pending" => {
            let is_option = next == ":" && source.text_at(at + 2) != "false";
            let is_tag =
                before == ":" && matches!(source.text_before(at, 2), "tag" | "moduletag" | ",");
            is_statement || is_tag || (is_option && matches!(before, "," | "tag"))
        }
        "markTestSkipped" | "markTestIncomplete" | "GTEST_SKIP" => true,
        _ if word.starts_with("DISABLED_") => return Some(SkipMarker::new("DISABLED_", at)),
        _ => word.starts_with("XCTSkip"),
    };
    if !is_marker {
        return None;
    }
    let rest_of_line = (at + 1..source.len()).take_while(|&at| !source.starts_line(at));
    let has_condition = rest_of_line
        .take(MAX_SIGNATURE)
        .any(|at| matches!(source.text_at(at), "if" | "unless"));
    let conditional = has_condition || word.ends_with("If") || word.ends_with("Unless");
    Some(SkipMarker::new(word, at).conditional_if(conditional))
}

/// The index after the function whose name is at the token `at`, if one is defined there.
pub(crate) fn function_end(source: &TokenList, at: usize) -> Option<usize> {
    if !source.is(at, TokenKind::Word) {
        return None;
    }
    if !matches!(source.text_before(at, 1), "def" | "defp") {
        return Some(source.after(body_start(source, at)?));
    }
    let line = (at.saturating_sub(2)..at).rfind(|&at| source.starts_line(at))?;
    let indent = source.indent(line);
    let is_outside = |&at: &usize| source.starts_line(at) && source.indent(at) <= indent;
    Some((at..source.len()).find(is_outside).unwrap_or(source.len()))
}

/// The opening brace of a function that is named at `at`.
fn body_start(source: &TokenList, at: usize) -> Option<usize> {
    let (before, next) = (source.text_before(at, 1), source.text_at(at + 1));
    let signature = || {
        let tokens = source.same_level(at + 1).take(MAX_SIGNATURE);
        tokens.take_while(|&at| source.text_at(at) != ";")
    };
    let brace = || signature().find(|&at| source.text_at(at) == "{");
    let is_keyword = matches!(
        source.text_at(at),
        "if" | "for" | "while" | "switch" | "catch" | "function" | "func" | "async" | "try"
    );
    match before {
        _ if is_keyword => None,
        "fn" | "func" | "fun" | "function" => brace(),
        "!" if source.text_before(at, 2) == "macro_rules" => brace(),
        "const" | "let" | "var" if source.language == Language::JavaScript => {
            let mut line = signature().take_while(|&at| !source.starts_line(at));
            line.find(|&at| {
                source.text_at(at) == "{" && matches!(source.text_before(at, 1), ">" | ")")
            })
        }
        ")" if source.language == Language::Go && next == "(" => brace(),
        _ if next == "(" && before != "." && before != "new" => {
            let after = source.text_at(source.after(at + 1));
            matches!(after, "{" | "throws").then(brace).flatten()
        }
        _ => None,
    }
}
