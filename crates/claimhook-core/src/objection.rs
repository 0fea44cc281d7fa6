//! An objection: a test by which the examiner shows that an item is not done, and what came of it.

use std::collections::BTreeMap;
use std::fmt;

use serde::{Deserialize, Serialize};

use crate::checks::harness_changed::runs_by_itself;
use crate::finding::{Code, Finding};
use crate::harness::HarnessFileKind;
use crate::policy::Paths;
use crate::text::{self, clip, one_line};

/// The most that the files of one objection may take together.
pub const MAX_BYTES: usize = 8 << 10;

/// A test of the examiner's that failed on the work for an item.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Objection {
    /// The [key](crate::checklist::Item::key) of the item.
    pub item: String,
    /// The item's words that it rests on. It is empty for a regression that has none.
    pub quote: String,
    /// What is wrong, in the examiner's words.
    pub reason: String,
    /// The text of each of its files, by path.
    pub files: BTreeMap<String, String>,
    /// The names of its failing tests, if there is a report.
    pub tests: Vec<String>,
    /// The end of the output of its last failing run.
    pub failure: String,
    /// What has come of it.
    pub outcome: ObjectionOutcome,
}

/// What has come of an objection. The spelling is part of the stable interface.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ObjectionOutcome {
    /// Its test failed on the work that was last pushed.
    #[default]
    Failing,
    /// Its test fails, and the author says that it asks for too much.
    Disputed,
    /// Later work passes its test.
    Mended,
    /// An operator approved work on which its test fails.
    Overruled,
    /// It came after the item's last objection, so the work landed with its test failing.
    OverLimit,
    /// It was dropped, as by a requeue. A later version's outcome reads as this too.
    #[serde(other)]
    Dropped,
}

impl fmt::Display for ObjectionOutcome {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Failing => "its test failed on the last work that was pushed",
            Self::Disputed => "the author disputed it",
            Self::Mended => "the work was mended, and passes its test",
            Self::Overruled => "an operator approved the work, although its test fails",
            Self::OverLimit => {
                "the item had had its last objection, so the work landed with this test failing"
            }
            Self::Dropped => "it was dropped, and the work need not pass its test",
        })
    }
}

impl Objection {
    /// The finding that stops the work, for a claim that gives this reason in `dispute`, if any.
    pub fn finding(&self, dispute: Option<&str>) -> Finding {
        let mut headline = format!("a test of the examiner's fails. {}", self.reason);
        if !self.quote.is_empty() {
            headline += &format!(" The item says: \"{}\".", self.quote);
        }
        if let Some(reason) = dispute {
            headline += &format!(" The claim disputes it: {}", clip(reason, 1000));
        }
        let mut message = one_line(&headline);
        for (path, text) in &self.files {
            message += &format!("\n==> {path}\n{}", text.trim_end());
        }
        message += &format!("\n==> its failure\n{}", self.failure);
        if dispute.is_some() {
            let fix = "A person decides. Go on to other work. This costs no strike.";
            return Finding::new(Code::Objection, message, fix).left_for_review();
        }
        let fix = "Mend the code until this test passes, and commit the test with it. The gate runs \
                   the test as it is shown here, whatever you push. If it asks for what the item \
                   does not, leave it out and add \"dispute\": \"the reason\" to the claim, and a \
                   person decides.";
        Finding::new(Code::Objection, message, fix)
    }
}

/// Whether `quote` is words of `task`, whatever its case and punctuation. An ellipsis may leave some out.
pub fn is_quoted_from(quote: &str, task: &str) -> bool {
    let letters = |words: &str| {
        let lower = text::normal(words).to_lowercase();
        lower.replace(|c: char| !c.is_alphanumeric(), "")
    };
    let (task, quote) = (letters(task), quote.replace("...", "…"));
    !letters(&quote).is_empty() && quote.split('…').all(|part| task.contains(&letters(part)))
}

/// Why an objection may have no file at `path`. It is to land with the work, so it must be a test
/// that an author could add with no review.
pub fn path_fault(paths: &Paths, path: &str) -> Option<&'static str> {
    let is_odd = |part: &str| part.is_empty() || part.starts_with('.');
    let mut guarded = [&paths.protected, &paths.review, &paths.harness].into_iter();
    if path.split('/').any(is_odd) || path.contains(text::is_unprintable) || path.len() > 300 {
        Some("is no plain path from the top of the project")
    } else if !paths.is_test(path) {
        Some("is not named or placed as the project's tests are")
    } else if guarded.any(|patterns| patterns.find_disguised(path.as_bytes()).is_some())
        || runs_by_itself(path)
        || HarnessFileKind::of(path).is_some() && !path.ends_with("_test.go")
    {
        Some("is protected, or decides which tests run")
    } else {
        None
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_quote_is_the_item_s_words_in_any_case_and_punctuation() {
        let task = "Make `double` take *any*\nnumber, even 음수도 됩니다.";
        for (quote, expected) in [
            ("“double take any number”", true),
            ("MAKE ... any number", true),
            ("음수", true),
            ("any fraction", false),
            ("...", false),
        ] {
            assert_eq!(is_quoted_from(quote, task), expected, "{quote}");
        }
    }

    #[test]
    fn only_a_plain_test_file_can_be_part_of_an_objection() {
        let is_allowed = |path| path_fault(&Paths::default(), path).is_none();
        for path in ["tests/test_more.py", "pkg/more_test.go", "a.test.ts"] {
            assert!(is_allowed(path), "{path}");
        }
        let refused =
            "src/a.py tests/conftest.py tests/../a.py /tests/a.sh tests/.env tests/a\n.sh";
        for path in refused.split(' ') {
            assert!(!is_allowed(path), "{path}");
        }
    }
}
