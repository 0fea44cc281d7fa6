//! What the pusher should do now, as commands that work when they are run as printed.

use claimhook_core::claim::DEFAULT_PATH;
use claimhook_core::decision::{Decision, NextStep};
use claimhook_core::finding::{Code, Verdict};
use claimhook_core::text::{clip, is_unprintable, shell_word};
use claimhook_git::{Id, branch_name, short};

use super::outcome::{ClaimRange, RefEvaluation};

/// The most paths that a suggested command lists. A longer one is no command to read.
const MAX_PATHS: usize = 20;

/// The longest path that a suggested command names.
const MAX_PATH_BYTES: usize = 500;

/// The decision of a dry run, which has no strikes or parking to wait for.
pub(crate) fn dry_run_decision(evaluation: &RefEvaluation, pusher: &str) -> Decision {
    let mut decision = Decision {
        check: true,
        ..evaluation.decision(pusher)
    };
    add_next_steps(evaluation, &mut decision);
    decision
}

/// Fills in `decision.next` and `decision.draft`, once the verdict is final.
pub(crate) fn add_next_steps(evaluation: &RefEvaluation, decision: &mut Decision) {
    for reason in evaluation.claims.iter().flat_map(|it| &it.rejection_reason) {
        let reason = clip(reason, 1000);
        let told = format!("An operator rejected this task's last attempt: {reason}");
        decision.next.push(NextStep::say(told));
    }
    match (decision.verdict, evaluation.worst_claim()) {
        (Verdict::Parked, _) if !decision.check => {
            decision.next.push(NextStep::say(parked_state(decision)));
            decision.next.extend(set_commits_aside(evaluation));
        }
        (Verdict::Rejected, Some(claim))
            if claim.record.task.is_some() && decision.has(Code::DeadLetter) =>
        {
            decision.next.extend(set_commits_aside(evaluation));
        }
        (Verdict::Rejected, Some(claim)) if claim.is_pushers_fault() => {
            add_mending_steps(evaluation, claim, decision)
        }
        _ => {}
    }
}

fn parked_state(decision: &Decision) -> &'static str {
    if !decision.dead_letter {
        "The branch did not move: this work waits for an operator, and is not done."
    } else if decision.withheld {
        "That was the last strike: this is now a dead letter, and its content was not stored. It is not done."
    } else {
        "That was the last strike: this is now a dead letter, kept for an operator. It is not done."
    }
}

/// The step that keeps the pushed commits on a branch of their own, and goes back to accepted work.
fn set_commits_aside(evaluation: &RefEvaluation) -> Option<NextStep> {
    let new = short(evaluation.update.new);
    let base = short(accepted_base(evaluation)?);
    Some(NextStep::run(
        "A plain `git push` would carry these commits again. Set them aside before other work:",
        format!("git branch -f parked-{new} {new} && git reset --keep {base}"),
    ))
}

/// The one accepted commit to go back to: the branch's tip if the push builds on it.
fn accepted_base(evaluation: &RefEvaluation) -> Option<Id> {
    let (old, bases) = (evaluation.update.old, evaluation.bases());
    if !old.is_null() && (bases.is_empty() || bases.contains(&old)) {
        Some(old)
    } else {
        bases.first().copied()
    }
}

/// Adds the steps that mend the rejected `claim`, and the draft of a claim that would fit.
fn add_mending_steps(evaluation: &RefEvaluation, claim: &ClaimRange, decision: &mut Decision) {
    let next = &mut decision.next;
    next.extend(suggest_import(evaluation, claim));
    next.extend(set_later_claims_aside(evaluation, claim));
    let unwanted: Vec<&str> = claim
        .findings
        .iter()
        .filter(|finding| matches!(finding.code, Code::ProtectedPath | Code::FileTooLarge))
        .filter_map(|finding| finding.path.as_deref())
        .collect();
    if !unwanted.is_empty() {
        next.push(take_paths_out(claim, &unwanted));
    }
    if claim.has(Code::SecretAdded) {
        next.push(take_secrets_out(claim));
    }
    decision.draft = claim.draft.clone();
    let file = claim.record.file.as_deref().and_then(quote_path);
    let file = file.as_deref().unwrap_or(DEFAULT_PATH);
    if let Some(draft) = &mut decision.draft {
        draft.changes.retain(|it| !unwanted.contains(&&*it.path));
        next.push(NextStep::run(
            format!(
                "Save the claim below as {file}, with every blank filled in truthfully (\"task_id\" \
                 is any stable name for this piece of work). Then run this, and push again:"
            ),
            format!("git add -f :/{file} && git commit -m 'Claim the work'"),
        ));
    } else if !claim.must_not_be_stored() {
        next.push(NextStep::say(format!(
            "Mend the work or {file} in one more commit, keep the same \"task_id\", and push again."
        )));
    }
}

/// Points to `claimhook land` where the push looks like a project's whole history.
fn suggest_import(evaluation: &RefEvaluation, claim: &ClaimRange) -> Option<NextStep> {
    let may_have_root = evaluation.commits.as_ref().is_none_or(|commits| {
        let is_root = |&id: &Id| commits.parents(id).is_empty();
        commits.in_order().iter().any(is_root)
    });
    let branch = shell_word(branch_name(&evaluation.update.reference));
    (may_have_root && (claim.claim.is_none() || claim.must_not_be_stored())).then(|| {
        NextStep::say(format!(
            "If this is an import of existing history, an operator runs \
             `claimhook land SOURCE {branch}` on the server, or `claimhook sync` in the clone of a local gate."
        ))
    })
}

/// The step that goes back to the end of `claim`, if other claims follow it.
fn set_later_claims_aside(evaluation: &RefEvaluation, claim: &ClaimRange) -> Option<NextStep> {
    if evaluation.claims.last()?.range.end == claim.range.end {
        return None;
    }
    let (new, end) = (short(evaluation.update.new), short(claim.range.end));
    Some(NextStep::run(
        format!(
            "The claim at fault ends at {end}, and others follow it. Set those aside; after the \
             mended push, `git cherry-pick {end}..later-{new}` brings them back (where the claim \
             file conflicts, keep the later claim):"
        ),
        format!("git branch -f later-{new} {new} && git reset --keep {end}"),
    ))
}

/// The step that squashes the range into the index without `paths`. The working tree keeps them.
fn take_paths_out(claim: &ClaimRange, paths: &[&str]) -> NextStep {
    // Git reads a plain path as a pattern, and from the current directory.
    let quote = |path: &&str| Some(format!("':(top,literal)'{}", quote_path(path)?));
    let quoted: Option<Vec<String>> = paths.iter().map(quote).collect();
    match (&claim.range.bases[..], quoted) {
        (&[base], Some(quoted)) if quoted.len() <= MAX_PATHS => NextStep::run(
            "This undoes your commits, keeps their changes staged, and unstages what may not be \
             pushed (do not add it again):",
            format!(
                "git reset --soft {} && git reset -q -- {}",
                short(base),
                quoted.join(" ")
            ),
        ),
        ([_, _, ..], _) => NextStep::say(
            "Make the commits and the merge again, and leave those paths as the accepted branches have them.",
        ),
        _ => NextStep::say("Make the commits again without those paths."),
    }
}

/// The step that squashes the range into the index, so that no commit keeps a secret.
fn take_secrets_out(claim: &ClaimRange) -> NextStep {
    match claim.range.bases[..] {
        [base] if !claim.has(Code::ProtectedPath) => NextStep::run(
            "This undoes your commits and keeps their changes staged. Then remove the secret, \
             commit with `git commit -a`, and push again:",
            format!("git reset --soft {}", short(base)),
        ),
        _ => NextStep::say("Leave the secret out of the commits that you make again."),
    }
}

/// `path` as a word of a shell command, or `None` if it cannot be printed as it is.
fn quote_path(path: &str) -> Option<String> {
    let is_plain =
        !path.contains(|c| is_unprintable(c) || c == '\\') && path.len() < MAX_PATH_BYTES;
    shlex::try_quote(path)
        .ok()
        .filter(|_| is_plain)
        .map(String::from)
}
