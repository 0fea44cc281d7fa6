//! Who counts as an operator, observe mode, and a policy that cannot be read.

use crate::endpoint::MURKY;
use crate::workdir::GONE;
use crate::world::{CI, World};

#[test]
fn only_the_transport_names_an_operator() {
    let w = World::new();
    let posing = w
        .work
        .with_env("GIT_AUTHOR_NAME", "boss")
        .with_env("GIT_COMMITTER_NAME", "boss")
        .with_env("USER", "boss");
    posing.commit(&[("claimhook.toml", "operators = ['agent']\n")]);
    w.expect_from(
        &posing,
        &["-o", "PUSHER=boss", "HEAD"],
        "REJECTED",
        &["CLAIM_MISSING"],
    );
    w.server.write(&[(
        "claimhook.toml",
        "pusher_env = 'UNSET'\noperators = ['nobody', 'boss']",
    )]);
    w.expect_from(
        &posing.by("boss"),
        &["HEAD"],
        "REJECTED",
        &["CLAIM_MISSING"],
    );
    w.policy("");
    w.expect_from(&w.work.by("boss"), &["HEAD"], "ACCEPTED", &["operator"]);
    assert_eq!(
        w.server.tool(&["log", "--pusher", "boss", "--json"]).json()[0]["operator"],
        true
    );
}

#[test]
fn observe_mode_decides_and_logs_but_lets_everything_in() {
    let w = World::new();
    w.policy("mode = 'observe'");
    w.work.commit(&[(CI, "off\n")]);
    w.expect("ACCEPTED", &["PROTECTED_PATH", "would be rejected"]);
    w.work.claim_saying("T1", MURKY, &[("src/a.py", "a = 2\n")]);
    w.expect("ACCEPTED", &["would be parked"]);
    assert!(w.queue().is_empty());
    w.server
        .tool(&["log", "--verdict", "rejected"])
        .ok()
        .says(&["PROTECTED_PATH"])
        .lacks("JUDGE_UNSURE");
}

#[test]
fn a_broken_or_missing_policy_lets_nothing_in() {
    let w = World::new();
    w.work.claim("T1", &[("src/a.py", "a = 2\n")]);
    w.policy("[paths]\nprotcted = ['x']");
    w.expect_from(
        &w.work.by("boss"),
        &["HEAD"],
        "REJECTED",
        &["GATE_ERROR", "line 4", "protcted"],
    );
    w.server.write(&[("claimhook.toml", GONE)]);
    w.expect("REJECTED", &["GATE_ERROR", "does not exist"]);
}

#[test]
fn a_no_break_space_in_the_policy_is_named() {
    let w = World::new();
    w.policy("strikes =\u{a0}3");
    w.work.claim("T1", &[("src/a.py", "a = 2\n")]);
    w.expect("REJECTED", &["GATE_ERROR", "line 3", "U+00A0"]);
}

#[test]
fn env_files_are_protected_by_default_and_where_an_older_default_is_spelled_out() {
    let spelled_out = "[paths]\nprotected = ['.github/workflows/', '.gitea/workflows/', \
                       '.forgejo/workflows/', '.gitlab-ci.yml', 'CODEOWNERS', '.env']";
    for policy in ["", spelled_out] {
        let w = World::with(&[("README.md", "A shop.\n")], &[]);
        w.policy(policy);
        w.work
            .claim("T1", &[("api/.env.local", "PASSWORD=swordfish\n")]);
        w.expect("REJECTED", &["PROTECTED_PATH api/.env.local"]);
        w.work.start_over();
        w.work
            .claim("T1", &[("api/.env.local.example", "PASSWORD=\n")]);
        w.expect("ACCEPTED", &[]);
    }
}
