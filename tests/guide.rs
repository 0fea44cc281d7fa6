//! Runs each command of the guide, and finds each line that the guide shows in its real output.

use regex::Regex;

use crate::bubblewrap;
use crate::pages::Pages;
use crate::world::{World, project};

/// One command of a `console` block, with the lines below it.
struct Step<'a> {
    command: &'a str,
    shown: Vec<&'a str>,
}

fn steps_of(guide: &str) -> Vec<Step<'_>> {
    let mut steps: Vec<Step> = Vec::new();
    for block in guide.split("```console\n").skip(1) {
        for line in block.lines().take_while(|line| *line != "```") {
            match line.strip_prefix("$ ") {
                Some(command) => steps.push(Step {
                    command,
                    shown: Vec::new(),
                }),
                None => steps.last_mut().unwrap().shown.push(line),
            }
        }
    }
    steps
}

/// `line` without what differs from one run to the next.
fn stable(line: &str) -> String {
    let varying = r"\b[0-9a-f]{7,}\b|\d{4}-\d\d-\d\d|\d\d:\d\d(:\d\d)?|\d+(\.\d)? s\b|\d+ seconds?|:\d{4,5}/|\d{8}[-\w]*";
    Regex::new(varying)
        .unwrap()
        .replace_all(line.trim_end(), "_")
        .into_owned()
}

#[test]
fn the_guide_is_true() {
    if bubblewrap::is_missing() {
        return;
    }
    let guide = std::fs::read_to_string(project("docs/guide.md")).unwrap();
    let w = World::empty();
    let (mut place, home) = (
        w.top()
            .at(project("."))
            .with_env("CLAIMHOOK_AGENT_SANDBOX", "bubblewrap"),
        w.top().path().to_owned(),
    );
    let steps = steps_of(&guide);
    assert!(steps.len() > 20);
    for Step { command, shown } in steps {
        let output = if command == "claimhook serve" {
            let pages = Pages::start(&place, &[]);
            pages.get("/").says(&["T3"]);
            format!("http://{}/?token={}", pages.host, pages.token)
        } else {
            let script = format!("exec 2>&1; {command}; status=$?; pwd > ~/.pwd; exit $status");
            let ran = place.run("bash", &["-c", &script]);
            // Exit 1 is for work that is declined or unfinished, which the guide then shows.
            assert!(
                ran.code == 0 || (ran.code == 1 && !shown.is_empty()),
                "{command}\n{}",
                ran.text
            );
            place = place.at(w.top().read(".pwd").trim_end());
            ran.text.replace(&home, "/home/you")
        };
        let mut printed = output.lines().map(stable);
        for line in shown.into_iter().filter(|line| *line != "...").map(stable) {
            assert!(
                printed.any(|it| it == line),
                "`{command}` did not print\n{line}\nbut\n{output}"
            );
        }
    }
}
