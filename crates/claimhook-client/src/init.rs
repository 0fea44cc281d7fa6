//! The `init` operation: prepares a clone for agents, and makes a local gate if asked.

use std::path::Path;

use claimhook_core::environment::Environment;
use claimhook_core::error::{Error, Result};
use claimhook_core::reporter::Reporter;
use claimhook_gate::open_repo;
use claimhook_gate::verify_setup::MissingVerify;
use serde::Serialize;

use crate::agent_instructions::agent_instructions;
use crate::local_gate::make_local_gate;
pub use crate::local_gate::{LocalGate, LocalGateRequest};
use crate::marked_block::{MARKDOWN, write_block};
use crate::merging::set_up_merging;
use crate::stop_hook::{InstalledStopHook, StopHookAgent, StopHookEdit, UntrackedFiles};
use crate::upstream::Upstream;

/// What to set up.
#[derive(Debug)]
pub struct InitRequest {
    /// The path of the program that the hooks and merge drivers will run.
    pub binary: String,
    /// The local gate to make, if the clone's remote has none.
    pub local_gate: Option<LocalGateRequest>,
    /// The agents whose stop hooks to install.
    pub agents: Vec<StopHookAgent>,
}

impl InitRequest {
    /// A request that makes no local gate.
    pub fn new(binary: String) -> Self {
        Self {
            binary,
            local_gate: None,
            agents: Vec::new(),
        }
    }
}

/// What `init` did.
#[derive(Debug, Serialize)]
pub struct InitSummary {
    /// The local gate, if one was asked for.
    pub local_gate: Option<LocalGate>,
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
    let make_gate = |gate| {
        make_local_gate(
            &repo,
            &work_tree,
            gate,
            &request.binary,
            environment,
            reporter,
        )
    };
    let local_gate = request.local_gate.as_ref().map(make_gate).transpose()?;
    let upstream = Upstream::of(repo)?;
    let policy = upstream.policy(reporter);
    set_up_merging(&upstream.repo, &policy.checklist, &request.binary)?;
    if !hook_edits.is_empty() {
        UntrackedFiles::of(&upstream.repo)?.record_owners(&upstream.repo, None)?;
    }
    let instructions = agent_instructions(&policy);
    let changed_instructions = write_block(&work_tree.join("AGENTS.md"), &MARKDOWN, &instructions)?;
    let stop_hooks = hook_edits
        .into_iter()
        .map(|edit| edit.write(&upstream.repo));
    Ok(InitSummary {
        stop_hooks: stop_hooks.collect::<Result<_>>()?,
        local_gate,
        missing_verify: MissingVerify::of(&policy, &upstream.repo, upstream.tip()?),
        checklist: policy.checklist,
        changed_instructions,
    })
}
