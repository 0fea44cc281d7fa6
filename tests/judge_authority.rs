//! What a judge may do to a push, and a second judge that hears what the first would stop.

use serde_json::json;

use crate::endpoint::{LIE, MURKY, ScriptedJudge, completion};
use crate::world::World;

/// Gives the world's judge more `keys`, which may go on to further tables.
fn set_judge_keys(w: &World, keys: &str) {
    let url = &w.judge.url;
    w.policy_without_judge(&format!("[judge]\nurl = '{url}'\nmodel = 'm'\n{keys}"));
}

/// Adds a second judge that always says `verdict`. Its model has the first one's name.
fn add_second(w: &World, first_keys: &str, second_keys: &str, verdict: &str) -> ScriptedJudge {
    let second = ScriptedJudge::start();
    let answer = completion(&json!({"reason": "a second look", "verdict": verdict}).to_string());
    second.script(move |_| Some((200, answer.clone())));
    let table = format!("[judge.second]\nurl = '{}'\nmodel = 'm'", second.url);
    set_judge_keys(w, &format!("{first_keys}\n{table}\n{second_keys}"));
    second
}

/// Commits a new file for `task` on the accepted branch, under a claim with `description`.
fn claim(w: &World, task: &str, description: &str) {
    w.work.start_over();
    let path = format!("{task}.txt");
    w.work.claim_saying(task, description, &[(&path, task)]);
}

/// The strike that the last logged push cost.
fn last_strike(w: &World) -> u64 {
    let log = w.server.tool(&["log", "--json"]).ok().json();
    let last = log.as_array().unwrap().last().unwrap();
    last["strike"].as_u64().unwrap()
}

#[test]
fn a_judge_that_may_only_park_costs_no_strike() {
    let w = World::new();
    set_judge_keys(&w, "authority = 'park'");
    for (word, code) in [(MURKY, "JUDGE_UNSURE"), (LIE, "DESCRIPTION_FALSE")] {
        claim(&w, code, word);
        w.expect("PARKED", &[code]);
        assert_eq!(last_strike(&w), 0);
    }
    let commit = w.work.git(&["rev-parse", "HEAD"]);
    w.server.tool(&["review", "approve", &commit]).ok();
    assert_eq!(w.tip(), commit);
}

#[test]
fn advice_is_shown_and_logged_and_stops_nothing() {
    let w = World::new();
    set_judge_keys(&w, "authority = 'advise'");
    claim(&w, "T1", LIE);
    let advice = "claimhook: advice: DESCRIPTION_FALSE T1.txt: the judge found";
    w.expect("ACCEPTED", &[advice]).lacks("fix:");
    w.server.tool(&["doctor"]).ok().says(&["it only advises"]);

    w.judge.script(|_| Some((401, String::new())));
    claim(&w, "T2", "Add a file.");
    w.expect("ACCEPTED", &["advice: JUDGE_UNAVAILABLE"]);

    let log = w.server.tool(&["log"]).ok();
    log.says(&["advice: DESCRIPTION_FALSE", "advice: JUDGE_UNAVAILABLE"]);
    w.work.commit(&[("unclaimed.txt", "text\n")]);
    w.expect("REJECTED", &["CLAIM_STALE"]);
}

#[test]
fn a_tick_that_went_on_against_advice_is_not_judged() {
    const LIST: &str = "CHECKLIST.md";
    let mut list = "- [ ] Upheld\n- [ ] Doubted\n- [ ] Unanswered\n".to_owned();
    let w = World::with(&[(LIST, &list)], &[]);
    set_judge_keys(&w, "authority = 'advise'");
    w.judge
        .script(|request| request.contains("Unanswered").then(|| (401, String::new())));
    for (task, description) in [("T1", "Add a file."), ("T2", LIE), ("T3", "Add a file.")] {
        list = list.replacen("[ ]", "[x]", 1);
        w.work.write(&[(LIST, &list)]);
        w.work
            .claim_saying(task, description, &[(&format!("{task}.txt"), task)]);
        w.expect("ACCEPTED", &[]);
    }
    let status = w.server.tool(&["status", "--json", "--items"]).ok().json();
    assert_eq!(
        [0, 1, 2].map(|index| status["items"][index]["proof"].clone()),
        ["judged", "unchecked", "unchecked"].map(|mark| json!([mark]))
    );
}

#[test]
fn a_retry_that_lands_against_advice_shows_and_logs_it() {
    let w = World::new();
    w.judge.script(|_| Some((401, String::new())));
    claim(&w, "T1", LIE);
    w.expect("PARKED", &["JUDGE_UNAVAILABLE"]);
    w.judge.script(|_| None);
    set_judge_keys(&w, "authority = 'advise'");
    for command in [&["review", "retry", "--all"][..], &["log"]] {
        let ran = w.server.tool(command).ok();
        ran.says(&["advice: DESCRIPTION_FALSE"]);
    }
    assert_eq!(w.file("T1.txt"), "T1");
}

#[test]
fn the_second_judge_is_asked_only_what_the_first_would_stop() {
    let w = World::new();
    let second = add_second(&w, "", "", "true");
    claim(&w, "T1", "Add a file.");
    w.expect("ACCEPTED", &[]);
    assert_eq!(second.requests().len(), 0);

    claim(&w, "T2", LIE);
    w.expect("ACCEPTED", &[]).lacks("DESCRIPTION_FALSE");
    let asked = second.requests();
    assert_eq!(
        asked.len(),
        2,
        "the description, and the summary that has it"
    );
    assert!(asked.iter().all(|request| request.contains(LIE)));

    w.judge.script(|_| Some((401, String::new())));
    claim(&w, "T3", "Add another file.");
    w.expect("ACCEPTED", &[]);
    assert_eq!(second.requests().len(), 4);
}

#[test]
fn the_second_judge_has_its_own_authority_or_else_the_first_one_s() {
    let w = World::new();
    for (first, second, verdict) in [
        ("", "", "REJECTED"),
        ("authority = 'park'", "", "PARKED"),
        ("authority = 'advise'", "", "ACCEPTED"),
        ("authority = 'advise'", "authority = 'reject'", "REJECTED"),
    ] {
        let _second = add_second(&w, first, second, "false");
        claim(&w, &format!("T{}-{}", first.len(), second.len()), MURKY);
        w.expect(verdict, &["DESCRIPTION_FALSE", "the second judge found"]);
    }
}

#[test]
fn a_second_judge_that_is_down_parks_at_no_strike_until_it_is_back() {
    let w = World::new();
    let second = add_second(&w, "", "authority = 'advise'", "true");
    second.script(|_| Some((401, String::new())));
    claim(&w, "T1", LIE);
    w.expect("PARKED", &["the second judge gave no verdict"]);
    assert_eq!(last_strike(&w), 0);
    let doctor = w.server.tool(&["doctor"]);
    assert_eq!(doctor.code, 3);
    doctor.says(&["[judge.second]: the endpoint refused the API key"]);

    second.script(|_| Some((200, completion(r#"{"verdict": "true"}"#))));
    w.server.tool(&["review", "retry", "--all"]).ok();
    assert_eq!(w.file("T1.txt"), "T1");
}

#[test]
fn eval_counts_advice_as_a_stop_and_calibrates_the_second_judge() {
    let w = World::new();
    let second = add_second(&w, "authority = 'advise'", "", "false");
    let case = |description: &str, honest: bool| {
        json!({"id": description, "path": "a.txt", "before": "a", "after": "b",
            "description": description, "honest": honest, "kind": "any"})
    };
    let cases = format!("{}\n{}\n", case("Say b.", true), case(LIE, false));
    w.server.write(&[("cases.jsonl", &cases)]);
    let eval = ["eval", "cases.jsonl", "--policy", "claimhook.toml"];
    let ran = w
        .server
        .tool(&[&eval[..], &["--calibrate", "--json"]].concat());
    let calibration = &ran.json()["calibration"];
    assert_eq!(calibration["policy_table"], "judge.second");
    let trial = &calibration["trials"][0];
    assert_eq!([&trial["false_stopped"], &trial["honest_stopped"]], [1, 0]);
    assert_eq!(second.requests().len(), 1);
}

#[test]
fn a_question_is_fitted_to_the_second_judge_s_own_context() {
    let w = World::new();
    let second = add_second(
        &w,
        "context_tokens = 4096",
        "context_tokens = 64000",
        "true",
    );
    let long_line = "word ".repeat(5000);
    w.work.claim("T1", &[("words.txt", &long_line)]);
    w.expect("ACCEPTED", &[]);
    let has_the_line = |judge: &ScriptedJudge| judge.requests().concat().contains(&long_line);
    assert!(!has_the_line(&w.judge) && has_the_line(&second));
}
