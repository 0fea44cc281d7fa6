//! What is found in a source file, in any language: its tests, skip markers and stubs.

use std::ops::Range;

use super::stub::Stub;
use super::token::TokenKind;
use super::token_list::TokenList;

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

    /// A marker that is ordinary on a new test, and takes something away from an old one.
    pub(super) fn conditional(word: &'a str, at: usize) -> Self {
        Self {
            word,
            at,
            conditional: true,
        }
    }

    /// A marker whose condition starts at the token `condition`.
    pub(super) fn with_condition(
        source: &TokenList,
        word: &'a str,
        at: usize,
        condition: usize,
    ) -> Self {
        let is_constant = matches!(
            source.text_at(condition),
            "true" | "True" | "false" | "False" | "0" | "1"
        ) || (source.is(condition, TokenKind::Text)
            && matches!(source.text_at(condition + 1), "," | ")" | "}"));
        Self {
            word,
            at,
            conditional: !is_constant,
        }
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
    pub stubs: Vec<Stub<'a>>,
    /// The names of the classes that its own classes extend.
    pub base_classes: Vec<&'a str>,
    /// The token from which on the file is test code, so that its assertions belong to tests.
    pub test_code_start: Option<usize>,
    /// The names of the Rust modules of tests that it declares, as `mod tests;` does.
    pub test_modules: Vec<&'a str>,
    /// The names of the other modules that it declares in that way.
    pub other_modules: Vec<&'a str>,
}
