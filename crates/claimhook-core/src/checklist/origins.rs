//! Follows each item back to an earlier version of the checklist, in which it may have another key.

use super::item::ItemState;
use super::list::Checklist;
use super::pairing::Pairing;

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
        let pairing = Pairing::of(&earlier, self)
            .with_moved_done()
            .with_moved_ticks();
        let origin_at = |index: usize| ItemOrigin {
            key: earlier.items[index].key.clone(),
            state: earlier.items[index].state,
        };
        pairing
            .origin
            .iter()
            .map(|index| index.map(origin_at))
            .collect()
    }
}
