//! Selects the skipped items and dead letters for a requeue, which `claimhook-client` carries out.

use std::collections::BTreeSet;

use claimhook_client::RepoLocation;
use claimhook_client::requeue::{RequeueSelection, RequeuedItem};
use claimhook_core::bookkeeping::SkipCause;
use claimhook_core::checklist::ItemState;
use claimhook_core::error::{Error, Result};
use claimhook_core::operation::Reporter;
use claimhook_git::{Id, Repo};
use serde::Deserialize;

use crate::branch::{AcceptedBranch, BranchState, ProgressBucket, item_names, skip_causes};

/// Which skipped items and dead letters a requeue brings back.
#[derive(Debug)]
pub enum RequeueFilter {
    /// All of them.
    All,
    /// Those named: an item by its text, label or line, or a dead letter by its task or commit.
    Named(Vec<String>),
    /// Those skipped for one of these causes. Case is ignored, and `_` is the same as `-`.
    Causes(Vec<SkipCause>),
    /// Just what a page showed. It is an error if that is no longer how those items stand.
    Shown(ShownItems),
}

/// What a page showed beside the button of a requeue.
#[derive(Debug, Deserialize)]
#[serde(untagged)]
pub enum ShownItems {
    /// The items that were skipped for one cause.
    Cause {
        /// That cause.
        cause: SkipCause,
        /// The version of their group in the status.
        version: String,
    },
    /// One item.
    Item {
        /// Its key.
        key: String,
        /// The version of its story.
        version: String,
    },
    /// One dead letter, which brings back any skipped item that it worked on.
    DeadLetter {
        /// Its ref.
        entry: String,
    },
}

/// Chooses what a filter brings back on one branch.
pub struct RequeueSelector {
    branch: AcceptedBranch,
    filter: RequeueFilter,
}

impl RequeueSelector {
    /// A selector for the branch `requested`, or else the default one. A clone must be able to fetch.
    pub fn new(
        location: &RepoLocation,
        requested: Option<&str>,
        filter: RequeueFilter,
        reporter: &dyn Reporter,
    ) -> Result<Self> {
        match location {
            RepoLocation::Server(gate) => gate.settle()?,
            // What was last fetched is good enough for a status, but not for a change.
            RepoLocation::Clone(upstream) => upstream.fetch()?,
        }
        let branch = AcceptedBranch::find(location, requested, reporter)?;
        Ok(Self { branch, filter })
    }

    /// The name of the branch, without `refs/heads/`.
    pub fn branch(&self) -> &str {
        &self.branch.name
    }

    /// What the filter matches while the branch stands at `tip`.
    pub fn select(&self, repo: &Repo, tip: Id) -> Result<RequeueSelection> {
        let state = &BranchState::read(repo, &self.branch.policy, tip)?;
        let Candidates { items, entries } = match &self.filter {
            RequeueFilter::All => by_cause(state, |_| true),
            RequeueFilter::Causes(wanted) => by_cause(state, |cause| {
                wanted.iter().any(|wanted| is_same_cause(wanted, cause))
            }),
            RequeueFilter::Named(names) => by_name(state, names)?,
            RequeueFilter::Shown(shown) => as_shown(state, shown)?,
        };
        let entries_of_items = entries_of(state, &items);
        let dead_letters_among = |positions: &BTreeSet<usize>| {
            let entries = positions.iter().map(|&position| &state.queue[position]);
            Vec::from_iter(entries.filter(|it| it.decision.dead_letter).cloned())
        };
        let mut dead_letters = dead_letters_among(&entries_of_items);
        let dead_letters_of_items = dead_letters.len();
        dead_letters.extend(dead_letters_among(&(&entries - &entries_of_items)));
        let why_nothing = (items.is_empty() && dead_letters.is_empty())
            .then(|| explain_empty(state, &self.filter, self.branch()));
        let positions = Vec::from_iter(items);
        let describe = |&position: &usize| RequeuedItem {
            line: state.item(position).line,
            title: state.item(position).title.clone(),
            cause: (state.item_status(position).cause.clone()).unwrap_or(SkipCause::Unknown),
        };
        let checklist = state.checklist.with_state(&positions, ItemState::Pending);
        Ok(RequeueSelection {
            items: positions.iter().map(describe).collect(),
            dead_letters,
            dead_letters_of_items,
            checklist: (state.checklist_path.to_owned(), checklist),
            why_nothing: why_nothing.transpose()?,
        })
    }
}

/// What a filter matches.
#[derive(Default)]
struct Candidates {
    /// The positions in the checklist of skipped items.
    items: BTreeSet<usize>,
    /// The positions in the queue of entries, which need not be dead letters.
    entries: BTreeSet<usize>,
}

/// The skipped items, and the entries with no skipped item, whose cause passes `is_wanted`.
///
/// A skipped item's dead letter goes with the item, under the cause that status shows for that.
fn by_cause(state: &BranchState, is_wanted: impl Fn(&SkipCause) -> bool) -> Candidates {
    let skipped = state.positions_where(|_, status| status.bucket == ProgressBucket::Skipped);
    let entries_of_skipped = entries_of(state, &skipped);
    let items = state.positions_where(|_, status| status.cause.as_ref().is_some_and(&is_wanted));
    let cause_of = |position: usize| skip_causes::of_dead_letter(&state.queue[position].decision);
    let entries = (0..state.queue.len()).filter(|position| {
        !entries_of_skipped.contains(position) && is_wanted(&cause_of(*position))
    });
    Candidates {
        items: items.into_iter().collect(),
        entries: entries.collect(),
    }
}

/// The skipped items and the entries that `names` stand for.
fn by_name(state: &BranchState, names: &[String]) -> Result<Candidates> {
    let is_skipped =
        |&position: &usize| state.item_status(position).bucket == ProgressBucket::Skipped;
    let mut candidates = Candidates::default();
    for name in names {
        let named = item_names::find_requeueable(state, name.trim())?;
        candidates.entries.extend(entries_of(state, &named.items));
        candidates.entries.extend(named.entries);
        candidates
            .items
            .extend(named.items.into_iter().filter(is_skipped));
    }
    Ok(candidates)
}

/// What was `shown`, unless that has changed.
fn as_shown(state: &BranchState, shown: &ShownItems) -> Result<Candidates> {
    let changed = || {
        Error::declined("these items have changed since they were shown")
            .with_hint("This request changed nothing. Look at them again.")
    };
    let (mut items, version) = match shown {
        ShownItems::Cause { cause, version } => (state.skipped_for(cause), version),
        ShownItems::Item { key, version } => (vec![item_names::find_by_key(state, key)?], version),
        ShownItems::DeadLetter { entry } if state.queue.iter().any(|it| it.name == *entry) => {
            return by_name(state, std::slice::from_ref(entry));
        }
        ShownItems::DeadLetter { .. } => return Err(changed()),
    };
    if state.version_of(&items) != *version {
        return Err(changed());
    }
    let entries = entries_of(state, &items);
    items.retain(|&item| state.item_status(item).bucket == ProgressBucket::Skipped);
    let items = items.into_iter().collect();
    Ok(Candidates { items, entries })
}

/// The positions of the open entries that worked on any of `items`.
fn entries_of<'a>(
    state: &BranchState,
    items: impl IntoIterator<Item = &'a usize>,
) -> BTreeSet<usize> {
    items
        .into_iter()
        .flat_map(|&position| &state.item_status(position).entries)
        .copied()
        .collect()
}

/// Whether a cause as a user typed it means `cause`, as `stub-added` means `STUB_ADDED`.
fn is_same_cause(typed: &SkipCause, cause: &SkipCause) -> bool {
    let spelling = |cause: &SkipCause| cause.to_string().replace('_', "-");
    spelling(typed)
        .trim()
        .eq_ignore_ascii_case(&spelling(cause))
}

/// Says why `filter` selects nothing on `branch`.
fn explain_empty(state: &BranchState, filter: &RequeueFilter, branch: &str) -> Result<String> {
    if let Some(explanation) = state.explain_no_items(branch)? {
        return Ok(explanation);
    }
    Ok(match filter {
        RequeueFilter::All => "No item is skipped, and there is no dead letter.".to_owned(),
        RequeueFilter::Named(_) | RequeueFilter::Shown(_) => {
            "What you named is not skipped, and has no dead letter.".to_owned()
        }
        RequeueFilter::Causes(wanted) => {
            let wanted: Vec<String> = wanted.iter().map(ToString::to_string).collect();
            let wanted = wanted.join(" or ");
            let groups = state.skipped_by_cause();
            let known: Vec<String> = groups.iter().map(|(cause, _)| cause.to_string()).collect();
            if known.is_empty() {
                format!("No item is skipped, and no dead letter is for {wanted}.")
            } else {
                let known = known.join(", ");
                format!("No item was skipped for {wanted}. The causes are: {known}.")
            }
        }
    })
}
