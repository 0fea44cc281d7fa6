//! Opens the repository that a user names, and the gate in it: its objects, its policy and its ledger.

use std::path::{Path, PathBuf};

use claimhook_core::error::{Error, Result};
use claimhook_core::operation::Environment;
use claimhook_core::policy::{JudgePolicy, Policy, VerifyPolicy};
use claimhook_git::config::Config;
use claimhook_git::{Id, Repo, setup};
use claimhook_judge::Judge;
use claimhook_judge::examiner::Examiner;

use crate::effects::settle::settle;
use crate::hints::install_command;
use crate::identity::{Operator, name_from_transport, unix_user};
use crate::ledger::{Ledger, unjudged};
use crate::policy_file::{PROGRAM_PATH_KEY, policy_path, read_policy};
use crate::proof::old_log;
use crate::verify::auto::keep_once_landed;
use crate::{policy_history, queue};

/// The key in a local gate's git configuration that has the path of its owner's working tree.
pub const CLONE_KEY: &str = "claimhook.clone";

/// The key there that has the host's URL, if there is a host.
pub const HOST_URL_KEY: &str = "claimhook.hostUrl";

/// A bare repository with a gate installed. Every operation on the server is given one.
pub struct Gate {
    repo: Repo,
    policy: Policy,
    /// The directory at which the policy's relative paths start.
    policy_dir: PathBuf,
    ledger: Ledger,
    environment: Environment,
}

impl Gate {
    /// Reads the policy of `repo` and opens its ledger, which is made if there is none.
    ///
    /// `environment` holds what the host says of the pusher, and perhaps the judge's key.
    pub fn open(repo: Repo, environment: &Environment) -> Result<Self> {
        let path = policy_path(&repo);
        // The defaults would silently drop the judge and the protected paths of a lost policy.
        if !path.exists() {
            let hint = format!(
                "An operator runs `{}` on the server.",
                install_command(repo.git_dir())
            );
            return Err(Error::usage(format!("{} does not exist", path.display())).with_hint(hint));
        }
        let mut policy = read_policy(&path)?;
        keep_once_landed(&repo, &mut policy.verify)?;
        let ledger = Ledger::open(repo.git_dir())?;
        // A gate whose ledger cannot be written still answers what needs no writing.
        policy.changes = policy_history::follow(&path, &policy, &ledger).unwrap_or_default();
        queue::store::catch_up(&repo, &ledger)?;
        old_log::import_once(&repo, &policy, &ledger)?;
        Ok(Self {
            policy_dir: repo.git_dir().to_owned(),
            repo,
            policy,
            ledger,
            environment: environment.clone(),
        })
    }

    /// A gate for one decision in the new repository `repo`, by a `policy` that was read in `policy_dir`.
    pub(crate) fn for_one_decision(
        repo: Repo,
        policy: Policy,
        policy_dir: &Path,
        environment: &Environment,
    ) -> Result<Self> {
        let search = environment.get("PATH").unwrap_or_default();
        Config::of(&repo).set(PROGRAM_PATH_KEY, search)?;
        Ok(Self {
            ledger: Ledger::open(repo.git_dir())?,
            policy_dir: policy_dir.to_owned(),
            environment: environment.clone(),
            repo,
            policy,
        })
    }

    /// Goes by `verify` from now on.
    pub(crate) fn set_verify(&mut self, verify: VerifyPolicy) {
        self.policy.verify = verify;
    }

    /// Opens and [settles](Self::settle) the gate at `dir`, which must not be a clone.
    pub fn open_on_server(dir: &Path, environment: &Environment) -> Result<Self> {
        let repo = open_repo(dir)?;
        if repo.work_tree().is_some() {
            return Err(Error::usage(
                "this command works in the server's repository, and this is a clone",
            )
            .with_hint("Run it on the server, or name the bare repository with -C DIR."));
        }
        let gate = Self::open(repo, environment)?;
        gate.settle()?;
        Ok(gate)
    }

    /// Clears the strikes and closes the entries of accepted pushes that have landed by now.
    pub fn settle(&self) -> Result {
        settle(&self.repo, &self.policy, &self.ledger)
    }

    /// The bare repository.
    pub fn repo(&self) -> &Repo {
        &self.repo
    }

    /// The policy, as it stood when the gate was opened.
    pub fn policy(&self) -> &Policy {
        &self.policy
    }

    /// Has this gate's runs share one slot, unless they may be made side by side.
    pub(crate) fn take_turns_to_test(&mut self) {
        if !self.policy.verify.runs_side_by_side() {
            self.policy.verify.parallel = Some(1);
        }
    }

    /// The file that the policy was read from.
    pub fn policy_path(&self) -> PathBuf {
        policy_path(&self.repo)
    }

    /// The audit trail, the strikes and the judge's cache.
    pub fn ledger(&self) -> &Ledger {
        &self.ledger
    }

    /// Whoever opened the gate on the server. File access makes them an operator.
    pub fn operator(&self) -> Operator {
        let name = name_from_transport(&self.policy, &self.environment).unwrap_or_else(unix_user);
        Operator { name }
    }

    /// The operator with this `name`, if the policy lists one. The caller must know that it is they.
    pub fn operator_named(&self, name: &str) -> Option<Operator> {
        self.policy.is_operator(name).then(|| Operator {
            name: name.to_owned(),
        })
    }

    /// Whether the accepted `commit` is one of a claim's commits, and not the last.
    pub fn is_inside_claim(&self, commit: Id) -> Result<bool> {
        unjudged::contains(&self.ledger, commit)
    }

    /// The policy's judge, if it has one.
    pub(crate) fn judge(&self) -> Option<Judge> {
        let has_program = self.policy.judge.tables().any(JudgePolicy::is_program);
        let environment = has_program.then(|| self.programs_environment());
        let environment = environment.as_ref().unwrap_or(&self.environment);
        Judge::new(&self.policy.judge, &self.policy_dir, environment)
    }

    /// The policy's examiner, if it has one.
    pub(crate) fn examiner(&self) -> Option<Examiner> {
        let policy = &self.policy.examiner;
        policy.name()?;
        Examiner::new(policy, &self.policy_dir, &self.programs_environment())
    }

    /// The variables in which to look for the policy's programs. A hook may be started with any PATH.
    fn programs_environment(&self) -> Environment {
        let noted = Config::of(&self.repo).get_local(PROGRAM_PATH_KEY);
        let noted = noted.unwrap_or_default();
        let path = [noted.as_deref(), self.environment.get("PATH")]
            .into_iter()
            .flatten();
        let mut environment = self.environment.clone();
        environment.set("PATH", Vec::from_iter(path).join(":"));
        environment
    }

    /// The variables that the gate was opened with.
    pub(crate) fn environment(&self) -> &Environment {
        &self.environment
    }
}

/// Opens the repository that git finds from `dir`, bare or not.
pub fn open_repo(dir: &Path) -> Result<Repo> {
    if !dir.is_dir() {
        return Err(Error::usage(format!(
            "{} is not a directory",
            dir.display()
        )));
    }
    Repo::discover(dir).map_err(|error| match error {
        claimhook_git::Error::Git { message, .. } => {
            Error::usage(message.trim_start_matches("fatal: "))
                .with_hint("Run this in a repository, or name one with -C DIR.")
        }
        other => other.into(),
    })
}

/// Opens the bare repository at `dir`.
pub(crate) fn open_bare(dir: &Path) -> Result<Repo> {
    let repo = open_repo(dir)?;
    if !setup::is_bare(&repo)? {
        let hint = "Name the repository that agents push to. For a host that takes no hooks, \
                    run `claimhook init --gate DIR` in a clone.";
        return Err(
            Error::usage(format!("{} is not a bare repository", dir.display())).with_hint(hint),
        );
    }
    Ok(repo)
}

/// Whether `init --gate` or `sync` has recorded a clone as that of the owner of the gate `repo`.
pub fn is_local_gate(repo: &Repo) -> bool {
    (Config::of(repo).get_local(CLONE_KEY)).is_ok_and(|path| path.is_some())
}
