//! Proof marks: which item has which, for every way in, on the server and in a clone.

use serde_json::json;

use super::steps::{LIST, attempt, list, park, pass, pick, reword, status, world};
use crate::workdir::Workdir;
use crate::world::World;

const RECORD: &str = "refs/claimhook/proof";

/// The marks of each item of `branch`, such as "judged approved", in the order of the list.
fn marks_on(place: &Workdir, branch: &str) -> Vec<String> {
    let arguments = ["status", "--json", "--items", "--branch", branch];
    let status = place.tool(&arguments).ok().json();
    let items = status["items"].as_array().unwrap().iter();
    items
        .map(|item| serde_json::from_value::<Vec<String>>(item["proof"].clone()).unwrap())
        .map(|marks| marks.join(" "))
        .collect()
}

/// Asserts the marks on `main`, as the server and the clone see them.
#[track_caller]
fn assert_marks(world: &World, expected: &[&str]) {
    for place in [&world.server, &world.work] {
        assert_eq!(marks_on(place, "main"), expected, "in {}", place.path());
    }
}

/// Pushes work that leaves the list at `markers` while the gate has no judge.
fn pass_unjudged(world: &World, task: &str, markers: &str) {
    world.policy_without_judge("");
    pass(world, task, markers);
    world.policy("");
}

#[test]
fn each_way_in_leaves_its_own_mark() {
    let world = world("x      ");
    pass(&world, "pushed", "xx     ");
    pass_unjudged(&world, "unjudged", "xxx    ");
    world.land(&[(LIST, &list("xxxx   "))]);
    let approved = park(&world, "approved", "xxxxx  ");
    world.judge.script(|_| Some((401, String::new())));
    let retried = attempt(&world, "retried", "Change it.", "xxxx x ");
    world.expect("PARKED", &[]);
    world.judge.script(|_| None);
    world.server.tool(&["review", "approve", &approved]).ok();
    world.server.tool(&["review", "retry", &retried]).ok();

    assert_marks(
        &world,
        &[
            "unchecked",
            "judged",
            "unchecked",
            "approved",
            "approved",
            "judged",
            "",
        ],
    );
    let status = status(&world.work);
    assert_eq!(pick(&status, &["proven", "partly_checked"]), json!([2, 2]));
    assert_eq!(
        pick(
            &status["proof"],
            &["judged", "approved", "unchecked", "tested"]
        ),
        json!([2, 2, 2, 0])
    );
    let headline = "2 confirmed, 0 tested by their author, 2 partly checked, 2 unchecked";
    world.server.tool(&["status"]).ok().says(&[headline]);
    world.server.tool(&["report", "--html", "page.html"]).ok();
    let page = world.server.read("page.html");
    assert!(page.contains("<b>2 confirmed</b>") && page.contains(">approved</span>"));
    world.assert_sound();
}

#[test]
fn a_pusher_can_write_none_of_the_gates_marks() {
    let world = world("   ");
    pass(&world, "first", "x  ");
    world.policy_without_judge("");
    attempt(&world, "second", "Change it.", "xx ");
    let trailers = "Claimhook-Proof: tested\nClaimhook-Verified: tested, approved";
    reword(&world.work, &format!("Work\n\n{trailers}"));
    world.expect("ACCEPTED", &[]);
    assert_marks(&world, &["judged", "unchecked", ""]);

    let record = world.server.git(&["rev-parse", RECORD]);
    for refspec in [format!("+HEAD:{RECORD}"), format!(":{RECORD}")] {
        world.expect_from(&world.work, &[&refspec], "REJECTED", &[]);
    }
    assert_eq!(world.server.git(&["rev-parse", RECORD]), record);
}

#[test]
fn marks_end_with_an_untick_even_after_the_ledger_is_lost() {
    for loses_ledger in [false, true] {
        let world = world("   ");
        world.land(&[(LIST, &list("x  "))]);
        pass(&world, "second", "xx ");
        if loses_ledger {
            world.server.sh("rm claimhook.db*");
            assert_marks(&world, &["approved", "judged", ""]);
        }
        world.work.commit(&[(LIST, &list(" x "))]);
        world.expect("ACCEPTED", &[]);
        assert_marks(&world, &["", "judged", ""]);
        pass_unjudged(&world, "again", "xx ");
        assert_marks(&world, &["unchecked", "judged", ""]);
    }
}

#[test]
fn marks_follow_a_moved_item_and_pass_to_no_namesake() {
    let plan = |open: &str, finished: &str| format!("## Open\n\n{open}\n## Finished\n\n{finished}");
    let world = World::with(&[(LIST, &plan("- [ ] a\n- [ ] b\n- [ ] c\n", ""))], &[]);
    world.land(&[(LIST, &plan("- [x] a\n- [ ] b\n- [ ] c\n", ""))]);
    let moved = plan("- [ ] c\n", "- [x] a\n- [x] b\n");
    world
        .work
        .claim("b", &[("b.py", "b = 2\n"), (LIST, &moved)]);
    world.expect("ACCEPTED", &[]);
    assert_marks(&world, &["", "approved", "judged"]);

    world.policy_without_judge("");
    let namesake = plan("- [x] a\n- [ ] c\n", "- [x] a\n- [x] b\n");
    world
        .work
        .claim("a", &[("a.py", "a = 2\n"), (LIST, &namesake)]);
    world.expect("ACCEPTED", &[]);
    assert_marks(&world, &["unchecked", "", "approved", "judged"]);
}

#[test]
fn a_branch_s_marks_come_with_its_merge_or_squash_and_not_before() {
    for how in ["--no-ff", "--squash"] {
        let world = world("    ");
        attempt(&world, "aside", "Change it.", "x   ");
        world.expect_from(&world.work, &["HEAD:refs/heads/aside"], "ACCEPTED", &[]);
        pass_unjudged(&world, "ahead", "  x ");
        assert_marks(&world, &["", "", "unchecked", ""]);
        assert_eq!(marks_on(&world.work, "aside"), ["judged", "", "", ""]);

        world.policy_without_judge("");
        world
            .work
            .git(&["merge", how, "-Xtheirs", "--no-commit", "origin/aside"]);
        world.work.commit(&[(LIST, &list("x x "))]);
        world.expect("ACCEPTED", &[]);
        assert_marks(&world, &["judged", "", "unchecked", ""]);
    }
}

#[test]
fn the_same_tick_on_another_branch_earns_its_own_marks() {
    let world = world("  ");
    attempt(&world, "aside", "Change it.", "x ");
    let boss = world.work.by("boss");
    world.expect_from(&boss, &["HEAD:refs/heads/aside"], "ACCEPTED", &[]);
    pass_unjudged(&world, "other", "x ");
    assert_marks(&world, &["unchecked", ""]);
    assert_eq!(marks_on(&world.server, "aside"), ["approved", ""]);
}

#[test]
fn the_record_grows_past_one_commit_through_gc_and_a_stale_lock() {
    for init in [&[][..], &["--shared=group"], &["--object-format=sha256"]] {
        let world = World::with(&[(LIST, &list(&" ".repeat(73)))], init);
        let many = "x".repeat(70);
        world.land(&[(LIST, &list(&format!("{many}   ")))]);
        world.assert_sound();
        pass(&world, "after-gc", &format!("{many}x  "));
        world.server.write(&[(&format!("{RECORD}.lock"), "")]);
        pass(&world, "after-kill", &format!("{many}xx "));
        let counts = &status(&world.clone_as("fresh"))["proof"];
        assert_eq!(pick(counts, &["approved", "judged"]), json!([70, 2]));
        world.assert_sound();
    }
}

#[test]
fn a_first_tick_starts_git_only_to_write_its_record() {
    let world = world("   ");
    pass(&world, "first", "x  ");
    let trace = world.root.join("trace");
    attempt(&world, "second", "Change it.", "xx ");
    world.server.sh("mv hooks/pre-receive shim");
    let traced = format!("GIT_TRACE='{}' exec ./shim", trace.display());
    world.server.script("hooks/pre-receive", &traced);
    world.expect("ACCEPTED", &[]);
    let trace = std::fs::read_to_string(trace).unwrap();
    let commands = trace
        .lines()
        .filter_map(|line| line.split("built-in: git ").nth(1)?.split(' ').next());
    assert_eq!(Vec::from_iter(commands), ["hash-object", "update-ref"]);
    assert_marks(&world, &["judged", "judged", ""]);
}
