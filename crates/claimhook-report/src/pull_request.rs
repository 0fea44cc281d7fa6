//! The text of a pull request for published work: each item with its proof, and what is unfinished.

use claimhook_client::hosted::Publication;
use claimhook_core::checklist::Item;
use claimhook_core::error::Result;
use claimhook_core::policy::Policy;
use claimhook_core::proof::ProofMark;
use claimhook_core::secrets::mask;
use claimhook_core::text::{clip, code_span, counted};
use claimhook_git::Repo;

use crate::branch::proof::ProofCounts;
use crate::branch::{BranchState, ItemStatus, ProgressBucket};

/// How many items a section lists. GitHub takes 65,536 characters for a description.
const MAX_LISTED: usize = 150;

/// Where a longer title is cut off.
const MAX_TITLE_CHARS: usize = 100;

/// Where an agent's or the judge's longer reason is cut off.
const MAX_REASON_CHARS: usize = 200;

/// The description of `publication`, in Markdown. `repo` is the clone that published it.
pub fn pull_request_text(repo: &Repo, publication: &Publication) -> Result<String> {
    let policy = Policy {
        checklist: publication.checklist.clone(),
        ..Policy::default()
    };
    let state = BranchState::read(repo, &policy, publication.gate_tip)?;
    let statuses = Vec::from_iter(publication.items.iter().map(|it| status_of(&state, it)));
    let marks: Vec<&[ProofMark]> = (statuses.iter())
        .map(|status| status.map_or(&[ProofMark::Unchecked][..], |it| &it.proof))
        .collect();
    let (proof, progress) = (ProofCounts::of(marks.iter().copied()), state.progress());
    let mut text = format!(
        "This completes {}: {}. Of the whole list, {} are done, {} skipped, {} parked and {} pending.\n",
        counted(marks.len(), "item"),
        proof.describe(),
        progress.done,
        progress.skipped,
        progress.parked,
        progress.pending,
    );

    let done = publication.items.iter().zip(marks);
    let done = done.map(|(item, marks)| line(&item.title, marks.iter()));
    text += &section("Done", done.collect());
    let mut excused = Vec::new();
    for (item, status) in publication.items.iter().zip(statuses) {
        for excuse in status.iter().flat_map(|it| &it.excused) {
            let note = clip(&excuse.to_string(), MAX_REASON_CHARS).into_owned();
            excused.push(line(&item.title, [note].iter()));
        }
    }
    text += &section("Excused by the judge, since the item calls for it", excused);
    let lines_of = |bucket: ProgressBucket, notes: &dyn Fn(&ItemStatus) -> Vec<String>| {
        let items = state.items().filter(|(_, status)| status.bucket == bucket);
        items
            .map(|(item, status)| line(&item.title, notes(status).iter()))
            .collect()
    };
    let cause = |status: &ItemStatus| {
        let reason = (status.reason.iter()).map(|it| clip(it, MAX_REASON_CHARS).into_owned());
        let cause = status.cause.iter().map(ToString::to_string);
        cause.chain(reason).collect()
    };
    text += &section(
        "Skipped, and not done",
        lines_of(ProgressBucket::Skipped, &cause),
    );
    let findings = |status: &ItemStatus| {
        let newest = status.entries.last().map(|&at| &state.queue[at].decision);
        let codes = newest.into_iter().flat_map(|decision| decision.codes());
        codes.map(|code| code.to_string()).collect()
    };
    text += &section(
        "Parked for review, and not done",
        lines_of(ProgressBucket::Parked, &findings),
    );
    Ok(text)
}

/// How the published `item` is done at the gate. The host may have moved it to another heading.
fn status_of<'s>(state: &'s BranchState, item: &Item) -> Option<&'s ItemStatus> {
    let is_done = |(_, status): &(&Item, &ItemStatus)| status.bucket == ProgressBucket::Done;
    let done = || state.items().filter(is_done);
    let only_namesake = || {
        let mut namesakes = done().filter(|(own, _)| own.title == item.title);
        namesakes.next().filter(|_| namesakes.next().is_none())
    };
    let same_key = done().find(|(own, _)| own.key == item.key);
    Some(same_key.or_else(only_namesake)?.1)
}

fn section(heading: &str, mut lines: Vec<String>) -> String {
    if lines.is_empty() {
        return String::new();
    }
    if lines.len() > MAX_LISTED {
        let omitted = lines.split_off(MAX_LISTED).len();
        lines.push(format!("- and {omitted} more"));
    }
    format!("\n## {heading}\n\n{}\n", lines.join("\n"))
}

fn line(title: &str, notes: impl Iterator<Item = impl ToString>) -> String {
    let title = code_span(&clip(&mask(title), MAX_TITLE_CHARS));
    let notes: Vec<String> = notes
        .map(|note| code_span(&mask(&note.to_string())))
        .collect();
    format!("- {title}: {}", notes.join(", "))
}
