//! [`Repo`], the way in to one repository. Each other module adds the methods for its own subject.

use std::cell::Cell;
use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use bstr::BString;

use crate::command::{Git, RepoLayout};
use crate::error::Result;
use crate::id::Id;
use crate::objects::ObjectStore;

/// The outcome of merging commits.
#[derive(Debug, Clone)]
pub struct Merge {
    /// The merged tree. Files that conflict have their markers in it.
    pub tree: Id,
    /// The paths that conflict.
    pub conflicts: Vec<BString>,
}

/// A git repository, with the objects of the push that it is receiving, if any.
///
/// The commits, trees and blobs that its methods make are temporary, so that looking at a push
/// writes nothing to the repository. They last as long as this value, unless [`Repo::keep`] stores
/// them.
pub struct Repo {
    pub(crate) store: ObjectStore,
    /// A landing is merged when it is planned and again when it is checked, and each time git would
    /// walk back to the merge base.
    pub(crate) last_merge: Cell<Option<([Id; 2], Merge)>>,
}

impl Repo {
    /// Opens the repository that git finds from `dir`.
    pub fn discover(dir: &Path) -> Result<Self> {
        Self::open(RepoLayout::discover(dir)?, Vec::new())
    }

    /// Opens the bare repository at the absolute path `git_dir`, with the objects that a push has
    /// brought to `dirs`. `sample` is any id of that push, and tells the kind of hash.
    ///
    /// This starts no process.
    pub fn with_pushed_objects(git_dir: PathBuf, dirs: Vec<PathBuf>, sample: Id) -> Result<Self> {
        let layout = RepoLayout {
            git_dir,
            work_tree: None,
            hash: sample.kind(),
        };
        Self::open(layout, dirs)
    }

    fn open(layout: RepoLayout, quarantine: Vec<PathBuf>) -> Result<Self> {
        Ok(Self {
            store: ObjectStore::open(layout, quarantine)?,
            last_merge: Cell::new(None),
        })
    }

    /// The git directory that all working trees share.
    pub fn git_dir(&self) -> &Path {
        &self.store.layout.git_dir
    }

    /// The top of the working tree, if the repository was found from inside one.
    pub fn work_tree(&self) -> Option<&Path> {
        self.store.layout.work_tree.as_deref()
    }

    /// Whether the repository lacks the older part of its history.
    pub fn is_shallow(&self) -> bool {
        self.git_dir().join("shallow").exists()
    }

    /// The id of all zeros, which stands for a ref that does not exist.
    pub fn null_id(&self) -> Id {
        self.store.hash().null()
    }

    /// The id of the tree with no entries.
    pub fn empty_tree(&self) -> Id {
        Id::empty_tree(self.store.hash())
    }

    /// `git ARGS` on the repository itself: what it writes stays, and it sees no quarantine.
    pub fn git<S: AsRef<OsStr>>(&self, args: impl IntoIterator<Item = S>) -> Git {
        self.store.layout.git(args)
    }
}
