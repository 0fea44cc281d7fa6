//! A checklist as bytes, before it is parsed: its encoding and line ends, which every edit keeps,
//! and the limits on its size.

use encoding_rs::{Encoding, UTF_16BE, UTF_16LE};
use itertools::Itertools;

use crate::{diff, text};

/// The file as text with `\n` for every line end.
pub(super) fn text(bytes: &[u8]) -> String {
    text::decode(bytes)
        .replace("\r\n", "\n")
        .replace('\r', "\n")
}

/// A warning if `text`, decoded from `bytes`, may not be what its author wrote.
pub(super) fn warning(bytes: &[u8], text: &str) -> Option<String> {
    let (at, cause) = if let Some(at) = text.find('\0') {
        let cause = "holds NUL bytes, as UTF-32 or UTF-16 without a byte order mark does, \
                     so items may be missed";
        (at, cause)
    } else {
        let at = text.find(char::REPLACEMENT_CHARACTER)?;
        let (_, _, had_errors) = encoding_rs::UTF_8.decode(bytes);
        if !had_errors {
            return None;
        }
        (at, "is not valid UTF-8, so some of its text is unreadable")
    };
    Some(format!(
        "line {}: the file {cause}; save it as UTF-8",
        text[..at].matches('\n').count() + 1
    ))
}

/// A file's byte order mark, and the encoding that it names.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct Bom(Option<(&'static Encoding, usize)>);

impl Bom {
    pub fn of(bytes: &[u8]) -> Self {
        Self(Encoding::for_bom(bytes))
    }

    fn is(self, encoding: &'static Encoding) -> bool {
        self.0.is_some_and(|(own, _)| own == encoding)
    }

    fn is_utf16(self) -> bool {
        self.is(UTF_16LE) || self.is(UTF_16BE)
    }

    /// The file without its mark and out of UTF-16. Bytes that are not UTF-8 stay as they are.
    pub fn strip(self, bytes: &[u8]) -> Vec<u8> {
        if self.is_utf16() {
            text::decode(bytes).into_owned().into_bytes()
        } else {
            bytes[self.0.map_or(0, |(_, length)| length)..].to_vec()
        }
    }

    /// The reverse of `strip`.
    pub fn restore(self, body: &[u8]) -> Vec<u8> {
        let mark = if self.0.is_some() { "\u{feff}" } else { "" };
        let bytes = [mark.as_bytes(), body].concat();
        if !self.is_utf16() {
            return bytes;
        }
        let order = if self.is(UTF_16LE) {
            u16::to_le_bytes
        } else {
            u16::to_be_bytes
        };
        String::from_utf8_lossy(&bytes)
            .encode_utf16()
            .flat_map(order)
            .collect()
    }
}

/// For each `[` in the file, the offset of the byte that holds an ASCII character after it.
///
/// Decoding moves offsets but neither makes nor loses a bracket, so counting brackets leads from
/// text back to bytes.
pub(super) fn after_brackets(bytes: &[u8]) -> Vec<usize> {
    let bom = Bom::of(bytes);
    let (bracket, distance): (&[u8], usize) = if bom.is(UTF_16LE) {
        (b"[\0", 2)
    } else if bom.is(UTF_16BE) {
        (b"\0[", 3)
    } else {
        (b"[", 1)
    };
    let units = bytes.chunks(bracket.len()).positions(|it| it == bracket);
    Vec::from_iter(units.map(|index| index * bracket.len() + distance))
}

/// One line of a file.
pub(super) struct RawLine<'a> {
    pub text: &'a [u8],
    /// LF, CRLF or CR; empty for an unfinished last line.
    pub end: &'a [u8],
}

/// Splits a file into lines, whichever line ends it uses.
pub(super) fn lines(bytes: &[u8]) -> impl Iterator<Item = RawLine<'_>> {
    diff::lines(bytes).map(|line| {
        let end_bytes = line.iter().rev().take_while(|it| b"\r\n".contains(it));
        let (text, end) = line.split_at(line.len() - end_bytes.count());
        RawLine { text, end }
    })
}

/// What may stand before the text of a line: indentation, and the markers of quotes and lists.
pub(super) const MARGIN: &[u8] = b" \t>-+*.)0123456789";

/// How many bytes at the start of `bytes` are in `set`.
pub(super) fn run_length(bytes: &[u8], set: &[u8]) -> usize {
    bytes.iter().take_while(|byte| set.contains(byte)).count()
}

/// The most boxes that the gate reads.
const MAX_BOXES: usize = 50_000;

/// The most line ends and markup characters that the gate reads. The parser spends time and memory
/// on each.
const MAX_MARKUP: usize = 500_000;

/// The characters that start or end a Markdown construct, and the line end.
const MARKUP: &[u8] = b"\n*_[]<>`\\&!#-+";

/// A marker of a list nests what follows it, and the parser looks at each open level again on every
/// line. This many such looks cost as much as one markup character.
const LEVELS_PER_MARKUP: usize = 16;

/// The figures of a checklist that the cost of reading it depends on.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct ChecklistSize {
    bytes: usize,
    boxes: usize,
    markup: usize,
}

impl ChecklistSize {
    /// The most bytes that the gate reads, whatever `limits.file_bytes` allows.
    pub const MAX_BYTES: u64 = 5 << 20;

    /// The [`Self::weight`] of a checklist that is just within the limits.
    pub const MAX_WEIGHT: usize = 1_000_000;

    /// Measures the file `bytes`.
    pub fn of(bytes: &[u8]) -> Self {
        let text = text::decode(bytes);
        let mut size = Self {
            bytes: bytes.len(),
            ..Self::default()
        };
        let count = |bytes: &[u8], set: &[u8]| bytes.iter().filter(|it| set.contains(it)).count();
        let (mut deepest, mut levels) = (0, 0);
        for line in text.lines().flat_map(|line| line.split('\r')) {
            let line = line.as_bytes();
            let margin = run_length(line, MARGIN);
            size.markup += 1 + count(line, MARKUP) + count(&line[..margin], b".)");
            size.boxes += usize::from(matches!(line[margin..], [b'[', _, b']', ..]));
            if margin < line.len() || line.iter().any(|byte| b">-+*.)".contains(byte)) {
                // A level takes two columns, a tab up to four, and a quote mark one.
                let columns = |byte: &u8| match byte {
                    b'\t' => 4,
                    b'>' => 2,
                    _ => 1,
                };
                let depth = line[..margin.min(256)].iter().map(columns).sum::<usize>() / 2;
                // Only a line that starts a list item is sure to close the deeper ones.
                let starts_item = line.starts_with(b"- ") || line.starts_with(b"* ");
                deepest = if starts_item {
                    depth
                } else {
                    deepest.max(depth)
                };
            }
            levels += deepest;
        }
        size.markup += levels / LEVELS_PER_MARKUP;
        size
    }

    /// The size of a file of which only the length is known, because it is too long to load.
    pub fn of_length(bytes: u64) -> Self {
        Self {
            bytes: usize::try_from(bytes).unwrap_or(usize::MAX),
            ..Self::default()
        }
    }

    /// How near it comes to the nearest limit, where [`Self::MAX_WEIGHT`] is on it.
    pub fn weight(self) -> usize {
        let share = |(figure, limit, _): (usize, usize, _)| {
            figure.saturating_mul(Self::MAX_WEIGHT).div_ceil(limit)
        };
        self.figures().into_iter().map(share).max().unwrap_or(0)
    }

    /// The figure that is over its limit, in words, or `None` if the checklist can be read.
    pub fn excess(self) -> Option<String> {
        let mut figures = self.figures().into_iter();
        let (figure, limit, unit) = figures.find(|&(figure, limit, _)| figure > limit)?;
        Some(format!(
            "{figure} {unit}; the limit for a checklist is {limit}"
        ))
    }

    /// Each figure, with its limit and its unit.
    fn figures(self) -> [(usize, usize, &'static str); 3] {
        [
            (self.bytes, Self::MAX_BYTES as usize, "bytes"),
            (self.boxes, MAX_BOXES, "boxes"),
            (self.markup, MAX_MARKUP, "lines and markup characters"),
        ]
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_limit_is_named() {
        let deep = format!("{}a\n{}", "- ".repeat(120), "\n".repeat(100_000));
        for (text, excess) in [
            ("- [ ] Step\n".repeat(50_000), None),
            ("- [ ] Step\r".repeat(50_001), Some("50001 boxes")),
            ("*a".repeat(500_000), Some("markup")),
            (deep, Some("markup")),
        ] {
            let size = ChecklistSize::of(text.as_bytes());
            assert_eq!(size.weight() > ChecklistSize::MAX_WEIGHT, excess.is_some());
            assert!(
                size.excess()
                    .unwrap_or_default()
                    .contains(excess.unwrap_or_default())
            );
        }
    }
}
