//! Finds out whether the work of a target earns `tested`, and keeps that for after a rebase.

use claimhook_core::error::Result;
use claimhook_core::proof::ProofMark;
use claimhook_core::strikes::item_key;
use claimhook_core::text::fingerprint;

use crate::evaluation::ClaimRange;
use crate::ledger::Durability;
use crate::verify::changed_tests::{ChangeKind, WrittenTests};
use crate::verify::findings::{self, cannot_run};
use crate::verify::project::has_code;
use crate::verify::proof::{
    MissingProof, Proof, assess_proof, changed_files_prove, without_a_check,
};
use crate::verify::suite::{Attempt, Interruptible, Pass, RunSource, Subject, is_clean};

use super::TargetCheck;

impl TargetCheck<'_, '_> {
    /// The key under which the work of `claim` has earned `tested`. A rebase leaves it as it is.
    pub(super) fn proof_key(&self, claim: &ClaimRange) -> Result<String> {
        let (repo, policy) = (self.gate.repo(), self.gate.policy());
        let settings = [self.command.to_owned(), self.runs.settings_fingerprint()];
        let mut parts = Vec::from_iter(claim.ticked.iter().map(item_key).chain(settings));
        parts.extend(self.split.test_paths());
        for change in self.changes.iter().filter(|it| it.path != policy.checklist) {
            parts.push(
                repo.file_diff(change, None, policy.limits.file_bytes)?
                    .fingerprint(),
            );
        }
        Ok(fingerprint(parts))
    }

    /// Notes under `key` that the work has earned `tested`, unless that may be for mending an old test,
    /// which says something only about this base.
    pub(super) fn keep_proof(&mut self, key: &str) -> Interruptible<()> {
        let below = &self.target.below;
        if self.split.kind() == ChangeKind::SourceAndTests
            && (below.is_empty() || is_clean(&*self.run(Subject::Before, Attempt::First)?))
        {
            // A proof that is not kept is only made again.
            let _ = (self.gate.ledger()).transaction(Durability::Unsynced, |lock| {
                below.keep(lock, key, &ProofMark::Tested)
            });
        }
        Ok(())
    }

    /// What the runs without the change show, or `None` if it needs no proof.
    pub(super) fn prove(
        &mut self,
        written: &WrittenTests,
        pass: &Pass,
    ) -> Interruptible<Option<Proof>> {
        let kind = self.split.kind();
        let is_narrowed = self.narrowed.is_some() && kind == ChangeKind::SourceAndTests;
        let proof = match is_narrowed && changed_files_prove(self, pass)? {
            true => Proof::Tested,
            false => assess_proof(self, kind, written, pass)?,
        };
        let is_waived = proof != Proof::Tested && self.sets_up_tools().map_err(cannot_run)?;
        if (proof == Proof::Tested || is_waived) && self.passes_planted_failure()? {
            self.result.shows_nothing = true;
            return Ok(Some(Proof::Missing(MissingProof::CannotFail)));
        }
        Ok((!is_waived).then_some(proof))
    }

    /// Whether the change is a project's first code, and has a test or else nothing but tools. A test
    /// that the tools work is all the proof that such an item can have.
    fn sets_up_tools(&self) -> Result<bool> {
        let paths = &self.gate.policy().paths;
        let is_untested = self.split.kind() == ChangeKind::SourceOnly
            && self
                .changes
                .iter()
                .any(|change| paths.is_source(&change.name()));
        Ok(self.is_first_code
            && !is_untested
            && has_code(self.gate.repo(), self.target.version.tree)?)
    }

    /// Whether the command passes although a failure is planted in the change's tests, so that its
    /// passing without one shows nothing. It is run only for a project's first code, or if the source
    /// gains an exit.
    fn passes_planted_failure(&mut self) -> Interruptible<bool> {
        let (repo, paths) = (self.gate.repo(), &self.gate.policy().paths);
        let planted = self.split.with_planted_failures(
            repo,
            paths,
            self.target.version.tree,
            self.is_first_code,
        );
        let Some(tree) = planted.map_err(cannot_run)? else {
            return Ok(false);
        };
        let (job, name) = (self.job_on(tree), "the tests with a failure planted");
        Ok(is_clean(&*self.runs.run(&job, name, Attempt::First)?))
    }

    pub(super) fn note_proof(&mut self, claim: &ClaimRange, proof: Proof) {
        let mut items = without_a_check(&claim.ticked, &claim.free_ticks);
        // The owner's `no-test` lets work land only on a passing suite.
        let has_passed = self
            .result
            .marks
            .iter()
            .any(|it| it.1 == ProofMark::Verified);
        if self.policy.is_auto() || has_passed && !self.result.shows_nothing {
            items.retain(|item| !item.annotations.no_test);
        }
        let is_waived = items.iter().all(|item| item.annotations.no_test);
        let no_test = claim.claim.as_ref().and_then(|it| it.no_test.as_deref());
        let no_test =
            no_test.or(is_waived.then_some("the list needs none, but the suite does not pass"));
        let finding = match proof {
            Proof::Tested => return self.result.award(&claim.ticked, ProofMark::Tested),
            _ if !self.policy.require_proof || items.is_empty() => return,
            _ if self.policy.is_auto() => findings::no_command(&items, no_test),
            Proof::Missing(missing) => findings::unproven(self.command, &items, missing, no_test),
            Proof::Inconclusive(doubt) => findings::proof_inconclusive(&items, doubt),
        };
        self.result.findings.push(finding);
    }
}
