//! Several agents at once, in one clone.

use super::night::{LIST, Night};

/// Has an agent wait until `count` agents have started.
fn meet(count: usize) -> String {
    format!("until [ $(grep -c '' ~/items) -ge {count} ]; do sleep 0.05; done")
}

#[test]
fn jobs_work_side_by_side_in_checkouts_of_their_own() {
    let night = Night::of(&["a", "b", "c", "d", "e", "f", "g"]);
    let agent = format!("echo $CLAIMHOOK_JOB $PWD >> ~/places; {}; work", meet(3));
    let verify = "mkdir ~/verifying && git rev-parse HEAD >> ~/verified && rmdir ~/verifying";
    night
        .run(&agent, &["--jobs", "3", "--verify", verify])
        .ok()
        .says(&["[3] attempt 1 of 3"])
        .lacks("strike")
        .lacks("flaky");
    assert_eq!(night.starts().len(), 7);
    assert_eq!(
        night
            .work
            .sh("sort -u ~/places | cut -d ' ' -f 2 | sort -u | wc -l"),
        "3"
    );
    // The base, and then each commit just as it landed: no verify is wasted, and none left out.
    let landed = night.server.sh("git rev-list -8 main | sort");
    assert_eq!(night.work.sh("sort ~/verified"), landed);
}

#[test]
fn work_that_passes_alone_and_fails_on_the_newest_tip_does_not_land() {
    let night = Night::of(&["a", "b"]);
    let verify = "[ $(ls | grep -c part-) -lt 2 ]";
    let options = ["--jobs", "2", "--strikes", "1", "--verify", verify];
    night.run(&format!("{}; work", meet(2)), &options).exits(1);
    assert_eq!(
        (night.status()["done"].as_u64(), night.causes().as_str()),
        (Some(1), "verify")
    );
}

#[test]
fn a_conflict_between_jobs_goes_back_with_its_files_at_no_strike() {
    let night = Night::of(&["a", "b"]);
    let agent = format!(
        "{}; echo $CLAIMHOOK_ITEM >> src/a.py; claim src/a.py",
        meet(2)
    );
    night
        .run(&agent, &["--jobs", "2", "--strikes", "1"])
        .ok()
        .says(&["conflicts in src/a.py"]);
    night.prompt(3).says(&["conflict", "src/a.py"]);
    assert_eq!(night.file("src/a.py").lines().count(), 3);
}

#[test]
fn a_conflict_is_not_forgotten_when_the_next_attempt_fails() {
    for failure in ["echo 'API Error: 529'; exit 1", "exit 0"] {
        let night = Night::of(&["a", "b"]);
        let agent = format!(
            r#"{}; [ $n != 2 ] || {{ {failure}; }}
            echo $CLAIMHOOK_ITEM >> src/a.py; work
            sed -i 's|\[|[{{"path": "src/a.py", "description": "Add a line."}}, |' .claim/claim.json"#,
            meet(2)
        );
        night
            .run(&agent, &["--jobs", "2"])
            .ok()
            .lacks("CLAIMED_NOT_CHANGED");
        night.prompt(4).says(&["conflict", "src/a.py"]);
        assert_eq!(night.file("src/a.py").lines().count(), 3);
    }
}

#[test]
fn no_job_starts_an_item_before_its_turn_or_takes_half_a_group() {
    let list = "- [ ] T1 roof <!-- after: T2 -->\n- [ ] T2 walls\n# Door <!-- together -->\n- [ ] frame\n- [ ] hinge\n";
    let night = Night::with(&[(LIST, list)]);
    let agent = "case $CLAIMHOOK_ITEM in T1*) grep -q 'x] T2' CHECKLIST.md || exit ;; esac; work";
    night.run(agent, &["--jobs", "4", "--strikes", "1"]).ok();
    assert_eq!(night.starts().len(), 3);
}

#[test]
fn a_run_with_fewer_jobs_goes_on_from_the_files_of_all() {
    let night = Night::of(&["a", "b", "c"]);
    let killed = format!(
        "echo $CLAIMHOOK_ITEM > draft; echo >> ~/drafts; {}
        until [ $(grep -c '' ~/drafts) = 3 ]; do sleep 0.05; done
        kill -KILL $(cat ~/work/.git/claimhook-run/lock); sleep 600",
        meet(3)
    );
    night.run(&killed, &["--jobs", "3"]).exits(-1);
    let status = night.work.tool(&["status", "--json"]).ok().json();
    assert_eq!(status["run"]["state"], "died");
    assert_eq!(status["run"]["items"].as_array().unwrap().len(), 3);
    // The dead run's leases are this clone's own, so it need not wait for them.
    let agent = "grep -qx $CLAIMHOOK_ITEM draft && rm draft && work";
    night
        .run(agent, &["--strikes", "1", "--max-wait", "0"])
        .ok();
}

#[test]
fn when_one_job_cannot_go_on_the_others_still_land_their_work() {
    let night = Night::of(&["a", "b", "c"]);
    let refusal = r#"{"type":"result","is_error":true,"api_error_status":401}"#;
    let agent = format!(
        "{}; [ $CLAIMHOOK_ITEM = a ] && echo '{refusal}' && exit 1
        until grep -q 'finished' ~/work/.git/claimhook-run/night.json; do sleep 0.05; done; work",
        meet(2)
    );
    night.run(&agent, &["--jobs", "2"]).exits(3);
    assert_eq!(night.markers(), " x ");
}
