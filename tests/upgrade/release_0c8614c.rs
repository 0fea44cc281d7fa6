//! The fixture of `make-0c8614c.sh`. Its closed entries are long past their 90 days, so a test reads
//! them before it runs a command that clears old ones away.

use super::{assert_contains, column, released_world, report, upgraded_world};
use crate::command_output::CommandOutput;
use crate::endpoint::LIE;
use crate::world::World;

const RELEASE: &str = "0c8614c";

/// The reports that the released build saved in the fixture, and the commands that print them.
const REPORTS: &[(&str, &[&str])] = &[
    ("log", &["log"]),
    ("open", &["review", "list"]),
    ("closed", &["review", "list", "--closed"]),
    ("status", &["status", "--items", "--since", "2000-01-01"]),
];

/// The ref of the open entry for `task`.
fn entry(world: &World, task: &str) -> String {
    let open = report(world, &["review", "list"]);
    let position = column(&open, "/task").iter().position(|name| *name == task);
    column(&open, "/parked_as")[position.unwrap()].to_owned()
}

/// Pushes new work for `task` on top of the accepted branch.
#[track_caller]
fn attempt(world: &World, task: &str, description: &str, verdict: &str) -> CommandOutput {
    world.work.start_over();
    let path = format!("{task}-again.txt");
    world.work.claim_saying(task, description, &[(&path, task)]);
    world.expect(verdict, &[])
}

#[test]
fn the_log_the_queue_and_the_status_read_as_the_release_read_them() {
    for world in [released_world(RELEASE), upgraded_world(RELEASE)] {
        for (name, command) in REPORTS {
            let saved = world.top().read(&format!("reports/{name}.json"));
            let saved = serde_json::from_str(&saved).unwrap();
            assert_contains(&report(&world, command), &saved, name);
        }
        assert_eq!(column(&report(&world, &["log"]), "/event").len(), 29);
        assert_eq!(
            column(&report(&world, &["review", "list"]), "/task"),
            ["open", "dead", "withheld", "Unclear"]
        );
        let closed = report(&world, &["review", "list", "--closed"]);
        assert_eq!(
            column(&closed, "/closed/how"),
            [
                "approved",
                "rejected",
                "superseded",
                "landed",
                "judged",
                "requeued"
            ]
        );
        world
            .server
            .tool(&["review", "show", column(&closed, "/new")[1]])
            .ok()
            .says(&["Use the existing helper.", "+rejected 2"]);
        world.server.tool(&["doctor"]).ok();
        world.assert_sound();
    }
}

#[test]
fn a_claim_is_put_to_the_new_questions_and_the_count_of_strikes_goes_on() {
    for world in [released_world(RELEASE), upgraded_world(RELEASE)] {
        world.expect_from(
            &world.work,
            &["struck:main"],
            "REJECTED",
            &["DESCRIPTION_FALSE", "strike 2 of 3"],
        );
        assert_ne!(world.judge.requests(), Vec::<String>::new());
        attempt(&world, "struck", LIE, "PARKED").says(&["dead letter"]);

        let log = report(&world, &["log"]);
        assert_eq!(column(&log, "/verdict")[29..], ["rejected", "parked"]);
    }
}

#[test]
fn dead_letters_block_their_tasks_until_an_operator_acts() {
    let world = upgraded_world(RELEASE);
    for task in ["dead", "withheld"] {
        attempt(&world, task, "Add it.", "REJECTED").says(&["DEAD_LETTER", &entry(&world, task)]);
    }
    attempt(&world, "requeued", LIE, "REJECTED").says(&["strike 1 of 3"]);

    let before = world.tip();
    let withheld = entry(&world, "withheld");
    let approval = world.server.tool(&["review", "approve", &withheld]);
    assert_ne!(approval.code, 0, "{}", approval.text);
    assert_eq!(world.tip(), before);

    for task in ["dead", "withheld"] {
        let requeue = ["requeue", "--item", task, "--reason", "Mended."];
        world.server.tool(&requeue).ok();
        attempt(&world, task, "Add it.", "ACCEPTED");
    }
}

#[test]
fn open_entries_can_be_approved_and_superseded() {
    let world = upgraded_world(RELEASE);
    let unclear = entry(&world, "Unclear");
    world.server.tool(&["review", "approve", &unclear]).ok();
    assert_eq!(world.file("Unclear.txt"), "first\n");
    assert_eq!(report(&world, &["status"])["done"], 2);

    attempt(&world, "open", "Add it.", "ACCEPTED");
    assert_eq!(
        column(&report(&world, &["review", "list"]), "/task"),
        ["dead", "withheld"]
    );
    world.assert_sound();
}

#[test]
fn the_next_attempt_is_told_why_an_operator_rejected_the_last() {
    let world = upgraded_world(RELEASE);
    attempt(&world, "rejected", LIE, "REJECTED").says(&["Use the existing helper.", "strike 2"]);
}

#[test]
fn a_commit_that_was_never_judged_still_vouches_for_nothing() {
    let world = upgraded_world(RELEASE);
    let push = ["unjudged:refs/heads/side"];
    world.expect_from(&world.work, &push, "REJECTED", &["unseen.txt"]);
    let push = ["origin/main:refs/heads/side"];
    world.expect_from(&world.work, &push, "ACCEPTED", &[]);
}

#[test]
fn the_night_goes_on_with_its_strikes_and_its_unpushed_work() {
    const AGENT: &str = r#"
echo "$CLAIMHOOK_ITEM $CLAIMHOOK_ATTEMPT" >> ~/starts
cat > ~/prompt-$CLAIMHOOK_ITEM
case $CLAIMHOOK_ITEM in
  Halfway) cat draft.txt >> Halfway.txt && rm draft.txt ;;
  *) echo new > "$CLAIMHOOK_ITEM.txt" ;;
esac
printf '{"task_id": "%s", "summary": "Finish.", "changes": [{"path": "%s", "description": "Add."}]}' \
  "$CLAIMHOOK_ITEM" "$CLAIMHOOK_ITEM.txt" > .claim/claim.json
"#;
    let world = upgraded_world(RELEASE);
    let top = world.top();
    top.script("agent", AGENT);
    world.work.tool(&["run", "--", "../agent"]).exits(1);

    assert_eq!(top.read("starts"), "Halfway 2\nFresh 1\n");
    let prompt = top.read("prompt-Halfway");
    assert!(
        prompt.contains("the verify command exited with 1"),
        "{prompt}"
    );
    // One line from the attempt that failed, and one from the attempt that was killed.
    assert_eq!(world.file("Halfway.txt"), "first\nsecond\n");
    assert_eq!(
        column(&report(&world, &["status", "--items"])["items"], "/state"),
        ["done", "parked", "skipped", "done", "done"]
    );
    let attempts = world.work.git(&["for-each-ref", "refs/claimhook/attempts"]);
    for released_attempt in ["Z-1\n", "Z-2\n", "Z-6\n", "Z-7\n"] {
        assert!(attempts.contains(released_attempt), "{attempts}");
    }
}

#[test]
fn a_tick_that_the_old_judge_passed_is_marked_as_judged() {
    for world in [released_world(RELEASE), upgraded_world(RELEASE)] {
        let status = report(&world, &["status", "--items"]);
        assert_eq!(status["items"][0]["proof"], serde_json::json!(["judged"]));
        assert_eq!(status["proof"]["unchecked"], 0);
    }
}
