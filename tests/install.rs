//! `install`, `uninstall`, `doctor`, and a ledger that cannot be trusted.

use crate::endpoint::{LIE, MURKY, completion};
use crate::workdir::{BINARY, GONE};
use crate::world::World;

/// Every file that an install may touch, with its content's checksum and its time.
fn fingerprint(w: &World) -> String {
    w.server.sh(
        "find hooks* config claimhook.toml -type f -printf '%p %m %T@ ' -exec cksum {} \\; | sort",
    )
}

#[test]
fn a_second_install_changes_only_what_its_flags_name() {
    let w = World::ungated(&[], &[]);
    w.server
        .tool(&[
            "install",
            ".",
            "--operator",
            "Ann \"A\"",
            "--judge-url",
            &w.judge.url,
            "--judge-model",
            "m",
        ])
        .ok()
        .says(&["Ann \"A\""]);
    let first = fingerprint(&w);
    w.server.tool(&["install", "."]).ok().lacks("Changed");
    assert_eq!(fingerprint(&w), first);
    w.server
        .tool(&["install", ".", "--operator", "eve"])
        .ok()
        .says(&["Changed in the policy: operators"]);
    w.work.claim_saying("T1", LIE, &[("src/a.py", "a = 2\n")]);
    w.expect("REJECTED", &["DESCRIPTION_FALSE"]);
}

#[test]
fn only_a_bare_repository_takes_a_gate() {
    let w = World::ungated(&[], &[]);
    for place in [".", ".git"] {
        w.work
            .tool(&["install", place])
            .exits(2)
            .says(&["not a bare repository", "init --gate"]);
    }
    w.work
        .tool(&["install", "absent"])
        .exits(2)
        .says(&["absent is not a directory"]);
    w.server
        .tool(&[
            "install",
            ".",
            "--judge-url",
            "nonsense",
            "--judge-model",
            "m",
        ])
        .exits(2);
    assert!(!w.server.dir.join("claimhook.toml").exists());
}

#[test]
fn earlier_hooks_keep_running_with_their_input_and_uninstall_restores_them() {
    let w = World::ungated(&[], &[]);
    w.server
        .write(&[("hooks/lib.sh", "cat >> \"$(basename \"$0\").seen\"\n")]);
    w.server.script(
        "hooks/both",
        ". \"$(dirname \"$0\")/lib.sh\"\n[ ! -e veto ]",
    );
    w.server.sh("ln -s both hooks/pre-receive; cp hooks/both hooks/post-receive; git config receive.fsckObjects false");
    let (config, hooks) = (
        w.server.read("config"),
        w.server.sh("ls -l hooks | cut -c1; cat hooks/*"),
    );
    w.server.tool(&["install", "."]).ok();
    w.server.tool(&["install", "."]).ok();

    let line = format!(
        "{} {} refs/heads/main\n",
        w.tip(),
        w.work.claim("T1", &[("src/a.py", "a = 2\n")])
    );
    w.expect("ACCEPTED", &[]);
    assert_eq!(
        [
            w.server.read("pre-receive.seen"),
            w.server.read("post-receive.seen")
        ],
        [line.clone(), line]
    );
    w.work.commit(&[("src/a.py", "a = 3\n")]);
    w.expect("REJECTED", &["CLAIM_STALE"]);
    w.server.write(&[("veto", "")]);
    assert!(w.work.push(&["HEAD"]).exits(1).verdicts().is_empty());

    w.server.write(&[("veto", GONE)]);
    w.server.tool(&["uninstall", "."]).ok();
    w.server.tool(&["uninstall", "."]).ok();
    assert_eq!(
        (
            w.server.read("config"),
            w.server.sh("ls -l hooks | cut -c1; cat hooks/*")
        ),
        (config, hooks)
    );
    assert!(w.work.push(&["HEAD"]).ok().verdicts().is_empty());
}

#[test]
fn shared_hooks_keep_running_and_no_global_setting_skips_the_gate() {
    let w = World::ungated(&[], &[]);
    for name in ["pre-receive", "update"] {
        w.server.script(
            &format!("../global-hooks/{name}"),
            &format!("echo shared {name} ran"),
        );
    }
    w.work.git(&[
        "config",
        "--global",
        "core.hooksPath",
        w.root.join("global-hooks").to_str().unwrap(),
    ]);
    w.server.tool(&["install", "."]).ok();
    w.work.commit(&[("src/a.py", "a = 2\n")]);
    w.expect("REJECTED", &["shared pre-receive ran"]);
    w.work.claim_listing("T1", &["src/a.py"], &[]);
    w.expect("ACCEPTED", &["shared update ran"]);
    w.server.tool(&["uninstall", "."]).ok();
    assert_eq!(
        w.server.sh("ls hooks; ls ../global-hooks"),
        "pre-receive\nupdate"
    );
}

#[test]
fn a_missing_or_empty_binary_refuses_pushes_until_another_is_installed() {
    let w = World::ungated(&[], &[]);
    w.server.sh(&format!(
        "cp '{BINARY}' \"../it's old\" && \"../it's old\" install ."
    ));
    w.work.claim("T1", &[("src/a.py", "a = 2\n")]);
    for damage in [": > \"../it's old\"", "rm \"../it's old\""] {
        w.server.sh(damage);
        w.work
            .push(&["HEAD"])
            .exits(1)
            .says(&["GATE_ERROR", "every push is refused"]);
    }
    w.server.tool(&["install", "."]).ok();
    w.expect("ACCEPTED", &[]);
}

#[test]
fn doctor_proves_the_gate_live_and_names_what_is_wrong() {
    let w = World::new();
    w.server.tool(&["doctor"]).ok().says(&[
        "it answered a real push",
        "cannot tell a true description from a false one",
    ]);
    w.work
        .tool(&["doctor"])
        .ok()
        .says(&["it knows you as agent", "claimhook init"]);
    for (damage, cause) in [
        ("chmod -x hooks/pre-receive", "not executable"),
        ("git config core.hooksPath /nowhere", "core.hooksPath"),
    ] {
        w.server.sh(damage);
        w.server.tool(&["doctor"]).exits(2).says(&[cause]);
        w.work.tool(&["doctor"]).exits(2).says(&["no gate answers"]);
        w.server.tool(&["install", "."]).ok();
        assert_eq!(
            w.server.tool(&["doctor", "--json"]).ok().json()["healthy"],
            true
        );
    }
    w.judge.script(|_| Some((401, completion(""))));
    w.server.tool(&["doctor"]).exits(3).says(&["401"]);
    w.policy("strikse = 1");
    w.server
        .tool(&["doctor"])
        .exits(2)
        .says(&["line 3", "strikse"]);
    assert_eq!(
        w.server.git(&["for-each-ref", "--format=%(refname)"]),
        "refs/heads/main"
    );
}

#[test]
fn a_damaged_or_newer_ledger_is_an_error_and_a_new_one_relearns_the_queue() {
    let w = World::new();
    w.policy("strikes = 1");
    w.work.claim_saying("T1", MURKY, &[("src/a.py", "a = 2\n")]);
    w.expect("PARKED", &["dead letter"]);
    w.work.start_over();
    w.work.claim("T2", &[("src/b.py", "b = 2\n")]);

    let path = w.server.dir.join("claimhook.db");
    rusqlite::Connection::open(&path)
        .unwrap()
        .execute_batch("PRAGMA user_version = 99")
        .unwrap();
    w.expect("REJECTED", &["GATE_ERROR", "schema version 99"]);
    for damage in ["", &"not a database ".repeat(100)] {
        std::fs::write(&path, damage).unwrap();
        w.expect("REJECTED", &["GATE_ERROR", "is damaged", "moves it away"]);
    }
    std::fs::remove_file(&path).unwrap();
    w.expect("ACCEPTED", &[]);
    w.work.claim("T1", &[("src/a.py", "a = 3\n")]);
    w.expect("REJECTED", &["DEAD_LETTER"]);
}

#[test]
fn damage_is_noticed_while_recent_entries_are_still_in_the_write_ahead_log() {
    let w = World::new();
    w.land(&[("src/a.py", "a = 2\n")]);
    std::fs::write(
        w.server.dir.join("claimhook.db"),
        "not a database ".repeat(10_000),
    )
    .unwrap();
    w.work.claim("T1", &[("src/b.py", "b = 2\n")]);
    w.expect("REJECTED", &["GATE_ERROR", "is damaged"]);
}
