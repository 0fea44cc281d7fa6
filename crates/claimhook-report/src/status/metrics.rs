//! Writes a status in Prometheus's text format, for node_exporter's textfile collector.

use std::fmt::Display;

use claimhook_core::text::one_line;

use super::Status;
use super::recent::StatusWarningKind;

/// A gauge's samples: each has its own labels, with a comma before them, and its value.
type Samples = Vec<(String, String)>;

/// The figures of `status` as Prometheus gauges.
///
/// Each sample is labelled with the repository's directory and the branch, so that one collector
/// can merge the files of several gates.
pub fn prometheus_metrics(status: &Status) -> String {
    let repository = label("repository", &status.directory.to_string_lossy());
    let common = format!("{repository},{}", label("branch", &status.branch));
    let mut text = String::new();
    let mut gauge = |name: &str, help: &str, samples: Samples| {
        text += &format!("# HELP claimhook_{name} {help}\n# TYPE claimhook_{name} gauge\n");
        for (own, value) in samples {
            text += &format!("claimhook_{name}{{{common}{own}}} {value}\n");
        }
    };
    let progress = status.progress;
    let buckets = [
        ("done", progress.done),
        ("pending", progress.pending),
        ("skipped", progress.skipped),
        ("parked", progress.parked),
    ];
    let count_of = |kind| status.warnings.iter().filter(|it| it.kind == kind).count();
    gauge(
        "items",
        "Checklist items by state. Skipped and parked work is not done.",
        labelled("state", buckets),
    );
    gauge(
        "progress_ratio",
        "Done items over all items; 0 if there are none.",
        plain([progress.done as f64 / status.total.max(1) as f64]),
    );
    gauge(
        "confirmed_items",
        "Done items that are examined, checked or approved.",
        plain([status.proof.confirmed]),
    );
    gauge(
        "proven_items",
        "Done items that are confirmed, or else tested by their author.",
        plain([status.proof.proven]),
    );
    gauge(
        "marked_items",
        "Done items by proof mark. An item can have several.",
        labelled("mark", &status.proof.by_mark),
    );
    gauge(
        "skipped_items",
        "Skipped items by cause.",
        labelled("cause", status.skips.iter().map(|it| (&it.cause, it.count))),
    );
    gauge(
        "queue_entries",
        "Open entries in the review queue, for all branches.",
        plain([status.needs_review]),
    );
    gauge(
        "dead_letters",
        "Open entries that are dead letters.",
        plain([status.dead_letters]),
    );
    gauge(
        "queue_oldest_timestamp_seconds",
        "When the oldest open entry was parked; absent if the queue is empty.",
        plain(status.oldest.iter().map(|oldest| oldest.time.as_second())),
    );
    gauge(
        "warnings",
        "Warnings of status, by kind.",
        labelled("kind", StatusWarningKind::ALL.map(|it| (it, count_of(it)))),
    );
    text
}

/// A sample with no label of its own, if `value` holds one.
fn plain(value: impl IntoIterator<Item = impl Display>) -> Samples {
    Vec::from_iter(value.into_iter().map(|it| (String::new(), it.to_string())))
}

/// A sample for each value of the label `name`.
fn labelled(name: &str, counts: impl IntoIterator<Item = (impl Display, impl Display)>) -> Samples {
    let own_label = |value: String| format!(",{}", label(name, &value));
    let counts = counts.into_iter();
    Vec::from_iter(counts.map(|(value, count)| (own_label(value.to_string()), count.to_string())))
}

/// `name="value"`, with whatever could end the value or the line escaped.
fn label(name: &str, value: &str) -> String {
    let value = one_line(value).replace('\\', "\\\\").replace('"', "\\\"");
    format!("{name}=\"{value}\"")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_value_stays_inside_its_label() {
        assert_eq!(label("cause", "a\"} 1\\\n한"), r#"cause="a\"} 1\\\\n한""#);
    }
}
