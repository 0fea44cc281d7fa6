//! Makes a real git checkout of the copy that a command runs in.
//!
//! `history` gives the copy its git directory, and `attributes` rewrites the files that a checkout
//! does not hold as they are stored.

mod attributes;
mod history;

use std::path::Path;

use claimhook_core::error::{Error, Result};
use claimhook_git::{Id, Repo, isolated_git};

use self::history::History;

/// Makes a checkout of `dir`, which holds the files of `tree` as they are stored.
///
/// With `may_borrow`, the command can read the directory `history` beside `dir`, and not write it.
pub(super) fn make_checkout(
    repo: &Repo,
    storage: &Path,
    commit: Id,
    tree: Id,
    dir: &Path,
    may_borrow: bool,
) -> Result {
    let history = History {
        repo,
        branch: repo.default_branch()?,
        storage,
        may_borrow,
    };
    check_out(&history, commit_with_tree(repo, commit, tree)?, dir)
}

/// `commit` if it has `tree`, and otherwise a temporary commit of `tree` on top of it.
fn commit_with_tree(repo: &Repo, commit: Id, tree: Id) -> Result<Id> {
    if !commit.is_null() && repo.tree_of(commit)? == tree {
        return Ok(commit);
    }
    let parents = Vec::from_iter((!commit.is_null()).then_some(commit));
    Ok(repo.make_commit(tree, &parents, "", "Try other files")?)
}

/// Makes a checkout of `head` in `dir`, which holds its files as they are stored.
fn check_out(history: &History<'_>, head: Id, dir: &Path) -> Result {
    (history.write_git_directory(head, dir))
        .map_err(Error::cannot("make the copy's git directory"))?;
    isolated_git(dir, &["read-tree", "HEAD"]).run()?;
    attributes::convert_files(history.repo, dir)?;
    // Without this, `git diff-index` takes every file for changed.
    Ok(isolated_git(dir, &["update-index", "-q", "--refresh"]).run()?)
}
