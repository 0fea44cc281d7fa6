//! Finding the annotations that an edit added, changed or removed and that only a person may.

use std::collections::HashMap;

use super::annotations::{Annotation, GroupId, PlacedAnnotation};
use super::item::{Item, ItemState};
use super::list::Checklist;
use super::pairing::Pairing;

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
pub(super) fn between(
    before: &Checklist,
    after: &Checklist,
    pairing: &Pairing<'_>,
) -> Vec<AnnotationChange> {
    let removed = missing_from(&after.annotations, &before.annotations)
        .filter(|placed| placed.holder.is_some() && placed.annotation != Annotation::Ignore)
        .map(|placed| AnnotationChange::Removed {
            comment: placed.annotation.quoted(),
            line: placed.line,
        });
    let added = missing_from(&before.annotations, &after.annotations)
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

/// Those of `wanted` that `present` lacks. Equal ones are counted.
fn missing_from<'a>(
    present: &'a [PlacedAnnotation],
    wanted: &'a [PlacedAnnotation],
) -> impl Iterator<Item = &'a PlacedAnnotation> {
    let identity = |placed: &'a PlacedAnnotation| (&placed.annotation, &placed.holder);
    let mut counts = HashMap::<_, usize>::new();
    for placed in present {
        *counts.entry(identity(placed)).or_default() += 1;
    }
    wanted
        .iter()
        .filter(move |placed| match counts.get_mut(&identity(placed)) {
            Some(count) if *count > 0 => {
                *count -= 1;
                false
            }
            _ => true,
        })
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
