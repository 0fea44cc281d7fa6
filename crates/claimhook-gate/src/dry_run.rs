//! Evaluating commits with no push, on the server or in a clone. Nothing is landed, struck or parked.

use std::path::PathBuf;

use claimhook_core::claim::Claim;
use claimhook_core::decision::Decision;
use claimhook_core::error::Result;
use claimhook_core::operation::{Environment, Reporter};
use claimhook_core::policy::Policy;
use claimhook_git::{Id, Repo};
use claimhook_judge::Judge;

use crate::evaluation::{self, EvaluationContext, HistoryRule};
use crate::gate::Gate;
use crate::queue::QueueEntry;
use crate::ref_update::RefUpdate;

/// The gate's evaluation, set up to run with no push.
pub struct DryRun<'a> {
    /// The repository that has the commits.
    pub repo: &'a Repo,
    /// The rules to go by.
    pub policy: &'a Policy,
    context: EvaluationContext<'a>,
}

/// What a [`DryRun::check`] goes by besides the policy.
#[derive(Default)]
pub struct DryRunOptions {
    /// If given, all the accepted history there is.
    pub base: Option<Id>,
    /// Whether the rules for the policy's `people` apply.
    pub is_person: bool,
    /// The default branch's ref. If it is given, the rewrite of an append-only branch is refused.
    pub default_branch: Option<String>,
    /// The dead letters whose tasks are refused. A clone has no ledger to tell it of them.
    pub dead_letters: Vec<QueueEntry>,
    /// The directory at which the relative paths of the policy's judge start.
    pub policy_dir: PathBuf,
}

impl<'a> DryRun<'a> {
    /// A dry run in the repository of `gate`, by its policy and ledger.
    pub fn on_server(gate: &'a Gate) -> Self {
        let mut dry_run = Self::new(gate.repo(), gate.policy(), "refs/heads/");
        dry_run.context.ledger = Some(gate.ledger());
        dry_run
    }

    /// A dry run by `policy` in any repository that has the gate's branches below `branch_prefix`.
    pub fn new(repo: &'a Repo, policy: &'a Policy, branch_prefix: &'a str) -> Self {
        let context = EvaluationContext::new(repo, policy, None, branch_prefix);
        Self {
            repo,
            policy,
            context,
        }
    }

    /// The decision that a push of `update` by `pusher` would get. The policy's judge is asked too.
    pub fn check(
        self,
        update: RefUpdate,
        pusher: &str,
        options: &DryRunOptions,
        environment: &Environment,
        reporter: &dyn Reporter,
    ) -> Result<Decision> {
        let (policy, mut context) = (self.policy, self.context);
        context.is_person = options.is_person;
        if let Some(base) = options.base {
            context.accepted_tips = vec![base].into();
        }
        let history_rule = match &options.default_branch {
            Some(default_branch) => HistoryRule::of(policy, &update.reference, default_branch),
            None => HistoryRule::Rewritable,
        };
        let mut evaluation = evaluation::evaluate_update(&context, update, history_rule)?;
        evaluation::check_listed_dead_letters(policy, &options.dead_letters, &mut evaluation);
        if let Some(judge) = Judge::new(&policy.judge, &options.policy_dir, environment) {
            let evaluations = std::slice::from_mut(&mut evaluation);
            evaluation::ask_judge(&context, &judge, evaluations, reporter)?;
        }
        Ok(Decision {
            person: options.is_person,
            ..evaluation::dry_run_decision(&evaluation, pusher)
        })
    }

    /// A commit of `tip` that writes a claim or is the runner's, and that neither a guarded branch
    /// nor any of `excluded` has.
    pub fn find_agents_commit(&self, tip: Id, excluded: &[Id]) -> Result<Option<Id>> {
        let excluded = [self.context.accepted_tips()?, excluded].concat();
        for commit in self.repo.commits_between(&[tip], &excluded)? {
            if evaluation::is_agents_commit(&self.context, commit)? {
                return Ok(Some(commit));
            }
        }
        Ok(None)
    }

    /// A claim that lists the work of `update`.
    ///
    /// It goes on from the last claim that is not pushed, unless `task` names another task.
    pub fn draft_claim(&self, update: &RefUpdate, task: Option<&str>) -> Result<Claim> {
        evaluation::draft_claim(&self.context, update, task)
    }
}
