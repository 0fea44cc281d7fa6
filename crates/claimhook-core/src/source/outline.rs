//! What is found in a source file, in any language: its tests, skip markers and stubs.
//!
//! A stub is a function whose body only says "not implemented". Such a body is honest in a method
//! that subclasses are to fill in. That is told from structure, never from a name: the type is
//! declared abstract, or another type extends it.

use std::ops::Range;

use itertools::Itertools;

use super::lexer::Language::{self, Go, Java, JavaScript, Python, Rust};
use super::lexer::TokenKind;
use super::token_list::TokenList;
use crate::text::shorten;

/// A test case that its runner would collect. The ranges count tokens.
pub(crate) struct TestCase<'a> {
    pub name: &'a str,
    /// Where its attributes or decorators begin.
    pub start: usize,
    pub body: Range<usize>,
}

/// Something that keeps a test from running or from failing.
pub(crate) struct SkipMarker<'a> {
    /// How a finding names the marker, such as `ignore`.
    pub word: &'a str,
    /// The index of its token.
    pub at: usize,
    /// It takes a condition, such as the platform, that is not a constant.
    pub conditional: bool,
}

impl<'a> SkipMarker<'a> {
    /// A marker that always applies.
    pub(super) fn new(word: &'a str, at: usize) -> Self {
        Self {
            word,
            at,
            conditional: false,
        }
    }

    /// Makes it `conditional`: ordinary on a new test, and a loss to an old one.
    pub(super) fn conditional_if(self, conditional: bool) -> Self {
        Self {
            conditional,
            ..self
        }
    }

    /// Gives it the condition that starts at the token `start`.
    pub(super) fn with_condition(self, source: &TokenList, start: usize) -> Self {
        let word = source.text_at(start);
        let is_string = source.is(start, TokenKind::Text)
            && matches!(source.text_at(start + 1), "," | ")" | "}");
        let is_constant = matches!(word, "true" | "True" | "false" | "False" | "0" | "1");
        self.conditional_if(!is_constant && !is_string)
    }
}

/// What the rules need to know of a file.
#[derive(Default)]
pub(crate) struct SourceOutline<'a> {
    /// In the order in which they start. A subtest lies within its parent's body.
    pub tests: Vec<TestCase<'a>>,
    /// In the order of the text.
    pub markers: Vec<SkipMarker<'a>>,
    /// The functions that only say "not implemented", outside the types that are declared abstract.
    pub stubs: Vec<Stub>,
    /// The names of the classes that its own classes extend.
    pub base_classes: Vec<&'a str>,
    /// The token from which on the file is test code, so that its assertions belong to tests.
    pub test_code_start: Option<usize>,
    /// The names of the Rust modules of tests that it declares, as `mod tests;` does.
    pub test_modules: Vec<&'a str>,
    /// The names of the other modules that it declares in that way.
    pub other_modules: Vec<&'a str>,
}

/// The most tokens in a stub's body. A longer body does real work, and the bound keeps nested
/// functions linear.
const MAX_TOKENS: usize = 100;

/// Phrases with which an author says that the function is still to be written.
const UNFINISHED: &[&str] = &[
    "not implemented",
    "not yet implemented",
    "notimplemented",
    "not_implemented",
    "unimplemented",
    "implement me",
    "to be implemented",
    "not supported yet",
    "not yet supported",
    "미구현",
    "구현되지 않",
    "구현 예정",
];

/// Words with which an author says that the function is meant to stay as it is.
const DELIBERATE: &[&str] = &[
    "subclass",
    "sub-class",
    "overrid",
    "abstract",
    "derived class",
    "base class for",
    "하위 클래스",
];
/// Words with which an error says that the operation is refused on purpose.
const REFUSAL: &[&str] = &[
    "support",
    "read-only",
    "read only",
    "immutable",
    "cannot",
    "can't",
    "지원하지",
];

/// A function whose body only says "not implemented".
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub(crate) struct Stub {
    pub name: String,
    /// The class that it is a method of, if a subclass of that class would make it honest.
    pub class: Option<String>,
}

/// What a function is defined in.
#[derive(Clone, Copy)]
pub(super) enum Owner<'a> {
    /// No type that can be extended.
    Concrete,
    /// A class with this name, which is not declared abstract.
    Class(&'a str),
    /// An abstract class, an interface, a trait, or a test double of one.
    Abstract,
}

impl<'a> Owner<'a> {
    /// The owner for the class `name` that extends or implements `bases`.
    pub fn class(name: &'a str, bases: &[&str], is_abstract: bool) -> Self {
        if is_abstract || bases.iter().any(|base| is_double_of(name, base)) {
            Self::Abstract
        } else {
            Self::Class(name)
        }
    }
}

/// Whether the type `name` is named as a stand-in for its own `base`, as `FakeStore` is for `Store`.
pub(super) fn is_double_of(name: &str, base: &str) -> bool {
    let rest = name.strip_suffix(base).or(name.strip_prefix(base));
    matches!(
        rest,
        Some("Dummy" | "Fake" | "Mock" | "Noop" | "Spy" | "Stub")
    )
}

/// Whether `text` has any word that a stub or a subclass needs. This quick search misses only stubs
/// with unusual capitals.
pub(super) fn may_bear_on_stubs(language: Language, text: &str) -> bool {
    let hints = [
        "mplement",
        "MPLEMENT",
        "todo",
        "TODO",
        "Todo",
        "FIXME",
        "UnsupportedOperation",
        "supported",
        "구현",
    ];
    let may_extend = match language {
        Python => text.contains("class "),
        Java | JavaScript => text.contains("extends"),
        _ => false,
    };
    may_extend || hints.iter().any(|hint| text.contains(hint))
}

/// Whether the start of `text` says that a tool wrote it.
pub(super) fn is_generated(text: &str) -> bool {
    let head = &text[..text.floor_char_boundary(300)];
    head.contains("DO NOT EDIT") || head.contains("@generated")
}

impl<'a> SourceOutline<'a> {
    pub(super) fn add_test(&mut self, name: &'a str, start: usize, body: Range<usize>) {
        self.tests.push(TestCase { name, start, body });
    }

    /// Records what a class of Java or JavaScript extends or implements, and returns it as an owner.
    /// The tokens of its `header` start with its name.
    pub(super) fn add_class(
        &mut self,
        source: &TokenList<'a>,
        header: Range<usize>,
        is_abstract: bool,
    ) -> Owner<'a> {
        let (name, bases) = (source.text_at(header.start), &mut self.base_classes);
        let (first_base, mut depth, mut has_keyword) = (bases.len(), 0, false);
        for at in source.top_level(header) {
            match source.text_at(at) {
                "<" => depth += 1,
                ">" => depth -= 1,
                _ if depth > 0 => {}
                "extends" | "implements" => has_keyword = true,
                word if has_keyword && source.is(at, TokenKind::Word) => bases.push(word),
                _ => {}
            }
        }
        Owner::class(name, &bases[first_base..], is_abstract)
    }

    /// Records each marker that `marker_at` finds at a token of `source`.
    pub(super) fn add_markers(
        &mut self,
        source: &TokenList<'a>,
        marker_at: fn(&TokenList<'a>, usize) -> Option<SkipMarker<'a>>,
    ) {
        let found = (0..source.len()).filter_map(|at| marker_at(source, at));
        self.markers.extend(found);
    }

    /// Records the function `name`, if the tokens of its `body` make it a stub in this `owner`.
    pub(super) fn add_if_stub(
        &mut self,
        source: &TokenList,
        name: &str,
        body: Range<usize>,
        owner: Owner,
    ) {
        let class = match (read_body(source, body), owner) {
            (None, _) | (Some(StubBody::NotImplemented), Owner::Abstract) => return,
            (Some(StubBody::NotImplemented), Owner::Class(class)) => Some(shorten(class)),
            _ => None,
        };
        let name = shorten(name);
        self.stubs.push(Stub { name, class });
    }
}

/// Whether the documentation `text` says that subclasses are to fill something in.
pub(super) fn is_left_to_subclasses(text: &str) -> bool {
    let text = text.to_lowercase();
    DELIBERATE.iter().any(|word| text.contains(word))
}

/// What the single statement of a body fails with.
enum StubBody {
    /// A note that the work is still to do, which no subclass excuses.
    ToDo,
    NotImplemented,
}

/// What the tokens in `body` say, if they are a single statement that fails with "not implemented".
fn read_body(source: &TokenList, body: Range<usize>) -> Option<StubBody> {
    if body.is_empty() || body.len() > MAX_TOKENS {
        return None;
    }
    let statements = statements(source, body.clone()).into_iter();
    let real = statements.skip_while(|part| is_filler(source, part));
    let statement = real.exactly_one().ok()?;
    let has = |words: &[&str]| source.has_any(&statement, words);
    let message = lowercase_strings(source, statement.clone());
    let says = |phrases: &[&str]| phrases.iter().any(|phrase| message.contains(phrase));
    let unfinished = says(UNFINISHED) || is_todo(&message);
    let names_error = statement.clone().any(|index| {
        source.is(index, TokenKind::Word) && is_not_implemented_error(source.text_at(index))
    });
    let says_unimplemented = unfinished || (names_error && !says(REFUSAL));

    let mut start = statement.start;
    if source.language == Rust {
        start += usize::from(source.text_at(start) == "return");
        while source.matches_at(start + 1, &[":", ":"]) {
            start += 3;
        }
    }
    let only_fails = match (source.language, source.text_at(start)) {
        (Rust, "todo") => return (source.text_at(start + 1) == "!").then_some(StubBody::ToDo),
        (Rust, "unimplemented") => {
            source.text_at(start + 1) == "!" && (unfinished || !says(REFUSAL))
        }
        (Rust, "panic" | "bail" | "Err")
        | (Go, "panic")
        | (Python, "raise")
        | (JavaScript, "throw") => says_unimplemented,
        (Java, "throw") => {
            says_unimplemented || (message.is_empty() && has(&["UnsupportedOperationException"]))
        }
        (Go, "return") => {
            says_unimplemented
                && has(&["errors", "Errorf", "ErrNotImplemented", "errNotImplemented"])
        }
        (JavaScript, "return") => says_unimplemented && has(&["reject"]),
        _ => false,
    };
    if only_fails && is_todo(&message) {
        return Some(StubBody::ToDo);
    }
    let is_deliberate = || is_left_to_subclasses(&lowercase_strings(source, body));
    (only_fails && !is_deliberate()).then_some(StubBody::NotImplemented)
}

fn is_not_implemented_error(word: &str) -> bool {
    word.contains("NotImplemented")
        || word.contains("NotYetImplemented")
        || word.starts_with("Unimplemented")
}

/// Whether `message` is a to-do note: "TODO" or "TODO: paging", but not "todo not found".
fn is_todo(message: &str) -> bool {
    let message = message.trim_start_matches(['"', '\'', '`']);
    ["todo", "fixme"]
        .iter()
        .filter_map(|word| message.strip_prefix(word))
        .any(|rest| {
            rest.trim_start()
                .starts_with(['"', '\'', '`', ':', '(', '-', '!'])
                || rest.starts_with(" implement")
        })
}

/// The string literals in `range`, joined and in lower case.
fn lowercase_strings(source: &TokenList, range: Range<usize>) -> String {
    range
        .filter(|&index| source.is(index, TokenKind::Text))
        .map(|index| source.text_at(index).to_ascii_lowercase())
        .collect()
}

/// Splits `body` into its outermost statements.
fn statements(source: &TokenList, body: Range<usize>) -> Vec<Range<usize>> {
    let line_ends_statement = matches!(source.language, Python | Go | JavaScript);
    let mut statements = Vec::new();
    let mut start = body.start;
    for index in source.top_level(body.clone()) {
        if source.text_at(index) == ";" {
            statements.push(start..index);
            start = index + 1;
        } else if line_ends_statement
            && source.starts_line(index)
            && !matches!(source.text_before(index, 1), "," | "+")
        {
            statements.push(start..index);
            start = index;
        }
    }
    statements.push(start..body.end);
    statements.retain(|statement| !statement.is_empty());
    statements
}

/// Whether `statement` is a docstring, or only quiets a warning about an unused parameter.
fn is_filler(source: &TokenList, statement: &Range<usize>) -> bool {
    let discards = source.matches_at(statement.start, &["let", "_", "="])
        || matches!(source.text_at(statement.start), "_" | "void" | "del");
    let calls = statement
        .clone()
        .skip(1)
        .any(|index| source.text_at(index) == "(" && source.text_before(index, 1) != "=");
    (discards && !calls) || (statement.len() == 1 && source.is(statement.start, TokenKind::Text))
}
