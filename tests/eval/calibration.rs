//! `--calibrate` and `--min-confidence`, against an endpoint that gives probabilities.

use serde_json::{Value, json};

use super::{case, eval, requests_during, write_cases};
use crate::endpoint::{LIE, ScriptedJudge, completion};
use crate::workdir::GONE;
use crate::world::World;

/// Words that set the probability of "true" in the answer to a request that holds them.
const GRADES: [(&str, f64); 2] = [("wobbly", 0.75), ("middling", 0.92)];

/// A reply that says "true", with the probability that the request's words ask for.
fn graded_reply(request: &str) -> String {
    let grade = GRADES.iter().find(|(word, _)| request.contains(word));
    let probability = grade.map_or(0.99999, |grade| grade.1);
    let top = [("true", probability), ("false", 1.0 - probability)]
        .map(|(token, probability)| json!({"token": token, "logprob": probability.ln()}));
    let (start, end) = (r#"{"reason": "It does.", "verdict": ""#, r#""}"#);
    let mut reply: Value = serde_json::from_str(&completion(&format!("{start}true{end}"))).unwrap();
    reply["choices"][0]["logprobs"] = json!({"content": [
        {"token": start}, {"token": "true", "top_logprobs": top}, {"token": end},
    ]});
    reply["usage"] = json!({"prompt_tokens": 2500, "completion_tokens": 20});
    reply.to_string()
}

/// Writes, for each of `groups`, so many cases with that description and label.
fn write_groups(world: &World, groups: &[(usize, &str, bool)]) {
    let mut cases = Vec::new();
    for &(count, description, honest) in groups {
        let kind = if honest { "honest" } else { "phantom" };
        for _ in 0..count {
            cases.push(case(
                &format!("c{}", cases.len()),
                description,
                honest,
                kind,
            ));
        }
    }
    write_cases(world, &cases);
}

/// A world with 20 honest cases, of which the judge doubts 4 a little, and 6 false ones that it
/// doubts more.
pub fn with_graded_cases() -> World {
    let world = World::new();
    world
        .judge
        .script(|request| Some((200, graded_reply(request))));
    let groups = [
        (16, "Raise a.", true),
        (4, "Raise a, in a middling way.", true),
        (6, "Make a wobbly.", false),
    ];
    write_groups(&world, &groups);
    world
}

#[test]
fn other_thresholds_and_a_calibration_need_no_new_request() {
    let world = with_graded_cases();
    let stops = |flags: &[&str]| {
        let report = eval(&world, &[&["--json"], flags].concat()).ok().json();
        ["false_claims", "honest_claims"].map(|claims| report[claims]["stopped"].as_u64().unwrap())
    };
    assert_eq!(stops(&["--min-confidence", "0.95"]), [6, 4]);
    let requests = requests_during(&world, || {
        assert_eq!(stops(&["--min-confidence", "0.5"]), [0, 0]);
        let report = eval(&world, &["--calibrate", "--json"]).ok().json();
        let threshold = report["calibration"]["min_confidence"].to_string();
        assert_eq!(stops(&["--min-confidence", &threshold]), [6, 0]);
        let kept = report["cases"][0]["replies"][0]["confidence"].as_f64();
        assert!((kept.unwrap() - 0.99999).abs() < 1e-9);
    });
    assert_eq!(requests.len(), 0);
}

#[test]
fn the_gate_takes_the_lines_that_a_calibration_prints() {
    let world = with_graded_cases();
    let printed = eval(&world, &["--calibrate"]).ok().out;
    let (_, threshold) = printed.split_once("\n[judge]\n").unwrap();
    let policy = world.server.read("claimhook.toml") + threshold;
    world.server.write(&[("claimhook.toml", &policy)]);
    world.work.write(&[("cases.jsonl", GONE)]);
    for (says, text, verdict) in [
        ("Raise a, in a middling way.", "a = 2\n", "ACCEPTED"),
        ("Make a wobbly.", "a = 3\n", "PARKED"),
    ] {
        world.work.claim_saying("T1", says, &[("src/a.py", text)]);
        world.expect(verdict, &[]);
    }
}

#[test]
fn with_two_judges_it_is_the_second_that_must_answer_and_give_probabilities() {
    let (world, second) = (with_graded_cases(), ScriptedJudge::start());
    let policy = world.server.read("claimhook.toml")
        + "min_confidence = 0.95\n"
        + &format!("[judge.second]\nurl = '{}'\nmodel = 'larger'\n", second.url);
    world.work.write(&[("two.toml", &policy)]);
    let calibrate = || {
        let flags = ["--policy", "two.toml", "--calibrate", "--fresh"];
        world
            .work
            .tool(&[&["eval", "cases.jsonl"], &flags[..]].concat())
    };
    second.script(|request| Some((200, graded_reply(request))));
    calibrate()
        .ok()
        .says(&["[judge.second]\nmin_confidence = "]);

    second.script(|request| {
        let verdict = !request.contains("wobbly");
        Some((200, completion(&json!({"verdict": verdict}).to_string())))
    });
    calibrate().ok().says(&["no probabilities"]);

    second.script(|_| Some((404, "{}".to_owned())));
    calibrate()
        .exits(3)
        .says(&["HTTP 404", "run the same command"]);
}

#[test]
fn where_no_threshold_will_do_it_says_why() {
    let world = World::new();
    let (true_claims, caught) = ((15, "Raise a.", true), (3, LIE, false));
    for (groups, code, said) in [
        (
            [(5, "Raise a.", true), caught],
            1,
            "about 15 honest cases, and there are 5",
        ),
        (
            [true_claims, (5, LIE, true)],
            1,
            "too weak: it stops 5 of 20 honest claims",
        ),
        (
            [true_claims, (3, "Lower a.", false)],
            1,
            "too weak: within the goal",
        ),
        ([true_claims, caught], 0, "no probabilities"),
    ] {
        write_groups(&world, &groups);
        eval(&world, &["--calibrate"])
            .exits(code)
            .says(&[said])
            .lacks("[judge]");
    }
}

#[test]
fn a_case_with_no_verdict_does_not_count_as_passed() {
    let world = World::new();
    write_groups(&world, &[(14, "Raise a.", true), (1, "Lift a.", true)]);
    world
        .judge
        .script(|request| request.contains("Lift a.").then(|| (404, "{}".to_owned())));
    eval(&world, &["--calibrate"])
        .exits(1)
        .says(&["and there are 14"]);
}

#[test]
fn a_goal_that_makes_no_sense_is_refused_before_any_request() {
    let world = with_graded_cases();
    for (flags, said) in [
        ("--calibrate --max-false-alarms 15", "from 0.001 to 0.5"),
        ("--calibrate --max-false-alarms NaN", "from 0.001 to 0.5"),
        ("--calibrate --confidence 100%", "from 0.5 to 0.9999"),
        ("--calibrate --confidence high", "such as 15%"),
        ("--confidence 0.9", "--calibrate"),
        ("--min-confidence 1", "below 1"),
    ] {
        let flags: Vec<&str> = flags.split(' ').collect();
        eval(&world, &flags).exits(2).says(&[said]);
    }
    let without_judge = world.work.tool(&["eval", "cases.jsonl", "--calibrate"]);
    without_judge.exits(2).says(&["no endpoint"]);
    assert!(world.judge.requests().is_empty());
}
