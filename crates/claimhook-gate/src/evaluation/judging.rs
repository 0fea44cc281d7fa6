//! Puts the claims that passed the exact checks to the judge, with the findings that it may excuse.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use claimhook_core::change::Change;
use claimhook_core::checklist::Item;
use claimhook_core::claim::{Claim, is_claim_path};
use claimhook_core::error::Result;
use claimhook_core::finding::{Code, Finding, Verdict};
use claimhook_core::operation::Reporter;
use claimhook_core::proof::ProofMark;
use claimhook_core::strikes::item_key;
use claimhook_core::work::has_generated_name;
use claimhook_git::Diff;
use claimhook_judge::{Cache, Judge, NoCache, QuestionSet, task_text};

use super::checklist::mask_comments;
use super::context::EvaluationContext;
use super::excuses::{allowed_excuses, apply_to_ticks, is_excusable};
use super::outcome::{ClaimRange, RefEvaluation, SplitParent};
use crate::ledger::caches::AnswerCache;
use crate::proof::record::ProofRecord;

/// Adds the findings of `judge` to the claims of those `evaluations` that no exact check rejects, and
/// takes away those that it excuses.
pub(crate) fn ask_judge(
    context: &EvaluationContext<'_>,
    judge: &Judge,
    evaluations: &mut [RefEvaluation],
    reporter: &dyn Reporter,
) -> Result {
    let is_push_rejected = evaluations
        .iter()
        .any(|evaluation| evaluation.verdict() == Verdict::Rejected);
    let excuses = allowed_excuses(context, judge)?;
    // Each set of questions is about one range of one evaluation: its claim, or else one of its parents.
    let (mut question_sets, mut subjects) = (Vec::new(), Vec::new());
    for (at, evaluation) in evaluations.iter().enumerate() {
        // In a push that is declined anyway, only what will be parked is worth a model's time.
        let is_worth_asking = match evaluation.verdict() {
            Verdict::Accepted => !is_push_rejected,
            Verdict::Parked => true,
            Verdict::Rejected => false,
        };
        for (index, range) in evaluation
            .claims
            .iter()
            .enumerate()
            .skip(evaluation.claims_in_line)
            .filter(|_| is_worth_asking)
        {
            let earlier = &evaluation.claims[..index];
            let (free, worked_on): (Vec<_>, Vec<_>) =
                (range.split_parents.iter()).partition(|it| range.ticks_for_free(it));
            for parent in free {
                let task = task_text(&parent.item.requirement, &parent.item.headings);
                let mut questions = judge.question_set(context.policy, None, &[task]);
                add_changes(
                    context,
                    &mut questions,
                    &work_below(context, earlier, range, parent)?,
                )?;
                add_changes(context, &mut questions, &range.changes)?;
                question_sets.push(questions);
                subjects.push((at, index, Some(parent.item.clone())));
            }
            let Some(claim) = &range.claim else { continue };
            let is_excusable = |finding: &&Finding| is_excusable(finding, range, excuses);
            let excusable: Vec<&Finding> = range.findings.iter().filter(is_excusable).collect();
            let mut questions = match range.no_change_reason() {
                None => question_set(context, judge, range, claim)?,
                // There is no diff to judge: the item's check or a person decides.
                Some(_) if excusable.is_empty() => continue,
                Some(_) => judge.question_set(context.policy, None, &tasks_of(range)),
            };
            for parent in worked_on {
                add_changes(
                    context,
                    &mut questions,
                    &work_below(context, earlier, range, parent)?,
                )?;
            }
            excusable
                .into_iter()
                .for_each(|it| questions.add_finding(it));
            question_sets.push(questions);
            subjects.push((at, index, None));
        }
    }
    let cache: &dyn Cache = match context.ledger {
        Some(ledger) => &AnswerCache(ledger),
        None => &NoCache,
    };
    let rulings = judge.rule(question_sets, cache, &mut progress_lines(reporter));
    assert_eq!(
        rulings.len(),
        subjects.len(),
        "a claim without an answer must not pass"
    );
    for ((at, index, parent), mut ruling) in subjects.into_iter().zip(rulings) {
        let evaluation = &mut evaluations[at];
        evaluation.judged = true;
        evaluation.judge_usage.add(ruling.spent);
        let range = &mut evaluation.claims[index];
        match parent {
            Some(parent) if ruling.upholds_claim() => {
                range.record.award(&parent, ProofMark::Judged)
            }
            Some(parent) => stop_parent(range, &parent, &mut ruling.findings),
            None => apply_to_ticks(range, &ruling, excuses),
        }
        range.findings.extend(ruling.findings);
        range.advice.extend(ruling.advice);
    }
    Ok(())
}

/// Holds `findings` against `parent`. In an outage a bare tick is refused, since there is no work to park.
pub(crate) fn stop_parent(range: &mut ClaimRange, parent: &Item, findings: &mut [Finding]) {
    for finding in findings {
        if !finding.code.is_outage() {
            range.record.keys.insert(0, item_key(parent));
        } else if range.claim.is_none() {
            finding.code = Code::GateError;
            finding.fix = "Push again later. This costs no strike.".to_owned();
        }
    }
}

/// What a model reads of each item that `range` ticks.
pub(crate) fn tasks_of(range: &ClaimRange) -> Vec<String> {
    let ticks = range.ticked.iter().zip(&range.ticked_under);
    ticks
        .map(|(item, under)| task_text(&item.requirement, under))
        .collect()
}

/// The questions about one claim: one for each file that is not generated, its ticks, and its summary.
pub fn question_set<'a>(
    context: &EvaluationContext<'a>,
    judge: &Judge,
    range: &ClaimRange,
    claim: &Claim,
) -> Result<QuestionSet<'a>> {
    let mut questions = judge.question_set(context.policy, Some(&claim.summary), &tasks_of(range));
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

/// The work that came before `range` ticked `parent`: that on the items below it, and the `earlier`
/// ranges of its push.
pub(crate) fn work_below(
    context: &EvaluationContext<'_>,
    earlier: &[ClaimRange],
    range: &ClaimRange,
    parent: &SplitParent,
) -> Result<Vec<Change>> {
    let (repo, keys) = (
        context.repo,
        Vec::from_iter(parent.below.iter().map(String::as_str)),
    );
    let record = ProofRecord::read(repo)?;
    let positions = BTreeSet::from_iter(
        record
            .standing_at(repo, range.range.end, &keys)?
            .into_values(),
    );
    let mut works = Vec::from_iter(positions.into_iter().map(|at| &record.at(at).work));
    works.dedup();
    let mut all = Vec::new();
    for work in works {
        let before = repo.merged_tree(&work.bases, &context.policy.checklist)?;
        if let Diff::Changes(changes) =
            repo.diff(before, repo.tree_of(work.end)?, context.path_cap())?
        {
            all.extend(changes);
        }
    }
    all.extend(earlier.iter().flat_map(|range| range.changes.clone()));
    Ok(all)
}

/// Shows `questions` those of `changes` that are no bookkeeping, with no description.
fn add_changes(
    context: &EvaluationContext<'_>,
    questions: &mut QuestionSet<'_>,
    changes: &[Change],
) -> Result {
    let policy = context.policy;
    for change in changes {
        if has_generated_name(&policy.paths.generated, change) {
            questions.add_generated(&change.name());
        } else if change.path != policy.checklist && !is_claim_path(&change.path) {
            questions.add(
                &context
                    .repo
                    .file_diff(change, None, policy.limits.file_bytes)?,
                None,
            );
        }
    }
    Ok(())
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
