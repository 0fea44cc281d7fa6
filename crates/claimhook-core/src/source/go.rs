//! Tests, markers and stubs in Go.

use super::lexer::TokenKind;
use super::outline::{Owner, SkipMarker, SourceOutline};
use super::token_list::TokenList;

/// Finds the tests, skip markers and stubs in a Go file.
pub(super) fn outline<'a>(source: &TokenList<'a>) -> SourceOutline<'a> {
    let mut outline = SourceOutline::default();
    for at in source
        .same_level(0)
        .filter(|&at| source.text_at(at) == "func")
    {
        // A method has its receiver before its name.
        let name_at = match source.text_at(at + 1) {
            "(" => source.after(at + 1),
            _ => at + 1,
        };
        let Some(open) = body_start(source, name_at) else {
            continue;
        };
        let (name, body) = (source.text_at(name_at), source.inside(open));
        if is_test_name(name) {
            outline.add_test(name, at, body.clone());
            for at in body.filter(|&at| starts_subtest(source, at)) {
                let body = source.inside(source.after(at + 6));
                outline.add_test(source.text_at(at + 3), at, body);
            }
        } else {
            outline.add_if_stub(source, name, body, Owner::Concrete);
        }
    }
    outline.add_markers(source, marker);
    outline
}

/// The skip marker at the token `at`, if there is one.
fn marker<'a>(source: &TokenList<'a>, at: usize) -> Option<SkipMarker<'a>> {
    let word = source.text_at(at);
    match word.strip_prefix("//go:build ") {
        Some(tags) if tags.split(' ').any(|tag| tag == "ignore") => {
            Some(SkipMarker::new("go:build ignore", at))
        }
        Some(_) => Some(SkipMarker::new("go:build", at).conditional_if(true)),
        None => {
            let is_skip =
                matches!(word, "Skip" | "Skipf" | "SkipNow") && source.text_before(at, 1) == ".";
            (is_skip && is_called_on_test_handle(source, at)).then(|| SkipMarker::new("Skip", at))
        }
    }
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

/// Whether a subtest starts at `at`, as in `.Run("name", func(…) {…})`.
fn starts_subtest(source: &TokenList, at: usize) -> bool {
    source.matches_at(at, &[".", "Run", "("])
        && source.is(at + 3, TokenKind::Text)
        && source.matches_at(at + 4, &[",", "func", "("])
}
