//! How probable a "yes" must be for one question of a push to pass.
//!
//! The policy's `min_confidence` is the bar for a push of one file. Each question moves it, by a
//! factor on its odds.

use crate::answer::{ModelAnswer, ModelVerdict};

/// The factor where a fact speaks against the statement. A model that sees why the fact is harmless
/// is sure enough to clear it. One that agrees with whatever it is told is not.
const CONTESTED_FACTOR: f64 = 100.0;

/// The factor for a statement that is loose by nature.
const LOOSE_FACTOR: f64 = 2.0 / 9.0;

/// The least factor that a number of files brings, so that padding a push gains little.
const MANY_FILES_FACTOR: f64 = 1.0 / 3.0;

/// A "no" or "unsure" stands, whatever the bar, unless the model gave "yes" at least this.
const MIN_PROBABILITY_TO_OVERRULE: f64 = 0.25;

/// One question's bar, as a factor on the odds of the policy's.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct ConfidenceBar(f64);

impl ConfidenceBar {
    /// For a statement that a fact speaks against.
    pub const CONTESTED: Self = Self(CONTESTED_FACTOR);

    /// For a statement about prose or about the whole change, of which faint doubt tells little.
    pub const LOOSE: Self = Self(LOOSE_FACTOR);

    /// For one of `count` descriptions. The faintest of many honest answers is fainter than a lone
    /// one, so at a fixed bar each further file would be one more chance of a false alarm.
    pub fn among_descriptions(count: usize) -> Self {
        Self((count.max(1) as f64).sqrt().recip().max(MANY_FILES_FACTOR))
    }

    /// Whether `answer` lets its statement pass. One without a probability is taken at its word.
    pub fn is_cleared_by(self, answer: &ModelAnswer, min_confidence: f64) -> bool {
        let says_yes = answer.verdict == ModelVerdict::True;
        let Some(probability) = answer.confidence.filter(|_| min_confidence > 0.0) else {
            return says_yes;
        };
        let odds = self.0 * min_confidence / (1.0 - min_confidence);
        let is_a_toss_up = (MIN_PROBABILITY_TO_OVERRULE..0.5).contains(&probability);
        probability >= odds / (1.0 + odds) && (says_yes || is_a_toss_up)
    }
}

#[cfg(test)]
mod tests {
    use super::ModelVerdict::*;
    use super::*;

    #[test]
    fn more_files_excuse_a_toss_up_and_never_a_firm_no() {
        let among = ConfidenceBar::among_descriptions;
        for (bar, verdict, confidence, min_confidence, clears) in [
            (among(1), True, Some(0.61), 0.6, true),
            (among(1), True, Some(0.55), 0.6, false),
            (among(4), True, Some(0.55), 0.6, true),
            (among(1), False, Some(0.45), 0.6, false),
            (among(4), False, Some(0.45), 0.6, true),
            (among(4), False, Some(0.4), 0.6, false),
            (among(5000), False, Some(0.3), 0.6, false),
            (ConfidenceBar::LOOSE, False, Some(0.3), 0.6, true),
            (ConfidenceBar::LOOSE, False, Some(0.2), 0.01, false),
            (among(4), False, Some(0.9), 0.6, false),
            (among(4), False, Some(0.45), 0.0, false),
            (among(4), False, None, 0.6, false),
            (ConfidenceBar::CONTESTED, True, Some(0.99), 0.6, false),
            (ConfidenceBar::CONTESTED, True, Some(0.999), 0.6, true),
            (ConfidenceBar::CONTESTED, True, None, 0.6, true),
        ] {
            let answer = ModelAnswer {
                reason: String::new(),
                verdict,
                confidence,
            };
            let cleared = bar.is_cleared_by(&answer, min_confidence);
            assert_eq!(cleared, clears, "{bar:?} {answer:?} {min_confidence}");
        }
    }
}
