//! A run on standard error: a line for each event, and on a terminal a live line below them.

use std::time::Duration;

use claimhook_core::checklist::Progress;
use claimhook_core::operation::Reporter;
use claimhook_core::text::one_line;
use claimhook_runner::RunObserver;
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use jiff::Timestamp;

use super::night::job_prefix;
use crate::terminal::Terminal;
use crate::times;

/// How often the live line is drawn again.
const REDRAW_INTERVAL: Duration = Duration::from_millis(200);

/// Shows a run as it goes. The live line is cleared when this is dropped.
pub struct RunView {
    /// It draws nothing unless standard error is a terminal.
    live_line: ProgressBar,
}

impl RunView {
    /// Starts the live line.
    pub fn start() -> Self {
        let style = ProgressStyle::with_template("{spinner} {prefix}{elapsed:>3} {wide_msg}");
        let live_line = ProgressBar::new_spinner().with_finish(ProgressFinish::AndClear);
        live_line.set_style(style.expect("the template is valid"));
        if !live_line.is_hidden() {
            live_line.enable_steady_tick(REDRAW_INTERVAL);
        }
        Self { live_line }
    }
}

impl RunObserver for RunView {
    fn event(&self, job: Option<usize>, line: &str) {
        let (time, job) = (times::local(Timestamp::now()), job_prefix(job));
        self.live_line
            .suspend(|| anstream::eprintln!("{time} {job}{}", one_line(line)));
    }

    fn activity(&self, doing: &str) {
        self.live_line.reset_elapsed();
        self.live_line.set_message(one_line(doing));
    }

    fn counts(&self, progress: Progress) {
        let Progress {
            done,
            pending,
            skipped,
            parked,
        } = progress;
        let percent = progress.percent();
        self.live_line.set_prefix(format!(
            "{percent}%: {done} done, {pending} pending, {skipped} skipped, {parked} parked | "
        ));
    }
}

impl Reporter for RunView {
    fn progress(&self, message: &str) {
        self.live_line.suspend(|| Terminal.progress(message));
    }

    fn warning(&self, message: &str) {
        self.live_line.suspend(|| Terminal.warning(message));
    }
}
