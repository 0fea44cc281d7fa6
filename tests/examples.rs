//! The examples, the release archive and the docs stay true.

use std::process::Stdio;

use claimhook_core::finding::Code;
use serde_json::Value;

use crate::clock::wait_until;
use crate::endpoint::ScriptedJudge;
use crate::endpoint::{MURKY, completion};
use crate::pages::Pages;
use crate::workdir::{BINARY, CLAIM, GONE};
use crate::world::{World, project};

fn read(path: &str) -> String {
    std::fs::read_to_string(project(path)).unwrap()
}

#[test]
fn the_demo_shows_every_verdict_a_dead_letter_its_approval_and_the_status() {
    let w = World::ungated(&[], &[]);
    let place = w.work.with_env("CLAIMHOOK", BINARY);
    let demo = project("examples/demo.sh");
    let shown = place.run(&demo, &[]).ok();
    let shown = shown.says(&[
        "ACCEPTED",
        "REJECTED",
        "PARKED",
        "now a dead letter",
        "Landed",
        "25%",
        "50%",
        "UNPROVEN",
    ]);
    if !crate::bubblewrap::is_missing() {
        shown.says(&[
            "500 with tax is not 600",
            "the work was mended",
            "2 confirmed",
        ]);
    }
    let no = completion(r#"{"verdict": "false", "reason": "No backoff here."}"#);
    w.judge.script(move |request| {
        request
            .contains("exponential backoff")
            .then(|| (200, no.clone()))
    });
    place
        .run(&demo, &[&w.judge.url, "m"])
        .ok()
        .says(&["No backoff here."])
        .lacks("The demo expected");
}

#[test]
fn the_demo_ends_with_the_review_pages_open() {
    let w = World::empty();
    w.top()
        .script("browser", "echo \"$1\" > ~/url.new; mv ~/url.new ~/url");
    let place = w
        .top()
        .with_env("CLAIMHOOK", BINARY)
        .with_env("TMPDIR", w.top().path());
    let place = place.with_env("BROWSER", w.top().at("browser").path());
    let mut demo = place.command(&project("examples/demo.sh"), &["--serve"]);
    let pages = Pages::of(demo.stdout(Stdio::null()), || {
        wait_until("the browser opens", || w.root.join("url").exists());
        w.top().read("url")
    });
    pages.get("/").says(&["T3", "dead letter", "cleanup"]);
}

#[test]
fn every_man_page_has_files_examples_and_pages_to_see() {
    let w = World::empty();
    w.top().tool(&["man", "."]).ok();
    let pages = w.top().sh("ls claimhook*.1");
    assert!(pages.lines().count() > 20, "{pages}");
    for name in pages.lines() {
        let page = w.top().read(name);
        for section in [
            ".SH FILES\n.TP",
            ".SH EXAMPLES\n.nf\n\\fBclaimhook",
            ".SH \"SEE ALSO\"",
        ] {
            assert!(page.contains(section), "{name} lacks {section}");
        }
    }
}

#[test]
fn the_example_claim_passes_the_example_policy() {
    let w = World::with(&[("src/http.rs", "fn get() {}\n")], &[]);
    w.server
        .write(&[("claimhook.toml", &read("examples/claimhook.toml"))]);
    let files = [
        ("src/upload.rs", "const TRIES: u8 = 3;\n"),
        ("src/http.rs", GONE),
        ("src/net.rs", "fn get() {}\n"),
    ];
    w.work.write(&files);
    w.work.commit(&[(CLAIM, &read("examples/claim.json"))]);
    w.expect("ACCEPTED", &[]);
}

#[test]
#[ignore = "needs jq and curl"]
fn the_chat_example_posts_the_event_as_text() {
    let w = World::new();
    let chat = ScriptedJudge::start();
    w.work
        .claim_saying("`<!channel>`", MURKY, &[("src/a.py", "a = 2\n")]);
    w.policy("[notify]\ncommand = ['sh', '-c', 'cat > event']");
    w.expect("PARKED", &[]);
    w.server
        .feed(
            &project("examples/notify-chat.sh"),
            &[&chat.url],
            w.server.read("event").as_bytes(),
        )
        .ok();
    let posted: Value = serde_json::from_str(&chat.requests()[0]).unwrap();
    assert_eq!(
        posted["text"],
        format!(
            "claimhook: parked: task `  !channel  ` by `agent`, JUDGE_UNSURE at `{}`",
            w.queue()[0]
        )
    );
}

#[test]
fn the_release_archive_installs_and_gates_with_no_rust() {
    let w = World::ungated(&[], &[]);
    let top = w.work.at("..");
    let archive = top
        .run(&project("dist/archive.sh"), &[top.path(), BINARY])
        .ok()
        .out;
    top.sh(&format!(
        "mkdir unpacked && tar -C unpacked --strip-components=1 -xf {archive}"
    ));
    top.script("shadow/cargo", "exit 99");
    let install =
        "PATH=$PWD/shadow:$PATH unpacked/install.sh server.git --prefix 'my prefix' --operator ann";
    assert!(top.sh(install).contains("operators  ann"));
    let listing = "find 'my prefix' server.git/hooks -type f -printf '%p %T@\\n' | sort";
    let first = top.sh(listing);
    top.sh(install);
    assert_eq!(top.sh(listing), first);
    assert!(
        first.contains("man1/claimhook-review-approve.1") && first.contains("_claimhook"),
        "{first}"
    );

    top.sh("rm -r unpacked");
    w.work.commit(&[("src/a.py", "a = 2\n")]);
    w.expect("REJECTED", &["CLAIM_MISSING"]);
    w.work.claim_listing("T1", &["src/a.py"], &[]);
    w.expect("ACCEPTED", &[]);
}

#[test]
fn the_list_of_codes_is_true() {
    let page = read("docs/reference.md");
    let rows: Vec<&str> = page
        .lines()
        .filter(|line| line.starts_with("| `") && line.as_bytes()[3].is_ascii_uppercase())
        .collect();
    for code in Code::ALL {
        let row = format!(
            "| `{code}` | {} | {} |",
            code.verdict(),
            if code.strikes() { "yes" } else { "no" }
        );
        assert!(rows.iter().any(|found| found.starts_with(&row)), "{row}");
    }
    assert_eq!(rows.len(), Code::ALL.len());
}

#[test]
fn the_docs_link_to_files_that_exist_and_show_policies_that_parse() {
    let pages = std::fs::read_dir(project("docs"))
        .unwrap()
        .map(|entry| entry.unwrap().path());
    let link = regex::Regex::new(r"\]\(([^):#]+)[#)]").unwrap();
    let readme = read("README.md");
    for page in pages
        .filter(|page| page.extension().is_some_and(|ending| ending == "md"))
        .chain([project("README.md").into()])
    {
        let (text, name) = (
            std::fs::read_to_string(&page).unwrap(),
            page.file_name().unwrap().to_str().unwrap(),
        );
        assert!(
            name == "README.md" || readme.contains(&format!("(docs/{name})")),
            "the README does not list {name}"
        );
        for target in link.captures_iter(&text) {
            assert!(
                page.with_file_name(&target[1]).exists(),
                "{name} links to {}",
                &target[1]
            );
        }
        for block in text
            .split("```toml\n")
            .skip(1)
            .filter_map(|rest| rest.split("```").next())
        {
            let parsed = claimhook_core::policy::Policy::parse(block.as_bytes());
            assert!(parsed.is_ok(), "{name}: {parsed:?}\n{block}");
        }
    }
}
