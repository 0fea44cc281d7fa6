//! An open checkout: switching it to a commit, and turning its files into commits.

use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use claimhook_client::Upstream;
use claimhook_core::checklist::{Checklist, Item};
use claimhook_core::claim::{self, is_claim_path};
use claimhook_core::error::{Error, Result};
use claimhook_core::reporter::Reporter;
use claimhook_git::checkout::{
    CheckoutLayout, FreshClone, PushGuard, Signing, WorkTree, move_refs_aside,
    move_worktrees_aside, write_pre_push_hook,
};
use claimhook_git::{Id, Repo};
use jiff::Timestamp;

use crate::installed_packages::InstalledPackages;
use crate::run_dir::{RunDir, write_file};
use crate::verified_trailer::{with_verified_trailers, without_verified_words};

/// The prefix of the refs that keep each attempt's files.
const ATTEMPT_REFS: &str = "refs/claimhook/attempts/";

/// The ref that keeps the last commit with the runner's trailers from `git gc`.
const CANDIDATE_REF: &str = "refs/claimhook/candidate";

/// The name of a job's repository, in its directory.
pub(super) const REPOSITORY_NAME: &str = "git";

/// The checkout's `pre-push` hook.
const PRE_PUSH_SCRIPT: &str = include_str!("pre-push");

/// One job's repository and working tree.
pub(crate) struct Checkout<'a> {
    /// The checkout's repository, with the remote and the branch that it works on.
    pub upstream: Upstream,
    /// The user's clone. The runner writes nothing there but the attempts' refs.
    pub users_clone: Repo,
    /// Where commits are verified, apart from the agent's files.
    pub fresh_clone: FreshClone,
    /// The packages that are installed in the user's clone.
    pub installed_packages: InstalledPackages,
    /// Stops the pushes of the agent, and of the code that it wrote.
    pub push_guard: PushGuard,
    pub(super) layout: CheckoutLayout,
    pub(super) signing: Signing,
    pub(super) run_dir: &'a RunDir,
    pub(super) reporter: &'a dyn Reporter,
}

/// The commits that an agent made by itself during an attempt.
pub(crate) struct AgentCommits {
    /// The accepted commit that they build on.
    pub base: Id,
    /// Their messages, oldest first. It is blank if there are no commits.
    pub messages: String,
}

impl Checkout<'_> {
    /// The top of the working tree.
    pub fn dir(&self) -> &Path {
        self.layout.work_dir()
    }

    /// The index of the job that it belongs to.
    pub fn job(&self) -> usize {
        self.run_dir.job()
    }

    /// The checkout's repository.
    pub fn repo(&self) -> &Repo {
        &self.upstream.repo
    }

    /// The checklist at `path` in `commit`.
    pub fn checklist_at(&self, commit: Id, path: &str) -> Result<Checklist> {
        Ok(Checklist::parse(&self.repo().file_in(commit, path)?))
    }

    /// Opens the repository afresh. An open one has room for only so many new packs, and a long
    /// run brings hundreds.
    pub fn reopen(&mut self) -> Result {
        self.upstream.repo = Repo::discover(self.dir())?;
        Ok(())
    }

    /// Clears away the lock files, unfinished rebase, settings, hooks and worktrees that an agent or
    /// a kill may have left. The runner's own git commands would otherwise obey them.
    pub fn repair(&self) -> Result {
        self.layout.repair()?;
        self.layout.restore_config()?;
        move_worktrees_aside(&self.layout)?;
        write_pre_push_hook(self.repo(), PRE_PUSH_SCRIPT)
    }

    /// Repairs the checkout, and brings back any files that the agent's sparse checkout took away.
    pub fn repair_after_agent(&self) -> Result {
        let was_sparse = self.layout.is_sparse();
        self.repair()?;
        if was_sparse {
            self.retry_after_cleanup(|| self.work_tree().restore_sparse_files(self.dir()))?;
        }
        Ok(())
    }

    /// Whether one of the project's files has just this `line`.
    pub fn has_line(&self, line: &str) -> bool {
        self.work_tree().has_line(line).unwrap_or(false)
    }

    /// Leaves exactly the files of `commit`, and those that git ignores, such as build caches.
    pub fn switch_to(&self, commit: Id) -> Result {
        self.repair()?;
        self.layout.restore_excludes()?;
        move_refs_aside(self.repo(), &self.upstream.remote, &self.upstream.branch)?;
        self.retry_after_cleanup(|| {
            self.work_tree().reset_file_attributes(self.dir())?;
            self.work_tree()
                .force_checkout(&self.upstream.branch, commit)
        })?;
        if self.dir().join(".gitmodules").exists()
            && let Err(error) = self.work_tree().update_submodules()
        {
            self.reporter.warning(&error.to_string());
        }
        Ok(())
    }

    /// Stages all the files, and the claim even where it is ignored. Returns their tree.
    pub fn stage(&self) -> Result<Id> {
        self.retry_after_cleanup(|| self.flatten_nested_repositories())?;
        self.work_tree().stage_all()?;
        self.work_tree().stage_ignored(&self.claim_files())?;
        self.work_tree().write_tree()
    }

    /// Like [`Self::stage`], where only the file at `path` has changed since that.
    pub fn stage_again(&self, path: &str) -> Result<Id> {
        self.work_tree().stage_ignored(&[path.into()])?;
        self.work_tree().write_tree()
    }

    /// What the agent has committed in an attempt that began at the commit `started_on`.
    pub fn agent_commits(&self, started_on: Id) -> Result<AgentCommits> {
        let repo = self.repo();
        let head = repo.read_ref("HEAD")?.id;
        if head.is_null() || head == started_on {
            return Ok(AgentCommits {
                base: started_on,
                messages: String::new(),
            });
        }
        // An agent that pulled has moved the base.
        let tip = self.upstream.tip()?;
        let tip = if tip.is_null() { started_on } else { tip };
        let shared = repo.merge_base(head, tip)?.unwrap_or(started_on);
        let base = if repo.is_ancestor(started_on, shared)? {
            shared
        } else {
            started_on
        };
        let messages = self.work_tree().messages_between(base, head)?;
        Ok(AgentCommits { base, messages })
    }

    /// The ignored files and directories in the working tree.
    pub fn ignored_paths(&self) -> Result<Vec<String>> {
        self.work_tree().ignored_paths()
    }

    /// The tracked files whose changes git has been told to overlook.
    pub fn unwatched_paths(&self) -> Result<Vec<String>> {
        self.work_tree().unwatched_paths()
    }

    /// Commits `tree` on `parent`, with nothing in its message that says that it was verified.
    pub fn commit(&self, tree: Id, parent: Id, message: &str) -> Result<Id> {
        self.write_commit(tree, parent, &without_verified_words(message))
    }

    /// `commit`, whose parent is `parent`, with trailers for exactly the `verified` items.
    ///
    /// It is the same commit if its message has them already.
    pub fn mark_as_verified(&self, commit: Id, parent: Id, verified: &[Item]) -> Result<Id> {
        let message = self.work_tree().message_of(commit)?;
        let marked = with_verified_trailers(&message, verified);
        if marked == message {
            return Ok(commit);
        }
        let marked = self.write_commit(self.repo().commit(commit)?.tree, parent, &marked)?;
        self.work_tree().set_ref(CANDIDATE_REF, marked)?;
        Ok(marked)
    }

    /// Makes a commit on `parent` that changes only the file at `path`, to exactly `content`.
    pub fn commit_file(&self, parent: Id, path: &str, content: &[u8], message: &str) -> Result<Id> {
        let repo = self.repo();
        let tree = repo.with_file(repo.commit(parent)?.tree, path, content)?;
        self.store_tree(tree, parent)?;
        self.commit(tree, parent, message)
    }

    /// Keeps `commit` under the ref of the attempt `name`, here and in the user's clone.
    pub fn keep_attempt(&self, name: &str, commit: Id) -> Result {
        let reference = format!("{ATTEMPT_REFS}{name}");
        self.work_tree().set_ref(&reference, commit)?;
        if let Err(error) = self.work_tree().copy_ref_to(&self.users_clone, &reference) {
            let dir = self.dir().display();
            self.reporter
                .warning(&format!("{reference} is only in {dir}: {error}"));
        }
        Ok(())
    }

    /// Writes a tree from the scratch store into the repository, as a placeholder commit on
    /// `parent`. Returns that commit.
    pub(super) fn store_tree(&self, tree: Id, parent: Id) -> Result<Id> {
        let repo = self.repo();
        let commit = repo.make_commit(tree, &[parent], "claimhook", "Work in progress")?;
        repo.keep(commit, &[parent], || Ok(()))?;
        Ok(commit)
    }

    /// The git commands that change this checkout.
    pub(super) fn work_tree(&self) -> WorkTree<'_> {
        WorkTree::new(self.repo(), self.run_dir.git_launcher())
    }

    /// Commits with exactly `message`. No commit hook runs: the gate and verify are the checks.
    fn write_commit(&self, tree: Id, parent: Id, message: &str) -> Result<Id> {
        let file = self.run_dir.path("message.txt");
        write_file(&file, message.replace('\0', ""))?;
        self.work_tree()
            .commit_tree(tree, parent, &file, self.signing)
    }

    /// Runs `step`. If it fails, makes every file writable, rebuilds the index, and runs it again.
    fn retry_after_cleanup(&self, step: impl Fn() -> Result) -> Result {
        if step().is_ok() {
            return Ok(());
        }
        // The second try says whether these helped.
        let _ = Command::new("chmod")
            .args(["-R", "u+rwX"])
            .arg(self.dir())
            .output();
        let _ = self.work_tree().rebuild_index();
        step().map_err(|error| {
            error.with_hint(format!("Delete {}, and run again.", self.dir().display()))
        })
    }

    /// Moves the `.git` of each repository that the agent made to a place beside the checkout.
    /// Git would otherwise stage no file inside it.
    fn flatten_nested_repositories(&self) -> Result {
        for nested in self.work_tree().nested_repositories()? {
            let suffix = format!("nested-{}", Timestamp::now().as_nanosecond());
            let git_dir = self.dir().join(&nested).join(".git");
            fs::rename(git_dir, self.dir().with_extension(suffix))
                .map_err(Error::cannot(format!("move {nested}.git")))?;
        }
        Ok(())
    }

    /// The paths of the claim files in the working tree, from its top.
    fn claim_files(&self) -> Vec<PathBuf> {
        let entries = fs::read_dir(self.dir().join(claim::DIRECTORY));
        entries
            .into_iter()
            .flatten()
            .flatten()
            .map(|entry| Path::new(claim::DIRECTORY).join(entry.file_name()))
            .filter(|path| is_claim_path(path.as_os_str().as_bytes()))
            .collect()
    }
}
