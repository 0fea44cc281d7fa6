//! Agents that a person drives: `check --worktree`, and the stop hook.

use serde_json::{Value, json};

use crate::workdir::{CLAIM, Workdir};
use crate::world::World;

const SETTINGS: &str = ".claude/settings.json";

/// Runs the hook that `init --agent claude` installed, as Claude Code would.
fn stop(clone: &Workdir, is_sent_back: bool) -> Value {
    let settings: Value = serde_json::from_str(&clone.read(SETTINGS)).unwrap();
    let command = settings["hooks"]["Stop"][0]["hooks"][0]["command"]
        .as_str()
        .unwrap();
    let input = json!({"cwd": clone.at("src").path(), "session_id": "../s", "stop_hook_active": is_sent_back});
    clone
        .feed("sh", &["-c", command], input.to_string().as_bytes())
        .ok()
        .json()
}

fn world_with_hook() -> World {
    let w = World::new();
    w.work.tool(&["init", "--agent", "Claude"]).ok();
    w.land(&[]);
    w.work.git(&["rm", "-q", "--cached", SETTINGS]);
    w.work
        .sh("git commit -qm 'Keep the settings out' && PUSHER=boss git push -q");
    w
}

#[test]
fn the_working_tree_is_checked_as_the_next_commit_and_stays_as_it_is() {
    let w = World::new();
    w.work.tool(&["check", "--worktree"]).ok();
    w.work.write(&[
        ("src/a.py", "a = 2\n"),
        ("새 파일", "1\n"),
        (".git/info/exclude", "*.log\n"),
        ("x.log", ""),
    ]);
    w.work.git(&["add", "src/a.py"]);
    w.work
        .write(&[(CLAIM, &w.work.claim_json("T1", "Change it.", &["src/a.py"]))]);
    let state = || {
        w.work
            .sh("git status --porcelain; git count-objects; cksum .git/index; git rev-parse HEAD")
    };
    let before = state();
    w.work
        .at("src")
        .tool(&["check", "--worktree"])
        .exits(1)
        .says(&["UNCLAIMED_CHANGE 새 파일"])
        .lacks("warning");
    assert_eq!(state(), before);
    w.work.write(&[(
        CLAIM,
        &w.work
            .claim_json("T1", "Change it.", &["src/a.py", "새 파일"]),
    )]);
    w.work.tool(&["check", "--worktree"]).ok();
    w.server.tool(&["check", "--worktree"]).exits(2);
}

#[test]
fn init_keeps_other_settings_and_can_be_repeated() {
    let w = World::new();
    let own = json!({"model": "글", "hooks": {"Stop": [{"hooks": [{"type": "command", "command": "mine"}]}]}, "a": 1});
    w.work
        .write(&[(SETTINGS, &format!("\u{feff}{own:#}").replace('\n', "\r\n"))]);
    let init = [
        "init", "--agent", "claude", "--agent", "codex", "--agent", "gemini",
    ];
    w.work.tool(&init).ok().says(&["trusts the project"]);
    let first = w.work.read(SETTINGS);
    w.work.tool(&init).ok();
    assert_eq!(w.work.read(SETTINGS), first);

    let mut settings: Value = serde_json::from_str(&first).unwrap();
    let ours = settings["hooks"]["Stop"]
        .as_array_mut()
        .unwrap()
        .pop()
        .unwrap();
    assert_eq!(settings.to_string(), own.to_string());
    for (file, event) in [
        (".codex/hooks.json", "Stop"),
        (".gemini/settings.json", "AfterAgent"),
    ] {
        let settings: Value = serde_json::from_str(&w.work.read(file)).unwrap();
        assert_eq!(settings, json!({"hooks": {event: [ours]}}));
    }
    assert_eq!(w.work.git(&["status", "--porcelain"]), "?? AGENTS.md");

    for broken in ["{ // mine\n}", "[]", r#"{"hooks": {"Stop": 1}}"#] {
        w.work.write(&[(SETTINGS, broken)]);
        w.work
            .tool(&init)
            .exits(2)
            .says(&[SETTINGS, "hook agent-stop"]);
        assert_eq!(w.work.read(SETTINGS), broken);
    }
}

#[test]
fn a_false_claim_is_sent_back_until_it_is_mended() {
    let w = world_with_hook();
    assert_eq!(stop(&w.work, false), json!({}));
    w.work.write(&[
        ("src/a.py", "a = 2\n"),
        (CLAIM, &w.work.claim_json("T1", "Change it.", &["src/b.py"])),
    ]);
    let reply = stop(&w.work, false);
    assert_eq!(reply["decision"], "block");
    assert!(
        reply["reason"]
            .as_str()
            .unwrap()
            .contains("CLAIMED_NOT_CHANGED src/b.py"),
        "{reply}"
    );
    assert_eq!(
        stop(&w.work.with_env("CLAIMHOOK_RUN", "1"), false),
        json!({})
    );
    w.work
        .write(&[(CLAIM, &w.work.claim_json("T1", "Change it.", &["src/a.py"]))]);
    assert_eq!(stop(&w.work, true), json!({}));
    assert_eq!(
        w.server
            .tool(&["log", "--pusher", "agent", "--json"])
            .json(),
        json!([])
    );
}

#[test]
fn the_hook_cannot_loop_whatever_the_agent_says() {
    for says_it_was_sent_back in [true, false] {
        let w = world_with_hook();
        w.policy("people = ['agent']");
        w.work.write(&[("src/a.py", "a = 2\n")]);
        let blocks = |count: usize| {
            let replies = (0..count).map(|round| stop(&w.work, round > 0 && says_it_was_sent_back));
            replies.filter(|reply| reply["decision"] == "block").count()
        };
        assert_eq!(blocks(6), 3);
        // A later turn with the same findings is not sent back, and one with others is.
        assert!(stop(&w.work, false)["systemMessage"].is_string());
        w.work
            .write(&[(CLAIM, &w.work.claim_json("T1", "Change it.", &["src/b.py"]))]);
        assert_eq!(blocks(5), 3);
    }
}

#[test]
fn a_hook_that_cannot_check_lets_the_agent_stop_and_says_so() {
    let w = World::new();
    let reply = w
        .top()
        .feed("claimhook", &["hook", "agent-stop"], b"\xff")
        .ok()
        .json();
    assert!(
        reply["decision"].is_null() && reply["systemMessage"].is_string(),
        "{reply}"
    );
}

#[test]
fn the_owners_untracked_files_are_in_no_draft() {
    let w = world_with_hook();
    w.work
        .write(&[("diary.txt", "mine\n"), (".env.local", "A=1\n")]);
    assert_eq!(stop(&w.work, false), json!({}));

    w.work
        .write(&[("src/a.py", "a = 2\n"), ("staged.py", "1\n")]);
    w.work.git(&["add", "staged.py"]);
    let reply = stop(&w.work, false);
    w.work.write(&[("later.py", "1\n")]);
    let draft = w.work.tool(&["claim", "--json"]).ok();
    let draft = draft.says(&["leaves out 2 untracked files", "later.py"]);
    for text in [reply["reason"].as_str().unwrap(), &draft.text] {
        let is_listed = ["src/a.py", "staged.py", "diary", ".env"].map(|name| text.contains(name));
        assert_eq!(is_listed, [true, true, false, false], "{text}");
    }

    let paths = ["src/a.py", "staged.py", "./later.py"];
    w.work
        .write(&[(CLAIM, &w.work.claim_json("T1", "Change it.", &paths))]);
    assert_eq!(stop(&w.work, true), json!({}));
}

#[test]
fn files_from_before_the_hook_are_the_owners_and_new_ones_are_asked_about_once() {
    let w = World::new();
    w.work.write(&[("diary.txt", "mine\n")]);
    w.work.tool(&["init", "--agent", "claude"]).ok();
    w.work.tool(&["claim", "--json"]).ok().lacks("diary");

    w.work
        .sh("rm AGENTS.md; touch -d 2020-01-01 older.txt; touch ../transcript; echo 1 > new.py");
    let input =
        json!({"session_id": "s", "transcript_path": w.root.join("transcript")}).to_string();
    let stop = || {
        w.work
            .feed("claimhook", &["hook", "agent-stop"], input.as_bytes())
            .ok()
    };
    stop()
        .says(&["block", "new in this session", "new.py"])
        .lacks("older")
        .lacks("diary");
    assert_eq!(stop().json(), json!({}));
    w.work
        .tool(&["claim", "--json"])
        .ok()
        .says(&["new.py"])
        .lacks("older");
}

#[test]
fn a_file_that_the_agent_moved_is_not_taken_for_the_owners() {
    let w = World::new();
    // The loop waits for the file system's clock to move on.
    w.work.sh("touch -d 2020-01-01 src/a.py; touch ../transcript
        until [ ../tick -nt ../transcript ]; do touch ../tick; done; mv src/a.py moved.py; mv src lib");
    let input = json!({"transcript_path": w.root.join("transcript")}).to_string();
    let reply = (w.work).feed("claimhook", &["hook", "agent-stop"], input.as_bytes());
    reply
        .ok()
        .says(&["new in this session", "moved.py", "lib/b.py"]);
}
