//! Proves a gate with a push that brings objects, and that leaves nothing behind on either side.

use std::path::Path;

use claimhook_core::error::{Error, Result};
use claimhook_gate::protocol::{CHECK_OPTION, JSON_OPTION};
use claimhook_git::remote::{self, PrePushHook, Remote};
use claimhook_git::{Id, Repo, short};

use crate::probe::{GateInfo, probe_command_for, require_working_gate};
use crate::push::PushResult;

/// Proves that a gate guards `remote` and can read what is pushed there, and returns what it says.
///
/// For a `remote` that is a path, `hooks_dir` can name the hooks that git is to run there.
pub(crate) fn prove_gate(repo: &Repo, remote: &str, hooks_dir: Option<&Path>) -> Result<GateInfo> {
    let prove = |name: &str| {
        let destination = Remote::new(repo, name).with_hooks_dir(hooks_dir);
        prove_destination(repo, &destination, name)
    };
    // A push to a remote goes to each of its URLs, and would land at any that has no gate.
    match remote::push_urls(repo, remote)?.as_slice() {
        [] | [_] => prove(remote),
        [first, others @ ..] => others.iter().fold(prove(first), |proof, url| {
            proof.or_else(|error| prove(url).or(Err(error)))
        }),
    }
}

fn prove_destination(repo: &Repo, destination: &Remote<'_>, name: &str) -> Result<GateInfo> {
    // Objects go only where a push without any has shown that a gate declines a check.
    let probe = PushResult::of(probe_command_for(destination, &[]))?;
    if probe.succeeded && probe.decision.is_some() {
        return Err(not_in_force(name));
    }
    let info = GateInfo::from_probe(probe, name)?;

    let commit = unique_commit(repo)?;
    let branch = format!("refs/heads/claimhook-doctor-{}", short(commit));
    let refspec = format!("{commit}:{branch}");
    let push = destination.push_temporary_command(&refspec, &[CHECK_OPTION, JSON_OPTION]);
    let trial = PushResult::of(push)?;
    if trial.succeeded {
        let removal = destination.push_command(&format!(":{branch}"), &[], PrePushHook::Skip);
        return Err(match removal.run() {
            Ok(()) => not_in_force(name),
            Err(_) => not_in_force(name).with_hint(format!(
                "Delete {branch} there, and run `claimhook doctor` on the server."
            )),
        });
    }
    let Some(decision) = &trial.decision else {
        return Err(Error::environment(format!(
            "the gate at {name} did not answer a push that brings objects\n{}",
            trial.output
        )));
    };
    require_working_gate(decision, name)?;
    Ok(info)
}

/// A temporary commit of one new file. It has no parent, so it takes nothing of `repo` along.
fn unique_commit(repo: &Repo) -> Result<Id> {
    let now = std::time::UNIX_EPOCH.elapsed().unwrap_or_default();
    let content = format!("{} {}\n", now.as_nanos(), std::process::id());
    let tree = repo.with_file(repo.empty_tree(), "doctor.txt", content.as_bytes())?;
    Ok(repo.make_commit(tree, &[], "claimhook", "Test the gate")?)
}

fn not_in_force(name: &str) -> Error {
    Error::usage(format!(
        "a push that the gate at {name} should have declined went through"
    ))
    .with_hint(
        "Have the hook that calls the gate do so for every push, and pass its exit status on.",
    )
}
