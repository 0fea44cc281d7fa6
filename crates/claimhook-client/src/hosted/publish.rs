//! The `publish` operation: pushes a local gate's accepted work to a branch on the host.

use std::path::Path;

use claimhook_core::environment::Environment;
use claimhook_core::error::{Error, Result};
use claimhook_core::finding::Finding;
use claimhook_core::reporter::Reporter;
use claimhook_core::text::clip;
use claimhook_gate::secrets_in_history;
use claimhook_git::remote::Remote;
use claimhook_git::{Id, Repo, branch_name, is_valid_ref_name};
use serde::Serialize;

use super::copies::{Copies, Squash};
use super::host_merge::merge_host;
use super::project::{HostBranch, HostedProject};
use super::publications::PastPublication;
use super::trees::{MAX_NAMED_PATHS, ticked_items};

/// Where to publish.
#[derive(Debug)]
pub struct PublishRequest {
    /// The branch on the host that gets the work.
    pub branch: String,
    /// The host's remote; `None` for `origin`, or else the only remote that is no gate.
    pub remote: Option<String>,
    /// Whether only to say what would be pushed.
    pub dry_run: bool,
    /// Whether to make one commit of all the work, with none of its history.
    pub squash: bool,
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
    let branch = branch_name(&request.branch);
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
    let Some(host) = project.fetch_host(remote)? else {
        return Err(
            Error::usage(format!("{remote} has no branch to publish onto"))
                .with_hint("Push the project's first commit there with `git push`."),
        );
    };

    let merge = merge_host(&project, gate_tip, &host)?;
    let past = PastPublication::all(repo)?;
    let squash = if request.squash {
        Squash::All
    } else {
        let squashes = past
            .iter()
            .flat_map(|it| &it.copies)
            .filter(|it| it.is_squash);
        Squash::Pieces(squashes.flat_map(|it| &it.pieces).copied().collect())
    };
    let copies = Copies::make(&project, &merge, gate_tip, host.tip, &squash)?;
    refuse_secrets(&project, &copies, host.tip, request.squash)?;
    if !copies.remainder.is_empty() {
        reporter.warning(&format!(
            "the last commit belongs to no item, so look at it. It has what else the gate's branch changes in {}",
            clip(&copies.remainder.join(", "), 500)
        ));
    }
    let existing = host.all_tips.get(branch).copied();
    if !copies.commits.is_empty() && existing != Some(copies.tip) {
        refuse_foreign_commits(repo, &past, &host, branch)?;
        if !request.dry_run {
            // The record comes first, so that the branch is known as ours however this ends.
            PastPublication::record(repo, host.tip, copies.tip)?;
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
        branch: branch.to_owned(),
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

/// Fails if a file or a message of `copies` would bring a secret to the host, which is at `host_tip`.
fn refuse_secrets(
    project: &HostedProject,
    copies: &Copies<'_>,
    host_tip: Id,
    is_squash: bool,
) -> Result {
    let findings = secrets_in_history(
        project.repo(),
        project.gate.policy(),
        copies.tip,
        &[host_tip],
    )?;
    if findings.is_empty() {
        return Ok(());
    }
    let describe = |finding: &Finding| match &finding.path {
        Some(path) => format!("{path}: {}", finding.message),
        None => finding.message.clone(),
    };
    let places = Vec::from_iter(findings.iter().take(MAX_NAMED_PATHS).map(describe)).join("\n");
    let (holder, then) = if is_squash {
        ("files have", "run this again")
    } else {
        (
            "history has",
            "run this again with --squash, which publishes one commit and none of the history",
        )
    };
    Err(Error::declined(format!(
        "the {holder} a secret, and nothing was pushed:\n{places}"
    ))
    .with_hint(format!(
        "If a file still has it, take it out, commit, and run `claimhook sync`. Then {then}. \
         A file of made-up keys belongs under paths.fake_secrets in the gate's policy."
    )))
}

/// Fails if the host's `branch` has a commit that is neither in a `past` publication nor on `host`.
fn refuse_foreign_commits(
    repo: &Repo,
    past: &[PastPublication],
    host: &HostBranch,
    branch: &str,
) -> Result {
    let Some(&existing) = host.all_tips.get(branch) else {
        return Ok(());
    };
    let mut known: Vec<Id> = past.iter().map(|it| it.tip).collect();
    known.push(host.tip);
    if repo.has(existing) && repo.commits_between(&[existing], &known)?.is_empty() {
        return Ok(());
    }
    Err(Error::declined(format!(
        "{branch} on the host has commits that `publish` did not make in this clone; nothing was pushed"
    ))
    .with_hint("Publish under another name. Or, once that branch is merged, delete it on the host."))
}
