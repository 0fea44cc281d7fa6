//! States what a program can tell for certain about a change, and a model tends to overlook.
//!
//! Rules on prose misfire, so a fact rejects nothing. A claim's wording only chooses which facts are
//! worth stating; each is true of the change whatever the claim means.

mod assertions;
mod change_class;
mod description;
mod fact;
mod logic;
mod mentions;
mod task;
mod task_wording;
mod wording;
mod words;

pub use self::assertions::gains_assertions;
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
