//! What an operator lands with no claim: a branch from another repository, the result of a `sync`, and
//! the commit of a requeue.

use std::ffi::{OsStr, OsString};
use std::path::Path;

use claimhook_core::decision::{Closing, ClosingKind};
use claimhook_core::error::{Error, Result};
use claimhook_core::operation::Reporter;
use claimhook_git::remote::Remote;
use claimhook_git::{Id, RefEdit, Repo, is_valid_ref_name, setup};

use crate::gate::Gate;
use crate::identity::Operator;
use crate::ledger::LogEvent;
use crate::move_branch::BranchMover;
use crate::queue::{self, QueueEntry};
use crate::ref_update::RefUpdate;

/// What to land.
#[derive(Debug)]
pub struct LandRequest<'a> {
    /// The path or URL of the repository to take the branch from.
    pub source: &'a OsStr,
    /// The branch's name, there and here, without `refs/heads/`.
    pub branch: &'a str,
    /// Whether to land it even if that drops commits from the gate's branch.
    pub force: bool,
    /// Whether to take it from a shallow source too, which makes the gate shallow.
    pub may_be_shallow: bool,
}

/// Fetches the branch and moves the gate's to it, with no rule applied.
///
/// Returns `None` if the gate's branch was there already.
pub fn land(
    gate: &Gate,
    operator: &Operator,
    request: &LandRequest<'_>,
    reporter: &dyn Reporter,
) -> Result<Option<RefUpdate>> {
    let (repo, branch) = (gate.repo(), request.branch);
    let reference = format!("refs/heads/{branch}");
    if !is_valid_ref_name(&reference) {
        return Err(Error::usage(format!("{branch} is not a valid branch name")));
    }
    let was_empty = repo.read_ref("HEAD")?.id.is_null() && repo.refs(&["refs/heads/"])?.is_empty();
    let mover = BranchMover::new(gate, operator, reporter);
    let (source, may_be_shallow) = (request.source, request.may_be_shallow);
    let landed = with_fetched(repo, source, &reference, may_be_shallow, |new| {
        mover.advance(&reference, LogEvent::Land, None, |tip| {
            if request.force || tip.is_null() || repo.is_ancestor(tip, new)? {
                return Ok(Some(new));
            }
            Err(
                Error::declined(format!("{branch} has commits that the source lacks"))
                    .with_hint("Pull them into the source first, or give --force."),
            )
        })
    });
    if was_empty && landed.is_ok() {
        setup::set_head(repo, &reference)?;
    }
    landed
}

/// A branch that `sync` has put together in a clone.
#[derive(Debug)]
pub struct SyncedBranch<'a> {
    /// The clone's directory.
    pub clone: &'a Path,
    /// The ref that holds the result there.
    pub clone_ref: &'a str,
    /// The gate's branch, without `refs/heads/`.
    pub branch: &'a str,
    /// The tip of the host's branch, which the result has. Its ticks earn no mark.
    pub host_tip: Option<Id>,
}

/// Moves the gate's branch on to `synced`. Returns false, with nothing changed, if the branch has
/// gained commits that `synced` lacks.
pub fn land_synced(
    gate: &Gate,
    operator: &Operator,
    synced: &SyncedBranch<'_>,
    reporter: &dyn Reporter,
) -> Result<bool> {
    let (repo, reference) = (gate.repo(), format!("refs/heads/{}", synced.branch));
    let mover = BranchMover::new(gate, operator, reporter);
    let mut is_current = true;
    let source = synced.clone.as_os_str();
    with_fetched(repo, source, synced.clone_ref, repo.is_shallow(), |new| {
        mover.advance(&reference, LogEvent::Sync, synced.host_tip, |tip| {
            is_current = tip.is_null() || repo.is_ancestor(tip, new)?;
            Ok(is_current.then_some(new))
        })
    })?;
    Ok(is_current)
}

/// Fetches `reference` from `source`, and gives its commit to `work`.
fn with_fetched<T>(
    repo: &Repo,
    source: &OsStr,
    reference: &str,
    may_be_shallow: bool,
    work: impl FnOnce(Id) -> Result<T>,
) -> Result<T> {
    // This ref keeps the fetched commits from being pruned until the branch has them.
    let temporary_ref = format!("refs/claimhook/landing/{}", std::process::id());
    let source = resolve_source(repo, source)?;
    if may_be_shallow {
        Remote::new(repo, &source).fetch_even_if_shallow(reference, &temporary_ref)?;
    } else {
        Remote::new(repo, &source).fetch_ref(reference, &temporary_ref)?;
    }
    let commit = repo.read_ref(&temporary_ref)?.id;
    if commit.is_null() {
        return Err(
            Error::declined("the source is a shallow clone, and lacks history")
                .with_hint("Run `git fetch --unshallow` there first."),
        );
    }
    let outcome = work(commit);
    repo.edit_refs(&[RefEdit::set(&temporary_ref, repo.null_id())])?;
    outcome
}

/// `source` as a full path if it is one, since git will run in the repository's own directory.
fn resolve_source(repo: &Repo, source: &OsStr) -> Result<OsString> {
    let source = Path::new(source)
        .canonicalize()
        .map_or_else(|_| source.to_owned(), OsString::from);
    if repo.git_dir().canonicalize().is_ok_and(|own| own == source) {
        return Err(Error::usage("the source is the gate's own repository")
            .with_hint("After -C DIR a relative path starts in DIR. Give the clone's full path, such as \"$PWD\"."));
    }
    Ok(source)
}

/// What a requeue does to one tip of the branch.
#[derive(Debug)]
pub struct RequeuePlan {
    /// The commit on that tip that brings the items back, unless the checklist needs no change.
    pub commit: Option<Id>,
    /// The dead letters to close.
    pub dead_letters: Vec<QueueEntry>,
}

/// Carries out the plan that `plan` makes for the tip of `branch`.
///
/// `plan` is called again if a push moves the branch first.
pub fn land_requeue(
    gate: &Gate,
    operator: &Operator,
    branch: &str,
    reason: Option<&str>,
    reporter: &dyn Reporter,
    mut plan: impl FnMut(Id) -> Result<RequeuePlan>,
) -> Result {
    let mut dead_letters = Vec::new();
    let mover = BranchMover::new(gate, operator, reporter);
    let reference = format!("refs/heads/{branch}");
    mover.advance(&reference, LogEvent::Requeue, None, |tip| {
        let planned = plan(tip)?;
        dead_letters = planned.dead_letters;
        Ok(planned.commit)
    })?;
    let closing = Closing::new(ClosingKind::Requeued, &operator.name, reason);
    gate.ledger().with_lock(|lock| {
        // Landing the commit has closed those of its items, unless the ledger had lost track of them.
        for entry in &dead_letters {
            if entry.is_unchanged(gate.repo())? {
                queue::store::close(gate.repo(), lock, entry, closing.clone())?;
            }
        }
        Ok(())
    })
}
