//! Just enough reading of source text to find tests, assertions, skip markers and stubs, in linear
//! time and with no set-up.
//!
//! The text need not compile: a reader that loses its way finds less, and never fails.

mod assertions;
mod go;
mod java;
mod javascript;
mod lexer;
mod outline;
pub mod proof_runs;
mod python;
mod rust;
mod strength;
mod test_files;
mod token_list;
mod unparsed;

pub(crate) use self::assertions::{ControlFlow, Reach, is_test_boilerplate, starts_assertion};
pub(crate) use self::lexer::{Language, TokenKind};
pub(crate) use self::outline::{SourceOutline, Stub};
pub(crate) use self::rust::rust_module_name;
pub(crate) use self::strength::{Assertion, Strength, read_assertions};
pub use self::test_files::TestPaths;
pub(crate) use self::test_files::TestRole;
use self::test_files::is_support_name;
pub(crate) use self::token_list::TokenList;
pub use self::token_list::{only_comments_changed, only_documentation_changed};
pub(crate) use self::unparsed::function_end;
use crate::paths::file_name;

/// Finds the tests, skip markers and stubs of the file at `path`. `None` if its language is not
/// read, or if a search for a few words shows that there is nothing to find.
pub(crate) fn scan<'a>(
    tests: &TestPaths,
    path: &str,
    text: &'a str,
) -> Option<(TokenList<'a>, SourceOutline<'a>)> {
    let language = Language::of(path).or_else(|| Language::of_unparsed(path))?;
    // Zig keeps its tests beside the code.
    let role = (tests.role(path)).or(path.ends_with(".zig").then_some(TestRole::InSuite));
    if !language.is_parsed() && !language.collects_tests(role) {
        return None;
    }
    let supports_tests = role.is_some();
    let may_test = match language {
        Language::Rust => supports_tests || text.contains("test") || text.contains("quickcheck"),
        Language::Java => supports_tests || text.contains("Test") || text.contains("Theory"),
        _ => supports_tests,
    };
    if !may_test && !outline::may_bear_on_stubs(language, text) {
        return None;
    }
    let source = TokenList::new(language, text);
    let mut outline = match language {
        Language::Rust => rust::outline(&source),
        Language::Python => python::outline(&source),
        Language::JavaScript => javascript::outline(&source),
        Language::Go => go::outline(&source),
        Language::Java => java::outline(&source),
        _ => unparsed::outline(path, role, &source),
    };
    if supports_tests {
        outline.test_code_start = Some(0);
        outline.test_modules.append(&mut outline.other_modules);
    }
    if !language.collects_tests(role) {
        outline.tests.clear();
    }
    // Outside tests, Java's `@Ignore` belongs to some other library.
    let is_java_outside_tests =
        language == Language::Java && !supports_tests && outline.tests.is_empty();
    if !may_test || is_java_outside_tests {
        outline.markers.clear();
    }
    if supports_tests || outline::is_generated(text) {
        outline.stubs.clear();
    }
    outline.markers.sort_by_key(|marker| marker.at);
    Some((source, outline))
}

/// The names of the tests in the file at `path`. The list is empty for a script that is one test as
/// a whole. `None` if the file is no test.
pub(crate) fn test_names(tests: &TestPaths, path: &str, text: &str) -> Option<Vec<String>> {
    let (_, SourceOutline { tests: found, .. }) = scan(tests, path, text)?;
    let stem = file_name(path).split('.').next().unwrap_or_default();
    let is_named = tests.role(path) == Some(TestRole::Named) && !is_support_name(stem);
    let names = found.iter().map(|test| test.name.to_owned());
    (is_named || !found.is_empty()).then(|| names.filter(|it| it != unparsed::WHOLE_FILE).collect())
}
