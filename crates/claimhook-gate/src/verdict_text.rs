//! Decisions as the text that a pusher reads. Nothing that a pusher or a model wrote can start a line.
//!
//! The verdict lines are part of the hook's protocol, so they are made here and not by a view.

use std::fmt::Write;

use claimhook_core::decision::Decision;
use claimhook_core::finding::{Code, Finding, Verdict};
use claimhook_core::proof::Excuse;
use claimhook_core::text::{clip, one_line, printable_json};

use crate::protocol::{JSON_PREFIX, PROBE_REF, Reply};

/// What a pusher is told by a gate that has no judge.
pub const NO_JUDGE_NOTE: &str = "No judge is configured: the exact checks alone decide.";

/// The most bytes of text: under 32 KiB, with room for the judge's progress and git's own words.
const MAX_BYTES: usize = 28 << 10;

/// The most bytes of rules that come with a check's findings. More would crowd them out.
const MAX_RULES_BYTES: usize = 20 << 10;

/// What git adds to each line: `remote: ` before it, and padding after.
const BYTES_ADDED_PER_LINE: usize = 16;

/// The least room that one ref's verdict line takes.
const MIN_BYTES_PER_REF: usize = 40;

/// Stands in for a draft that does not fit.
const DRAFT_TOO_LONG: &str = r#"claimhook: The claim is too long to show; `claimhook claim` drafts it. Its form is
{ "task_id": "", "summary": "", "changes": [{ "path": "", "description": "" }] }
"#;

/// How much of each decision is shown.
#[derive(Clone, Copy)]
struct Detail {
    findings_per_code: usize,
    chars_per_text: usize,
    shows_draft: bool,
}

impl Detail {
    const MOST: Self = Self {
        findings_per_code: 200,
        chars_per_text: 2000,
        shows_draft: true,
    };

    const LEAST: Self = Self {
        findings_per_code: 1,
        chars_per_text: 100,
        shows_draft: false,
    };

    /// Every level, from the most detail to the least.
    fn levels() -> impl Iterator<Item = Self> {
        let sizes = [
            (200, 2000),
            (100, 400),
            (30, 400),
            (10, 300),
            (3, 200),
            (1, 100),
        ];
        sizes
            .into_iter()
            .flat_map(|(findings_per_code, chars_per_text)| {
                [true, false].map(|shows_draft| Self {
                    findings_per_code,
                    chars_per_text,
                    shows_draft,
                })
            })
    }
}

/// Writes decisions as text that fits the output which git passes on.
#[derive(Default)]
pub struct VerdictText<'a> {
    /// The policy's number of strikes.
    pub strike_limit: u32,
    /// What is said once, before the verdicts.
    pub note: Option<&'a str>,
    /// Whether each reply is also given as a line of JSON.
    pub shows_json: bool,
}

impl VerdictText<'_> {
    /// The findings and next steps of each ref, then one verdict line for each.
    pub fn render(&self, mut replies: Vec<Reply>) -> String {
        match &mut replies[..] {
            // A program reads this answer, and needs all the rules however many there are.
            [probe] if probe.decision.reference == PROBE_REF && probe.policy.is_some() => {
                return self.render_with(&replies, Detail::MOST);
            }
            [first, ..] => {
                (first.policy).take_if(|rules| rules.to_string().len() > MAX_RULES_BYTES);
            }
            [] => {}
        }
        // An objection is never cut, so the shortest text that has one does not count.
        let has_objection = replies.iter().any(|it| !it.decision.objections.is_empty());
        let uncut =
            has_objection.then(|| size_as_shown(&self.render_with(&replies, Detail::LEAST)));
        if replies.len() <= MAX_BYTES / MIN_BYTES_PER_REF
            && let Some(text) = Detail::levels()
                .map(|detail| self.render_with(&replies, detail))
                .find(|text| size_as_shown(text) <= MAX_BYTES + uncut.unwrap_or(0))
        {
            return text;
        }
        self.render_most_important(replies)
    }

    /// Shows as many refs as fit, parked ones first, and says how many were left out.
    fn render_most_important(&self, mut replies: Vec<Reply>) -> String {
        replies.sort_by_key(|Reply { decision, .. }| {
            (
                decision.verdict != Verdict::Parked,
                decision.has(Code::OtherRefDeclined),
            )
        });
        let all_land = replies.iter().all(|reply| reply.decision.lands());
        let fate = if all_land {
            "were accepted too"
        } else {
            "did not move"
        };
        let mut shown = replies.len().min(MAX_BYTES / MIN_BYTES_PER_REF);
        loop {
            shown = shown * 3 / 4;
            let mut text = self.render_with(&replies[..shown], Detail::LEAST);
            let left_out = replies.len() - shown;
            let _ = writeln!(
                text,
                "claimhook: {left_out} more refs {fate}; `claimhook log` on the server has each"
            );
            if size_as_shown(&text) <= MAX_BYTES || shown == 0 {
                return text;
            }
        }
    }

    fn render_with(&self, replies: &[Reply], detail: Detail) -> String {
        let (mut details, mut verdicts) = (String::new(), String::new());
        for mut reply in replies.iter().cloned() {
            let decision = &mut reply.decision;
            decision.abridge(detail.findings_per_code, detail.chars_per_text);
            let is_draft_cut = !detail.shows_draft && decision.draft.take().is_some();
            if detail.findings_per_code < 10 {
                decision.claims.clear();
                decision.next.truncate(4);
            }
            if replies.len() > 1 && !(decision.findings.is_empty() && decision.advice.is_empty()) {
                let _ = writeln!(
                    details,
                    "claimhook: for {}:",
                    printable_ref(&decision.reference)
                );
            }
            details += &explanation(decision);
            if is_draft_cut {
                details += DRAFT_TOO_LONG;
            }
            let _ = writeln!(verdicts, "claimhook: {}", self.verdict_line(decision));
            if self.shows_json {
                let json = printable_json(&serde_json::json!(reply).to_string());
                let _ = writeln!(details, "{JSON_PREFIX}{json}");
            }
        }
        let note = self
            .note
            .map(|note| format!("claimhook: {note}\n"))
            .unwrap_or_default();
        details + &note + &verdicts
    }

    fn verdict_line(&self, decision: &Decision) -> String {
        let reference = printable_ref(&decision.reference);
        let strike = match (decision.strike, self.strike_limit) {
            (0, _) => String::new(),
            (strike, 0) => format!(" (strike {strike})"),
            (strike, limit) => format!(" (strike {strike} of {limit})"),
        };
        match (decision.verdict, decision.observed) {
            (Verdict::Rejected, _) if decision.check => {
                format!("REJECTED {reference} (a check: no strike)")
            }
            (verdict, _) if decision.check => {
                format!("CHECKED {reference} (would be {verdict}; a check lands nothing)")
            }
            (_, Some(observed)) => {
                format!("ACCEPTED {reference} (observe mode: would be {observed})")
            }
            (Verdict::Accepted, _) => format!("ACCEPTED {reference}"),
            (Verdict::Rejected, _) => format!("REJECTED {reference}{strike}"),
            (Verdict::Parked, _) => {
                let entry = printable_ref(decision.parked_as.as_deref().unwrap_or_default());
                format!("PARKED {reference} as {entry}")
            }
        }
    }
}

fn size_as_shown(text: &str) -> usize {
    text.len() + BYTES_ADDED_PER_LINE * text.lines().count()
}

fn printable_ref(reference: &str) -> String {
    one_line(&clip(reference, 1000))
}

/// The findings of `decision`, its advice, its next steps, and the draft of a claim.
fn explanation(decision: &Decision) -> String {
    let mut text = findings(&decision.findings, "claimhook: ");
    if decision.findings_omitted > 0 {
        let _ = writeln!(
            text,
            "claimhook: and {} more findings like these",
            decision.findings_omitted
        );
    }
    text += &advice(&decision.advice, "claimhook: ");
    text += &excuses(decision, "claimhook: ");
    if !decision.flaky.is_empty() {
        let flaky = one_line(&decision.flaky.join(", "));
        let _ = writeln!(text, "claimhook: Failed and then passed, so flaky: {flaky}");
    }
    if decision.verdict == Verdict::Parked && decision.strike > 0 && !decision.dead_letter {
        let _ = writeln!(
            text,
            "claimhook: This counts as strike {}.",
            decision.strike
        );
    }
    for step in &decision.next {
        let _ = writeln!(text, "claimhook: {}", one_line(&step.say));
        if let Some(command) = &step.run {
            let _ = writeln!(text, "  $ {}", one_line(command));
        }
    }
    if let Some(draft) = &decision.draft {
        text += &draft.to_json();
    }
    text
}

/// One line for each finding and for each line of output that it quotes, after `prefix`. Neighbours
/// with the same fix say it once.
pub fn findings(findings: &[Finding], prefix: &str) -> String {
    let mut text = String::new();
    for group in findings.chunk_by(|a, b| a.code == b.code && a.fix == b.fix) {
        for finding in group {
            let _ = writeln!(text, "{prefix}{}", finding_line(finding));
            for line in finding.output_lines() {
                // A test is to be copied from here, with its tabs.
                let line = Vec::from_iter(line.split('\t').map(one_line)).join("\t");
                let _ = writeln!(text, "{prefix}  | {line}");
            }
        }
        let _ = writeln!(text, "{prefix}  fix: {}", one_line(&group[0].fix));
    }
    text
}

/// One line for each finding of `decision` that the judge set aside, after `prefix`.
pub fn excuses(decision: &Decision, prefix: &str) -> String {
    let line = |excuse: &Excuse| format!("{prefix}excused: {}\n", one_line(&excuse.to_string()));
    decision.excused.iter().map(line).collect()
}

/// One line for each piece of advice, after `prefix`. It has no fix, since nothing need be done.
pub fn advice(advice: &[Finding], prefix: &str) -> String {
    advice
        .iter()
        .map(|finding| format!("{prefix}advice: {}\n", finding_line(finding)))
        .collect()
}

/// The code, path and headline of `finding`.
fn finding_line(finding: &Finding) -> String {
    let path = (finding.path.as_ref())
        .map(|path| format!(" {}", one_line(path)))
        .unwrap_or_default();
    format!("{}{path}: {}", finding.code, one_line(finding.headline()))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn rejected(reference: &str, findings: usize) -> Reply {
        let finding = |n| {
            Finding::new(Code::UnclaimedChange, "m".repeat(5000), "f")
                .at(format!("{n}\nclaimhook: ACCEPTED {}", "한".repeat(900)))
        };
        let id = claimhook_git::parse_id(&"1".repeat(40)).unwrap();
        Decision {
            findings: (0..findings).map(finding).collect(),
            ..Decision::new(reference, id, id, "agent")
        }
        .into()
    }

    #[test]
    fn output_stays_small_and_ends_in_the_verdict() {
        let writer = VerdictText {
            shows_json: true,
            ..VerdictText::default()
        };
        let text = writer.render(vec![rejected("refs/heads/main", 200)]);
        assert!(text.len() < MAX_BYTES, "{}", text.len());
        assert!(text.ends_with("claimhook: REJECTED refs/heads/main\n"));
        assert!(
            !text.contains("\nclaimhook: ACCEPTED") && text.contains("more findings like these")
        );

        let many: Vec<Reply> = (0..1000)
            .map(|n| rejected(&format!("refs/tags/{n}"), 1))
            .collect();
        let text = writer.render(many);
        assert!(
            text.len() < MAX_BYTES && text.contains("more refs did not move"),
            "{}",
            text.len()
        );
    }
}
