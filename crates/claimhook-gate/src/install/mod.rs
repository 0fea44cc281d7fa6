//! Puts the gate into a bare repository, and takes it out again. Both can be repeated.

mod git_settings;
mod policy;
mod shims;

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use claimhook_core::error::{Error, Result};
use claimhook_core::operation::{Environment, Reporter};
use claimhook_core::policy::{Policy, SandboxChoice, VerifyPolicy};
use claimhook_git::Repo;
use claimhook_git::config::Config;
use claimhook_sandbox::find_on_path;
use serde::Serialize;

use self::git_settings::{own_hooks_path, shared_hooks_dir};
pub use self::policy::PolicyChoices;
use self::policy::{write_examiner, write_policy};
pub(crate) use self::shims::{is_executable, shim_path};
use crate::diagnosis::{Diagnosis, DoctorCheck};
use crate::gate::{Gate, open_bare};
pub use crate::host::Host;
use crate::host::forgejo;
use crate::host::recognition::{HOST_KEY, Recognition, recognise};
use crate::host::warnings::warn_of_surroundings;
use crate::judge_trial::set_up_judge;
use crate::policy_file::{PROGRAM_PATH_KEY, write_verify};
use crate::policy_history;
use crate::verify::configure::{VerifyChoice, configure_verify};
use crate::verify::trial::MissingVerify;

/// Where a gate is installed, and the settings that its operator should know of.
#[derive(Debug, Serialize)]
pub struct Installation {
    /// The bare repository's directory.
    pub repository: PathBuf,
    /// The policy's file.
    pub policy: PathBuf,
    /// The judge's program or model, if there is a judge.
    pub judge: Option<String>,
    /// What came of trying a judge that was named just now.
    pub judge_trial: Diagnosis,
    /// The examiner's program, if there is an examiner.
    pub examiner: Option<String>,
    /// The variable that names the pusher; with none, it is the Unix user.
    pub pusher_env: Option<String>,
    /// The pushers to whom no rule applies.
    pub operators: Vec<String>,
    /// How the gate proves work.
    pub verify: VerifyPolicy,
    /// The warning for a gate that runs no tests.
    pub missing_verify: Option<MissingVerify>,
    /// The keys that changed, if there was a policy before.
    pub changed_keys: Option<Vec<&'static str>>,
}

/// Gates the bare repository at `dir`, with hooks that run the program at the path `binary`.
///
/// With no `named_host` it recognises the host, and fails where it cannot be sure: a gate for the
/// wrong one could switch off the host's own checks, or never run.
pub fn install(
    dir: &Path,
    named_host: Option<Host>,
    binary: &str,
    choices: &PolicyChoices,
    environment: &Environment,
    reporter: &dyn Reporter,
) -> Result<Installation> {
    let repo = open_bare(dir)?;
    let host = match recognise(&repo, named_host)? {
        Recognition::Sure(host) => host,
        Recognition::Unsure(doubt) => return Err(stop_in_doubt(&repo, binary, doubt, reporter)),
    };
    refuse_obstacles(&repo, host)?;
    let mut changed_keys = write_policy(&repo, host, choices)?;
    let gate = Gate::open(repo, environment)?;
    let (repo, policy) = (gate.repo(), gate.policy());
    if let Some(named) = named_host {
        Config::of(repo).set(HOST_KEY, named.name())?;
    }
    note_programs(repo, policy, environment)?;
    // The hooks go in last, so that a failure on the way leaves no gate that refuses everything.
    install_hooks(repo, host, binary)?;
    let mut weaknesses = Diagnosis::default();
    warn_of_surroundings(repo, host, policy, &mut weaknesses);
    for DoctorCheck { message, fix, .. } in weaknesses.checks() {
        reporter.warning(&format!(
            "{message}. {}",
            fix.as_deref().unwrap_or_default()
        ));
    }
    if host.hooks_dir(repo)?.is_none() {
        reporter.warning(&format!(
            "only a push through {host} shows that it runs the gate. Run `claimhook doctor` in a clone."
        ));
    }
    let mut judge_trial = Diagnosis::default();
    if choices.judge_agent.is_some() {
        let changed = set_up_judge(&gate, reporter, &mut judge_trial)?;
        if let Some(keys) = &mut changed_keys {
            keys.extend(changed);
        }
    }
    Ok(Installation {
        repository: repo.git_dir().to_owned(),
        policy: gate.policy_path(),
        judge: policy.judge.name(),
        judge_trial,
        examiner: policy.examiner.name().cloned(),
        pusher_env: policy.pusher_env.clone(),
        operators: policy.operators.clone(),
        verify: policy.verify.clone(),
        missing_verify: MissingVerify::at_gate(&gate),
        changed_keys,
    })
}

impl Installation {
    /// Sets up `[verify]` if that is asked for, and then the examiner as `choices` say. Returns what came
    /// of trying the verify command.
    pub fn configure_tests(
        &mut self,
        verify: Option<&VerifyChoice>,
        choices: &PolicyChoices,
        environment: &Environment,
        reporter: &dyn Reporter,
    ) -> Result<Diagnosis> {
        let open = || Gate::open(open_bare(&self.repository)?, environment);
        let (mut changed, mut trial) = (Vec::new(), Diagnosis::default());
        if let Some(choice) = verify {
            let gate = open()?;
            self.verify = configure_verify(&gate, choice, reporter, &mut trial)?;
            changed = write_verify(&self.policy, &gate.policy().verify, &self.verify)?;
            self.missing_verify = MissingVerify::at_gate(&open()?);
        }
        changed.extend(write_examiner(&self.policy, choices)?);
        match &mut self.changed_keys {
            Some(keys) => keys.extend(changed),
            None => policy_history::start_afresh(open()?.ledger())?,
        }
        self.examiner = open()?.policy().examiner.name().cloned();
        Ok(trial)
    }
}

/// Notes where `PATH` has the programs of the sandbox, the judge and the examiner, since a hook may be started with any
/// other `PATH`. Where it lacks one, what was noted before still serves.
fn note_programs(repo: &Repo, policy: &Policy, environment: &Environment) -> Result {
    let mut programs = vec!["bwrap"];
    if let SandboxChoice::Wrapper(words) = &policy.verify.sandbox {
        programs.push(&words[0]);
    }
    let judges = policy
        .judge
        .tables()
        .filter_map(|it| it.agent.as_ref().or(it.command.first()));
    for program in judges.chain(policy.examiner.name()) {
        // Most agents are scripts for Node.js.
        programs.extend([program, "node"]);
    }
    let config = Config::of(repo);
    let old = config.get_local(PROGRAM_PATH_KEY)?.unwrap_or_default();
    let search = format!("{}:{old}", environment.get("PATH").unwrap_or_default());
    let found = Vec::from_iter(
        programs
            .iter()
            .filter_map(|name| find_on_path(&search, name)),
    );
    let has_one = |dir: &&str| found.iter().any(|it| it.parent() == Some(dir.as_ref()));
    let mut seen = HashSet::new();
    let directories = search
        .split(':')
        .filter(has_one)
        .filter(|&dir| seen.insert(dir));
    let new = Vec::from_iter(directories).join(":");
    if new != old {
        config.set(PROGRAM_PATH_KEY, &new)?;
    }
    Ok(())
}

/// Puts in the scripts and settings for `host`, and takes out those of a gate for another host.
///
/// The order is such that a repository that had a gate has one at every moment.
fn install_hooks(repo: &Repo, host: Host, binary: &str) -> Result {
    if host.hooks_path().is_some() {
        git_settings::apply(repo, host)?;
        let shared = git_settings::shared_hooks_dir(repo)?;
        shims::install(repo, host, binary, shared.as_deref())?;
    } else {
        // Through such a link, the scripts would go among the forge's central hooks.
        unlink_shared_hooks(repo)?;
        shims::install(repo, host, binary, None)?;
        git_settings::apply(repo, host)?;
    }
    Host::ALL
        .iter()
        .filter(|other| other.shim("pre-receive") != host.shim("pre-receive"))
        .filter(|other| shims::are_installed(repo, **other))
        .try_for_each(|other| shims::uninstall(repo, *other))
}

fn unlink_shared_hooks(repo: &Repo) -> Result {
    git_settings::shared_hooks_dir(repo)?
        .map_or(Ok(()), |shared| shims::unlink_shared(repo, &shared))
}

/// Returns `doubt`. First it has a gate that is already there run `binary`.
///
/// That gate may be hiding Forgejo's checks, which an older binary does not notice during a push.
fn stop_in_doubt(repo: &Repo, binary: &str, doubt: Error, reporter: &dyn Reporter) -> Error {
    if !shims::are_installed(repo, Host::Plain) {
        return doubt;
    }
    let upgraded = git_settings::shared_hooks_dir(repo)
        .and_then(|shared| shims::install(repo, Host::Plain, binary, shared.as_deref()));
    if let Err(error) = upgraded {
        return error;
    }
    reporter.warning(
        "the gate that was here now runs this binary, which refuses every push through Forgejo \
         while Forgejo's own checks are switched off",
    );
    doubt
}

/// Restores the hooks and git settings of the bare repository at `dir`, and returns its full path.
///
/// The policy, the ledger and the queue stay.
pub fn uninstall(dir: &Path) -> Result<PathBuf> {
    let repo = open_bare(dir)?;
    unlink_shared_hooks(&repo)?;
    for host in Host::ALL {
        shims::uninstall(&repo, *host)?;
    }
    git_settings::restore(&repo)?;
    Config::of(&repo).unset(PROGRAM_PATH_KEY)?;
    forgejo::forget_hooks(&repo);
    Ok(repo.git_dir().to_owned())
}

/// Whether `repo` has the gate's hooks. A policy alone does not tell, since [`uninstall`] keeps it.
pub fn is_installed(repo: &Repo) -> bool {
    Host::ALL
        .iter()
        .any(|host| shims::are_installed(repo, *host))
}

/// Fails if a gate for `host` would reach beyond `repo`, or would never run.
fn refuse_obstacles(repo: &Repo, host: Host) -> Result {
    refuse_shared_dirs(repo, host)?;
    let runs_host_hooks = |path: &String| host == Host::Gitea && path == "hooks";
    if matches!(host, Host::Forgejo | Host::Gitea)
        && let Some(path) = own_hooks_path(repo)?.filter(|path| !runs_host_hooks(path))
    {
        let cause = format!(
            "the repository sets core.hooksPath to {path}, so neither {host}'s hooks nor the gate \
             would run"
        );
        return Err(Error::usage(cause).with_hint(
            "Move those hooks into hooks/NAME.d/, and unset core.hooksPath. If an earlier gate \
             replaced it, run `claimhook uninstall` first.",
        ));
    }
    Ok(())
}

/// Fails if the gate's scripts would go through a symlink, into a directory of other repositories.
fn refuse_shared_dirs(repo: &Repo, host: Host) -> Result {
    let refusal = |dir: &Path| {
        let dir = dir.display();
        Error::usage(format!(
            "{dir} is a symlink, so other repositories may share it"
        ))
    };
    let hooks = repo.git_dir().join("hooks");
    if hooks.is_symlink() && host != Host::GitLab {
        return Err(refusal(&hooks).with_hint(match host.hooks_path() {
            Some(_) => {
                "Make it a directory of this repository's own, and set core.hooksPath to the \
                 shared one: its hooks will keep running."
            }
            None => "Make it a directory of this repository's own, with a copy of each hook.",
        }));
    }
    // An earlier gate's links to a shared directory are about to be removed.
    let shared = shared_hooks_dir(repo)?;
    for shim in ["pre-receive", "post-receive"].map(|name| shim_path(repo, host, name)) {
        let dirs = shim.ancestors().skip(1);
        for dir in dirs.take_while(|dir| *dir != repo.git_dir()) {
            if let Ok(target) = dir.read_link()
                && target.parent() != shared.as_deref()
            {
                return Err(refusal(dir).with_hint(
                    "Make it a directory of this repository's own, with a link to each hook.",
                ));
            }
        }
    }
    Ok(())
}
