//! The queue, one entry of it, and what an operator's action made of an entry.

use claimhook_core::text::clip;
use claimhook_gate::queue::{self, QueueEntry};
use claimhook_gate::review::{
    EntryDetails, LandingMethod, LandingPreview, ReviewOutcome, ReviewResult,
};
use claimhook_gate::verdict_text;
use claimhook_git::{branch_name, short};

use crate::terminal::{print_line, print_quoted};
use crate::times;

/// Prints a few lines for each of `entries`, or that the queue is empty.
pub fn print_entries(entries: &[QueueEntry]) {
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
pub fn print_details(details: &EntryDetails) {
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
        print_section("Diff", &work.diff);
    }
    if let Some(landing) = &details.landing {
        print_landing(landing, branch_name(&decision.reference));
    }
}

/// Prints what `approve` would do to `branch`.
fn print_landing(landing: &LandingPreview, branch: &str) {
    anstream::println!();
    if let Some(error) = &landing.error {
        print_line(format_args!("It cannot be approved as it is: {error}"));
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
        _ => {}
    }
    if !landing.new_findings.is_empty() {
        print_line("These findings are new since it was parked, and stop approve:");
        anstream::print!("{}", verdict_text::findings(&landing.new_findings, "  "));
    }
    if let Some(diff) = landing.diff.as_deref().filter(|diff| !diff.is_empty()) {
        print_section("All that approve would land", diff);
    }
}

/// Prints a pusher's `text` under `title`.
fn print_section(title: &str, text: &str) {
    anstream::println!("\n{title}:");
    print_quoted(text);
}

/// Prints what became of one entry.
pub fn print_outcome(outcome: &ReviewOutcome) {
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
        ReviewResult::StillHasFindings { findings, .. } => {
            print_line(format_args!("Still open: {entry}"));
            anstream::print!("{}", verdict_text::findings(findings, "  "));
        }
        ReviewResult::CannotLand { error, .. } => print_line(format_args!("Still open: {error}")),
    }
}
