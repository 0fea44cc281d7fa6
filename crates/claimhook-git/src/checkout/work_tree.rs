//! The git commands that change a checkout: its files, its index, its commits and its refs.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use bstr::BString;
use claimhook_core::error::Result;

use super::launcher::GitLauncher;
use super::leftovers::reset_modes;
use crate::id::{Id, parse_id};
use crate::repo::Repo;

/// How many paths one command line holds, well below any system's limit on its length.
const PATHS_PER_COMMAND: usize = 100;

/// The command that lists the tracked files, each after a letter that gives its marks.
const TAGGED_FILES: [&str; 3] = ["ls-files", "-v", "-z"];

/// Whether new commits are signed.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Signing {
    /// With the key that the repository's settings name.
    Signed,
    /// With no signature.
    Unsigned,
}

/// A checkout's repository, with the launcher that starts each git process in it.
#[derive(Clone, Copy)]
pub struct WorkTree<'a> {
    repo: &'a Repo,
    launcher: &'a GitLauncher,
}

impl<'a> WorkTree<'a> {
    /// The working tree of `repo`.
    pub fn new(repo: &'a Repo, launcher: &'a GitLauncher) -> Self {
        Self { repo, launcher }
    }

    /// Puts `branch` at `commit` and checks it out. Of the other files, only ignored ones stay.
    pub fn force_checkout(&self, branch: &str, commit: Id) -> Result {
        let commit = commit.to_string();
        self.run(&[
            "checkout", "--quiet", "--force", "-B", branch, &commit, "--",
        ])?;
        self.run(&["clean", "--quiet", "-ffd"])
    }

    /// Checks out every submodule at the commit that the index records.
    pub fn update_submodules(&self) -> Result {
        self.run(&[
            "submodule",
            "--quiet",
            "update",
            "--init",
            "--recursive",
            "--force",
        ])
    }

    /// Makes `paths` as they are in `source`, in both the index and the working tree.
    pub fn restore_paths(&self, source: Id, paths: &[BString]) -> Result {
        for paths in paths.chunks(PATHS_PER_COMMAND) {
            let restore = self
                .repo
                .git(["--literal-pathspecs", "restore", "-SW"])
                .args(["--source", &source.to_string(), "--"])
                .args(paths.iter().map(|path| OsStr::from_bytes(path)));
            self.launcher.run(restore)?;
        }
        Ok(())
    }

    /// Moves the branch and the index to `commit`. The files stay, as uncommitted changes.
    pub fn reset_keeping_files(&self, commit: Id) -> Result {
        self.run(&["reset", "--quiet", &commit.to_string(), "--"])
    }

    /// Replaces the index, which may be damaged, with the tree of `HEAD`.
    pub fn rebuild_index(&self) -> Result {
        // There may be none.
        let _ = std::fs::remove_file(self.repo.git_dir().join("index"));
        self.run(&["read-tree", "HEAD"])
    }

    /// The untracked directories that are repositories themselves. Each ends with a slash.
    pub fn nested_repositories(&self) -> Result<Vec<String>> {
        let untracked = self.read(&["ls-files", "--others", "--exclude-standard", "-z"])?;
        let nested = untracked.split('\0').filter(|path| path.ends_with('/'));
        Ok(nested.map(str::to_owned).collect())
    }

    /// The ignored paths that exist. A directory that is ignored as a whole ends with a slash.
    pub fn ignored_paths(&self) -> Result<Vec<String>> {
        let paths = self.read(&[
            "ls-files",
            "--others",
            "--ignored",
            "--exclude-standard",
            "--directory",
            "-z",
        ])?;
        Ok(paths.split_terminator('\0').map(str::to_owned).collect())
    }

    /// The files that the index marks as `assume-unchanged` or `skip-worktree`.
    pub fn unwatched_paths(&self) -> Result<Vec<String>> {
        Ok(unwatched_in(&self.read(&TAGGED_FILES)?)
            .map(str::to_owned)
            .collect())
    }

    /// Takes back what a forced checkout would keep of the tracked files: their modes, and marks
    /// such as `assume-unchanged`.
    pub fn reset_file_attributes(&self, work_dir: &Path) -> Result {
        let listing = self.read(&TAGGED_FILES)?;
        reset_modes(work_dir, tagged_in(&listing).map(|(_, path)| path))?;
        if unwatched_in(&listing).next().is_some() {
            self.rebuild_index()?;
        }
        Ok(())
    }

    /// Brings back the files that a sparse checkout has taken out of `work_dir`.
    pub fn restore_sparse_files(&self, work_dir: &Path) -> Result {
        let mut missing = self.unwatched_paths()?;
        missing.retain(|path| work_dir.join(path).symlink_metadata().is_err());
        for paths in missing.chunks(PATHS_PER_COMMAND) {
            for command in [
                ["update-index", "--no-skip-worktree"],
                ["checkout-index", "--force"],
            ] {
                self.launcher
                    .run(self.repo.git(command).args(["--"]).args(paths))?;
            }
        }
        Ok(())
    }

    /// Whether a tracked or new text file has a line that is just `line`, but for white space.
    pub fn has_line(&self, line: &str) -> Result<bool> {
        let grep = self.repo.git(["grep", "--untracked", "-hIF", "--no-color"]);
        let grep = grep.args(["--no-line-number", "--no-column", "-e", line]);
        let found = self.launcher.run_allowing(grep, &[1])?;
        Ok(found.lines().any(|found| found.trim() == line))
    }

    /// Stages every file that is not ignored. A path that git cannot add is left out.
    pub fn stage_all(&self) -> Result {
        let add =
            self.repo
                .git(["-c", "core.safecrlf=false"])
                .args(["add", "--all", "--ignore-errors"]);
        self.launcher.run_allowing(add, &[1]).map(drop)
    }

    /// Stages `paths` even if they are ignored. It is no error if git cannot add them.
    pub fn stage_ignored(&self, paths: &[PathBuf]) -> Result {
        if paths.is_empty() {
            return Ok(());
        }
        let add = self
            .repo
            .git(["--literal-pathspecs", "add", "--force", "--"])
            .args(paths);
        self.launcher.run_allowing(add, &[1, 128]).map(drop)
    }

    /// Stores the index as a tree.
    pub fn write_tree(&self) -> Result<Id> {
        Ok(parse_id(&self.read(&["write-tree"])?)?)
    }

    /// Commits `tree` on `parent` with the message in `message_file`. No hook runs, no ref moves.
    pub fn commit_tree(
        &self,
        tree: Id,
        parent: Id,
        message_file: &Path,
        signing: Signing,
    ) -> Result<Id> {
        let commit = self
            .repo
            .git(["commit-tree", &tree.to_string(), "-p", &parent.to_string()])
            .args([OsStr::new("-F"), message_file.as_os_str()])
            .args((signing == Signing::Signed).then_some("-S"));
        Ok(parse_id(&self.launcher.run(commit)?)?)
    }

    /// The whole message of `commit`.
    pub fn message_of(&self, commit: Id) -> Result<String> {
        self.messages(&["-1", &commit.to_string()])
    }

    /// The messages of the commits after `base` up to `tip`, oldest first and without merges.
    pub fn messages_between(&self, base: Id, tip: Id) -> Result<String> {
        self.messages(&["--reverse", "--no-merges", &format!("{base}..{tip}")])
    }

    /// Points the ref `name` at `commit`, whatever it held.
    pub fn set_ref(&self, name: &str, commit: Id) -> Result {
        self.run(&["update-ref", name, &commit.to_string()])
    }

    /// Copies the ref `name`, with its objects, to the same name in `other`.
    pub fn copy_ref_to(&self, other: &Repo, name: &str) -> Result {
        self.fetch(other, self.repo.git_dir(), &format!("+{name}:{name}"))
    }

    /// Copies `commit` from the repository `git_dir` to the ref `name` of this one.
    pub fn copy_commit_from(&self, git_dir: &Path, commit: Id, name: &str) -> Result {
        self.fetch(self.repo, git_dir, &format!("+{commit}:{name}"))
    }

    /// Sets who makes this repository's commits.
    pub fn set_identity(&self, name: &str, email: &str) -> Result {
        self.run(&["config", "user.name", name])?;
        self.run(&["config", "user.email", email])
    }

    /// Packs the repository, if git finds that it is due.
    pub fn collect_garbage(&self) -> Result {
        self.run(&["gc", "--auto", "--quiet"])
    }

    fn fetch(&self, into: &Repo, source: &Path, refspec: &str) -> Result {
        // Only the second version of the protocol gives out a commit that is named by its id.
        let fetch = into
            .git([
                "-c",
                "protocol.file.allow=always",
                "-c",
                "protocol.version=2",
            ])
            .args(["fetch", "--no-recurse-submodules", "--quiet", "--no-tags"])
            .args(["--no-prune", "--no-write-fetch-head", "--no-auto-gc"])
            .args([source.as_os_str(), OsStr::new(refspec)]);
        self.launcher.run(fetch).map(drop)
    }

    fn messages(&self, revisions: &[&str]) -> Result<String> {
        let list = self
            .repo
            .git(["rev-list", "--no-commit-header", "--format=%B"])
            .args(revisions)
            .args(["--"]);
        Ok(self.launcher.run(list)? + "\n")
    }

    fn read(&self, arguments: &[&str]) -> Result<String> {
        self.launcher.run(self.repo.git(arguments))
    }

    fn run(&self, arguments: &[&str]) -> Result {
        self.read(arguments).map(drop)
    }
}

/// Each letter and path in what [`TAGGED_FILES`] prints.
fn tagged_in(listing: &str) -> impl Iterator<Item = (&str, &str)> {
    listing
        .split('\0')
        .filter_map(|entry| entry.split_once(' '))
}

/// The paths there that are marked as `assume-unchanged` or `skip-worktree`.
fn unwatched_in(listing: &str) -> impl Iterator<Item = &str> {
    let unwatched = tagged_in(listing).filter(|(tag, _)| matches!(*tag, "h" | "s" | "S"));
    unwatched.map(|(_, path)| path)
}
