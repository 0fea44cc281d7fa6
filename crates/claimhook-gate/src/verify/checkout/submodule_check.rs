//! Keeps out work whose submodule commit nobody else can fetch, and spares a pusher the strike for
//! a submodule whose host is down.

use std::path::Path;

use claimhook_core::checks::debris_added::{SUBMODULES_FILE, is_submodule};
use claimhook_core::error::{Error, Result};
use claimhook_core::finding::{Code, Finding};
use claimhook_core::secrets::mask;

use claimhook_git::{Id, Repo, short};

use super::submodules::{FetchFault, Submodule, Submodules};
use crate::evaluation::{ClaimRange, RefEvaluation};
use crate::gate::Gate;

/// Checks the submodules that each claim of `evaluations` adds or moves. It follows verify, and
/// also runs where the policy has no verify command.
pub(crate) fn check_submodules(gate: &Gate, evaluations: &mut [RefEvaluation]) -> Result {
    for evaluation in evaluations {
        for claim in &mut evaluation.claims {
            check_claim(gate.repo(), claim)?;
            claim.blame_branch_if_no_task(&evaluation.update.reference);
        }
    }
    Ok(())
}

fn check_claim(repo: &Repo, claim: &mut ClaimRange) -> Result {
    let mut changes = claim.changes.iter();
    let moves_any = changes.any(|it| it.path == SUBMODULES_FILE || is_submodule(it.new.as_ref()));
    let has_failed = claim.has(Code::VerifyFailed);
    if !(moves_any || has_failed) || claim.must_not_be_stored() {
        return Ok(());
    }
    let tree = repo.tree_of(claim.range.end)?;
    if repo.id_at(tree, SUBMODULES_FILE.as_bytes())?.is_none() {
        return Ok(());
    }
    let submodules = Submodules::new(repo)?;
    let listed = submodules.in_tree(repo, tree)?;
    if has_failed {
        excuse_failures(&submodules, &listed, &mut claim.findings)?;
    }
    let old = submodules.in_commits(repo, &claim.range.bases)?;
    let findings = unfetchable(&submodules, listed, &old)?;
    claim.findings.extend(findings);
    Ok(())
}

/// Fails unless others can fetch each submodule commit that `tip` has and `base` has not. Both are
/// commits of `repo`, a clone of `gate`.
pub fn require_fetchable_submodules(gate: &Gate, repo: &Repo, base: Id, tip: Id) -> Result {
    let tree = repo.tree_of(tip)?;
    if repo.id_at(tree, SUBMODULES_FILE.as_bytes())?.is_none() {
        return Ok(());
    }
    let mut submodules = Submodules::new(gate.repo())?;
    submodules.clone = repo.work_tree().map(Path::to_owned);
    let old = submodules.in_commits(repo, &[base])?;
    for submodule in moved(submodules.in_tree(repo, tree)?, &old) {
        if let Err(fault) = submodules.fetch(&submodule)? {
            let cause = format!("{}\nNothing was pushed.", describe(&submodule, &fault));
            return Err(Error::declined(cause).with_hint(
                "Push that commit to the submodule's own repository, or commit one that is there \
                 and run `claimhook sync`. Then run this again.",
            ));
        }
    }
    Ok(())
}

/// Those of the submodules `listed` that `old` does not have with the same URL and commit.
fn moved(mut listed: Vec<Submodule>, old: &[Submodule]) -> Vec<Submodule> {
    listed.retain(|new| !(old.iter()).any(|it| it.url == new.url && it.commit == new.commit));
    listed
}

/// A finding for each of `listed` that has moved since `old`, to a commit that cannot be fetched.
fn unfetchable(
    submodules: &Submodules,
    listed: Vec<Submodule>,
    old: &[Submodule],
) -> Result<Vec<Finding>> {
    let mut findings = Vec::new();
    for submodule in moved(listed, old) {
        let finding = match submodules.fetch(&submodule)? {
            Ok(_) if is_new_local_path(&submodule.url, old) => Finding::new(
                Code::VerifyUnavailable,
                "the submodule's URL is a path on this machine, which others may not have",
                "Give it a URL that others can fetch, or wait for review. This is not a strike.",
            ),
            Ok(_) | Err(FetchFault::NotFollowed) => continue,
            Err(fault @ FetchFault::Unreachable(_)) => outage(&submodule, &fault),
            Err(fault @ FetchFault::NoSuchCommit) => Finding::new(
                Code::DebrisAdded,
                describe(&submodule, &fault),
                "A commit made inside a submodule is not part of this push. Set the submodule to a \
                 commit that its own repository has, and commit that. If the item needs the \
                 submodule changed and you may not push there, skip the item and say so.",
            ),
        };
        findings.push(finding.at(&submodule.path));
    }
    Ok(findings)
}

/// Whether `url` is a path that none of `old` uses. It could name the agent's own checkout.
fn is_new_local_path(url: &str, old: &[Submodule]) -> bool {
    let is_path = !url.contains(':') || url.starts_with("file:") || url.starts_with('/');
    is_path && !old.iter().any(|submodule| submodule.url == url)
}

/// Has each `VERIFY_FAILED` in `findings` name one of `listed` that its copy lacked. If that
/// submodule could not be reached, the failure need not be the pusher's, and costs no strike.
fn excuse_failures(
    submodules: &Submodules,
    listed: &[Submodule],
    findings: &mut [Finding],
) -> Result {
    for submodule in listed.iter().filter(|it| it.is_wanted) {
        let Err(fault) = submodules.find(submodule, Path::new(&submodule.path))? else {
            continue;
        };
        for finding in findings
            .iter_mut()
            .filter(|it| it.code == Code::VerifyFailed)
        {
            let message = format!("{}\n{}", describe(submodule, &fault), finding.message);
            if matches!(fault, FetchFault::Unreachable(_)) {
                *finding = outage(submodule, &fault);
            }
            finding.message = message;
        }
    }
    Ok(())
}

fn outage(submodule: &Submodule, fault: &FetchFault) -> Finding {
    let fix = "If the submodule's URL is right, push again once its host answers, or wait for \
               review. This is not a strike.";
    Finding::new(Code::VerifyUnavailable, describe(submodule, fault), fix)
}

fn describe(submodule: &Submodule, fault: &FetchFault) -> String {
    let cause = match fault {
        FetchFault::NotFollowed => "a server follows only http, https and git URLs".to_owned(),
        FetchFault::Unreachable(words) => mask(words).to_string(),
        FetchFault::NoSuchCommit => {
            format!("its repository has no commit {}", short(submodule.commit))
        }
    };
    format!(
        "the submodule {} cannot be fetched: {cause}",
        submodule.path
    )
}
