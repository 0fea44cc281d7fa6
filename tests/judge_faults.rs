//! What a pusher sees when the judge fails, is slow, or is not configured, and what neither may see.

use std::io::{BufRead, BufReader};
use std::process::Stdio;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use crate::clock::wait_until;
use crate::endpoint::completion;
use crate::world::World;

#[test]
fn a_failing_judge_parks_at_no_strike_and_never_shows_the_key() {
    let w = World::new();
    w.server.write(&[("key", "hunter2-secret\n")]);
    w.policy_without_judge(&format!(
        "[judge]\nurl = '{}'\nmodel = 'm'\ntimeout_secs = 2\napi_key_file = 'key'",
        w.judge.url
    ));
    let replies = [
        (401, r#"{"error": "bad key hunter2-secret"}"#.to_owned()),
        (200, completion("Fine by me!")),
        (200, completion("{}")),
        (503, String::new()),
    ];
    for (n, reply) in replies.into_iter().enumerate() {
        w.judge.script(move |_| Some(reply.clone()));
        w.work.start_over();
        w.work.claim("T1", &[("src/a.py", &format!("a = 1{n}\n"))]);
        w.expect("PARKED", &["JUDGE_UNAVAILABLE"])
            .lacks("hunter2")
            .lacks("strike 1");
    }
    w.server.tool(&["log", "--json"]).ok().lacks("hunter2");
}

#[test]
fn a_secret_that_was_there_before_reaches_neither_the_judge_nor_the_log() {
    let mut random = fastrand::Rng::with_seed(7);
    let secrets: [String; 4] =
        std::array::from_fn(|_| (0..36).map(|_| random.alphanumeric()).collect());
    let [removed, beside, in_item, said] = secrets.clone().map(|secret| format!("ghp_{secret}"));
    let list = |mark| format!("- [{mark}] Stop using {in_item}\n");
    let kept = format!("kept = '{beside}'\n");
    let w = World::with(
        &[
            ("src/conf.py", &format!("{kept}gone = '{removed}'\n")),
            ("CHECKLIST.md", &list(' ')),
        ],
        &[],
    );
    let answer = serde_json::json!({"verdict": "no", "reason": format!("It keeps {said}.")});
    w.judge
        .script(move |_| Some((200, completion(&answer.to_string()))));
    w.work.write(&[("CHECKLIST.md", &list('x'))]);
    w.work.claim("T1", &[("src/conf.py", &kept)]);
    let pushed = w.expect("REJECTED", &["TASK_INCOMPLETE", "It keeps [secret]."]);

    let asked = w.judge.requests().concat();
    for shown in ["-gone = '[secret]'", " kept = '[secret]'", "using [secret]"] {
        assert!(asked.contains(shown), "{shown} is not in {asked}");
    }
    let log = w.server.tool(&["log", "--json"]).ok().out;
    for text in [asked, pushed.text, log] {
        assert!(!secrets.iter().any(|it| text.contains(it)), "{text}");
    }
}

#[test]
fn a_refused_parameter_is_left_out_of_the_next_push() {
    let w = World::new();
    let has_temperature = |request: &str| request.contains("\"temperature\":");
    let refusal = (
        400,
        r#"{"error": "temperature is not supported"}"#.to_owned(),
    );
    w.judge
        .script(move |request| has_temperature(request).then(|| refusal.clone()));
    // A refusal lapses at midnight, which at most one of the later pushes can meet.
    let pushes_that_sent_it = (2..5).filter(|n| {
        let earlier = w.judge.requests().len();
        w.work.claim("T1", &[("src/a.py", &format!("a = {n}\n"))]);
        w.expect("ACCEPTED", &[]);
        has_temperature(&w.judge.requests()[earlier..].concat())
    });
    assert!(matches!(pushes_that_sent_it.count(), 1 | 2));
}

#[test]
fn doctor_tells_of_a_threshold_that_does_nothing() {
    let w = World::new();
    w.server.tool(&["doctor"]).ok().says(&["no probabilities"]);
    w.policy_without_judge(&format!(
        "[judge]\nurl = '{}'\nmodel = 'm'\nmin_confidence = 0",
        w.judge.url
    ));
    w.server.tool(&["doctor"]).ok().lacks("no probabilities");
}

#[test]
fn a_slow_judge_shows_progress() {
    let w = World::new();
    // The judge answers only after the pusher has seen the first line of progress.
    let progress_seen = Arc::new(AtomicBool::new(false));
    let seen = progress_seen.clone();
    w.judge.script(move |_| {
        wait_until("progress is shown", || seen.load(Ordering::SeqCst));
        None
    });
    let commit = w.work.claim("T1", &[("src/a.py", "a = 2\n")]);

    let mut command = w.work.command("git", &["push", "origin", "HEAD"]);
    let mut push = command.stderr(Stdio::piped()).spawn().unwrap();
    let mut said = String::new();
    for line in BufReader::new(push.stderr.take().unwrap()).lines() {
        said += &line.unwrap();
        progress_seen.store(said.contains("judging: 0 of 2"), Ordering::SeqCst);
    }
    assert!(push.wait().unwrap().success(), "{said}");
    assert!(said.contains("claimhook: ACCEPTED"), "{said}");
    assert_eq!(w.tip(), commit);
}

#[test]
fn without_a_judge_every_verdict_says_so() {
    let w = World::new();
    w.policy_without_judge("");
    w.work.commit(&[("src/a.py", "a = 2\n")]);
    w.expect("REJECTED", &["No judge is configured"]);
    w.work.claim_listing("T1", &["src/a.py"], &[]);
    let ran = w.expect_from(
        &w.work,
        &["-o", "claimhook.json", "HEAD"],
        "ACCEPTED",
        &["No judge is configured"],
    );
    assert_eq!(ran.decision()["judged"], false);
}
