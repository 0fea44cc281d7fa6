//! Works out which host serves a repository before a gate goes in, or why that is not sure.

use std::path::Path;

use claimhook_core::error::{Error, Result};
use claimhook_git::Repo;
use claimhook_git::config::Config;
use nix::unistd::Uid;

use super::{Host, forgejo, gitlab, owner};
use crate::hints::install_command;

/// The key that remembers the host that an operator named.
pub(crate) const HOST_KEY: &str = "claimhook.host";

/// The names of the Unix users and directories that packages of a forge make.
const FORGE_NAMES: &[&str] = &["forgejo", "gitea"];

/// What can be told about the host of a repository.
pub(crate) enum Recognition {
    Sure(Host),
    /// Something may run hooks that cannot be seen from here. The error says why, and what to do.
    Unsure(Error),
}

/// Recognises the host of `repo`. `named` is the operator's word, which settles any doubt.
///
/// It fails if the repository's files contradict that word.
pub(crate) fn recognise(repo: &Repo, named: Option<Host>) -> Result<Recognition> {
    let evident = match Host::evident(repo) {
        None => forgejo::configured_hooks(repo)?.map(|_| Host::Forgejo),
        found => found,
    };
    if let Some(named) = named {
        return check_named(named, evident).map(Recognition::Sure);
    }
    let remembered = Config::of(repo).get_local(HOST_KEY)?.unwrap_or_default();
    let is_remembered = |host: &Host| host.name().eq_ignore_ascii_case(&remembered);
    let known = evident
        .or_else(|| Host::ALL.iter().copied().find(is_remembered))
        .or_else(|| Host::of_drop_in(repo))
        .or_else(|| by_surroundings(repo.git_dir()));
    if let Some(host) = known {
        return Ok(Recognition::Sure(host));
    }
    let doubt = match sign_of_a_forge(repo) {
        None => hooks_out_of_sight(repo)?,
        Some(sign) => Some(Error::usage(format!(
            "cannot tell which host serves this repository: {sign}, and a gate installed for git \
             alone switches a forge's own checks off"
        ))
        .with_hint(format!(
            "Run `{} --host HOST`, with forgejo or gitlab as HOST, or plain if \
             git alone serves it.",
            install_command(repo.git_dir())
        ))),
    };
    Ok(doubt.map_or(Recognition::Sure(Host::Plain), Recognition::Unsure))
}

/// The host to install for, when the operator says `named` and the files say `evident`.
fn check_named(named: Host, evident: Option<Host>) -> Result<Host> {
    match (named, evident) {
        // Up to version 15, Forgejo wrote Gitea's hooks into each repository.
        (Host::Forgejo, Some(Host::Gitea)) => Ok(Host::Gitea),
        (_, Some(evident)) if evident != named => Err(Error::usage(format!(
            "this repository belongs to {evident}, and not to {named}"
        ))
        .with_hint("Leave --host out.")),
        (Host::Gitea | Host::Gitolite, None) => Err(Error::usage(format!(
            "this repository has none of the hooks that {named} writes"
        ))
        .with_hint(
            "Have the host write its hooks, with `gitea admin regenerate hooks` or `gitolite \
             setup`. For Forgejo, give --host forgejo.",
        )),
        _ => Ok(named),
    }
}

/// The host whose data directory holds `git_dir`.
fn by_surroundings(git_dir: &Path) -> Option<Host> {
    if gitlab::is_in_gitaly_storage(git_dir) {
        return Some(Host::GitLab);
    }
    forgejo::repositories_root(git_dir)?;
    forgejo::hooks_near(git_dir).map(|_| Host::Forgejo)
}

/// What suggests that a forge manages `repo`, if anything does.
fn sign_of_a_forge(repo: &Repo) -> Option<String> {
    let dir = repo.git_dir();
    let root = forgejo::repositories_root(dir);
    let is_forge_name = |name: &str| FORGE_NAMES.iter().any(|forge| name.starts_with(forge));
    let is_below_forge = |root: &Path| {
        let mut names = root.iter().rev().take(3);
        names.any(|name| is_forge_name(&name.to_string_lossy()))
    };
    if let Some(hooks) = forgejo::central_hooks_near(dir).next() {
        Some(format!("{} looks like a forge's hooks", hooks.display()))
    } else if root.is_some_and(|root| is_below_forge(root) || !has_sample_hooks(dir)) {
        Some("it is laid out as Forgejo lays out its repositories".to_owned())
    } else if let Some(user) = owner(repo).filter(|user| is_forge_name(&user.name)) {
        Some(format!("it belongs to the user {}", user.name))
    } else if dir.join("custom_hooks").is_dir() {
        Some("it has custom_hooks, which git alone does not run".to_owned())
    } else if dir.join("hooks/pre-receive.d").is_dir() && !dir.join("hooks/pre-receive").exists() {
        Some("it has hooks/pre-receive.d, which git alone does not run".to_owned())
    } else {
        None
    }
}

/// Whether git's template went into the repository. Forgejo 16 makes new ones without it.
fn has_sample_hooks(git_dir: &Path) -> bool {
    let entries = git_dir.join("hooks").read_dir().into_iter().flatten();
    entries
        .flatten()
        .any(|entry| entry.file_name().to_string_lossy().ends_with(".sample"))
}

/// The error for hooks that pushes may run and that this user cannot see, if there are any.
///
/// The gate's own `core.hooksPath` would switch them off.
fn hooks_out_of_sight(repo: &Repo) -> Result<Option<Error>> {
    let config = Config::of(repo);
    let dir = repo.git_dir();
    // Once there has been a gate, `install` is the way to repair a wrong setting.
    let is_first_install = config
        .get_local("claimhook.before.core-hooksPath")?
        .is_none();
    let unreadable = config
        .get_local("core.hooksPath")?
        .filter(|path| is_first_install && path.starts_with('/') && path != "/dev/null")
        .filter(|path| Path::new(path).read_dir().is_err());
    let owner = owner(repo).filter(|user| is_first_install && user.uid != Uid::effective());
    let cause = if let Some(path) = unreadable {
        format!("core.hooksPath names {path}, which cannot be read from here")
    } else if let Some(owner) = owner
        && config.get_local("core.hooksPath")?.is_none()
        && let Some(path) = config.get_for_home(&owner.dir, "core.hooksPath")
        && config.get("core.hooksPath")?.as_ref() != Some(&path)
    {
        let name = owner.name;
        format!("the git configuration of its owner {name} sets core.hooksPath to {path}")
    } else {
        return Ok(None);
    };
    let cause = format!("a gate might switch off hooks of this repository: {cause}");
    Ok(Some(Error::usage(cause).with_hint(format!(
        "Run `{}` where pushes run, and as their user. If those hooks need not \
         run, add --host plain.",
        install_command(dir)
    ))))
}
