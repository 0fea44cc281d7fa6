//! Where the runner starts, and what it leaves alone.

use super::night::{LIST, Night};
use crate::world::World;

#[test]
fn it_starts_only_where_a_gate_would_check_the_work() {
    let night = Night::of(&["one"]);
    night
        .work
        .by("boss")
        .tool(&night.arguments("work", &[]))
        .exits(2)
        .says(&["is an operator", "init --gate"]);
    for (policy, cause) in [
        ("mode = 'observe'", "observe mode"),
        ("[branches]\nguarded = ['x']", "does not guard"),
    ] {
        night.policy(policy);
        night.run("work", &[]).exits(2).says(&[cause]);
    }
    night.server.tool(&["uninstall"]).ok();
    night
        .run("work", &[])
        .exits(2)
        .says(&["no gate answers", "init --gate"]);
    assert_eq!(night.starts().len(), 0);
}

#[test]
fn a_gate_that_goes_away_is_handed_no_work() {
    let night = Night::of(&["one"]);
    night
        .run("work; as_a_person claimhook uninstall ~/server.git", &[])
        .exits(2)
        .says(&["no gate answers"]);
    assert_eq!(night.markers(), " ");
}

#[test]
fn from_a_clone_of_a_host_with_no_hooks_to_a_finished_list() {
    let night = Night(World::ungated(&[(LIST, "- [ ] one\n")], &[]));
    night.work.tool(&["init", "--gate", "../gate.git"]).ok();
    night.run("work", &[]).ok();
    assert_eq!(
        (
            night
                .work
                .at("../gate.git")
                .git(&["show", "main:CHECKLIST.md"]),
            night.markers()
        ),
        ("- [x] one".into(), " ".into())
    );
}

#[test]
fn items_that_the_gate_has_not_got_are_named_with_the_way_in() {
    let night = Night::with(&[]);
    for (list, code, cause) in [
        ("- [ ] one\n", 2, "no items"),
        ("- [x] one\n- [ ] two\n", 0, "such as \"two\""),
    ] {
        night.work.commit(&[(LIST, list)]);
        let ran = night
            .run("work", &[])
            .exits(code)
            .says(&[cause])
            .lacks("Next:");
        night.work.sh(ran
            .text
            .lines()
            .find_map(|line| line.split_once("and run: "))
            .unwrap()
            .1);
        night.run("work", &[]).ok().lacks("your own");
        night.work.git(&["pull"]);
    }
    assert_eq!(night.markers(), "xx");

    night.land(&[(LIST, "- [ ] tree\n")]);
    night.work.git(&["pull"]);
    night.land(&[(LIST, "- [ ] three\n")]);
    night.run("work", &[]).ok().lacks("your own");
}

#[test]
fn wrong_usage_names_its_cause() {
    let night = Night::with(&[]);
    night
        .run("work", &[])
        .exits(2)
        .says(&["no items in CHECKLIST.md"]);
    night
        .run("work", &["--prompt", "Use tabs."])
        .exits(2)
        .says(&["Name a file"]);
    night
        .work
        .tool(&["run", "--", "no-such-agent"])
        .exits(2)
        .says(&["no-such-agent is not an executable"]);
    night.land(&[(LIST, "- [ ] one\n")]);
    night
        .work
        .sh("printf '#!/bin/sh\\r\\n' > ../dos; chmod +x ../dos");
    night
        .work
        .tool(&["run", "--", "../dos"])
        .exits(2)
        .says(&["cannot start", "first line"]);
    night
        .server
        .tool(&["run", "--", "true"])
        .exits(2)
        .says(&["works in a clone"]);
}

#[test]
fn the_users_files_stay_as_they_are_and_build_caches_survive() {
    let night = Night::with(&[(LIST, "- [ ] one\n- [ ] two\n"), (".gitignore", "cache\n")]);
    night
        .work
        .write(&[("src/a.py", "mine\n"), ("notes", "mine\n")]);
    let snapshot = || {
        night
            .work
            .sh("git rev-parse HEAD; git status --porcelain; git diff; ls")
    };
    let before = snapshot();
    let agent = "echo $CLAIMHOOK_ITEM >> cache; cp cache ~; ls > ~/listing
        if [ $CLAIMHOOK_ITEM = one ]; then touch stray; else work; fi";
    night
        .run(agent, &["--strikes", "1"])
        .exits(1)
        .lacks("\u{1b}");
    assert_eq!(
        (snapshot(), night.noted("cache").as_str()),
        (before, "one\ntwo\n")
    );
    assert_eq!(night.noted("listing"), "CHECKLIST.md\ncache\nsrc\n");
}

#[test]
fn each_preset_runs_its_program_with_the_prompt_and_the_users_arguments() {
    for name in ["opencode", "claude", "codex", "aider", "gemini"] {
        let night = Night::of(&["one"]);
        night.arguments("echo \"$@\" > ~/words; work", &[]);
        let run = format!(
            "mkdir ~/bin; cp ~/agent ~/bin/{name}; PATH=~/bin:$PATH claimhook run --agent {name} -- -m big"
        );
        night.work.sh(&run);
        night.prompt(1).says(&["\none\n"]);
        let words = night.noted("words");
        assert!(
            words.contains(" -m big") && words.contains("--message-file /") == (name == "aider"),
            "{words}"
        );
    }
}
