//! Writes the runner's commits, and keeps each attempt's commit under a ref until it is pruned.

use std::collections::HashSet;
use std::ffi::OsStr;
use std::path::Path;

use claimhook_core::checklist::Item;
use claimhook_core::error::Result;
use claimhook_core::operation::Reporter;
use claimhook_core::secrets::mask;
use claimhook_git::{Id, RefEdit, Repo, parse_id};

use super::messages::{with_verified_trailers, without_verified_words};
use super::{Checkout, REPOSITORY_NAME};
use crate::night::run_dir::write_file;
use crate::night::state::SavedWork;

/// The prefix of the refs that keep each attempt's files, here and in the user's clone.
const ATTEMPT_REFS: &str = "refs/claimhook/attempts/";

/// The prefix of the refs that keep each attempt's work as it was last put on the accepted branch.
const CANDIDATE_REFS: &str = "refs/claimhook/candidates/";

impl Checkout<'_> {
    /// Commits `tree` on `parent`. The message loses any secret, and any word that it was verified.
    pub fn commit(&self, tree: Id, parent: Id, message: &str) -> Result<Id> {
        self.write_commit(tree, parent, &without_verified_words(&mask(message)))
    }

    /// Makes a commit on `parent` that changes only the checklist, to exactly `content`.
    pub fn commit_checklist(&self, parent: Id, content: &[u8], message: &str) -> Result<Id> {
        let repo = self.repo();
        let tree = repo.with_file(repo.commit(parent)?.tree, &self.checklist, content)?;
        self.store_tree(tree, parent)?;
        self.commit(tree, parent, message)
    }

    /// `commit`, whose parent is `parent`, with trailers for exactly the `verified` items.
    ///
    /// It is the same commit if its message has them already.
    pub fn mark_as_verified(&self, commit: Id, parent: Id, verified: &[Item]) -> Result<Id> {
        let message = self.messages(&["-1", &commit.to_string()])?;
        match with_verified_trailers(&message, verified) {
            marked if marked == message => Ok(commit),
            marked => self.write_commit(self.repo().commit(commit)?.tree, parent, &marked),
        }
    }

    /// Keeps `commit` as the files of the attempt `name`.
    pub fn keep_attempt(&self, name: &str, commit: Id) -> Result {
        self.set_ref(&format!("{ATTEMPT_REFS}{name}"), commit)
    }

    /// Keeps `commit`, which is the work of the attempt `name` on the newest tip, from `git gc`.
    pub fn keep_candidate(&self, name: &str, commit: Id) -> Result {
        self.set_ref(&format!("{CANDIDATE_REFS}{name}"), commit)
    }

    /// Gives the user's clone the ref of the attempt `name`, with its objects.
    pub fn copy_attempt_to_users_clone(&self, name: &str) {
        let (reference, source) = (format!("{ATTEMPT_REFS}{name}"), self.repo().git_dir());
        if let Err(error) = self.fetch(&self.users_clone, source, &reference, &reference) {
            let dir = self.dir().display();
            (self.log).warning(&format!("{reference} is only in {dir}: {error}"));
        }
    }

    /// Makes sure that this repository has an item's `work`, which another job may have done, or a
    /// broken repository lost. Work that is nowhere any more becomes `None`.
    pub fn find_work(&mut self, work: &mut Option<SavedWork>) -> Result {
        let Some(saved) = work.as_mut().filter(|it| !self.repo().has(it.commit)) else {
            return Ok(());
        };
        let name = saved.attempt.clone();
        let (attempt, candidate) = (
            format!("{ATTEMPT_REFS}{name}"),
            format!("{CANDIDATE_REFS}{name}"),
        );
        let other_job = self.run_dir.for_job(saved.job)?.path(REPOSITORY_NAME);
        let found = self
            .fetch(
                self.repo(),
                &other_job,
                &saved.commit.to_string(),
                &candidate,
            )
            .or_else(|_| {
                self.fetch(
                    self.repo(),
                    self.users_clone.git_dir(),
                    &attempt,
                    &candidate,
                )
            });
        self.reopen()?;
        if let Err(error) = found {
            (self.log).warning(&format!("starting afresh, without attempt {name}: {error}"));
            *work = None;
            return Ok(());
        }
        saved.commit = self.repo().read_ref(&candidate)?.id;
        let parents = self.repo().commit(saved.commit)?.parents;
        saved.base = parents.first().copied().unwrap_or(saved.base);
        Ok(())
    }

    /// Deletes the refs of the attempts `names`, and the objects that only they held. With
    /// `also_in_users_clone` it deletes the refs there too, and leaves the objects to git.
    pub fn delete_attempts(
        &mut self,
        names: &HashSet<String>,
        also_in_users_clone: bool,
    ) -> Result {
        if also_in_users_clone {
            delete_refs(&self.users_clone, names)?;
        }
        if delete_refs(self.repo(), names)? {
            self.git(&["reflog", "expire", "--expire-unreachable=now", "--all"])?;
            self.git(&["gc", "--quiet", "--prune=now"])?;
            self.reopen()?;
        }
        Ok(())
    }

    /// Writes a tree from the scratch store into the repository, as a placeholder commit on
    /// `parent`. Returns that commit.
    pub(super) fn store_tree(&self, tree: Id, parent: Id) -> Result<Id> {
        let repo = self.repo();
        let commit = repo.make_commit(tree, &[parent], "claimhook", "Work in progress")?;
        repo.keep(commit, &[parent], || Result::Ok(()))?;
        Ok(commit)
    }

    /// The whole messages of the commits that `git rev-list` lists for `revisions`.
    pub(super) fn messages(&self, revisions: &[&str]) -> Result<String> {
        let list = ["rev-list", "--no-commit-header", "--format=%B"];
        Ok(self.git(&[&list, revisions, &["--"]].concat())? + "\n")
    }

    /// Commits with exactly `message`. No commit hook runs: the gate and verify are the checks.
    fn write_commit(&self, tree: Id, parent: Id, message: &str) -> Result<Id> {
        let file = self.run_dir.path("message.txt");
        write_file(&file, message.replace('\0', ""))?;
        let commit = (self.repo())
            .git(["commit-tree", &tree.to_string(), "-p", &parent.to_string()])
            .args([OsStr::new("-F"), file.as_os_str()])
            .args(self.signs_commits.then_some("-S"));
        Ok(parse_id(&self.run_dir.run_git(commit)?)?)
    }

    fn set_ref(&self, name: &str, commit: Id) -> Result {
        (self.git(&["update-ref", name, &commit.to_string()])).map(drop)
    }

    /// Copies the commit or ref `what` of the repository `source` to the ref `name` of `into`.
    fn fetch(&self, into: &Repo, source: &Path, what: &str, name: &str) -> Result {
        // Only the second version of the protocol gives out a commit that is named by its id.
        let fetch = into
            .git(["-c", "protocol.file.allow=always"])
            .args(["-c", "protocol.version=2"])
            .args(["fetch", "--no-recurse-submodules", "--quiet", "--no-tags"])
            .args(["--no-prune", "--no-write-fetch-head", "--no-auto-gc"])
            .args([source.as_os_str(), OsStr::new(&format!("+{what}:{name}"))]);
        self.run_dir.run_git(fetch).map(drop)
    }
}

/// Deletes the refs that `repo` has for the attempts `names`. Returns whether it had any.
fn delete_refs(repo: &Repo, names: &HashSet<String>) -> Result<bool> {
    if names.is_empty() {
        return Ok(false);
    }
    let refs = repo.refs(&[ATTEMPT_REFS, CANDIDATE_REFS])?.into_iter();
    let edits: Vec<RefEdit> = refs
        .filter(|found| names.contains(found.name.rsplit('/').next().unwrap_or_default()))
        .map(|found| RefEdit {
            name: found.name,
            old: None,
            new: repo.null_id(),
        })
        .collect();
    if !edits.is_empty() {
        repo.edit_refs(&edits)?;
    }
    Ok(!edits.is_empty())
}
