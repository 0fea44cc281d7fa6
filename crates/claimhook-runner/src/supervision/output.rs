//! Reads a command's output as it comes: into a log, into a bounded tail in memory, and line by
//! line to a listener.

use std::fs::File;
use std::io::{self, PipeReader, Read, Write};
use std::sync::mpsc::{self, Receiver};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

/// How much of one command's output a log keeps, besides the tail, so that no disk fills up.
const MAX_LOG_BYTES: usize = 32 << 20;

/// The tail holds at least this much of the end of the output, and at most twice as much.
const TAIL_BYTES: usize = 64 << 10;

/// How long to wait for the end of the output. A daemon that is not ours may hold the pipe open.
const DRAIN_TIMEOUT: Duration = Duration::from_secs(2);

/// The longest line that a listener is given. A longer one is passed over.
const MAX_LINE_BYTES: usize = 4 << 20;

/// Is given a command's output line by line.
pub(crate) trait OutputListener: Send {
    /// Takes a `line` with no colours, and returns whether it shows that the command is getting on.
    /// One that does not, such as the same error again, counts as silence.
    fn line(&mut self, line: &str) -> bool;
}

/// A listener that its owner can still read once the command has ended.
pub(crate) type SharedListener = Arc<Mutex<dyn OutputListener>>;

/// A thread that reads one command's output.
pub(super) struct OutputWatcher {
    recent: Arc<Mutex<RecentOutput>>,
    finished: Receiver<()>,
}

struct RecentOutput {
    tail: Vec<u8>,
    last_read: Instant,
}

impl OutputWatcher {
    /// Starts to read `output`, and to copy it to `log` and `listener`.
    pub fn start(output: PipeReader, log: Option<File>, listener: Option<SharedListener>) -> Self {
        let recent = Arc::new(Mutex::new(RecentOutput {
            tail: Vec::new(),
            last_read: Instant::now(),
        }));
        let shared = Arc::clone(&recent);
        let (sender, finished) = mpsc::channel();
        std::thread::spawn(move || {
            copy_output(output, log, listener.map(LineSplitter::new), &shared);
            sender.send(())
        });
        Self { recent, finished }
    }

    /// How long the command has printed nothing.
    pub fn silence(&self) -> Duration {
        lock(&self.recent).last_read.elapsed()
    }

    /// Waits for the end of the output, and returns its tail without colours.
    pub fn finish(self) -> String {
        let _ = self.finished.recv_timeout(DRAIN_TIMEOUT);
        let recent = lock(&self.recent);
        anstream::adapter::strip_str(&String::from_utf8_lossy(&recent.tail)).to_string()
    }
}

fn copy_output(
    mut output: PipeReader,
    mut log: Option<File>,
    mut lines: Option<LineSplitter>,
    recent: &Mutex<RecentOutput>,
) {
    let mut write_log = |bytes: &[u8]| {
        if let Some(log) = &mut log {
            // A log that cannot be written stops no work.
            let _ = log.write_all(bytes);
        }
    };
    let mut buffer = vec![0; TAIL_BYTES];
    let mut total = 0_usize;
    loop {
        let bytes = match output.read(&mut buffer) {
            Err(cause) if cause.kind() == io::ErrorKind::Interrupted => continue,
            Ok(0) | Err(_) => break,
            Ok(count) => &buffer[..count],
        };
        let room = MAX_LOG_BYTES.saturating_sub(total);
        write_log(&bytes[..bytes.len().min(room)]);
        total = total.saturating_add(bytes.len());

        let is_getting_on = lines.as_mut().is_none_or(|lines| lines.add(bytes));
        let mut recent = lock(recent);
        if is_getting_on {
            recent.last_read = Instant::now();
        }
        recent.tail.extend(bytes);
        if let Some(excess) = recent.tail.len().checked_sub(2 * TAIL_BYTES) {
            recent.tail.drain(..excess + TAIL_BYTES);
        }
    }
    if let Some(lines) = &mut lines {
        lines.end_line();
    }
    if total > MAX_LOG_BYTES {
        let heading = format!("\n==> the log is cut here; the end of {total} bytes follows\n");
        write_log(heading.as_bytes());
        write_log(&lock(recent).tail);
    }
}

/// Cuts output into lines for a listener.
struct LineSplitter {
    listener: SharedListener,
    /// The line so far. It stops growing once it is too long.
    line: Vec<u8>,
}

impl LineSplitter {
    fn new(listener: SharedListener) -> Self {
        let line = Vec::new();
        Self { listener, line }
    }

    /// Takes more output, and returns whether any of it shows that the command is getting on.
    fn add(&mut self, bytes: &[u8]) -> bool {
        let mut is_getting_on = false;
        for piece in bytes.split_inclusive(|byte| matches!(byte, b'\n' | b'\r')) {
            if self.line.len() <= MAX_LINE_BYTES {
                self.line.extend(piece);
            }
            let is_whole = matches!(piece.last(), Some(b'\n' | b'\r'));
            is_getting_on |= !is_whole || self.end_line();
        }
        is_getting_on
    }

    fn end_line(&mut self) -> bool {
        let line = std::mem::take(&mut self.line);
        let text = String::from_utf8_lossy(line.trim_ascii_end());
        line.len() > MAX_LINE_BYTES
            || lock(&self.listener).line(&anstream::adapter::strip_str(&text).to_string())
    }
}

fn lock<T: ?Sized>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
