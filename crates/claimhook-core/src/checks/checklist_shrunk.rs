//! `CHECKLIST_SHRUNK`: an edit or a merge takes away some of what the checklist asks for, or a merge
//! ticks an item that no parent ticked. That can raise the percentage without work, so a person
//! decides.

use crate::checklist::{ChecklistEdit, Item, MergeFault, MergeFaultKind};
use crate::finding::{Code, Finding};
use crate::text::counted;

/// How many faults of one kind get a finding of their own.
const MAX_NAMED: usize = 10;

const LOST_FIX: &str = "Restore the item word for word, with its sub-bullets, under the same \
                        heading and parent, and change only its box: [x] when it is done, [!] if \
                        it cannot be done. Put notes in an <!-- HTML comment -->.";
const REMOVED_FIX: &str = "Put it back. A finished item may move under another heading, \
                           such as \"Finished\", but it stays in the list.";
const MANUAL_FIX: &str = "Set its box back, and go on to another item.";
const SPLIT_FIX: &str = "Take the new sub-items out, and go on to another item.";
const ANNOTATION_FIX: &str = "Put the manual, check, after, together and no-test comments back as \
                              they were, on the same items and headings.";

/// The findings for the checklist at `path`: of each kind, one for each of the first faults and one
/// for all the rest.
pub fn check(edit: &ChecklistEdit, path: &str) -> Vec<Finding> {
    let lost = "removed, reworded, hidden, or put under another heading or parent";
    let removed = "removed or hidden, so the list has fewer items";
    let manual = "ticked, which only a person may do";
    let split = "given sub-items, which cannot stand in for work that was given up";
    let mut findings = Vec::new();
    for (items, noun, fate, fix) in [
        (&edit.lost, "unfinished item", lost, LOST_FIX),
        (&edit.removed_done, "finished item", removed, REMOVED_FIX),
        (&edit.manual_ticks, "manual item", manual, MANUAL_FIX),
        (&edit.split_while_skipped, "skipped item", split, SPLIT_FIX),
    ] {
        let one = |item: &Item| format!("The {noun} {} was {fate}.", item.label());
        let rest = |count| {
            let verb = if count == 1 { "was" } else { "were" };
            format!("{} {verb} {fate}.", counted(count, &format!("more {noun}")))
        };
        findings.extend(abridged(items, one, rest, fix, path));
    }
    let changes = &edit.annotation_changes;
    let rest = |count| format!("And {} to annotations.", counted(count, "more change"));
    findings.extend(abridged(changes, String::clone, rest, ANNOTATION_FIX, path));
    findings
}

/// A finding worded by `one` for each of the first `faults`, and one by `rest` for the others.
fn abridged<T>(
    faults: &[T],
    one: impl Fn(&T) -> String,
    rest: impl Fn(usize) -> String,
    fix: &str,
    path: &str,
) -> Vec<Finding> {
    let (named, others) = faults.split_at(faults.len().min(MAX_NAMED));
    let fix = format!("{fix} If the change is meant, leave it for a person to approve.");
    named
        .iter()
        .map(one)
        .chain((!others.is_empty()).then(|| rest(others.len())))
        .map(|message| Finding::new(Code::ChecklistShrunk, message, &fix).at(path))
        .collect()
}

const MERGE_FIX: &str = "Rebase on the accepted branch in place of merging, or mend the list in the \
                   merge commit and claim that change.";

/// The findings for the `faults` of a merge of the checklist at `path`.
pub fn check_merge(faults: &[MergeFault], path: &str) -> Vec<Finding> {
    let more = |count| counted(count, "more item");
    let rest = |count| format!("A merge changes {} as neither side did.", more(count));
    abridged(faults, merge_message, rest, MERGE_FIX, path)
}

fn merge_message(fault: &MergeFault) -> String {
    let item = fault.item.label();
    match fault.kind {
        MergeFaultKind::Lost => format!("A merge hides or loses {item}, which no side removed."),
        MergeFaultKind::Ticked => format!("A merge counts {item} as done, which no side did."),
        MergeFaultKind::TickedWithoutAnnotation => format!(
            "A merge brings a tick of {item} that was made without its manual or check annotation."
        ),
        MergeFaultKind::Reannotated => {
            format!("A merge changes the annotations of {item} as neither side did.")
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_missing_item_is_named() {
        let findings = check(
            &ChecklistEdit::between(b"- [x] Plan\n- [!] Build\n- [ ] Ship\n", b"- [ ] Ship\n"),
            "TODO.md",
        );
        let [unfinished, finished] = &findings[..] else {
            panic!("{findings:?}")
        };
        assert_eq!(
            (unfinished.code, unfinished.path.as_deref()),
            (Code::ChecklistShrunk, Some("TODO.md"))
        );
        for (finding, start) in [
            (
                unfinished,
                "The unfinished item \"Build\" (line 2) was removed",
            ),
            (finished, "The finished item \"Plan\" (line 1) was removed"),
        ] {
            assert!(finding.message.starts_with(start), "{finding:?}");
        }
    }

    #[test]
    fn a_deleted_list_gives_few_findings() {
        let findings = check(
            &ChecklistEdit::between("- [ ] Step\n".repeat(500).as_bytes(), b""),
            "TODO.md",
        );
        assert_eq!(findings.len(), 11);
        assert!(
            findings[10]
                .message
                .starts_with("490 more unfinished items were removed")
        );
    }
}
