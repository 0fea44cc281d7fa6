//! Tests, markers and stubs in JavaScript and TypeScript: Jest, Vitest, Mocha, Jasmine, AVA,
//! Playwright, `node:test`.

use super::lexer::TokenKind;
use super::outline::{Owner, SkipMarker, SourceOutline};
use super::token_list::TokenList;

/// How many tokens of a signature are read. The bound keeps the search linear.
const MAX_SIGNATURE: usize = 48;

/// Words after `test.` or `describe.` that keep some tests from running or failing.
const SKIP_MODIFIERS: &[&str] = &[
    "skip", "only", "fixme", "fail", "fails", "failing", "skipIf", "runIf", "ignore",
];
/// Modifiers that are called with rows or a condition before the test's own arguments.
const TAKES_ARGUMENT: &[&str] = &["each", "for", "skipIf", "runIf"];
/// The other words that may follow `test.` or `describe.` in a declaration.
const OTHER_MODIFIERS: &[&str] = &[
    "each",
    "for",
    "concurrent",
    "sequential",
    "serial",
    "parallel",
    "todo",
    "describe",
];

/// Finds the tests, skip markers and stubs in a JavaScript or TypeScript file.
pub(super) fn outline<'a>(source: &TokenList<'a>) -> SourceOutline<'a> {
    let mut outline = SourceOutline::default();
    // The classes that the reader is inside, each with the index of the token after its body.
    let mut classes: Vec<(Owner, usize)> = Vec::new();
    for at in (0..source.len()).filter(|&at| source.is(at, TokenKind::Word)) {
        let word = source.text_at(at);
        while classes.pop_if(|(_, end)| *end <= at).is_some() {}
        read_test_call(source, at, &mut outline);
        if word == "class" {
            if let Some(open) = source.next_brace(at, MAX_SIGNATURE) {
                let is_abstract = source.text_before(at, 1) == "abstract";
                let owner = outline.add_class(source, at + 1..open, is_abstract);
                classes.push((owner, source.after(open)));
            }
        } else if let Some(open) = function_body(source, at) {
            let owner = classes.last().map_or(Owner::Concrete, |&(owner, _)| owner);
            outline.add_if_stub(source, word, source.inside(open), owner);
        } else if source.matches_at(at, &["new", ".", "target"])
            && let Some((owner, _)) = classes.last_mut()
            && matches!(*owner, Owner::Class(name) if source.matches_at(at + 3, &["=", "=", "=", name]))
        {
            // Plain JavaScript makes a class abstract by refusing to construct it.
            *owner = Owner::Abstract;
        }
    }
    outline
}

/// Reads `it("name", …)`, `describe.skip(…)`, `test.each(rows)("name", …)` and their like.
fn read_test_call<'a>(source: &TokenList<'a>, start: usize, outline: &mut SourceOutline<'a>) {
    let head = source.text_at(start);
    if source.text_before(start, 1) == "." {
        let on_context = matches!(
            source.text_before(start, 2),
            "t" | "this" | "ctx" | "context" | "tap" | "Deno"
        );
        if on_context && head == "skip" && source.text_at(start + 1) == "(" {
            outline.markers.push(SkipMarker::new(head, start));
        }
        if !on_context || head != "test" {
            return;
        }
    }
    let mut is_test = match head {
        "it" | "test" | "specify" | "xit" | "xtest" | "xspecify" | "fit" => true,
        "describe" | "context" | "suite" | "xdescribe" | "xcontext" | "fdescribe" => false,
        _ => return,
    };
    let mut markers = Vec::new();
    let mut open = start + 1;
    while source.text_at(open) == "." {
        let word = source.text_at(open + 1);
        if word == "todo" || SKIP_MODIFIERS.contains(&word) {
            let marker = SkipMarker::new(word, open + 1);
            markers.push(match word {
                "skipIf" | "runIf" => marker.with_condition(source, open + 3),
                _ => marker,
            });
        } else if !OTHER_MODIFIERS.contains(&word) || (word == "describe" && head != "test") {
            return;
        }
        is_test &= word != "describe";
        open += 2;
        if TAKES_ARGUMENT.contains(&word) {
            open = after_table(source, open);
        }
    }
    if source.text_at(open) != "(" || source.text_before(start, 1) == "function" {
        return;
    }
    let arguments = source.inside(open);
    let comma = source
        .same_level(arguments.start)
        .find(|&at| source.text_at(at) == ",");
    if head.starts_with(['x', 'f']) && source.is(arguments.start, TokenKind::Text) {
        markers.push(SkipMarker::new(head, start));
    }
    // A to-do with no body is a note, and hides nothing.
    markers.retain(|marker| marker.word != "todo" || comma.is_some());
    outline.markers.append(&mut markers);
    let Some(comma) = comma else { return };
    if source.text_at(comma + 1) == "{" {
        let is_set = |at: usize| source.text_at(at + 1) == ":" && source.text_at(at + 2) != "false";
        for at in source.same_level(comma + 2).filter(|&at| is_set(at)) {
            if let word @ ("skip" | "only" | "todo") = source.text_at(at) {
                let marker = SkipMarker::new(word, at).with_condition(source, at + 2);
                outline.markers.push(marker);
            }
        }
    }
    // Playwright's `test.skip(condition, "reason")` declares no test.
    if is_test && !source.is(comma + 1, TokenKind::Text) {
        let name = source.unquoted(arguments.start);
        outline.add_test(name, start, comma + 1..arguments.end);
    }
}

/// The index after the rows of `each` or the condition of `skipIf`: a call, maybe with types, or a
/// template.
fn after_table(source: &TokenList, at: usize) -> usize {
    let mut level = source.same_level(at);
    match source.text_at(at) {
        "(" => source.after(at),
        "<" => level
            .take(MAX_SIGNATURE)
            .find(|&at| source.text_at(at) == "(")
            .map_or(at, |open| source.after(open)),
        text if text.starts_with('`') => {
            let is_piece =
                |at: usize| source.is(at, TokenKind::Text) && source.text_at(at).ends_with('`');
            level
                .find(|&at| is_piece(at) || TAKES_ARGUMENT.contains(&source.text_at(at)))
                .map_or(at, |end| end + 1)
        }
        _ => at,
    }
}

/// The opening brace of the function named at `name`: `f(…) {`, `f = (…) => {` or `f: function (…)
/// {`.
fn function_body(source: &TokenList, name: usize) -> Option<usize> {
    if matches!(
        source.text_at(name),
        "if" | "for" | "await" | "while" | "switch" | "catch" | "function" | "constructor"
    ) {
        return None;
    }
    let within = |at| {
        source
            .same_level(at)
            .take(MAX_SIGNATURE)
            .take_while(|&at| source.text_at(at) != ";")
    };
    let is_declared = |at| matches!(source.text_before(at, 1), "const" | "let" | "var");
    let mut at = name + 1;
    if source.text_at(at) == ":" && is_declared(name) {
        at = within(at).find(|&at| source.text_at(at) == "=" && source.text_at(at + 1) != ">")?;
    }
    // In `const f: Handler = …` the name is `f`.
    let is_value = matches!(source.text_at(at), "=" | ":") && source.text_before(name, 1) != ":";
    let mut is_arrow = false;
    if is_value {
        at += 1 + usize::from(source.text_at(at + 1) == "async");
        is_arrow = source.text_at(at) != "function";
        at += usize::from(!is_arrow);
    }
    if source.text_at(at) == "<" {
        at = within(at).find(|&at| source.matches_at(at, &[">", "("]))? + 1;
    }
    if source.text_at(at) != "(" && !(is_arrow && source.is(at, TokenKind::Word)) {
        return None;
    }
    at = source.after(at);
    if source.text_at(at) == ":" {
        let ends_type = |at| {
            source.text_at(at) == "{"
                && !matches!(source.text_before(at, 1), ":" | "|" | "&" | "<" | ",")
        };
        at = within(at).find(|&at| source.text_at(at) == "=" || ends_type(at))?;
    }
    if is_arrow {
        source.matches_at(at, &["=", ">", "{"]).then_some(at + 2)
    } else {
        (source.text_at(at) == "{").then_some(at)
    }
}
