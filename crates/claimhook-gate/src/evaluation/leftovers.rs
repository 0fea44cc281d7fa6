//! What work must not bring along: secrets in any commit, and debris in a claim's net change.

use std::collections::HashMap;

use claimhook_core::change::{Change, TreeEntry};
use claimhook_core::checks::debris_added::{self, SUBMODULES_FILE};
use claimhook_core::checks::secret_added;
use claimhook_core::error::{Error, Result};
use claimhook_core::finding::{Code, Finding};
use claimhook_core::policy::Policy;

use claimhook_core::text;
use claimhook_git::{Diff, Id, Repo, short};

use super::context::EvaluationContext;
use super::merges::changes_beyond_merge;
use super::outcome::ClaimRange;

/// The size up to which a file is searched even if it is over `limits.file_bytes`, as a person's may be.
const SEARCHED_BYTES: u64 = 32 << 20;

/// Adds `SECRET_ADDED` and `DEBRIS_ADDED` to the `claims` of a push to `reference`, given the
/// `own_changes` of each new commit.
///
/// A push that is over a limit is neither stored nor judged, so its files are not read.
pub(crate) fn check_leftovers(
    context: &EvaluationContext<'_>,
    reference: &str,
    claims: &mut [ClaimRange],
    own_changes: &HashMap<Id, Vec<Change>>,
) -> Result {
    let is_over_limit =
        |finding: &Finding| finding.code.forbids_storing() && finding.code != Code::ProtectedPath;
    if claims.iter().flat_map(|it| &it.findings).any(is_over_limit) {
        return Ok(());
    }
    for claim in claims {
        let mut findings = find_debris(context, claim)?;
        for commit in &claim.range.commits {
            if let Some(changes) = own_changes.get(commit) {
                findings.extend(find_secrets(context, *commit, changes)?);
            }
        }
        claim.findings.extend(findings);
        claim.blame_branch_if_no_task(reference);
        claim.forget_items_if_rejected_wholesale();
    }
    Ok(())
}

/// The secrets that the commits of `tip` add, less the commits that `known` have.
pub fn secrets_in_history(
    repo: &Repo,
    policy: &Policy,
    tip: Id,
    known: &[Id],
) -> Result<Vec<Finding>> {
    let context = EvaluationContext::new(repo, policy, None, "refs/heads/");
    let mut findings = Vec::new();
    for id in repo.commits_between(&[tip], known)? {
        let commit = repo.commit(id)?;
        match changes_beyond_merge(&context, tip, &commit.parents, commit.tree, usize::MAX)? {
            Diff::Changes(changes) => findings.extend(find_secrets(&context, id, &changes)?),
            Diff::TooLarge(figure) => {
                let id = short(id);
                let cause = format!("commit {id} is too large to search for secrets: {figure}");
                return Err(Error::declined(cause));
            }
        }
    }
    Ok(findings)
}

/// The secrets in the message of `commit`, and those that its own `changes` add.
pub(crate) fn find_secrets(
    context: &EvaluationContext<'_>,
    commit: Id,
    changes: &[Change],
) -> Result<Vec<Finding>> {
    let (repo, policy) = (context.repo, context.policy);
    if !policy.checks.secrets {
        return Ok(Vec::new());
    }
    secret_added::check(
        &policy.paths.fake_secrets,
        &short(commit),
        &repo.commit_details(commit)?.message,
        changes,
        |entry| content_of(context, Some(entry)),
    )
}

/// The conflict markers and unlisted submodules in the net change of `claim`.
fn find_debris(context: &EvaluationContext<'_>, claim: &ClaimRange) -> Result<Vec<Finding>> {
    let text_of = |entry: Option<&TreeEntry>| -> Result<String> {
        Ok(text::decode(&content_of(context, entry)?).into_owned())
    };
    let (mut findings, mut submodules) = (Vec::new(), Vec::new());
    let tree = context.repo.tree_of(claim.range.end)?;
    for change in &claim.changes {
        let path = change.name();
        let is_moved = |new: &TreeEntry| {
            let mut old_entries = claim.changes.iter().flat_map(|other| &other.old);
            old_entries.any(|old| old.id == new.id)
        };
        let after = text_of(change.new.as_ref())?;
        if !debris_added::marker_lines(&after).is_empty()
            && !context.policy.paths.is_test(&path)
            && !change.new.as_ref().is_some_and(is_moved)
        {
            let before = text_of(change.old.as_ref())?;
            findings.extend(debris_added::conflict_markers(&path, &before, &after));
        }
        if debris_added::adds_submodule(change) {
            submodules.push(path);
        } else if path == SUBMODULES_FILE {
            for listed in debris_added::listed_submodules(&text_of(change.old.as_ref())?) {
                let entry = context.repo.entry(tree, listed.as_bytes())?;
                if debris_added::is_submodule(entry.as_ref()) {
                    submodules.push(listed.to_owned());
                }
            }
        }
    }
    if !submodules.is_empty() {
        let file = context.repo.entry(tree, SUBMODULES_FILE.as_bytes())?;
        let text = text_of(file.as_ref())?;
        let listed = debris_added::listed_submodules(&text);
        let unlisted = submodules.iter().filter(|it| !listed.contains(it.as_str()));
        findings.extend(unlisted.map(|path| debris_added::unlisted_submodule(path)));
    }
    Ok(findings)
}

/// The content of `entry`. It is empty for a submodule, and for a file that is too large to search.
fn content_of(context: &EvaluationContext<'_>, entry: Option<&TreeEntry>) -> Result<Vec<u8>> {
    let max_bytes = context.policy.limits.file_bytes.max(SEARCHED_BYTES);
    match entry {
        Some(entry) if (1..=max_bytes).contains(&entry.bytes) => Ok(context.repo.blob(entry)?),
        _ => Ok(Vec::new()),
    }
}
