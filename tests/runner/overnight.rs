//! The overnight example, with a stand-in for opencode and with the real one.

use serde_json::{Value, json};

use super::night::{LIST, Night};
use crate::endpoint::{LIE, ScriptedJudge};
use crate::workdir::Workdir;
use crate::world::project;

fn at_night(night: &Night, model: &ScriptedJudge) -> Workdir {
    night
        .work
        .with_env("MODEL_SERVER", model.url.trim_end_matches("/v1"))
        .with_env("VERIFY", "test -e src")
}

#[test]
fn the_lines_of_the_crontab_run() {
    let (night, model) = (Night::of(&["one"]), ScriptedJudge::start());
    night.arguments("work", &[]);
    let copy = format!(
        "cp -R '{}' ~; ln -s work ~/app; mkdir ~/bin; cp ~/agent ~/bin/opencode",
        project("examples/overnight")
    );
    night.work.sh(&copy);
    let crontab = night.noted("overnight/crontab");
    let commands: Vec<&str> = crontab
        .lines()
        .filter_map(|line| Some(line.split_once(" * * * ")?.1))
        .collect();
    let mail = at_night(&night, &model).sh(&format!("PATH=~/bin:$PATH\n{}", commands.join("\n")));
    assert!(
        mail.contains("100% done") && night.noted("overnight/report.html").contains("<html"),
        "{mail}"
    );
    night.prompt(1).says(&["follow its style"]);
}

/// A streamed reply that writes the item's file and its claim. Its first claim for `two` is false.
fn reply_to(request: &Value) -> String {
    let last = request["messages"].as_array().unwrap().last().unwrap();
    let prompt = last["content"].to_string();
    let item = ["one", "two", "three"]
        .into_iter()
        .find(|item| prompt.contains(&format!("Write {item}.txt")));
    let (delta, finish) = match item
        .filter(|_| request["tools"].is_array() && last["role"] == "user")
    {
        Some(item) => {
            let says = if item == "two" && !prompt.contains("DESCRIPTION_FALSE") {
                LIE
            } else {
                "Add it."
            };
            let path = format!("{item}.txt");
            let claim = json!({"task_id": item, "summary": "Add a file.", "changes": [{"path": path, "description": says}]});
            let write = |index: u8, path: &str, content: String| {
                let arguments = json!({"filePath": path, "content": content}).to_string();
                json!({"index": index, "id": format!("call{index}"), "type": "function", "function": {"name": "write", "arguments": arguments}})
            };
            let calls = [
                write(0, &path, item.to_owned()),
                write(1, ".claim/claim.json", claim.to_string()),
            ];
            (
                json!({"role": "assistant", "tool_calls": calls}),
                "tool_calls",
            )
        }
        None => (json!({"role": "assistant", "content": "Done."}), "stop"),
    };
    format!(
        "data: {}\n\ndata: [DONE]\n\n",
        json!({"choices": [{"index": 0, "delta": delta, "finish_reason": finish}]})
    )
}

#[test]
#[ignore = "run by bench/real-agent.sh"]
fn real_opencode_completes_three_items() {
    super::real_agents::require_no_network();
    let night = Night::with(&[(
        LIST,
        "- [ ] Write one.txt\n- [ ] Write two.txt\n- [ ] Write three.txt\n",
    )]);
    let model = ScriptedJudge::start();
    model.script(|body| Some((200, reply_to(&serde_json::from_str(body).ok()?))));
    let ran = at_night(&night, &model)
        .with_env("CLAIMHOOK_AGENT_SANDBOX", "bubblewrap")
        .run(
            &project("examples/overnight/night.sh"),
            &[night.work.path()],
        );
    println!("{}", ran.text);
    ran.ok()
        .says(&["strike 1 of 3", "DESCRIPTION_FALSE", "100% done"]);
    assert_eq!(
        ["one.txt", "two.txt", "three.txt"].map(|path| night.file(path)),
        ["one", "two", "three"]
    );
}
