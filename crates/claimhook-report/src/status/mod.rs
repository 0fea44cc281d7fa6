//! The `status` operation: true progress, the queue, what changed lately, and what to do next.

mod advice;
pub(crate) mod figures;
pub(crate) mod listing;
pub(crate) mod metrics;
pub(crate) mod recent;
pub(crate) mod waiting;
pub(crate) mod warnings;

use claimhook_client::RepoLocation;
use claimhook_core::error::Result;
use claimhook_core::policy::Policy;
use claimhook_core::reporter::Reporter;
use claimhook_git::{Id, Repo};
use jiff::Timestamp;

use self::figures::{Status, StatusOptions};
use self::listing::ItemListing;
use crate::accepted_branch::AcceptedBranch;
use crate::branch_state::BranchState;
use crate::costs::attempts_at;
use crate::night::{AttemptJournal, NightFiles, NightSummary};

/// What [`status()`] is asked for.
#[derive(Debug, Clone, Default)]
pub struct StatusRequest {
    /// The branch to read; `None` for the server's default branch or the clone's upstream.
    pub branch: Option<String>,
    /// Where the recent activity starts; `None` for 24 hours ago.
    pub since: Option<Timestamp>,
    /// Whether to fill in [`Status::listing`].
    pub list_items: bool,
}

/// Reads the status of a branch as the gate has accepted it.
///
/// A clone fetches first. If it cannot, it warns and reports on what it last fetched.
pub fn status(
    location: &RepoLocation,
    request: &StatusRequest,
    reporter: &dyn Reporter,
) -> Result<Status> {
    location.refresh(reporter)?;
    let branch = AcceptedBranch::find(location, request.branch.as_deref(), reporter)?;
    let state = branch.read_state(location.repo())?;
    let options = StatusOptions {
        since: request.since,
        advice_names_branch: request.branch.is_some(),
        ..options_at(location, &branch.name)?
    };
    let mut status = Status::new(&state, &branch.name, &options)?;
    if status.proof.unchecked() > 0 && location.repo().is_shallow() {
        reporter.warning(
            "this clone is shallow, so older ticks show as unchecked; \
             `git fetch --unshallow` brings their marks",
        );
    }
    status.listing = request.list_items.then(|| ItemListing::new(&state));
    Ok(status)
}

/// Reads the status of `branch` at the commit `tip`, with the activity of the last 24 hours.
///
/// It fetches nothing, and so suits a caller that keeps its own clone up to date. The costs are those
/// that `files` record, and the night is left out.
pub fn status_of_commit(
    repo: &Repo,
    policy: &Policy,
    tip: Id,
    branch: &str,
    files: &NightFiles,
) -> Result<Status> {
    let state = BranchState::read(repo, &policy.checklist, tip)?;
    let options = StatusOptions {
        attempts: AttemptJournal::of(files).read(),
        ..StatusOptions::default()
    };
    Status::new(&state, branch, &options)
}

/// What `location` knows of `branch` besides its commits. Only the server has a ledger.
pub(crate) fn options_at<'l>(
    location: &'l RepoLocation,
    branch: &str,
) -> Result<StatusOptions<'l>> {
    let (ledger, night) = match location {
        RepoLocation::Server(gate) => (Some(gate.ledger()), None),
        RepoLocation::Clone(clone) => (None, NightSummary::read(&NightFiles::of(&clone.repo))),
    };
    Ok(StatusOptions {
        ledger,
        night,
        attempts: attempts_at(location, branch)?,
        ..StatusOptions::default()
    })
}
