//! Reads aider's report of what a request spent, which is plain text with rounded counts.

use std::sync::LazyLock;

use claimhook_core::usage::{Tokens, Usage};
use regex::Regex;

/// The report. With prompt caching, its two sentences are two lines.
static REPORT: LazyLock<Regex> = LazyLock::new(|| {
    let tokens = r"Tokens: (?<sent>[\d.]+k?) sent,.* (?<received>[\d.]+k?) received\.";
    let cost = r"Cost: \$(?<cost>[\d.]+)( message|$)";
    Regex::new(&format!("^({tokens} ?)?({cost})?")).expect("the pattern is valid")
});

/// What `line` says was spent, if it is such a report.
pub(super) fn usage_in(line: &str) -> Option<Usage> {
    if !line.starts_with("Tokens: ") && !line.starts_with("Cost: $") {
        return None;
    }
    let found = REPORT.captures(line).filter(|found| !found[0].is_empty())?;
    let count = |name: &str| {
        let text = found.name(name)?.as_str();
        let (digits, unit) = text.strip_suffix('k').map_or((text, 1.0), |k| (k, 1000.0));
        Some((digits.parse::<f64>().ok()? * unit).round() as u64)
    };
    let tokens = count("sent").zip(count("received"));
    Some(Usage::new(
        tokens.map(|(sent, received)| Tokens::new(sent, 0, received)),
        found.name("cost").and_then(|it| it.as_str().parse().ok()),
    ))
}
