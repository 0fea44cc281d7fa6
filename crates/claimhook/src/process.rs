//! What this process knows of itself. The libraries are given it, and never look it up.

use std::path::{Path, PathBuf};

use claimhook_client::{RepoLocation, Reviewer, has_agent_at_work};
use claimhook_core::error::{Error, Result};
use claimhook_core::operation::Environment;
use claimhook_gate::identity::{agent_is_not_the_owner, is_under_runner};
use claimhook_gate::{Gate, open_repo};
use claimhook_git::Repo;

/// The directory that the command was started in, or that `-C` names.
pub(crate) fn working_dir() -> Result<PathBuf> {
    std::env::current_dir().map_err(Error::cannot("find the working directory"))
}

/// The variables that the command was started with.
pub(crate) fn environment() -> Environment {
    std::env::vars_os().collect()
}

/// This binary's path, for the hooks and merge drivers that will run it.
pub(crate) fn binary() -> Result<String> {
    let path = std::env::current_exe().map_err(Error::cannot("find this binary"))?;
    path.into_os_string().into_string().map_err(|path| {
        Error::usage(format!("the path of this binary, {path:?}, is not UTF-8"))
            .with_hint("Move it elsewhere.")
    })
}

/// The gate in the working directory, for the commands that only an operator runs.
pub(crate) fn open_gate() -> Result<Gate> {
    Gate::open_on_server(&working_dir()?, &environment())
}

/// The repository in the working directory: a gate, or a clone of one.
pub(crate) fn location() -> Result<RepoLocation> {
    RepoLocation::open(&working_dir()?, &environment())
}

/// Whoever works the queue from the working directory, on the server or in a clone.
pub(crate) fn reviewer() -> Result<Reviewer> {
    Reviewer::at(location()?, &environment())
}

/// The clone in the working directory, for the commands of a night.
pub(crate) fn open_clone() -> Result<Repo> {
    let repo = open_repo(&working_dir()?)?;
    if repo.work_tree().is_none() {
        let hint = "Clone the gated repository, and run it there.";
        return Err(Error::usage("this command works in a clone").with_hint(hint));
    }
    Ok(repo)
}

/// Fails for an agent that the runner started. The agent is known by the runner's variable, or by
/// its checkout, as the working directory or as the `target` of `-C`.
///
/// This stops a mistake. An agent with the owner's Unix user can always write the gate's files.
pub(crate) fn refuse_runners_agent(target: Option<&Path>) -> Result {
    let is_agents_checkout = |dir: &Path| open_repo(dir).is_ok_and(|repo| has_agent_at_work(&repo));
    if is_under_runner(&environment())
        || is_agents_checkout(Path::new("."))
        || target.is_some_and(is_agents_checkout)
    {
        return Err(agent_is_not_the_owner());
    }
    Ok(())
}
