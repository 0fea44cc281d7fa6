//! Makes a real git checkout of the copy that a command runs in.
//!
//! `history` gives the copy its git directory, and `attributes` rewrites the files that a checkout
//! does not hold as they are stored. `submodules` fetches submodules, and `submodule_check` says
//! what it means for a push if one cannot be fetched.

mod attributes;
mod history;
mod submodule_check;
mod submodules;

use std::fs;
use std::path::{Path, PathBuf};

use claimhook_core::checks::debris_added::SUBMODULES_FILE;
use claimhook_core::error::{Error, Result};
use claimhook_git::copy::Index;
use claimhook_git::{Id, Ref, Repo};
use claimhook_sandbox::remove_tree;

use self::history::History;
pub(crate) use self::submodule_check::check_submodules;
pub use self::submodule_check::require_fetchable_submodules;
use self::submodules::{Submodules, submodules_of};
use super::packages::Version;
use super::sandbox::storage_path;

/// The most submodules in one copy, nested ones included. A few repositories can name each other
/// into millions.
const MAX_SUBMODULES: usize = 500;

/// Makes a checkout of `dir`, which holds the files of `version` as they are stored.
///
/// With `may_borrow`, the command can read the directory `history` beside `dir`, and not write it.
pub(super) fn make_checkout(repo: &Repo, version: Version, dir: &Path, may_borrow: bool) -> Result {
    let (storage, tree) = (&storage_path(repo.git_dir()), version.tree);
    let history = History {
        repo,
        branch: repo.default_branch()?,
        storage,
        may_borrow,
    };
    check_out(&history, commit_with_tree(repo, version.commit, tree)?, dir)?;
    Index(dir).blank_claims()?;
    if dir.join(SUBMODULES_FILE).is_file() {
        check_out_submodules(repo, storage, tree, dir)?;
    }
    Ok(())
}

/// Checks out the submodules of `tree` in `dir`, and theirs. One that cannot be fetched stays empty,
/// since the command may not need it.
fn check_out_submodules(repo: &Repo, storage: &Path, tree: Id, dir: &Path) -> Result {
    let submodules = Submodules::new(repo)?;
    let listed = submodules.in_tree(repo, tree)?;
    let mut pending = Vec::from_iter(listed.into_iter().map(|it| (PathBuf::from(&it.path), it)));
    for _ in 0..=MAX_SUBMODULES {
        let Some((path, submodule)) = pending.pop() else {
            return Ok(());
        };
        if !submodule.is_wanted {
            continue;
        }
        let Ok(source) = submodules.find(&submodule, &path)? else {
            continue;
        };
        let (place, tree) = (dir.join(&path), source.tree_of(submodule.commit)?);
        // The build cache may have put files there.
        (remove_tree(&place).and_then(|()| fs::create_dir(&place)))
            .map_err(Error::cannot(format!("empty {}", path.display())))?;
        source.export(tree)?.write_all(&place)?;
        let history = History {
            repo: &source,
            branch: Ref {
                name: "refs/heads/main".to_owned(),
                id: submodule.commit,
            },
            storage,
            may_borrow: false,
        };
        check_out(&history, submodule.commit, &place)?;
        let nested = submodules_of(&source, tree, Some(&submodule.url))?;
        pending.extend(nested.into_iter().map(|it| (path.join(&it.path), it)));
    }
    let cause = format!("the tree has more than {MAX_SUBMODULES} submodules");
    Err(Error::environment(cause))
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
    write_index(history, dir)?;
    attributes::convert_files(history.repo, dir)
}

/// Writes the index of `dir`. Its files must be as they are stored, since the index is used again.
fn write_index(history: &History<'_>, dir: &Path) -> Result {
    let (kept, lock) = (history.lock_kept_files()).map_err(Error::cannot("keep an index"))?;
    let (index, last_index) = (dir.join(".git/index"), kept.join("index"));
    // With the last run's index, git hashes only the files that were written since. Losing that
    // index costs only time.
    let _ = fs::copy(&last_index, &index);
    drop(lock);
    if Index(dir).read_head().is_err() {
        remove_tree(&index).map_err(Error::cannot("remove an index"))?;
        Index(dir).read_head()?;
    }
    let _ = (history.lock_kept_files()).and_then(|_lock| fs::copy(index, last_index));
    Ok(())
}
