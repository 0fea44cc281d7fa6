//! Finds the three parts of a hosted project: the clone, its local gate and its host. One `sync` or
//! `publish` works in a clone at a time, and clears up after one that was killed.

use std::collections::HashMap;
use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use claimhook_core::error::{Error, Result};
use claimhook_core::operation::{Environment, Reporter};
use claimhook_gate::{Gate, open_repo};
use claimhook_git::remote::{self, Remote};
use claimhook_git::{Id, MergeRules, Repo, branch_name, setup};
use walkdir::WalkDir;

use super::gate_supplies::fill_partial_clone;
use crate::gate_access::{gate_dir, has_gates_hooks, own_gate};
use crate::upstream::{Upstream, pulled_from};

/// A clone of a local gate, as its owner has opened it.
pub struct HostedProject {
    /// The clone, with the gate's remote and the gate's branch that goes with the current one.
    pub upstream: Upstream,
    /// The clone's current branch, without `refs/heads/`.
    pub local_branch: String,
    pub gate: Gate,
    /// The name of the host's remote, if the clone has one.
    pub host_remote: Option<String>,
    pub lock: SyncLock,
}

/// The branch of the host's that the gate's branch follows, just fetched.
pub(crate) struct HostBranch {
    /// Its name as the clone knows it, such as `origin/main`.
    pub name: String,
    pub tip: Id,
    /// The host's remote.
    pub remote: String,
    /// The tip of each branch that the host has, by its name.
    pub all_tips: HashMap<String, Id>,
}

impl HostBranch {
    /// Whether the host has no branch yet, so that this one is still to be made.
    pub fn is_to_be_made(&self) -> bool {
        self.all_tips.is_empty()
    }

    /// The clone's ref for it.
    pub fn tracking_ref(&self) -> String {
        format!("refs/remotes/{}", self.name)
    }

    /// Fetches the host's branches that the clone `repo` last saw with `commit` in them, and returns
    /// the tips of those that have gone on from it. A deleted branch counts as it was last seen.
    pub(crate) fn fetch_branches_beyond(&self, repo: &Repo, commit: Id) -> Result<Vec<Id>> {
        let prefix = format!("refs/remotes/{}/", self.remote);
        let mut tips = Vec::new();
        for seen in repo.refs_containing(commit, &prefix)? {
            let branch = &seen.name[prefix.len()..];
            if self.all_tips.get(branch).is_some_and(|&tip| tip != seen.id) {
                let source = format!("refs/heads/{branch}");
                Remote::new(repo, &self.remote).fetch_ref(&source, &seen.name)?;
            }
            let tip = repo.read_ref(&seen.name)?.id;
            if tip != commit && repo.is_ancestor(commit, tip)? {
                fill_partial_clone(repo, &[tip], &[commit])?;
                tips.push(tip);
            }
        }
        Ok(tips)
    }
}

impl HostedProject {
    /// Opens the clone at `dir`. Its host is the remote `named_host`, or else the one that is no gate.
    pub fn open(
        dir: &Path,
        named_host: Option<&str>,
        environment: &Environment,
        reporter: &dyn Reporter,
    ) -> Result<Self> {
        let repo = open_repo(dir)?;
        if repo.work_tree().is_none() {
            return Err(
                Error::usage("this command works in a clone of a local gate")
                    .with_hint("Run it in the clone in which you ran `claimhook init --gate DIR`."),
            );
        }
        let local_branch = current_branch(&repo)?;
        let mut gates = remote::names(&repo)?;
        gates.retain(|name| gate_dir(&repo, name).is_some());
        let (remote, branch) = gates_branch(&repo, &local_branch, gates)?;
        let gate = own_gate(&repo, &remote, environment)?.ok_or_else(|| {
            Error::usage(format!(
                "you are not the owner of the gate at {remote}: another Unix user owns it, or its policy has a pusher_env"
            ))
            .with_hint("With a shared gate, use `git pull` and `git push`.")
        })?;
        Ok(Self {
            lock: SyncLock::take(repo.git_dir(), gate.repo().git_dir(), reporter)?,
            host_remote: choose_host(&repo, &remote, named_host)?,
            upstream: Upstream {
                repo,
                remote,
                branch,
            },
            local_branch,
            gate,
        })
    }

    /// The clone.
    pub fn repo(&self) -> &Repo {
        &self.upstream.repo
    }

    /// The path of the checklist.
    pub fn checklist(&self) -> &str {
        &self.gate.policy().checklist
    }

    /// The rules for a merge in which `commit` says which files merge by union.
    pub fn merge_rules(&self, commit: Id) -> MergeRules<'_> {
        MergeRules::new(self.checklist(), vec![commit])
    }

    /// Fetches what a partial clone has left out of the history of `tip`. It has all that the gate has.
    pub(crate) fn fill_partial_clone(&self, tip: Id) -> Result {
        let in_gate = Some(self.upstream.tip()?).filter(|tip| !tip.is_null());
        fill_partial_clone(self.repo(), &[tip], in_gate.as_slice())
    }

    /// Asks the `host` for its branches, and fetches the namesake of the gate's, or else the default.
    pub(crate) fn fetch_host(&self, host: &str) -> Result<Option<HostBranch>> {
        let remote = Remote::new(self.repo(), host);
        let unreachable = |cause| {
            Error::environment(format!(
                "cannot fetch from {host}; nothing was changed\n{cause}"
            ))
            .with_hint(format!("Run this again once `git fetch {host}` works."))
        };
        let branches = remote.branches().map_err(unreachable)?;
        let default = branches.default.as_deref().unwrap_or("main");
        let candidates = [self.upstream.branch.as_str(), default, "main", "master"];
        let Some(branch) = candidates
            .into_iter()
            .find(|&it| branches.tips.contains_key(it))
        else {
            return Ok(None);
        };
        let mut found = HostBranch {
            name: format!("{host}/{branch}"),
            tip: self.repo().null_id(),
            remote: host.to_owned(),
            all_tips: branches.tips.clone(),
        };
        // A branch that has not moved may still have a new tag.
        remote
            .fetch_ref_with_tags(&format!("refs/heads/{branch}"), &found.tracking_ref())
            .map_err(unreachable)?;
        found.tip = self.repo().read_ref(&found.tracking_ref())?.id;
        self.fill_partial_clone(found.tip)?;
        Ok(Some(found))
    }
}

fn current_branch(repo: &Repo) -> Result<String> {
    let reference = setup::current_branch(repo)?.ok_or_else(|| {
        Error::usage("no branch is checked out")
            .with_hint("Finish any rebase, or run `git switch BRANCH`.")
    })?;
    Ok(branch_name(&reference).to_owned())
}

/// The remote among `gates`, and the branch there, that `local_branch` pulls from or is named like.
fn gates_branch(repo: &Repo, local_branch: &str, gates: Vec<String>) -> Result<(String, String)> {
    if let Some(pulled) = pulled_from(repo, local_branch)?.filter(|it| gates.contains(&it.0)) {
        return Ok(pulled);
    }
    let remote = gates.into_iter().min_by_key(|name| name != "gate");
    let remote = remote.ok_or_else(|| {
        Error::usage("this clone has no local gate").with_hint(
            "Make one with `claimhook init --gate DIR`. With a gate on a server, use `git pull` and `git push`.",
        )
    })?;
    Ok((remote, local_branch.to_owned()))
}

/// The host among the remotes of `repo` that are neither its `gate` nor another: the `named` one, or
/// else `origin`, or else the only one.
pub(super) fn choose_host(repo: &Repo, gate: &str, named: Option<&str>) -> Result<Option<String>> {
    let mut remotes = remote::names(repo)?;
    remotes.retain(|name| name != gate && !has_gates_hooks(repo, name));
    let wanted = named.unwrap_or("origin");
    if remotes.iter().any(|name| name == wanted) {
        return Ok(Some(wanted.to_owned()));
    }
    let cause = match named {
        Some(named) => format!("{named} is no remote of this clone, or is a gate"),
        None if remotes.len() > 1 => format!("the host could be any of {}", remotes.join(", ")),
        None => return Ok(remotes.pop()),
    };
    Err(Error::usage(cause).with_hint("Name the host's remote with --remote NAME."))
}

/// The file in a clone's git directory that is locked. It is empty unless work is under way.
const LOCK_FILE: &str = "claimhook-sync";

/// Git's locks outside `refs/` that a killed `sync` or `publish` can leave.
const TOP_LEVEL_LOCKS: [&str; 3] = ["HEAD.lock", "packed-refs.lock", "config.lock"];

/// A running git holds such a lock for less long than this.
const LONGEST_HOLD: Duration = Duration::from_secs(2);

/// The right to sync or publish, until it is dropped.
pub struct SyncLock {
    file: File,
}

impl SyncLock {
    /// Takes the lock of the clone with the directory `git_dir`, whose gate is in `gate_dir`.
    fn take(git_dir: &Path, gate_dir: &Path, reporter: &dyn Reporter) -> Result<Self> {
        let path = git_dir.join(LOCK_FILE);
        let take = || -> std::io::Result<Self> {
            let mut file = File::options()
                .read(true)
                .append(true)
                .create(true)
                .open(&path)?;
            if file.try_lock().is_err() {
                reporter.progress("waiting for another sync or publish in this clone");
                file.lock()?;
            }
            let before = file.metadata()?;
            if before.len() > 0 {
                remove_stale_git_locks(&[git_dir, gate_dir], before.modified()?);
                file.set_len(0)?;
            }
            writeln!(file, "{}", std::process::id())?;
            Ok(Self { file })
        };
        take().map_err(Error::cannot(format_args!("lock {}", path.display())))
    }

    /// A handle that holds the lock for as long as a child process keeps it open.
    pub fn share(&self) -> Result<File> {
        self.file.try_clone().map_err(Error::cannot("share a lock"))
    }
}

impl Drop for SyncLock {
    fn drop(&mut self) {
        // If this fails, the next run only looks for locks that are not there.
        let _ = self.file.set_len(0);
    }
}

/// Removes the locks on refs and settings that git took in `git_dirs` from `since` on, and still has.
fn remove_stale_git_locks(git_dirs: &[&Path], since: SystemTime) {
    let modified = |path: &Path| path.metadata().and_then(|it| it.modified()).ok();
    let locks: Vec<(PathBuf, SystemTime)> = (git_dirs.iter())
        .flat_map(|dir| git_locks(dir))
        .filter_map(|path| modified(&path).map(|time| (path, time)))
        .filter(|(_, time)| *time >= since)
        .collect();
    if !locks.is_empty() {
        std::thread::sleep(LONGEST_HOLD);
    }
    for (path, time) in locks {
        if modified(&path) == Some(time) {
            // If it stays, git names it.
            let _ = fs::remove_file(path);
        }
    }
}

fn git_locks(git_dir: &Path) -> impl Iterator<Item = PathBuf> {
    WalkDir::new(git_dir.join("refs"))
        .into_iter()
        .filter_map(|entry| Some(entry.ok()?.into_path()))
        .filter(|path| path.extension().is_some_and(|ending| ending == "lock"))
        .chain(TOP_LEVEL_LOCKS.map(|name| git_dir.join(name)))
}
