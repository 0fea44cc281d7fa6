//! Refuses work on a task that has run out of strikes, until an operator opens it again.

use std::collections::HashSet;

use claimhook_core::checklist::{Item, ItemState};
use claimhook_core::error::Result;
use claimhook_core::finding::{Code, Finding};
use claimhook_core::policy::Policy;
use claimhook_core::strikes::keys_of_item;
use claimhook_core::text::clip;

use super::context::EvaluationContext;
use super::outcome::RefEvaluation;
use crate::ledger::strikes::{self, TaskStrikes};
use crate::ledger::{Ledger, rejections};
use crate::queue::{self, QueueEntry};

/// How many items with a dead letter get a finding of their own.
const MAX_HELD_ITEMS: usize = 10;

/// The finding for a push of `task`, which waits as the dead letter `name`.
fn dead_letter_finding(task: Option<&str>, name: &str) -> Finding {
    match task {
        Some(task) => Finding::new(
            Code::DeadLetter,
            format!("task {task} ran out of strikes, and waits as {name}"),
            "Stop working on this task and go on to another. An operator will approve, reject or requeue it.",
        ),
        None => Finding::new(
            Code::DeadLetter,
            format!("pushes with no readable claim ran out of strikes, and one waits as {name}"),
            "Push with a valid claim: that is not held up.",
        ),
    }
}

/// The finding for a push that reopens `item`, or ticks it through its sub-items, while it waits as
/// the dead letter `name`.
fn held_item_finding(item: &Item, name: &str, checklist: &str) -> Finding {
    let title = clip(&item.title, 100);
    let (verb, fix) = match item.state {
        ItemState::Pending => ("ticks", "Leave its box empty, and go on to another item."),
        _ => (
            "brings back",
            "Leave it marked [!], and go on to another item.",
        ),
    };
    let message = format!("only an operator {verb} \"{title}\", which waits as {name}");
    Finding::new(Code::DeadLetter, message, fix).at(checklist)
}

/// Adds `DEAD_LETTER` where it applies, and notes each task's earlier strikes and rejection.
///
/// It may be called again as the ledger moves on. With no ledger it does nothing.
pub(crate) fn check_dead_letters(
    context: &EvaluationContext<'_>,
    evaluation: &mut RefEvaluation,
    pusher: &str,
) -> Result {
    let Some(ledger) = context.ledger else {
        return Ok(());
    };
    for claim in &mut evaluation.claims {
        claim.findings.retain(|it| it.code != Code::DeadLetter);
        claim.forget_items_if_rejected_wholesale();
        let keys = &claim.record.keys;
        let task = strikes::of_task(ledger, Some(pusher), keys)?;
        claim.record.earlier_strikes = u32::try_from(task.strikes.len()).unwrap_or(u32::MAX);
        claim.rejection_reason = rejections::reason(ledger, keys)?;
        if let Some(name) = open_dead_letter(context, &task, keys)? {
            let task = claim.record.task.as_deref();
            claim.findings.push(dead_letter_finding(task, name));
        }
    }
    check_held_items(context, evaluation, None)
}

/// Adds `DEAD_LETTER` for the tasks and items that `dead_letters` hold up, where there is no ledger.
pub(crate) fn check_listed_dead_letters(
    policy: &Policy,
    dead_letters: &[QueueEntry],
    evaluation: &mut RefEvaluation,
) {
    for claim in &mut evaluation.claims {
        for entry in dead_letters {
            if let Some(item) = entry.decision.first_ticked(&claim.free_ticks) {
                let finding = held_item_finding(item, &entry.name, &policy.checklist);
                claim.findings.push(finding);
            }
        }
        let is_own = |key| claim.record.keys.contains(key);
        let mut entries = dead_letters.iter();
        if let Some(task) = &claim.record.task
            && let Some(entry) = entries.find(|it| it.decision.task_keys().iter().any(is_own))
        {
            let finding = dead_letter_finding(Some(task), &entry.name);
            claim.findings.push(finding);
        }
    }
}

/// Adds `DEAD_LETTER` for the items that are reopened or ticked for free while they wait as one.
///
/// The entry that is `landing` does not hold up its own items.
pub(crate) fn check_held_items(
    context: &EvaluationContext<'_>,
    evaluation: &mut RefEvaluation,
    landing: Option<&str>,
) -> Result {
    let Some(ledger) = context.ledger else {
        return Ok(());
    };
    for claim in &mut evaluation.claims {
        let items: Vec<&Item> = claim.reopened.iter().chain(&claim.free_ticks).collect();
        let mut findings = Vec::new();
        find_held_items(context, ledger, &items, landing, &mut findings)?;
        claim.findings.extend(findings);
    }
    Ok(())
}

/// Adds a finding for each of the first `items` that has a dead letter of any pusher.
///
/// It asks about all at once and then about each half, so that items with none cost little.
fn find_held_items(
    context: &EvaluationContext<'_>,
    ledger: &Ledger,
    items: &[&Item],
    landing: Option<&str>,
    findings: &mut Vec<Finding>,
) -> Result {
    if items.is_empty() || findings.len() >= MAX_HELD_ITEMS {
        return Ok(());
    }
    let keys: Vec<String> = items.iter().copied().flat_map(keys_of_item).collect();
    let mut task = strikes::of_task(ledger, None, &keys)?;
    let is_other = |name: &String| Some(name.as_str()) != landing;
    task.dead_letters.retain(is_other);
    task.possible_dead_letters.retain(is_other);
    let Some(name) = open_dead_letter(context, &task, &keys)? else {
        return Ok(());
    };
    if let [item] = items {
        findings.push(held_item_finding(item, name, &context.policy.checklist));
        return Ok(());
    }
    let (first, second) = items.split_at(items.len() / 2);
    find_held_items(context, ledger, first, landing, findings)?;
    find_held_items(context, ledger, second, landing, findings)
}

/// The name of an open dead letter that holds up `task`, which has `keys`.
fn open_dead_letter<'a>(
    context: &EvaluationContext<'_>,
    task: &'a TaskStrikes,
    keys: &[String],
) -> Result<Option<&'a str>> {
    if let Some(name) = queue::first_open(context.repo, &task.dead_letters)? {
        return Ok(Some(name));
    }
    for name in &task.possible_dead_letters {
        if let Some(entry) = queue::read_entry(context.repo, name)? {
            let held: HashSet<&String> = entry.decision.task_keys().iter().collect();
            if keys.iter().any(|key| held.contains(key)) {
                return Ok(Some(name));
            }
        }
    }
    Ok(None)
}
