//! Divides an update into the steps that can tick or move an item. Most updates have none.

use std::collections::HashMap;

use claimhook_core::checklist::only_skips_or_requeues;
use claimhook_core::error::Result;
use claimhook_core::proof::ItemProof;
use claimhook_core::ranges::NewCommits;
use claimhook_git::Id;

use super::record::{WorkRange, read_checklist};
use crate::evaluation::{ClaimRange, EvaluationContext, RefEvaluation, parents_of};
use crate::ref_update::RefUpdate;

/// Some new commits, whose net change to the checklist is recorded at their end.
pub struct Step {
    pub work: WorkRange,
    /// The commits whose messages may say that the runner verified an item.
    pub commits: Vec<Id>,
    pub author: StepAuthor,
    /// The keys of the items that it ticks, if it is known to change nothing but markers. The
    /// checklist then need not be read again.
    pub ticked_in_place: Option<Vec<String>>,
}

/// Whose ticks a step has.
pub enum StepAuthor {
    /// An operator's, who needs no claim.
    Operator,
    /// An agent's, and they went through the gate's checks. This holds the marks of each tick that the gate saw, by the
    /// key that the item had before.
    Agent(HashMap<String, ItemProof>),
}

/// The steps of an update that was checked: those of its ranges that can matter, oldest first.
pub(crate) fn of_evaluation(
    context: &EvaluationContext<'_>,
    evaluation: &RefEvaluation,
) -> Result<Vec<Step>> {
    let mut steps = Vec::new();
    for claim in &evaluation.claims {
        let ticked: Vec<String> = claim.all_ticks().map(|item| item.key.clone()).collect();
        let is_in_place = evaluation.commits.is_some() && changes_markers_at_most(context, claim);
        if is_in_place && ticked.is_empty() {
            continue;
        }
        let mut marks: HashMap<_, _> = ticked
            .iter()
            .map(|key| (key.clone(), ItemProof::default()))
            .collect();
        let earned = claim.record.proof.iter().cloned();
        marks.extend(earned.map(|proof| (proof.item.clone(), proof)));
        for objection in &claim.objections {
            let proof = marks.entry(objection.item.clone()).or_default();
            proof.objections.push(objection.clone());
        }
        // Observe mode lets in a push that was too large to be divided.
        let bases = match evaluation.commits {
            Some(_) => claim.range.bases.clone(),
            None => Vec::from_iter(Some(evaluation.update.old).filter(|old| !old.is_null())),
        };
        let work = WorkRange {
            bases,
            end: claim.range.end,
        };
        if is_in_place || changes_checklist(context, &work)? {
            steps.push(Step {
                work,
                commits: claim.range.commits.clone(),
                author: StepAuthor::Agent(marks),
                ticked_in_place: is_in_place.then_some(ticked),
            });
        }
    }
    Ok(steps)
}

/// Whether the evaluation shows that `claim` changes at most the checklist's markers, and lists all
/// its ticks, as for most pushes.
///
/// A range with findings may have been too large to read. One that repeats accepted work has ticks
/// that are not among its own.
fn changes_markers_at_most(context: &EvaluationContext<'_>, claim: &ClaimRange) -> bool {
    let checklist = &context.policy.checklist;
    claim.range.bases.len() == 1
        && claim.findings.is_empty()
        && claim.merged_paths.is_empty()
        && claim.changes.iter().all(|change| change.path != *checklist)
}

/// The steps of an operator's `update`: each new commit that can matter, oldest first, or all of
/// them as one if they are more than `limits.commits`.
///
/// A gate's first branch has none, since its items were done before there was a gate. The commits of
/// `host_tip` are left out.
pub(crate) fn of_operator(
    context: &EvaluationContext<'_>,
    update: &RefUpdate,
    host_tip: Option<Id>,
) -> Result<Vec<Step>> {
    let (repo, limit) = (context.repo, context.policy.limits.commits);
    if !repo.is_commit(update.new)? || checklist_id(context, update.new)?.is_none() {
        return Ok(Vec::new());
    }
    let parents = match repo.pushed_on_top(update.new, update.old, limit)? {
        Some(parents) if !update.old.is_null() => parents,
        _ if context.accepted_tips()?.is_empty() => return Ok(Vec::new()),
        _ => {
            let known = [context.accepted_tips()?, host_tip.as_slice()].concat();
            parents_of(repo, repo.commits_between(&[update.new], &known)?)?
        }
    };
    let commits = NewCommits::new(update.new, parents);
    let ranges = if commits.in_order().len() > limit {
        vec![WorkRange {
            bases: commits.bases(),
            end: update.new,
        }]
    } else {
        let of_commit = |&end: &Id| WorkRange {
            bases: commits.parents(end).to_vec(),
            end,
        };
        commits.in_order().iter().map(of_commit).collect()
    };
    let mut steps = Vec::new();
    for work in ranges {
        if changes_checklist(context, &work)? {
            steps.push(Step {
                commits: vec![work.end],
                work,
                author: StepAuthor::Operator,
                ticked_in_place: None,
            });
        }
    }
    Ok(steps)
}

/// The step by which `update` goes straight on to `host_tip`, if it does. Otherwise a merge brings
/// the host's commits, and is a step itself.
pub(crate) fn of_host(
    context: &EvaluationContext<'_>,
    update: &RefUpdate,
    host_tip: Id,
) -> Result<Option<Step>> {
    let work = WorkRange {
        bases: vec![update.old],
        end: host_tip,
    };
    let is_step = !update.old.is_null()
        && context.repo.is_ancestor(update.old, host_tip)?
        && changes_checklist(context, &work)?;
    Ok(is_step.then(|| Step {
        work,
        commits: Vec::new(),
        author: StepAuthor::Agent(HashMap::new()),
        ticked_in_place: None,
    }))
}

/// Whether `work` does more to the checklist of any of its bases than skip or requeue items.
fn changes_checklist(context: &EvaluationContext<'_>, work: &WorkRange) -> Result<bool> {
    let Some(at_end) = checklist_id(context, work.end)? else {
        return Ok(false);
    };
    for &base in &work.bases {
        if checklist_id(context, base)? != Some(at_end)
            && !only_skips_or_requeues(
                &read_checklist(context.repo, context.policy, base)?,
                &read_checklist(context.repo, context.policy, work.end)?,
            )
        {
            return Ok(true);
        }
    }
    Ok(work.bases.is_empty())
}

fn checklist_id(context: &EvaluationContext<'_>, commit: Id) -> Result<Option<Id>> {
    let (repo, path) = (context.repo, &context.policy.checklist);
    Ok(repo.id_at(repo.tree_of(commit)?, path.as_bytes())?)
}
