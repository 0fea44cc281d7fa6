//! What a status says of single items: how each was read, which were excused or wait for others, and what each has cost.

use std::collections::HashMap;

use claimhook_core::attempt::AttemptRecord;
use claimhook_core::bookkeeping::SkipCause;
use claimhook_core::checklist::{Checklist, Item, LeftOut, WorkOrder};
use claimhook_core::proof::{Excuse, ProofMark};
use claimhook_core::usage::UsageTotal;
use serde::Serialize;

use crate::branch::{BranchState, ProgressBucket};

/// How many of the items that one waits for a status lists. Each sub-item waits for all that its
/// parent does, so the lists could otherwise grow with the square of the checklist.
const MAX_AWAITED: usize = 20;

/// Every box of a checklist, as an item or as one that was left out.
#[derive(Debug, Serialize)]
pub struct ItemListing {
    /// The items, in the order of the checklist.
    pub items: Vec<ListedItem>,
    /// The boxes that do not count as items, each with the reason.
    pub left_out: Vec<LeftOut>,
    /// The parser's warnings about lines that may not be read as they were meant.
    #[serde(skip)]
    pub warnings: Vec<String>,
}

/// One item of a checklist, and where it stands.
#[derive(Debug, Serialize)]
pub struct ListedItem {
    /// Identifies it for as long as its text and its headings stay the same, whatever its line.
    pub key: String,
    /// Its line in the checklist, counted from 1.
    pub line: usize,
    /// The group in which it is counted.
    pub state: ProgressBucket,
    /// Its text.
    pub title: String,
    /// The headings above it, the outermost first.
    pub headings: Vec<String>,
    /// How many items it is nested in.
    pub depth: usize,
    /// Whether it is marked for a person, so that no agent is given it.
    pub manual: bool,
    /// Why it was skipped; `None` if it is not skipped.
    pub cause: Option<SkipCause>,
    /// The agent's reason, if it was skipped as blocked.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    /// How it is known to be done; empty if it is not done.
    pub proof: Vec<ProofMark>,
    /// The refs of the open queue entries that worked on it, oldest first.
    pub entries: Vec<String>,
}

impl ItemListing {
    /// Lists the checklist of `state`.
    pub(crate) fn new(state: &BranchState) -> Self {
        let mut items = Vec::<ListedItem>::new();
        for (item, status) in state.items() {
            items.push(ListedItem {
                key: item.key.clone(),
                line: item.line,
                state: status.bucket,
                title: item.title.clone(),
                headings: item.headings.clone(),
                depth: item.parent.map_or(0, |parent| items[parent].depth + 1),
                manual: item.manual,
                cause: status.cause.clone(),
                reason: status.reason.clone(),
                proof: status.proof.clone(),
                entries: status
                    .entries
                    .iter()
                    .map(|&position| state.queue[position].name.clone())
                    .collect(),
            });
        }
        Self {
            items,
            left_out: state.checklist.left_out().to_vec(),
            warnings: state.checklist.warnings().to_vec(),
        }
    }
}

/// A finding that the judge set aside for a done item.
#[derive(Debug, Serialize)]
pub struct ExcusedItem {
    /// The item's line in the checklist, counted from 1.
    pub line: usize,
    /// Its text.
    pub title: String,
    /// The finding's code, and the judge's reason.
    #[serde(flatten)]
    pub excuse: Excuse,
}

impl ExcusedItem {
    /// Those of `state`. The last in the checklist come first, since they are likely to be the newest.
    pub(crate) fn list(state: &BranchState) -> Vec<Self> {
        let mut all = Vec::new();
        for (item, status) in state.items() {
            all.extend(status.excused.iter().map(|excuse| Self {
                line: item.line,
                title: item.title.clone(),
                excuse: excuse.clone(),
            }));
        }
        all.reverse();
        all
    }
}

/// A pending item that `after` or "(depends on …)" holds back.
#[derive(Debug, Clone, Serialize)]
pub struct WaitingItem {
    /// Its line in the checklist, counted from 1.
    pub line: usize,
    /// Its text.
    pub title: String,
    /// The text of an unfinished item that it waits for.
    pub waits_for: String,
    /// Where that item stands.
    pub waits_for_state: ProgressBucket,
    /// Each unfinished item that it waits for, or the first 20.
    pub waits_for_all: Vec<AwaitedItem>,
    /// Whether it waits for more than those.
    pub waits_for_more: bool,
}

/// An unfinished item that another waits for.
#[derive(Debug, Clone, Serialize)]
pub struct AwaitedItem {
    /// As [`ListedItem::key`].
    pub key: String,
    /// Its text.
    pub title: String,
    /// Where it stands.
    pub state: ProgressBucket,
}

impl AwaitedItem {
    /// All that the item at `position` waits for by `order`, if it is pending.
    pub(crate) fn list(
        state: &BranchState,
        order: &WorkOrder,
        position: usize,
    ) -> impl Iterator<Item = Self> {
        let is_pending = state.item_status(position).bucket == ProgressBucket::Pending;
        let awaited = order.all_awaited_by(state.checklist.items(), position);
        awaited.take_while(move |_| is_pending).map(|at| Self {
            key: state.item(at).key.clone(),
            title: state.item(at).title.clone(),
            state: state.item_status(at).bucket,
        })
    }
}

impl WaitingItem {
    /// The waiting items of `state`, in the order of the checklist.
    pub(crate) fn list(state: &BranchState) -> Vec<Self> {
        let items = state.checklist.items();
        let order = WorkOrder::of(items);
        let describe = |(position, item): (usize, &Item)| {
            let mut awaited = AwaitedItem::list(state, &order, position);
            let listed = Vec::from_iter(awaited.by_ref().take(MAX_AWAITED));
            Some(Self {
                line: item.line,
                waits_for: listed.first()?.title.clone(),
                waits_for_state: listed.first()?.state,
                title: item.title.clone(),
                waits_for_all: listed,
                waits_for_more: awaited.next().is_some(),
            })
        };
        items.iter().enumerate().filter_map(describe).collect()
    }
}

/// What the items of a checklist have cost. A clone knows its own attempts, and the server all.
#[derive(Debug, Clone, Default, Serialize)]
pub struct Costs {
    /// The sum for all of them.
    #[serde(flatten)]
    pub total: UsageTotal,
    /// Each item that an agent has worked on, the costliest first.
    pub items: Vec<ItemCost>,
}

/// What the attempts at one item have cost. A `together` group's count for the box that was picked.
#[derive(Debug, Clone, Default, Serialize)]
pub struct ItemCost {
    /// Its line in the checklist, counted from 1; `None` if it has been reworded, moved or removed.
    pub line: Option<usize>,
    /// Its text.
    pub title: String,
    /// How long agents worked on it.
    pub seconds: u64,
    /// What they spent.
    #[serde(flatten)]
    pub spent: UsageTotal,
}

impl Costs {
    /// Adds up `attempts`. What was spent stays counted, also if `checklist` no longer has the item.
    pub(crate) fn of(checklist: &Checklist, attempts: &[AttemptRecord]) -> Self {
        let (mut costs, mut by_key) = (Self::default(), HashMap::<&str, ItemCost>::new());
        for attempt in attempts {
            let cost = by_key.entry(&attempt.key).or_default();
            attempt.add_to(&mut cost.spent);
            attempt.add_to(&mut costs.total);
            cost.seconds = cost.seconds.saturating_add(attempt.seconds);
            cost.title.clone_from(&attempt.item);
        }
        for item in checklist.items() {
            if let Some(mut cost) = by_key.remove(item.key.as_str()) {
                (cost.line, cost.title) = (Some(item.line), item.title.clone());
                costs.items.push(cost);
            }
        }
        let unlisted = attempts.iter().filter_map(|it| by_key.remove(&*it.key));
        costs.items.extend(unlisted);
        costs.items.retain(|cost| cost.spent.attempts > 0);
        let size = |cost: &ItemCost| {
            let usage = cost.spent.usage;
            let tokens = usage.tokens.unwrap_or_default().total();
            (usage.cost_usd.unwrap_or_default(), tokens)
        };
        costs.items.sort_by(|a, b| {
            let (a, b) = (size(a), size(b));
            b.0.total_cmp(&a.0).then(b.1.cmp(&a.1))
        });
        costs
    }
}
