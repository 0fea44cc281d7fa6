//! Moves the checked-out branch of a user's clone forward, with its working tree.

use std::fs::File;

use bstr::{BString, ByteSlice};

use crate::error::Result;
use crate::id::Id;
use crate::repo::Repo;

/// The length of the two status letters and the space before a path in `git status --porcelain`.
const STATUS_BYTES: usize = 3;

/// The paths that differ from `HEAD` in the index or the working tree, untracked files included.
pub fn uncommitted_paths(repo: &Repo) -> Result<Vec<BString>> {
    let status = repo
        .git(["--no-optional-locks", "status", "--porcelain", "-z"])
        .args([
            "--untracked-files=all",
            "--no-renames",
            "--ignore-submodules",
        ])
        .bytes()?;
    let paths = status
        .split_str("\0")
        .filter_map(|line| line.get(STATUS_BYTES..));
    Ok(paths.map(BString::from).collect())
}

/// Moves the current branch on to `commit`, and keeps uncommitted changes to other files.
///
/// Git finishes this even if the caller is killed, and holds `lock` until then: a working tree that
/// is half updated looks like the user's own edits.
pub fn fast_forward(repo: &Repo, commit: Id, lock: File) -> Result<()> {
    repo.git(["-c", "maintenance.auto=false", "-c", "gc.auto=0", "merge"])
        .args([
            "--quiet",
            "--ff-only",
            "--no-squash",
            "--no-autostash",
            "--no-verify-signatures",
        ])
        .args(["--no-overwrite-ignore", &commit.to_string()])
        .run_to_its_end(lock)
}
