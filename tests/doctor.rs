//! The push with which `doctor` proves a gate: what it finds, and that it leaves nothing behind.

use crate::workdir::Workdir;
use crate::world::World;

/// The refs and objects of the repository at `place`.
fn contents(place: &Workdir) -> String {
    place.sh("git for-each-ref; find \"$(git rev-parse --git-path objects)\" -type f | sort")
}

/// Runs `doctor` on the server and in the clone, and checks that neither leaves anything.
///
/// Each place has its exit code in `codes`, and both say `words`.
#[track_caller]
fn doctor_everywhere(w: &World, codes: [i32; 2], words: &[&str]) {
    let traces = || {
        (
            contents(&w.server),
            contents(&w.work),
            w.server.tool(&["log", "--json"]).out,
        )
    };
    let before = traces();
    for (place, code) in [&w.server, &w.work].into_iter().zip(codes) {
        place.tool(&["doctor"]).exits(code).says(words);
    }
    assert_eq!(traces(), before);
}

/// Puts the script `body` in the place of the gate's, which it can run as `~/shim`.
fn wrap_gate(w: &World, body: &str) {
    w.server.sh("mv hooks/pre-receive ~/shim");
    w.server.script("hooks/pre-receive", body);
}

#[test]
fn a_sound_gate_is_proved_in_either_mode_and_with_either_hash() {
    for (init, policy) in [
        ("--object-format=sha1", ""),
        ("--object-format=sha256", "mode = 'observe'"),
    ] {
        let w = World::with(&[], &[init]);
        w.policy_without_judge(policy);
        w.work.commit(&[("unpushed", "")]);
        doctor_everywhere(&w, [0, 0], &["live"]);
    }
}

#[test]
fn a_gate_that_names_no_protocol_must_be_upgraded_before_any_attempt() {
    let w = World::with(&[("CHECKLIST.md", "- [ ] Do it\n")], &[]);
    wrap_gate(&w, "~/shim 2>&1 | sed 's/,\"protocol\":[0-9]*//'; exit 1");
    for command in [
        &["doctor"][..],
        &["run", "--", "sh", "-c", "touch ~/started"],
    ] {
        w.work.tool(command).exits(2).says(&["upgrade the gate"]);
    }
    assert!(!w.top().dir.join("started").exists());
    w.work
        .tool(&["status"])
        .says(&["upgrade the gate", "0 of 1"]);
}

#[test]
fn only_doctor_brings_objects() {
    let w = World::new();
    wrap_gate(
        &w,
        "echo \"${GIT_QUARANTINE_PATH:+objects}.\" >> ~/pushes; exec ~/shim",
    );
    for command in ["status", "check"] {
        w.work.tool(&[command]);
    }
    assert!(!w.top().read("pushes").contains("objects"));
    w.work.tool(&["doctor"]).ok();
    assert!(w.top().read("pushes").ends_with("objects.\n"));
}

#[test]
fn a_gate_that_cannot_see_pushed_objects_is_found_also_by_an_operator() {
    let w = World::new();
    wrap_gate(
        &w,
        "unset GIT_QUARANTINE_PATH GIT_OBJECT_DIRECTORY; exec ~/shim",
    );
    doctor_everywhere(&w, [2, 3], &["is broken"]);
}

#[test]
fn a_gate_that_dies_of_objects_is_found() {
    let w = World::new();
    wrap_gate(&w, "[ -z \"$GIT_QUARANTINE_PATH\" ] && exec ~/shim");
    doctor_everywhere(&w, [2, 3], &["did not answer a push that brings objects"]);
}

#[test]
fn a_gate_whose_verdict_is_ignored_is_sent_no_objects() {
    let w = World::new();
    wrap_gate(&w, "~/shim; exit 0");
    doctor_everywhere(&w, [2, 2], &["went through"]);
}

#[test]
fn a_repository_with_no_hook_is_sent_no_objects() {
    let w = World::new();
    w.server.sh("rm -r hooks");
    doctor_everywhere(&w, [2, 2], &["claimhook install"]);
}

#[test]
fn a_second_push_url_with_no_gate_is_sent_no_objects() {
    let w = World::new();
    w.top().sh("git clone -q --bare server.git mirror.git");
    let mirror = w.top().at("mirror.git");
    mirror.git(&["config", "receive.advertisePushOptions", "true"]);
    for url in [mirror.path(), w.server.path()] {
        w.work
            .git(&["remote", "set-url", "--add", "--push", "origin", url]);
    }
    let before = contents(&mirror);
    doctor_everywhere(&w, [0, 0], &["live"]);
    assert_eq!(contents(&mirror), before);
}
