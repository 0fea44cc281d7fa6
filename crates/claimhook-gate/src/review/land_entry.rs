//! The one way in which a parked entry lands, for `approve` and for `retry`.
//!
//! It works out the commit that would land, evaluates that against the branch as it now stands, and
//! moves the branch only if that has not moved in the meantime.

use std::collections::{BTreeSet, HashSet};

use claimhook_core::decision::{ClaimRecord, Closing, ClosingKind, Decision};
use claimhook_core::error::{Error, ErrorKind, Result};
use claimhook_core::finding::{Finding, Verdict};
use claimhook_core::objection::ObjectionOutcome;
use claimhook_core::proof::ProofMark;
use claimhook_git::{Id, Repo};
use serde::{Deserialize, Serialize};
use serde_with::{As, DisplayFromStr as Hex};

use super::landing_plan::{LandingMethod, LandingPlan, rejected_work_in, waive_listed};
use super::under_way;
use super::version::{EntryVersion, require_no_new_rejection};
use crate::effects::mark_unjudged;
use crate::evaluation::{self, EvaluationContext, RefEvaluation};
use crate::ledger::pending_landings::LandingEffects;
use crate::ledger::{Ledger, LogEvent, entry_index, log, rejections, strikes, unjudged};
use crate::move_branch::{BranchMover, MAX_RACES, MoveOutcome, kept_moving};
use crate::proof::recorder::record_evaluated;
use crate::queue::{self, QueueEntry};
use crate::ref_update::RefUpdate;
use crate::verdict_text;
use crate::verify::{RememberedFailures, check_submodules, examine_claims, verify_claims};

/// On whose word an entry lands.
#[derive(Debug, Clone, Copy)]
pub(crate) enum Grounds<'a> {
    /// An operator's, who waives the findings that the entry lists and stands in for the judge.
    Approval { reason: Option<&'a str> },
    /// The gate's own: it must pass everything, as a push would.
    Retry { reason: Option<&'a str> },
}

/// Lands `entry` and closes it in one step, or leaves it open with the findings that stop it.
///
/// If the operator was `shown` a version, it lands only as that.
pub(crate) fn land_entry(
    mover: &BranchMover<'_>,
    entry: &QueueEntry,
    grounds: Grounds<'_>,
    shown: Option<&EntryVersion>,
) -> Result<ReviewOutcome> {
    // The mark only informs others, so a landing goes on without it.
    let _mark = under_way::mark(mover.gate.repo(), &entry.name);
    let rejected = rejected_work_in(&EvaluationContext::on_server(mover.gate), entry)?;
    if let Some(shown) = shown {
        shown.require_entry(entry)?;
        require_no_new_rejection(&shown.rejected, &rejected)?;
    }
    if matches!(grounds, Grounds::Approval { .. }) {
        for name in &rejected {
            let warning = format!("this also takes the work that was rejected as {name}");
            mover.reporter.warning(&warning);
        }
    }
    for _ in 0..MAX_RACES {
        let mut context = EvaluationContext::on_server(mover.gate);
        context.runner_verify = entry.decision.runner_verify.clone();
        let plan = LandingPlan::new(&context, entry, &mover.operator.name)?;
        if let Some(shown) = shown {
            shown.require_landing(&context, &plan)?;
        }
        let mut evaluation = plan.evaluate(&context, entry)?;
        match grounds {
            Grounds::Approval { .. } => {
                // Rejected work that was rebased over other edits is known only by this check.
                if rejected.is_empty() {
                    evaluation::check_rejected_work(&context, &mut evaluation)?;
                }
                evaluate_for_approval(mover, entry, &plan, &mut evaluation)?;
            }
            Grounds::Retry { .. } => evaluate_for_retry(mover, &context, entry, &mut evaluation)?,
        }
        if evaluation.verdict() != Verdict::Accepted {
            return keep_open(mover, entry, grounds, &evaluation);
        }
        let mut landing = entry.clone();
        if matches!(grounds, Grounds::Retry { .. }) {
            let fresh = evaluation.decision(&entry.decision.pusher);
            (landing.decision.advice, landing.decision.excused) = (fresh.advice, fresh.excused);
        }
        let outcome = move_and_close(mover, &landing, &rejected, grounds, &plan, &evaluation)?;
        if outcome == MoveOutcome::Moved {
            for line in verdict_text::advice(&landing.decision.advice, "").lines() {
                mover.reporter.warning(line);
            }
            let RefUpdate { reference, new, .. } = plan.update;
            return Ok(ReviewResult::Landed { reference, new }.of(entry));
        }
    }
    Err(kept_moving(&entry.decision.reference))
}

/// Verifies what would land, leaves only the findings that are new, and marks the ticked items as approved.
fn evaluate_for_approval(
    mover: &BranchMover<'_>,
    entry: &QueueEntry,
    plan: &LandingPlan,
    evaluation: &mut RefEvaluation,
) -> Result {
    waive_listed(evaluation, &entry.decision, plan.method);
    verify_afresh(mover, evaluation)?;
    waive_listed(evaluation, &entry.decision, plan.method);
    for claim in &mut evaluation.claims {
        let judged = judged_items(&entry.decision, &claim.record);
        for objection in claim
            .objections
            .iter_mut()
            .filter(|it| it.outcome != ObjectionOutcome::Mended)
        {
            objection.outcome = ObjectionOutcome::Overruled;
        }
        for item in claim.ticked.iter().chain(&claim.free_ticks) {
            claim.record.award(item, ProofMark::Approved);
            if judged.contains(item.key.as_str()) {
                claim.record.award(item, ProofMark::Judged);
            }
        }
    }
    Ok(())
}

/// The keys of the items that the judge passed when `claim` was `parked` for something else.
fn judged_items<'a>(parked: &'a Decision, claim: &ClaimRecord) -> HashSet<&'a str> {
    let as_parked = parked
        .claims
        .iter()
        .filter(|own| own.commit == claim.commit);
    as_parked
        .flat_map(|own| &own.proof)
        .filter(|proof| proof.marks.contains(&ProofMark::Judged))
        .map(|proof| proof.item.as_str())
        .collect()
}

/// Adds what a push would meet after the exact checks. It declines an `entry` that carries the claim
/// of a rejected one as it stood.
fn evaluate_for_retry(
    mover: &BranchMover<'_>,
    context: &EvaluationContext<'_>,
    entry: &QueueEntry,
    evaluation: &mut RefEvaluation,
) -> Result {
    for claim in &entry.decision.claims {
        if let Some(rejection) = rejections::of_commit(mover.gate.ledger(), claim.end)? {
            return Err(Error::declined(format!(
                "{} carries the rejected {}; approve or reject it",
                entry.name, rejection.entry
            )));
        }
    }
    evaluation::check_rejected_work(context, evaluation)?;
    if evaluation.verdict() != Verdict::Rejected {
        verify_afresh(mover, evaluation)?;
    }
    let evaluations = std::slice::from_mut(evaluation);
    if let Some(judge) = mover.gate.judge() {
        evaluation::ask_judge(context, &judge, evaluations, mover.reporter)?;
    }
    examine_claims(mover.gate, evaluations, mover.reporter)
}

/// Runs verify on `evaluation`. What failed before is run again, as the server may have been mended.
fn verify_afresh(mover: &BranchMover<'_>, evaluation: &mut RefEvaluation) -> Result {
    let evaluations = std::slice::from_mut(evaluation);
    verify_claims(
        mover.gate,
        evaluations,
        RememberedFailures::Ignore,
        mover.reporter,
    )?;
    check_submodules(mover.gate, evaluations)
}

/// Logs the findings that stop `entry`, and lists them with it for the operator's next look.
fn keep_open(
    mover: &BranchMover<'_>,
    entry: &QueueEntry,
    grounds: Grounds<'_>,
    evaluation: &RefEvaluation,
) -> Result<ReviewOutcome> {
    let (repo, earlier) = (mover.gate.repo(), &entry.decision);
    // The commit that was evaluated may be a temporary one.
    let fresh = Decision {
        new: earlier.new,
        ..evaluation.decision(&earlier.pusher)
    };
    let mut updated = earlier.clone();
    let event = match grounds {
        Grounds::Approval { .. } => {
            updated.findings.extend(fresh.findings.iter().cloned());
            updated.findings_omitted += fresh.findings_omitted;
            LogEvent::Approve
        }
        Grounds::Retry { .. } => {
            updated.findings = fresh.findings.clone();
            updated.findings_omitted = fresh.findings_omitted;
            updated.advice = fresh.advice.clone();
            updated.excused = fresh.excused.clone();
            updated.objections = fresh.objections.clone();
            updated.judged = fresh.judged;
            LogEvent::Retry
        }
    };
    mover.gate.ledger().with_lock(|lock| {
        if updated.findings != earlier.findings && entry.is_unchanged(repo)? {
            let QueueEntry { name, commit, .. } = entry;
            queue::store::park(repo, lock, name, *commit, &[*commit], &updated)?;
        }
        log::append(lock, event, &fresh)
    })?;
    let findings = fresh.findings;
    Ok(ReviewResult::StillHasFindings { findings }.of(entry))
}

/// Moves the branch and closes `entry`, unless that has changed while the tests ran, or carries more
/// rejected work than `known_rejected`.
fn move_and_close(
    mover: &BranchMover<'_>,
    entry: &QueueEntry,
    known_rejected: &BTreeSet<String>,
    grounds: Grounds<'_>,
    plan: &LandingPlan,
    evaluation: &RefEvaluation,
) -> Result<MoveOutcome> {
    let (repo, update, operator) = (mover.gate.repo(), &plan.update, &mover.operator.name);
    let closing = match grounds {
        Grounds::Approval { reason } => Closing::new(ClosingKind::Approved, operator, reason),
        Grounds::Retry { reason } => Closing::new(ClosingKind::Retried, operator, reason),
    };
    mover.move_branch(update, |lock, edit| {
        if !entry.is_unchanged(repo)? {
            return Err(
                Error::declined(format!("{} has just changed or closed", entry.name))
                    .with_hint("Look at it again."),
            );
        }
        let context = EvaluationContext::on_server(mover.gate);
        require_no_new_rejection(known_rejected, &rejected_work_in(&context, entry)?)?;
        record_evaluated(&context, lock, evaluation)?;
        let stored: Vec<Id> = [update.old, entry.commit]
            .into_iter()
            .filter(|id| !id.is_null())
            .collect();
        let close = || queue::store::close_with(repo, lock, entry, closing, Some(edit));
        repo.keep(update.new, &stored, close)?;
        mark_unjudged(lock, evaluation)?;
        if plan.method != LandingMethod::Replay {
            unjudged::remove(lock, entry.commit)?;
        }
        landing_effects(repo, lock, entry)
    })
}

/// What the landing of `entry` clears and closes: its pusher's earlier attempts at its tasks.
fn landing_effects(repo: &Repo, ledger: &Ledger, entry: &QueueEntry) -> Result<LandingEffects> {
    let decision = &entry.decision;
    let mut effects = LandingEffects {
        keys: decision.keys().cloned().collect(),
        ..LandingEffects::default()
    };
    for key in &effects.keys {
        for name in entry_index::of_task(ledger, &decision.pusher, key)? {
            let is_earlier_attempt = queue::read_entry(repo, &name)?.is_some_and(|other| {
                other.decision.task.is_some()
                    && other.decision.parked_micros <= decision.parked_micros
            });
            if is_earlier_attempt {
                effects.supersedes.push(name);
            }
        }
    }
    if decision.task.is_some() {
        effects.strikes = strikes::without_claim(ledger, &decision.pusher)?;
    }
    Ok(effects)
}

/// The outcome of an operator's action on one entry.
#[derive(Debug, Serialize, Deserialize)]
pub struct ReviewOutcome {
    /// The name that the entry's ref had while it was open.
    pub entry: String,
    /// Whether its work is now on its branch.
    pub landed: bool,
    /// What became of it.
    #[serde(flatten)]
    pub result: ReviewResult,
}

/// What became of an entry.
#[derive(Debug, Serialize, Deserialize)]
#[serde(untagged)]
pub enum ReviewResult {
    /// Its work landed, and it is closed.
    Landed {
        /// The full name of the branch.
        #[serde(rename = "ref")]
        reference: String,
        /// The branch's new tip.
        #[serde(with = "As::<Hex>")]
        new: Id,
    },
    /// It is closed, and its work did not land.
    Rejected {
        /// The ref that keeps it.
        closed_as: String,
    },
    /// It is closed, and its agent is to bring its work up to date.
    SentBack {
        /// The ref that keeps it.
        returned_as: String,
    },
    /// It was evaluated again, and stays open.
    StillHasFindings {
        /// What stands against it now.
        findings: Vec<Finding>,
    },
    /// It cannot land as it is, and stays open.
    CannotLand {
        /// Why not.
        error: String,
        /// What to do about that.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        fix: Option<String>,
    },
}

impl ReviewOutcome {
    /// The outcome for `entry` if `error` only declines that one, so that others can go on.
    pub fn if_declined(entry: &str, error: Error) -> Result<Self> {
        if error.kind() != ErrorKind::Declined {
            return Err(error);
        }
        let (fix, error) = (error.hint().map(str::to_owned), error.to_string());
        Ok(Self {
            entry: entry.to_owned(),
            landed: false,
            result: ReviewResult::CannotLand { error, fix },
        })
    }
}

impl ReviewResult {
    /// The outcome in which this became of `entry`.
    pub(super) fn of(self, entry: &QueueEntry) -> ReviewOutcome {
        ReviewOutcome {
            entry: entry.name.clone(),
            landed: matches!(self, Self::Landed { .. }),
            result: self,
        }
    }
}
