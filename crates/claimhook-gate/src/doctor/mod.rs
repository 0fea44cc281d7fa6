//! The server's half of `doctor`: proves that the gate works, and clears what killed pushes left.

mod hooks;
mod leftovers;

use std::collections::BTreeMap;
use std::path::Path;

use claimhook_core::error::Result;
use claimhook_core::operation::{Environment, Reporter};
use claimhook_core::text::{counted, shell_word};
use claimhook_git::Repo;
use claimhook_git::config::Config;

use self::hooks::{check_hooks, how_to_install, needs_install};
use self::leftovers::remove_debris;
use crate::gate::Gate;
use crate::hints::command_in;
use crate::host::warnings::warn_of_surroundings;
use crate::judge_trial::check_judges;
use crate::policy_file::{POLICY_FILE, policy_path, read_policy, read_settings};
use crate::queue;
use crate::verify::trial::{MissingVerify, try_verify};

pub use crate::diagnosis::{Diagnosis, DoctorCheck, DoctorStatus};

/// Adds the checks of the gate in the bare repository `repo` to `diagnosis`.
///
/// `probe` makes a real push to the repository, and fails unless a gate answers it. If it is given
/// a directory, git is to run the hooks there, as it does when the host starts it.
pub fn check_server(
    repo: Repo,
    environment: &Environment,
    probe: impl FnOnce(&Repo, Option<&Path>) -> Result,
    reporter: &dyn Reporter,
    diagnosis: &mut Diagnosis,
) {
    if diagnosis.record("policy", check_policy(&repo)) == DoctorStatus::Failed {
        return;
    }
    let gate = match Gate::open(repo, environment) {
        Ok(gate) => gate,
        Err(error) => return diagnosis.fail("ledger", error),
    };
    list_settings(&gate, diagnosis);
    diagnosis.check_rules(gate.policy());
    let integrity = gate.ledger().check_integrity().map(|()| "sound".to_owned());
    if diagnosis.record("ledger", integrity) == DoctorStatus::Ok {
        diagnosis.record("debris", tidy(&gate));
    }
    let host = check_hooks(gate.repo(), probe, diagnosis);
    warn_of_surroundings(gate.repo(), host, gate.policy(), diagnosis);
    check_repository_settings(&gate, diagnosis);
    check_judges(&gate, diagnosis);
    if let Some(examiner) = gate.examiner() {
        let found = examiner
            .require_program()
            .map(|()| "the examiner's program is there".to_owned());
        diagnosis.record("examine", found);
    }
    match MissingVerify::at_gate(&gate) {
        Some(missing) => diagnosis.warn("verify", missing.message, &missing.fix),
        None => try_verify(&gate, reporter, diagnosis),
    }
}

fn check_policy(repo: &Repo) -> Result<String> {
    let path = policy_path(repo);
    if !path.exists() {
        return Err(needs_install(repo, format!("there is no {POLICY_FILE}")));
    }
    read_policy(&path).map(|_| "valid".to_owned())
}

/// Removes debris and expired entries, makes the ledger agree with the refs, and says what it did.
fn tidy(gate: &Gate) -> Result<String> {
    let repo = gate.repo();
    let (debris, expired) = gate.ledger().with_lock(|lock| {
        let debris = remove_debris(repo, lock)?;
        queue::store::reindex(repo, lock)?;
        Ok((debris, queue::store::expire_closed(repo, lock)?))
    })?;
    gate.settle()?;
    let removed = counted(debris.removed, "file");
    let mut parts = vec![format!("removed {removed} left by killed pushes")];
    for (count, why) in [
        (debris.in_use, "a running git may need"),
        (debris.not_ours, "only their owners can remove"),
    ] {
        parts.extend((count > 0).then(|| format!("left {count} that {why}")));
    }
    if expired > 0 {
        let refs = counted(expired, "ref");
        parts.push(format!("dropped {refs} closed for over 90 days"));
    }
    Ok(parts.join("; "))
}

fn check_repository_settings(gate: &Gate, diagnosis: &mut Diagnosis) {
    let repo = gate.repo();
    if !Config::of(repo)
        .is_true("receive.fsckObjects")
        .unwrap_or(false)
    {
        diagnosis.warn(
            "gate",
            "receive.fsckObjects is off, so malformed trees reach the hook",
            &how_to_install(repo),
        );
    }
    if let (Ok(head), Ok(default)) = (repo.read_ref("HEAD"), repo.default_branch())
        && head != default
    {
        diagnosis.warn(
            "branch",
            &format!(
                "HEAD names {}, which does not exist, so a new clone has no files",
                head.name
            ),
            &format!(
                "Run `{} symbolic-ref HEAD {}`.",
                command_in("git", repo.git_dir()),
                shell_word(&default.name)
            ),
        );
    }
}

/// Adds a line for each file that gives the policy of `gate` a setting, if it has an `include`.
///
/// It names keys and no values, which may be secret.
pub fn list_settings(gate: &Gate, diagnosis: &mut Diagnosis) {
    if gate.policy().include.is_empty() {
        return;
    }
    let settings = match read_settings(&gate.policy_path()) {
        Ok(settings) => settings,
        Err(error) => return diagnosis.fail("setting", error),
    };
    let mut keys_by_file: BTreeMap<&Path, Vec<String>> = BTreeMap::new();
    for (key, files) in settings.files_by_key() {
        let Some((file, earlier)) = files.split_last() else {
            continue;
        };
        let line = match earlier.iter().rfind(|&other| other != file) {
            Some(overridden) => format!("{key}, in place of that in {}", overridden.display()),
            None => key.to_owned(),
        };
        keys_by_file.entry(file).or_default().push(line);
    }
    for (file, keys) in keys_by_file {
        let message = format!("from {}:\n{}", file.display(), keys.join("\n"));
        diagnosis.record("setting", Ok(message));
    }
    diagnosis.record("setting", Ok("every other key has its default".to_owned()));
}
