//! Which findings the judge may set aside, and what follows from its answers for a claim's ticks.

use claimhook_core::checks::harness_changed::runs_by_itself;
use claimhook_core::error::Result;
use claimhook_core::finding::{Code, Finding};
use claimhook_core::policy::Authority;
use claimhook_core::proof::{Excuse, ProofMark};
use claimhook_judge::{Judge, Ruling};

use super::context::EvaluationContext;
use super::outcome::ClaimRange;
use crate::ledger::notes;

/// The codes that `judge` may excuse: none if it only advises, or has got a known case wrong.
pub(super) fn allowed_excuses<'a>(
    context: &EvaluationContext<'a>,
    judge: &Judge,
) -> Result<&'a [Code]> {
    let listed = &context.policy.judge.excuses[..];
    let is_unfit = match context.ledger.filter(|_| !listed.is_empty()) {
        Some(ledger) => notes::has(ledger, notes::UNFIT_JUDGE, &judge.identity())?,
        None => false,
    };
    Ok(if is_unfit || judge.authority() == Authority::Advise {
        &[]
    } else {
        listed
    })
}

/// Whether the judge may be asked to set `finding` aside, if the policy lists these `excuses`.
pub(super) fn is_excusable(finding: &Finding, range: &ClaimRange, excuses: &[Code]) -> bool {
    excuses.contains(&finding.code)
        && !range.ticked.is_empty()
        && !range.has_no_excuse
        // Nothing that an agent wrote runs outside the sandbox on a model's word.
        && !finding.path.as_deref().is_some_and(runs_by_itself)
}

/// Gives the ticks of `range` their mark, and sets aside the findings that `ruling` excuses.
pub(super) fn apply_to_ticks(range: &mut ClaimRange, ruling: &Ruling, excuses: &[Code]) {
    // A finding that waits for an answer is not the pusher's fault yet. The outage stops the push.
    let is_unanswered = ruling
        .findings
        .iter()
        .any(|it| it.code == Code::JudgeUnavailable);
    let mut is_change_shown = range.no_change_reason().is_none();
    for finding in std::mem::take(&mut range.findings) {
        let may_go = is_excusable(&finding, range, excuses);
        match ruling.excuses.get(&finding.code).filter(|_| may_go) {
            Some(reason) => {
                is_change_shown = true;
                let (code, path, reason) = (finding.code, finding.path, reason.clone());
                range.excused.push(Excuse { code, path, reason });
            }
            None if may_go && is_unanswered => {}
            None => range.findings.push(finding),
        }
    }
    for item in &range.ticked {
        if ruling.upholds_claim() && is_change_shown {
            range.record.award(item, ProofMark::Judged);
        }
        if !range.excused.is_empty() {
            range.record.excuse(item, &range.excused);
        }
    }
}
