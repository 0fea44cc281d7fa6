//! The commands that prepare work for the gate: `init`, `claim`, `check` and `land`.

use serde_json::json;

use crate::endpoint::LIE;
use crate::workdir::{CLAIM, GONE};
use crate::world::{CI, World};

#[test]
fn after_init_two_agents_pull_and_rebase_without_a_conflict() {
    let list = |marks: &str| {
        marks
            .chars()
            .enumerate()
            .map(|(n, mark)| format!("- [{mark}] item {n}\n"))
            .collect::<String>()
    };
    for how in ["--rebase", "--no-rebase"] {
        let w = World::with(&[("CHECKLIST.md", &list("    "))], &[]);
        let other = w.clone_as("other");
        other.sh("claimhook init && rm AGENTS.md");
        // The first round adds the claim file on both sides, and the second changes it on both.
        for (round, (first, second)) in [("x   ", " x  "), ("xxx ", "xx x")].into_iter().enumerate()
        {
            w.work.start_over();
            w.work.claim(
                &format!("A{round}"),
                &[
                    ("src/a.py", &format!("a = 1{round}\n")),
                    ("CHECKLIST.md", &list(first)),
                ],
            );
            other.claim(
                &format!("B{round}"),
                &[
                    ("src/b.py", &format!("b = 1{round}\n")),
                    ("CHECKLIST.md", &list(second)),
                ],
            );
            w.expect("ACCEPTED", &[]);
            other.git(&["pull", how]);
            assert!(other.read(CLAIM).contains(&format!("B{round}")), "{how}");
            w.expect_from(&other, &["HEAD"], "ACCEPTED", &[]);
        }
        assert_eq!(w.file("CHECKLIST.md"), list("xxxx"));
    }
}

#[test]
fn a_pull_keeps_a_claim_that_is_not_committed_yet() {
    for how in [
        "git pull",
        "git pull --no-rebase --autostash",
        "git pull --no-rebase --no-ff --no-edit --autostash",
    ] {
        let w = World::new();
        w.work.claim("first", &[("src/a.py", "a = 2\n")]);
        w.expect("ACCEPTED", &[]);
        let other = w.clone_as("other");
        other.sh("claimhook init && claimhook claim --task mine");
        w.work.claim("second", &[("src/a.py", "a = 3\n")]);
        w.expect("ACCEPTED", &[]);
        other.sh(how);
        assert!(other.read(CLAIM).contains("mine"), "{how}");
    }
}

#[test]
fn a_real_conflict_in_the_checklist_stays_a_conflict() {
    let w = World::with(&[("CHECKLIST.md", "- [ ] one\n")], &[]);
    let other = w.clone_as("other");
    other.tool(&["init"]).ok();
    other.commit(&[("CHECKLIST.md", "- [ ] uno\n")]);
    w.land(&[("CHECKLIST.md", "- [ ] eins\n")]);
    other.run("git", &["pull"]).exits(1);
    assert!(other.read("CHECKLIST.md").contains("<<<<<<<"));
}

#[test]
fn init_keeps_what_agents_md_says_and_can_be_repeated() {
    let w = World::with(&[("AGENTS.md", "\u{feff}# 규칙\r\nBe brief.")], &[]);
    w.policy("checklist = 'docs/PLAN.md'");
    w.work.tool(&["init"]).ok();
    let written = w.work.read("AGENTS.md");
    assert!(
        written.starts_with("\u{feff}# 규칙\r\nBe brief.\r\n\r\n<!-- claimhook:begin -->\r\n")
            && written.contains("docs/PLAN.md")
    );
    w.work.write(&[(
        "AGENTS.md",
        &(written.replace("## Pushing", "## Old") + "More.\r\n"),
    )]);
    w.work.tool(&["init"]).ok();
    assert_eq!(w.work.read("AGENTS.md"), written + "More.\r\n");
}

#[test]
fn init_makes_a_local_gate_and_its_hints_work() {
    let w = World::ungated(&[], &[]);
    let said = w.work.tool(&["init", "--gate", "../my gate.git"]).ok().out;
    w.work.commit(&[]);
    w.work.tool(&["init", "--gate", "../my gate.git"]).ok();
    w.work
        .run("git", &["push"])
        .exits(1)
        .says(&["CLAIM_MISSING", "AGENTS.md"]);
    for hint in ["your own commits, unjudged:", "publish what was accepted:"] {
        w.work.sh(said
            .lines()
            .find_map(|line| line.trim().strip_prefix(hint))
            .unwrap());
    }
    let published = w.server.git(&["show", "NAME:AGENTS.md"]);
    assert!(published.contains(".claim/claim.json"));
}

#[test]
fn a_local_gate_takes_in_the_hosts_work_and_can_still_be_published() {
    let w = World::ungated(&[("AGENTS.md", "Be brief.\n")], &[]);
    let other = w.clone_as("other");
    w.work.tool(&["init", "--gate", "../gate.git"]).ok();
    let gate = w.work.at("../gate.git");
    w.work.sh("git clone -q ../gate.git ../agent");
    w.work
        .at("../agent")
        .claim("T1", &[("src/a.py", "a = 2\n")]);
    w.work.at("../agent").push(&[]).ok();
    w.work.git(&["pull"]);
    assert!(w.work.read("AGENTS.md").contains("claimhook:begin"));

    other.commit(&[("theirs", "x\n")]);
    other.push(&[]).ok();
    w.work
        .sh("git commit -qam protocol && git pull --no-rebase --no-edit origin main && git pull");
    gate.tool(&["land", ".", "main"])
        .exits(2)
        .says(&["own repository", "full path"]);
    gate.tool(&["land", "../work", "main"]).ok();
    w.work
        .sh("git fetch gate && git push origin gate/main:refs/heads/main");
    assert_eq!(
        (w.file("theirs"), w.file("src/a.py")),
        ("x\n".into(), "a = 2\n".into())
    );
}

#[test]
fn completions_and_man_pages_show_what_a_user_may_type() {
    let w = World::ungated(&[], &[]);
    w.work
        .tool(&["completions", "bash"])
        .ok()
        .says(&["requeue", "--dry-run", "-C"])
        .lacks("merge-file");
    w.work.tool(&["man", "."]).ok();
    assert!(
        w.work
            .read("claimhook-land.1")
            .contains("[OPTIONS] <SOURCE> <BRANCH>")
    );
}

#[test]
fn claim_drafts_committed_and_uncommitted_work_and_keeps_what_is_written() {
    let w = World::new();
    w.work.claim("T0", &[("pushed.txt", "x\n")]);
    w.expect("ACCEPTED", &[]);
    w.work.commit(&[("src/a.py", "a = 2\n")]);
    w.work.write(&[("src/b.py", GONE), ("새 파일", "new\n")]);
    let entry = |path| json!({"path": path, "description": ""});
    let draft = w.work.at("src").tool(&["claim"]).ok().json();
    assert_eq!(
        draft,
        json!({"task_id": "", "summary": "", "changes": [entry("src/a.py"), entry("src/b.py"), entry("새 파일")]})
    );
    assert_eq!(w.work.git(&["diff", "--cached", "--name-only"]), "");

    w.work.write(&[
        (CLAIM, &w.work.read(CLAIM).replace("\"\"", "\"Said.\"")),
        ("late", "x\n"),
    ]);
    assert_eq!(w.work.tool(&["claim"]).ok().out.matches("Said.").count(), 5);
    w.work
        .commit(&[(CLAIM, &w.work.read(CLAIM).replace("\"\"", "\"Said.\""))]);

    w.work.write(&[("next", "x\n")]);
    assert_eq!(
        w.work.tool(&["claim", "--task", "T2"]).ok().json()["changes"],
        json!([entry("next")])
    );
    w.work
        .commit(&[(CLAIM, &w.work.read(CLAIM).replace("\"\"", "\"Said.\""))]);
    w.expect("ACCEPTED", &[]);

    let broken = format!("{{\"summary\": \"{}\",}}", "Long words. ".repeat(10));
    w.work.write(&[(CLAIM, &broken)]);
    w.work.tool(&["claim"]).exits(3).says(&["trailing comma"]);
    assert_eq!(w.work.read(CLAIM), broken);
}

#[test]
fn the_schema_names_the_required_keys() {
    let schema = World::ungated(&[], &[])
        .work
        .at("..")
        .tool(&["claim", "--schema"])
        .ok()
        .json();
    assert_eq!(schema["required"], json!(["task_id", "summary", "changes"]));
}

#[test]
fn check_gives_the_hook_s_decision_and_changes_nothing() {
    let w = World::new();
    w.policy("[branches]\nguarded = ['main']\n[paths]\nprotected = ['src/b.py']");
    w.work.claim("T1", &[("src/b.py", "b = 2\n")]);
    w.work
        .tool(&["check"])
        .exits(1)
        .says(&["PROTECTED_PATH src/b.py"]);
    w.work.start_over();
    w.work.claim_saying("T1", LIE, &[(CI, "off\n")]);
    assert_eq!(
        w.work.tool(&["check", "--json"]).ok().json()["verdict"],
        "accepted"
    );
    w.work
        .tool(&[
            "check",
            "HEAD~..",
            "--policy",
            "../server.git/claimhook.toml",
        ])
        .exits(1)
        .says(&["DESCRIPTION_FALSE"]);
    w.work.push(&["HEAD:refs/heads/scratch"]).ok();
    w.server
        .tool(&["check", "main..scratch"])
        .exits(1)
        .says(&["DESCRIPTION_FALSE"]);
    w.server
        .tool(&["check", "main..absent"])
        .exits(2)
        .says(&["absent is not a commit"]);
    w.expect("REJECTED", &["strike 1 of 3"]);
}

#[test]
fn land_is_the_way_in_for_an_import_and_the_rejection_names_it() {
    let w = World::ungated(&[], &[]);
    w.work
        .sh("git init -q --bare -b trunk ../new.git && claimhook install ../new.git");
    w.work
        .run("git", &["push", "../new.git", "main"])
        .exits(1)
        .says(&["claimhook land SOURCE main"]);
    let new = w.server.at("../new.git");
    new.tool(&["land", "../work", "main"]).ok();
    assert_eq!(new.git(&["rev-parse", "HEAD"]), w.tip());
    new.tool(&["log"]).says(&["land accepted"]);

    w.work.sh("git commit -q --amend -m rewritten");
    new.tool(&["land", "../work", "main"])
        .exits(1)
        .says(&["--force"]);
    new.tool(&["land", "../work", "main", "--force"]).ok();
    assert_eq!(
        new.git(&["for-each-ref", "--format=%(subject)"]),
        "rewritten"
    );
}
