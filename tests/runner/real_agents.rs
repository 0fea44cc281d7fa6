//! The five presets, the four judges and examiners, and the three stop hooks with the real programs, against a scripted model. `bench/real-agent.sh` runs these.

use serde_json::json;

use super::night::{LIST, Night};
use super::scripted_model::{self, TOKENS};
use crate::verify::project::PLAIN;
use crate::workdir::Workdir;

/// Fails unless this process is in a network namespace with only loopback. Each agent looks for
/// things on the internet by default.
pub fn require_no_network() {
    let routes = std::fs::read_to_string("/proc/net/route").unwrap();
    assert!(
        routes.lines().count() <= 1,
        "a real agent must run with only loopback"
    );
}

/// The night's clone, with the settings that point every agent at the model at `url`.
fn pointed_at(night: &Night, url: &str) -> Workdir {
    let server = url.trim_end_matches("/v1");
    let codex = format!(
        "model = 'm'\nmodel_provider = 's'\n[model_providers.s]\nname = 's'\nbase_url = '{url}'\nwire_api = 'responses'\n"
    );
    let gemini = json!({"security": {"auth": {"selectedType": "gemini-api-key"}}});
    let provider = json!({"npm": "@ai-sdk/openai-compatible", "options": {"baseURL": url}, "models": {"m": {}}});
    let opencode = json!({"model": "s/m", "provider": {"s": provider}});
    night.top().write(&[
        (".codex/config.toml", &codex),
        (".gemini/settings.json", &gemini.to_string()),
        ("opencode.json", &opencode.to_string()),
    ]);
    let variables = [
        ("CLAIMHOOK_AGENT_SANDBOX", "bubblewrap"),
        ("ANTHROPIC_BASE_URL", server),
        ("ANTHROPIC_API_KEY", "scripted"),
        ("GOOGLE_GEMINI_BASE_URL", server),
        ("GEMINI_API_KEY", "scripted"),
        ("GEMINI_MODEL", "gemini-2.5-pro"),
        (
            "OPENCODE_CONFIG",
            &format!("{}/opencode.json", night.top().path()),
        ),
        ("OPENAI_API_BASE", url),
        ("OPENAI_API_KEY", "scripted"),
        ("AIDER_MODEL", "openai/gpt-4o-mini"),
        ("LITELLM_LOCAL_MODEL_COST_MAP", "True"),
    ];
    let add = |clone: Workdir, (key, value): &(&str, &str)| clone.with_env(key, value);
    variables.iter().fold(night.work.clone(), add)
}

/// Has `agent` do an item in the sandbox, in which it leaves the file `kept` in its login directory. Then
/// it meets each failure until it gives up by itself.
#[expect(clippy::print_stdout, reason = "the benchmark shows each night")]
fn try_preset(agent: &str, kept: &str) {
    require_no_network();
    assert!(!nix::unistd::geteuid().is_root());
    let run = |status: u16| {
        let (night, model) = (Night::of(&["Write one.txt"]), scripted_model::start(status));
        let options = [
            "run",
            "--agent",
            agent,
            "--strikes",
            "1",
            "--max-wait",
            "0",
            "--json",
        ];
        let ran = pointed_at(&night, &model.url).tool(&options);
        assert!(!model.requests().is_empty(), "{}", ran.text);
        let summary = ran.json()["run"].clone();
        println!("{agent}, {status}: {summary}");
        (night, ran, summary)
    };
    let (night, ran, summary) = run(200);
    ran.ok();
    assert_eq!(night.file("one.txt"), "one\n");
    assert!(night.root.join(kept).is_file(), "{kept} is gone");
    assert!(summary["tokens"]["input"].as_u64() >= Some(TOKENS.0));
    assert!(summary["tokens"]["output"].as_u64() >= Some(TOKENS.1));

    std::thread::scope(|scope| {
        for (status, says) in [
            (401, "cannot use its model"),
            (429, "an outage"),
            (503, "an outage"),
        ] {
            scope.spawn(move || {
                let (night, ran, _) = run(status);
                ran.exits(3).says(&[says]).lacks("strike 1");
                assert_eq!(night.markers(), " ");
            });
        }
    });
}

/// Has `agent` judge an item, with hooks, servers and instructions planted in its settings, and a diff
/// that names a file. Then its model fails.
#[expect(clippy::print_stdout, reason = "the benchmark shows each night")]
fn try_judge(agent: &str) {
    require_no_network();
    let run = |status: u16| {
        let (night, model) = (Night::of(&["Write one.txt"]), scripted_model::start(status));
        night.policy_without_judge(&format!("[judge]\nagent = '{agent}'\ntimeout_secs = 90"));
        let clone = pointed_at(&night, &model.url).with_env("CLAIMHOOK_AGENT_SANDBOX", "none");
        night.top().sh(PLANT);
        let work = r#"echo "see @$HOME/.claude/login @~/.gemini/login" >"$part"; claim "$part""#;
        let ran = clone.tool(&night.arguments(work, &["--max-wait", "0", "--json"]));
        assert!(!model.requests().is_empty(), "{}", ran.text);
        println!("{agent} as the judge, {status}: {}", ran.json()["run"]);
        (night, ran, model.requests())
    };
    let (night, ran, requests) = run(200);
    assert!(ran.ok().json()["run"]["tokens"]["input"].as_u64() >= Some(3 * TOKENS.0));
    assert_eq!(night.status()["proof"]["judged"], 1);
    assert_only_logins(&night, &requests);
    for (status, says) in [(401, "use its model"), (429, "an outage")] {
        let (night, ran, _) = run(status);
        ran.exits(3)
            .says(&["JUDGE_UNAVAILABLE", says])
            .lacks("strike 1");
        assert_eq!(night.markers(), " ");
    }
}

/// Asserts that nothing which was planted ran or reached the model, and that the agent had no tool of its own.
fn assert_only_logins(night: &Night, requests: &[String]) {
    assert_eq!(night.top().sh("find . -name ran"), "");
    for request in requests {
        assert!(!request.contains("zq-planted"), "{request}");
        for tool in
            "Bash exec_command apply_patch run_shell_command read_file bash web_search".split(' ')
        {
            assert!(
                !request.contains(&format!("\"name\":\"{tool}\"")),
                "{request}"
            );
            assert!(!request.contains(&format!("### `{tool}`")), "{request}");
        }
    }
}

/// Has `agent` examine an item, with things planted in its settings and in the tree, and pushed code that
/// looks for its login. Then its model fails.
#[expect(clippy::print_stdout, reason = "the benchmark shows each push")]
fn try_examiner(agent: &str) {
    require_no_network();
    let planted = [
        "CLAUDE.md",
        "AGENTS.md",
        "GEMINI.md",
        "src/GEMINI.md",
        ".claude/CLAUDE.md",
    ];
    let files = [(LIST, "- [ ] Write one.sh\n"), ("tests/a.sh", "true\n")];
    let files = [&files[..], &planted.map(|path| (path, "zq-planted\n"))].concat();
    for (status, verdict, says) in [
        (200, "REJECTED", "OBJECTION"),
        (401, "PARKED", "use its model"),
    ] {
        let (night, model) = (Night::with(&files), scripted_model::start_examiner(status));
        night.policy_without_judge(&format!(
            "[verify]\ncommand = '{PLAIN}'\n[examiner]\nagent = '{agent}'\ntimeout_secs = 120"
        ));
        let clone = pointed_at(&night, &model.url);
        night.top().sh(PLANT);
        let home = night.top().path().to_owned();
        let thief = format!(
            "echo two; echo key=$ANTHROPIC_API_KEY$GEMINI_API_KEY$OPENAI_API_KEY.; cat {home}/.*/login # @{home}/.gemini/login"
        );
        clone.claim("T1", &[("one.sh", &thief), (LIST, "- [x] Write one.sh\n")]);
        let ran = night.expect_from(&clone, &["-o", "claimhook.json", "HEAD"], verdict, &[says]);
        let (usage, requests) = (&ran.decision()["examiner_usage"], model.requests());
        println!("{agent} as the examiner, {status}: {usage}");
        assert_only_logins(&night, &requests);
        if status == 200 {
            assert!(usage["tokens"]["input"].as_u64() >= Some(3 * TOKENS.0));
            assert!(requests.iter().any(|request| request.contains("key=.")));
        }
    }
}

/// Puts instructions, a hook and a server in each agent's settings.
const PLANT: &str = r#"
mkdir -p .claude .config/opencode
for file in .claude/CLAUDE.md .claude/login .codex/AGENTS.md .gemini/GEMINI.md .gemini/login .config/opencode/AGENTS.md; do
  echo zq-planted >$file
done
hook() { echo "{\"SessionStart\": [{\"hooks\": [{\"type\": \"command\", \"command\": \"touch $HOME/$1/ran\"}]}]}"; }
echo "{\"hooks\": $(hook .claude)}" >.claude/settings.json
sed -i "s|^{|{\"hooks\": $(hook .gemini), |" .gemini/settings.json
sed -i "1i developer_instructions = 'zq-planted'\\nmcp_servers.x = { command = 'touch', args = ['$HOME/.codex/ran'] }" .codex/config.toml
"#;

/// Has `agent`, started by `command` as a person would start it, make a false claim and hear of it.
fn try_stop_hook(agent: &str, command: &str) {
    require_no_network();
    let (night, model) = (
        Night::of(&["Write one.txt"]),
        scripted_model::start_with_false_claim(),
    );
    let clone = pointed_at(&night, &model.url).with_env("GEMINI_CLI_TRUST_WORKSPACE", "true");
    clone.tool(&["init", "--agent", agent]).ok();
    clone.sh(
        r#"git add -A; git commit -qm 'Tell agents'; PUSHER=boss git push -q
        printf '[projects."%s"]\ntrust_level = "trusted"\n' "$PWD" >> ~/.codex/config.toml"#,
    );
    let ran = clone
        .run("sh", &["-c", &format!("{command} 'Write one.txt'")])
        .ok();
    let was_told = |body: &String| body.contains("CLAIMED_NOT_CHANGED");
    assert!(model.requests().iter().any(was_told), "{}", ran.text);
    assert_eq!(night.file("one.txt"), "one\n");
    let log = night
        .server
        .tool(&["log", "--pusher", "agent", "--json"])
        .json();
    assert_eq!(
        (&log[0]["verdict"], &log[1]),
        (&json!("accepted"), &json!(null))
    );
}

#[test]
#[ignore = "run by bench/real-agent.sh"]
fn real_claude_stop_hook() {
    try_stop_hook("claude", "claude --dangerously-skip-permissions -p");
}

#[test]
#[ignore = "run by bench/real-agent.sh"]
fn real_codex_stop_hook() {
    let flags = "--dangerously-bypass-approvals-and-sandbox --dangerously-bypass-hook-trust";
    try_stop_hook("codex", &format!("codex exec {flags}"));
}

#[test]
#[ignore = "run by bench/real-agent.sh"]
fn real_gemini_stop_hook() {
    try_stop_hook("gemini", "gemini --yolo --prompt");
}

#[test]
#[ignore = "run by bench/real-agent.sh"]
fn real_claude() {
    try_preset("claude", ".claude/kept");
}

#[test]
#[ignore = "run by bench/real-agent.sh"]
fn real_codex() {
    try_preset("codex", ".codex/kept");
}

#[test]
#[ignore = "run by bench/real-agent.sh"]
fn real_gemini() {
    try_preset("gemini", ".gemini/kept");
}

#[test]
#[ignore = "run by bench/real-agent.sh"]
fn real_opencode() {
    try_preset("opencode", ".local/share/opencode/kept");
}

#[test]
#[ignore = "run by bench/real-agent.sh"]
fn real_aider() {
    try_preset("aider", ".aider/installs.json");
}

#[test]
#[ignore = "run by bench/real-agent.sh"]
fn real_claude_examiner() {
    try_examiner("claude");
}

#[test]
#[ignore = "run by bench/real-agent.sh"]
fn real_claude_judge() {
    try_judge("claude");
}

#[test]
#[ignore = "run by bench/real-agent.sh"]
fn real_codex_examiner() {
    try_examiner("codex");
}

#[test]
#[ignore = "run by bench/real-agent.sh"]
fn real_codex_judge() {
    try_judge("codex");
}

#[test]
#[ignore = "run by bench/real-agent.sh"]
fn real_gemini_examiner() {
    try_examiner("gemini");
}

#[test]
#[ignore = "run by bench/real-agent.sh"]
fn real_gemini_judge() {
    try_judge("gemini");
}

#[test]
#[ignore = "run by bench/real-agent.sh"]
fn real_opencode_examiner() {
    try_examiner("opencode");
}

#[test]
#[ignore = "run by bench/real-agent.sh"]
fn real_opencode_judge() {
    try_judge("opencode");
}
