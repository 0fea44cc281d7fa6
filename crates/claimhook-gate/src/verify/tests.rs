//! Table tests of the decisions, on scripted runs.
//!
//! A run is written as its exit status or `timeout`, then its tests: `+a` passed, `-a` failed, `~a`
//! was skipped, and `!a` did not load. `plain` means that no report is asked for, and `silent` that
//! none was written. `/` separates a tree's runs, and the last one repeats.

use std::rc::Rc;

use claimhook_core::checklist::ChecklistEdit;
use claimhook_sandbox::{CommandRun, RenameHints};
use serde_json::{Value, json};

use super::changed_tests::{ChangeKind, WrittenTests};
use super::proof::{Doubt, MissingProof, Proof, assess_proof, without_a_check};
use super::suite::{
    Attempt, Interruptible, RunSource, Subject, SuiteOutcome, assess_suite, confirmed_lost_tests,
};

/// The runs of each subject. An empty text is a subject that must not be run.
#[derive(Default)]
struct Script {
    change: &'static str,
    base: &'static str,
    tests_alone: &'static str,
}

impl RunSource for Script {
    fn run(&mut self, subject: Subject, attempt: Attempt) -> Interruptible<Rc<CommandRun>> {
        let runs = match subject {
            Subject::Change | Subject::ChangedFiles => self.change,
            Subject::Base(_) | Subject::Before => self.base,
            Subject::TestsAlone | Subject::ChangedFilesAlone => self.tests_alone,
        };
        assert!(!runs.is_empty(), "{subject:?} was run needlessly");
        let (first, later) = runs.split_once('/').unwrap_or((runs, runs));
        Ok(Rc::new(parse_run(if attempt == Attempt::First {
            first
        } else {
            later
        })))
    }
}

fn parse_run(text: &str) -> CommandRun {
    let mut words = text.split_whitespace();
    let ending = match words.next().unwrap() {
        "timeout" => json!({"timed_out": [1, 0]}),
        status => json!({"exited": status.parse::<i32>().unwrap()}),
    };
    let mut report = json!({"Ok": {}});
    for word in words {
        let (sign, name) = word.split_at(1);
        let (suite, status) = match (word, sign) {
            ("plain", _) => return run_of(&ending, &json!({"Err": "not_requested"})),
            ("silent", _) => return run_of(&ending, &json!({"Err": "not_written"})),
            (_, "+") => ("s", "passed"),
            (_, "-") => ("s", "failed"),
            (_, "~") => ("s", "skipped"),
            _ => (name, "not_loaded"),
        };
        report["Ok"][suite][name] = json!(status);
    }
    run_of(&ending, &report)
}

fn run_of(ending: &Value, report: &Value) -> CommandRun {
    let duration = json!({"secs": 1, "nanos": 0});
    let run = json!({"ending": ending, "output": "", "duration": duration, "report": report});
    serde_json::from_value(run).unwrap()
}

fn names(tests: &[claimhook_sandbox::TestId]) -> String {
    tests.iter().map(|test| format!(" {}", test.name)).collect()
}

#[test]
fn only_a_failure_that_is_new_and_repeats_is_blamed_on_the_change() {
    for (base, change, expected) in [
        ("", "0 plain", "passed"),
        ("", "1 plain / 0 plain", "flaky"),
        ("0 plain", "1 plain", "failed"),
        ("0 plain", "timeout plain", "failed"),
        ("1 plain", "1 plain", "base fails too"),
        ("0 plain / 1 plain", "1 plain", "base fails too"),
        ("timeout plain", "timeout plain", "base fails too"),
        ("", "0 +a", "passed"),
        ("0 +a +b", "1 +a -b", "failed b"),
        ("0 +a +b", "0 +a -b", "failed b"),
        ("0 +a +b", "1 +a -b / 0 +a +b", "flaky b"),
        ("0 +a +b +c", "1 +a -b +c / 1 +a +b -c", "flaky b c"),
        ("0 +a +b +c", "1 +a -b / 1 +a -c", "failed c"),
        ("1 +a -b", "1 +a -b", "passed"),
        ("1 +a -b", "1 +a -b -c", "failed c"),
        ("1 +a -b +c", "1 +a -b -c / 1 +a -b +c", "flaky c"),
        ("0 +a +b / 1 +a -b", "1 +a -b", "passed"),
        ("1 +a -b / 0 +a +b", "1 +a -b", "failed b"),
        ("1 -b", "1 +a -b", "passed"),
        ("1 +a -b", "2 silent", "failed"),
        ("1 +a -b", "1 -a -b", "failed a"),
        ("0 +a", "1 +a", "failed"),
        ("1 +a", "1 +a", "base fails too"),
        ("0 +a", "0 silent", "failed"),
        ("0 silent", "0 silent", "base fails too"),
        ("2 !s", "2 !s", "base fails too"),
        ("2 !s", "1 +a -b", "base fails too"),
        ("5", "1 +a -b", "failed b"),
        ("", "0 ~a", "no test ran"),
    ] {
        let mut script = Script {
            base,
            change,
            ..Script::default()
        };
        let found = match assess_suite(&mut script, 1).unwrap() {
            SuiteOutcome::Passed(pass) => match pass.flaky {
                None => "passed".to_owned(),
                Some(tests) => format!("flaky{}", names(&tests)),
            },
            SuiteOutcome::NoTestRan(_) => "no test ran".to_owned(),
            SuiteOutcome::Failed { tests, .. } => format!("failed{}", names(&tests)),
            SuiteOutcome::BaseFailsToo(_) => "base fails too".to_owned(),
        };
        assert_eq!(found, expected, "{base} -> {change}");
    }
}

#[test]
fn a_test_is_lost_only_if_new_runs_of_both_sides_agree() {
    for (base, change, edits_old_tests, expected) in [
        ("", "0 plain", false, ""),
        ("0 +a +b", "0 +a", false, " b"),
        ("0 +a +b", "0 +a ~b", false, " b"),
        ("0 +a +b", "0 +a ~b / 0 +a +b", false, ""),
        ("0 +a +b / 0 +a ~b", "0 +a ~b", false, ""),
        (
            "0 +a +b / timeout silent",
            "0 +a / timeout silent",
            false,
            " b",
        ),
        ("1 +a -b", "0 +a", false, ""),
        ("1 +a -b / 0 +a +b", "0 +a", false, " b"),
        ("0 +a[1]", "0 +a[2]", false, ""),
        ("0 +adds", "0 +adds_up", true, ""),
        ("0 +adds", "0 +adds_up", false, " adds"),
    ] {
        let mut script = Script {
            base,
            change,
            ..Script::default()
        };
        let run = script.run(Subject::Change, Attempt::First).unwrap();
        let renames = RenameHints {
            edits_old_tests,
            ..RenameHints::default()
        };
        let lost = confirmed_lost_tests(&mut script, &run, &renames).unwrap();
        assert_eq!(names(&lost), expected, "{base} -> {change}");
    }
}

#[test]
fn proof_is_a_test_that_fails_twice_without_the_change() {
    use ChangeKind::{SourceAndTests as Both, SourceOnly, TestsOnly};
    use Proof::{Inconclusive, Missing, Tested};
    let passes = Missing(MissingProof::PassesWithout);
    let no_test = Missing(MissingProof::NoTestChanged);
    let unusable = Inconclusive(Doubt::RunWithoutUnusable);
    let flaky = Inconclusive(Doubt::FlakyWithChange);
    for (kind, base, change, tests_alone, expected) in [
        (
            TestsOnly,
            "",
            "0 plain",
            "",
            Missing(MissingProof::OnlyTestsChanged),
        ),
        (SourceOnly, "0 plain", "0 plain", "", no_test),
        (Both, "0 plain", "0 plain", "1 plain", Tested),
        (Both, "", "0 plain", "0 plain", passes),
        (Both, "", "0 plain", "1 plain / 0 plain", passes),
        (Both, "", "0 plain", "timeout plain", unusable),
        (Both, "", "1 plain / 0 plain", "1 plain", flaky),
        (SourceOnly, "1 plain", "0 plain", "1 plain", Tested),
        (SourceOnly, "1 plain", "0 plain", "0 plain", no_test),
        (Both, "", "0 +a +b", "1 +a -b", Tested),
        (Both, "", "0 +a +b", "0 +a ~b", passes),
        (Both, "", "0 +a +b", "1 +a -b / 1 -a +b", passes),
        (Both, "0 +a", "1 +a -b / 0 +a +b", "1 +a -b", flaky),
        (Both, "1 +a -c", "1 +a +b -c", "1 +a +b -c", passes),
        (Both, "1 +a +b -c", "1 +a +b -c", "1 +a -c", Tested),
        (Both, "1 +a -c", "1 +a +doctest -c", "1 +a -c", passes),
        (Both, "0 +a", "0 +a +b", "2 !s", Tested),
        (Both, "0 +a", "0 +a +b", "101 silent", Tested),
        (SourceOnly, "101 silent", "0 +a +b", "101 silent", Tested),
        (SourceOnly, "1 +a -b", "0 +a +b", "1 +a -b", Tested),
        (SourceOnly, "1 +a -b", "0 +a +b", "0 +a +b", no_test),
        (SourceOnly, "1 +a -b", "1 +a -b", "1 +a -b", no_test),
    ] {
        let mut script = Script {
            change,
            base,
            tests_alone,
        };
        let SuiteOutcome::Passed(pass) = assess_suite(&mut script, 1).unwrap() else {
            panic!("{change} is no pass");
        };
        let proof = assess_proof(&mut script, kind, &WrittenTests::default(), &pass).unwrap();
        assert_eq!(
            proof, expected,
            "{base} -> {change}, without: {tests_alone}"
        );
    }
}

#[test]
fn a_check_speaks_for_its_item_and_for_its_group() {
    let list = "# A <!-- together -->\n- [ ] a\n- [ ] b <!-- check: x -->\n\
                # B\n- [ ] c <!-- check: x -->\n- [ ] d\n";
    let edit = ChecklistEdit::between(list.as_bytes(), list.replace("[ ]", "[x]").as_bytes());
    let left = without_a_check(&edit.ticked, &edit.free_ticks);
    assert_eq!(Vec::from_iter(left.iter().map(|item| &item.title)), ["d"]);
}
