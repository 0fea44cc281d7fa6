//! Works out what a parked entry would land on its branch as that now stands: the commit, any
//! rejected work in it, and the findings that an approval would not waive.

use std::collections::{BTreeSet, HashSet};

use claimhook_core::decision::{ClaimRecord, ClosingKind, Decision};
use claimhook_core::error::{Error, Result};
use claimhook_core::finding::{Code, Finding};
use claimhook_core::paths::spell;
use claimhook_core::strikes::DIFF_PREFIX;
use claimhook_core::text::{clip, shell_word};
use claimhook_git::{Id, Merge, MergeRules, Repo, branch_name, short};
use serde::Serialize;

use crate::evaluation::{self, EvaluationContext, HistoryRule, RefEvaluation};
use crate::ledger::rejections;
use crate::queue::{self, QueueEntry};
use crate::ref_update::RefUpdate;

/// How an entry's work gets onto its branch.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum LandingMethod {
    /// The branch moves to the pushed commit.
    AsPushed,
    /// The branch has moved on, so the pushed commit is merged into it.
    Merge,
    /// The pushed commit builds on commits that have since been taken off the gate's branches. Each
    /// claim's change is made again as a new commit, so that those do not come back.
    Replay,
    /// The branch has the pushed commit already.
    AlreadyLanded,
}

/// The move of the branch that would land an entry. Its new commits are temporary until kept.
pub(crate) struct LandingPlan {
    pub update: RefUpdate,
    pub method: LandingMethod,
    history_rule: HistoryRule,
}

impl LandingPlan {
    /// Plans the landing of `entry`, with any merge commit made by `author`.
    ///
    /// It is declined if the entry has no content to land, or conflicts with the branch.
    pub fn new(context: &EvaluationContext<'_>, entry: &QueueEntry, author: &str) -> Result<Self> {
        refuse_without_content(entry)?;
        let (repo, decision) = (context.repo, &entry.decision);
        let tip = context.branch_tip(&decision.reference)?;
        let default_branch = repo.default_branch()?.name;
        let method = choose_method(context, entry, tip)?;
        let new = match method {
            LandingMethod::AsPushed => entry.commit,
            LandingMethod::AlreadyLanded => tip,
            LandingMethod::Merge => merge(context, entry, tip, author)?,
            LandingMethod::Replay if tip.is_null() => {
                replay(context, entry, context.branch_tip(&default_branch)?)?
            }
            LandingMethod::Replay => replay(context, entry, tip)?,
        };
        Ok(Self {
            update: RefUpdate {
                reference: decision.reference.clone(),
                old: tip,
                new,
            },
            method,
            history_rule: HistoryRule::of(context.policy, &decision.reference, &default_branch),
        })
    }

    /// Runs the exact checks on what `entry` would land, as if it were pushed now.
    pub(crate) fn evaluate(
        &self,
        context: &EvaluationContext<'_>,
        entry: &QueueEntry,
    ) -> Result<RefEvaluation> {
        if self.method == LandingMethod::AlreadyLanded {
            return Ok(RefEvaluation::new(self.update.clone()));
        }
        let mut evaluation =
            evaluation::evaluate_update(context, self.update.clone(), self.history_rule)?;
        evaluation::check_held_items(context, &mut evaluation, Some(&entry.name))?;
        Ok(evaluation)
    }
}

/// The names of the rejected entries whose work `entry` would bring to its branch: one of their
/// commits, or the same diff in another commit.
pub(crate) fn rejected_work_in(
    context: &EvaluationContext<'_>,
    entry: &QueueEntry,
) -> Result<BTreeSet<String>> {
    let mut names = BTreeSet::new();
    if !entry.is_readable || entry.decision.withheld {
        return Ok(names);
    }
    let tip = context.branch_tip(&entry.decision.reference)?;
    let brought = commits_missing_at(context, &[entry.commit], tip)?;
    let diff_keys: HashSet<&String> = (entry.decision.claims.iter())
        .filter(|claim| brought.contains(&claim.end))
        .flat_map(|claim| &claim.keys)
        .filter(|key| key.starts_with(DIFF_PREFIX))
        .collect();
    let is_carried = |claim: &ClaimRecord| {
        brought.contains(&claim.end) || claim.keys.iter().any(|key| diff_keys.contains(key))
    };
    for closed in queue::entries(context.repo, queue::CLOSED)? {
        let rejected = &closed.decision;
        // The operator was not asked about the other tasks that a rejected entry carried.
        let mut own_claims = rejected.claims.iter().filter(|it| it.task == rejected.task);
        if closed.was_rejected()
            && !rejected.withheld
            && (brought.contains(&rejected.new) || own_claims.any(is_carried))
        {
            names.insert(closed.name);
        }
    }
    // The ledger remembers a rejection after its entry has expired.
    if let Some(ledger) = context.ledger {
        for &commit in &brought {
            names.extend(rejections::of_commit(ledger, commit)?.map(|it| it.entry));
        }
    }
    Ok(names)
}

/// What `commits` reach and a branch at `tip` lacks. A new branch starts with all accepted history.
fn commits_missing_at(context: &EvaluationContext<'_>, commits: &[Id], tip: Id) -> Result<Vec<Id>> {
    let present = if tip.is_null() {
        context.accepted_tips()?
    } else {
        &[tip]
    };
    Ok(context.repo.commits_between(commits, present)?)
}

fn refuse_without_content(entry: &QueueEntry) -> Result {
    let name = &entry.name;
    if !entry.is_readable {
        return Err(
            Error::declined(format!("{name} cannot be read, so it cannot land")).with_hint(
                format!(
                    "`claimhook review show {}` gives the fault, and what to do.",
                    shell_word(name)
                ),
            ),
        );
    }
    if entry.decision.withheld {
        return Err(Error::declined(format!(
            "{name} hit a protected path or a limit, so its content was never stored"
        ))
        .with_hint("Reject it or requeue it. To take the work, push it as an operator."));
    }
    Ok(())
}

fn choose_method(
    context: &EvaluationContext<'_>,
    entry: &QueueEntry,
    tip: Id,
) -> Result<LandingMethod> {
    let repo = context.repo;
    Ok(
        if !tip.is_null() && tip != entry.decision.old && repo.is_ancestor(entry.commit, tip)? {
            LandingMethod::AlreadyLanded
        } else if builds_on_removed_commits(context, &entry.decision, tip)?
            || carries_removed_entry(context, entry, tip)?
        {
            LandingMethod::Replay
        // A branch that has not moved takes the push as it was meant, even a rewrite.
        } else if tip.is_null()
            || tip == entry.decision.old
            || repo.is_ancestor(tip, entry.commit)?
        {
            LandingMethod::AsPushed
        } else {
            LandingMethod::Merge
        },
    )
}

/// Whether the push builds on a commit that was accepted then, and has been removed since: from
/// every guarded branch, or by a rewrite of its own branch, which now stands at `tip`.
fn builds_on_removed_commits(
    context: &EvaluationContext<'_>,
    decision: &Decision,
    tip: Id,
) -> Result<bool> {
    let repo = context.repo;
    let mut bases = accepted_bases(decision);
    bases.retain(|&base| base != tip);
    let on_branch = Vec::from_iter(Some(tip).filter(|tip| !tip.is_null()));
    if repo.commits_between(&bases, &on_branch)?.is_empty() {
        return Ok(false);
    }
    let old = decision.old;
    let has_only_grown =
        old.is_null() || tip.is_null() || (repo.has(old) && repo.is_ancestor(old, tip)?);
    Ok(!has_only_grown
        || !repo
            .commits_between(&bases, context.accepted_tips()?)?
            .is_empty())
}

/// Whether `entry` was parked on top of another that has landed since, and that the branch at `tip`
/// no longer has.
fn carries_removed_entry(
    context: &EvaluationContext<'_>,
    entry: &QueueEntry,
    tip: Id,
) -> Result<bool> {
    for claim in &entry.decision.claims {
        if has_landed_by_itself(context.repo, entry, claim.end)?
            && !commits_missing_at(context, &[claim.end], tip)?.is_empty()
        {
            return Ok(true);
        }
    }
    Ok(false)
}

/// Whether `commit`, which `entry` carries below its own, was an entry too and landed as that.
fn has_landed_by_itself(repo: &Repo, entry: &QueueEntry, commit: Id) -> Result<bool> {
    if commit == entry.commit {
        return Ok(false);
    }
    let closed = queue::read_closed_entry(repo, &entry.decision.reference, commit)?;
    let closing = closed.and_then(|closed| closed.decision.closed);
    Ok(closing.is_some_and(|closing| {
        matches!(
            closing.how,
            ClosingKind::Approved | ClosingKind::Retried | ClosingKind::Landed
        )
    }))
}

/// The commits that the push built on, less the ends of its own claims.
pub(crate) fn accepted_bases(decision: &Decision) -> Vec<Id> {
    let ends: Vec<Id> = decision.claims.iter().map(|claim| claim.end).collect();
    let bases = decision.claims.iter().flat_map(|claim| &claim.bases);
    bases.copied().filter(|base| !ends.contains(base)).collect()
}

/// The commit that merges `entry` into `tip`.
fn merge(context: &EvaluationContext<'_>, entry: &QueueEntry, tip: Id, author: &str) -> Result<Id> {
    let name = &entry.name;
    let rules = merge_rules(context, entry)?;
    let merge = context.repo.merge_all(&[tip, entry.commit], &rules)?;
    let tree = clean_tree(merge, entry)?;
    let task = match &entry.decision.task {
        Some(task) => clip(task, 60).replace('\n', " "),
        None => short(entry.commit),
    };
    let message = format!(
        "Merge {task} into {}\n\nParked as {name}.",
        branch_name(&entry.decision.reference)
    );
    Ok(context
        .repo
        .make_commit(tree, &[tip, entry.commit], author, &message)?)
}

/// Makes the net change of each claim of `entry` again as one commit, on top of `onto`. A claim
/// that has landed before is left out.
fn replay(context: &EvaluationContext<'_>, entry: &QueueEntry, onto: Id) -> Result<Id> {
    let (repo, pusher) = (context.repo, &entry.decision.pusher);
    let rules = merge_rules(context, entry)?;
    let mut head = Some(onto).filter(|onto| !onto.is_null());
    for claim in &entry.decision.claims {
        let end = repo.commit_details(claim.end)?;
        if (!onto.is_null() && repo.is_ancestor(end.id, onto)?)
            || has_landed_by_itself(repo, entry, end.id)?
        {
            continue;
        }
        let base = repo.merged_tree(&claim.bases, &context.policy.checklist)?;
        let ours = head.map_or(Ok(repo.empty_tree()), |head| repo.tree_of(head))?;
        let merge = repo.merge_trees(base, ours, end.tree, &rules)?;
        let tree = clean_tree(merge, entry)?;
        let message = format!("{}\n\nParked as {}.", end.message.trim_end(), entry.name);
        head = Some(repo.make_commit(tree, head.as_slice(), pusher, &message)?);
    }
    Ok(head.unwrap_or(onto))
}

/// The rules by which `entry` merges with its branch.
fn merge_rules<'a>(context: &EvaluationContext<'a>, entry: &QueueEntry) -> Result<MergeRules<'a>> {
    context.merge_rules(context.branch_tip(&entry.decision.reference)?)
}

/// The tree of a `merge` for `entry`. A conflict is declined.
fn clean_tree(merge: Merge, entry: &QueueEntry) -> Result<Id> {
    if merge.conflicts.is_empty() {
        return Ok(merge.tree);
    }
    let files: Vec<String> = merge.conflicts.iter().map(|path| spell(path)).collect();
    let (name, branch) = (&entry.name, branch_name(&entry.decision.reference));
    let cause = format!("{name} conflicts with {branch} in {}", files.join(", "));
    Err(Error::declined(cause).with_hint(how_to_send_back(entry)))
}

/// A sentence with the command that gives the work of `entry` back to its agent.
pub(super) fn how_to_send_back(entry: &QueueEntry) -> String {
    let name = shell_word(entry.name.trim_start_matches(queue::OPEN));
    let command = match entry.decision.dead_letter {
        true => {
            let branch = shell_word(branch_name(&entry.decision.reference));
            format!("requeue --branch {branch} --item {name} --reason 'Bring it up to date'")
        }
        false => format!("review send-back {name}"),
    };
    format!("To have the agent bring it up to date, run `claimhook {command}`.")
}

/// Takes the findings that the entry's decision `listed` out of `evaluation`.
pub(crate) fn waive_listed(
    evaluation: &mut RefEvaluation,
    listed: &Decision,
    method: LandingMethod,
) {
    let is_new = |finding: &Finding| !is_listed(finding, listed, method);
    evaluation.findings.retain(is_new);
    for claim in &mut evaluation.claims {
        claim.findings.retain(is_new);
    }
}

/// Whether `listed` has a finding of the same code and path. Messages name commits and quote
/// output, so they differ from one evaluation to the next.
fn is_listed(finding: &Finding, listed: &Decision, method: LandingMethod) -> bool {
    let mut excused = listed.excused.iter();
    if excused.any(|it| it.code == finding.code && it.path == finding.path) {
        return true;
    }
    let mut same_code = listed
        .findings
        .iter()
        .filter(|other| other.code == finding.code)
        .peekable();
    // A list that was cut short stands for the rest of its kind.
    if listed.findings_omitted > 0 && same_code.peek().is_some() {
        return true;
    }
    // Every finding on the checklist has one path, and a merge can harm other items than the push.
    let goes_by_message =
        finding.code == Code::ChecklistShrunk && method != LandingMethod::AsPushed;
    same_code.any(|other| {
        other.path == finding.path
            && (!goes_by_message || without_line_numbers(other).eq(without_line_numbers(finding)))
    })
}

/// The message of `finding` in pieces, less the line numbers, which any edit above an item changes.
fn without_line_numbers(finding: &Finding) -> impl Iterator<Item = &str> {
    let pieces = finding.message.split("(line ");
    pieces.map(|piece| piece.trim_start_matches(|c: char| c.is_ascii_digit()))
}
