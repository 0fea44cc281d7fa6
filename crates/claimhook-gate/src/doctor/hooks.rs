//! Proves on the server that pushes reach the gate, and that the host's own hooks still run.

use std::os::unix::fs::symlink;
use std::path::Path;

use claimhook_core::error::{Error, Result};
use claimhook_git::config::Config;
use claimhook_git::{Repo, setup};
use tempfile::TempDir;

use crate::diagnosis::Diagnosis;
use crate::hints::install_command;
use crate::host::recognition::{Recognition, recognise};
use crate::host::{Host, forgejo};
use crate::install::{is_executable, shim_path};

/// Adds the checks of the hooks of `repo` to `diagnosis`, and returns the host that it went by.
///
/// `probe` is as for [`check_server`](super::check_server).
pub(crate) fn check_hooks(
    repo: &Repo,
    probe: impl FnOnce(&Repo, Option<&Path>) -> Result,
    diagnosis: &mut Diagnosis,
) -> Host {
    let host = match recognise(repo, None) {
        Ok(Recognition::Sure(host)) => host,
        Ok(Recognition::Unsure(error)) | Err(error) => {
            diagnosis.fail("host", error);
            return Host::of(repo);
        }
    };
    let outcome = check_host_hooks(repo, host, diagnosis)
        .and_then(|()| prove_live(repo, host, probe, diagnosis));
    if let Err(error) = outcome {
        diagnosis.fail("gate", error);
    }
    host
}

/// The error `cause`, which installing the gate in `repo` puts right.
pub(crate) fn needs_install(repo: &Repo, cause: String) -> Error {
    Error::usage(cause).with_hint(how_to_install(repo))
}

/// The fix line that has the gate in `repo` installed.
pub(crate) fn how_to_install(repo: &Repo) -> String {
    format!("Run `{}`.", install_command(repo.git_dir()))
}

/// Fails if the repository's `core.hooksPath` hides Forgejo's hooks, and warns if one day it may.
fn check_host_hooks(repo: &Repo, host: Host, diagnosis: &mut Diagnosis) -> Result {
    if !matches!(host, Host::Forgejo | Host::Gitea)
        || Config::of(repo).get_local("core.hooksPath")?.is_none()
    {
        return Ok(());
    }
    if host == Host::Forgejo || forgejo::central_hooks(repo)?.is_some() {
        let cause = "the repository sets core.hooksPath, which switches off Forgejo's own hooks, \
                     and with them its checks of write access and branch protection";
        return Err(needs_install(repo, cause.to_owned()));
    }
    diagnosis.warn(
        "host",
        "the repository sets core.hooksPath, which on Forgejo 16 switches off the host's own hooks",
        &how_to_install(repo),
    );
    Ok(())
}

/// Proves by a real push that the hook runs and can read what it is sent.
fn prove_live(
    repo: &Repo,
    host: Host,
    probe: impl FnOnce(&Repo, Option<&Path>) -> Result,
    diagnosis: &mut Diagnosis,
) -> Result {
    let shim = shim_path(repo, host, "pre-receive");
    let Some(hooks) = host.hooks_dir(repo)? else {
        let stand_in = hooks_dir_with(&shim).map_err(Error::cannot("make a directory of hooks"))?;
        probe(repo, Some(stand_in.path())).map_err(|error| explain(repo, &[&shim], error))?;
        diagnosis.warn(
            "gate",
            &format!("the hook works, but only a push through {host} shows that {host} runs it"),
            "Run `claimhook doctor` in a clone.",
        );
        return Ok(());
    };
    // A forge starts git with a configuration of its own, and not with this user's.
    let is_forge = host.hooks_path().is_none();
    if let Err(error) = probe(repo, is_forge.then_some(&hooks)) {
        if let Some(expected) = host.hooks_path()
            && setup::hooks_dir(repo)? != repo.git_dir().join(expected)
        {
            let dir = hooks.display();
            let cause = format!("core.hooksPath points at {dir}, so git skips the gate");
            return Err(needs_install(repo, cause));
        }
        return Err(explain(repo, &[&shim, &hooks.join("pre-receive")], error));
    }
    let message = "live: it answered a real push that brought objects";
    diagnosis.record("gate", Ok(message.to_owned()));
    Ok(())
}

/// A temporary directory of hooks whose `pre-receive` is `shim`.
fn hooks_dir_with(shim: &Path) -> std::io::Result<TempDir> {
    let dir = TempDir::with_prefix("claimhook-")?;
    symlink(shim, dir.path().join("pre-receive"))?;
    Ok(dir)
}

/// Why a probe ended with `error`, given the scripts that a push must go through.
fn explain(repo: &Repo, scripts: &[&Path], error: Error) -> Error {
    let cause = match scripts.iter().find(|script| !is_executable(script)) {
        Some(script) => format!(
            "{} is missing or not executable, so git skips the gate",
            script.display()
        ),
        None => error.to_string(),
    };
    needs_install(repo, cause)
}
