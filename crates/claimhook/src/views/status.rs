//! A status as one screen of plain text, which reads the same in a terminal and in cron's mail.

use claimhook_core::checklist::Progress;
use claimhook_core::proof::ProofMark;
use claimhook_core::text::{clip, counted, duration, one_line};
use claimhook_core::usage::dollars;
use claimhook_report::{AwaitedItem, ItemCost, ItemListing, ListedItem, ProofCounts, Status};

use super::night;
use crate::times;

/// The width of the progress bar, in characters.
const BAR_WIDTH: usize = 50;

/// How many causes of skips get a line of their own.
const MAX_CAUSES: usize = 5;

/// How many waiting items, and how many costs of items, are shown without the listing of items.
const MAX_ITEMS: usize = 5;

/// How many excuses are shown without it: those of a long night.
const MAX_EXCUSES: usize = 30;

/// How many warnings are shown outside the listing of items.
const MAX_WARNINGS: usize = 4;

/// The depth beyond which nested items are indented no further.
const MAX_INDENT: usize = 8;

/// The whole text of `status`, with its listing of items if it has one. It ends in a newline.
pub(crate) fn text(status: &Status) -> String {
    let mut paragraphs = vec![
        progress(status),
        [queue(status), recent_activity(status)].concat(),
        status.run.as_ref().map(night::summary).unwrap_or_default(),
        excused_items(status),
        skip_causes(status),
        blocked_items(status),
        waiting_items(status),
        costs(status),
        warnings(status),
        advice(status),
    ];
    if let Some(listing) = &status.listing {
        paragraphs.extend(items_by_heading(listing));
        paragraphs.push(left_out(listing));
    }
    let paragraphs: Vec<String> = paragraphs
        .iter()
        .filter(|lines| !lines.is_empty())
        .map(|lines| lines.iter().map(|line| one_line(line) + "\n").collect())
        .collect();
    paragraphs.join("\n")
}

fn progress(status: &Status) -> Vec<String> {
    if status.total == 0 {
        return vec![
            status.note.clone(),
            "0 done, 0 pending, 0 skipped, 0 parked: there is no progress to report.".to_owned(),
        ];
    }
    let Progress {
        done,
        pending,
        skipped,
        parked,
    } = status.progress;
    let mut lines = vec![
        format!(
            "{}: {}% done, {done} of {} in {}",
            status.branch,
            status.percent,
            counted(status.total, "item"),
            status.checklist
        ),
        format!("[{}]", bar(&status.progress)),
        format!(
            "{done} done (#), {pending} pending (.), {skipped} skipped (!), {parked} parked (?)"
        ),
    ];
    if done > 0 {
        lines.extend(proof(&status.proof));
    }
    lines.push(status.note.clone());
    lines
}

/// The done items in their four groups, and how many have each mark.
fn proof(counts: &ProofCounts) -> Vec<String> {
    let mut lines = vec![format!("Of those done: {}", counts.describe())];
    let earned: Vec<String> = counts
        .by_mark
        .iter()
        .filter(|&(&mark, &count)| mark != ProofMark::Unchecked && count > 0)
        .map(|(mark, count)| format!("{count} {mark}"))
        .collect();
    if !earned.is_empty() {
        lines.push(format!("  marks: {}", earned.join(", ")));
    }
    lines
}

/// Draws the counts, of which one must be above 0. Done is rounded down, and nothing unfinished is
/// rounded away.
fn bar(progress: &Progress) -> String {
    let cells = |count: usize| count * BAR_WIDTH / progress.total();
    let unfinished = [progress.pending, progress.skipped, progress.parked];
    let mut widths = unfinished.map(|count| cells(count).max(count.min(1)));
    let done = cells(progress.done).min(BAR_WIDTH.saturating_sub(widths.iter().sum()));
    // The largest unfinished part makes up for the rounding.
    let largest = (0..unfinished.len())
        .max_by_key(|&at| unfinished[at])
        .unwrap_or(0);
    widths[largest] = widths[largest] + BAR_WIDTH - done - widths.iter().sum::<usize>();
    let [pending, skipped, parked] = widths;
    [
        "#".repeat(done),
        ".".repeat(pending),
        "!".repeat(skipped),
        "?".repeat(parked),
    ]
    .concat()
}

fn queue(status: &Status) -> Vec<String> {
    let Some(oldest) = &status.oldest else {
        return vec!["Queue: empty".to_owned()];
    };
    let dead_letters = counted(status.dead_letters, "dead letter");
    vec![
        format!(
            "Queue: {} to review, {dead_letters} among them",
            status.needs_review
        ),
        format!(
            "  oldest: {}, {}",
            times::ago(oldest.time),
            clip(&oldest.subject, 70)
        ),
    ]
}

fn recent_activity(status: &Status) -> Vec<String> {
    let since = &status.since;
    let mut changes = Vec::new();
    for (name, growth) in [
        ("done", since.done),
        ("skipped", since.skipped),
        ("total", since.total),
    ] {
        if growth != 0 {
            changes.push(format!("{name} {growth:+}"));
        }
    }
    if since.queued > 0 {
        changes.push(format!("{} new in the queue", since.queued));
    }
    if since.requeues > 0 {
        changes.push(counted(since.requeues, "requeue"));
    }
    if since.percent_before != status.percent {
        changes.push(format!("was {}%", since.percent_before));
    }
    if changes.is_empty() {
        changes.push("no change".to_owned());
    }

    let mut lines = vec![format!(
        "Since {}: {}",
        times::local(since.time),
        changes.join(", ")
    )];
    if let Some(pushes) = &since.pushes {
        lines.push(format!(
            "  pushes: {} accepted, {} parked, {} rejected",
            pushes.accepted, pushes.parked, pushes.rejected
        ));
        let cost = pushes.examiner_cost_usd.map(dollars);
        lines.extend(cost.map(|cost| format!("  the examiner spent {cost} on them")));
    }
    lines
}

fn skip_causes(status: &Status) -> Vec<String> {
    let (shown, rest) = status.skips.split_at(status.skips.len().min(MAX_CAUSES));
    let widths = shown
        .iter()
        .map(|group| group.cause.to_string().chars().count());
    let Some(width) = widths.max() else {
        return Vec::new();
    };
    let mut lines = vec!["Skipped, by cause:".to_owned()];
    for group in shown {
        let example = clip(group.items.first().map_or("", String::as_str), 40);
        let mut line = format!("{:>5}  {:<width$}  \"{example}\"", group.count, group.cause);
        if group.count > 1 {
            line.push_str(&format!(" and {} more", group.count - 1));
        }
        lines.push(line);
    }
    if !rest.is_empty() {
        let count: usize = rest.iter().map(|group| group.count).sum();
        lines.push(format!(
            "{count:>5}  of {}",
            counted(rest.len(), "other cause")
        ));
    }
    lines
}

fn excused_items(status: &Status) -> Vec<String> {
    let lines = status.excused.iter().map(|it| {
        format!(
            "  \"{}\": {}",
            clip(&it.title, 50),
            clip(&it.excuse.to_string(), 200)
        )
    });
    list_under(
        "Done, with a finding that the judge excused:".to_owned(),
        lines,
        MAX_EXCUSES,
        status,
    )
}

fn blocked_items(status: &Status) -> Vec<String> {
    let reasons = Vec::from_iter(status.skips.iter().flat_map(|group| &group.reasons));
    let lines = (reasons.iter()).map(|it| format!("  \"{}\": {}", clip(&it.title, 50), it.reason));
    list_under(
        "Blocked, in the agent's words:".to_owned(),
        lines,
        MAX_ITEMS,
        status,
    )
}

fn waiting_items(status: &Status) -> Vec<String> {
    let lines = status.waiting.iter().map(|item| {
        let (title, awaited) = (clip(&item.title, 50), awaited_items(&item.waits_for_all));
        let more = if item.waits_for_more {
            ", and more"
        } else {
            ""
        };
        format!("  \"{title}\" waits for {awaited}{more}")
    });
    list_under("Waiting:".to_owned(), lines, MAX_ITEMS, status)
}

/// Each of `items`, with where it stands.
pub(super) fn awaited_items(items: &[AwaitedItem]) -> String {
    let describe = |item: &AwaitedItem| format!("\"{}\" ({})", clip(&item.title, 50), item.state);
    Vec::from_iter(items.iter().map(describe)).join(", ")
}

fn costs(status: &Status) -> Vec<String> {
    let total = &status.costs.total;
    let attempts = counted(total.attempts as usize, "attempt");
    let heading = format!("Spent on these items: {}, in {attempts}", total.describe());
    if total.attempts > 0 && total.usage == Default::default() && status.listing.is_none() {
        return vec![heading];
    }
    let line = |item: &ItemCost| {
        format!(
            "  \"{}\": {}, {}, {}",
            clip(&item.title, 50),
            item.spent.describe(),
            counted(item.spent.attempts as usize, "attempt"),
            duration(item.seconds)
        )
    };
    list_under(
        heading,
        status.costs.items.iter().map(line),
        MAX_ITEMS,
        status,
    )
}

/// `heading` and `lines`, if there are any. Only a status with the listing of items has them all.
fn list_under(
    heading: String,
    lines: impl ExactSizeIterator<Item = String>,
    most: usize,
    status: &Status,
) -> Vec<String> {
    let count = lines.len();
    let shown = if status.listing.is_some() {
        count
    } else {
        count.min(most)
    };
    let mut list = Vec::from_iter((count > 0).then_some(heading));
    list.extend(lines.take(shown));
    if shown < count {
        list.push(format!(
            "  and {} more, which `claimhook status --items` has",
            count - shown
        ));
    }
    list
}

fn warnings(status: &Status) -> Vec<String> {
    let shown = status.warnings.iter().take(MAX_WARNINGS);
    let mut lines: Vec<String> = shown
        .map(|warning| format!("Warning: {}", warning.message))
        .collect();
    if status.warnings.len() > MAX_WARNINGS {
        lines.push("`claimhook status --items` has the other warnings.".to_owned());
    }
    lines
}

fn advice(status: &Status) -> Vec<String> {
    if status.next.is_empty() {
        return Vec::from_iter((status.percent == 100).then(|| "Every item is done.".to_owned()));
    }
    let mut lines = vec!["Next:".to_owned()];
    for step in &status.next {
        let command = step.run.as_deref().unwrap_or_default();
        lines.push(format!("  {}: {command}", step.say));
    }
    lines
}

/// A paragraph for each run of items that have the same headings.
fn items_by_heading(listing: &ItemListing) -> impl Iterator<Item = Vec<String>> {
    let sections = listing.items.chunk_by(|a, b| a.headings == b.headings);
    sections.map(|items| {
        let heading = format!(" line  {}", items[0].headings.join(" > "));
        trim_ends(std::iter::once(heading).chain(items.iter().map(item_line)))
    })
}

fn item_line(item: &ListedItem) -> String {
    let indent = "  ".repeat(item.depth.min(MAX_INDENT));
    let mut line = format!(
        "{:>5}  {:<7}  {indent}{}",
        item.line, item.state, item.title
    );
    let marks: Vec<String> = item.proof.iter().map(ToString::to_string).collect();
    let notes = [
        (!marks.is_empty()).then(|| marks.join(", ")),
        item.manual.then(|| "manual".to_owned()),
        item.cause.as_ref().map(ToString::to_string),
        item.entries.last().cloned(),
    ];
    for note in notes.into_iter().flatten() {
        line.push_str(&format!("  ({note})"));
    }
    line
}

/// The boxes that are not items, and all the warnings about the checklist's lines.
fn left_out(listing: &ItemListing) -> Vec<String> {
    let heading = if listing.left_out.is_empty() {
        "No box was left out."
    } else {
        " line  Left out"
    };
    let boxes = listing
        .left_out
        .iter()
        .map(|left| format!("{:>5}  {:<15}  {}", left.line, left.why, left.text));
    let warnings = listing
        .warnings
        .iter()
        .map(|warning| format!("Warning: {warning}"));
    trim_ends(
        std::iter::once(heading.to_owned())
            .chain(boxes)
            .chain(warnings),
    )
}

/// Drops the padding that an empty last column leaves.
fn trim_ends(lines: impl Iterator<Item = String>) -> Vec<String> {
    lines.map(|line| line.trim_end().to_owned()).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_bar_shows_every_unfinished_bucket_and_never_more_done_than_there_is() {
        let sizes = [0, 1, 2, 49, 997];
        for n in 1..sizes.len().pow(4) {
            let [done, pending, skipped, parked] = [1, 5, 25, 125].map(|unit| sizes[n / unit % 5]);
            let progress = Progress {
                done,
                pending,
                skipped,
                parked,
            };
            let bar = bar(&progress);
            assert_eq!(bar.len(), BAR_WIDTH, "{progress:?}");
            assert!(
                bar.matches('#').count() * progress.total() <= done * BAR_WIDTH,
                "{progress:?}"
            );
            assert_eq!(
                ['.', '!', '?'].map(|cell| bar.contains(cell)),
                [pending > 0, skipped > 0, parked > 0]
            );
        }
    }
}
