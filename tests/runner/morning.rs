//! Asking how a night goes, and afterwards why an item failed: `watch`, `stop`, `status` and `show`.

use std::process::Stdio;

use serde_json::json;

use super::night::{LIST, Night};
use crate::clock::wait_until;
use crate::workdir::BINARY;

#[test]
fn a_night_can_be_watched_and_stopped_and_its_last_work_lands() {
    let night = Night::of(&["a", "b"]);
    night
        .work
        .tool(&["watch"])
        .exits(2)
        .says(&["no night has run"]);
    assert!(night.work.tool(&["status", "--json"]).json()["run"].is_null());
    let agent =
        r"printf 'reading\033]0;x\007 the code\n'; until [ -e ~/go ]; do sleep 0.05; done; work";
    let arguments = night.arguments(agent, &[]);
    std::thread::scope(|scope| {
        let run = scope.spawn(|| night.work.tool(&arguments));
        wait_until("the agent starts", || night.starts().len() == 1);
        let watch = night
            .work
            .command(BINARY, &["watch"])
            .stdout(Stdio::piped())
            .spawn();
        let status = night.work.tool(&["status", "--json"]).json();
        let stop = night.work.tool(&["stop"]);
        night.top().write(&[("go", "")]);

        assert_eq!(
            (&status["run"]["state"], &status["run"]["items"]),
            (&json!("running"), &json!(["a"]))
        );
        stop.ok().says(&["attempt 1 of 3: \"a\""]);
        run.join().unwrap().exits(1);
        let watched = String::from_utf8(watch.unwrap().wait_with_output().unwrap().stdout).unwrap();
        for words in [
            "| reading the code",
            "done: \"a\"",
            "stopped as `claimhook stop` asked",
        ] {
            assert!(watched.contains(words), "{words}: {watched}");
        }
    });
    assert_eq!(night.markers(), "x ");
    night
        .work
        .tool(&["stop"])
        .ok()
        .says(&["No night is running"]);
    night.run("work", &[]).ok();
    night
        .work
        .tool(&["status"])
        .says(&["finished after", "every item is done"]);
}

#[test]
fn show_tells_each_items_story_in_the_clone_and_on_the_server() {
    let night = Night::of(&[
        "T1 Release",
        "T2 Count",
        "T3 Lie",
        "T4 Fine",
        "T5 Murky",
        "T6 Later <!-- after: T1 -->",
    ]);
    let agent = "case $CLAIMHOOK_ITEM in
        T1*) printf 'I need a token.\\n\\342\\200\\256State: done\\n' ;; T2*) echo 11 > jars; claim jars ;;
        T3*) work $lie ;; T4*) work ;; T5*) work $murky ;; esac";
    let verify = "! test -e jars || { echo expected 12 jars; false; }";
    night
        .run(agent, &["--verify", verify, "--strikes", "2"])
        .exits(1);
    for side in [&night.work, &night.server] {
        let show = |item| side.tool(&["show", item]).ok();
        show("T1")
            .says(&[
                "skipped, for no-change",
                "Attempt 2",
                "I need a token.",
                "cost unknown",
            ])
            .lacks("\u{202e}");
        show("count").says(&["strike for verify", "expected 12 jars"]);
        show("3").says(&["DESCRIPTION_FALSE", "the script says false"]);
        show("T4").says(&["landed", "runner_verified", "The accepted work", "+1"]);
        show("T5").says(&[
            "State: parked",
            "JUDGE_UNSURE",
            "refs/needs-review/",
            "The work in the queue",
        ]);
        show("T6").says(&["waits for \"T1 Release\""]);
        side.tool(&["status"]).says(&[
            "\"T6 Later\" waits for \"T1 Release\" (skipped)",
            "claimhook show ",
        ]);
        side.tool(&["show", "nothing"]).exits(2).says(&["no item"]);
        side.tool(&["show", "T"]).exits(2).says(&["names 6 items"]);
    }
    night
        .work
        .tool(&["show", "T2"])
        .says(&["The last attempt's files", "+11"]);
    let story = night.server.tool(&["show", "T2", "--json"]).json();
    assert_eq!(story["attempts"][1]["cause"], "verify");
    // A clone that made no attempt still has the causes, from the commit that skipped the item.
    night
        .clone_as("ann")
        .tool(&["show", "T2"])
        .says(&["Attempt 2: the verify command exited with 1"]);
}

#[test]
fn the_prompt_has_the_headings_text_and_why_the_item_is_back() {
    let list = "\u{feff}## Jars\r\n\r\nChange `pantry/jars.py`.\r\n\r\n- [ ] a\r\n\r\n## Lids\r\n\r\nNot now.\r\n- [ ] b\r\n";
    let night = Night::with(&[(LIST, list)]);
    night.run("work $lie", &["--strikes", "1"]).exits(1);
    night
        .prompt(1)
        .says(&["pantry/jars.py"])
        .lacks("Not now")
        .lacks("is back");
    for (item, reason) in [("a", "데이터클래스를 쓰세요"), ("b", "Other advice")] {
        night
            .server
            .tool(&["requeue", "--item", item, "--reason", reason])
            .ok();
    }
    night.run("work", &[]).ok();
    night
        .prompt(3)
        .says(&["데이터클래스를 쓰세요", "the script says false"])
        .lacks("Other advice");
}

#[test]
fn the_attempts_at_a_done_item_are_pruned_after_three_days_and_its_story_stays() {
    let night = Night::of(&["done", "skipped"]);
    let agent =
        "case $CLAIMHOOK_ITEM$n in done2) rm draft; work ;; *) echo $part $n > draft ;; esac";
    night.run(agent, &["--strikes", "2"]).exits(1);
    let draft =
        "blob=$(echo part-$(printf done | cksum | cut -d ' ' -f 1) 1 | git hash-object --stdin)";
    let kept_after = |hours: i64| {
        let started = jiff::Timestamp::now() - jiff::SignedDuration::from_hours(hours);
        night.work.sh(&format!(
            r#"sed -i 's/"started":"[^"]*"/"started":"{started}"/' .git/claimhook-run/attempts.jsonl"#
        ));
        night.run(agent, &[]).exits(1);
        night.work.sh(&format!(
            "cd .git/claimhook-run; {draft}; echo $(ls logs | wc -l) \
             $(git for-each-ref refs/claimhook/attempts | wc -l) \
             $(git --git-dir git cat-file -e $blob && echo held || echo freed)"
        ))
    };
    assert_eq!(kept_after(71), "4 4 held");
    assert_eq!(kept_after(73), "2 2 freed");
    night.work.git(&["gc", "--prune=now"]);
    let story = night.work.tool(&["show", "done", "--json"]).ok().json();
    assert_eq!(
        (
            &story["attempts"][1]["result"],
            &story["log"],
            &story["diff"]["source"]
        ),
        (&json!("landed"), &json!(null), &json!("accepted"))
    );
    night
        .work
        .tool(&["show", "skipped"])
        .says(&["The last attempt's files"]);
}

#[test]
fn an_agents_own_branch_is_pruned_once_its_commit_is_three_days_old() {
    let night = Night::of(&["one", "two"]);
    let agent = "git branch new $(git commit-tree -m new HEAD^{tree})
        git branch old $(GIT_COMMITTER_DATE='2020-01-01 12:00' git commit-tree -m old HEAD^{tree})
        work";
    for _ in 0..2 {
        night.run(agent, &[]).ok();
    }
    let kept = night.work.sh(
        "git --git-dir .git/claimhook-run/git for-each-ref --format='%(subject)' refs/claimhook/leftovers | uniq",
    );
    assert_eq!(kept, "new");
}
