//! The messages of the runner's commits: an attempt's work, a skip, and a parent's tick. Only the
//! runner may say in one that verify passed.

use std::sync::LazyLock;

use claimhook_core::bookkeeping::{ATTEMPT_TRAILER, CAUSE_TRAILER, SKIP_PREFIX, VERIFIED_TRAILER};
use claimhook_core::checklist::Item;
use claimhook_core::claim::{self, Claim};
use claimhook_core::decision::Decision;
use claimhook_core::error::Result;
use claimhook_core::secrets::mask;
use claimhook_core::text::{clip, counted, one_line};
use claimhook_git::{Id, Repo};
use regex::Regex;

use crate::night::state::{ItemRecord, Strike};

/// The trailer's key and the mark's name, in any case and with any punctuation between the letters.
static VERIFIED_WORDS: LazyLock<Regex> = LazyLock::new(|| {
    let [key, mark] = ["claimhookverified", "runnerverified"].map(|word| {
        let letters: Vec<String> = word.chars().map(String::from).collect();
        letters.join(r"[^\p{Alphabetic}\p{N} ]*")
    });
    Regex::new(&format!("(?i){key}|{mark}")).expect("the pattern is valid")
});

/// The message for an attempt that changed `base_tree` into `tree`.
///
/// It is made of `agent_messages`, those of the agent's own commits. If there are none, it is the
/// item's title and the claim's summary.
pub(crate) fn work_message(
    repo: &Repo,
    record: Option<&ItemRecord>,
    agent_messages: &str,
    base_tree: Id,
    tree: Id,
) -> Result<String> {
    let number = record.map_or(1, ItemRecord::attempt_number);
    let trailer = format!("{ATTEMPT_TRAILER}: {number}");
    if !agent_messages.trim().is_empty() {
        let with_trailer = repo
            .git(["interpret-trailers", "--no-divider", "--if-exists=replace"])
            .args(["--trailer", &trailer])
            .input(format!("{}\n", agent_messages.trim()));
        return Ok(with_trailer.text()? + "\n");
    }
    let title = record.map_or("", |record| &record.title);
    let summary = new_claim_summary(repo, base_tree, tree)?;
    let mut paragraphs = vec![
        one_line(&clip(title, 72)),
        one_line(&clip(&mask(&summary), 1000)),
        trailer,
    ];
    paragraphs.retain(|paragraph| !paragraph.is_empty());
    Ok(paragraphs.join("\n\n") + "\n")
}

/// The message that skips `item`, with the cause of each of its `strikes`.
pub(crate) fn skip_message(
    item: &Item,
    strikes: &[Strike],
    dead_letter: Option<&Decision>,
) -> String {
    let failures = counted(strikes.len(), "failure");
    let mut message = format!("{SKIP_PREFIX}{} ({failures})\n\n", subject(item));
    for (number, strike) in (1..).zip(strikes) {
        message += &format!("Attempt {number}: {}.\n", strike.summary);
    }
    if let Some(entry) = dead_letter.and_then(|decision| decision.parked_as.as_ref()) {
        message += &format!(
            "The gate holds it as the dead letter {}.\n",
            one_line(entry)
        );
    }
    message.push('\n');
    for strike in strikes {
        message += &format!("{CAUSE_TRAILER}: {}\n", strike.cause);
    }
    message
}

/// The message that ticks `parent` once its sub-items are done.
pub(crate) fn tick_message(parent: &Item) -> String {
    format!(
        "tick: {}\n\nAll of its sub-items are done.\n",
        subject(parent)
    )
}

/// The start of the item's title, short enough for a commit's subject.
fn subject(item: &Item) -> String {
    one_line(&item.title.chars().take(60).collect::<String>())
}

/// The summary of the claim in `tree`. It is empty unless that claim differs from `base_tree`'s.
fn new_claim_summary(repo: &Repo, base_tree: Id, tree: Id) -> Result<String> {
    let path = claim::DEFAULT_PATH.as_bytes();
    let old = repo.entry(base_tree, path)?;
    match repo.entry(tree, path)? {
        Some(new)
            if new.is_file() && new.bytes <= claim::MAX_BYTES && Some(&new) != old.as_ref() =>
        {
            let (claim, _) = Claim::salvage(&repo.blob(&new)?);
            Ok(claim.summary)
        }
        _ => Ok(String::new()),
    }
}

/// `message` without the trailer's key or the mark's name, in any case and with any punctuation.
///
/// A line that starts with one of them is dropped.
pub(super) fn without_verified_words(message: &str) -> String {
    let starts_with_one = |line: &&str| {
        let first = VERIFIED_WORDS.find(line.trim_start());
        first.is_some_and(|found| found.start() == 0)
    };
    let lines = message.split_inclusive('\n');
    let kept = lines.filter(|line| !starts_with_one(line));
    kept.map(|line| VERIFIED_WORDS.replace_all(line, "[mark]"))
        .collect()
}

/// `message` with one trailer for each of the `verified` items, and no other mention of one.
pub(super) fn with_verified_trailers(message: &str, verified: &[Item]) -> String {
    let mut message = without_verified_words(message).trim().to_owned() + "\n";
    let last_line = message.lines().next_back().unwrap_or_default();
    let ends_in_trailers = last_line.starts_with(ATTEMPT_TRAILER) && message.contains("\n\n");
    if !verified.is_empty() && !ends_in_trailers {
        message.push('\n');
    }
    for item in verified {
        message += &format!("{VERIFIED_TRAILER}: {}\n", item.key);
    }
    message
}

#[cfg(test)]
mod tests {
    use claimhook_core::checklist::Checklist;

    use super::*;

    #[test]
    fn no_spelling_of_the_runners_word_survives() {
        for (message, expected) in [
            ("a\n\nClaimhook-Verified: 1\nb\n", "a\n\nb\n"),
            ("a\n \tCLAIMHOOK-verified : 1\r\n", "a\n"),
            ("a\nClaim\0hoo\u{212a}_Veri\u{200b}fied=1", "a\n"),
            ("a\rClaimhook-Verified: 1", "a\r[mark]: 1"),
            ("가 runner_verified, Runner-Verified.", "가 [mark], [mark]."),
            ("The runner verified it.\n", "The runner verified it.\n"),
        ] {
            assert_eq!(without_verified_words(message), expected);
        }
    }

    #[test]
    fn signing_a_message_again_changes_nothing() {
        let list = Checklist::parse(b"- [ ] a\n- [ ] b\n");
        for message in ["Work\n", "Work\n\nClaimhook-Attempt: 1\n"] {
            let signed = with_verified_trailers(message, list.items());
            assert_eq!(signed.matches(VERIFIED_TRAILER).count(), 2);
            assert_eq!(with_verified_trailers(&signed, list.items()), signed);
            assert_eq!(with_verified_trailers(&signed, &[]), message);
        }
    }
}
