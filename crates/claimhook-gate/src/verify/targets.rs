//! Picks the trees of an update that must be verified, and the commits to hold each against.

use claimhook_core::claim::is_claim_path;
use claimhook_core::error::Result;
use claimhook_git::{Diff, Id, Repo};

use super::packages::Version;
use super::standing::Unlanded;
use crate::evaluation::{ClaimRange, RefEvaluation};
use crate::gate::Gate;

/// Past this many changed paths, a difference is taken to be more than bookkeeping.
const MAX_BOOKKEEPING_PATHS: usize = 1000;

/// One tree that would land.
pub struct Target {
    /// The index of the claim range that ends in it. A fast-forward to accepted work has none.
    pub range: Option<usize>,
    pub version: Version,
    /// The versions whose failures are not this one's fault. There is at least one. One that is not
    /// accepted is the end of an earlier claim of the same push.
    pub bases: Vec<Version>,
    /// The versions whose packages its runs may share: the accepted bases, and then its own.
    pub relatives: Vec<Version>,
    /// The earlier claims of its push.
    pub below: Unlanded,
    /// Whether it differs from its bases in more than claims and the checklist's markers.
    pub needs_suite: bool,
}

impl Target {
    fn new(
        gate: &Gate,
        commit: Id,
        bases: Vec<Version>,
        claim: Option<(usize, &ClaimRange)>,
    ) -> Result<Self> {
        let version = Version::of(gate.repo(), commit, false)?;
        let has_changes = claim.is_some_and(|(_, claim)| !claim.changes.is_empty());
        let accepted = bases.iter().filter(|base| base.is_accepted);
        Ok(Self {
            range: claim.map(|(index, _)| index),
            needs_suite: has_changes || differs_in_work(gate, &bases, version.tree)?,
            relatives: accepted.chain([&version]).copied().collect(),
            below: Unlanded::default(),
            version,
            bases,
        })
    }
}

/// The targets of `evaluation`: the end of each range, or the tip that it fast-forwards to.
pub(crate) fn targets_of(gate: &Gate, evaluation: &RefEvaluation) -> Result<Vec<Target>> {
    let update = &evaluation.update;
    if !update.moves_guarded_branch(gate.policy()) {
        return Ok(Vec::new());
    }
    if !evaluation.claims.is_empty() {
        let ranges = evaluation.claims_in_line..evaluation.claims.len();
        return ranges
            .map(|index| range_target(gate, evaluation, index))
            .collect();
    }
    // A branch that is made at accepted history, or set back to some, gains nothing.
    let repo = gate.repo();
    if !evaluation.findings.is_empty()
        || update.old.is_null()
        || !repo.is_ancestor(update.old, update.new)?
    {
        return Ok(Vec::new());
    }
    let is_default = repo.default_branch()?.id == update.new;
    let base = if is_default { update.new } else { update.old };
    let bases = vec![Version::of(repo, base, true)?];
    Ok(vec![Target::new(gate, update.new, bases, None)?])
}

fn range_target(gate: &Gate, evaluation: &RefEvaluation, index: usize) -> Result<Target> {
    let claim = &evaluation.claims[index];
    let earlier = evaluation.claims[..index].iter();
    let earlier_ends: Vec<Id> = earlier.map(|claim| claim.range.end).collect();
    let commits = base_commits(gate, evaluation.update.old, claim, &earlier_ends)?;
    let bases = base_trees(gate, &commits, &earlier_ends)?;
    let mut target = Target::new(gate, claim.range.end, bases, Some((index, claim)))?;
    target.below = Unlanded::of(&evaluation.claims[..index]);
    if target.relatives.len() == 1 && !evaluation.update.old.is_null() {
        // Work on top of earlier claims needs no install of its own either.
        let accepted = Version::of(gate.repo(), evaluation.update.old, true)?;
        target.relatives.insert(0, accepted);
    }
    Ok(target)
}

/// The commits whose failures `claim` may keep: earlier claims' ends, the branch's `old` tip and the
/// default branch's tip. Another branch that is merged in excuses nothing, and neither does the
/// automatic merge, since two sound branches can break each other.
fn base_commits(gate: &Gate, old: Id, claim: &ClaimRange, earlier_ends: &[Id]) -> Result<Vec<Id>> {
    let (repo, range) = (gate.repo(), &claim.range);
    if range.bases == [old] {
        return Ok(vec![old]);
    }
    let default_tip = repo.default_branch()?.id;
    let mut commits = range.bases.clone();
    commits.retain(|base| *base == default_tip || earlier_ends.contains(base));
    if !old.is_null() && !commits.contains(&old) && repo.is_ancestor(old, range.end)? {
        commits.push(old);
    }
    if commits.is_empty() {
        commits.extend(range.bases.first());
    }
    // A failure that a later one of them has mended is no longer an old failure.
    Ok(repo.independent(&commits)?)
}

fn base_trees(gate: &Gate, commits: &[Id], earlier_ends: &[Id]) -> Result<Vec<Version>> {
    let repo = gate.repo();
    if commits.is_empty() {
        return Ok(vec![Version {
            commit: repo.null_id(),
            tree: repo.empty_tree(),
            is_accepted: false,
        }]);
    }
    let base = |id: &Id| Version::of(repo, *id, !earlier_ends.contains(id));
    commits.iter().map(base).collect()
}

/// Whether `tree` differs from each of `bases` in more than claim files and the checklist.
fn differs_in_work(gate: &Gate, bases: &[Version], tree: Id) -> Result<bool> {
    for base in bases {
        if is_bookkeeping(gate.repo(), &gate.policy().checklist, base.tree, tree)? {
            return Ok(false);
        }
    }
    Ok(true)
}

/// Whether the trees `old` and `new` differ only in claim files and the file `checklist`.
pub(crate) fn is_bookkeeping(repo: &Repo, checklist: &str, old: Id, new: Id) -> Result<bool> {
    let Diff::Changes(changes) = repo.diff(old, new, MAX_BOOKKEEPING_PATHS)? else {
        return Ok(false);
    };
    Ok(changes
        .iter()
        .all(|change| change.path == checklist || is_claim_path(&change.path)))
}
