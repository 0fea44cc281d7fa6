//! Tells the owner's items from those that an agent wrote, so that no agent writes its own excuse.

use std::collections::HashSet;

use claimhook_core::checklist::{Checklist, Item};
use claimhook_core::error::Result;

use super::checklist::read_at;
use super::context::EvaluationContext;
use super::outcome::ClaimRange;
use crate::ledger::agents_items;

/// Notes which ticks of `claims`, the oldest first, rest on items that an agent wrote.
pub(super) fn note_agents_items(
    context: &EvaluationContext<'_>,
    claims: &mut [ClaimRange],
) -> Result {
    let mut pushed = HashSet::new();
    for claim in claims {
        pushed.extend(claim.new_item_keys.iter().cloned());
        let is_agents = |key: &str| match context.ledger {
            _ if pushed.contains(key) => Ok(true),
            Some(ledger) => agents_items::contains(ledger, key),
            None => Ok(false),
        };
        for item in &mut claim.ticked {
            if is_agents(&item.key)? {
                (item.annotations.no_test, claim.has_no_excuse) = (false, true);
            }
        }
        if claim.free_ticks.is_empty() {
            continue;
        }
        let list = Checklist::parse(&read_at(context, claim.range.end)?.unwrap_or_default());
        for parent in &claim.free_ticks {
            let below = keys_below(&list, parent);
            let authors: Vec<bool> = below
                .iter()
                .map(|key| is_agents(key))
                .collect::<Result<_>>()?;
            if authors.contains(&true) {
                claim.split_parents.push((parent.clone(), below));
            }
        }
    }
    Ok(())
}

/// The keys of all the items of `list` that are nested in `parent`, which may have moved.
fn keys_below(list: &Checklist, parent: &Item) -> Vec<String> {
    let items = list.items();
    let by_title = || items.iter().position(|item| item.title == parent.title);
    let Some(at) = items
        .iter()
        .position(|item| item.key == parent.key)
        .or_else(by_title)
    else {
        return Vec::new();
    };
    let below = items[at + 1..]
        .iter()
        .take_while(|item| item.parent >= Some(at));
    below.map(|item| item.key.clone()).collect()
}
