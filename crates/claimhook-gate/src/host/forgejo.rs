//! Forgejo from version 16, which has one directory of hooks for all its repositories.
//!
//! It names that directory in `core.hooksPath`, in a git configuration that only its own git
//! processes read. The hooks there check write access and branch protection, and then run those in
//! the repository's `hooks/NAME.d/`. A `core.hooksPath` in the repository switches them all off.
//! Apart from that, Forgejo's hooks and variables are [Gitea's](super::gitea).

use std::ffi::OsString;
use std::fs;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};

use claimhook_core::error::{Error, Result};
use claimhook_core::operation::Environment;
use claimhook_git::config::Config;
use claimhook_git::{Repo, setup};

use super::gitea;
use crate::hints::install_command;
use crate::ref_update::RefUpdate;

/// The key that remembers the directory that `core.hooksPath` named before the gate set it.
pub(crate) const SHARED_HOOKS_KEY: &str = "claimhook.sharedHooks";

/// The file in a repository that holds the path of Forgejo's hooks, as a push last showed it.
const REMEMBERED_HOOKS_FILE: &str = "claimhook-forgejo-hooks";

/// Where the usual set-ups keep Forgejo's git home, seen from a directory above its repositories.
const USUAL_HOMES: &[&str] = &["home", "data/home", "gitea/home", "forgejo/home"];

/// Forgejo's directory of hooks, if there is a way to tell it from outside a push.
pub(crate) fn central_hooks(repo: &Repo) -> Result<Option<PathBuf>> {
    Ok(remembered_hooks(repo)
        .or(configured_hooks(repo)?)
        .or_else(|| hooks_near(repo.git_dir())))
}

/// Forgejo's directory of hooks, if git's configuration as this user has it names it, or once did.
pub(crate) fn configured_hooks(repo: &Repo) -> Result<Option<PathBuf>> {
    let config = Config::of(repo);
    let named = [
        config.inherited_path("core.hooksPath")?,
        config.get_local(SHARED_HOOKS_KEY)?.map(PathBuf::from),
    ];
    let mut dirs = named.into_iter().flatten();
    Ok(dirs.find(|dir| dir.is_absolute() && gitea::has_access_hook(dir)))
}

/// The hooks of a Forgejo whose data lies around the repository at `git_dir`.
pub(crate) fn hooks_near(git_dir: &Path) -> Option<PathBuf> {
    central_hooks_near(git_dir).find(|dir| gitea::has_access_hook(dir))
}

/// Each directory of hooks near `git_dir` that has a git configuration beside it, as Forgejo's has.
pub(crate) fn central_hooks_near(git_dir: &Path) -> impl Iterator<Item = PathBuf> {
    // The first three ancestors are the repository, its owner, and the root of all repositories.
    let above_root = git_dir.ancestors().skip(3).take(2);
    let usual = above_root.flat_map(|dir| USUAL_HOMES.iter().map(|home| dir.join(home)));
    let beside_root = repositories_root(git_dir)
        .and_then(|root| root.parent()?.read_dir().ok())
        .into_iter()
        .flatten()
        .flatten()
        .flat_map(|entry| [entry.path(), entry.path().join("home")]);
    usual
        .chain(beside_root)
        .filter(|home| home.join(".gitconfig").exists())
        .map(|home| home.join("hooks"))
        .filter(|hooks| hooks.join("pre-receive").exists())
}

/// `ROOT`, if `git_dir` is `ROOT/OWNER/NAME.git` and `ROOT` is named as Forgejo's usually is.
pub(crate) fn repositories_root(git_dir: &Path) -> Option<&Path> {
    let root = git_dir.ancestors().nth(2)?;
    let is_named_so = root.file_name()?.as_bytes().ends_with(b"repositories");
    (is_named_so && git_dir.extension()? == "git").then_some(root)
}

/// Why Forgejo refuses the push, if it does. Only a hook that Forgejo runs can ask this.
///
/// It also notes where Forgejo's hooks are, so that an approval can run them later.
pub fn refusal(repo: &Repo, updates: &[RefUpdate]) -> Result<Option<String>> {
    let hooks = setup::hooks_dir(repo)?;
    if !gitea::has_access_hook(&hooks) {
        return Ok(None);
    }
    if remembered_hooks(repo).as_ref() != Some(&hooks) {
        // If this fails, an approval warns that it could not tell Forgejo.
        let _ = fs::write(memory_path(repo), hooks.as_os_str().as_bytes());
    }
    gitea::refusal(&hooks, updates, "Forgejo")
}

/// Fails if Forgejo sends this push, and a gate that was installed for git alone hides its hooks.
///
/// Anyone who can read the repository could then write to it, so no push may go on. A push that no
/// forge sends costs no process here.
pub(crate) fn require_own_hooks(repo: &Repo, environment: &Environment) -> Result {
    if environment.get_os(gitea::PUSHER_VARIABLE).is_none() {
        return Ok(());
    }
    let config = Config::of(repo);
    let Some(hooks) = config.inherited_path("core.hooksPath")? else {
        return Ok(());
    };
    let still_run = config.get_local(SHARED_HOOKS_KEY)?.map(PathBuf::from);
    let is_hidden = hooks.is_absolute()
        && hooks.join("pre-receive").exists()
        && still_run.as_ref() != Some(&hooks)
        && setup::hooks_dir(repo)? != hooks;
    if !is_hidden {
        return Ok(());
    }
    let cause = "the gate was installed for git alone, and keeps Forgejo's own checks from running";
    Err(Error::usage(cause).with_hint(format!(
        "An operator runs `{} --host forgejo` on the server.",
        install_command(repo.git_dir())
    )))
}

/// Removes the note of where Forgejo's hooks are, if there is one.
pub(crate) fn forget_hooks(repo: &Repo) {
    // A note that stays does no harm.
    let _ = fs::remove_file(memory_path(repo));
}

fn remembered_hooks(repo: &Repo) -> Option<PathBuf> {
    let dir = PathBuf::from(OsString::from_vec(fs::read(memory_path(repo)).ok()?));
    (dir.is_absolute() && gitea::has_access_hook(&dir)).then_some(dir)
}

fn memory_path(repo: &Repo) -> PathBuf {
    repo.git_dir().join(REMEMBERED_HOOKS_FILE)
}
