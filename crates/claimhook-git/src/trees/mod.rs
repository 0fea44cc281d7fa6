//! Finds paths in trees, and reads the files there. The modules below compare and merge trees.

pub(crate) mod diff;
pub(crate) mod merge;
pub(crate) mod same_work;

use claimhook_core::change::{EntryKind, TreeEntry};
use gix::objs::tree::{EntryKind as GixEntryKind, EntryMode};
use gix::objs::{Data, Find, Kind as ObjectKind, TreeRefIter};

use crate::error::{Error, Result};
use crate::id::{Id, parse_id};
use crate::repo::Repo;

/// A file or directory as its tree lists it, without its name.
#[derive(Clone, Copy)]
pub(crate) struct TreeNode {
    pub(crate) mode: EntryMode,
    pub(crate) id: Id,
}

/// Lets gix's diff and tree editor read trees from a [`Repo`].
pub(crate) struct TreeFinder<'a>(pub(crate) &'a Repo);

impl Find for TreeFinder<'_> {
    fn try_find<'a>(
        &self,
        id: &gix::oid,
        buffer: &'a mut Vec<u8>,
    ) -> gix::Result<Option<Data<'a>>> {
        let Self(repo) = self;
        *buffer = repo
            .read_metadata(id.to_owned(), ObjectKind::Tree)
            .map_err(gix::Error::from_error)?;
        Ok(Some(Data::new(buffer, ObjectKind::Tree, repo.hash)))
    }
}

impl Repo {
    /// The content of a file or symlink. There is no limit, so look at the entry's size first.
    pub fn blob(&self, entry: &TreeEntry) -> Result<Vec<u8>> {
        self.read_object(parse_id(&entry.id)?)
    }

    /// What is at `path` in `tree`, unless that is nothing or a directory.
    pub fn entry(&self, tree: Id, path: &[u8]) -> Result<Option<TreeEntry>> {
        self.find_node(tree, path)?
            .map_or(Ok(None), |node| self.entry_of(node))
    }

    /// What is at `path` in `commit`, unless that is nothing or a directory.
    pub fn entry_in(&self, commit: Id, path: &[u8]) -> Result<Option<TreeEntry>> {
        self.entry(self.tree_of(commit)?, path)
    }

    /// What is at `path` in `commit`, if that is a regular file.
    pub fn file_entry(&self, commit: Id, path: &str) -> Result<Option<TreeEntry>> {
        let entry = self.entry_in(commit, path.as_bytes())?;
        Ok(entry.filter(TreeEntry::is_file))
    }

    /// The id of whatever is at `path` in `tree`.
    pub fn id_at(&self, tree: Id, path: &[u8]) -> Result<Option<Id>> {
        Ok(self.find_node(tree, path)?.map(|node| node.id))
    }

    /// The id of what is at `path` in the accepted `tree`, if that is a regular file.
    pub(crate) fn file_id(&self, tree: Id, path: &[u8]) -> Result<Option<Id>> {
        let found = self.find_node_by(Repo::read_accepted, tree, path)?;
        Ok(found.filter(|node| node.mode.is_blob()).map(|node| node.id))
    }

    /// The names in the directory `path` of `tree`, which is the top one if `path` is empty. There are
    /// none if that is no directory.
    pub fn names_in(&self, tree: Id, path: &[u8]) -> Result<Vec<Vec<u8>>> {
        let directory = match self.find_node(tree, path)? {
            Some(node) if node.mode.is_tree() => node.id,
            _ if path.is_empty() => tree,
            _ => return Ok(Vec::new()),
        };
        let data = self.read_metadata(directory, ObjectKind::Tree)?;
        let names =
            TreeRefIter::from_bytes(&data, self.hash).map(|entry| Ok(entry?.filename.to_vec()));
        names
            .collect::<gix::Result<_>>()
            .map_err(|cause| Error::unreadable(directory, cause))
    }

    /// `node` with its kind and size, or `None` for a directory.
    pub(crate) fn entry_of(&self, node: TreeNode) -> Result<Option<TreeEntry>> {
        let kind = match node.mode.kind() {
            GixEntryKind::Tree => return Ok(None),
            GixEntryKind::Blob => EntryKind::File,
            GixEntryKind::BlobExecutable => EntryKind::Executable,
            GixEntryKind::Link => EntryKind::Symlink,
            GixEntryKind::Commit => EntryKind::Submodule,
        };
        let bytes = match kind {
            EntryKind::Submodule => 0,
            _ => self.header(node.id)?.size,
        };
        let id = node.id.to_string();
        Ok(Some(TreeEntry { kind, id, bytes }))
    }

    /// Walks from `tree` down to `path`.
    fn find_node(&self, tree: Id, path: &[u8]) -> Result<Option<TreeNode>> {
        self.find_node_by(Repo::read_metadata, tree, path)
    }

    /// The same, with `read` for the content of each tree.
    fn find_node_by(
        &self,
        read: fn(&Repo, Id, ObjectKind) -> Result<Vec<u8>>,
        tree: Id,
        path: &[u8],
    ) -> Result<Option<TreeNode>> {
        let mut node = TreeNode {
            mode: GixEntryKind::Tree.into(),
            id: tree,
        };
        for name in path.split(|&byte| byte == b'/') {
            if !node.mode.is_tree() {
                return Ok(None);
            }
            let data = read(self, node.id, ObjectKind::Tree)?;
            match find_child(node.id, &data, name)? {
                Some(child) => node = child,
                None => return Ok(None),
            }
        }
        Ok(Some(node))
    }

    /// The content of the file `path` in `commit`; empty if there is none.
    pub fn file_in(&self, commit: Id, path: &str) -> Result<Vec<u8>> {
        self.file_entry(commit, path)?
            .map_or(Ok(Vec::new()), |entry| self.blob(&entry))
    }
}

/// The entry `name` of `tree`, whose content is `data`.
fn find_child(tree: Id, data: &[u8], name: &[u8]) -> Result<Option<TreeNode>> {
    for entry in TreeRefIter::from_bytes(data, tree.kind()) {
        let entry = entry.map_err(|cause| Error::unreadable(tree, cause))?;
        if entry.filename == name {
            let (mode, id) = (entry.mode, entry.oid.to_owned());
            return Ok(Some(TreeNode { mode, id }));
        }
    }
    Ok(None)
}
