//! Runs the user's verify command and items' checks, and remembers on which commits they passed.
//!
//! Each commit is checked out from nothing. A file that an agent or an earlier run left, even a
//! build cache, could make a commit pass that fails in a fresh clone. Only the packages that the
//! user has installed are added (`installed_packages`).

use std::collections::HashSet;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};

use claimhook_core::error::{Error, Result};
use claimhook_core::manifests::is_manifest;
use claimhook_git::{Diff, Id, short};

use crate::candidate::{Candidate, RequiredCommand};
use crate::checkout::Checkout;
use crate::context::RunContext;
use crate::events::{Activity, RunEvent, quoted_title};
use crate::installed_packages::InstalledPackages;
use crate::locking::locked;
use crate::supervision::{Job, JobDir, JobResult, LogFile};

/// How many changed files are searched for a manifest.
const MAX_DIFF_FILES: usize = 10_000;

/// A command that failed on a commit.
pub(crate) struct VerifyFailure {
    /// The command.
    pub command: RequiredCommand,
    /// How it ended, and what it printed last.
    pub result: JobResult,
}

impl VerifyFailure {
    /// What went wrong, in one sentence.
    pub fn summary(&self) -> String {
        let end = self.result.end;
        match &self.command.check_of {
            Some(title) => format!("the check of {} {end}", quoted_title(title)),
            None => format!("the verify command {end}"),
        }
    }
}

/// What the jobs of a night know of its commits.
#[derive(Default)]
pub(crate) struct VerifiedCommits {
    /// Held while a command runs. Two runs of one project's tests may want the same port or database.
    turn: Mutex<()>,
    /// The commits on which the commands are known to pass.
    passing: Mutex<HashSet<Id>>,
    has_any_passed: AtomicBool,
}

/// Verifies commits for one job. One that has no command to pass passes.
pub(crate) struct Verifier<'a> {
    context: RunContext<'a>,
    commits: &'a VerifiedCommits,
}

impl<'a> Verifier<'a> {
    /// The verifier of the job of `context`.
    pub fn new(context: RunContext<'a>, commits: &'a VerifiedCommits) -> Self {
        Self { context, commits }
    }

    /// Verifies the accepted commit `base`, so that no agent is blamed for an old fault.
    ///
    /// If it fails and no commit has passed in this run, that is an error. Otherwise the cause may
    /// pass, and is returned.
    pub fn check_base(&self, checkout: &Checkout, base: Id) -> Result<Option<String>> {
        match self.base_fault(checkout, base)? {
            Some(fault) if !self.commits.has_any_passed.load(Ordering::SeqCst) => {
                Err(Error::environment(fault).with_hint(format!(
                    "Make it pass in a fresh checkout of the branch, with any install step in it. \
                     Its output is in {}.",
                    self.context.run_dir.logs_dir().display()
                )))
            }
            fault => Ok(fault),
        }
    }

    /// Runs the commands of `candidate`, with their output in `log`, up to the first that fails.
    ///
    /// Like the gate, it believes a failure only if it comes twice. A time-out is not tried again.
    pub fn candidate_failure(
        &self,
        checkout: &Checkout,
        candidate: &Candidate,
        log: &LogFile,
    ) -> Result<Option<VerifyFailure>> {
        let has_passed = || locked(&self.commits.passing).contains(&candidate.commit);
        if candidate.commands.is_empty() || has_passed() {
            return Ok(None);
        }
        let _turn = locked(&self.commits.turn);
        // Another job may have verified it while this one waited.
        if has_passed() {
            return Ok(None);
        }
        let run = || self.failure(checkout, candidate, &checkout.installed_packages, log);
        if let Some(first) = run()? {
            if first.result.end.is_timeout() {
                return Ok(Some(first));
            }
            if let Some(second) = run()? {
                return Ok(Some(second));
            }
            (self.context.observer).event(RunEvent::Flaky(&first.summary()));
        }
        locked(&self.commits.passing).insert(candidate.commit);
        self.commits.has_any_passed.store(true, Ordering::SeqCst);
        Ok(None)
    }

    /// Whether `candidate`, which has failed, changes a manifest and passes with the packages that
    /// the agent installed. That proves nothing, but it points at a missing install step.
    pub fn only_lacks_packages(
        &self,
        checkout: &Checkout,
        candidate: &Candidate,
        log: &LogFile,
    ) -> Result<bool> {
        let repo = checkout.repo();
        let (old, new) = (repo.commit(candidate.base)?, repo.commit(candidate.commit)?);
        let Diff::Changes(changes) = repo.diff(old.tree, new.tree, MAX_DIFF_FILES)? else {
            return Ok(false);
        };
        if !changes.iter().any(|change| is_manifest(&change.name())) {
            return Ok(false);
        }
        let installed = InstalledPackages::find(repo, self.context.run_dir.git_launcher())?;
        if installed.dirs().is_empty() {
            return Ok(false);
        }
        log.add_section("again, with the packages that the agent installed", "");
        let _turn = locked(&self.commits.turn);
        Ok(self
            .failure(checkout, candidate, &installed, log)?
            .is_none())
    }

    /// Checks the health and `base` afresh after work on `base` failed, and returns what is wrong.
    ///
    /// What the command needs, such as a database, may have gone since the base passed.
    pub fn environment_fault(&self, checkout: &Checkout, base: Id) -> Result<Option<String>> {
        self.forget(base);
        match self.context.health_fault()? {
            Some(fault) => Ok(Some(fault)),
            None => self.base_fault(checkout, base),
        }
    }

    /// Has `commit` verified again before it is next relied on.
    pub fn forget(&self, commit: Id) {
        locked(&self.commits.passing).remove(&commit);
    }

    /// Notes that `commit` only changes a marker of `parent`, and so passes if that did.
    pub fn note_marker(&self, commit: Id, parent: Id) {
        let mut passing = locked(&self.commits.passing);
        if passing.contains(&parent) {
            passing.insert(commit);
        }
    }

    /// Verifies the accepted commit `base`, and describes the failure if it fails.
    fn base_fault(&self, checkout: &Checkout, base: Id) -> Result<Option<String>> {
        let log = self.context.run_dir.log(&format!("base-{}", short(base)));
        let verify = self.context.settings.verify.clone();
        let unchanged = Candidate {
            commit: base,
            base,
            commands: Vec::from_iter(verify.map(RequiredCommand::verify)),
        };
        let Some(failure) = self.candidate_failure(checkout, &unchanged, &log)? else {
            return Ok(None);
        };
        Ok(Some(format!(
            "{} on the accepted branch ({}), before any work\n{}",
            failure.summary(),
            short(base),
            failure.result.last_lines(10, 2000)
        )))
    }

    /// Runs the commands in one fresh clone, so that a check finds what verify installed.
    fn failure(
        &self,
        checkout: &Checkout,
        candidate: &Candidate,
        installed_packages: &InstalledPackages,
        log: &LogFile,
    ) -> Result<Option<VerifyFailure>> {
        let (commit, commands) = (candidate.commit, &candidate.commands);
        self.context.observer.activity(Activity::Verifying(commit));
        let (clone, launcher) = (&checkout.fresh_clone, self.context.run_dir.git_launcher());
        clone.check_out(launcher, commit, candidate.base)?;
        if let Err(error) = clone.update_submodules(launcher) {
            self.context.observer.warning(&error.to_string());
        }
        installed_packages.copy_into(clone.work_dir())?;
        for command in commands {
            let kind = command.check_of.as_ref().map_or("verify", |_| "check");
            log.add_section(&format!("{kind} {}", short(commit)), "");
            let result = self.context.commands().run(&Job {
                variables: checkout.push_guard.activate()?,
                log: Some(log),
                timeout: self.context.settings.timeout,
                ..Job::shell(&command.script, JobDir::Checkout(clone.work_dir()))
            })?;
            if !result.end.is_success() {
                let command = command.clone();
                return Ok(Some(VerifyFailure { command, result }));
            }
        }
        Ok(None)
    }
}
