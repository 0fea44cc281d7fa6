//! Two Unix users with git-shell, on a repository that their group shares.

use super::test_host::TestHost;
use crate::endpoint::{LIE, MURKY};

const ANN: &str = "claimhook-test-ann";
const BOT: &str = "claimhook-test-bot";
const GROUP: &str = "claimhook-test";

#[test]
#[ignore = "run by .ci/hosts"]
fn two_unix_users_share_one_gate() {
    let s = TestHost::new(ANN, "app.git");
    let (root, repo) = (s.root(), s.repo.display());
    s.top().sh(&format!(
        "chgrp {GROUP} host && chmod 2775 host && chown -R {ANN} server.git"
    ));
    let share = format!(
        "git config --global safe.directory {repo}; git config --global --add safe.directory {repo}/."
    );
    s.run_as(
        ANN,
        &format!("{share}; git init -q --bare --shared=group -b main app.git"),
    )
    .ok();
    s.on_server(&format!("git fetch -q {root}/server.git main:main"))
        .ok();
    s.on_server(r#"printf '#!/bin/sh\ncat >> received\n' > hooks/post-receive; chmod +x hooks/post-receive"#).ok();
    s.on_server("touch received; chmod g+w received").ok();
    s.install(ANN).says(&["pusher     the Unix user"]);

    let keys = [ANN, BOT].map(|user| s.with_key(user));
    let (_sshd, port) = s.sshd(&format!("{root}/keys/%u.pub"));
    let url = |user: &str| format!("ssh://{user}@127.0.0.1:{port}{repo}");
    let (ann, bot) = (
        s.clone_from(&keys[0], &url(ANN), "ann"),
        s.clone_from(&keys[1], &url(BOT), "bot"),
    );
    let approved = s.prove(&bot, BOT, &ann);
    assert_eq!(s.top().read("host/app.git/received").lines().count(), 3);
    s.on_server("tail -1 received").says(&[&approved]);
    s.assert_review_from_clone(&bot, &ann, ANN);
    s.assert_no_disguise(&bot, ANN);
    // git-shell runs nothing else, so the policy is out of reach and no variable can be set.
    bot.run(
        "git",
        &["push", "--receive-pack=env USER=x git-receive-pack"],
    )
    .says(&["unrecognized command"]);

    // Now both are held to the rules, and each in turn makes the files that the other must then
    // use.
    s.on_server("sed -i '/^operators/d' claimhook.toml").ok();
    for (round, (maker, clone, user, other)) in [(BOT, &bot, ANN, &ann), (ANN, &ann, BOT, &bot)]
        .into_iter()
        .enumerate()
    {
        s.on_server("rm claimhook.db*").ok();
        let mut parked = Vec::new();
        for (pusher, place) in [(maker, clone), (user, other)] {
            place.start_over();
            parked.push(place.claim_saying(
                pusher,
                MURKY,
                &[(&format!("{pusher}-{round}"), "1\n")],
            ));
            s.expect(place, "PARKED", &[]);
        }
        let owners = s
            .on_server("stat -c '%U %G %a' claimhook.db claimhook.db-wal claimhook.db-shm | uniq")
            .ok();
        assert_eq!(owners.out, format!("{maker} {GROUP} 664\n"));
        s.run_as(
            user,
            &format!("claimhook -C app.git review approve {}", parked[0]),
        )
        .ok();
        s.run_as(
            maker,
            &format!("claimhook -C app.git review approve {}", parked[1]),
        )
        .ok();

        s.run_as(maker, "touch app.git/claimhook-unsettled").ok();
        for (says, verdict) in [(LIE, "REJECTED"), ("Change it.", "ACCEPTED")] {
            other.start_over();
            other.claim_saying("T5", says, &[("src/b.py", &format!("b = 5{round}\n"))]);
            s.expect(other, verdict, &[]);
        }
        assert!(!s.repo.join("claimhook-unsettled").exists());
    }
    assert_eq!(s.queue(), "");

    // What a killed push of the other user leaves, with the modes that git gives it.
    let debris =
        "umask 077; echo claimhook > pack/pack-1.keep; mkdir -p tmp_objdir-incoming-1/pack";
    s.run_as(
        BOT,
        &format!("cd app.git/objects; {debris}; touch -d '2 days ago' tmp_objdir-*"),
    )
    .ok();
    s.on_server("claimhook doctor")
        .ok()
        .says(&["removed 1 file", "left 1 that only their owners can remove"]);
    s.run_as(BOT, "claimhook -C app.git doctor")
        .ok()
        .says(&["removed 1 file"]);
    s.on_server("git fsck --full").ok();
}
