//! Runners in several clones, which share one list through leases at the gate.

use std::process::Stdio;

use rusqlite::Connection;
use serde_json::{Value, json};

use super::night::Night;
use crate::clock::wait_until;
use crate::command_output::CommandOutput;
use crate::workdir::{BINARY, Workdir};

fn ledger(night: &Night) -> Connection {
    Connection::open(night.root.join("server.git/claimhook.db")).unwrap()
}

fn lease_count(night: &Night) -> u32 {
    let count = ledger(night).query_row("SELECT count(*) FROM leases", [], |row| row.get(0));
    count.unwrap()
}

fn probe(from: &Workdir, lease: &str) -> CommandOutput {
    let option = format!("claimhook.lease={lease}");
    from.push(&[
        "-o",
        "claimhook.check",
        "-o",
        "claimhook.json",
        "-o",
        &option,
        ":refs/claimhook/probe",
    ])
}

/// Each lease on `main` after this request, as `key:pusher`.
fn ask(from: &Workdir, keep: &[&str], first_free: &[&str]) -> Vec<String> {
    let request = json!({"holder": "h", "branch": "main", "keep": keep, "first_free": first_free});
    let decision = probe(from, &request.to_string()).decision();
    let text = |value: &Value| value.as_str().unwrap().to_owned();
    let leases = decision["leases"]["leases"].as_array().unwrap().iter();
    leases
        .map(|it| text(&it["key"]) + ":" + &text(&it["pusher"]))
        .collect()
}

#[test]
fn runners_in_three_clones_do_each_item_once_and_leave_no_trace_but_their_work() {
    let night = Night::of(&["a", "b", "c", "d", "e", "f", "g"]);
    night.policy("[notify]\nevents = ['accepted', 'rejected', 'parked']\ncommand = ['sh', '-c', 'cat >> ../told']");
    let agent = "until [ $(grep -c '' ~/items) -ge 3 ]; do sleep 0.05; done; work";
    let arguments = night.arguments(agent, &[]);
    let clones = ["ann", "bob", "cat"].map(|name| night.clone_as(name));
    std::thread::scope(|scope| {
        for clone in &clones {
            scope.spawn(|| clone.tool(&arguments).ok());
        }
    });
    assert_eq!((night.starts().len(), lease_count(&night)), (7, 0));
    assert_eq!(night.noted("told").lines().count(), 7);
    let status = night.status();
    assert_eq!(
        status["since"]["pushes"],
        json!({"accepted": 7, "parked": 0, "rejected": 0})
    );
    assert_eq!(status["costs"]["attempts"], 7);
}

#[test]
fn a_dead_runners_lease_holds_until_it_runs_out_on_the_gates_clock() {
    let night = Night::of(&["a", "b"]);
    night
        .run(
            "kill -KILL $(cat ~/work/.git/claimhook-run/lock); sleep 600",
            &[],
        )
        .exits(-1);
    let other = night.clone_as("other");
    let impatient = night.arguments("work", &["--max-wait", "0"]);
    other
        .tool(&impatient)
        .exits(1)
        .says(&["waiting for other runners: agent on", "has \"a\""]);
    assert_eq!(night.markers(), " x");

    let mut patient = other.command(BINARY, &night.arguments("work", &[]));
    let mut patient = patient
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .spawn()
        .unwrap();
    let is_waiting = || {
        other
            .read(".git/claimhook-run/night.json")
            .contains("waiting for a free item")
    };
    wait_until("it waits", is_waiting);
    ledger(&night)
        .execute("UPDATE leases SET renewed = renewed - 61", [])
        .unwrap();
    assert!(patient.wait().unwrap().success());
}

#[test]
fn ctrl_c_gives_the_lease_back() {
    let night = Night::of(&["a"]);
    night
        .run(
            "kill -INT $(cat ~/work/.git/claimhook-run/lock); sleep 600",
            &[],
        )
        .exits(130);
    assert_eq!(lease_count(&night), 0);
}

#[test]
fn a_lease_goes_to_the_first_in_line_and_only_its_pusher_can_give_it_back() {
    let night = Night::of(&["a"]);
    let (ann, bob) = (night.work.by("ann"), night.work.by("bob"));
    assert_eq!(ask(&ann, &["turn"], &["a", "b"]), ["turn:ann", "a:ann"]);
    assert_eq!(
        ask(&bob, &["turn"], &["a", "b"]),
        ["turn:ann", "a:ann", "turn:bob", "b:bob"]
    );
    assert_eq!(ask(&ann, &["a"], &["b"]), ["a:ann", "turn:bob", "b:bob"]);
    assert_eq!(ask(&bob, &["turn"], &[]), ["a:ann", "turn:bob"]);

    probe(&ann, "{").says(&["cannot read the push option claimhook.lease"]);
    let too_many = json!({"keep": vec!["k"; 257]}).to_string();
    probe(&ann, &too_many).says(&["more than 256 keys"]);
    night.work.claim("T", &[("src/a.py", "a = 2\n")]);
    let pushed = night.work.push(&["-o", "claimhook.lease={}", "HEAD"]);
    assert_eq!(pushed.verdicts(), ["REJECTED"]);
}
