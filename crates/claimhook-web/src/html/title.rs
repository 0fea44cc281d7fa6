//! Reads the Markdown in an item's title: code, emphasis and links.

use pulldown_cmark::{Event, Options, Parser, Tag, TagEnd};

/// What is put before a title, so that one which starts like a heading or a list stays a paragraph.
const LEAD: &str = "x ";

/// The pieces of `title`, each with the element that shows it, or with none. A link is only its text,
/// and HTML stays text, since an agent may have written either.
pub(super) fn pieces(title: &str) -> Vec<(&'static str, String)> {
    let source = format!("{LEAD}{}", title.replace(['\n', '\r'], " "));
    let (mut elements, mut pieces) = (vec![""], Vec::new());
    for event in Parser::new_ext(&source, Options::ENABLE_STRIKETHROUGH) {
        match event {
            Event::Start(Tag::Strong) => elements.push("strong"),
            Event::Start(Tag::Emphasis) => elements.push("em"),
            Event::Start(Tag::Strikethrough) => elements.push("del"),
            Event::End(TagEnd::Strong | TagEnd::Emphasis | TagEnd::Strikethrough) => {
                elements.pop();
            }
            Event::Code(text) => pieces.push(("code", text.into_string())),
            Event::Text(text) | Event::InlineHtml(text) => {
                pieces.push((elements[elements.len() - 1], text.into_string()));
            }
            _ => {}
        }
    }
    if let Some((_, first)) = pieces.first_mut() {
        *first = first.get(LEAD.len()..).unwrap_or_default().to_owned();
    }
    pieces
}
