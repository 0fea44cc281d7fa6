//! Reads commits, and answers questions about their ancestry.

pub(crate) mod commits;
mod walks;

use std::collections::{HashMap, HashSet, VecDeque};

use crate::error::{Error, Result};
use crate::id::{Id, parse_id};
use crate::repo::Repo;

impl Repo {
    /// The parents of each commit between `old` and `tip`, if this push brought all those commits
    /// and there are at most `limit`.
    ///
    /// That is the usual push, and the answer takes no process and no look at any other ref.
    pub fn pushed_on_top(
        &self,
        tip: Id,
        old: Id,
        limit: usize,
    ) -> Result<Option<HashMap<Id, Vec<Id>>>> {
        let mut parents_of = HashMap::new();
        let mut stack = vec![tip];
        while let Some(id) = stack.pop() {
            if id == old || parents_of.contains_key(&id) {
                continue;
            }
            if parents_of.len() == limit || !self.is_only_pushed(id) {
                return Ok(None);
            }
            let parents = self.commit(id)?.parents;
            stack.extend(&parents);
            parents_of.insert(id, parents);
        }
        Ok(Some(parents_of))
    }

    /// The commits that `tips` reach and `excluded` do not, whatever their dates.
    pub fn commits_between(&self, tips: &[Id], excluded: &[Id]) -> Result<Vec<Id>> {
        // No stored commit reaches a pushed one. Reading those here also keeps a huge one from git.
        let is_excluded_stored = excluded.iter().all(|&id| self.has(id));
        let mut seen: HashSet<Id> = excluded.iter().copied().collect();
        let (mut found, mut undecided, mut stack) = (Vec::new(), Vec::new(), tips.to_vec());
        while let Some(id) = stack.pop() {
            if !seen.insert(id) {
                continue;
            }
            if is_excluded_stored && self.is_only_pushed(id) {
                stack.extend(self.commit(id)?.parents);
                found.push(id);
            } else {
                undecided.push(id);
            }
        }
        if !undecided.is_empty() {
            let listed = match self.short_walk(&undecided, excluded) {
                Some(listed) => listed,
                None => self.list_commits_with_git(&undecided, excluded)?,
            };
            found.extend(self.drop_reached(&listed, excluded)?);
        }
        Ok(found)
    }

    /// What `git rev-list` finds between `excluded` and `tips`. Each commit comes with its parents.
    fn list_commits_with_git(&self, tips: &[Id], excluded: &[Id]) -> Result<Vec<(Id, Vec<Id>)>> {
        let listed = self
            .git_reading(["rev-list", "--parents", "--stdin"])
            .input(revision_lines(tips, excluded))
            .text()?;
        listed.lines().map(parse_with_parents).collect()
    }

    /// The commits that `tip` reaches and `other` does not, if a short walk finds them.
    fn nearby_difference(&self, tip: Id, other: Id) -> Result<Option<Vec<Id>>> {
        self.short_walk(&[tip], &[other])
            .map(|listed| self.drop_reached(&listed, &[other]))
            .transpose()
    }

    /// Whether `commit` is `ancestor` or descends from it.
    pub fn is_ancestor(&self, ancestor: Id, commit: Id) -> Result<bool> {
        if ancestor == commit {
            return Ok(true);
        }
        if let Some(unreached) = self.nearby_difference(ancestor, commit)? {
            return Ok(unreached.is_empty());
        }
        let answer = self
            .git_reading(["merge-base", "--is-ancestor"])
            .args([ancestor.to_string(), commit.to_string()])
            .answer()?;
        Ok(answer.is_some())
    }

    /// The best common ancestor of two commits, if they have one.
    pub fn merge_base(&self, a: Id, b: Id) -> Result<Option<Id>> {
        if let Some(own) = self.nearby_difference(b, a)? {
            // Every common ancestor lies behind a parent of the commits that only `b` has.
            let mut shared = HashSet::from([b]);
            for &id in &own {
                shared.extend(self.commit(id)?.parents);
            }
            for id in &own {
                shared.remove(id);
            }
            if shared.len() <= 1 {
                return Ok(shared.into_iter().next());
            }
        }
        let base = self
            .git_reading(["merge-base", &a.to_string(), &b.to_string()])
            .answer()?;
        base.as_deref().map(parse_id).transpose()
    }

    /// `commits` without those that another of them reaches, in the same order.
    pub fn independent(&self, tips: &[Id]) -> Result<Vec<Id>> {
        if tips.len() < 2 {
            return Ok(tips.to_vec());
        }
        if let &[first, second] = tips
            && let Some(only_second) = self.nearby_difference(second, first)?
            && let Some(only_first) = self.nearby_difference(first, second)?
        {
            return Ok(match (only_first.is_empty(), only_second.is_empty()) {
                (_, true) => vec![first],
                (true, false) => vec![second],
                (false, false) => vec![first, second],
            });
        }
        let listed = self
            .git_reading(["merge-base", "--independent"])
            .args(tips.iter().map(Id::to_string))
            .text()?;
        let mut remaining: HashSet<Id> = listed.lines().map(parse_id).collect::<Result<_>>()?;
        let independent = tips.iter().filter(|id| remaining.remove(*id));
        Ok(independent.copied().collect())
    }

    /// Whether one of the `depth` nearest commits from `tips` back has `blob` at `path`.
    pub fn once_held(&self, tips: &[Id], path: &[u8], blob: Id, depth: usize) -> Result<bool> {
        let mut queue: VecDeque<Id> = tips.iter().copied().collect();
        let mut seen = HashSet::new();
        while let Some(id) = queue.pop_front().filter(|_| seen.len() < depth) {
            if !seen.insert(id) {
                continue;
            }
            match self.commit(id) {
                Ok(commit) if self.id_at(commit.tree, path)? == Some(blob) => return Ok(true),
                Ok(commit) => queue.extend(commit.parents),
                // The history of a shallow repository ends here.
                Err(Error::Missing(_)) => {}
                Err(error) => return Err(error),
            }
        }
        Ok(false)
    }

    /// Whether a merge is among the commits that `new` reaches and `old` does not.
    pub fn has_merge(&self, old: Id, new: Id) -> Result<bool> {
        for id in self.commits_between(&[new], &[old])? {
            if self.commit(id)?.parents.len() > 1 {
                return Ok(true);
            }
        }
        Ok(false)
    }
}

/// Reads a line of `git rev-list --parents`.
fn parse_with_parents(line: &str) -> Result<(Id, Vec<Id>)> {
    let mut ids = line.split(' ').map(parse_id);
    let id = ids.next().unwrap_or_else(|| parse_id(line))?;
    Ok((id, ids.collect::<Result<_>>()?))
}

/// A range of commits as `git rev-list --stdin` and `git pack-objects --revs` read it.
pub(crate) fn revision_lines(tips: &[Id], excluded: &[Id]) -> String {
    tips.iter()
        .map(|id| format!("{id}\n"))
        .chain(excluded.iter().map(|id| format!("^{id}\n")))
        .collect()
}
