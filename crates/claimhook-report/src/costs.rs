//! What the attempts at each item have cost, by the runners' records.

use std::collections::HashMap;

use claimhook_client::RepoLocation;
use claimhook_core::attempt::AttemptRecord;
use claimhook_core::checklist::Checklist;
use claimhook_core::error::Result;
use claimhook_core::usage::UsageTotal;
use claimhook_gate::ledger::read_attempts;
use serde::Serialize;

use crate::night::{AttemptJournal, NightFiles};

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
    /// Its line in the checklist, counted from 1.
    pub line: usize,
    /// Its text.
    pub title: String,
    /// How long agents worked on it.
    pub seconds: u64,
    /// What they spent.
    #[serde(flatten)]
    pub spent: UsageTotal,
}

impl Costs {
    /// Adds up those of `attempts` that are about an item of `checklist`.
    pub(crate) fn of(checklist: &Checklist, attempts: &[AttemptRecord]) -> Self {
        let mut by_key = HashMap::<&str, Vec<&AttemptRecord>>::new();
        for attempt in attempts {
            by_key.entry(&attempt.key).or_default().push(attempt);
        }
        let mut costs = Self::default();
        for item in checklist.items() {
            let mut cost = ItemCost::default();
            for attempt in by_key.get(item.key.as_str()).into_iter().flatten() {
                attempt.add_to(&mut cost.spent);
                attempt.add_to(&mut costs.total);
                cost.seconds = cost.seconds.saturating_add(attempt.seconds);
            }
            if cost.spent.attempts > 0 {
                (cost.line, cost.title) = (item.line, item.title.clone());
                costs.items.push(cost);
            }
        }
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

/// The attempts that are known at `location`, oldest first.
pub(crate) fn attempts_at(location: &RepoLocation, branch: &str) -> Result<Vec<AttemptRecord>> {
    match location {
        RepoLocation::Server(gate) => read_attempts(gate.ledger(), branch),
        RepoLocation::Clone(clone) => Ok(AttemptJournal::of(&NightFiles::of(&clone.repo)).read()),
    }
}
