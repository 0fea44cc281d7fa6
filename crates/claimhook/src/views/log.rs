//! The audit trail, one line for each entry.

use claimhook_core::text::clip;
use claimhook_gate::ledger::LogEntry;
use claimhook_git::branch_name;

use crate::terminal::print_line;
use crate::times;

/// Prints `entries`, or that there are none.
pub fn print_log(entries: &[LogEntry]) {
    if entries.is_empty() {
        print_line("Nothing is logged that matches.");
    }
    for entry in entries {
        print_line(columns(entry).join("  "));
    }
}

fn columns(entry: &LogEntry) -> Vec<String> {
    let LogEntry {
        time,
        event,
        decision,
        ..
    } = entry;
    let (what, who) = match &decision.closed {
        Some(closing) => (format!("{event} {}", closing.how), &closing.by),
        None => (format!("{event} {}", decision.verdict), &decision.pusher),
    };
    let mut columns = vec![
        times::local(*time),
        format!("{what:<16} {who}"),
        branch_name(&decision.reference).to_owned(),
        claimhook_git::short(decision.new),
    ];
    let reason = decision
        .closed
        .as_ref()
        .and_then(|closing| closing.reason.as_ref());
    columns.extend(
        decision
            .task
            .as_ref()
            .map(|task| format!("task {}", clip(task, 60))),
    );
    columns.extend(decision.codes().iter().map(ToString::to_string));
    columns.extend((decision.advice_codes().iter()).map(|code| format!("advice: {code}")));
    columns.extend((decision.strike > 0).then(|| format!("strike {}", decision.strike)));
    columns.extend(decision.dead_letter.then(|| "dead letter".to_owned()));
    columns.extend(decision.operator.then(|| "operator".to_owned()));
    columns.extend(decision.person.then(|| "person".to_owned()));
    columns.extend(
        decision
            .observed
            .map(|verdict| format!("observed: would be {verdict}")),
    );
    columns.extend(reason.map(|reason| format!("reason: {reason}")));
    columns
}
