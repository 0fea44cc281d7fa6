//! Lets other processes see which entries are being approved or retried just now.
//!
//! Each landing keeps a file locked that names its entry, so a landing that is killed shows no more.

use std::collections::HashSet;
use std::fs::{self, File, Permissions, TryLockError};
use std::io::{self, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;

use claimhook_git::Repo;
use tempfile::NamedTempFile;

/// How the names of those files start, in the git directory.
const PREFIX: &str = "claimhook-landing-";

/// Marks the entry `name` as being landed, until the result is dropped.
pub(super) fn mark(repo: &Repo, name: &str) -> io::Result<NamedTempFile> {
    for (path, _, _) in marks(repo).filter(|(_, _, is_held)| !is_held) {
        let _ = fs::remove_file(path);
    }
    let mut file = tempfile::Builder::new()
        .prefix(PREFIX)
        .permissions(Permissions::from_mode(0o644))
        .tempfile_in(repo.git_dir())?;
    file.as_file().lock()?;
    file.write_all(name.as_bytes())?;
    Ok(file)
}

/// The refs of the entries that are being approved or retried.
pub fn entries_being_landed(repo: &Repo) -> HashSet<String> {
    let held = marks(repo).filter(|(_, _, is_held)| *is_held);
    held.map(|(_, name, _)| name).collect()
}

/// The path of each mark, its entry, and whether its landing is alive. An empty one is still being made.
fn marks(repo: &Repo) -> impl Iterator<Item = (PathBuf, String, bool)> {
    let files = fs::read_dir(repo.git_dir()).into_iter().flatten().flatten();
    let own = files.filter(|file| file.file_name().to_string_lossy().starts_with(PREFIX));
    own.filter_map(|file| {
        let mark = File::open(file.path()).ok()?;
        let name = io::read_to_string(&mark).ok().filter(|it| !it.is_empty())?;
        let is_held = matches!(mark.try_lock_shared(), Err(TryLockError::WouldBlock));
        Some((file.path(), name, is_held))
    })
}
