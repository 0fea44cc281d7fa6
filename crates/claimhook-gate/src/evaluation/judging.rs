//! Puts the claims that passed the exact checks to the judge, with the findings that it may excuse.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use claimhook_core::change::Change;
use claimhook_core::checklist::Item;
use claimhook_core::checks::harness_changed::runs_by_itself;
use claimhook_core::claim::Claim;
use claimhook_core::error::Result;
use claimhook_core::finding::{Code, Finding, Verdict};
use claimhook_core::operation::Reporter;
use claimhook_core::policy::Authority;
use claimhook_core::proof::{Excuse, ProofMark};
use claimhook_core::strikes::item_key;
use claimhook_core::work::has_generated_name;
use claimhook_judge::{Cache, Judge, NoCache, QuestionSet, Ruling, task_text};

use super::checklist::mask_comments;
use super::context::EvaluationContext;

use super::outcome::{ClaimRange, RefEvaluation, SplitParent};
use crate::ledger::caches::AnswerCache;
use crate::ledger::notes;
use crate::proof::record::ProofRecord;

/// Adds the findings of `judge` to the claims of those `evaluations` that no exact check rejects, and
/// takes away those that it excuses.
pub(crate) fn ask_judge(
    context: &EvaluationContext<'_>,
    judge: &Judge,
    evaluations: &mut [RefEvaluation],
    reporter: &dyn Reporter,
) -> Result {
    let is_push_rejected = evaluations.iter().any(RefEvaluation::is_rejected);
    let excuses = allowed_excuses(context, judge)?;
    // Each set of questions is about one range of one evaluation: its claim, or else one of its parents.
    let (mut question_sets, mut subjects) = (Vec::new(), Vec::new());
    for (at, evaluation) in evaluations.iter().enumerate() {
        // In a push that is declined anyway, only what will be parked is worth a model's time.
        if is_push_rejected && evaluation.verdict() != Verdict::Parked {
            continue;
        }
        for index in evaluation.claims_in_line..evaluation.claims.len() {
            let range = &evaluation.claims[index];
            for ticks in ticks_of(context, &evaluation.claims[..index], range)? {
                if let Some(questions) = questions_on(context, judge, range, &ticks, excuses)? {
                    question_sets.push(questions);
                    subjects.push((at, index, ticks.parent.map(|it| it.item.clone())));
                }
            }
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

/// The questions about these `ticks` of `range`, if there is anything to ask.
fn questions_on<'a>(
    context: &EvaluationContext<'a>,
    judge: &Judge,
    range: &ClaimRange,
    ticks: &Ticks<'_>,
    excuses: &[Code],
) -> Result<Option<QuestionSet<'a>>> {
    let on_tasks_alone = || judge.question_set(context.policy, None, &ticks.tasks);
    if ticks.parent.is_some() {
        let mut questions = on_tasks_alone();
        add_changes(context, &mut questions, &ticks.work_below)?;
        add_changes(context, &mut questions, &range.changes)?;
        return Ok(Some(questions));
    }
    let Some(claim) = &range.claim else {
        return Ok(None);
    };
    let is_excusable = |finding: &&Finding| is_excusable(finding, range, excuses);
    let excusable: Vec<&Finding> = range.findings.iter().filter(is_excusable).collect();
    let mut questions = match range.no_change_reason() {
        None => question_set(context, judge, range, claim)?,
        // There is no diff to judge: the item's check or a person decides.
        Some(_) if excusable.is_empty() => return Ok(None),
        Some(_) => on_tasks_alone(),
    };
    add_changes(context, &mut questions, &ticks.work_below)?;
    for finding in excusable {
        questions.add_finding(finding);
    }
    Ok(Some(questions))
}

/// The codes that `judge` may excuse: none if it only advises, or has got a known case wrong.
fn allowed_excuses<'a>(context: &EvaluationContext<'a>, judge: &Judge) -> Result<&'a [Code]> {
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
fn is_excusable(finding: &Finding, range: &ClaimRange, excuses: &[Code]) -> bool {
    excuses.contains(&finding.code)
        && !range.ticked.is_empty()
        && !range.has_no_excuse
        // Nothing that an agent wrote runs outside the sandbox on a model's word.
        && !finding.path.as_deref().is_some_and(runs_by_itself)
}

/// Gives the ticks of `range` their mark, and sets aside the findings that `ruling` excuses.
fn apply_to_ticks(range: &mut ClaimRange, ruling: &Ruling, excuses: &[Code]) {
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

/// Ticks that a model is asked about together.
pub(crate) struct Ticks<'a> {
    /// The split parent that is ticked with no work of its own. With none, they are the claim's own ticks.
    pub parent: Option<&'a SplitParent>,
    /// What a model reads of each item.
    pub tasks: Vec<String>,
    /// The earlier work on the items that are nested in them.
    pub work_below: Vec<Change>,
}

/// The ticks of `range`, which follows the `earlier` ranges of its push: each split parent's free
/// one, and last its own, of which there may be none.
pub(crate) fn ticks_of<'a>(
    context: &EvaluationContext<'_>,
    earlier: &[ClaimRange],
    range: &'a ClaimRange,
) -> Result<Vec<Ticks<'a>>> {
    let (mut all, mut below_own) = (Vec::new(), Vec::new());
    for parent in &range.split_parents {
        let (item, work_below) = (&parent.item, work_below(context, earlier, range, parent)?);
        if range.free_ticks.iter().any(|it| it.key == item.key) {
            all.push(Ticks {
                parent: Some(parent),
                tasks: vec![task_text(&item.requirement, &item.headings)],
                work_below,
            });
        } else {
            below_own.extend(work_below);
        }
    }
    all.push(Ticks {
        parent: None,
        tasks: tasks_of(range),
        work_below: below_own,
    });
    Ok(all)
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
fn tasks_of(range: &ClaimRange) -> Vec<String> {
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

    questions.add_work(&range.work(claim, context.policy), |file| {
        let mut diff = context.file_diff(file.change, file.from)?;
        mask_comments(context, &mut diff);
        Ok(diff)
    })?;
    Ok(questions)
}

/// The work that came before `range` ticked `parent`: that on the items below it, and the `earlier`
/// ranges of its push.
fn work_below(
    context: &EvaluationContext<'_>,
    earlier: &[ClaimRange],
    range: &ClaimRange,
    parent: &SplitParent,
) -> Result<Vec<Change>> {
    let repo = context.repo;
    let keys = Vec::from_iter(parent.below.iter().map(String::as_str));
    let record = ProofRecord::read(repo)?;
    let standing = record.standing_at(repo, range.range.end, &keys)?;
    let positions = BTreeSet::from_iter(standing.into_values());
    let mut works = Vec::from_iter(positions.into_iter().map(|at| &record.at(at).work));
    works.dedup();
    let mut all = Vec::new();
    for work in works {
        let before = repo.merged_tree(&work.bases, &context.policy.checklist)?;
        let changes = context.changes(before, repo.tree_of(work.end)?)?;
        all.extend(changes.unwrap_or_default());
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
    for change in changes {
        if has_generated_name(&context.policy.paths.generated, change) {
            questions.add_generated(&change.name());
        } else if context.is_work(change) {
            questions.add(&context.file_diff(change, None)?, None);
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
