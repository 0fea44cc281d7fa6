//! Keeps the owner's own untracked files out of an agent's claim.
//!
//! Git cannot tell who made an untracked file. So the stop hook checks one only if a claim lists it,
//! and records the others, which `claimhook claim` then leaves out for as long as they are untracked.

use std::collections::HashSet;
use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::time::SystemTime;

use bstr::{BString, ByteSlice};
use claimhook_core::change::Change;
use claimhook_core::claim::{self, Claim, is_claim_path};
use claimhook_core::error::{Error, Result};
use claimhook_core::work::Work;
use claimhook_git::{Repo, write_atomically};

/// The file in a clone's git directory that lists the owner's untracked files, with a NUL between them.
const RECORD_FILE: &str = "claimhook-own-files";

/// The untracked files of a clone, by whose they are.
#[derive(Default)]
pub(crate) struct UntrackedFiles {
    /// Claims, and the files that a claim lists.
    pub claimed: Vec<BString>,
    /// Those of the rest that are recorded as the owner's.
    pub owners: Vec<BString>,
    pub unknown: Vec<BString>,
}

impl UntrackedFiles {
    pub fn of(repo: &Repo) -> Result<Self> {
        let as_change = |path| Change {
            path,
            old: None,
            new: None,
        };
        let untracked = Vec::from_iter(repo.untracked_files()?.into_iter().map(as_change));
        let mut unlisted = Vec::from_iter(untracked.iter().filter(|it| !is_claim_path(&it.path)));
        for claim in claims_in_working_tree(repo) {
            unlisted = Work::pair_with(&unlisted, &claim, |_| false).unclaimed;
        }
        let unlisted: HashSet<&BString> = unlisted.iter().map(|change| &change.path).collect();
        let record = fs::read(repo.git_dir().join(RECORD_FILE)).unwrap_or_default();
        let recorded: HashSet<&[u8]> = record.split_str("\0").collect();

        let mut files = Self::default();
        for Change { path, .. } in &untracked {
            let list = if !unlisted.contains(path) {
                &mut files.claimed
            } else if recorded.contains(path.as_slice()) {
                &mut files.owners
            } else {
                &mut files.unknown
            };
            list.push(path.clone());
        }
        Ok(files)
    }

    /// Records the unknown files as the owner's, but for those that were written since the agent's
    /// session started, if that time is known.
    pub fn record_owners(&mut self, repo: &Repo, session_start: Option<SystemTime>) -> Result {
        let is_from_session = |path: &BString| {
            let modified = in_working_tree(repo, path)
                .symlink_metadata()
                .and_then(|it| it.modified());
            session_start.is_some_and(|start| modified.is_ok_and(|time| time >= start))
        };
        self.owners
            .extend(self.unknown.extract_if(.., |path| !is_from_session(path)));
        let path = repo.git_dir().join(RECORD_FILE);
        write_atomically(&path, &bstr::join("\0", &self.owners))
            .map_err(Error::cannot(format_args!("write {}", path.display())))
    }
}

/// As much as can be read of each claim file, committed or not.
fn claims_in_working_tree(repo: &Repo) -> impl Iterator<Item = Claim> {
    let entries = fs::read_dir(in_working_tree(repo, claim::DIRECTORY.as_bytes()));
    (entries.into_iter().flatten().flatten())
        .map(|entry| entry.path())
        .filter(|path| path.is_file() && path.extension() == Some(OsStr::new("json")))
        .filter_map(|path| Some(Claim::salvage(&fs::read(path).ok()?).0))
}

fn in_working_tree(repo: &Repo, path: &[u8]) -> PathBuf {
    let top = repo.work_tree().unwrap_or(repo.git_dir());
    top.join(OsStr::from_bytes(path))
}
