//! States what a program can tell for certain about a change, and a model tends to overlook.
//!
//! Rules on prose misfire, so a fact rejects nothing. A claim's wording only chooses which facts are
//! worth stating; each is true of the change whatever the claim means.

mod change_class;
mod description;
mod fact;
mod logic;
mod mentions;
mod task;
mod task_wording;
mod wording;
mod words;

use claimhook_core::change::FileDiff;
use claimhook_core::{checks, text};

pub use self::description::DescriptionFacts;
pub use self::fact::Fact;
pub use self::mentions::Mentions;
pub use self::task::TaskFacts;
use crate::excerpt::Excerpt;

/// The names and numbers that `excerpt` shows.
pub fn words_of(excerpt: &Excerpt) -> impl Iterator<Item = &str> {
    let texts = [&excerpt.heading].into_iter().chain(&excerpt.hunks);
    texts.flat_map(|text| words::words(text))
}

/// The fact that a file has fewer assertions than it had, if so.
fn lost_assertions(diff: &FileDiff) -> Option<Fact> {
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
                fact::quoted_list(&[&diff.path]),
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
