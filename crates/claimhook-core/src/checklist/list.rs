//! A parsed checklist, and the questions that can be asked of it.

use std::ops::Range;

use itertools::Itertools;
use serde::Serialize;

use super::item::{Item, ItemState, PlacedAnnotation};
use super::order::WorkOrder;
use super::outline::{ByteRole, MarkdownOutline, Task};
use super::uncounted::{self, LeftOut};
use super::{encoding, extract};

/// A task list as read from a file.
#[derive(Debug, Clone)]
pub struct Checklist {
    pub(super) bytes: Vec<u8>,
    pub(super) items: Vec<Item>,
    /// Each annotation, with a fingerprint of the text that it is on.
    pub(super) annotations: Vec<PlacedAnnotation<String>>,
    left_out: Vec<LeftOut>,
    warnings: Vec<String>,
}

impl Checklist {
    /// Reads a checklist, and never fails. What cannot be read as it was probably meant is in
    /// [`Self::warnings`] or [`Self::left_out`].
    pub fn parse(bytes: &[u8]) -> Self {
        let text = encoding::text(bytes);
        let outline = MarkdownOutline::of(&text);
        let items = extract::counted_items(&outline, bytes);
        let (left_out, mut warnings) = uncounted::find(&outline);
        warnings.splice(..0, encoding::warning(bytes, &text));
        warnings.extend(WorkOrder::of(&items).warnings);
        Self {
            bytes: bytes.to_vec(),
            items,
            annotations: extract::placed_annotations(&outline),
            left_out,
            warnings,
        }
    }

    /// Reads another version of this file for comparing, which is quick if only markers differ.
    /// The result's warnings are then still this version's.
    pub(super) fn parse_version(&self, bytes: &[u8]) -> Self {
        let Some(states) = self.states_in(bytes) else {
            return Self::parse(bytes);
        };
        let mut version = self.clone();
        version.bytes.copy_from_slice(bytes);
        for (item, state) in version.items.iter_mut().zip(states) {
            item.state = state;
        }
        version
    }

    /// The indexes of the items that are one piece of work with the item at `index`: its `together`
    /// group, or only itself. Items in any state are included.
    pub fn group_of(&self, index: usize) -> Range<usize> {
        let Some(group) = self.items.get(index).and_then(Item::group) else {
            return index..index + 1;
        };
        let is_member = |item: &&Item| item.group() == Some(group);
        let (earlier, later) = self.items.split_at(index);
        let start = index - earlier.iter().rev().take_while(is_member).count();
        start..index + later.iter().take_while(is_member).count()
    }

    /// The counted items, in document order.
    pub fn items(&self) -> &[Item] {
        &self.items
    }

    /// The boxes that are not counted, in document order.
    pub fn left_out(&self) -> &[LeftOut] {
        &self.left_out
    }

    /// What the list's author should look at. The texts quote the file, so escape them before
    /// showing them.
    pub fn warnings(&self) -> &[String] {
        &self.warnings
    }

    /// The file with the items at `indexes` set to `state`, which changes one byte for each.
    pub fn with_state(&self, indexes: &[usize], state: ItemState) -> Vec<u8> {
        let mut bytes = self.bytes.clone();
        for item in indexes.iter().filter_map(|&index| self.items.get(index)) {
            bytes[item.marker_offset] = state.marker();
        }
        bytes
    }

    /// The states of these same items in `bytes`, if it is this file with other markers. Much
    /// faster than parsing it.
    pub fn states_in(&self, bytes: &[u8]) -> Option<Vec<ItemState>> {
        if bytes.len() != self.bytes.len() {
            return None;
        }
        let mut remarked = self.bytes.clone();
        let mut states = Vec::with_capacity(self.items.len());
        for marker in self.items.iter().map(|item| item.marker_offset) {
            remarked[marker] = bytes[marker];
            states.push(ItemState::of(bytes[marker])?);
        }
        (remarked == bytes).then_some(states)
    }

    /// The index of the next item for an agent: pending, not manual, with nothing unfinished below
    /// it, and not refused by `skip`.
    pub fn next_pending(&self, skip: impl Fn(&Item) -> bool) -> Option<usize> {
        self.pending_for_agents()
            .find(|&index| !skip(&self.items[index]))
    }

    /// The indexes of all the items that are pending, not manual, and have nothing unfinished below.
    pub fn pending_for_agents(&self) -> impl Iterator<Item = usize> {
        let items = self.items.iter().zip(self.descendants());
        items.positions(|(item, below)| {
            item.state == ItemState::Pending && !item.manual && below != Descendants::Unfinished
        })
    }

    /// The indexes of the pending parents with only done items below them. They can be ticked
    /// without work, which may do the same for their own parents.
    pub fn free_parents(&self) -> Vec<usize> {
        let items = self.items.iter().zip(self.descendants());
        Vec::from_iter(items.positions(|(item, below)| {
            item.state == ItemState::Pending && below == Descendants::AllDone
        }))
    }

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

    /// For each item, the state of the items nested in it.
    pub(super) fn descendants(&self) -> Vec<Descendants> {
        self.descendants_given(|index| self.items[index].state)
    }

    /// The same, if each item had the state that `state_of` gives for its index.
    pub(super) fn descendants_given(
        &self,
        state_of: impl Fn(usize) -> ItemState,
    ) -> Vec<Descendants> {
        let mut descendants = vec![Descendants::Absent; self.items.len()];
        for (index, item) in self.items.iter().enumerate().rev() {
            if let Some(parent) = item.parent {
                let own = if state_of(index) == ItemState::Done {
                    Descendants::AllDone
                } else {
                    Descendants::Unfinished
                };
                descendants[parent] = descendants[parent].max(descendants[index]).max(own);
            }
        }
        descendants
    }

    /// The byte in the box of the item at `index`.
    pub(super) fn marker(&self, index: usize) -> u8 {
        self.bytes[self.items[index].marker_offset]
    }

    /// The file with every counted box emptied.
    pub(super) fn unmarked(&self) -> Vec<u8> {
        self.with_state(&Vec::from_iter(0..self.items.len()), ItemState::Pending)
    }
}

/// The combined state of the items nested in an item, at any depth. A later variant outweighs an
/// earlier one.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Descendants {
    Absent,
    AllDone,
    Unfinished,
}

/// How many items are done, pending, skipped and parked. Each item counts once.
///
/// Skipped and parked items stay in the total, so that giving up on one never raises the percentage.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize)]
pub struct Progress {
    /// Items that are ticked.
    pub done: usize,
    /// Items that are still to do and not parked.
    pub pending: usize,
    /// Items that are marked `[!]`.
    pub skipped: usize,
    /// Unticked items whose work is parked.
    pub parked: usize,
}

impl Progress {
    /// Counts the items of `checklist`. `is_parked` is asked of pending items only.
    pub fn of(checklist: &Checklist, is_parked: impl Fn(&Item) -> bool) -> Self {
        let mut progress = Self::default();
        for item in checklist.items() {
            match item.state {
                ItemState::Done => progress.done += 1,
                ItemState::Skipped => progress.skipped += 1,
                ItemState::Pending if is_parked(item) => progress.parked += 1,
                ItemState::Pending => progress.pending += 1,
            }
        }
        progress
    }

    /// The number of all counted items.
    pub fn total(&self) -> usize {
        self.done + self.pending + self.skipped + self.parked
    }

    /// The percentage of items that are done, rounded down so that 100 means all. A list with no
    /// items is at 0.
    pub fn percent(&self) -> usize {
        (self.done * 100).checked_div(self.total()).unwrap_or(0)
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
    fn only_done_work_raises_the_figure() {
        for (done, pending, skipped, parked, percent) in [
            (9, 16, 19, 0, 20),
            (999, 0, 0, 1, 99),
            (3, 0, 0, 0, 100),
            (0, 0, 0, 0, 0),
        ] {
            assert_eq!(
                Progress {
                    done,
                    pending,
                    skipped,
                    parked
                }
                .percent(),
                percent
            );
        }
    }

    #[test]
    fn only_a_pending_item_can_be_parked() {
        let list = Checklist::parse(b"- [x] a\n- [!] b\n- [ ] c\n- [ ] d\n");
        let progress = Progress::of(&list, |item| item.title != "d");
        assert_eq!(
            progress,
            Progress {
                done: 1,
                pending: 1,
                skipped: 1,
                parked: 1
            }
        );
    }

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
