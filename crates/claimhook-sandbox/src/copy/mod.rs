//! Clean copies of trees that cost little, because what a run left untouched is used again.
//!
//! A spare copy is moved into the run's own [`ScratchDir`], and moved back only after the run. So
//! no two runs share one, and a run that is killed takes its copy with it. [`Slot`]s cap how many
//! runs have a copy at once.

pub(crate) mod cache;
mod inventory;

use std::collections::HashMap;
use std::ffi::OsStr;
use std::fs::{self, File, Permissions, TryLockError};
use std::num::NonZeroUsize;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};
use std::{io, thread};

use claimhook_core::error::{Error, Result};
use claimhook_git::{CleanCheckout, ExportEntry, ExportKind, Repo, TreeExport};

use self::cache::BuildCache;
use self::inventory::{ChangeDetection, Inventory, InventoryEntry, Stamp, change_time};
use crate::files::{
    ScratchDir, create_own_directory, open_without_following, own_directory, remove_tree, touch,
};

/// How often a run that waits looks for a free [`Slot`].
const SLOT_POLL_INTERVAL: Duration = Duration::from_millis(50);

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

/// The copies that are kept between runs. Each Unix user has a set of their own.
#[derive(Debug, Clone)]
pub struct SpareCopies {
    parent: PathBuf,
    count: NonZeroUsize,
}

/// A tree that is ready for one run. Dropping it removes it.
#[derive(Debug)]
pub struct TreeCopy {
    /// The directory to run in.
    pub scratch: ScratchDir,
    inventory: Inventory,
    detection: ChangeDetection,
}

impl SpareCopies {
    /// Up to `count` copies, kept in the directory `parent`.
    pub fn new(parent: &Path, count: NonZeroUsize) -> Self {
        Self {
            parent: parent.to_owned(),
            count,
        }
    }

    /// A copy that holds the tree of `export`, what `cache` restores, and nothing else.
    ///
    /// `before_write` is given each path that a spare copy does not supply. Its error ends the work.
    pub fn prepare(
        &self,
        export: &TreeExport<'_>,
        cache: &BuildCache,
        before_write: &mut dyn FnMut(&Path) -> Result,
    ) -> Result<TreeCopy> {
        let wanted = export.entries();
        let scratch = ScratchDir::create(&self.parent)?;
        let mut copy = TreeCopy {
            detection: ChangeDetection::for_directory(scratch.tree()),
            inventory: Inventory::default(),
            scratch,
        };
        // A spare that cannot be used is removed with the scratch directory.
        copy.inventory = self.take_spare(&copy, wanted).unwrap_or_default();
        for entry in wanted {
            if !copy.inventory.contains_key(entry.path.as_os_str()) {
                before_write(&entry.path)?;
                export.write(entry, copy.scratch.tree())?;
            }
        }
        if cache.restore(&copy.scratch)? > 0 {
            // A file that is dated anew needs a new stamp.
            copy.inventory.clear();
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
    fn take_spare(&self, copy: &TreeCopy, wanted: &[ExportEntry]) -> io::Result<Inventory> {
        create_own_directory(&own_directory(&self.parent))?;
        let spare = copy.scratch.root.join("taken");
        if !self.places().any(|place| fs::rename(place, &spare).is_ok()) {
            return Ok(Inventory::default());
        }
        let versions: HashMap<&OsStr, String> = (wanted.iter())
            .map(|entry| (entry.path.as_os_str(), version_of(entry)))
            .collect();
        let mut inventory = inventory::load(&spare.join(INVENTORY))?;
        inventory.retain(|path, entry| {
            path.is_empty() || versions.get(path.as_os_str()) == Some(&entry.version)
        });
        let tree = spare.join(TREE);
        let inventory = inventory::sweep(inventory, &tree, copy.detection)?;
        // A stamp does not cover a directory's times, which a run may have set.
        for (path, entry) in &inventory {
            if entry.stamp.is_of_directory() {
                touch(&tree.join(path))?;
            }
        }
        fs::rename(tree, copy.scratch.tree())?;
        Ok(inventory)
    }

    fn store_spare(&self, copy: TreeCopy) -> io::Result<()> {
        create_own_directory(&own_directory(&self.parent))?;
        let inventory = inventory::sweep(copy.inventory, copy.scratch.tree(), copy.detection)?;
        let spare = copy.scratch.root.join("spare");
        fs::create_dir(&spare)?;
        inventory::save(&inventory, &spare.join(INVENTORY))?;
        fs::rename(copy.scratch.tree(), spare.join(TREE))?;
        // A rename onto a place that holds a copy fails. If all do, the spare is not needed.
        let _ = self.places().any(|it| fs::rename(&spare, it).is_ok());
        Ok(())
    }
}

/// A name for the kind and content of `entry`. What a directory holds is no part of that.
fn version_of(entry: &ExportEntry) -> String {
    match entry.kind {
        ExportKind::Directory => "Directory".to_owned(),
        kind => format!("{kind:?} {}", entry.id),
    }
}

/// Adds the paths that were just written to the inventory. A file that could still change within
/// the same step of the clock is left out, and so is never used again.
fn stamp_new_paths(copy: &mut TreeCopy, wanted: &[ExportEntry]) -> io::Result<()> {
    let (tree, entries) = (copy.scratch.tree(), &mut copy.inventory);
    fs::set_permissions(tree, Permissions::from_mode(0o755))?;
    let mut new_files = Vec::new();
    let paths = wanted.iter().map(|it| (it.path.as_path(), Some(it)));
    for (relative, entry) in paths.chain([(Path::new(""), None)]) {
        if entries.contains_key(relative.as_os_str()) {
            continue;
        }
        let path = tree.join(relative);
        let metadata = fs::symlink_metadata(&path)?;
        if !metadata.is_dir() {
            new_files.push((relative, change_time(&metadata)));
        }
        let listed = InventoryEntry {
            version: entry.map(version_of).unwrap_or_default(),
            stamp: Stamp::take(&path, &metadata, copy.detection)?,
        };
        entries.insert(relative.into(), listed);
    }
    let latest = new_files.iter().map(|(_, time)| *time).max();
    let now = inventory::wait_until_past(latest.unwrap_or_default(), &copy.scratch.root)?;
    for (path, _) in new_files.iter().filter(|(_, time)| *time >= now) {
        entries.remove(path.as_os_str());
    }
    Ok(())
}

/// The right to one run, shared by processes and Unix users through a file lock. It is free again
/// when it is dropped or its process dies.
#[derive(Debug)]
pub struct Slot(File);

impl Slot {
    /// Takes one of the `count` slots in `directory`, or gives `None` if all are still taken at
    /// `deadline`. Those who wait are served in no order, and have `on_wait` called again and again.
    pub fn acquire(
        directory: &Path,
        count: NonZeroUsize,
        deadline: Instant,
        on_wait: &mut dyn FnMut(),
    ) -> Result<Option<Self>> {
        let cannot = || Error::cannot(format!("lock a file in {}", directory.display()));
        let files = (0..count.get()).map(|number| open_slot_file(directory, number));
        let mut files = files.collect::<io::Result<Vec<_>>>().map_err(cannot())?;
        loop {
            for index in 0..files.len() {
                match files[index].try_lock() {
                    Ok(()) => return Ok(Some(Self(files.swap_remove(index)))),
                    Err(TryLockError::WouldBlock) => {}
                    Err(TryLockError::Error(error)) => return Err(cannot()(error)),
                }
            }
            if Instant::now() >= deadline {
                return Ok(None);
            }
            on_wait();
            thread::sleep(SLOT_POLL_INTERVAL);
        }
    }
}

impl Drop for Slot {
    fn drop(&mut self) {
        // Closing is not enough while a child that another thread is starting shares the file.
        let _ = self.0.unlock();
    }
}

/// Opens the file for reading, which is all that a lock needs, so any user can lock any of them.
fn open_slot_file(directory: &Path, number: usize) -> io::Result<File> {
    let path = directory.join(format!("slot-{number}"));
    if !path.exists() {
        let new = tempfile::NamedTempFile::new_in(directory)?;
        new.as_file()
            .set_permissions(Permissions::from_mode(0o644))?;
        // If another process was first, its file serves.
        let _ = new.persist_noclobber(&path);
    }
    open_without_following(&path)
}
