//! Works out what an accepted update adds to the record: its ticks, and the done items that it moves.

use std::collections::hash_map::Entry;
use std::collections::{HashMap, HashSet};

use claimhook_core::bookkeeping::VERIFIED_TRAILER;
use claimhook_core::checklist::{Checklist, ItemOrigin, ItemState};
use claimhook_core::claim::is_claim_path;
use claimhook_core::error::Result;
use claimhook_core::import::IMPORTED_AS_DONE;
use claimhook_core::proof::ProofMark;
use claimhook_git::{Id, branch_name};

use super::record::{ProofRecord, RecordedTick, WorkRange, done_items, read_checklist};
use super::steps::{self, Step, StepAuthor};
use crate::evaluation::{EvaluationContext, RefEvaluation};
use crate::ledger::{LedgerLock, agents_items};
use crate::ref_update::RefUpdate;

/// Records the marks that the ticks of `evaluation` earned, and the items that it adds. Call it before the branch moves.
pub(crate) fn record_evaluated(
    context: &EvaluationContext<'_>,
    lock: &LedgerLock<'_>,
    evaluation: &RefEvaluation,
) -> Result {
    for wording in evaluation.claims.iter().flat_map(|it| &it.new_wordings) {
        agents_items::add(lock, wording)?;
    }
    let steps = steps::of_evaluation(context, evaluation)?;
    record_steps(context, lock, &evaluation.update, &steps)
}

/// Records the ticks of an operator's `update` as approved. Call it before the branch moves.
///
/// The commits of `host_tip` are not the operator's, and their ticks earn nothing.
pub(crate) fn record_by_operator(
    context: &EvaluationContext<'_>,
    lock: &LedgerLock<'_>,
    update: &RefUpdate,
    host_tip: Option<Id>,
) -> Result {
    let mut steps = Vec::new();
    if let Some(host_tip) = host_tip {
        steps.extend(steps::of_host(context, update, host_tip)?);
    }
    steps.extend(steps::of_operator(context, update, host_tip)?);
    record_steps(context, lock, update, &steps)
}

fn record_steps(
    context: &EvaluationContext<'_>,
    lock: &LedgerLock<'_>,
    update: &RefUpdate,
    steps: &[Step],
) -> Result {
    let changed: Vec<Vec<DoneItem>> = steps
        .iter()
        .map(|step| ticked_or_moved_items(context, step))
        .collect::<Result<_>>()?;
    if changed.iter().all(Vec::is_empty) {
        return Ok(());
    }
    let keys = changed.iter().flatten().flat_map(DoneItem::all_keys);
    let mut recorder = Recorder {
        context,
        record: ProofRecord::read_for(context.repo, lock, keys)?,
        earlier: EarlierTicks {
            context,
            update,
            bases: &steps[0].work.bases,
            done_by_commit: HashMap::new(),
            is_rewrite: None,
        },
    };
    for (step, items) in steps.iter().zip(changed) {
        recorder.add_step(step, items)?;
    }
    recorder.record.save(context.repo, lock)
}

/// The items that are done at the end of `step`, less those that all its bases have just so.
fn ticked_or_moved_items(context: &EvaluationContext<'_>, step: &Step) -> Result<Vec<DoneItem>> {
    if let Some(keys) = &step.ticked_in_place {
        let ticked = |key: &String| DoneItem {
            key: key.clone(),
            origins: vec![None],
            is_imported: false,
        };
        return Ok(keys.iter().map(ticked).collect());
    }
    let read = |commit: Id| read_checklist(context.repo, context.policy, commit);
    let checklist = Checklist::parse(&read(step.work.end)?);
    let mut origins_by_base = Vec::new();
    for &base in &step.work.bases {
        origins_by_base.push(checklist.origins_in(&read(base)?));
    }
    let items = checklist.items().iter().enumerate();
    Ok(items
        .filter(|(_, item)| item.state == ItemState::Done)
        .map(|(index, item)| DoneItem {
            key: item.key.clone(),
            origins: origins_by_base
                .iter_mut()
                .map(|origins| origins[index].take())
                .collect(),
            is_imported: item.block.contains(IMPORTED_AS_DONE),
        })
        .filter(|item| item.is_ticked_in(step) || !item.is_done_as_it_was())
        .collect())
}

/// An item that is done at the end of a step.
struct DoneItem {
    key: String,
    /// What it was in each of the step's bases.
    origins: Vec<Option<ItemOrigin>>,
    /// Whether it says that it was done in another tool.
    is_imported: bool,
}

impl DoneItem {
    /// Its key in the base at `index`, if it is done there.
    fn done_key_in(&self, index: usize) -> Option<&str> {
        let origin = self.origins[index].as_ref()?;
        (origin.state == ItemState::Done).then_some(&origin.key)
    }

    /// The keys by which the step's evaluation may know it.
    fn earlier_keys(&self) -> Vec<&str> {
        let origins = self.origins.iter().flatten();
        let mut keys: Vec<&str> = origins.map(|origin| origin.key.as_str()).collect();
        // A new item has only its own key, and the merge of several bases can give it that too.
        if keys.is_empty() || self.origins.len() > 1 {
            keys.push(&self.key);
        }
        keys
    }

    /// Its key, and those that it had in the bases.
    fn all_keys(&self) -> impl Iterator<Item = &str> {
        let origins = self.origins.iter().flatten();
        let earlier = origins.map(|origin| origin.key.as_str());
        earlier.chain([self.key.as_str()])
    }

    fn is_ticked_in(&self, step: &Step) -> bool {
        let was_seen_ticked = match &step.author {
            StepAuthor::Operator => false,
            StepAuthor::Agent(marks) => {
                let keys = self.earlier_keys();
                keys.iter().any(|&key| marks.contains_key(key))
            }
        };
        was_seen_ticked || (0..self.origins.len()).all(|base| self.done_key_in(base).is_none())
    }

    fn is_done_as_it_was(&self) -> bool {
        (0..self.origins.len()).all(|base| self.done_key_in(base) == Some(&self.key))
    }
}

struct Recorder<'a> {
    context: &'a EvaluationContext<'a>,
    record: ProofRecord,
    earlier: EarlierTicks<'a>,
}

impl Recorder<'_> {
    fn add_step(&mut self, step: &Step, items: Vec<DoneItem>) -> Result {
        let (ticked, kept): (Vec<DoneItem>, Vec<DoneItem>) =
            items.into_iter().partition(|item| item.is_ticked_in(step));
        // A move can hand one item's key to another, so all are looked up before any is added.
        let mut additions = self.carry_over(step, &kept)?;
        let runner_verified = self.runner_verified_items(step)?;
        for item in &ticked {
            additions.push(self.tick_of(step, item, &runner_verified)?);
        }
        for tick in additions {
            self.record.add(tick);
        }
        Ok(())
    }

    /// The keys of the items that the runner says it verified, in the messages of `step`.
    fn runner_verified_items(&self, step: &Step) -> Result<HashSet<String>> {
        let mut keys = HashSet::new();
        for &commit in &step.commits {
            let commit = self.context.repo.commit_details(commit)?;
            keys.extend(commit.trailers(VERIFIED_TRAILER).map(str::to_owned));
        }
        Ok(keys)
    }

    /// The tick of `item` with what it earned, and with what the same work earned before it was rebased.
    fn tick_of(
        &mut self,
        step: &Step,
        item: &DoneItem,
        runner_verified: &HashSet<String>,
    ) -> Result<RecordedTick> {
        let earlier_keys = item.earlier_keys();
        let inherited = self
            .earlier
            .of_same_work(&self.record, &item.key, step.work.end)?;
        let mut tick = RecordedTick::bare(&item.key, &step.work);
        match &step.author {
            StepAuthor::Agent(earned) => {
                for proof in earlier_keys.iter().filter_map(|&key| earned.get(key)) {
                    tick.marks.extend(&proof.marks);
                    tick.excused.clone_from(&proof.excused);
                    tick.objections.clone_from(&proof.objections);
                }
            }
            StepAuthor::Operator
                if item.is_imported && item.origins.iter().all(Option::is_none) => {}
            // An operator who rewrites history has not ticked what was done already.
            StepAuthor::Operator if inherited.is_some() => {}
            StepAuthor::Operator if self.earlier.is_in_rewritten_history(&item.key)? => {}
            StepAuthor::Operator => tick.marks.extend([ProofMark::Approved]),
        }
        if let Some(earlier) = inherited {
            tick.marks.extend(earlier.marks);
            if tick.excused.is_empty() {
                tick.excused = earlier.excused;
            }
            tick.objections.splice(..0, earlier.objections);
        }
        if item.all_keys().any(|key| runner_verified.contains(key)) {
            tick.marks.insert(ProofMark::RunnerVerified);
        }
        Ok(tick)
    }

    /// The lines by which `items`, which were moved or merged, keep the marks that they had in the
    /// bases where they were done. None is needed where the record gives that answer already.
    fn carry_over(&self, step: &Step, items: &[DoneItem]) -> Result<Vec<RecordedTick>> {
        if items.is_empty() {
            return Ok(Vec::new());
        }
        let (repo, record) = (self.context.repo, &self.record);
        let mut sources: Vec<Option<usize>> = vec![None; items.len()];
        for (index, &base) in step.work.bases.iter().enumerate() {
            let keys = Vec::from_iter(items.iter().filter_map(|item| item.done_key_in(index)));
            let standing = record.standing_at(repo, base, &keys)?;
            for (item, source) in items.iter().zip(&mut sources) {
                let in_base = item.done_key_in(index).and_then(|key| standing.get(key));
                *source = in_base.copied().max(*source);
            }
        }
        let keys = Vec::from_iter(items.iter().map(|item| item.key.as_str()));
        let standing = record.standing_at(repo, step.work.end, &keys)?;
        let mut carried = Vec::new();
        for (item, source) in items.iter().zip(sources) {
            if standing.get(item.key.as_str()) != source.as_ref() {
                carried.push(match source {
                    Some(position) => RecordedTick {
                        item: item.key.clone(),
                        commit: step.work.end,
                        ..record.at(position).clone()
                    },
                    None => RecordedTick::bare(&item.key, &step.work),
                });
            }
        }
        Ok(carried)
    }
}

/// How many of an item's newest ticks are tried, and on how many branches each.
const MAX_TRIED: usize = 8;

/// The ticks that were accepted before one update, which a rebase, a squash or a cherry-pick may repeat.
///
/// A new tick takes the marks of an old one that still stands on a guarded branch, if the update itself
/// brings all the work that earned them. An item that is only ticked again brings none.
struct EarlierTicks<'a> {
    context: &'a EvaluationContext<'a>,
    /// The update, whose branch has not moved yet.
    update: &'a RefUpdate,
    /// What the update's first step builds on.
    bases: &'a [Id],
    done_by_commit: HashMap<Id, HashSet<String>>,
    /// Whether the update drops commits, once that has been asked.
    is_rewrite: Option<bool>,
}

impl EarlierTicks<'_> {
    /// Whether the update rewrites its branch, and `item` was done there before.
    fn is_in_rewritten_history(&mut self, item: &str) -> Result<bool> {
        let RefUpdate { old, new, .. } = *self.update;
        if !self.is_done_in(old, item)? {
            return Ok(false);
        }
        if self.is_rewrite.is_none() {
            self.is_rewrite = Some(!self.context.repo.is_ancestor(old, new)?);
        }
        Ok(self.is_rewrite == Some(true))
    }

    /// The accepted tick that the tick of `item` at `end` repeats, if there is one.
    fn of_same_work(
        &mut self,
        record: &ProofRecord,
        item: &str,
        end: Id,
    ) -> Result<Option<RecordedTick>> {
        let repo = self.context.repo;
        for tick in record.ticks_of(item).take(MAX_TRIED) {
            let mut commits = tick.work.bases.iter().chain([&tick.work.end, &tick.commit]);
            if !commits.all(|&id| repo.has(id)) || repo.is_ancestor(tick.commit, end)? {
                continue;
            }
            if let Some(tip) = self.branch_where_it_stands(record, tick)?
                && self.brings(&tick.work, tip, end)?
            {
                return Ok(Some(tick.clone()));
            }
        }
        Ok(None)
    }

    /// The tip of a guarded branch on which `tick` is what its item is done by.
    fn branch_where_it_stands(
        &mut self,
        record: &ProofRecord,
        tick: &RecordedTick,
    ) -> Result<Option<Id>> {
        let (repo, guarded) = (self.context.repo, &self.context.policy.branches.guarded);
        let mut branches = repo.refs_containing(tick.commit, "refs/heads/")?;
        branches.retain(|branch| guarded.matches(branch_name(&branch.name)));
        branches.sort_by_key(|branch| branch.name != self.update.reference);
        for branch in branches.iter().take(MAX_TRIED) {
            if self.is_done_in(branch.id, &tick.item)? {
                let standing = record.standing_at(repo, branch.id, &[&tick.item])?;
                if standing.values().any(|&at| record.at(at) == tick) {
                    return Ok(Some(branch.id));
                }
            }
        }
        Ok(None)
    }

    /// Whether the update brings `work`, which stands on the branch at `tip`, with a tick at `end`.
    fn brings(&self, work: &WorkRange, tip: Id, end: Id) -> Result<bool> {
        for &base in self.bases {
            if self.holds(base, work)? {
                return Ok(false);
            }
        }
        if self.holds(end, work)? || self.holds(self.update.new, work)? {
            return Ok(true);
        }
        // In a squash, later work of that branch may have changed the same lines.
        let whole_branch = WorkRange {
            bases: Vec::from_iter(self.context.repo.merge_base(tip, end)?),
            end: tip,
        };
        self.holds(end, &whole_branch)
    }

    /// Whether `commit` has all of `work`, but for the checklist and claims.
    fn holds(&self, commit: Id, work: &WorkRange) -> Result<bool> {
        let repo = self.context.repo;
        let rules = self.context.merge_rules(self.update.old)?;
        let work = repo.change_of(&work.bases, work.end, &rules)?;
        let is_bookkeeping =
            |path: &[u8]| path == rules.checklist.as_bytes() || is_claim_path(path);
        Ok(repo.has_change(repo.tree_of(commit)?, work, rules.checklist, is_bookkeeping)?)
    }

    fn is_done_in(&mut self, commit: Id, item: &str) -> Result<bool> {
        let done = match self.done_by_commit.entry(commit) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(new) => {
                new.insert(done_items(self.context.repo, self.context.policy, commit)?)
            }
        };
        Ok(done.contains(item))
    }
}
