//! Makes a local gate from a clone, and has the clone push to it.

use std::path::{Path, PathBuf};

use claimhook_core::error::{Error, Result};
use claimhook_core::operation::{Environment, Reporter};
use claimhook_core::text::shell_word;
use claimhook_gate::install::{Host, Installation, PolicyChoices, install};
use claimhook_gate::land::{LandRequest, land};
use claimhook_gate::{Gate, open_repo};
use claimhook_git::config::Config;
use claimhook_git::remote::{self, Remote};
use claimhook_git::{Repo, branch_name, setup};

use super::gate_supplies;
use super::project::choose_host;
use crate::merging::{GIT_FILE, write_block};

/// A local gate, and how its clone reaches it.
#[derive(Debug)]
pub struct LocalGate {
    /// Where it is, and its settings.
    pub installation: Installation,
    /// The clone's branch that now pushes to it.
    pub branch: String,
    /// Its name as a remote of the clone: `origin`, or `gate` if the clone has a host.
    pub remote: &'static str,
}

/// The shell command that puts `branch` of the working tree `clone` into the local gate at `gate`.
pub fn land_command(gate: &str, clone: &Path, branch: &str) -> String {
    let [gate, clone, branch] = [gate, &clone.to_string_lossy(), branch].map(shell_word);
    format!("claimhook -C {gate} land {clone} {branch}")
}

/// Makes the gate in `dir` from the current branch of `repo`, unless it is there, and has that branch
/// push to it and pull from it.
pub(crate) fn make_local_gate(
    repo: &Repo,
    work_tree: &Path,
    (dir, choices): &(PathBuf, PolicyChoices),
    binary: &str,
    environment: &Environment,
    reporter: &dyn Reporter,
) -> Result<LocalGate> {
    let reference = branch_with_a_commit(repo)?;
    let branch = branch_name(&reference);
    let tip = repo.read_ref(&reference)?.id;
    gate_supplies::fill_partial_clone(repo, &[tip], &[])?;
    let is_new = !dir.exists()
        || dir
            .read_dir()
            .is_ok_and(|mut entries| entries.next().is_none());
    if is_new {
        setup::init_bare(dir, repo, branch)?;
    }
    // No forge serves a repository that was made just now, wherever it lies.
    let host = is_new.then_some(Host::Plain);
    let installation = install(dir, host, binary, choices, environment, reporter)?;
    let gate = Gate::open(open_repo(dir)?, environment)?;
    // Only the first import goes in unjudged: running this again must not be a way around the gate.
    if gate.repo().refs(&["refs/heads/"])?.is_empty() {
        let import = LandRequest {
            source: work_tree.as_os_str(),
            branch,
            force: false,
            may_be_shallow: true,
        };
        land(&gate, &gate.operator(), &import, reporter)?;
    }

    let url = installation.repository.to_string_lossy();
    let remote = add_remote(repo, &url)?;
    Remote::new(repo, remote).fetch_configured()?;
    Config::of(repo).set(&format!("branch.{branch}.remote"), remote)?;
    Config::of(repo).set(&format!("branch.{branch}.merge"), &reference)?;
    // Where several remotes could be the host, `sync` asks which one it is.
    let host = choose_host(repo, remote, None).unwrap_or_default();
    let host = host.as_deref();
    gate_supplies::record_locations(gate.repo(), repo, host)?;
    gate_supplies::resolve_submodules_at_host(repo, remote, host, tip)?;
    let accepted = gate.repo().read_ref(&reference)?.id;
    if !accepted.is_null() && !repo.is_ancestor(tip, accepted)? {
        reporter.warning(&format!(
            "this goes by the gate's {branch}, which lacks your last commits. \
             To go by yours, run `claimhook sync`, and then this again"
        ));
    }
    if !accepted.is_null() {
        gate_supplies::copy_tags(gate.repo(), repo, accepted)?;
        gate_supplies::share_lfs_content(gate.repo(), repo, host, [accepted; 2], reporter)?;
    }
    if let Ok(inside) = installation.repository.strip_prefix(work_tree) {
        let excludes = repo.git_dir().join("info/exclude");
        write_block(&excludes, &GIT_FILE, &format!("/{}/\n", inside.display()))?;
    }
    Ok(LocalGate {
        branch: branch.to_owned(),
        remote,
        installation,
    })
}

/// The full name of the current branch, which must have a commit.
fn branch_with_a_commit(repo: &Repo) -> Result<String> {
    let has_commit = |branch: &String| repo.read_ref(branch).is_ok_and(|found| !found.id.is_null());
    setup::current_branch(repo)?
        .filter(has_commit)
        .ok_or_else(|| {
            Error::usage("a gate starts from the current branch, and there is none with a commit")
                .with_hint("Commit on a branch first.")
        })
}

/// Adds the gate at `url` as a remote, and returns its name: `gate`, or `origin` if that is free.
fn add_remote(repo: &Repo, url: &str) -> Result<&'static str> {
    let is_the_gate = |name| remote::resolved_url(repo, name).is_ok_and(|found| found == url);
    let is_origin_free = remote::url(repo, "origin")?.is_none() || is_the_gate("origin");
    let name = if is_origin_free { "origin" } else { "gate" };
    match remote::url(repo, name)? {
        None => remote::add(repo, name, url)?,
        Some(_) if is_the_gate(name) => {}
        Some(found) => {
            return Err(
                Error::usage(format!("the remote `gate` is already {found}"))
                    .with_hint("Remove or rename that remote."),
            );
        }
    }
    Ok(name)
}
