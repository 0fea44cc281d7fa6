//! The `doctor` operation: proves that the gate works, from a clone or on the server.

use std::path::Path;

use claimhook_core::error::{Error, Result};
use claimhook_core::operation::{Environment, Reporter};
use claimhook_gate::doctor::{Diagnosis, check_server, list_settings};
use claimhook_gate::open_repo;
use claimhook_gate::protocol::{CHECK_OPTION, JSON_OPTION};
use claimhook_gate::verify::trial::try_verify;
use claimhook_git::remote::{self, PrePushHook, Remote};
use claimhook_git::{Id, Repo, setup, short};

use crate::gate_access::gate_by_path;
use crate::merging;
use crate::push::{GateInfo, PushResult, probe_command, require_working_gate};
use crate::upstream::Upstream;

/// The oldest git that works, as major and minor version. It brought `git merge-tree --write-tree`.
const OLDEST_GIT: [u32; 2] = [2, 38];

/// Runs every check that the repository at `dir` allows. On the server it also clears debris.
pub fn doctor(dir: &Path, environment: &Environment, reporter: &dyn Reporter) -> Result<Diagnosis> {
    let repo = open_repo(dir)?;
    let mut diagnosis = Diagnosis::default();
    diagnosis.record("git", check_git_version(&repo));
    if repo.work_tree().is_some() {
        check_clone(&Upstream::of(repo)?, environment, reporter, &mut diagnosis)?;
    } else {
        let push_to_itself = |repo: &Repo, hooks_dir: Option<&Path>| {
            prove_gate(repo, &repo.git_dir().to_string_lossy(), hooks_dir).map(drop)
        };
        check_server(repo, environment, push_to_itself, reporter, &mut diagnosis);
    }
    Ok(diagnosis)
}

fn check_git_version(repo: &Repo) -> Result<String> {
    let version = setup::git_version(repo)?;
    let numbers: Vec<u32> = version
        .split([' ', '.'])
        .filter_map(|word| word.parse().ok())
        .take(2)
        .collect();
    if numbers[..] < OLDEST_GIT[..] {
        let [major, minor] = OLDEST_GIT;
        return Err(Error::environment(format!("{version} is too old"))
            .with_hint(format!("Install git {major}.{minor} or later.")));
    }
    Ok(version)
}

fn check_clone(
    upstream: &Upstream,
    environment: &Environment,
    reporter: &dyn Reporter,
    diagnosis: &mut Diagnosis,
) -> Result {
    let proof = prove_gate(&upstream.repo, &upstream.remote, None);
    match proof.inspect(|info| upstream.remember_rules(&info.policy)) {
        Ok(info) => {
            let message = format!(
                "live at {}, with a valid policy; it knows you as {}. Only doctor on the server asks its judge",
                upstream.remote, info.pusher
            );
            diagnosis.record("gate", Ok(message));
            let gate = gate_by_path(&upstream.repo, &upstream.remote, environment);
            if let Some(gate) = &gate {
                list_settings(gate, diagnosis);
            }
            diagnosis.check_rules(&info.policy);
            if info.is_operator {
                diagnosis.warn(
                    "pusher",
                    "you are an operator, so no rule applies to pushes from here",
                    "Let agents push under another name.",
                );
            } else if info.is_person {
                let message = "you are one of the policy's people, so your pushes need no claim";
                diagnosis.record("pusher", Ok(message.to_owned()));
            }
            if let Some(missing) = upstream.missing_verify(&info.policy)? {
                diagnosis.warn("verify", missing.message, &missing.fix);
            } else if let Some(gate) = &gate {
                // A push to a gate that is reached by path runs the command as this user too.
                try_verify(gate, reporter, diagnosis);
            } else {
                let message = "the gate has a command. Only doctor on the server tries it";
                diagnosis.record("verify", Ok(message.to_owned()));
            }
        }
        Err(error) => diagnosis.fail("gate", error),
    }
    if !merging::is_set_up(&upstream.repo)? {
        diagnosis.warn(
            "merging",
            "a pull may conflict in the claim or the checklist",
            "Run `claimhook init`.",
        );
    }
    Ok(())
}

/// Proves that a gate guards `remote` and can read what is pushed there, and returns what it says.
///
/// For a `remote` that is a path, `hooks_dir` can name the hooks that git is to run there.
fn prove_gate(repo: &Repo, remote: &str, hooks_dir: Option<&Path>) -> Result<GateInfo> {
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
    let probe = PushResult::of(probe_command(destination, &[]))?;
    if probe.succeeded && probe.reply.is_some() {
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
    let Some(decision) = trial.decision() else {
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
