//! Tests, markers and stubs in Rust.

use std::ops::Range;

use super::lexer::TokenKind;
use super::outline::{Owner, SkipMarker, SourceOutline, is_double_of};
use super::token_list::TokenList;
use crate::paths::file_name;

/// The attributes read since the last item.
#[derive(Default)]
struct Attributes {
    start: Option<usize>,
    has_test_attribute: bool,
    is_cfg_test: bool,
    /// The token of a `cfg` that asks for more than `test`.
    condition: Option<usize>,
}

/// Finds the tests, skip markers and stubs in a Rust file.
pub(super) fn outline<'a>(source: &TokenList<'a>) -> SourceOutline<'a> {
    let mut outline = SourceOutline::default();
    let mut attributes = Attributes::default();
    // Where the test code ends that the reader is inside, and where the trait or test double does.
    let (mut test_code_end, mut abstract_end) = (0, 0);
    let mut index = 0;
    while index < source.len() {
        match source.text_at(index) {
            "#" if source.text_at(index + 1) == "["
                || source.matches_at(index + 1, &["!", "["]) =>
            {
                let open = index + 1 + usize::from(source.text_at(index + 1) == "!");
                attributes.start.get_or_insert(index);
                read_attribute(source, open, &mut attributes, &mut outline.markers);
                index = source.after(open);
                continue;
            }
            keyword @ ("fn" | "mod" | "trait" | "impl") if starts_item(source, index) => {
                let attributes = std::mem::take(&mut attributes);
                read_test_item(source, index, &attributes, &mut outline);
                if let Some(open) = body_start(source, index) {
                    let (name, body) = (source.text_at(index + 1), source.inside(open));
                    if attributes.has_test_attribute || attributes.is_cfg_test {
                        test_code_end = test_code_end.max(body.end);
                    } else if keyword == "trait"
                        || (keyword == "impl" && is_double(source, index..open))
                    {
                        abstract_end = abstract_end.max(body.end);
                    }
                    if keyword == "fn" && attributes.has_test_attribute {
                        outline.add_test(name, attributes.start.unwrap_or(index), body);
                    } else if keyword == "fn" && index >= test_code_end {
                        let owner = if index < abstract_end {
                            Owner::Abstract
                        } else {
                            Owner::Concrete
                        };
                        outline.add_if_stub(source, name, body, owner);
                    }
                }
            }
            ";" | "{" | "}" => attributes = Attributes::default(),
            // A project's own macro for a test, as in `cli_test!(name, ...)`.
            word if word.ends_with("test")
                && source.matches_at(index + 1, &["!", "("])
                && source.text_at(index + 4) == "," =>
            {
                let start = std::mem::take(&mut attributes).start.unwrap_or(index);
                let body = index + 5..source.inside(index + 2).end;
                outline.add_test(source.text_at(index + 3), start, body);
            }
            _ => {}
        }
        index += 1;
    }
    outline
}

/// Whether the `header` of an `impl` is like `impl Store for FakeStore`.
fn is_double(source: &TokenList, mut header: Range<usize>) -> bool {
    header.any(|at| {
        source.text_at(at) == "for"
            && is_double_of(source.text_at(at + 1), source.text_before(at, 1))
    })
}

/// Records what the item at `index` means for tests, if it is a module or has a condition.
fn read_test_item<'a>(
    source: &TokenList<'a>,
    index: usize,
    attributes: &Attributes,
    outline: &mut SourceOutline<'a>,
) {
    let name = source.text_at(index + 1);
    let is_module = source.text_at(index) == "mod";
    let is_test_module = is_module
        && (attributes.is_cfg_test || name.split('_').any(|it| matches!(it, "test" | "tests")));
    if is_module && source.text_at(index + 2) == ";" {
        if !is_test_module {
            outline.other_modules.push(name);
        } else if attributes.condition.is_none() {
            outline.test_modules.push(name);
        }
    } else if is_test_module || attributes.has_test_attribute {
        outline.test_code_start.get_or_insert(index);
        let marker = |at| SkipMarker::new("cfg", at).conditional_if(true);
        outline.markers.extend(attributes.condition.map(marker));
    }
}

/// Whether the token at `index` starts an item, and not a type such as `fn(u8)` or `impl Trait`.
fn starts_item(source: &TokenList, index: usize) -> bool {
    match source.text_at(index) {
        "impl" => matches!(
            source.text_before(index, 1),
            "" | ";" | "{" | "}" | "]" | "unsafe"
        ),
        "fn" | "mod" | "trait" => source.is(index + 1, TokenKind::Word),
        _ => false,
    }
}

/// The opening brace of the item that starts at `item`, if it has a body.
fn body_start(source: &TokenList, item: usize) -> Option<usize> {
    let end = source
        .same_level(item + 1)
        .find(|&at| matches!(source.text_at(at), "{" | ";") || starts_item(source, at))?;
    (source.text_at(end) == "{").then_some(end)
}

/// Reads the attribute whose `[` is at `open` into `attributes`, and records any skip marker.
fn read_attribute<'a>(
    source: &TokenList<'a>,
    open: usize,
    attributes: &mut Attributes,
    markers: &mut Vec<SkipMarker<'a>>,
) {
    let mut at = open + 1;
    while source.matches_at(at + 1, &[":", ":"]) {
        at += 3;
    }
    let is_test = |word: &str| word.ends_with("test") || matches!(word, "test_case" | "quickcheck");
    match source.text_at(at) {
        "ignore" => markers.push(SkipMarker::new("ignore", at)),
        "should_panic" => markers.push(SkipMarker::new("should_panic", at).conditional_if(true)),
        "cfg_attr" => {
            let condition = at + 2;
            for at in source
                .same_level(condition)
                .filter(|&at| source.text_before(at, 1) == ",")
            {
                attributes.has_test_attribute |= is_test(source.text_at(at));
                if source.text_at(at) == "ignore" {
                    markers.push(SkipMarker::new("ignore", at).with_condition(source, condition));
                }
            }
        }
        "cfg" => {
            let is_always_false = |at| {
                source.matches_at(at, &["any", "(", ")"])
                    || matches!(source.text_at(at), "false" | "FALSE")
            };
            let mut condition = source.inside(at + 1);
            attributes.is_cfg_test |= condition
                .clone()
                .any(|at| source.text_at(at) == "test" && source.text_before(at, 2) != "not");
            if condition.any(is_always_false) {
                markers.push(SkipMarker::new("cfg(false)", at));
            } else if !source.matches_at(at + 1, &["(", "test", ")"]) {
                attributes.condition = Some(at);
            }
        }
        word => attributes.has_test_attribute |= is_test(word),
    }
}

/// The name by which the Rust file at `path` is declared.
pub(crate) fn rust_module_name(path: &str) -> Option<&str> {
    let module = path.strip_suffix(".rs")?;
    Some(file_name(module.strip_suffix("/mod").unwrap_or(module)))
}
