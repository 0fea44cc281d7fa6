//! The prose under an item's headings, where plans give the files, the goal and the constraints.

use std::ops::Range;

use super::elements::{ByteRole, Task};
use super::encoding;
use super::item::Item;
use super::list::Checklist;
use super::outline::MarkdownOutline;

impl Checklist {
    /// The text under each heading of `item`, the outermost first, without boxes or comments.
    ///
    /// A heading with no text is left out. For an item under no heading, it is the text around it.
    pub fn section_texts(&self, item: &Item) -> Vec<String> {
        let text = encoding::text(&self.bytes);
        let outline = MarkdownOutline::of(&text);
        let mut tasks = outline.tasks.iter();
        let Some(task) = tasks.find(|task| outline.line(task.bracket) == item.line) else {
            return Vec::new();
        };
        let parent_of = |&heading: &usize| outline.headings[heading].parent;
        let mut headings: Vec<_> = std::iter::successors(task.heading, parent_of)
            .map(Some)
            .collect();
        headings.reverse();
        if headings.is_empty() {
            headings.push(None);
        }
        let texts = headings.into_iter();
        texts
            .map(|heading| prose_in(&outline, body_of(&outline, heading)))
            .filter(|prose| !prose.is_empty())
            .collect()
    }
}

/// The bytes from the line after `heading`, or else the start of the file, to the next heading.
fn body_of(outline: &MarkdownOutline, heading: Option<usize>) -> Range<usize> {
    let length = outline.text.len();
    let start = heading.map_or(0, |heading| {
        let end = outline.headings[heading].text.end;
        outline.text[end..].find('\n').map_or(length, |at| end + at)
    });
    let later = &outline.headings[heading.map_or(0, |heading| heading + 1)..];
    // A heading with no text has no position.
    let next = later.iter().find(|next| !next.text.is_empty());
    let end = next.map_or(length, |next| outline.line_start(next.text.start));
    start..end.max(start)
}

/// The text in `body` that belongs to no task.
fn prose_in(outline: &MarkdownOutline, body: Range<usize>) -> String {
    let mut prose = String::new();
    let mut from = body.start;
    let is_outermost = |task: &&Task| task.parent.is_none();
    for task in outline.tasks.iter().filter(is_outermost) {
        if body.contains(&task.bracket) {
            let start = outline.line_start(task.bracket).max(from);
            prose += &outline.text_without(from..start, &[ByteRole::Comment]);
            from = task.pieces.last().map_or(start, |piece| piece.end);
        }
    }
    prose += &outline.text_without(from..body.end.max(from), &[ByteRole::Comment]);
    prose.trim().to_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_item_gets_the_prose_of_its_own_headings_alone() {
        let plan = "# Plan\r\nUse Go.\r\n\r\n## One\r\nIn `a.go`. <!-- note -->\r\n- [ ] a\r\n  more\r\n  \
                    - [ ] b\r\n\r\nThen lint.\r\n\r\n## Two\r\n- [ ] c\r\n## Three\r\nNot c's.\r\n";
        for (text, index, expected) in [
            (plan, 1, &["Use Go.", "In `a.go`. \nThen lint."][..]),
            (plan, 2, &["Use Go."]),
            ("먼저 읽기.\n\n- [ ] a\n# Later\nNo.\n", 0, &["먼저 읽기."]),
            ("- [ ] a\n", 0, &[]),
        ] {
            let list = Checklist::parse(text.as_bytes());
            assert_eq!(list.section_texts(&list.items()[index]), expected);
        }
    }
}
