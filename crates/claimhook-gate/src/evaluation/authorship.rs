//! Tells the owner's items from those that an agent wrote, so that no agent writes its own excuse.

use std::collections::HashSet;

use claimhook_core::checklist::{Checklist, Item};
use claimhook_core::decision::ClaimRecord;
use claimhook_core::error::Result;
use claimhook_core::strikes::item_key;

use super::checklist::read_at;
use super::context::EvaluationContext;
use super::outcome::{ClaimRange, SplitParent};
use crate::ledger::agents_items;

/// Notes which ticks of `claims`, the oldest first, rest on items that an agent wrote.
pub(super) fn note_agents_items(
    context: &EvaluationContext<'_>,
    claims: &mut [ClaimRange],
) -> Result {
    let mut pushed = HashSet::new();
    for claim in claims {
        pushed.extend(claim.new_wordings.iter().cloned());
        let is_agents = |item: &Item| match context.ledger {
            _ if pushed.contains(&item.wording) => Ok(true),
            Some(ledger) => agents_items::contains(ledger, &item.wording),
            None => Ok(false),
        };
        // A child may be moved away in the very commit that ticks its parent.
        let mut lists = Vec::new();
        if !claim.free_ticks.is_empty() {
            for &commit in claim.range.bases.iter().chain([&claim.range.end]) {
                let text = read_at(context, commit)?.unwrap_or_default();
                lists.push(Checklist::parse(&text));
            }
        }
        for parent in &claim.free_ticks {
            let below = Vec::from_iter(lists.iter().flat_map(|list| items_below(list, parent)));
            let authors: Result<Vec<bool>> = below.iter().copied().map(is_agents).collect();
            if authors?.contains(&true) {
                claim.split_parents.push(SplitParent {
                    item: parent.clone(),
                    below: below.iter().map(|item| item.key.clone()).collect(),
                    is_agents: is_agents(parent)?,
                });
            }
        }
        tick_parent_by_its_work(context, claim);
        for item in &mut claim.ticked {
            if is_agents(item)? {
                (item.annotations.no_test, claim.has_no_excuse) = (false, true);
            }
        }
    }
    Ok(())
}

/// Makes an ordinary tick of a split parent's if the claim's work is for no other item, so that splitting
/// an item is no way around its proof.
fn tick_parent_by_its_work(context: &EvaluationContext<'_>, claim: &mut ClaimRange) {
    let has_work = (claim.changes.iter()).any(|change| change.path != context.policy.checklist);
    let last = claim.split_parents.last().map(|it| &it.item);
    if let Some(parent) = last.filter(|_| has_work && claim.ticked.is_empty()) {
        claim.free_ticks.retain(|item| item.key != parent.key);
        claim.record.keys.insert(0, item_key(parent));
        claim.record.items.push(ClaimRecord::title(parent));
        claim.ticked_under.push(parent.headings.clone());
        claim.ticked.push(parent.clone());
    }
}

/// The items of `list` that are nested in `parent`.
fn items_below<'a>(list: &'a Checklist, parent: &Item) -> impl Iterator<Item = &'a Item> {
    let at = list.items().iter().position(|item| item.key == parent.key);
    let later = &list.items()[at.map_or(list.items().len(), |at| at + 1)..];
    later.iter().take_while(move |item| item.parent >= at)
}
