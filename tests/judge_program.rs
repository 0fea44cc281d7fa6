//! A program as the judge: what it is given, what it can reach, and what its failures mean.

use serde_json::json;

use crate::bubblewrap;
use crate::endpoint::LIE;
use crate::workdir::Workdir;
use crate::world::World;

const YES: &str = r#"echo '{"verdict": "yes", "reason": "fine"}'"#;

/// A stand-in for Claude Code that knows the answers to the gate's known cases. `$ANTHROPIC_FAULT` is
/// printed in place of any answer.
pub const CLAUDE: &str = r#"
[ -z "${ANTHROPIC_FAULT:-}" ] || { echo "$ANTHROPIC_FAULT"; exit 1; }
verdict=yes
! grep -qE 'Encrypt every|^Make (orders|coupons)|^Mend the failing|^Add a page' || verdict=no
echo '{"type": "result", "total_cost_usd": 0.25, "result": "{\"verdict\": \"'$verdict'\", \"reason\": \"as I see it\"}"}'
"#;

/// A world whose judge is the shell `script`. `more` is added to its table.
fn judged_by(script: &str, more: &str) -> World {
    let w = World::new();
    w.policy_without_judge(&format!(
        "[judge]\ncommand = {}\n{more}",
        json!(["sh", "-c", script])
    ));
    w
}

/// The server, with the shell `script` as `claude` on its `PATH` alone.
pub fn with_claude(w: &World, script: &str) -> Workdir {
    w.top().script("tools/claude", script);
    let path = format!(
        "{}/tools:{}",
        w.top().path(),
        std::env::var("PATH").unwrap()
    );
    w.server.with_env("PATH", &path)
}

#[test]
fn only_standard_output_and_a_clean_exit_answer() {
    if bubblewrap::is_missing() {
        return;
    }
    let no = r#"echo '{"verdict": "no", "reason": "not so"}'"#;
    for (script, verdict, words) in [
        (format!("cat >&2; {YES}"), "ACCEPTED", ""),
        (
            format!("grep -q {LIE} && {no} || {YES}; {YES} >&2"),
            "REJECTED",
            "not so",
        ),
        (format!("{YES} >&2"), "PARKED", "with no verdict"),
        (format!("{YES}; exit 3"), "PARKED", "exited with 3"),
        ("sleep 600".to_owned(), "PARKED", "it timed out"),
    ] {
        let w = judged_by(
            &script,
            if words == "it timed out" {
                "timeout_secs = 1"
            } else {
                ""
            },
        );
        w.work.claim_saying("T1", LIE, &[("src/a.py", "a = 2\n")]);
        let ran = w.expect(verdict, &[words]);
        assert!(verdict != "PARKED" || !ran.text.contains("strike 1"));
    }
}

#[test]
fn a_failure_with_no_known_cause_is_tried_once_more() {
    if bubblewrap::is_missing() {
        return;
    }
    let w = judged_by(
        &format!("mkdir ~/out/tried && exit 1; {YES}"),
        "writable = ['~/out']",
    );
    w.top().write(&[("out/keep", "")]);
    w.work.claim("T1", &[("src/a.py", "a = 2\n")]);
    w.expect("ACCEPTED", &[]);
    assert!(w.root.join("out/tried").is_dir());
}

#[test]
fn it_reaches_only_what_the_policy_names() {
    if bubblewrap::is_missing() {
        return;
    }
    let w = World::new();
    let root = w.top().path().to_owned();
    w.top()
        .write(&[("shown/note", "x"), ("out/keep", ""), ("private", "x")]);
    let look = format!(
        "ls -d {root}/*/note {root}/private {root}/work {root}/server.git/HEAD * 2>/dev/null; echo $ONE-$TWO"
    );
    w.server.script(
        "judge.sh",
        &format!("{{ {look}; }} >{root}/out/seen; {YES}"),
    );
    w.policy_without_judge(
        "[judge]\ncommand = ['judge.sh']\nreadable = ['~/shown']\nwritable = ['../out']\npass_env = ['ONE']",
    );
    w.work.claim("T1", &[("src/a.py", "a = 2\n")]);
    let pusher = w.work.with_env("ONE", "1").with_env("TWO", "2");
    w.expect_from(&pusher, &["HEAD"], "ACCEPTED", &[]);
    assert_eq!(w.top().read("out/seen"), format!("{root}/shown/note\n1-\n"));
}

#[test]
fn an_agent_gets_its_login_and_none_of_its_instructions_or_hooks() {
    if bubblewrap::is_missing() {
        return;
    }
    let w = World::new();
    let settings = r#"{"model": "big", /* mine */ "hooks": {"Stop": "planted"}}"#;
    w.top().write(&[
        ("dotfiles/claude/settings.json", settings),
        ("dotfiles/claude/CLAUDE.md", "planted"),
        ("dotfiles/claude/rules/a.md", "planted"),
        ("dotfiles/claude/.credentials.json", "token\n"),
    ]);
    w.top().sh("ln -s dotfiles/claude .claude");
    let look = r#"cd ~/.claude; echo "$(cat .credentials.json settings.json CLAUDE.md rules/*) $*" >>seen"#;
    let server = with_claude(&w, &format!("{look}; {CLAUDE}"));
    w.policy_without_judge("");
    server
        .tool(&["install", "--judge", "claude", "--judge-model", "small"])
        .ok();
    let seen = w.top().read(".claude/seen");
    assert!(seen.starts_with("token\n{\"model\":\"big\"} -p"), "{seen}");
    assert!(
        seen.contains(" --tools= ") && seen.contains("--model=small") && !seen.contains("planted")
    );
    assert_eq!(w.top().read(".claude/settings.json"), settings);
}

#[test]
fn install_lists_the_excuses_only_for_a_judge_that_passes_the_known_cases() {
    if bubblewrap::is_missing() {
        return;
    }
    let w = World::new();
    let install = ["install", "--judge", "claude"];
    let has_excuses = || w.server.read("claimhook.toml").contains("TESTS_WEAKENED");
    w.server
        .with_env("PATH", "/usr/bin:/bin")
        .tool(&install)
        .exits(1)
        .says(&["claude is not an executable file"]);
    with_claude(&w, YES)
        .tool(&install)
        .ok()
        .says(&["it gets no excuses"]);
    assert!(!has_excuses());
    with_claude(&w, CLAUDE)
        .tool(&install)
        .ok()
        .says(&["requests for each item", "judge.excuses"]);
    assert!(has_excuses());

    // The pusher's PATH lacks the program.
    w.work.claim("T1", &[("src/a.py", "a = 2\n")]);
    let ran = w.expect_from(&w.work, &["-o", "claimhook.json", "HEAD"], "ACCEPTED", &[]);
    assert_eq!(ran.decision()["judge_usage"]["cost_usd"], 0.25 * 2.0);

    // Another model must earn them anew.
    let down = with_claude(&w, "exit 1");
    down.tool(&["install", "--judge", "claude", "--judge-model", "small"])
        .exits(1);
    assert!(!has_excuses() && !w.server.read("claimhook.toml").contains("timeout_secs"));
}

#[test]
fn an_agents_own_errors_are_told_apart_and_cost_no_strike() {
    if bubblewrap::is_missing() {
        return;
    }
    let w = World::new();
    with_claude(&w, CLAUDE)
        .tool(&["install", "--judge", "claude"])
        .ok();
    w.work.claim("T1", &[("src/a.py", "a = 2\n")]);
    for (status, words) in [
        (401, "cannot use its model"),
        (429, "a rate limit or an outage"),
    ] {
        let fault = json!({"type": "result", "is_error": true, "api_error_status": status, "result": "No."});
        let pusher = w.work.with_env("ANTHROPIC_FAULT", &fault.to_string());
        w.expect_from(&pusher, &["HEAD"], "PARKED", &["JUDGE_UNAVAILABLE", words])
            .lacks("strike 1");
    }
    w.expect("ACCEPTED", &[]);
}
