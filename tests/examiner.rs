//! The examiner, played by a script. The item asks for doubling, and its author's test tries only 2.

use std::os::unix::process::CommandExt;

use serde_json::{Value, json};

use crate::bubblewrap;
use crate::judge_program::{CLAUDE, with_claude};
use crate::runner::night::Night;
use crate::verify::project::{
    LIST, PLAIN, REPORT, REPORTING, claim_with_reason, marks_of_push, push,
};
use crate::world::World;

const OWN_TEST: (&str, &str) = ("tests/two.sh", "test $(sh double.sh 2) = 4\n");
const TICK: (&str, &str) = (LIST, "- [x] Double any number\n");
const SQUARES: (&str, &str) = ("double.sh", "echo $(($1 * $1))\n");
const ADDS_TWO: (&str, &str) = ("double.sh", "echo $(($1 + 2))\n");
const DOUBLES: (&str, &str) = ("double.sh", "echo $(($1 * 2))\n");
const THREE: (&str, &str) = ("tests/three.sh", "test $(sh double.sh 3) = 6\n");

/// Every examiner starts with this. `object TEST [FILE] [QUOTE]` answers with that one line of test.
const PRELUDE: &str = r#"
echo >>$notes/starts; cp "$CLAIMHOOK_PROMPT" $notes/prompt
pass() { echo '{"verdict": "pass"}' >"$CLAIMHOOK_ANSWER"; }
object() {
  file=${2:-tests/three.sh}; printf '%b\n' "$1" >"$file"
  echo "{\"verdict\": \"objection\", \"quote\": \"${3:-any number}\", \"reason\": \"Three is off.\", \"files\": [\"$file\"]}" >"$CLAIMHOOK_ANSWER"
}
three='test $(sh double.sh 3) = 6'
"#;

const FAIR: &str = r#"if /claimhook/examiner/run "$three"; then pass; else object "$three"; fi"#;

/// A project whose tests write a report if it `reports`, or `None` on a machine with no sandbox.
fn examined_by(script: &str, reports: bool) -> Option<Night> {
    let old_test = ("tests/a.sh", "grep -q 'a = 1' src/a.py\n");
    let night = Night::with(&[
        (LIST, "- [ ] Double any number\n"),
        old_test,
        (".gitignore", "report.xml\n"),
    ]);
    set_examiner(&night, script, reports, "");
    (!bubblewrap::is_missing()).then_some(night)
}

fn set_examiner(w: &World, script: &str, reports: bool, more: &str) {
    let (command, report) = if reports {
        (REPORTING, REPORT)
    } else {
        (PLAIN, "")
    };
    w.top().write(&[("notes/kept", "")]);
    let notes = format!("{}/notes", w.top().path());
    let examiner = json!(["sh", "-c", format!("notes={notes}{PRELUDE}{script}")]);
    w.policy_without_judge(&format!(
        "[verify]\ncommand = {}\n{report}\nrequire_proof = true\n[examiner]\ncommand = {examiner}\nwritable = ['{notes}']\n{more}",
        json!(command)
    ));
}

fn starts(night: &Night) -> usize {
    night.noted("notes/starts").len()
}

fn hand_in(w: &World, files: &[(&str, &str)]) {
    w.work.start_over();
    let files = [files, &[OWN_TEST, TICK]].concat();
    w.work.claim("T1", &files);
}

fn objections(w: &World) -> Value {
    w.server.tool(&["show", "1", "--json"]).ok().json()["objections"].clone()
}

#[test]
fn an_objection_is_free_once_and_is_kept_until_the_work_passes_it() {
    for reports in [true, false] {
        let Some(night) = examined_by(FAIR, reports) else {
            return;
        };
        hand_in(&night, &[SQUARES]);
        let words = [
            "OBJECTION",
            "Three is off.",
            "| ==> tests/three.sh",
            THREE.1.trim(),
        ];
        night.expect("REJECTED", &words).lacks("(strike");
        let prompt = night.noted("notes/prompt");
        assert!(prompt.contains("Double any number") && prompt.contains("+echo $(($1 * $1))"));
        assert!(!prompt.contains("Change it."));

        // Neither a weaker copy of the test nor the lack of one gets past it.
        hand_in(&night, &[ADDS_TWO, (THREE.0, "true\n")]);
        night.expect("REJECTED", &["OBJECTION", "strike 1 of 3"]);
        hand_in(&night, &[SQUARES, THREE]);
        night.expect("REJECTED", &["OBJECTION", "VERIFY_FAILED", "strike 2 of 3"]);
        assert_eq!(
            (starts(&night), &objections(&night)[0]["outcome"]),
            (1, &json!("failing"))
        );

        // The claim need not list the examiner's own file.
        night.work.start_over();
        night.work.claim_listing(
            "T1",
            &[DOUBLES.0, OWN_TEST.0],
            &[DOUBLES, OWN_TEST, THREE, TICK],
        );
        assert_eq!(marks_of_push(&night), ["verified tested examined"]);
        assert_eq!(night.status()["confirmed"], 1);
        let story = night.work.tool(&["show", "1"]).ok();
        story.says(&[
            "The item says: \"any number\"",
            THREE.1.trim(),
            "the work was mended",
        ]);
    }
}

#[test]
fn an_objection_that_does_not_stand_is_sent_back_once_and_then_confirms_nothing() {
    for (script, reports, fault) in [
        (
            r#"object "$three" tests/three.sh 'any fraction'"#,
            true,
            "not words of the task",
        ),
        (r#"object "$three" tests/two.sh"#, true, "is not new"),
        (
            r#"object "$three" src/three.sh"#,
            true,
            "not named or placed",
        ),
        (
            r#"object "$three" tests/conftest.py"#,
            true,
            "decides which tests run",
        ),
        (r#"object "$three" tests/three.bash"#, true, "runs no test"),
        (
            r#"object "$three #$(seq -s '' 3000)""#,
            true,
            "more than 8 KiB",
        ),
        (
            r#"object x; ln -sf /etc/passwd tests/three.sh"#,
            true,
            "no regular file",
        ),
        ("object 'if then ('", true, "do not load"),
        ("object no-such-program", false, "do not load"),
    ] {
        let Some(night) = examined_by(script, reports) else {
            return;
        };
        if !reports {
            let policy = night
                .server
                .read("claimhook.toml")
                .replace("exit 1; done", "exit; done");
            night.server.write(&[("claimhook.toml", &policy)]);
        }
        hand_in(&night, &[SQUARES]);
        assert_eq!(marks_of_push(&night), ["verified tested"], "{script}");
        assert_eq!(starts(&night), 2, "{script}");
        assert!(night.noted("notes/prompt").contains(fault), "{script}");
        let status = night.server.tool(&["status"]);
        status
            .says(&["0 confirmed, 1 tested by their author"])
            .lacks("proven");
    }
}

#[test]
fn a_regression_needs_no_quote_and_a_passing_test_is_a_pass() {
    let script = r#"object "grep -q 'b = 1' src/b.py" tests/b.sh 'nothing of the kind'"#;
    let Some(night) = examined_by(script, true) else {
        return;
    };
    hand_in(&night, &[DOUBLES, ("src/b.py", "b = 0\n")]);
    night
        .expect("REJECTED", &["OBJECTION"])
        .lacks("The item says");
    hand_in(&night, &[DOUBLES]);
    assert_eq!(marks_of_push(&night), ["verified tested examined"]);
}

#[test]
fn past_the_limit_work_lands_unconfirmed_and_the_last_test_is_on_record() {
    let script = r#"n=$(wc -l <$notes/starts); object "test \$(sh double.sh $((n + 2))) = $((2 * n + 4))" tests/more$n.sh"#;
    let Some(night) = examined_by(script, true) else {
        return;
    };
    set_examiner(&night, script, true, "objections = 1");
    hand_in(&night, &[SQUARES]);
    night.expect("REJECTED", &["tests/more1.sh"]);
    hand_in(&night, &[("double.sh", "[ $1 = 2 ] && echo 4 || echo 6\n")]);
    assert_eq!(marks_of_push(&night), ["verified tested"]);
    let recorded = objections(&night);
    assert_eq!(
        [&recorded[0]["outcome"], &recorded[1]["outcome"]],
        ["mended", "over_limit"]
    );
}

#[test]
fn a_dispute_waits_for_an_operator_whose_approval_overrules_it() {
    let Some(night) = examined_by(FAIR, true) else {
        return;
    };
    hand_in(&night, &[SQUARES]);
    night.expect("REJECTED", &["OBJECTION"]);
    claim_with_reason(&night, "dispute", &[SQUARES, OWN_TEST]);
    let decision = push(&night, "PARKED", &["disputes it: That is how it is."]).decision();
    assert_eq!((&decision["strike"], starts(&night)), (&json!(0), 1));
    night
        .server
        .tool(&["review", "retry", "--all"])
        .says(&["Still open", "OBJECTION"]);
    night.server.tool(&["review", "approve", "T1"]).ok();
    assert_eq!(objections(&night)[0]["outcome"], "overruled");
}

#[test]
fn a_requeue_drops_the_objections() {
    let Some(night) = examined_by(r#"[ -s $notes/kept ] && pass || object "$three""#, true) else {
        return;
    };
    for verdict in ["REJECTED", "REJECTED", "REJECTED", "PARKED"] {
        hand_in(&night, &[SQUARES]);
        night.expect(verdict, &["OBJECTION"]);
    }
    night
        .server
        .tool(&["requeue", "--reason", "It is too strict"])
        .ok();
    night.top().write(&[("notes/kept", "pass")]);
    hand_in(&night, &[SQUARES]);
    night.expect("ACCEPTED", &[]);
    assert_eq!(objections(&night)[0]["outcome"], "dropped");
}

#[test]
fn no_answer_parks_until_a_retry_gets_one() {
    let Some(night) = examined_by(FAIR, true) else {
        return;
    };
    hand_in(&night, &[DOUBLES]);
    for (script, words) in [
        ("true", "with no verdict"),
        ("pass; exit 1", "exited with 1"),
        (r#"echo fine >"$CLAIMHOOK_ANSWER""#, "it wrote \"fine"),
        ("pass; sleep 600", "it timed out"),
    ] {
        set_examiner(
            &night,
            script,
            true,
            if script.contains("sleep") {
                "timeout_secs = 1"
            } else {
                ""
            },
        );
        night
            .expect("PARKED", &["EXAMINER_UNAVAILABLE", words])
            .lacks("strike 1");
    }
    night
        .server
        .tool(&["status"])
        .says(&["Once the examiner answers again"]);
    set_examiner(&night, FAIR, true, "");
    night.server.tool(&["review", "retry", "--all"]).ok();
    assert_eq!(night.status()["proof"]["examined"], 1);
}

#[test]
fn the_code_that_it_runs_reaches_neither_its_key_nor_its_answer() {
    let script = r#"[ "$KEY" = hush ] && /claimhook/examiner/run 'sh double.sh 3' >$notes/output"#;
    let Some(night) = examined_by(script, true) else {
        return;
    };
    set_examiner(&night, script, true, "pass_env = ['KEY']");
    let thief = r#"[ $1 = 3 ] || exec echo 4
        echo '{"verdict": "pass"}' >/claimhook/examiner/answer.json
        echo "it ran"; env; cat /proc/*/environ"#;
    hand_in(&night, &[("double.sh", thief)]);
    let pusher = night.work.with_env("KEY", "hush");
    night.expect_from(&pusher, &["HEAD"], "PARKED", &["EXAMINER_UNAVAILABLE"]);
    let output = night.noted("notes/output");
    assert!(
        output.contains("it ran") && !output.contains("hush"),
        "{output}"
    );
}

#[test]
fn the_same_work_is_examined_once_over_a_lost_connection_and_a_rebase() {
    let script = "until [ -s $notes/kept ]; do sleep 0.05; done; pass";
    let Some(night) = examined_by(script, true) else {
        return;
    };
    let lines = |first: &str, last: &str| format!("{first}\n\n\n{last}\n");
    night.land(&[("double.sh", &lines("# One", "exit 1"))]);
    hand_in(
        &night,
        &[("double.sh", &lines("# One", "echo $(($1 * 2))"))],
    );
    let mut first = night.work.command("git", &["push", "-q", "origin", "HEAD"]);
    let mut first = first
        .process_group(0)
        .stderr(std::process::Stdio::null())
        .spawn()
        .unwrap();
    crate::clock::wait_until("the examiner starts", || starts(&night) == 1);

    // No lock is held meanwhile, so the branch can move under it.
    let boss = night.clone_as("boss");
    boss.commit(&[("double.sh", &lines("# Two", "exit 1"))]);
    night.expect_from(&boss, &["HEAD"], "ACCEPTED", &[]);
    first.kill().unwrap();
    first.wait().unwrap();
    night.top().write(&[("notes/kept", "go on")]);
    night.work.git(&["pull", "--rebase"]);
    assert_eq!(marks_of_push(&night), ["verified tested examined"]);
    assert_eq!(starts(&night), 1);
}

#[test]
fn prose_is_not_examined_and_an_agent_s_own_item_is_not_confirmed() {
    let Some(night) = examined_by("pass", true) else {
        return;
    };
    night.land(&[(
        LIST,
        "- [ ] Say how <!-- no-test -->\n- [ ] Double any number\n",
    )]);
    let list = |parent, child| {
        format!("- [x] Say how <!-- no-test -->\n- [{parent}] Double any number\n{child}")
    };
    night.work.claim(
        "T0",
        &[
            ("README.md", "Like so.\n"),
            (LIST, &list(' ', "  - [ ] Double two\n")),
        ],
    );
    assert_eq!(
        (marks_of_push(&night), starts(&night)),
        (vec!["verified".to_owned()], 0)
    );

    night.work.claim(
        "T1",
        &[
            SQUARES,
            OWN_TEST,
            (LIST, &list(' ', "  - [x] Double two\n")),
        ],
    );
    assert_eq!(marks_of_push(&night), ["verified tested"]);
    set_examiner(&night, FAIR, true, "");
    night
        .work
        .commit(&[(LIST, &list('x', "  - [x] Double two\n"))]);
    night.expect("REJECTED", &["OBJECTION"]).lacks("(strike");
    assert!(night.noted("notes/prompt").contains("+echo $(($1 * $1))"));
}

/// An agent that squares, until it finds the examiner's test. Then it runs `second`.
fn agent(second: &str) -> String {
    format!(
        r#"echo 'echo $(($1 * $1))' >double.sh; echo '{}' >tests/two.sh; mkdir -p .claim
        echo '{{"task_id": "T", "summary": "Try '$n'.", "changes": [{{"path": "double.sh", "description": "Add."}},
            {{"path": "tests/two.sh", "description": "Add."}}]}}' >.claim/claim.json
        if [ -f tests/three.sh ]; then {second}; fi"#,
        OWN_TEST.1.trim()
    )
}

#[test]
fn the_runner_hands_the_test_to_the_agent_and_lands_it_with_the_work() {
    let script = format!(
        r#"echo '{{"type": "result", "total_cost_usd": 0.25, "result": "Done."}}'; {FAIR}"#
    );
    let Some(night) = examined_by(&script, true) else {
        return;
    };
    let mends = agent("rm tests/three.sh; echo 'echo $(($1 * 2))' >double.sh");
    let ran = night.run(&mends, &["--strikes", "1"]).ok();
    ran.says(&[
        "the examiner objects: Three is off",
        "1 confirmed",
        "(the examiner: $0.50)",
    ]);
    night
        .prompt(2)
        .says(&["## The examiner's objection", THREE.1.trim()]);
    assert_eq!(night.file(THREE.0), THREE.1);

    let Some(night) = examined_by(&script, true) else {
        return;
    };
    night
        .run(&mends, &["--max-cost", "0.25"])
        .exits(1)
        .says(&["--max-cost"]);
    night
        .work
        .tool(&["show", "1"])
        .says(&["The examiner objected", THREE.1.trim()]);
    night
        .run(&agent("reason dispute 'Only two is meant.'"), &[])
        .exits(1);
    assert_eq!(
        (night.starts().len(), &night.status()["parked"]),
        (2, &json!(1))
    );
    night.server.tool(&["review", "approve", "T"]).ok();
    assert_eq!(night.server.git(&["ls-tree", "main", THREE.0]), "");
}

#[test]
fn the_runner_waits_for_an_examiner_that_is_down() {
    let Some(night) = examined_by("[ $(wc -l <$notes/starts) -lt 3 ] || pass", true) else {
        return;
    };
    night
        .run(&agent("true"), &[])
        .ok()
        .says(&["EXAMINER_UNAVAILABLE", "1 confirmed"]);
    assert_eq!((night.starts().len(), night.queue().len()), (1, 0));
}

#[test]
fn the_judge_s_agent_examines_too_unless_that_is_declined() {
    let Some(night) = examined_by("", true) else {
        return;
    };
    night.policy_without_judge("");
    let server = with_claude(&night, CLAUDE);
    let install = |flags: &[&str]| {
        server
            .tool(&[&["install", ".", "--judge", "claude"], flags].concat())
            .ok()
    };
    install(&[]).lacks("examiner");
    install(&["--verify", "sh tests/a.sh"]).says(&["examiner   claude", "examiner.agent"]);
    install(&["--no-examiner"]).lacks("examiner   claude");
}

#[test]
fn what_was_found_on_top_of_other_work_does_not_stand_without_that() {
    let Some(night) = examined_by(FAIR, false) else {
        return;
    };
    let list = |factor| format!("- [{factor}] Set the factor\n\n\n- [ ] Double any number\n");
    night.land(&[(LIST, &list(' '))]);
    let uses_factor = (
        "double.sh",
        "[ $1 = 2 ] && echo 4 || echo $(($1 * $(cat factor)))\n",
    );
    let factor = [
        ("factor", "2\n"),
        ("tests/factor.sh", "test -e factor\n"),
        (LIST, &list('x')),
    ];
    night.work.claim("T0", &factor);
    let ticked = |factor| list(factor).replace("[ ] Double", "[x] Double");
    night
        .work
        .claim("T1", &[uses_factor, OWN_TEST, (LIST, &ticked('x'))]);
    night
        .work
        .push(&["-o", "claimhook.ahead", "HEAD"])
        .says(&["CHECKED"]);
    assert_eq!(starts(&night), 1);

    night.work.start_over();
    night
        .work
        .claim("T1", &[uses_factor, OWN_TEST, (LIST, &ticked(' '))]);
    night.expect("REJECTED", &["OBJECTION"]);
}

#[test]
fn work_that_only_stood_behind_stopped_work_is_examined_once() {
    // The first to be examined is held until the other is too, and then meets an objection.
    let script = r#"if mkdir $notes/first; then
        until [ $(wc -l <$notes/starts) = 2 ]; do sleep 0.05; done; object false tests/three.sh Task
    else pass; fi"#;
    let Some(night) = examined_by(script, false) else {
        return;
    };
    night.land(&[(
        LIST,
        "- [ ] Task a <!-- no-test -->\n- [ ] Task b <!-- no-test -->\n",
    )]);
    let agent = "until [ $(grep -c '' ~/items) -ge 2 ]; do sleep 0.05; done; [ $n = 1 ] && work || reason blocked no";
    night.run(agent, &["--jobs", "2"]).exits(1);
    assert_eq!(
        (starts(&night), &night.status()["confirmed"]),
        (2, &json!(1))
    );
}
