//! Writes a tree's files to a directory.
//!
//! No git process takes part in the writing, so no attribute, filter, hook or setting can change or
//! leave out a file.

use std::cell::Cell;
use std::collections::HashSet;
use std::ffi::OsStr;
use std::fs::{self, File, Permissions};
use std::io::{self, Write};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};

use gix::objs::tree::EntryKind as GixEntryKind;
use gix::objs::{Kind as ObjectKind, TreeRefIter};

use crate::error::{Error, Result};
use crate::id::Id;
use crate::repo::Repo;

/// The most entries in a tree. A few small objects can name each other into billions.
const MAX_ENTRIES: usize = 1_000_000;
/// The most that all the paths of a tree may take together.
const MAX_PATH_BYTES: usize = 256 << 20;
/// The largest file. Each is held in memory while it is written.
const MAX_FILE_BYTES: u64 = 1 << 30;
/// The most that one export writes.
const MAX_WRITTEN_BYTES: u64 = 16 << 30;

/// What an entry of a tree becomes on disk.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ExportKind {
    /// A directory with mode 755. A submodule is an empty one, as in a clone.
    Directory,
    /// A file with mode 644.
    File,
    /// A file with mode 755.
    Executable,
    /// A symbolic link.
    Symlink,
}

/// One file, link or directory of a tree.
#[derive(Debug, Clone)]
pub struct ExportEntry {
    /// Where it is, from the top of the tree. No part of it is `.`, `..` or `.git`.
    pub path: PathBuf,
    /// What it is.
    pub kind: ExportKind,
    /// The object that holds its content.
    pub id: Id,
}

/// A tree that is listed and fit to be written. [`Repo::export`] makes one.
pub struct TreeExport<'a> {
    repo: &'a Repo,
    entries: Vec<ExportEntry>,
    written_bytes: Cell<u64>,
}

impl Repo {
    /// Lists `tree`, for writing it to a directory. Fails if git would not check it out.
    pub fn export(&self, tree: Id) -> Result<TreeExport<'_>> {
        let mut entries = Vec::new();
        let mut path_bytes = 0;
        let mut unread = vec![(PathBuf::new(), tree)];
        while let Some((directory, id)) = unread.pop() {
            let data = self.read_metadata(id, ObjectKind::Tree)?;
            let mut names = HashSet::new();
            for child in TreeRefIter::from_bytes(&data, self.hash) {
                let child = child.map_err(|cause| Error::unreadable(id, cause))?;
                let path = directory.join(OsStr::from_bytes(child.filename));
                if !is_plain_name(child.filename) || !names.insert(child.filename) {
                    let cause = format!("git would not check out its path {path:?}");
                    return Err(Error::unreadable(format_args!("the tree {tree}"), cause));
                }
                path_bytes += path.as_os_str().len();
                if entries.len() >= MAX_ENTRIES || path_bytes > MAX_PATH_BYTES {
                    let cause = format!(
                        "it has more than {MAX_ENTRIES} paths, or {} MiB of them",
                        MAX_PATH_BYTES >> 20
                    );
                    return Err(Error::unreadable(format_args!("the tree {tree}"), cause));
                }
                let id = child.oid.to_owned();
                if child.mode.is_tree() {
                    unread.push((path.clone(), id));
                }
                let kind = match child.mode.kind() {
                    GixEntryKind::Tree | GixEntryKind::Commit => ExportKind::Directory,
                    GixEntryKind::Blob => ExportKind::File,
                    GixEntryKind::BlobExecutable => ExportKind::Executable,
                    GixEntryKind::Link => ExportKind::Symlink,
                };
                entries.push(ExportEntry { path, kind, id });
            }
        }
        Ok(TreeExport {
            repo: self,
            entries,
            written_bytes: Cell::new(0),
        })
    }
}

impl TreeExport<'_> {
    /// Everything in the tree. No path is listed twice, and a directory comes before what it holds.
    pub fn entries(&self) -> &[ExportEntry] {
        &self.entries
    }

    /// Writes the whole tree into the empty directory `root`.
    pub fn write_all(&self, root: &Path) -> Result<()> {
        (self.entries.iter()).try_for_each(|entry| self.write(entry, root))
    }

    /// Makes `entry` under `root`, where the directories above it must be real ones. It fails if
    /// anything is at that path, so it never writes through a link.
    pub fn write(&self, entry: &ExportEntry, root: &Path) -> Result<()> {
        let target = root.join(&entry.path);
        let written = match entry.kind {
            ExportKind::Directory => fs::create_dir(&target)
                .and_then(|()| fs::set_permissions(&target, Permissions::from_mode(0o755))),
            ExportKind::File => write_new_file(&target, &self.content(entry)?, 0o644),
            ExportKind::Executable => write_new_file(&target, &self.content(entry)?, 0o755),
            ExportKind::Symlink => symlink(OsStr::from_bytes(&self.content(entry)?), &target),
        };
        written.map_err(|cause| Error::io(format!("write {:?}", entry.path))(cause))
    }

    fn content(&self, entry: &ExportEntry) -> Result<Vec<u8>> {
        let header = self.repo.header(entry.id)?;
        let total = self.written_bytes.get().saturating_add(header.size);
        self.written_bytes.set(total);
        let cause = if header.kind != ObjectKind::Blob {
            format!("it is a {}, not a blob", header.kind)
        } else if header.size > MAX_FILE_BYTES {
            format!("it is larger than {} GiB", MAX_FILE_BYTES >> 30)
        } else if total > MAX_WRITTEN_BYTES {
            format!("its tree is larger than {} GiB", MAX_WRITTEN_BYTES >> 30)
        } else {
            return self.repo.read_object(entry.id);
        };
        Err(Error::unreadable(format_args!("{:?}", entry.path), cause))
    }
}

fn is_plain_name(name: &[u8]) -> bool {
    !matches!(name, b"" | b"." | b"..")
        && !name.eq_ignore_ascii_case(b".git")
        && !name.contains(&b'/')
}

fn write_new_file(path: &Path, content: &[u8], mode: u32) -> io::Result<()> {
    let mut file = File::create_new(path)?;
    // The mode must not depend on the caller's umask.
    file.set_permissions(Permissions::from_mode(mode))?;
    file.write_all(content)
}
