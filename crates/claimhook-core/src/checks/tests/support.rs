//! Helpers that the tests of the evidence rules share.

use crate::change::{FileDiff, Side};
use crate::checks::Evidence;
use crate::finding::Finding;
use crate::policy::Checks;

/// An empty text stands for a file that is not there.
pub fn diff(path: &str, before: &str, after: &str) -> FileDiff {
    let side = |text: &str| (!text.is_empty()).then(|| Side::file(text));
    FileDiff {
        path: path.into(),
        from: None,
        before: side(before),
        after: side(after),
    }
}

/// The findings for a claim that ticks an item, with every rule on.
pub fn findings(diffs: &[FileDiff]) -> Vec<Finding> {
    let mut evidence = Evidence::default();
    diffs.iter().for_each(|diff| evidence.read(diff));
    evidence.findings(&Checks::default(), true)
}
