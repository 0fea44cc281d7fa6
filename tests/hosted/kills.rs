//! A `sync` or a `publish` that is killed at any step can be run again.

use std::os::unix::process::CommandExt;
use std::process::Stdio;

use super::project::{Hosted, LIST};
use crate::workdir::BINARY;

/// Stands in for git, and kills claimhook just after the call that `~/kill-at` numbers. Calls that
/// write nothing, or only temporary objects, are not counted.
const KILLING_GIT: &str = r#"
PATH=${PATH#*:}
case " $* " in
  *" fetch "* | *" push "* | *" update-ref "* | *" unpack-objects "* | *" merge "* | *" config "*) ;;
  *) exec git "$@" ;;
esac
git "$@"
status=$?
echo >> ~/calls
[ $(grep -c '' ~/calls) != $(cat ~/kill-at) ] || kill -9 $PPID
exit $status"#;

/// Kills `command` after each of its steps in turn, from the same start, and then runs it to its end.
/// `outcome` must be as it is with no kill.
fn kill_at_each_step(p: &Hosted, command: &[&str], outcome: impl Fn() -> String) {
    let top = p.world.top();
    top.script("bin/git", KILLING_GIT);
    top.sh("mkdir saved && cp -a work gate.git server.git saved");
    let killed = p.work.with_env("PATH", &top.sh("echo $PWD/bin:$PATH"));
    p.work.tool(command).ok();
    let undisturbed = outcome();
    for step in 1.. {
        top.sh(&format!(
            "rm -rf work gate.git server.git calls; cp -a saved/* .; echo {step} > kill-at"
        ));
        let mut run = killed.command(BINARY, command);
        let run = run.process_group(0).stdout(Stdio::null());
        if run.status().unwrap().success() {
            assert!(step > 3, "only {step} steps");
            break;
        }
        p.work.tool(command).ok();
        assert_eq!(outcome(), undisturbed, "killed after step {step}");
    }
}

#[test]
fn a_killed_sync_is_finished_by_the_next() {
    let p = Hosted::new(&["a"]);
    p.night("work").ok();
    p.publish("night").ok();
    p.merge("night", "squash");
    p.mate_pushes(&[("a", "edited\n")]);
    p.work.commit(&[(LIST, "- [ ] a\n- [x] mine\n")]);
    p.work.write(&[("notes", "unsaved\n")]);
    kill_at_each_step(&p, &["sync"], || {
        let clone = p
            .work
            .sh("git status -sb; git rev-parse HEAD^{tree}; git rev-list --count HEAD");
        format!("{clone}\n{}", p.status()["items"])
    });
}

#[test]
fn a_killed_publish_is_finished_by_the_next() {
    let p = Hosted::new(&["a", "b"]);
    p.night("work").ok();
    p.publish("night").ok();
    p.mate_pushes(&[("theirs", "1\n")]);
    kill_at_each_step(&p, &["publish", "--branch", "night"], || {
        p.snapshot().concat()
    });
}

#[test]
fn the_locks_of_a_git_that_was_killed_too_are_cleared() {
    let p = Hosted::new(&["a"]);
    p.mate_pushes(&[("theirs", "1\n")]);
    p.work.sh("echo 1 > .git/claimhook-sync; touch .git/refs/remotes/origin/main.lock ../gate.git/refs/heads/main.lock");
    p.sync().ok();
    assert_eq!(p.work.read("theirs"), "1\n");
}
