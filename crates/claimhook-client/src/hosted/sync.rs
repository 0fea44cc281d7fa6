//! The `sync` operation: puts the host's commits and the user's own into a local gate, and brings the
//! result to the user's branch.
//!
//! It works the result out in temporary objects, then moves the gate's branch, and then the user's.
//! Each step only moves a branch forward, so one that was cut short is finished by the next `sync`.

use std::collections::HashSet;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use bstr::BString;
use claimhook_core::claim::DEFAULT_PATH;
use claimhook_core::error::{Error, Result};
use claimhook_core::finding::Verdict;
use claimhook_core::import::IMPORTED_AS_DONE;
use claimhook_core::operation::{Environment, Reporter};
use claimhook_core::text::shell_word;
use claimhook_gate::dry_run::{EvaluationContext, find_agents_commit};
use claimhook_gate::land::{SyncedBranch, land_synced};
use claimhook_gate::ledger::{LogFilter, read_log};
use claimhook_git::config::Config;
use claimhook_git::work_tree::{fast_forward, uncommitted_paths};
use claimhook_git::{Id, RefEdit, setup, short};
use serde::Serialize;

use super::gate_supplies;
use super::host_merge::merge_host;
use super::project::{HostBranch, HostedProject};
use super::publications::{MERGED, REWRITTEN};
use super::work::{done_titles, list_paths, ticked_items};
use crate::upstream::Upstream;

/// The ref of the clone's from which the gate fetches the result.
const RESULT_REF: &str = "refs/claimhook/synced";

/// How often to start over while a night keeps moving the gate's branch.
const MAX_RACES: usize = 20;

/// What `sync` did.
#[derive(Debug, Default, Serialize)]
pub struct SyncOutcome {
    /// The gate's branch.
    pub branch: String,
    /// Whether the gate lacked that branch.
    pub is_new_branch: bool,
    /// The host's branch that it follows, such as `origin/main`, if there is one.
    pub host_branch: Option<String>,
    /// The commit at which the gate's branch and the user's now stand.
    pub commit: String,
    /// How many of the host's commits went into the gate.
    pub from_host: usize,
    /// How many of the user's own commits went into the gate.
    pub own: usize,
    /// The items that those tick, which now count as approved.
    pub approved: Vec<String>,
    /// How many of the gate's commits the user's branch lacked.
    pub from_gate: usize,
    /// How many published commits the host was found to have merged.
    pub merged_on_host: usize,
}

/// Syncs the current branch of the clone at `dir`. A conflict changes nothing.
///
/// With no `host_remote`, the host is `origin`, or else the only remote that is no gate.
pub fn sync(
    dir: &Path,
    host_remote: Option<&str>,
    environment: &Environment,
    reporter: &dyn Reporter,
) -> Result<SyncOutcome> {
    let project = HostedProject::open(dir, host_remote, environment, reporter)?;
    let local = local_tip(&project)?;
    let host = match &project.host_remote {
        Some(remote) => project.fetch_host(remote)?,
        None => None,
    };
    let (gate, clone) = (project.gate.repo(), project.repo());
    let host_remote = project.host_remote.as_deref();
    let host_tip = host.as_ref().map(|host| host.tip);
    gate_supplies::record_locations(gate, clone, host_remote)?;
    project.fill_partial_clone(local)?;
    for _ in 0..MAX_RACES {
        project.upstream.fetch()?;
        let (result, outcome) = plan(&project, local, host.as_ref(), reporter)?;
        refuse_to_overwrite(&project, local, result)?;
        keep_result(&project, local, result, host_tip)?;
        gate_supplies::share_lfs_content(gate, clone, host_remote, [local, result], reporter)?;
        if move_gate(&project, result, host_tip, reporter)? {
            let gate_remote = &project.upstream.remote;
            gate_supplies::resolve_submodules_at_host(clone, gate_remote, host_remote, result)?;
            move_clone(&project, local, result)?;
            gate_supplies::copy_tags(gate, clone, result)?;
            return Ok(outcome);
        }
    }
    Err(
        Error::environment("pushes kept moving the gate's branch; nothing was changed")
            .with_hint("Try again, or end the night with `claimhook stop`."),
    )
}

fn local_tip(project: &HostedProject) -> Result<Id> {
    let repo = project.repo();
    if setup::resolve_commit(repo, "MERGE_HEAD")?.is_some() {
        return Err(Error::usage("a merge is under way")
            .with_hint("Commit it, or run `git merge --abort`."));
    }
    setup::resolve_commit(repo, "HEAD")?.ok_or_else(|| {
        Error::usage(format!("{} has no commit", project.local_branch)).with_hint("Commit first.")
    })
}

/// The temporary commit that has the gate's branch, `local` and `host`, and what is to be said of it.
fn plan(
    project: &HostedProject,
    local: Id,
    host: Option<&HostBranch>,
    reporter: &dyn Reporter,
) -> Result<(Id, SyncOutcome)> {
    let (repo, gate_tip) = (project.repo(), project.upstream.tip()?);
    let host_tips = Vec::from_iter(host.map(|host| host.tip));
    refuse_claims(project, local, &host_tips)?;
    let ours = with_own_commits(project, gate_tip, local)?;
    let (result, merged_on_host) = match host {
        Some(host) => with_host(project, ours, host, reporter)?,
        None => (ours, 0),
    };

    let gate_refs = repo.refs(&[&project.upstream.branch_prefix()])?;
    let in_gate: Vec<Id> = gate_refs.iter().map(|found| found.id).collect();
    let gate_tips = Vec::from_iter(Some(gate_tip).filter(|tip| !tip.is_null()));
    let count = |tips: &[Id], known: &[Id]| repo.commits_between(tips, known).map(|it| it.len());
    let known = if gate_tip.is_null() {
        &in_gate
    } else {
        &gate_tips
    };
    let own = repo.commits_between(&[local], &[in_gate.as_slice(), &host_tips].concat())?;
    let outcome = SyncOutcome {
        branch: project.upstream.branch.clone(),
        is_new_branch: gate_tip.is_null(),
        host_branch: host.map(|host| host.name.clone()),
        commit: result.to_string(),
        from_host: count(&host_tips, known)?,
        own: own.len(),
        approved: approved_items(project, &own, result)?,
        from_gate: count(&gate_tips, &[local])?,
        merged_on_host,
    };
    Ok((result, outcome))
}

/// A commit that has `gate_tip`, which is null for a new branch, and `local`.
fn with_own_commits(project: &HostedProject, gate_tip: Id, local: Id) -> Result<Id> {
    let repo = project.repo();
    if gate_tip.is_null() || repo.is_ancestor(gate_tip, local)? {
        return Ok(local);
    }
    if repo.is_ancestor(local, gate_tip)? {
        return Ok(gate_tip);
    }
    let merge = repo.merge_all(&[gate_tip, local], &project.merge_rules(gate_tip))?;
    if !merge.conflicts.is_empty() {
        let accepted = project.upstream.branch_in_shell();
        return Err(Error::declined(format!(
            "your commits conflict with accepted work, and nothing was changed. The files:\n{}",
            list_paths(&merge.conflicts)
        ))
        .with_hint(format!(
            "Run `git merge {accepted}`, resolve and commit that, and run this again."
        )));
    }
    let message = format!("Merge your own commits on {}", project.local_branch);
    let author = project.gate.operator().name;
    Ok(repo.make_commit(merge.tree, &[gate_tip, local], &author, &message)?)
}

/// A commit that has `ours` and `host`, and how many pieces of work it records as merged there.
fn with_host(
    project: &HostedProject,
    ours: Id,
    host: &HostBranch,
    reporter: &dyn Reporter,
) -> Result<(Id, usize)> {
    let repo = project.repo();
    if repo.is_ancestor(ours, host.tip)? {
        return Ok((host.tip, 0));
    }
    let merge = merge_host(project, ours, host)?;
    let mut trailers = Vec::from_iter(merge.merged.iter().map(|id| format!("{MERGED}: {id}")));
    if let Some(former) = merge.rewritten {
        reporter.warning(&format!(
            "the host has rewritten {}, so what it dropped of {} is dropped here too",
            host.name,
            short(former)
        ));
        trailers.push(format!("{REWRITTEN}: {former}"));
    }
    let (parents, subject) = if !repo.is_ancestor(host.tip, ours)? {
        (vec![ours, host.tip], format!("Merge {}", host.name))
    } else if trailers.is_empty() && merge.tree == repo.tree_of(ours)? {
        return Ok((ours, 0));
    } else {
        (vec![ours], format!("Follow {}", host.name))
    };
    let message = format!("{subject}\n\n{}", trailers.join("\n"));
    let commit = repo.make_commit(
        merge.tree,
        &parents,
        &project.gate.operator().name,
        &message,
    )?;
    Ok((commit, merge.merged.len()))
}

/// Fails if going from `local` to `result` would change a file that has uncommitted changes.
fn refuse_to_overwrite(project: &HostedProject, local: Id, result: Id) -> Result {
    let repo = project.repo();
    let incoming = repo.changes(repo.commit(local)?.tree, repo.commit(result)?.tree)?;
    if incoming.is_empty() {
        return Ok(());
    }
    let uncommitted: HashSet<BString> = HashSet::from_iter(uncommitted_paths(repo)?);
    // Git lists no ignored file, and would overwrite one.
    let is_file_here = |path: &BString| {
        let file = repo
            .work_tree()
            .map(|top| top.join(OsStr::from_bytes(path)));
        file.is_some_and(|file| file.symlink_metadata().is_ok_and(|it| !it.is_dir()))
    };
    let paths: Vec<BString> = (incoming.into_iter())
        .filter(|it| uncommitted.contains(&it.path) || (it.old.is_none() && is_file_here(&it.path)))
        .map(|change| change.path)
        .collect();
    if paths.is_empty() {
        return Ok(());
    }
    Err(Error::declined(format!(
        "your uncommitted changes are in the way, and nothing was changed. The files:\n{}",
        list_paths(&paths)
    ))
    .with_hint("Commit them, stash them, or move them away. Then run this again."))
}

/// Stores the temporary commit `result` in the clone, for the gate to fetch.
fn keep_result(project: &HostedProject, local: Id, result: Id, host_tip: Option<Id>) -> Result {
    let (repo, gate_tip) = (project.repo(), project.upstream.tip()?);
    if result == gate_tip {
        return Ok(());
    }
    let mut stored = [[local, gate_tip].as_slice(), host_tip.as_slice()].concat();
    stored.retain(|id| !id.is_null());
    let edit = RefEdit::set(RESULT_REF, result);
    Ok(repo.keep(result, &stored, || repo.edit_refs(&[edit]))?)
}

/// Puts the gate's branch at `result`. Returns false if a push has moved it in the meantime.
fn move_gate(
    project: &HostedProject,
    result: Id,
    host_tip: Option<Id>,
    reporter: &dyn Reporter,
) -> Result<bool> {
    if result == project.upstream.tip()? {
        return Ok(true);
    }
    let synced = SyncedBranch {
        clone: project.repo().git_dir(),
        clone_ref: RESULT_REF,
        branch: &project.upstream.branch,
        host_tip,
    };
    land_synced(&project.gate, &project.gate.operator(), &synced, reporter)
}

/// Has the user's branch follow the gate's, and moves it from `local` on to `result`.
fn move_clone(project: &HostedProject, local: Id, result: Id) -> Result {
    let (repo, upstream) = (project.repo(), &project.upstream);
    if upstream.tip()? != result {
        upstream.fetch()?;
    }
    // In this order, a sync that is cut short in between still finds the gate's branch.
    let merge = format!("refs/heads/{}", upstream.branch);
    for (key, value) in [("merge", &merge), ("remote", &upstream.remote)] {
        let key = format!("branch.{}.{key}", project.local_branch);
        Config::of(repo).update(&key, Some(value))?;
    }
    if result == local {
        return Ok(());
    }
    fast_forward(repo, result, project.lock.share()?).map_err(|cause| {
        Error::environment(format!(
            "the gate is in sync, but your branch could not follow\n{cause}"
        ))
        .with_hint("Mend what git names, and run this again.")
    })
}

/// How many of the gate's newest commits, and of its newest rejections, are searched.
const SEARCH_DEPTH: u32 = 2000;

/// Fails if a commit of `local` that neither the gate nor `host_tips` have is an agent's.
fn refuse_claims(project: &HostedProject, local: Id, host_tips: &[Id]) -> Result {
    let prefix = project.upstream.branch_prefix();
    let context = EvaluationContext::new(project.repo(), project.gate.policy(), None, &prefix);
    let Some(commit) = find_agents_commit(&context, local, host_tips)? else {
        return Ok(());
    };
    let (Upstream { remote, branch, .. }, name) = (&project.upstream, short(commit));
    let (accepted, target) = (
        project.upstream.branch_in_shell(),
        shell_word(&format!("HEAD:{branch}")),
    );
    Err(if is_copy_of_accepted_work(project, commit)? {
        Error::declined(format!(
            "your commit {name} is a copy of accepted work, as a pull from the host makes; nothing was changed"
        ))
        .with_hint(format!(
            "Run `git branch before-{name} && git reset --keep {accepted}`, cherry-pick any commits \
             of your own, and run this again. It brings the host's commits itself."
        ))
    } else {
        Error::declined(format!(
            "your commit {name} writes a claim or is the runner's, and sync would take it in unchecked; nothing was changed"
        ))
        .with_hint(format!(
            "Send it through the gate with `git push {remote} {target}`, or take it off your branch. Then run this again."
        ))
    })
}

/// Whether the gate's branch once had the claim of `commit`.
fn is_copy_of_accepted_work(project: &HostedProject, commit: Id) -> Result<bool> {
    let (repo, tip) = (project.repo(), project.upstream.tip()?);
    let path = DEFAULT_PATH.as_bytes();
    let claim = repo.id_at(repo.commit(commit)?.tree, path)?;
    let Some(claim) = claim.filter(|_| !tip.is_null()) else {
        return Ok(false);
    };
    Ok(repo.once_held(&[tip], path, claim, SEARCH_DEPTH as usize)?)
}

/// The titles of the items that the `own` commits tick, and that are done in `result`.
///
/// It fails if the gate has rejected such a commit. An agent that the user drove may have left it behind.
fn approved_items(project: &HostedProject, own: &[Id], result: Id) -> Result<Vec<String>> {
    let repo = project.repo();
    let done = done_titles(project, repo.commit(result)?.tree)?;
    let (mut approved, mut ticking) = (Vec::new(), Vec::new());
    for &id in own {
        let commit = repo.commit(id)?;
        let [parent] = commit.parents[..] else {
            continue;
        };
        for item in ticked_items(project, repo.commit(parent)?.tree, commit.tree)? {
            let is_own = !item.block.contains(IMPORTED_AS_DONE);
            if is_own && done.contains(&item.title) && !approved.contains(&item.title) {
                ticking.push((id, item.title.clone()));
                approved.push(item.title);
            }
        }
    }
    if ticking.is_empty() {
        return Ok(approved);
    }
    for rejected in rejected_among(project, own)? {
        for (commit, title) in &ticking {
            if repo.is_ancestor(*commit, rejected)? {
                return Err(Error::declined(format!(
                    "the gate has rejected your commit {}, and sync would count \"{title}\" as approved; nothing was changed",
                    short(*commit)
                ))
                .with_hint("Untick it, commit, and run this again. If you vouch for the work, tick it after that."));
            }
        }
    }
    Ok(approved)
}

/// Those of `commits` that were the tip of a push that the gate rejected.
fn rejected_among(project: &HostedProject, commits: &[Id]) -> Result<Vec<Id>> {
    let mut filter = LogFilter::default();
    (filter.verdict, filter.limit) = (Some(Verdict::Rejected), Some(SEARCH_DEPTH));
    let logged = read_log(project.gate.ledger(), &filter)?.into_iter();
    let tips: HashSet<Id> = logged.map(|entry| entry.decision.new).collect();
    let rejected = commits.iter().filter(|id| tips.contains(*id));
    Ok(rejected.copied().collect())
}
