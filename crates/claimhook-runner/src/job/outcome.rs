//! How an item's way through a job can end. `record` says what follows from each end.

use claimhook_core::decision::Decision;
use claimhook_core::error::Error;

use crate::night::blame::UnexplainedFailure;
use crate::night::state::Strike;
use crate::outage::{Outage, OutageKind};

/// What a step hands to the next one, or else the outcome that ends the item's way there.
pub(super) type StepResult<T = ()> = Result<T, Outcome>;

/// What came of taking an item.
pub(super) enum Outcome {
    /// The push landed. The item counts as done or skipped once a fetch shows it so.
    Landed,
    /// The attempt failed, and that is the item's fault.
    Strike(Strike),
    /// The gate rejected or parked the commit for what it holds.
    Declined(Box<Decision>),
    /// Something failed that is not the item's fault, and that may pass.
    Outage(Outage),
    /// The agent failed, and only an attempt at another item can show whose fault that is.
    Unexplained(Box<UnexplainedFailure>),
    /// The agent cannot work until a person has mended its set-up.
    CannotWork {
        /// The agent's own words for the fault.
        words: String,
        /// Whether its model had answered in this attempt, so that other items may still work.
        has_answered: bool,
    },
    /// The branch moved, and the work no longer fits it. It conflicts at these paths, if at any.
    Conflict(Vec<String>),
    /// An operator rejected this work while it was parked.
    RejectedByOperator,
    /// The work passes only with packages that the agent installed, and verify does not.
    PackagesMissing,
    /// A parent whose sub-items are done fails a command, as this sentence says.
    ParentNeedsWork(String),
    /// The gate could not verify the work, which stays parked while the night goes on.
    LeftUnverified,
    /// The branch moved or a limit was reached meanwhile, so the next step is picked afresh.
    Stale,
    /// The job cannot go on.
    Error(Error),
}

impl Outcome {
    pub fn outage(kind: OutageKind, reason: String) -> Self {
        Self::Outage(Outage::new(kind, reason))
    }
}

impl From<Error> for Outcome {
    fn from(error: Error) -> Self {
        Self::Error(error)
    }
}

impl From<claimhook_git::Error> for Outcome {
    fn from(error: claimhook_git::Error) -> Self {
        Self::Error(error.into())
    }
}
