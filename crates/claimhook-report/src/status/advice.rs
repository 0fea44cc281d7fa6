//! Chooses the commands that a status suggests next.

use claimhook_core::bookkeeping::SkipCause;
use claimhook_core::decision::NextStep;
use claimhook_core::finding::Code;
use claimhook_core::text::shell_word;
use claimhook_gate::queue;

use crate::branch::{BranchState, ProgressBucket, item_names};

/// What to do about the queue, the skipped items and the pending ones, in that order, and then
/// where to read more.
///
/// `named_branch` is the branch that a requeue must be told of, if it is not the default one.
/// `is_running` says whether a night is under way in this clone.
pub(super) fn next_steps(
    state: &BranchState,
    named_branch: Option<&str>,
    is_running: bool,
) -> Vec<NextStep> {
    let steps = [
        retry_unjudged(state),
        review_oldest(state),
        requeue_skipped(state, named_branch),
        if is_running {
            Some(NextStep::run("Follow the night", "claimhook watch"))
        } else {
            work_on_pending(state, named_branch)
        },
        show_skipped(state).filter(|_| named_branch.is_none()),
    ];
    steps.into_iter().flatten().collect()
}

fn retry_unjudged(state: &BranchState) -> Option<NextStep> {
    let has = |code| state.queue.iter().any(|entry| entry.decision.has(code));
    let absent = [
        (Code::JudgeUnavailable, "judge"),
        (Code::ExaminerUnavailable, "examiner"),
    ];
    let absent = absent.into_iter().find(|(code, _)| has(*code));
    let place = if is_clone(state) {
        ", as an operator"
    } else {
        ""
    };
    absent.map(|(_, who)| {
        NextStep::run(
            format!("Once the {who} answers again{place}"),
            "claimhook review retry --all",
        )
    })
}

fn review_oldest(state: &BranchState) -> Option<NextStep> {
    let entry = state.queue.first()?;
    let name = entry.name.strip_prefix(queue::OPEN).unwrap_or(&entry.name);
    Some(NextStep::run(
        "Look at the oldest entry",
        format!("claimhook review show {}", shell_word(name)),
    ))
}

fn show_skipped(state: &BranchState) -> Option<NextStep> {
    let groups = state.skipped_by_cause();
    let (_, items) = groups
        .iter()
        .find(|(cause, _)| **cause != SkipCause::Unknown)?;
    let line = items.first()?.line;
    // A number that is also a label, or an entry's commit, would name something else.
    let named = item_names::find_one(state, &line.to_string()).ok()?;
    (state.item(named).line == line)
        .then(|| NextStep::run("See why an item failed", format!("claimhook show {line}")))
}

fn requeue_skipped(state: &BranchState, named_branch: Option<&str>) -> Option<NextStep> {
    let groups = state.skipped_by_cause();
    if groups.is_empty() {
        return None;
    }
    let mut flags = "--reason 'what you changed'".to_owned();
    if let Some(branch) = named_branch {
        flags.push_str(&format!(" --branch {}", shell_word(branch)));
    }
    let mut causes = groups.into_iter().map(|(cause, _)| cause);
    Some(match causes.find(|&cause| *cause != SkipCause::Unknown) {
        Some(cause) => NextStep::run(
            "Mend the commonest cause, then",
            format!(
                "claimhook requeue --cause {} {flags}",
                shell_word(&cause.to_string())
            ),
        ),
        None => NextStep::run(
            "Try the skipped items again",
            format!("claimhook requeue {flags}"),
        ),
    })
}

fn work_on_pending(state: &BranchState, named_branch: Option<&str>) -> Option<NextStep> {
    let parked_lines: Vec<usize> = state
        .items()
        .filter(|(_, status)| status.bucket == ProgressBucket::Parked)
        .map(|(item, _)| item.line)
        .collect();
    let next_for_agent = state
        .checklist
        .next_pending(|item| parked_lines.binary_search(&item.line).is_ok());
    if next_for_agent.is_some() {
        let place = match named_branch {
            Some(branch) => &format!(", in a clone that has {branch} checked out"),
            None if is_clone(state) => "",
            None => ", in a clone",
        };
        return Some(NextStep::run(
            format!("Work on the pending items{place}"),
            "claimhook run --agent NAME",
        ));
    }
    let waits_for_person = state
        .items()
        .any(|(item, status)| status.bucket == ProgressBucket::Pending && item.manual);
    waits_for_person.then(|| {
        NextStep::run(
            "Some pending items are marked for a person",
            "claimhook status --items",
        )
    })
}

fn is_clone(state: &BranchState) -> bool {
    state.repo.work_tree().is_some()
}
