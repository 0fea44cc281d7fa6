//! The exact checks in their order: refs, new commits, each commit, then each claim's net change.

use claimhook_core::checks::size;
use claimhook_core::error::{ErrorKind, Result};

use super::checklist_merges::check_adopted_merges;
use super::claim_checks::{range_of_too_many_commits, range_with_oversized_object};
use super::claim_ranges::check_claims;
use super::commits::read_commits;
use super::context::EvaluationContext;
use super::dead_letters::check_dead_letters;
use super::leftovers::check_leftovers;
use super::new_commits::{CommitSearch, find_new_commits};
use super::outcome::RefEvaluation;
use super::people::evaluate_persons_work;
use super::ref_rules::{HistoryRule, NewTag, RefRule, check_rewrite, check_tags, classify_update};
use super::rejected_work::check_rejected_work;
use crate::ref_update::RefUpdate;

/// Runs the exact checks on all the updates of one push.
pub fn evaluate_push(
    context: &EvaluationContext<'_>,
    updates: &[RefUpdate],
    pusher: &str,
) -> Result<Vec<RefEvaluation>> {
    let default_branch = context.repo.default_branch()?.name;
    let (mut evaluations, mut tags) = (Vec::new(), Vec::new());
    for (index, mut update) in updates.iter().cloned().enumerate() {
        let rule = match classify_update(context, &mut update, &default_branch) {
            Err(error) if error.kind() == ErrorKind::ObjectTooLarge => {
                RefRule::Refused(size::oversized_object(&error.to_string()))
            }
            rule => rule?,
        };
        evaluations.push(match rule {
            RefRule::Refused(finding) => RefEvaluation::refused(update, finding),
            RefRule::Unchecked => RefEvaluation::new(update),
            RefRule::NewTag { commit } => {
                tags.push(NewTag { index, commit });
                RefEvaluation::new(update)
            }
            RefRule::Guarded(history_rule) => {
                let mut evaluation = evaluate_update(context, update, history_rule)?;
                check_dead_letters(context, &mut evaluation, pusher)?;
                check_rejected_work(context, &mut evaluation)?;
                evaluation
            }
        });
    }
    match check_tags(context, &mut evaluations, &tags) {
        Err(error) if error.kind() == ErrorKind::ObjectTooLarge => {
            for tag in tags {
                let finding = size::oversized_object(&error.to_string());
                evaluations[tag.index].findings.push(finding);
            }
        }
        outcome => outcome?,
    }
    Ok(evaluations)
}

/// Runs the exact checks on the commits of one update, whichever ref it is for.
pub fn evaluate_update(
    context: &EvaluationContext<'_>,
    update: RefUpdate,
    history_rule: HistoryRule,
) -> Result<RefEvaluation> {
    match evaluate_commits(context, update.clone(), history_rule) {
        Err(error) if error.kind() == ErrorKind::ObjectTooLarge => Ok(RefEvaluation {
            claims: vec![range_with_oversized_object(&update, &error)],
            ..RefEvaluation::new(update)
        }),
        outcome => outcome,
    }
}

fn evaluate_commits(
    context: &EvaluationContext<'_>,
    update: RefUpdate,
    history_rule: HistoryRule,
) -> Result<RefEvaluation> {
    if context.is_person
        && let Some(evaluation) = evaluate_persons_work(context, &update, history_rule)?
    {
        return Ok(evaluation);
    }
    let search = find_new_commits(context, &update)?;
    if history_rule == HistoryRule::AppendOnly
        && let Some(finding) = check_rewrite(context, &update, &search)?
    {
        return Ok(RefEvaluation::refused(update, finding));
    }
    let mut evaluation = RefEvaluation::new(update);
    evaluation.runner_verify = context.runner_verify.clone();
    let update = &evaluation.update;
    match search {
        CommitSearch::TooMany(count) => evaluation
            .claims
            .push(range_of_too_many_commits(context, update, count)?),
        CommitSearch::Found { commits, vouched } => {
            let mut reading = read_commits(context, update.old, &commits, &vouched)?;
            evaluation.claims = check_claims(context, &update.reference, &commits, &mut reading)?;
            check_leftovers(
                context,
                &update.reference,
                &mut evaluation.claims,
                &reading.changes,
            )?;
            if !reading.is_incomplete {
                evaluation
                    .findings
                    .extend(check_adopted_merges(context, update, &commits)?);
            }
            evaluation.commits = Some(commits);
        }
    }
    Ok(evaluation)
}
