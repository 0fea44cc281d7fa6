//! A failed attempt as it is remembered: its cause, and what the next attempt is told of it.

use claimhook_core::bookkeeping::SkipCause;
use claimhook_core::decision::Decision;
use claimhook_core::finding::Code;
use claimhook_core::text::{clip, one_line};
use claimhook_gate::verdict_text;
use serde::{Deserialize, Serialize};

use crate::events::code_list;

/// How many characters of a failure's output the next prompt holds.
pub(crate) const MAX_DETAIL_CHARS: usize = 6000;

/// One failed attempt at an item.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Strike {
    /// The kind of failure.
    pub cause: SkipCause,
    /// What went wrong, in one sentence, for the terminal and the skip commit.
    pub summary: String,
    /// Output or advice for the next prompt. It never goes into the branch's history.
    pub detail: String,
}

impl Strike {
    /// A strike with these parts.
    pub fn new(cause: SkipCause, summary: impl Into<String>, detail: impl Into<String>) -> Self {
        Self {
            cause,
            summary: summary.into(),
            detail: detail.into(),
        }
    }

    /// The strike for a push that the gate rejected, or made a dead letter.
    pub fn for_rejection(decision: &Decision) -> Self {
        let findings = &decision.findings;
        let first_strike = findings.iter().find(|finding| finding.strikes());
        let main = first_strike.or(findings.first());
        let message = main
            .map(|finding| {
                // A message may continue a sentence that starts with the path.
                let path = finding
                    .path
                    .as_ref()
                    .map(|path| format!("{}: ", clip(path, 100)));
                let headline = clip(finding.headline().trim_end_matches('.'), 200);
                one_line(&(path.unwrap_or_default() + &headline))
            })
            .unwrap_or_default();
        Self::new(
            SkipCause::Finding(main.map_or(Code::Unknown, |finding| finding.code)),
            format!(
                "the gate rejected it with {}: {message}",
                code_list(decision)
            ),
            findings_for_agent(decision),
        )
    }
}

/// The findings of `decision`, shortened for a prompt, with the gate's draft of a claim.
fn findings_for_agent(decision: &Decision) -> String {
    let mut brief = decision.clone();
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
