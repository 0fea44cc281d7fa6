//! The file `state.json`: the strikes and the unpushed work of each open item, which outlive a run.
//!
//! What is done is never stored here. Only the accepted branch says that.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::{fs, io};

use claimhook_core::bookkeeping::{SkipCause, block_reason};
use claimhook_core::checklist::Item;
use claimhook_core::decision::Decision;
use claimhook_core::error::{Error, Result};
use claimhook_core::finding::{Code, Finding};
use claimhook_core::objection::Objection;
use claimhook_core::secrets::mask;
use claimhook_core::text::{clip, one_line};
use claimhook_gate::verdict_text;
use claimhook_git::{Id, write_atomically};
use serde::{Deserialize, Serialize};
use serde_with::{As, DisplayFromStr as Hex};

use super::run_dir::RunDir;

/// How many characters of a failure's output the next prompt holds.
pub(crate) const MAX_DETAIL_CHARS: usize = 6000;

const FILE: &str = "state.json";

/// The format's version. It is raised when an older runner would misread the file, so a new key
/// with a default needs no new version.
const VERSION: u64 = 1;

/// All that one run leaves for the next.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct RunState {
    version: u64,
    /// The [`RunDir::run_id`] of the last run.
    #[serde(rename = "mark")]
    pub run_id: Option<String>,
    /// The first job, whose keys are at the top level of the file.
    #[serde(flatten)]
    first_job: JobState,
    /// The second job and those after it.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    further_jobs: Vec<JobState>,
    /// The remote-tracking ref of the branch that `items` are about.
    upstream: String,
    /// How many attempts were ever started in this clone.
    #[serde(rename = "serial")]
    pub attempts_started: u64,
    /// How many items were skipped since one was last done or parked.
    pub skips_in_a_row: u32,
    /// The open items that the runner has taken up, by [`Item::key`].
    pub items: BTreeMap<String, ItemRecord>,
}

/// What one job leaves for the next run.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct JobState {
    /// The working tree of its checkout.
    pub checkout: Option<PathBuf>,
    /// Its attempt that is under way, or that was when the last run died.
    pub running: Option<RunningAttempt>,
}

/// An attempt whose files are so far only in the checkout.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct RunningAttempt {
    /// The key of its item.
    pub key: String,
    /// The name of its log and its ref.
    pub name: String,
    /// The commit on which it started.
    #[serde(with = "As::<Hex>")]
    pub base: Id,
    /// The keys of the items whose work that commit has, and that had not landed then.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub built_on: Vec<String>,
}

/// What the runner remembers of one open item.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct ItemRecord {
    /// The item's title, to name it by once it has left the list.
    pub title: String,
    /// The last accepted commit up to which the item is known to have stayed pending.
    #[serde(rename = "seen", with = "As::<Hex>")]
    pub pending_at: Id,
    /// Its failed attempts, oldest first.
    pub strikes: Vec<Strike>,
    /// The files of its last attempt.
    pub work: Option<SavedWork>,
    /// The queue entry of its last push. An entry does not name an item that its push reworded.
    pub parked_as: Option<String>,
    /// Whether the gate has made the item's task a dead letter.
    pub dead_letter: bool,
    /// The examiner's objections, whose tests its work must pass.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub objections: Vec<Objection>,
}

/// An attempt's files, as one commit.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct SavedWork {
    /// The name of the attempt.
    pub attempt: String,
    /// The parent of `commit`.
    #[serde(with = "As::<Hex>")]
    pub base: Id,
    /// The keys of the items whose work `base` has, and that had not landed when the attempt began.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub built_on: Vec<String>,
    /// The commit that holds the files.
    #[serde(with = "As::<Hex>")]
    pub commit: Id,
    /// Whether it is finished, and so waits for verify and the gate and not for the agent.
    pub ready: bool,
    /// Whether the gate has declined these very files.
    #[serde(default)]
    pub declined: bool,
    /// What it declined them for.
    #[serde(default)]
    pub declined_for: Option<SkipCause>,
    /// The index of the job whose repository has `commit`.
    #[serde(default)]
    pub job: usize,
}

/// One failed attempt at an item.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Strike {
    /// The kind of failure.
    pub cause: SkipCause,
    /// What went wrong, in one sentence, for the terminal and the skip commit.
    pub summary: String,
    /// Output or advice for the next prompt, which never goes into the branch's history; or the
    /// agent's reason for being blocked.
    pub detail: String,
}

impl RunState {
    /// Reads the state, which is empty before a clone's first run.
    pub fn read(run_dir: &RunDir) -> Result<Self> {
        let path = run_dir.files.dir().join(FILE);
        let name = path.display();
        let bytes = match fs::read(&path) {
            Err(cause) if cause.kind() == io::ErrorKind::NotFound => {
                return Ok(Self {
                    version: VERSION,
                    ..Self::default()
                });
            }
            read => read.map_err(Error::cannot(format!("read {name}")))?,
        };
        let damaged = |cause: serde_json::Error| {
            Error::usage(format!("{name} is damaged: {cause}")).with_hint(
                "Delete it. The runner's strikes then start afresh, \
                 and every attempt stays under its ref.",
            )
        };
        let value: serde_json::Value = serde_json::from_slice(&bytes).map_err(damaged)?;
        let version = &value["version"];
        if *version != VERSION {
            let cause = format!("{name} has version {version}, and this runner reads {VERSION}");
            let hint = "Use the claimhook that wrote it, or delete the file.";
            return Err(Error::usage(cause).with_hint(hint));
        }
        let mut state: Self = serde_json::from_value(value).map_err(damaged)?;
        // Older state files hold output as it was printed.
        for strike in state.items.values_mut().flat_map(|item| &mut item.strikes) {
            *strike = Strike::new(strike.cause.clone(), &strike.summary, &strike.detail);
        }
        Ok(state)
    }

    /// Writes the state, all of it or nothing, even through a power cut.
    pub fn save(&self, run_dir: &RunDir) -> Result {
        let path = run_dir.files.dir().join(FILE);
        let write = || write_atomically(&path, &serde_json::to_vec_pretty(self)?);
        write().map_err(Error::cannot(format!("write {}", path.display())))
    }

    /// The state of the job at `index`, which is empty until it first runs.
    pub fn job(&mut self, index: usize) -> &mut JobState {
        let Some(further) = index.checked_sub(1) else {
            return &mut self.first_job;
        };
        let length = self.further_jobs.len().max(index);
        self.further_jobs.resize_with(length, JobState::default);
        &mut self.further_jobs[further]
    }

    /// The indexes of the jobs that this clone has had.
    pub(crate) fn known_jobs(&self) -> std::ops::RangeInclusive<usize> {
        0..=self.further_jobs.len()
    }

    /// Makes this the state of the branch `tracking_ref`, and forgets the items of any other.
    ///
    /// An unfinished attempt on the other branch stays, so that its files still get their ref.
    pub(crate) fn follow_branch(&mut self, tracking_ref: String) {
        if self.upstream != tracking_ref {
            self.upstream = tracking_ref;
            self.items.clear();
            self.skips_in_a_row = 0;
        }
    }

    /// The record of `item`. If it has none, one is made that says it is pending at `tip`.
    pub fn record(&mut self, item: &Item, tip: Id) -> &mut ItemRecord {
        self.items
            .entry(item.key.clone())
            .or_insert_with(|| ItemRecord {
                title: item.title.clone(),
                pending_at: tip,
                strikes: Vec::new(),
                work: None,
                parked_as: None,
                dead_letter: false,
                objections: Vec::new(),
            })
    }
}

impl ItemRecord {
    /// The number of the item's next attempt, or of the one under way, from 1.
    pub(crate) fn attempt_number(&self) -> usize {
        self.strikes.len() + 1
    }

    /// Why the item's agent is blocked, if it has said that it is.
    pub(crate) fn blocked(&self) -> Option<&str> {
        let last = self.strikes.last()?;
        (last.cause == SkipCause::Blocked).then_some(&last.detail)
    }

    /// The item's work, if it is finished.
    pub(crate) fn ready_work(&self) -> Option<&SavedWork> {
        self.work.as_ref().filter(|work| work.ready)
    }

    /// Marks the work as unfinished, so that the item's next step is an attempt.
    pub(crate) fn return_to_agent(&mut self) {
        if let Some(work) = &mut self.work {
            work.ready = false;
        }
    }

    /// What the item's work was declined for. In older state files only its strike says that.
    pub(crate) fn declined_for(&self) -> Option<SkipCause> {
        let work = self.work.as_ref().filter(|work| work.declined)?;
        let mut causes = self.strikes.iter().map(|strike| &strike.cause);
        let last_finding = || causes.rfind(|cause| matches!(cause, SkipCause::Finding(_)));
        work.declined_for.as_ref().or_else(last_finding).cloned()
    }

    /// Returns the work to the agent for `cause`. It must change before it is pushed again.
    pub(crate) fn decline_work(&mut self, cause: SkipCause) {
        if let Some(work) = &mut self.work {
            work.ready = false;
            work.declined = true;
            work.declined_for = Some(cause);
        }
    }
}

impl SavedWork {
    /// The unfinished work of `attempt`, which is in the repository of the job at index `job`.
    pub fn new(attempt: &str, base: Id, commit: Id, job: usize) -> Self {
        Self {
            attempt: attempt.to_owned(),
            base,
            commit,
            built_on: Vec::new(),
            ready: false,
            declined: false,
            declined_for: None,
            job,
        }
    }
}

impl Strike {
    /// A strike with these parts, less any secret in them.
    pub fn new(cause: SkipCause, summary: impl AsRef<str>, detail: impl AsRef<str>) -> Self {
        Self {
            cause,
            summary: mask(summary.as_ref()).into_owned(),
            detail: mask(detail.as_ref()).into_owned(),
        }
    }

    /// What ends an item whose agent is blocked, for `reason` or else for what it said last.
    pub(crate) fn for_block(reason: &str, last_words: &str) -> Self {
        let mut reasons = [reason, last_words].into_iter().map(block_reason);
        let reason = reasons.find(|reason| !reason.is_empty());
        let reason = reason.unwrap_or_else(|| "it gave no reason".to_owned());
        let summary = format!("the agent is blocked: {}", reason.trim_end_matches('.'));
        Self::new(SkipCause::Blocked, summary, reason)
    }

    /// The strike for a push that the gate rejected, or made a dead letter.
    pub(crate) fn for_rejection(decision: &Decision) -> Self {
        let findings = &decision.findings;
        let main = findings.iter().find(|it| it.strikes()).or(findings.first());
        let (codes, headline) = (code_list(decision), main.map(headline).unwrap_or_default());
        Self::new(
            SkipCause::Finding(main.map_or(Code::Unknown, |finding| finding.code)),
            format!("the gate rejected it with {codes}: {headline}"),
            findings_for_agent(decision),
        )
    }

    /// The strike for work that was not pushed, since it holds the secrets in `findings`.
    pub(crate) fn for_secrets(findings: &[Finding]) -> Self {
        let code = Code::SecretAdded;
        let places: Vec<String> = findings.iter().take(20).map(headline).collect();
        let detail = format!(
            "{}\nTake each secret out of the files and the claim, and have the code read it from the \
             environment. A test can build a made-up key while it runs. Nothing was pushed, so no \
             commit needs rewriting.",
            places.join("\n")
        );
        let first = places.first().map_or("", String::as_str);
        let summary = format!("it was not pushed, for {code}: {first}");
        Self::new(SkipCause::Finding(code), summary, detail)
    }
}

/// The finding codes of `decision`, with commas between them.
pub(crate) fn code_list(decision: &Decision) -> String {
    let codes: Vec<String> = decision.codes().iter().map(Code::to_string).collect();
    codes.join(", ")
}

/// The start of what `finding` says, after its path, in one line.
fn headline(finding: &Finding) -> String {
    let path = (finding.path.as_ref()).map(|path| format!("{}: ", clip(path, 100)));
    let headline = clip(finding.headline().trim_end_matches('.'), 200);
    one_line(&(path.unwrap_or_default() + &headline))
}

/// The findings of `decision`, shortened for a prompt, with the gate's draft of a claim.
fn findings_for_agent(decision: &Decision) -> String {
    let mut brief = decision.clone();
    // The prompt has each objection's test and failure in a section of its own.
    for finding in &mut brief.findings {
        if finding.code == Code::Objection {
            finding.message = finding.headline().to_owned();
        }
    }
    // A failed command's output is what the agent needs most.
    let has_output = decision.has(Code::VerifyFailed);
    brief.abridge(20, if has_output { 2000 } else { 600 });
    for finding in &mut brief.findings {
        // The gate's advice, to go on to other work, is not for an agent that is given this item.
        if finding.code == Code::DeadLetter {
            finding.fix =
                "Write a valid claim, with the \"task_id\" that this prompt gives.".into();
        }
    }
    let findings = verdict_text::findings(&brief.findings, "");
    let mut text = clip(&findings, MAX_DETAIL_CHARS).into_owned();
    if let Some(draft) = &decision.draft {
        text += "\nA claim for that diff, with blanks to fill in:\n";
        text += &clip(&draft.to_json(), MAX_DETAIL_CHARS);
    }
    text
}
