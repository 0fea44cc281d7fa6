//! [`Repo`], the way in to one repository. Each other module adds the methods for its own subject.

use std::cell::{Cell, OnceCell, RefCell};
use std::collections::HashMap;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use bstr::{BString, ByteSlice};
use gix::hash::Kind as HashKind;
use gix::objs::Kind as ObjectKind;
use tempfile::TempDir;

use crate::command::Git;
use crate::error::{Error, Result};
use crate::id::Id;
use crate::objects::dir::ObjectDir;
use crate::objects::unmapped::CatFile;

/// The most bytes of pushed packs that gix maps. More could leave no address space for the rest.
const MAX_MAPPED_PUSH_BYTES: u64 = 48 << 20;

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
    git_dir: PathBuf,
    work_tree: Option<PathBuf>,
    /// SHA-1 or SHA-256.
    pub(crate) hash: HashKind,
    /// The repository's own objects, with its alternates.
    pub(crate) stored: ObjectDir,
    /// The objects that the current push brought. gix does not find them by itself.
    pub(crate) quarantine: Vec<ObjectDir>,
    /// Whether the quarantine's packs are above [`MAX_MAPPED_PUSH_BYTES`].
    pub(crate) is_push_huge: bool,
    /// A temporary directory for new objects. It is made on first use.
    pub(crate) scratch: OnceCell<(TempDir, ObjectDir)>,
    /// Reads the packs that gix does not. It is started on first use.
    pub(crate) cat_file: RefCell<Option<CatFile>>,
    /// The small objects that were read lately, since one push looks at the same few trees dozens of
    /// times. An id names its content, so none can go stale.
    pub(crate) remembered: RefCell<HashMap<Id, (ObjectKind, Vec<u8>)>>,
    pub(crate) remembered_bytes: Cell<usize>,
    /// A landing is merged when it is planned and again when it is checked, and each time git would
    /// walk back to the merge base.
    pub(crate) last_merge: Cell<Option<([Id; 2], Merge)>>,
}

impl Repo {
    /// Opens the repository that git finds from `dir`.
    pub fn discover(dir: &Path) -> Result<Self> {
        let output = Git::new(dir, ["rev-parse", "--path-format=absolute"])
            .args(["--git-common-dir", "--is-inside-work-tree"])
            .args(["--show-object-format", "--show-cdup"])
            .bytes()?;
        let lines: Vec<&[u8]> = ByteSlice::lines(output.as_slice()).collect();
        let [git_dir, is_in_work_tree, object_format, rest @ ..] = lines.as_slice() else {
            let cause = "git rev-parse answered too little";
            return Err(Error::unreadable("the repository's layout", cause));
        };
        let path_to_top = OsStr::from_bytes(rest.first().copied().unwrap_or_default());
        let top = (*is_in_work_tree == b"true").then(|| dir.join(path_to_top).canonicalize());
        let hash = match *object_format {
            b"sha256" => HashKind::Sha256,
            _ => HashKind::Sha1,
        };
        Ok(Self {
            work_tree: (top.transpose()).map_err(Error::io("find the working tree"))?,
            ..Self::open(OsStr::from_bytes(git_dir).into(), Vec::new(), hash)?
        })
    }

    /// Opens the bare repository at the absolute path `git_dir`, with the objects that a push has
    /// brought to `dirs`. `sample` is any id of that push, and tells the kind of hash.
    ///
    /// This starts no process.
    pub fn with_pushed_objects(git_dir: PathBuf, dirs: Vec<PathBuf>, sample: Id) -> Result<Self> {
        Self::open(git_dir, dirs, sample.kind())
    }

    fn open(git_dir: PathBuf, pushed: Vec<PathBuf>, hash: HashKind) -> Result<Self> {
        let stored = ObjectDir::open(git_dir.join("objects"), hash)?;
        let open = |path| ObjectDir::open_quarantine(path, hash);
        let quarantine: Vec<_> = pushed.into_iter().map(open).collect::<Result<_>>()?;
        let pushed_bytes: u64 = quarantine.iter().map(ObjectDir::pack_bytes).sum();
        Ok(Self {
            git_dir,
            work_tree: None,
            hash,
            stored,
            quarantine,
            is_push_huge: pushed_bytes > MAX_MAPPED_PUSH_BYTES,
            scratch: OnceCell::new(),
            cat_file: RefCell::default(),
            remembered: RefCell::default(),
            remembered_bytes: Cell::new(0),
            last_merge: Cell::new(None),
        })
    }

    /// The git directory that all working trees share.
    pub fn git_dir(&self) -> &Path {
        &self.git_dir
    }

    /// The top of the working tree, if the repository was found from inside one.
    pub fn work_tree(&self) -> Option<&Path> {
        self.work_tree.as_deref()
    }

    /// Whether the repository lacks the older part of its history.
    pub fn is_shallow(&self) -> bool {
        self.git_dir().join("shallow").exists()
    }

    /// The id of all zeros, which stands for a ref that does not exist.
    pub fn null_id(&self) -> Id {
        self.hash.null()
    }

    /// The id of the tree with no entries.
    pub fn empty_tree(&self) -> Id {
        Id::empty_tree(self.hash)
    }

    /// `git ARGS` on the repository itself: what it writes stays, and it sees no quarantine.
    pub fn git<S: AsRef<OsStr>>(&self, args: impl IntoIterator<Item = S>) -> Git {
        match &self.work_tree {
            Some(top) => Git::new(top, args),
            None => Git::new(&self.git_dir, args).env("GIT_DIR", &self.git_dir),
        }
    }
}
