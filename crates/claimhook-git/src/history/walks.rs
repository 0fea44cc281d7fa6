//! A walk through history that starts no git, and its two uses.
//!
//! The first lists the commits between two nearby points. One landing asks several such questions,
//! and git would read each commit from disk for each. A long walk is left to git, which may have a commit graph.
//!
//! The second proves which of the listed commits the excluded ones reach. `git rev-list A ^B` stops
//! walking from B soon after the dates say that nothing more can be found. So it never omits a commit, but
//! after a wrong clock it lists some that B does reach. Here dates only set the order of the walk.

use std::cmp::Reverse;
use std::collections::hash_map::Entry;
use std::collections::{BinaryHeap, HashMap, HashSet};

use gix::objs::{CommitRefIter, Kind as ObjectKind};

use crate::error::{Error, Result};
use crate::id::Id;
use crate::repo::Repo;

/// The most commits that a short walk reads.
const MAX_COMMITS: usize = 2000;

impl Repo {
    /// What `git rev-list --parents TIPS --not EXCLUDED` lists: after a wrong clock, that can be too
    /// much. `None` if the walk is long, or meets anything but a commit that can be read.
    pub(crate) fn short_walk(&self, tips: &[Id], excluded: &[Id]) -> Option<Vec<(Id, Vec<Id>)>> {
        if tips.len() + excluded.len() > MAX_COMMITS {
            return None;
        }
        let mut walk = Walk::new(self, &|marks| !marks.is_excluded);
        walk.mark(excluded, &Marks::EXCLUDED).ok()?;
        walk.mark(tips, &Marks::numbered(0)).ok()?;
        let mut listed = Vec::new();
        while let Some(commit) = walk.step().ok()? {
            if walk.seen.len() > MAX_COMMITS {
                return None;
            }
            listed.push(commit);
        }
        listed.retain(|(id, _)| !walk.is_excluded(*id));
        (!walk.has_missed_a_commit).then_some(listed)
    }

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
        // Nothing lies behind a listed root commit.
        let has_root = listed.iter().any(|(_, parents)| parents.is_empty());
        let may_lead_to_listed =
            |marks: &Marks| marks.is_excluded && (has_root || marks.count() < boundary.len());
        let mut walk = Walk::new(self, &may_lead_to_listed);
        for (number, &id) in boundary.iter().enumerate() {
            walk.mark(&[id], &Marks::numbered(number))?;
        }
        walk.mark(excluded, &Marks::EXCLUDED)?;
        while walk.step()?.is_some() {}
        Ok(ids().filter(|&id| !walk.is_excluded(id)).collect())
    }
}

/// Which of a walk's starting points are known to reach a commit.
#[derive(Clone, Default)]
struct Marks {
    is_excluded: bool,
    /// One bit for each starting point that is not excluded.
    bits: Vec<u64>,
}

impl Marks {
    const EXCLUDED: Self = Self {
        is_excluded: true,
        bits: Vec::new(),
    };

    /// The mark of the starting point with this `number`.
    fn numbered(number: usize) -> Self {
        let mut bits = vec![0; number / 64];
        bits.push(1 << (number % 64));
        Self {
            is_excluded: false,
            bits,
        }
    }

    /// Adds `other`, and tells whether any of it was new.
    fn add(&mut self, other: &Self) -> bool {
        let before = (self.is_excluded, self.count());
        self.is_excluded |= other.is_excluded;
        self.bits.resize(self.bits.len().max(other.bits.len()), 0);
        for (own, other) in self.bits.iter_mut().zip(&other.bits) {
            *own |= other;
        }
        before != (self.is_excluded, self.count())
    }

    /// How many numbered starting points reach the commit.
    fn count(&self) -> usize {
        self.bits.iter().map(|it| it.count_ones() as usize).sum()
    }
}

/// A commit that the walk has come to.
struct SeenCommit {
    /// The committer's time, or 0. It sets the order of a walk, but never its outcome.
    time: i64,
    parents: Vec<Id>,
    marks: Marks,
    is_queued: bool,
}

impl SeenCommit {
    fn read(repo: &Repo, id: Id) -> Result<Self> {
        let data = repo.read_metadata(id, ObjectKind::Commit)?;
        let fields = CommitRefIter::from_bytes(&data, repo.hash);
        Ok(Self {
            parents: fields.parent_ids().collect(),
            time: fields.committer().map_or(0, |it| it.seconds()),
            marks: Marks::default(),
            is_queued: false,
        })
    }
}

/// Hands marks down from commits to their parents, newest first.
struct Walk<'a> {
    repo: &'a Repo,
    /// Whether a commit with these marks can still change the outcome.
    matters: &'a dyn Fn(&Marks) -> bool,
    seen: HashMap<Id, SeenCommit>,
    /// The commits with marks that their parents may lack, by time and then by arrival.
    queue: BinaryHeap<(i64, Reverse<usize>, Id)>,
    /// Those of them that matter. The walk ends when there are none.
    undecided: HashSet<Id>,
    /// Whether a commit was missing, as where the history of a shallow repository ends.
    has_missed_a_commit: bool,
}

impl<'a> Walk<'a> {
    fn new(repo: &'a Repo, matters: &'a dyn Fn(&Marks) -> bool) -> Self {
        Self {
            repo,
            matters,
            seen: HashMap::new(),
            queue: BinaryHeap::new(),
            undecided: HashSet::new(),
            has_missed_a_commit: false,
        }
    }

    /// Hands down the marks of the next commit, and returns that commit with its parents.
    fn step(&mut self) -> Result<Option<(Id, Vec<Id>)>> {
        let next = self.queue.pop().filter(|_| !self.undecided.is_empty());
        let Some((id, commit)) = next.and_then(|(.., id)| Some(id).zip(self.seen.get_mut(&id)))
        else {
            return Ok(None);
        };
        self.undecided.remove(&id);
        commit.is_queued = false;
        let (parents, marks) = (commit.parents.clone(), commit.marks.clone());
        self.mark(&parents, &marks)?;
        Ok(Some((id, parents)))
    }

    /// Gives `marks` to each of `commits`, and queues those to which any is new.
    fn mark(&mut self, commits: &[Id], marks: &Marks) -> Result<()> {
        for &id in commits {
            let arrival = self.seen.len();
            let commit = match self.seen.entry(id) {
                Entry::Occupied(entry) => entry.into_mut(),
                Entry::Vacant(entry) => match SeenCommit::read(self.repo, id) {
                    Err(Error::Missing(_)) => {
                        self.has_missed_a_commit = true;
                        continue;
                    }
                    commit => entry.insert(commit?),
                },
            };
            if !commit.marks.add(marks) {
                continue;
            }
            if !std::mem::replace(&mut commit.is_queued, true) {
                self.queue.push((commit.time, Reverse(arrival), id));
            }
            if (self.matters)(&commit.marks) {
                self.undecided.insert(id);
            } else {
                self.undecided.remove(&id);
            }
        }
        Ok(())
    }

    fn is_excluded(&self, id: Id) -> bool {
        self.seen.get(&id).is_some_and(|it| it.marks.is_excluded)
    }
}
