//! Working the queue from a clone: as an operator over git, and as the owner of a local gate.

use crate::endpoint::MURKY;
use crate::hosted::project::{Hosted, LIST};
use crate::world::World;

const REASON: &str = "두 줄 \"quoted\" \\ $(x) 🙂\r\n\tclaimhook: ACCEPTED\nالسطر الثاني";

fn park(w: &World, task: &str, content: &str) {
    w.work.claim_saying(task, MURKY, &[(task, content)]);
    w.expect("PARKED", &[]);
    w.work.start_over();
}

#[test]
fn an_operator_acts_through_a_push_and_is_logged() {
    let w = World::new();
    let boss = w.clone_as("boss");
    for task in ["T1", "T2", "T3"] {
        park(&w, task, "1\n");
    }
    let outcome = boss
        .tool(&["review", "approve", "t1", "--json"])
        .ok()
        .json();
    assert_eq!(outcome["new"], w.tip());
    assert_eq!(boss.git(&["rev-parse", "origin/main"]), w.tip());
    boss.tool(&["review", "reject", "T2", "--reason", REASON])
        .ok();
    let closed = w.server.tool(&["review", "show", "T2", "--json"]).json();
    assert_eq!(
        [&closed["closed"]["reason"], &closed["closed"]["by"]],
        [REASON, "boss"]
    );

    boss.tool(&["review", "retry", "--all"])
        .exits(1)
        .says(&["JUDGE_UNSURE"]);
    w.policy_without_judge("");
    boss.tool(&["review", "retry", "T3"]).ok();
    assert_eq!((w.file("T3").as_str(), w.queue().len()), ("1\n", 0));

    for filter in [
        &[][..],
        &["--task", "T2"],
        &["--pusher", "boss", "--since", "1h", "-n", "2"],
    ] {
        let args = [&["log", "--json"], filter].concat();
        assert_eq!(boss.tool(&args).ok().json(), w.server.tool(&args).json());
    }
    w.assert_sound();
}

#[test]
fn nobody_else_can_and_errors_keep_their_exit_codes() {
    let w = World::new();
    park(&w, "T1", "1\n");
    park(&w, "T1", "2\n");
    for args in [
        &["review", "approve", "T1"][..],
        &["review", "reject", "T1", "--reason", "No."],
        &["review", "retry", "--all"],
        &["log"],
    ] {
        w.work.tool(args).exits(1).says(&["knows you as agent"]);
    }
    // The option counts only with a probe, so it cannot ride on a push that might land.
    let option = r#"claimhook.operator={"action":"retry"}"#;
    let boss = w.work.by("boss");
    boss.commit(&[("x", "1\n")]);
    w.expect_from(
        &boss,
        &["-o", option, "HEAD"],
        "REJECTED",
        &["no push option"],
    );

    boss.tool(&["review", "approve", "T9"])
        .exits(2)
        .says(&["no open entry"]);
    boss.tool(&["review", "approve", "T1"])
        .exits(2)
        .says(&["several entries"]);
    boss.tool(&["review", "reject", "T1", "--reason", &"글".repeat(30_000)])
        .exits(2)
        .says(&["shorter reason"]);
    assert_eq!(w.queue().len(), 2);
}

#[test]
fn the_owner_of_a_local_gate_approves_and_requeues_and_an_agent_cannot() {
    let p = Hosted::new(&["held", "wrong"]);
    p.policy("[paths]\nreview = ['held']");
    let tries = format!(
        "for action in 'review approve held' 'review retry --all' 'review reject held --reason No' log sync; do
           claimhook $action; echo $? >> ~/codes
           env -u CLAIMHOOK_RUN claimhook $action; echo $? >> ~/codes
           claimhook -C '{}' $action; echo $? >> ~/codes
         done
         for action in 'review approve held' uninstall \"land $PWD main\"; do
           env -u CLAIMHOOK_RUN claimhook -C '{}' $action; echo $? >> ~/codes
         done",
        p.work.path(),
        p.gate.path()
    );
    let agent = format!(
        "work; [ $item = held ] && exit; claim other; [ $CLAIMHOOK_ATTEMPT = 1 ] || exit 0\n{tries}"
    );
    p.night(&agent);
    assert_eq!(p.work.sh("sort ~/codes | uniq -c | tr -s ' '"), "18 1");
    assert_eq!(p.markers(), " !");

    p.work.tool(&["review", "approve", "held"]).ok();
    assert_eq!(p.work.git(&["show", "gate/main:held"]), "held");
    let by_agent = p.work.with_env("CLAIMHOOK_RUN", "1");
    p.dead_letter("wrong");
    by_agent.tool(&["requeue", "--reason", "Please"]).exits(1);
    p.work.tool(&["requeue", "--reason", "Clearer now"]).ok();
    assert_eq!(
        p.work.git(&["show", &format!("gate/main:{LIST}")]),
        "- [x] held\n- [ ] wrong"
    );
    p.work
        .tool(&["log"])
        .ok()
        .says(&["requeue accepted", "close approved"]);
    p.night("work").ok();
}

#[test]
fn the_runners_agent_is_refused_every_command_that_is_not_meant_for_it() {
    const OPEN_TO_AGENTS: [&str; 8] = [
        "claim",
        "check",
        "watch",
        "status",
        "show",
        "report",
        "completions",
        "help",
    ];
    let w = World::new();
    park(&w, "T1", "1\n");
    let agent = w.server.with_env("CLAIMHOOK_RUN", "1");
    let help = agent.tool(&["--help"]).ok().out;
    let listed = regex::Regex::new(r"(?m)^  ([a-z]+)  ").unwrap();
    let commands = Vec::from_iter(listed.captures_iter(&help).map(|it| it[1].to_owned()));
    assert!(commands.len() > 20, "{help}");
    for command in commands
        .iter()
        .filter(|it| !OPEN_TO_AGENTS.contains(&it.as_str()))
    {
        let args: &[&str] = match command.as_str() {
            "land" => &["../work", "main"],
            "publish" => &["--branch", "night"],
            "review" => &["approve", "T1"],
            "run" => &["--", "true"],
            "requeue" => &["--reason", "Please"],
            "eval" => &["cases.jsonl"],
            _ => &[],
        };
        let refused = agent.tool(&[&[command.as_str()], args].concat());
        refused.exits(1).says(&["cannot act as the gate's owner"]);
    }
    for args in [
        &["status"][..],
        &["review", "list"],
        &["review", "show", "T1"],
    ] {
        agent.tool(args).ok();
    }
    assert_eq!(w.queue().len(), 1);
}
