//! Turning the Markdown outline into items, each with its text and its key.

use std::collections::{BTreeSet, HashMap};
use std::ops::Range;
use std::slice::from_ref;

use itertools::Itertools;
use unicode_normalization::{IsNormalized, is_nfc_quick};

use super::encoding;
use super::item::{self, Annotation, Annotations, Item, PlacedAnnotation};
use super::outline::{ByteRole, Directives, Holder, MarkdownOutline, Task};
use crate::text::{self, fingerprint};

/// The most characters kept of a heading, because every item holds a copy of its headings.
const HEADING_CHARS: usize = 200;

/// How many bytes those copies may take in all. Later items hold only the start of their last
/// heading.
const HEADING_COPY_BYTES: usize = 4 << 20;

/// The counted items of `outline`, which was read from `bytes`.
pub(super) fn counted_items(outline: &MarkdownOutline, bytes: &[u8]) -> Vec<Item> {
    let sections = sections(outline);
    let no_section = Section::default();
    let mut markers = outline
        .text
        .match_indices('[')
        .zip(encoding::after_brackets(bytes));
    let mut occurrences = HashMap::<_, usize>::new();
    let mut items = Vec::<Item>::new();
    let mut item_of_task = vec![None; outline.tasks.len()];
    let mut comments = outline.annotations.iter().into_group_map_by(|it| it.holder);
    let mut copied_bytes = 0;

    for (index, task) in outline.tasks.iter().enumerate() {
        let section = task
            .heading
            .map_or(&no_section, |heading| &sections[heading]);
        let parent: Option<usize> = task.parent.and_then(|parent| item_of_task[parent]);
        // The children of an item that is not counted are not counted either.
        if task.parent.is_some() && parent.is_none() {
            continue;
        }
        let wording = fingerprint([wording(outline, &task.pieces)]);
        let parent_place = parent.map_or("", |parent| &items[parent].place);
        let place = fingerprint([&section.key, parent_place, &wording]);
        // An ignored duplicate keeps its number, so that ignoring it renames no other item.
        let occurrence = occurrences.entry((parent, place.clone())).or_default();
        *occurrence += 1;
        if task.directives.ignore {
            continue;
        }
        let Some((_, marker)) = markers.find(|((at, _), _)| *at == task.bracket) else {
            break;
        };
        let parent_key = parent.map_or("", |parent| &items[parent].key);
        let key = fingerprint([&section.key, parent_key, &wording, &occurrence.to_string()]);
        item_of_task[index] = Some(items.len());
        let own_comments = comments.remove(&Some(Holder::Task(index)));
        items.push(Item {
            key,
            title: title(outline, task),
            requirement: block(outline, task, &[ByteRole::Quote, ByteRole::Comment]),
            block: block(outline, task, &[ByteRole::Quote]),
            state: task.state,
            manual: task.directives.manual,
            line: outline.line(task.bracket),
            parent,
            headings: section.copy_headings(&mut copied_bytes),
            annotations: combine(own_comments.unwrap_or_default(), task.directives),
            marker_offset: marker,
            last_line: last_line(outline, task),
            wording,
            place,
        });
    }
    items
}

/// What the `comments` on a task with these `directives` say together.
fn combine(comments: Vec<&PlacedAnnotation<Holder>>, directives: Directives) -> Annotations {
    let (mut commands, mut labels) = (Vec::new(), BTreeSet::new());
    for comment in comments {
        match &comment.annotation {
            Annotation::Check(command) => commands.push(command.as_str()),
            Annotation::After(list) => labels.extend(list.split([',', '，', '、']).map(str::trim)),
            Annotation::Manual | Annotation::Ignore | Annotation::Together | Annotation::NoTest => {
            }
        }
    }
    labels.remove("");
    Annotations {
        check: item::all_of(&commands),
        after: labels.into_iter().map(str::to_owned).collect(),
        group: directives.group,
        no_test: directives.no_test,
    }
}

/// Every annotation, whether or not it is on a counted item, with the text of what it is on.
pub(super) fn placed_annotations(outline: &MarkdownOutline) -> Vec<PlacedAnnotation<String>> {
    // One long item can hold many comments, so its text is hashed once.
    let mut fingerprints = HashMap::<Holder, String>::new();
    let mut fingerprint_of = |holder: Holder| {
        let (kind, pieces) = match holder {
            Holder::Heading(index) => ("heading", from_ref(&outline.headings[index].text)),
            Holder::Task(index) => ("task", &outline.tasks[index].pieces[..]),
            Holder::PlainBullet => ("bullet", &[][..]),
        };
        let hash = || fingerprint([kind, &wording(outline, pieces)]);
        fingerprints.entry(holder).or_insert_with(hash).clone()
    };
    outline
        .annotations
        .iter()
        .map(|comment| PlacedAnnotation {
            annotation: comment.annotation.clone(),
            line: comment.line,
            holder: comment.holder.map(&mut fingerprint_of),
        })
        .collect()
}

/// A heading together with the headings above it.
#[derive(Default, Clone)]
struct Section {
    key: String,
    headings: Vec<String>,
}

impl Section {
    /// The headings for one item, given the bytes that have been copied for others.
    fn copy_headings(&self, copied_bytes: &mut usize) -> Vec<String> {
        let size = |heading: &String| size_of::<String>() + heading.len();
        *copied_bytes += self.headings.iter().map(size).sum::<usize>();
        if *copied_bytes <= HEADING_COPY_BYTES {
            return self.headings.clone();
        }
        let last = self.headings.last();
        Vec::from_iter(last.map(|heading| text::clip(heading, 30).into_owned()))
    }
}

/// The section of each heading, at the same index.
fn sections(outline: &MarkdownOutline) -> Vec<Section> {
    let mut sections = Vec::<Section>::new();
    for heading in &outline.headings {
        let mut section = heading
            .parent
            .map(|parent| sections[parent].clone())
            .unwrap_or_default();
        let wording = wording(outline, from_ref(&heading.text));
        section.key = fingerprint([section.key, wording]);
        let title = on_one_line(outline, heading.text.clone());
        section
            .headings
            .push(text::clip(&title, HEADING_CHARS).into_owned());
        sections.push(section);
    }
    sections
}

/// The text of `pieces` without its layout, for comparing. All white space is dropped, because
/// Chinese or Japanese is wrapped where it has none.
fn wording(outline: &MarkdownOutline, pieces: &[Range<usize>]) -> String {
    let layout = &[ByteRole::Comment, ByteRole::Bullet, ByteRole::Quote];
    let mut wording = String::with_capacity(pieces.iter().map(Range::len).sum());
    for piece in pieces {
        let text = outline.text_without(piece.clone(), layout);
        wording.extend(text.split_whitespace());
    }
    if wording.is_ascii() || is_nfc_quick(wording.chars()) == IsNormalized::Yes {
        wording
    } else {
        text::normal(&wording)
    }
}

/// The text in `range` without comments or quote marks, and with single spaces between words.
fn on_one_line(outline: &MarkdownOutline, range: Range<usize>) -> String {
    let text = outline.text_without(range, &[ByteRole::Comment, ByteRole::Quote]);
    text.split_whitespace().join(" ")
}

/// The task's first paragraph on one line, without the `*` that marks an optional task.
pub(super) fn title(outline: &MarkdownOutline, task: &Task) -> String {
    let after_box = &outline.text[task.title.start..];
    let mut marks = ["* ", "\\* "].into_iter();
    let mark = marks.find(|mark| after_box.starts_with(mark));
    let start = task.title.start + mark.map_or(0, str::len);
    on_one_line(outline, start..task.title.end)
}

/// The task's source without its child tasks or the roles in `without`, dedented by the column of
/// its box.
fn block(outline: &MarkdownOutline, task: &Task, without: &[ByteRole]) -> String {
    let before_box = outline.line_start(task.bracket)..task.bracket;
    let margin = outline
        .text_without(before_box, &[ByteRole::Quote])
        .chars()
        .count();
    let mut block = String::new();
    for piece in &task.pieces {
        let source = outline.text_without(piece.clone(), without);
        for line in source.trim_end().lines() {
            let indent = encoding::run_length(line.as_bytes(), b" \t").min(margin);
            block.extend([&line[indent..], "\n"]);
        }
    }
    block.trim().to_owned()
}

/// The last line of the task's text before its first child.
fn last_line(outline: &MarkdownOutline, task: &Task) -> usize {
    let is_text = |&at: &usize| {
        !outline.text.as_bytes()[at].is_ascii_whitespace() && outline.roles[at] != ByteRole::Quote
    };
    let last_text = task
        .pieces
        .first()
        .and_then(|piece| piece.clone().rfind(is_text));
    outline.line(last_text.unwrap_or(task.bracket))
}
