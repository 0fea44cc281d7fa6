//! Which refs a pusher may move, and which way. Git runs the hook before it verifies any of this.

use std::collections::HashSet;

use claimhook_core::error::Result;
use claimhook_core::finding::{Code, Finding};
use claimhook_core::policy::Policy;
use claimhook_git::{Id, branch_name, is_valid_ref_name, short};

use super::context::EvaluationContext;
use super::outcome::RefEvaluation;
use crate::ref_update::RefUpdate;

const CATCH_UP: &str = "Run `git pull --rebase`, then push again without --force.";

/// What applies to one update, going by its ref.
pub(crate) enum RefRule {
    /// The update is not allowed, whatever its commits are.
    Refused(Finding),
    /// No rule applies.
    Unchecked,
    /// It makes a tag, which must point at accepted history.
    NewTag { commit: Id },
    /// It moves a guarded branch, so its new commits need claims.
    Guarded(HistoryRule),
}

/// Whether a branch may lose commits.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum HistoryRule {
    AppendOnly,
    Rewritable,
}

impl HistoryRule {
    /// The rule for the branch `reference`. The default branch always only grows.
    pub fn of(policy: &Policy, reference: &str, default_branch: &str) -> Self {
        if reference == default_branch
            || policy.branches.append_only.matches(branch_name(reference))
        {
            Self::AppendOnly
        } else {
            Self::Rewritable
        }
    }
}

/// A tag that a push makes.
pub(crate) struct NewTag {
    /// Which of the push's updates it is.
    pub index: usize,
    pub commit: Id,
}

/// Finds the rule for `update`.
///
/// It also renames `update` to the ref that would really move: a push to a symbolic ref moves its
/// target.
pub(crate) fn classify_update(
    context: &EvaluationContext<'_>,
    update: &mut RefUpdate,
    default_branch: &str,
) -> Result<RefRule> {
    if !is_valid_ref_name(&update.reference)
        || update.reference.contains(char::REPLACEMENT_CHARACTER)
    {
        let fix = "Push to a branch such as refs/heads/topic.";
        return Ok(not_allowed("this is not a valid UTF-8 ref name", fix));
    }
    let current = context.repo.read_ref(&update.reference)?;
    update.reference = current.name;
    if current.id != update.old {
        return Ok(RefRule::Refused(lost_race_finding(update)));
    }
    if update.reference.starts_with("refs/heads/") {
        classify_branch(context, update, default_branch)
    } else if update.reference.starts_with("refs/tags/") {
        classify_tag(context, update)
    } else if update.reference.starts_with("refs/notes/") {
        Ok(RefRule::Unchecked)
    } else {
        Ok(not_allowed(
            "only branches, tags and notes can be pushed here",
            "Push to a branch instead.",
        ))
    }
}

/// The finding for an `update` whose ref another push has moved in the meantime.
pub(crate) fn lost_race_finding(update: &RefUpdate) -> Finding {
    let message = format!("{} has moved since this push began", update.reference);
    Finding::new(Code::HistoryRewrite, message, CATCH_UP)
}

fn classify_branch(
    context: &EvaluationContext<'_>,
    update: &RefUpdate,
    default_branch: &str,
) -> Result<RefRule> {
    let history_rule = HistoryRule::of(context.policy, &update.reference, default_branch);
    let is_append_only = history_rule == HistoryRule::AppendOnly;
    Ok(if update.new.is_null() && is_append_only {
        let message = format!("{} only grows, and cannot be deleted", update.reference);
        let finding = Finding::new(Code::HistoryRewrite, message, "Ask an operator.");
        RefRule::Refused(finding)
    } else if update.new.is_null() {
        RefRule::Unchecked
    } else if !context.repo.is_commit(update.new)? {
        not_allowed(
            "a branch must point at a commit",
            "Push the commit itself, as in NAME^{commit}.",
        )
    } else if update.moves_guarded_branch(context.policy) {
        RefRule::Guarded(history_rule)
    } else if is_append_only {
        check_fast_forward(context, update)?.map_or(RefRule::Unchecked, RefRule::Refused)
    } else {
        RefRule::Unchecked
    })
}

fn classify_tag(context: &EvaluationContext<'_>, update: &RefUpdate) -> Result<RefRule> {
    if !update.old.is_null() || update.new.is_null() {
        return Ok(not_allowed(
            "only an operator moves or deletes a tag",
            "Use a new tag name, or ask an operator.",
        ));
    }
    Ok(match context.repo.peel(update.new)? {
        Some(commit) => RefRule::NewTag { commit },
        None => not_allowed(
            "a tag must point at a commit",
            "Tag a commit that the gate has accepted.",
        ),
    })
}

fn not_allowed(message: &str, fix: &str) -> RefRule {
    RefRule::Refused(Finding::new(Code::RefNotAllowed, message, fix))
}

/// Finds an `update` that drops commits from its branch.
pub(crate) fn check_fast_forward(
    context: &EvaluationContext<'_>,
    update: &RefUpdate,
) -> Result<Option<Finding>> {
    if update.old.is_null() || context.repo.is_ancestor(update.old, update.new)? {
        return Ok(None);
    }
    let message = format!(
        "{} only grows, and this push drops its commit {}",
        update.reference,
        short(update.old)
    );
    Ok(Some(Finding::new(Code::HistoryRewrite, message, CATCH_UP)))
}

/// Refuses each of `tags` that does not point at accepted history, this push's included.
pub(crate) fn check_tags(
    context: &EvaluationContext<'_>,
    evaluations: &mut [RefEvaluation],
    tags: &[NewTag],
) -> Result {
    if tags.is_empty() {
        return Ok(());
    }
    let mut accepted = context.accepted_tips()?.to_vec();
    let checked = evaluations.iter().filter(|it| !it.claims.is_empty());
    accepted.extend(checked.map(|evaluation| evaluation.update.new));
    let tagged: Vec<Id> = tags.iter().map(|tag| tag.commit).collect();
    let unaccepted = context.repo.commits_between(&tagged, &accepted)?;
    let unaccepted: HashSet<Id> = HashSet::from_iter(unaccepted);
    let claims = || evaluations.iter().flat_map(|it| &it.claims);
    let ends: HashSet<Id> = claims().map(|it| it.range.end).collect();
    let in_ranges: HashSet<Id> = claims().flat_map(|it| &it.range.commits).copied().collect();

    for &NewTag { index, commit } in tags {
        let (fault, fix) = if unaccepted.contains(&commit) {
            (
                "no guarded branch holds",
                "Push that commit to a branch first, then the tag.",
            )
        } else if !ends.contains(&commit)
            && (in_ranges.contains(&commit) || context.is_unjudged(commit)?)
        {
            (
                "is inside a claim's range and was never judged as it stands",
                "Tag the last commit of that claim, or ask an operator.",
            )
        } else {
            continue;
        };
        let message = format!("the tag points at {}, which {fault}", short(commit));
        evaluations[index]
            .findings
            .push(Finding::new(Code::RefNotAllowed, message, fix));
    }
    Ok(())
}
