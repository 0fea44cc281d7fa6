//! Where a command runs: in the server's bare repository, or in a clone, which reaches the gate
//! through `git fetch` and `git push` and nothing else.

use std::path::{Path, PathBuf};

use claimhook_core::error::{Error, Result};
use claimhook_core::operation::{Environment, Reporter};
use claimhook_core::policy::Policy;
use claimhook_core::text::shell_word;
use claimhook_gate::operator_call::{OperatorAnswer, OperatorCall};
use claimhook_gate::proof::PROOF_REF;
use claimhook_gate::protocol::{JSON_OPTION, OPERATOR_OPTION};
use claimhook_gate::verify::trial::MissingVerify;
use claimhook_gate::{Gate, open_repo, queue};
use claimhook_git::config::Config;
use claimhook_git::remote::{self, PrePushHook, Remote};
use claimhook_git::{Git, Id, Repo, branch_name, setup};
use serde::de::DeserializeOwned;

use crate::gate_access::{gate_dir, is_runners_agent, own_gate};
use crate::push::{GateInfo, PushResult, probe_command, read_rules, server_line};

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
        if let Some(current) = &current
            && let Some((remote, branch)) = pulled_from(&repo, current)?
        {
            return Ok(Self {
                repo,
                remote,
                branch,
            });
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

    /// The clone's name for the accepted branch, such as `gate/main`, as a word of a shell command.
    pub(crate) fn branch_in_shell(&self) -> String {
        shell_word(&format!("{}/{}", self.remote, self.branch))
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
        PushResult::of(self.push_command_with(commit, &[]))
    }

    /// The command that [`Self::push`] runs, with further push `options`.
    /// [`PushResult::from_output`] reads its answer.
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
        let result = PushResult::of(self.probe_command_with(&[]))?;
        let info = GateInfo::from_probe(result, &self.remote)?;
        self.remember_rules(&info.policy);
        Ok(info)
    }

    /// Keeps the rules that the gate gave, for when it cannot be reached.
    pub fn remember_rules(&self, policy: &Policy) {
        // A clone that cannot be written to works all the same.
        let _ = std::fs::write(self.rules_path(), serde_json::json!(policy).to_string());
    }

    /// The command that [`Self::probe`] runs, with further push `options`.
    /// [`GateInfo::from_probe`] reads its answer.
    pub fn probe_command_with(&self, options: &[String]) -> Git {
        probe_command(&Remote::new(&self.repo, &self.remote), options)
    }

    /// The gate's rules; or, with a warning, those that it last gave, or the defaults.
    pub fn policy(&self, reporter: &dyn Reporter) -> Policy {
        match self.probe() {
            Ok(info) => info.policy,
            Err(error) => self.fallback_policy(&error, reporter),
        }
    }

    /// The warning that the gate earns, if any, with `policy`.
    pub(crate) fn missing_verify(&self, policy: &Policy) -> Result<Option<MissingVerify>> {
        let dir = gate_dir(&self.repo, &self.remote);
        Ok(MissingVerify::of(
            policy,
            dir.as_deref(),
            &self.repo,
            self.tip()?,
        ))
    }

    /// The rules that the gate last gave this clone, if it ever did.
    pub(crate) fn remembered_policy(&self) -> Option<Policy> {
        let json = std::fs::read(self.rules_path()).ok()?;
        read_rules(serde_json::from_slice(&json).ok()?)
    }

    /// The rules to go by after a probe failed with `error`. It warns of which they are.
    pub(crate) fn fallback_policy(&self, error: &Error, reporter: &dyn Reporter) -> Policy {
        let remembered = self.remembered_policy();
        let which = match remembered {
            Some(_) => "the rules it last gave",
            None => "the default rules",
        };
        let cause = error.to_string();
        let cause = cause.lines().next().unwrap_or_default();
        reporter.warning(&format!("{cause}; using {which}"));
        remembered.unwrap_or_default()
    }

    fn rules_path(&self) -> PathBuf {
        self.repo.git_dir().join(RULES_FILE)
    }
}

/// The remote, and the branch there, from which `branch` of `repo` pulls.
pub(crate) fn pulled_from(repo: &Repo, branch: &str) -> Result<Option<(String, String)>> {
    let setting = |key: &str| Config::of(repo).get(&format!("branch.{branch}.{key}"));
    let remote = setting("remote")?.filter(|remote| remote != ".");
    Ok(remote.zip(setting("merge")?.map(|it| branch_name(&it).to_owned())))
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

/// An open repository, on either side of the gate.
#[expect(
    clippy::large_enum_variant,
    reason = "there is one for a whole command"
)]
pub enum RepoLocation {
    /// The gated bare repository itself.
    Server(Gate),
    /// A clone that pushes to it.
    Clone(Upstream),
}

impl RepoLocation {
    /// Opens the repository that git finds from `dir`. One with a working tree is a clone.
    pub fn open(dir: &Path, environment: &Environment) -> Result<Self> {
        let repo = open_repo(dir)?;
        Ok(match repo.work_tree() {
            Some(_) => Self::Clone(Upstream::of(repo)?),
            None => Self::Server(Gate::open(repo, environment)?),
        })
    }

    /// The repository on this side.
    pub fn repo(&self) -> &Repo {
        match self {
            Self::Server(gate) => gate.repo(),
            Self::Clone(upstream) => &upstream.repo,
        }
    }

    /// Whether this side is shallow, and a fetch from the gate may deepen it. A local gate that was
    /// made from a shallow clone lacks the older history too.
    pub fn is_shallower_than_gate(&self) -> bool {
        let Self::Clone(Upstream { repo, remote, .. }) = self else {
            return false;
        };
        repo.is_shallow() && !gate_dir(repo, remote).is_some_and(|dir| dir.join("shallow").exists())
    }

    /// The prefix of the gate's branches on this side.
    pub fn branch_prefix(&self) -> String {
        match self {
            Self::Server(_) => "refs/heads/".to_owned(),
            Self::Clone(upstream) => upstream.branch_prefix(),
        }
    }

    /// Brings the branches and the queue up to date. A clone that is offline warns, and goes on.
    pub fn refresh(&self, reporter: &dyn Reporter) -> Result {
        match self {
            Self::Server(gate) => gate.settle(),
            Self::Clone(upstream) => {
                if let Err(error) = upstream.fetch() {
                    reporter.warning(&format!("showing what was last fetched: {error}"));
                }
                Ok(())
            }
        }
    }

    /// The gate's rules. A clone asks for them, as [`Upstream::policy`] does.
    pub fn policy(&self, reporter: &dyn Reporter) -> Policy {
        match self {
            Self::Server(gate) => gate.policy().clone(),
            Self::Clone(upstream) => upstream.policy(reporter),
        }
    }
}

/// The longest request. Git sends a push option in one packet, of at most 65,516 bytes.
const MAX_CALL_BYTES: usize = 60_000;

/// How the lines start in which the gate tells of a slow step.
const PROGRESS_PREFIX: &str = "claimhook: ";

/// Has the gate of `upstream` carry out `call`, and passes on its progress and warnings as they come.
pub(crate) fn call_gate<T: DeserializeOwned>(
    upstream: &Upstream,
    call: &OperatorCall,
    reporter: &dyn Reporter,
) -> Result<T> {
    // JSON has no line break, which is what a push option cannot hold.
    let option = format!("{OPERATOR_OPTION}{}", serde_json::json!(call));
    if option.len() > MAX_CALL_BYTES {
        let cause = format!(
            "the request has {} bytes, and a push carries {MAX_CALL_BYTES}",
            option.len()
        );
        return Err(Error::usage(cause).with_hint("Give a shorter reason."));
    }
    let (succeeded, stderr) = upstream
        .probe_command_with(&[option])
        .attempt_watching(|line| pass_on(line, reporter))?;
    let mut result = PushResult::from_output(succeeded, &stderr);
    let Some(answer) = result.reply.as_mut().and_then(|it| it.answer.take()) else {
        return Err(explain_silence(result, &upstream.remote));
    };
    let unreadable = |cause| Error::environment(format!("cannot read the gate's answer: {cause}"));
    let answer: OperatorAnswer = serde_json::from_value(answer).map_err(unreadable)?;
    serde_json::from_value(answer.into_result()?).map_err(unreadable)
}

/// Reports one `line` of git's output if it is the gate's progress or warning.
fn pass_on(line: &str, reporter: &dyn Reporter) {
    let Some(message) = server_line(line).and_then(|line| line.strip_prefix(PROGRESS_PREFIX))
    else {
        return;
    };
    match message.strip_prefix("warning: ") {
        Some(warning) => reporter.warning(warning),
        // The verdict on the probe itself is in capitals, and of no interest.
        None if message.starts_with(char::is_lowercase) => reporter.progress(message),
        None => {}
    }
}

/// The error for a push to `remote` that brought no answer.
fn explain_silence(result: PushResult, remote: &str) -> Error {
    match GateInfo::from_probe(result, remote) {
        Err(error) if error.hint().is_some() => error,
        Err(error) => error.with_hint(
            "Check the connection. If it broke on the way, `claimhook review list` shows whether the gate acted.",
        ),
        Ok(_) => Error::environment(format!("the gate at {remote} did not answer the request")),
    }
}
