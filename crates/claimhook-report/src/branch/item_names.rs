//! Works out which item or dead letter a user means by a name.

use std::collections::HashSet;

use claimhook_core::checklist::{Item, ItemState};
use claimhook_core::error::{Error, ErrorKind, Result};
use claimhook_core::policy::Policy;
use claimhook_core::strikes::{id_key, keys_of_item};
use claimhook_core::text::{clip, normal, shell_word};
use claimhook_gate::queue;
use claimhook_git::{Id, Repo};

use super::{BranchState, ProgressBucket};

/// How many items the error for an ambiguous name shows.
const MAX_EXAMPLES: usize = 5;

/// What a name stands for.
pub(crate) struct NameMatch {
    /// Positions in the checklist.
    pub items: Vec<usize>,
    /// Positions in the queue, if the name is that of entries and not of an item.
    pub entries: Vec<usize>,
}

/// Finds the one item that `name` stands for, in whatever state it is.
pub(crate) fn find_one(state: &BranchState, name: &str) -> Result<usize> {
    only_item(state, name, &resolve(state, name)?.items)
}

/// The keys of the items that `names` stand for at the commit `tip`. Of several items that one name
/// fits, only the pending ones count.
pub fn keys_of_named_items(
    repo: &Repo,
    policy: &Policy,
    tip: Id,
    names: &[String],
) -> Result<HashSet<String>> {
    let state = &BranchState::read(repo, policy, tip)?;
    let is_pending = |&position: &usize| state.item(position).state == ItemState::Pending;
    let key_of = |name: &String| {
        let mut items = resolve(state, name)?.items;
        if items.iter().any(is_pending) {
            items.retain(is_pending);
        }
        Ok(state.item(only_item(state, name, &items)?).key.clone())
    };
    names.iter().map(key_of).collect()
}

/// The only one of the `items` that `name` fits.
fn only_item(state: &BranchState, name: &str, items: &[usize]) -> Result<usize> {
    match *items {
        [position] => Ok(position),
        [] => {
            let cause = format!("the entry \"{name}\" is about no open item of the checklist");
            let hint = format!("`claimhook review show {}` shows it.", shell_word(name));
            Err(Error::new(ErrorKind::NotFound, cause).with_hint(hint))
        }
        _ => {
            Err(ambiguous(state, name, items)
                .with_hint("Give more of the text, or the line's number."))
        }
    }
}

/// Finds the item that has this `key`.
pub(crate) fn find_by_key(state: &BranchState, key: &str) -> Result<usize> {
    let found = state.checklist.items().iter().position(|it| it.key == key);
    found.ok_or_else(|| {
        Error::new(ErrorKind::NotFound, "the checklist does not have this item").with_hint(
            "It has been reworded, moved under another heading or removed, or it is yet to land.",
        )
    })
}

/// Finds what `name` stands for in a requeue. Of the items that it names, only those count
/// that are skipped or have a dead letter, and it is an error if there are several.
pub(crate) fn find_requeueable(state: &BranchState, name: &str) -> Result<NameMatch> {
    let mut found = resolve(state, name)?;
    if !found.entries.is_empty() {
        return Ok(found);
    }
    found.items.retain(|&position| {
        let status = state.item_status(position);
        let is_dead_letter = |&entry: &usize| state.queue[entry].decision.dead_letter;
        status.bucket == ProgressBucket::Skipped || status.entries.iter().any(is_dead_letter)
    });
    if found.items.len() > 1 {
        let hint = "Give more of the text, or the line's number. --item can be repeated.";
        return Err(ambiguous(state, name, &found.items).with_hint(hint));
    }
    Ok(found)
}

/// Finds all that `name` stands for. It is an error if that is nothing.
///
/// The exact readings come first, so that "Step 1" is never taken for a part of "Step 12": an
/// item's label or text, an entry's task or commit, a line, a whole title, a part of a title.
fn resolve(state: &BranchState, name: &str) -> Result<NameMatch> {
    let items_where = |test: &dyn Fn(&Item) -> bool| {
        Some(state.positions_where(|item, _| test(item))).filter(|found| !found.is_empty())
    };

    let key = id_key(name);
    if let Some(items) = items_where(&|item| keys_of_item(item).contains(&key)) {
        let entries = Vec::new();
        return Ok(NameMatch { items, entries });
    }

    let entries = entries_named(state, name);
    if !entries.is_empty() {
        let items = state.positions_where(|_, status| {
            status
                .entries
                .iter()
                .any(|entry| entries.binary_search(entry).is_ok())
        });
        return Ok(NameMatch { items, entries });
    }

    let fold = |text: &str| normal(text).to_lowercase();
    let folded_name = fold(name);
    let items = items_where(&|item| name.parse() == Ok(item.line))
        .or_else(|| items_where(&|item| fold(&item.title) == folded_name))
        .or_else(|| items_where(&|item| fold(&item.title).contains(&folded_name)))
        .ok_or_else(|| not_found(name))?;
    Ok(NameMatch { items, entries })
}

/// The positions, in ascending order, of the open entries whose task, ref or commit is `name`.
fn entries_named(state: &BranchState, name: &str) -> Vec<usize> {
    let by_ref_or_commit = queue::find(state.queue.clone(), name).ok();
    let found_ref = by_ref_or_commit.map(|entry| entry.name);
    (0..state.queue.len())
        .filter(|&position| {
            let entry = &state.queue[position];
            entry.decision.task.as_deref() == Some(name) || found_ref.as_ref() == Some(&entry.name)
        })
        .collect()
}

fn not_found(name: &str) -> Error {
    let cause = format!("no item or dead letter is named \"{name}\"");
    Error::new(ErrorKind::NotFound, cause).with_hint(
        "Give its text, a part of that, or its line in `claimhook status --items`; \
         or a dead letter's task or commit.",
    )
}

fn ambiguous(state: &BranchState, name: &str, items: &[usize]) -> Error {
    let mut cause = format!("\"{name}\" names {} items, such as:", items.len());
    for &position in items.iter().take(MAX_EXAMPLES) {
        let item = state.item(position);
        cause.push_str(&format!("\nline {}: {}", item.line, clip(&item.title, 80)));
    }
    Error::new(ErrorKind::Ambiguous, cause)
}
