//! Where a clone keeps the files of its nights, and the one among them that outlives each night:
//! the journal of attempts.

use std::collections::HashMap;
use std::fs::{self, File, TryLockError};
use std::io::Write;
use std::path::{Path, PathBuf};

use claimhook_core::attempt::{AttemptRecord, AttemptResult};
use claimhook_core::error::{Error, Result};
use claimhook_git::{Repo, write_atomically};

/// How many attempts [`AttemptJournal::compact`] keeps.
const MAX_ATTEMPTS: usize = 10_000;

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

    /// The directory of the logs.
    pub fn logs_dir(&self) -> PathBuf {
        self.dir.join("logs")
    }

    /// The log of the attempt `name`.
    pub fn log_file(&self, name: &str) -> PathBuf {
        self.logs_dir().join(format!("{name}.log"))
    }

    /// Whether a runner is alive in this clone.
    pub(super) fn has_runner(&self) -> bool {
        File::open(self.lock_file())
            .is_ok_and(|file| matches!(file.try_lock_shared(), Err(TryLockError::WouldBlock)))
    }
}

/// The file `attempts.jsonl`: a line for each change to an attempt. An attempt's last line counts.
#[derive(Debug)]
pub struct AttemptJournal {
    path: PathBuf,
    files: NightFiles,
}

impl AttemptJournal {
    /// The journal among `files`, which need not exist.
    pub fn of(files: &NightFiles) -> Self {
        let path = files.dir().join("attempts.jsonl");
        let files = files.clone();
        Self { path, files }
    }

    /// Every attempt, oldest first. A line that cannot be read is passed over.
    pub fn read(&self) -> Vec<AttemptRecord> {
        let bytes = fs::read(&self.path).unwrap_or_default();
        let lines = bytes.split(|&byte| byte == b'\n');
        let mut attempts: Vec<AttemptRecord> = Vec::new();
        let mut positions = HashMap::new();
        for attempt in lines.filter_map(|line| serde_json::from_slice::<AttemptRecord>(line).ok()) {
            match positions.get(&attempt.name) {
                Some(&position) => attempts[position] = attempt,
                None => {
                    positions.insert(attempt.name.clone(), attempts.len());
                    attempts.push(attempt);
                }
            }
        }
        let has_runner = self.files.has_runner();
        for attempt in &mut attempts {
            // This masks the secrets that an older release may have stored.
            attempt.abridge();
            // A runner that died has not written that its attempts are over.
            if attempt.result == AttemptResult::Started && !has_runner {
                attempt.result = AttemptResult::CutShort;
            }
        }
        attempts
    }

    /// Adds `attempt`, or a later state of it. Only the runner may.
    pub fn append(&self, attempt: &AttemptRecord) -> Result {
        let file = File::options().append(true).create(true).open(&self.path);
        file.and_then(|mut file| file.write_all(line_of(attempt).as_bytes()))
            .map_err(Error::cannot(format!("write {}", self.path.display())))
    }

    /// Keeps only the last line of each of the newest attempts, and returns those. Only the runner may.
    pub fn compact(&self) -> Result<Vec<AttemptRecord>> {
        let mut attempts = self.read();
        attempts.drain(..attempts.len().saturating_sub(MAX_ATTEMPTS));
        let lines: String = attempts.iter().map(line_of).collect();
        replace_file(&self.path, &lines)?;
        Ok(attempts)
    }
}

fn line_of(attempt: &AttemptRecord) -> String {
    format!("{}\n", serde_json::json!(attempt))
}

/// Replaces the file at `path` in one step, so that no reader sees half of it.
pub(super) fn replace_file(path: &Path, content: &str) -> Result {
    write_atomically(path, content.as_bytes())
        .map_err(Error::cannot(format!("write {}", path.display())))
}
