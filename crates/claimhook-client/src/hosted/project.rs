//! Finds the three parts of a hosted project: the clone, its local gate and its host.

use std::collections::HashMap;
use std::path::Path;

use claimhook_core::environment::Environment;
use claimhook_core::error::{Error, Result};
use claimhook_core::reporter::Reporter;
use claimhook_gate::{Gate, open_repo};
use claimhook_git::config::Config;
use claimhook_git::remote::{self, Remote};
use claimhook_git::{Id, MergeRules, Repo, branch_name, setup};

use super::lock::SyncLock;
use crate::gate_access::{gate_dir, has_gates_hooks, own_gate};
use crate::upstream::Upstream;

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
pub struct HostBranch {
    /// Its name as the clone knows it, such as `origin/main`.
    pub name: String,
    pub tip: Id,
    /// The host's remote.
    pub remote: String,
    /// The tip of each branch that the host has, by its name.
    pub all_tips: HashMap<String, Id>,
}

impl HostBranch {
    /// The clone's ref for it.
    pub fn tracking_ref(&self) -> String {
        format!("refs/remotes/{}", self.name)
    }

    /// Fetches the host's branches that the clone `repo` last saw with `commit` in them, and returns
    /// the tips of those that have gone on from it. A deleted branch counts as it was last seen.
    pub fn fetch_branches_beyond(&self, repo: &Repo, commit: Id) -> Result<Vec<Id>> {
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
        let mut others = remote::names(&repo)?;
        let gates = others.iter().filter(|name| gate_dir(&repo, name).is_some());
        let (remote, branch) = gates_branch(&repo, &local_branch, gates.cloned().collect())?;
        others.retain(|name| *name != remote && !has_gates_hooks(&repo, name));
        let gate = own_gate(&repo, &remote, environment)?.ok_or_else(|| {
            Error::usage(format!(
                "you are not the owner of the gate at {remote}: another Unix user owns it, or its policy has a pusher_env"
            ))
            .with_hint("With a shared gate, use `git pull` and `git push`.")
        })?;
        Ok(Self {
            lock: SyncLock::take(repo.git_dir(), gate.repo().git_dir(), reporter)?,
            host_remote: choose_host(others, named_host)?,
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

    /// Asks the `host` for its branches, and fetches the namesake of the gate's, or else the default.
    pub fn fetch_host(&self, host: &str) -> Result<Option<HostBranch>> {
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
        remote
            .fetch_ref(&format!("refs/heads/{branch}"), &found.tracking_ref())
            .map_err(unreachable)?;
        found.tip = self.repo().read_ref(&found.tracking_ref())?.id;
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
    let setting = |key: &str| Config::of(repo).get(&format!("branch.{local_branch}.{key}"));
    if let (Some(remote), Some(merge)) = (setting("remote")?, setting("merge")?)
        && gates.contains(&remote)
    {
        return Ok((remote, branch_name(&merge).to_owned()));
    }
    let remote = gates.into_iter().min_by_key(|name| name != "gate");
    let remote = remote.ok_or_else(|| {
        Error::usage("this clone has no local gate").with_hint(
            "Make one with `claimhook init --gate DIR`. With a gate on a server, use `git pull` and `git push`.",
        )
    })?;
    Ok((remote, local_branch.to_owned()))
}

/// The host among `remotes`: the `named` one, or else `origin`, or else the only one.
fn choose_host(mut remotes: Vec<String>, named: Option<&str>) -> Result<Option<String>> {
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
