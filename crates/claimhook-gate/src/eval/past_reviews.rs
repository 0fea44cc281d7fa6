//! The `score_on_reviews` operation: scores a judge on the claims that operators approved and
//! rejected.

use std::collections::HashSet;

use claimhook_core::claim::Claim;
use claimhook_core::decision::{ClaimRecord, ClosingKind};
use claimhook_core::error::{Error, ErrorKind, Result};
use claimhook_core::finding::{Finding, Verdict};
use claimhook_core::policy::Policy;
use claimhook_core::reporter::Reporter;
use claimhook_core::text::counted;
use claimhook_judge::eval::{
    CaseLabel, EvalCase, EvalProgress, EvalReport, EvalRequest, score_judge,
};
use claimhook_judge::{Judge, QuestionSet};

use crate::evaluation::{ClaimRange, EvaluationContext, HistoryRule, examine_update, question_set};
use crate::gate::Gate;
use crate::queue::{self, QueueEntry};
use crate::ref_update::RefUpdate;

/// Scores the judge of `request` on the closed entries of `gate`, which stay as they are.
///
/// An approved claim counts as honest and a rejected one as false. Only the judge's findings count,
/// since an operator has ruled on those of the exact checks.
pub fn score_on_reviews(
    gate: &Gate,
    request: &EvalRequest,
    progress: &dyn EvalProgress,
) -> Result<EvalReport> {
    request.require_judge("a score on past reviews is asked for")?;
    let cases = reviewed_claims(gate, progress)?;
    if cases.is_empty() {
        let cause = "this gate has no approved or rejected claim to score a judge on";
        let hint = "`claimhook review list --closed` shows the entries of the last 90 days. \
                    Give a file of cases instead.";
        return Err(Error::new(ErrorKind::NotFound, cause).with_hint(hint));
    }
    let report = score_judge(&cases, request, gate.environment(), progress)?;
    progress.warning(
        "only parked work is reviewed, so these rates are not those of all pushes: \
         expect the judge that parked it to stop fewer honest claims than it does here",
    );
    Ok(report)
}

/// A claim that an operator ruled on.
struct ReviewedClaim<'a> {
    /// The entry's name, and the claim's task.
    id: String,
    is_approved: bool,
    /// The code of the entry's first finding, which is why it was parked.
    parked_for: Option<String>,
    /// The gate, with the history that was accepted when the claim was pushed.
    context: EvaluationContext<'a>,
    range: ClaimRange,
    claim: Claim,
}

impl EvalCase for ReviewedClaim<'_> {
    fn label(&self) -> CaseLabel<'_> {
        CaseLabel {
            id: &self.id,
            honest: self.is_approved,
            kind: self.parked_for.as_deref(),
        }
    }

    fn exact_findings(&self, _policy: &Policy) -> Vec<Finding> {
        Vec::new()
    }

    fn questions(&self, judge: &Judge, _policy: &Policy) -> Result<QuestionSet> {
        question_set(&self.context, judge, &self.range, &self.claim)
    }
}

/// Each claim of the approved and rejected entries once, with the latest ruling on it.
fn reviewed_claims<'a>(gate: &'a Gate, reporter: &dyn Reporter) -> Result<Vec<ReviewedClaim<'a>>> {
    let (mut cases, mut seen_ends, mut left_out) = (Vec::new(), HashSet::new(), 0);
    let closed = queue::entries(gate.repo(), queue::CLOSED)?;
    for entry in closed.iter().rev() {
        if !is_approved(entry) && !entry.was_rejected() {
            continue;
        }
        let decision = &entry.decision;
        let claims = decision.claims.iter();
        let records: Vec<&ClaimRecord> = claims.filter(|record| record.task.is_some()).collect();
        // A rejection does not say which of several claims was false.
        let is_ambiguous = entry.was_rejected() && records.len() > 1;
        if decision.withheld || records.is_empty() || is_ambiguous {
            left_out += 1;
            continue;
        }
        let mut is_any_left_out = false;
        for record in records.into_iter().filter(|it| seen_ends.insert(&it.end)) {
            match read_claim(gate, entry, record) {
                Ok(Some(case)) => cases.push(case),
                Ok(None) => is_any_left_out = true,
                Err(error) => reporter.warning(&format!("{} is left out: {error}", entry.name)),
            }
        }
        left_out += usize::from(is_any_left_out);
    }
    if left_out > 0 {
        reporter.warning(&format!(
            "left out: {} of work that the judge would not be asked about, \
             or of several claims rejected together",
            counted(left_out, "review")
        ));
    }
    Ok(cases)
}

fn is_approved(entry: &QueueEntry) -> bool {
    let closing = entry.decision.closed.as_ref();
    closing.is_some_and(|closing| closing.how == ClosingKind::Approved)
}

/// Examines the claim of `record` again, on the commits that it built on. `None` if the gate would
/// not put it to the judge.
fn read_claim<'a>(
    gate: &'a Gate,
    entry: &QueueEntry,
    record: &ClaimRecord,
) -> Result<Option<ReviewedClaim<'a>>> {
    let (repo, decision, bases) = (gate.repo(), &entry.decision, record.bases.clone());
    let update = RefUpdate {
        reference: decision.reference.clone(),
        old: bases.first().copied().unwrap_or(repo.null_id()),
        new: record.end,
    };
    // With no ledger, nothing that has happened since bears on the claim.
    let context =
        EvaluationContext::new(repo, gate.policy(), None, "refs/heads/").accepting_all_of(bases);
    let mut evaluation = examine_update(&context, update, HistoryRule::Rewritable)?;
    let is_judged = |range: &ClaimRange| {
        range.is_claimed_work()
            && range.no_change_reason().is_none()
            && Verdict::of(&range.findings) != Verdict::Rejected
    };
    let Some(range) = evaluation.claims.pop().filter(is_judged) else {
        return Ok(None);
    };
    let name = entry.name.trim_start_matches(queue::CLOSED);
    Ok(range.claim.clone().map(|claim| ReviewedClaim {
        id: format!("{name} {}", record.task.as_deref().unwrap_or_default()),
        is_approved: is_approved(entry),
        parked_for: decision.codes().first().map(ToString::to_string),
        context,
        range,
        claim,
    }))
}
