//! Puts the claims that passed the exact checks to the judge, and reports how it is getting on.

use std::time::{Duration, Instant};

use claimhook_core::claim::Claim;
use claimhook_core::error::Result;
use claimhook_core::finding::Verdict;
use claimhook_core::operation::Reporter;
use claimhook_core::proof::ProofMark;
use claimhook_judge::{Cache, Judge, NoCache, QuestionSet, task_text};

use super::checklist::mask_comments;
use super::context::EvaluationContext;
use super::outcome::{ClaimRange, RefEvaluation};
use crate::ledger::caches::AnswerCache;

/// Adds the findings of `judge` to the claims of those `evaluations` that no exact check rejects.
pub(crate) fn ask_judge(
    context: &EvaluationContext<'_>,
    judge: &Judge,
    evaluations: &mut [RefEvaluation],
    reporter: &dyn Reporter,
) -> Result {
    let is_push_rejected = evaluations
        .iter()
        .any(|evaluation| evaluation.verdict() == Verdict::Rejected);
    let (mut question_sets, mut asked) = (Vec::new(), Vec::new());
    for evaluation in evaluations {
        // In a push that is declined anyway, only what will be parked is worth a model's time.
        let is_worth_asking = match evaluation.verdict() {
            Verdict::Accepted => !is_push_rejected,
            Verdict::Parked => true,
            Verdict::Rejected => false,
        };
        if !is_worth_asking {
            continue;
        }
        for range in &mut evaluation.claims {
            let Some(claim) = &range.claim else { continue };
            if range.no_change_reason().is_some() {
                // There is no diff to judge: the item's check or a person decides.
                continue;
            }
            question_sets.push(question_set(context, judge, range, claim)?);
            asked.push(range);
            evaluation.judged = true;
        }
    }
    if question_sets.is_empty() {
        return Ok(());
    }
    let cache: &dyn Cache = match context.ledger {
        Some(ledger) => &AnswerCache(ledger),
        None => &NoCache,
    };
    let rulings = judge.rule(question_sets, cache, &mut progress_lines(reporter));
    assert_eq!(
        rulings.len(),
        asked.len(),
        "a claim without an answer must not pass"
    );
    for (range, ruling) in asked.into_iter().zip(rulings) {
        if ruling.upholds_claim() {
            for item in &range.ticked {
                range.record.award(item, ProofMark::Judged);
            }
        }
        range.findings.extend(ruling.findings);
        range.advice.extend(ruling.advice);
    }
    Ok(())
}

/// The questions about one claim: one for each file that is not generated, its ticks, and its summary.
pub fn question_set<'a>(
    context: &EvaluationContext<'a>,
    judge: &Judge,
    range: &ClaimRange,
    claim: &Claim,
) -> Result<QuestionSet<'a>> {
    let items: Vec<String> = (range.ticked.iter().zip(&range.ticked_under))
        .map(|(item, under)| task_text(&item.requirement, under))
        .collect();
    let mut questions = judge.question_set(context.policy, &claim.summary, &items);
    questions.set_proof(|mark| {
        range.ticked.iter().all(|item| {
            let mut proofs = range.record.proof.iter();
            proofs.any(|proof| proof.item == item.key && proof.marks.contains(&mark))
        })
    });
    let max_bytes = context.policy.limits.file_bytes;
    questions.add_work(&range.work(claim, context.policy), |file| {
        let mut diff = context.repo.file_diff(file.change, file.from, max_bytes)?;
        mask_comments(context, &mut diff);
        Ok(diff)
    })?;
    Ok(questions)
}

/// A callback for the judge that reports ever more rarely, so that a long wait cannot fill a screen.
fn progress_lines(reporter: &dyn Reporter) -> impl FnMut(usize, usize) {
    let started = Instant::now();
    let mut next_line_after = Duration::from_secs(1);
    move |done, total| {
        let waited = started.elapsed();
        if waited >= next_line_after && done < total {
            reporter.progress(&format!(
                "judging: {done} of {total} answers after {} s",
                waited.as_secs()
            ));
            next_line_after = waited + Duration::from_secs(4).max(waited / 4);
        }
    }
}
