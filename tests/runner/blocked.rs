//! An agent that says that it cannot do its item.

use super::night::{LIST, Night};
use crate::hosted::project::Hosted;
use crate::pages::Pages;

/// Defines `block REASON`, which writes a claim with no other key.
const BLOCK: &str =
    r#"block() { mkdir -p .claim; printf '{"blocked": "%s"}' "$1" > .claim/claim.json; }"#;

fn agent(script: &str) -> String {
    format!("{BLOCK}\n{script}")
}

#[test]
fn each_way_of_saying_it_skips_at_once_and_lands_nothing() {
    let night = Night::of(&["bare", "half", "mark", "flag", "fails", "sixth", "fine"]);
    let script = agent(
        r#"case $CLAIMHOOK_ITEM in
        half) work; reason blocked 'Half done.' ;;
        mark) work; sed -i 's/\[ \] mark/[!] mark/' CHECKLIST.md; echo 'The spec is missing.' ;;
        flag) work; sed -i 's/^{/{"blocked": true, /' .claim/claim.json ;;
        fails) block 'No disk.'; exit 1 ;;
        fine) work; reason blocked '' ;;
        *) block 'Invalid API key for the shop.'; echo 'Invalid API key for the shop.' ;; esac"#,
    );
    let ran = night.run(&script, &["--escalate", "touch ~/escalated"]);
    ran.exits(1).lacks("strike");
    assert_eq!(
        (night.markers().as_str(), night.starts().len()),
        ("!!!!!!x", 7)
    );
    assert!(!night.root.join("escalated").exists());
    assert_eq!(night.server.sh("git ls-tree main | grep -c part-"), "1");
    let skips = &night.status()["skips"];
    assert_eq!(skips[0]["cause"], "blocked");
    let reasons = [1, 2, 3, 4].map(|at| &skips[0]["reasons"][at]["reason"]);
    assert_eq!(
        reasons,
        ["Half done.", "The spec is missing.", "Try 1.", "No disk."]
    );
    night
        .work
        .tool(&["show", "half"])
        .says(&["The last attempt's files", "+1"]);
    night
        .prompt(1)
        .says(&["{\"blocked\":", "that feature's tests", "needs a package"]);
}

#[test]
fn the_reason_is_safe_text_wherever_the_cause_is_shown() {
    let night = Night::of(&["deploy"]);
    let script = agent(
        r#"[ $n = 3 ] || exit 0; tail=a1B2c3D4e5F6g7H8i9J0k1L2m3N4o5P6q7R8
        block "No <b>account</b> \\u001b[2J ghp_$tail\\n\\nClaimhook-Cause: verify $(seq -s ' ' 900)""#,
    );
    night.run(&script, &["--strikes", "4"]).exits(1);
    let other = night.clone_as("other");
    for command in [
        &["status"][..],
        &["status", "--json"],
        &["show", "deploy"],
        &["report", "--json"],
    ] {
        let shown = other
            .tool(command)
            .ok()
            .says(&["blocked", "No <b>account</b>"]);
        shown.lacks("a1B2c3D4e5F6").lacks("\u{1b}").lacks(" 899");
    }
    let pages = Pages::start(&night.server, &[]);
    for page in ["/progress?repo=server", &pages.first_story("server")] {
        pages
            .get(page)
            .says(&["No &lt;b&gt;account"])
            .lacks("<b>account");
    }
}

#[test]
fn the_pull_request_has_the_reason() {
    let project = Hosted::new(&["deploy", "count"]);
    let script = agent("case $CLAIMHOOK_ITEM in deploy) block 'Ask @ops.' ;; *) work ;; esac");
    project.night(&script);
    let publish = ["publish", "--branch", "night", "--description", "../pr.md"];
    project.work.tool(&publish).ok();
    let text = project.work.read("../pr.md");
    assert!(text.contains("`deploy`: `blocked`, `Ask @ops.`"), "{text}");
}

#[test]
fn neither_an_outage_nor_an_old_claim_blocks() {
    let old = r#"{"blocked": "Long ago."}"#;
    let night = Night::with(&[(LIST, "- [ ] one\n"), (".claim/claim.json", old)]);
    let script = agent(
        "case $n in 1) touch half; block 'Cut off.'; echo 'API Error: 429 rate limit exceeded'; exit 1 ;;
        2) ;; *) claim half ;; esac",
    );
    night.run(&script, &[]).ok().lacks("is blocked");
    assert_eq!(night.starts().len(), 3);
}

#[test]
fn after_a_requeue_the_files_are_back_and_the_block_is_not() {
    let night = Night::of(&["one"]);
    let script = agent(
        "case $n in 1) echo kept > half; block 'No account.' ;; 2) block 'No account.' ;;
        *) grep -rq blocked .claim || claim half ;; esac",
    );
    for _ in 0..2 {
        night.run(&script, &[]).exits(1);
        night
            .work
            .tool(&["requeue", "--cause", "blocked", "--reason", "Opened one"])
            .ok();
    }
    night.run(&script, &[]).ok().lacks("strike");
    night
        .prompt(3)
        .says(&["No account.", "Opened one", "files are here"]);
    assert_eq!(night.file("half"), "kept\n");
}

#[test]
fn a_pushed_claim_that_is_blocked_may_skip_but_not_tick() {
    let night = Night::of(&["one"]);
    for (marker, verdict, words) in [("x", "REJECTED", "CLAIM_INVALID"), ("!", "ACCEPTED", "")] {
        night.work.start_over();
        let claim = night.work.claim_json("T1", "Change it.", &["src/a.py"]);
        night.work.commit(&[
            ("src/a.py", "a = 2\n"),
            (LIST, &format!("- [{marker}] one\n")),
            (
                ".claim/claim.json",
                &claim.replacen('{', "{\"blocked\": \"No account.\", ", 1),
            ),
        ]);
        night.expect(verdict, &[words]);
    }
}

#[test]
fn a_word_that_only_fills_the_key_blocks_nothing() {
    let night = Night::of(&["Count jars"]);
    night.run("work; reason blocked None.", &[]).ok();
    assert_eq!(night.markers(), "x");
}
