//! Two walks through history that start no git.
//!
//! The short walk lists the commits between two nearby points. One landing asks several such questions,
//! and git would read each commit from disk for each. A long walk is left to git, which may have a commit graph.
//!
//! The second walk proves which of the listed commits the excluded ones reach. `git rev-list A ^B` stops
//! walking from B soon after the dates say that nothing more can be found. So it never omits a commit, but
//! after a wrong clock it lists some that B does reach. Here dates only set the order of the walk.

use std::cmp::Reverse;
use std::collections::hash_map::Entry;
use std::collections::{BinaryHeap, HashMap, HashSet};

use super::commits::DatedCommit;
use crate::error::{Error, Result};
use crate::id::Id;
use crate::repo::Repo;

/// The most commits that one walk reads.
const MAX_COMMITS: usize = 2000;

impl Repo {
    /// What `git rev-list --parents TIPS --not EXCLUDED` lists: after a wrong clock, that can be too
    /// much. `None` if the walk is long, or meets anything but a commit that can be read.
    pub(crate) fn short_walk(&self, tips: &[Id], excluded: &[Id]) -> Option<Vec<(Id, Vec<Id>)>> {
        if excluded.len() > MAX_COMMITS {
            return None;
        }
        let mut walk = ShortWalk {
            repo: self,
            seen: HashMap::new(),
            queue: BinaryHeap::new(),
            wanted_in_queue: 0,
        };
        for &id in excluded {
            walk.visit(id, Side::Excluded)?;
        }
        for &id in tips {
            walk.visit(id, Side::Wanted)?;
        }
        walk.run()
    }
}

/// Whether a commit is known to lie behind an excluded one.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Side {
    Wanted,
    Excluded,
}

/// A commit that the walk has come to.
struct VisitedCommit {
    commit: DatedCommit,
    side: Side,
    is_queued: bool,
}

/// Goes from commits to their parents, newest first, until only excluded ones are left.
struct ShortWalk<'a> {
    repo: &'a Repo,
    seen: HashMap<Id, VisitedCommit>,
    /// Ordered by time, and then by arrival.
    queue: BinaryHeap<(i64, Reverse<usize>, Id)>,
    wanted_in_queue: usize,
}

impl ShortWalk<'_> {
    fn run(mut self) -> Option<Vec<(Id, Vec<Id>)>> {
        let mut listed = Vec::new();
        while self.wanted_in_queue > 0 {
            let (_, _, id) = self.queue.pop()?;
            let visited = self.seen.get_mut(&id)?;
            visited.is_queued = false;
            let (side, parents) = (visited.side, visited.commit.parents.clone());
            for &parent in &parents {
                self.visit(parent, side)?;
            }
            if side == Side::Wanted {
                self.wanted_in_queue -= 1;
                listed.push((id, parents));
            }
        }
        listed.retain(|(id, _)| self.seen[id].side == Side::Wanted);
        Some(listed)
    }

    /// Queues `id` if it is new, or newly excluded.
    fn visit(&mut self, id: Id, side: Side) -> Option<()> {
        let arrival = self.seen.len();
        let visited = match self.seen.entry(id) {
            Entry::Vacant(_) if arrival == MAX_COMMITS => return None,
            Entry::Vacant(entry) => {
                self.wanted_in_queue += usize::from(side == Side::Wanted);
                entry.insert(VisitedCommit {
                    commit: self.repo.dated_commit(id).ok()?,
                    side,
                    is_queued: false,
                })
            }
            Entry::Occupied(entry) => {
                let visited = entry.into_mut();
                if side == Side::Wanted || visited.side == Side::Excluded {
                    return Some(());
                }
                visited.side = Side::Excluded;
                self.wanted_in_queue -= usize::from(visited.is_queued);
                visited
            }
        };
        if !std::mem::replace(&mut visited.is_queued, true) {
            self.queue.push((visited.commit.time, Reverse(arrival), id));
        }
        Some(())
    }
}

impl Repo {
    /// `listed` without the commits that `excluded` reach. Each comes with its parents.
    pub(crate) fn drop_reached(
        &self,
        listed: &[(Id, Vec<Id>)],
        excluded: &[Id],
    ) -> Result<Vec<Id>> {
        let ids = || listed.iter().map(|(id, _)| *id);
        if listed.is_empty() || excluded.is_empty() {
            return Ok(ids().collect());
        }
        let is_listed: HashSet<Id> = ids().collect();
        let parents = listed
            .iter()
            .flat_map(|(_, parents)| parents.iter().copied());
        let boundary: HashSet<Id> = parents.filter(|id| !is_listed.contains(id)).collect();
        // A commit that the whole boundary reaches lies behind every listed one, and cannot lead to any.
        // Nothing lies behind a listed root commit, which is expressed by a mark that no commit gets.
        let has_root = listed.iter().any(|(_, parents)| parents.is_empty());
        let mut walk = Walk::new(self, boundary.len() + usize::from(has_root));
        for (index, &id) in boundary.iter().enumerate() {
            walk.mark(id, &Marks::of_boundary(index, walk.boundary_size))?;
        }
        for &id in excluded {
            walk.mark(id, &Marks::of_excluded(walk.boundary_size))?;
        }
        walk.run()?;
        let is_reached = |id: &Id| walk.seen.get(id).is_some_and(|seen| seen.marks.is_excluded);
        Ok(ids().filter(|id| !is_reached(id)).collect())
    }
}

/// Which of the starting points are known to reach a commit.
#[derive(Clone)]
struct Marks {
    is_excluded: bool,
    /// One bit for each commit of the boundary.
    boundary: Vec<u64>,
}

impl Marks {
    fn none(boundary_size: usize) -> Self {
        Self {
            is_excluded: false,
            boundary: vec![0; boundary_size.div_ceil(64)],
        }
    }

    fn of_excluded(boundary_size: usize) -> Self {
        Self {
            is_excluded: true,
            ..Self::none(boundary_size)
        }
    }

    fn of_boundary(index: usize, boundary_size: usize) -> Self {
        let mut marks = Self::none(boundary_size);
        marks.boundary[index / 64] |= 1 << (index % 64);
        marks
    }

    /// Adds `other`, and tells whether any of it was new.
    fn add(&mut self, other: &Self) -> bool {
        let mut is_new = other.is_excluded && !self.is_excluded;
        self.is_excluded |= other.is_excluded;
        for (own, other) in self.boundary.iter_mut().zip(&other.boundary) {
            is_new |= other & !*own != 0;
            *own |= other;
        }
        is_new
    }

    fn boundary_count(&self) -> usize {
        let counts = self.boundary.iter().map(|bits| bits.count_ones() as usize);
        counts.sum()
    }
}

/// A commit that the walk has come to.
struct SeenCommit {
    time: i64,
    parents: Vec<Id>,
    marks: Marks,
    is_queued: bool,
}

/// Hands marks down from commits to their parents, newest first.
struct Walk<'a> {
    repo: &'a Repo,
    boundary_size: usize,
    seen: HashMap<Id, SeenCommit>,
    /// The commits with marks that their parents may lack.
    queue: BinaryHeap<(i64, Id)>,
    /// Those of them that are excluded, and may still lead to a listed commit.
    undecided: HashSet<Id>,
}

impl<'a> Walk<'a> {
    fn new(repo: &'a Repo, boundary_size: usize) -> Self {
        Self {
            repo,
            boundary_size,
            seen: HashMap::new(),
            queue: BinaryHeap::new(),
            undecided: HashSet::new(),
        }
    }

    fn run(&mut self) -> Result<()> {
        while !self.undecided.is_empty()
            && let Some((_, id)) = self.queue.pop()
            && let Some(commit) = self.seen.get_mut(&id)
        {
            self.undecided.remove(&id);
            commit.is_queued = false;
            let marks = commit.marks.clone();
            for parent in commit.parents.clone() {
                self.mark(parent, &marks)?;
            }
        }
        Ok(())
    }

    fn mark(&mut self, id: Id, marks: &Marks) -> Result<()> {
        let commit = match self.seen.entry(id) {
            Entry::Occupied(entry) => entry.into_mut(),
            Entry::Vacant(entry) => match self.repo.dated_commit(id) {
                Ok(DatedCommit { time, parents }) => entry.insert(SeenCommit {
                    time,
                    parents,
                    marks: Marks::none(self.boundary_size),
                    is_queued: false,
                }),
                // The history of a shallow repository ends here.
                Err(Error::Missing(_)) => return Ok(()),
                Err(error) => return Err(error),
            },
        };
        if !commit.marks.add(marks) {
            return Ok(());
        }
        if !std::mem::replace(&mut commit.is_queued, true) {
            self.queue.push((commit.time, id));
        }
        if commit.marks.is_excluded && commit.marks.boundary_count() < self.boundary_size {
            self.undecided.insert(id);
        } else {
            self.undecided.remove(&id);
        }
        Ok(())
    }
}
