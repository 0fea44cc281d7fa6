//! The gate as a clone reaches it: through `git fetch` and `git push`, and nothing else.

use std::path::PathBuf;

use claimhook_core::environment::Environment;
use claimhook_core::error::{Error, Result};
use claimhook_core::policy::Policy;
use claimhook_core::reporter::Reporter;
use claimhook_gate::proof::PROOF_REF;
use claimhook_gate::protocol::JSON_OPTION;
use claimhook_gate::{Gate, queue};
use claimhook_git::config::Config;
use claimhook_git::remote::{self, PrePushHook, Remote};
use claimhook_git::{Git, Id, Repo, branch_name, setup};

use crate::gate_access::{gate_dir, is_runners_agent, own_gate};
use crate::probe::{GateInfo, probe_command, probe_gate, read_rules};
use crate::push::PushResult;

/// The file in a clone's git directory that remembers the rules that the gate last gave.
const RULES_FILE: &str = "claimhook-rules.json";

/// A clone, with the remote and the branch at which its work is accepted.
pub struct Upstream {
    /// The clone.
    pub repo: Repo,
    /// The name of the remote that has the gate.
    pub remote: String,
    /// The accepted branch, without `refs/heads/`.
    pub branch: String,
}

impl Upstream {
    /// The upstream of the current branch of `repo`, or else the default branch of its local gate or of `origin`.
    pub fn of(repo: Repo) -> Result<Self> {
        let current = setup::current_branch(&repo)?.map(|name| branch_name(&name).to_owned());
        if let Some(current) = &current {
            let setting = |key: &str| Config::of(&repo).get(&format!("branch.{current}.{key}"));
            if let (Some(remote), Some(merge)) = (setting("remote")?, setting("merge")?)
                && remote != "."
            {
                return Ok(Self {
                    repo,
                    remote,
                    branch: branch_name(&merge).to_owned(),
                });
            }
        }
        let mut upstream = Self {
            remote: default_remote(&repo)?,
            branch: String::new(),
            repo,
        };
        upstream.branch = upstream
            .default_branch()?
            .or(current)
            .unwrap_or_else(|| "main".to_owned());
        Ok(upstream)
    }

    /// The remote's default branch, as far as this clone knows.
    pub fn default_branch(&self) -> Result<Option<String>> {
        let prefix = self.branch_prefix();
        for name in ["HEAD", "main", "master"] {
            let found = self.repo.read_ref(&format!("{prefix}{name}"))?;
            if !found.id.is_null() {
                return Ok(found.name.strip_prefix(&prefix).map(str::to_owned));
            }
        }
        Ok(None)
    }

    /// The remote-tracking ref of the accepted branch.
    pub fn tracking_ref(&self) -> String {
        self.branch_prefix() + &self.branch
    }

    /// The prefix of the remote's branches in this clone.
    pub fn branch_prefix(&self) -> String {
        format!("refs/remotes/{}/", self.remote)
    }

    /// The tip of the accepted branch as last fetched; null if there is none.
    pub fn tip(&self) -> Result<Id> {
        Ok(self.repo.read_ref(&self.tracking_ref())?.id)
    }

    /// Fetches the remote's branches, its queue, its closed entries and its record of proof marks.
    pub fn fetch(&self) -> Result {
        Ok(self.fetch_command().run()?)
    }

    /// The command that [`Self::fetch`] runs, for a caller that must own the process.
    pub fn fetch_command(&self) -> Git {
        let mut refspecs = vec![format!("+refs/heads/*:{}*", self.branch_prefix())];
        // As a pattern, the record's ref need not exist.
        let prefixes = [queue::OPEN, queue::CLOSED, PROOF_REF];
        refspecs.extend(prefixes.map(|prefix| format!("+{prefix}*:{prefix}*")));
        Remote::new(&self.repo, &self.remote).mirror_command(&refspecs)
    }

    /// Pushes `commit` to the accepted branch.
    pub fn push(&self, commit: Id) -> Result<PushResult> {
        PushResult::of(self.push_command(commit))
    }

    /// The command that [`Self::push`] runs. [`PushResult::from_output`] reads its answer.
    pub fn push_command(&self, commit: Id) -> Git {
        self.push_command_with(commit, &[])
    }

    /// Like [`Self::push_command`], with further push `options`.
    pub fn push_command_with(&self, commit: Id, options: &[String]) -> Git {
        let refspec = format!("{commit}:refs/heads/{}", self.branch);
        let mut all_options = vec![JSON_OPTION];
        all_options.extend(options.iter().map(String::as_str));
        Remote::new(&self.repo, &self.remote).push_command(&refspec, &all_options, PrePushHook::Run)
    }

    /// The gate itself, if it is a local one and whoever runs in `environment` may act as its owner.
    pub fn gate_as_owner(&self, environment: &Environment) -> Result<Option<Gate>> {
        if is_runners_agent(&self.repo, environment) {
            return Ok(None);
        }
        own_gate(&self.repo, &self.remote, environment)
    }

    /// Asks the gate who we are and what its rules are, and remembers the rules.
    pub fn probe(&self) -> Result<GateInfo> {
        let info = probe_gate(&self.repo, &self.remote)?;
        self.remember_rules(&info.policy);
        Ok(info)
    }

    /// Keeps the rules that the gate gave, for when it cannot be reached.
    pub fn remember_rules(&self, policy: &Policy) {
        // A clone that cannot be written to works all the same.
        let _ = std::fs::write(
            self.rules_path(),
            serde_json::to_vec(policy).unwrap_or_default(),
        );
    }

    /// The command that [`Self::probe`] runs. [`GateInfo::from_probe`] reads its answer.
    pub fn probe_command(&self) -> Git {
        self.probe_command_with(&[])
    }

    /// Like [`Self::probe_command`], with further push `options`.
    pub fn probe_command_with(&self, options: &[String]) -> Git {
        probe_command(&self.repo, &self.remote, options)
    }

    /// The gate's rules; or, with a warning, those that it last gave, or the defaults.
    pub fn policy(&self, reporter: &dyn Reporter) -> Policy {
        match self.probe() {
            Ok(info) => info.policy,
            Err(error) => self.fallback_policy(&error, reporter),
        }
    }

    /// The rules that the gate last gave this clone, if it ever did.
    pub fn remembered_policy(&self) -> Option<Policy> {
        let json = std::fs::read(self.rules_path()).ok()?;
        read_rules(serde_json::from_slice(&json).ok()?)
    }

    /// The rules to go by after a probe failed with `error`. It warns of which they are.
    pub(crate) fn fallback_policy(&self, error: &Error, reporter: &dyn Reporter) -> Policy {
        let remembered = self.remembered_policy();
        let which = if remembered.is_some() {
            "the rules it last gave"
        } else {
            "the default rules"
        };
        let cause = error.to_string();
        reporter.warning(&format!(
            "{}; using {which}",
            cause.lines().next().unwrap_or_default()
        ));
        remembered.unwrap_or_default()
    }

    fn rules_path(&self) -> PathBuf {
        self.repo.git_dir().join(RULES_FILE)
    }
}

/// A local gate that is named `gate`, or else `origin`, or else the first remote.
fn default_remote(repo: &Repo) -> Result<String> {
    let names = remote::names(repo)?;
    if names.iter().any(|name| name == "gate") && gate_dir(repo, "gate").is_some() {
        return Ok("gate".to_owned());
    }
    names
        .into_iter()
        .min_by_key(|name| name != "origin")
        .ok_or_else(|| {
            Error::usage("this clone has no remote").with_hint(
                "Add the gated repository as one, or make a gate with `claimhook init --gate DIR`.",
            )
        })
}
