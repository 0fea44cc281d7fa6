//! One item's story: where it stands, its attempts, the gate's findings, and its diff.

use claimhook_core::attempt::{AttemptRecord, AttemptResult};
use claimhook_core::bookkeeping::SkipCause;
use claimhook_core::checklist::ItemState;
use claimhook_core::objection::Objection;
use claimhook_core::text::{counted, duration};
use claimhook_gate::verdict_text;
use claimhook_report::{DeclinedPush, DiffSource, ItemStory, MarkerChange};

use super::queue::print_patch;
use super::status::awaited_items;
use crate::terminal::{print_line, print_quoted};
use crate::times;

/// Prints the whole of `story`.
pub(crate) fn print(story: &ItemStory, with_generated: bool) {
    print_standing(story);
    for excuse in &story.excused {
        print_line(format_args!("The judge excused {excuse}"));
    }
    // A long outage is the same attempt again and again.
    let is_same_outage = |a: &AttemptRecord, b: &AttemptRecord| {
        [a.result, b.result] == [AttemptResult::Outage; 2] && a.summary == b.summary
    };
    for alike in story.attempts.chunk_by(is_same_outage) {
        print_attempt(&alike[alike.len() - 1], alike.len());
    }
    story.objections.iter().for_each(print_objection);
    // An attempt's record has the findings that gave it a strike.
    let has_findings =
        (story.attempts.iter()).any(|it| matches!(it.cause, Some(SkipCause::Finding(_))));
    for push in &story.pushes {
        if push.entry.is_some() || !has_findings {
            print_push(push);
        }
    }
    story.history.iter().for_each(print_marker_change);
    if let Some(log) = &story.log {
        anstream::println!();
        print_line(format_args!("The last attempt's whole log: {log}"));
    }
    if let Some(diff) = &story.diff {
        let whose = match diff.source {
            DiffSource::Accepted => "The accepted work",
            DiffSource::Queued => "The work in the queue",
            DiffSource::Attempt if story.is_diff_of_last_attempt() => "The last attempt's files",
            DiffSource::Attempt => "An earlier attempt's files",
        };
        let title = format!("{whose} ({:.12})", diff.commit);
        print_patch(&title, &diff.patch, with_generated);
    }
}

fn print_standing(story: &ItemStory) {
    print_line(format_args!("Line {}: {}", story.line, story.title));
    if !story.headings.is_empty() {
        print_line(format_args!("Under: {}", story.headings.join(" > ")));
    }
    let marks: Vec<String> = story.proof.iter().map(ToString::to_string).collect();
    let notes = [
        story.cause.as_ref().map(|cause| format!(", for {cause}")),
        story.reason.as_ref().map(|reason| format!(": {reason}")),
        (!marks.is_empty()).then(|| format!("; proof: {}", marks.join(", "))),
        (story.waits_for.as_ref())
            .map(|_| format!(", and waits for {}", awaited_items(&story.waits_for_all))),
    ];
    let notes: String = notes.into_iter().flatten().collect();
    print_line(format_args!("State: {}{notes}", story.state));
    if story.attempts.is_empty() {
        print_line("No runner's attempt at it is recorded here.");
    } else if story.spent.attempts > 0 {
        let attempts = counted(story.spent.attempts as usize, "attempt");
        print_line(format_args!(
            "Spent: {}, in {attempts}",
            story.spent.describe()
        ));
    }
}

/// Prints `attempt`, which is the last of `count` that ended alike.
fn print_attempt(attempt: &AttemptRecord, count: usize) {
    let agent = if attempt.escalated {
        " (--escalate)"
    } else {
        ""
    };
    anstream::println!();
    print_line(format_args!(
        "Attempt {}{agent}, {}, {}, {}",
        attempt.number,
        times::local(attempt.started),
        duration(attempt.seconds),
        attempt.usage
    ));
    let result = match (&attempt.cause, attempt.result) {
        (Some(cause), _) => format!("strike for {cause}"),
        (_, AttemptResult::Started) => "under way when last heard of".to_owned(),
        (_, AttemptResult::Finished) => "finished, and not landed".to_owned(),
        (_, AttemptResult::Objection) => "no strike".to_owned(),
        (_, AttemptResult::CutShort) => "cut short, at no strike".to_owned(),
        (_, AttemptResult::Outage) if count > 1 => format!("no strike, {count} times"),
        (_, AttemptResult::Outage) => "no strike".to_owned(),
        (_, result) => result.to_string(),
    };
    match attempt.summary.as_str() {
        "" => print_line(format_args!("  {result}")),
        summary => print_line(format_args!("  {result}: {summary}")),
    }
    let detail_title = match attempt.cause {
        Some(SkipCause::Finding(_)) => "The findings",
        _ => "The end of the output",
    };
    for (title, text) in [
        ("The agent's last words", &attempt.last_words),
        (detail_title, &attempt.detail),
    ] {
        if !text.is_empty() {
            anstream::println!("  {title}:");
            print_quoted(text);
        }
    }
}

fn print_objection(objection: &Objection) {
    anstream::println!();
    print_line(format_args!("The examiner objected: {}", objection.reason));
    match objection.quote.as_str() {
        "" => print_line("  Its test passed before the change."),
        quote => print_line(format_args!("  The item says: \"{quote}\"")),
    }
    for (path, text) in &objection.files {
        print_line(format_args!("  {path}:"));
        print_quoted(text);
    }
    anstream::println!("  Its failure:");
    print_quoted(&objection.failure);
    anstream::println!("  What came of it: {}.", objection.outcome);
}

fn print_push(push: &DeclinedPush) {
    let entry = (push.entry.as_ref()).map_or_else(String::new, |entry| format!(" as {entry}"));
    anstream::println!();
    print_line(format_args!(
        "A push by {}, {}: {}{entry}",
        push.pusher,
        times::local(push.time),
        push.verdict
    ));
    anstream::print!("{}", verdict_text::findings(&push.findings, "  "));
    if let Some(closing) = &push.closed {
        print_line(format_args!(
            "  It was closed as {} by {}.",
            closing.how, closing.by
        ));
        print_quoted(closing.reason.as_deref().unwrap_or_default());
    }
}

fn print_marker_change(change: &MarkerChange) {
    let what = match change.state {
        ItemState::Done => "Ticked",
        ItemState::Skipped => "Skipped",
        ItemState::Pending => "Made pending again",
    };
    let time = times::local(change.time);
    anstream::println!("\n{what}, {time}, in {:.12}:", change.commit);
    let lines = change.message.lines();
    let prose = lines.filter(|line| !line.is_empty() && !line.starts_with("Claimhook-"));
    prose.for_each(print_quoted);
}
