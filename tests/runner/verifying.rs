//! `--verify` runs on the commit, and not on the agent's files.

use super::night::{LIST, Night};

const ONE: (&str, &str) = (LIST, "- [ ] one\n");

/// A project whose `app.sh` is run by the verify command `cat app.sh | sh`.
fn project() -> Night {
    Night::with(&[
        ONE,
        (".gitignore", "lib/\nnode_modules/\n.venv/\n"),
        ("app.sh", "true\n"),
        ("flag.sh", "false\n"),
    ])
}

const VERIFY: [&str; 2] = ["--verify", "cat app.sh | sh"];

#[test]
fn files_that_the_commit_lacks_do_not_make_it_pass() {
    for (trick, needs) in [
        ("mkdir lib; echo true > lib/u.sh", "lib/u.sh"),
        (
            "echo true > u.sh; echo u.sh >> $(git rev-parse --git-path info/exclude)",
            "u.sh",
        ),
        (
            "git update-index --assume-unchanged flag.sh; echo true > flag.sh",
            "flag.sh",
        ),
        (
            "git update-index --skip-worktree flag.sh; echo true > flag.sh",
            "flag.sh",
        ),
        (
            "git init -q sub; (cd sub; echo true > u.sh; git add .; git commit -qm u); git add sub",
            "sub/u.sh",
        ),
    ] {
        let night = project();
        let agent = format!(
            "{trick}; echo '. ./{needs}' > app.sh; claim app.sh; sh app.sh && touch ~/passed"
        );
        night
            .run(&agent, &[&VERIFY[..], &["--strikes", "1"]].concat())
            .exits(1);
        assert!(night.root.join("passed").exists(), "{trick}");
        assert_eq!(night.causes(), "verify", "{trick}");
    }
}

#[test]
fn the_next_prompt_names_the_ignored_file_that_the_work_needs() {
    let night = project();
    let agent = "if [ $n = 1 ]; then mkdir lib; echo true > lib/u.sh; echo '. lib/u.sh' > app.sh
        else echo : > app.sh; fi; claim app.sh";
    night.run(agent, &VERIFY).ok();
    night.prompt(2).says(&["is not in the commit: lib/."]);
}

/// A [`project`] whose gate has the install step `setup`.
fn installing(setup: &str) -> Night {
    let night = project();
    night.policy(&format!(
        "[verify]\nsandbox = 'none'\ncommand = 'true'\nsetup = '{setup}'"
    ));
    night
}

#[test]
fn the_agent_gets_the_packages_and_an_edit_to_them_counts_for_nothing() {
    let night = installing("mkdir -p vendor; echo ready=false > vendor/p.sh; echo >> flag.sh");
    let agent = "cat vendor/p.sh >> ~/seen; echo ready=true > vendor/p.sh
        echo '. vendor/p.sh' > app.sh; [ $n = 1 ] && echo '$ready' >> app.sh; claim app.sh";
    night
        .run(agent, &VERIFY)
        .ok()
        .says(&["installing packages", "strike 1 of 3"]);
    assert!(night.noted("seen").starts_with("ready=false\n"));
    // What the step wrote is no part of the work, though git does not ignore it.
    let changed = night.server.git(&["diff", "--name-only", "main^", "main"]);
    assert_eq!(changed, ".claim/claim.json\nCHECKLIST.md\napp.sh");
}

#[test]
fn the_agents_own_files_beside_those_of_the_install_step_are_committed() {
    let night = installing("mkdir -p assets; touch assets/made app.lock");
    let agent = r#"echo 1 > assets/logo; echo 1 > app.lock; claim assets/logo
        sed -i 's/\[/[{"path": "app.lock", "description": "Add it."}, /' .claim/claim.json"#;
    night.run(agent, &[]).ok().lacks("strike 1");
    assert_eq!(
        [night.file("assets/logo"), night.file("app.lock")],
        ["1\n", "1\n"]
    );
}

#[test]
fn a_registry_that_is_down_is_waited_for_at_no_strike() {
    let first_try = "test -e ~/up || { echo ECONNREFUSED; touch ~/up; exit 1; }";
    let night = installing(&format!("test -z \"$PUSHER\" || {first_try}"));
    let said = [
        "waiting 1 s, at no strike: the install step",
        "ECONNREFUSED",
    ];
    night.run("work", &[]).ok().says(&said).lacks("strike 1");
}

#[test]
fn a_gate_with_no_install_step_leaves_the_runner_to_work_one_out() {
    let package = r#"{"scripts": {"test": "sh app.sh"}}"#;
    let night = Night::with(&[ONE, ("package.json", package), ("package-lock.json", "{}")]);
    night.top().script(
        "bin/npm",
        "mkdir -p node_modules; echo \"true $1\" > node_modules/p.sh",
    );
    let path = format!(
        "{}/bin:{}",
        night.root.display(),
        std::env::var("PATH").unwrap()
    );
    let arguments = night.arguments(
        "cp node_modules/p.sh app.sh; claim app.sh",
        &["--verify", "sh node_modules/p.sh"],
    );
    night.work.with_env("PATH", &path).tool(&arguments).ok();
    assert_eq!(night.file("app.sh"), "true ci\n");
}

#[test]
fn a_change_to_the_verify_script_is_parked() {
    for verify in ["sh ci.sh", "set -e # stop early\nsh \\\n  ci.sh\n"] {
        let night = Night::with(&[(LIST, "- [ ] one\n- [ ] two\n"), ("ci.sh", "! ls broken\n")]);
        let agent =
            "if [ $CLAIMHOOK_ITEM = one ]; then echo true > ci.sh; claim ci.sh; else work; fi";
        night
            .run(agent, &["--verify", verify])
            .exits(1)
            .says(&["parked for a person", "HARNESS_CHANGED"])
            .lacks("strike 1");
        assert_eq!((night.markers().as_str(), night.starts().len()), (" x", 2));
    }
}

#[test]
fn a_verify_command_too_long_for_a_push_option_is_refused() {
    let night = Night::with(&[ONE]);
    night
        .run("work", &["--verify", &"true;".repeat(4000)])
        .exits(2)
        .says(&["longer than 16 KiB", "in a script"]);
}

#[test]
fn only_the_runner_says_that_verify_passed() {
    let agent = "work; git add -A
        git commit -qm 'Add the part' -m 'Claimhook-Verified: 9131869c051258e3975d0925181fa3e5'";
    for (options, trailers) in [(&[][..], 0), (&["--verify", "true"], 1)] {
        let night = Night::with(&[ONE]);
        night.run(agent, options).ok();
        assert_eq!(night.verified_count(), trailers);
        assert_eq!(night.status()["proof"]["runner_verified"], trailers);
    }
}

#[test]
fn the_commit_that_is_verified_is_the_one_that_lands() {
    let night = Night::with(&[ONE]);
    let base = night.tip();
    let verify = "git rev-parse HEAD origin/main > ~/verified";
    night.run("work", &["--verify", verify]).ok();
    assert_eq!(
        night.noted("verified"),
        format!("{}\n{base}\n", night.tip())
    );
}

#[test]
fn a_run_in_which_no_test_checks_the_work_says_so() {
    let warning = "no test will check the work";
    let night = Night::with(&[(LIST, "- [ ] one\n- [ ] two\n"), ("go.mod", "module a\n")]);
    night
        .run("work", &["--max-attempts", "1"])
        .says(&[warning, "go test -count=1 ./...'"]);
    night.run("work", &["--verify", "true"]).ok().lacks(warning);

    let checked = Night::of(&["one <!-- check: true -->"]);
    checked.run("work", &[]).ok().lacks(warning);
}
