//! Lets one `sync` or `publish` work in a clone at a time, and clears up after one that was killed.

use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use claimhook_core::error::{Error, Result};
use claimhook_core::reporter::Reporter;
use walkdir::WalkDir;

/// The file in a clone's git directory that is locked. It is empty unless work is under way.
const LOCK_FILE: &str = "claimhook-sync";

/// Git's locks outside `refs/` that a killed `sync` or `publish` can leave.
const TOP_LEVEL_LOCKS: [&str; 3] = ["HEAD.lock", "packed-refs.lock", "config.lock"];

/// A running git holds such a lock for less long than this.
const LONGEST_HOLD: Duration = Duration::from_secs(2);

/// The right to sync or publish, until it is dropped.
pub struct SyncLock {
    file: File,
}

impl SyncLock {
    /// Takes the lock of the clone with the directory `git_dir`, whose gate is in `gate_dir`.
    pub fn take(git_dir: &Path, gate_dir: &Path, reporter: &dyn Reporter) -> Result<Self> {
        let path = git_dir.join(LOCK_FILE);
        let take = || -> std::io::Result<Self> {
            let mut file = File::options()
                .read(true)
                .append(true)
                .create(true)
                .open(&path)?;
            if file.try_lock().is_err() {
                reporter.progress("waiting for another sync or publish in this clone");
                file.lock()?;
            }
            let before = file.metadata()?;
            if before.len() > 0 {
                remove_stale_git_locks(&[git_dir, gate_dir], before.modified()?);
                file.set_len(0)?;
            }
            writeln!(file, "{}", std::process::id())?;
            Ok(Self { file })
        };
        take().map_err(Error::cannot(format_args!("lock {}", path.display())))
    }

    /// A handle that holds the lock for as long as a child process keeps it open.
    pub fn share(&self) -> Result<File> {
        self.file.try_clone().map_err(Error::cannot("share a lock"))
    }
}

impl Drop for SyncLock {
    fn drop(&mut self) {
        // If this fails, the next run only looks for locks that are not there.
        let _ = self.file.set_len(0);
    }
}

/// Removes the locks on refs and settings that git took in `git_dirs` from `since` on, and still has.
fn remove_stale_git_locks(git_dirs: &[&Path], since: SystemTime) {
    let modified = |path: &Path| path.metadata().and_then(|it| it.modified()).ok();
    let locks: Vec<(PathBuf, SystemTime)> = (git_dirs.iter())
        .flat_map(|dir| git_locks(dir))
        .filter_map(|path| modified(&path).map(|time| (path, time)))
        .filter(|(_, time)| *time >= since)
        .collect();
    if !locks.is_empty() {
        std::thread::sleep(LONGEST_HOLD);
    }
    for (path, time) in locks {
        if modified(&path) == Some(time) {
            // If it stays, git names it.
            let _ = fs::remove_file(path);
        }
    }
}

fn git_locks(git_dir: &Path) -> impl Iterator<Item = PathBuf> {
    WalkDir::new(git_dir.join("refs"))
        .into_iter()
        .filter_map(|entry| Some(entry.ok()?.into_path()))
        .filter(|path| path.extension().is_some_and(|ending| ending == "lock"))
        .chain(TOP_LEVEL_LOCKS.map(|name| git_dir.join(name)))
}
