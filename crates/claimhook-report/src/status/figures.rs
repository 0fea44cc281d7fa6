//! The figures of a status. The terminal's text, the JSON and the metrics are all views of them.

use std::path::PathBuf;

use claimhook_core::attempt::AttemptRecord;
use claimhook_core::bookkeeping::SkipCause;
use claimhook_core::checklist::Progress;
use claimhook_core::decision::NextStep;
use claimhook_core::error::Result;
use claimhook_gate::ledger::Ledger;
use claimhook_gate::queue;
use claimhook_git::Id;
use jiff::{SignedDuration, Timestamp};
use serde::Serialize;

use super::advice;
use super::listing::ItemListing;
use super::recent::{RecentActivity, RecentHistory};
use super::waiting::WaitingItem;
use super::warnings::{self, StatusWarning};
use crate::branch_state::BranchState;
use crate::costs::Costs;
use crate::night::{NightState, NightSummary};
use crate::proof::ProofCounts;
use crate::serialize;

/// How far back the recent activity reaches, unless the caller says.
const DEFAULT_PERIOD: SignedDuration = SignedDuration::from_hours(24);

/// How far a branch's checklist has got. It serialises as `claimhook status --json` prints it.
#[derive(Debug, Serialize)]
pub struct Status {
    /// The directory of the server's repository, or of the clone.
    #[serde(skip)]
    pub directory: PathBuf,
    /// The branch that was read, without `refs/heads/`.
    pub branch: String,
    /// The commit that was read; `None` if the branch has none yet.
    #[serde(serialize_with = "serialize::optional_id")]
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
}

/// What a status depends on besides the branch.
#[derive(Default)]
pub(crate) struct StatusOptions<'a> {
    /// Where the recent activity starts; `None` for 24 hours ago.
    pub since: Option<Timestamp>,
    /// Where pushes are counted; `None` in a clone.
    pub ledger: Option<&'a Ledger>,
    /// Whether advised commands get `--branch`, for a user who had to name the branch.
    pub advice_names_branch: bool,
    /// The runner's attempts, as far as they are known here.
    pub attempts: Vec<AttemptRecord>,
    /// The clone's current or last night.
    pub night: Option<NightSummary>,
}

impl Status {
    /// Works out the figures of `state`, which is that of `branch`. The listing is left out.
    pub(crate) fn new(state: &BranchState, branch: &str, options: &StatusOptions) -> Result<Self> {
        let since = options
            .since
            .unwrap_or_else(|| Timestamp::now() - DEFAULT_PERIOD);
        // Commits and tags have their times in whole seconds.
        let since = Timestamp::from_second(since.as_second()).unwrap_or(since);
        let history = RecentHistory::read(state, since)?;
        let activity = RecentActivity::new(state, &history, options.ledger)?;
        let progress = state.progress();
        let note = state
            .explain_no_items(branch)?
            .unwrap_or_else(|| "Skipped and parked work is not done.".to_owned());
        let repo = state.repo;
        let is_running = (options.night.iter()).any(|night| night.state == NightState::Running);
        Ok(Self {
            directory: repo.work_tree().unwrap_or(repo.git_dir()).to_owned(),
            branch: branch.to_owned(),
            commit: (!state.tip.is_null()).then_some(state.tip),
            checklist: state.checklist_path.to_owned(),
            progress,
            total: progress.total(),
            percent: progress.percent(),
            proof: state.proof(),
            note,
            needs_review: state.queue.len(),
            dead_letters: state
                .queue
                .iter()
                .filter(|entry| entry.decision.dead_letter)
                .count(),
            oldest: oldest_entry(state),
            warnings: warnings::find(state, &history, &activity),
            since: activity,
            skips: skip_groups(state),
            waiting: WaitingItem::list(state),
            costs: Costs::of(&state.checklist, &options.attempts),
            run: options.night.clone(),
            next: advice::next_steps(
                state,
                options.advice_names_branch.then_some(branch),
                is_running,
            ),
            listing: None,
        })
    }

    /// Drops the next steps, for a status that is shown before an error that has its own fix.
    #[must_use]
    pub fn without_advice(self) -> Self {
        Self {
            next: Vec::new(),
            ..self
        }
    }
}

fn oldest_entry(state: &BranchState) -> Option<OldestEntry> {
    state.queue.first().map(|entry| OldestEntry {
        entry: entry.name.clone(),
        time: entry.time,
        subject: queue::subject(&entry.decision),
    })
}

fn skip_groups(state: &BranchState) -> Vec<SkipGroup> {
    state
        .skipped_by_cause()
        .into_iter()
        .map(|(cause, items)| SkipGroup {
            cause: cause.clone(),
            count: items.len(),
            items: items.iter().map(|item| item.title.clone()).collect(),
        })
        .collect()
}
