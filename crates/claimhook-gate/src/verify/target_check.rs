//! Verifies one target: the suite, the tests that it lost, the items' checks, and the proof.

use claimhook_core::change::Change;
use claimhook_core::checklist::Item;
use claimhook_core::finding::{Code, Finding};
use claimhook_core::policy::VerifyPolicy;
use claimhook_core::proof::ProofMark;
use claimhook_sandbox::{CommandRun, TestId};

use super::findings;
use super::proof::{MissingProof, Proof, assess_proof, without_a_check};
use super::rename_hints::rename_evidence;
use super::run_source::{Attempt, Interruptible};
use super::runs::{Job, PushRuns, cannot_run};
use super::split_change::SplitChange;
use super::suite::{Flakiness, Pass, SuiteOutcome, assess_suite, lost_tests};
use super::target_runs::TargetRuns;
use super::targets::Target;
use crate::evaluation::ClaimRange;
use crate::gate::Gate;

/// What verifying one target found.
#[derive(Default)]
pub struct TargetResult {
    pub findings: Vec<Finding>,
    /// Each mark that a tick earned, with its item.
    pub marks: Vec<(Item, ProofMark)>,
    /// The tests and commands that failed and then passed.
    pub flaky: Vec<String>,
    /// Whether every ticked item has a check of its own, and all passed.
    pub all_ticks_checked: bool,
    /// Whether runs could not be had, so that no later target's can either.
    pub was_interrupted: bool,
}

impl TargetResult {
    /// Whether it has a finding with `code`.
    pub fn has(&self, code: Code) -> bool {
        self.findings.iter().any(|finding| finding.code == code)
    }

    fn award<'a>(&mut self, items: impl IntoIterator<Item = &'a Item>, mark: ProofMark) {
        self.marks
            .extend(items.into_iter().map(|item| (item.clone(), mark)));
    }
}

/// The verifying of one target.
pub struct TargetCheck<'a> {
    gate: &'a Gate,
    policy: &'a VerifyPolicy,
    command: &'a str,
    target: &'a Target,
    claim: Option<&'a ClaimRange>,
    result: TargetResult,
}

impl<'a> TargetCheck<'a> {
    /// Prepares to run `command` on `target`, in which the range `claim` ends.
    pub fn new(
        gate: &'a Gate,
        command: &'a str,
        target: &'a Target,
        claim: Option<&'a ClaimRange>,
    ) -> Self {
        Self {
            gate,
            policy: &gate.policy().verify,
            command,
            target,
            claim,
            result: TargetResult::default(),
        }
    }

    /// Makes the runs that the target needs. Bookkeeping needs none, and passes even if `runs`
    /// could not be set up.
    pub fn run(mut self, runs: &mut Interruptible<PushRuns<'_>>) -> TargetResult {
        if !self.target.needs_suite && self.all_ticks().all(|item| item.check().is_none()) {
            return self.result;
        }
        let finished = match runs {
            Ok(runs) => self.run_all(runs),
            Err(interruption) => Err(interruption.clone()),
        };
        match (finished, runs) {
            (Err(interruption), _) => {
                self.result.was_interrupted = true;
                self.result
                    .findings
                    .push(findings::interrupted(self.policy, &interruption));
            }
            (Ok(()), Ok(runs)) if !self.result.findings.is_empty() => runs.forget_failures(),
            (Ok(()), _) => {}
        }
        self.result
    }

    fn run_all(&mut self, runs: &mut PushRuns<'_>) -> Interruptible<()> {
        if !self.target.needs_suite {
            return self.run_item_checks(runs);
        }
        let checklist = &self.gate.policy().checklist;
        let split = SplitChange::of(self.gate.repo(), self.changes(), checklist, self.command)
            .map_err(cannot_run)?;
        let mut source = TargetRuns {
            gate: self.gate,
            runs,
            command: self.command,
            target: self.target,
            starts: self.claim.map_or(&[], |claim| &claim.range.bases),
            split: &split,
        };
        source.fill_cache()?;
        let Some(pass) = self.run_suite(&mut source)? else {
            return Ok(());
        };
        self.run_item_checks(source.runs)?;
        let has_work = self
            .changes()
            .iter()
            .any(|change| change.path != *checklist);
        if has_work && !self.ticked().is_empty() && !self.result.has(Code::VerifyFailed) {
            let mut proof = assess_proof(&mut source, split.kind(), &pass)?;
            if proof == Proof::Tested && source.passes_planted_failure()? {
                proof = Proof::Missing(MissingProof::CannotFail);
            }
            self.note_proof(proof);
        }
        Ok(())
    }

    /// Runs the verify command, and returns its pass if it got one.
    fn run_suite(&mut self, source: &mut TargetRuns<'_, '_>) -> Interruptible<Option<Pass>> {
        let (policy, command) = (self.policy, self.command);
        match assess_suite(source, self.target.bases.len())? {
            SuiteOutcome::Passed(pass) => {
                match &pass.flakiness {
                    Flakiness::Steady => {}
                    Flakiness::Command => self.result.flaky.push(findings::quoted(command)),
                    Flakiness::Tests(tests) => {
                        self.result
                            .flaky
                            .extend(tests.iter().map(TestId::to_string));
                    }
                }
                self.result.award(self.all_ticks(), ProofMark::Verified);
                self.find_lost_tests(source, &pass.run)?;
                return Ok(Some(pass));
            }
            SuiteOutcome::NoTestRan(run) => {
                self.find_lost_tests(source, &run)?;
                if !self.result.has(Code::TestsWeakened) {
                    self.result
                        .findings
                        .push(findings::no_test_ran(policy, command, &run));
                }
            }
            SuiteOutcome::Failed { run, tests } => {
                self.note_failure(findings::suite_failed(policy, command, &run, &tests));
            }
            SuiteOutcome::BaseFailsToo(run) => {
                self.note_failure(findings::base_fails_too(policy, command, &run));
            }
        }
        Ok(None)
    }

    fn find_lost_tests(
        &mut self,
        source: &mut TargetRuns<'_, '_>,
        run: &CommandRun,
    ) -> Interruptible<()> {
        let is_wanted = self.gate.policy().checks.tests && run.report.is_ok();
        if let Some(claim) = self
            .claim
            .filter(|claim| is_wanted && !claim.changes.is_empty())
        {
            let renames = rename_evidence(self.gate, claim).map_err(cannot_run)?;
            let lost = lost_tests(source, run, &renames)?;
            if !lost.is_empty() {
                self.result.findings.push(findings::tests_lost(&lost));
            }
        }
        Ok(())
    }

    /// Runs the check of each ticked item, up to the first that fails twice.
    ///
    /// The base is not run: a check is meant to fail there, and its author decides what it asks.
    fn run_item_checks(&mut self, runs: &mut PushRuns<'_>) -> Interruptible<()> {
        for item in self.all_ticks() {
            let Some(command) = item.check() else {
                continue;
            };
            let job = Job {
                tree: self.target.tree,
                command,
                with_report: false,
                is_accepted: false,
                name: "the item's check",
            };
            if !runs.run(&job, Attempt::First)?.succeeded() {
                let second = runs.run(&job, Attempt::Second)?;
                if !second.succeeded() {
                    // The path keeps an approval of this finding from waiving a failing suite too.
                    let finding = findings::check_failed(self.policy, item, command, &second);
                    self.note_failure(finding.at(&self.gate.policy().checklist));
                    return Ok(());
                }
                self.result.flaky.push(findings::quoted(command));
            }
            self.result.award([item], ProofMark::Checked);
        }
        self.result.all_ticks_checked = self.ticked().iter().all(|item| item.check().is_some());
        Ok(())
    }

    fn note_proof(&mut self, proof: Proof) {
        let items = without_a_check(self.ticked(), self.free_ticks());
        let is_needed = self.policy.require_proof && !items.is_empty();
        let no_test = self
            .claim
            .and_then(|range| range.claim.as_ref()?.no_test.as_deref());
        match proof {
            Proof::Tested => self.result.award(self.ticked(), ProofMark::Tested),
            Proof::Missing(missing) if is_needed => {
                self.result.findings.push(findings::unproven(
                    self.command,
                    &items,
                    missing,
                    no_test,
                ));
            }
            Proof::Inconclusive(doubt) if is_needed => {
                self.result
                    .findings
                    .push(findings::proof_inconclusive(&items, doubt));
            }
            Proof::Missing(_) | Proof::Inconclusive(_) => {}
        }
    }

    fn note_failure(&mut self, mut finding: Finding) {
        findings::note_manifest(self.policy, &mut finding, self.changes());
        self.result.findings.push(finding);
    }

    fn changes(&self) -> &'a [Change] {
        self.claim.map_or(&[], |claim| &claim.changes)
    }

    /// The ticks that need work to show for them.
    fn ticked(&self) -> &'a [Item] {
        self.claim.map_or(&[], |claim| &claim.ticked)
    }

    /// The parents that are ticked because their children are done.
    fn free_ticks(&self) -> &'a [Item] {
        self.claim.map_or(&[], |claim| &claim.free_ticks)
    }

    fn all_ticks(&self) -> impl Iterator<Item = &'a Item> + use<'a> {
        self.ticked().iter().chain(self.free_ticks())
    }
}
