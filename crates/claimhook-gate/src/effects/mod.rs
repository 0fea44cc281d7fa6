//! What a decision causes: strikes, parked entries and the log, and later what its landing clears.
//!
//! This file turns the evaluations of one push into decisions, in one transaction of the ledger.

mod decline;
pub mod settle;

use claimhook_core::decision::Decision;
use claimhook_core::error::Result;
use claimhook_core::finding::{Code, Finding, Verdict};
use claimhook_core::objection::ObjectionOutcome;
use claimhook_core::policy::{Mode, Policy};

use self::decline::Decliner;
use self::settle::expect_landing;
use crate::evaluation::{
    EvaluationContext, RefEvaluation, add_next_steps, check_dead_letters, check_rejected_work,
    lost_race_finding,
};
use crate::gate::Gate;
use crate::identity::Pusher;
use crate::ledger::pending_landings::{LandingEffects, PendingLanding};
use crate::ledger::{
    Durability, Ledger, LedgerLock, LogEvent, entry_index, log, objections, strikes, unjudged,
};
use crate::proof::recorder::{record_by_operator, record_evaluated};

/// Counts strikes, parks and logs, and returns the final decision for each of `evaluations`.
pub(crate) fn record_decisions(
    gate: &Gate,
    mut evaluations: Vec<RefEvaluation>,
    pusher: &Pusher,
    push_id: Option<&str>,
) -> Result<Vec<Decision>> {
    gate.ledger().transaction(durability(&evaluations), |lock| {
        let mut decisions = match gate.policy().mode {
            Mode::Observe => observe(&evaluations, pusher),
            Mode::Enforce => enforce(gate, lock, &mut evaluations, pusher, push_id)?,
        };
        for (evaluation, decision) in evaluations.iter().zip(&mut decisions) {
            decision.operator = pusher.is_operator;
            decision.person = pusher.is_person;
            if decision.verdict == Verdict::Accepted {
                note_landing(gate, lock, evaluation, pusher)?;
                record_marks(gate, lock, evaluation, pusher)?;
            }
            log::append(lock, LogEvent::Push, decision)?;
        }
        mark_judged(gate.policy(), lock, &evaluations, &decisions)?;
        Ok(decisions)
    })
}

/// The usual push puts only a line of the log at stake, which is not worth a sync.
fn durability(evaluations: &[RefEvaluation]) -> Durability {
    let is_usual = |evaluation: &RefEvaluation| {
        let mut claims = evaluation.claims.iter();
        evaluation.verdict() == Verdict::Accepted && claims.all(|it| it.range.commits.len() == 1)
    };
    if evaluations.iter().all(is_usual) {
        Durability::Unsynced
    } else {
        Durability::Synced
    }
}

/// Accepts everything, and notes the verdict that was not enforced.
fn observe(evaluations: &[RefEvaluation], pusher: &Pusher) -> Vec<Decision> {
    let let_in = |evaluation: &RefEvaluation| Decision {
        observed: Some(evaluation.verdict()),
        verdict: Verdict::Accepted,
        ..evaluation.decision(&pusher.name)
    };
    evaluations.iter().map(let_in).collect()
}

fn enforce(
    gate: &Gate,
    lock: &LedgerLock<'_>,
    evaluations: &mut [RefEvaluation],
    pusher: &Pusher,
    push_id: Option<&str>,
) -> Result<Vec<Decision>> {
    // While the tests ran or the judge thought, another push may have moved the branch or taken the
    // last strike, and an operator may have rejected this very commit.
    let context = EvaluationContext::on_server(gate);
    for evaluation in evaluations.iter_mut() {
        check_dead_letters(&context, evaluation, &pusher.name)?;
        check_rejected_work(&context, evaluation)?;
        refuse_if_race_is_lost(gate, evaluation)?;
        spare_new_objections(lock, evaluation, push_id)?;
    }
    let mut decliner = Decliner::new(gate, lock, &pusher.name, push_id);
    let decide = |evaluation: &RefEvaluation| match evaluation.verdict() {
        Verdict::Accepted => Ok(evaluation.decision(&pusher.name)),
        Verdict::Parked | Verdict::Rejected => decliner.decline(evaluation),
    };
    let mut decisions: Vec<Decision> = evaluations.iter().map(decide).collect::<Result<_>>()?;
    decline_together(&mut decisions);
    for (evaluation, decision) in evaluations.iter().zip(&mut decisions) {
        if decision.verdict != Verdict::Rejected && !decision.withheld {
            mark_unjudged(lock, evaluation)?;
        }
        add_next_steps(evaluation, decision);
    }
    Ok(decisions)
}

/// Refuses a checked update whose ref has moved since, as git would. That costs no strike.
///
/// What was found of the claims is still told, but they are dropped, so nothing is struck or parked.
fn refuse_if_race_is_lost(gate: &Gate, evaluation: &mut RefEvaluation) -> Result {
    let update = &evaluation.update;
    let may_have_waited = evaluation.judged || gate.policy().verify.command.is_some();
    if !may_have_waited
        || evaluation.commits.is_none()
        || gate.repo().read_ref(&update.reference)?.id == update.old
    {
        return Ok(());
    }
    let mut refused = RefEvaluation::refused(update.clone(), lost_race_finding(update));
    // An objection keeps until the work is pushed again, and is then new to its author.
    let told = evaluation
        .all_findings()
        .filter(|it| it.code != Code::Objection);
    refused.findings.extend(told.cloned());
    (refused.judge_usage, refused.examiner_usage) =
        (evaluation.judge_usage, evaluation.examiner_usage);
    *evaluation = refused;
    Ok(())
}

/// Takes the strike from each objection of which no earlier push has told its author.
fn spare_new_objections(
    lock: &LedgerLock<'_>,
    evaluation: &mut RefEvaluation,
    push_id: Option<&str>,
) -> Result {
    for claim in &mut evaluation.claims {
        let unmet = [ObjectionOutcome::Failing, ObjectionOutcome::Disputed];
        let failing = claim
            .objections
            .iter()
            .filter(|it| unmet.contains(&it.outcome));
        let findings = claim
            .findings
            .iter_mut()
            .filter(|it| it.code == Code::Objection);
        for (objection, finding) in failing.zip(findings) {
            finding.no_strike = objections::tell(lock, objection, push_id)?;
            if finding.no_strike && !finding.for_review {
                finding.fix += " This costs no strike.";
            }
        }
    }
    Ok(())
}

/// Rejects the accepted refs of a push in which another is declined, since git moves none of them.
pub(crate) fn decline_together(decisions: &mut [Decision]) {
    let is_accepted = |decision: &Decision| decision.verdict == Verdict::Accepted;
    let Some(declined) = decisions.iter().find(|it| !is_accepted(it)) else {
        return;
    };
    let message = format!(
        "this ref is not at fault, but {} was declined, and a declined push moves none of its refs",
        declined.reference
    );
    let finding = Finding::new(Code::OtherRefDeclined, message, "Push it again by itself.");
    for decision in decisions.iter_mut().filter(|it| is_accepted(it)) {
        decision.verdict = Verdict::Rejected;
        decision.findings.push(finding.clone());
    }
}

/// Records the commits inside each claim's range, short of its end, as unjudged.
///
/// Parked pushes count too, because an operator may approve them.
pub(crate) fn mark_unjudged(lock: &LedgerLock<'_>, evaluation: &RefEvaluation) -> Result {
    for range in evaluation.claims.iter().map(|claim| &claim.range) {
        for &commit in range.commits.iter().filter(|&&commit| commit != range.end) {
            unjudged::add(lock, commit)?;
        }
    }
    Ok(())
}

/// Records the end of each accepted range as judged, and a tip that was let in with no rule.
///
/// This comes last, because a commit inside one ref's range can be the end of another's.
fn mark_judged(
    policy: &Policy,
    lock: &LedgerLock<'_>,
    evaluations: &[RefEvaluation],
    decisions: &[Decision],
) -> Result {
    for (evaluation, decision) in evaluations.iter().zip(decisions) {
        if decision.verdict != Verdict::Accepted {
            continue;
        }
        for claim in &evaluation.claims {
            unjudged::remove(lock, claim.range.end)?;
        }
        let is_trusted =
            decision.operator || evaluation.is_persons_work || decision.observed.is_some();
        if is_trusted && evaluation.update.moves_guarded_branch(policy) {
            unjudged::remove(lock, evaluation.update.new)?;
        }
    }
    Ok(())
}

/// Records the proof marks of an accepted push. They count once a branch has its commits.
fn record_marks(
    gate: &Gate,
    lock: &LedgerLock<'_>,
    evaluation: &RefEvaluation,
    pusher: &Pusher,
) -> Result {
    let context = EvaluationContext::on_server(gate);
    if !pusher.is_operator && !evaluation.is_persons_work {
        record_evaluated(&context, lock, evaluation)
    } else if evaluation.update.moves_guarded_branch(gate.policy()) {
        record_by_operator(&context, lock, &evaluation.update, None)
    } else {
        Ok(())
    }
}

/// Notes what an accepted push will clear or close if it lands. Most have nothing to note.
fn note_landing(
    gate: &Gate,
    lock: &LedgerLock<'_>,
    evaluation: &RefEvaluation,
    pusher: &Pusher,
) -> Result {
    if !evaluation.update.moves_guarded_branch(gate.policy()) {
        return Ok(());
    }
    let mut effects = LandingEffects {
        operator: pusher.is_operator || evaluation.is_persons_work,
        ..LandingEffects::default()
    };
    let mut clears_a_reason = false;
    for claim in evaluation.claims.iter().filter(|it| it.is_claimed_work()) {
        let (pusher, keys) = (&pusher.name, &claim.record.keys);
        let of_task = strikes::of_task(lock, Some(pusher), keys)?.strikes;
        let of_branches = strikes::without_claim(lock, pusher)?;
        effects.strikes.extend([of_task, of_branches].concat());
        for key in keys {
            let attempts = entry_index::of_task(lock, pusher, key)?;
            effects.supersedes.extend(attempts);
        }
        effects.keys.extend_from_slice(keys);
        clears_a_reason |= claim.rejection_reason.is_some();
    }
    let objected = Vec::from_iter(evaluation.claims.iter().flat_map(|it| &it.objections));
    effects
        .keys
        .extend(objected.iter().copied().map(objections::key_of));
    let has_effects = clears_a_reason
        || !objected.is_empty()
        || !effects.strikes.is_empty()
        || !effects.supersedes.is_empty()
        || (effects.operator && !(strikes::is_empty(lock)? && entry_index::is_empty(lock)? && objections::is_empty(lock)?))
        // The gate keeps a command that it has worked out as soon as it is opened again.
        || gate.policy().verify.is_auto()
        || brings_parked_commit(lock, evaluation)?;
    if !has_effects {
        return Ok(());
    }
    let landing = PendingLanding {
        update: evaluation.update.clone(),
        pusher: pusher.name.clone(),
        effects,
    };
    expect_landing(gate.repo(), lock, &landing)
}

fn brings_parked_commit(ledger: &Ledger, evaluation: &RefEvaluation) -> Result<bool> {
    for &commit in evaluation.commits.iter().flat_map(|it| it.in_order()) {
        if !entry_index::at_commit(ledger, commit, None)?.is_empty() {
            return Ok(true);
        }
    }
    Ok(false)
}
