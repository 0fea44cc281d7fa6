//! Selects the skipped items and dead letters of a requeue, and makes its commit.

use std::collections::BTreeSet;

use claimhook_core::bookkeeping::{REQUEUE_PREFIX, SkipCause};
use claimhook_core::checklist::ItemState;
use claimhook_core::error::Result;
use claimhook_core::text::one_line;
use claimhook_gate::queue::QueueEntry;
use claimhook_git::Id;

use super::outcome::RequeuedItem;
use super::request::RequeueFilter;
use crate::branch_state::{BranchState, ProgressBucket};
use crate::{item_names, skip_causes};

/// What a requeue brings back, as the branch stood at one commit.
#[derive(Default)]
pub(super) struct RequeueSelection {
    /// The skipped items, in the order of the checklist.
    pub items: Vec<RequeuedItem>,
    /// The dead letters of `items`. They close when an operator's commit brings the items back.
    pub dead_letters_of_items: Vec<QueueEntry>,
    /// The dead letters that no commit can close, since they have no item marked `[!]`.
    pub dead_letters_without_item: Vec<QueueEntry>,
    /// The commit that makes `items` pending, if one was made. No ref reaches it at first.
    pub commit: Option<Id>,
    /// The positions of `items` in the checklist.
    item_positions: Vec<usize>,
}

impl RequeueSelection {
    /// Selects what `filter` asks for, and makes no commit.
    pub fn new(state: &BranchState, filter: &RequeueFilter) -> Result<Self> {
        let Candidates { items, entries } = match filter {
            RequeueFilter::All => by_cause(state, |_| true),
            RequeueFilter::Causes(wanted) => by_cause(state, |cause| {
                wanted.iter().any(|wanted| is_same_cause(wanted, cause))
            }),
            RequeueFilter::Named(names) => by_name(state, names)?,
        };
        let entries_of_items = entries_of(state, &items);
        let dead_letters_among = |positions: &BTreeSet<usize>| {
            positions
                .iter()
                .map(|&position| &state.queue[position])
                .filter(|entry| entry.decision.dead_letter)
                .cloned()
                .collect()
        };
        Ok(Self {
            items: items
                .iter()
                .map(|&position| describe_item(state, position))
                .collect(),
            dead_letters_of_items: dead_letters_among(&entries_of_items),
            dead_letters_without_item: dead_letters_among(&(&entries - &entries_of_items)),
            commit: None,
            item_positions: items.into_iter().collect(),
        })
    }

    /// Adds the commit that makes the items pending on top of `state`, if there are any items.
    pub fn with_commit(mut self, state: &BranchState, author: &str, reason: &str) -> Result<Self> {
        if self.items.is_empty() {
            return Ok(self);
        }
        let repo = state.repo;
        let checklist = state
            .checklist
            .with_state(&self.item_positions, ItemState::Pending);
        let tree = repo.with_file(
            repo.commit(state.tip)?.tree,
            state.checklist_path,
            &checklist,
        )?;
        let message = format!("{REQUEUE_PREFIX}{}", one_line(reason));
        self.commit = Some(repo.make_commit(tree, &[state.tip], author, &message)?);
        Ok(self)
    }

    /// All the selected dead letters, those of the items first.
    pub fn dead_letters(&self) -> impl Iterator<Item = &QueueEntry> {
        self.dead_letters_of_items
            .iter()
            .chain(&self.dead_letters_without_item)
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
    let entries = (0..state.queue.len())
        .filter(|position| !entries_of_skipped.contains(position))
        .filter(|&position| {
            is_wanted(&skip_causes::of_dead_letter(
                &state.queue[position].decision,
            ))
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

fn describe_item(state: &BranchState, position: usize) -> RequeuedItem {
    let item = state.item(position);
    let cause = state.item_status(position).cause.clone();
    RequeuedItem {
        line: item.line,
        title: item.title.clone(),
        cause: cause.unwrap_or(SkipCause::Unknown),
    }
}

/// Whether a cause as a user typed it means `cause`, as `stub-added` means `STUB_ADDED`.
fn is_same_cause(typed: &SkipCause, cause: &SkipCause) -> bool {
    let spelling = |cause: &SkipCause| cause.to_string().replace('_', "-");
    spelling(typed)
        .trim()
        .eq_ignore_ascii_case(&spelling(cause))
}

/// Says why `filter` selects nothing on `branch`.
pub(super) fn explain_empty(
    state: &BranchState,
    filter: &RequeueFilter,
    branch: &str,
) -> Result<String> {
    if let Some(explanation) = state.explain_no_items(branch)? {
        return Ok(explanation);
    }
    Ok(match filter {
        RequeueFilter::All => "No item is skipped, and there is no dead letter.".to_owned(),
        RequeueFilter::Named(_) => {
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
