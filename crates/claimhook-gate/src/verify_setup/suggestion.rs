//! Says that a gate runs no tests, and suggests the project's own test command.

use claimhook_core::policy::Policy;
use claimhook_core::test_command;
use claimhook_core::text::decode;
use claimhook_git::{Id, Repo, browse};
use serde::Serialize;

use crate::gate::Gate;

/// The largest manifest that is read.
const MAX_BYTES: u64 = 1 << 20;

/// What to tell the owner of a gate that has no verify command.
#[derive(Debug, Serialize)]
pub struct MissingVerify {
    /// What that means for the work.
    pub message: &'static str,
    /// The settings that would change it.
    pub fix: String,
}

impl MissingVerify {
    /// The warning that `gate` earns, if any, for the project on its default branch.
    pub(crate) fn at_gate(gate: &Gate) -> Option<Self> {
        let repo = gate.repo();
        let tip = repo.default_branch().map_or(repo.null_id(), |it| it.id);
        Self::of(gate.policy(), repo, tip)
    }

    /// The warning that `policy` earns, if any, for the project at `commit` of `repo`.
    pub fn of(policy: &Policy, repo: &Repo, commit: Id) -> Option<Self> {
        if policy.verify.command.is_some() {
            return None;
        }
        let command = match suggest_test_command(repo, commit) {
            Some(command) => format!("command = \"{command}\""),
            None => "command to the project's test command".to_owned(),
        };
        Some(Self {
            message: "the gate runs no tests, so nothing will check that an item which is called \
                      done works",
            fix: format!(
                "Under [verify] in the gate's policy, set {command} and require_proof = true."
            ),
        })
    }
}

/// The command that most likely runs the tests of `commit`, if its files tell.
pub fn suggest_test_command(repo: &Repo, commit: Id) -> Option<String> {
    let tree = repo.commit(commit).ok()?.tree;
    let names = browse::list_directory(repo, tree, "").ok()?;
    let read = |name: &str| {
        let file = browse::regular_file(repo, tree, name).ok().flatten();
        let small = file.filter(|file| file.bytes <= MAX_BYTES);
        let bytes = small.and_then(|file| repo.blob(&file).ok());
        decode(&bytes.unwrap_or_default()).into_owned()
    };
    test_command::suggest(&names, &read).map(str::to_owned)
}
