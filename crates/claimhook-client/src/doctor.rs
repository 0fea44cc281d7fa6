//! The `doctor` operation: proves that the gate works, from a clone or on the server.

use std::path::Path;

use claimhook_core::environment::Environment;
use claimhook_core::error::{Error, Result};
use claimhook_core::policy::Policy;
use claimhook_core::reporter::Reporter;
use claimhook_gate::doctor::{Diagnosis, examine_server, examine_settings};
use claimhook_gate::open_repo;
use claimhook_gate::verify_setup::{MissingVerify, try_verify};
use claimhook_git::{Repo, setup};

use crate::gate_access::gate_by_path;
use crate::merging;
use crate::trial_push::prove_gate;
use crate::upstream::Upstream;

/// The oldest git that works, as major and minor version. It brought `git merge-tree --write-tree`.
const OLDEST_GIT: [u32; 2] = [2, 38];

/// Runs every check that the repository at `dir` allows. On the server it also clears debris.
pub fn doctor(dir: &Path, environment: &Environment, reporter: &dyn Reporter) -> Result<Diagnosis> {
    let repo = open_repo(dir)?;
    let mut diagnosis = Diagnosis::default();
    diagnosis.record("git", check_git_version(&repo));
    if repo.work_tree().is_some() {
        examine_clone(&Upstream::of(repo)?, environment, reporter, &mut diagnosis)?;
    } else {
        let push_to_itself = |repo: &Repo, hooks_dir: Option<&Path>| {
            prove_gate(repo, &repo.git_dir().to_string_lossy(), hooks_dir).map(drop)
        };
        examine_server(repo, environment, push_to_itself, reporter, &mut diagnosis);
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

fn examine_clone(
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
            if let Some(gate) = gate_by_path(&upstream.repo, &upstream.remote, environment) {
                examine_settings(&gate, diagnosis);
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
            examine_verify(upstream, &info.policy, environment, reporter, diagnosis)?;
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

/// Tries the verify command of a gate that is reached by path, where a push runs it as this user too.
fn examine_verify(
    upstream: &Upstream,
    policy: &Policy,
    environment: &Environment,
    reporter: &dyn Reporter,
    diagnosis: &mut Diagnosis,
) -> Result {
    if let Some(missing) = MissingVerify::of(policy, &upstream.repo, upstream.tip()?) {
        diagnosis.warn("verify", missing.message, &missing.fix);
    } else if let Some(gate) = gate_by_path(&upstream.repo, &upstream.remote, environment) {
        try_verify(&gate, upstream.repo.work_tree(), reporter, diagnosis);
    } else {
        let message = "the gate has a command. Only doctor on the server tries it";
        diagnosis.record("verify", Ok(message.to_owned()));
    }
    Ok(())
}
