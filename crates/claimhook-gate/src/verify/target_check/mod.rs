//! Verifies one target: the suite, the tests that it lost, the items' checks, and the proof.

mod jobs;
mod proving;

use claimhook_core::change::Change;
use claimhook_core::checklist::Item;
use claimhook_core::error::Result;
use claimhook_core::finding::{Code, Finding};
use claimhook_core::policy::VerifyPolicy;
use claimhook_core::proof::ProofMark;
use claimhook_core::recipes::with_test_files;
use claimhook_sandbox::{CommandRun, Ending, TestId, TestStatus};

use super::changed_tests::{SplitChange, WrittenTests};
use super::findings::{self, cannot_run};
use super::project::has_code;
use super::proof::{MissingProof, Proof};
use super::red_branch::note_run;
use super::runs::PushRuns;
use super::standing::recall;
use super::suite::{
    Attempt, Interruptible, Pass, RunSource, Subject, SuiteOutcome, assess_suite,
    confirmed_lost_tests, has_exited, is_clean, retried_tests,
};
use super::targets::Target;
use super::tree_runner::TreeRun;
use crate::evaluation::ClaimRange;
use crate::gate::Gate;

/// How a progress line names the run of an item's check.
const CHECK_NAME: &str = "the item's check";

/// What verifying one target found.
#[derive(Default)]
pub(crate) struct TargetResult {
    pub findings: Vec<Finding>,
    /// Each mark that a tick earned, with its item.
    pub marks: Vec<(Item, ProofMark)>,
    /// The tests and commands that failed and then passed.
    pub flaky: Vec<String>,
    /// Whether every ticked item has a check of its own, and all passed.
    pub all_ticks_checked: bool,
    /// Whether the command ran no test, passes whatever the tests do, or fails where no change is claimed.
    pub shows_nothing: bool,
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

/// Runs the command of `policy` on `target`, in which the range `claim` ends. Bookkeeping needs no run, and passes
/// even if `runs` could not be set up.
pub(crate) fn check_target(
    gate: &Gate,
    policy: &VerifyPolicy,
    target: &Target,
    claim: Option<&ClaimRange>,
    runs: &mut Interruptible<PushRuns<'_>>,
) -> TargetResult {
    let mut result = TargetResult::default();
    let command = policy.command.as_deref().unwrap_or_default();
    if !target.needs_suite
        && !asks_for_no_change(gate, claim)
        && all_ticks(claim).all(|item| item.check().is_none())
    {
        return result;
    }
    let finished = runs.as_mut().map_err(|it| it.clone()).and_then(|runs| {
        let changes = claim.map_or(&[][..], |claim| &claim.changes);
        let split =
            SplitChange::of(gate.repo(), changes, gate.policy(), command).map_err(cannot_run)?;
        let is_first_code = is_first_code(gate, target).map_err(cannot_run)?;
        let narrowed = with_test_files(command, &split.test_paths());
        // Only a report shows that a test of those files is one of the whole suite too.
        let narrowed = narrowed
            .as_deref()
            .filter(|_| policy.report.is_some() && !is_first_code);
        let result = &mut result;
        TargetCheck {
            gate,
            policy,
            command,
            narrowed,
            target,
            claim,
            changes,
            split,
            is_first_code,
            runs,
            result,
        }
        .run_all()
    });
    match (finished, runs) {
        (Err(interruption), _) => {
            result.was_interrupted = true;
            result.findings.push(*interruption);
        }
        (Ok(()), Ok(runs)) if !result.findings.is_empty() => {
            runs.forget_failures(result.has(Code::VerifyFailed))
        }
        (Ok(()), _) => {}
    }
    result
}

/// Whether `claim` says that nothing had to change, and the judge may excuse that.
fn asks_for_no_change(gate: &Gate, claim: Option<&ClaimRange>) -> bool {
    let code = Code::NoChangeClaimed;
    claim.is_some_and(|it| it.has(code)) && gate.policy().judge.excuses.contains(&code)
}

/// Whether none of the bases of `target` has code.
fn is_first_code(gate: &Gate, target: &Target) -> Result<bool> {
    for base in &target.bases {
        if has_code(gate.repo(), base.tree)? {
            return Ok(false);
        }
    }
    Ok(true)
}

/// The ticks of `claim`, with those of parents that are ticked because their children are done.
fn all_ticks(claim: Option<&ClaimRange>) -> impl Iterator<Item = &Item> {
    claim.into_iter().flat_map(ClaimRange::all_ticks)
}

/// The verifying of one target.
struct TargetCheck<'a, 'push> {
    gate: &'a Gate,
    policy: &'a VerifyPolicy,
    command: &'a str,
    /// The command that runs only the changed test files, if there is one.
    narrowed: Option<&'a str>,
    target: &'a Target,
    claim: Option<&'a ClaimRange>,
    changes: &'a [Change],
    split: SplitChange<'a>,
    /// Whether the target must set the project up. Its base then has no tests to run, and excuses nothing.
    is_first_code: bool,
    runs: &'a mut PushRuns<'push>,
    result: &'a mut TargetResult,
}

impl TargetCheck<'_, '_> {
    fn run_all(&mut self) -> Interruptible<()> {
        if !self.target.needs_suite {
            if asks_for_no_change(self.gate, self.claim) && !self.policy.is_auto() {
                self.result.shows_nothing =
                    !is_clean(&*self.run(Subject::Base(0), Attempt::Fresh)?);
            }
            return self.run_item_checks();
        }
        if self.policy.is_auto() {
            // Nothing suggests a command yet, so only the items' own checks can be run.
            self.run_item_checks()?;
            if let Some(claim) = self.claim {
                self.note_proof(claim, Proof::Missing(MissingProof::NoTestChanged));
            }
            return Ok(());
        }
        let written = self.claim.filter(|_| self.policy.report.is_some());
        let written = written.map(|claim| WrittenTests::of(self.gate, claim));
        let written = written.transpose().map_err(cannot_run)?.unwrap_or_default();
        self.runs
            .fill_cache(&self.job(Subject::Base(0)).map_err(cannot_run)?)?;
        let checklist = &self.gate.policy().checklist;
        let has_work = self.changes.iter().any(|change| change.path != *checklist);
        let to_prove = (self.claim).filter(|claim| has_work && !claim.ticked.is_empty());
        let key = to_prove.map(|claim| self.proof_key(claim)).transpose();
        let (key, commit) = (key.map_err(cannot_run)?, self.target.version.commit);
        let has_earned =
            key.as_ref().and_then(|key| recall(self.gate, key, commit)) == Some(ProofMark::Tested);
        self.start_runs(to_prove.is_some() && !has_earned)?;
        let Some(pass) = self.run_suite(&written)? else {
            return Ok(());
        };
        self.run_item_checks()?;
        if let (Some(claim), Some(key)) = (to_prove, key)
            && !self.result.has(Code::VerifyFailed)
        {
            // Where all tests pass, the one that earned the mark is among them.
            let proof = match has_earned && is_clean(&pass.run) && pass.flaky.is_none() {
                true => Proof::Tested,
                false => match self.prove(&written, &pass)? {
                    Some(proof) => proof,
                    None => return Ok(()),
                },
            };
            if proof == Proof::Tested && !has_earned {
                self.keep_proof(&key)?;
            }
            self.note_proof(claim, proof);
        }
        Ok(())
    }

    /// Runs the verify command, and returns its pass if it got one.
    fn run_suite(&mut self, written: &WrittenTests) -> Interruptible<Option<Pass>> {
        let (policy, base_count) = (self.policy, self.target.bases.len());
        match assess_suite(self, base_count)? {
            SuiteOutcome::Passed(pass) => return self.accept_pass(pass, written),
            SuiteOutcome::NoTestRan(run)
            | SuiteOutcome::BaseFailsToo(run)
            | SuiteOutcome::Failed { run, .. }
                if self.is_first_code =>
            {
                let tests = run.tests(TestStatus::is_failure);
                let mut finding = findings::suite_failed(policy, &run, &tests);
                finding.fix = format!("The first code needs one test that passes. {}", finding.fix);
                self.note_failure(finding);
            }
            SuiteOutcome::NoTestRan(run) => {
                self.result.shows_nothing = true;
                self.find_lost_tests(&run, written)?;
                if !self.result.has(Code::TestsWeakened) {
                    self.result
                        .findings
                        .push(findings::no_test_ran(policy, &run));
                }
            }
            SuiteOutcome::Failed { run, tests } => {
                if run.ending == Ending::SetupFailed {
                    self.runs.require_registry(self.target.bases[0])?;
                }
                self.note_failure(findings::suite_failed(policy, &run, &tests));
            }
            SuiteOutcome::BaseFailsToo(run) => {
                self.note_failure(findings::base_fails_too(policy, &run));
            }
        }
        Ok(None)
    }

    /// Notes what `pass` earns, and returns it unless it leaves out a new test.
    ///
    /// Where the command failed and was excused, its exit status cannot show a new fault that the
    /// report leaves out, such as a file that does not load or an uncaught error.
    fn accept_pass(
        &mut self,
        mut pass: Pass,
        written: &WrittenTests,
    ) -> Interruptible<Option<Pass>> {
        note_run(self.gate.repo(), self.target.version.tree, &pass.run);
        let mut flaky = retried_tests(&pass.run);
        flaky.extend(pass.flaky.iter().flatten().cloned());
        if !flaky.is_empty() {
            self.result
                .flaky
                .extend(flaky.iter().map(TestId::to_string));
            pass.flaky = Some(flaky.into_iter().collect());
        } else if pass.flaky.is_some() {
            self.result.flaky.push(findings::quoted(self.command));
        }
        self.find_lost_tests(&pass.run, written)?;
        if is_clean(&pass.run) {
            self.result
                .award(all_ticks(self.claim), ProofMark::Verified);
        } else if !written.added.is_empty() {
            let left_out =
                written.left_out(&*self.run(Subject::Before, Attempt::Fresh)?, &pass.run);
            if !left_out.is_empty() {
                self.note_failure(findings::tests_left_out(self.command, &pass.run, &left_out));
                return Ok(None);
            }
        }
        Ok(Some(pass))
    }

    fn find_lost_tests(&mut self, run: &CommandRun, written: &WrittenTests) -> Interruptible<()> {
        if self.gate.policy().checks.tests && !self.changes.is_empty() {
            let lost = confirmed_lost_tests(self, run, &written.renames)?;
            if !lost.is_empty() {
                self.result.findings.push(findings::tests_lost(&lost));
            }
        }
        Ok(())
    }

    /// Runs the check of each ticked item, up to the first that fails twice.
    fn run_item_checks(&mut self) -> Interruptible<()> {
        for item in all_ticks(self.claim) {
            let Some(command) = item.check() else {
                continue;
            };
            let job = self.job_of_check(command);
            if !self.runs.run(&job, CHECK_NAME, Attempt::First)?.succeeded() {
                let second = self.runs.run(&job, CHECK_NAME, Attempt::Second)?;
                if !second.succeeded() {
                    // The path keeps an approval of this finding from waiving a failing suite too.
                    let finding = findings::check_failed(self.policy, item, command, &second);
                    self.note_failure(finding.at(&self.gate.policy().checklist));
                    return Ok(());
                }
                self.result.flaky.push(findings::quoted(command));
            }
            if self.target.needs_suite && self.fails_before_the_change(job)? {
                self.result.award([item], ProofMark::Checked);
            }
        }
        let mut ticked = self.claim.iter().flat_map(|claim| &claim.ticked);
        self.result.all_ticks_checked = ticked.all(|item| item.check().is_some());
        Ok(())
    }

    /// Whether `check` fails twice without the change. One that passed before shows nothing.
    fn fails_before_the_change(&mut self, check: TreeRun<'_>) -> Interruptible<bool> {
        const NAME: &str = "the item's check on the base";
        let before = self.job(Subject::Before).map_err(cannot_run)?;
        let check = TreeRun {
            version: before.version,
            relatives: before.relatives,
            ..check
        };
        let first = self.runs.run(&check, NAME, Attempt::Fresh)?;
        if first.succeeded() || !has_exited(&first) {
            // A base that cannot be installed shows nothing, unless it has nothing to install yet.
            let is_unknown = first.ending == Ending::SetupFailed && !self.is_first_code;
            return Ok(!first.succeeded() && !is_unknown);
        }
        Ok(!self.runs.run(&check, NAME, Attempt::Second)?.succeeded())
    }

    fn note_failure(&mut self, mut finding: Finding) {
        findings::note_manifest(self.policy, &mut finding, self.changes);
        self.result.findings.push(finding);
    }
}
