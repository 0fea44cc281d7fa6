//! The gate's sandboxes: what pushed code may see, what it must not, and where its copies are kept.

use std::os::unix::fs::{MetadataExt, chown};
use std::path::{Path, PathBuf};
use std::{fs, io};

use claimhook_core::error::{Error, Result};
use claimhook_core::policy::{Policy, VerifyPolicy};
use claimhook_git::Repo;
use claimhook_git::config::Config;
use claimhook_sandbox::{Sandbox, SandboxAccess};
use nix::unistd::{User, geteuid};

use crate::policy_file::PROGRAM_PATH_KEY;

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

/// The directory of the copies, the build cache and the slots. It may be deleted while nobody pushes.
pub(super) fn storage_path(git_dir: &Path) -> PathBuf {
    git_dir.join("claimhook-verify")
}

/// Makes that directory if there is none, for every Unix user who may write the gate's objects.
pub(super) fn create_storage(git_dir: &Path) -> Result<PathBuf> {
    let path = storage_path(git_dir);
    // Another push may be first, and then its directory serves.
    if !path.is_dir()
        && let Err(error) = create_shared(git_dir, &path)
        && !path.is_dir()
    {
        return Err(Error::cannot(format!("make {}", path.display()))(error)
            .with_hint("Every user who pushes must be able to write the gate's directory."));
    }
    Ok(path)
}

/// Builds the directory aside, so that no other user meets it before it is shared.
fn create_shared(git_dir: &Path, path: &Path) -> io::Result<()> {
    let objects = fs::metadata(git_dir.join("objects"))?;
    let new = tempfile::TempDir::with_prefix_in("claimhook-tmp-", git_dir)?;
    // A rename replaces an empty directory. With a file in it, another push's rename fails instead.
    let note =
        "Copies, packages and build caches for [verify]. Safe to delete while nobody pushes.\n";
    fs::write(new.path().join("README"), note)?;
    let owner = geteuid().is_root().then_some(objects.uid());
    // This fails only for a user outside the group of `objects`, who cannot share with it anyway.
    let _ = chown(new.path(), owner, Some(objects.gid()));
    fs::set_permissions(new.path(), objects.permissions())?;
    fs::rename(new.path(), path)
}

/// The sandbox in which the gate `repo` runs what `verify` says.
///
/// Whoever pushes by path sets the hook's variables, so none is read: `~` is the home that the
/// system lists for this user, and the sandbox's program is looked for where it was at installation.
pub(super) fn sandbox_for(repo: &Repo, policy: &Policy, verify: &VerifyPolicy) -> Result<Sandbox> {
    let readable = readable_paths(verify);
    let access = SandboxAccess {
        network: verify.network,
        hidden: hidden_paths(policy, repo.git_dir(), &readable),
        readable,
        temp_bytes: TEMP_BYTES,
        has_setup: verify.setup.is_some(),
        user: None,
    };
    let directory = Config::of(repo).get_local(PROGRAM_PATH_KEY)?;
    Sandbox::new(
        verify.sandbox.clone(),
        access,
        &directory.unwrap_or_default(),
    )
}

/// The paths of `verify.readable`, with the home directory of this process's user in place of `~`.
pub(super) fn readable_paths(verify: &VerifyPolicy) -> Vec<PathBuf> {
    let expanded = |path: &PathBuf| match path.strip_prefix("~").ok().zip(own_home()) {
        Some((rest, home)) => home.iter().chain(rest).collect(),
        None => path.clone(),
    };
    verify.readable.iter().map(expanded).collect()
}

pub(super) fn own_home() -> Option<PathBuf> {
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
