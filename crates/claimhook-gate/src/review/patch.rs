//! The patch that an operator reads: git's own, and the text that git leaves out as binary.
//!
//! One NUL is enough for git, so it shows no line of a file in UTF-16, or of source code that has
//! a NUL in a comment. The gate reads both as text.

use std::collections::HashMap;

use claimhook_core::change::Change;
use claimhook_core::claim::DIRECTORY;
use claimhook_core::error::Result;
use claimhook_core::finding::Finding;
use claimhook_core::policy::Policy;
use claimhook_core::work::{has_generated_name, is_lock_file, reads_like_source};
use claimhook_git::{Diff, Id, Repo};
use serde::Serialize;

/// How many bytes of a file git searches for a NUL.
const BYTES_THAT_GIT_SEARCHES: usize = 8000;

/// The line before the text of each file that git has left out.
const TEXT_HEADING: &str = "\nGit takes this file for binary. Its text:\n";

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

/// A change for a person to read. It serialises as its text.
#[derive(Debug, Serialize)]
#[serde(transparent)]
pub struct Patch {
    /// The whole patch.
    pub text: String,
    /// The path of each file that is shown last and folded, by the first line of its part of `text`.
    #[serde(skip)]
    folded: HashMap<String, String>,
}

impl Patch {
    /// The patch from the tree `before` to the commit `end`, less the file `except`.
    ///
    /// Lock files and other generated files are folded, unless one of `findings` is about them.
    pub fn new(
        repo: &Repo,
        policy: &Policy,
        (before, end): (Id, Id),
        except: Option<&str>,
        findings: &[Finding],
    ) -> Result<Self> {
        let mut folded = HashMap::new();
        for change in changes(repo, before, end)? {
            let path = change.name();
            if is_generated(repo, policy, &change)?
                && !findings.iter().any(|it| it.path.as_ref() == Some(&path))
            {
                folded.insert(format!("diff --git a/{path} b/{path}\n"), path);
            }
        }
        let text = full_patch(repo, policy, before, end, except)?;
        Ok(Self { text, folded })
    }

    /// Git's own patch, and then the text that it left out. Only in the first are paths quoted, so
    /// that no file's name can pass for a line of the patch.
    fn halves(&self) -> (&str, &str) {
        let end = self.text.find(TEXT_HEADING);
        self.text.split_at(end.unwrap_or(self.text.len()))
    }

    /// The text without the folded files, and then the path and the text of each of those.
    pub fn parts(&self) -> (String, Vec<(&str, String)>) {
        let (by_git, left_out) = self.halves();
        let (mut rest, mut folded) = (String::new(), Vec::<(&str, String)>::new());
        let mut is_folded = false;
        for line in by_git.split_inclusive('\n') {
            if line.starts_with("diff --git ") {
                let path = self.folded.get(line);
                is_folded = path.is_some();
                folded.extend(path.map(|path| (path.as_str(), String::new())));
            }
            match folded.last_mut().filter(|_| is_folded) {
                Some((_, text)) => text.push_str(line),
                None => rest.push_str(line),
            }
        }
        (rest + left_out, folded)
    }

    /// Whether the file at `path` is shown last and folded.
    pub(super) fn folds(&self, path: &str) -> bool {
        let first_line = format!("diff --git a/{path} b/{path}\n");
        self.folded.contains_key(&first_line)
    }

    /// The old and the new path of each file that git takes for renamed.
    pub(super) fn renames(&self) -> impl Iterator<Item = (&str, &str)> {
        let lines = self.halves().0.split('\n');
        lines.clone().zip(lines.skip(1)).filter_map(|(old, new)| {
            (old.strip_prefix("rename from ")).zip(new.strip_prefix("rename to "))
        })
    }
}

/// Each path that differs between the tree `before` and the commit `end`.
pub(super) fn changes(repo: &Repo, before: Id, end: Id) -> Result<Vec<Change>> {
    Ok(match repo.diff(before, repo.tree_of(end)?, usize::MAX)? {
        Diff::Changes(changes) => changes,
        Diff::TooLarge(_) => Vec::new(),
    })
}

/// Whether a program wrote the file of `change`. A lock file that reads like source code does not count.
fn is_generated(repo: &Repo, policy: &Policy, change: &Change) -> Result<bool> {
    if !has_generated_name(&policy.paths.generated, change) {
        return Ok(false);
    }
    Ok(match &change.new {
        Some(new) if is_lock_file(change) && new.bytes <= policy.limits.file_bytes => {
            !reads_like_source(&repo.blob(new)?)
        }
        _ => true,
    })
}

/// The text of [`Patch::new`].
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
    for change in changes(repo, before, end)? {
        if except.is_none_or(|path| change.path != path)
            && is_binary_to_git(repo, &change, limits.file_bytes)?
        {
            let diff = repo.file_diff(&change, None, limits.file_bytes)?;
            patch.push_str(&format!("{TEXT_HEADING}{}", diff.unified(limits.lines)));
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
