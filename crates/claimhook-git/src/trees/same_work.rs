//! Answers "is this the same work again?" by content, whatever commits the work came in.
//!
//! A squash, a rebase and a cherry-pick all give work a new commit. [`Repo::has_change`] tells
//! whether a tree has all of some work, and [`Repo::pick`] makes the tree that has just that work
//! more. Where the earlier work is not known, [`Repo::most_alike`] finds the commits worth trying.

use std::cmp::Reverse;
use std::collections::HashSet;

use bstr::ByteSlice;
use claimhook_core::change::{Change, TreeEntry};
use claimhook_core::claim::is_claim_path;
use similar::{Algorithm, DiffOp, capture_diff_slices};

use super::merge::MergeRules;
use crate::error::Result;
use crate::id::Id;
use crate::repo::{Merge, Repo};

/// The largest file whose lines are compared here. A larger one is left to git's merge.
const MAX_COMPARED_BYTES: u64 = 256 << 10;

/// On how many of its paths a change is compared with each commit that may have made it.
const SAMPLE_PATHS: usize = 8;

/// A change from one tree to another.
#[derive(Debug, Clone, Copy)]
pub struct TreeChange {
    /// The tree that it starts from.
    pub before: Id,
    /// The tree that it results in.
    pub after: Id,
}

/// What one file tells about whether a tree has the change to that file.
#[derive(Debug, PartialEq, Eq)]
enum Presence {
    Present,
    Absent,
    /// Only a merge can tell, since it also follows renames.
    Unknown,
}

impl Repo {
    /// What the commit `end` changes beyond the merge of `bases`.
    pub fn change_of(&self, bases: &[Id], end: Id, rules: &MergeRules<'_>) -> Result<TreeChange> {
        Ok(TreeChange {
            before: self.merge_all(bases, rules)?.tree,
            after: self.tree_of(end)?,
        })
    }

    /// Makes `work` again on the tree `onto`, as a cherry-pick does.
    pub fn pick(&self, work: TreeChange, onto: Id, rules: &MergeRules<'_>) -> Result<Merge> {
        self.merge_trees(work.before, onto, work.after, rules)
    }

    /// Those of `commits` that may have made `changes`, which result in `tree`. The likeliest is first.
    pub fn most_alike(&self, commits: &[Id], changes: &[Change], tree: Id) -> Result<Vec<Id>> {
        let step = changes.len().div_ceil(SAMPLE_PATHS).max(1);
        let mut scored = Vec::new();
        for &id in commits {
            let own_tree = self.tree_of(id)?;
            let (mut equal, mut changed) = (0, 0);
            for change in changes.iter().step_by(step) {
                let entry = self.entry(own_tree, &change.path)?;
                equal += usize::from(entry == change.new);
                changed += usize::from(entry != change.old && !is_claim_path(&change.path));
            }
            if equal + changed > 0 {
                scored.push((Reverse((own_tree == tree, equal, changed)), id));
            }
        }
        scored.sort_by_key(|&(score, _)| score);
        Ok(scored.into_iter().map(|(_, id)| id).collect())
    }

    /// Whether `tree` has all of `work`: each line, binary file, mode and deletion, but for the paths
    /// that are `ignored`. The tree may have other changes too, even on neighbouring lines.
    pub fn has_change(
        &self,
        tree: Id,
        work: TreeChange,
        checklist: &str,
        ignored: impl Fn(&[u8]) -> bool,
    ) -> Result<bool> {
        if tree == work.after {
            return Ok(true);
        }
        let (mut present, mut needs_merge) = (HashSet::new(), false);
        for change in self.changes(work.before, work.after)? {
            if ignored(&change.path) {
                continue;
            }
            match self.presence(&change, self.entry(tree, &change.path)?)? {
                Presence::Absent => return Ok(false),
                Presence::Present => drop(present.insert(change.path)),
                Presence::Unknown => needs_merge = true,
            }
        }
        if !needs_merge {
            return Ok(true);
        }
        // A union keeps a line that the work removes, and would hide that it is still there.
        let picked = self.pick(work, tree, &MergeRules::new(checklist, Vec::new()))?;
        let missing = self.changes(tree, picked.tree)?;
        let mut paths = (missing.iter().map(|change| &change.path)).chain(&picked.conflicts);
        Ok(paths.all(|path| ignored(path) || present.contains(path)))
    }

    /// Whether `change` has been made to a file that is now `found`.
    fn presence(&self, change: &Change, found: Option<TreeEntry>) -> Result<Presence> {
        let (new, found) = match (&change.new, found) {
            (_, found) if found == change.old => return Ok(Presence::Absent),
            (None, Some(_)) => return Ok(Presence::Absent),
            (_, None) => return Ok(Presence::Unknown),
            (Some(new), Some(found)) => (new, found),
        };
        let old = change.old.as_ref();
        if found.kind != new.kind && old.is_none_or(|old| old.kind != new.kind) {
            return Ok(Presence::Absent);
        }
        if found.id == new.id || old.is_some_and(|old| old.id == new.id) {
            return Ok(Presence::Present);
        }
        let can_compare = |entry: &TreeEntry| entry.is_file() && entry.bytes <= MAX_COMPARED_BYTES;
        if ![new, &found].into_iter().chain(old).all(can_compare) {
            return Ok(Presence::Unknown);
        }
        let old = old.map_or(Ok(Vec::new()), |old| self.blob(old))?;
        Ok(presence_of_edit(
            &old,
            &self.blob(new)?,
            &self.blob(&found)?,
        ))
    }
}

/// Whether the content `found` has the edit from `old` to `new`.
///
/// It does if a shortest way from `old` to `found`, in lines added and removed, leads through `new`.
/// Git's merge cannot tell that where `found` has another edit right beside this one.
fn presence_of_edit(old: &[u8], new: &[u8], found: &[u8]) -> Presence {
    if [old, new, found].iter().any(|content| content.contains(&0)) {
        return Presence::Absent;
    }
    let [old, new, found] =
        [old, new, found].map(|text| Vec::from_iter(text.lines_with_terminator()));
    let (in_old, in_found): (HashSet<_>, HashSet<_>) =
        (old.iter().collect(), found.iter().collect());
    let added = Vec::from_iter(new.iter().filter(|line| !in_old.contains(line)));
    if added.iter().any(|line| !in_found.contains(line)) {
        return Presence::Absent;
    }
    // With no new line to go by, a line that someone else replaced would pass for one that was removed.
    if !added.is_empty() && distance(&old, &new) + distance(&new, &found) == distance(&old, &found)
    {
        Presence::Present
    } else {
        Presence::Unknown
    }
}

/// How many lines must be added and removed to make `new` of `old`.
fn distance(old: &[&[u8]], new: &[&[u8]]) -> usize {
    let edits = capture_diff_slices(Algorithm::Myers, old, new).into_iter();
    edits
        .filter(|edit| !matches!(edit, DiffOp::Equal { .. }))
        .map(|edit| edit.old_range().len() + edit.new_range().len())
        .sum()
}

#[cfg(test)]
mod tests {
    use super::Presence::{Absent, Present, Unknown};
    use super::*;

    #[test]
    fn an_edit_is_present_only_in_its_own_place() {
        for (old, new, found, expected) in [
            ("x", "x a", "x theirs a", Present),
            ("x v1 y", "x v2 y", "z v2 w", Present),
            ("", "a b", "a review b", Present),
            ("x y", "x y a", "a x y", Unknown),
            ("x v1", "x v2", "x v1 v2", Unknown),
            ("x v1", "x", "x v3", Unknown),
            ("x v1", "x v2", "x v3", Absent),
            ("x", "x a b", "x a", Absent),
            ("\0", "\0 a", "\0 a b", Absent),
        ] {
            let [old, new, found] = [old, new, found].map(|words| {
                let lines = words.split_whitespace().map(|word| format!("{word}\n"));
                lines.collect::<String>()
            });
            let presence = presence_of_edit(old.as_bytes(), new.as_bytes(), found.as_bytes());
            assert_eq!(presence, expected, "{old:?} to {new:?} in {found:?}");
        }
    }
}
