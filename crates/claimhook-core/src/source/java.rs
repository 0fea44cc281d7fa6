//! Tests, markers and stubs in Java, by the rules of JUnit and TestNG.

use super::lexer::TokenKind;
use super::outline::{Owner, SkipMarker, SourceOutline};
use super::token_list::TokenList;

const TEST_ANNOTATIONS: &[&str] = &[
    "Test",
    "ParameterizedTest",
    "RepeatedTest",
    "TestFactory",
    "TestTemplate",
    "Theory",
];

/// The annotations and modifiers read since the last member.
#[derive(Default)]
struct MemberModifiers {
    start: usize,
    is_test: bool,
    /// It is private or static, so JUnit does not run it.
    is_hidden: bool,
    is_abstract: bool,
}

/// A class, interface or enum that the reader is inside.
struct Class<'a> {
    name: &'a str,
    /// The index of the token after its body.
    end: usize,
    owner: Owner<'a>,
    /// It has named `Iterator` so far, as one that implements or makes an iterator does.
    has_iterator: bool,
    /// It extends a test class, so JUnit 3 runs the methods whose names start with `test`.
    is_junit3: bool,
}

impl<'a> Class<'a> {
    /// What the class is to its method that is named at `at`.
    fn owner_of(&self, source: &TokenList, at: usize) -> Owner<'a> {
        // A constructor that throws forbids instances, and `Iterator.remove` is optional.
        let is_optional = self.has_iterator && source.matches_at(at, &["remove", "(", ")"]);
        match is_optional || source.text_at(at) == self.name {
            true => Owner::Abstract,
            false => self.owner,
        }
    }
}

/// Finds the tests, skip markers and stubs in a Java file.
pub(super) fn outline<'a>(source: &TokenList<'a>) -> SourceOutline<'a> {
    let mut outline = SourceOutline::default();
    outline.add_markers(source, marker);
    let mut classes: Vec<Class> = Vec::new();
    let mut modifiers = MemberModifiers::default();
    let mut at = 0;
    while at < source.len() {
        while classes.pop_if(|class| class.end <= at).is_some() {}
        match source.text_at(at) {
            "@" if source.text_at(at + 1) != "interface" => {
                at += 1;
                while source.text_at(at + 1) == "." {
                    at += 2;
                }
                modifiers.is_test |= TEST_ANNOTATIONS.contains(&source.text_at(at));
                if source.text_at(at + 1) == "(" {
                    at = source.after(at + 1) - 1;
                }
            }
            ";" | "{" | "}" => {
                modifiers = MemberModifiers {
                    start: at + 1,
                    ..MemberModifiers::default()
                }
            }
            "private" | "static" => modifiers.is_hidden = true,
            word if word.ends_with("Iterator") && source.text_at(at + 1) != "(" => {
                if let Some(class) = classes.last_mut() {
                    class.has_iterator = true;
                }
            }
            "abstract" => modifiers.is_abstract = true,
            keyword @ ("class" | "interface" | "enum") if source.is(at + 1, TokenKind::Word) => {
                if let Some(open) = source.next_brace(at, 64) {
                    let is_abstract = keyword == "interface" || modifiers.is_abstract;
                    classes.push(Class {
                        name: source.text_at(at + 1),
                        end: source.after(open),
                        owner: outline.add_class(source, at + 1..open, is_abstract),
                        has_iterator: false,
                        is_junit3: source.text_at(at + 2) == "extends"
                            && source.text_before(open, 1).contains("Test"),
                    });
                }
            }
            _ => {
                if let Some(open) = method_body(source, at) {
                    let (name, class) = (source.text_at(at), classes.last());
                    let by_name = name.starts_with("test") && class.is_some_and(|it| it.is_junit3);
                    if (modifiers.is_test || by_name) && !modifiers.is_hidden {
                        outline.add_test(name, modifiers.start, source.inside(open));
                    } else {
                        let owner = class.map_or(Owner::Concrete, |it| it.owner_of(source, at));
                        outline.add_if_stub(source, name, source.inside(open), owner);
                    }
                }
            }
        }
        at += 1;
    }
    outline
}

/// The opening brace of the method named at `name`. A return type sets it apart from `if (…) {` and
/// `new T() {`.
fn method_body(source: &TokenList, name: usize) -> Option<usize> {
    let typed = matches!(source.text_before(name, 1), ">" | "]")
        || source.is(name.wrapping_sub(1), TokenKind::Word);
    let is_keyword = matches!(
        source.text_at(name),
        "if" | "for" | "while" | "switch" | "try" | "synchronized"
    );
    let is_name = source.is(name, TokenKind::Word) && !is_keyword;
    if !typed || !is_name || source.text_at(name + 1) != "(" || source.text_before(name, 1) == "new"
    {
        return None;
    }
    let mut next = source.after(name + 1);
    if source.text_at(next) == "throws" {
        next = source.same_level(next).find(|&at| {
            !source.is(at, TokenKind::Word) && !matches!(source.text_at(at), "," | ".")
        })?;
    }
    (source.text_at(next) == "{").then_some(next)
}

/// The skip marker at the token `at`, if there is one.
fn marker<'a>(source: &TokenList<'a>, at: usize) -> Option<SkipMarker<'a>> {
    if !source.is(at, TokenKind::Word) {
        return None;
    }
    let word = source.text_at(at);
    let is_annotation = || {
        let mut first = at;
        while at - first < 16 && source.text_before(first, 1) == "." && first >= 2 {
            first -= 2;
        }
        source.text_before(first, 1) == "@"
    };
    let rest = word
        .strip_prefix("Disabled")
        .or(word.strip_prefix("Enabled"));
    let conditions = ["On", "If", "For", "In"];
    let conditional = rest.is_some_and(|rest| conditions.iter().any(|it| rest.starts_with(it)));
    match word {
        "enabled"
            if source.matches_at(at + 1, &["=", "false"])
                && matches!(source.text_before(at, 1), "(" | ",") =>
        {
            Some(SkipMarker::new("enabled = false", at))
        }
        "assumeTrue" | "assumeFalse" | "assumeThat" if source.text_at(at + 1) == "(" => {
            Some(SkipMarker::new(word, at).with_condition(source, at + 2))
        }
        "SkipException" if source.text_at(at + 1) == "(" => Some(SkipMarker::new(word, at)),
        _ => {
            let disables = conditional || matches!(word, "Disabled" | "Ignore");
            (disables && is_annotation())
                .then(|| SkipMarker::new(word, at).conditional_if(conditional))
        }
    }
}
