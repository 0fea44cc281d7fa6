//! What follows from each end of an attempt.

use serde_json::{Value, json};

use super::night::{LIST, Night};
use crate::endpoint::ScriptedJudge;
use crate::world::CI;

#[test]
fn a_bad_night_and_its_requeue() {
    let night = Night::of(&["a", "b", "c", "d"]);
    let options = ["--notify", "cat >> ~/events", "--json"];
    let agent = "case $CLAIMHOOK_ITEM$n in a1 | [cd]*) ;; *) work ;; esac";
    assert_eq!(night.run(agent, &options).exits(1).json()["percent"], 50);
    assert_eq!(night.starts().concat(), "aabcccddd");
    let events: Vec<Value> = night
        .noted("events")
        .lines()
        .map(|line| line.parse().unwrap())
        .collect();
    assert_eq!(
        events[0],
        json!({"event": "skip", "item": "c", "causes": vec!["no-change"; 3], "version": 1})
    );
    assert_eq!(
        (events.len(), &events[2]["event"], &events[2]["done"]),
        (3, &json!("finish"), &json!(false))
    );

    night.work.tool(&["requeue", "--reason", "new parser"]).ok();
    night.run("work", &[]).ok().says(&["100% done"]);
    night.prompt(10).lacks("Earlier attempts");
}

#[test]
fn the_prompt_has_the_item_the_rules_and_why_each_attempt_failed() {
    let night = Night::with(&[(
        LIST,
        "## Uploads\n\n- [ ] Retry\n  up to 3 times\n  - also on a 503\n",
    )]);
    night.policy("[paths]\nprotected = ['.github/', 'vault/']\n[limits]\nfiles = 7");
    night
        .work
        .at("..")
        .write(&[("rules.md", "\u{feff}Use tabs.\r\n")]);
    let agent = "cmp \"$CLAIMHOOK_PROMPT\" ~/prompt.$n || exit
        case $n in 1) work; touch broken ;; 2) rm broken; work $lie ;; 3) test -e $part && work ;; esac";
    night
        .run(
            agent,
            &["--prompt", "../rules.md", "--verify", "! ls -l broken"],
        )
        .ok();
    let told = [
        "up to 3 times\n- also on a 503",
        "Uploads",
        "Use tabs.\n",
        "\"task_id\"",
        "`vault/`",
        "7 files",
    ];
    night.prompt(1).says(&told).lacks("Earlier attempts");
    night
        .prompt(2)
        .says(&["the verify command exited with 1", "-rw-"]);
    night.prompt(3).says(&[
        "attempt 3 of 3",
        "DESCRIPTION_FALSE",
        "the script says false",
    ]);
    let logs = night.work.sh("cat .git/claimhook-run/logs/2*.log");
    assert_eq!(
        (
            logs.matches("==> prompt").count(),
            logs.matches("claimhook: ACCEPTED").count()
        ),
        (3, 1)
    );
}

#[test]
fn a_protected_path_can_be_taken_back_even_if_the_agent_committed_it() {
    let night = Night::of(&["one"]);
    let agent = format!(
        "work; if [ $n = 1 ]; then echo x > {CI}; else git checkout -q origin/main -- {CI}; fi
        git add -A; git commit -qm 'Add the part'"
    );
    night.run(&agent, &[]).ok().says(&["PROTECTED_PATH"]);
    assert_eq!(
        night.server.git(&["log", "-1", "--format=%B", "main"]),
        "Add the part\n\nClaimhook-Attempt: 2"
    );
}

#[test]
fn three_rejections_are_one_skip_and_one_dead_letter() {
    let night = Night::of(&["one", "two"]);
    night
        .run(
            "if [ $CLAIMHOOK_ITEM = one ]; then work $lie; else work; fi",
            &["--strikes", "5"],
        )
        .exits(1);
    assert_eq!((night.starts().len(), night.markers().as_str()), (4, "!x"));
    assert_eq!(night.status()["dead_letters"], 1);
}

#[test]
fn parked_work_stays_behind_and_an_operators_reason_reaches_the_next_attempt() {
    let night = Night::of(&["one", "two"]);
    let agent = "if [ $CLAIMHOOK_ITEM$n = one1 ]; then work $murky; else work; fi";
    night.run(agent, &[]).exits(1);
    night.run(agent, &[]).exits(1);
    assert_eq!(
        (
            night.starts().len(),
            night.server.sh("git ls-tree main | grep -c part-").as_str()
        ),
        (2, "1")
    );
    night
        .server
        .tool(&[
            "review",
            "reject",
            &night.queue()[0],
            "--reason",
            "Use the existing client.",
        ])
        .ok();
    night.run(agent, &[]).ok();
    night.prompt(3).says(&["Use the existing client."]);
}

#[test]
fn with_the_judge_down_the_same_work_is_pushed_again() {
    let night = Night::of(&["one"]);
    night.judge.script(|_| Some((401, "{}".into())));
    night
        .run("work", &["--max-wait", "0"])
        .exits(3)
        .says(&["JUDGE_UNAVAILABLE"]);
    night.judge.script(|_| None);
    night.run("work", &[]).ok();
    assert_eq!((night.starts().len(), night.queue().len()), (1, 0));
}

#[test]
fn no_attempt_starts_until_the_health_check_passes() {
    let (night, server) = (Night::of(&["one"]), ScriptedJudge::start());
    night
        .run(
            "work",
            &["--health", "echo no GPU; false", "--max-wait", "0"],
        )
        .exits(3)
        .says(&["no GPU"]);
    server.script(|_| Some((503, String::new())));
    night
        .run("work", &["--health", &server.url, "--max-wait", "0"])
        .exits(3)
        .says(&["503"]);
    assert_eq!(night.starts().len(), 0);
    server.script(|_| None);
    night.run("work", &["--health", &server.url]).ok();
}

#[test]
fn a_server_that_dies_during_an_attempt_costs_no_strike() {
    let night = Night::of(&["one"]);
    night
        .run(
            "touch ~/down",
            &[
                "--health",
                "test ! -e ~/down",
                "--strikes",
                "1",
                "--max-wait",
                "0",
            ],
        )
        .exits(3);
    assert_eq!(night.markers(), " ");
}

#[test]
fn a_run_of_skips_or_of_attempts_stops_the_loop() {
    let night = Night::of(&["a", "b", "c", "d", "e", "f"]);
    let options = [
        "--strikes",
        "1",
        "--max-skips",
        "2",
        "--notify",
        "cat > ~/event",
    ];
    night
        .run("[ $CLAIMHOOK_ITEM != b ] || work", &options)
        .exits(3)
        .says(&["skipped 2 items in a row"]);
    assert!(night.noted("event").starts_with(r#"{"event":"stop""#));
    night.run("work", &["--max-attempts", "1"]).exits(1);
    assert_eq!(night.markers(), "!x!!x ");
}

#[test]
fn children_come_first_and_manual_items_never() {
    let night = Night::with(&[(
        LIST,
        "- [ ] parent\n  - [ ] a\n  - [ ] b\n- [ ] sign <!-- manual -->\n",
    )]);
    night.run("work", &[]).exits(1);
    assert_eq!(
        (night.starts().concat().as_str(), night.markers().as_str()),
        ("ab", "xxx ")
    );
}

#[test]
fn an_operator_edits_the_list_and_moves_the_branch_meanwhile() {
    let night = Night::of(&["one", "dropped"]);
    night.clone_as("boss");
    let agent = "work; [ $CLAIMHOOK_ITEM = one ] || exit
        cd ~/boss; sed -i s/dropped/added/ CHECKLIST.md; git commit -qam Replan; push_as_boss";
    night
        .run(agent, &["--strikes", "1"])
        .ok()
        .says(&["the branch moved"]);
    assert_eq!(night.starts(), ["one", "added"]);
}

#[test]
fn a_conflict_with_another_pusher_goes_back_to_the_agent_at_no_strike() {
    let night = Night::of(&["one"]);
    night.clone_as("boss");
    let agent = "echo mine >> src/a.py; claim src/a.py; [ $n = 1 ] || exit
        cd ~/boss; echo theirs >> src/a.py; git commit -qam Theirs; push_as_boss";
    night.run(agent, &["--strikes", "1"]).ok();
    night.prompt(2).says(&["conflict", "src/a.py"]);
    assert_eq!(night.file("src/a.py"), "a = 1\ntheirs\nmine\n");
}

#[test]
fn a_file_that_the_branch_merges_by_union_is_no_conflict() {
    let night = Night::with(&[
        ("CHECKLIST.md", "- [ ] one\n"),
        (".gitattributes", "NEWS merge=union\n"),
        ("NEWS", "old\n"),
    ]);
    night.clone_as("boss");
    let agent = "echo mine >> NEWS; claim NEWS; [ $n = 1 ] || exit
        cd ~/boss; echo theirs >> NEWS; git commit -qam Theirs; push_as_boss";
    night.run(agent, &[]).ok();
    assert_eq!(night.starts().len(), 1);
    assert_eq!(night.file("NEWS"), "old\ntheirs\nmine\n");
}

#[test]
fn an_item_is_not_held_up_by_another_with_the_same_text() {
    let night = Night::of(&["tests", "tests"]);
    let agent = "if [ $n = 1 ]; then part=tests; work $murky; else work; fi";
    night.run(agent, &[]).exits(1);
    assert_eq!(
        (night.markers().as_str(), &night.status()["parked"]),
        (" x", &json!(1))
    );
}

#[test]
fn another_hooks_refusal_reaches_the_agent() {
    let night = Night::of(&["one"]);
    night.server.script(
        "hooks/update",
        "! git cat-file -e $3:tabs || { echo No tabs, please.; exit 1; }",
    );
    night
        .run(
            "if [ $n = 1 ]; then touch tabs; claim tabs; else rm tabs; work; fi",
            &[],
        )
        .ok();
    night.prompt(2).says(&["No tabs, please."]);
}

#[test]
fn a_verify_that_an_outage_breaks_costs_no_strike() {
    let night = Night::of(&["one", "two"]);
    let options = [
        "--verify",
        "test ! -e ~/down && test ! -e half",
        "--strikes",
        "1",
        "--max-wait",
        "0",
    ];
    night
        .run("work; touch ~/down", &options)
        .exits(3)
        .says(&["on the accepted branch"]);
    night.work.sh("rm ~/down");
    night
        .run("work; touch half; echo API Error: 429; exit 1", &options)
        .exits(3)
        .says(&["429"]);
    assert_eq!(night.markers(), "x ");
}

#[test]
fn declined_files_are_not_pushed_twice() {
    let night = Night::of(&["one"]);
    night.run("[ $n = 1 ] && work $lie", &[]).exits(1);
    assert_eq!(night.causes(), ["DESCRIPTION_FALSE"; 3].join(" "));
    assert_eq!((night.starts().len(), night.queue().len()), (3, 0));
}

#[test]
fn a_full_queue_does_not_hold_up_a_skip() {
    let night = Night::of(&["one", "two"]);
    night.policy("strikes = 1\n[limits]\nparked = 1");
    night
        .run("work $lie", &["--strikes", "1", "--max-wait", "0"])
        .exits(1);
    assert_eq!(night.markers(), "!!");
}

#[test]
fn a_mirror_that_lags_is_waited_for() {
    let night = Night::of(&["one"]);
    night.work.sh("git clone -q --bare ~/server.git ~/mirror.git; git remote set-url --push origin ~/server.git
        git config remote.origin.url ~/mirror.git");
    night
        .run("work", &["--max-wait", "0"])
        .exits(3)
        .says(&["is that a mirror?"]);
}
