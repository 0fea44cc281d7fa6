//! Finds the paths that differ between two trees, and reads their content.

use std::ops::ControlFlow;

use bstr::{BStr, BString};
use claimhook_core::change::{Body, Change, EntryKind, FileDiff, Side, TreeEntry};
use gix::diff::tree::{Recorder, State, Visit, visit};
use gix::objs::{Kind as ObjectKind, TreeRefIter};

use super::{TreeFinder, TreeNode};
use crate::error::{Error, Result};
use crate::id::Id;
use crate::repo::Repo;

/// How many entries are counted past the caller's cap, so that a refusal can give a real figure.
const COUNTED_BEYOND_CAP: usize = 250_000;

/// The longest path that is allowed. No file system checks out a longer one.
const MAX_PATH_BYTES: usize = 4096;

/// The mean length that the walk allows its paths. A few small trees that reuse each other expand
/// to gigabytes of paths.
const PATH_BYTES_PER_ENTRY: usize = 128;

/// How many directories may change for each changed file. Empty trees are no files, so without this
/// limit every commit of a push could use up a whole walk's budget on them.
const DIRECTORIES_PER_FILE: usize = 16;

/// The difference between two trees.
#[derive(Debug)]
pub enum Diff {
    /// The changed files, in path order.
    Changes(Vec<Change>),
    /// More changed than is allowed. The text says how much, such as "100000 files".
    TooLarge(String),
}

/// Collects up to `cap` changed files from gix's walk, and cancels a walk that grows too large.
#[derive(Default)]
struct ChangeCollector {
    /// Tracks the path at which the walk stands.
    paths: Recorder,
    /// Each changed file, with what was there before and after.
    changed: Vec<(BString, [Option<TreeNode>; 2])>,
    cap: usize,
    /// The changed files so far, those past the cap included.
    files: usize,
    /// The changed files and directories so far.
    entries: usize,
    /// The total length of their paths.
    path_bytes: usize,
}

impl ChangeCollector {
    fn is_at_overlong_path(&self) -> bool {
        self.paths.path().len() > MAX_PATH_BYTES
    }

    fn is_over_budget(&self) -> bool {
        let budget = self.cap.saturating_add(COUNTED_BEYOND_CAP);
        self.entries > budget || self.path_bytes > budget.saturating_mul(PATH_BYTES_PER_ENTRY)
    }

    /// How much changed, if a walk that ran to its end found too much.
    fn excess(&self) -> Option<String> {
        let files = self.files;
        let directories = self.entries - files;
        // Moving one file with the longest path changes fewer directories than that path has bytes.
        let max_directories = MAX_PATH_BYTES + files * DIRECTORIES_PER_FILE;
        if files > self.cap {
            Some(format!("{files} files"))
        } else if directories > max_directories {
            Some(format!("{directories} directories for {files} files"))
        } else {
            None
        }
    }

    /// What was too large in a walk that this collector cancelled.
    fn cancel_reason(&self) -> String {
        if self.is_at_overlong_path() {
            format!("a path of more than {MAX_PATH_BYTES} bytes")
        } else {
            format!("more than {} files and directories", self.entries - 1)
        }
    }
}

impl Visit for ChangeCollector {
    fn pop_front_tracked_path_and_set_current(&mut self) {
        self.paths.pop_front_tracked_path_and_set_current();
    }

    fn push_back_tracked_path_component(&mut self, component: &BStr) {
        self.paths.push_back_tracked_path_component(component);
    }

    fn push_path_component(&mut self, component: &BStr) {
        self.paths.push_path_component(component);
    }

    fn pop_path_component(&mut self) {
        self.paths.pop_path_component();
    }

    fn visit(&mut self, change: visit::Change) -> visit::Action {
        let node = |mode, id| Some(TreeNode { mode, id });
        let (old, new) = match change {
            visit::Change::Addition {
                entry_mode, oid, ..
            } => (None, node(entry_mode, oid)),
            visit::Change::Deletion {
                entry_mode, oid, ..
            } => (node(entry_mode, oid), None),
            visit::Change::Modification {
                previous_entry_mode,
                previous_oid,
                entry_mode,
                oid,
            } => (
                node(previous_entry_mode, previous_oid),
                node(entry_mode, oid),
            ),
        };
        if [old, new].iter().flatten().any(|node| !node.mode.is_tree()) {
            self.files += 1;
            if self.files <= self.cap {
                self.changed.push((self.paths.path_clone(), [old, new]));
            }
        }
        self.entries += 1;
        self.path_bytes += self.paths.path().len();
        if self.is_over_budget() || self.is_at_overlong_path() {
            ControlFlow::Break(())
        } else {
            ControlFlow::Continue(())
        }
    }
}

impl Repo {
    /// What changed from the tree `old` to the tree `new`, unless that is more than `cap` files.
    pub fn diff(&self, old: Id, new: Id, cap: usize) -> Result<Diff> {
        match self.walk_trees(old, new, cap) {
            Err(Error::Oversized { bytes, .. }) => Ok(Diff::TooLarge(format!(
                "a directory whose list of files takes {bytes} bytes"
            ))),
            diff => diff,
        }
    }

    fn walk_trees(&self, old: Id, new: Id, cap: usize) -> Result<Diff> {
        let old_data = self.read_metadata(old, ObjectKind::Tree)?;
        let new_data = self.read_metadata(new, ObjectKind::Tree)?;
        let mut collector = ChangeCollector {
            cap,
            ..ChangeCollector::default()
        };
        let walk = gix::diff::tree(
            TreeRefIter::from_bytes(&old_data, self.hash),
            TreeRefIter::from_bytes(&new_data, self.hash),
            State::default(),
            TreeFinder(self),
            &mut collector,
        );
        match walk {
            Ok(()) => match collector.excess() {
                Some(amount) => Ok(Diff::TooLarge(amount)),
                None => self.to_changes(collector.changed).map(Diff::Changes),
            },
            Err(gix::diff::tree::Error::Cancelled) => Ok(Diff::TooLarge(collector.cancel_reason())),
            Err(gix::diff::tree::Error::Failure(cause)) => {
                Err(Error::from_gix(format_args!("the tree {new}"), &cause))
            }
        }
    }

    /// Sorts `changed` by path, and looks up the kind and size of each side.
    fn to_changes(
        &self,
        mut changed: Vec<(BString, [Option<TreeNode>; 2])>,
    ) -> Result<Vec<Change>> {
        changed.sort_by(|a, b| a.0.cmp(&b.0));
        let entry = |node: Option<TreeNode>| node.map_or(Ok(None), |node| self.entry_of(node));
        let mut changes = Vec::with_capacity(changed.len());
        for (path, [old, new]) in changed {
            let (old, new) = (entry(old)?, entry(new)?);
            // Old trees spell the mode of a plain file in more than one way.
            if old != new {
                changes.push(Change { path, old, new });
            }
        }
        Ok(changes)
    }

    /// The change from `old` to `new` as a patch for people to read, without the file `except`.
    pub fn patch(&self, old: Id, new: Id, except: Option<&str>) -> Result<String> {
        self.git_reading(["-c", "core.quotePath=false", "diff-tree"])
            .args(["--stat", "--patch", "--find-renames"])
            .args([&old.to_string(), &new.to_string(), "--"])
            .args(except.map(|path| format!(":(exclude,literal){path}")))
            // Attributes in a pushed tree must not hide a diff.
            .env("GIT_ATTR_SOURCE", self.empty_tree().to_string())
            .text()
    }

    /// `change` with its content, as a rename of `from` if that is given. Content over `max_bytes`
    /// is not read.
    pub fn file_diff(
        &self,
        change: &Change,
        renamed_from: Option<&Change>,
        max_bytes: u64,
    ) -> Result<FileDiff> {
        let read_side = |path: &[u8], entry: &Option<TreeEntry>| -> Result<_> {
            let Some(entry) = entry else { return Ok(None) };
            let body = match entry.kind {
                EntryKind::Submodule => Body::Text(entry.id.clone()),
                _ if entry.bytes > max_bytes => Body::opaque(entry),
                _ => Body::read_at(path, entry, &self.blob(entry)?),
            };
            let kind = entry.kind;
            Ok(Some(Side { kind, body }))
        };
        let source = renamed_from.unwrap_or(change);
        Ok(FileDiff {
            path: change.name(),
            from: renamed_from.map(Change::name),
            before: read_side(&source.path, &source.old)?,
            after: read_side(&change.path, &change.new)?,
        })
    }

    /// Each file that differs between the trees `old` and `new`, in path order.
    pub fn changes(&self, old: Id, new: Id) -> Result<Vec<Change>> {
        match self.diff(old, new, usize::MAX)? {
            Diff::Changes(changes) => Ok(changes),
            Diff::TooLarge(figure) => {
                Err(Error::unreadable("a change", format!("it has {figure}")))
            }
        }
    }
}
