//! Where each kind of server wants a hook, and how it names the pusher.

use std::path::PathBuf;

use claimhook_git::Repo;

use crate::error::Result;

pub struct Host {
    pub pusher_env: Option<&'static str>,
    /// A host that runs every hook in `NAME.d/` below this directory, and owns `hooks/NAME` itself.
    pub drop_in: Option<PathBuf>,
}

impl Host {
    pub fn of(repo: &Repo) -> Result<Self> {
        let dir = repo.git_dir();
        let is_gitolite =
            dir.join("hooks/update").read_link().is_ok_and(|target| target.ends_with("hooks/common/update"));
        Ok(if dir.join("hooks/pre-receive.d/gitea").exists() {
            Self { pusher_env: Some("GITEA_PUSHER_NAME"), drop_in: Some(dir.join("hooks")) }
        } else if dir.components().any(|part| part.as_os_str() == "@hashed") {
            Self { pusher_env: Some("GL_USERNAME"), drop_in: Some(dir.join("custom_hooks")) }
        } else if is_gitolite {
            Self { pusher_env: Some("GL_USER"), drop_in: None }
        } else {
            let over_http = repo.git(["config", "--bool", "http.receivepack"]).answer()?.is_some_and(|on| on == "true");
            Self { pusher_env: over_http.then_some("REMOTE_USER"), drop_in: None }
        })
    }
}
