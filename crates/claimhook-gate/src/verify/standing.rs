//! Keeps what was found out about a piece of work, so that it stands after a rebase.
//!
//! What was found on top of work that had not landed may be owed to that work. It stands only where
//! that work is below it again.

use claimhook_core::checklist::{Checklist, ItemState};
use claimhook_core::error::Result;
use claimhook_git::{Id, parse_id};
use claimhook_judge::Cache;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::evaluation::ClaimRange;
use crate::gate::Gate;
use crate::ledger::LedgerLock;
use crate::ledger::caches::{self, AnswerCache};

/// The claims below a piece of work in its push.
#[derive(Default, Serialize, Deserialize)]
pub struct Unlanded {
    /// The keys of the items that they tick.
    items: Vec<String>,
    /// The last commit of each that ticks none.
    commits: Vec<String>,
}

impl Unlanded {
    /// The work of `claims`.
    pub fn of(claims: &[ClaimRange]) -> Self {
        let ticks = claims.iter().flat_map(|claim| &claim.ticked);
        let others = claims.iter().filter(|claim| claim.ticked.is_empty());
        Self {
            items: ticks.map(|item| item.key.clone()).collect(),
            commits: others.map(|claim| claim.range.end.to_string()).collect(),
        }
    }

    pub fn is_empty(&self) -> bool {
        self.items.is_empty() && self.commits.is_empty()
    }

    /// Stores under `key` a `result` that was found on top of this work.
    pub fn keep(&self, lock: &LedgerLock<'_>, key: &str, result: &impl Serialize) -> Result {
        caches::forget_answer(lock, key)?;
        caches::add_answer(lock, key, &serde_json::json!((self, result)).to_string())
    }

    fn is_in(&self, gate: &Gate, commit: Id) -> Result<bool> {
        let repo = gate.repo();
        for below in &self.commits {
            if !repo.is_ancestor(parse_id(below)?, commit)? {
                return Ok(false);
            }
        }
        if self.items.is_empty() {
            return Ok(true);
        }
        let list = Checklist::parse(&repo.file_in(commit, &gate.policy().checklist)?);
        let done = list.items().iter().filter(|it| it.state == ItemState::Done);
        let done = Vec::from_iter(done.map(|it| &it.key));
        Ok(self.items.iter().all(|key| done.contains(&key)))
    }
}

/// The result under `key`, if it stands for the work that ends in `commit`.
pub(super) fn recall<T: DeserializeOwned>(gate: &Gate, key: &str, commit: Id) -> Option<T> {
    let (below, result): (Unlanded, T) =
        serde_json::from_str(&AnswerCache(gate.ledger()).get(key)?).ok()?;
    below.is_in(gate, commit).ok()?.then_some(result)
}
