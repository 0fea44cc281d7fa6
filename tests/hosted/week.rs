//! Three nights, each merged on the host in another way, with someone else's commits in between.

use serde_json::json;

use super::project::{Hosted, LIST};

/// The items of the first night.
pub const FIRST_ITEMS: [&str; 3] = ["merge-a", "stuck", "merge-b"];

/// Runs the week on `p`. `merge` merges the host's branch in the way that the branch is named for.
pub fn run_week(p: &Hosted, merge: impl Fn(&str)) {
    let mut notes = "notes".to_owned();
    for how in ["merge", "squash", "rebase"] {
        let items = [format!("{how}-a"), format!("{how}-b")];
        let mut subjects = items.to_vec();
        if how != "merge" {
            let list = format!(
                "{}- [ ] {}\n- [ ] {}\n",
                p.work.read(LIST),
                items[0],
                items[1]
            );
            p.work.commit(&[(LIST, &list)]);
            subjects.insert(0, "work".to_owned());
            p.sync().ok();
        }
        p.night("[ $item = stuck ] && claim other && echo $$ > stuck || work_with_notes")
            .exits(1);
        notes += &format!("\n{}", items.join("\n"));
        p.mate_pushes(&[(&format!("before-{how}"), "1\n")]);
        p.publish(how).ok();
        assert_eq!(p.published(how), subjects);
        p.mate_pushes(&[(&format!("during-{how}"), "1\n")]);
        merge(how);
        p.publish("again").ok().says(&["Nothing to publish"]);
        p.sync().ok();
        p.publish("again").ok().says(&["Nothing to publish"]);
        assert_eq!(
            p.work.git(&["diff", "--name-only", "origin/main"]),
            format!(".claim/claim.json\n{LIST}")
        );
        assert_eq!(p.work.git(&["show", "origin/main:notes"]), notes);
    }

    let history = p.work.git(&["log", "-p", "--format=%B", "origin/main"]);
    for word in [
        ".claim",
        "skip:",
        "[!]",
        "Claimhook-Attempt",
        "Claimhook-Verified",
    ] {
        assert!(!history.contains(word), "{word} is in:\n{history}");
    }
    assert_eq!(history.matches("\n+- [x] ").count(), 6, "{history}");
    let status = p.status();
    assert_eq!(p.markers(), "x!xxxxx");
    assert_eq!(status["items"][1]["cause"], "UNCLAIMED_CHANGE");
    for item in status["items"]
        .as_array()
        .unwrap()
        .iter()
        .filter(|it| it["state"] == "done")
    {
        assert_eq!(item["proof"], json!(["runner_verified"]), "{item}");
    }
    p.dead_letter("stuck");
    p.gate.sh("git gc -q --prune=now && git fsck --full");
}

#[test]
fn nothing_is_lost_or_doubled_in_a_week() {
    let p = Hosted::new(&FIRST_ITEMS);
    run_week(&p, |how| p.merge(how, how));
}
