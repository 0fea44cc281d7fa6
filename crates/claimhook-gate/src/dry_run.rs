//! Evaluating commits with no push, on the server or in a clone. Nothing is landed, struck or parked.

use std::path::Path;

use claimhook_core::claim::Claim;
use claimhook_core::decision::Decision;
use claimhook_core::error::Result;
use claimhook_core::operation::{Environment, Reporter};
use claimhook_core::policy::Policy;
use claimhook_git::{Id, Repo};
use claimhook_judge::Judge;

use crate::evaluation::{self, EvaluationContext, HistoryRule, RefEvaluation};
use crate::gate::Gate;
use crate::queue::QueueEntry;
use crate::ref_update::RefUpdate;

/// The gate's evaluation, set up to run with no push.
pub struct DryRun<'a> {
    context: EvaluationContext<'a>,
    default_branch: Option<&'a str>,
    dead_letters: &'a [QueueEntry],
    judge: Option<Judge>,
}

impl<'a> DryRun<'a> {
    /// A dry run in the repository of `gate`, by its policy and ledger.
    pub fn on_server(gate: &'a Gate) -> Self {
        Self::in_context(EvaluationContext::on_server(gate))
    }

    /// A dry run by `policy` in any repository that has the gate's branches below `branch_prefix`.
    pub fn new(repo: &'a Repo, policy: &'a Policy, branch_prefix: &'a str) -> Self {
        Self::in_context(EvaluationContext::new(repo, policy, None, branch_prefix))
    }

    fn in_context(context: EvaluationContext<'a>) -> Self {
        Self {
            context,
            default_branch: None,
            dead_letters: &[],
            judge: None,
        }
    }

    /// Takes `base` as all the accepted history there is.
    #[must_use]
    pub fn accepting_only(self, base: Id) -> Self {
        Self {
            context: self.context.accepting_only(base),
            ..self
        }
    }

    /// Goes by the rules for the policy's `people`.
    #[must_use]
    pub fn for_person(self) -> Self {
        Self {
            context: self.context.for_person(true),
            ..self
        }
    }

    /// Also refuses the rewrite of an append-only branch, such as the ref `default_branch`.
    #[must_use]
    pub fn refusing_rewrites(self, default_branch: &'a str) -> Self {
        Self {
            default_branch: Some(default_branch),
            ..self
        }
    }

    /// Also refuses the tasks that `dead_letters` hold up. A clone has no ledger to tell it of them.
    #[must_use]
    pub fn with_dead_letters(self, dead_letters: &'a [QueueEntry]) -> Self {
        Self {
            dead_letters,
            ..self
        }
    }

    /// Also asks the policy's judge, if it has one. Its relative paths start at `policy_dir`.
    #[must_use]
    pub fn with_judge(self, policy_dir: &Path, environment: &Environment) -> Self {
        Self {
            judge: Judge::new(&self.context.policy.judge, policy_dir, environment),
            ..self
        }
    }

    /// The decision that a push of `update` by `pusher` would get.
    pub fn check(
        &self,
        update: RefUpdate,
        pusher: &str,
        reporter: &dyn Reporter,
    ) -> Result<Decision> {
        let history_rule = match self.default_branch {
            Some(default_branch) => {
                HistoryRule::of(self.context.policy, &update.reference, default_branch)
            }
            None => HistoryRule::Rewritable,
        };
        let mut evaluation = evaluation::evaluate_update(&self.context, update, history_rule)?;
        self.check_dead_letters(&mut evaluation);
        if let Some(judge) = &self.judge {
            evaluation::ask_judge(
                &self.context,
                judge,
                std::slice::from_mut(&mut evaluation),
                reporter,
            )?;
        }
        Ok(Decision {
            person: self.context.is_person,
            ..evaluation::dry_run_decision(&evaluation, pusher)
        })
    }

    /// A commit of `tip` that writes a claim or is the runner's, and that neither a guarded branch
    /// nor any of `excluded` has.
    pub fn find_agents_commit(&self, tip: Id, excluded: &[Id]) -> Result<Option<Id>> {
        let excluded = [self.context.accepted_tips()?, excluded].concat();
        for commit in self.context.repo.commits_between(&[tip], &excluded)? {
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

    fn check_dead_letters(&self, evaluation: &mut RefEvaluation) {
        for claim in &mut evaluation.claims {
            for entry in self.dead_letters {
                let checklist = &self.context.policy.checklist;
                let held = entry.decision.first_ticked(&claim.free_ticks);
                claim.findings.extend(
                    held.map(|item| evaluation::held_item_finding(item, &entry.name, checklist)),
                );
            }
            let Some(task) = &claim.record.task else {
                continue;
            };
            let holds_task = |entry: &&QueueEntry| {
                entry
                    .decision
                    .task_keys()
                    .iter()
                    .any(|key| claim.record.keys.contains(key))
            };
            if let Some(entry) = self.dead_letters.iter().find(holds_task) {
                claim
                    .findings
                    .push(evaluation::dead_letter_finding(Some(task), &entry.name));
            }
        }
    }
}
