//! Reads the Markdown in an item's title: code, emphasis and links.

use pulldown_cmark::{Event, Options, Parser, Tag, TagEnd};

/// What is put before a title, so that one which starts like a heading or a list stays a paragraph.
const LEAD: &str = "x ";

/// The pieces of `title`, each with the element that shows it, or with none.
///
/// An agent may have written it, so nothing is hidden but the address of a plain link to the web.
/// HTML stays text, and so do underscores, which are most often part of a name such as `__init__`.
pub(super) fn pieces(title: &str) -> Vec<(&'static str, String)> {
    let source = format!("{LEAD}{}", title.replace(['\n', '\r'], " "));
    let (mut elements, mut pieces) = (vec![""], Vec::new());
    let mut read_up_to = LEAD.len();
    for (event, range) in Parser::new_ext(&source, Options::ENABLE_STRIKETHROUGH).into_offset_iter()
    {
        let element = elements[elements.len() - 1];
        let as_written = source.get(range.start.max(read_up_to)..range.end);
        let Some(as_written) = as_written.filter(|text| !text.is_empty()) else {
            continue;
        };
        match event {
            Event::Start(Tag::Paragraph) => {}
            Event::Start(Tag::Strong) if as_written.starts_with('*') => elements.push("strong"),
            Event::Start(Tag::Emphasis) if as_written.starts_with('*') => elements.push("em"),
            Event::Start(Tag::Strikethrough) => elements.push("del"),
            Event::Start(Tag::Link {
                dest_url, title, ..
            }) if dest_url.starts_with("http") && title.is_empty() => {}
            Event::End(TagEnd::Strong | TagEnd::Emphasis | TagEnd::Strikethrough) => {
                elements.truncate(elements.len().max(2) - 1);
            }
            Event::End(_) => {}
            Event::Code(text) => pieces.push(("code", text.into_string())),
            _ => {
                pieces.push((element, as_written.to_owned()));
                read_up_to = range.end;
            }
        }
    }
    if pieces.iter().all(|(_, text)| text.trim().is_empty()) {
        return vec![("", title.to_owned())];
    }
    pieces
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn markup_is_rendered_and_hides_no_words() {
        for (title, expected) in [
            ("**T1** use `a`", "<strong>T1 use <code>a"),
            ("**a _b_ c** d", "<strong>a <strong>_b_<strong> c d"),
            ("# 1. see [it](https://example.com)", "# 1. see it"),
            ("fix __init__.py", "fix __init__.py"),
            (
                "[T2](x 'more words') &#32; <b>",
                "[T2](x 'more words') &#32; <b>",
            ),
            ("[](https://example.com)", "[](https://example.com)"),
        ] {
            let shown = pieces(title)
                .into_iter()
                .map(|(element, text)| match element {
                    "" => text,
                    _ => format!("<{element}>{text}"),
                });
            assert_eq!(String::from_iter(shown), expected);
        }
    }
}
