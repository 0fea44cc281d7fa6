//! What a host shows of a checked pull request: a summary in Markdown, and each finding at its file.
//!
//! The request's author chose its text and its tests' output, so those stand only in code or are escaped.

use claimhook_core::error::Error;
use claimhook_core::finding::{Code, Finding, Verdict};
use claimhook_core::proof::ProofMark;
use claimhook_core::text::{clip, code_span, fenced, fingerprint, one_line};
use claimhook_gate::pull_request::RequestOutcome;
use serde_json::{Value, json};

/// How many findings of each kind a summary lists. GitHub drops one of more than 1 MiB.
const MAX_LISTED: usize = 30;

/// The verdict on a request, as a sentence.
pub fn request_verdict(outcome: &RequestOutcome) -> &'static str {
    match outcome.decision.verdict {
        Verdict::Rejected => "The request is rejected.",
        Verdict::Parked if outcome.lacks_test_run => {
            "The request's tests could not be run, and no approval waives that."
        }
        Verdict::Parked => "The request needs a maintainer's approval.",
        Verdict::Accepted if !outcome.waived.is_empty() => {
            "The request passes on a maintainer's approval."
        }
        Verdict::Accepted if outcome.marks.iter().any(|mark| mark.confirms()) => {
            "The request passes, and is confirmed."
        }
        Verdict::Accepted if outcome.marks.contains(&ProofMark::Tested) => {
            "The request passes, and is tested by its author."
        }
        Verdict::Accepted => "The request passes, and no test shows that it does what it says.",
    }
}

/// The summary of `outcome`, in Markdown.
pub fn request_summary(outcome: &RequestOutcome) -> String {
    let decision = &outcome.decision;
    let mut text = format!("## claimhook: {}\n", request_verdict(outcome));
    let mut section = |heading: &str, parts: Vec<String>| {
        if !parts.is_empty() {
            text += &format!("\n### {heading}\n\n{}\n", parts.join("\n"));
        }
    };
    let excuses = decision
        .excused
        .iter()
        .map(|it| format!("- {}", code_span(&it.to_string())));
    section(
        "Excused by the judge, on the request's own word",
        excuses.take(MAX_LISTED).collect(),
    );
    let objections = decision.objections.iter().map(|objection| {
        let mut part = format!("{}\n", code_span(&objection.reason));
        for (path, test) in &objection.files {
            part += &format!("\n{}\n\n{}", code_span(path), fenced(test));
        }
        part + &folded("Its failure", &objection.failure)
    });
    section("The examiner's test fails", objections.collect());
    section("Findings", listed(&decision.findings));
    section("Waived by the approval", listed(&outcome.waived));
    section("Advice from the judge", listed(&decision.advice));

    let meanings = [
        (
            ProofMark::Verified,
            "the tests pass on the merge with the base",
        ),
        (
            ProofMark::Tested,
            "a test of the author's fails without the change",
        ),
        (
            ProofMark::Judged,
            "the judge finds that the change does what the request says",
        ),
        (
            ProofMark::Examined,
            "the examiner tried the change, and found no test that it fails",
        ),
        (ProofMark::Approved, "a maintainer approved it"),
    ];
    let earned = meanings
        .iter()
        .filter(|(mark, _)| outcome.marks.contains(mark));
    section(
        "What is known",
        earned
            .map(|(mark, meaning)| format!("- `{mark}`: {meaning}"))
            .collect(),
    );
    let steps =
        (outcome.verify.iter()).flat_map(|it| [("Install", &it.setup), ("Tests", &it.command)]);
    let steps = steps
        .filter_map(|(name, command)| Some(format!("- {name}: {}", code_span(command.as_ref()?))));
    let flaky = decision
        .flaky
        .iter()
        .map(|test| format!("- Failed once, and then passed: {}", code_span(test)));
    let left_out = outcome.left_out.iter().map(|why| format!("- {why}"));
    section(
        "How it was checked",
        steps.chain(flaky).chain(left_out).collect(),
    );
    text
}

/// The summary for a request whose check ended with `error`.
pub fn summary_of_error(error: &Error) -> String {
    let fix = error.hint().map(|hint| format!("\nFix: {hint}"));
    let cause = fenced(&format!("{error}{}", fix.unwrap_or_default()));
    format!("## claimhook: The request could not be checked.\n\n{cause}")
}

fn listed(findings: &[Finding]) -> Vec<String> {
    let part = |finding: &Finding| {
        let place = finding
            .path
            .as_ref()
            .map(|path| format!(" in {}", code_span(path)));
        let mut part = format!("**{}**{}\n\n", finding.code, place.unwrap_or_default());
        part += &fenced(&format!("{}\nFix: {}", finding.headline(), finding.fix));
        let output = Vec::from_iter(finding.output_lines()).join("\n");
        if !output.is_empty() && finding.code != Code::Objection {
            part += &folded("Output", &output);
        }
        part
    };
    let mut parts = Vec::from_iter(findings.iter().take(MAX_LISTED).map(part));
    parts.extend(
        (findings.len() > MAX_LISTED).then(|| format!("And {} more.", findings.len() - MAX_LISTED)),
    );
    parts
}

fn folded(label: &str, output: &str) -> String {
    format!(
        "\n<details><summary>{label}</summary>\n\n{}\n</details>\n",
        fenced(&clip(output, 4000))
    )
}

/// One of GitHub's workflow commands for each finding of `outcome`, a line for each.
pub fn github_annotations(outcome: &RequestOutcome) -> String {
    let escaped = |text: &str| {
        Vec::from_iter(text.lines().map(|line| one_line(line).replace('%', "%25"))).join("%0A")
    };
    let annotation = |finding: &Finding| {
        let level = if finding.verdict() == Verdict::Rejected {
            "error"
        } else {
            "warning"
        };
        let file = finding.path.as_deref().map(|path| {
            format!(
                "file={},",
                escaped(path).replace(':', "%3A").replace(',', "%2C")
            )
        });
        let message = escaped(&format!(
            "{}\nFix: {}",
            clip(&finding.message, 3000),
            finding.fix
        ));
        format!(
            "::{level} {}title={}::{message}\n",
            file.unwrap_or_default(),
            finding.code
        )
    };
    outcome.decision.findings.iter().map(annotation).collect()
}

/// The findings of `outcome` as GitLab's report of code quality, in which each must name a file.
pub fn gitlab_report(outcome: &RequestOutcome) -> Value {
    let entry = |finding: &Finding| {
        let (code, path) = (
            finding.code.to_string(),
            finding.path.as_ref().unwrap_or(&outcome.some_path),
        );
        json!({
            "check_name": code,
            "description": format!("{code}: {} Fix: {}", finding.headline(), finding.fix),
            "fingerprint": fingerprint([&code, path, finding.headline()]),
            "severity": if finding.verdict() == Verdict::Rejected { "blocker" } else { "major" },
            "location": {"path": path, "lines": {"begin": 1}},
        })
    };
    outcome.decision.findings.iter().map(entry).collect()
}
