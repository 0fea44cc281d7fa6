//! The `init` operation: prepares a clone for agents, and makes a local gate if asked.

use std::path::{Path, PathBuf};

use claimhook_core::error::{Error, Result};
use claimhook_core::operation::{Environment, Reporter};
use claimhook_core::policy::Policy;
use claimhook_core::text::one_line;
use claimhook_gate::doctor::Diagnosis;
use claimhook_gate::install::PolicyChoices;
use claimhook_gate::verify::configure::VerifyChoice;
use claimhook_gate::verify::trial::MissingVerify;
use claimhook_gate::{is_local_gate, open_repo};

use crate::draft::UntrackedFiles;
use crate::gate_access::{gate_dir, is_runners_agent};
use crate::hosted::local_gate::make_local_gate;
pub use crate::hosted::local_gate::{LocalGate, land_command};

use crate::merging::{MARKDOWN, set_up_merging, write_block};
use crate::stop_hook::{InstalledStopHook, StopHookAgent, StopHookEdit};
use crate::upstream::Upstream;

/// What to set up.
#[derive(Debug)]
pub struct InitRequest {
    /// The path of the program that the hooks and merge drivers will run.
    pub binary: String,
    /// The local gate to make: its directory, which is new, empty or a gate made before, and the keys
    /// to set in its policy.
    pub local_gate: Option<(PathBuf, PolicyChoices)>,
    /// What that gate is to run.
    pub verify: VerifyChoice,
    /// The agents whose stop hooks to install.
    pub agents: Vec<StopHookAgent>,
}

/// What `init` did.
#[derive(Debug)]
pub struct InitSummary {
    /// The local gate, if one was asked for.
    pub local_gate: Option<LocalGate>,
    /// What came of trying that gate's verify command.
    pub verify_trial: Diagnosis,
    /// The path of the checklist, which now merges item by item.
    pub checklist: String,
    /// Whether `AGENTS.md` changed, and so needs a commit.
    pub changed_instructions: bool,
    /// The stop hooks that were asked for.
    pub stop_hooks: Vec<InstalledStopHook>,
    /// The warning for a gate that runs no tests.
    pub missing_verify: Option<MissingVerify>,
}

/// Sets up merging in the clone at `dir`, and tells agents the protocol in its `AGENTS.md`.
pub fn init(
    dir: &Path,
    request: &InitRequest,
    environment: &Environment,
    reporter: &dyn Reporter,
) -> Result<InitSummary> {
    let repo = open_repo(dir)?;
    let Some(work_tree) = repo.work_tree().map(Path::to_owned) else {
        return Err(Error::usage("this command works in a clone")
            .with_hint("For a bare repository, use `claimhook install`."));
    };
    let hook_edits: Vec<StopHookEdit> = (request.agents.iter())
        .map(|&agent| StopHookEdit::prepare(&work_tree, agent, &request.binary))
        .collect::<Result<_>>()?;
    let (mut local_gate, mut verify_trial) = (None, Diagnosis::default());
    if let Some(wanted) = &request.local_gate {
        if is_runners_agent(&repo, environment) {
            return Err(Error::usage("the runner's agent may not set up a gate"));
        }
        let binary = &request.binary;
        let mut made = make_local_gate(&repo, &work_tree, wanted, binary, environment, reporter)?;
        let (verify, choices) = (Some(&request.verify), &wanted.1);
        verify_trial =
            (made.installation).configure_tests(verify, choices, environment, reporter)?;
        local_gate = Some(made);
    }
    let upstream = Upstream::of(repo)?;
    let policy = upstream.policy(reporter);
    set_up_merging(&upstream.repo, &policy.checklist, &request.binary)?;
    if !hook_edits.is_empty() {
        UntrackedFiles::of(&upstream.repo)?.record_owners(&upstream.repo, None)?;
    }
    let instructions = agent_instructions(&upstream, &policy);
    let changed_instructions = write_block(&work_tree.join("AGENTS.md"), &MARKDOWN, &instructions)?;
    let stop_hooks = hook_edits
        .into_iter()
        .map(|edit| edit.write(&upstream.repo));
    Ok(InitSummary {
        stop_hooks: stop_hooks.collect::<Result<_>>()?,
        local_gate,
        verify_trial,
        missing_verify: upstream.missing_verify(&policy)?,
        checklist: policy.checklist,
        changed_instructions,
    })
}

const PROTOCOL: &str = include_str!("agents.md");

/// The opening for a gate on a server, which every clone pushes to.
const ON_A_SERVER: &str = "This repository's server checks every push against a claim.";

/// The opening for a local gate. The file also goes to colleagues who have no gate.
const LOCAL: &str = "This section applies only if `git remote -v` shows a claimhook gate: a directory on this machine that has a
`claimhook.toml`. If it shows none, skip the section: write no claim, and commit and push as usual.

The gate checks every push to it against a claim.";

/// The rule of proof. It follows words that say whether it applies.
const PROOF: &str = "a tick needs a test that fails on the old code and passes on yours, unless the item has its own
  `<!-- check: ... -->`, which must pass. Commit the test with the code, in a test directory or a file named `test*`,
  `*_test.*`, `*.test.*` or `*.spec.*`. If no test can show the item, as for docs, add `\"no_test\": \"the reason\"` to the
  claim, and the judge or a person decides.";

/// The text of `AGENTS.md` for the gate of `upstream`, which has `policy`.
fn agent_instructions(upstream: &Upstream, policy: &Policy) -> String {
    let gate = gate_dir(&upstream.repo, &upstream.remote).and_then(|dir| open_repo(&dir).ok());
    let is_local = gate.as_ref().is_some_and(is_local_gate);
    let mut verify = String::new();
    if let Some(command) = &policy.verify.command {
        verify += &format!(
            "- The gate runs `{}` on a clean copy of your commit, and it must pass.\n  \
             Files that you did not commit are not there. Do not change what decides which tests run.\n",
            one_line(command)
        );
    }
    // The policy can change after this is written, so the rule is told either way.
    verify += &if policy.verify.require_proof {
        format!("- The gate has `require_proof`: {PROOF}")
    } else {
        format!("- Where the gate has `require_proof`, {PROOF}")
    };
    PROTOCOL
        .replace("@SCOPE@", if is_local { LOCAL } else { ON_A_SERVER })
        .replace("@CHECKLIST@", &policy.checklist)
        .replace("@VERIFY@", &verify)
}
