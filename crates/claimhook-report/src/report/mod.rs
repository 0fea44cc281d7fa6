//! The `report` operation: a status with the history behind it.
//!
//! It shows how the counts moved, what each requeue recovered, and how many attempts tasks took.

mod attempts;
mod chart;
pub(crate) mod figures;
pub(crate) mod page;
mod queue_replay;
mod requeues;
mod timeline;

use claimhook_client::RepoLocation;
use claimhook_core::error::Result;
use claimhook_core::finding::Verdict;
use claimhook_core::reporter::Reporter;
use claimhook_gate::ledger::{Ledger, LogEntry, LogFilter, read_log};
use claimhook_gate::queue;

use self::attempts::AttemptCounts;
use self::figures::{OpenEntry, ProgressReport};
use self::timeline::Timeline;
use crate::accepted_branch::AcceptedBranch;
use crate::status::figures::{Status, StatusOptions};
use crate::status::listing::ItemListing;
use crate::status::options_at;

/// What [`report()`] is asked for.
#[derive(Debug, Clone, Default)]
pub struct ReportRequest {
    /// The branch to read; `None` for the server's default branch or the clone's upstream.
    pub branch: Option<String>,
}

/// Reads the status and the whole history of a branch as the gate has accepted it.
///
/// A clone fetches first. If it cannot, it warns and reports on what it last fetched.
pub fn report(
    location: &RepoLocation,
    request: &ReportRequest,
    reporter: &dyn Reporter,
) -> Result<ProgressReport> {
    location.refresh(reporter)?;
    let branch = AcceptedBranch::find(location, request.branch.as_deref(), reporter)?;
    let state = branch.read_state(location.repo())?;
    let options = StatusOptions {
        advice_names_branch: request.branch.is_some(),
        ..options_at(location, &branch.name)?
    };
    let ledger = options.ledger;
    let status = Status::new(&state, &branch.name, &options)?;

    let closed = queue::entries(state.repo, queue::CLOSED)?;
    let commits = state.history.all_commits()?;
    let parked_log = log_with_verdict(ledger, Verdict::Parked)?.unwrap_or_default();
    let timeline = Timeline::read(&state, &closed, &parked_log)?;
    let requeues = requeues::find(&state, &commits, &closed, &timeline)?;
    let accepted_log = log_with_verdict(ledger, Verdict::Accepted)?;
    let strikes = branch.policy.strikes;
    Ok(ProgressReport {
        status,
        history: timeline.points,
        requeues,
        attempts: AttemptCounts::new(&commits, &closed, accepted_log.as_deref(), strikes),
        queue: OpenEntry::list(&state),
        listing: ItemListing::new(&state),
    })
}

/// What the log has with `verdict`, oldest first; `None` where there is no ledger.
fn log_with_verdict(ledger: Option<&Ledger>, verdict: Verdict) -> Result<Option<Vec<LogEntry>>> {
    let mut filter = LogFilter::default();
    filter.verdict = Some(verdict);
    ledger.map(|ledger| read_log(ledger, &filter)).transpose()
}
