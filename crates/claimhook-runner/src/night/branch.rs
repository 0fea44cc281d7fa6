//! The accepted branch and the gate's queue as last fetched. They alone say what is done or parked.

use std::collections::{HashMap, HashSet};

use claimhook_client::Upstream;
use claimhook_core::bookkeeping::{REQUEUE_PREFIX, requeue_reason};
use claimhook_core::checklist::{Checklist, Item, ItemState, Progress, WorkOrder};
use claimhook_core::decision::Decision;
use claimhook_core::error::{Error, Result};
use claimhook_core::policy::Policy;
use claimhook_gate::queue::{self, QueueEntry};
use claimhook_gate::verify::project::has_code;
use claimhook_git::{Id, Repo, branch_name, parse_id};

use super::state::{ItemRecord, RunState};

/// How many of the newest requeues are read at once.
const MAX_REQUEUES: usize = 50;

/// The accepted branch at one moment.
pub(crate) struct Branch {
    /// Its newest commit.
    pub tip: Id,
    /// The checklist in that commit.
    pub list: Checklist,
    /// The decisions of the queue's open entries for this branch.
    open_decisions: Vec<Decision>,
    /// The name by which the gate knows the runner.
    pub pusher: String,
    /// Whether the gate requires proof, and the project has no code or tests to give any yet.
    pub lacks_code: bool,
    /// The path of the checklist.
    path: String,
}

impl Branch {
    /// Reads what was last fetched into `upstream`, for the runner that the gate calls `pusher`.
    pub fn read(upstream: &Upstream, policy: &Policy, pusher: &str) -> Result<Self> {
        let (repo, checklist, tip) = (&upstream.repo, &policy.checklist, upstream.tip()?);
        if tip.is_null() {
            let cause = format!("{} has no branch {}", upstream.remote, upstream.branch);
            let hint = "Switch to a branch that tracks the gate, or push this one first.";
            return Err(Error::usage(cause).with_hint(hint));
        }
        let open = branch_entries(upstream, queue::OPEN)?;
        Ok(Self {
            tip,
            list: Checklist::parse(&repo.file_in(tip, checklist)?),
            lacks_code: policy.verify.require_proof && !has_code(repo, repo.tree_of(tip)?)?,
            open_decisions: open.into_iter().map(|entry| entry.decision).collect(),
            pusher: pusher.to_owned(),
            path: checklist.to_owned(),
        })
    }

    /// The item that has `key`.
    pub fn item(&self, key: &str) -> Option<&Item> {
        self.list.items().iter().find(|item| item.key == key)
    }

    /// Each pending item that waits for an unfinished one, and that one.
    pub fn waiting_items(&self) -> Vec<(&Item, &Item)> {
        let (items, awaited_by) = (self.list.items(), self.awaited_items());
        (items.iter().enumerate())
            .filter(|(_, item)| item.state == ItemState::Pending)
            .filter_map(|(index, item)| Some((item, &items[awaited_by(index)?])))
            .collect()
    }

    /// Gives for the index of an item that of the unfinished item which it waits for. Until a project
    /// has code, all wait for the item that sets it up, or each would set it up in its own way.
    pub fn awaited_items(&self) -> impl Fn(usize) -> Option<usize> {
        let (items, order) = (self.list.items(), WorkOrder::of(self.list.items()));
        let skipped = items.iter().position(|it| it.state == ItemState::Skipped);
        let mut ready = self.list.pending_for_agents();
        let ready = ready.find(|&index| order.awaited_by(index).is_none());
        let first = skipped.into_iter().chain(ready).min();
        let first = first.filter(|_| self.lacks_code);
        let group = first.map_or(0..0, |first| self.list.group_of(first));
        move |index| {
            let set_up = first.filter(|&first| index > first && !group.contains(&index));
            order.awaited_by(index).or(set_up)
        }
    }

    /// Whether the item `key` was done or skipped in any commit after `since`.
    ///
    /// A skip and its requeue can both have happened while no runner was looking.
    pub(crate) fn was_closed_since(&self, repo: &Repo, key: &str, since: Id) -> Result<bool> {
        if since == self.tip || !repo.has(since) {
            return Ok(false);
        }
        let commits = repo
            .git(["--literal-pathspecs", "rev-list", "--ancestry-path"])
            .args([&format!("{since}..{}", self.tip), "--", &self.path]);
        for commit in commits.text()?.lines() {
            let list = self.list_at(repo, parse_id(commit)?)?;
            if state_of(&list, key).is_some_and(|state| state != ItemState::Pending) {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// How many items are done, pending, skipped and parked.
    pub fn progress(&self, state: &RunState) -> Progress {
        Progress::of(&self.list, |item| self.is_parked(item, state))
    }

    /// Whether `item` waits for a person, and so is not this runner's to work on or to skip.
    pub fn is_parked(&self, item: &Item, state: &RunState) -> bool {
        // The runner's own push that lacked only a judge or verify is pushed again.
        let will_push_again = |decision: &Decision| {
            decision.pusher == self.pusher
                && decision.only_lacks_a_check()
                && self.is_taken_up(item, state)
        };
        self.dead_letter(item, state).is_none()
            && self.open_decisions.iter().any(|decision| {
                is_about(decision, item, state.items.get(&item.key)) && !will_push_again(decision)
            })
    }

    /// The skipped and parked items above `item`, each with that word.
    pub fn missing_before(&self, item: &Item, state: &RunState) -> Vec<(&Item, &'static str)> {
        let earlier = self.list.items().iter().filter(|it| it.line < item.line);
        let missing = earlier.filter_map(|it| match it.state {
            ItemState::Skipped => Some((it, "skipped")),
            ItemState::Pending if self.is_parked(it, state) => Some((it, "parked")),
            _ => None,
        });
        missing.collect()
    }

    /// The decision that made this runner's work on `item` a dead letter, if one did.
    pub fn dead_letter(&self, item: &Item, state: &RunState) -> Option<&Decision> {
        self.open_decisions.iter().find(|decision| {
            decision.dead_letter
                && decision.pusher == self.pusher
                && is_about(decision, item, state.items.get(&item.key))
        })
    }

    /// Whether the runner has a record of `item`, or of the `together` group that it is in.
    fn is_taken_up(&self, item: &Item, state: &RunState) -> bool {
        let has_record = |item: &Item| state.items.contains_key(&item.key);
        match item.group() {
            None => has_record(item),
            group => (self.list.items().iter()).any(|it| it.group() == group && has_record(it)),
        }
    }

    /// The checklist as `commit` has it.
    pub fn list_at(&self, repo: &Repo, commit: Id) -> Result<Checklist> {
        Ok(Checklist::parse(&repo.file_in(commit, &self.path)?))
    }
}

/// The reason of each item's last requeue, from the subject of the commit that brought it back.
#[derive(Default)]
pub(crate) struct RequeueReasons {
    /// The commit up to which the history has been searched.
    searched: Option<Id>,
    by_key: HashMap<String, String>,
}

impl RequeueReasons {
    /// The reason for which the item `key` of `branch` was last requeued.
    pub fn find(&mut self, repo: &Repo, branch: &Branch, key: &str) -> Result<Option<String>> {
        let known = self.searched.filter(|&known| repo.has(known));
        let requeues = repo
            .git(["rev-list", "--basic-regexp"])
            .args([format!("--grep=^{REQUEUE_PREFIX}")])
            .args([format!("--max-count={MAX_REQUEUES}")])
            .args([branch.tip.to_string()])
            .args(known.map(|known| format!("^{known}")))
            .args(["--"]);
        for commit in requeues.text()?.lines().rev() {
            let commit = parse_id(commit)?;
            let details = repo.commit_details(commit)?;
            if let Some(reason) = requeue_reason(details.subject())
                && let Some(&parent) = details.parents.first()
            {
                let skipped = keys_in(&branch.list_at(repo, parent)?, ItemState::Skipped);
                let pending = keys_in(&branch.list_at(repo, commit)?, ItemState::Pending);
                for key in skipped.intersection(&pending) {
                    self.by_key.insert(key.clone(), reason.to_owned());
                }
            }
        }
        self.searched = Some(branch.tip);
        Ok(self.by_key.get(key).cloned())
    }
}

/// The items that one attempt is for: a single item, or the open boxes of a `together` group.
///
/// The runner's state knows them by the key of the item that was picked.
pub(crate) struct WorkUnit<'l> {
    list: &'l Checklist,
    /// The indexes of its items, in document order.
    members: Vec<usize>,
}

impl<'l> WorkUnit<'l> {
    /// The work that the item `key` of `list` is part of. It is empty if that item is not pending.
    ///
    /// A `manual` item is left out, and so is a parent that would still have an open sub-item.
    pub fn of(list: &'l Checklist, key: &str) -> Self {
        let items = list.items();
        let is_picked = |item: &Item| item.key == key && item.state == ItemState::Pending;
        let mut members = Vec::new();
        let Some(picked) = items.iter().position(is_picked) else {
            return Self { list, members };
        };
        let mut held_open = HashSet::new();
        // Children come after their parent, so they are decided first.
        for index in list.group_of(picked).rev() {
            let item = &items[index];
            let is_open_to_agent = item.state == ItemState::Pending && !item.manual;
            if index == picked || (is_open_to_agent && !held_open.contains(&index)) {
                members.push(index);
            } else if item.state != ItemState::Done || held_open.contains(&index) {
                held_open.extend(item.parent);
            }
        }
        members.reverse();
        Self { list, members }
    }

    /// Its items, in document order.
    pub fn items(&self) -> impl Iterator<Item = &'l Item> {
        let items = self.list.items();
        self.members.iter().map(move |&index| &items[index])
    }

    /// The keys of its items.
    pub fn keys(&self) -> HashSet<&'l str> {
        self.items().map(|item| item.key.as_str()).collect()
    }

    /// The indexes of the items that a skip marks. A parent stays pending, as it does for one item.
    pub(crate) fn skipped_indexes(&self) -> Vec<usize> {
        let parents: HashSet<usize> = self.items().filter_map(|item| item.parent).collect();
        let members = self.members.iter().copied();
        members.filter(|index| !parents.contains(index)).collect()
    }
}

/// The state of the item of `list` that has `key`.
pub(crate) fn state_of(list: &Checklist, key: &str) -> Option<ItemState> {
    let item = list.items().iter().find(|item| item.key == key)?;
    Some(item.state)
}

/// The queue entries below `prefix` that were pushed to the accepted branch, oldest first.
pub(crate) fn branch_entries(upstream: &Upstream, prefix: &str) -> Result<Vec<QueueEntry>> {
    let mut entries = queue::entries(&upstream.repo, prefix)?;
    entries.retain(|entry| branch_name(&entry.decision.reference) == upstream.branch);
    Ok(entries)
}

/// Whether `decision` names `item`, or is the queue entry that the runner recorded for it.
pub(crate) fn is_about(decision: &Decision, item: &Item, record: Option<&ItemRecord>) -> bool {
    let recorded = record.and_then(|record| record.parked_as.as_ref());
    decision.concerns(item) || (recorded.is_some() && decision.parked_as.as_ref() == recorded)
}

fn keys_in(list: &Checklist, state: ItemState) -> HashSet<String> {
    let items = list.items().iter().filter(|item| item.state == state);
    items.map(|item| item.key.clone()).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_unit_holds_the_boxes_that_its_work_completes() {
        for (text, picked, members, skipped) in [
            ("- [ ] a\n- [ ] b\n", 0, "a", &[0][..]),
            ("- [x] a\n", 0, "", &[]),
            (
                "# A <!-- together -->\n- [x] a\n- [ ] b\n- [!] c\n- [ ] d\n# B\n- [ ] e\n",
                1,
                "bd",
                &[1, 3],
            ),
            (
                "- [ ] a <!-- together -->\n  - [ ] b\n  - [ ] c\n",
                1,
                "abc",
                &[1, 2],
            ),
            (
                "- [ ] a <!-- together -->\n  - [ ] b\n  - [ ] c <!-- manual -->\n",
                1,
                "b",
                &[1],
            ),
        ] {
            let list = Checklist::parse(text.as_bytes());
            let unit = WorkUnit::of(&list, &list.items()[picked].key);
            let titles: String = unit.items().map(|item| item.title.as_str()).collect();
            assert_eq!(titles, members, "{text}");
            assert_eq!(unit.skipped_indexes(), skipped, "{text}");
        }
    }
}
