//! What a local gate takes from its clone beside the branch, so that it can check the whole project
//! out: all of a partial clone's files, LFS content, the tags, and where the clone and the host are.

use std::collections::HashSet;

use claimhook_core::error::{Error, Result};
use claimhook_core::operation::Reporter;
use claimhook_core::text::{counted, fingerprint};
use claimhook_gate::{CLONE_KEY, HOST_URL_KEY};
use claimhook_git::config::Config;
use claimhook_git::lfs::{self, Store};
use claimhook_git::remote::{self, Remote};
use claimhook_git::{Id, Repo};

/// Records in `gate` where its `clone` is, and the URL of that clone's remote `host`.
pub(super) fn record_locations(gate: &Repo, clone: &Repo, host: Option<&str>) -> Result {
    let work_tree = clone.work_tree().map(|top| top.display().to_string());
    let host_url = host.map(|name| remote::resolved_url(clone, name));
    let host_url = (host_url.transpose()?).map(|url| without_credentials(&absolute(clone, url)));
    for (key, value) in [(CLONE_KEY, work_tree), (HOST_URL_KEY, host_url)] {
        Config::of(gate).update(key, value.as_deref())?;
    }
    Ok(())
}

/// Has git resolve the relative submodule URLs of `tip` against `host`, if there are any.
///
/// Git resolves them against the URL of the branch's remote, which is `gate_remote`, and does so before
/// it applies `insteadOf`. So that remote gets a URL beside the host's, and a rule that leads to the gate.
pub(super) fn resolve_submodules_at_host(
    clone: &Repo,
    gate_remote: &str,
    host: Option<&str>,
    tip: Id,
) -> Result {
    let config = Config::of(clone);
    let urls = config.committed_values(&format!("{tip}:.gitmodules"), r"\.url$");
    if !urls.iter().any(|url| url.starts_with("../")) {
        return Ok(());
    }
    // With no remote, git goes by the clone's own directory.
    let host_url = host.map(|name| remote::url(clone, name)).transpose()?;
    let base = absolute(clone, host_url.flatten().unwrap_or(".".to_owned()));
    let gate = absolute(clone, remote::resolved_url(clone, gate_remote)?);
    let base = base.trim_end_matches('/');
    let alias = format!("{base}.local-gate-{:.8}", fingerprint([&gate]));
    // In this order the remote leads to the gate at every moment.
    if remote::url(clone, gate_remote)?.as_ref() != Some(&alias) {
        // The second rule outweighs any that the user has for pushes to the host.
        for rule in ["insteadOf", "pushInsteadOf"] {
            config.add(&format!("url.{gate}.{rule}"), &alias)?;
        }
        config.set(&format!("remote.{gate_remote}.url"), &alias)?;
    }
    Ok(())
}

/// `url` itself, or if it is a path from the top of `clone`, the full path.
fn absolute(clone: &Repo, url: String) -> String {
    let is_path = url.split('/').next().is_some_and(|it| !it.contains(':'));
    match clone.work_tree().filter(|_| is_path) {
        Some(top) => {
            let path = top.join(url);
            path.canonicalize().unwrap_or(path).display().to_string()
        }
        None => url,
    }
}

/// `url` with no password. Only SSH keeps the user's name: elsewhere that may be a token.
fn without_credentials(url: &str) -> String {
    let Some((scheme, rest)) = url.split_once("://") else {
        return url.to_owned();
    };
    let (authority, path) = rest.split_at(rest.find('/').unwrap_or(rest.len()));
    match authority.rsplit_once('@') {
        Some((login, server)) if scheme.contains("ssh") => {
            let user = login.split(':').next().unwrap_or_default();
            format!("{scheme}://{user}@{server}{path}")
        }
        Some((_, server)) => format!("{scheme}://{server}{path}"),
        None => url.to_owned(),
    }
}

/// Gives `gate` the tags that `clone` has on the history of `tip`, which the gate must have already.
///
/// A shallow gate also gets the older history that the clone has fetched since.
pub(super) fn copy_tags(gate: &Repo, clone: &Repo, tip: Id) -> Result {
    let source = Remote::new(gate, clone.git_dir());
    let length = |repo: &Repo| repo.commits_between(&[tip], &[]).map(|all| all.len());
    if gate.is_shallow() && length(clone)? > length(gate)? {
        fill_partial_clone(clone, &[tip], &[])?;
        source.unshallow(tip)?;
    }
    let known = gate.refs(&["refs/tags/"])?;
    let mut tags = clone.refs(&[&format!("--merged={tip}"), "refs/tags/"])?;
    // Git lists refs in the order of their names.
    tags.retain(|tag| {
        let found = known.binary_search_by(|it| it.name.cmp(&tag.name));
        !found.is_ok_and(|index| known[index].id == tag.id)
    });
    Ok(source.copy_refs(&tags)?)
}

/// Fetches the files that a partial `clone` has left out of the history of `tips`, beyond `bases`.
pub(super) fn fill_partial_clone(clone: &Repo, tips: &[Id], bases: &[Id]) -> Result {
    remote::fill_partial_clone(clone, tips, bases).map_err(|cause| {
        Error::environment(format!(
            "the gate needs the files that this partial clone has left out, and they cannot be fetched\n{cause}"
        ))
        .with_hint("Run this again once the host can be reached.")
    })
}

/// Gives both `gate` and `clone` the LFS content of `tip`. What neither has is downloaded from `host`.
///
/// Missing content is an error only if the clone needs it to move on from `checked_out`.
pub(super) fn share_lfs_content(
    gate: &Repo,
    clone: &Repo,
    host: Option<&str>,
    [checked_out, tip]: [Id; 2],
    reporter: &dyn Reporter,
) -> Result {
    let wanted = lfs::content_of(clone, tip)?;
    if wanted.is_empty() {
        return Ok(());
    }
    // Git LFS asks only the branch's remote, and the gate lacks the content of other commits.
    Config::of(clone).update("lfs.remote.searchAll", Some("true"))?;
    let (gates, clones) = (Store::of(gate)?, Store::of(clone)?);
    clones.take_from(&gates, &wanted)?;
    let missing = || wanted.iter().filter(|id| !clones.has(id));
    if let Some(host) = host
        && missing().count() > 0
        && lfs::is_set_up(clone)?
        && let Err(cause) = lfs::download(clone, host, tip)
    {
        let old: HashSet<_> = HashSet::from_iter(lfs::content_of(clone, checked_out)?);
        if missing().any(|id| !old.contains(id)) {
            return Err(Error::environment(format!(
                "cannot download files in Git LFS from {host}; nothing was changed\n{cause}"
            ))
            .with_hint("Have their author run `git lfs push`, or leave them out with `git config lfs.fetchExclude PATH`. Then run this again."));
        }
    }
    if missing().count() > 0 {
        reporter.warning(&format!(
            "this clone lacks the content of {} in Git LFS, so agents and tests see only pointers; \
             after `git lfs install` and `git lfs fetch {}`, `claimhook sync` brings it",
            counted(missing().count(), "file"),
            host.unwrap_or("REMOTE")
        ));
    }
    Ok(gates.take_from(&clones, &wanted)?)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn credentials_are_left_out_of_a_url() {
        for (url, expected) in [
            ("https://me:p@ss@host/a@b.git", "https://host/a@b.git"),
            ("https://token@host:8443/app", "https://host:8443/app"),
            ("https://host/a@b.git", "https://host/a@b.git"),
            ("ssh://git:secret@host/app", "ssh://git@host/app"),
            ("git@host:team/app.git", "git@host:team/app.git"),
        ] {
            assert_eq!(without_credentials(url), expected);
        }
    }
}
