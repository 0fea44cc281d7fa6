//! The file `attempts.jsonl`: a line for each change to an attempt. An attempt's last line counts.

use std::collections::HashMap;
use std::fs::{self, File};
use std::io::Write;
use std::path::PathBuf;

use claimhook_core::attempt::AttemptRecord;
use claimhook_core::error::{Error, Result};

use super::files::{NightFiles, replace_file};

/// How many attempts [`AttemptJournal::compact`] keeps.
const MAX_ATTEMPTS: usize = 10_000;

/// The records of the attempts that were made in one clone.
#[derive(Debug)]
pub struct AttemptJournal {
    path: PathBuf,
}

impl AttemptJournal {
    /// The journal among `files`, which need not exist.
    pub fn of(files: &NightFiles) -> Self {
        let path = files.dir().join("attempts.jsonl");
        Self { path }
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
