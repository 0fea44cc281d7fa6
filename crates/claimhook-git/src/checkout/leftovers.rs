//! Clears away what an agent left in a checkout, and that a forced `git checkout` would keep:
//! linked worktrees, refs of its own, and the modes of files.

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::fs::{self, Permissions};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use bstr::ByteSlice;
use claimhook_core::error::{Error, Result};

use super::layout::CheckoutLayout;
use crate::refs::RefEdit;
use crate::repo::Repo;

/// Where the refs go that an agent made, since one may hold work.
const LEFTOVER_REFS: &str = "refs/claimhook/leftovers/";

/// The refs that are the runner's and the gate's own.
const OWN_REFS: [&str; 2] = ["refs/claimhook/", "refs/needs-review/"];

/// The bits of a mode that say who may read, write and run.
const PERMISSION_BITS: u32 = 0o777;

/// Unregisters every linked worktree, and moves its files to a new directory beside the checkout.
///
/// One would keep its branch from being checked out, and one inside the checkout would be staged.
pub fn move_worktrees_aside(layout: &CheckoutLayout) -> Result {
    let registry = layout.git_dir().join("worktrees");
    for entry in fs::read_dir(&registry).into_iter().flatten().flatten() {
        if let Some(dir) = linked_worktree(&entry.path())
            && !layout.work_dir().starts_with(&dir)
        {
            let aside = tempfile::Builder::new()
                .prefix("worktree-")
                .tempdir_in(layout.work_dir().with_file_name(""))
                .map_err(Error::cannot("make a directory beside the checkout"))?;
            // One on another file system stays where it is, and is in nobody's way there.
            if fs::rename(&dir, aside.path()).is_ok() {
                let _ = aside.keep();
            }
        }
    }
    // Usually there is none.
    let _ = fs::remove_dir_all(registry);
    Ok(())
}

/// The directory of the worktree that `entry` registers, if that worktree points back at it.
fn linked_worktree(entry: &Path) -> Option<PathBuf> {
    let path_in = |bytes: &[u8]| PathBuf::from(OsStr::from_bytes(bytes.trim_end()));
    let link = entry.join(path_in(&fs::read(entry.join("gitdir")).ok()?));
    let dir = link.parent()?.canonicalize().ok()?;
    let target = dir.join(path_in(fs::read(&link).ok()?.strip_prefix(b"gitdir: ")?));
    (target.canonicalize().ok()? == entry.canonicalize().ok()?).then_some(dir)
}

/// Moves each branch, tag, stash and other ref that an agent made to `refs/claimhook/leftovers/`.
///
/// The checkout's own `branch` stays, and so do the refs that track `remote`.
pub fn move_refs_aside(repo: &Repo, remote: &str, branch: &str) -> Result {
    let (tracking, own_branch) = (
        format!("refs/remotes/{remote}/"),
        format!("refs/heads/{branch}"),
    );
    let mut kept = BTreeSet::new();
    let mut edits = Vec::new();
    let mut edit = |name, new| {
        let old = None;
        edits.push(RefEdit { name, old, new });
    };
    for found in repo.refs(&["refs/"])? {
        let mut own_prefixes = OWN_REFS.into_iter().chain([tracking.as_str()]);
        if found.name == own_branch || own_prefixes.any(|own| found.name.starts_with(own)) {
            continue;
        }
        if kept.insert(found.id) {
            edit(format!("{LEFTOVER_REFS}{}", found.id), found.id);
        }
        edit(found.name, repo.null_id());
    }
    if !edits.is_empty() {
        repo.edit_refs(&edits)?;
    }
    Ok(())
}

/// Gives `files` in `work_dir`, and their directories, the modes that a new checkout would have.
///
/// Git knows only whether a file can be run, so it would leave one read-only.
pub(super) fn reset_modes<'f>(work_dir: &Path, files: impl Iterator<Item = &'f str>) -> Result {
    let default_mode = default_mode(work_dir).map_err(Error::cannot("read the umask"))?;
    // Returns whether `path` is a directory. What cannot be mended here, git names if it matters.
    let reset = |path: &Path| {
        let Ok(found) = path.symlink_metadata() else {
            return false;
        };
        let mode = found.permissions().mode();
        let is_runnable = found.is_dir() || mode & 0o100 != 0;
        let wanted = default_mode & if is_runnable { 0o777 } else { 0o666 };
        if !found.is_symlink() && mode & PERMISSION_BITS != wanted {
            let _ = fs::set_permissions(path, Permissions::from_mode(wanted));
        }
        found.is_dir()
    };
    reset(work_dir);
    // Nothing below a link is touched, since that could lead out of the checkout.
    let mut real_dirs = BTreeSet::from([""]);
    for file in files {
        let mut dirs = file.match_indices('/').map(|(end, _)| &file[..end]);
        let is_inside = dirs.all(|dir| {
            real_dirs.contains(dir) || (reset(&work_dir.join(dir)) && real_dirs.insert(dir))
        });
        if is_inside {
            reset(&work_dir.join(file));
        }
    }
    Ok(())
}

/// The mode that a new directory beside `work_dir` gets.
fn default_mode(work_dir: &Path) -> io::Result<u32> {
    let probe = tempfile::Builder::new()
        .permissions(Permissions::from_mode(PERMISSION_BITS))
        .tempdir_in(work_dir.with_file_name(""))?;
    Ok(probe.path().metadata()?.permissions().mode() & PERMISSION_BITS)
}
