//! Counts how often the hook has sent one session of an agent back, since some agents never do.

use std::fs;
use std::path::PathBuf;

use claimhook_core::error::{Error, Result};
use claimhook_core::text::fingerprint;
use claimhook_git::Repo;
use serde::{Deserialize, Serialize};

/// The directory, in a clone's git directory, with a file for each session that has been sent back.
const DIRECTORY: &str = "claimhook-stops";

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct SessionRecord {
    /// How many stops in a row were blocked.
    blocks: u32,
    /// The findings with which the agent was last let go, as a fingerprint.
    let_go_with: Option<String>,
}

/// The count of one session.
pub struct BlockCounter {
    path: PathBuf,
}

impl BlockCounter {
    /// The count of `session` in the clone `repo`.
    pub fn of(repo: &Repo, session: &str) -> Self {
        Self {
            path: repo.git_dir().join(DIRECTORY).join(fingerprint([session])),
        }
    }

    /// Whether to block a stop with these `findings`, which is then counted.
    ///
    /// After `limit` blocks the agent is let go. It is blocked again only in a later turn, which is one
    /// that `is_sent_back` is false for, and only for other findings.
    pub fn count_block(&self, findings: String, limit: u32, is_sent_back: bool) -> Result<bool> {
        let saved = fs::read(&self.path).unwrap_or_default();
        let old: SessionRecord = serde_json::from_slice(&saved).unwrap_or_default();
        let was_let_go = (old.let_go_with).is_some_and(|known| is_sent_back || known == findings);
        let should_block = !was_let_go && old.blocks < limit;
        let new = SessionRecord {
            blocks: if should_block { old.blocks + 1 } else { 0 },
            let_go_with: (!should_block).then_some(findings),
        };
        let save = || {
            fs::create_dir_all(self.path.parent().unwrap_or(&self.path))?;
            fs::write(&self.path, serde_json::json!(new).to_string())
        };
        save().map_err(Error::cannot(format_args!("write {}", self.path.display())))?;
        Ok(should_block)
    }

    /// Forgets the session's blocks.
    pub fn reset(&self) {
        // A count that stays only lets the agent go sooner.
        let _ = fs::remove_file(&self.path);
    }
}
