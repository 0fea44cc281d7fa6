//! `claimhook status`: the counts, the causes of skips, the warnings and the metrics.

use serde_json::{Value, json};

use super::steps::{
    LIST, LONG_AGO, commit_skip, dead_letter, list, park, pass, pick, reword, skip, status, world,
};
use crate::workdir::GONE;
use crate::workdir::Workdir;
use crate::world::World;

const BUCKETS: &[&str] = &[
    "done",
    "pending",
    "skipped",
    "parked",
    "percent",
    "needs_review",
];

fn warnings(place: &Workdir, since: &str) -> Value {
    let status = place
        .tool(&["status", "--json", "--since", since])
        .ok()
        .json();
    status["warnings"]
        .as_array()
        .unwrap()
        .iter()
        .map(|warning| warning["kind"].clone())
        .collect()
}

#[test]
fn the_morning_screen_and_its_advice() {
    let world = world("        ");
    pass(&world, "T0", "x       ");
    skip(&world, "x!      ", &["verify", "no-change", "no-change"]);
    skip(&world, "x!!     ", &["no-change"; 3]);
    park(&world, "T3", "x!!x    ");
    dead_letter(&world, "T4", "x!! x   ");
    world.land(&[(LIST, &list("x!! !!  "))]);

    for place in [&world.server, &world.work] {
        assert_eq!(pick(&status(place), BUCKETS), json!([1, 2, 4, 1, 12, 2]));
    }
    let screen = world.server.tool(&["status", "--since", LONG_AGO]).ok();
    // Two entries of the same second have no order.
    let stable = regex::Regex::new("<ago>.*")
        .unwrap()
        .replace(&screen.stable(), "<ago>, <subject>")
        .into_owned();
    insta::assert_snapshot!(stable);
    let advice = status(&world.server)["next"].clone();
    assert!(
        world
            .server
            .sh(advice[0]["run"].as_str().unwrap())
            .contains("Claim:")
    );
    assert!(
        world
            .server
            .sh(advice[1]["run"].as_str().unwrap())
            .starts_with("Requeued 2 items")
    );
}

#[test]
fn a_clone_reads_the_accepted_branch_and_goes_on_offline() {
    let world = world("   ");
    let reader = world.clone_as("reader");
    pass(&world, "T0", "x  ");
    reader.commit(&[(LIST, &list("xxx"))]);
    assert_eq!(status(&reader)["done"], 1);
    reader.git(&["remote", "set-url", "origin", "../nowhere.git"]);
    reader
        .tool(&["status"])
        .ok()
        .says(&["33% done", "last fetched"]);
}

#[test]
fn shallow_and_partial_clones_can_report() {
    let world = world("   ");
    skip(&world, "!  ", &["timeout"]);
    pass(&world, "T1", "!x ");
    world
        .server
        .git(&["config", "uploadpack.allowFilter", "true"]);
    for (name, option, cause) in [
        ("shallow", "--depth=1", "unknown"),
        ("partial", "--filter=blob:none", "timeout"),
    ] {
        world.work.git(&[
            "clone",
            option,
            &format!("file://{}", world.server.path()),
            &format!("../{name}"),
        ]);
        let report = world
            .work
            .at(format!("../{name}"))
            .tool(&["report", "--json"])
            .ok()
            .json();
        assert_eq!(
            (&report["done"], &report["skips"][0]["cause"]),
            (&json!(1), &json!(cause))
        );
    }
}

#[test]
fn a_missing_or_empty_list_is_said_in_words() {
    let world = World::new();
    let says = |words| {
        world
            .server
            .tool(&["status"])
            .ok()
            .says(&[words])
            .lacks("%");
        assert_eq!(
            pick(&status(&world.work), &["total", "percent"]),
            json!([0, 0])
        );
        world
            .server
            .tool(&["requeue", "--reason", "r"])
            .ok()
            .says(&["Nothing to requeue", words]);
        world
            .server
            .tool(&["report", "--html", "../page.html"])
            .ok();
        assert!(world.server.read("../page.html").contains(words));
    };
    says("main has no CHECKLIST.md");
    world.land(&[("Checklist.md", &list("x"))]);
    says("but it has Checklist.md");
    world.land(&[("Checklist.md", GONE), (LIST, "# Plan\n")]);
    says("has no items");

    world
        .work
        .git(&["init", "--bare", "-b", "main", "../new.git"]);
    let new = world.work.at("../new.git");
    new.tool(&["install", "."]).ok();
    for command in [
        &["status"][..],
        &["report", "--json"],
        &["requeue", "--reason", "r"],
    ] {
        new.tool(command).ok().says(&["main has no commits yet"]);
    }
}

#[test]
fn another_branch_and_another_file() {
    let world = World::with(&[("docs/할 일.md", &list("x!"))], &[]);
    world.policy("checklist = 'docs/할 일.md'");
    world.work.commit(&[("docs/할 일.md", &list("x!  "))]);
    world.work.by("boss").push(&["HEAD:refs/heads/next"]).ok();
    for place in [&world.server, &world.work] {
        assert_eq!(status(place)["percent"], 50);
        place
            .tool(&["status", "--branch", "next"])
            .ok()
            .says(&["next: 25% done", "' --branch next"]);
        place
            .tool(&["status", "--branch", "nope"])
            .exits(2)
            .says(&["no branch nope", "next"]);
    }
    world
        .work
        .tool(&["requeue", "--branch", "next", "--reason", "r"])
        .ok();
    assert_eq!(
        world.server.git(&["show", "next:docs/할 일.md"]),
        list("x   ").trim()
    );
    assert_eq!(world.file("docs/할 일.md"), list("x!"));
}

#[test]
fn since_counts_from_the_list_as_it_then_stood() {
    let world = world("    ");
    world
        .work
        .with_env("GIT_COMMITTER_DATE", LONG_AGO)
        .commit(&[(LIST, &list("xx  "))]);
    world.land(&[(LIST, &list("xxx! "))]);
    let since = &status(&world.server)["since"];
    assert_eq!(
        pick(since, &["done", "skipped", "total", "percent_before"]),
        json!([1, 1, 1, 50])
    );
    assert_eq!(
        since["pushes"],
        json!({"accepted": 1, "parked": 0, "rejected": 0})
    );
    world
        .work
        .tool(&["status", "--since", "2999-01-01"])
        .ok()
        .says(&["no change"]);
    world
        .work
        .tool(&["status", "--since", "soon"])
        .exits(2)
        .says(&["12h"]);
}

#[test]
fn it_warns_when_only_the_skips_grow() {
    let world = world("     ");
    assert_eq!(warnings(&world.server, "1h"), json!([]));
    skip(&world, "!    ", &["verify"]);
    assert_eq!(warnings(&world.server, "1h"), json!(["stalled"]));
    pass(&world, "T1", "!x   ");
    skip(&world, "!x!  ", &["verify"]);
    skip(&world, "!x!! ", &["verify"]);
    assert_eq!(warnings(&world.server, "1h"), json!([]));
    skip(&world, "!x!!!", &["verify"]);
    world
        .work
        .tool(&["status"])
        .says(&["The last 3 items were all skipped"]);
}

#[test]
fn it_warns_when_the_list_shrinks_even_back_to_what_it_was() {
    let world = world("x ");
    world.land(&[(LIST, &list("x    "))]);
    assert_eq!(warnings(&world.server, "1h"), json!([]));
    world.land(&[(LIST, &list("x "))]);
    world
        .server
        .tool(&["status"])
        .says(&["The total has shrunk from 5 to 2. The list lost 3 unfinished items"]);
    assert_eq!(warnings(&world.server, "2999-01-01"), json!([]));
}

#[test]
fn a_cause_survives_edits_and_merges_but_not_a_requeue() {
    let world = world("    ");
    let causes = || -> Value {
        let items = world
            .server
            .tool(&["status", "--items", "--json"])
            .ok()
            .json()["items"]
            .clone();
        items
            .as_array()
            .unwrap()
            .iter()
            .map(|item| item["cause"].clone())
            .collect()
    };
    let other = world.clone_as("boss");
    skip(&world, "!   ", &["timeout"]);
    assert_eq!(causes(), json!(["timeout", null, null, null]));
    // The puller's own commit becomes the first parent, and lies behind the tip that status last
    // saw.
    commit_skip(
        &other.with_env("GIT_COMMITTER_DATE", LONG_AGO),
        "   !",
        &["verify"],
    );
    other.sh("git pull --no-rebase && git push");
    world.work.start_over();
    world.land(&[(
        LIST,
        &list("!  !").replace("\n\n", "\n\n- [ ] A new first item\n"),
    )]);
    assert_eq!(causes(), json!([null, "timeout", null, null, "verify"]));

    let skipped = world.file(LIST);
    world
        .server
        .tool(&["requeue", "--cause", "timeout", "--reason", "r"])
        .ok();
    world.work.start_over();
    world.land(&[(LIST, &skipped)]);
    assert_eq!(causes(), json!([null, "unknown", null, null, "verify"]));
    world.server.write(&[("claimhook-causes.json", "damaged")]);
    assert_eq!(causes(), json!([null, "unknown", null, null, "verify"]));
}

#[test]
fn items_shows_how_the_list_was_read() {
    let text = "\u{feff}# 계획\r\n\r\n- [X] Parent \u{1b}[2J\r\n  - [~] Child\r\n    wrapped\r\n- [ ] Sign <!-- manual -->\r\n\r\n\
                ```\r\n- [ ] Sample\r\n```\r\n\r\n## Later <!-- ignore -->\r\n\r\n- [ ] Someday\r\n";
    let world = World::with(&[(LIST, text)], &[]);
    insta::assert_snapshot!(
        world
            .work
            .tool(&["status", "--items", "--since", LONG_AGO])
            .ok()
            .stable()
    );
}

#[test]
fn metrics_for_the_textfile_collector() {
    let world = world("x   ");
    skip(&world, "x!  ", &["odd \"cause\""]);
    park(&world, "T2", "x!x ");
    insta::assert_snapshot!(world.server.tool(&["status", "--prometheus"]).ok().stable());
}

#[test]
fn ticks_on_an_unguarded_branch_are_not_progress() {
    let w = world("  ");
    w.policy("[branches]\nguarded = ['main']");
    w.work.git(&["switch", "-c", "scratch"]);
    w.work.commit(&[(LIST, &list("xx"))]);
    w.expect_from(&w.work, &["-u", "HEAD"], "ACCEPTED", &[]);
    assert_eq!(status(&w.work)["percent"], 0);
    w.work
        .tool(&["status", "--branch", "scratch"])
        .says(&["does not guard scratch"]);
}

#[test]
fn a_long_run_of_skips_has_the_right_causes_whatever_its_subjects_say() {
    const CAUSES: [&str; 3] = ["verify", "timeout", "hook"];
    // Each case gives the item that the subject of the nth skip names.
    let cases: [fn(usize) -> usize; 3] = [|n| n, |_| 0, |n| if n == 7 { 12 } else { n }];
    for named in cases {
        let world = world(&" ".repeat(14));
        let mut markers = [" "; 14];
        let mut expected = vec![Value::Null; 14];
        for n in 0..12 {
            let cause = CAUSES[n % 3];
            let skipped = if n == 1 { vec![n, 13] } else { vec![n] };
            for item in skipped {
                (markers[item], expected[item]) = ("!", json!(cause));
            }
            world.work.commit(&[(LIST, &list(&markers.concat()))]);
            let subject = format!("skip: 항목 {} (1 failure)", named(n));
            reword(
                &world.work,
                &format!("{subject}\n\nClaimhook-Cause: {cause}"),
            );
        }
        (markers[12], expected[12]) = ("!", json!("unknown"));
        world.work.commit(&[(LIST, &list(&markers.concat()))]);
        world.expect("ACCEPTED", &[]);

        let status = world
            .server
            .tool(&["status", "--json", "--items"])
            .ok()
            .json();
        let items = status["items"].as_array().unwrap().iter();
        assert_eq!(
            Vec::from_iter(items.map(|item| item["cause"].clone())),
            expected
        );
    }
}

#[test]
fn it_says_that_the_branch_is_red_until_that_is_mended() {
    let world = world("  ");
    let suite = r#"old=; test -e mended || old='<failure/>'
        echo "<testsuite><testcase name='jars'/><testcase name='old&lt;b&gt;'>$old</testcase></testsuite>" >report.xml
        test -e mended"#;
    world.land(&[("suite.sh", suite)]);
    world.policy_without_judge(
        "[verify]\nsandbox = 'none'\ncommand = 'sh suite.sh'\nreport = 'report.xml'",
    );
    assert_eq!(status(&world.server)["red"], Value::Null);
    pass(&world, "T0", "x ");

    let pages = crate::pages::Pages::start(&world.server, &[]);
    for place in [&world.server, &world.work] {
        let words = "main is red: it has 1 failing test";
        place.tool(&["status"]).ok().says(&[words, "old<b>"]);
        assert_eq!(status(place)["red"]["failing"], 1);
        let metrics = place.tool(&["status", "--prometheus"]);
        metrics.says(&["kind=\"red\"} 1"]);
        let report = place.tool(&["report", "--html", "/dev/stdout"]);
        report.says(&[words]).lacks("old<b>");
        pages.get("/progress?repo=server").says(&[words]);
    }

    world.work.claim("T1", &[("mended", "1\n")]);
    world.expect("ACCEPTED", &[]);
    for place in [&world.server, &world.work] {
        place.tool(&["status"]).ok().lacks("is red");
    }
}
