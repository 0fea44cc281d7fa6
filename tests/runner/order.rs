//! Which items a night takes and in what order, and the order in which their entries land.

use super::night::{LIST, Night};

#[test]
fn only_the_named_items_are_worked_with_their_sub_items_and_groups() {
    let list = "- [ ] T1 one\n- [ ] T2 parent\n  - [ ] child\n- [ ] T3 late <!-- after: T1 -->\n- [!] T4 off\n\
                # Pair <!-- together -->\n- [ ] left\n- [ ] right\n";
    let night = Night::with(&[(LIST, list)]);
    for (name, words) in [("T9", "no item"), ("T", "names"), (" ", "blank")] {
        night
            .run("work", &["--item", "T1", "--item", name])
            .exits(2)
            .says(&[words]);
    }
    let held = night.run("work", &["--item", "T3", "--item", "T4"]);
    held.exits(1)
        .says(&["waits for \"T1 one\"", "\"T4 off\" is skipped"]);
    assert!(night.starts().is_empty());
    night
        .run("work", &["--item", "T2", "--item", "right"])
        .ok()
        .lacks("not started");
    assert_eq!(night.markers(), " xx !xx");
    night
        .run("work", &["--item", "T3", "--item", "1", "--item", "T2"])
        .ok();
    assert_eq!(night.starts(), ["child", "left", "T1 one", "T3 late"]);
}

#[test]
fn tasks_run_side_by_side_only_where_they_are_marked_so() {
    let list = "# One\n- [ ] T1 a\n- [ ] T2 [P] b\n- [ ] T3 [P] c\n# Two\n- [ ] T4 [P] d\n- [ ] T5 e\n- [ ] T6 f\n";
    let night = Night::with(&[(LIST, list)]);
    let agent = r#"echo "${CLAIMHOOK_ITEM%% *}:$(ls | grep -c part-)" >> ~/seen
        case $CLAIMHOOK_ITEM in T[23]*) until [ $(grep -c T[23] ~/seen) = 2 ]; do sleep 0.1; done ;; esac; work"#;
    night.run(agent, &["--jobs", "3", "--timeout", "60"]).ok();
    assert_eq!(
        night.top().sh("sort seen | xargs"),
        "T1:0 T2:1 T3:1 T4:3 T5:4 T6:5"
    );
}

#[test]
fn an_earlier_task_that_cannot_be_done_holds_up_no_other_and_the_agent_is_told() {
    let night = Night::of(&[
        "T1 sign <!-- manual -->",
        "T2 waits (depends on T5)",
        "T3 parks",
        "T4 fails",
        "T5 lands",
        "T6 [P] last",
    ]);
    let agent = "case $CLAIMHOOK_ITEM in T3*) work $murky ;; T4*) ;; *) work ;; esac";
    night
        .run(agent, &["--jobs", "2", "--strikes", "1"])
        .exits(1);
    assert_eq!(
        night.starts(),
        [
            "T3 parks",
            "T4 fails",
            "T5 lands",
            "T2 waits (depends on T5)",
            "T6 [P] last"
        ]
    );
    night.prompt(1).lacks("earlier items");
    night
        .prompt(3)
        .says(&["not in the tree", "parked: T3 parks\nskipped: T4 fails"]);
}

#[test]
fn entries_land_oldest_first_on_the_server_and_from_a_clone() {
    for command in [
        &["approve", "T3", "t1", "T2", "T1"][..],
        &["retry", "--all"],
    ] {
        for is_clone in [false, true] {
            let night = Night::of(&["T1 one", "**T2**: two", "T3 three"]);
            let boss = night.clone_as("boss");
            night.run("work $murky", &[]).exits(1);
            night.policy_without_judge("");
            let place = if is_clone { &boss } else { &night.server };
            place.tool(&[&["review"], command].concat()).ok();
            let ticks =
                "for at in 2 1 0; do git show main~$at:CHECKLIST.md | cut -c 4 | tr -d '\\n'; done";
            assert_eq!(night.server.sh(ticks), "x  xx xxx");
        }
    }
}

#[test]
fn of_several_approvals_a_wrong_name_stops_all_and_a_conflict_only_its_own() {
    let night = Night::of(&["T1 one", "T2 two", "T3 three", "T3 again"]);
    let agent = "case $CLAIMHOOK_ITEM in T[12]*) echo $part > same; claim same $murky ;; *) work $murky ;; esac";
    night.run(agent, &[]).exits(1);
    let approve = |names: &[&str]| night.server.tool(&[&["review", "approve"], names].concat());
    approve(&["T1", "T9"]).exits(2).says(&["T9"]);
    let queue = night.queue();
    let choices = approve(&["T1", "T3"]).exits(2);
    assert_eq!(
        queue.iter().filter(|it| choices.text.contains(*it)).count(),
        2
    );
    assert_eq!(queue.len(), 4);
    let outcomes = approve(&["T3 three", "T2", "T1", "--json"])
        .exits(1)
        .says(&["review send-back"])
        .json();
    assert_eq!(
        [0, 1, 2].map(|at| &outcomes[at]["landed"]),
        [true, false, true]
    );
}
