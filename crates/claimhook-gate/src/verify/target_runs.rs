//! Gives the decisions their runs, by finding the tree that each [`Subject`] means for one target.

use std::rc::Rc;

use claimhook_core::error::Result;
use claimhook_git::Id;
use claimhook_sandbox::CommandRun;

use super::run_source::{Attempt, Interruptible, RunSource, Subject, is_clean};
use super::runs::{Job, PushRuns, cannot_run};
use super::split_change::SplitChange;
use super::targets::{BaseTree, Target};
use crate::gate::Gate;

/// The runs of the verify command for one target.
pub struct TargetRuns<'a, 'push> {
    pub gate: &'a Gate,
    pub runs: &'a mut PushRuns<'push>,
    pub command: &'a str,
    pub target: &'a Target,
    /// The commits from whose automatic merge the net change starts.
    pub starts: &'a [Id],
    pub split: &'a SplitChange<'a>,
}

impl<'a> TargetRuns<'a, '_> {
    /// Fills the policy's kept directories from an accepted base, if that is due.
    pub fn fill_cache(&mut self) -> Interruptible<()> {
        let job = self.job(Subject::Base(0)).map_err(cannot_run)?;
        self.runs.fill_cache(&job)
    }

    /// Whether the command passes although a failure is planted in the change's tests, so that its
    /// passing without one shows nothing. It is run only if the source gains an exit.
    pub fn passes_planted_failure(&mut self) -> Interruptible<bool> {
        let planted = (self.split).with_planted_failures(self.gate.repo(), self.target.tree);
        let Some(tree) = planted.map_err(cannot_run)? else {
            return Ok(false);
        };
        let job = Job {
            tree,
            name: "the tests with a failure planted",
            ..self.job(Subject::Change).map_err(cannot_run)?
        };
        Ok(is_clean(&*self.runs.run(&job, Attempt::First)?))
    }

    fn job(&self, subject: Subject) -> Result<Job<'a>> {
        let (repo, pushed) = (self.gate.repo(), self.target.tree);
        let unaccepted = |tree| BaseTree {
            tree,
            is_accepted: false,
        };
        let (BaseTree { tree, is_accepted }, name) = match subject {
            Subject::Change => (unaccepted(pushed), "the tests"),
            Subject::Base(index) => (self.target.bases[index], "the tests on the base"),
            Subject::Before => {
                let tree = repo.merged_tree(self.starts, &self.gate.policy().checklist)?;
                let base = self.target.bases.iter().find(|base| base.tree == tree);
                (
                    base.copied().unwrap_or(unaccepted(tree)),
                    "the tests on the base",
                )
            }
            Subject::TestsAlone => (
                unaccepted(self.split.tests_alone(repo, pushed)?),
                "the tests without the rest of the change",
            ),
        };
        Ok(Job {
            tree,
            command: self.command,
            with_report: true,
            is_accepted,
            name,
        })
    }
}

impl RunSource for TargetRuns<'_, '_> {
    fn run(&mut self, subject: Subject, attempt: Attempt) -> Interruptible<Rc<CommandRun>> {
        let job = self.job(subject).map_err(cannot_run)?;
        match subject {
            Subject::Base(_) | Subject::Before => self.runs.run_base(&job, attempt),
            _ => self.runs.run(&job, attempt),
        }
    }
}
