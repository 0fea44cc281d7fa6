//! Gitolite, which checks access to a branch in its `update` hook, after the gate has run.

use std::path::{Path, PathBuf};
use std::process::Command;

use claimhook_core::error::{Error, Result};
use claimhook_core::operation::Environment;
use claimhook_git::Repo;

use crate::ref_update::RefUpdate;

/// The variable in which gitolite names the pusher.
pub(crate) const PUSHER_VARIABLE: &str = "GL_USER";

/// The `.gitolite` directory that the repository's `update` hook is a link into, if it is one.
pub(crate) fn admin_dir(git_dir: &Path) -> Option<PathBuf> {
    let hook = git_dir
        .join("hooks/update")
        .read_link()
        .ok()
        .filter(|path| path.ends_with("hooks/common/update"))?;
    hook.ancestors().nth(3).map(Path::to_owned)
}

/// Why gitolite will refuse the push, if it will.
///
/// This asks its `access` command, since the `update` hook would log a push that may never land.
pub fn refusal(
    repo: &Repo,
    updates: &[RefUpdate],
    environment: &Environment,
) -> Result<Option<String>> {
    let variables = ["GL_BINDIR", "GL_REPO", PUSHER_VARIABLE].map(|name| environment.get(name));
    let [Some(programs), Some(repository), Some(user)] = variables else {
        return Ok(None);
    };
    // Nothing else can be parked, struck or judged.
    let moves_branch =
        |update: &&RefUpdate| update.reference.starts_with("refs/heads/") && !update.new.is_null();
    for update in updates.iter().filter(moves_branch) {
        for permission in permissions_needed(repo, update) {
            let answer = Command::new(Path::new(programs).join("commands/access"))
                .args([repository, user, permission, &update.reference])
                .output()
                .map_err(Error::cannot("ask gitolite"))?;
            if !answer.status.success() {
                let printed = [answer.stdout, answer.stderr].concat();
                return Ok(Some(format!(
                    "gitolite refuses this push: {}",
                    String::from_utf8_lossy(&printed).trim()
                )));
            }
        }
    }
    Ok(None)
}

/// Gitolite's letters for `update`: create, write or rewind, and perhaps merge.
///
/// In a repository whose rules have no `C` or no `M`, the `access` command reads that one as `W`.
fn permissions_needed(repo: &Repo, update: &RefUpdate) -> Vec<&'static str> {
    if update.old.is_null() {
        // Gitolite does not look for merges in a new branch.
        return vec!["C"];
    }
    let is_rewind = !repo.is_ancestor(update.old, update.new).unwrap_or(true);
    let mut permissions = vec![if is_rewind { "+" } else { "W" }];
    // What cannot be read here gets its finding from the gate's own checks.
    if repo.has_merge(update.old, update.new).unwrap_or(false) {
        permissions.push("M");
    }
    permissions
}

/// The variables of a push by `operator`.
pub(crate) fn push_variables(repo: &Repo, operator: &str) -> Vec<(&'static str, String)> {
    let mut variables = vec![(PUSHER_VARIABLE, operator.to_owned())];
    variables.extend(repository_name(repo.git_dir()).map(|name| ("GL_REPO", name)));
    variables
}

/// Gitolite's name for the repository, if it lies in the usual `~/repositories`.
fn repository_name(git_dir: &Path) -> Option<String> {
    let base = admin_dir(git_dir)?.with_file_name("repositories");
    let inside = git_dir.strip_prefix(base.canonicalize().ok()?).ok()?;
    Some(inside.to_str()?.strip_suffix(".git")?.to_owned())
}
