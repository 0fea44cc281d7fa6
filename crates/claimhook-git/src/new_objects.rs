//! Makes blobs, trees and commits in the store's scratch directory.
//!
//! They last only as long as the store, unless they are kept.

use bstr::ByteSlice;
use claimhook_core::change::{Change, EntryKind, TreeEntry};
use gix::objs::tree::{Editor, EntryKind as GixEntryKind};
use gix::objs::{Kind as ObjectKind, Tree, TreeRef, WriteTo};

use crate::error::{Error, Result};
use crate::id::{Id, parse_id};
use crate::objects::ObjectStore;
use crate::trees::{self, TreeFinder};

/// The name on the commits and tags that no person makes.
pub(crate) const DEFAULT_AUTHOR: &str = "claimhook";

/// Makes a copy of `tree` with `content` in the file at `path`. An executable file stays so.
pub(crate) fn tree_with_file(
    store: &ObjectStore,
    tree: Id,
    path: &str,
    content: &[u8],
) -> Result<Id> {
    let kind = trees::entry(store, tree, path.as_bytes())?
        .filter(TreeEntry::is_file)
        .map_or(EntryKind::File, |entry| entry.kind);
    let entry = TreeEntry {
        kind,
        id: write(store, ObjectKind::Blob, content)?.to_string(),
        bytes: content.len() as u64,
    };
    tree_with_entry(store, tree, path.as_bytes(), Some(&entry))
}

/// Makes a copy of `tree` with `entry` at `path`, or with nothing there if it is `None`.
pub(crate) fn tree_with_entry(
    store: &ObjectStore,
    tree: Id,
    path: &[u8],
    entry: Option<&TreeEntry>,
) -> Result<Id> {
    tree_with_entries(store, tree, [(path, entry)])
}

/// Makes a copy of `tree` in which each of `changes` has its old entry.
pub(crate) fn tree_without_changes(
    store: &ObjectStore,
    tree: Id,
    changes: &[&Change],
) -> Result<Id> {
    // Additions go first, since a file may have taken a directory's place.
    let mut changes = changes.to_vec();
    changes.sort_by_key(|change| change.old.is_some());
    let entries = changes
        .iter()
        .map(|change| (change.path.as_bytes(), change.old.as_ref()));
    tree_with_entries(store, tree, entries)
}

fn tree_with_entries<'a>(
    store: &ObjectStore,
    tree: Id,
    entries: impl IntoIterator<Item = (&'a [u8], Option<&'a TreeEntry>)>,
) -> Result<Id> {
    let data = store.read_metadata(tree, ObjectKind::Tree)?;
    let root =
        TreeRef::from_bytes(&data, store.hash()).map_err(|cause| Error::unreadable(tree, cause))?;
    let finder = TreeFinder(store);
    let mut editor = Editor::new(root.into(), &finder, store.hash());
    for (path, entry) in entries {
        let components = path.split_str("/").map(|component| component.as_bstr());
        let edited = match entry {
            Some(entry) => editor.upsert(components, entry_kind(entry.kind), parse_id(&entry.id)?),
            None => editor.remove(components),
        };
        edited.map_err(|cause| Error::from_gix(tree, &cause))?;
    }
    editor.write(|tree: &Tree| {
        let mut data = Vec::new();
        tree.write_to(&mut data)
            .map_err(Error::io("encode a tree"))?;
        write(store, ObjectKind::Tree, &data)
    })
}

/// Makes a commit dated now, with `author` as its committer too.
pub(crate) fn commit(
    store: &ObjectStore,
    tree: Id,
    parents: &[Id],
    author: &str,
    message: &str,
) -> Result<Id> {
    let parents: String = parents
        .iter()
        .map(|parent| format!("parent {parent}\n"))
        .collect();
    let signature = signature(author);
    let message = message.replace('\0', "");
    let commit = format!(
        "tree {tree}\n{parents}author {signature}\ncommitter {signature}\n\n{}\n",
        message.trim_end()
    );
    write(store, ObjectKind::Commit, commit.as_bytes())
}

/// An author, committer or tagger line dated now. A server need not have a git identity.
pub(crate) fn signature(name: &str) -> String {
    let name = name.replace(|c: char| c.is_control() || matches!(c, '<' | '>'), "");
    let name = match name.trim() {
        "" => DEFAULT_AUTHOR,
        name => name,
    };
    let now = std::time::UNIX_EPOCH
        .elapsed()
        .unwrap_or_default()
        .as_secs();
    format!("{name} <claimhook@localhost> {now} +0000")
}

fn entry_kind(kind: EntryKind) -> GixEntryKind {
    match kind {
        EntryKind::File => GixEntryKind::Blob,
        EntryKind::Executable => GixEntryKind::BlobExecutable,
        EntryKind::Symlink => GixEntryKind::Link,
        EntryKind::Submodule => GixEntryKind::Commit,
    }
}

fn write(store: &ObjectStore, kind: ObjectKind, data: &[u8]) -> Result<Id> {
    store.write_scratch(kind, data)
}
