//! Finds why an item was requeued, in the subject of the commit that brought it back.

use std::collections::{HashMap, HashSet};

use claimhook_core::bookkeeping::{REQUEUE_PREFIX, requeue_reason};
use claimhook_core::checklist::{Checklist, ItemState};
use claimhook_core::error::Result;
use claimhook_git::Id;
use claimhook_git::checkout::commits_with_subject;

use crate::checkout::Checkout;

/// How many of the newest requeues are read at once.
const MAX_REQUEUES: usize = 50;

/// The reason of each item's last requeue. A night searches each commit only once.
#[derive(Default)]
pub(crate) struct RequeueReasons {
    searched_up_to: Option<Id>,
    by_key: HashMap<String, String>,
}

impl RequeueReasons {
    /// The reason for which the item `key` of the file `checklist` was last requeued, up to `tip`.
    pub fn find(
        &mut self,
        checkout: &Checkout,
        checklist: &str,
        tip: Id,
        key: &str,
    ) -> Result<Option<String>> {
        let repo = checkout.repo();
        let known = self.searched_up_to.filter(|&known| repo.has(known));
        if known != Some(tip) {
            let commits = commits_with_subject(repo, REQUEUE_PREFIX, tip, known, MAX_REQUEUES)?;
            for commit in commits.into_iter().rev() {
                self.read_commit(checkout, checklist, commit)?;
            }
            self.searched_up_to = Some(tip);
        }
        Ok(self.by_key.get(key).cloned())
    }

    fn read_commit(&mut self, checkout: &Checkout, checklist: &str, commit: Id) -> Result {
        let details = checkout.repo().commit_details(commit)?;
        let (Some(reason), Some(&parent)) =
            (requeue_reason(details.subject()), details.parents.first())
        else {
            return Ok(());
        };
        let skipped = keys_in(
            &checkout.checklist_at(parent, checklist)?,
            ItemState::Skipped,
        );
        let pending = keys_in(
            &checkout.checklist_at(commit, checklist)?,
            ItemState::Pending,
        );
        for key in skipped.intersection(&pending) {
            self.by_key.insert(key.clone(), reason.to_owned());
        }
        Ok(())
    }
}

fn keys_in(list: &Checklist, state: ItemState) -> HashSet<String> {
    let items = list.items().iter().filter(|item| item.state == state);
    items.map(|item| item.key.clone()).collect()
}
