//! Build directories, such as `target`, that are kept from one run for later ones.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use claimhook_core::error::{Error, Result};

use crate::files::{
    ScratchDir, copy_tree, create_own_directory, grant, is_directory_inside, is_real_directory,
    own_directory, path_inside_tree, stored_name, touch, touch_all_up_to, unlock_and_measure,
};

/// The most that is kept. Every run copies it, so one huge sparse file could fill the disk.
const MAX_BYTES: u64 = 32 << 30;

/// The kept directories of one project. Each Unix user has a set of their own.
#[derive(Debug, Clone)]
pub struct BuildCache {
    store: PathBuf,
    paths: Vec<PathBuf>,
}

impl BuildCache {
    /// A cache, stored in `directory`, of `paths`, which are relative to a tree.
    pub fn new(directory: &Path, paths: &[String]) -> Result<Self> {
        let inside = |path: &String| path_inside_tree("the cache directory", path);
        let mut paths = paths.iter().map(inside).collect::<Result<Vec<_>>>()?;
        paths.sort();
        paths.dedup_by(|inner, outer| inner.starts_with(outer));
        Ok(Self {
            store: own_directory(directory),
            paths,
        })
    }

    /// Gives a filled tree its own copy of what is kept. Where the tree already has something at a
    /// path, or a link on the way to it, the tree stays as it is.
    ///
    /// The tree's own files are dated now, unless they are newer than what is kept already.
    /// Otherwise a build tool could take what was built from other code to be up to date. Returns
    /// how many paths were dated anew. After an error the tree may hold part of a copy.
    pub fn restore(&self, scratch: &ScratchDir) -> Result<usize> {
        if self.paths.is_empty() {
            return Ok(0);
        }
        self.copy_into(scratch.tree())
            .map_err(Error::cannot("copy the build cache"))
    }

    /// Makes a finished run's directories the kept ones, all together. Call it only for code that
    /// was accepted, since later runs execute what is kept.
    ///
    /// A concurrent `restore` gets the old set or the new. A kill leaves one of them, or none.
    pub fn promote(&self, scratch: &ScratchDir) -> Result {
        let mut present = self.paths.clone();
        present.retain(|path| is_directory_inside(scratch.tree(), path));
        if present.is_empty() {
            return Ok(());
        }
        let cannot = || Error::cannot("keep the build cache");
        let lock = self.open_lock().map_err(cannot())?;
        let staging = ScratchDir::create(&self.store)?;
        stage(scratch.tree(), &present, staging.tree()).map_err(cannot())?;
        self.swap_in(&staging, lock).map_err(cannot())
    }

    fn kept(&self) -> PathBuf {
        self.store.join("kept")
    }

    fn open_lock(&self) -> io::Result<File> {
        create_own_directory(&self.store)?;
        File::open(&self.store)
    }

    fn copy_into(&self, tree: &Path) -> io::Result<usize> {
        let lock = self.open_lock()?;
        lock.lock_shared()?;
        if !self.kept().exists() {
            return Ok(0);
        }
        let kept_since = fs::metadata(self.kept())?.modified()?;
        let redated = touch_all_up_to(tree, kept_since)?;
        for path in &self.paths {
            let kept = self.kept().join(stored_name(path));
            if is_real_directory(&kept) && make_way(tree, path) {
                copy_tree(&kept, &tree.join(path))?;
            }
        }
        Ok(redated)
    }

    /// Leaves the old set in `staging`, to be removed once the lock is free.
    fn swap_in(&self, staging: &ScratchDir, lock: File) -> io::Result<()> {
        lock.lock()?;
        if self.kept().exists() {
            fs::rename(self.kept(), staging.root.join("old"))?;
        }
        // Its time marks the moment after which nothing in it was built.
        touch(staging.tree())?;
        fs::rename(staging.tree(), self.kept())
    }
}

/// Makes the directories above `path`, and tells whether `path` is then free to be created.
fn make_way(tree: &Path, path: &Path) -> bool {
    let mut directory = tree.to_owned();
    for part in path.parent().into_iter().flatten() {
        directory.push(part);
        if !is_real_directory(&directory) && fs::create_dir(&directory).is_err() {
            return false;
        }
    }
    fs::symlink_metadata(tree.join(path)).is_err()
}

/// Moves `paths` from `tree` into `staging`.
pub(super) fn stage(tree: &Path, paths: &[PathBuf], staging: &Path) -> io::Result<()> {
    let mut bytes = 0u64;
    for path in paths {
        let (from, to) = (tree.join(path), staging.join(stored_name(path)));
        bytes = bytes.saturating_add(unlock_and_measure(&from)?);
        if bytes > MAX_BYTES {
            let limit = MAX_BYTES >> 30;
            return Err(io::Error::other(format!("it is larger than {limit} GiB")));
        }
        if let Some(parent) = from.parent() {
            grant(parent, &fs::symlink_metadata(parent)?, 0o700)?;
        }
        match fs::rename(&from, &to) {
            Err(error) if error.kind() == io::ErrorKind::CrossesDevices => copy_tree(&from, &to)?,
            moved => moved?,
        }
    }
    Ok(())
}
