//! Passes a command's output to its log, its listener and a bounded tail, without colours or secrets.
//!
//! Output is cut only between lines, and never inside a private key, so that no secret is cut in
//! two before it is masked.

use std::fs::File;
use std::io::Write;
use std::time::{Duration, Instant};

use anstream::adapter::strip_str;
use bstr::ByteSlice;
use claimhook_core::secrets::mask;

const LINE_ENDS: [char; 2] = ['\n', '\r'];

/// How much of the end of the output a run keeps.
const TAIL_BYTES: usize = 64 << 10;

/// How much of one command's output a log keeps, besides the tail, so that no disk fills up.
const MAX_LOG_BYTES: usize = 32 << 20;

/// The longest line that a listener is given. A longer one is passed over.
const MAX_LINE_BYTES: usize = 4 << 20;

/// How long the first line of a private key may be, and how long the whole key.
const MAX_KEY_HEADING_BYTES: usize = 64;
const MAX_KEY_BYTES: usize = 16 << 10;

/// The output of one command.
pub(super) struct Output<'a> {
    log: Option<File>,
    on_line: Option<&'a mut dyn FnMut(&str) -> bool>,
    /// What has been read and not yet passed on.
    pending: Vec<u8>,
    /// Whether `pending` starts inside a line that was too long.
    is_mid_line: bool,
    passed_bytes: usize,
    tail: String,
    last_progress: Instant,
}

impl<'a> Output<'a> {
    pub fn new(log: Option<File>, on_line: Option<&'a mut dyn FnMut(&str) -> bool>) -> Self {
        Self {
            log,
            on_line,
            pending: Vec::new(),
            is_mid_line: false,
            passed_bytes: 0,
            tail: String::new(),
            last_progress: Instant::now(),
        }
    }

    /// How long the command has shown no progress.
    pub fn silence(&self) -> Duration {
        self.last_progress.elapsed()
    }

    /// Takes more output.
    pub fn push(&mut self, chunk: &[u8]) {
        self.pending.extend_from_slice(chunk);
        let is_full = self.pending.len() > MAX_LINE_BYTES;
        if self.log.is_none() && self.on_line.is_none() {
            // Only the tail is wanted, so the start of a flood is dropped unread.
            if self.pending.len() > 4 * TAIL_BYTES {
                let unwanted = &self.pending[..self.pending.len() - 2 * TAIL_BYTES];
                let end = whole_lines(unwanted).unwrap_or(unwanted.len());
                self.pending.drain(..end);
            }
        } else if is_full || chunk.find_byteset(b"\n\r").is_some() {
            let end = whole_lines(&self.pending).or(is_full.then_some(self.pending.len()));
            self.pass_on(end.unwrap_or(0));
        }
        if self.on_line.is_none() || !self.pending.is_empty() {
            self.last_progress = Instant::now();
        }
    }

    /// Passes on what is left, and returns the tail.
    pub fn finish(mut self) -> String {
        self.pass_on(self.pending.len());
        if let Some(log) = self.log.as_mut()
            && self.passed_bytes > MAX_LOG_BYTES
        {
            let (total, tail) = (self.passed_bytes, &self.tail);
            let _ = write!(
                log,
                "\n==> the log is cut here; the end of {total} bytes follows\n{tail}"
            );
        }
        self.tail
    }

    fn pass_on(&mut self, end: usize) {
        let plain = strip_str(&String::from_utf8_lossy(&self.pending[..end])).to_string();
        self.pending.drain(..end);
        let text = mask(&plain);
        if let Some(log) = &mut self.log {
            let room = MAX_LOG_BYTES.saturating_sub(self.passed_bytes);
            // A log that cannot be written stops no work.
            let _ = log.write_all(&text.as_bytes()[..text.len().min(room)]);
        }
        self.passed_bytes = self.passed_bytes.saturating_add(text.len());
        if let Some(on_line) = &mut self.on_line {
            for line in text.split_inclusive(LINE_ENDS) {
                let is_too_long = self.is_mid_line || line.len() > MAX_LINE_BYTES;
                self.is_mid_line = !line.ends_with(LINE_ENDS);
                if is_too_long || on_line(line.trim_ascii_end()) {
                    self.last_progress = Instant::now();
                }
            }
        }
        self.tail.push_str(&text);
        let excess = self.tail.len().saturating_sub(TAIL_BYTES);
        self.tail.drain(..self.tail.ceil_char_boundary(excess));
    }
}

/// The length of the whole lines in `bytes`, up to any private key that has not ended yet.
fn whole_lines(bytes: &[u8]) -> Option<usize> {
    let last_line_end = |end: usize| bytes[..end].rfind_byteset(b"\n\r").map(|at| at + 1);
    let end = last_line_end(bytes.len())?;
    let recent = end.saturating_sub(MAX_KEY_BYTES);
    let open_key =
        (bytes[recent..end].rfind("-----BEGIN").map(|at| recent + at)).filter(|&start| {
            let key = &bytes[start..end];
            let heading = key.find_byteset(b"\n\r");
            heading.is_some_and(|length| length < MAX_KEY_HEADING_BYTES)
                && !key.contains_str("-----END")
        });
    open_key.map_or(Some(end), last_line_end)
}
