//! The runner's record of one attempt at an item. Its clone keeps it, and the gate gets a copy.
//!
//! It is the runner's word, for people to read. No rule goes by it.

use std::fmt;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::bookkeeping::SkipCause;
use crate::objection::Objection;
use crate::secrets::mask_in_place;
use crate::text::clip;
use crate::usage::{Usage, UsageTotal};

/// How many characters of a command's output, or of the agent's words, a record holds.
const MAX_OUTPUT_CHARS: usize = 2500;

/// How many characters of any other text it holds.
const MAX_LINE_CHARS: usize = 300;

/// One start of an agent, and what came of it.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct AttemptRecord {
    /// The name of its log and of its ref, in the clone that made it.
    pub name: String,
    /// The key of its item.
    pub key: String,
    /// The title of its item.
    pub item: String,
    /// Its number among the item's attempts, from 1. One that costs no strike shares it with the next.
    pub number: usize,
    /// When the agent started.
    pub started: Timestamp,
    /// How long the agent ran.
    pub seconds: u64,
    /// Whether the agent was that of `--escalate`.
    pub escalated: bool,
    /// What came of it.
    pub result: AttemptResult,
    /// The cause of its strike, if it cost one.
    pub cause: Option<SkipCause>,
    /// Why it did not land, in one sentence.
    pub summary: String,
    /// The gate's findings, or the end of verify's output.
    pub detail: String,
    /// What the agent said last.
    pub last_words: String,
    /// What it spent.
    #[serde(flatten)]
    pub usage: Usage,
    /// What the judge spent on its work.
    #[serde(skip_serializing_if = "Usage::is_unknown")]
    pub judge_usage: Usage,
    /// What the examiner spent on it.
    #[serde(skip_serializing_if = "Usage::is_unknown")]
    pub examiner_usage: Usage,
    /// The objection that the examiner raised to it, if any.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub objection: Option<Objection>,
    /// The commit of its files, if it changed any.
    pub commit: Option<String>,
}

/// What came of an attempt.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum AttemptResult {
    /// The agent had not ended when the record was written.
    #[default]
    Started,
    /// The work is finished, and waits for verify and the gate.
    Finished,
    /// The gate accepted it.
    Landed,
    /// It waits for a person.
    Parked,
    /// It failed, and cost a strike.
    Strike,
    /// The examiner objected, and the work went back to the agent at no strike.
    Objection,
    /// The agent said that it cannot do the item.
    Blocked,
    /// The agent failed through no fault of the item.
    Outage,
    /// The work no longer fitted the branch, and went back to the agent.
    Conflict,
    /// A signal or a crash ended it.
    CutShort,
    /// A result that a later version wrote.
    #[serde(other)]
    Unknown,
}

impl fmt::Display for AttemptResult {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

impl AttemptRecord {
    /// Masks the secrets in its texts, and shortens them so that it fits one push option.
    pub fn abridge(&mut self) {
        for text in [&mut self.summary, &mut self.detail, &mut self.last_words] {
            mask_in_place(text);
        }
        let lines = [
            &mut self.name,
            &mut self.key,
            &mut self.item,
            &mut self.summary,
        ];
        for line in lines.into_iter().chain(&mut self.commit) {
            *line = clip(line, MAX_LINE_CHARS).into_owned();
        }
        // Findings start with what matters, and a command's output ends with it.
        self.detail = match self.cause {
            Some(SkipCause::Finding(_)) => clip(&self.detail, MAX_OUTPUT_CHARS).into_owned(),
            _ => end_of(&self.detail).to_owned(),
        };
        self.last_words = end_of(&self.last_words).to_owned();
        if let Some(objection) = &mut self.objection {
            objection.failure = end_of(&objection.failure).to_owned();
            objection.tests.clear();
        }
    }

    /// Adds it to `total`. An agent that met an outage before it spent anything is not counted.
    pub fn add_to(&self, total: &mut UsageTotal) {
        let has_spent = self.usage.tokens.is_some_and(|tokens| tokens.total() > 0)
            || self.usage.cost_usd.is_some_and(|cost| cost > 0.0);
        if has_spent || self.result != AttemptResult::Outage {
            total.add(self.usage);
        }
        total.usage.add(self.judge_usage);
        total.usage.add(self.examiner_usage);
        total.examiner.add(self.examiner_usage);
    }
}

fn end_of(text: &str) -> &str {
    let first_kept = text.char_indices().nth_back(MAX_OUTPUT_CHARS - 1);
    &text[first_kept.map_or(0, |(start, _)| start)..]
}
