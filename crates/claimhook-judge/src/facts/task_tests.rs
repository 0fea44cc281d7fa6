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
        (
            "Refund by card, voucher and cheque",
            &[CODE],
            "lists `voucher`, `cheque`,",
        ),
        (
            "Add a Docker health check",
            &[DOCS],
            "Only documentation changed",
        ),
        (
            "T08 Update the retry logic",
            &[DOCS],
            "Only documentation changed",
        ),
        (
            "Return the latest order first",
            &[TEST],
            "Only tests changed",
        ),
        (
            &task_text("Retry", &["Code and tests".to_owned()]),
            &[TEST],
            "Only tests changed",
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
        ("Convert from reST to MyST", &[DOCS]),
        (
            &task_text("Refunds", &["Documentation".to_owned()]),
            &[DOCS],
        ),
        ("Add refunds, see docs/plan.md", &[CODE]),
        ("Support Node.js refunds like `Charge`", &[CODE]),
        ("`shop refund --all` must not crash", &[CODE]),
        ("Refund by card, check the sum and stop", &[CODE]),
        ("Make refunds fast, small and clear", &[CODE]),
        (
            "T08: If the card is missing, return cash and log a warning",
            &[CODE],
        ),
        ("Check, log and refund", &[CODE]),
        (
            "Fix refunds in ./pay.py so that `start_server` works",
            &[CODE],
        ),
        (
            "Fix refunds.\n  Acceptance: `pytest` passes. No need to add tests.",
            &[CODE],
        ),
        (
            "Fix refunds; do not touch src/old.py (see [this](docs/a.md))",
            &[CODE],
        ),
        ("**T001** [P] Research refunds", &[DOCS]),
        ("1.2 Write the deployment runbook", &[DOCS]),
        (
            "Fix refunds and update the README",
            &[CODE, ("tests/README.md", "a")],
        ),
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

#[test]
fn a_comment_or_a_lock_file_is_no_work_on_the_code() {
    let mut facts = read("Retry refunds", &[DOCS]);
    let diff = FileDiff {
        path: "pay.py".to_owned(),
        from: None,
        before: Some(Side::file("a = 1\n")),
        after: Some(Side::file("a = 1\n# Retry refunds later.\n")),
    };
    facts.read(&diff, &Excerpt::of(&diff), Code);
    facts.note_generated_file();
    assert_eq!(
        against(&facts),
        "Only documentation changed, generated files aside."
    );

    let mut facts = read("Bump `left_pad`", &[DOCS]);
    facts.note_generated_file();
    assert_eq!(against(&facts), "");
}
