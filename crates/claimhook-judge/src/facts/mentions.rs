//! Finds the names, strings and numbers of a claim that its change does not have.

use std::collections::HashSet;
use std::sync::LazyLock;

use claimhook_core::change::FileDiff;
use regex::Regex;

use super::fact::{Fact, quoted_list};
use super::words::words;
use crate::excerpt::Excerpt;

/// The most mentions that are looked for. Each costs a pass over every file.
const MAX_MENTIONS: usize = 32;

/// The factors by which a number may differ between a claim and its code. Code often holds in
/// seconds, milliseconds or bytes what prose gives in a larger unit.
const UNIT_FACTORS: [u32; 8] = [60, 1000, 1 << 10, 3600, 60_000, 86_400, 1_000_000, 1 << 20];

/// Names that look like files and are not.
const FRAMEWORKS: [&str; 5] = ["node.js", "next.js", "vue.js", "nuxt.js", "three.js"];

/// What a change must have for a mention to count as found.
#[derive(Clone)]
enum MentionKind {
    /// Each of these words, anywhere in a changed file.
    Words(Vec<String>),
    /// This string, in any case, anywhere in a changed file.
    Literal,
    /// This number, in or beside a changed line: any long file has most small numbers somewhere.
    Number(String),
}

/// What a claim mentions and no file so far has had.
#[derive(Clone, Default)]
pub struct Mentions(Vec<Mention>);

/// A name, string or number as the claim writes it.
#[derive(Clone)]
struct Mention {
    text: String,
    kind: MentionKind,
}

impl Mentions {
    /// The names, quoted strings and numbers in `claim`.
    pub fn with_numbers(claim: &str) -> Self {
        static MENTION: LazyLock<Regex> = LazyLock::new(|| {
            // The number of "UTF-8" or "issue 77" is part of a name, and that of "2 tests" a count.
            let pattern = r#"`([^`\n]+)`|"([^"\n]+)"|(?:UTF|ISO|RFC|PR|(?i:issue|task|step|phase|item))[- ][0-9]+|[0-9]+ (?:new |more )?(?:test|case|file|place|call)s?\b|#?[0-9A-Za-z_]+(?:[.,][0-9]+)*"#;
            Regex::new(pattern).expect("a valid pattern")
        });

        let mut seen = HashSet::new();
        let mentions = MENTION.captures_iter(claim).filter_map(|found| {
            let text = found
                .get(1)
                .or(found.get(2))
                .map_or(&found[0], |quoted| quoted.as_str());
            let kind = match (number_in(text), found.get(1), found.get(2)) {
                (Some(number), ..) => MentionKind::Number(number.to_owned()),
                (_, _, Some(_)) => MentionKind::Literal,
                (_, None, _) if !is_name(text) => return None,
                // A single letter is more often a placeholder than a name.
                _ => MentionKind::Words(
                    words(text)
                        .filter(|word| word.len() > 1)
                        .take(16)
                        .map(str::to_owned)
                        .collect(),
                ),
            };
            seen.insert(text.to_owned()).then(|| Mention {
                text: text.to_owned(),
                kind,
            })
        });
        Self(mentions.take(MAX_MENTIONS).collect())
    }

    /// The names in `text`. This suits a summary or an item, whose numbers tend to count things, and
    /// whose quoted strings and command lines tend to be examples that the work need not contain.
    pub fn names(text: &str) -> Self {
        let Self(mut names) = Self::with_numbers(text);
        names.retain(|name| {
            matches!(name.kind, MentionKind::Words(_)) && !name.text.contains(char::is_whitespace)
        });
        Self(names)
    }

    /// The names and paths in `requirement`.
    pub fn names_and_paths(requirement: &str) -> Self {
        static PATH: LazyLock<Regex> = LazyLock::new(|| {
            let pattern = r"(?:^|[\s(`])((?:[\w.-]+/)+[\w.-]+\.[a-z]{1,5}|[a-z_][\w-]*\.(?:py|rs|go|js|ts|java|rb|c|h|toml|ya?ml|ini)|[\w-]+\.(?:md|rst))\b";
            Regex::new(pattern).expect("a valid pattern")
        });
        let paths = PATH.captures_iter(requirement).map(|found| Mention {
            text: found[1].trim_start_matches("./").to_owned(),
            kind: MentionKind::Literal,
        });
        let paths = paths.filter(|path| !FRAMEWORKS.contains(&path.text.as_str()));
        // A backtick before a path stays, to pair with the one after it.
        let without_path = |found: &regex::Captures| found[0].replace(&found[1], " ");
        let Self(names) = Self::names(&PATH.replace_all(requirement, without_path));
        Self(names.into_iter().chain(paths).take(MAX_MENTIONS).collect())
    }

    /// Drops the names that are made of the `shown` words and, if `with_values`, the strings and
    /// numbers that are one of them.
    pub fn drop_among(&mut self, shown: &HashSet<&str>, with_values: bool) {
        self.0.retain(|mention| match &mention.kind {
            MentionKind::Words(missing) => !missing.iter().all(|word| shown.contains(&**word)),
            _ => !with_values || !shown.contains(&*mention.text),
        });
    }

    /// Drops the mentions that this file has.
    pub fn drop_found_in(&mut self, diff: &FileDiff, excerpt: &Excerpt) {
        let (before, after) = diff.texts();
        let texts = [&excerpt.heading, after, before];
        let (mut lowercased, mut shown) = (None, None);
        self.0.retain_mut(|Mention { text, kind }| match kind {
            MentionKind::Words(missing) => {
                missing.retain(|word| !texts.iter().any(|text| has_word(text, word)));
                !missing.is_empty()
            }
            MentionKind::Literal => !lowercased
                .get_or_insert_with(|| texts.concat().to_lowercase())
                .contains(&text.to_lowercase()),
            // A release is named in a heading that may be far from the change.
            MentionKind::Number(version) if version.matches('.').count() > 1 => {
                !texts.iter().any(|text| has_number(text, version))
            }
            MentionKind::Number(number) => !has_number(
                shown.get_or_insert_with(|| excerpt.text().replace('_', "")),
                number,
            ),
        });
    }

    /// The fact that lists the mentions still not found, if there are any. `source` is what has them.
    pub fn fact(&self, source: &str) -> Option<Fact> {
        let absent: Vec<_> = self.0.iter().map(|mention| &mention.text).collect();
        (!absent.is_empty())
            .then(|| {
                format!(
                    "The {source} mentions {}, which the diff does not contain.",
                    quoted_list(&absent)
                )
            })
            .map(Fact::against)
    }
}

/// The number that `text` is, perhaps with a unit or as a version: `30`, `250ms` or `v1.2`.
fn number_in(text: &str) -> Option<&str> {
    static NUMBER: LazyLock<Regex> = LazyLock::new(|| {
        let pattern = "^v?([0-9][0-9.,_]*)(?i:[mnu]?s|m|h|[kmg]i?b|px)?$";
        Regex::new(pattern).expect("a valid pattern")
    });
    Some(NUMBER.captures(text)?.get(1)?.as_str())
}

/// Whether `word`, which the claim does not quote, can only be a name from code: `max_size` or
/// `maxSize`, but not "macOS", "gRPC", "iPhone", "x86_64" or a word in `_emphasis_`.
fn is_name(word: &str) -> bool {
    static NAME: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new("[A-Za-z0-9]_+[A-Za-z]|^[a-z][a-z0-9]+[A-Z][a-z]").expect("a valid pattern")
    });

    NAME.is_match(word)
}

fn has_word(text: &str, word: &str) -> bool {
    contains_whole(text, word, char::is_ascii_alphanumeric)
}

/// Whether `text` has the number as `written`, without its separators, or in a smaller unit.
fn has_number(text: &str, written: &str) -> bool {
    // Code often has a status by its name.
    let is_http_status = matches!(written.parse(), Ok(200..=511_u16))
        && ["Status", "STATUS", "status."]
            .iter()
            .any(|name| text.contains(name))
        && !text.contains(|c: char| c.is_ascii_digit());
    if is_http_status {
        return true;
    }
    let plain = written.replace([',', '_'], "");
    let scaled = UNIT_FACTORS
        .iter()
        .filter_map(|&unit| Some(plain.parse::<f64>().ok()? * f64::from(unit)))
        .map(|n| n.round().to_string());
    [written.to_owned(), plain.clone()]
        .into_iter()
        .chain(scaled)
        .any(|n| contains_whole(text, &n, char::is_ascii_digit))
}

/// Whether `text` has `part` with no `joins` character on either side.
fn contains_whole(text: &str, part: &str, joins: fn(&char) -> bool) -> bool {
    text.match_indices(part).any(|(at, _)| {
        ![
            text[..at].chars().next_back(),
            text[at + part.len()..].chars().next(),
        ]
        .iter()
        .flatten()
        .any(joins)
    })
}
