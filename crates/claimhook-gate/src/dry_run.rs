//! Evaluating commits with no push, on the server or in a clone. Nothing is landed, struck or parked.

use std::path::Path;

use claimhook_core::decision::Decision;
use claimhook_core::error::Result;
use claimhook_core::operation::{Environment, Reporter};
use claimhook_git::Id;
use claimhook_judge::Judge;

use crate::evaluation::{self, HistoryRule};
pub use crate::evaluation::{EvaluationContext, draft_claim};
use crate::queue::QueueEntry;
use crate::ref_update::RefUpdate;

/// A push that is only evaluated.
pub struct DryRun {
    /// The move of the branch.
    pub update: RefUpdate,
    /// The name under which it would be pushed.
    pub pusher: String,
    /// The default branch's ref. If it is given, the rewrite of an append-only branch is refused.
    pub default_branch: Option<String>,
    /// The dead letters whose tasks are refused. A clone has no ledger to tell it of them.
    pub dead_letters: Vec<QueueEntry>,
}

impl DryRun {
    /// The decision that the push would get. The policy's judge is asked too, and its relative paths
    /// start at `policy_dir`.
    pub fn decide(
        self,
        context: &EvaluationContext<'_>,
        policy_dir: &Path,
        environment: &Environment,
        reporter: &dyn Reporter,
    ) -> Result<Decision> {
        let policy = context.policy;
        let history_rule = match &self.default_branch {
            Some(default_branch) => HistoryRule::of(policy, &self.update.reference, default_branch),
            None => HistoryRule::Rewritable,
        };
        let mut evaluation = evaluation::evaluate_update(context, self.update, history_rule)?;
        evaluation::check_listed_dead_letters(policy, &self.dead_letters, &mut evaluation);
        if let Some(judge) = Judge::new(&policy.judge, policy_dir, environment) {
            let evaluations = std::slice::from_mut(&mut evaluation);
            evaluation::ask_judge(context, &judge, evaluations, reporter)?;
        }
        Ok(Decision {
            person: context.is_person,
            ..evaluation::dry_run_decision(&evaluation, &self.pusher)
        })
    }
}

/// A commit of `tip` that writes a claim or is the runner's, and that neither a guarded branch
/// nor any of `excluded` has.
pub fn find_agents_commit(
    context: &EvaluationContext<'_>,
    tip: Id,
    excluded: &[Id],
) -> Result<Option<Id>> {
    let excluded = [context.accepted_tips()?, excluded].concat();
    for commit in context.repo.commits_between(&[tip], &excluded)? {
        if evaluation::is_agents_commit(context, commit)? {
            return Ok(Some(commit));
        }
    }
    Ok(None)
}
