//! Working the queue: [`show()`] an entry, then [`approve()`], [`reject()`] or [`retry()`] it.
//!
//! A page shows what [`inspect()`] gives, and has [`act_on_shown()`] apply to just that.

mod act_on_shown;
mod approve;
mod full_patch;
mod inspect;
mod land_entry;
mod landing_plan;
mod outcome;
mod reject;
mod retry;
mod show;
mod version;
mod waiver;

pub use self::act_on_shown::{EntryAction, act_on_shown};
pub use self::approve::approve;
pub use self::inspect::{EntryInspection, InspectedClaim, InspectedFile, inspect};
pub use self::landing_plan::LandingMethod;
pub use self::outcome::{ReviewOutcome, ReviewResult};
pub use self::reject::reject;
pub use self::retry::{RetrySummary, RetryTarget, retry};
pub use self::show::{ClaimedWork, EntryDetails, LandingPreview, show};
pub use self::version::EntryVersion;
