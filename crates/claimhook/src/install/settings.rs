//! The git settings that the gate needs, and what they were before.

use std::path::PathBuf;

use claimhook_git::Repo;

use crate::error::Result;

const HOOKS_PATH: &str = "core.hooksPath";
const SETTINGS: &[(&str, &str)] = &[
    // Or trees with duplicate entries, `..` or `.GIT` reach the hook.
    ("receive.fsckObjects", "true"),
    ("receive.advertisePushOptions", "true"),
    // Or a pusher's own global setting would skip the gate on a local push, and silently.
    (HOOKS_PATH, "hooks"),
];
/// The directory that `core.hooksPath` named before, whose hooks must keep running.
const SHARED_HOOKS: &str = "claimhook.sharedHooks";

fn earlier(key: &str) -> String {
    format!("claimhook.before.{}", key.replace('.', "-"))
}

fn local(repo: &Repo, key: &str) -> Result<Option<String>> {
    Ok(repo.git(["config", "--local", "--get", key]).answer()?)
}

fn set(repo: &Repo, key: &str, value: &str) -> Result {
    Ok(repo.git(["config", "--local", "--replace-all", "--", key, value]).run()?)
}

/// Returns [`shared_hooks`].
pub fn apply(repo: &Repo) -> Result<Option<PathBuf>> {
    let active = super::active_hooks_dir(repo)?;
    if active.is_dir() && active.canonicalize().ok() != repo.git_dir().join("hooks").canonicalize().ok() {
        set(repo, SHARED_HOOKS, &active.to_string_lossy())?;
    }
    for (key, value) in SETTINGS {
        let current = local(repo, key)?;
        if current.as_deref() != Some(value) {
            set(repo, &earlier(key), &current.unwrap_or_default())?;
            set(repo, key, value)?;
        }
    }
    shared_hooks(repo)
}

pub fn shared_hooks(repo: &Repo) -> Result<Option<PathBuf>> {
    Ok(local(repo, SHARED_HOOKS)?.map(PathBuf::from))
}

pub fn restore(repo: &Repo) -> Result {
    // Git fails when there is nothing to remove, which is just as good.
    let remove = |how: &str, what: &str| repo.git(["config", "--local", how, what]).attempt();
    for (key, _) in SETTINGS {
        match local(repo, &earlier(key))?.as_deref() {
            Some("") => drop(remove("--unset-all", key)?),
            Some(value) => set(repo, key, value)?,
            None => {}
        }
    }
    remove("--remove-section", "claimhook.before")?;
    remove("--remove-section", "claimhook")?;
    Ok(())
}
