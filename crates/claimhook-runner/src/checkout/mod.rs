//! One job's own repository and working tree, in which the agent works.

mod checklist;
mod rebase;
mod setup;
mod working_copy;

pub(crate) use self::checklist::set_markers;
pub(crate) use self::rebase::{
    Rebase, StartingPoint, adopt_work, has_conflicts, rebase_work, restore_work,
};
pub(crate) use self::setup::open_checkout;
pub(crate) use self::working_copy::Checkout;
