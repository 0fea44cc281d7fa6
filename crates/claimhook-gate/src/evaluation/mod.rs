//! The evaluation: from ref updates to findings. It changes nothing but the cache of the judge's
//! answers, so every way in shares it.
//!
//! This file has the exact checks in their order: refs, new commits, each commit, then each claim's
//! net change. Each module below is one step.

mod authorship;
mod checklist;
mod claim_checks;
mod claim_ranges;
mod claims;
mod commits;
mod content;
mod context;
mod dead_letters;

mod judging;
mod leftovers;
mod merges;
mod net_change;
mod next_steps;
mod outcome;
mod ref_rules;
mod rejected_work;
mod replays;

use claimhook_core::bookkeeping::ATTEMPT_TRAILER;
use claimhook_core::checks::size;
use claimhook_core::claim;
use claimhook_core::error::{ErrorKind, Result};
use claimhook_git::{Diff, Id};

use self::checklist::check_adopted_merges;
use self::claim_checks::{range_of_too_many_commits, range_with_oversized_object};
use self::claim_ranges::check_claims;
use self::claims::find_written_claim;
use self::commits::{CommitSearch, check_persons_commit, find_new_commits, read_commits};
use self::leftovers::check_leftovers;
use self::merges::changes_beyond_merge;
use self::ref_rules::{NewTag, RefRule, check_fast_forward, check_tags, classify_update};
use crate::ref_update::RefUpdate;

pub use self::commits::parents_of;
pub use self::context::EvaluationContext;

pub(crate) use self::dead_letters::{
    check_dead_letters, check_held_items, check_listed_dead_letters,
};
pub use self::judging::question_set;
pub(crate) use self::judging::{ask_judge, stop_parent, ticks_of};
pub use self::leftovers::secrets_in_history;
pub use self::net_change::draft_claim;
pub(crate) use self::next_steps::{add_next_steps, dry_run_decision};
pub use self::outcome::ClaimRange;
pub(crate) use self::outcome::RefEvaluation;
pub(crate) use self::ref_rules::{HistoryRule, lost_race_finding};
pub(crate) use self::rejected_work::check_rejected_work;

/// Runs the exact checks on all the updates of one push.
pub(crate) fn evaluate_push(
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
pub(crate) fn evaluate_update(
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
    // The usual push shows by its new commits that it drops none.
    let is_on_top = match &search {
        CommitSearch::Found { commits, .. } => commits.bases().contains(&update.old),
        CommitSearch::TooMany(_) => false,
    };
    if history_rule == HistoryRule::AppendOnly
        && !is_on_top
        && let Some(finding) = check_fast_forward(context, &update)?
    {
        return Ok(RefEvaluation::refused(update, finding));
    }
    let mut evaluation = RefEvaluation::new(update);
    evaluation.runner_verify = context.runner_verify.clone();
    let (update, claims) = (&evaluation.update, &mut evaluation.claims);
    match search {
        CommitSearch::TooMany(count) => {
            claims.push(range_of_too_many_commits(context, update, count)?)
        }
        CommitSearch::Found { commits, vouched } => {
            let reading = read_commits(context, update, &commits, &vouched)?;
            *claims = check_claims(&reading, &commits)?;
            authorship::note_agents_items(context, claims)?;
            check_leftovers(context, &update.reference, claims, &reading.changes)?;
            if !reading.is_incomplete {
                evaluation.findings = check_adopted_merges(context, update, &commits)?;
            }
            evaluation.commits = Some(commits);
        }
    }
    Ok(evaluation)
}

/// Holds a person's `update` to the protected paths, the rule on secrets and `history_rule`. Returns
/// `None` if one of its commits is an agent's, since a person may drive an agent with their own key.
fn evaluate_persons_work(
    context: &EvaluationContext<'_>,
    update: &RefUpdate,
    history_rule: HistoryRule,
) -> Result<Option<RefEvaluation>> {
    if history_rule == HistoryRule::AppendOnly
        && let Some(finding) = check_fast_forward(context, update)?
    {
        return Ok(Some(RefEvaluation::refused(update.clone(), finding)));
    }
    let mut evaluation = RefEvaluation::new(update.clone());
    evaluation.is_persons_work = true;
    for commit in (context.repo).commits_between(&[update.new], context.accepted_tips()?)? {
        if is_agents_commit(context, commit)? {
            return Ok(None);
        }
        let findings = check_persons_commit(context, update.old, commit)?;
        evaluation.findings.extend(findings);
    }
    Ok(Some(evaluation))
}

/// Whether the commit `id` writes a claim, or says that the runner made it.
pub(crate) fn is_agents_commit(context: &EvaluationContext<'_>, id: Id) -> Result<bool> {
    let repo = context.repo;
    let commit = repo.commit(id)?;
    let details = repo.commit_details(id)?;
    if details.trailers(ATTEMPT_TRAILER).next().is_some() {
        return Ok(true);
    }
    let claims_in = |tree| repo.id_at(tree, claim::DIRECTORY.as_bytes());
    let claims = claims_in(commit.tree)?;
    for &parent in &commit.parents {
        if claims_in(repo.tree_of(parent)?)? == claims {
            return Ok(false);
        }
    }
    let no_branch = repo.null_id();
    let diff = changes_beyond_merge(context, no_branch, &commit.parents, commit.tree, usize::MAX)?;
    Ok(match diff {
        Diff::Changes(changes) => find_written_claim(repo, id, &commit, &changes, &[])?.is_some(),
        Diff::TooLarge(_) => true,
    })
}
