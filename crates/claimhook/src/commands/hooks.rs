//! `claimhook hook`, `examiner-tool` and `merge-file`: what git and an agent's program run. These are the gate's hooks,
//! the stop hook, the examiner's tool, and the merge drivers that `init` sets up.

use std::io::Read;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use claimhook_client::merging::{merge_checklist, merge_claim};
use claimhook_client::stop_hook::answer_stop;
use claimhook_core::error::{Error, Result};
use claimhook_gate::receive::receive;
use claimhook_judge::examiner::tool::{run_command, serve_agent};

use crate::process;
use crate::terminal::{Terminal, print_json, success_if};

/// The most that is read of an agent's input, which holds its last message.
const MAX_STOP_INPUT_BYTES: u64 = 16 << 20;

/// Run one of the gate's hooks
#[derive(clap::Args)]
pub(crate) struct HookArgs {
    name: HookName,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum HookName {
    PreReceive,
    PostReceive,
    AgentStop,
}

impl HookArgs {
    /// Runs the hook.
    pub(crate) fn run(self) -> Result<ExitCode> {
        match self.name {
            HookName::PreReceive => pre_receive(),
            // Opening the gate settles what has landed.
            HookName::PostReceive => process::open_gate().map(|_| ExitCode::SUCCESS),
            HookName::AgentStop => Ok(agent_stop()),
        }
    }
}

/// Decides on the push that standard input describes. It exits 0 only if every ref is accepted.
pub(crate) fn pre_receive() -> Result<ExitCode> {
    let mut input = Vec::new();
    std::io::stdin()
        .read_to_end(&mut input)
        .map_err(Error::cannot("read the hook's input"))?;
    let dir = process::working_dir()?;
    let receipt = receive(&dir, &process::environment(), &input, &Terminal)?;
    anstream::eprint!("{}", receipt.text());
    receipt.notify(&Terminal);
    Ok(success_if(receipt.is_accepted()))
}

/// Tells an agent whether it may stop. It always exits 0, since an agent takes 2 for a block.
fn agent_stop() -> ExitCode {
    let mut input = Vec::new();
    // With no input, the work is checked all the same.
    let _ = std::io::stdin()
        .take(MAX_STOP_INPUT_BYTES)
        .read_to_end(&mut input);
    let reply = answer_stop(Path::new("."), &input, &process::environment(), &Terminal);
    print_json(&reply);
    ExitCode::SUCCESS
}

/// Have the gate run a command for its examiner
#[derive(clap::Args)]
pub(crate) struct ExaminerToolArgs {
    /// The shell command. With none, this serves an agent on its standard input
    words: Vec<String>,
}

impl ExaminerToolArgs {
    /// Runs the command, and ends as it did.
    pub(crate) fn run(self) -> Result<ExitCode> {
        let ended = if self.words.is_empty() {
            serve_agent(std::io::stdin().lock(), std::io::stdout()).map(|()| 0)
        } else {
            run_command(&self.words.join(" ")).map(|(status, output)| {
                anstream::print!("{output}");
                status
            })
        };
        ended
            .map(ExitCode::from)
            .map_err(Error::cannot("reach the gate"))
    }
}

/// Merge a claim or a checklist for git
#[derive(clap::Args)]
pub(crate) struct MergeFileArgs {
    kind: MergedFile,
    base: PathBuf,
    /// Git takes the result from this file
    ours: PathBuf,
    theirs: PathBuf,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum MergedFile {
    Claim,
    Checklist,
}

impl MergeFileArgs {
    /// Merges the file. Git takes any exit code but 0 for a conflict.
    pub(crate) fn run(self) -> Result<ExitCode> {
        let dir = process::working_dir()?;
        let (base, ours, theirs) = (&self.base, &self.ours, &self.theirs);
        match self.kind {
            MergedFile::Claim => {
                merge_claim(&dir, ours, theirs, &process::environment()).map(|()| ExitCode::SUCCESS)
            }
            MergedFile::Checklist => merge_checklist(&dir, base, ours, theirs).map(success_if),
        }
    }
}
