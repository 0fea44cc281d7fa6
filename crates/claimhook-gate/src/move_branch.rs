//! Moves a branch on an operator's word, with all that a push would have caused.

use std::io::{Read, Seek};
use std::process::Command;

use claimhook_core::decision::Decision;
use claimhook_core::error::{Error, ErrorKind, Result};
use claimhook_core::finding::Verdict;
use claimhook_core::operation::Reporter;
use claimhook_git::{Id, RefEdit};

use crate::effects::settle::expect_landing;
use crate::evaluation::EvaluationContext;
use crate::gate::Gate;
use crate::host::Host;
use crate::identity::Operator;
use crate::install::is_executable;
use crate::ledger::pending_landings::{LandingEffects, PendingLanding};
use crate::ledger::{LedgerLock, LogEvent, log, unjudged};
use crate::proof::recorder::record_by_operator;
use crate::ref_update::{RefUpdate, input_lines};

/// How often to start over when pushes keep moving the branch.
pub const MAX_RACES: usize = 20;

/// Moves branches of one gate for one operator.
pub(crate) struct BranchMover<'a> {
    pub gate: &'a Gate,
    pub operator: &'a Operator,
    pub reporter: &'a dyn Reporter,
}

/// How an attempt to move a branch ended.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum MoveOutcome {
    Moved,
    /// A push moved the branch first, and nothing was changed.
    LostRace,
}

impl<'a> BranchMover<'a> {
    pub fn new(gate: &'a Gate, operator: &'a Operator, reporter: &'a dyn Reporter) -> Self {
        Self {
            gate,
            operator,
            reporter,
        }
    }

    /// Moves `reference` to the commit that `make_commit` builds on its tip, and logs it as `event`.
    /// The commits of `host_tip` come along, but not on the operator's word.
    ///
    /// `make_commit` runs again if a push gets there first, and returns `None` for nothing to do.
    pub(crate) fn advance(
        &self,
        reference: &str,
        event: LogEvent,
        host_tip: Option<Id>,
        mut make_commit: impl FnMut(Id) -> Result<Option<Id>>,
    ) -> Result<Option<RefUpdate>> {
        let repo = self.gate.repo();
        for _ in 0..MAX_RACES {
            let tip = repo.read_ref(reference)?;
            let Some(new) = make_commit(tip.id)?.filter(|&new| new != tip.id) else {
                return Ok(None);
            };
            let update = RefUpdate {
                reference: tip.name,
                old: tip.id,
                new,
            };
            let outcome = self.move_branch(&update, |lock, edit| {
                let context = EvaluationContext::on_server(self.gate);
                record_by_operator(&context, lock, &update, host_tip)?;
                let bases = Vec::from_iter(Some(tip.id).filter(|id| !id.is_null()));
                repo.keep(new, &bases, || repo.edit_refs(&[edit]))?;
                let decision = Decision {
                    verdict: Verdict::Accepted,
                    operator: true,
                    ..Decision::new(&update.reference, tip.id, new, &self.operator.name)
                };
                log::append(lock, event, &decision)?;
                Ok(LandingEffects {
                    operator: true,
                    ..LandingEffects::default()
                })
            })?;
            if outcome == MoveOutcome::Moved {
                return Ok(Some(update));
            }
        }
        Err(kept_moving(reference))
    }

    /// Carries out `update` unless a push gets there first, then runs `post-receive` and settles.
    ///
    /// `write_ref` must store the commits and make the edit that it is given. It returns what
    /// follows from the landing.
    pub(crate) fn move_branch(
        &self,
        update: &RefUpdate,
        write_ref: impl FnOnce(&LedgerLock<'_>, RefEdit) -> Result<LandingEffects>,
    ) -> Result<MoveOutcome> {
        let repo = self.gate.repo();
        let written = self.gate.ledger().with_lock(|lock| {
            let edit = RefEdit {
                name: update.reference.clone(),
                old: Some(update.old),
                new: update.new,
            };
            let effects = write_ref(lock, edit)?;
            unjudged::remove(lock, update.new)?;
            let landing = PendingLanding {
                update: update.clone(),
                pusher: self.operator.name.clone(),
                effects,
            };
            expect_landing(repo, lock, &landing)
        });
        if let Err(error) = written {
            let is_race = error.kind() == ErrorKind::RefUpdate
                && repo.read_ref(&update.reference)?.id != update.old;
            return if is_race {
                Ok(MoveOutcome::LostRace)
            } else {
                Err(error)
            };
        }
        if update.old != update.new
            && let Err(error) = self.run_post_receive(update)
        {
            self.reporter.warning(&format!(
                "the branch moved, but its post-receive hook failed: {error}"
            ));
        }
        if let Err(error) = self.gate.settle() {
            self.reporter.warning(&format!(
                "the branch moved, and the next command will bring the queue up to date: {error}"
            ));
        }
        Ok(MoveOutcome::Moved)
    }

    /// Runs the repository's `post-receive` hook for `update`, so that the host and its CI notice.
    fn run_post_receive(&self, update: &RefUpdate) -> Result {
        let repo = self.gate.repo();
        let host = Host::of(repo);
        let Some(hook) = host
            .post_receive_hook(repo)?
            .filter(|hook| is_executable(hook))
        else {
            return Ok(());
        };
        let variables =
            host.push_variables(repo, &self.operator.name, &self.gate.policy().operators)?;
        let mut command = Command::new(&hook);
        command
            .current_dir(repo.git_dir())
            .env("GIT_DIR", ".")
            .envs(variables);
        // Files and not pipes, which a job that the hook leaves running would hold open.
        let mut run = || -> std::io::Result<()> {
            let mut output = tempfile::tempfile()?;
            let status = command
                .stdin(input_lines([update])?)
                .stdout(output.try_clone()?)
                .stderr(output.try_clone()?)
                .status()?;
            let mut printed = Vec::new();
            output.rewind()?;
            output.read_to_end(&mut printed)?;
            self.reporter.program_output(&printed);
            if status.success() {
                Ok(())
            } else {
                Err(std::io::Error::other(status.to_string()))
            }
        };
        run().map_err(Error::environment)
    }
}

/// The error for a landing that lost [`MAX_RACES`] races.
pub(crate) fn kept_moving(reference: &str) -> Error {
    Error::environment(format!(
        "pushes kept moving {reference}; nothing was changed"
    ))
    .with_hint("Try again.")
}
