//! The `publish` operation: pushes a local gate's accepted work to a branch on the host.

use std::path::Path;

use claimhook_core::environment::Environment;
use claimhook_core::error::{Error, Result};
use claimhook_core::reporter::Reporter;
use claimhook_core::text::clip;
use claimhook_git::remote::Remote;
use claimhook_git::{Id, branch_name, is_valid_ref_name};
use serde::Serialize;

use super::copies::Copies;
use super::host_merge::merge_host;
use super::project::{HostBranch, HostedProject};
use super::publications::PublishedRange;
use super::trees::ticked_items;

/// Where to publish.
#[derive(Debug)]
pub struct PublishRequest {
    /// The branch on the host that gets the work.
    pub branch: String,
    /// The host's remote; `None` for `origin`, or else the only remote that is no gate.
    pub remote: Option<String>,
    /// Whether only to say what would be pushed.
    pub dry_run: bool,
}

impl PublishRequest {
    /// A request to push to `branch`.
    pub fn new(branch: &str) -> Self {
        Self {
            branch: branch_name(branch).to_owned(),
            remote: None,
            dry_run: false,
        }
    }
}

/// What `publish` pushed, or would push.
#[derive(Debug, Serialize)]
pub struct Publication {
    /// The host's remote.
    pub remote: String,
    /// The branch there.
    pub branch: String,
    /// The host's branch on which the commits stand, such as `origin/main`.
    pub onto: String,
    /// Whether nothing was pushed because this is a dry run.
    pub dry_run: bool,
    /// The commits, oldest first. With none, the host has all the work and nothing was pushed.
    pub commits: Vec<PublishedCommit>,
    /// The items that they tick.
    pub items: Vec<PublishedItem>,
    /// The gate's commit that was published.
    #[serde(skip)]
    pub gate_tip: Id,
    /// The path of the checklist.
    #[serde(skip)]
    pub checklist: String,
}

/// One commit of a [`Publication`].
#[derive(Debug, Serialize)]
pub struct PublishedCommit {
    /// Its id.
    pub commit: String,
    /// The first line of its message.
    pub subject: String,
}

/// An item that a [`Publication`] ticks.
#[derive(Debug, Serialize)]
pub struct PublishedItem {
    /// Its text.
    pub title: String,
    /// Its key in the published checklist.
    #[serde(skip)]
    pub key: String,
}

/// Publishes what the gate has accepted on the current branch of the clone at `dir`.
///
/// It changes neither the gate nor the user's branch, and replaces only commits that it made itself.
pub fn publish(
    dir: &Path,
    request: &PublishRequest,
    environment: &Environment,
    reporter: &dyn Reporter,
) -> Result<Publication> {
    let branch = &request.branch;
    if !is_valid_ref_name(&format!("refs/heads/{branch}")) || branch == "HEAD" {
        return Err(Error::usage(format!("{branch} is not a valid branch name"))
            .with_hint("Give a name such as night-1."));
    }
    let project = HostedProject::open(dir, request.remote.as_deref(), environment, reporter)?;
    let (repo, gate_tip) = (project.repo(), accepted_tip(&project)?);
    let remote = project.host_remote.as_deref().ok_or_else(|| {
        Error::usage("this clone has no remote but its gate")
            .with_hint("Add the host with `git remote add NAME URL`. `claimhook sync` brings the work to your own branch.")
    })?;
    let (branches, Some(host)) = project.fetch_host(remote)? else {
        return Err(
            Error::usage(format!("{remote} has no branch to publish onto"))
                .with_hint("Push the project's first commit there with `git push`."),
        );
    };

    let merge = merge_host(&project, gate_tip, &host)?;
    let copies = Copies::make(&project, &merge, gate_tip, host.tip)?;
    if !copies.remainder.is_empty() {
        reporter.warning(&format!(
            "the last commit belongs to no item, so look at it. It has what else the gate's branch changes in {}",
            clip(&copies.remainder.join(", "), 500)
        ));
    }
    let existing = branches.tips.get(branch).copied();
    if !copies.commits.is_empty() && existing != Some(copies.tip) {
        refuse_foreign_commits(&project, &host, branch, existing)?;
        if !request.dry_run {
            let range = PublishedRange {
                base: host.tip,
                tip: copies.tip,
            };
            // The record comes first, so that the branch is known as ours however this ends.
            range.record(repo)?;
            Remote::new(repo, remote)
                .replace_branch(branch, existing, copies.tip)
                .map_err(|cause| {
                    Error::environment(format!("{remote} did not take {branch}\n{cause}"))
                        .with_hint("Mend what git names, and run this again.")
                })?;
        }
    }

    let describe = |&id: &Id| {
        Ok(PublishedCommit {
            commit: id.to_string(),
            subject: repo.pushed_commit_details(id)?.subject().to_owned(),
        })
    };
    let ticked = ticked_items(
        &project,
        repo.commit(host.tip)?.tree,
        repo.commit(copies.tip)?.tree,
    )?;
    Ok(Publication {
        remote: remote.to_owned(),
        branch: branch.clone(),
        onto: host.name,
        dry_run: request.dry_run,
        commits: copies.commits.iter().map(describe).collect::<Result<_>>()?,
        items: (ticked.into_iter())
            .map(|item| PublishedItem {
                title: item.title,
                key: item.key,
            })
            .collect(),
        gate_tip,
        checklist: project.checklist().to_owned(),
    })
}

fn accepted_tip(project: &HostedProject) -> Result<Id> {
    project.upstream.fetch()?;
    let tip = project.upstream.tip()?;
    if tip.is_null() {
        let cause = format!("the gate has no branch {}", project.upstream.branch);
        return Err(Error::usage(cause).with_hint("Run `claimhook sync` to bring it in."));
    }
    Ok(tip)
}

/// Fails if the host's `branch`, at `existing`, has a commit that is neither ours nor on `host`.
fn refuse_foreign_commits(
    project: &HostedProject,
    host: &HostBranch,
    branch: &str,
    existing: Option<Id>,
) -> Result {
    let (repo, Some(existing)) = (project.repo(), existing) else {
        return Ok(());
    };
    let mut known: Vec<Id> = PublishedRange::all(repo)?.iter().map(|it| it.tip).collect();
    known.push(host.tip);
    if repo.has(existing) && repo.commits_between(&[existing], &known)?.is_empty() {
        return Ok(());
    }
    Err(Error::declined(format!(
        "{branch} on the host has commits that `publish` did not make in this clone; nothing was pushed"
    ))
    .with_hint("Publish under another name. Or, once that branch is merged, delete it on the host."))
}
