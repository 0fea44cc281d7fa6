//! Which runs a push is spared.

use super::project::{
    ITS_TEST, PLAIN, REPORT, REPORTING, TICK, WORK, marks_of_push, note_the_hook_s_id, project,
    push, runs, set_verify,
};

#[test]
fn a_tree_is_not_run_again_until_the_settings_change() {
    let w = project(PLAIN, "");
    let push_again = |branch: &str| {
        w.work.git(&["commit", "--amend", "-m", branch]);
        w.expect_from(
            &w.work,
            &[&format!("HEAD:refs/heads/{branch}")],
            "ACCEPTED",
            &[],
        );
        runs(&w)
    };
    w.work.claim("T1", &[WORK]);
    assert_eq!((push_again("one"), push_again("two")), (1, 0));
    set_verify(&w, PLAIN, "timeout_secs = 800");
    assert_eq!(push_again("three"), 1);
}

#[test]
fn a_push_that_was_cut_off_goes_on_where_it_was() {
    // The run without the change ends the hook, whose id is in `pid`, once.
    let cut_off =
        "grep -q 'b = 2' src/b.py || ! mkdir $root/cut || { kill -9 $(cat $root/pid); sleep 600; }";
    let w = project(&format!("{cut_off}; {PLAIN}"), "");
    note_the_hook_s_id(&w);
    w.work.claim("T1", &[WORK, ITS_TEST, TICK]);
    w.work.push(&["HEAD"]).exits(1).lacks("ACCEPTED");
    assert_eq!(runs(&w), 2);
    assert_eq!(marks_of_push(&w), ["verified tested"]);
    assert_eq!(runs(&w), 2, "only the two runs without the change are left");
}

#[test]
fn the_cache_holds_only_what_accepted_commits_built() {
    let command = "ls build >>$root/found; mkdir -p build; touch build/$(tr -dc 0-9 <src/b.py)";
    let w = project(command, "cache = ['build']");
    for value in [2, 3] {
        w.work.start_over();
        w.work
            .claim("T1", &[("src/b.py", &format!("b = {value}\n"))]);
        w.expect_from(
            &w.work,
            &[&format!("HEAD:refs/heads/b{value}")],
            "ACCEPTED",
            &[],
        );
    }
    assert_eq!(w.top().read("found"), "1\n1\n");
}

#[test]
fn a_proof_stands_after_a_rebase_and_not_after_an_edit() {
    let w = project(PLAIN, "");
    w.work.claim("T1", &[WORK, ITS_TEST, TICK]);
    w.work.push(&["-o", "claimhook.ahead", "HEAD"]).exits(1);
    assert_eq!(runs(&w), 3);
    let boss = w.clone_as("boss");
    boss.commit(&[("src/c.py", "c = 1\n")]);
    w.expect_from(&boss, &["HEAD"], "ACCEPTED", &[]);
    w.work.git(&["pull", "--rebase"]);
    w.work.push(&["-o", "claimhook.ahead", "HEAD"]).exits(1);
    assert_eq!(runs(&w), 1);

    w.work.write(&[(ITS_TEST.0, "true\n")]);
    w.work.git(&["commit", "--amend", "--all", "--no-edit"]);
    assert_eq!(marks_of_push(&w), ["verified"]);
}

#[test]
fn the_runs_of_a_tick_start_together() {
    let all_at_once = "until [ $(wc -l <$root/runs) -ge 3 ]; do sleep 0.05; done";
    let w = project(&format!("{all_at_once}; {PLAIN}"), "parallel = 3");
    w.work.claim("T1", &[WORK, ITS_TEST, TICK]);
    assert_eq!(
        (marks_of_push(&w), runs(&w)),
        (vec!["verified tested".into()], 3)
    );
}

#[test]
fn only_the_changed_files_are_run_without_the_change_if_they_can_run_alone() {
    // This stands for pytest: it runs the files that it is given, or else all but those in `off`.
    let runner = REPORTING.replace(
        "$(find tests -name '*.sh')",
        "${*:-$(find tests -name 'test_*' | sort | grep -v off)}; do f=${f#./}",
    );
    let runner = runner.replacen("; do\n", "\n", 1);
    let command = format!("pytest() {{ echo $# >>$root/files; {runner}; }}; pytest");
    let leaves_a_file = ("tests/test_a2.py", "touch left\n");
    for (test, verdict, narrowed) in [
        (("tests/test_b.py", ITS_TEST.1), "ACCEPTED", 3),
        // The first fails alone whatever the source is, and the suite never runs the second.
        (("tests/test_b.py", "test -e left\n"), "REJECTED", 2),
        (("tests/test_off.py", ITS_TEST.1), "REJECTED", 2),
    ] {
        let w = project(&command, &format!("{REPORT}\nrequire_proof = true"));
        w.land(&[leaves_a_file]);
        w.work.claim("T1", &[WORK, test, TICK]);
        push(&w, verdict, &[]);
        let files = w.top().read("files");
        let whole = 2 + usize::from(verdict == "REJECTED");
        assert_eq!(
            (files.matches('1').count(), files.matches('0').count()),
            (narrowed, whole)
        );
    }
}
