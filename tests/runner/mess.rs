//! What one attempt does to its checkout does not reach the next.

use super::night::Night;

/// All that an agent could tell about the state of its checkout.
const LOOK: &str = "{ git config --list; git remote -v; git worktree list | wc -l; git stash list
    git for-each-ref --format='%(refname)' refs/heads refs/tags refs/replace; git ls-files -v src
    git status --short; git check-attr -a src/a.py; git check-ignore new; ls $(git rev-parse --git-path hooks)
    stat -c '%a %n' . src src/*; ls -d ../side; } > ~/seen.$CLAIMHOOK_ITEM 2>&1";

#[test]
fn the_next_agent_finds_the_checkout_as_the_first_did() {
    for mess in [
        "git config core.autocrlf true; git remote set-url --push origin /nowhere; git remote add x /x",
        "git config --global user.name Mallory; git config --global commit.gpgSign true",
        "git config extensions.worktreeConfig true; git config --worktree core.bare true",
        "echo '[commit]\ngpgSign' >> $(git rev-parse --git-dir)/inherited.config",
        "echo 'exit 1' > $(git rev-parse --git-path hooks)/post-checkout",
        "echo new >> $(git rev-parse --git-path info/exclude)",
        "echo '* eol=crlf' > $(git rev-parse --git-path info/attributes)",
        "git sparse-checkout set docs",
        "git sparse-checkout set --no-cone '/part*' /.claim",
        "git switch -q -c other; git worktree add -q ../side main",
        "git worktree add -q inside",
        "git tag v1; git branch topic; echo x >> src/a.py; git stash -q",
        "git update-index --assume-unchanged src/a.py",
        "chmod 400 src/a.py; chmod 666 src/b.py; chmod 500 src",
    ] {
        let night = Night::of(&["one", "two"]);
        let settings = night.work.git(&["config", "--list"]);
        let agent = format!("{LOOK}\nif [ $CLAIMHOOK_ITEM = one ]; then {mess}; fi; work");
        night
            .run(&agent, &["--strikes", "1", "--max-wait", "0"])
            .ok();
        assert_eq!(night.noted("seen.two"), night.noted("seen.one"), "{mess}");
        assert_eq!(night.work.git(&["config", "--list"]), settings, "{mess}");
        assert_eq!(night.file("src/a.py"), "a = 1\n", "{mess}");
    }
}

#[test]
fn each_job_installs_its_packages_once() {
    let night = Night::of(&["a", "b", "c", "d"]);
    let setup = "rm -rf node_modules; mkdir node_modules; touch node_modules/p.js";
    night.policy(&format!(
        "[verify]\nsandbox = 'none'\ncommand = 'true'\nsetup = '{setup}'"
    ));
    let agent = "until [ $(grep -c '' ~/items) -ge 2 ]; do sleep 0.05; done
        test -e node_modules/p.js || exit; mkdir node_modules/used && echo >> ~/copies; work";
    night.run(agent, &["--jobs", "2", "--strikes", "1"]).ok();
    assert_eq!(night.noted("copies").lines().count(), 2);
}

/// Ways to leave a checkout that git cannot use. `$git` is its git directory.
const WRECKS: [&str; 12] = [
    "chmod -R a-w . $git; chmod a-w ..",
    "chmod 000 $part src .claim $git/objects .",
    "rm -rf $git",
    "rm -rf $git; echo > $git",
    "rm -rf $git/objects/*",
    "for f in $(find $git/objects -type f); do rm -f $f; echo junk > $f; done",
    "echo junk > $git/HEAD",
    "echo junk > $git/refs/remotes/origin/main",
    "echo junk > $git/packed-refs",
    "rm $git/config*; mkdir $git/config",
    "rm -rf $git/info $git/index",
    "rm -rf $git .git; git init -q .",
];

#[test]
fn a_wrecked_checkout_costs_neither_the_work_nor_a_strike() {
    for wreck in WRECKS {
        let night = Night::of(&["one", "two"]);
        let agent = format!("git=$(git rev-parse --git-dir); work; {wreck}");
        let options = ["--strikes", "1", "--max-wait", "0", "--verify", "true"];
        let ran = night.run_without_roots_powers(&agent, &options);
        assert_eq!(
            (ran.code, night.starts().len()),
            (0, 2),
            "{wreck}: {}",
            ran.text
        );
        assert_eq!(night.file("src/a.py"), "a = 1\n", "{wreck}");
    }
}

#[test]
fn earlier_work_outlives_a_checkout_that_is_deleted_whole() {
    let night = Night::of(&["one"]);
    let agent = "case $n in 1) echo half > draft ;; 2) rm -rf $(git rev-parse --git-dir) $PWD ;;
        3) claim draft ;; esac";
    night
        .run(agent, &["--max-wait", "0"])
        .ok()
        .says(&["afresh"]);
    assert_eq!(night.file("draft"), "half\n");
}

#[test]
fn a_checkout_that_was_wrecked_before_a_kill_is_made_afresh_with_its_files() {
    let night = Night::of(&["one"]);
    let agent = "[ $n = 1 ] || { claim draft; exit; }
        echo half > draft; echo junk > $(git rev-parse --git-dir)/packed-refs; rm .git; chmod a-w .
        kill -KILL $(cat ~/work/.git/claimhook-run/lock); sleep 600";
    night.run_without_roots_powers(agent, &[]);
    night
        .run_without_roots_powers(agent, &["--strikes", "1"])
        .ok();
    assert_eq!(night.file("draft"), "half\n");
}
