//! Writes a tree's files to a directory, and makes a git checkout of such a copy.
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

use claimhook_core::error as operation;
use gix::objs::tree::EntryKind as GixEntryKind;
use gix::objs::{Kind as ObjectKind, TreeRefIter};

use crate::command::Git;
use crate::error::{Error, Result};
use crate::id::Id;
use crate::objects::ObjectStore;
use crate::repo::Repo;

/// The most entries in a tree. A few small objects can name each other into billions.
const MAX_ENTRIES: usize = 1_000_000;
/// The most that all the paths of a tree may take together.
const MAX_PATH_BYTES: usize = 256 << 20;
/// The largest file. Each is held in memory while it is written.
const MAX_FILE_BYTES: u64 = 1 << 30;
/// The most that one export writes.
const MAX_WRITTEN_BYTES: u64 = 16 << 30;

/// The file in a checkout's git directory that holds its settings. Its `config` includes it.
const SETTINGS_FILE: &str = "inherited.config";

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
    store: &'a ObjectStore,
    entries: Vec<ExportEntry>,
    written_bytes: Cell<u64>,
}

impl Repo {
    /// Lists `tree`, for writing it to a directory. Fails if git would not check it out.
    pub fn export(&self, tree: Id) -> Result<TreeExport<'_>> {
        let store = &self.store;
        let mut entries = Vec::new();
        let mut path_bytes = 0;
        let mut unread = vec![(PathBuf::new(), tree)];
        while let Some((directory, id)) = unread.pop() {
            let data = store.read_metadata(id, ObjectKind::Tree)?;
            let mut names = HashSet::new();
            for child in TreeRefIter::from_bytes(&data, store.hash()) {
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
            store,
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
        let header = self.store.header(entry.id)?;
        let total = self.written_bytes.get().saturating_add(header.size);
        self.written_bytes.set(total);
        let cause = if header.kind != ObjectKind::Blob {
            format!("it is a {}, not a blob", header.kind)
        } else if header.size > MAX_FILE_BYTES {
            format!("it is larger than {} GiB", MAX_FILE_BYTES >> 30)
        } else if total > MAX_WRITTEN_BYTES {
            format!("its tree is larger than {} GiB", MAX_WRITTEN_BYTES >> 30)
        } else {
            return self.store.read(entry.id);
        };
        Err(Error::unreadable(format_args!("{:?}", entry.path), cause))
    }
}

/// A clean copy of a commit, with a git directory, so that it is as a fresh clone would be.
///
/// It borrows the objects of the commit's repository, and shares no index, hook or attribute with it.
pub struct CleanCheckout<'a> {
    /// The commit.
    pub commit: Id,
    /// The branch that it is checked out on.
    pub branch: &'a str,
    /// The full name of the ref that shows the remote's branch.
    pub tracking_ref: &'a str,
    /// The commit of that ref, for a command that compares the two.
    pub accepted: Id,
    /// The checkout's only settings, as the text of a configuration file.
    pub settings: &'a str,
    /// Runs a git command that must succeed.
    pub run_git: &'a dyn Fn(Git) -> operation::Result,
}

impl CleanCheckout<'_> {
    /// Makes the checkout in the new directory `dir`, from the objects of `source`.
    pub fn make(&self, source: &Repo, dir: &Path) -> operation::Result {
        fs::create_dir(dir).map_err(Error::io(format!("make {}", dir.display())))?;
        let export = source.export(source.tree_of(self.commit)?)?;
        export.write_all(dir)?;
        let git = |arguments: &[&str]| (self.run_git)(isolated_git(dir, arguments));
        let format = format!("--object-format={}", self.commit.kind());
        git(&[
            "init",
            "--quiet",
            "--template=",
            &format,
            "--initial-branch",
            self.branch,
        ])?;
        let alternates = [source.store.stored_dir().as_os_str().as_bytes(), b"\n"].concat();
        for (name, content) in [
            ("objects/info/alternates", &alternates[..]),
            (SETTINGS_FILE, self.settings.as_bytes()),
        ] {
            // The settings may hold credentials.
            write_new_file(&dir.join(".git").join(name), content, 0o600)
                .map_err(Error::io(format!("write {name} in {}", dir.display())))?;
        }
        git(&["config", "include.path", SETTINGS_FILE])?;
        git(&["update-ref", self.tracking_ref, &self.accepted.to_string()])?;
        // Git writes the files again only where a filter or a rule on line ends may change them.
        let has_attributes = (export.entries.iter()).any(|it| it.path.ends_with(".gitattributes"));
        let converts = has_attributes || self.settings.contains("autocrlf");
        let mode = if converts { "--hard" } else { "--mixed" };
        git(&[
            "reset",
            "--quiet",
            "--no-recurse-submodules",
            mode,
            &self.commit.to_string(),
            "--",
        ])
    }

    /// Clones the submodules of the checkout at `dir`, if it has any.
    pub fn update_submodules(&self, dir: &Path) -> operation::Result {
        if !dir.join(".gitmodules").exists() {
            return Ok(());
        }
        let update = isolated_git(
            dir,
            &["submodule", "--quiet", "update", "--init", "--recursive"],
        );
        // A submodule is a repository of its own, and needs the credentials too.
        (self.run_git)(update.env("GIT_CONFIG_GLOBAL", dir.join(".git").join(SETTINGS_FILE)))
    }
}

/// A git command in `dir` that runs no hook and reads none of the user's files.
pub(crate) fn isolated_git(dir: &Path, arguments: &[&str]) -> Git {
    Git::new(dir, ["-c", "core.hooksPath=/dev/null"])
        .args(["-c", "core.attributesFile=/dev/null"])
        .args(arguments)
        .env("GIT_CONFIG_GLOBAL", "/dev/null")
        .env("GIT_CONFIG_NOSYSTEM", "1")
        .env("GIT_ATTR_NOSYSTEM", "1")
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
