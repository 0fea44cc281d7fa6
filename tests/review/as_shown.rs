//! An approval lands what its operator was shown, on the pages, on the server and from a clone.

use regex::Regex;

use crate::clock::wait_until;
use crate::endpoint::MURKY;
use crate::pages::{Pages, approval_on};
use crate::workdir::Workdir;
use crate::world::World;

const NEWLY_REJECTED: &str = "has meanwhile been rejected";

/// Parks a new file for `task` on top of what the clone has, and returns the commit.
fn park_on_top(w: &World, task: &str, path: &str) -> String {
    let commit = w.work.claim_saying(task, MURKY, &[(path, "1\n")]);
    w.expect("PARKED", &[]);
    commit
}

fn reject(w: &World, entry: &str) {
    // Another clone, so that what the reviewer was shown stays on record.
    let other = w.work.by("boss");
    other
        .tool(&["review", "reject", entry, "--reason", "No."])
        .ok();
}

/// Sends the approval of `page`, and returns the page of its result.
fn approve_on(pages: &Pages, page: &str) -> String {
    let sent = pages.send_with_token("POST /review", &[], &approval_on(page));
    let location = Regex::new(r"location: (\S+)").unwrap();
    let address = location.captures(&sent.text).unwrap()[1].to_owned();
    wait_until("the action ends", || {
        pages.get(&address).out.contains("data-over")
    });
    pages.get(&address).out
}

/// Runs `case` in a new world for a reviewer on the server, and in another for one in a clone.
fn in_both_places(case: impl Fn(&World, &Workdir)) {
    let w = World::new();
    case(&w, &w.server);
    let w = World::new();
    case(&w, &w.clone_as("boss"));
}

#[test]
fn a_page_from_before_a_rejection_lands_no_rejected_work() {
    let w = World::new();
    let (first, second) = (park_on_top(&w, "T1", "a"), park_on_top(&w, "T2", "b"));
    park_on_top(&w, "T3", "c");
    let (pages, tip) = (Pages::start(&w.server, &[]), w.tip());
    let open = || pages.get("/entry?repo=server&name=T3").out;
    for (count, below) in [second, first].iter().enumerate() {
        let page = open();
        assert_eq!(page.matches("work that was rejected").count(), count);
        reject(&w, below);
        assert!(approve_on(&pages, &page).contains(NEWLY_REJECTED));
        assert_eq!(w.tip(), tip);
    }
    assert!(approve_on(&pages, &open()).contains("is now at"));
    assert_eq!(w.file("a"), "1\n");
}

#[test]
fn a_rejection_after_show_stops_approve() {
    in_both_places(|w, reviewer| {
        let below = park_on_top(w, "T1", "a");
        let (above, tip) = (park_on_top(w, "T2", "b"), w.tip());
        reviewer.tool(&["review", "show", "T2"]).lacks("rejected");
        reject(w, &below);
        let approve = || reviewer.tool(&["review", "approve", &above[..8]]);
        approve().exits(1).says(&[NEWLY_REJECTED, &below[..12]]);
        assert_eq!(w.tip(), tip);
        let shown = reviewer.tool(&["review", "show", "T2", "--json"]).json();
        assert_eq!(shown["carries_rejected"].as_array().unwrap().len(), 1);
        approve().ok().says(&["also takes the work"]);
    });
}

#[test]
fn a_task_that_has_come_to_name_another_entry_is_not_approved_unseen() {
    in_both_places(|w, reviewer| {
        let (seen, tip) = (park_on_top(w, "T1", "a"), w.tip());
        reviewer.tool(&["review", "show", &seen]).ok();
        reject(w, &seen);
        w.work.start_over();
        park_on_top(w, "T1", "unseen");
        let approve = || reviewer.tool(&["review", "approve", "t1"]);
        approve().exits(1).says(&["that name now stands for"]);
        assert_eq!(w.tip(), tip);
        approve().ok();
    });
}

#[test]
fn a_finding_that_another_operator_met_is_not_waived_unseen() {
    in_both_places(|w, reviewer| {
        park_on_top(w, "T1", "a");
        reviewer.tool(&["review", "show", "T1"]).ok();
        w.policy("[paths]\nprotected = ['a']");
        let approve = ["review", "approve", "T1"];
        w.work.by("boss").tool(&approve).says(&["PROTECTED_PATH"]);
        let refused = reviewer.tool(&approve).exits(1);
        refused.says(&["has changed since it was shown"]);
        assert_eq!(w.queue().len(), 1);
    });
}

#[test]
fn other_work_may_land_after_show_unless_it_changes_what_would_land() {
    in_both_places(|w, reviewer| {
        park_on_top(w, "T1", "a");
        w.work.start_over();
        w.work
            .claim_saying("T2", MURKY, &[("b", "1\n"), ("c", "1\n")]);
        w.expect("PARKED", &[]);
        for task in ["T1", "T2"] {
            reviewer.tool(&["review", "show", task]).ok();
        }
        w.work.start_over();
        w.land(&[("b", "1\n")]);
        reviewer.tool(&["review", "approve", "T1"]).ok();
        let refused = reviewer.tool(&["review", "approve", "T2"]).exits(1);
        refused.says(&["what this entry would land has changed"]);
    });
}

#[test]
fn a_rejection_while_the_tests_run_stops_approve_and_retry() {
    for action in ["approve", "retry"] {
        let w = World::new();
        let below = park_on_top(&w, "T1", "a");
        let (above, tip) = (park_on_top(&w, "T2", "b"), w.tip());
        let root = w.root.display();
        w.policy_without_judge(&format!(
            "[verify]\nsandbox = 'none'\n\
             command = 'touch {root}/started; until [ -e {root}/go ]; do sleep 0.05; done'"
        ));
        std::thread::scope(|scope| {
            let acting = scope.spawn(|| w.server.tool(&["review", action, &above]));
            wait_until("the tests start", || w.root.join("started").exists());
            reject(&w, &below);
            w.top().write(&[("go", "")]);
            acting.join().unwrap().exits(1).says(&[NEWLY_REJECTED]);
        });
        assert_eq!(w.tip(), tip);
    }
}

#[test]
fn rejected_work_is_known_in_another_commit_and_inside_a_claim() {
    in_both_places(|w, reviewer| {
        let original = park_on_top(w, "T1", "a");
        w.work.start_over();
        let copy = park_on_top(w, "T2", "a");
        w.work.git(&["reset", "--hard", &original]);
        w.work.write(&[("b", "1\n")]);
        let claim = w.work.claim_json("T1", MURKY, &["a", "b"]);
        let extended = w.work.commit(&[(crate::workdir::CLAIM, &claim)]);
        w.expect("PARKED", &[]);
        reject(w, &original);
        for entry in [copy, extended] {
            let shown = reviewer.tool(&["review", "show", &entry]);
            shown.says(&["carries the work that was rejected", &original[..12]]);
        }
    });
}

#[test]
fn rejected_work_that_was_rebased_stops_the_first_approval() {
    let lines = |first: &str, last: &str| format!("{first}\n2\n3\n4\n5\n6\n7\n{last}\n");
    let w = World::with(&[("f", &lines("1", "8"))], &[]);
    let park = |first| {
        let commit = w
            .work
            .claim_saying("T1", MURKY, &[("f", &lines(first, "the agent's"))]);
        w.expect("PARKED", &[]);
        w.work.start_over();
        commit
    };
    let original = park("1");
    w.land(&[("f", &lines("the owner's", "8"))]);
    let rebased = park("the owner's");
    reject(&w, &original);
    let approve = || w.server.tool(&["review", "approve", &rebased]);
    approve().exits(1).says(&["SAME_AS_REJECTED"]);
    approve().ok();
}

#[test]
fn a_union_merge_below_an_entry_shows_no_conflict() {
    let files = [(".gitattributes", "LOG merge=union\n"), ("LOG", "start\n")];
    let w = World::with(&files, &[]);
    let side = w.work.commit(&[("LOG", "start\nside\n")]);
    let boss = w.work.by("boss");
    w.expect_from(&boss, &["HEAD:refs/heads/side"], "ACCEPTED", &[]);
    w.work.start_over();
    w.land(&[("LOG", "start\nmain\n")]);
    w.work.git(&["merge", "--no-edit", &side]);
    park_on_top(&w, "T1", "held");

    for place in [&w.server, &w.work] {
        let shown = place.tool(&["review", "show", "T1", "--json"]).ok().json();
        let claimed = shown["work"][0]["diff"].as_str().unwrap();
        assert!(
            claimed.contains("held") && !claimed.contains("LOG"),
            "{claimed}"
        );
        let landing = shown["landing"]["diff"].as_str().unwrap();
        assert!(
            landing.contains("+side") && !landing.contains("<<<"),
            "{landing}"
        );
    }
    let pages = Pages::start(&w.server, &[]);
    let page = pages
        .get("/entry?repo=server&name=T1")
        .lacks("&lt;&lt;&lt;");
    assert!(approve_on(&pages, &page.out).contains("is now at"));
    assert_eq!(w.file("LOG"), "start\nmain\nside\n");
}
