//! Work that comes back to its agent, by a requeue or from the queue.

use super::night::Night;
use crate::pages::{Pages, approval_on};

/// Has the item park with a new file and a change to `src/a.py`, which then comes to conflict.
const PARKS: &str = r#"echo kept > new; echo 'a = 2' > src/a.py; claim new $murky
sed -i 's|\[|[{"path": "src/a.py", "description": "Set it."}, |' .claim/claim.json"#;

/// Makes that change again, and counts on the other file and the claim being there.
const UPDATES: &str = "echo 'a += 2' >> src/a.py; sed -i s/$murky/Add./ .claim/claim.json";

fn night_with_conflict(options: &[&str], agent: &str) -> Night {
    let night = Night::of(&["T1 one"]);
    night.run(agent, options).exits(1);
    night.work.start_over();
    night.land(&[("src/a.py", "a = 3\n")]);
    night
}

/// Runs the command that the error of `approve` names, in an operator's clone.
fn follow_the_error(night: &Night) {
    let boss = night.clone_as("boss");
    let error = boss
        .tool(&["review", "approve", "T1"])
        .exits(1)
        .says(&["conflicts"]);
    boss.sh(error.text.split('`').nth(1).unwrap());
    assert!(night.queue().is_empty());
}

#[test]
fn work_that_conflicts_is_sent_back_to_this_runner_or_another() {
    for is_another in [false, true] {
        let mut night = night_with_conflict(&[], PARKS);
        let send_back = ["review", "send-back", "T1"];
        night
            .work
            .tool(&send_back)
            .exits(1)
            .says(&["not an operator"]);
        follow_the_error(&night);
        if is_another {
            night.0.work = night.clone_as("other");
        }
        night.run(UPDATES, &["--strikes", "1"]).ok().lacks("strike");
        let prompt = night
            .prompt(2)
            .says(&["up to date", "conflict with it: src/a.py"]);
        prompt.lacks("An operator rejected");
        assert_eq!(
            [night.file("new"), night.file("src/a.py")],
            ["kept\n", "a = 3\na += 2\n"]
        );
    }
}

#[test]
fn the_entrys_page_sends_it_back() {
    let night = night_with_conflict(&[], PARKS);
    let pages = Pages::start(&night.server, &[]);
    let page = pages
        .get("/entry?repo=server&name=T1")
        .says(&["value=\"send-back\""]);
    let form = approval_on(&page.out).replace("action=approve", "action=send-back");
    let reply = pages.send_with_token("POST /review", &[], &form).exits(303);
    let result = reply
        .text
        .lines()
        .find_map(|it| it.strip_prefix("location: "));
    crate::clock::wait_until("it is sent back", || {
        pages.get(result.unwrap()).out.contains("Sent back")
    });
    night.run(UPDATES, &[]).ok();
}

#[test]
fn work_that_was_sent_back_may_be_handed_in_as_it_is() {
    let night = Night::of(&["T1 one"]);
    night.run("work $murky", &[]).exits(1);
    let send_back = ["review", "send-back", "T1", "--reason", "Run it again."];
    night.server.tool(&send_back).ok();
    night.policy_without_judge("");
    night.run("true", &["--strikes", "1"]).ok();
    night.prompt(2).says(&["Run it again."]);
}

#[test]
fn a_dead_letter_that_conflicts_is_requeued_with_its_files_for_any_runner() {
    let lies = format!("{}; echo $n >> src/a.py", PARKS.replace("$murky", "$lie"));
    let mut night = night_with_conflict(&[], &lies);
    let send_back = ["review", "send-back", "T1"];
    night
        .server
        .tool(&send_back)
        .exits(1)
        .says(&["claimhook requeue"]);
    follow_the_error(&night);
    night.0.work = night.clone_as("other");
    night.run(&UPDATES.replace("$murky", "$lie"), &[]).ok();
    assert_eq!(night.file("new"), "kept\n");
}

#[test]
fn a_requeued_item_goes_on_from_its_last_files_or_is_told_where_they_are() {
    let mut night = Night::of(&["one", "two"]);
    let options = [
        "--strikes",
        "1",
        "--jobs",
        "2",
        "--verify",
        "test -e ~/mended || ! ls part-*",
    ];
    night.run("work", &options).exits(1);
    night.top().write(&[("mended", "")]);
    night.work.tool(&["requeue", "--reason", "Mended"]).ok();
    let own = night.work.clone();
    night.0.work = night.clone_as("other");
    night.run("true", &["--max-attempts", "1"]).exits(1);
    night.prompt(3).says(&["refs/claimhook/attempts/"]);
    night.0.work = own;
    night.run("true", &[]).ok().lacks("strike");
    night.prompt(5).says(&["files are here"]);
}

#[test]
fn work_on_commits_that_were_removed_is_named_and_not_restored() {
    let night = Night::of(&["T1 one"]);
    night.land(&[("private", "1\n")]);
    night.run("work $murky", &[]).exits(1);
    night.work.by("boss").push(&["+HEAD~:main"]).ok();
    night.server.tool(&["review", "send-back", "T1"]).ok();
    let agent =
        "test -e private || { $(grep -o 'git show [0-9a-f]*' ~/prompt.2) | grep part- && work; }";
    night.run(agent, &["--strikes", "1"]).ok();
}
