//! Working the queue: [`show()`] an entry, then [`approve()`], [`reject()`], [`send_back()`] or
//! [`retry()`] it.
//!
//! Showing an entry yields its [`EntryVersion`], and an action that is given that version applies
//! to just what was shown. A page shows what [`inspect()`] gives, and calls [`act_on_shown()`].

mod actions;
mod inspect;
mod land_entry;
mod landing_plan;
mod patch;
mod show;
mod under_way;
mod version;

pub use self::actions::{
    Approval, EntryAction, RetrySummary, RetryTarget, act_on_shown, approve, reject, retry,
    send_back, test_ahead,
};
pub use self::inspect::{EntryInspection, InspectedClaim, InspectedFile, inspect};
pub use self::land_entry::{ReviewOutcome, ReviewResult};
pub use self::landing_plan::LandingMethod;
pub use self::patch::Patch;
pub use self::show::{ClaimedWork, EntryDetails, LandingPreview, conflicts, show};
pub use self::under_way::entries_being_landed;
pub use self::version::{EntryVersion, ShownEntries};
