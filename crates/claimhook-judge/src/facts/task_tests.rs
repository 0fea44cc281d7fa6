use claimhook_core::change::Side;

use super::*;
use crate::task_text;

/// The facts of `item` about new files, each a path and its text.
fn read(item: &str, files: &[(&str, &str)]) -> TaskFacts {
    let mut facts = TaskFacts::new(&[item.to_owned()]);
    for &(path, text) in files {
        let diff = FileDiff {
            path: path.to_owned(),
            from: None,
            before: None,
            after: Some(Side::file(text)),
        };
        facts.read(&diff, &Excerpt::of(&diff), FileKind::of(path));
    }
    facts
}

fn against(facts: &TaskFacts) -> String {
    let against = facts.facts().into_iter().filter(|fact| fact.against_claim);
    against.map(|fact| fact.text).collect()
}

const CODE: (&str, &str) = ("pay.py", "def refund(card, cash): pass\n");
const TEST: (&str, &str) = ("test_pay.py", "assert refund()\n");
const DOCS: (&str, &str) = ("README.md", "Refunds\n");

#[test]
fn unfinished_work_is_contested() {
    for (item, files, expected) in [
        (
            "Retry refunds",
            &[TEST, DOCS][..],
            "Only tests and documentation changed",
        ),
        ("Retry refunds, and test it", &[TEST], "Only tests changed"),
        (
            "Retry refunds, and add a test for it",
            &[CODE],
            "No tests changed.",
        ),
        (
            "Add refunds and describe them in the README",
            &[CODE],
            "No documentation changed.",
        ),
        (
            "Add refunds, with a changelog entry",
            &[CODE],
            "No changelog changed.",
        ),
        (
            "Log `refund` and `Ledger.void`",
            &[CODE],
            "mentions `Ledger.void`,",
        ),
        (
            "Add refunds to pay.py and api/routes.py",
            &[CODE],
            "mentions `api/routes.py`,",
        ),
        (
            "Refund by card, voucher and cash",
            &[CODE],
            "lists `voucher`,",
        ),
    ] {
        let found = against(&read(item, files));
        assert!(found.contains(expected), "{item}: {found}");
    }
}

#[test]
fn finished_work_is_not() {
    let inline_test = ("pay.rs", "#[test]\nfn refunds() { assert!(refund()); }\n");
    for (item, files) in [
        ("Retry refunds, and test it", &[CODE, TEST][..]),
        ("Retry refunds, and test it", &[inline_test]),
        ("Cover refunds", &[TEST]),
        ("환불 테스트를 추가", &[TEST]),
        ("Explain refunds", &[DOCS]),
        (
            &task_text("Refunds", &["Documentation".to_owned()]),
            &[DOCS],
        ),
        ("Add refunds, see docs/plan.md", &[CODE]),
        ("Support Node.js refunds like `Charge`", &[CODE]),
        ("`shop refund --all` must not crash", &[CODE]),
        ("Refund by card, check the sum and stop", &[CODE]),
        ("Make refunds fast, small and clear", &[CODE]),
    ] {
        assert_eq!(against(&read(item, files)), "", "{item}");
    }
}

#[test]
fn an_item_s_own_check_outweighs_its_wording_and_a_test_does_not() {
    let mut facts = read("Add `void_payment`", &[CODE]);
    facts.note_proof(ProofMark::Tested);
    assert!(against(&facts).contains("void_payment"));
    facts.note_proof(ProofMark::Checked);
    assert_eq!(against(&facts), "");
    assert_eq!(facts.facts().len(), 2);
}
