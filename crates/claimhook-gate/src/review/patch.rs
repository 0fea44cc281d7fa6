//! The patch that an operator reads: git's own, and the text that git leaves out as binary.
//!
//! One NUL is enough for git, so it shows no line of a file in UTF-16, or of source code that has
//! a NUL in a comment. The gate reads both as text.

use claimhook_core::change::Change;
use claimhook_core::claim::DIRECTORY;
use claimhook_core::error::Result;
use claimhook_core::policy::Policy;
use claimhook_git::{Diff, Id, Repo};

/// How many bytes of a file git searches for a NUL.
const BYTES_THAT_GIT_SEARCHES: usize = 8000;

/// How the lines of a patch start that say what changes, and not where or amid what.
const CHANGE_PREFIXES: [&str; 7] = [
    "diff --git ",
    "+",
    "-",
    "old mode ",
    "new mode ",
    "new file ",
    "Binary ",
];

/// The patch from the tree `before` to the commit `end`, less the file `except`.
pub(crate) fn full_patch(
    repo: &Repo,
    policy: &Policy,
    before: Id,
    end: Id,
    except: Option<&str>,
) -> Result<String> {
    let mut patch = repo.patch(before, end, except)?;
    if !patch.contains("\nBinary files ") {
        return Ok(patch);
    }
    let limits = &policy.limits;
    if let Diff::Changes(changes) = repo.diff(before, repo.tree_of(end)?, usize::MAX)? {
        for change in changes {
            if except.is_none_or(|path| change.path != path)
                && is_binary_to_git(repo, &change, limits.file_bytes)?
            {
                let diff = repo.file_diff(&change, None, limits.file_bytes)?;
                patch.push_str(&diff.unified(limits.lines));
            }
        }
    }
    Ok(patch)
}

/// Whether git takes a side of `change` for binary. One of over `max_bytes` is not read.
fn is_binary_to_git(repo: &Repo, change: &Change, max_bytes: u64) -> Result<bool> {
    for entry in change.old.iter().chain(&change.new) {
        if entry.is_file() && entry.bytes <= max_bytes {
            let bytes = repo.blob(entry)?;
            if bytes
                .iter()
                .take(BYTES_THAT_GIT_SEARCHES)
                .any(|&byte| byte == 0)
            {
                return Ok(true);
            }
        }
    }
    Ok(false)
}

/// The lines of `patch` that say what it changes, less those of claim files.
///
/// A box that is ticked reads the same whether it was pending or skipped.
pub fn changed_lines(patch: &str) -> impl Iterator<Item = String> {
    let claim_header = format!("diff --git a/{DIRECTORY}/");
    let mut is_in_claim = false;
    let lines = patch.split('\n').filter(move |line| {
        if line.starts_with("diff --git ") {
            is_in_claim = line.starts_with(&claim_header) && line.ends_with(".json");
        }
        !is_in_claim
            && CHANGE_PREFIXES
                .iter()
                .any(|prefix| line.starts_with(prefix))
    });
    lines.map(|line| match line.strip_prefix('-') {
        Some(_) => line.replacen("[!]", "[ ]", 1),
        None => line.to_owned(),
    })
}
