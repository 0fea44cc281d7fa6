//! What this process knows of itself. The libraries are given it, and never look it up.

use std::path::PathBuf;

use claimhook_client::{RepoLocation, Reviewer};
use claimhook_core::environment::Environment;
use claimhook_core::error::{Error, Result};
use claimhook_gate::{Gate, open_repo};
use claimhook_git::Repo;

/// The directory that the command was started in, or that `-C` names.
pub fn working_dir() -> Result<PathBuf> {
    std::env::current_dir().map_err(Error::cannot("find the working directory"))
}

/// The variables that the command was started with.
pub fn environment() -> Environment {
    std::env::vars_os().collect()
}

/// This binary's path, for the hooks and merge drivers that will run it.
pub fn binary() -> Result<String> {
    let path = std::env::current_exe().map_err(Error::cannot("find this binary"))?;
    path.into_os_string().into_string().map_err(|path| {
        Error::usage(format!("the path of this binary, {path:?}, is not UTF-8"))
            .with_hint("Move it elsewhere.")
    })
}

/// The gate in the working directory, for the commands that only an operator runs.
pub fn open_gate() -> Result<Gate> {
    Gate::open_on_server(&working_dir()?, &environment())
}

/// Whoever works the queue from the working directory, on the server or in a clone.
pub fn reviewer() -> Result<Reviewer> {
    let environment = environment();
    Reviewer::at(
        RepoLocation::open(&working_dir()?, &environment)?,
        &environment,
    )
}

/// The clone in the working directory, for the commands of a night.
pub fn open_clone() -> Result<Repo> {
    let repo = open_repo(&working_dir()?)?;
    if repo.work_tree().is_none() {
        let hint = "Clone the gated repository, and run it there.";
        return Err(Error::usage("this command works in a clone").with_hint(hint));
    }
    Ok(repo)
}
