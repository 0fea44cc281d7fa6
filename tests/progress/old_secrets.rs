//! Output that an older release stored with a secret in it is masked wherever it is shown.

use super::steps::LIST;
use crate::pages::Pages;
use crate::world::World;

/// Stands for the secret while the stores are written, since they mask a real one.
const PLACEHOLDER: &str = "PLACEHOLDER";

/// Fails at the gate's verify for the item `tested`, and by itself for any other.
const AGENT: &str = r#"
echo "agent said PLACEHOLDER"
[ "$CLAIMHOOK_ITEM" = tested ] || exit 1
mkdir -p .claim; touch broken
echo '{"task_id": "T1", "summary": "Add it.", "changes": [{"path": "broken", "description": "Add it."}]}' > .claim/claim.json"#;

/// Puts `token` in place of the placeholder in the ledger, the queue and the night's files.
fn unmask_stores(w: &World, token: &str) {
    let ledger = rusqlite::Connection::open(w.root.join("server.git/claimhook.db")).unwrap();
    for (table, column) in [("log", "detail"), ("attempts", "record")] {
        let update = format!(
            "UPDATE {table} SET {column} = replace({column}, ?1, ?2) WHERE instr({column}, ?1)"
        );
        assert!(ledger.execute(&update, [PLACEHOLDER, token]).unwrap() > 0);
    }
    let edit = format!("s/{PLACEHOLDER}/{token}/g");
    for entry in w.queue() {
        w.server.sh(&format!(
            "git update-ref {entry} $(git cat-file tag {entry} | sed {edit} | git mktag)"
        ));
    }
    let queue = w.server.git(&["for-each-ref", "--format=%(contents)"]);
    assert!(queue.contains(token));
    w.work
        .sh(&format!("sed -i {edit} .git/claimhook-run/*.json*"));
}

/// Records a commit that holds `token` as the files of the clone's last attempt.
fn give_last_attempt_a_secret(w: &World, token: &str) {
    const JOURNAL: &str = ".git/claimhook-run/attempts.jsonl";
    let commit = w.work.commit(&[("conf.py", &format!("key = '{token}'\n"))]);
    let journal = w.work.read(JOURNAL);
    let mut last: serde_json::Value = journal.lines().last().unwrap().parse().unwrap();
    last["commit"] = commit.into();
    w.work.write(&[(JOURNAL, &format!("{journal}{last}\n"))]);
}

#[test]
fn no_command_and_no_page_shows_one() {
    let token = crate::leftovers::token();
    let w = World::with(&[(LIST, "- [ ] tested\n- [ ] failed\n")], &[]);
    w.policy_without_judge(
        "strikes = 1\n[verify]\nsandbox = 'none'\n\
         command = 'test ! -e broken || { echo tests said PLACE\"\"HOLDER; false; }'",
    );
    w.top().script("agent", AGENT);
    w.work.tool(&[
        "run",
        "--strikes",
        "1",
        "--max-wait",
        "60",
        "--",
        "../agent",
    ]);
    unmask_stores(&w, &token);
    give_last_attempt_a_secret(&w, &token);

    // A clipped secret would leave its start.
    let start = &token[..12];
    for place in [&w.server, &w.work.by("boss")] {
        for (command, words) in [
            ("show tested", "tests said"),
            ("show tested --json", "tests said"),
            ("show failed", "agent said"),
            ("review show T1", "tests said"),
            ("review list --json", "tests said"),
            ("log --json", "tests said"),
            ("report --json", "tests said"),
            ("report --html /dev/stdout", "tests said"),
        ] {
            let args = Vec::from_iter(command.split(' '));
            place.tool(&args).ok().says(&[words]).lacks(start);
        }
    }
    let attempt = w.work.tool(&["show", "failed"]);
    attempt.says(&["+key = "]).lacks(start);
    let pages = Pages::start(&w.server, &[]);
    for page in [
        "/entry?repo=server&name=T1",
        &pages.first_story("server"),
        "/progress?repo=server",
    ] {
        let page = pages.get(page);
        page.says(&["tests said"]).lacks(start);
    }
}
