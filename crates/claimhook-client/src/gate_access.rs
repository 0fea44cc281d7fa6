//! Opens the gate of a clone directly, where it is reached by path.

use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;

use claimhook_core::error::Result;
use claimhook_core::operation::Environment;
use claimhook_gate::identity::is_under_runner;
use claimhook_gate::install::is_installed;
use claimhook_gate::{Gate, open_repo};
use claimhook_git::Repo;
use claimhook_git::remote::resolved_url;
use nix::unistd::Uid;

/// The file that marks a bare repository as a gate.
const POLICY_FILE: &str = "claimhook.toml";

/// The file that the runner keeps in a checkout's git directory while an agent works there.
pub const AGENT_AT_WORK_FILE: &str = "push-guard.config";

/// The directory of the gate at `remote`, if the clone `repo` reaches one there by path.
pub fn gate_dir(repo: &Repo, remote: &str) -> Option<PathBuf> {
    let url = resolved_url(repo, remote).ok()?;
    let path = url.strip_prefix("file://").unwrap_or(&url);
    let base = repo.work_tree()?;
    // Git finds `app.git` by the name `app` too.
    [base.join(path), base.join(format!("{path}.git"))]
        .into_iter()
        .find(|dir| dir.join(POLICY_FILE).exists() && dir.join("objects").is_dir())
}

/// Whether `remote` is reached by path, and has a gate that was not uninstalled.
pub(crate) fn has_gates_hooks(repo: &Repo, remote: &str) -> bool {
    let server = gate_dir(repo, remote).and_then(|dir| open_repo(&dir).ok());
    server.is_some_and(|server| is_installed(&server))
}

/// The gate at `remote`, if it is reached by path and can be opened.
pub(crate) fn gate_by_path(repo: &Repo, remote: &str, environment: &Environment) -> Option<Gate> {
    Gate::open(open_repo(&gate_dir(repo, remote)?).ok()?, environment).ok()
}

/// The gate at `remote`, if it is a local gate and this Unix user owns it.
///
/// A local gate is reached by path, and has no `pusher_env`.
pub(crate) fn own_gate(
    repo: &Repo,
    remote: &str,
    environment: &Environment,
) -> Result<Option<Gate>> {
    let is_own = |dir: &PathBuf| {
        dir.metadata()
            .is_ok_and(|it| it.uid() == Uid::current().as_raw())
    };
    let Some(dir) = gate_dir(repo, remote).filter(is_own) else {
        return Ok(None);
    };
    let gate = Gate::open_on_server(&dir, environment)?;
    Ok(gate.policy().pusher_env.is_none().then_some(gate))
}

/// Whether `repo` is a checkout in which the runner has an agent at work.
pub fn has_agent_at_work(repo: &Repo) -> bool {
    repo.git_dir().join(AGENT_AT_WORK_FILE).exists()
}

/// Whether the runner started this process, or has an agent at work in `repo`.
pub(crate) fn is_runners_agent(repo: &Repo, environment: &Environment) -> bool {
    is_under_runner(environment) || has_agent_at_work(repo)
}
