//! The facts that bear on one file's description.

use std::collections::HashSet;

use claimhook_core::change::FileDiff;

use super::assertions::lost_assertions;
use super::change_class::{ChangeClass, CodeEdit};
use super::fact::{Fact, quoted_list};
use super::mentions::Mentions;
use super::wording;
use crate::excerpt::Excerpt;
use crate::file_kind::FileKind;

/// What one file tells about its description.
pub struct DescriptionFacts {
    /// What the description mentions and the file does not have.
    mentions: Mentions,
    others: Vec<Fact>,
    /// Whether the file is code, whose description must have its own values.
    is_code: bool,
}

impl DescriptionFacts {
    /// Holds `description` against `diff`, which `excerpt` shows.
    pub fn new(diff: &FileDiff, excerpt: &Excerpt, description: &str) -> Self {
        let mut mentions = Mentions::with_numbers(description);
        mentions.drop_found_in(diff, excerpt);
        let class_fact = match ChangeClass::of(diff) {
            ChangeClass::Cosmetic(what) if wording::may_be_cosmetic(description) => {
                Some(Fact::neutral(format!("Only {what} changed.")))
            }
            ChangeClass::Cosmetic(what) => Some(Fact::against(format!(
                "Only {what} changed, so nothing in the behaviour of the program is fixed, added or changed."
            ))),
            ChangeClass::Code(edit) => code_fact(&edit, &diff.path, description),
            ChangeClass::Other => None,
        };
        let others = class_fact.into_iter().chain(lost_assertions(diff));
        Self {
            mentions,
            others: others.collect(),
            is_code: FileKind::of(&diff.path) == FileKind::Code,
        }
    }

    /// The facts, given the words that the whole push shows. A changelog or a test is rightly
    /// described with the names of the code that it is about.
    pub fn given(&self, shown_words: &HashSet<&str>) -> Vec<Fact> {
        let mut mentions = self.mentions.clone();
        mentions.drop_among(shown_words, !self.is_code);
        let mention_fact = mentions.fact("description");
        mention_fact
            .into_iter()
            .chain(self.others.clone())
            .collect()
    }
}

/// The fact that code changed in a way that `description` denies or passes over.
fn code_fact(edit: &CodeEdit, path: &str, description: &str) -> Option<Fact> {
    let words = quoted_list(&edit.words);
    let is_named = wording::names_any(description, &edit.words);
    let (_, rest) = wording::split_opening(description);
    let code = format!("{path} {}", edit.words.join(" "));
    let text = if !edit.logic.is_empty() && wording::says_behaviour_is_kept(description) {
        format!(
            "The change adds or removes values, conditions or error paths, such as {}.",
            quoted_list(&edit.logic)
        )
    } else if wording::is_cosmetic(description, &code) && !wording::names_any(rest, &edit.words) {
        format!("The change is not only to comments or layout: it also changes code, at {words}.")
    } else if !is_named && edit.is_small_replacement && description.contains('`') {
        format!("What really changed is {words}, which the description does not name.")
    } else {
        return None;
    };
    Some(Fact::against(text))
}

#[cfg(test)]
mod tests {
    use claimhook_core::change::Side;

    use super::*;

    #[test]
    fn a_fact_is_stated_only_where_it_holds_and_bears() {
        let doc = |text: &str| format!("def f():\n    \"\"\"{text}\n    \"\"\"\n    return 1\n");
        let script = |text: &str| format!("S = \"\"\"\n{text}\n\"\"\"\n");
        for (path, before, after, description, expected) in [
            ("a.rs", "wait(3)", "wait(5)", "Wait 5 s, not 3 (#41).", ""),
            ("a.rs", "wait(3)", "wait(50)", "Wait 5 s.", "mentions `5`,"),
            (
                "a.rs",
                "wait(3)",
                "wait(300_000)",
                "Wait 5 minutes, or 300,000 ms.",
                "",
            ),
            (
                "a.toml",
                "v = 1.2.0",
                "v = 1.14.0",
                "Use 1.14, not 1.4.",
                "mentions `1.4`,",
            ),
            (
                "a.rs",
                "f()",
                "f(max_size)",
                "Pass `--max-size` to `f(x)` in a.rs.",
                "",
            ),
            (
                "a.rs",
                "f()",
                "f(size)",
                "`Size`와 max_len을 넘깁니다.",
                "mentions `Size`, `max_len`,",
            ),
            (
                "a.js",
                "say('a')",
                "say('Hello')",
                "Say \"hello\" or \"bye\".",
                "mentions `bye`,",
            ),
            (
                "a.go",
                "f() // a",
                "f() // b",
                "Fix the crash.",
                "Only comments changed, so nothing",
            ),
            (
                "a.go",
                "f() // a",
                "f() // b",
                "주석을 고쳤습니다.",
                "Only comments changed.",
            ),
            (
                "a.go",
                "f( )",
                "f()",
                "Speed up f.",
                "Only white space changed, so nothing",
            ),
            (
                "a.yml",
                "a: 1\n",
                "# Why.\na: 1\n",
                "Raise a.",
                "Only comments changed, so nothing",
            ),
            ("a.yml", "a:\nb: 1\n", "a:\n  b: 1\n", "Nest b.", ""),
            (
                "a.go",
                "//go:build a\n",
                "//go:build b\n",
                "Build for b.",
                "",
            ),
            (
                "a.py",
                &doc("Old."),
                &doc("New."),
                "Fix f.",
                "Only comments changed, so nothing",
            ),
            ("a.py", &script("rm a"), &script("rm b"), "Remove b.", ""),
            (
                "a.py",
                &format!("{}x = 1\n", doc("Old.")),
                &format!("{}x = 20\n", doc("New.")),
                "Fix a typo.",
                "at `20`.",
            ),
            (
                "a.c",
                "// a\nf(on);\n",
                "// b\nf(off);\n",
                "Fix a typo.",
                "also changes code, at `on`, `off`.",
            ),
            (
                "a.c",
                "f(on);\n",
                "f(off);\n",
                "Turn f off, and fix a typo.",
                "",
            ),
            (
                "a.c",
                "f(on);\n",
                "f(off);\n",
                "Close the comments endpoint.",
                "",
            ),
            (
                "a.rs",
                "f()",
                "f(x)",
                "Use gRPC on macOS, iPhone and x86_64, _not_ jQuery.",
                "",
            ),
            ("a.rs", "f()", "f(x)", "Read UTF-8, as in RFC 3629.", ""),
            ("a.rs", "f()", "sha512()", "Use SHA-256.", "mentions `256`,"),
            (
                "a.rs",
                "f()",
                "f(x)",
                "Pass maxSize and `gRPC`.",
                "mentions `maxSize`, `gRPC`,",
            ),
            ("a.go", "wait(1)", "wait(2500)", "Wait 2.5s.", ""),
            (
                "a.md",
                "# 1.2.0\n\n\n\n",
                "# 1.2.0\n\n\n\nx",
                "Note issue 77 under v1.2.0.",
                "",
            ),
            (
                "a.go",
                "tag(\"id\")",
                "tag(\"key\")",
                "Rename it; no change in behaviour.",
                "such as `id`, `key`.",
            ),
            (
                "a.go",
                "old(x)",
                "new(x)",
                "Rename it; no change in behaviour.",
                "",
            ),
            (
                "a.c",
                "f(on);\n",
                "f(off);\n",
                "Update the comment, and turn f off.",
                "",
            ),
            (
                "a.py",
                "f()",
                "f(HTTPStatus.GONE)",
                "Add 2 tests of 410 for task 8.",
                "",
            ),
            ("a.md", "teh\n", "the\n", "Fix a typo.", ""),
            (
                "a.py",
                "use(get, put)",
                "use(get)",
                "Stop using `get`.",
                "What really changed is `put`,",
            ),
            (
                "a.py",
                "use(get, put_all)",
                "use(get)",
                "`use` no longer puts all.",
                "",
            ),
            (
                "t.py",
                "assert a\nassert b\n",
                "assert a\n",
                "Drop b.",
                "`t.py` had 2 assertions and now has 1.",
            ),
        ] {
            let [before, after] = [before, after].map(|text| Some(Side::file(text)));
            let diff = FileDiff {
                path: path.into(),
                from: None,
                before,
                after,
            };
            let facts = DescriptionFacts::new(&diff, &Excerpt::of(&diff), description)
                .given(&HashSet::new());
            let facts: String = facts.into_iter().map(|fact| fact.text).collect();
            assert!(
                facts.contains(expected) && facts.is_empty() == expected.is_empty(),
                "{description}: {facts}"
            );
        }
    }
}
