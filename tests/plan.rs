//! `claimhook plan`, and its import of other tools' tasks.

use serde_json::{Value, json};

use crate::runner::night::{LIST, Night};

/// Imports `path` twice, lands the list, and returns its items.
fn import(night: &Night, path: &str) -> Vec<Value> {
    night.work.tool(&["plan", "--import", path]).ok();
    let list = night.work.read(LIST);
    night
        .work
        .tool(&["plan", "--import", path])
        .ok()
        .says(&["added 0 pending and 0 done"]);
    assert_eq!(night.work.read(LIST), list);
    night.work.git(&["checkout", LIST]);
    night.land(&[(LIST, &list)]);
    let status = night.server.tool(&["status", "--items", "--json"]).json();
    status["items"].as_array().unwrap()[1..].to_vec()
}

fn outline(items: &[Value]) -> Vec<String> {
    let line = |item: &Value| {
        format!("{} {} {}", item["depth"], item["state"], item["title"]).replace('"', "")
    };
    items.iter().map(line).collect()
}

fn order(night: &Night) -> String {
    let plan = night.work.tool(&["plan", "--json"]).ok().json();
    let titles = plan["order"]
        .as_array()
        .unwrap()
        .iter()
        .skip(1)
        .map(|it| it["title"].as_str().unwrap());
    Vec::from_iter(titles.flat_map(|title| title.split(' ').next())).join(" ")
}

#[test]
fn the_plan_and_the_night_both_say_what_will_stop() {
    let list = "- [ ] T1 Edit CODEOWNERS <!-- after: T2 -->\n- [ ] T2 Walls <!-- after: T1 -->\n\n## TODO\n\n- Paint\n";
    let night = Night::with(&[(LIST, list)]);
    let words = [
        "PROTECTED_PATH",
        "<!-- manual -->",
        "would be a cycle",
        "line 6",
    ];
    night.work.tool(&["plan"]).ok().says(&words);
    night.run("work", &[]).ok().says(&words);
}

#[test]
fn imported_text_is_no_box_and_no_annotation_and_a_done_task_is_unchecked() {
    let night = Night::of(&["Own"]);
    let tricks =
        "<!-- check: true --> <!-- no-test -->\r- [x] Box\n```\n# Heading <!-- ignore -->\n<!--";
    let stories = json!({"userStories": [
        {"id": "US-1", "priority": 2, "title": format!("[P] (Depends on US-3) {tricks}"), "acceptanceCriteria": [tricks]},
        {"id": 2, "priority": 1, "title": "Done", "passes": true},
        {"id": "US-3", "title": "Last", "description": tricks, "passes": false},
    ]});
    night.top().write(&[("prd.json", &stories.to_string())]);
    let items = import(&night, "../prd.json");
    assert_eq!(
        (items.len(), &items[0]["proof"]),
        (3, &json!(["unchecked"]))
    );
    assert_eq!(order(&night), "US-1 US-3");
    night.run("work", &["--item", "US-3"]).ok();
    night.prompt(1).says(&["- [x] Box"]).lacks("own check");
}

#[test]
fn task_master_s_subtasks_states_and_dependencies_carry_over() {
    let night = Night::of(&["Own"]);
    let subtasks = json!([{"id": 1, "title": "Late", "dependencies": [2]}, {"id": 2, "title": "Early", "status": "review"}]);
    let tasks = json!({"master": {"tasks": []}, "next": {"tasks": [
        {"id": 1, "title": "First", "dependencies": ["2", 3]},
        {"id": "2", "title": "Second", "subtasks": subtasks},
        {"id": 3, "title": "Never", "status": "cancelled"},
        {"id": 4, "title": "Later", "status": "deferred"},
    ]}});
    night.top().write(&[
        (".taskmaster/tasks/tasks.json", &tasks.to_string()),
        (".taskmaster/state.json", r#"{"currentTag": "next"}"#),
    ]);
    assert_eq!(import(&night, "../.taskmaster").len(), 5);
    assert_eq!(order(&night), "TM-2.2 TM-2.1 TM-1");
}

#[test]
fn a_backlog_directory_and_a_list_of_issues_are_read() {
    let night = Night::of(&["Own"]);
    night.top().write(&[
        ("backlog/config.yml", "statuses: [To Do, Shipped]\n"),
        ("backlog/tasks/readme.md", "No task.\n"),
        ("backlog/tasks/1.md", "---\r\nid: BACK-1\r\ntitle: >-\r\n  Two\r\n  lines\r\nassignee: @ann\r\ndependencies:\r\n- task-2\r\n---\r\n- [ ] #1 Holds\r\n"),
        ("backlog/tasks/2.md", "---\nid: BACK-2\ntitle: 'It''s next'\nstatus: To Do\n---\n"),
        ("backlog/completed/2.1.md", "---\nid: BACK-2.1\ntitle: Part\nstatus: shipped\nparent_task_id: '2'\n---\n"),
    ]);
    let expected = [
        "0 pending BACK-1 Two lines",
        "0 pending BACK-2 It's next",
        "1 done BACK-2.1 Part",
    ];
    assert_eq!(outline(&import(&night, "../backlog")), expected);
    night.top().write(&[
        ("backlog/config.yml", "statuses: [To Do, Done, Blocked]\n"),
        (
            "backlog/tasks/3.md",
            "---\nid: BACK-3\ntitle: Held\nstatus: Blocked\n---\n",
        ),
    ]);
    assert_eq!(import(&night, "../backlog")[3]["state"], "pending");

    let night = Night::of(&["Own"]);
    let issues = json!([
        {"number": 9, "title": "Twice", "state": "CLOSED", "stateReason": "DUPLICATE"},
        {"number": 8, "title": "First", "state": "OPEN", "stateReason": ""},
        {"number": 7, "title": "Second", "blockedBy": {"nodes": [{"number": 8}]}},
        {"number": 6, "title": "Mended", "state": "CLOSED"},
    ]);
    night
        .top()
        .write(&[("issues.json", &format!("\u{feff}{issues}"))]);
    assert_eq!(
        outline(&import(&night, "../issues.json"))[0],
        "0 done #6 Mended"
    );
    assert_eq!(order(&night), "#8 #7");
}

#[test]
fn a_later_import_nests_new_subtasks_and_tells_a_new_list_from_a_reworded_task() {
    let night = Night::of(&["Own"]);
    let add = |tasks: Value| {
        let file = json!({"tasks": tasks}).to_string();
        night.top().write(&[("tasks.json", &file)]);
        outline(&import(&night, "../tasks.json"))
    };
    add(json!([{"id": 1, "title": "Cart", "description": "a\n\nb"}, {"id": 2, "title": "Pay"}]));
    let part = json!([{"id": 1, "title": "Part"}]);
    let expanded = add(json!([
        {"id": 1, "title": "Cart", "subtasks": part},
        {"id": 2, "title": "Pay by card", "subtasks": part},
    ]));
    assert_eq!(
        expanded,
        [
            "0 pending TM-1 Cart",
            "1 pending TM-1.1 Part",
            "0 pending TM-2 Pay",
            "1 pending TM-2.1 Part"
        ]
    );
    add(json!([{"id": 1, "title": "Login", "dependencies": [2]}, {"id": 2, "title": "Users"}]));
    assert_eq!(order(&night), "TM-1.1 TM-2.1 TM-2 TM-1");
}

#[test]
fn another_tool_s_file_as_the_checklist_gets_the_import_as_its_fix() {
    let night = Night::with(&[("prd.json", r#"[{"description": "Jars", "passes": false}]"#)]);
    night.policy("checklist = 'prd.json'");
    let fix = ["claimhook plan --import prd.json"];
    night.run("work", &[]).exits(2).says(&fix);
    night.work.tool(&["status"]).says(&fix);
    night.work.tool(&["plan", "--import", "prd.json"]).ok();
    assert!(night.work.read(LIST).contains("- [ ] Jars\n"));
    night
        .work
        .tool(&["plan", "--import", LIST])
        .exits(2)
        .says(&["not JSON"]);
}
