//! Handling untrusted text: decoding it, comparing it, and making it safe to print.

use std::borrow::Cow;

use sha2::{Digest, Sha256};
use unicode_normalization::UnicodeNormalization;

/// Reads a saved file: UTF-8, or what its byte order mark says. Bad bytes become U+FFFD.
pub fn decode(bytes: &[u8]) -> Cow<'_, str> {
    encoding_rs::UTF_8.decode(bytes).0
}

/// Converts `text` to Unicode NFC, the form in which names are compared.
pub fn normal(text: &str) -> String {
    text.nfc().collect()
}

/// `name` in lower case, without quotes or anything between its words, so that `Task_ID`, `taskId`
/// and `task-id` are equal.
pub fn run_together(name: &str) -> String {
    name.replace(['-', '_', ' ', '"', '\''], "")
        .to_ascii_lowercase()
}

/// Whether `c` could start a line, move the cursor or reorder what is shown.
pub fn is_unprintable(c: char) -> bool {
    c.is_control()
        || matches!(c, '\u{2028}' | '\u{2029}' | '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// `text` with everything unprintable written as an escape, so that it stays on one line.
pub fn one_line(text: &str) -> String {
    let mut line = String::with_capacity(text.len());
    for c in text.chars() {
        if is_unprintable(c) {
            line.extend(c.escape_default());
        } else {
            line.push(c);
        }
    }
    // GitHub Actions takes this for a command wherever it stands in a line.
    line.replace("##[", r"##\[")
}

/// `json` with the unprintable characters that JSON allows in strings written as escapes. Line
/// breaks stay.
pub fn printable_json(json: &str) -> String {
    let mut printable = String::with_capacity(json.len());
    for c in json.chars() {
        if c != '\n' && is_unprintable(c) {
            printable.push_str(&format!("\\u{:04x}", u32::from(c)));
        } else {
            printable.push(c);
        }
    }
    printable.replace("##[", r"##\u005b")
}

/// `text` as a Markdown code block, with a fence that nothing inside it can close.
pub fn fenced(text: &str) -> String {
    let fence = "`".repeat(longest_backticks(text).max(2) + 1);
    format!("{fence}\n{}\n{fence}\n", text.trim_end())
}

/// `text` as Markdown's inline code, in which a host finds no markup, mention or "fixes #1".
pub fn code_span(text: &str) -> String {
    let (text, longest) = (one_line(text), longest_backticks(text));
    let (fence, padding) = ("`".repeat(longest + 1), if longest > 0 { " " } else { "" });
    format!("{fence}{padding}{text}{padding}{fence}")
}

fn longest_backticks(text: &str) -> usize {
    text.split(|c| c != '`').map(str::len).max().unwrap_or(0)
}

/// The first `chars` characters of `text`, with an ellipsis if there were more.
pub fn clip(text: &str, chars: usize) -> Cow<'_, str> {
    match text.char_indices().nth(chars) {
        Some((end, _)) => format!("{}…", &text[..end]).into(),
        None => text.into(),
    }
}

/// Clips the name of a test, a function or a setting to the length at which it is kept and shown.
pub(crate) fn shorten(name: &str) -> String {
    clip(name, 120).into_owned()
}

/// `word` quoted as one word of a shell command.
pub fn shell_word(word: &str) -> String {
    shlex::try_quote(word).map_or_else(|_| "''".to_owned(), Into::into)
}

/// A count with its noun, as in "1 file" or "2 files".
pub fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// How long before `now` the `time` was, such as "5 minutes ago".
pub fn ago(time: jiff::Timestamp, now: jiff::Timestamp) -> String {
    let seconds = usize::try_from(time.duration_until(now).as_secs()).unwrap_or(0);
    let (length, unit) = [(86_400, "day"), (3600, "hour"), (60, "minute")]
        .into_iter()
        .find(|(length, _)| seconds >= 2 * length)
        .unwrap_or((1, "second"));
    format!("{} ago", counted(seconds / length, unit))
}

/// A length of time for a person: "45 s", "12 min" or "3 h 05 min".
pub fn duration(seconds: u64) -> String {
    match seconds {
        0..120 => format!("{seconds} s"),
        120..3600 => format!("{} min", seconds / 60),
        _ => format!("{} h {:02} min", seconds / 3600, seconds % 3600 / 60),
    }
}

/// Hashes a sequence of parts to 32 hex digits. Ledgers store the result, so its form never
/// changes.
pub fn fingerprint<T: AsRef<[u8]>>(parts: impl IntoIterator<Item = T>) -> String {
    let mut hash = Sha256::new();
    for part in parts {
        hash.update((part.as_ref().len() as u64).to_be_bytes());
        hash.update(part);
    }
    hex::encode(&hash.finalize()[..16])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn nothing_escapes_its_line() {
        assert_eq!(
            one_line("a\nb\r\u{1b}[2J\u{85}\u{202e}한"),
            "a\\nb\\r\\u{1b}[2J\\u{85}\\u{202e}한"
        );
    }

    #[test]
    fn clipping_counts_characters() {
        assert_eq!(clip("가나다", 2), "가나…");
        assert_eq!(clip("가나다", 3), "가나다");
    }

    #[test]
    fn fingerprints_keep_parts_apart() {
        assert_ne!(fingerprint(["ab", "c"]), fingerprint(["a", "bc"]));
    }
}
