//! Comparing two versions of a checklist, to find what a push ticked, skipped, reopened or lost.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::iter::successors;

use super::encoding::{self, Bom};
use super::item::{Annotation, Annotations, Item, ItemState};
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
    /// The [wording](Item::wording) of each item that is new, or reworded.
    pub new_wordings: Vec<String>,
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
    /// A sentence for each change to annotations that needs a person's consent.
    pub annotation_changes: Vec<String>,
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
        let pairing = Pairing::of(&before, &after).with_moved_ticks();
        let mut edit = Self {
            markers_only: differ_only_in_markers(&before, &after),
            annotation_changes: annotation_changes(&pairing),
            split_while_skipped: split_while_skipped(&pairing),
            ..Self::default()
        };
        edit.add_state_changes(&pairing);
        edit.add_missing_items(&pairing);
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

    fn add_state_changes(&mut self, pairing: &Pairing<'_>) {
        let (before, after) = (pairing.old, pairing.new);
        let old_children = old_children_now(pairing);
        let old_headings = before.items.iter().flat_map(|it| &it.headings).collect();
        for (index, children) in after.descendants().into_iter().enumerate() {
            let (now, origin) = (&after.items[index], pairing.origin[index]);
            let old = origin.map(|origin| &before.items[origin]);
            self.new_wordings
                .extend(old.is_none().then(|| now.wording.clone()));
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

    fn add_missing_items(&mut self, pairing: &Pairing<'_>) {
        let items = pairing.old.items.iter().zip(&pairing.survives);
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
fn old_children_now(pairing: &Pairing<'_>) -> Vec<Descendants> {
    let mut states: Vec<ItemState> = pairing.old.items.iter().map(|item| item.state).collect();
    for (now, origin) in pairing.new.items.iter().zip(&pairing.origin) {
        if let Some(origin) = *origin {
            states[origin] = now.state;
        }
    }
    pairing.old.descendants_given(|index| states[index])
}

/// The old skipped items that have a child which they did not have.
fn split_while_skipped(pairing: &Pairing<'_>) -> Vec<Item> {
    let old = &pairing.old.items;
    let mut split = BTreeSet::new();
    for (child, origin) in pairing.new.items.iter().zip(&pairing.origin) {
        if let Some(parent) = child.parent.and_then(|parent| pairing.origin[parent])
            && old[parent].state == ItemState::Skipped
            && origin.is_none_or(|origin| old[origin].parent != Some(parent))
        {
            split.insert(parent);
        }
    }
    split.into_iter().map(|index| old[index].clone()).collect()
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

/// Describes the annotations that are gone from their item or heading, say something else, or are
/// new there. Adding `manual` or `after` only holds an agent back, and is not listed.
fn annotation_changes(pairing: &Pairing<'_>) -> Vec<String> {
    let mut removed = Vec::from_iter(&pairing.old.annotations);
    let mut added = Vec::from_iter(&pairing.new.annotations);
    pair_off(&mut removed, &mut added, |&it| (&it.annotation, &it.holder));
    removed.retain(|it| it.holder.is_some() && it.annotation != Annotation::Ignore);
    added.retain(|it| {
        matches!(
            it.annotation,
            Annotation::Check(_) | Annotation::Together | Annotation::NoTest
        )
    });
    let mut changes = Vec::new();
    for (annotations, fate) in [(removed, "changed or removed"), (added, "added")] {
        for placed in annotations {
            let (comment, line) = (placed.annotation.quoted(), placed.line);
            changes.push(format!(
                "The annotation {comment} (line {line}) was {fate}."
            ));
        }
    }
    if changes.is_empty() {
        reassigned(pairing)
    } else {
        changes
    }
}

/// Describes the items whose annotations differ although no comment does, as when a comment goes to
/// a namesake.
fn reassigned(pairing: &Pairing<'_>) -> Vec<String> {
    // An item has stayed with the same items if the old and the new groups match one to one.
    let (mut new_of_old, mut old_of_new) = (HashMap::new(), HashMap::new());
    let mut keeps_group = |old: &Item, now: &Item| match (old.group(), now.group()) {
        (Some(old), Some(new)) => {
            *new_of_old.entry(old).or_insert(new) == new
                && *old_of_new.entry(new).or_insert(old) == old
        }
        (old, new) => old == new,
    };
    let mut changes = Vec::new();
    for (now, origin) in pairing.new.items.iter().zip(&pairing.origin) {
        let is_kept = match origin.map(|origin| &pairing.old.items[origin]) {
            None => now.check().is_none(),
            Some(old) => {
                // A finished item that moves leaves behind what its heading or parent says.
                let is_put_away = now.state == ItemState::Done && old.place != now.place;
                let is_easier = (old.manual && !now.manual)
                    || (now.annotations.no_test && !old.annotations.no_test);
                keeps_own_annotations(old, now)
                    && (is_put_away || (!is_easier && keeps_group(old, now)))
            }
        };
        if !is_kept {
            let item = now.label();
            changes.push(format!(
                "The item {item} no longer has the annotations that it had."
            ));
        }
    }
    changes
}

fn keeps_own_annotations(old: &Item, now: &Item) -> bool {
    // The labels are sorted.
    let is_kept = |label| now.after().binary_search(label).is_ok();
    old.check() == now.check() && old.after().iter().all(is_kept)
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
