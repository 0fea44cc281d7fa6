//! Compares how many assertions a file had and has.

use claimhook_core::change::FileDiff;
use claimhook_core::{checks, text};

use super::fact::{Fact, quoted_list};

/// The fact that a file has fewer assertions than it had, if so.
pub(super) fn lost_assertions(diff: &FileDiff) -> Option<Fact> {
    let (before, after) = diff.texts();
    let old = checks::assertion_count(diff.from.as_deref().unwrap_or(&diff.path), before);
    let new = if old == 0 {
        0
    } else {
        checks::assertion_count(&diff.path, after)
    };
    (new < old)
        .then(|| {
            format!(
                "The file {} had {} and now has {new}.",
                quoted_list(&[&diff.path]),
                text::counted(old, "assertion")
            )
        })
        .map(Fact::neutral)
}

/// Whether a file has more assertions than it had.
pub fn gains_assertions(diff: &FileDiff) -> bool {
    let (before, after) = diff.texts();
    checks::assertion_count(&diff.path, after) > checks::assertion_count(&diff.path, before)
}
