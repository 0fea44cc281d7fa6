//! Sets the git configuration that the gate needs, and remembers what it was before.

use std::path::PathBuf;

use claimhook_core::error::Result;
use claimhook_git::config::Config;
use claimhook_git::{Repo, setup};

use crate::host::Host;
use crate::host::forgejo::SHARED_HOOKS_KEY;

const HOOKS_PATH: &str = "core.hooksPath";

/// The keys that the gate sets to true on every host.
const SWITCHES: [&str; 2] = [
    // Without this, trees with duplicate entries, `..` or `.GIT` reach the hook.
    "receive.fsckObjects",
    "receive.advertisePushOptions",
];

/// The key that remembers the earlier value of `key`. An empty value means that it had none.
fn backup_key(key: &str) -> String {
    format!("claimhook.before.{}", key.replace('.', "-"))
}

/// Sets what the gate needs on `host`, and takes back what a gate for another host has set.
pub fn apply(repo: &Repo, host: Host) -> Result {
    let config = Config::of(repo);
    for key in SWITCHES {
        set(&config, key, "true")?;
    }
    let Some(hooks_path) = host.hooks_path() else {
        match own_hooks_path(repo)? {
            Some(path) => config.set(HOOKS_PATH, &path)?,
            None => config.unset(HOOKS_PATH)?,
        }
        config.unset(&backup_key(HOOKS_PATH))?;
        return Ok(config.unset(SHARED_HOOKS_KEY)?);
    };
    let active = setup::hooks_dir(repo)?;
    let is_active =
        |dir: &str| active.canonicalize().ok() == repo.git_dir().join(dir).canonicalize().ok();
    if active.is_dir() && !is_active("hooks") && !is_active(hooks_path) {
        config.set(SHARED_HOOKS_KEY, &active.to_string_lossy())?;
    }
    // Without this, a pusher's own global setting would silently skip the gate on a local push.
    set(&config, HOOKS_PATH, hooks_path)
}

/// Gives `key` this value, and remembers the one that it replaces.
fn set(config: &Config<'_>, key: &str, value: &str) -> Result {
    let current = config.get_local(key)?;
    if current.as_deref() != Some(value) {
        config.set(&backup_key(key), &current.unwrap_or_default())?;
        config.set(key, value)?;
    }
    Ok(())
}

/// The repository's own `core.hooksPath`, as it would be had no gate set it.
pub(crate) fn own_hooks_path(repo: &Repo) -> Result<Option<String>> {
    let config = Config::of(repo);
    let current = config.get_local(HOOKS_PATH)?;
    let is_a_gates = |path: &str| Host::ALL.iter().any(|host| host.hooks_path() == Some(path));
    Ok(match config.get_local(&backup_key(HOOKS_PATH))? {
        Some(before) if current.as_deref().is_some_and(is_a_gates) => {
            Some(before).filter(|path| !path.is_empty())
        }
        _ => current,
    })
}

/// The directory of hooks that git ran for `repo` in place of its own, before [`apply`].
pub(crate) fn shared_hooks_dir(repo: &Repo) -> Result<Option<PathBuf>> {
    Ok(Config::of(repo)
        .get_local(SHARED_HOOKS_KEY)?
        .map(PathBuf::from))
}

/// Undoes [`apply`].
pub fn restore(repo: &Repo) -> Result {
    let config = Config::of(repo);
    for key in SWITCHES.into_iter().chain([HOOKS_PATH]) {
        match config.get_local(&backup_key(key))?.as_deref() {
            Some("") => config.unset(key)?,
            Some(value) => config.set(key, value)?,
            None => {}
        }
    }
    config.remove_section("claimhook.before")?;
    Ok(config.remove_section("claimhook")?)
}
