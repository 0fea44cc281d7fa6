//! Paths in a tree: their parts, their spelling, the names that a file system takes for the same
//! file, and the lists of a policy that they are matched against.

mod patterns;
mod test_files;

use std::fmt::Write;

use unicase::UniCase;
use unicode_normalization::UnicodeNormalization;

pub use self::patterns::{Patterns, USUAL};
pub use self::test_files::TestPaths;
pub(crate) use self::test_files::TestRole;

/// The last component of `path`.
pub(crate) fn file_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

/// What follows the last dot of the file's name. It is empty if there is no dot.
pub(crate) fn extension(path: &str) -> &str {
    file_name(path).rsplit_once('.').map_or("", |(_, end)| end)
}

/// Writes a path as text. Bytes that are not UTF-8 are written in octal, as git shows them.
pub fn spell(path: &[u8]) -> String {
    let mut name = String::new();
    for chunk in <[u8]>::utf8_chunks(path) {
        name.push_str(chunk.valid());
        for byte in chunk.invalid() {
            let _ = write!(name, "\\{byte:03o}");
        }
    }
    name
}

/// Folds `text` so that names which differ only in case or Unicode normal form become equal.
pub fn fold_case(text: &str) -> String {
    if text.is_ascii() {
        return text.to_ascii_lowercase();
    }
    let decomposed: String = text
        .chars()
        .filter(|c| !is_ignored_by_hfs(*c))
        .nfd()
        .collect();
    // Unicode folding keeps Turkish dotted and dotless i apart from i, and some file systems do
    // not.
    UniCase::unicode(decomposed)
        .to_folded_case()
        .replace('ı', "i")
        .replace("i\u{307}", "i")
        .nfc()
        .collect()
}

/// Whether macOS's HFS+ leaves `c` out when it compares names.
fn is_ignored_by_hfs(c: char) -> bool {
    matches!(c, '\u{200c}'..='\u{200f}' | '\u{202a}'..='\u{202e}' | '\u{206a}'..='\u{206f}' | '\u{feff}')
}

/// Splits the case-folded `path` into components as Windows reads it: `\` separates too, `..` goes
/// up, and stream names and trailing dots and spaces are dropped.
fn windows_parts(path: &str) -> Vec<&str> {
    let mut parts = Vec::new();
    for part in path.split(['/', '\\']) {
        let name = part
            .split(':')
            .next()
            .unwrap_or(part)
            .trim_end_matches(['.', ' ']);
        if part == ".." {
            parts.pop();
        } else if !name.is_empty() {
            parts.push(name);
        }
    }
    parts
}

/// Whether two paths could be one file on macOS or Windows.
pub fn look_alike(a: &str, b: &str) -> bool {
    windows_parts(&fold_case(a)) == windows_parts(&fold_case(b))
}

/// Whether NTFS could give the file `long` the 8.3 name `short`, as it gives `.github` the name
/// `GITHUB~1`.
fn is_short_name(short: &str, long: &str) -> bool {
    let Some((stem, rest)) = short.split_once('~') else {
        return false;
    };
    let (number, extension) = rest.split_once('.').unwrap_or((rest, ""));
    let long = long.trim_start_matches('.');
    let (long_stem, long_extension) = long.rsplit_once('.').unwrap_or((long, ""));
    let abbreviates = |short: &str, long: &str, length| {
        let letters = long.chars().filter(|c| !matches!(c, '.' | ' '));
        short.chars().eq(letters.take(length))
    };
    number.parse::<u8>().is_ok()
        && abbreviates(stem, long_stem, 6)
        && abbreviates(extension, long_extension, 3)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn bytes_that_are_not_utf8_are_spelled_in_octal() {
        assert_eq!(spell(b"caf\xe9/\xed\x95\x9c"), "caf\\351/한");
    }
}
