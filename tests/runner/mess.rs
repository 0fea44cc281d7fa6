//! What one attempt does to its checkout does not reach the next.

use super::night::{LIST, Night};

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
fn each_job_gets_the_users_packages_once() {
    let night = Night::with(&[
        (LIST, "- [ ] a\n- [ ] b\n- [ ] c\n- [ ] d\n"),
        (".gitignore", "node_modules/\n"),
    ]);
    night.work.write(&[("node_modules/p.js", "")]);
    let agent = "until [ $(grep -c '' ~/items) -ge 2 ]; do sleep 0.05; done
        test -e node_modules/p.js || exit; mkdir node_modules/used && echo >> ~/copies; work";
    night.run(agent, &["--jobs", "2", "--strikes", "1"]).ok();
    assert_eq!(night.noted("copies").lines().count(), 2);
}
