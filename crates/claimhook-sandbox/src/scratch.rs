//! The private directory of one run, which is removed afterwards.

use std::fs::{self, File, Permissions};
use std::io;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

use claimhook_core::error::{Error, Result};
use nix::unistd::geteuid;

use crate::files::remove_tree;

const PREFIX: &str = "claimhook-scratch-";

/// A directory for one run, which only its owner can enter. Dropping it removes it, whatever modes
/// the run left behind.
#[derive(Debug)]
pub struct ScratchDir {
    root: PathBuf,
    tree: PathBuf,
    /// Tells other processes that the directory is in use.
    _lock: File,
}

impl ScratchDir {
    /// Makes one in `parent`, and removes those that this user's killed processes left there.
    pub fn create(parent: &Path) -> Result<Self> {
        Self::create_locked(parent).map_err(Error::cannot(format!(
            "make a directory in {}",
            parent.display()
        )))
    }

    /// The directory that the command runs in. It starts empty, for the caller to fill.
    pub fn tree(&self) -> &Path {
        &self.tree
    }

    /// The directory around the tree, for files that the sandbox needs.
    pub(crate) fn root(&self) -> &Path {
        &self.root
    }

    fn create_locked(parent: &Path) -> io::Result<Self> {
        fs::create_dir_all(parent)?;
        let parent = parent.canonicalize()?;
        remove_abandoned(&parent);
        loop {
            let root = tempfile::Builder::new()
                .prefix(PREFIX)
                .permissions(Permissions::from_mode(0o700))
                .tempdir_in(&parent)?
                .keep();
            let tree = root.join("tree");
            let locked = File::open(&root).and_then(|lock| {
                lock.lock()?;
                fs::create_dir(&tree)?;
                Ok(lock)
            });
            match locked {
                Ok(_lock) => return Ok(Self { root, tree, _lock }),
                // Another process took it for abandoned before it was locked.
                Err(error) if error.kind() == io::ErrorKind::NotFound => {}
                Err(error) => return Err(error),
            }
        }
    }
}

impl Drop for ScratchDir {
    fn drop(&mut self) {
        // What cannot be removed now is tried again by the next `create`.
        let _ = remove_tree(&self.root);
    }
}

fn remove_abandoned(parent: &Path) {
    let is_ours = |entry: &fs::DirEntry| {
        entry.file_name().to_string_lossy().starts_with(PREFIX)
            && entry
                .metadata()
                .is_ok_and(|metadata| metadata.is_dir() && metadata.uid() == geteuid().as_raw())
    };
    let entries = fs::read_dir(parent).into_iter().flatten().flatten();
    for entry in entries.filter(is_ours) {
        if let Ok(lock) = File::open(entry.path())
            && lock.try_lock().is_ok()
        {
            let _ = remove_tree(&entry.path());
        }
    }
}
