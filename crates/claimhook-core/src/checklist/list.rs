//! A parsed checklist, and the questions that can be asked of it.

use std::ops::Range;

use super::annotations::PlacedAnnotation;
use super::encoding;
use super::extract::{self, CountedItems};
use super::item::{Item, ItemAnchor, ItemState};
use super::order::WorkOrder;
use super::outline::MarkdownOutline;
use super::uncounted::{self, LeftOut, Uncounted};

/// A task list as read from a file.
#[derive(Debug, Clone)]
pub struct Checklist {
    pub(super) bytes: Vec<u8>,
    pub(super) items: Vec<Item>,
    /// One for each item, at the same index.
    pub(super) anchors: Vec<ItemAnchor>,
    pub(super) annotations: Vec<PlacedAnnotation>,
    left_out: Vec<LeftOut>,
    warnings: Vec<String>,
}

impl Checklist {
    /// Reads a checklist, and never fails. What cannot be read as it was probably meant is in
    /// [`Self::warnings`] or [`Self::left_out`].
    pub fn parse(bytes: &[u8]) -> Self {
        let text = encoding::text(bytes);
        let outline = MarkdownOutline::of(&text);
        let CountedItems {
            items,
            anchors,
            annotations,
        } = extract::counted_items(&outline, bytes);
        let Uncounted {
            left_out,
            mut warnings,
        } = uncounted::find(&outline);
        warnings.splice(..0, encoding::warning(bytes, &text));
        warnings.extend(WorkOrder::of(&items).warnings);
        Self {
            bytes: bytes.to_vec(),
            items,
            anchors,
            annotations,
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
        for anchor in indexes.iter().filter_map(|&index| self.anchors.get(index)) {
            bytes[anchor.marker] = state.marker();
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
        let mut states = Vec::with_capacity(self.anchors.len());
        for &ItemAnchor { marker, .. } in &self.anchors {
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
        let descendants = self.descendants();
        (0..self.items.len()).filter(move |&index| {
            let item = &self.items[index];
            item.state == ItemState::Pending
                && !item.manual
                && descendants[index] != Descendants::Unfinished
        })
    }

    /// The indexes of the pending parents with only done items below them. They can be ticked
    /// without work, which may do the same for their own parents.
    pub fn free_parents(&self) -> Vec<usize> {
        let descendants = self.descendants();
        (0..descendants.len())
            .filter(|&i| {
                self.items[i].state == ItemState::Pending && descendants[i] == Descendants::AllDone
            })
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
        self.bytes[self.anchors[index].marker]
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
