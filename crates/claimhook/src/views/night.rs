//! How a night stands, and the lines of its feed. The caller escapes what these return.

use claimhook_core::text::{clip, counted, duration};
use claimhook_report::night::{FeedLine, NightState, NightSummary};

use crate::terminal::print_line;
use crate::times;

/// How many lines of the reason for a night's end are shown.
const MAX_REASON_LINES: usize = 12;

/// The night's state and cost, why it ended, and what its jobs are doing.
pub(crate) fn summary(night: &NightSummary) -> Vec<String> {
    let state = match night.state {
        NightState::Running => "running for",
        NightState::Finished => "finished after",
        NightState::Died => "died after",
        NightState::Stopped => "stopped after",
    };
    let mut headline = format!(
        "Night of {}: {state} {}, {}",
        times::local(night.started),
        duration(night.seconds),
        counted(night.spent.attempts as usize, "attempt")
    );
    if night.spent.attempts > 0 {
        headline += &format!(", {}", night.spent.describe());
    }
    let mut lines = vec![headline];
    if night.time_spent.total() >= 1.0 {
        lines.push(format!("  time: {}", night.time_spent));
    }
    let reason = night.reason.iter().flat_map(|reason| reason.lines());
    let prefixes = std::iter::once("reason:").chain(std::iter::repeat("  |"));
    let reason = prefixes.zip(reason.take(MAX_REASON_LINES));
    lines.extend(reason.map(|(prefix, line)| format!("  {prefix} {line}")));
    lines.extend(jobs(night));
    lines.extend(night.fix.iter().map(|fix| format!("  fix: {fix}")));
    lines
}

/// Prints the [`summary`] of `night`.
pub(crate) fn print_summary(night: &NightSummary) {
    summary(night).iter().for_each(print_line);
}

/// A line for each job: what it is doing, or what it was doing when the night died.
pub(crate) fn jobs(night: &NightSummary) -> Vec<String> {
    let lines = (1..).zip(&night.jobs).map(|(number, job)| {
        let mut line = format!("  job {number}: {}", job.doing);
        if let Some(title) = job.item.as_deref().map(|title| clip(title, 60))
            && !job.doing.contains(&*title)
        {
            line += &format!(", for \"{title}\"");
        }
        format!("{line} (since {})", times::ago(job.since))
    });
    lines.collect()
}

/// One line of the feed. An agent's is set off, so that it cannot pass for the runner's.
pub(crate) fn feed_line(line: &FeedLine) -> String {
    let source = if line.from_agent { "  | " } else { "" };
    let text = line.text.replace('\t', "    ");
    format!(
        "{} {}{source}{text}",
        times::local(line.time),
        job_prefix(line.job)
    )
}

/// How a line starts that is about the job with this `number`.
pub(crate) fn job_prefix(number: Option<usize>) -> String {
    number.map_or_else(String::new, |number| format!("[{number}] "))
}
