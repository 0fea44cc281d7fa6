//! What a local gate takes from its clone beside the branch, so that it can check the whole project
//! out: the tags, and where the clone and the host are.

use claimhook_core::error::Result;
use claimhook_git::config::Config;
use claimhook_git::remote::{self, Remote};
use claimhook_git::{Id, Repo};

/// The key in a gate's git configuration that has the path of the owner's working tree.
const CLONE_KEY: &str = "claimhook.clone";

/// The key that has the host's URL, if there is a host.
const HOST_URL_KEY: &str = "claimhook.hostUrl";

/// Records in `gate` where its `clone` is, and the URL of that clone's remote `host`.
pub(super) fn record_locations(gate: &Repo, clone: &Repo, host: Option<&str>) -> Result {
    let work_tree = clone.work_tree().map(|top| top.display().to_string());
    let host_url = host.map(|name| host_url(clone, name)).transpose()?;
    for (key, value) in [(CLONE_KEY, work_tree), (HOST_URL_KEY, host_url)] {
        Config::of(gate).update(key, value.as_deref())?;
    }
    Ok(())
}

/// The URL of the remote `host`, with no credentials. A path is made absolute.
fn host_url(clone: &Repo, host: &str) -> Result<String> {
    let url = remote::resolved_url(clone, host)?;
    let is_path = url.split('/').next().is_some_and(|it| !it.contains(':'));
    Ok(match clone.work_tree().filter(|_| is_path) {
        Some(top) => {
            let path = top.join(url);
            path.canonicalize().unwrap_or(path).display().to_string()
        }
        None => without_credentials(&url),
    })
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
    if gate.is_shallow() && !clone.is_shallow() {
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
