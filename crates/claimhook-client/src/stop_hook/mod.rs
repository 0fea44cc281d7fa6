//! The stop hook of an agent that a person drives: it tells the agent the gate's findings before the
//! agent says "done".
//!
//! Claude Code, Codex and Gemini CLI share one format for the settings, the input and the reply.

mod settings;

use std::fs;
use std::path::{Path, PathBuf};

use bstr::BString;
use claimhook_core::decision::Decision;
use claimhook_core::error::Result;
use claimhook_core::finding::Verdict;
use claimhook_core::operation::{Environment, Reporter};
use claimhook_core::paths::spell;
use claimhook_core::text::{clip, fingerprint};
use claimhook_gate::open_repo;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

pub(crate) use self::settings::StopHookEdit;
pub use self::settings::{InstalledStopHook, STOP_HOOK_AGENTS, StopHookAgent};
use crate::check::check_agents_work;
use crate::draft::UntrackedFiles;
use crate::gate_access::is_runners_agent;
use crate::merging::write_file;
use crate::upstream::Upstream;

/// How often in a row an agent is sent back for faults that it can mend.
const MAX_BLOCKS: u32 = 3;

/// The most that an agent is told.
const MAX_REASON_CHARS: usize = 8000;

/// What an agent gives its stop hook.
#[derive(Default, Deserialize)]
#[serde(default)]
struct StopInput {
    cwd: Option<PathBuf>,
    session_id: String,
    /// The file in which the agent logs the session. It was made when the session started.
    transcript_path: Option<PathBuf>,
    /// Whether the agent goes on only because a stop hook sent it back.
    stop_hook_active: bool,
}

/// The reply that sends the agent back, and tells its model the `reason`.
fn send_back(reason: &str) -> Value {
    json!({"decision": "block", "reason": clip(reason, MAX_REASON_CHARS)})
}

/// The reply that lets the agent stop, and shows the person `message`.
fn tell_the_person(message: String) -> Value {
    json!({"systemMessage": message})
}

/// Answers an agent that wants to stop, and that started its hook in `dir` with `input`.
///
/// The reply is the JSON for the hook to print, and an empty one lets the agent stop. This cannot fail:
/// an agent takes some failures of a hook for a block, and would never end.
pub fn answer_stop(
    dir: &Path,
    input: &[u8],
    environment: &Environment,
    reporter: &dyn Reporter,
) -> Value {
    let input: StopInput = serde_json::from_slice(input).unwrap_or_default();
    let dir = (input.cwd.as_ref()).map_or(dir.to_owned(), |cwd| dir.join(cwd));
    decide(&dir, &input, environment, reporter).unwrap_or_else(|error| {
        tell_the_person(format!("claimhook could not check this work: {error}"))
    })
}

fn decide(
    dir: &Path,
    input: &StopInput,
    environment: &Environment,
    reporter: &dyn Reporter,
) -> Result<Value> {
    let repo = open_repo(dir)?;
    // The runner checks its agents' work itself, and they cannot reach the gate.
    if is_runners_agent(&repo, environment) {
        return Ok(json!({}));
    }
    let upstream = Upstream::of(repo)?;
    let transcript = input.transcript_path.as_ref();
    let session_start = transcript.and_then(|path| path.metadata().ok()?.created().ok());
    let mut untracked = UntrackedFiles::of(&upstream.repo)?;
    untracked.record_owners(&upstream.repo, session_start)?;
    let outcome = check_agents_work(&upstream, &untracked.claimed, environment, reporter)?;
    let decision = &outcome.decision;
    let session = fingerprint([&input.session_id]);
    let record = upstream.repo.git_dir().join(DIRECTORY).join(session);
    let reminder = remind_of(&untracked.unknown);
    if decision.verdict == Verdict::Accepted {
        if reminder.is_empty() {
            // A count that stays only lets the agent go sooner.
            let _ = fs::remove_file(&record);
        } else if count_block(&record, fingerprint([&reminder]), 1, input)? {
            return Ok(send_back(&reminder));
        }
        return Ok(json!({}));
    }

    // What the judge may excuse is said only once.
    let policy = upstream.remembered_policy().unwrap_or_default();
    let (codes, excuses) = (decision.codes(), &policy.judge.excuses);
    let is_at_fault = codes.iter().any(|it| it.strikes() && !excuses.contains(it));
    let limit = if is_at_fault { MAX_BLOCKS } else { 1 };
    if !count_block(&record, fingerprint_of(decision), limit, input)? {
        let codes: Vec<String> = codes.iter().map(ToString::to_string).collect();
        return Ok(tell_the_person(format!(
            "claimhook: the gate would not accept this work ({}). `claimhook check --worktree` says why.",
            codes.join(", ")
        )));
    }
    Ok(send_back(&format!(
        "This work is not done: the repository's gate would not accept it. Mend what it names below. \
         If you cannot, or if the changes are not yours, say so to the user.\n\n{}{reminder}",
        outcome.text()
    )))
}

/// What to tell an agent of the `new` files that no claim lists; empty if there are none.
fn remind_of(new: &[BString]) -> String {
    if new.is_empty() {
        return String::new();
    }
    format!(
        "These files are new in this session, and neither git nor a claim has them. Run `git add` on those \
         that you made for this work, and list them in the claim. Leave any others alone.\n{}",
        Vec::from_iter(new.iter().map(|path| spell(path))).join("\n")
    )
}

/// Identifies the findings by code and path. Their messages can name a temporary commit.
fn fingerprint_of(decision: &Decision) -> String {
    let findings = decision.findings.iter();
    fingerprint(findings.map(|it| format!("{} {:?}", it.code, it.path)))
}

/// The directory, in a clone's git directory, with a file for each session that has been sent back.
const DIRECTORY: &str = "claimhook-stops";

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct SessionRecord {
    /// How many stops in a row were blocked.
    blocks: u32,
    /// The findings with which the agent was last let go, as a fingerprint.
    let_go_with: Option<String>,
}

/// Whether to block a stop with these `findings`. The block is counted in the session's file `record`,
/// since some agents keep no count.
///
/// After `limit` blocks the agent is let go. It is blocked again only in a later turn, and only for
/// other findings.
fn count_block(record: &Path, findings: String, limit: u32, input: &StopInput) -> Result<bool> {
    let saved = fs::read(record).unwrap_or_default();
    let old: SessionRecord = serde_json::from_slice(&saved).unwrap_or_default();
    let was_let_go =
        (old.let_go_with).is_some_and(|known| input.stop_hook_active || known == findings);
    let should_block = !was_let_go && old.blocks < limit;
    let new = SessionRecord {
        blocks: if should_block { old.blocks + 1 } else { 0 },
        let_go_with: (!should_block).then_some(findings),
    };
    write_file(record, json!(new).to_string().as_bytes())?;
    Ok(should_block)
}
