//! What the rules on source text share: comparing the lists of tests, markers or stubs that two
//! versions have, in linear time, and naming the difference in a finding.

use std::hash::Hash;
use std::sync::Arc;

use smart_default::SmartDefault;

use crate::diff::pair_off;

/// Both lists, with what they share counted once.
pub(super) fn union<T, K: Hash + Eq>(
    mut ours: Vec<T>,
    mut theirs: Vec<T>,
    key: impl Fn(&T) -> K,
) -> Vec<T> {
    let shared = pair_off(&mut ours, &mut theirs, key);
    let shared = shared.into_iter().map(|(item, _)| item);
    shared.chain(ours).chain(theirs).collect()
}

/// A value that was found in the file at `path`.
#[derive(Debug)]
pub(super) struct Located<T> {
    pub path: Arc<str>,
    pub value: T,
}

/// Gives each of `values` the same `path`, which is stored once.
pub(super) fn in_file<T>(
    path: &str,
    values: impl IntoIterator<Item = T>,
) -> impl Iterator<Item = Located<T>> {
    let path = Arc::<str>::from(path);
    values.into_iter().map(move |value| Located {
        path: path.clone(),
        value,
    })
}

/// The values of one kind that a claim's files lost and gained.
#[derive(Debug, SmartDefault)]
pub(super) struct Tally<T> {
    pub removed: Vec<Located<T>>,
    pub added: Vec<Located<T>>,
}

impl<T: Clone + Hash + Eq> Tally<T> {
    /// Records how the values of the file at `path` changed.
    pub fn add(&mut self, path: &str, mut before: Vec<T>, mut after: Vec<T>) {
        pair_off(&mut before, &mut after, T::clone);
        self.removed.extend(in_file(path, before));
        self.added.extend(in_file(path, after));
    }

    /// The removed and the added values, less those that only moved, as their `key` tells.
    pub fn net(&self, key: impl Fn(&T) -> &str) -> (Vec<&Located<T>>, Vec<&Located<T>>) {
        let mut removed: Vec<_> = self.removed.iter().collect();
        let mut added: Vec<_> = self.added.iter().collect();
        pair_off(&mut removed, &mut added, |&it| key(&it.value));
        (removed, added)
    }
}

/// Lists the first few names and counts the rest, as in "a, b, c, d, e and 4 more".
pub(super) fn list_some(names: impl ExactSizeIterator<Item = String>) -> String {
    const SHOWN: usize = 5;
    let more = names.len().saturating_sub(SHOWN);
    let shown = names.take(SHOWN).collect::<Vec<_>>().join(", ");
    if more == 0 {
        shown
    } else {
        format!("{shown} and {more} more")
    }
}
