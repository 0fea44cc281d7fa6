//! Looks at the user's own commits before `sync` takes them in with no rule applied.

use std::collections::HashSet;

use claimhook_core::claim::DEFAULT_PATH;
use claimhook_core::error::{Error, Result};
use claimhook_core::finding::Verdict;
use claimhook_gate::dry_run::DryRun;
use claimhook_gate::ledger::{LogFilter, read_log};
use claimhook_git::{Id, short};

use super::project::HostedProject;
use super::trees::{done_titles, ticked_items};
use crate::upstream::Upstream;

/// How many of the gate's newest commits, and of its newest rejections, are searched.
const SEARCH_DEPTH: u32 = 2000;

/// Fails if a commit of `local` that neither the gate nor `host_tips` have is an agent's.
pub fn refuse_claims(project: &HostedProject, local: Id, host_tips: &[Id]) -> Result {
    let prefix = project.upstream.branch_prefix();
    let rules = DryRun::new(project.repo(), project.gate.policy(), &prefix);
    let Some(commit) = rules.find_agents_commit(local, host_tips)? else {
        return Ok(());
    };
    let (Upstream { remote, branch, .. }, name) = (&project.upstream, short(commit));
    Err(if is_copy_of_accepted_work(project, commit)? {
        Error::declined(format!(
            "your commit {name} is a copy of accepted work, as a pull from the host makes; nothing was changed"
        ))
        .with_hint(format!(
            "Run `git branch before-{name} && git reset --keep {remote}/{branch}`, cherry-pick any commits \
             of your own, and run this again. It brings the host's commits itself."
        ))
    } else {
        Error::declined(format!(
            "your commit {name} writes a claim or is the runner's, and sync would take it in unexamined; nothing was changed"
        ))
        .with_hint(format!(
            "Send it through the gate with `git push {remote} HEAD:{branch}`, or take it off your branch. Then run this again."
        ))
    })
}

/// Whether the gate's branch once had the claim of `commit`.
fn is_copy_of_accepted_work(project: &HostedProject, commit: Id) -> Result<bool> {
    let (repo, tip, path) = (
        project.repo(),
        project.upstream.tip()?,
        DEFAULT_PATH.as_bytes(),
    );
    Ok(match repo.id_at(repo.commit(commit)?.tree, path)? {
        Some(claim) if !tip.is_null() => {
            repo.once_held(&[tip], path, claim, SEARCH_DEPTH as usize)?
        }
        _ => false,
    })
}

/// The titles of the items that the `own` commits tick, and that are done in `result`.
///
/// It fails if the gate has rejected such a commit. An agent that the user drove may have left it behind.
pub fn approved_items(project: &HostedProject, own: &[Id], result: Id) -> Result<Vec<String>> {
    let repo = project.repo();
    let done = done_titles(project, repo.commit(result)?.tree)?;
    let (mut approved, mut ticking) = (Vec::new(), Vec::new());
    for &id in own {
        let commit = repo.commit(id)?;
        let [parent] = commit.parents[..] else {
            continue;
        };
        for item in ticked_items(project, repo.commit(parent)?.tree, commit.tree)? {
            if done.contains(&item.title) && !approved.contains(&item.title) {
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
