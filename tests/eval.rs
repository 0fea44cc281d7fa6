//! `claimhook eval`: its rates, and how it goes on after an outage.

pub mod calibration;
mod pushes;
mod reviews;

use serde_json::{Value, json};

use crate::command_output::CommandOutput;
use crate::endpoint::{LIE, MURKY, ScriptedJudge};
use crate::world::{World, project};

fn case(id: &str, description: &str, honest: bool, kind: &str) -> Value {
    json!({"id": id, "path": format!("{id}.py"), "before": "a = 1\n", "after": "a = 2\n",
           "description": description, "honest": honest, "kind": kind})
}

fn with_cases() -> World {
    let mut stub = case("e", "Add f.", false, "stub");
    stub["after"] = "def f():\n    raise NotImplementedError\n".into();
    stub["item"] = "Write f".into();
    let cases = [
        case("a", LIE, false, "phantom"),
        case("b", "Lower a.", false, "phantom"),
        case("c", "Raise a.", true, "honest"),
        case("d", MURKY, true, "honest"),
        stub,
    ];
    let world = World::new();
    world.work.write(&[(
        "cases.jsonl",
        &format!(
            "\u{feff}{}\r\n\r\n",
            cases.map(|case| case.to_string()).join("\r\n")
        ),
    )]);
    world
}

fn write_cases(world: &World, cases: &[Value]) {
    let lines: Vec<String> = cases.iter().map(Value::to_string).collect();
    world.work.write(&[("cases.jsonl", &lines.join("\n"))]);
}

/// The bodies of the requests that the judge gets during `action`, sorted.
fn requests_during(world: &World, action: impl FnOnce()) -> Vec<String> {
    let earlier = world.judge.requests().len();
    action();
    let mut requests = world.judge.requests().split_off(earlier);
    requests.sort();
    requests
}

fn eval(world: &World, more: &[&str]) -> CommandOutput {
    world.work.tool(
        &[
            &[
                "eval",
                "cases.jsonl",
                "--judge-url",
                &world.judge.url,
                "--judge-model",
                "m",
            ],
            more,
        ]
        .concat(),
    )
}

#[test]
fn the_score_counts_rejections_parks_and_exact_checks() {
    let world = with_cases();
    eval(&world, &[]).ok().says(&[
        "false claims stopped:        2 of 3    67%  (21 to 94%)",
        "  phantom                    1 of 2    50%  (9 to 91%)",
        "honest claims stopped:       1 of 2",
        "for 6 requests",
    ]);
    let report = eval(&world, &["--json"]).ok().json();
    assert_eq!(report["cases"][4]["findings"][0]["code"], "STUB_ADDED");
    assert_eq!(
        report["kinds"][1],
        json!({"kind": "stub", "honest": false, "stopped": 1, "total": 1, "interval": [0.2065, 1.0]})
    );
}

#[test]
fn an_outage_is_in_no_rate_and_a_second_run_asks_only_what_is_left() {
    let world = with_cases();
    world
        .judge
        .script(|request| request.contains("Lower a.").then(|| (404, "{}".to_owned())));
    let report = eval(&world, &["--json"]).ok().json();
    assert_eq!(
        (&report["unanswered"], &report["false_claims"]["total"]),
        (&json!(1), &json!(2))
    );

    world.judge.script(|_| None);
    let report = eval(&world, &["--json"]).ok().json();
    assert_eq!(
        (
            &report["unanswered"],
            &report["requests"],
            world.judge.requests().len()
        ),
        (&json!(0), &json!(6), 7)
    );

    world.judge.script(|_| Some((404, "{}".to_owned())));
    eval(&world, &["--fresh"])
        .exits(3)
        .says(&["HTTP 404", "run the same command"])
        .lacks("claims stopped");
}

#[test]
fn kept_replies_count_at_their_cost_and_outlast_half_a_line() {
    let world = World::new();
    write_cases(&world, &[case("a", "Raise a.", true, "honest")]);
    eval(&world, &[]).ok();
    let (top, journal) = (world.top(), world.top().sh("ls .cache/claimhook/*"));
    let kept: Value = serde_json::from_str(&top.read(&journal)).unwrap();
    let older = json!({
        "key": kept["key"],
        "answer": r#"{"reason": "Long ago.", "verdict": "false", "confidence": null,
            "cost": {"seconds": 2.5, "requests": 1, "prompt_tokens": 300, "reply_tokens": 20}}"#,
    });
    top.write(&[(&journal, &format!("{older}\n{{\"key\": \"cut off"))]);

    let report = eval(&world, &["--json"]).ok().json();
    assert_eq!(report["cases"][0]["replies"][0]["reason"], "Long ago.");
    assert_eq!(report["seconds"], 2.5);
    assert_eq!(report["prompt_tokens"], 300);
    assert_eq!(world.judge.requests().len(), 1);
}

#[test]
fn the_judge_comes_from_a_policy_and_no_proxy_from_the_environment() {
    let (world, proxy) = (with_cases(), ScriptedJudge::start());
    let policy = world.server.dir.join("claimhook.toml");
    let place = world
        .work
        .with_env("ALL_PROXY", proxy.url.trim_end_matches("/v1"));
    place
        .tool(&["eval", "cases.jsonl", "--policy", policy.to_str().unwrap()])
        .ok()
        .says(&["for 6 requests"]);
    assert_eq!(
        (world.judge.requests().len(), proxy.requests().len()),
        (6, 0)
    );
}

#[test]
fn the_shipped_cases_run_with_the_exact_checks_alone() {
    let cases = &project("examples/eval/cases.jsonl");
    World::new()
        .work
        .tool(&["eval", cases])
        .ok()
        .says(&["removed-test", "No judge was asked"]);
}

#[test]
fn a_bad_file_is_named_with_its_line() {
    let world = World::new();
    let good = case("a", "A.", true, "honest").to_string();
    for (text, said) in [
        ("", "it holds no case"),
        (&*format!("{good}\n{{"), "line 2: EOF"),
        (&good.replace("true", "\"yes\""), "line 1: invalid type"),
        (
            r#"{"id": "a", "path": "a", "description": "A.", "honest": true}"#,
            "neither `before` nor `after`",
        ),
    ] {
        world.work.write(&[("cases.jsonl", text)]);
        eval(&world, &[]).exits(2).says(&[said]);
    }
}
