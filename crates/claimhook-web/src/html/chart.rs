//! Lays out the chart of the history, a stack of areas with a mark for each requeue.
//!
//! Each change takes one step across, since on a time axis a busy night would be a sliver.

use claimhook_core::checklist::Progress;
use claimhook_report::{PastRequeue, ProgressBucket, TimelinePoint};
use jiff::Timestamp;
use serde::Serialize;

/// How many steps are drawn at most. More than a screen has pixels would add only bytes.
const MAX_STEPS: usize = 2000;

/// How much of the width a requeue's label may take on a phone, in percent.
const LABEL_WIDTH: f64 = 30.0;

/// How many rows there are for the labels of requeues.
const LABEL_ROWS: usize = 3;

/// Where everything in the chart goes.
///
/// Paths count steps across and items up. All other places are in percent of the plot.
#[derive(Serialize)]
pub struct Chart {
    /// The number of steps.
    width: usize,
    /// The largest number of items.
    height: usize,
    /// The tallest first, so that each is painted over the one before.
    areas: Vec<ChartArea>,
    /// The horizontal lines: the number of items of each, and its place from the bottom.
    levels: Vec<(usize, f64)>,
    /// The times on the horizontal axis, each with its place from the left.
    times: Vec<(Timestamp, f64)>,
    /// One for each requeue, in the same order.
    marks: Vec<RequeueMark>,
    /// How many rows the labels of the marks take.
    label_rows: usize,
}

/// The outline of one bucket together with all the buckets below it.
#[derive(Serialize)]
struct ChartArea {
    bucket: ProgressBucket,
    /// SVG path data.
    path: String,
}

/// A vertical line at a requeue.
#[derive(Serialize)]
struct RequeueMark {
    left: f64,
    /// The row of its label; `None` if the others leave no room.
    row: Option<usize>,
}

impl Chart {
    /// Lays out `points` and `requeues`, or returns `None` if there are no points.
    pub fn new(points: &[TimelinePoint], requeues: &[PastRequeue]) -> Option<Self> {
        let most_items = points.iter().map(|point| point.progress.total()).max()?;
        let width = points.len();
        let height = most_items.max(1);
        let area = |bucket, top: fn(&Progress) -> usize| ChartArea {
            bucket,
            path: area_path(points, height, top),
        };
        let lefts: Vec<f64> = requeues
            .iter()
            .map(|requeue| percent(requeue.timeline_position, width))
            .collect();
        let marks = place_marks(&lefts);
        let last_row = marks.iter().filter_map(|mark| mark.row).max();
        Some(Self {
            width,
            height,
            areas: vec![
                area(ProgressBucket::Skipped, Progress::total),
                area(ProgressBucket::Parked, |now| {
                    now.done + now.pending + now.parked
                }),
                area(ProgressBucket::Pending, |now| now.done + now.pending),
                area(ProgressBucket::Done, |now| now.done),
            ],
            levels: grid_lines(most_items, height),
            times: time_labels(points),
            marks,
            label_rows: last_row.map_or(0, |row| row + 1),
        })
    }
}

/// `part` of `whole` in percent, to two decimal places.
fn percent(part: usize, whole: usize) -> f64 {
    (part as f64 * 1e4 / whole as f64).round() / 100.0
}

/// The SVG path around everything below `top`. SVG counts downwards, so no items is at `height`.
fn area_path(points: &[TimelinePoint], height: usize, top: fn(&Progress) -> usize) -> String {
    let mut path = format!("M0 {height}");
    let mut right = 0;
    for step in points.chunks(points.len().div_ceil(MAX_STEPS)) {
        let level = step.last().map_or(0, |point| top(&point.progress));
        right += step.len();
        path.push_str(&format!("V{}H{right}", height - level));
    }
    path + &format!("V{height}Z")
}

/// A line at `most_items`, and at round numbers that are far enough below it to be told apart.
fn grid_lines(most_items: usize, height: usize) -> Vec<(usize, f64)> {
    (0..most_items)
        .step_by(grid_spacing(most_items))
        .filter(|count| (most_items - count) * 12 > most_items)
        .chain([most_items])
        .map(|count| (count, percent(count, height)))
        .collect()
}

/// The smallest of 1, 2, 5, 10, 20, 50 and so on that gives at most five lines.
fn grid_spacing(most_items: usize) -> usize {
    (0..10)
        .flat_map(|power| [1, 2, 5].map(|digit| digit * 10_usize.pow(power)))
        .find(|spacing| spacing * 5 >= most_items)
        .unwrap_or(most_items)
}

/// A label at both ends, and at each quarter if there are points enough. There must be one.
fn time_labels(points: &[TimelinePoint]) -> Vec<(Timestamp, f64)> {
    let width = points.len();
    let quarters: &[usize] = if width < 5 { &[0, 4] } else { &[0, 1, 2, 3, 4] };
    let time_at = |quarter: usize| points[(width * quarter / 4).min(width - 1)].time;
    let label = |&quarter: &usize| (time_at(quarter), percent(quarter, 4));
    quarters.iter().map(label).collect()
}

/// Gives the label of each mark the first row with room for it, the newest mark first.
fn place_marks(lefts: &[f64]) -> Vec<RequeueMark> {
    let mut starts_by_row: [Vec<f64>; LABEL_ROWS] = Default::default();
    let mut marks = Vec::new();
    for &left in lefts.iter().rev() {
        // A label stands on the side of its line that faces the middle.
        let start = if left > 50.0 {
            left - LABEL_WIDTH
        } else {
            left
        };
        let row = starts_by_row.iter().position(|starts| {
            starts
                .iter()
                .all(|other| (other - start).abs() >= LABEL_WIDTH)
        });
        if let Some(row) = row {
            starts_by_row[row].push(start);
        }
        marks.push(RequeueMark { left, row });
    }
    marks.reverse();
    marks
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn areas_stack_up_to_the_total() {
        let point = |done, pending, skipped| TimelinePoint {
            time: Timestamp::UNIX_EPOCH,
            progress: Progress {
                done,
                pending,
                skipped,
                parked: 0,
            },
        };
        let chart = Chart::new(&[point(0, 3, 0), point(1, 1, 2)], &[]).unwrap();
        assert_eq!(chart.areas[0].bucket, ProgressBucket::Skipped);
        assert_eq!(chart.areas[0].path, "M0 4V1H1V0H2V4Z");
        assert_eq!(chart.areas[3].bucket, ProgressBucket::Done);
        assert_eq!(chart.areas[3].path, "M0 4V4H1V3H2V4Z");
        assert!(Chart::new(&[], &[]).is_none());
    }

    #[test]
    fn crowded_labels_take_other_rows_and_then_give_way() {
        let marks = place_marks(&[10.0, 11.0, 12.0, 13.0, 95.0]);
        let rows: Vec<_> = marks.iter().map(|mark| mark.row).collect();
        assert_eq!(rows, [None, Some(2), Some(1), Some(0), Some(0)]);
    }
}
