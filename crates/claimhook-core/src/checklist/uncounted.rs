//! Finding boxes that are not counted, and lines that were probably meant as items. They are
//! reported because a missed item makes progress look better than it is.

use std::fmt;

use serde::Serialize;

use super::item::{Annotation, ItemState};
use super::outline::{ByteRole, MarkdownOutline};
use super::{extract, open_work};
use crate::text;

const MAX_WARNINGS: usize = 50;

/// A box that is not counted.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct LeftOut {
    /// The line of the box, from 1.
    pub line: usize,
    /// What follows the box.
    pub text: String,
    /// Why it is not counted.
    pub why: LeftOutReason,
}

/// Why a box is not counted. It displays as "in a code block", "in a comment" or "ignored".
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum LeftOutReason {
    /// It is in a code block.
    Code,
    /// It is in an HTML comment.
    Comment,
    /// An `<!-- ignore -->` comment covers it.
    Ignored,
}

impl fmt::Display for LeftOutReason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Code => "in a code block",
            Self::Comment => "in a comment",
            Self::Ignored => "ignored",
        })
    }
}

/// Looks through every line, and returns the boxes that are left out and the warnings of likely
/// mistakes.
pub(super) fn find(outline: &MarkdownOutline) -> (Vec<LeftOut>, Vec<String>) {
    let (mut left_out, mut warnings) = (Vec::new(), Vec::new());
    let mut tasks = outline.tasks.iter().peekable();
    let comments = outline.annotations.iter();
    let mut without_effect = comments.filter(|it| it.holder.is_none()).peekable();
    let mut end = 0;
    for (source, line) in outline.text.split_inclusive('\n').zip(1..) {
        let start = end;
        end += source.len();
        let mut warn = |message: &str| warnings.push(format!("line {line}: {message}"));
        let mut leave_out = |text, why| left_out.push(LeftOut { line, text, why });
        if let Some(task) = tasks.next_if(|task| task.bracket < end) {
            let marker = outline.text.as_bytes()[task.bracket + 1];
            if task.directives.ignore {
                leave_out(extract::title(outline, task), LeftOutReason::Ignored);
            } else if ItemState::FOREIGN_MARKERS.contains(&marker) {
                let marker = char::from(marker);
                warn(&format!(
                    "[{marker}] counts as pending; write [ ], [x] or [!]"
                ));
            }
        } else if is_coloured_item(source) && outline.roles[start] == ByteRole::Text {
            warn("this is not read as an item; remove its terminal colour codes");
        } else if let Some((at, rest)) = find_box_lookalike(source) {
            match outline.roles[start + at] {
                ByteRole::Code => leave_out(rest.trim().to_owned(), LeftOutReason::Code),
                ByteRole::Comment => leave_out(rest.trim().to_owned(), LeftOutReason::Comment),
                _ => warn(&malformed_item_warning(source, rest)),
            }
        }
        if is_broken_heading(source) && outline.roles[start] == ByteRole::Text {
            warn("this is not read as a heading; put a plain space after the #");
        }
        while let Some(comment) = without_effect.next_if(|comment| comment.line <= line) {
            let place = match comment.annotation {
                Annotation::Check(_) | Annotation::After(_) => "an item",
                _ => "an item or heading",
            };
            warn(&format!(
                "this comment has no effect; put it on the line of {place}"
            ));
        }
    }
    warnings.extend(open_work::warnings(outline));
    if warnings.len() > MAX_WARNINGS {
        let more = warnings.drain(MAX_WARNINGS..).count();
        warnings.push(format!("and {}", text::counted(more, "more warning")));
    }
    (left_out, warnings)
}

/// Says how to mend the line `source`, which has a box but is not an item.
fn malformed_item_warning(source: &str, after_box: &str) -> String {
    let through_box = &source[..source.len() - after_box.len()];
    if through_box.contains(is_non_ascii_space) {
        return "this is not read as an item; replace its no-break or wide spaces with plain ones"
            .to_owned();
    }
    format!(
        "\"{}\" is not read as an item; write it as \"- [ ] text\", indented at most 4 spaces more \
         than its parent, with a blank line after any paragraph or HTML above it",
        text::clip(source.trim(), 60)
    )
}

/// Whether a no-break or wide space follows the `#`, which looks right in an editor.
fn is_broken_heading(line: &str) -> bool {
    line.starts_with('#') && line.trim_start_matches('#').starts_with(is_non_ascii_space)
}

fn is_non_ascii_space(c: char) -> bool {
    c.is_whitespace() && !c.is_ascii()
}

/// Whether the line has a box and was copied from a terminal with its escape codes.
fn is_coloured_item(line: &str) -> bool {
    line.contains("\u{1b}[")
        && ["[ ]", "[x]", "[X]", "[!]"]
            .iter()
            .any(|drawn| line.contains(drawn))
}

/// The offset of something like a box that no word precedes on its line, and the text after it.
fn find_box_lookalike(line: &str) -> Option<(usize, &str)> {
    const DRAWN: &str = "☐☑☒";
    let (at, first) = line
        .char_indices()
        .find(|&(_, c)| c.is_alphabetic() || "[［`".contains(c) || DRAWN.contains(c))?;
    let rest = &line[at + first.len_utf8()..];
    if !"[［".contains(first) {
        return DRAWN.contains(first).then_some((at, rest));
    }
    let (close, bracket) = rest
        .char_indices()
        .take(5)
        .find(|&(_, c)| "]］".contains(c))?;
    let (inside, after) = (rest[..close].trim(), &rest[close + bracket.len_utf8()..]);
    let is_link = !inside.is_empty() && after.starts_with(['(', ':']);
    // Other letters and digits are tags and footnotes, such as [P] and [1]. The last two here are
    // full-width and Cyrillic.
    let is_marker = inside
        .chars()
        .all(|c| !c.is_alphanumeric() || "xXvVoOｘх".contains(c));
    (is_marker && !is_link).then_some((at, after))
}
