//! What `sync` brings in, and what it refuses.

use serde_json::json;

use super::project::{Hosted, LIST};

#[test]
fn work_that_went_on_before_the_host_merged_does_not_conflict_with_its_own_copy() {
    for how in ["merge", "squash", "rebase"] {
        let p = Hosted::new(&["a"]);
        p.night("work_with_notes").ok();
        p.publish("first").ok();
        p.sync().ok();
        p.work.commit(&[(LIST, "- [x] a\n- [ ] b\n")]);
        p.sync().ok();
        p.night("work_with_notes").ok();
        p.merge("first", how);
        p.sync().ok().says(&["1 commit found merged"]);
        assert_eq!(p.work.read("notes"), "notes\na\nb\n");
        p.publish("second").ok();
        assert_eq!(p.published("second"), ["work", "b"]);
    }
}

#[test]
fn what_the_host_does_to_merged_work_comes_back() {
    for how in ["merge", "squash", "rebase"] {
        let p = Hosted::new(&["a", "b"]);
        p.night("work").ok();
        p.publish("night").ok();
        p.mate
            .sh("git fetch -q && git reset -q --hard origin/night");
        p.mate.commit(&[("a", "edited in review\n")]);
        p.mate.push(&["HEAD:night"]).ok();
        p.merge("night", how);
        p.mate_pushes(&[("b", crate::workdir::GONE), (LIST, "- [x] a\n- [ ] b\n")]);
        p.sync().ok();
        assert_eq!(
            (p.work.read("a").as_str(), p.markers().as_str()),
            ("edited in review\n", "x ")
        );
        assert!(!p.work.dir.join("b").exists());
        p.publish("again").ok().says(&["Nothing to publish"]);
    }
}

#[test]
fn a_later_publication_is_not_taken_for_merged_with_an_earlier_one() {
    for how in ["merge", "squash", "rebase"] {
        let p = Hosted::new(&["a"]);
        p.night("work").ok();
        p.sync().ok();
        p.publish("first").ok();
        p.work.commit(&[("a", "a\nmy fix\n")]);
        p.sync().ok();
        p.publish("second").ok();
        p.merge("first", how);
        p.sync().ok().says(&["1 commit found merged"]);
        assert_eq!(p.work.read("a"), "a\nmy fix\n");
        p.publish("second").ok();
        assert_eq!(p.published("second"), ["work"]);
    }
}

#[test]
fn neither_a_part_of_a_commit_nor_someone_elses_work_on_the_item_counts_as_merged() {
    let p = Hosted::new(&["a"]);
    p.night("work; echo junk > log; claim a log").ok();
    p.publish("night").ok();
    p.mate.sh("git fetch -q; git merge -q --squash origin/night; git rm -qf log; git commit -qm A; git push -q");
    p.sync().ok().lacks("found merged");
    assert_eq!(p.work.read("log"), "junk\n");

    let p = Hosted::new(&["a"]);
    p.night("echo agent >> notes; claim notes").ok();
    p.publish("night").ok();
    p.mate_pushes(&[("notes", "mate\nnotes\n"), (LIST, "- [x] a\n")]);
    p.sync().ok().lacks("found merged");
    assert_eq!(p.work.read("notes"), "mate\nnotes\nagent\n");
}

#[test]
fn the_owners_own_merge_or_pull_of_the_host_brings_no_reverted_or_doubled_work() {
    let p = Hosted::new(&["a"]);
    p.night("work").ok();
    p.publish("night").ok();
    p.sync().ok();
    p.merge("night", "squash");
    p.work.git(&["pull", "origin", "main"]);
    let refusal = p.sync().exits(1).says(&["a copy of accepted work"]);
    p.work.sh(refusal.text.split('`').nth(1).unwrap());

    p.mate.sh("git revert --no-edit HEAD && git push -q");
    p.work.git(&["pull", "--no-rebase", "origin", "main"]);
    p.sync().ok();
    assert_eq!(
        (p.markers().as_str(), p.work.dir.join("a").exists()),
        (" ", false)
    );
    p.publish("again").ok().says(&["Nothing to publish"]);
}

#[test]
fn a_tick_that_the_gate_rejected_is_not_approved_in_passing() {
    let p = Hosted::new(&["a"]);
    p.work.commit(&[(LIST, "- [x] a\n")]);
    p.work.commit(&[("later", "1\n")]);
    p.work.run("git", &["push"]).exits(1);
    p.sync()
        .exits(1)
        .says(&["has rejected your commit", "Untick it"]);
    p.work.commit(&[(LIST, "- [ ] a\n")]);
    p.sync().ok().lacks("approved");
    p.work.commit(&[(LIST, "- [x] a\n")]);
    p.sync().ok().says(&["Your tick counts as approved: a"]);
}

#[test]
fn only_the_owners_own_ticks_are_approved() {
    for has_gate_moved in [false, true] {
        let p = Hosted::new(&["theirs", "between", "mine"]);
        p.mate_pushes(&[(LIST, "- [x] theirs\n- [ ] between\n- [ ] mine\n")]);
        if !has_gate_moved {
            p.sync().ok();
        }
        p.work
            .commit(&[(LIST, &p.work.read(LIST).replace("[ ] mine", "[x] mine"))]);
        p.sync().ok();
        let items = &p.status()["items"];
        assert_eq!(
            [&items[0]["proof"], &items[2]["proof"]],
            [&json!(["unchecked"]), &json!(["approved"])]
        );
    }
}

#[test]
fn marks_follow_an_item_that_the_host_moves() {
    let p = Hosted::new(&["a"]);
    p.night("work").ok();
    p.publish("night").ok();
    p.merge("night", "squash");
    p.mate_pushes(&[(LIST, "# Done\n\n- [x] a\n")]);
    p.sync().ok();
    assert_eq!(p.status()["items"][0]["proof"], json!(["runner_verified"]));
}

#[test]
fn a_conflict_changes_nothing_and_its_fix_works() {
    let p = Hosted::new(&["a", "b"]);
    p.night("work_with_notes").ok();
    p.mate_pushes(&[("notes", "notes\ntheirs\n")]);
    p.work.commit(&[("mine", "1\n")]);
    let before = p.snapshot();
    p.sync().exits(1).says(&[
        "| notes\n",
        "`git merge gate/main` and `git merge origin/main`",
    ]);
    p.publish("night").exits(1).says(&["| notes\n"]);
    assert_eq!(p.snapshot(), before);

    p.work
        .sh("git merge --no-edit gate/main && ! git merge origin/main");
    p.sync().exits(2).says(&["a merge is under way"]);
    p.work.commit(&[("notes", "notes\ntheirs\na\nb\n")]);
    p.sync().ok();
    p.publish("night").ok();
    assert_eq!(p.published("night"), ["a", "b", "work"]);
    assert_eq!(p.host.git(&["show", "night:notes"]), "notes\ntheirs\na\nb");
}

#[test]
fn own_work_that_is_in_the_way_changes_nothing() {
    let p = Hosted::new(&["a"]);
    p.night("work").ok();
    p.mate_pushes(&[("theirs", "1\n")]);
    let refuses = |words: &[&str]| {
        let before = p.snapshot();
        p.sync().exits(1).says(words);
        assert_eq!(p.snapshot(), before);
    };
    p.work
        .write(&[("theirs", "ignored\n"), (".git/info/exclude", "theirs\n")]);
    refuses(&["| theirs\n"]);
    p.work
        .write(&[("a", "mine\n"), ("theirs", crate::workdir::GONE)]);
    refuses(&["uncommitted changes", "| a\n"]);
    p.work.commit(&[]);
    refuses(&["your commits conflict", "| a\n"]);
    p.work.git(&["reset", "--hard", "HEAD~"]);
    p.work.claim("T1", &[("other", "1\n")]);
    p.work
        .commit(&[(crate::workdir::CLAIM, crate::workdir::GONE)]);
    refuses(&["writes a claim", "git push gate HEAD:main"]);

    p.work.git(&["reset", "--hard", "HEAD~2"]);
    p.work.write(&[("src/a.py", "a = 'unsaved'\n")]);
    p.sync().ok();
    assert_eq!(p.work.git(&["status", "--porcelain"]), "M src/a.py");
    assert_eq!(
        p.work.git(&["rev-parse", "HEAD"]),
        p.gate.git(&["rev-parse", "main"])
    );
}

#[test]
fn a_branch_that_the_gate_lacks_is_brought_in_and_worked_on() {
    let p = Hosted::new(&["a"]);
    p.work.git(&["switch", "-c", "topic/새"]);
    p.work.commit(&[(LIST, "- [ ] other\n")]);
    p.work.tool(&["log"]).ok().says(&["land accepted"]);
    p.publish("night").exits(2).says(&["claimhook sync"]);
    p.sync().ok().says(&["The gate now has topic/새"]);
    p.night("work").ok();
    p.publish("night").ok();
    assert_eq!(p.published("night"), ["work", "other"]);
    assert_eq!(p.markers(), " ");
}

#[test]
fn what_a_rewrite_of_the_host_dropped_is_not_published_again() {
    let p = Hosted::new(&["a"]);
    p.mate_pushes(&[("secret", "1\n")]);
    p.sync().ok();
    p.night("work").ok();
    p.mate.sh("git reset -q --hard HEAD~ && git push -qf");
    p.publish("before").ok();
    p.sync().ok().says(&["rewritten"]);
    p.publish("after").ok();
    for branch in ["before", "after"] {
        assert_eq!(p.published(branch), ["a"]);
    }
    assert!(!p.work.dir.join("secret").exists());
}

#[test]
fn it_says_what_is_missing() {
    let p = Hosted::new(&["a"]);
    p.mate.tool(&["sync"]).exits(2).says(&["no local gate"]);
    p.gate.tool(&["sync"]).exits(2).says(&["in a clone"]);
    p.work
        .tool(&["sync", "--remote", "gate"])
        .exits(2)
        .says(&["--remote NAME"]);
    p.work.git(&["remote", "set-url", "origin", "../gone.git"]);
    p.sync().exits(3).says(&["cannot fetch from origin"]);
    p.work.git(&["remote", "remove", "origin"]);
    p.work.commit(&[("mine", "1\n")]);
    p.sync().ok().says(&["1 commit of your own"]);
    p.publish("night")
        .exits(2)
        .says(&["no remote but its gate"]);
    p.policy("pusher_env = 'PUSHER'");
    p.sync().exits(2).says(&["not the owner"]);
}

#[test]
fn a_commit_of_which_the_host_left_anything_out_is_kept_whatever_the_host_calls_it() {
    let takes = [
        "git cherry-pick -n origin/night && LEAVE_OUT && git commit -C origin/night",
        "git merge --squash origin/night && LEAVE_OUT && git commit --no-edit",
        "git merge --no-ff --no-commit origin/night && LEAVE_OUT && git commit --no-edit",
    ];
    let omissions = [
        "git rm -qf logo.png",
        "git checkout HEAD -- src/a.py",
        "git checkout HEAD -- src/b.py",
        "sed -i /last/d notes && git add notes",
    ];
    let p = Hosted::new(&["a"]);
    p.work
        .sh("printf 'PNG\\0' > logo.png; chmod +x src/a.py; rm src/b.py");
    p.mate_pushes(&[("notes", "notes\n1\n2\n3\n")]);
    p.sync().ok();
    p.work.commit(&[
        ("notes", "first\nnotes\n1\n2\n3\nlast\n"),
        (LIST, "- [x] a\n"),
    ]);
    p.sync().ok();
    p.publish("night").ok();
    let tree = p.work.git(&["rev-parse", "HEAD^{tree}"]);
    let top = p.world.top();
    top.sh("mkdir saved && cp -a work gate.git server.git mate saved");
    for take in takes {
        for omission in omissions {
            top.sh("rm -rf work gate.git server.git mate; cp -a saved/* .");
            let script = take.replace("LEAVE_OUT", omission);
            p.mate
                .sh(&format!("git fetch -q && {script} && git push -q"));
            p.sync().ok().lacks("found merged");
            assert_eq!(p.work.git(&["rev-parse", "HEAD^{tree}"]), tree, "{script}");
        }
    }
}

#[test]
fn my_revert_of_merged_work_outlives_a_merge_that_misses_it() {
    for how in ["merge", "squash"] {
        let p = Hosted::new(&["a"]);
        p.work.commit(&[("src/a.py", "a = 2\n"), ("kept", "1\n")]);
        p.work.commit(&[("src/a.py", "a = 1\n")]);
        p.work.commit(&[("other", "1\n")]);
        p.sync().ok();
        p.publish("night").ok();
        p.mate.sh(
            "git fetch -q; GIT_COMMITTER_NAME=host git cherry-pick origin/night~2; git push -q",
        );
        p.sync().ok().says(&["1 commit found merged"]);
        p.merge("night", how);
        p.sync().ok().says(&["1 commit found merged"]);
        assert_eq!(p.work.read("src/a.py"), "a = 1\n", "{how}");
    }
}

#[test]
fn work_is_known_beside_a_line_that_the_host_added_and_with_no_record_of_its_publication() {
    for forget in [
        "true",
        "git for-each-ref --format='delete %(refname)' refs/claimhook/published | git update-ref --stdin",
    ] {
        let p = Hosted::new(&["a"]);
        p.night("work_with_notes").ok();
        p.publish("night").ok();
        p.work.sh(forget);
        p.mate_pushes(&[("notes", "notes\ntheirs\n")]);
        p.mate.sh("! git cherry-pick origin/night; sed -i '/^[<=>]/d' notes; git commit -qa --no-edit; git push -q");
        p.sync().ok().says(&["1 commit found merged"]);
        assert_eq!(p.work.read("notes"), "notes\ntheirs\na\n");
    }
}

#[test]
fn a_line_that_the_owner_kept_in_a_merge_of_their_own_stays() {
    let p = Hosted::new(&["a"]);
    p.mate_pushes(&[(".gitattributes", "notes merge=union\n")]);
    p.sync().ok();
    p.work.commit(&[("notes", "notes\nfirst\n")]);
    p.sync().ok();
    p.publish("night").ok();
    p.work.commit(&[("notes", "notes\nfirst\nsecond\n")]);
    p.sync().ok();
    p.mate_pushes(&[("notes", "notes\ntheirs\n")]);
    p.merge("night", "squash");
    p.work
        .sh("git fetch -q origin; git merge -q --no-commit origin/main");
    p.work
        .commit(&[("notes", "notes\nfirst\nsecond\ntheirs\n")]);
    p.sync().ok();
    assert_eq!(p.work.read("notes"), "notes\nfirst\nsecond\ntheirs\n");
}

#[test]
fn in_a_file_that_merges_by_union_a_taken_line_stands_for_no_other() {
    let p = Hosted::new(&["a"]);
    p.mate_pushes(&[(".gitattributes", "notes merge=union\n")]);
    p.sync().ok();
    p.work.commit(&[("notes", "notes\nfirst\n")]);
    p.work.commit(&[("notes", "notes\nfirst\nsecond\n")]);
    p.sync().ok();
    p.publish("night").ok();
    p.mate_pushes(&[("notes", "notes\nsecond\n")]);
    p.sync().ok().says(&["1 commit found merged"]);
    assert!(p.work.read("notes").contains("first"));
}

#[test]
fn my_undoing_of_published_work_stays_when_the_host_takes_a_part_of_that_work() {
    for (on_host, merges_by_hand) in [
        ("git rm -qf junk", false),
        ("git rm -qf junk", true),
        ("git rm -qf junk; echo 2 >> debug", false),
    ] {
        let p = Hosted::new(&["a"]);
        let work = [
            ("src/a.py", "a = 2\n"),
            ("debug", "1\n"),
            ("junk", "1\n"),
            (LIST, "- [x] a\n"),
        ];
        p.work.commit(&work);
        p.sync().ok();
        p.publish("night").ok();
        p.work.sh("git rm -q debug");
        p.work
            .commit(&[("src/a.py", "a = 1\n"), (LIST, "- [ ] a\n")]);
        p.sync().ok();
        p.mate.sh(&format!("git fetch -q; git merge -q --squash origin/night; {on_host}; git commit -qam a; git push -q"));
        if on_host.contains("debug") {
            p.sync().exits(1).says(&["conflicts", "debug"]);
            continue;
        }
        if merges_by_hand {
            p.work
                .sh("git fetch -q origin; git merge -q --no-edit origin/main");
        }
        for _ in 0..2 {
            p.sync().ok();
            assert_eq!(p.work.read("src/a.py"), "a = 1\n");
            assert_eq!(p.work.read(LIST), "- [ ] a\n");
            assert!(!p.work.dir.join("debug").exists());
        }
    }
}
