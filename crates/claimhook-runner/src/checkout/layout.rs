//! The files that make a directory a checkout, and their repair after an agent or a kill.

use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use bstr::ByteSlice;
use claimhook_core::error::{Error, Result};
use claimhook_git::{Git, Repo};
use claimhook_sandbox::{entries_of, remove_tree};

use super::settings::{INHERITED_FILE, write_privately};
use super::untrusted::{LEFTOVERS, allow_owner, disarm};
use crate::night::log::EventLog;
use crate::night::run_dir::{RunDir, make_dir, write_file};
use crate::outage::first_lines;

/// The file that says which paths a sparse checkout has.
const SPARSE_PATTERNS: &str = "info/sparse-checkout";

/// The files of settings that the runner writes. Each has a copy outside the repository, which an
/// agent cannot reach.
const OWN_SETTINGS: [&str; 2] = ["config", INHERITED_FILE];

/// The file of ignored patterns that the runner writes. It has such a copy too.
const EXCLUDES: &str = "info/exclude";

/// The checkout's `pre-push` hook.
const PRE_PUSH_SCRIPT: &str = include_str!("pre-push");

/// Where a checkout's two halves are. A `.git` file in the working tree links them.
#[derive(Clone)]
pub(crate) struct Layout {
    /// The top of the working tree, as an absolute path.
    pub work_dir: PathBuf,
    /// The repository, as an absolute path.
    pub git_dir: PathBuf,
}

impl Layout {
    /// Where commits are checked out to be verified. It has the working tree's name.
    pub(crate) fn clean_copy_dir(&self) -> PathBuf {
        let name = self.work_dir.file_name().unwrap_or_default();
        self.work_dir.with_added_extension("verify").join(name)
    }

    /// Deletes the last clean copy, with whatever its tests wrote beside it, and returns its empty place.
    pub(crate) fn clear_clean_copy(&self) -> Result<PathBuf> {
        remove(&self.work_dir.with_added_extension("verify"))?;
        make_dir(&self.clean_copy_dir())?;
        Ok(self.clean_copy_dir())
    }

    /// Links the two halves, and makes the repository if there is none, with the same kind of
    /// object ids as `like`.
    pub fn init(&self, run_dir: &RunDir, like: &Repo) -> Result {
        self.regain_access();
        self.link()?;
        if self.git_dir.join("HEAD").exists() {
            // There are no copies if an earlier release made this checkout.
            let _ = self.restore(&OWN_SETTINGS);
            return Ok(());
        }
        remove(&self.git_dir.join("config"))?;
        let format = format!("--object-format={}", like.null_id().kind());
        let init = ["init", "--quiet", "--bare", "--template=", &format];
        make_dir(&self.git_dir)?;
        run_dir.run_git(Git::new(&self.git_dir, init).args([&self.git_dir]))?;
        // Git LFS may have files there that the server has not got yet.
        let old_files = self.discarded_repository().join("lfs");
        let _ = fs::rename(old_files, self.git_dir.join("lfs"));
        Ok(())
    }

    /// Has git ignore what the user's `clone` does and the `patterns`, and notes the repository's
    /// settings as they now are.
    pub(crate) fn save_settings(&self, clone: &Repo, patterns: &str) -> Result {
        let mut excludes = fs::read(clone.git_dir().join(EXCLUDES)).unwrap_or_default();
        excludes.extend(format!("\n{patterns}\n").bytes());
        make_dir(&self.git_dir.join("info"))?;
        write_file(&self.git_dir.join(EXCLUDES), excludes)?;
        for name in OWN_SETTINGS.into_iter().chain([EXCLUDES]) {
            let path = self.git_dir.join(name);
            write_privately(&self.saved_copy(name), read(&path)?)?;
        }
        Ok(())
    }

    /// Takes back the modes that keep the runner out of the checkout, and removes all in it that could
    /// make git start a program or leave the checkout.
    ///
    /// It is for a moment when no process is using the checkout.
    pub(crate) fn regain_access(&self) {
        for half in [&self.work_dir, &self.git_dir] {
            allow_owner(&half.with_file_name(""), 0o700);
        }
        disarm(&self.work_dir, &self.git_dir);
    }

    /// Clears away the unfinished rebase, settings, hooks and worktrees that an agent or a kill may
    /// have left. The runner's own git commands would otherwise obey them.
    pub(crate) fn repair(&self) -> Result {
        self.link()?;
        self.restore(&OWN_SETTINGS)?;
        for name in LEFTOVERS.iter().chain(&[SPARSE_PATTERNS]) {
            remove(&self.git_dir.join(name))?;
        }
        self.move_worktrees_aside()?;
        let hook = self.git_dir.join("hooks/pre-push");
        make_dir(&hook.with_file_name(""))?;
        write_file(&hook, PRE_PUSH_SCRIPT)?;
        allow_owner(&hook, 0o700);
        Ok(())
    }

    /// Takes back the patterns that an agent has added to `info/exclude`.
    pub(crate) fn restore_excludes(&self) -> Result {
        self.restore(&[EXCLUDES])
    }

    /// Whether an agent has made this a sparse checkout since the last [`Self::repair`].
    pub(crate) fn is_sparse(&self) -> bool {
        self.git_dir.join(SPARSE_PATTERNS).exists()
    }

    /// Whether the working tree holds nothing but its link to the repository.
    pub fn is_empty(&self) -> bool {
        entries_of(&self.work_dir).all(|entry| entry.file_name() == ".git")
    }

    /// Moves the repository out of the way, since `fault` shows that it is broken. It stays until the
    /// next one breaks, since its refs may hold work.
    pub(crate) fn discard_repository(&self, fault: &Error, log: &EventLog) -> Result {
        let cause = first_lines(&fault.to_string());
        log.say(format!("making the checkout afresh, at no strike: {cause}"));
        move_aside(&self.git_dir, &self.discarded_repository())
    }

    /// Moves the working tree out of the way. It may hold files that only another user can delete.
    pub(crate) fn discard_files(&self) -> Result {
        let suffix = format!("broken-{}", jiff::Timestamp::now().as_nanosecond());
        let aside = self.work_dir.with_added_extension(suffix);
        move_aside(&self.work_dir, &aside)?;
        let _ = remove(&aside);
        Ok(())
    }

    /// Writes the `.git` file, without which git would search the directories above.
    fn link(&self) -> Result {
        if !(self.work_dir.symlink_metadata()).is_ok_and(|found| found.is_dir()) {
            remove(&self.work_dir)?;
            make_dir(&self.work_dir)?;
        }
        if !is_linked(&self.work_dir, &self.git_dir) {
            remove(&self.work_dir.join(".git"))?;
            write_file(&self.work_dir.join(".git"), link_to(&self.git_dir))?;
        }
        Ok(())
    }

    fn saved_copy(&self, name: &str) -> PathBuf {
        (self.git_dir).with_added_extension(format!("saved-{}", name.replace('/', "-")))
    }

    fn discarded_repository(&self) -> PathBuf {
        self.git_dir.with_added_extension("broken")
    }

    /// Takes back what an agent has written to the files `names`, such as a filter or a URL.
    fn restore(&self, names: &[&str]) -> Result {
        for name in names {
            let path = self.git_dir.join(name);
            let saved = read(&self.saved_copy(name))?;
            if fs::read(&path).ok().as_ref() != Some(&saved) {
                remove(&path)?;
                make_dir(&path.with_file_name(""))?;
                write_privately(&path, saved)?;
            }
        }
        Ok(())
    }

    /// Unregisters every linked worktree, and moves its files to a new directory beside the checkout.
    ///
    /// A worktree would keep its branch from being checked out, and one inside would be staged.
    fn move_worktrees_aside(&self) -> Result {
        let registry = self.git_dir.join("worktrees");
        for entry in entries_of(&registry) {
            if let Some(dir) = linked_worktree(&entry.path())
                && !self.work_dir.starts_with(&dir)
            {
                let aside = tempfile::Builder::new()
                    .prefix("worktree-")
                    .tempdir_in(self.work_dir.with_file_name(""))
                    .map_err(Error::cannot("make a directory beside the checkout"))?;
                // A worktree on another file system stays there, and is in nobody's way.
                if fs::rename(&dir, aside.path()).is_ok() {
                    let _ = aside.keep();
                }
            }
        }
        remove(&registry)
    }
}

/// Whether the working tree `work_dir` is linked to the repository `git_dir`.
pub(super) fn is_linked(work_dir: &Path, git_dir: &Path) -> bool {
    fs::read(work_dir.join(".git")).is_ok_and(|found| found == link_to(git_dir))
}

fn link_to(git_dir: &Path) -> Vec<u8> {
    [b"gitdir: ", git_dir.as_os_str().as_bytes(), b"\n"].concat()
}

/// The directory of the worktree that `entry` registers, if that worktree points back at it.
fn linked_worktree(entry: &Path) -> Option<PathBuf> {
    let path_in = |bytes: &[u8]| PathBuf::from(OsStr::from_bytes(bytes.trim_end()));
    let link = entry.join(path_in(&fs::read(entry.join("gitdir")).ok()?));
    let dir = link.parent()?.canonicalize().ok()?;
    let target = dir.join(path_in(fs::read(&link).ok()?.strip_prefix(b"gitdir: ")?));
    (target.canonicalize().ok()? == entry.canonicalize().ok()?).then_some(dir)
}

/// Deletes whatever is at `path`, if anything.
pub(super) fn remove(path: &Path) -> Result {
    remove_tree(path).map_err(Error::cannot(format!("delete {}", path.display())))
}

/// Moves whatever is at `path`, if anything, to `aside`, in place of what is there.
fn move_aside(path: &Path, aside: &Path) -> Result {
    if path.symlink_metadata().is_err() {
        return Ok(());
    }
    remove(aside)?;
    fs::rename(path, aside).map_err(Error::cannot(format!("move {}", path.display())))
}

fn read(path: &Path) -> Result<Vec<u8>> {
    fs::read(path).map_err(Error::cannot(format!("read {}", path.display())))
}
