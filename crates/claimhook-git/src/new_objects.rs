//! Makes blobs, trees and commits, and keeps them.
//!
//! New objects go to a scratch directory, and pushed ones lie in a quarantine, which git deletes when
//! the hook declines. [`Repo::keep`] copies objects from both into the repository.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::time::UNIX_EPOCH;

use bstr::ByteSlice;
use claimhook_core::change::{Change, EntryKind, TreeEntry};
use gix::objs::tree::{Editor, EntryKind as GixEntryKind};
use gix::objs::{CommitRef, Kind as ObjectKind, Tree, TreeRef, WriteTo};

use crate::error::{Error, Result};
use crate::history::revision_lines;
use crate::id::{Id, parse_id};
use crate::repo::Repo;
use crate::trees::TreeFinder;

/// The content of claimhook's `.keep` files, by which `doctor` knows those that a killed push left.
pub const KEEP_MARK: &str = "claimhook";

/// Fewer objects than this are stored loose, as git's `unpackLimit` does for a push. Every reader
/// of the repository pays for each pack, and only for the loose objects that it reads.
const UNPACK_LIMIT: usize = 100;

/// The name on the commits and tags that no person makes.
pub(crate) const DEFAULT_AUTHOR: &str = "claimhook";

impl Repo {
    /// Makes a copy of `tree` with each of `files`, which are texts by their paths.
    pub fn with_texts(&self, tree: Id, files: &BTreeMap<String, String>) -> Result<Id> {
        (files.iter()).try_fold(tree, |tree, (path, text)| {
            self.with_file(tree, path, text.as_bytes())
        })
    }

    /// Makes a copy of `tree` with `content` in the file at `path`. A new script is executable.
    pub fn with_file(&self, tree: Id, path: &str, content: &[u8]) -> Result<Id> {
        let new_kind = if content.starts_with(b"#!/") {
            EntryKind::Executable
        } else {
            EntryKind::File
        };
        let kind = self
            .entry(tree, path.as_bytes())?
            .filter(TreeEntry::is_file)
            .map_or(new_kind, |entry| entry.kind);
        let id = self.write_scratch(ObjectKind::Blob, content)?.to_string();
        let bytes = content.len() as u64;
        let entry = TreeEntry { kind, id, bytes };
        self.with_entries(tree, [(path.as_bytes(), Some(&entry))])
    }

    /// Makes a copy of `tree` in which each of `changes` is undone.
    pub fn without_changes(&self, tree: Id, changes: &[&Change]) -> Result<Id> {
        // Additions go first, since a file may have taken a directory's place.
        let mut changes = changes.to_vec();
        changes.sort_by_key(|change| change.old.is_some());
        let entries = changes
            .iter()
            .map(|change| (change.path.as_bytes(), change.old.as_ref()));
        self.with_entries(tree, entries)
    }

    /// Makes a copy of `tree` with each of `entries` at its path. `None` removes what is there.
    pub fn with_entries<'a>(
        &self,
        tree: Id,
        entries: impl IntoIterator<Item = (&'a [u8], Option<&'a TreeEntry>)>,
    ) -> Result<Id> {
        let data = self.read_metadata(tree, ObjectKind::Tree)?;
        let root = TreeRef::from_bytes(&data, self.hash)
            .map_err(|cause| Error::unreadable(tree, cause))?;
        let finder = TreeFinder(self);
        let mut editor = Editor::new(root.into(), &finder, self.hash);
        for (path, entry) in entries {
            let components = path.split_str("/").map(|component| component.as_bstr());
            let edited = match entry {
                Some(entry) => {
                    editor.upsert(components, entry_kind(entry.kind), parse_id(&entry.id)?)
                }
                None => editor.remove(components),
            };
            edited.map_err(|cause| Error::from_gix(tree, &cause))?;
        }
        editor.write(|tree: &Tree| {
            let mut data = Vec::new();
            tree.write_to(&mut data)
                .map_err(Error::io("encode a tree"))?;
            self.write_scratch(ObjectKind::Tree, &data)
        })
    }

    /// Makes a commit dated now, with the name `author` as its committer too.
    pub fn make_commit(&self, tree: Id, parents: &[Id], author: &str, message: &str) -> Result<Id> {
        let commit = commit_text(tree, parents, author, message);
        self.write_scratch(ObjectKind::Commit, commit.as_bytes())
    }

    /// Makes a commit of `tree` on `parent`, with the names and dates of the commit `original`.
    ///
    /// The same arguments give the same commit, unless it is to be signed. Then the user commits it
    /// now, since a host verifies a signature only if the committer owns the key.
    pub fn copy_commit(
        &self,
        original: Id,
        tree: Id,
        parent: Id,
        message: &str,
        sign: bool,
    ) -> Result<Id> {
        let data = self.read_metadata(original, ObjectKind::Commit)?;
        let unreadable = |cause| Error::unreadable(original, cause);
        let commit = CommitRef::from_bytes(&data, self.hash).map_err(unreadable)?;
        let mut git = self
            .git_scratch()?
            .args(["-c", "i18n.commitEncoding=UTF-8", "commit-tree"])
            .args([tree.to_string(), "-p".to_owned(), parent.to_string()])
            .args(sign.then_some("--gpg-sign"));
        let committer = (!sign).then(|| ("COMMITTER", commit.committer()));
        for (role, signature) in [("AUTHOR", commit.author())].into_iter().chain(committer) {
            let signature = signature.map_err(unreadable)?;
            let [name, email] = [signature.name, signature.email].map(|it| OsStr::from_bytes(it));
            git = git
                .env(&format!("GIT_{role}_NAME"), name)
                .env(&format!("GIT_{role}_EMAIL"), email)
                .env(&format!("GIT_{role}_DATE"), format!("@{}", signature.time));
        }
        git.input(message.replace('\0', "")).id()
    }

    /// Stores all that `tip` reaches beyond `bases` in the repository, and calls `write_ref`, which
    /// must write a ref that reaches it.
    ///
    /// Until then a concurrent `git gc` spares them: loose ones for being new, and a pack for its
    /// `.keep` file.
    pub fn keep<T, E: From<Error>>(
        &self,
        tip: Id,
        bases: &[Id],
        write_ref: impl FnOnce() -> std::result::Result<T, E>,
    ) -> std::result::Result<T, E> {
        if bases.contains(&tip) {
            return write_ref();
        }
        let revisions = revision_lines(&[tip], bases);
        let keep_file = self.copy_objects(&revisions, self.count_objects(&[tip], bases)?)?;
        let connectivity = self
            .git(["rev-list", "--objects", "--quiet", "--stdin"])
            .input(revisions)
            .run();
        let outcome = connectivity.map_err(E::from).and_then(|()| write_ref());
        if let Some(keep_file) = keep_file {
            // If this fails, the pack only stays out of repacks until `doctor` runs.
            let _ = std::fs::remove_file(keep_file);
        }
        outcome
    }

    /// Packs all that `tips` reach beyond `bases` into `objects`, the object directory of another
    /// repository. The pack is not synced to disk.
    pub fn pack_into(&self, objects: &Path, tips: &[Id], bases: &[Id]) -> Result<()> {
        self.git_writing_to(objects)
            .args(["-c", "core.fsync=none", "pack-objects", "--revs", "--quiet"])
            .args(["--delta-base-offset", "--non-empty"])
            .args([objects.join("pack/pack")])
            .input(revision_lines(tips, bases))
            .run()
    }

    /// How many objects `tips` reach beyond `bases`.
    pub fn count_objects(&self, tips: &[Id], bases: &[Id]) -> Result<usize> {
        let count = self.git_reading(["rev-list", "--objects", "--count", "--stdin"]);
        let count = count.input(revision_lines(tips, bases)).text()?;
        (count.parse()).map_err(|cause| Error::unreadable("a count of objects", cause))
    }

    /// Copies the `count` objects of `revisions` into the repository. Returns the `.keep` file that
    /// shields a new pack from a repack, for the caller to remove.
    fn copy_objects(&self, revisions: &str, count: usize) -> Result<Option<PathBuf>> {
        let pack = || {
            self.git_reading(["pack-objects", "--revs", "--stdout", "--quiet"])
                .input(revisions)
        };
        if count < UNPACK_LIMIT {
            let unpack = self.git(["-c", "core.fsync=loose-object", "unpack-objects"]);
            let unpack = unpack.args(["-q", "--strict"]);
            // A running gc can remove an empty directory just as git makes it for a loose object. A pack
            // has no such race, and any other fault shows again there.
            if pack().pipe(unpack).is_ok() {
                return Ok(None);
            }
        }
        let index = self
            .git(["index-pack", "--stdin", "--strict"])
            .args([format!("--keep={KEEP_MARK}")]);
        // "pack" in place of "keep" means that another process made the file, and will remove it.
        let answer = pack().pipe(index)?;
        let name = answer.strip_prefix("keep\t");
        Ok(name.map(|name| self.stored.path.join(format!("pack/pack-{name}.keep"))))
    }
}

/// The content of a commit object dated now, with `author` as its committer too.
pub(crate) fn commit_text(tree: Id, parents: &[Id], author: &str, message: &str) -> String {
    let parents = String::from_iter(parents.iter().map(|id| format!("parent {id}\n")));
    let signature = signature(author);
    let message = message.replace('\0', "");
    format!(
        "tree {tree}\n{parents}author {signature}\ncommitter {signature}\n\n{}\n",
        message.trim_end()
    )
}

/// An author, committer or tagger line dated now. A server need not have a git identity.
pub(crate) fn signature(name: &str) -> String {
    let name = name.replace(|c: char| c.is_control() || matches!(c, '<' | '>'), "");
    let name = match name.trim() {
        "" => DEFAULT_AUTHOR,
        name => name,
    };
    let now = UNIX_EPOCH.elapsed().unwrap_or_default().as_secs();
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
