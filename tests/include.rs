//! One policy over many repositories.

use crate::world::World;

#[test]
fn tables_merge_key_by_key_and_the_later_file_wins() {
    let w = World::new();
    w.top().write(&[
        (
            "team/all.toml",
            "\u{feff}include = ['base.toml']\r\n[limits]\r\nlines = 7\r\n",
        ),
        (
            "team/base.toml",
            "strikes = 9\n[limits]\nlines = 1\nfiles = 5\n[paths]\nprotected = ['src/a.py']\n",
        ),
    ]);
    w.policy("include = ['../team/all.toml']\nstrikes = 4");
    let rules = &w.work.tool(&["check", "--json"]).json();
    assert_eq!(rules["verdict"], "accepted");
    w.work.claim("T1", &[("src/a.py", "a = 2\n")]);
    w.expect("REJECTED", &["PROTECTED_PATH", "strike 1 of 4"]);
    let rules = &w
        .work
        .push(&["-o", "claimhook.check", "-o", "claimhook.json", "HEAD"])
        .decision()["policy"];
    assert_eq!(
        [&rules["limits"]["lines"], &rules["limits"]["files"]],
        [7, 5]
    );

    for place in [&w.server, &w.work] {
        place.tool(&["doctor"]).says(&[
            "team/base.toml:",
            "paths.protected",
            "limits.lines, in place of that in ",
            "every other key has its default",
        ]);
    }
}

#[test]
fn the_policy_that_install_writes_overrides_nothing() {
    let w = World::ungated(&[], &[]);
    w.server.tool(&["install", "."]).ok();
    w.top()
        .write(&[("team.toml", "[paths]\nprotected = ['src/a.py']\n")]);
    w.server
        .sh("sed -i 's|^# include = \\[\\]|include = [\"../team.toml\"]|' claimhook.toml");
    w.work.claim("T1", &[("src/a.py", "a = 2\n")]);
    w.expect("REJECTED", &["PROTECTED_PATH"]);
}

#[test]
fn a_key_file_is_found_beside_the_file_that_names_it() {
    let w = World::new();
    w.top().write(&[
        (
            "team/judge.toml",
            "[judge]\nmodel = 'm'\napi_key_file = 'judge.key'\n",
        ),
        ("team/judge.key", "secret\n"),
    ]);
    w.policy_without_judge(&format!(
        "include = ['../team/judge.toml']\n[judge]\nurl = '{}'",
        w.judge.url
    ));
    w.work.claim("T1", &[("src/a.py", "a = 2\n")]);
    w.expect("ACCEPTED", &[]);
    assert!(!w.judge.requests().is_empty());
}

#[test]
fn a_missing_circular_or_faulty_include_refuses_every_push_and_is_named() {
    let w = World::new();
    w.top().write(&[
        ("one.toml", "include = ['two.toml']"),
        ("two.toml", "include = ['./one.toml']"),
        ("typo.toml", "\nstrkes = 1"),
        ("half.toml", "[judge]\nurl = 'http://127.0.0.1:1'"),
        ("empty.toml", ""),
    ]);
    w.work.claim("T1", &[("src/a.py", "a = 2\n")]);
    let many = ["'../empty.toml'"; 40].join(", ");
    for (include, words) in [
        ("'../gone.toml'", ["gone.toml", "No such file"]),
        ("'../one.toml'", ["one.toml", "circle"]),
        ("'claimhook.toml'", ["claimhook.toml", "circle"]),
        ("'../typo.toml'", ["typo.toml: line 2", "strkes"]),
        ("'../half.toml'", ["claimhook.toml", "model is not"]),
        (&many, ["empty.toml", "at most 32"]),
    ] {
        w.policy_without_judge(&format!("include = [{include}]"));
        w.expect_from(&w.work.by("boss"), &["HEAD"], "REJECTED", &words)
            .says(&["GATE_ERROR"]);
        w.server.tool(&["doctor"]).exits(2).says(&words);
    }
}
