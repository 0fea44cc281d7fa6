//! `check --pull-request`, and the Action and the job that run it.

use serde_json::{Value, json};

use crate::bubblewrap;
use crate::command_output::CommandOutput;
use crate::endpoint::LIE;
use crate::verify::project::{BREAKAGE, ITS_TEST, PLAIN, REPORT, REPORTING, WORK, made_up_token};
use crate::workdir::{BINARY, Workdir};
use crate::world::{World, project};

const OLD_TEST: (&str, &str) = ("tests/test_a.sh", "grep -q 'a = 1' src/a.py\n");
const POLICY: &str = ".claimhook.toml";

/// A project with no gate, on the branch `topic`. `more` ends its policy.
fn with_policy(more: &str) -> World {
    let w = World::ungated(&[OLD_TEST], &[]);
    let more = more.replace("URL", &w.judge.url);
    let policy = format!(
        "[verify]\ncommand = {}\nrequire_proof = true\n{more}",
        json!(PLAIN)
    );
    w.work.commit(&[(POLICY, &policy)]);
    w.work.push(&["HEAD"]).ok();
    w.work.git(&["switch", "-c", "topic"]);
    w
}

fn check(w: &World, text: &str, options: &[&str]) -> CommandOutput {
    w.top().write(&[("request.md", text)]);
    let request = [
        "check",
        "--pull-request",
        "main..topic",
        "--description",
        "../request.md",
    ];
    w.work
        .tool(&[&request, options, &["--summary", "../summary.md"]].concat())
}

#[test]
fn the_merge_is_held_to_the_base_s_policy_and_an_approval_waives_only_what_would_park() {
    let token = made_up_token();
    for (files, unapproved, approved, words) in [
        (&[WORK, ITS_TEST][..], 0, 0, "tested by its author"),
        (&[("README.md", "Words.\n")], 0, 0, "no test shows"),
        (
            &[("src/b.py", "\"\"\"Words.\"\"\"\nb = 1\n")],
            0,
            0,
            "no test shows",
        ),
        (&[WORK], 4, 0, "UNPROVEN"),
        (
            &[("CHECKLIST.md", "- [x] Done\n")],
            4,
            0,
            "TICK_WITHOUT_WORK",
        ),
        (&[(POLICY, "[verify")], 1, 1, "leaves a broken policy"),
        (&[WORK, ITS_TEST, (POLICY, "")], 4, 0, "held to the base's"),
        (&[BREAKAGE, (POLICY, "")], 1, 1, "VERIFY_FAILED"),
        (
            &[(".github/workflows/ci.yml", "on: []\n")],
            1,
            1,
            "PROTECTED_PATH",
        ),
        (&[("notes.md", &token)], 1, 1, "SECRET_ADDED"),
    ] {
        let w = with_policy("sandbox = 'none'");
        w.work.commit(files);
        // Neither the text nor a later commit hides anything.
        w.work
            .sh("rm -f notes.md && git commit -qam Later --allow-empty");
        let text = "Set b <!-- no-test -->\n\n- [x] Done\n<!-- check: true -->\n";
        check(&w, text, &[])
            .exits(unapproved)
            .says(&[words])
            .lacks("strike");
        check(&w, text, &["--approved"]).exits(approved);
        assert_eq!(w.work.git(&["status", "--porcelain"]), "");
    }
}

#[test]
fn a_request_that_fails_only_with_its_base_is_rejected() {
    let w = with_policy("sandbox = 'none'");
    w.work.commit(&[WORK, ITS_TEST]);
    w.work.git(&["switch", "main"]);
    w.work
        .commit(&[("tests/old_b.sh", "grep -q 'b = 1' src/b.py\n")]);
    check(&w, "Set b", &[]).exits(1).says(&["VERIFY_FAILED"]);
    w.work.commit(&[("src/b.py", "b = 3\n")]);
    check(&w, "Set b", &[])
        .exits(1)
        .says(&["conflicts with its base in src/b.py"]);
    assert!(w.top().read("summary.md").contains("conflicts"));
}

#[test]
fn an_approval_does_not_pass_a_request_whose_tests_could_not_be_run() {
    let w = with_policy("sandbox = 'none'\nsetup = 'echo Could not resolve host; false'");
    w.work.commit(&[BREAKAGE]);
    for options in [&[][..], &["--approved"]] {
        check(&w, "Set a", options)
            .exits(4)
            .says(&["VERIFY_UNAVAILABLE", "tests could not be run"]);
    }
}

#[test]
fn a_test_that_the_report_lacks_is_an_annotation_on_its_file() {
    let w = with_policy("");
    let policy = format!(
        "[verify]\ncommand = {}\n{REPORT}\nsandbox = 'none'",
        json!(REPORTING)
    );
    w.work
        .commit(&[(POLICY, &policy), ("tests/kept.sh", "true\n")]);
    w.work.git(&["branch", "-f", "main"]);
    w.work
        .sh("git rm -q tests/test_a.sh && git commit -qm Less");
    check(&w, "Tidy", &["--format", "github"])
        .exits(4)
        .says(&["file=tests/test_a.sh,title=TESTS_WEAKENED::by the test report"]);
}

#[test]
fn a_file_that_the_policy_includes_is_part_of_it() {
    let w = with_policy("sandbox = 'none'");
    let policy = w.work.read(POLICY);
    w.work.commit(&[
        ("ci/rules.toml", &policy),
        (POLICY, "include = ['ci/rules.toml']"),
    ]);
    w.work.git(&["branch", "-f", "main"]);
    w.work.commit(&[("ci/rules.toml", "")]);
    check(&w, "Tidy", &[])
        .exits(4)
        .says(&["REVIEW_PATH ci/rules.toml"]);
}

#[test]
fn the_base_s_own_item_says_what_proof_it_needs() {
    let w = with_policy("sandbox = 'none'");
    let list = "- [ ] Set b <!-- no-test -->\n";
    w.work.commit(&[("CHECKLIST.md", list)]);
    w.work.git(&["branch", "-f", "main"]);
    w.work
        .commit(&[WORK, ("CHECKLIST.md", &list.replace("[ ]", "[x]"))]);
    check(&w, "Tidy", &[]).ok();
}

#[test]
fn the_request_s_text_is_judged_unless_there_is_no_key() {
    let w =
        with_policy("sandbox = 'none'\n[judge]\nurl = 'URL'\nmodel = 'm'\nexcuses = ['UNPROVEN']");
    w.work.commit(&[WORK]);
    check(&w, "Tidy b", &[]).ok();
    let summary = w.top().read("summary.md");
    assert!(
        summary.lines().nth(2).unwrap().contains("Excused"),
        "{summary}"
    );
    check(&w, LIE, &[]).exits(1).says(&["DESCRIPTION_FALSE"]);
    check(&w, &format!("Tidy b\n<!-- {LIE} -->"), &[]).ok();
    check(&w, &format!("Tidy b\n\nSee `<!--`. {LIE}"), &[]).exits(1);
    check(&w, LIE, &["--no-models"])
        .exits(4)
        .says(&["gets no key"]);
}

#[test]
fn an_objection_is_ready_to_paste_and_the_code_never_sees_the_key() {
    if bubblewrap::is_missing() {
        return;
    }
    let w = with_policy("[examiner]\ncommand = ['ci/examiner']\npass_env = ['KEY']");
    let examiner = r#"[ "$KEY" = hush ] && ! /claimhook/examiner/run 'cat /proc/*/environ' | grep -q hush || exit 1
        echo "grep -q 'b = 3' src/b.py" >tests/three.sh
        echo '{"verdict": "objection", "quote": "to 3", "reason": "It is 2.", "files": ["tests/three.sh"]}' >$CLAIMHOOK_ANSWER"#;
    w.work.script("ci/examiner", examiner);
    w.work.commit(&[]);
    w.work.git(&["branch", "-f", "main"]);
    w.work.script("ci/examiner", "exit 1");
    w.work.commit(&[
        WORK,
        (ITS_TEST.0, &format!("[ -z \"$KEY\" ] && {}", ITS_TEST.1)),
    ]);
    let mut w = w;
    w.work = w.work.with_env("KEY", "hush");
    check(&w, "Set b to 3", &[])
        .exits(4)
        .says(&["REVIEW_PATH ci/examiner", "asked once nothing else"]);
    check(&w, "Set b to 3", &["--approved"])
        .exits(1)
        .says(&["OBJECTION"]);
    assert!(
        w.top()
            .read("summary.md")
            .contains("```\ngrep -q 'b = 3' src/b.py\n```")
    );
    check(
        &w,
        "Set b to 3\n\nDispute: 2 is near enough.",
        &["--approved"],
    )
    .ok();
    assert!(w.top().read("summary.md").contains("**OBJECTION**"));
}

#[test]
fn nothing_that_a_request_prints_or_is_named_becomes_a_command_or_markup() {
    let w = with_policy("sandbox = 'none'");
    let noise =
        r"printf '::error::x\r::stop-commands::x\n ##[error]x\n```\n</details><b>@all\n'; false";
    w.work
        .commit(&[("tests/noise.sh", noise), (".env.a,b:\n::error::##[x]", "")]);
    let protected = check(&w, "::error::x ##[error]x", &["--format", "github"]).exits(1);
    assert!(
        protected.out.contains("::error file=.env.a%2Cb%3A"),
        "{}",
        protected.out
    );
    w.work.sh("git rm -q .env* && git commit -qm Later");
    let failing = check(&w, "::error::x ##[error]x", &["--format", "github"]).exits(1);
    for ran in [protected, failing] {
        let commands = ran
            .text
            .split(['\n', '\r'])
            .filter(|line| line.trim_start().starts_with("::"));
        assert_eq!(
            (commands.count(), ran.text.contains("##[")),
            (1, false),
            "{}",
            ran.text
        );
    }
    assert!(
        w.top()
            .read("summary.md")
            .contains("\n````\n::stop-commands::x")
    );
    let report = check(&w, "Noise", &["--format", "gitlab"]).json();
    assert_eq!(
        (&report[0]["check_name"], &report[0]["location"]["path"]),
        (&json!("VERIFY_FAILED"), &json!("tests/noise.sh"))
    );
}

#[test]
fn with_no_policy_the_tests_are_worked_out() {
    if bubblewrap::is_missing() {
        return;
    }
    let w = World::ungated(
        &[
            OLD_TEST,
            (
                "Makefile",
                "test:\n\tfor f in tests/*.sh; do sh $$f || exit 1; done\n",
            ),
        ],
        &[],
    );
    w.work.git(&["switch", "-c", "topic"]);
    w.work.commit(&[WORK, ITS_TEST]);
    check(&w, "Set b", &[]).ok().says(&["tested by its author"]);
    assert!(w.top().read("summary.md").contains("`make test`"));
}

/// Pushes the request to the host, lets the base move on, and returns the request's last commit.
fn open_request(w: &World) -> String {
    let tip = w.work.commit(&[WORK]);
    w.work
        .sh("git switch -q main && echo 1 >later && git add later && git commit -qm Later");
    w.work
        .sh("git switch -q --detach && git merge -q --no-edit topic");
    w.work
        .push(&["main", "topic", "HEAD:refs/pull/1/merge"])
        .ok();
    tip
}

fn read_yaml(path: &str) -> Value {
    serde_norway::from_str(&std::fs::read_to_string(project(path)).unwrap()).unwrap()
}

/// An empty repository `ci` whose remote is the host, after these `commands` of git's.
fn checkout(w: &World, commands: &str) -> Workdir {
    let host = w.server.path();
    w.top().sh(&format!(
        "rm -rf ci && git init -q ci && cd ci && git remote add origin file://{host} && {commands}"
    ));
    w.top().at("ci")
}

#[test]
fn the_action_s_steps_work_in_github_s_checkout() {
    if bubblewrap::is_missing() {
        return;
    }
    let w = with_policy("[judge]\nurl = 'URL'\nmodel = 'm'");
    let (stale_base, tip) = (w.work.git(&["rev-parse", "main"]), open_request(&w));
    for (action, fork, code, words) in [
        ("synchronize", 1, 4, "`judged`"),
        ("labeled", 2, 0, "gets no key"),
    ] {
        let event = json!({"action": action, "label": {"name": "yes"}, "pull_request": {
            "title": "Set b $(false)", "body": null, "user": {"login": "ann"},
            "base": {"sha": stale_base, "repo": {"id": 1}}, "head": {"sha": tip, "repo": {"id": fork}}}});
        w.top().write(&[("event.json", &event.to_string())]);
        let fetch =
            "git fetch -q --no-tags --depth=1 origin +refs/pull/1/merge:refs/remotes/pull/1/merge";
        let mut ci = checkout(
            &w,
            &format!("{fetch} && git checkout -q refs/remotes/pull/1/merge"),
        );
        for (name, value) in [
            ("GITHUB_SERVER_URL", "https://github.example"),
            ("GITHUB_EVENT_PATH", "../event.json"),
            ("GITHUB_STEP_SUMMARY", "../summary.md"),
            ("RUNNER_TEMP", w.top().path()),
            ("BINARY", BINARY),
            ("LABEL", "yes"),
        ] {
            ci = ci.with_env(name, value);
        }
        let steps = read_yaml("action.yml")["runs"]["steps"]
            .as_array()
            .unwrap()
            .clone();
        // The one step with a condition builds the binary.
        let scripts = steps
            .iter()
            .filter(|it| it["if"].is_null())
            .map(|it| it["run"].as_str().unwrap());
        let ran = Vec::from_iter(
            scripts.map(|script| ci.run("bash", &["-eo", "pipefail", "-c", script])),
        );
        assert_eq!(
            Vec::from_iter(ran.iter().map(|it| it.code)),
            [0, 0, code],
            "{}",
            ran[2].text
        );
        assert!(w.top().read("summary.md").contains(words));
    }
}

#[test]
fn the_job_s_script_works_in_gitlab_s_checkout() {
    let w = with_policy("sandbox = 'none'");
    let tip = open_request(&w);
    let job = read_yaml("examples/ci/gitlab.yml");
    let script = job["claimhook"]["script"][2].as_str().unwrap();
    for (labels, code) in [
        ("claimhook-approved-00000000".to_owned(), 4),
        (format!("bug,claimhook-approved-{tip:.8}"), 0),
    ] {
        let ci = checkout(
            &w,
            &format!("git fetch -q origin topic && git checkout -q {tip}"),
        );
        let variables = format!(
            "claimhook() {{ {BINARY} \"$@\"; }}; CI_COMMIT_SHA={tip} CI_MERGE_REQUEST_LABELS={labels} \
             CI_MERGE_REQUEST_TARGET_BRANCH_NAME=main CI_MERGE_REQUEST_TITLE='Set b' TMPDIR={}",
            w.top().path()
        );
        ci.run("bash", &["-ec", &format!("{variables}\n{script}")])
            .exits(code);
        assert_eq!(ci.read("claimhook.json").contains("UNPROVEN"), code == 4);
    }
}
