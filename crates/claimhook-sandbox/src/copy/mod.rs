//! Clean copies of trees that cost little, because what a run left untouched is used again.
//!
//! A spare copy is moved into the run's own [`ScratchDir`], and moved back only after the run. So
//! no two runs share one, and a run that is killed takes its copy with it.

pub(crate) mod cache;
mod inventory;
pub(crate) mod slots;

use std::collections::HashMap;
use std::ffi::OsStr;
use std::fs::{self, Permissions};
use std::io;
use std::num::NonZeroUsize;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use claimhook_core::error::{Error, Result};
use claimhook_git::{CleanCheckout, Repo};

use self::cache::BuildCache;
use self::inventory::{ChangeDetection, ChangeTime, Inventory, InventoryEntry, Stamp};
use crate::files::{ScratchDir, create_own_directory, own_directory, remove_tree, touch};

const TREE: &str = "tree";
const INVENTORY: &str = "inventory";

/// Replaces `dir` with a clean copy of a commit of `repo` that is also a git checkout. It stays.
pub fn check_out_clean_copy(dir: &Path, repo: &Repo, checkout: &CleanCheckout<'_>) -> Result {
    (remove_tree(dir).and_then(|()| fs::create_dir_all(dir)))
        .map_err(Error::cannot(format!("make {} anew", dir.display())))?;
    let export = repo.export(repo.commit(checkout.commit)?.tree)?;
    export.write_all(dir)?;
    checkout.add_git_directory(repo.git_dir(), &export, dir)
}

/// A file, link or directory that a copy is to hold.
#[derive(Debug, Clone)]
pub struct WantedPath<'a> {
    /// Where it is, from the top of the tree.
    pub path: &'a Path,
    /// A name, with no NUL, for its kind and content. What a directory holds is no part of that.
    pub version: String,
}

/// The copies that are kept between runs. Each Unix user has a set of their own.
#[derive(Debug, Clone)]
pub struct SpareCopies {
    parent: PathBuf,
    count: NonZeroUsize,
}

/// A tree that is ready for one run. Dropping it removes it.
#[derive(Debug)]
pub struct TreeCopy {
    scratch: ScratchDir,
    inventory: Inventory,
    detection: ChangeDetection,
}

impl TreeCopy {
    /// The directory to run in.
    pub fn scratch(&self) -> &ScratchDir {
        &self.scratch
    }
}

impl SpareCopies {
    /// Up to `count` copies, kept in the directory `parent`.
    pub fn new(parent: &Path, count: NonZeroUsize) -> Self {
        Self {
            parent: parent.to_owned(),
            count,
        }
    }

    /// A copy that holds `wanted`, what `cache` restores, and nothing else.
    ///
    /// `wanted` lists each directory before what it holds. `write` is called, in that order, with
    /// the index of each path that a spare copy does not supply and with the top of the tree.
    pub fn prepare(
        &self,
        wanted: &[WantedPath<'_>],
        cache: &BuildCache,
        write: &mut dyn FnMut(usize, &Path) -> Result,
    ) -> Result<TreeCopy> {
        let scratch = ScratchDir::create(&self.parent)?;
        let mut copy = TreeCopy {
            detection: ChangeDetection::for_directory(scratch.tree()),
            inventory: Inventory::default(),
            scratch,
        };
        // A spare that cannot be used is removed with the scratch directory.
        copy.inventory = self.take_spare(&copy, wanted).unwrap_or_default();
        for (index, entry) in wanted.iter().enumerate() {
            if !copy.inventory.entries.contains_key(entry.path.as_os_str()) {
                write(index, copy.scratch.tree())?;
            }
        }
        if cache.restore(&copy.scratch)? > 0 {
            // A file that is dated anew needs a new stamp.
            copy.inventory.entries.clear();
        }
        stamp_new_paths(&mut copy, wanted).map_err(Error::cannot("list the copy's files"))?;
        Ok(copy)
    }

    /// Removes from `copy` all that its run made or changed, and keeps the rest for a later run.
    /// Every process of the run must have ended. A copy that cannot be kept is removed.
    pub fn keep(&self, copy: TreeCopy) {
        // Losing a spare costs only time.
        let _ = self.store_spare(copy);
    }

    fn places(&self) -> impl Iterator<Item = PathBuf> {
        let directory = own_directory(&self.parent);
        (0..self.count.get()).map(move |number| directory.join(format!("copy-{number}")))
    }

    /// Fills the empty tree of `copy` with what a spare has of `wanted`, and returns that part.
    fn take_spare(&self, copy: &TreeCopy, wanted: &[WantedPath<'_>]) -> io::Result<Inventory> {
        create_own_directory(&own_directory(&self.parent))?;
        let spare = copy.scratch.root().join("taken");
        if !self.places().any(|place| fs::rename(place, &spare).is_ok()) {
            return Ok(Inventory::default());
        }
        let versions: HashMap<&OsStr, &String> = (wanted.iter())
            .map(|entry| (entry.path.as_os_str(), &entry.version))
            .collect();
        let mut inventory = Inventory::load(&spare.join(INVENTORY))?;
        inventory.entries.retain(|path, entry| {
            path.is_empty() || versions.get(path.as_os_str()) == Some(&&entry.version)
        });
        let tree = spare.join(TREE);
        let inventory = inventory.sweep(&tree, copy.detection)?;
        // A stamp does not cover a directory's times, which a run may have set.
        for (path, entry) in &inventory.entries {
            if entry.stamp.is_of_directory() {
                touch(&tree.join(path))?;
            }
        }
        fs::rename(tree, copy.scratch.tree())?;
        Ok(inventory)
    }

    fn store_spare(&self, copy: TreeCopy) -> io::Result<()> {
        create_own_directory(&own_directory(&self.parent))?;
        let inventory = copy.inventory.sweep(copy.scratch.tree(), copy.detection)?;
        let spare = copy.scratch.root().join("spare");
        fs::create_dir(&spare)?;
        inventory.save(&spare.join(INVENTORY))?;
        fs::rename(copy.scratch.tree(), spare.join(TREE))?;
        // A rename onto a place that holds a copy fails.
        if self.places().any(|place| fs::rename(&spare, place).is_ok()) {
            Ok(())
        } else {
            Err(io::Error::other("there are spare copies enough"))
        }
    }
}

/// Adds the paths that were just written to the inventory. A file that could still change within
/// the same step of the clock is left out, and so is never used again.
fn stamp_new_paths(copy: &mut TreeCopy, wanted: &[WantedPath<'_>]) -> io::Result<()> {
    let (tree, entries) = (copy.scratch.tree(), &mut copy.inventory.entries);
    fs::set_permissions(tree, Permissions::from_mode(0o755))?;
    let top = WantedPath {
        path: Path::new(""),
        version: String::new(),
    };
    let mut new_files = Vec::new();
    for entry in wanted.iter().chain([&top]) {
        if entries.contains_key(entry.path.as_os_str()) {
            continue;
        }
        let path = tree.join(entry.path);
        let metadata = fs::symlink_metadata(&path)?;
        if !metadata.is_dir() {
            new_files.push((entry.path, ChangeTime::of(&metadata)));
        }
        let listed = InventoryEntry {
            version: entry.version.clone(),
            stamp: Stamp::take(&path, &metadata, copy.detection)?,
        };
        entries.insert(entry.path.into(), listed);
    }
    let latest = new_files.iter().map(|(_, time)| *time).max();
    let now = (latest.unwrap_or_default()).wait_until_past(copy.scratch.root())?;
    for (path, _) in new_files.iter().filter(|(_, time)| *time >= now) {
        entries.remove(path.as_os_str());
    }
    Ok(())
}
