//! Gitolite behind OpenSSH.

use super::test_host::{SERVICE, TestHost};
use crate::endpoint::MURKY;

const RULES: &str = "
repo gitolite-admin
    RW+ = boss
repo team/linear
    RW+M = boss
    RWM topic = agent
    RW = agent
repo team/app
    RW+ = boss
    RW = agent
    RW guest/ = guest
";
const OWN_HOOK: &str = "    option hook.pre-receive = frozen\n";

#[test]
#[ignore = "run by .ci/hosts"]
fn gitolite_keeps_its_rules_and_hooks_and_cannot_drop_the_gate() {
    let s = TestHost::new(SERVICE, "repositories/team/app.git");
    let root = s.root();
    let keys = ["boss", "agent", "guest"].map(|user| s.with_key(user));
    s.run_as(
        SERVICE,
        &format!(
            "gitolite setup -pk {root}/keys/boss.pub; git config --global init.defaultBranch main"
        ),
    )
    .ok();
    let home = s.top().at("host");
    home.script(
        "local/hooks/common/post-receive",
        "echo \"$GL_USER $GL_REPO $(cat)\" >> ~/received",
    );
    home.script(
        "local/hooks/repo-specific/frozen",
        "if [ -e ~/frozen ]; then echo 'We are frozen.'; exit 1; fi",
    );
    home.sh(&format!(
        r#"sed -i -E 's/# (LOCAL_CODE .*HOME|.repo-specific-hooks)/\1/' .gitolite.rc; chown -R {SERVICE} local"#
    ));

    let (_sshd, port) = s.sshd(&format!("{root}/host/.ssh/authorized_keys"));
    let url = |repo: &str| format!("ssh://{SERVICE}@127.0.0.1:{port}/{repo}");
    let admin = s.clone_from(&keys[0], &url("gitolite-admin"), "admin");
    admin.sh("cp ../keys/agent.pub ../keys/guest.pub keydir");
    admin.commit(&[("conf/gitolite.conf", RULES)]);
    admin.push(&["HEAD"]).ok();
    keys[0].at("work").git(&["push", &url("team/app"), "main"]);
    s.install("boss").says(&["pusher     $GL_USER"]);

    // Each of these links gitolite's own hooks over whatever is in the repository's hooks
    // directory.
    admin.commit(&[("conf/gitolite.conf", &format!("{RULES}{OWN_HOOK}"))]);
    admin.push(&["HEAD"]).ok();
    s.run_as(SERVICE, "gitolite setup; rm received").ok();

    let [boss, agent, guest] =
        [0, 1, 2].map(|n| s.clone_from(&keys[n], &url("team/app"), &format!("clone{n}")));
    let approved = s.prove(&agent, "agent", &boss);
    assert_eq!(home.read("received").lines().count(), 3);
    s.run_as(SERVICE, "tail -1 received")
        .says(&[&format!("{SERVICE} team/app "), &approved]);
    s.assert_review_from_clone(&agent, &boss, "boss");
    s.assert_no_disguise(&agent, "boss");
    s.assert_refusal_is_harmless(&guest, &["W refs/heads/main team/app guest DENIED"]);
    guest.tool(&["doctor"]).ok();
    guest.start_over();
    guest
        .push(&["HEAD:refs/heads/guest/a"])
        .ok()
        .says(&["ACCEPTED"]);
    // The gate has nothing against this, so it is the update hook that refuses.
    guest
        .push(&[":guest/a"])
        .exits(1)
        .says(&["DENIED", "hook declined"]);

    // No rule of this repository has `M`, so a merge needs none.
    let merge = "git checkout -q -B side origin/main~; git commit -q --allow-empty -m side; \
                 git checkout -q -B main origin/main; git merge -q --no-ff --no-edit side";
    agent.start_over();
    agent.sh(merge);
    agent.claim("T4", &[("src/a.py", "a = 4\n")]);
    s.expect(&agent, "ACCEPTED", &[]);

    boss.start_over();
    boss.git(&["push", &url("team/linear"), "main", "main:topic"]);
    let judge = &s.w.judge.url;
    let on_linear = |script: &str| {
        s.run_as(
            SERVICE,
            &format!("cd repositories/team/linear.git; {script}"),
        )
        .ok()
    };
    on_linear(&format!(
        "claimhook install . --judge-url {judge} --judge-model m"
    ));
    let linear = s.clone_from(&keys[1], &url("team/linear"), "linear");
    linear.sh(merge);
    linear.claim_saying("T5", MURKY, &[("src/a.py", "a = 5\n")]);
    linear.push(&["HEAD:main"]).exits(1).says(&[
        "REF_NOT_ALLOWED",
        "M refs/heads/main team/linear agent DENIED",
    ]);
    assert_eq!(on_linear("git for-each-ref refs/needs-review").out, "");
    linear.push(&["HEAD:topic"]).exits(1).says(&["PARKED"]);
    linear.start_over();
    linear.claim("T6", &[("src/b.py", "b = 6\n")]);
    linear.push(&["HEAD:main"]).ok();

    home.write(&[("frozen", "")]);
    agent.claim("T3", &[("src/a.py", "a = 3\n")]);
    agent
        .push(&["HEAD"])
        .exits(1)
        .says(&["We are frozen."])
        .lacks("claimhook:");

    s.on_server("claimhook install .").ok();
    agent.push(&["HEAD"]).exits(1).says(&["We are frozen."]);
    s.on_server("rm ~/frozen; claimhook doctor; claimhook uninstall .; test ! -e hooks.claimhook")
        .ok();
    s.on_server("claimhook doctor")
        .exits(2)
        .says(&["git skips the gate"]);
    guest.push(&[":guest/a"]).exits(1).says(&["DENIED"]);
    agent.push(&["HEAD"]).ok().lacks("claimhook:");
}
