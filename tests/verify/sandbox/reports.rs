//! Finding and reading reports, and comparing those of real test runners.
//!
//! `reports/` has three reports from each runner, of one small project: `before` a change,
//! `after` it, and `without` its source. The change adds a function with a test in a new file, and
//! changes the parameters of another test. One test fails throughout, and one is skipped.

use std::fs;
use std::path::Path;

use claimhook_core::policy::SandboxChoice;
use claimhook_sandbox::{
    CommandRun, Ending, RenameHints, ReportFault, ReportPattern, TestId, TestReport, TestStatus,
    lost_tests, new_failures, proving_tests,
};

use super::support::{Fixture, write};
use crate::verify::project::made_up_token;

const PASSING: &str = r#"<testsuite name="s"><testcase name="a"/></testsuite>"#;

/// A failing run that writes `xml` as its report.
fn run_writing(xml: &str) -> CommandRun {
    let fixture = Fixture::new(SandboxChoice::None);
    let scratch = fixture.scratch();
    write(&scratch.tree().join("xml"), xml);
    fixture.run_for_report(&scratch, "test -s xml && cp xml r.xml; exit 1", "r.xml")
}

fn real_run(runner: &str, version: &str) -> CommandRun {
    let path =
        Path::new("../../tests/verify/sandbox/reports").join(format!("{runner}-{version}.xml"));
    match (runner, version) {
        // It writes no report if the tests do not build.
        ("nextest", "without") => run_writing(""),
        _ => run_writing(&fs::read_to_string(path).unwrap()),
    }
}

fn names(tests: &[TestId]) -> Vec<&str> {
    tests.iter().map(|test| test.name.as_str()).collect()
}

#[test]
fn the_reports_of_real_runners_are_read_and_compared() {
    for (runner, passed, skipped, new_test) in [
        ("pytest", 3, 1, "test_doubles"),
        ("nextest", 1, 0, "doubles"),
        ("go", 4, 1, "TestDoubles"),
        ("vitest", 3, 1, "doubles"),
        ("jest", 3, 1, "doubles"),
    ] {
        let before = real_run(runner, "before").report.unwrap();
        let after = real_run(runner, "after").report.unwrap();
        let count = |wanted| before.tests().filter(|test| test.1 == wanted).count();
        let counts = [TestStatus::Passed, TestStatus::Skipped, TestStatus::Failed].map(count);
        assert_eq!(counts, [passed, skipped, 1], "{runner}");
        assert_eq!(new_failures(&before, &after), []);

        let hints = RenameHints::default();
        assert_eq!(lost_tests(&before, &after, &hints), [], "{runner}");
        assert_eq!(names(&lost_tests(&after, &before, &hints)), [new_test]);

        let without = real_run(runner, "without");
        let proving = proving_tests(&real_run(runner, "after"), &without);
        if let Ok(report) = &without.report {
            assert_eq!(names(&proving), [new_test], "{runner}");
            assert!(!new_failures(&before, report).is_empty());
        } else {
            assert_eq!(names(&proving), ["tests::adds", new_test]);
        }
        assert_eq!(
            proving_tests(&real_run(runner, "after"), &real_run(runner, "before")),
            []
        );
    }
}

#[test]
fn nothing_passed_in_a_run_that_stopped_at_collection() {
    assert!(!real_run("pytest", "without").report.unwrap().any_passed());
    assert!(real_run("pytest", "after").report.unwrap().any_passed());
}

#[test]
fn a_failure_without_the_change_proves_and_a_skip_or_a_stop_does_not() {
    let with = run_writing(PASSING);
    let without = |fault| run_writing(&PASSING.replace("/>", &format!("><{fault}/></testcase>")));
    for (fault, count) in [("failure", 1), ("error", 1), ("skipped", 0)] {
        assert_eq!(proving_tests(&with, &without(fault)).len(), count);
    }
    let mut stopped = run_writing("");
    stopped.ending = Ending::TooManyProcesses;
    assert_eq!(proving_tests(&with, &stopped), []);
}

#[test]
fn a_report_that_was_there_before_does_not_count() {
    for fixture in Fixture::each_kind() {
        let scratch = fixture.scratch();
        write(&scratch.tree().join("out/a/old.xml"), PASSING);
        let run = fixture.run_for_report(&scratch, "true", "./out/**/*.xml");
        assert_eq!(run.report, Err(ReportFault::NotWritten));
    }
}

#[test]
fn the_files_of_a_glob_make_one_report() {
    let fixture = Fixture::new(SandboxChoice::None);
    let command = format!("for n in a b c/d; do mkdir -p $n; echo '{PASSING}' >$n/r.xml; done");
    let run = fixture.run_for_report(&fixture.scratch(), &command, "*/r.xml");
    let report = run.report.unwrap();
    let json = serde_json::to_string(&report).unwrap();
    assert_eq!(json, r#"{"s":{"a":"passed","a [#2]":"passed"}}"#);
    assert_eq!(serde_json::from_str::<TestReport>(&json).unwrap(), report);
}

#[test]
fn links_pipes_and_huge_files_are_not_read() {
    let fixture = Fixture::new(SandboxChoice::None);
    write(&fixture.path("outside/r.xml"), PASSING);
    let outside = fixture.path("outside").display().to_string();
    let report = |command: &str| {
        let run = fixture.run_for_report(&fixture.scratch(), command, "out/r.xml");
        run.report.unwrap_err()
    };
    let linked = report(&format!("ln -s {outside} out"));
    assert_eq!(linked, ReportFault::NotWritten);
    for (command, reason) in [
        (&*format!("ln -s {outside}/r.xml"), "not a regular file"),
        ("mkfifo", "not a regular file"),
        ("truncate -s 1G", "reports are limited to 64 MiB"),
    ] {
        let fault = report(&format!("mkdir out; {command} out/r.xml"));
        assert_eq!(
            fault,
            ReportFault::Unreadable(format!("out/r.xml: {reason}"))
        );
    }
    for pattern in ["/r.xml", "../r.xml", "", "[.xml"] {
        assert!(ReportPattern::new(pattern).is_err());
    }
}

#[test]
fn broken_xml_is_no_report() {
    let deep = "<testsuite>".repeat(100_000);
    let cut_short = r#"<testsuite><testcase name="a"/>"#;
    for xml in ["all passed", "<html/>", "<testsuite></a>", cut_short, &deep] {
        let report = run_writing(xml).report;
        assert!(matches!(report, Err(ReportFault::Unreadable(_))));
    }
    let saved = format!("\u{feff}<?xml version=\"1.0\"?>\r\n{PASSING}\r\n");
    assert!(run_writing(&saved).report.unwrap().any_passed());
}

/// The entries of the report `xml`, written by a command that exits with `status`. `$PWD` in it is
/// the directory of the run.
fn entries(xml: &str, status: u8) -> Vec<String> {
    let command = format!("cat >r.xml <<END\n<testsuites>{xml}</testsuites>\nEND\nexit {status}");
    let mut read = Fixture::each_kind().map(|fixture| {
        let run = fixture.run_for_report(&fixture.scratch(), &command, "r.xml");
        run.report.unwrap()
    });
    let report = read.next().unwrap();
    assert!(read.all(|other| other == report));
    report
        .tests()
        .map(|(test, status)| format!("{test} {status:?}"))
        .collect()
}

#[test]
fn the_tests_of_node_are_told_apart_by_their_suites_and_files() {
    let todo = "<skipped type='todo' message='true'/><failure/>";
    let node_20 = format!(
        "<testsuite name='jars'>
           <testcase name='is counted' classname='test'><failure/></testcase>
           <testsuite name='inner'><testcase name='deep' classname='test'/></testsuite>
         </testsuite>
         <testsuite name='lids'><testcase name='is counted' classname='test'/></testsuite>
         <testcase name='later' classname='test'>{todo}</testcase>
         <testcase name='$PWD/test/b.test.js' classname='test'><failure/></testcase>"
    );
    let expected = [
        "test::jars > inner > deep Passed",
        "test::jars > is counted Failed",
        "test::later Skipped",
        "test::lids > is counted Passed",
        "test/b.test.js NotLoaded",
    ];
    assert_eq!(entries(&node_20, 1), expected);

    let node_26 = "
        <testsuite name='jars'><testcase name='x' classname='jars' file='$PWD/a.js'/></testsuite>
        <testsuite name='jars'>
          <testcase name='x' classname='jars' file='$PWD/b.js'><failure/></testcase>
        </testsuite>
        <testcase name='top' classname='test' file='$PWD/a.js'/>
        <testcase name='c.js' classname='test' file='$PWD/c.js'><failure/></testcase>";
    let expected = [
        "a.js::top Passed",
        "c.js NotLoaded",
        "jars::a.js > jars > x Passed",
        "jars::b.js > jars > x Failed",
    ];
    assert_eq!(entries(node_26, 1), expected);
}

#[test]
fn a_failure_is_a_retry_only_if_that_explains_the_whole_run() {
    // A capital letter is a failing case, and `|` starts another suite of the same name.
    for (cases, status, failures) in [
        ("A a", 0, 0),
        ("A A b a", 0, 0),
        ("A B B a", 1, 2),
        ("A a", 1, 1),
        ("a A", 0, 1),
        ("A a B", 1, 2),
        ("A a B", 0, 2),
        ("A a B B", 0, 3),
        ("A | a", 0, 1),
    ] {
        let case = |word: &str| match word.to_lowercase() {
            name if name == "|" => "</testsuite><testsuite name='s'>".to_owned(),
            name if name == word => format!("<testcase classname='c' name='{name}'/>"),
            name => format!("<testcase classname='c' name='{name}'><failure/></testcase>"),
        };
        let xml: String = cases.split(' ').map(case).collect();
        let entries = entries(&format!("<testsuite name='s'>{xml}</testsuite>"), status);
        let failed = entries.iter().filter(|entry| entry.ends_with("Failed"));
        assert_eq!(failed.count(), failures, "{cases}, exit {status}");
    }
}

#[test]
fn a_secret_in_a_name_is_masked_before_the_name_is_cut() {
    let (token, start) = (made_up_token(), "long ".repeat(37));
    let xml =
        format!("<testsuite><testcase classname='{token}' name='{start}{token}'/></testsuite>");
    assert_eq!(
        entries(&xml, 0),
        [format!("[secret]::{start}[secret] Passed")]
    );
}
