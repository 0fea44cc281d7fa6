//! The `init` operation: prepares a clone for agents, and makes a local gate if asked.

use std::path::{Path, PathBuf};

use claimhook_core::error::{Error, Result};
use claimhook_core::operation::{Environment, Reporter};
use claimhook_core::policy::Policy;
use claimhook_core::text::{one_line, shell_word};
use claimhook_gate::doctor::Diagnosis;
use claimhook_gate::install::{Host, Installation, PolicyChoices, install};
use claimhook_gate::land::{LandRequest, land};
use claimhook_gate::verify::setup::{MissingVerify, known_toolchains, try_verify};
use claimhook_gate::{Gate, open_repo};
use claimhook_git::config::Config;
use claimhook_git::remote::{self, Remote};
use claimhook_git::{Repo, branch_name, setup};

use crate::draft::UntrackedFiles;
use crate::merging::{GIT_FILE, MARKDOWN, set_up_merging, write_block};
use crate::stop_hook::{InstalledStopHook, StopHookAgent, StopHookEdit};
use crate::upstream::Upstream;

/// What to set up.
#[derive(Debug)]
pub struct InitRequest {
    /// The path of the program that the hooks and merge drivers will run.
    pub binary: String,
    /// The local gate to make: its directory, which is new, empty or a gate made before, and what goes
    /// into its policy if it has none yet.
    pub local_gate: Option<(PathBuf, PolicyChoices)>,
    /// The agents whose stop hooks to install.
    pub agents: Vec<StopHookAgent>,
}

/// What `init` did.
#[derive(Debug)]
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
    let local_gate = make_local_gate(&repo, &work_tree, request, environment, reporter)?;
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

const PROTOCOL: &str = include_str!("agents.md");

/// The rule of proof. It follows words that say whether it applies.
const PROOF: &str = "a tick needs a test that fails on the old code and passes on yours, unless the item has its own
  `<!-- check: ... -->`, which must pass. Commit the test with the code, in a test directory or a file named `test*`,
  `*_test.*`, `*.test.*` or `*.spec.*`. If no test can show the item, as for docs, add `\"no_test\": \"the reason\"` to the
  claim, and a person decides.";

/// The text for a gate with `policy`.
fn agent_instructions(policy: &Policy) -> String {
    let mut verify = String::new();
    if let Some(command) = &policy.verify.command {
        verify += &format!(
            "- The server runs `{}` on a clean copy of your commit, and it must pass.\n  \
             Files that you did not commit are not there. Do not change what decides which tests run.\n",
            one_line(command)
        );
    }
    // The policy can change after this is written, so the rule is told either way.
    verify += &if policy.verify.require_proof {
        format!("- The server has `require_proof`: {PROOF}")
    } else {
        format!("- Where the server has `require_proof`, {PROOF}")
    };
    PROTOCOL
        .replace("@CHECKLIST@", &policy.checklist)
        .replace("@VERIFY@", &verify)
}

/// A local gate, and how its clone reaches it.
#[derive(Debug)]
pub struct LocalGate {
    /// Where it is, and its settings.
    pub installation: Installation,
    /// The clone's branch that now pushes to it.
    pub branch: String,
    /// Its name as a remote of the clone: `origin`, or `gate` if the clone has a host.
    pub remote: &'static str,
    /// What came of trying the verify command, if one was asked for.
    pub verify_trial: Option<Diagnosis>,
}

/// The shell command that puts `branch` of the working tree `clone` into the local gate at `gate`.
pub fn land_command(gate: &str, clone: &Path, branch: &str) -> String {
    let [gate, clone, branch] = [gate, &clone.to_string_lossy(), branch].map(shell_word);
    format!("claimhook -C {gate} land {clone} {branch}")
}

/// Makes any gate that `request` asks for from the current branch of `repo`, and has that branch push to
/// it and pull from it.
fn make_local_gate(
    repo: &Repo,
    work_tree: &Path,
    request: &InitRequest,
    environment: &Environment,
    reporter: &dyn Reporter,
) -> Result<Option<LocalGate>> {
    let Some((dir, mut choices)) = request.local_gate.clone() else {
        return Ok(None);
    };
    let (dir, reference) = (&dir, branch_with_a_commit(repo)?);
    let branch = branch_name(&reference);
    let is_new = !dir.exists()
        || dir
            .read_dir()
            .is_ok_and(|mut entries| entries.next().is_none());
    if is_new {
        setup::init_bare(dir, repo, branch)?;
    }
    // No forge serves a repository that was made just now, wherever it lies.
    let host = is_new.then_some(Host::Plain);
    if let Some(verify) = &mut choices.verify {
        let toolchains = known_toolchains(&verify.command, work_tree, environment);
        verify.readable.extend(toolchains);
    }
    let installation = install(dir, host, &request.binary, &choices, environment, reporter)?;
    let gate = Gate::open(open_repo(dir)?, environment)?;
    // Only the first import goes in unjudged: running this again must not be a way around the gate.
    if gate.repo().refs(&["refs/heads/"])?.is_empty() {
        let import = LandRequest::new(work_tree.as_os_str(), branch);
        land(&gate, &gate.operator(), &import, reporter)?;
    }

    let url = installation.repository.to_string_lossy();
    let remote = add_remote(repo, &url)?;
    Remote::new(repo, remote).fetch_configured()?;
    Config::of(repo).set(&format!("branch.{branch}.remote"), remote)?;
    Config::of(repo).set(&format!("branch.{branch}.merge"), &reference)?;
    if let Ok(inside) = installation.repository.strip_prefix(work_tree) {
        let excludes = repo.git_dir().join("info/exclude");
        write_block(&excludes, &GIT_FILE, &format!("/{}/\n", inside.display()))?;
    }
    let verify_trial = choices.verify.map(|_| {
        let mut diagnosis = Diagnosis::default();
        try_verify(&gate, Some(work_tree), reporter, &mut diagnosis);
        diagnosis
    });
    Ok(Some(LocalGate {
        branch: branch.to_owned(),
        remote,
        installation,
        verify_trial,
    }))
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
    let is_origin_free = remote::url(repo, "origin")?.is_none_or(|origin| origin == url);
    let name = if is_origin_free { "origin" } else { "gate" };
    match remote::url(repo, name)? {
        None => remote::add(repo, name, url)?,
        Some(found) if found == url => {}
        Some(found) => {
            return Err(
                Error::usage(format!("the remote `gate` is already {found}"))
                    .with_hint("Remove or rename that remote."),
            );
        }
    }
    Ok(name)
}
