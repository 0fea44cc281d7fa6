//! Where a clone keeps the files of its nights.

use std::fs::{self, File, TryLockError};
use std::path::{Path, PathBuf};

use claimhook_core::error::{Error, Result};
use claimhook_git::Repo;

/// The runner's directory inside a clone's `.git`.
#[derive(Debug, Clone)]
pub struct NightFiles {
    dir: PathBuf,
}

impl NightFiles {
    /// The directory of `clone`, which need not exist.
    pub fn of(clone: &Repo) -> Self {
        let dir = clone.git_dir().join("claimhook-run");
        Self { dir }
    }

    /// The directory itself.
    pub fn dir(&self) -> &Path {
        &self.dir
    }

    /// The file that a runner keeps locked for as long as it lives.
    pub fn lock_file(&self) -> PathBuf {
        self.dir.join("lock")
    }

    /// The file of the current night's [`FeedLine`](super::FeedLine)s.
    pub fn feed_file(&self) -> PathBuf {
        self.dir.join("night.jsonl")
    }

    /// The log of the attempt `name`.
    pub fn log_file(&self, name: &str) -> PathBuf {
        self.dir.join("logs").join(format!("{name}.log"))
    }

    /// Whether a runner is alive in this clone.
    pub(super) fn has_runner(&self) -> bool {
        File::open(self.lock_file())
            .is_ok_and(|file| matches!(file.try_lock_shared(), Err(TryLockError::WouldBlock)))
    }
}

/// Replaces the file at `path` in one step, so that no reader sees half of it.
pub(super) fn replace_file(path: &Path, content: &str) -> Result {
    let draft = path.with_extension("new");
    fs::write(&draft, content)
        .and_then(|()| fs::rename(&draft, path))
        .map_err(Error::cannot(format!("write {}", path.display())))
}
