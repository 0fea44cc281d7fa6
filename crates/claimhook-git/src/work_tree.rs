//! A user's working tree: what is not committed there, moving it forward, and what a merge driver
//! asks of git while git merges in it.

use std::fs::{self, File};
use std::path::Path;

use bstr::BString;

use crate::command::Git;
use crate::error::{Error, Result};
use crate::id::Id;
use crate::new_objects::DEFAULT_AUTHOR;
use crate::objects::temporary_dir;
use crate::repo::Repo;
use crate::setup::resolve_commit;

impl Repo {
    /// Makes a commit of the working tree's tracked files and of these `untracked` ones, and leaves
    /// the index alone.
    pub fn snapshot(&self, untracked: &[BString]) -> Result<Id> {
        let dir = temporary_dir()?;
        let index = dir.path().join("index");
        self.copy_index(&index)?;
        let git = |args: &[&str]| -> Result<Git> {
            Ok(self.git_scratch()?.args(args).env("GIT_INDEX_FILE", &index))
        };
        git(&["add", "--update"])?.run()?;
        git(&["update-index", "--add", "--remove", "-z", "--stdin"])?
            .input(bstr::join("\0", untracked))
            .run()?;
        let tree = git(&["write-tree"])?.id()?;
        let mut parents = Vec::new();
        for head in ["HEAD", "MERGE_HEAD"] {
            parents.extend(resolve_commit(self, head)?);
        }
        self.make_commit(tree, &parents, DEFAULT_AUTHOR, "The working tree")
    }

    /// Copies the index, if there is one, with its modification time. Git goes by that time to find
    /// the files that changed in the same instant as the index was written.
    fn copy_index(&self, copy: &Path) -> Result<()> {
        let index = self
            .git(["rev-parse", "--path-format=absolute", "--git-path", "index"])
            .text()?;
        let Ok(modified) = fs::metadata(&index).and_then(|metadata| metadata.modified()) else {
            return Ok(());
        };
        fs::copy(&index, copy)
            .and_then(|_| File::open(copy)?.set_modified(modified))
            .map_err(Error::io("copy the index"))
    }

    /// The files of the working tree that git neither tracks nor ignores.
    pub fn untracked_files(&self) -> Result<Vec<BString>> {
        let listing = ["ls-files", "--others", "--exclude-standard", "-z"];
        let mut paths = self.git(listing).fields()?;
        for path in &mut paths {
            // A repository inside the working tree is listed with a slash.
            path.pop_if(|last| *last == b'/');
        }
        Ok(paths)
    }
}

/// The length of the two status letters and the space before a path in `git status --porcelain`.
const STATUS_BYTES: usize = 3;

/// The paths that differ from `HEAD` in the index or the working tree, untracked files included.
pub fn uncommitted_paths(repo: &Repo) -> Result<Vec<BString>> {
    let status = repo
        .git(["--no-optional-locks", "status", "--porcelain", "-z"])
        .args(["--untracked-files=all", "--no-renames"])
        .args(["--ignore-submodules"])
        .fields()?;
    let paths = status.iter().filter_map(|line| line.get(STATUS_BYTES..));
    Ok(paths.map(BString::from).collect())
}

/// Moves the current branch on to `commit`, and keeps uncommitted changes to other files.
///
/// Git finishes this even if the caller is killed, and holds `lock` until then: a working tree that
/// is half updated looks like the user's own edits.
pub fn fast_forward(repo: &Repo, commit: Id, lock: File) -> Result<()> {
    repo.git(["-c", "maintenance.auto=false", "-c", "gc.auto=0", "merge"])
        .args(["--quiet", "--ff-only", "--no-squash"])
        .args(["--no-autostash", "--no-verify-signatures"])
        .args(["--no-overwrite-ignore", &commit.to_string()])
        .run_to_its_end(lock)
}

/// Merges three versions of a file line by line, and leaves the result and its markers in `ours`.
pub fn write_conflict_markers(dir: &Path, base: &Path, ours: &Path, theirs: &Path) -> Result<()> {
    let labels = ["-L", "ours", "-L", "base", "-L", "theirs", "--"];
    Git::new(dir, ["merge-file"])
        .args(labels)
        .args([ours, base, theirs])
        .attempt()
        .map(drop)
}

/// Whether a remote-tracking branch holds `commit` and `HEAD` does not.
pub fn is_fetched_and_unmerged(dir: &Path, commit: Id) -> Result<bool> {
    // Unlike `rev-list --not`, these two are right whatever the commits' dates.
    let commit = commit.to_string();
    let holders = Git::new(dir, ["for-each-ref", "--count=1", "--contains"])
        .args([&commit, "refs/remotes"])
        .attempt()?;
    if holders.stdout.is_empty() {
        return Ok(false);
    }
    let in_head = Git::new(dir, ["merge-base", "--is-ancestor", &commit, "HEAD"]).attempt()?;
    Ok(!in_head.status.success())
}
