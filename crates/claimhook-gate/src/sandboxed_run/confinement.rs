//! Turns a gate's policy into a sandbox, and decides what pushed code must not see.

use std::fs;
use std::path::{Path, PathBuf};

use claimhook_core::environment::Environment;
use claimhook_core::error::Result;
use claimhook_core::policy::{Policy, SandboxChoice};
use claimhook_sandbox::{Isolation, Sandbox, SandboxAccess};
use nix::unistd::{User, geteuid};

/// The size of each of a run's `/tmp`, `/dev/shm` and home directory.
const TEMP_BYTES: u64 = 2 << 30;

/// Directories that hold the system's programs, and so cannot be hidden as a whole.
const SYSTEM_DIRECTORIES: &[&str] = &[
    "/",
    "/usr",
    "/usr/bin",
    "/usr/lib",
    "/usr/local",
    "/usr/sbin",
    "/usr/share",
];

/// The sandbox of the gate at `git_dir`.
///
/// Whoever pushes by path sets the hook's variables, so none is read: `~` is the home that the
/// system lists for this user, and the sandbox's program is looked for in the system's directories.
pub(crate) fn sandbox_for(policy: &Policy, git_dir: &Path) -> Result<Sandbox> {
    let verify = &policy.verify;
    let isolation = match &verify.sandbox {
        SandboxChoice::Bubblewrap => Isolation::Bubblewrap,
        SandboxChoice::None => Isolation::None,
        SandboxChoice::Wrapper(words) => Isolation::Wrapper(words.clone()),
    };
    let readable = Vec::from_iter(verify.readable.iter().map(|path| with_home_expanded(path)));
    let access = SandboxAccess {
        network: verify.network,
        hidden: hidden_paths(policy, git_dir, &readable),
        readable,
        temp_bytes: TEMP_BYTES,
    };
    Sandbox::new(isolation, access, &Environment::default())
}

/// `path` with the home directory of this process's user in place of a leading `~`.
pub(crate) fn with_home_expanded(path: &Path) -> PathBuf {
    match path.strip_prefix("~").ok().zip(own_home()) {
        Some((rest, home)) => home.iter().chain(rest).collect(),
        None => path.to_owned(),
    }
}

fn own_home() -> Option<PathBuf> {
    Some(User::from_uid(geteuid()).ok()??.dir)
}

/// What stays out of sight even where it lies under a system directory or a readable path.
fn hidden_paths(policy: &Policy, git_dir: &Path, readable: &[PathBuf]) -> Vec<PathBuf> {
    let git_dir = resolved(git_dir);
    let mut hidden = vec![git_dir.clone(), "/home".into(), "/root".into()];
    hidden.extend(own_home().filter(|home| home.is_absolute() && !is_system_directory(home)));
    hidden.extend(subdirectories(Path::new("/home")));
    let key_files = (policy.judge.tables()).filter_map(|judge| judge.api_key_file.as_ref());
    hidden.extend(key_files.map(|file| git_dir.join(file)));
    if let Some(parent) = git_dir.parent() {
        let must_stay_visible =
            is_system_directory(parent) || readable.iter().any(|path| resolved(path) == parent);
        if must_stay_visible {
            hidden.extend(subdirectories(parent).filter(|path| is_repository(path)));
        } else {
            hidden.push(parent.to_owned());
        }
    }
    hidden
}

fn resolved(path: &Path) -> PathBuf {
    path.canonicalize().unwrap_or_else(|_| path.to_owned())
}

fn is_system_directory(path: &Path) -> bool {
    let path = resolved(path);
    (SYSTEM_DIRECTORIES.iter()).any(|system| path == Path::new(system))
}

fn subdirectories(parent: &Path) -> impl Iterator<Item = PathBuf> {
    let entries = fs::read_dir(parent).into_iter().flatten().flatten();
    entries
        .map(|entry| entry.path())
        .filter(|path| path.is_dir())
}

fn is_repository(path: &Path) -> bool {
    path.join(".git").exists() || (path.join("HEAD").exists() && path.join("objects").exists())
}
