//! The line on standard error that is drawn again and again while a night or an `eval` goes on. Events
//! and warnings are printed above it.

use std::time::Duration;

use claimhook_core::checklist::Progress;
use claimhook_core::operation::Reporter;
use claimhook_core::text::one_line;
use claimhook_judge::eval::EvalProgress;
use claimhook_runner::RunObserver;
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use jiff::Timestamp;

use super::night::job_prefix;
use crate::terminal::Terminal;
use crate::times;

/// How often the live line is drawn again.
const REDRAW_INTERVAL: Duration = Duration::from_millis(200);

/// A live line, which is cleared when dropped. It draws nothing unless standard error is a terminal.
pub(crate) struct LiveLine(ProgressBar);

impl LiveLine {
    /// A bar that counts the cases. It shows nothing until they start.
    pub(crate) fn for_eval() -> Self {
        let style = ProgressStyle::with_template("{wide_bar} {pos}/{len} cases, {eta} left");
        Self(ProgressBar::no_length().with_style(style.expect("the template is valid")))
    }

    /// Starts a spinner with the night's counts, and what it is doing.
    pub(crate) fn for_night() -> Self {
        let style = ProgressStyle::with_template("{spinner} {prefix}{elapsed:>3} {wide_msg}");
        let live_line = ProgressBar::new_spinner().with_finish(ProgressFinish::AndClear);
        live_line.set_style(style.expect("the template is valid"));
        if !live_line.is_hidden() {
            live_line.enable_steady_tick(REDRAW_INTERVAL);
        }
        Self(live_line)
    }
}

impl RunObserver for LiveLine {
    fn event(&self, job: Option<usize>, line: &str) {
        let (time, job) = (times::local(Timestamp::now()), job_prefix(job));
        self.0
            .suspend(|| anstream::eprintln!("{time} {job}{}", one_line(line)));
    }

    fn activity(&self, doing: &str) {
        self.0.reset_elapsed();
        self.0.set_message(one_line(doing));
    }

    fn counts(&self, progress: Progress) {
        self.0.set_prefix(format!(
            "{}%: {} done, {} pending, {} skipped, {} parked | ",
            progress.percent(),
            progress.done,
            progress.pending,
            progress.skipped,
            progress.parked
        ));
    }
}

impl EvalProgress for LiveLine {
    fn started(&self, cases: usize) {
        self.0.set_length(cases as u64);
        self.0.reset_eta();
    }

    fn waiting(&self) {
        self.0.tick();
    }

    fn case_finished(&self) {
        self.0.inc(1);
    }
}

impl Reporter for LiveLine {
    fn progress(&self, message: &str) {
        self.0.suspend(|| Terminal.progress(message));
    }

    fn warning(&self, message: &str) {
        self.0.suspend(|| Terminal.warning(message));
    }
}
