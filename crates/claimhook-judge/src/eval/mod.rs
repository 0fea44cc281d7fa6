//! Scores a judge, together with the exact checks, on labelled cases, and calibrates its threshold.
//!
//! [`score_judge`] is the operation. [`read_cases`] gives it the cases of a file.

mod calibration;
mod cases;
mod journal;
mod report;
mod score;

pub use self::calibration::{
    Calibration, CalibrationGoal, CalibrationOutcome, JudgeStops, ThresholdTrial,
};
pub use self::cases::{CaseCommit, CaseLabel, CommitReader, EvalCase, WrittenCase, read_cases};
pub use self::report::{CaseResult, EvalReport, KindStopRate, StopRate};
pub use self::score::{EvalProgress, EvalRequest, score_judge};
