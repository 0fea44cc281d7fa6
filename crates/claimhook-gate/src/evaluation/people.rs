//! The rules for the policy's `people`, who push with no claim.
//!
//! A person may drive an agent with their own key. So a push of theirs that has an agent's commit is
//! checked like anyone's.

use claimhook_core::bookkeeping::ATTEMPT_TRAILER;
use claimhook_core::claim;
use claimhook_core::error::Result;
use claimhook_git::{Diff, Id};

use super::claims::find_written_claim;
use super::commits::check_persons_commit;
use super::context::EvaluationContext;
use super::merges::changes_beyond_merge;
use super::outcome::RefEvaluation;
use super::ref_rules::{HistoryRule, check_fast_forward};
use crate::ref_update::RefUpdate;

/// Holds a person's `update` to the protected paths, the rule on secrets and `history_rule`. Returns
/// `None` if one of its commits is an agent's.
pub fn evaluate_persons_work(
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
pub fn is_agents_commit(context: &EvaluationContext<'_>, id: Id) -> Result<bool> {
    let repo = context.repo;
    let commit = repo.commit(id)?;
    let details = repo.pushed_commit_details(id)?;
    if details.trailers(ATTEMPT_TRAILER).next().is_some() {
        return Ok(true);
    }
    let claims_in = |tree| repo.id_at(tree, claim::DIRECTORY.as_bytes());
    let claims = claims_in(commit.tree)?;
    for &parent in &commit.parents {
        if claims_in(repo.commit(parent)?.tree)? == claims {
            return Ok(false);
        }
    }
    let diff = changes_beyond_merge(
        context,
        repo.null_id(),
        &commit.parents,
        commit.tree,
        usize::MAX,
    )?;
    Ok(match diff {
        Diff::Changes(changes) => find_written_claim(repo, id, &commit, &changes, &[])?.is_some(),
        Diff::TooLarge(_) => true,
    })
}
