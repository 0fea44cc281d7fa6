//! Comparing reports that are written out by hand.

use claimhook_sandbox::{RenameHints, TestId, TestReport, TestStatus, lost_tests, new_failures};

/// Reads `suite|name; ...`. A leading `!` marks a failure, and a leading `-` a skip.
fn report(tests: &str) -> TestReport {
    let test = |text: &str| {
        let status = match text.chars().next()? {
            '!' => TestStatus::Failed,
            '-' => TestStatus::Skipped,
            _ => TestStatus::Passed,
        };
        let (suite, name) = text.trim_start_matches(['!', '-']).split_once('|')?;
        let (suite, name) = (suite.to_owned(), name.to_owned());
        Some((TestId { suite, name }, status))
    };
    tests.split("; ").filter_map(test).collect()
}

fn lost(before: &str, after: &str, hints: &RenameHints) -> String {
    let lost = lost_tests(&report(before), &report(after), hints);
    Vec::from_iter(lost.into_iter().map(|test| test.name)).join("; ")
}

/// The hints of a change that edits a test file, and shows no rename.
fn edited() -> RenameHints {
    RenameHints {
        edits_old_tests: true,
        ..RenameHints::default()
    }
}

#[test]
fn a_test_that_still_runs_in_some_form_is_not_lost() {
    for (before, after) in [
        ("a|test_x", "!a|test_x"),
        ("!a|test_x; -a|test_y", ""),
        ("a|test_x", "b.Class|test_x"),
        ("a|old::tests::x", "a|new::tests::x"),
        ("a|cart > adds", "b|basket > adds"),
        ("a|test_x[1]; a|test_x[2]", "b|test_x[a-[3]]"),
        ("a|test_x", "a|test_x[1]; -a|test_x[2]"),
        ("a|TestX/one", "a|TestX/two"),
        ("a|x::case_1_a", "a|x::case_1_b"),
        ("a|x(int)[1]", "a|x(long)[1]"),
        ("a|x[1]; a|x[2]", "a|x[1]"),
        ("a|[1] apple; a|[2] big pear", "a|[1] plum"),
        (
            "a|repetition 1 of 2; a|repetition 2 of 2",
            "a|repetition 1 of 1",
        ),
        ("a|isRipe(); a|[1] red", "a|[1] red; a|[1] apple"),
        (
            "a|testX with data set \"big pear\"",
            "a|testX with data set #0",
        ),
        ("a|adds 1 and 2", "a|adds 3 and -4.5"),
        ("a|test_total_price", "a|testTotalPriceWithTax"),
    ] {
        assert_eq!(lost(before, after, &edited()), "", "{before}");
    }
}

#[test]
fn a_test_that_is_gone_or_skipped_is_lost() {
    for (before, after, expected) in [
        ("a|x", "-a|x", "x"),
        ("a|x", "-b|x", "x"),
        ("a|x; b|x", "b|x", "x"),
        ("a|x; b|x", "c|x", "x"),
        ("a|x[1]; a|x[2]", "a|x[1]; -a|x[2]", "x[2]"),
        ("a|x[1]", "-a|x[2]", "x[1]"),
        (
            "a|[1] apple; a|[2] pear",
            "a|[1] apple; -a|[2] pear",
            "[2] pear",
        ),
        ("a|[1] apple; b|x", "b|x", "[1] apple"),
        ("a|isRipe(); a|[1] red", "a|[1] red", "isRipe()"),
        (
            "a|testX with data set #0",
            "a|testY with data set #0",
            "testX with data set #0",
        ),
        ("a|checks/a.sh", "a|checks/b.sh", "checks/a.sh"),
        ("a|parses_ipv4", "a|parses_ipv6", "parses_ipv4"),
        ("a|test_1", "a|test_2", "test_1"),
        ("a|[api] gets; a|[api] puts", "a|[api] puts", "[api] gets"),
        ("a|total; a|total_tax", "a|total_tax", "total"),
        ("a|total", "b|total_tax", "total"),
    ] {
        assert_eq!(lost(before, after, &edited()), expected);
    }
}

#[test]
fn what_the_caller_knows_decides_a_rename() {
    let mut hints = RenameHints::default();
    hints.renamed.insert("total".into(), "sum".into());
    assert_eq!(lost("a|total", "b|sum[1]", &hints), "");
    assert_eq!(lost("a|total", "-b|sum", &hints), "total");
    hints.renamed.insert("zero".into(), "sum".into());
    assert_eq!(lost("a|total; a|zero", "a|sum[1]; a|sum[2]", &hints), "");
    assert_eq!(lost("a|total; a|zero", "a|sum[1]", &hints), "zero");
    assert_eq!(lost("a|parse", "a|parse_all", &hints), "parse");
}

#[test]
fn only_failures_that_the_base_lacks_are_new() {
    for (before, after, expected) in [
        ("!a|x", "!a|x", 0),
        ("!a|x", "!b|x", 0),
        ("!a|x; b|x", "!c|x; d|x", 0),
        ("!a|x", "a|jars > x; !a|lids > x", 1),
        ("a|x", "!a|x", 1),
        ("-a|x", "!a|x", 1),
        ("!a|x", "!a|x; !b|x", 1),
        ("!a|x; b|x", "!b|x", 1),
        ("!a|x[1]; a|x[2]", "!a|x[1]; !a|x[2]", 1),
        ("!a|x; a|x", "a|x; !a|x", 0),
        ("!a|x; a|x", "!a|x; !a|x", 1),
    ] {
        let failures = new_failures(&report(before), &report(after));
        assert_eq!(failures.len(), expected, "{before} to {after}");
    }
}
