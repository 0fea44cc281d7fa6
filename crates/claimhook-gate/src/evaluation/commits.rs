//! Finds the new commits of an update, which no guarded branch vouches for, and checks each by
//! itself: protected paths, file sizes, and the claim that it writes.

use std::collections::{HashMap, HashSet};

use claimhook_core::change::Change;
use claimhook_core::checks::{guarded_paths, size};
use claimhook_core::claim::is_claim_path;
use claimhook_core::error::Result;
use claimhook_core::finding::{Code, Finding};
use claimhook_core::policy::Policy;
use claimhook_core::ranges::NewCommits;
use claimhook_git::{Commit, Diff, Id, Repo, short};

use super::checklist::{ChecklistBudget, check_protected, is_skip_or_requeue};
use super::claims::{WrittenClaim, find_written_claim};
use super::context::EvaluationContext;
use super::leftovers::find_secrets;
use super::merges::changes_beyond_merge;
use crate::ref_update::RefUpdate;

/// The most parents that a merge may have. Each costs one trial merge.
const MAX_PARENTS: usize = 32;

/// The paths that a commit may change for bookkeeping: the claim and the checklist.
const BOOKKEEPING_PATHS: usize = 2;

/// With a refused file above this size no content is read: a small file may be packed as a
/// difference from it, and would load it.
const HUGE_FILE_BYTES: u64 = 32 << 20;

/// What was read from the new commits of one update.
pub(crate) struct CommitReading<'a> {
    pub context: &'a EvaluationContext<'a>,
    pub update: &'a RefUpdate,
    /// The claims that they write, oldest first.
    pub claims: Vec<WrittenClaim>,
    pub findings: HashMap<Id, Vec<Finding>>,
    /// Each commit's own change, which is also the net change of a range that has no other commit.
    pub changes: HashMap<Id, Vec<Change>>,
    /// Whether something was too large to read or to merge, so that no net change can be worked out.
    pub is_incomplete: bool,
}

impl CommitReading<'_> {
    /// What the commit `end` changes beyond the automatic merge of `parents`.
    pub fn changes_beyond(&self, parents: &[Id], end: Id) -> Result<Diff> {
        let (tree, cap) = (self.context.repo.tree_of(end)?, self.context.path_cap());
        changes_beyond_merge(self.context, self.update.old, parents, tree, cap)
    }

    /// Each commit that writes a claim, with the claim's task if it is readable.
    pub fn tasks(&self) -> Vec<(Id, Option<String>)> {
        self.claims
            .iter()
            .map(|written| (written.commit, written.task()))
            .collect()
    }
}

/// What one commit changes by itself, or the limit that keeps it from being read.
type OwnChange = std::result::Result<Vec<Change>, Finding>;

/// The files above the size limit that new commits have taken away, and so may put elsewhere.
///
/// Each was accepted once, or else has its finding in the commit that added it.
#[derive(Default)]
struct RemovedLargeFiles {
    /// How many of each content there are.
    by_id: HashMap<String, usize>,
}

impl RemovedLargeFiles {
    fn note(&mut self, policy: &Policy, changes: &[Change]) {
        for change in changes {
            if let Some(old) = &change.old
                && old.bytes > policy.limits.file_bytes
                && change.new.as_ref().is_none_or(|new| new.id != old.id)
            {
                *self.by_id.entry(old.id.clone()).or_default() += 1;
            }
        }
    }

    /// Uses up the removed file that `change` puts back, and tells whether there was one. The gate
    /// must read the checklist and the claims, so nothing large may be moved there.
    fn take(&mut self, policy: &Policy, change: &Change) -> bool {
        let is_read = change.path == policy.checklist || is_claim_path(&change.path);
        let new = change.new.as_ref().filter(|new| new.is_file() && !is_read);
        match new.and_then(|new| self.by_id.get_mut(&new.id)) {
            Some(count) if *count > 0 => {
                *count -= 1;
                true
            }
            _ => false,
        }
    }
}

/// Reads and checks each of `commits` that is not `vouched` for, oldest first.
pub(crate) fn read_commits<'a>(
    context: &'a EvaluationContext<'a>,
    update: &'a RefUpdate,
    commits: &NewCommits<Id>,
    vouched: &HashSet<Id>,
) -> Result<CommitReading<'a>> {
    let mut reading = CommitReading {
        context,
        update,
        claims: Vec::new(),
        findings: HashMap::new(),
        changes: HashMap::new(),
        is_incomplete: false,
    };
    let mut removed = RemovedLargeFiles::default();
    let mut path_cap = context.path_cap();
    let free_paths = context.paths_per_claim().saturating_add(BOOKKEEPING_PATHS);
    let mut has_large_file = false;
    let mut checklist_budget = ChecklistBudget::default();
    for &id in commits.in_order() {
        if vouched.contains(&id) {
            continue;
        }
        let commit = context.repo.commit(id)?;
        // A trial merge would load the large file.
        if has_large_file && commit.parents.len() > 1 {
            reading.is_incomplete = true;
            break;
        }
        let own = match checklist_budget.spend_on_merge(context, &commit.parents)? {
            Some(finding) => Err(finding),
            None => own_change(context, update.old, id, &commit, path_cap)?,
        };
        let changes = match own {
            Ok(changes) => changes,
            Err(finding) => {
                reading.findings.insert(id, vec![finding]);
                reading.is_incomplete = true;
                break;
            }
        };
        path_cap = path_cap.saturating_sub(changes.len().saturating_sub(free_paths));
        let unread_checklist = checklist_budget.spend_on_edit(context, &changes)?;
        let mut findings = check_commit(context, id, &commit, &changes, &mut removed)?;
        if findings.iter().any(|it| it.code == Code::FileTooLarge) {
            has_large_file = true;
            let mut added = changes.iter().flat_map(|change| &change.new);
            reading.is_incomplete |= added.any(|entry| entry.bytes > HUGE_FILE_BYTES);
        }
        let is_checklist_unread = unread_checklist.is_some();
        findings.extend(unread_checklist);
        let written = find_written_claim(context.repo, id, &commit, &changes, &reading.claims)?;
        reading.claims.extend(written);
        reading.findings.insert(id, findings);
        reading.changes.insert(id, changes);
        if is_checklist_unread {
            reading.is_incomplete = true;
            break;
        }
    }
    Ok(reading)
}

/// Checks the commit `id`, pushed to a branch at `branch_tip`, for protected paths and secrets alone.
pub(crate) fn check_persons_commit(
    context: &EvaluationContext<'_>,
    branch_tip: Id,
    id: Id,
) -> Result<Vec<Finding>> {
    let commit = context.repo.commit(id)?;
    let changes = match own_change(context, branch_tip, id, &commit, usize::MAX)? {
        Ok(changes) => changes,
        Err(finding) => return Ok(vec![finding]),
    };
    let mut findings = check_blended_paths(context, id, &commit, &changes)?;
    findings.retain(|finding| finding.code != Code::ReviewPath);
    for change in &changes {
        findings.extend(check_protected(context, change, &short(id))?);
    }
    findings.extend(find_secrets(context, id, &changes)?);
    Ok(findings)
}

/// What `commit` changes. For a merge, that is whatever differs from git's automatic merge.
fn own_change(
    context: &EvaluationContext<'_>,
    branch_tip: Id,
    id: Id,
    commit: &Commit,
    path_cap: usize,
) -> Result<OwnChange> {
    let (parents, name) = (commit.parents.len(), short(id));
    if parents > MAX_PARENTS {
        let message = format!("the merge {name} has {parents} parents; the limit is {MAX_PARENTS}");
        let fix = "Merge fewer branches at a time.";
        return Ok(Err(Finding::new(Code::TooManyCommits, message, fix)));
    }
    let diff = changes_beyond_merge(context, branch_tip, &commit.parents, commit.tree, path_cap)?;
    Ok(within_limits(context.policy, id, diff))
}

/// The changes of `diff`, which ends at the commit `id`, or the finding that they are too many.
pub(super) fn within_limits(policy: &Policy, id: Id, diff: Diff) -> OwnChange {
    match diff {
        Diff::Changes(changes) => Ok(changes),
        Diff::TooLarge(figure) => Err(size::unreadable_commit(&policy.limits, &short(id), &figure)),
    }
}

/// The finding for `change` in the commit `id`, if its path is protected or a review path.
pub(super) fn check_guarded_path(policy: &Policy, change: &Change, id: Id) -> Option<Finding> {
    guarded_paths::protected(&policy.paths.protected, change, &short(id))
        .or_else(|| guarded_paths::review(&policy.paths.review, change))
}

/// The rules that hold on every commit, so that adding and then removing a file hides nothing.
fn check_commit(
    context: &EvaluationContext<'_>,
    id: Id,
    commit: &Commit,
    changes: &[Change],
    removed: &mut RemovedLargeFiles,
) -> Result<Vec<Finding>> {
    let (policy, name) = (context.policy, short(id));
    removed.note(policy, changes);
    let mut findings = check_blended_paths(context, id, commit, changes)?;
    for change in changes {
        findings.extend(check_protected(context, change, &name)?);
        let too_large = size::file_bytes(&policy.limits, change, &name);
        findings.extend(too_large.filter(|_| !removed.take(policy, change)));
    }
    Ok(findings)
}

/// Finds the protected and review paths that a merge gives a content that no parent has.
///
/// Git can blend two versions of a file into a third that nobody has seen.
fn check_blended_paths(
    context: &EvaluationContext<'_>,
    id: Id,
    commit: &Commit,
    own: &[Change],
) -> Result<Vec<Finding>> {
    let (repo, policy) = (context.repo, context.policy);
    let [first, _, ..] = commit.parents[..] else {
        return Ok(Vec::new());
    };
    // Beyond the merge's own change, which fitted its cap, this is only what the others bring.
    let diff = repo.diff(repo.tree_of(first)?, commit.tree, usize::MAX)?;
    let changes = match within_limits(policy, id, diff) {
        Ok(changes) => changes,
        Err(finding) => return Ok(vec![finding]),
    };
    let is_own = |change: &Change| {
        own.binary_search_by_key(&&change.path, |it| &it.path)
            .is_ok()
    };
    let mut findings = Vec::new();
    for change in changes.iter().filter(|change| !is_own(change)) {
        let finding = check_guarded_path(policy, change, id);
        if finding.is_some() && !any_has_result(context, &commit.parents, change)? {
            findings.extend(finding);
        }
    }
    Ok(findings)
}

/// Whether one of `commits` already has what `change` results in, but for skips and requeues.
fn any_has_result(
    context: &EvaluationContext<'_>,
    commits: &[Id],
    change: &Change,
) -> Result<bool> {
    let mut from_there = change.clone();
    for &commit in commits {
        from_there.old = context.repo.entry_in(commit, &change.path)?;
        if from_there.old == change.new || is_skip_or_requeue(context, &from_there)? {
            return Ok(true);
        }
    }
    Ok(false)
}

/// The outcome of looking for an update's new commits.
pub(crate) enum CommitSearch {
    /// There are this many, which is over `limits.commits`.
    TooMany(usize),
    /// They are few enough to read.
    Found {
        commits: NewCommits<Id>,
        /// Unjudged commits whose whole range is merged in as well. Their claims are spent.
        vouched: HashSet<Id>,
    },
}

/// Finds the new commits of `update`. The usual push needs no look at any other ref.
pub(crate) fn find_new_commits(
    context: &EvaluationContext<'_>,
    update: &RefUpdate,
) -> Result<CommitSearch> {
    let (repo, limit) = (context.repo, context.policy.limits.commits);
    let mut parents = match repo.pushed_on_top(update.new, update.old, limit)? {
        Some(parents) => parents,
        None => {
            let commits = repo.commits_between(&[update.new], context.accepted_tips()?)?;
            if commits.len() > limit {
                return Ok(CommitSearch::TooMany(commits.len()));
            }
            parents_of(repo, commits)?
        }
    };
    let unjudged = add_unjudged_bases(context, update, &mut parents)?;
    let commits = NewCommits::new(update.new, parents);
    let mut vouched = HashSet::from_iter(unjudged.iter().copied());
    for unvouched in repo.commits_between(&unjudged, &commits.bases())? {
        vouched.remove(&unvouched);
    }
    let count = commits.in_order().len() - vouched.len();
    Ok(if count > limit {
        CommitSearch::TooMany(count)
    } else {
        CommitSearch::Found { commits, vouched }
    })
}

/// Adds to `parents` the accepted commits that the update rests on and that were never judged as
/// they stand, and returns them.
fn add_unjudged_bases(
    context: &EvaluationContext<'_>,
    update: &RefUpdate,
    parents: &mut HashMap<Id, Vec<Id>>,
) -> Result<Vec<Id>> {
    let mut stack: Vec<Id> = parents.values().flatten().copied().collect();
    stack.push(update.new);
    let mut added = Vec::new();
    while let Some(commit) = stack.pop() {
        if commit != update.old && !parents.contains_key(&commit) && context.is_unjudged(commit)? {
            let own_parents = context.repo.commit(commit)?.parents;
            stack.extend(&own_parents);
            parents.insert(commit, own_parents);
            added.push(commit);
        }
    }
    Ok(added)
}

/// The parents of each of `commits`, from which [`NewCommits`] puts them in order.
pub fn parents_of(repo: &Repo, commits: Vec<Id>) -> Result<HashMap<Id, Vec<Id>>> {
    let with_parents = |id| Ok((id, repo.commit(id)?.parents));
    commits.into_iter().map(with_parents).collect()
}
