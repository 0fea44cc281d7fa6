//! The kinds of git server: how each is recognised, where it wants a hook, how it names the pusher,
//! and what its own hooks need.

pub(crate) mod forgejo;
mod gitea;
mod gitlab;
mod gitolite;
pub(crate) mod recognition;
pub(crate) mod warnings;

use std::fmt;
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;

use claimhook_core::error::{Error, Result};
use claimhook_core::finding::{Code, Finding};
use claimhook_core::operation::Environment;
use claimhook_git::config::Config;
use claimhook_git::{Repo, setup};
use nix::unistd::{Uid, User};

pub(crate) use self::gitea::is_own_bookkeeping;
use crate::ref_update::RefUpdate;

/// The users that web servers run as, on Debian, Red Hat, Arch, SUSE and macOS.
const WEB_SERVER_USERS: &[&str] = &[
    "www-data", "apache", "nginx", "lighttpd", "http", "wwwrun", "_www",
];

/// The software that serves a repository. It displays as its makers write it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Host {
    /// Git alone, behind SSH, a web server or a path.
    Plain,
    /// Gitolite.
    Gitolite,
    /// Gitea, or a Forgejo before version 16, which write their hooks into each repository.
    Gitea,
    /// Forgejo from version 16, which has one directory of hooks for all repositories.
    Forgejo,
    /// A self-managed GitLab, with or without Gitaly Cluster.
    GitLab,
}

impl Host {
    /// Every host.
    pub const ALL: &[Self] = &[
        Self::Plain,
        Self::Gitolite,
        Self::Gitea,
        Self::Forgejo,
        Self::GitLab,
    ];

    /// The word by which a user names it.
    pub fn name(self) -> &'static str {
        match self {
            Self::Plain => "plain",
            Self::Gitolite => "gitolite",
            Self::Gitea => "gitea",
            Self::Forgejo => "forgejo",
            Self::GitLab => "gitlab",
        }
    }

    /// The host of the gated repository `repo`. Every push asks, so this starts no process.
    pub(crate) fn of(repo: &Repo) -> Self {
        Self::evident(repo)
            .or_else(|| Self::of_drop_in(repo))
            .unwrap_or(Self::Plain)
    }

    /// The host that has left its mark on the files or the path of `repo`.
    pub(super) fn evident(repo: &Repo) -> Option<Self> {
        let (dir, hooks) = (repo.git_dir(), repo.git_dir().join("hooks"));
        // A gate for git alone links to the hooks that it found configured, which may be Forgejo's.
        let is_linked_by_gate = || {
            hooks.join("pre-receive.d").is_symlink()
                && std::fs::read_to_string(hooks.join("pre-receive"))
                    .is_ok_and(|script| script.contains("claimhook"))
        };
        if gitea::has_access_hook(&hooks) && !is_linked_by_gate() {
            Some(Self::Gitea)
        } else if gitlab::is_gitaly_path(dir) {
            Some(Self::GitLab)
        } else {
            gitolite::admin_dir(dir).map(|_| Self::Gitolite)
        }
    }

    /// The host that leaves no mark, but in whose place for hooks the gate was installed.
    pub(super) fn of_drop_in(repo: &Repo) -> Option<Self> {
        [Self::Forgejo, Self::GitLab]
            .into_iter()
            .find(|host| repo.git_dir().join(host.shim("pre-receive")).exists())
    }

    /// The variable that names the pusher, on a host where all pushes run as one Unix user.
    pub(crate) fn pusher_variable(self, repo: &Repo) -> Result<Option<&'static str>> {
        Ok(match self {
            Self::Gitea | Self::Forgejo => Some(gitea::PUSHER_VARIABLE),
            Self::GitLab => Some(gitlab::PUSHER_VARIABLE),
            Self::Gitolite => Some(gitolite::PUSHER_VARIABLE),
            Self::Plain => is_behind_web_server(repo)?.then_some("REMOTE_USER"),
        })
    }

    /// What the gate sets `core.hooksPath` to. On a forge, that setting is the forge's own.
    pub(crate) fn hooks_path(self) -> Option<&'static str> {
        match self {
            Self::Plain => Some("hooks"),
            // Gitolite links its own hooks over whatever is in `hooks`.
            Self::Gitolite => Some("hooks.claimhook"),
            Self::Gitea | Self::Forgejo | Self::GitLab => None,
        }
    }

    /// Where in a repository the gate's script for the hook `name` goes.
    pub(crate) fn shim(self, name: &str) -> String {
        match (self.hooks_path(), self) {
            (Some(dir), _) => format!("{dir}/{name}"),
            (None, Self::GitLab) => format!("custom_hooks/{name}.d/zz-claimhook"),
            (None, _) => format!("hooks/{name}.d/zz-claimhook"),
        }
    }

    /// The directory whose hooks git runs for a push to `repo` through this host, if it is known.
    pub(crate) fn hooks_dir(self, repo: &Repo) -> Result<Option<PathBuf>> {
        Ok(match self {
            Self::Plain | Self::Gitolite => Some(setup::hooks_dir(repo)?),
            Self::Gitea => Some(repo.git_dir().join("hooks")),
            Self::Forgejo => forgejo::central_hooks(repo)?,
            Self::GitLab => None,
        })
    }

    /// The `post-receive` hook by which this host learns of a push, if another program can run it.
    pub(crate) fn post_receive_hook(self, repo: &Repo) -> Result<Option<PathBuf>> {
        match self.hooks_dir(repo)? {
            None if self == Self::Forgejo => Err(Error::environment(
                "Forgejo's hooks cannot be found until an agent has pushed through it",
            )),
            dir => Ok(dir.map(|dir| dir.join("post-receive"))),
        }
    }

    /// Finds `REF_NOT_ALLOWED` if the host itself will refuse the push.
    ///
    /// Gitea, Forgejo and gitolite run the gate even then, and it must not park, strike or ask the
    /// judge.
    pub(crate) fn check_access(
        self,
        repo: &Repo,
        updates: &[RefUpdate],
        environment: &Environment,
    ) -> Result<Option<Finding>> {
        let refusal = match self {
            Self::Gitea => gitea::refusal(&repo.git_dir().join("hooks"), updates, "Gitea")?,
            Self::Forgejo => forgejo::refusal(repo, updates)?,
            Self::Gitolite => gitolite::refusal(repo, updates, environment)?,
            Self::GitLab | Self::Plain => None,
        };
        let fix = "Push to a branch that you may write to, or ask the host's administrator.";
        Ok(refusal.map(|message| Finding::new(Code::RefNotAllowed, message, fix)))
    }

    /// The variables that the host's `post-receive` hooks would get for a push by `operator`.
    ///
    /// One of `other_operators` stands in where the host needs an account and `operator` has none.
    pub(crate) fn push_variables(
        self,
        repo: &Repo,
        operator: &str,
        other_operators: &[String],
    ) -> Result<Vec<(&'static str, String)>> {
        match self {
            Self::Gitea | Self::Forgejo => match self.hooks_dir(repo)? {
                Some(hooks) => gitea::push_variables(repo, &hooks, operator, other_operators),
                None => Ok(Vec::new()),
            },
            Self::Gitolite => Ok(gitolite::push_variables(repo, operator)),
            Self::GitLab | Self::Plain => Ok(Vec::new()),
        }
    }
}

impl fmt::Display for Host {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Plain => "git alone",
            Self::Gitolite => "gitolite",
            Self::Gitea => "Gitea",
            Self::Forgejo => "Forgejo",
            Self::GitLab => "GitLab",
        })
    }
}

/// The pusher whom the host names in `variable`.
pub(crate) fn pusher_in(variable: &str, environment: &Environment) -> Option<String> {
    if variable == gitea::PUSHER_VARIABLE
        && let Some(deploy_key) = gitea::deploy_key(environment)
    {
        return Some(deploy_key);
    }
    environment
        .get(variable)
        .filter(|name| !name.is_empty())
        .map(str::to_owned)
}

/// Whether git-http-backend serves `repo`.
///
/// It needs no setting to take the pushes of users who have logged in, but it must own the objects.
fn is_behind_web_server(repo: &Repo) -> Result<bool> {
    Ok(
        owner(repo).is_some_and(|user| WEB_SERVER_USERS.contains(&user.name.as_str()))
            || Config::of(repo).is_true("http.receivepack")?,
    )
}

/// The Unix user who owns the objects of `repo`.
pub(super) fn owner(repo: &Repo) -> Option<User> {
    let objects = repo.git_dir().join("objects").metadata().ok()?;
    User::from_uid(Uid::from_raw(objects.uid())).ok()?
}
