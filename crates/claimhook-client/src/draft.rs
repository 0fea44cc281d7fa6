//! The `claim` operation: drafts the claim for a clone's unpushed work, committed or not.
//!
//! The owner's own untracked files stay out of it. Git cannot tell who made an untracked file, so the
//! stop hook checks one only if a claim lists it. It records the others as the owner's, and a draft
//! leaves those out for as long as they are untracked.

use std::collections::HashSet;
use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use bstr::{BString, ByteSlice};
use claimhook_core::change::Change;
use claimhook_core::claim::{self, Claim, DIRECTORY, is_claim_path};
use claimhook_core::error::{Error, Result};
use claimhook_core::operation::Reporter;
use claimhook_core::text::counted;
use claimhook_core::work::Work;
use claimhook_gate::dry_run::{self, EvaluationContext};
use claimhook_gate::{RefUpdate, open_repo};
use claimhook_git::work_tree::uncommitted_paths;
use claimhook_git::{Repo, write_atomically};

use crate::upstream::Upstream;

/// A drafted claim, and the file that it belongs in.
#[derive(Debug)]
pub struct ClaimDraft {
    /// The claim, with the descriptions that are not written yet left blank.
    pub claim: Claim,
    /// The file's path in the repository.
    pub file: String,
    full_path: PathBuf,
}

impl ClaimDraft {
    /// Writes the draft to its file, unless that would lose text which could not be read.
    pub fn save(&self) -> Result {
        let path = &self.full_path;
        let write = || {
            std::fs::create_dir_all(path.with_file_name(""))?;
            if path.is_symlink() {
                std::fs::remove_file(path)?;
            } else if let Some(fault) = std::fs::read(path)
                .ok()
                .and_then(|found| why_not_carried_over(&found))
            {
                let cause =
                    format!("it holds text that cannot be read ({fault}); mend it or delete it");
                return Err(std::io::Error::other(cause));
            }
            std::fs::write(path, self.claim.to_json())
        };
        write().map_err(Error::cannot(format_args!("write {}", path.display())))
    }
}

/// Drafts `.claim/NAME.json` for the clone at `dir`, and writes nothing.
///
/// It keeps what the last unpushed claim says, unless `task` names another task.
pub fn draft_claim(
    dir: &Path,
    name: &str,
    task: Option<&str>,
    reporter: &dyn Reporter,
) -> Result<ClaimDraft> {
    let file = format!("{DIRECTORY}/{name}.json");
    if !is_claim_path(file.as_bytes()) {
        return Err(Error::usage("--name must be a plain name, with no slash"));
    }
    let upstream = Upstream::of(open_repo(dir)?)?;
    let repo = &upstream.repo;
    let work_tree = repo.work_tree().ok_or_else(|| {
        Error::usage("a claim is drafted in a clone, and this has no working tree")
    })?;
    let policy = upstream
        .remembered_policy()
        .unwrap_or_else(|| upstream.policy(reporter));
    let untracked = UntrackedFiles::of(repo)?;
    if !untracked.owners.is_empty() {
        reporter.warning(&format!(
            "the draft leaves out {} of the clone's owner. Run `git add` on any file that belongs to this work",
            counted(untracked.owners.len(), "untracked file")
        ));
    }
    let update = RefUpdate {
        reference: upstream.branch.clone(),
        old: upstream.tip()?,
        new: repo.snapshot(&[untracked.claimed, untracked.unknown].concat())?,
    };
    let branch_prefix = upstream.branch_prefix();
    let context = EvaluationContext::new(repo, &policy, None, &branch_prefix);
    Ok(ClaimDraft {
        claim: dry_run::draft_claim(&context, &update, task)?,
        full_path: work_tree.join(&file),
        file,
    })
}

/// The fault of a claim file of which nothing could be carried into a draft, and that has some text.
///
/// It may hold an agent's only copy of its descriptions.
fn why_not_carried_over(content: &[u8]) -> Option<String> {
    let blank = Claim::default();
    let has_text = content.trim_ascii().len() > blank.to_json().len();
    if !has_text || Claim::salvage(content).0 != blank {
        return None;
    }
    Claim::parse(content).err()?.into_iter().next()
}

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

    /// Records the unknown files as the owner's, but for tracked files that were moved, and those that
    /// were written since the agent's session started, if that time is known.
    pub(crate) fn record_owners(
        &mut self,
        repo: &Repo,
        session_start: Option<SystemTime>,
    ) -> Result {
        // The files of a moved directory keep all their times, but are gone from where git knows them.
        let gone = uncommitted_paths(repo)?
            .into_iter()
            .map(|path| in_working_tree(repo, &path));
        let gone: Vec<PathBuf> = gone.filter(|path| !path.exists()).collect();
        let gone_names: HashSet<_> = gone.iter().map(|path| path.file_name()).collect();
        let is_from_session = |path: &BString| {
            let path = in_working_tree(repo, path);
            let file = path.symlink_metadata();
            gone_names.contains(&path.file_name())
                || session_start.zip(file.ok()).is_some_and(|(start, file)| {
                    // A file that was moved keeps its modification time, but not its change time.
                    let changed = UNIX_EPOCH
                        + Duration::new(file.ctime().unsigned_abs(), file.ctime_nsec() as u32);
                    file.modified().is_ok_and(|time| time >= start) || changed > start
                })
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
