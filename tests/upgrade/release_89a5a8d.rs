//! The fixture of `make-89a5a8d.sh`: a local gate that runs tests, its clone, and the clone's host.

use serde_json::{Value, json};

use super::{assert_contains, column, released_world, report, upgraded_world};
use crate::bubblewrap;
use crate::command_output::CommandOutput;
use crate::endpoint::LIE;
use crate::world::World;

const RELEASE: &str = "89a5a8d";

/// The verify command of the gate's policy and of the night that was killed.
const RUN_TESTS: &str = r#"for test in tests/*.sh; do sh "$test" || exit 1; done"#;

/// Finishes an item. What it finds of earlier attempts goes into the item's file.
const AGENT: &str = r#"
item=$CLAIMHOOK_ITEM
echo "$item $CLAIMHOOK_ATTEMPT" >> ~/starts
cat > ~/prompt-$item
if [ -e draft.txt ]; then cat draft.txt >> has-$item.txt && rm draft.txt; fi
echo first >> has-$item.txt
echo "grep first has-$item.txt" > tests/test_$item.sh
cat > .claim/claim.json << END
{"task_id": "$item", "summary": "Finish $item.", "changes": [
  {"path": "has-$item.txt", "description": "Add it."},
  {"path": "tests/test_$item.sh", "description": "Test it."}]}
END
"#;

/// The proof marks of the four items that the release counted as done.
fn released_marks() -> [Value; 4] {
    [
        json!(["judged", "verified", "tested", "runner_verified"]),
        json!(["judged", "verified", "checked", "runner_verified"]),
        json!(["judged", "verified", "runner_verified", "approved"]),
        json!(["judged", "verified", "tested", "runner_verified"]),
    ]
}

/// The proof marks of each item, in the checklist's order.
fn marks(world: &World) -> Vec<Value> {
    let status = report(world, &["status", "--items"]);
    let items = status["items"].as_array().unwrap().iter();
    items.map(|item| item["proof"].clone()).collect()
}

/// Pushes `source` to the gate's `main`, and checks the verdict.
#[track_caller]
fn push(world: &World, source: &str, verdict: &str) -> CommandOutput {
    let refspec = format!("{source}:main");
    let pushed = world.work.run("git", &["push", "gate", &refspec]);
    assert_eq!(pushed.verdicts(), [verdict], "{}", pushed.text);
    pushed
}

/// Commits `files` on top of the accepted branch, with a claim that ticks `item` if there is one.
fn commit_work(world: &World, item: &str, description: &str, files: &[(&str, &str)]) {
    let work = &world.work;
    work.sh("git fetch -q gate && git reset -q --hard gate/main");
    let checklist = work.read("CHECKLIST.md");
    let ticked = checklist.replace(&format!("[ ] {item}"), &format!("[x] {item}"));
    work.write(&[("CHECKLIST.md", &ticked)]);
    work.claim_saying(item, description, files);
}

#[test]
fn every_report_reads_as_the_release_read_it_at_the_gate_and_in_the_clone() {
    for world in [released_world(RELEASE), upgraded_world(RELEASE)] {
        let reports = world.top().read("reports.jsonl");
        assert_eq!(reports.lines().count(), 30);
        for line in reports.lines() {
            let mut saved: Value = serde_json::from_str(line).unwrap();
            if saved["command"][0] == "report" {
                // It tells of the last 24 hours.
                saved["output"].as_object_mut().unwrap().remove("since");
            }
            let place = saved["place"].as_str().unwrap();
            let command = [column(&saved["command"], ""), vec!["--json"]].concat();
            let output = world.top().at(place).tool(&command).ok().json();
            assert_contains(&output, &saved["output"], &format!("{place} {command:?}"));
        }
        assert_eq!(marks(&world)[..4], released_marks());
        world.assert_sound();
    }
}

#[test]
fn the_night_that_died_can_be_read_back_with_its_logs() {
    let world = upgraded_world(RELEASE);
    let work = &world.work;
    work.tool(&["status"]).ok().says(&["died", "$1.50"]);
    work.tool(&["show", "Halfway"])
        .ok()
        .says(&["the verify command exited with 1", "+wrong"]);
    work.tool(&["watch"])
        .says(&["strike 1 of 3: the verify command exited with 1"]);

    let story = work.tool(&["show", "Tested", "--json"]).ok().json();
    let log = work.read(story["log"].as_str().unwrap());
    assert!(log.contains("I did my best."), "{log}");
}

#[test]
fn the_night_goes_on_with_the_strikes_and_the_files_of_both_its_jobs() {
    if bubblewrap::is_missing() {
        return;
    }
    for jobs in ["2", "1"] {
        let world = upgraded_world(RELEASE);
        let top = world.top();
        top.script("agent", AGENT);
        let run = [
            "run", "--jobs", jobs, "--verify", RUN_TESTS, "--", "../agent",
        ];
        world.work.tool(&run).exits(1);

        assert_eq!(top.sh("sort starts"), "Beside 1\nFresh 1\nHalfway 2");
        let prompt = top.read("prompt-Halfway");
        assert!(
            prompt.contains("the verify command exited with 1"),
            "{prompt}"
        );
        // The first line is from the attempt that failed, and the second from the killed one.
        assert_eq!(world.file("has-Halfway.txt"), "wrong\nsecond\nfirst\n");
        assert_eq!(world.file("has-Beside.txt"), "beside\nfirst\n");

        let status = world
            .work
            .tool(&["status", "--items", "--json"])
            .ok()
            .json();
        let states = column(&status["items"], "/state");
        assert_eq!(states[4..], ["parked", "skipped", "done", "done", "done"]);
        assert_eq!(marks(&world)[..4], released_marks());
        // The runner leaves its own command to the gate, which has the same.
        assert_eq!(marks(&world)[6], json!(["judged", "verified", "tested"]));
        let story = world.work.tool(&["show", "Halfway", "--json"]).ok().json();
        let results = column(&story["attempts"], "/result");
        assert_eq!(results, ["strike", "cut-short", "landed"]);
        assert_eq!(story["spent"]["cost_usd"], 0.25);
    }
}

#[test]
fn a_lease_that_has_not_run_out_keeps_another_runner_off_its_item() {
    let world = upgraded_world(RELEASE);
    // The leases are renewed as late as the gate allows, so that they outlast a slow test.
    let ledger = rusqlite::Connection::open(world.server.dir.join("claimhook.db")).unwrap();
    let renewed = ledger.execute("UPDATE leases SET renewed = unixepoch() + 55", []);
    assert_eq!(renewed.unwrap(), 3, "two items, and the turn to land");
    drop(ledger);

    let other = world.clone_as("other");
    let agent = r#"echo "$CLAIMHOOK_ITEM" >> ~/starts"#;
    other
        .tool(&["run", "--max-attempts", "1", "--", "sh", "-c", agent])
        .exits(1);
    assert_eq!(world.top().read("starts"), "Fresh\n");
}

#[test]
fn sync_knows_the_publication_however_the_host_merges_it() {
    let merges = [
        "git merge -q --no-ff -m Merge origin/night-1",
        "git cherry-pick main..origin/night-1",
        // With no trailer, only the clone's record of the publication can tell.
        "git merge -q --squash origin/night-1 && git commit -qm 'The first night'",
    ];
    for merge in merges {
        let world = upgraded_world(RELEASE);
        world.top().git(&["clone", "host.git", "maintainer"]);
        let maintainer = world.top().at("maintainer");
        maintainer.commit(&[("other.txt", "other\n")]);
        maintainer.sh(merge);
        // An ordinary merge of the gate's branch would conflict with this edit.
        maintainer.commit(&[("has-Tested.txt", "first, and reviewed\n")]);
        maintainer.git(&["push", "origin", "main"]);

        let synced = world.work.tool(&["sync", "--json"]).ok().json();
        assert_eq!(synced["merged_on_host"], 4, "{merge}");
        assert_eq!(world.file("has-Tested.txt"), "first, and reviewed\n");
        assert_eq!(world.work.read("has-Later.txt"), "first\n");
        assert_eq!(marks(&world)[..4], released_marks(), "{merge}");

        let publish = ["publish", "--branch", "night-2", "--json"];
        let published = world.work.tool(&publish).ok().json();
        assert_eq!(column(&published["commits"], "/subject"), ["Later"]);
    }
}

#[test]
fn publishing_again_replaces_the_commits_that_the_release_published() {
    let world = upgraded_world(RELEASE);
    world.work.tool(&["publish", "--branch", "night-1"]).ok();
    let host = world.top().at("host.git");
    assert_eq!(
        host.git(&["log", "--reverse", "--format=%s", "main..night-1"]),
        "Tell agents how to push\nTested\nChecked\nApproved\nLater"
    );
}

#[test]
fn the_policy_that_the_release_wrote_still_runs_tests_asks_for_proof_and_asks_the_judge() {
    if bubblewrap::is_missing() {
        return;
    }
    let test = ("tests/test_Fresh.sh", "grep first has-Fresh.txt\n");
    let (right, wrong) = (("has-Fresh.txt", "first\n"), ("has-Fresh.txt", "no\n"));
    for world in [released_world(RELEASE), upgraded_world(RELEASE)] {
        commit_work(&world, "Fresh", "Add it.", &[wrong, test]);
        push(&world, "HEAD", "REJECTED").says(&["VERIFY_FAILED"]);
        commit_work(&world, "Fresh", "Add it.", &[right]);
        push(&world, "HEAD", "REJECTED").says(&["UNPROVEN"]);
        commit_work(&world, "Fresh", "Add it.", &[right, test]);
        push(&world, "HEAD", "ACCEPTED");

        assert_eq!(marks(&world)[8], json!(["judged", "verified", "tested"]));
        assert_eq!(marks(&world)[..4], released_marks());
        world.server.tool(&["doctor"]).ok();
    }
}

#[test]
fn strikes_a_rejection_and_an_open_entry_still_have_their_effect() {
    if bubblewrap::is_missing() {
        return;
    }
    let world = upgraded_world(RELEASE);
    commit_work(&world, "struck", LIE, &[("again.txt", "again\n")]);
    push(&world, "HEAD", "REJECTED").says(&["DESCRIPTION_FALSE", "strike 2 of 3"]);

    let rejected = world.work.git(&["show", "rejected:rejected.txt"]) + "\n";
    commit_work(&world, "renamed", "Add it.", &[("rejected.txt", &rejected)]);
    push(&world, "HEAD", "PARKED").says(&["SAME_AS_REJECTED", "Use the existing helper."]);

    world.work.tool(&["review", "approve", "Unclear"]).ok();
    assert_eq!(world.file("has-Unclear.txt"), "first\n");
    let earned = marks(&world);
    assert!(column(&earned[4], "").contains(&"approved"), "{earned:?}");
}
