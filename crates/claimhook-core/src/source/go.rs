//! Tests, markers and stubs in Go.

use super::lexer::TokenKind;
use super::outline::{Owner, SkipMarker, SourceOutline, TestCase, find_stub};
use super::token_list::TokenList;

/// Finds the tests, skip markers and stubs in a Go file.
pub(super) fn outline<'a>(source: &TokenList<'a>) -> SourceOutline<'a> {
    let mut outline = SourceOutline::default();
    for at in source
        .same_level(0)
        .filter(|&at| source.text_at(at) == "func")
    {
        let has_receiver = source.text_at(at + 1) == "(";
        let name_at = if has_receiver {
            source.after(at + 1)
        } else {
            at + 1
        };
        let Some(open) = body_start(source, name_at) else {
            continue;
        };
        let (name, body) = (source.text_at(name_at), source.inside(open));
        if is_test_name(name) {
            outline.tests.push(TestCase {
                name,
                start: at,
                body: body.clone(),
            });
            outline
                .tests
                .extend(body.filter_map(|at| subtest(source, at)));
        } else {
            outline
                .stubs
                .extend(find_stub(source, name, body, Owner::Concrete));
        }
    }
    for at in 0..source.len() {
        let word = source.text_at(at);
        if matches!(word, "Skip" | "Skipf" | "SkipNow")
            && source.text_before(at, 1) == "."
            && is_called_on_test_handle(source, at)
        {
            outline.markers.push(SkipMarker::new("Skip", at));
        } else if word
            .strip_prefix("//go:build ")
            .is_some_and(|tags| tags.split(' ').any(|tag| tag == "ignore"))
        {
            outline.markers.push(SkipMarker::new("go:build ignore", at));
        } else if word.starts_with("//go:build ") {
            outline
                .markers
                .push(SkipMarker::conditional("go:build", at));
        }
    }
    outline
}

/// Whether the method at `at` is called on a test's handle, and not on a reader that can skip
/// bytes.
fn is_called_on_test_handle(source: &TokenList, at: usize) -> bool {
    matches!(source.text_before(at, 2), "t" | "tt" | "tb" | "f" | "T")
        || source.text_before(at, 4) == "T"
        || source.text_at(at) != "Skip"
        || source.is(at + 2, TokenKind::Text)
}

fn is_test_name(name: &str) -> bool {
    let rest = name
        .strip_prefix("Test")
        .or_else(|| name.strip_prefix("Fuzz"));
    name != "TestMain" && rest.is_some_and(|rest| !rest.starts_with(char::is_lowercase))
}

/// The opening brace of the function named at `name`.
fn body_start(source: &TokenList, name: usize) -> Option<usize> {
    if !source.is(name, TokenKind::Word) || !source.is(name + 1, TokenKind::Open) {
        return None;
    }
    // The bound keeps a line full of `func` linear.
    let mut signature = source
        .same_level(name + 1)
        .take(64)
        .take_while(|&at| !source.starts_line(at));
    signature.find(|&at| {
        source.text_at(at) == "{" && !matches!(source.text_before(at, 1), "interface" | "struct")
    })
}

/// The subtest that starts at `at`, as in `.Run("name", func(…) {…})`.
fn subtest<'a>(source: &TokenList<'a>, at: usize) -> Option<TestCase<'a>> {
    let is_subtest = source.matches_at(at, &[".", "Run", "("])
        && source.is(at + 3, TokenKind::Text)
        && source.matches_at(at + 4, &[",", "func", "("]);
    is_subtest.then(|| TestCase {
        name: source.text_at(at + 3),
        start: at,
        body: source.inside(source.after(at + 6)),
    })
}
