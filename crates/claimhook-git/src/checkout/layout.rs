//! The files that make a directory a checkout, and their repair after an agent or a kill.

use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use claimhook_core::error::{Error, Result};

use super::config_text::write_privately;
use super::launcher::GitLauncher;
use super::push_guard::CHECKOUT_GUARD_FILE;
use super::settings::INHERITED_FILE;
use crate::command::Git;
use crate::repo::Repo;

/// What git keeps of a rebase, a cherry-pick or a bisection that is under way.
const UNFINISHED_OPERATIONS: [&str; 4] =
    ["rebase-merge", "rebase-apply", "sequencer", "BISECT_START"];

/// The files that change how git behaves, and that the runner never writes.
const FOREIGN_SETTINGS: [&str; 4] = [
    "config.worktree",
    SPARSE_PATTERNS,
    "info/attributes",
    "info/grafts",
];

/// The file that says which paths a sparse checkout has.
const SPARSE_PATTERNS: &str = "info/sparse-checkout";

/// The files of settings that the runner writes. Each has a copy with `.saved` after its name.
const OWN_SETTINGS: [&str; 2] = ["config", INHERITED_FILE];

/// The file of ignored patterns that the runner writes. It has such a copy too.
const EXCLUDES: &str = "info/exclude";

/// The directories that are too large to search for stale lock files.
const LARGE_DIRECTORIES: [&str; 3] = ["objects", "lfs", "logs"];

/// Where a checkout's two halves are. A `.git` file in the working tree links them.
#[derive(Debug, Clone)]
pub struct CheckoutLayout {
    work_dir: PathBuf,
    git_dir: PathBuf,
}

impl CheckoutLayout {
    /// The checkout with its files in `work_dir` and its repository in `git_dir`, both absolute.
    pub fn new(work_dir: PathBuf, git_dir: PathBuf) -> Self {
        Self { work_dir, git_dir }
    }

    /// The top of the working tree.
    pub fn work_dir(&self) -> &Path {
        &self.work_dir
    }

    /// The repository.
    pub fn git_dir(&self) -> &Path {
        &self.git_dir
    }

    /// Whether the repository exists, and the working tree is linked to it.
    pub fn exists(&self) -> bool {
        self.is_linked() && self.has_repository()
    }

    /// Makes the repository if there is none, with the same kind of object ids as `like`.
    ///
    /// Any lock file in an existing one is removed, so no git process may be using it.
    pub fn init(&self, launcher: &GitLauncher, like: &Repo) -> Result {
        remove_lock_files(&self.git_dir);
        if self.has_repository() {
            return self.restore_config();
        }
        let format = format!("--object-format={}", like.null_id().kind());
        let init = ["init", "--quiet", "--bare", "--template=", &format];
        launcher.run(Git::new(&self.work_dir, init).args([&self.git_dir]))?;
        Ok(())
    }

    /// Writes the `.git` file, without which git would search the directories above.
    pub fn link(&self) -> Result {
        if self.is_linked() {
            return Ok(());
        }
        let file = self.work_dir.join(".git");
        // If it cannot be removed, the write below says so.
        let _ = fs::remove_file(&file).or_else(|_| fs::remove_dir_all(&file));
        fs::create_dir_all(&self.work_dir)
            .map_err(Error::cannot(format!("make {}", self.work_dir.display())))?;
        write_file(&file, &self.link_content())
    }

    /// Restores the link, and removes lock files, the push guard, any rebase that is under way,
    /// and the files of settings that an agent added.
    ///
    /// It is for a moment when no process is using the checkout, so that all of those are stale.
    pub fn repair(&self) -> Result {
        self.link()?;
        remove_lock_files(&self.git_dir);
        // It is there only after an attempt.
        let _ = fs::remove_file(self.git_dir.join(CHECKOUT_GUARD_FILE));
        for name in UNFINISHED_OPERATIONS.into_iter().chain(FOREIGN_SETTINGS) {
            let path = self.git_dir.join(name);
            // Usually there is none.
            let _ = fs::remove_file(&path).or_else(|_| fs::remove_dir_all(&path));
        }
        Ok(())
    }

    /// Whether an agent has made this a sparse checkout since the last [`Self::repair`].
    pub fn is_sparse(&self) -> bool {
        self.git_dir.join(SPARSE_PATTERNS).exists()
    }

    /// Notes the repository's settings as they are now, for [`Self::restore_config`].
    pub fn save_config(&self) -> Result {
        for name in OWN_SETTINGS.into_iter().chain([EXCLUDES]) {
            let path = self.git_dir.join(name);
            let content =
                fs::read(&path).map_err(Error::cannot(format!("read {}", path.display())))?;
            write_privately(&path.with_added_extension("saved"), content)?;
        }
        Ok(())
    }

    /// Takes back what an agent has set since [`Self::save_config`], such as a filter or a URL.
    pub fn restore_config(&self) -> Result {
        self.restore(&OWN_SETTINGS)
    }

    /// Takes back the patterns that an agent has added to `info/exclude`.
    pub fn restore_excludes(&self) -> Result {
        self.restore(&[EXCLUDES])
    }

    fn restore(&self, names: &[&str]) -> Result {
        for name in names {
            let path = self.git_dir.join(name);
            // There is no copy if an earlier version made this checkout.
            if let Ok(content) = fs::read(path.with_added_extension("saved"))
                && fs::read(&path).ok().as_ref() != Some(&content)
            {
                write_privately(&path, content)?;
            }
        }
        Ok(())
    }

    fn has_repository(&self) -> bool {
        self.git_dir.join("HEAD").exists()
    }

    fn is_linked(&self) -> bool {
        fs::read(self.work_dir.join(".git")).is_ok_and(|found| found == self.link_content())
    }

    fn link_content(&self) -> Vec<u8> {
        [b"gitdir: ", self.git_dir.as_os_str().as_bytes(), b"\n"].concat()
    }
}

/// Makes `checkout` ignore what the `info/exclude` of `clone` names, and `pattern` too.
pub fn write_excludes(checkout: &Repo, clone: &Repo, pattern: &str) -> Result {
    let mut excludes = fs::read(clone.git_dir().join(EXCLUDES)).unwrap_or_default();
    excludes.extend(format!("\n{pattern}\n").bytes());
    write_file(&checkout.git_dir().join(EXCLUDES), &excludes)
}

/// Installs `script` as the `pre-push` hook of `checkout`, and removes every other hook.
pub fn write_pre_push_hook(checkout: &Repo, script: &str) -> Result {
    let hooks = checkout.git_dir().join("hooks");
    let hook = hooks.join("pre-push");
    // There may be none.
    let _ = fs::remove_dir_all(&hooks);
    fs::create_dir_all(&hooks)
        .and_then(|()| fs::write(&hook, script))
        .and_then(|()| fs::set_permissions(&hook, fs::Permissions::from_mode(0o755)))
        .map_err(Error::cannot(format!("write {}", hook.display())))
}

fn write_file(path: &Path, content: &[u8]) -> Result {
    fs::write(path, content).map_err(Error::cannot(format!("write {}", path.display())))
}

fn remove_lock_files(dir: &Path) {
    for entry in fs::read_dir(dir).into_iter().flatten().flatten() {
        let path = entry.path();
        if entry.file_type().is_ok_and(|kind| kind.is_dir()) {
            let name = entry.file_name();
            if !LARGE_DIRECTORIES.iter().any(|large| name == *large) {
                remove_lock_files(&path);
            }
        } else if path.extension().is_some_and(|end| end == "lock") {
            // If it stays, the git command that needs it names it.
            let _ = fs::remove_file(path);
        }
    }
}
