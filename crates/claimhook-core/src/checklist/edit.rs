//! Comparing two versions of a checklist, to find what a push ticked, skipped, reopened or lost.

use std::collections::{HashMap, HashSet};
use std::iter::successors;

use super::encoding::{self, Bom};
use super::item::{Annotation, Annotations, GroupId, Item, ItemState};
use super::list::{Checklist, Descendants};
use super::pairing::Pairing;
use crate::diff::pair_off;
use crate::text::clip;

/// The difference between two versions of a list.
///
/// Each item is as it stood before, with the check and the group that it had then. A new item has
/// neither.
#[derive(Debug, Clone, Default)]
pub struct ChecklistEdit {
    /// Items that now count as done and need work to show for it.
    ///
    /// That is all but [`Self::free_ticks`]. An item that had no children and is given only done
    /// ones is listed even while its own box is empty, because the next push could tick it for free.
    pub ticked: Vec<Item>,
    /// For each of [`Self::ticked`], the headings and parent items that it is under, outermost first.
    ///
    /// They are as they stood before, with no comments. One that the edit adds is left out.
    pub ticked_under: Vec<Vec<String>>,
    /// Pending parents that were ticked with all their children done. They need no work, but their
    /// own check must still pass.
    pub free_ticks: Vec<Item>,
    /// Items that went to `[!]`.
    pub skipped: Vec<Item>,
    /// Skipped or done items that went back to pending.
    pub reopened: Vec<Item>,
    /// Unfinished items that were removed, reworded, hidden, or moved to another heading or parent
    /// without being ticked.
    pub lost: Vec<Item>,
    /// Done items that were removed or hidden, if fewer new items came than they are.
    pub removed_done: Vec<Item>,
    /// Skipped items that were given a new child, through which they could later be ticked for free.
    pub split_while_skipped: Vec<Item>,
    /// The ticks, free or not, of items that are `manual` in either version.
    pub manual_ticks: Vec<Item>,
    /// The changes to annotations that need a person's consent.
    pub annotation_changes: Vec<AnnotationChange>,
    /// Whether several pieces of work were ticked, and no other is left for an agent.
    pub ticks_everything: bool,
    /// Whether nothing differs but markers, line ends and the byte order mark.
    pub markers_only: bool,
}

impl ChecklistEdit {
    /// Compares two versions of the file. Give empty bytes for a file that does not exist.
    pub fn between(before: &[u8], after: &[u8]) -> Self {
        let before = Checklist::parse(before);
        let after = before.parse_version(after);
        let pairing = Pairing::of(&before, &after)
            .with_moved_done()
            .with_moved_ticks();
        let mut edit = Self {
            markers_only: differ_only_in_markers(&before, &after),
            annotation_changes: annotation_changes(&before, &after, &pairing),
            split_while_skipped: split_while_skipped(&before, &after, &pairing),
            ..Self::default()
        };
        edit.add_state_changes(&before, &after, &pairing);
        edit.add_missing_items(&before, &pairing);
        edit.ticks_everything = edit.tick_count() > 1 && after.next_pending(|_| false).is_none();
        edit
    }

    /// How many ticks count against `limits.ticks`: one for each item of [`Self::ticked`], but only
    /// one for all those of a `together` group.
    pub fn tick_count(&self) -> usize {
        let mut groups = HashSet::new();
        self.ticked
            .iter()
            .filter(|item| item.group().is_none_or(|group| groups.insert(group)))
            .count()
    }

    fn add_state_changes(&mut self, before: &Checklist, after: &Checklist, pairing: &Pairing<'_>) {
        let old_children = old_children_now(before, after, pairing);
        let old_headings = before.items.iter().flat_map(|it| &it.headings).collect();
        for (index, children) in after.descendants().into_iter().enumerate() {
            let (now, origin) = (&after.items[index], pairing.origin[index]);
            let old = origin.map(|origin| &before.items[origin]);
            let old_state = old.map_or(ItemState::Pending, |old| old.state);
            let as_before = || match old {
                Some(old) => old.clone(),
                None => Item {
                    annotations: Annotations::default(),
                    ..now.clone()
                },
            };
            let old_children = origin.map_or(Descendants::Absent, |origin| old_children[origin]);
            let is_ticked = now.state == ItemState::Done;
            let was_parent = old_children != Descendants::Absent;
            let are_children_done = match children {
                Descendants::Absent => old_children == Descendants::AllDone,
                _ => children == Descendants::AllDone,
            };
            let is_free = old_state == ItemState::Pending && was_parent && are_children_done;
            let would_be_free_next = are_children_done && !was_parent;
            if old_state != ItemState::Done && (is_ticked || would_be_free_next) {
                if now.manual || old.is_some_and(|old| old.manual) {
                    self.manual_ticks.push(as_before());
                }
                if is_free {
                    self.free_ticks.push(as_before());
                } else {
                    self.ticked.push(as_before());
                    self.ticked_under
                        .push(old_outline_above(pairing, &old_headings, index));
                }
            }
            match now.state {
                state if state == old_state => {}
                ItemState::Skipped => self.skipped.push(as_before()),
                ItemState::Pending => self.reopened.push(as_before()),
                ItemState::Done => {}
            }
        }
    }

    fn add_missing_items(&mut self, before: &Checklist, pairing: &Pairing<'_>) {
        let items = before.items.iter().zip(&pairing.survives);
        (self.removed_done, self.lost) = items
            .filter(|&(_, &survives)| !survives)
            .map(|(item, _)| item.clone())
            .partition(|item| item.state == ItemState::Done);
        // A done item that is reworded goes and comes back as a new one.
        let new_items = pairing.origin.iter().filter(|origin| origin.is_none());
        if self.removed_done.len() <= new_items.count() {
            self.removed_done.clear();
        }
    }
}

/// Whether `after` is `before` with items skipped or requeued, and with no other byte changed.
pub fn only_skips_or_requeues(before: &[u8], after: &[u8]) -> bool {
    if before.len() != after.len() {
        return false;
    }
    let list = Checklist::parse(before);
    list.states_in(after).is_some_and(|states| {
        let mut pairs = list.items.iter().zip(states);
        pairs.all(|(item, state)| (item.state == ItemState::Done) == (state == ItemState::Done))
    })
}

/// For each old item, the state that the items nested in it have now, wherever they have gone. An
/// unfinished one that is missing stays unfinished.
fn old_children_now(
    before: &Checklist,
    after: &Checklist,
    pairing: &Pairing<'_>,
) -> Vec<Descendants> {
    let mut states: Vec<ItemState> = before.items.iter().map(|item| item.state).collect();
    for (now, origin) in after.items.iter().zip(&pairing.origin) {
        if let Some(origin) = *origin {
            states[origin] = now.state;
        }
    }
    before.descendants_given(|index| states[index])
}

/// The skipped items of `before` that have a child which they did not have.
fn split_while_skipped(before: &Checklist, after: &Checklist, pairing: &Pairing<'_>) -> Vec<Item> {
    let mut split = Vec::new();
    for (child, origin) in after.items.iter().zip(&pairing.origin) {
        if let Some(parent) = child.parent.and_then(|parent| pairing.origin[parent])
            && before.items[parent].state == ItemState::Skipped
            && origin.is_none_or(|origin| before.items[origin].parent != Some(parent))
        {
            split.push(parent);
        }
    }
    split.sort_unstable();
    split.dedup();
    split
        .into_iter()
        .map(|index| before.items[index].clone())
        .collect()
}

fn differ_only_in_markers(before: &Checklist, after: &Checklist) -> bool {
    let [before, after] = [before, after].map(|list| Bom::of(&list.bytes).strip(&list.unmarked()));
    encoding::lines(&before)
        .map(|line| line.text)
        .eq(encoding::lines(&after).map(|line| line.text))
}

/// How many of an item's nearest parents are named.
const MAX_PARENTS: usize = 3;

/// The most that is kept of a parent's title.
const PARENT_CHARS: usize = 200;

/// The old headings and parents above the item at `index` of the new list, outermost first.
///
/// An old item is where it was, even if it has moved. A new one is below its nearest old parent, or
/// else below those of its headings that are among `old_headings`.
fn old_outline_above(
    pairing: &Pairing<'_>,
    old_headings: &HashSet<&String>,
    index: usize,
) -> Vec<String> {
    let (old_items, new_items) = (&pairing.old.items, &pairing.new.items);
    let nearest_old = successors(Some(index), |&child| new_items[child].parent)
        .find_map(|index| pairing.origin[index]);
    let Some(nearest_old) = nearest_old else {
        let headings = new_items[index].headings.iter();
        return headings
            .filter(|it| old_headings.contains(it))
            .cloned()
            .collect();
    };
    let is_old_itself = pairing.origin[index].is_some();
    let parents: Vec<String> = successors(Some(nearest_old), |&child| old_items[child].parent)
        .skip(usize::from(is_old_itself))
        .take(MAX_PARENTS)
        .map(|parent| clip(&old_items[parent].title, PARENT_CHARS).into_owned())
        .collect();
    let headings = old_items[nearest_old].headings.iter().cloned();
    headings.chain(parents.into_iter().rev()).collect()
}

/// A change to the annotations that needs a person's consent.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum AnnotationChange {
    /// A `check` or `together` is new, or is on another item or heading.
    Added {
        /// The comment.
        comment: String,
        /// Its line in the new version.
        line: usize,
    },
    /// An annotation is gone from its item or heading, or says something else.
    Removed {
        /// The comment.
        comment: String,
        /// Its line in the old version.
        line: usize,
    },
    /// The comments are all there, but others cover this item than before.
    Reassigned {
        /// The item's title and line.
        item: String,
    },
}

/// Compares the annotations of two versions. Adding `manual` or `after` only holds an agent back,
/// and is not listed.
fn annotation_changes(
    before: &Checklist,
    after: &Checklist,
    pairing: &Pairing<'_>,
) -> Vec<AnnotationChange> {
    let [mut removed, mut added] = [before, after].map(|list| Vec::from_iter(&list.annotations));
    pair_off(&mut removed, &mut added, |&it| (&it.annotation, &it.holder));
    let removed = removed
        .into_iter()
        .filter(|placed| placed.holder.is_some() && placed.annotation != Annotation::Ignore)
        .map(|placed| AnnotationChange::Removed {
            comment: placed.annotation.quoted(),
            line: placed.line,
        });
    let added = added
        .into_iter()
        .filter(|placed| {
            matches!(
                placed.annotation,
                Annotation::Check(_) | Annotation::Together
            )
        })
        .map(|placed| AnnotationChange::Added {
            comment: placed.annotation.quoted(),
            line: placed.line,
        });
    let changes: Vec<AnnotationChange> = removed.chain(added).collect();
    if changes.is_empty() {
        reassigned(before, after, pairing)
    } else {
        changes
    }
}

/// The items whose annotations differ although no comment does, as when one goes to a namesake.
fn reassigned(
    before: &Checklist,
    after: &Checklist,
    pairing: &Pairing<'_>,
) -> Vec<AnnotationChange> {
    let mut groups = GroupMapping::default();
    let mut changes = Vec::new();
    for (index, now) in after.items.iter().enumerate() {
        let is_kept = match pairing.origin[index] {
            None => now.check().is_none(),
            Some(origin) => {
                let old = &before.items[origin];
                // A finished item that moves leaves behind what its heading or parent says.
                let is_put_away = now.state == ItemState::Done
                    && before.anchors[origin].place != after.anchors[index].place;
                keeps_own_annotations(old, now)
                    && (is_put_away
                        || ((now.manual || !old.manual) && groups.agree(old.group(), now.group())))
            }
        };
        if !is_kept {
            changes.push(AnnotationChange::Reassigned { item: now.label() });
        }
    }
    changes
}

fn keeps_own_annotations(old: &Item, now: &Item) -> bool {
    // The labels are sorted.
    let is_kept = |label| now.annotations.after.binary_search(label).is_ok();
    old.check() == now.check() && old.annotations.after.iter().all(is_kept)
}

/// Which new group each old group has become, and the reverse.
#[derive(Default)]
struct GroupMapping {
    new_of_old: HashMap<GroupId, GroupId>,
    old_of_new: HashMap<GroupId, GroupId>,
}

impl GroupMapping {
    /// Notes one item's groups, and says whether it has stayed with the same items.
    fn agree(&mut self, old: Option<GroupId>, new: Option<GroupId>) -> bool {
        match (old, new) {
            (Some(old), Some(new)) => {
                *self.new_of_old.entry(old).or_insert(new) == new
                    && *self.old_of_new.entry(new).or_insert(old) == old
            }
            _ => old == new,
        }
    }
}

#[cfg(test)]
mod tests {
    use crate::checklist::ChecklistEdit;

    #[test]
    fn a_tick_is_placed_by_what_stood_before() {
        let before = "# Pay <!-- a -->\n- [ ] Refunds <!-- b -->\n  - [ ] On 503\n  - [ ] On 429\n- [ ] Tax\n";
        let tick = |title: &str| before.replace(&format!("[ ] {title}"), &format!("[x] {title}"));
        for (after, expected) in [
            (tick("Tax"), "Pay"),
            (tick("On 503"), "Pay/Refunds"),
            (tick("On 503").replace("-- b", "-- Say yes."), "Pay/Refunds"),
            (before.replace("- [ ] Tax", "# Easy\n- [x] Tax"), "Pay"),
            (
                before.replace("- [ ] Tax", "  - [x] New\n- [ ] Tax"),
                "Pay/Refunds",
            ),
            (format!("{before}## Easy\n- [x] New\n"), "Pay"),
        ] {
            let edit = ChecklistEdit::between(before.as_bytes(), after.as_bytes());
            let places: Vec<String> = edit.ticked_under.iter().map(|up| up.join("/")).collect();
            assert_eq!(places, [expected], "{after}");
        }
    }
}
