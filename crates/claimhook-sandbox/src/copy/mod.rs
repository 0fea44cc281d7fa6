//! Clean copies of trees that cost little, because what a run left untouched is used again.
//!
//! A spare copy is moved into the run's own [`ScratchDir`], and moved back only after the run. So
//! no two runs share one, and a run that is killed takes its copy with it. [`Slot`]s cap how many
//! runs have a copy at once.

pub(crate) mod cache;
pub(crate) mod installs;
mod inventory;

use std::collections::HashMap;
use std::ffi::OsStr;
use std::fs::{self, File, Permissions, TryLockError};
use std::num::NonZeroUsize;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant, SystemTime};
use std::{io, thread};

use claimhook_core::error::{Error, Result};
use claimhook_git::{ExportEntry, ExportKind, TreeExport};

use self::cache::BuildCache;
use self::inventory::Inventory;
use crate::files::{
    ScratchDir, create_own_directory, open_without_following, own_directory, touch, touch_all_up_to,
};

/// How often a run that waits looks for a free [`Slot`].
const SLOT_POLL_INTERVAL: Duration = Duration::from_millis(50);

const TREE: &str = "tree";
const INVENTORY: &str = "inventory";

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
    /// Its files are newer than `built`, so that no tool takes what was built by then to be up to date.
    /// `before_write` is given each path that a spare copy does not supply. Its error ends the work.
    pub fn prepare(
        &self,
        export: &TreeExport<'_>,
        cache: &BuildCache,
        built: Option<SystemTime>,
        before_write: &mut dyn FnMut(&Path) -> Result,
    ) -> Result<TreeCopy> {
        let wanted = export.entries();
        let scratch = ScratchDir::create(&self.parent)?;
        let tree = scratch.tree();
        // A spare that cannot be used is removed with the scratch directory.
        let mut inventory = self.take_spare(&scratch, wanted).unwrap_or_default();
        for entry in wanted {
            if !inventory.contains_key(entry.path.as_os_str()) {
                before_write(&entry.path)?;
                export.write(entry, tree)?;
            }
        }
        let redated = built.map_or(Ok(0), |time| touch_all_up_to(tree, time));
        let redated = redated.map_err(Error::cannot("date the copy's files"))?;
        if redated + cache.restore(&scratch)? > 0 {
            // A file that is dated anew needs a new stamp.
            inventory.clear();
        }
        stamp_new_paths(&mut inventory, tree, wanted)
            .map_err(Error::cannot("list the copy's files"))?;
        Ok(TreeCopy { scratch, inventory })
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

    /// Fills the empty tree of `scratch` with what a spare has of `wanted`, and returns that part.
    fn take_spare(&self, scratch: &ScratchDir, wanted: &[ExportEntry]) -> io::Result<Inventory> {
        create_own_directory(&own_directory(&self.parent))?;
        let spare = scratch.root.join("taken");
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
        let inventory = inventory::sweep(inventory, &tree)?;
        // A stamp does not cover a directory's times, which a run may have set.
        for (path, entry) in &inventory {
            if entry.stamp.is_of_directory() {
                touch(&tree.join(path))?;
            }
        }
        fs::rename(tree, scratch.tree())?;
        Ok(inventory)
    }

    fn store_spare(&self, copy: TreeCopy) -> io::Result<()> {
        create_own_directory(&own_directory(&self.parent))?;
        let inventory = inventory::sweep(copy.inventory, copy.scratch.tree())?;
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

/// Adds the paths that were just written to the inventory.
fn stamp_new_paths(
    inventory: &mut Inventory,
    tree: &Path,
    wanted: &[ExportEntry],
) -> io::Result<()> {
    fs::set_permissions(tree, Permissions::from_mode(0o755))?;
    let paths = wanted.iter().map(|it| (it.path.as_path(), Some(it)));
    let new = (paths.chain([(Path::new(""), None)]))
        .filter(|(path, _)| !inventory.contains_key(path.as_os_str()))
        .map(|(path, entry)| (path.to_owned(), entry.map(version_of).unwrap_or_default()))
        .collect();
    inventory::add_stamps(inventory, new, tree)
}

/// The right to one run, shared by processes and Unix users through a file lock. It is free again
/// when it is dropped or its process dies.
#[derive(Debug)]
pub struct Slot {
    file: File,
    /// The file's path, if it goes with the slot.
    own_path: Option<PathBuf>,
}

impl Slot {
    /// Takes one of the `count` slots in `directory`, or gives `None` if all are still taken at
    /// `deadline`. Those who wait are served in no order, and have `on_wait` called again and again.
    pub fn acquire(
        directory: &Path,
        count: NonZeroUsize,
        deadline: Instant,
        on_wait: &mut dyn FnMut(),
    ) -> Result<Option<Self>> {
        let names = (0..count.get()).map(|number| format!("slot-{number}"));
        Self::first_free(directory, names, deadline, on_wait)
    }

    /// Like [`Self::acquire`], for the one slot of the work called `name`, so that it is not done
    /// twice at once.
    pub fn for_work(
        directory: &Path,
        name: &str,
        deadline: Instant,
        on_wait: &mut dyn FnMut(),
    ) -> Result<Option<Self>> {
        let name = format!("work-{name}");
        let mut slot = Self::first_free(directory, [name.clone()].into_iter(), deadline, on_wait)?;
        (slot.iter_mut()).for_each(|slot| slot.own_path = Some(directory.join(&name)));
        Ok(slot)
    }

    fn first_free(
        directory: &Path,
        names: impl Iterator<Item = String>,
        deadline: Instant,
        on_wait: &mut dyn FnMut(),
    ) -> Result<Option<Self>> {
        let cannot = || Error::cannot(format!("lock a file in {}", directory.display()));
        let files = names.map(|name| open_slot_file(directory, &name));
        let mut files = files.collect::<io::Result<Vec<_>>>().map_err(cannot())?;
        loop {
            for index in 0..files.len() {
                match files[index].try_lock() {
                    Ok(()) => {
                        let (file, own_path) = (files.swap_remove(index), None);
                        return Ok(Some(Self { file, own_path }));
                    }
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
        let _ = self.file.unlock();
        let _ = self.own_path.as_ref().map(fs::remove_file);
    }
}

/// Opens the file for reading, which is all that a lock needs, so any user can lock any of them.
fn open_slot_file(directory: &Path, name: &str) -> io::Result<File> {
    let path = directory.join(name);
    loop {
        match open_without_following(&path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => {}
            opened => return opened,
        }
        let new = tempfile::NamedTempFile::new_in(directory)?;
        (new.as_file()).set_permissions(Permissions::from_mode(0o644))?;
        match new.persist_noclobber(&path) {
            // If another process was first, its file serves.
            Err(failure) if failure.error.kind() == io::ErrorKind::AlreadyExists => {}
            made => return Ok(made?),
        }
    }
}
