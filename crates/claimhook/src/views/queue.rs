//! The queue and its entries, what an operator's action made of them, and the audit trail.

use claimhook_client::requeue::RequeueOutcome;
use claimhook_core::policy::PolicyChange;
use claimhook_core::text::{clip, counted};
use claimhook_gate::ledger::LogEntry;
use claimhook_gate::queue::{self, QueueEntry};
use claimhook_gate::review::{
    EntryDetails, LandingMethod, LandingPreview, Patch, ReviewOutcome, ReviewResult,
};
use claimhook_gate::verdict_text;
use claimhook_git::{branch_name, short};

use crate::terminal::{print_line, print_quoted};
use crate::times;

/// Prints a few lines for each of `entries`, or that the queue is empty.
pub(crate) fn print_entries(entries: &[QueueEntry]) {
    if entries.is_empty() {
        print_line("The queue is empty.");
    }
    for entry in entries {
        let decision = &entry.decision;
        print_line(format_args!(
            "{}  {}  {}",
            entry.name,
            times::ago(entry.time),
            decision.pusher
        ));
        print_line(format_args!("    {}", queue::subject(decision)));
        let mut tasks = decision
            .claims
            .iter()
            .filter_map(|claim| claim.task.as_ref());
        if let Some(other) = tasks.find(|&task| Some(task) != decision.task.as_ref()) {
            print_line(format_args!(
                "    It also carries other tasks, such as {}.",
                clip(other, 100)
            ));
        }
        if let Some(finding) = decision.findings.first() {
            print_line(format_args!("    {}", clip(finding.headline(), 160)));
        }
    }
}

/// Prints an entry's findings, and each of its claims with its diff.
pub(crate) fn print_details(details: &EntryDetails, with_generated: bool) {
    let (entry, decision) = (&details.entry, &details.entry.decision);
    let ago = times::ago(entry.time);
    print_line(&entry.name);
    print_line(queue::subject(decision));
    print_line(format_args!(
        "Pushed by {} to {}, as commit {}.",
        decision.pusher, decision.reference, decision.new
    ));
    match &decision.closed {
        Some(closing) => {
            let reason = closing.reason.as_deref().unwrap_or_default();
            print_line(format_args!("Closed {ago} by {}. {reason}", closing.by));
        }
        None => print_line(format_args!("Parked {ago}.")),
    }
    for rejected in &details.carries_rejected {
        print_line(format_args!(
            "It carries the work that was rejected as {rejected}."
        ));
    }
    anstream::print!("\n{}", verdict_text::findings(&decision.findings, ""));
    anstream::print!("{}", verdict_text::advice(&decision.advice, ""));
    anstream::print!("{}", verdict_text::excuses(decision, ""));
    if decision.withheld {
        anstream::println!(
            "\nIts content hit a protected path or a limit, and was not stored. \
             It can be rejected or requeued, but not approved."
        );
    }
    for work in &details.work {
        print_section(
            "Claim",
            work.claim.as_deref().unwrap_or("(none that can be shown)"),
        );
        print_patch("Diff", &work.diff, with_generated);
    }
    if let Some(landing) = &details.landing {
        print_landing(landing, branch_name(&decision.reference), with_generated);
    }
}

/// Prints what `approve` would do to `branch`.
fn print_landing(landing: &LandingPreview, branch: &str, with_generated: bool) {
    anstream::println!();
    if let Some(error) = &landing.error {
        print_line(format_args!("It cannot be approved as it is: {error}"));
        landing.fix.iter().for_each(print_line);
    }
    match landing.method {
        Some(LandingMethod::Merge) => print_line(format_args!(
            "{branch} has moved, so approve would merge it."
        )),
        Some(LandingMethod::Replay) => print_line(format_args!(
            "It builds on commits that were removed since, so approve would make its change again on {branch}, without them."
        )),
        Some(LandingMethod::AlreadyLanded) => print_line(format_args!(
            "{branch} has it already, so approve would only close it."
        )),
        Some(LandingMethod::AsPushed) | None => {}
    }
    if !landing.new_findings.is_empty() {
        print_line("These findings are new since it was parked, and stop approve:");
        anstream::print!("{}", verdict_text::findings(&landing.new_findings, "  "));
    }
    if let Some(diff) = landing.diff.as_ref().filter(|diff| !diff.text.is_empty()) {
        print_patch("All that approve would land", diff, with_generated);
    }
}

/// Prints `patch` under `title`. Generated files come last, and are only named unless `with_generated`.
pub(super) fn print_patch(title: &str, patch: &Patch, with_generated: bool) {
    let (rest, generated) = patch.parts();
    print_section(title, &rest);
    for (path, text) in generated {
        if with_generated {
            print_quoted(&text);
        } else {
            print_line(format_args!(
                "{path} is generated. --generated shows its lines."
            ));
        }
    }
}

/// Prints a pusher's `text` under `title`.
fn print_section(title: &str, text: &str) {
    anstream::println!("\n{title}:");
    print_quoted(text);
}

/// Prints what became of one entry.
pub(crate) fn print_outcome(outcome: &ReviewOutcome) {
    let entry = &outcome.entry;
    match &outcome.result {
        ReviewResult::Landed { reference, new, .. } => {
            print_line(format_args!(
                "Landed {entry}: {} is now {}.",
                branch_name(reference),
                short(*new)
            ));
        }
        ReviewResult::Rejected { closed_as, .. } => {
            print_line(format_args!(
                "Rejected {entry}. It stays for 90 days as {closed_as}."
            ));
        }
        ReviewResult::SentBack { .. } => print_line(format_args!(
            "Sent back {entry}. If it is for an item, the next `claimhook run` goes on from these files."
        )),
        ReviewResult::StillHasFindings { findings, .. } => {
            print_line(format_args!("Still open: {entry}"));
            anstream::print!("{}", verdict_text::findings(findings, "  "));
        }
        ReviewResult::CannotLand { error, fix } => {
            print_line(format_args!("Still open: {error}"));
            (fix.iter()).for_each(|fix| print_line(format_args!("  fix: {fix}")));
        }
    }
}

/// Prints a summary, and then a line for each item and each dead letter.
pub(crate) fn print_requeue(outcome: &RequeueOutcome) {
    print_line(requeue_summary(outcome));
    for item in &outcome.selection.items {
        let title = clip(&item.title, 100);
        print_line(format_args!(
            "  line {}: {title} ({})",
            item.line, item.cause
        ));
    }
    for dead_letter in &outcome.selection.dead_letters {
        let subject = queue::subject(&dead_letter.decision);
        print_line(format_args!("  {}: {subject}", dead_letter.name));
    }
}

fn requeue_summary(outcome: &RequeueOutcome) -> String {
    if let Some(explanation) = &outcome.selection.why_nothing {
        return format!("Nothing to requeue. {explanation}");
    }
    let counts = [
        (outcome.selection.items.len(), "item"),
        (outcome.selection.dead_letters.len(), "dead letter"),
    ];
    let counts: Vec<String> = counts
        .into_iter()
        .filter(|&(count, _)| count > 0)
        .map(|(count, noun)| counted(count, noun))
        .collect();
    let what = counts.join(" and ");
    match outcome.commit {
        _ if outcome.dry_run => format!("Would requeue {what}. Nothing was changed."),
        Some(commit) => format!(
            "Requeued {what}: {} is now {}.",
            outcome.branch,
            short(commit)
        ),
        None => format!("Requeued {what}. The checklist needed no change."),
    }
}

/// Prints `entries`, or that there are none, and then the `later_changes` to the policy.
pub(crate) fn print_log(entries: &[LogEntry], later_changes: &[PolicyChange]) {
    let print_change = |change: &PolicyChange| {
        print_line(format!(
            "{}  policy changed   {}",
            times::local(change.time),
            change.keys.join(", ")
        ));
    };
    if entries.is_empty() {
        print_line("Nothing is logged that matches.");
    }
    for entry in entries {
        entry.policy_changes.iter().for_each(print_change);
        print_line(log_columns(entry).join("  "));
    }
    later_changes.iter().for_each(print_change);
}

fn log_columns(entry: &LogEntry) -> Vec<String> {
    let (event, decision) = (entry.event, &entry.decision);
    let (what, who) = match &decision.closed {
        Some(closing) => (format!("{event} {}", closing.how), &closing.by),
        None => (format!("{event} {}", decision.verdict), &decision.pusher),
    };
    let mut columns = vec![
        times::local(entry.time),
        format!("{what:<16} {who}"),
        branch_name(&decision.reference).to_owned(),
        claimhook_git::short(decision.new),
    ];
    columns.extend((decision.task.iter()).map(|task| format!("task {}", clip(task, 60))));
    columns.extend(decision.codes().iter().map(ToString::to_string));
    columns.extend((decision.advice_codes().iter()).map(|code| format!("advice: {code}")));
    columns.extend((decision.excused.iter()).map(|it| format!("excused: {}", it.code)));
    columns.dedup();
    columns.extend((decision.strike > 0).then(|| format!("strike {}", decision.strike)));
    columns.extend(decision.dead_letter.then(|| "dead letter".to_owned()));
    columns.extend(decision.operator.then(|| "operator".to_owned()));
    columns.extend(decision.person.then(|| "person".to_owned()));
    columns.extend((decision.observed).map(|verdict| format!("observed: would be {verdict}")));
    let reason = decision.closed.as_ref().and_then(|it| it.reason.as_ref());
    columns.extend(reason.map(|reason| format!("reason: {reason}")));
    columns
}
