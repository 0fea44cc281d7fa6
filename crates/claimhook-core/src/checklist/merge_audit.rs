//! Holds the checklist of a merge against those of its parents, item by item.
//!
//! Two harmless edits can merge into a harmful one: a heading from one side can hide the items that
//! the other side adds below it.

use std::collections::HashSet;

use super::item::{Item, ItemState};
use super::list::{Checklist, Descendants};
use super::pairing::Pairing;

/// What a merge did to an item that none of its parents did.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum MergeFaultKind {
    /// A parent has the item and no other parent removed it, yet it is gone or hidden.
    Lost,
    /// It is done, or has only done children, and no parent has it so.
    Ticked,
    /// It was ticked on a side that lacked the `manual` or `check` that another side gave it.
    TickedWithoutAnnotation,
    /// Its `manual`, `check` or `together` is not as the parents have it.
    Reannotated,
}

/// One item that a merge treats wrongly.
#[derive(Debug, Clone)]
pub struct MergeFault {
    /// What happened to it.
    pub kind: MergeFaultKind,
    /// The item in the merged list, or in a parent's if it is lost.
    pub item: Item,
}

/// The faults of the checklist `merged`, whose `parents` have the common ancestor `base`.
///
/// Only those count that are both in the `automatic` merge and in `merged`. The difference between
/// those two is the merging commit's own edit, and the rules for edits apply to it.
pub fn audit_merge(
    base: &[u8],
    parents: &[Vec<u8>],
    automatic: &[u8],
    merged: &[u8],
) -> Vec<MergeFault> {
    let base = Checklist::parse(base);
    let sides: Vec<MergeParent> = parents
        .iter()
        .map(|bytes| MergeParent::new(&base, base.parse_version(bytes)))
        .collect();
    let faults_of = |bytes| faults_in(&base.parse_version(bytes), &base, &sides);
    let mut faults = faults_of(automatic);
    if !faults.is_empty() && automatic != merged {
        let remaining: HashSet<(MergeFaultKind, String)> = faults_of(merged)
            .into_iter()
            .map(|fault| (fault.kind, fault.item.wording))
            .collect();
        faults.retain(|fault| remaining.contains(&(fault.kind, fault.item.wording.clone())));
    }
    faults
}

/// Those of the `faults` of an earlier merge that still show between `before` and `after`.
pub fn faults_between(mut faults: Vec<MergeFault>, before: &[u8], after: &[u8]) -> Vec<MergeFault> {
    let before = Checklist::parse(before);
    let after = before.parse_version(after);
    let pairing = Pairing::of(&before, &after).with_moved_done();
    let gone = (0..before.items.len()).filter(|&index| !pairing.survives[index]);
    let gone: HashSet<&String> = gone.map(|index| &before.items[index].wording).collect();
    let is_changed = |&index: &usize| {
        let now = &after.items[index];
        pairing.origin[index].is_none_or(|origin| {
            let old = &before.items[origin];
            (old.state, old.manual, old.check()) != (now.state, now.manual, now.check())
        })
    };
    let changed = (0..after.items.len()).filter(is_changed);
    let changed: HashSet<&String> = changed.map(|index| &after.items[index].wording).collect();
    faults.retain(|fault| match fault.kind {
        MergeFaultKind::Lost => gone.contains(&fault.item.wording),
        _ => changed.contains(&fault.item.wording),
    });
    faults
}

/// One parent's checklist, and how it came from the base.
struct MergeParent {
    list: Checklist,
    children: Vec<Descendants>,
    /// For each of its items, the index in the base, wherever it has been moved.
    in_base: Vec<Option<usize>>,
    /// For each item of the base, whether this parent still has it.
    keeps: Vec<bool>,
}

impl MergeParent {
    fn new(base: &Checklist, list: Checklist) -> Self {
        let pairing = Pairing::of(base, &list).with_any_moved();
        Self {
            in_base: pairing.origin,
            keeps: pairing.survives,
            children: list.descendants(),
            list,
        }
    }
}

/// An item of the merged list as one parent has it.
struct Counterpart<'a> {
    item: &'a Item,
    children: Descendants,
    /// The same item as the base has it.
    source: Option<&'a Item>,
}

/// For each parent, and each item of the `merged` list, the index of that item in the parent.
fn origins_in_parents(merged: &Checklist, sides: &[MergeParent]) -> Vec<Vec<Option<usize>>> {
    let pairings = Vec::from_iter(sides.iter().map(|side| Pairing::of(&side.list, merged)));
    let in_place: Vec<_> = pairings.iter().map(|found| found.origin.clone()).collect();
    // An item that stands in one parent's place is a moved item of another parent only if both
    // come from one item of the base. Otherwise they merely read alike.
    let in_base_by_place = |index: usize| {
        let mut sides = sides.iter().zip(&in_place);
        sides.find_map(|(side, origin)| Some(side.in_base[origin[index]?]))
    };
    let with_moved = |(pairing, side): (Pairing<'_>, &MergeParent)| {
        pairing
            .with_same_source(&side.in_base, |index| in_base_by_place(index).flatten())
            .with_moved_except(|index| in_base_by_place(index).is_some())
            .origin
    };
    pairings.into_iter().zip(sides).map(with_moved).collect()
}

/// All that the list `merged` does to items which none of its parents, the `sides`, did.
fn faults_in(merged: &Checklist, base: &Checklist, sides: &[MergeParent]) -> Vec<MergeFault> {
    let origins = origins_in_parents(merged, sides);
    let mut faults = Vec::new();
    let mut add = |kind, item: &Item| {
        let item = item.clone();
        faults.push(MergeFault { kind, item });
    };
    let mut lost_places = HashSet::new();
    for (side, origins) in sides.iter().zip(&origins) {
        let kept: HashSet<usize> = origins.iter().flatten().copied().collect();
        for (index, item) in side.list.items.iter().enumerate() {
            let was_removed = |source: usize| sides.iter().any(|other| !other.keeps[source]);
            let is_lost = !kept.contains(&index) && !side.in_base[index].is_some_and(was_removed);
            if is_lost && lost_places.insert(&item.key) {
                add(MergeFaultKind::Lost, item);
            }
        }
    }
    let mut done_sources = HashSet::new();
    for (index, children) in merged.descendants().into_iter().enumerate() {
        let counterparts = sides.iter().zip(&origins).filter_map(|(side, origins)| {
            origins[index].map(|origin| Counterpart {
                item: &side.list.items[origin],
                children: side.children[origin],
                source: side.in_base[origin].map(|source| &base.items[source]),
            })
        });
        let (item, counterparts) = (&merged.items[index], Vec::from_iter(counterparts));
        let was_leaf = |other: &Counterpart| other.children == Descendants::Absent;
        if item.state == ItemState::Done {
            if let Some(kind) = fault_of_tick(&counterparts, &mut done_sources) {
                add(kind, item);
            }
        } else if children == Descendants::AllDone && counterparts.iter().all(was_leaf) {
            add(MergeFaultKind::Ticked, item);
        } else if !keeps_annotations(item, &counterparts) {
            add(MergeFaultKind::Reannotated, item);
        }
    }
    faults
}

/// What is wrong with a done item that has these `counterparts`. `done_sources` collects the keys of
/// the base's items that are done by now, so that none is counted twice.
fn fault_of_tick<'a>(
    counterparts: &[Counterpart<'a>],
    done_sources: &mut HashSet<&'a String>,
) -> Option<MergeFaultKind> {
    let is_done = |other: &&Counterpart| other.item.state == ItemState::Done;
    let (done, open): (Vec<_>, Vec<_>) = counterparts.iter().partition(is_done);
    if done.is_empty() || (done[0].source).is_some_and(|it| !done_sources.insert(&it.key)) {
        return Some(MergeFaultKind::Ticked);
    }
    let was_passed_by = |open| !done.iter().any(|done| knew_of(done, open));
    (open.into_iter().any(was_passed_by)).then_some(MergeFaultKind::TickedWithoutAnnotation)
}

/// Whether the side on which an item is `done` had what its `open` counterpart demands, or had
/// inherited that and changed it with a person's consent.
fn knew_of(done: &Counterpart, open: &Counterpart) -> bool {
    let (manual, check) = (open.item.manual, open.item.check());
    let covers =
        |item: &Item| (item.manual || !manual) && (check.is_none() || item.check() == check);
    covers(done.item) || open.source.is_some_and(covers)
}

/// Whether the unfinished `item` is no easier to tick than the parents have made it.
fn keeps_annotations(item: &Item, counterparts: &[Counterpart]) -> bool {
    let source = counterparts.iter().find_map(|other| other.source);
    let any = |test: &dyn Fn(&Item) -> bool| counterparts.iter().any(|other| test(other.item));
    let was_freed = source.is_some_and(|source| source.manual) && any(&|other| !other.manual);
    let keeps_manual = item.manual || was_freed || !any(&|other| other.manual);
    let source_check = source.and_then(Item::check);
    let keeps_check = match any(&|other| other.check() != source_check) {
        true => item.check() != source_check,
        false => item.check() == source_check,
    };
    // Joining a group is harmless for a new item, which its own side could have put there.
    let keeps_group =
        item.group().is_none() || source.is_none() || any(&|other| other.group().is_some());
    let keeps_tests = !item.annotations.no_test || any(&|other| other.annotations.no_test);
    counterparts.is_empty() || (keeps_manual && keeps_check && keeps_group && keeps_tests)
}
