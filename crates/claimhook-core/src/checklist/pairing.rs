//! Matching the items of one version of a checklist to those of another.

use std::collections::HashMap;
use std::hash::Hash;

use super::item::{Item, ItemState};
use super::list::Checklist;

/// Which old item each new item is.
pub(super) struct Pairing<'a> {
    pub old: &'a Checklist,
    pub new: &'a Checklist,
    /// For each new item, its index among the old.
    pub origin: Vec<Option<usize>>,
    /// For each old item, whether it is among the new.
    pub survives: Vec<bool>,
}

/// Whether to pair off a group that has more members in one version than in the other.
#[derive(Clone, Copy, PartialEq)]
enum UnevenGroups {
    Pair,
    Leave,
}

impl<'a> Pairing<'a> {
    /// Pairs items with the same text in the same place.
    pub fn of(old: &'a Checklist, new: &'a Checklist) -> Self {
        let unpaired = Self {
            old,
            new,
            origin: vec![None; new.items.len()],
            survives: vec![false; old.items.len()],
        };
        // When a duplicate is added or removed, the markers tell better than the order which one it
        // was. So such groups are paired by marker first, and only then in order.
        unpaired
            .pair_by(UnevenGroups::Leave, |it| Some(&it.place))
            .pair_by(UnevenGroups::Pair, |it| Some((&it.place, it.state)))
            .pair_by(UnevenGroups::Pair, |it| Some(&it.place))
    }

    /// Also pairs done items that have the same text anywhere.
    pub(crate) fn with_moved_done(self) -> Self {
        self.pair_by(UnevenGroups::Pair, wording_if_done)
    }

    /// As [`Self::with_moved_done`], and then pairs unfinished items with done ones that have the
    /// same text anywhere: they were ticked and moved.
    pub(crate) fn with_moved_ticks(self) -> Self {
        let (old, new) = (self.old, self.new);
        self.with_moved_done().pair_by_each(
            UnevenGroups::Pair,
            |i| (old.items[i].state != ItemState::Done).then_some(&old.items[i].wording),
            |i| wording_if_done(&new.items[i]),
        )
    }

    /// Also pairs all the items that have the same text anywhere, done ones first.
    pub(crate) fn with_any_moved(self) -> Self {
        self.with_moved_done()
            .pair_by(UnevenGroups::Pair, |it| Some(&it.wording))
    }

    /// Also pairs items that come from one item of a third version. `old_sources` has its index for
    /// each old item, and `new_source` gives it for a new one.
    pub(crate) fn with_same_source(
        self,
        old_sources: &[Option<usize>],
        new_source: impl Fn(usize) -> Option<usize>,
    ) -> Self {
        self.pair_by_each(UnevenGroups::Pair, |i| old_sources[i], new_source)
    }

    /// Also pairs items that have the same text anywhere, but for each new one that `is_taken`.
    pub(crate) fn with_moved_except(self, is_taken: impl Fn(usize) -> bool) -> Self {
        let (old, new) = (self.old, self.new);
        self.pair_by_each(
            UnevenGroups::Pair,
            |i| Some(&old.items[i].wording),
            |i| (!is_taken(i)).then_some(&new.items[i].wording),
        )
    }

    /// Also pairs any items that have the same text anywhere, if both versions have equally many
    /// with that text.
    pub(crate) fn with_moved(self) -> Self {
        self.pair_by(UnevenGroups::Leave, |it| Some(&it.wording))
    }

    /// Pairs, in document order, the unpaired items to which `key_of` gives the same key.
    fn pair_by<K: Hash + Eq>(
        self,
        uneven: UnevenGroups,
        key_of: impl Fn(&'a Item) -> Option<K>,
    ) -> Self {
        let (old, new) = (&self.old.items, &self.new.items);
        self.pair_by_each(uneven, |i| key_of(&old[i]), |i| key_of(&new[i]))
    }

    /// The same, with one function for the keys of each version.
    fn pair_by_each<K: Hash + Eq>(
        mut self,
        uneven: UnevenGroups,
        old_key: impl Fn(usize) -> Option<K>,
        new_key: impl Fn(usize) -> Option<K>,
    ) -> Self {
        // For each key, the indexes of the old items and of the new ones that have it.
        let mut groups = HashMap::<K, (Vec<usize>, Vec<usize>)>::new();
        for old in (0..self.survives.len()).filter(|&old| !self.survives[old]) {
            if let Some(key) = old_key(old) {
                groups.entry(key).or_default().0.push(old);
            }
        }
        for new in (0..self.origin.len()).filter(|&new| self.origin[new].is_none()) {
            if let Some((_, new_items)) = new_key(new).and_then(|key| groups.get_mut(&key)) {
                new_items.push(new);
            }
        }
        for (old_items, new_items) in groups.into_values() {
            if uneven == UnevenGroups::Pair || old_items.len() == new_items.len() {
                for (old, new) in old_items.into_iter().zip(new_items) {
                    self.origin[new] = Some(old);
                    self.survives[old] = true;
                }
            }
        }
        self
    }
}

fn wording_if_done(item: &Item) -> Option<&String> {
    (item.state == ItemState::Done).then_some(&item.wording)
}

/// What an item was in an earlier version of its list.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct ItemOrigin {
    /// The key that it had there.
    pub key: String,
    /// What its box said there.
    pub state: ItemState,
}

impl Checklist {
    /// For each item, what it was in the file `earlier`, or `None` if it is new. Items are matched
    /// as the gate's rules match them, so a done item is followed to another heading.
    pub fn origins_in(&self, earlier: &[u8]) -> Vec<Option<ItemOrigin>> {
        let earlier = self.parse_version(earlier);
        let origins = Pairing::of(&earlier, self).with_moved_ticks().origin;
        let origin_at = |index: usize| ItemOrigin {
            key: earlier.items[index].key.clone(),
            state: earlier.items[index].state,
        };
        origins.iter().map(|index| index.map(origin_at)).collect()
    }
}
