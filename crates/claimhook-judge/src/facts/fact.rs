//! A statement about a change that a program computed, for the model to rely on.

use claimhook_core::text;

use crate::sanitize::sanitize;

/// One sentence that is true of a change.
#[derive(Clone)]
pub struct Fact {
    /// The sentence, as the model reads it.
    pub text: String,
    /// Whether the claim, as worded, seems to be at odds with it.
    pub against_claim: bool,
}

impl Fact {
    /// A fact that fits the claim, or says nothing about it.
    pub(super) fn neutral(text: String) -> Self {
        Self {
            text,
            against_claim: false,
        }
    }

    /// A fact that seems to contradict the claim.
    pub(super) fn against(text: String) -> Self {
        Self {
            text,
            against_claim: true,
        }
    }
}

/// The first few of `words`, each in backticks, for the text of a fact.
pub(super) fn quoted_list(words: &[impl AsRef<str>]) -> String {
    let quoted = words.iter().take(5).map(|word| {
        format!(
            "`{}`",
            sanitize(&text::clip(word.as_ref(), 60)).replace('`', "'")
        )
    });
    quoted.collect::<Vec<_>>().join(", ")
}
