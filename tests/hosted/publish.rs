//! What `publish` pushes, and what it leaves alone.

use super::project::{Hosted, LIST};
use crate::leftovers::token;

#[test]
fn the_description_has_each_items_proof_and_all_that_is_unfinished() {
    let p = Hosted::new(&[
        "a",
        "held",
        "stuck",
        "fixes #1 <b>`x`</b> @all <!-- manual -->",
    ]);
    p.policy("[paths]\nreview = ['held']");
    p.night("[ $item = stuck ] || work").exits(1);
    p.sync().ok();
    p.work
        .commit(&[(LIST, &p.work.read(LIST).replace("[ ] fixes", "[x] fixes"))]);
    p.sync().ok();
    let before = p.snapshot();
    let args = [
        "publish",
        "--branch",
        "night",
        "--dry-run",
        "--description",
        "../pr.md",
    ];
    p.work
        .tool(&args)
        .ok()
        .says(&["Would publish 2 commits with 2 done items"]);
    assert_eq!(p.snapshot(), before);
    insta::assert_snapshot!(p.work.read("../pr.md"));
}

#[test]
fn the_description_lists_what_the_judge_excused() {
    let p = Hosted::new(&["a"]);
    let judge = crate::endpoint::ScriptedJudge::start();
    let table = format!(
        "url = '{}'\nmodel = 'm'\nexcuses = ['NO_CHANGE_CLAIMED']",
        judge.url
    );
    p.policy(&format!("[judge]\n{table}"));
    crate::verify::project::claim_with_reason(&p.world, "no_change", &[(LIST, "- [x] a\n")]);
    p.work.git(&["push"]);
    let args = ["publish", "--branch", "night", "--description", "../pr.md"];
    p.work.tool(&args).ok();
    let text = p.work.read("../pr.md");
    assert!(
        text.contains("## Excused")
            && text.contains("- `a`: `NO_CHANGE_CLAIMED CHECKLIST.md: the script says true`"),
        "{text}"
    );
}

#[test]
fn a_claim_of_several_commits_and_approved_work_are_one_commit_each() {
    let p = Hosted::new(&["held", "b"]);
    p.policy("[paths]\nreview = ['held']");
    p.work.write(&[(LIST, "- [x] held\n- [ ] b\n")]);
    p.work.claim("held", &[("held", "1\n")]);
    p.work.run("git", &["push"]).exits(1);
    p.work.git(&["reset", "--hard", "HEAD~"]);
    p.work.commit(&[("b", "draft\n"), ("scratch", "1\n")]);
    p.work.write(&[
        (LIST, "- [ ] held\n- [x] b\n"),
        ("scratch", crate::workdir::GONE),
    ]);
    p.work.claim("b", &[("b", "1\n")]);
    p.work.git(&["push"]);
    p.work.tool(&["review", "approve", "held"]).ok();
    p.publish("night").ok();
    let files = p
        .host
        .git(&["log", "--format=", "--name-only", "main..night"]);
    let mut files: Vec<&str> = files.lines().collect();
    files.sort_unstable();
    assert_eq!(files, [LIST, LIST, "b", "held"]);
}

#[test]
fn it_replaces_its_own_commits_and_no_others() {
    let p = Hosted::new(&["a"]);
    p.night("work").ok();
    p.publish("night").ok();
    let first = p.host.git(&["rev-parse", "night"]);
    crate::clock::wait_for_next_second();
    p.publish("night").ok();
    assert_eq!(p.host.git(&["rev-parse", "night"]), first);
    p.mate_pushes(&[("theirs", "1\n")]);
    p.publish("night").ok();
    assert_eq!(
        p.host.git(&["rev-parse", "night~"]),
        p.host.git(&["rev-parse", "main"])
    );

    // An amended commit keeps the message and the author of ours.
    p.mate.sh(
        "git fetch -q && git reset -q --hard origin/night && echo mine > a
               git commit -qa --amend --no-edit && git push -qf origin HEAD:night",
    );
    for fetch in ["true", "git fetch -q origin"] {
        p.work.sh(fetch);
        let before = p.snapshot();
        p.publish("night")
            .exits(1)
            .says(&["did not make", "another name"]);
        assert_eq!(p.snapshot(), before);
    }
    p.publish("a..b")
        .exits(2)
        .says(&["not a valid branch name"]);
}

#[test]
fn merged_work_is_not_published_twice_even_with_no_record_of_it() {
    let p = Hosted::new(&["a", "b"]);
    p.night("work").ok();
    p.publish("first").ok();
    p.merge("first", "squash");
    p.work.sh("git for-each-ref --format='delete %(refname)' refs/claimhook/published | git update-ref --stdin");
    p.sync().ok();
    p.work.commit(&[("a", "better\n")]);
    p.sync().ok();
    p.publish("second").ok();
    assert_eq!(p.published("second"), ["work"]);
}

#[test]
fn a_host_that_took_claims_and_skips_before_keeps_them() {
    let p = Hosted::new(&["a", "stuck"]);
    p.night("[ $item = stuck ] || work").exits(1);
    p.work.sh("git pull -q && git push -q origin main");
    p.work.commit(&[(LIST, "- [x] a\n- [!] stuck\n- [ ] b\n")]);
    p.sync().ok();
    p.night("work").exits(1);
    p.publish("night").ok();
    assert_eq!(p.published("night"), ["work", "b"]);
    assert_eq!(
        p.host.git(&["diff", "--name-only", "main", "night"]),
        format!("{LIST}\nb")
    );
    assert_eq!(
        p.host.git(&["show", &format!("night:{LIST}")]),
        "- [x] a\n- [!] stuck\n- [x] b"
    );
}

#[test]
fn work_on_an_item_that_the_host_has_removed_keeps_its_own_commit() {
    let p = Hosted::new(&["a", "b"]);
    p.night("work").ok();
    p.mate_pushes(&[(LIST, "- [ ] a\n")]);
    p.publish("night").ok().lacks("warning");
    assert_eq!(p.published("night"), ["a", "b"]);
}

#[test]
fn a_repository_is_a_host_again_once_its_gate_is_uninstalled() {
    let p = Hosted::new(&["a"]);
    p.night("work").ok();
    p.work.tool(&["install", p.host.path()]).ok();
    p.publish("night")
        .exits(2)
        .says(&["no remote but its gate"]);

    p.work.tool(&["uninstall", p.host.path()]).ok();
    p.publish("night").ok();
    assert_eq!(p.published("night").len(), 1);
}

/// All that the host's repository holds.
fn on_the_host(p: &Hosted) -> String {
    p.host.git(&["cat-file", "--batch-all-objects", "--batch"])
}

#[test]
fn a_secret_in_history_is_refused_and_a_squash_hides_that_history_for_good() {
    for how in ["merge", "squash", "rebase"] {
        let p = Hosted::new(&["a", "b"]);
        p.work.commit(&[("conf", &token()), ("diary", "private\n")]);
        p.work
            .commit(&[("conf", "none\n"), ("diary", crate::workdir::GONE)]);
        p.sync().ok();
        p.night("work").ok();
        p.publish("night")
            .exits(1)
            .says(&["secret", "conf", "--squash"])
            .lacks(&token());
        p.work
            .tool(&["publish", "--branch", "night", "--squash"])
            .ok();
        assert_eq!(p.published("night"), ["Complete 2 items"]);

        p.sync().ok();
        p.work.commit(&[("conf", "later\n")]);
        p.sync().ok();
        p.publish("more").ok();
        assert_eq!(p.published("more"), ["Complete 2 items", "work"]);
        p.merge("night", how);
        p.sync().ok().says(&["4 commits found merged"]);
        p.publish("more").ok();
        assert_eq!(p.published("more"), ["work"]);
        assert_eq!(p.work.read("conf"), "later\n");
        let objects = on_the_host(&p);
        assert!(!objects.contains(&token()) && !objects.contains("private"));
    }
}

#[test]
fn a_secret_in_a_message_a_last_file_or_a_title_goes_nowhere() {
    let squash = [
        "publish",
        "--branch",
        "night",
        "--squash",
        "--description",
        "../pr.md",
    ];
    let p = Hosted::new(&["a"]);
    p.work.commit(&[("mine", "1\n")]);
    p.work.git(&[
        "commit",
        "--amend",
        "-m",
        &format!("Log in with {}", token()),
    ]);
    p.sync().ok();
    p.publish("night")
        .exits(1)
        .says(&["--squash"])
        .lacks(&token());
    p.work.tool(&squash).ok();

    p.work.commit(&[("conf", &token())]);
    p.sync().ok();
    p.work
        .tool(&squash)
        .exits(1)
        .says(&["the files have a secret", "conf"]);
    assert!(!on_the_host(&p).contains(&token()));

    p.policy(&format!("[paths]\nfake_secrets = ['conf', '{LIST}']"));
    p.work
        .commit(&[(LIST, &format!("- [x] Revoke {}\n", token()))]);
    p.sync().ok();
    p.work.tool(&squash).ok();
    let text = p.work.read("../pr.md");
    assert!(
        text.contains("Revoke") && !text.contains(&token()),
        "{text}"
    );
}

#[test]
fn a_submodule_commit_is_published_only_once_its_own_repository_has_it() {
    let p = Hosted::new(&["a"]);
    p.world.top().sh(
        "git config --global protocol.file.allow always; git init -q -b main lib; \
         git -C lib commit -q --allow-empty -m Start",
    );
    p.work
        .sh("git submodule add ../lib; git -C lib commit -q --allow-empty -m Mend");
    p.work.commit(&[]);
    p.sync().ok();
    p.publish("night")
        .exits(1)
        .says(&["lib cannot be fetched", "has no commit"]);
    assert_eq!(p.host.git(&["branch", "--list", "night"]), "");

    p.work.sh("git -C lib push -q origin HEAD:mended");
    p.publish("night").ok();
}
