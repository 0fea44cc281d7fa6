//! Finds how each done item is known, from the gate's record, and counts the items by that.

use std::collections::{BTreeMap, HashSet};

use claimhook_core::checklist::{Checklist, Item, ItemState};
use claimhook_core::error::Result;
use claimhook_core::objection::Objection;
use claimhook_core::proof::{Excuse, ProofMark};
use claimhook_gate::proof::ProofRecord;
use claimhook_git::Id;
use serde::Serialize;

use super::history::CommitHistory;

/// The marks of one item, with what was excused and what was objected on the way.
type Evidence = (Vec<ProofMark>, Vec<Excuse>, Vec<Objection>);

/// How the done items of a checklist are known.
#[derive(Debug, Clone, Serialize)]
pub struct ProofCounts {
    /// How many have each mark. An item can have several, and every mark is listed.
    #[serde(rename = "proof")]
    pub by_mark: BTreeMap<ProofMark, usize>,
    /// How many are `examined`, `checked` or `approved`.
    pub confirmed: usize,
    /// How many of the others are `tested`, which rests on their author's own test.
    pub tested_by_author: usize,
    /// The sum of those two.
    pub proven: usize,
    /// How many have only marks that prove less: `judged`, `verified` or `runner_verified`.
    pub partly_checked: usize,
}

impl ProofCounts {
    /// Counts items, each given as its marks. An item that is not done has none.
    pub(crate) fn of<'a>(items: impl Iterator<Item = &'a [ProofMark]>) -> Self {
        let mut counts = Self {
            by_mark: ProofMark::ALL.iter().map(|&mark| (mark, 0)).collect(),
            confirmed: 0,
            tested_by_author: 0,
            proven: 0,
            partly_checked: 0,
        };
        for marks in items {
            for &mark in marks {
                *counts.by_mark.entry(mark).or_default() += 1;
            }
            if marks.iter().any(|mark| mark.confirms()) {
                counts.confirmed += 1;
            } else if marks.contains(&ProofMark::Tested) {
                counts.tested_by_author += 1;
            } else if marks.iter().any(|&mark| mark != ProofMark::Unchecked) {
                counts.partly_checked += 1;
            }
        }
        counts.proven = counts.confirmed + counts.tested_by_author;
        counts
    }

    /// The four groups, as words that follow "Of those done:".
    pub fn describe(&self) -> String {
        format!(
            "{} confirmed, {} tested by their author, {} partly checked, {} unchecked",
            self.confirmed,
            self.tested_by_author,
            self.partly_checked,
            self.unchecked()
        )
    }

    /// How many nothing checked.
    pub fn unchecked(&self) -> usize {
        self.by_mark.get(&ProofMark::Unchecked).map_or(0, |&n| n)
    }
}

/// The marks, the excuses and the objections of each item of `checklist`, which is the one at the tip of `history`.
///
/// A done item has at least one mark, if only `unchecked`. Any other item has none.
pub(crate) fn marks_of_items(
    checklist: &Checklist,
    history: &CommitHistory,
) -> Result<Vec<Evidence>> {
    let record = ProofRecord::read(history.repo)?;
    let is_done = |item: &Item| item.state == ItemState::Done;
    let done = checklist.items().iter().filter(|item| is_done(item));
    let newest_ticks = done.filter_map(|item| record.ticks_of(&item.key).next());
    // The history is read only as far back as the newest tick of each item.
    let mut unmet: HashSet<Id> = newest_ticks.map(|tick| tick.commit).collect();
    let (mut held, mut commits) = (HashSet::new(), history.walk());
    while !unmet.is_empty()
        && let Some(commit) = commits.next().transpose()?
    {
        held.insert(commit.id);
        unmet.remove(&commit.id);
    }

    let marks_of = |item: &Item| {
        if !is_done(item) {
            return Default::default();
        }
        let mut ticks = record.ticks_of(&item.key);
        let standing = ticks.find(|tick| held.contains(&tick.commit));
        let earned = standing.into_iter().flat_map(|tick| &tick.marks).copied();
        let mut marks: Vec<ProofMark> = earned.filter(|&mark| mark != ProofMark::Unknown).collect();
        if marks.is_empty() {
            marks.push(ProofMark::Unchecked);
        }
        let notes = standing.map(|tick| (tick.excused.clone(), tick.objections.clone()));
        let (excused, objections) = notes.unwrap_or_default();
        (marks, excused, objections)
    };
    Ok(checklist.items().iter().map(marks_of).collect())
}
