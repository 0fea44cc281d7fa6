//! What every step of an evaluation may look at.

use std::cell::OnceCell;

use claimhook_core::change::{Change, FileDiff};
use claimhook_core::checklist::Item;
use claimhook_core::claim::{Claim, is_claim_path};
use claimhook_core::error::Result;
use claimhook_core::policy::Policy;
use claimhook_git::{Diff, Id, MergeRules, Repo, branch_name};

use crate::gate::Gate;
use crate::ledger::{Ledger, unjudged};

/// How many more files than its claims may end with a push may pass through, in all its commits.
const SPARE_FILES: usize = 20_000;

/// The repository, the policy, and what counts as accepted history.
pub struct EvaluationContext<'a> {
    /// The repository that has the commits.
    pub repo: &'a Repo,
    /// The rules to go by.
    pub policy: &'a Policy,
    /// Absent in a clone.
    pub ledger: Option<&'a Ledger>,
    /// The verify commands that the pusher named in push options.
    pub runner_verify: Vec<String>,
    /// Whether the pusher is one of the policy's `people`.
    pub is_person: bool,
    /// For a pull request, what stands for the claim, less its changes, and for the item that it ticks.
    pub request: Option<(Claim, Item)>,
    /// Where the gate's branches are: `refs/heads/` on the server, the remote's refs in a clone.
    pub branch_prefix: &'a str,
    /// The tips of all accepted history. If they are not given, the guarded branches are listed once
    /// a push needs them.
    pub accepted_tips: OnceCell<Vec<Id>>,
}

impl<'a> EvaluationContext<'a> {
    /// The context of `gate` itself.
    pub fn on_server(gate: &'a Gate) -> Self {
        Self::new(
            gate.repo(),
            gate.policy(),
            Some(gate.ledger()),
            "refs/heads/",
        )
    }

    /// The context of any repository that has the gate's branches below `branch_prefix`.
    pub fn new(
        repo: &'a Repo,
        policy: &'a Policy,
        ledger: Option<&'a Ledger>,
        branch_prefix: &'a str,
    ) -> Self {
        Self {
            repo,
            policy,
            ledger,
            runner_verify: Vec::new(),
            is_person: false,
            request: None,
            branch_prefix,
            accepted_tips: OnceCell::new(),
        }
    }

    /// The tips of the guarded branches. Parked refs, tags and other branches vouch for nothing.
    pub(crate) fn accepted_tips(&self) -> Result<&[Id]> {
        if let Some(tips) = self.accepted_tips.get() {
            return Ok(tips);
        }
        let guarded = &self.policy.branches.guarded;
        let mut tips: Vec<Id> = self
            .repo
            .refs(&[self.branch_prefix])?
            .iter()
            .filter(|branch| guarded.matches(&branch.name[self.branch_prefix.len()..]))
            .map(|branch| branch.id)
            .collect();
        tips.sort_unstable();
        tips.dedup();
        Ok(self.accepted_tips.get_or_init(|| tips))
    }

    /// The tip of the gate's branch with the full name `reference`; null if it has none.
    pub(crate) fn branch_tip(&self, reference: &str) -> Result<Id> {
        let local = format!("{}{}", self.branch_prefix, branch_name(reference));
        Ok(self.repo.read_ref(&local)?.id)
    }

    /// The rules for merges on the guarded branch that is at `branch_tip`, which is null for a new
    /// one. Attributes count as that branch and the default branch have them.
    pub fn merge_rules(&self, branch_tip: Id) -> Result<MergeRules<'a>> {
        let default = match self.branch_prefix {
            "refs/heads/" => self.repo.default_branch()?,
            prefix => self.repo.read_ref(&format!("{prefix}HEAD"))?,
        };
        let name = default.name.strip_prefix(self.branch_prefix);
        let mut sources = vec![branch_tip];
        if name.is_some_and(|name| self.policy.branches.guarded.matches(name)) {
            sources.push(default.id);
        }
        sources.retain(|id| !id.is_null());
        sources.dedup();
        Ok(MergeRules::new(&self.policy.checklist, sources))
    }

    /// Whether `commit` lies inside an accepted claim's range, and was never judged as it stands.
    pub(crate) fn is_unjudged(&self, commit: Id) -> Result<bool> {
        self.ledger
            .map_or(Ok(false), |ledger| unjudged::contains(ledger, commit))
    }

    /// The shell commands that verify pushed work. The scripts that they start are part of the
    /// harness.
    pub(crate) fn verify_commands(&self) -> Vec<String> {
        let own = self.policy.verify.command.iter();
        own.chain(&self.runner_verify).cloned().collect()
    }

    /// The most paths that one claim may change. A rename is one file with two paths.
    pub(crate) fn paths_per_claim(&self) -> usize {
        self.policy.limits.files.saturating_mul(2)
    }

    /// The most paths that are read for one diff.
    pub(crate) fn path_cap(&self) -> usize {
        self.paths_per_claim().saturating_add(SPARE_FILES)
    }

    /// What changed from the tree `old` to the tree `new`, unless that is too much to read.
    pub(crate) fn changes(&self, old: Id, new: Id) -> Result<Option<Vec<Change>>> {
        Ok(readable(self.repo.diff(old, new, self.path_cap())?))
    }

    /// `change` with its content, as a rename of `from` if that is given. Content over
    /// `limits.file_bytes` is not read.
    pub(crate) fn file_diff(&self, change: &Change, from: Option<&Change>) -> Result<FileDiff> {
        let max_bytes = self.policy.limits.file_bytes;
        Ok(self.repo.file_diff(change, from, max_bytes)?)
    }

    /// Whether `change` is to anything but the checklist and the claims.
    pub(crate) fn is_work(&self, change: &Change) -> bool {
        change.path != self.policy.checklist && !is_claim_path(&change.path)
    }
}

/// The changes of `diff`, unless they were too many to read.
pub(crate) fn readable(diff: Diff) -> Option<Vec<Change>> {
    match diff {
        Diff::Changes(changes) => Some(changes),
        Diff::TooLarge(_) => None,
    }
}
