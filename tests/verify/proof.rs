//! The marks that a tick earns, and what `require_proof` makes of their lack.

use super::project::{
    BREAKAGE, ITS_TEST, LIST, PLAIN, REPORT, REPORTING, TICK, WORK, claim_with_reason,
    marks_of_push, project,
};
use crate::workdir::GONE;
use crate::world::World;

const REQUIRE_PROOF: &str = "require_proof = true";
const COMMENT: (&str, &str) = ("src/b.py", "b = 1 # soon 2\n");
const IDLE_TEST: (&str, &str) = ("tests/test_b.sh", "test -d src\n");

/// The project with a report and without one.
fn both_projects(more: &str) -> [World; 2] {
    [
        project(PLAIN, more),
        project(REPORTING, &format!("{REPORT}\n{more}")),
    ]
}

#[test]
fn only_a_test_that_needs_the_change_earns_tested() {
    for w in both_projects("") {
        w.work.claim("T1", &[COMMENT, IDLE_TEST, TICK]);
        assert_eq!(marks_of_push(&w), ["verified"]);
        w.land(&[(LIST, "- [ ] Set b\n")]);
        w.work.claim("T2", &[WORK, ITS_TEST, TICK]);
        assert_eq!(marks_of_push(&w), ["verified tested"]);
    }
}

#[test]
fn making_a_failing_test_pass_earns_tested_and_deleting_it_does_not() {
    for w in both_projects(REQUIRE_PROOF) {
        w.land(&[ITS_TEST]);
        w.work.claim("T1", &[COMMENT, (ITS_TEST.0, GONE), TICK]);
        w.expect("REJECTED", &["UNPROVEN"]);
        w.work.start_over();
        w.work.claim("T1", &[WORK, TICK]);
        assert_eq!(marks_of_push(&w), ["verified tested"]);
    }
}

#[test]
fn breaking_nothing_is_not_proof() {
    let reads_the_tick = ("tests/test_b.sh", "grep -qF '[x]' CHECKLIST.md\n");
    let w = project(PLAIN, REQUIRE_PROOF);
    let policy = format!("strikes = 0\n{}", w.server.read("claimhook.toml"));
    w.server.write(&[("claimhook.toml", &policy)]);
    for (files, cause) in [
        (&[COMMENT, TICK][..], "adds or changes no test"),
        (&[IDLE_TEST, TICK], "nothing but tests"),
        (&[COMMENT, IDLE_TEST, TICK], "no test fails"),
        (&[COMMENT, reads_the_tick, TICK], "no test fails"),
    ] {
        w.work.claim("T1", files);
        w.expect("REJECTED", &["UNPROVEN", cause, "no_test", "(strike"]);
        w.work.start_over();
    }
    w.work.claim("T2", &[COMMENT]);
    w.expect("ACCEPTED", &[]);
}

#[test]
fn a_first_harness_is_not_the_change_that_a_test_needs() {
    let w = project("sh ci.sh", REQUIRE_PROOF);
    w.work
        .claim("T1", &[("ci.sh", PLAIN), COMMENT, IDLE_TEST, TICK]);
    w.expect("REJECTED", &["UNPROVEN"]);
    w.work.start_over();
    w.work
        .claim("T1", &[("ci.sh", PLAIN), WORK, ITS_TEST, TICK]);
    assert_eq!(marks_of_push(&w), ["verified tested"]);
}

#[test]
fn a_file_may_take_the_place_of_a_directory() {
    let w = project(PLAIN, REQUIRE_PROOF);
    w.land(&[("one/old", "1\n"), ("two", "1\n")]);
    w.work.sh("git rm -q one/old two");
    let test = (
        "tests/test_b.sh",
        "test -f one || ! test -f one/old || ! test -f two\n",
    );
    let paths = ["one/old", "one", "two", "two/new", test.0];
    w.work.claim_listing(
        "T1",
        &paths,
        &[("one", "2\n"), ("two/new", "3\n"), test, TICK],
    );
    assert_eq!(marks_of_push(&w), ["verified tested"]);
}

#[test]
fn a_reason_for_no_test_leaves_it_to_a_person() {
    let w = project(PLAIN, REQUIRE_PROOF);
    let commit = claim_with_reason(&w, "no_test", &[("README.md", "b is 2.\n"), TICK]);
    w.expect("PARKED", &["UNPROVEN", "That is how it is."])
        .lacks("strike 1");
    w.server.tool(&["review", "approve", &commit]).ok();
    assert_eq!(w.file(LIST), TICK.1);
}

#[test]
fn rust_tests_are_told_from_the_code_in_their_file() {
    let rustc = std::path::Path::new(env!("CARGO")).with_file_name("rustc");
    let command = format!("{} --test lib.rs -o suite && ./suite", rustc.display());
    let file = |value: u8, assertion: &str| {
        let tests = format!("#[cfg(test)]\nmod tests {{\n#[test]\nfn b() {{ {assertion}; }}\n}}");
        format!("pub fn b() -> u8 {{ {value} }}\n{tests}\n")
    };
    let w = project(&command, REQUIRE_PROOF);
    w.land(&[("lib.rs", "pub fn b() -> u8 { 1 }\n")]);
    w.work.claim(
        "T1",
        &[("lib.rs", &file(2, "assert!(super::b() > 0)")), TICK],
    );
    w.expect("REJECTED", &["UNPROVEN", "no test fails"]);
    w.work.start_over();
    w.work.claim(
        "T1",
        &[("lib.rs", &file(2, "assert_eq!(super::b(), 2)")), TICK],
    );
    assert_eq!(marks_of_push(&w), ["verified tested"]);
}

/// Lands `list`, and returns it with every box ticked.
fn land_list(w: &World, list: &str) -> String {
    w.land(&[(LIST, list)]);
    list.replace("[ ]", "[x]")
}

#[test]
fn an_item_s_check_must_pass_and_is_proof() {
    let w = project(PLAIN, REQUIRE_PROOF);
    let done = land_list(&w, "- [ ] Set b <!-- check: grep -q 'b = 2' src/b.py -->\n");
    w.work.claim("T1", &[COMMENT, (LIST, &done)]);
    w.expect(
        "REJECTED",
        &["VERIFY_FAILED", "the check of \"Set b\"", "(strike 1"],
    );
    w.work.claim("T1", &[WORK]);
    assert_eq!(marks_of_push(&w), ["verified checked"]);
}

#[test]
fn a_check_that_passed_before_lets_the_item_land_and_earns_nothing() {
    let fails_once_on_the_base = "grep -q 'b = 2' src/b.py || ! mkdir ../../once";
    for check in [
        "test -z \"$(no-such-formatter -l .)\"",
        fails_once_on_the_base,
    ] {
        let w = project(PLAIN, REQUIRE_PROOF);
        let done = land_list(&w, &format!("- [ ] Format <!-- check: {check} -->\n"));
        w.work.claim("T1", &[WORK, (LIST, &done)]);
        assert_eq!(marks_of_push(&w), ["verified"]);
    }
}

#[test]
fn a_check_that_the_push_itself_writes_is_not_the_one_that_runs() {
    let w = project(PLAIN, "");
    land_list(&w, "- [ ] Set b <!-- check: false -->\n");
    w.work.claim(
        "T1",
        &[COMMENT, (LIST, "- [x] Set b <!-- check: true -->\n")],
    );
    w.expect("REJECTED", &["VERIFY_FAILED", "CHECKLIST_SHRUNK"]);
}

#[test]
fn a_parent_s_check_holds_although_its_tick_is_free() {
    let w = project(PLAIN, "");
    let done = land_list(
        &w,
        "- [ ] Release <!-- check: test -e notes -->\n  - [x] Build\n",
    );
    w.work.commit(&[(LIST, &done)]);
    w.expect("REJECTED", &["VERIFY_FAILED", "(strike 1"]);
    w.work.start_over();
    w.land(&[("notes", "1\n")]);
    w.work.commit(&[(LIST, &done)]);
    assert!(marks_of_push(&w).is_empty());
}

#[test]
fn no_change_lands_only_on_the_item_s_own_check() {
    let w = project(PLAIN, REQUIRE_PROOF);
    for (list, verdict, code) in [
        ("- [ ] Lint\n", "PARKED", "NO_CHANGE_CLAIMED"),
        (
            "# A <!-- together -->\n- [ ] Fmt <!-- check: true -->\n- [ ] Work\n",
            "PARKED",
            "NO_CHANGE_CLAIMED",
        ),
        (
            "- [ ] Lint <!-- check: false -->\n",
            "REJECTED",
            "VERIFY_FAILED",
        ),
    ] {
        claim_with_reason(&w, "no_change", &[(LIST, &land_list(&w, list))]);
        w.expect(verdict, &[code]).lacks("UNPROVEN");
        w.work.start_over();
    }
    let done = land_list(&w, "- [ ] Lint <!-- check: true -->\n");
    claim_with_reason(&w, "no_change", &[(LIST, &done)]);
    assert!(marks_of_push(&w).is_empty());
}

#[test]
fn a_test_that_must_fail_first_lands_together_with_its_code() {
    let w = project(PLAIN, REQUIRE_PROOF);
    let done = land_list(&w, "## B <!-- together -->\n\n- [ ] Test b\n- [ ] Set b\n");
    w.work.claim("T1", &[BREAKAGE, ITS_TEST, (LIST, &done)]);
    w.expect("REJECTED", &["VERIFY_FAILED"])
        .lacks("TOO_MANY_TICKS");
    w.work.start_over();
    w.work.claim("T1", &[WORK, ITS_TEST, (LIST, &done)]);
    assert_eq!(marks_of_push(&w), ["verified tested"; 2]);
}

#[test]
fn the_check_on_a_group_s_parent_is_proof_of_its_steps() {
    let w = project(PLAIN, REQUIRE_PROOF);
    let parent = "- [ ] B <!-- together --> <!-- check: grep -q 'b = 2' src/b.py -->";
    let done = land_list(&w, &format!("{parent}\n  - [ ] Plan b\n  - [ ] Set b\n"));
    w.work.claim("T1", &[COMMENT, (LIST, &done)]);
    w.expect("REJECTED", &["VERIFY_FAILED", "the check of \"B\""]);
    w.work.start_over();
    w.work.claim("T1", &[WORK, (LIST, &done)]);
    assert!(marks_of_push(&w).contains(&"verified checked".to_owned()));
}

#[test]
fn a_check_s_missing_program_is_the_server_s_fault_and_a_missing_script_is_not() {
    let w = project(PLAIN, REQUIRE_PROOF);
    let done = land_list(&w, "- [ ] Lint <!-- check: no-such-linter src -->\n");
    w.work.claim("T1", &[WORK, (LIST, &done)]);
    w.expect(
        "PARKED",
        &["VERIFY_UNAVAILABLE", "no program `no-such-linter`"],
    )
    .lacks("strike 1");
    w.work.start_over();
    let done = land_list(&w, "- [ ] Write a linter <!-- check: ./lint src -->\n");
    w.work.claim("T2", &[WORK, (LIST, &done)]);
    w.expect("REJECTED", &["VERIFY_FAILED", "(strike 1"]);
}
