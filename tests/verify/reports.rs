//! What a JUnit report tells of the tests before and after a change.

use super::project::{
    BREAKAGE, ITS_TEST, REPORT, REPORTING, TICK, WORK, made_up_token, marks_of_push, project, push,
};
use crate::workdir::GONE;
use crate::world::World;

#[test]
fn on_a_failing_base_only_new_failures_count() {
    let w = project(REPORTING, REPORT);
    w.land(&[
        ("tests/test_old.sh", "false\n"),
        ("tests/test_easy.sh", "true\n"),
    ]);
    w.work.claim("T1", &[BREAKAGE]);
    w.expect("REJECTED", &["failing anew: tests::test_a.sh"])
        .lacks("test_old");
    w.work.start_over();
    w.work.claim("T1", &[WORK, ITS_TEST, TICK]);
    assert_eq!(marks_of_push(&w), ["tested"]);
}

#[test]
fn a_test_that_no_longer_runs_parks_and_one_that_moved_does_not() {
    let w = project(REPORTING, REPORT);
    w.land(&[("tests/test_easy.sh", "true\n")]);
    w.work
        .claim("T1", &[BREAKAGE, ("off", "tests/test_a.sh\n")]);
    w.expect(
        "PARKED",
        &["TESTS_WEAKENED", "tests::test_a.sh", "strike 1"],
    );
    w.work.start_over();
    let test = w.work.read("tests/test_a.sh");
    w.work.claim(
        "T2",
        &[
            ("tests/test_a.sh", GONE),
            ("tests/unit/test_first.sh", &test),
        ],
    );
    w.expect("ACCEPTED", &[]);
}

#[test]
fn a_test_that_is_renamed_or_given_parameters_is_not_lost() {
    // Each line `# case NAME` stands for a case that ran.
    let command = r#"sed -n 's|^# case \(.*\)|<testcase name="\1"/>|p' tests/test_sum.py |
        { echo '<testsuite name="sum">'; cat; echo '</testsuite>'; } >report.xml"#;
    let file = |name: &str, cases: &[&str]| {
        let cases: String = cases
            .iter()
            .map(|case| format!("# case {name}{case}\n"))
            .collect();
        format!("{cases}def {name}():\n    assert add(1, 1) == 2\n")
    };
    let w = project(command, REPORT);
    w.land(&[("tests/test_sum.py", &file("test_adds", &[""]))]);
    for text in [
        file("test_total", &[""]),
        file("test_total", &["[1]", "[2]"]),
        file("test_total", &["[3]"]),
    ] {
        w.work.claim("T1", &[("tests/test_sum.py", &text)]);
        w.expect("ACCEPTED", &[]);
    }
}

#[test]
fn a_run_in_which_no_test_passed_proves_nothing() {
    for command in [
        "echo '<testsuite/>' >report.xml",
        "echo '<testsuite><testcase name=\"all\"><error/></testcase></testsuite>' >report.xml; false",
        "echo no report",
    ] {
        let w = project(command, REPORT);
        w.work.claim("T1", &[WORK, TICK]);
        w.expect("PARKED", &["VERIFY_UNAVAILABLE"])
            .lacks("strike 1");
    }
}

#[test]
fn a_committed_report_does_not_stand_in_for_a_run() {
    let w = project(&format!("test ! -e quit || exit 0; {REPORTING}"), REPORT);
    let report = "<testsuite><testcase classname='tests' name='test_a.sh'/></testsuite>";
    w.work
        .claim("T1", &[BREAKAGE, ("quit", "1\n"), ("report.xml", report)]);
    w.expect("REJECTED", &["VERIFY_FAILED", "wrote no report"]);
}

#[test]
fn a_flaky_failure_on_a_failing_base_does_not_excuse_a_real_one() {
    let w = project(&format!("export root; {REPORTING}"), REPORT);
    let fails_once = "! grep -q 'b = 2' src/b.py || ! mkdir $root/once && test ! -e broken\n";
    w.land(&[
        ("tests/test_old.sh", "false\n"),
        ("tests/test_shaky.sh", fails_once),
    ]);
    w.work.claim("T1", &[WORK]);
    w.expect("ACCEPTED", &["flaky", "test_shaky.sh"]);
    w.work.claim("T2", &[("broken", "1\n")]);
    w.expect("REJECTED", &["failing anew: tests::test_shaky.sh"]);
}

/// A project whose command reports the cases in the file `cases`, and exits with 0.
fn project_reporting(cases: &str) -> World {
    let w = project(
        r#"echo "<testsuite>$(cat cases)</testsuite>" >report.xml"#,
        REPORT,
    );
    w.land(&[("cases", cases)]);
    w
}

#[test]
fn a_pass_on_the_runner_s_retry_is_flaky_and_a_failing_namesake_is_no_retry() {
    let passes = "<testcase classname='shop' name='TestJars'/>";
    let fails_then_passes = passes.replace("/>", "><failure/></testcase>") + passes;
    let w = project_reporting(passes);
    w.work.claim("T1", &[("cases", &fails_then_passes), TICK]);
    let decision = push(&w, "ACCEPTED", &["verified"]).decision();
    assert_eq!(decision["flaky"], serde_json::json!(["shop::TestJars"]));

    let w = project_reporting(&passes.repeat(2));
    w.work.claim("T1", &[("cases", &fails_then_passes)]);
    w.expect("REJECTED", &["VERIFY_FAILED", "reported failing tests"]);
}

#[test]
fn a_secret_in_the_output_or_the_report_is_neither_shown_nor_stored() {
    let w = project(
        r#"test -e leak || { echo '<testsuite><testcase name="a"/></testsuite>' >report.xml; exit; }
        t=$(cat $root/token); printf '%290s %s\n' key $t
        printf '<testsuite><testcase name="%180s %s"><failure/></testcase></testsuite>' \
          "$(seq -s_ 62)" $t >report.xml; false"#,
        REPORT,
    );
    let token = made_up_token();
    w.top().write(&[("token", &token)]);
    w.work.claim("T1", &[("leak", "1\n")]);
    push(&w, "REJECTED", &["VERIFY_FAILED", "key [se"]).lacks(&token[..5]);
    w.server.sh(&format!("! grep -rq {} .", &token[..8]));
}
