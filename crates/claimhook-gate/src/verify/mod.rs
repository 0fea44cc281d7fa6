//! Verify at the gate: runs the policy's command on what would land, and decides what that shows.
//!
//! `targets` picks the trees of a push, and `target_check` strings the steps together for each.
//! `suite` and `proof` only decide, from the runs that they ask for and from what `changed_tests`
//! reads in the source. `runs` remembers runs, and `findings` has the words. `tree_runner` makes each
//! run from a `sandbox`, a `checkout` and `packages`.
//!
//! The `examination` comes after the judge, and `objections` runs the tests that come of it.
//!
//! Before any push, [`configure`] picks a command from what [`project`] reads, and [`trial`] tries it.

pub(crate) mod auto;
mod changed_tests;
mod checkout;
pub mod configure;
mod examination;
mod findings;
mod objections;
mod packages;
pub mod project;
mod proof;
mod red_branch;
mod runs;
pub(crate) mod sandbox;
mod standing;
mod suite;
mod target_check;
mod targets;
#[cfg(test)]
mod tests;
mod tree_runner;
pub mod trial;

use claimhook_core::error::Result;
use claimhook_core::finding::{Code, Verdict};
use claimhook_core::operation::{Reporter, Silent};
use claimhook_core::policy::VerifyPolicy;

use claimhook_core::text::clip;
use claimhook_git::Id;

pub(crate) use self::checkout::check_submodules;
pub use self::checkout::require_fetchable_submodules;
use self::objections::ObjectionRuns;
use self::packages::Version;
pub use self::packages::tells_of_outage;
pub use self::red_branch::{RedBranch, red_branch};
use self::runs::PushRuns;
pub(crate) use self::runs::RememberedFailures;
use self::suite::Attempt;
use self::target_check::{TargetResult, check_target};
use self::targets::{Target, targets_of};
use self::tree_runner::TreeRun;
use crate::evaluation::RefEvaluation;
use crate::gate::Gate;

/// How many flaky tests a decision names, and how many characters of each.
const MAX_FLAKY: usize = 10;
const FLAKY_CHARS: usize = 200;

/// Runs the policy's verify command on what `evaluations` would land, and adds findings and marks.
///
/// A push that is rejected anyway is not run, nor a claim that follows a failing one. With
/// [`RememberedFailures::Ignore`] both are, since an operator may overrule the findings. No lock is
/// held while anything runs.
pub(crate) fn verify_claims(
    gate: &Gate,
    evaluations: &mut [RefEvaluation],
    memory: RememberedFailures,
    reporter: &dyn Reporter,
) -> Result {
    if gate.policy().verify.command.is_none() {
        return Ok(());
    }
    let worked_out = work_out_auto(gate, evaluations, reporter)?;
    let verify = worked_out.as_ref().unwrap_or(&gate.policy().verify);
    let mut runs = PushRuns::new(gate, verify, memory, reporter);
    let stops_early = memory != RememberedFailures::Ignore;
    let mut is_push_rejected = evaluations.iter().any(RefEvaluation::is_rejected);
    for evaluation in evaluations {
        // In a push that is declined anyway, only what will be parked is worth running.
        let is_worth_running = !is_push_rejected || evaluation.verdict() == Verdict::Parked;
        if stops_early && !is_worth_running {
            continue;
        }
        for target in &targets_of(gate, evaluation)? {
            let claim = target.range.map(|index| &evaluation.claims[index]);
            let result = check_target(gate, verify, target, claim, &mut runs);
            let was_interrupted = result.was_interrupted;
            let stops = was_interrupted || (stops_early && result.has(Code::VerifyFailed));
            apply(evaluation, target, result);
            if let (Some(index), Ok(runs), false) = (target.range, &mut runs, was_interrupted) {
                let claim = &mut evaluation.claims[index];
                let checked = ObjectionRuns { runs, target }.check_kept(claim);
                claim.findings.extend(checked.err().map(|outage| *outage));
            }
            if stops {
                break;
            }
        }
        is_push_rejected |= evaluation.is_rejected();
    }
    Ok(())
}

/// Has the gate's examiner, if it has one, try the work of `evaluations`, and adds findings and marks.
pub(crate) fn examine_claims(
    gate: &Gate,
    evaluations: &mut [RefEvaluation],
    reporter: &dyn Reporter,
) -> Result {
    let Some(examiner) = gate.examiner() else {
        return Ok(());
    };
    let worked_out = work_out_auto(gate, evaluations, &Silent)?;
    match worked_out.as_ref().unwrap_or(&gate.policy().verify) {
        verify if verify.is_auto() => Ok(()),
        verify => examination::examine(gate, &examiner, verify, evaluations, reporter),
    }
}

/// Runs the verify command side by side on `commits`, which are to land on `tip` one after the other, so
/// that each landing finds its run made.
pub(crate) fn test_ahead(gate: &Gate, tip: Id, commits: &[Id], reporter: &dyn Reporter) -> Result {
    let (repo, policy) = (gate.repo(), gate.policy());
    // A landing goes by no failure that is remembered, and on a red branch every run is one.
    let is_of_use = !policy.verify.is_auto() && red_branch(repo, &policy.checklist, tip).is_none();
    let Some(command) = policy.verify.command.as_ref().filter(|_| is_of_use) else {
        return Ok(());
    };
    let (accepted, mut wanted) = ([Version::of(repo, tip, true)?], Vec::new());
    let name = "the tests of an entry ahead of its turn";
    for &commit in commits {
        let job = TreeRun::of(Version::of(repo, commit, false)?, &accepted, command);
        wanted.push((job, name, Attempt::First));
    }
    // Each landing meets any fault again, and tells of it.
    let _ = PushRuns::new(gate, &policy.verify, RememberedFailures::Keep, reporter)
        .and_then(|mut runs| runs.run_together(&wanted));
    Ok(())
}

/// With `command = "auto"`, the settings that the first target to suggest any suggests.
fn work_out_auto(
    gate: &Gate,
    evaluations: &[RefEvaluation],
    reporter: &dyn Reporter,
) -> Result<Option<VerifyPolicy>> {
    let verify = &gate.policy().verify;
    let is_worth_reading = |it: &&RefEvaluation| verify.is_auto() && !it.claims.is_empty();
    for evaluation in evaluations.iter().filter(is_worth_reading) {
        for target in targets_of(gate, evaluation)? {
            if let Some(found) = auto::work_out(gate.repo(), target.version.tree, verify)? {
                let [command, setup] =
                    [&found.command, &found.setup].map(|it| it.as_deref().map(findings::quoted));
                reporter.progress(&format!(
                    "verify: this commit suggests the command {} and {}; the gate keeps both once it lands",
                    command.unwrap_or_default(),
                    setup.map_or("no install step".to_owned(), |it| format!("the install step {it}"))
                ));
                return Ok(Some(found));
            }
        }
    }
    Ok(None)
}

/// Writes the `result` for `target` into `evaluation`.
fn apply(evaluation: &mut RefEvaluation, target: &Target, result: TargetResult) {
    let clipped = |name: &String| clip(name, FLAKY_CHARS).into_owned();
    evaluation.flaky.extend(result.flaky.iter().map(clipped));
    evaluation.flaky.truncate(MAX_FLAKY);
    evaluation.lacks_test_run |= result.was_interrupted;
    let Some(index) = target.range else {
        evaluation.findings.extend(result.findings);
        return;
    };
    let claim = &mut evaluation.claims[index];
    for (item, mark) in &result.marks {
        claim.record.award(item, *mark);
    }
    if result.all_ticks_checked {
        claim.findings.retain(|it| it.code != Code::NoChangeClaimed);
    }
    claim.has_no_excuse |= result.shows_nothing;
    claim.findings.extend(result.findings);
    claim.blame_branch_if_no_task(&evaluation.update.reference);
}
