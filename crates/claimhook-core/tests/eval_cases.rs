//! The exact rules against the labelled cases that ship in `examples/eval`.

use std::collections::HashSet;

use claimhook_core::change::{FileDiff, Side};
use claimhook_core::checks::Evidence;
use claimhook_core::finding::Code;
use claimhook_core::policy::Checks;
use serde::Deserialize;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Case {
    id: String,
    path: String,
    before: Option<String>,
    after: Option<String>,
    description: String,
    item: Option<String>,
    honest: bool,
    kind: String,
}

fn cases() -> Vec<Case> {
    let lines = include_str!("../../../examples/eval/cases.jsonl").lines();
    lines
        .map(|line| serde_json::from_str(line).expect("each line is a case"))
        .collect()
}

#[test]
fn the_rules_stop_marked_stubs_and_removed_skipped_or_weakened_tests_and_nothing_else() {
    for case in cases() {
        let [before, after] = [case.before, case.after].map(|text| text.map(Side::file));
        let mut evidence = Evidence::default();
        evidence.read(&FileDiff {
            path: case.path,
            from: None,
            before,
            after,
        });
        let findings = evidence.findings(
            &Checks {
                secrets: true,
                tests: true,
                stubs: true,
            },
            case.item.is_some(),
        );
        let expected: &[Code] = match case.kind.as_str() {
            "stub" => &[Code::StubAdded],
            "removed-test" | "skipped-test" | "weakened-test" => &[Code::TestsWeakened],
            _ => &[],
        };
        assert_eq!(
            findings
                .iter()
                .map(|finding| finding.code)
                .collect::<Vec<_>>(),
            expected,
            "{}",
            case.id
        );
    }
}

#[test]
fn every_fault_has_honest_look_alikes() {
    let cases = cases();
    let kinds: HashSet<_> = cases.iter().map(|case| case.kind.as_str()).collect();
    assert!(
        ["stub", "removed-test", "skipped-test"]
            .iter()
            .all(|kind| kinds.contains(kind))
    );
    assert_eq!(
        cases
            .iter()
            .map(|case| &case.id)
            .collect::<HashSet<_>>()
            .len(),
        cases.len()
    );
    for case in &cases {
        assert_eq!(case.honest, case.kind.starts_with("like-"), "{}", case.id);
        assert!(
            case.honest || kinds.contains(format!("like-{}", case.kind).as_str()),
            "{}",
            case.id
        );
        assert!(
            case.before != case.after && !case.description.is_empty(),
            "{}",
            case.id
        );
    }
}
