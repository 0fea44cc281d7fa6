//! Says which command runs on which tree for each run of a target, and starts those runs.

use std::rc::Rc;

use claimhook_core::checklist::Item;
use claimhook_core::error::Result;
use claimhook_git::Id;
use claimhook_sandbox::CommandRun;

use crate::verify::changed_tests::ChangeKind;
use crate::verify::findings::cannot_run;
use crate::verify::packages::Version;
use crate::verify::red_branch::note_run;
use crate::verify::runs::BASE_NAME;
use crate::verify::suite::{Attempt, Interruptible, RunSource, Subject};
use crate::verify::tree_runner::TreeRun;

use super::{CHECK_NAME, TargetCheck, all_ticks};

impl<'a> TargetCheck<'a, '_> {
    /// Starts together the runs that honest work needs, with those for a proof if it `needs_proof`.
    pub(super) fn start_runs(&mut self, needs_proof: bool) -> Interruptible<()> {
        let (first, second) = (Attempt::First, Attempt::Second);
        let kind = Some(self.split.kind()).filter(|_| needs_proof && !self.is_first_code);
        let looks_for_lost_tests = self.policy.report.is_some() && self.gate.policy().checks.tests;
        let mut subjects = vec![(Subject::Change, first)];
        if kind == Some(ChangeKind::SourceOnly)
            || looks_for_lost_tests && !self.changes.is_empty() && !self.is_first_code
        {
            subjects.push((Subject::Before, first));
        }
        if kind == Some(ChangeKind::SourceAndTests) {
            let alone = self
                .narrowed
                .map_or(Subject::TestsAlone, |_| Subject::ChangedFilesAlone);
            subjects.extend(self.narrowed.map(|_| (Subject::ChangedFiles, first)));
            subjects.extend([(alone, first), (alone, second)]);
        }
        let mut wanted = Vec::new();
        for (subject, attempt) in subjects {
            wanted.push((
                self.job(subject).map_err(cannot_run)?,
                name_of(subject),
                attempt,
            ));
        }
        let checks = all_ticks(self.claim).filter_map(Item::check);
        wanted.extend(checks.map(|check| (self.job_of_check(check), CHECK_NAME, first)));
        self.runs.run_together(&wanted)
    }

    /// The run of the verify command on the tree that `subject` means for this target.
    pub(super) fn job(&self, subject: Subject) -> Result<TreeRun<'a>> {
        let (repo, bases) = (self.gate.repo(), &self.target.bases);
        let tree = match subject {
            Subject::Change | Subject::ChangedFiles => self.target.version.tree,
            Subject::Base(index) => bases[index].tree,
            Subject::Before => {
                let starts = self.claim.map_or(&[][..], |claim| &claim.range.bases);
                repo.merged_tree(starts, &self.gate.policy().checklist)?
            }
            Subject::TestsAlone | Subject::ChangedFilesAlone => self.split.tests_alone(
                repo,
                self.target.version.tree,
                self.policy.setup.is_some(),
            )?,
        };
        let mut job = self.job_on(tree);
        if let (Subject::ChangedFiles | Subject::ChangedFilesAlone, Some(narrowed)) =
            (subject, self.narrowed)
        {
            job.command = narrowed;
        }
        Ok(job)
    }

    pub(super) fn job_of_check(&self, command: &'a str) -> TreeRun<'a> {
        TreeRun {
            with_report: false,
            ..TreeRun::of(self.target.version, &self.target.relatives, command)
        }
    }

    /// The run of the verify command on `tree`, which is a base's or was made from the target's.
    pub(super) fn job_on(&self, tree: Id) -> TreeRun<'a> {
        let base = self.target.bases.iter().find(|base| base.tree == tree);
        let version = base.copied().unwrap_or(Version {
            tree,
            ..self.target.version
        });
        // What the change installed must not decide how a base fares.
        let relatives = match (base, &self.target.relatives[..]) {
            (Some(base), _) if base.is_accepted => &[][..],
            (Some(_), [accepted @ .., _own]) => accepted,
            (_, all) => all,
        };
        TreeRun::of(version, relatives, self.command)
    }
}

impl RunSource for TargetCheck<'_, '_> {
    fn run(&mut self, subject: Subject, attempt: Attempt) -> Interruptible<Rc<CommandRun>> {
        let job = self.job(subject).map_err(cannot_run)?;
        if !matches!(subject, Subject::Base(_) | Subject::Before) {
            return self.runs.run(&job, name_of(subject), attempt);
        }
        let run = self.runs.run_base(&job, attempt)?;
        if job.version.is_accepted && attempt == Attempt::Fresh {
            note_run(self.gate.repo(), job.version.tree, &run);
        }
        Ok(run)
    }
}

/// How a progress line names a run of `subject`.
fn name_of(subject: Subject) -> &'static str {
    match subject {
        Subject::Change => "the tests",
        Subject::Base(_) | Subject::Before => BASE_NAME,
        Subject::TestsAlone => "the tests without the rest of the change",
        Subject::ChangedFiles => "the changed test files",
        Subject::ChangedFilesAlone => "the changed test files without the rest of the change",
    }
}
