//! Passes on what one job reports: to the caller, and into the night's record.

use claimhook_core::checklist::Progress;
use claimhook_core::reporter::Reporter;

use crate::events::{Activity, RunEvent, RunObserver};
use crate::recorder::NightRecorder;

/// The observer of one job, or of the night as a whole.
pub(crate) struct JobObserver<'a> {
    /// The caller's observer.
    pub caller: &'a dyn RunObserver,
    /// The night's record.
    pub recorder: &'a NightRecorder,
    /// The job's index, from 0.
    pub index: usize,
    /// The number by which people know the job. It has none if it is the only one.
    pub number: Option<usize>,
}

impl RunObserver for JobObserver<'_> {
    fn event(&self, event: RunEvent<'_>) {
        self.recorder.feed.add_event(self.number, event.to_string());
        match self.number {
            Some(number) => self.caller.job_event(number, event),
            None => self.caller.event(event),
        }
    }

    fn activity(&self, activity: Activity<'_>) {
        (self.recorder).note_activity(self.index, activity.to_string());
        self.caller.activity(activity);
    }

    fn counts(&self, progress: Progress) {
        self.caller.counts(progress);
    }
}

impl Reporter for JobObserver<'_> {
    fn progress(&self, message: &str) {
        self.caller.progress(message);
    }

    fn warning(&self, message: &str) {
        let line = format!("warning: {message}");
        self.recorder.feed.add_event(self.number, line);
        self.caller.warning(message);
    }
}
