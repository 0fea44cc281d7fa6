//! Reads a branch's past: its commits, back to about where its checklist was created, and the
//! checklist as it stood in each.
//!
//! Most commits change only the markers in the boxes. Such a version shares the items of one that
//! is already parsed, and so costs no parsing.

use std::cell::RefCell;
use std::collections::{BinaryHeap, HashMap, HashSet};
use std::rc::Rc;

use claimhook_core::bookkeeping::CAUSE_TRAILER;
use claimhook_core::checklist::{Checklist, Item, ItemState};
use claimhook_core::error::Result;
use claimhook_git::{CommitDetails, Id, Repo, browse};
use jiff::Timestamp;

/// After how many commits a walk checks again that the checklist exists, and ends if it does not.
///
/// A checklist can be far younger than its repository, but the check costs more than a commit.
const CHECKLIST_PROBE_INTERVAL: usize = 256;

/// The commits that one tip reaches. Each is read when it is first asked for, and only once.
pub(crate) struct CommitHistory<'a> {
    pub repo: &'a Repo,
    pub checklist_path: &'a str,
    pub tip: Id,
    cache: RefCell<HashMap<Id, Option<Rc<CommitDetails>>>>,
}

impl<'a> CommitHistory<'a> {
    /// The history of `tip`, which is null for a branch with no commits.
    pub fn new(repo: &'a Repo, checklist_path: &'a str, tip: Id) -> Self {
        Self {
            repo,
            checklist_path,
            tip,
            cache: RefCell::default(),
        }
    }

    /// The commit `id`, or `None` if `id` is null or lies beyond the end of a shallow clone.
    pub fn commit(&self, id: Id) -> Result<Option<Rc<CommitDetails>>> {
        if id.is_null() {
            return Ok(None);
        }
        if let Some(known) = self.cache.borrow().get(&id) {
            return Ok(known.clone());
        }
        let commit = match self.repo.commit_details(id) {
            Ok(commit) => Some(Rc::new(commit)),
            Err(claimhook_git::Error::Missing(_)) => None,
            Err(error) => return Err(error.into()),
        };
        self.cache.borrow_mut().insert(id, commit.clone());
        Ok(commit)
    }

    /// The first parent of `commit`, if it has one that is in this repository.
    pub(crate) fn first_parent(&self, commit: &CommitDetails) -> Result<Option<Rc<CommitDetails>>> {
        match commit.parents.first() {
            Some(&parent) => self.commit(parent),
            None => Ok(None),
        }
    }

    /// The tip and its chain of first parents, newest first.
    ///
    /// With `since`, the chain ends with the first commit that was made at that time or before.
    pub(crate) fn first_parent_chain(
        &self,
        since: Option<Timestamp>,
    ) -> Result<Vec<Rc<CommitDetails>>> {
        let mut chain = Vec::new();
        let mut next = self.commit(self.tip)?;
        while let Some(commit) = next {
            let is_last = since.is_some_and(|since| commit.time <= since.as_second())
                || self.is_known_to_predate_checklist(&commit, chain.len() + 1)?;
            next = if is_last {
                None
            } else {
                self.first_parent(&commit)?
            };
            chain.push(commit);
        }
        Ok(chain)
    }

    /// Every commit, those of merged branches too, newest first. Each is read as the walk nears it.
    pub fn walk(&self) -> impl Iterator<Item = Result<Rc<CommitDetails>>> {
        let mut newest_first = BinaryHeap::from([(0, self.tip)]);
        let mut seen = HashSet::new();
        let mut next_in_chain = Some(self.tip);
        let mut depth = 0;
        let mut next = move || {
            let Some((_, id)) = newest_first.pop() else {
                return Ok(None);
            };
            // Only the tip can be absent, since a parent is queued once it has been read.
            let Some(commit) = self.commit(id)? else {
                return Ok(None);
            };
            if next_in_chain == Some(id) {
                next_in_chain = commit.parents.first().copied();
                depth += 1;
                if self.is_known_to_predate_checklist(&commit, depth)? {
                    return Ok(None);
                }
            }
            for &parent in commit.parents.iter().filter(|&&parent| seen.insert(parent)) {
                newest_first.extend(self.commit(parent)?.map(|parent| (parent.time, parent.id)));
            }
            Ok(Some(commit))
        };
        std::iter::from_fn(move || next().transpose())
    }

    /// Whether a check is due at `depth` in the first-parent chain, and finds no checklist.
    fn is_known_to_predate_checklist(&self, commit: &CommitDetails, depth: usize) -> Result<bool> {
        if !depth.is_multiple_of(CHECKLIST_PROBE_INTERVAL) {
            return Ok(false);
        }
        let checklist = self
            .repo
            .id_at(commit.tree, self.checklist_path.as_bytes())?;
        Ok(checklist.is_none())
    }
}

/// When `commit` was made, by its committer's word.
pub(crate) fn commit_time(commit: &CommitDetails) -> Timestamp {
    Timestamp::from_second(commit.time).unwrap_or_default()
}

/// Why each attempt failed, as written in a commit that the runner made to skip an item.
pub(crate) fn cause_trailers(commit: &CommitDetails) -> impl Iterator<Item = &str> {
    commit
        .trailers(CAUSE_TRAILER)
        .filter(|cause| !cause.is_empty())
}

/// The checklist in one commit. Cloning it is cheap.
#[derive(Clone)]
pub(crate) struct ChecklistVersion {
    /// Has this version's items, but perhaps another version's markers.
    parsed: Rc<Checklist>,
    /// The state of each item in this version.
    states: Rc<[ItemState]>,
}

/// An item whose state differs between two versions.
pub(crate) struct ItemTransition<'a> {
    pub item: &'a Item,
    /// The earlier state; `None` for a new item.
    pub from: Option<ItemState>,
    pub to: ItemState,
}

impl ItemTransition<'_> {
    /// Whether a skipped item became pending again.
    pub(crate) fn is_requeue(&self) -> bool {
        self.from == Some(ItemState::Skipped) && self.to == ItemState::Pending
    }
}

impl ChecklistVersion {
    /// A version with no items.
    pub fn empty() -> Self {
        Self::new(Rc::new(Checklist::parse(b"")))
    }

    /// The version that `checklist` was parsed from.
    pub fn new(checklist: Rc<Checklist>) -> Self {
        Self {
            states: checklist.items().iter().map(|item| item.state).collect(),
            parsed: checklist,
        }
    }

    /// Each item with its state in this version. The item's own `state` may be another version's.
    pub fn items(&self) -> impl Iterator<Item = (&Item, ItemState)> {
        self.parsed.items().iter().zip(self.states.iter().copied())
    }

    /// How many items there are.
    pub fn total(&self) -> usize {
        self.states.len()
    }

    /// How many items are in `state`.
    pub fn count(&self, state: ItemState) -> usize {
        self.states.iter().filter(|&&own| own == state).count()
    }

    /// Whether the two versions are known to differ in their markers alone.
    pub(crate) fn shares_items_with(&self, other: &Self) -> bool {
        Rc::ptr_eq(&self.parsed, &other.parsed)
    }

    /// The items that are new since `before`, or whose state has changed.
    pub(crate) fn transitions_from(&self, before: &Self) -> Vec<ItemTransition<'_>> {
        let earlier_states: Vec<Option<ItemState>> = if self.shares_items_with(before) {
            before.states.iter().copied().map(Some).collect()
        } else {
            let by_key: HashMap<&str, ItemState> = before
                .items()
                .map(|(item, state)| (item.key.as_str(), state))
                .collect();
            self.items()
                .map(|(item, _)| by_key.get(item.key.as_str()).copied())
                .collect()
        };
        self.items()
            .zip(earlier_states)
            .map(|((item, to), from)| ItemTransition { item, from, to })
            .filter(|transition| transition.from != Some(transition.to))
            .collect()
    }
}

/// Reads the versions of one checklist. It is fastest when asked for them in order.
pub(crate) struct VersionReader<'a> {
    repo: &'a Repo,
    path: &'a str,
    /// The checklist at the branch's tip, whose items many versions share.
    current: Rc<Checklist>,
    /// The version read last, since a walk asks for each version twice in a row.
    last_version: ChecklistVersion,
    /// The id of the file that `last_version` was read from.
    last_file: Option<Id>,
}

impl<'a> VersionReader<'a> {
    /// A reader of the checklist in `history`, which is `current` at the tip.
    pub fn new(history: &CommitHistory<'a>, current: &Rc<Checklist>) -> Self {
        Self {
            repo: history.repo,
            path: history.checklist_path,
            current: Rc::clone(current),
            last_version: ChecklistVersion::empty(),
            last_file: None,
        }
    }

    /// The checklist in `tree`. An absent file is a checklist with no items.
    pub fn read(&mut self, tree: Id) -> Result<ChecklistVersion> {
        let file = browse::file_id(self.repo, tree, self.path)?;
        if file != self.last_file {
            let bytes = content_of(self.repo, file)?.unwrap_or_default();
            self.last_version = self.version_in(&bytes);
            self.last_file = file;
        }
        Ok(self.last_version.clone())
    }

    /// The length in bytes of the checklist in `tree`, which no change of markers alters.
    pub fn file_length(&self, tree: Id) -> Result<u64> {
        match browse::file_id(self.repo, tree, self.path)? {
            Some(file) => Ok(browse::file_length(self.repo, file)?),
            None => Ok(0),
        }
    }

    /// Parses `bytes`, unless they differ from a known version in their markers alone.
    fn version_in(&self, bytes: &[u8]) -> ChecklistVersion {
        for known in [&self.last_version.parsed, &self.current] {
            if let Some(states) = known.states_in(bytes) {
                return ChecklistVersion {
                    parsed: Rc::clone(known),
                    states: states.into(),
                };
            }
        }
        ChecklistVersion::new(Rc::new(Checklist::parse(bytes)))
    }
}

/// The content of `file`, if there is one.
pub(crate) fn content_of(repo: &Repo, file: Option<Id>) -> Result<Option<Vec<u8>>> {
    Ok(file
        .map(|file| browse::file_content(repo, file))
        .transpose()?)
}
