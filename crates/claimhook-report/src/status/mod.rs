//! The `status` operation: true progress, the queue, what changed lately, and what to do next.
//!
//! The terminal's text, the JSON, the metrics and the pages are all views of a [`Status`].

mod advice;
pub mod items;
pub mod metrics;
pub mod recent;

use std::path::PathBuf;

use claimhook_client::RepoLocation;
use claimhook_core::attempt::AttemptRecord;
use claimhook_core::bookkeeping::SkipCause;
use claimhook_core::checklist::Progress;
use claimhook_core::decision::NextStep;
use claimhook_core::error::Result;
use claimhook_core::operation::Reporter;
use claimhook_core::policy::Policy;
use claimhook_gate::ledger::Ledger;
use claimhook_gate::queue;
use claimhook_gate::verify::{RedBranch, red_branch};
use claimhook_git::{Id, Repo};
use jiff::{SignedDuration, Timestamp};
use serde::Serialize;
use serde_with::{As, DisplayFromStr as Hex};

use self::items::{Costs, ExcusedItem, ItemListing, WaitingItem};
use self::recent::{RecentActivity, RecentHistory, StatusWarning};
use crate::branch::proof::ProofCounts;
use crate::branch::{AcceptedBranch, BranchState, attempts_at, ledger_at};
use crate::night::{AttemptJournal, NightFiles, NightState, NightSummary};

/// How far back the recent activity reaches, unless the caller says.
const DEFAULT_PERIOD: SignedDuration = SignedDuration::from_hours(24);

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
    status_at(location, &state, &branch.name, request, reporter)
}

/// The status of `branch`, which is in `state`, with all else that `location` knows of it.
pub(crate) fn status_at(
    location: &RepoLocation,
    state: &BranchState,
    branch: &str,
    request: &StatusRequest,
    reporter: &dyn Reporter,
) -> Result<Status> {
    let night = match location {
        RepoLocation::Server(_) => None,
        RepoLocation::Clone(clone) => NightSummary::read(&NightFiles::of(&clone.repo)),
    };
    let attempts = attempts_at(location, branch)?;
    let ledger = ledger_at(location);
    let status = Status::new(state, branch, request, ledger, &attempts, night)?;
    if status.proof.unchecked() > 0 && location.is_shallower_than_gate() {
        reporter.warning(
            "this clone is shallow, so older ticks show as unchecked; \
             `git fetch --unshallow` brings their marks",
        );
    }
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
    let state = BranchState::read(repo, policy, tip)?;
    let attempts = AttemptJournal::of(files).read();
    let request = StatusRequest::default();
    Status::new(&state, branch, &request, None, &attempts, None)
}

/// How far a branch's checklist has got. It serialises as `claimhook status --json` prints it.
#[derive(Debug, Serialize)]
pub struct Status {
    /// The directory of the server's repository, or of the clone.
    #[serde(skip)]
    pub directory: PathBuf,
    /// The branch that was read, without `refs/heads/`.
    pub branch: String,
    /// The commit that was read; `None` if the branch has none yet.
    #[serde(with = "As::<Option<Hex>>")]
    pub commit: Option<Id>,
    /// The path of the checklist in the repository.
    pub checklist: String,
    /// How many items are done, pending, skipped and parked.
    #[serde(flatten)]
    pub progress: Progress,
    /// How many items there are.
    pub total: usize,
    /// The share of all items that is done, rounded down.
    pub percent: usize,
    /// How the done items are known.
    #[serde(flatten)]
    pub proof: ProofCounts,
    /// What fails, if the gate last saw its verify command fail on the branch itself.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub red: Option<RedBranch>,
    /// A reminder that skipped and parked work is not done, or why there are no items.
    pub note: String,
    /// How many entries are open in the review queue, for all branches.
    pub needs_review: usize,
    /// How many of the open entries are dead letters.
    pub dead_letters: usize,
    /// The open entry that has waited longest.
    pub oldest: Option<OldestEntry>,
    /// What has changed lately.
    pub since: RecentActivity,
    /// The skipped items by cause, the largest group first.
    pub skips: Vec<SkipGroup>,
    /// What the judge set aside for the done items.
    pub excused: Vec<ExcusedItem>,
    /// The pending items that wait for others.
    pub waiting: Vec<WaitingItem>,
    /// What the attempts at the items have cost.
    pub costs: Costs,
    /// The clone's current or last night; `None` on the server, and before the first.
    pub run: Option<NightSummary>,
    /// What the checklist's owner should look into.
    pub warnings: Vec<StatusWarning>,
    /// What to do next, each step with its command.
    pub next: Vec<NextStep>,
    /// Every item as it was read, if that was asked for.
    #[serde(flatten)]
    pub listing: Option<ItemListing>,
}

/// The open entry of the review queue that has waited longest.
#[derive(Debug, Serialize)]
pub struct OldestEntry {
    /// The full name of its ref.
    pub entry: String,
    /// When it was parked.
    pub time: Timestamp,
    /// The codes of its findings and its task, on one line.
    pub subject: String,
}

/// The items that were skipped for one cause.
#[derive(Debug, Serialize)]
pub struct SkipGroup {
    /// Why they were skipped.
    pub cause: SkipCause,
    /// How many they are.
    pub count: usize,
    /// Their titles, in the order of the checklist.
    pub items: Vec<String>,
    /// The reasons of those whose agent gave one, in the same order.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub reasons: Vec<SkipReason>,
    /// What a requeue needs to apply to just these items.
    #[serde(skip)]
    pub version: String,
}

/// Why an item's agent was blocked.
#[derive(Debug, Serialize)]
pub struct SkipReason {
    /// The item's text.
    pub title: String,
    /// The agent's words.
    pub reason: String,
}

impl Status {
    /// Works out the figures of `state`, which is that of `branch`. Only the server has a `ledger`,
    /// and only a clone a `night`.
    fn new(
        state: &BranchState,
        branch: &str,
        request: &StatusRequest,
        ledger: Option<&Ledger>,
        attempts: &[AttemptRecord],
        night: Option<NightSummary>,
    ) -> Result<Self> {
        let since = request
            .since
            .unwrap_or_else(|| Timestamp::now() - DEFAULT_PERIOD);
        // Commits and tags have their times in whole seconds.
        let since = Timestamp::from_second(since.as_second()).unwrap_or(since);
        let history = RecentHistory::read(state, since)?;
        let activity = RecentActivity::new(state, &history, ledger)?;
        let progress = state.progress();
        let note = state
            .explain_no_items(branch)?
            .unwrap_or_else(|| "Skipped and parked work is not done.".to_owned());
        let repo = state.repo;
        let red = red_branch(repo, state.checklist_path, state.tip);
        let warnings = recent::warnings(state, branch, red.as_ref(), &history, &activity, since);
        let is_running = night.iter().any(|night| night.state == NightState::Running);
        Ok(Self {
            directory: repo.work_tree().unwrap_or(repo.git_dir()).to_owned(),
            branch: branch.to_owned(),
            commit: (!state.tip.is_null()).then_some(state.tip),
            checklist: state.checklist_path.to_owned(),
            progress,
            total: progress.total(),
            percent: progress.percent(),
            proof: ProofCounts::of(state.items().map(|(_, status)| status.proof.as_slice())),
            note,
            needs_review: state.queue.len(),
            dead_letters: state
                .queue
                .iter()
                .filter(|entry| entry.decision.dead_letter)
                .count(),
            oldest: state.queue.first().map(|entry| OldestEntry {
                entry: entry.name.clone(),
                time: entry.time,
                subject: queue::subject(&entry.decision),
            }),
            red,
            warnings,
            since: activity,
            skips: skip_groups(state),
            excused: ExcusedItem::list(state),
            waiting: WaitingItem::list(state),
            costs: Costs::of(&state.checklist, attempts),
            run: night,
            next: advice::next_steps(state, request.branch.as_ref().map(|_| branch), is_running),
            listing: request.list_items.then(|| ItemListing::new(state)),
        })
    }
}

fn skip_groups(state: &BranchState) -> Vec<SkipGroup> {
    state
        .skipped_by_cause()
        .into_iter()
        .map(|(cause, items)| SkipGroup {
            cause: cause.clone(),
            count: items.len(),
            version: state.version_of(&state.skipped_for(cause)),
            items: items.iter().map(|item| item.title.clone()).collect(),
            reasons: (state.items())
                .filter(|(_, status)| status.cause.as_ref() == Some(cause))
                .filter_map(|(item, status)| {
                    let (title, reason) = (item.title.clone(), status.reason.clone()?);
                    Some(SkipReason { title, reason })
                })
                .collect(),
        })
        .collect()
}
