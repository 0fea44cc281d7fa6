//! A small project with a checklist and tests, behind a gate that runs them.
//!
//! It has no sandbox, so that it needs no bubblewrap and its command can leave a trace of each run.

use std::fs;

use serde_json::{Value, json};

use crate::command_output::CommandOutput;
use crate::workdir::CLAIM;
use crate::world::World;

/// The checklist's path.
pub const LIST: &str = "CHECKLIST.md";

/// Runs each script in `tests/`, and tells only by its exit status.
pub const PLAIN: &str = r#"for f in tests/*.sh; do sh "$f" || exit 1; done"#;

/// Reports each script in `tests/` as a test, unless the file `off` names it.
pub const REPORTING: &str = r#"failed=0
for f in $(find tests -name '*.sh'); do
  grep -qsx "$f" off && continue
  if sh "$f"; then fault=; else fault='<failure/>' failed=1; fi
  cases="$cases<testcase classname='${f%/*}' name='${f##*/}'>$fault</testcase>"
done
echo "<testsuite>$cases</testsuite>" >report.xml
exit $failed"#;

/// The policy's line for the report of [`REPORTING`].
pub const REPORT: &str = "report = 'report.xml'";

/// A change to the source, and a test that needs it.
pub const WORK: (&str, &str) = ("src/b.py", "b = 2\n");
pub const ITS_TEST: (&str, &str) = ("tests/test_b.sh", "grep -q 'b = 2' src/b.py\n");

/// A change that breaks the project's first test.
pub const BREAKAGE: (&str, &str) = ("src/a.py", "a = 2\n");

/// The tick of the project's item.
pub const TICK: (&str, &str) = (LIST, "- [x] Set b\n");

/// A project with one item and one passing test. `more` is added to its `[verify]` table.
pub fn project(command: &str, more: &str) -> World {
    let test = "grep -q 'a = 1' src/a.py || { echo the total is off; exit 1; }\n";
    let w = World::with(&[(LIST, "- [ ] Set b\n"), ("tests/test_a.sh", test)], &[]);
    set_verify(&w, command, more);
    w
}

/// Replaces the policy. The command finds the temporary directory in `$root`.
pub fn set_verify(w: &World, command: &str, more: &str) {
    let command = format!("root={}; echo >>$root/runs; {command}", w.root.display());
    let table = format!(
        "[verify]\nsandbox = 'none'\ncommand = {}\n{more}",
        json!(command)
    );
    w.policy_without_judge(&table);
}

/// How often the command has started since the last call.
pub fn runs(w: &World) -> usize {
    let count = fs::read(w.root.join("runs")).map_or(0, |lines| lines.len());
    fs::write(w.root.join("runs"), "").unwrap();
    count
}

/// Like [`World::expect`], with the decision as JSON in the output.
#[track_caller]
pub fn push(w: &World, verdict: &str, words: &[&str]) -> CommandOutput {
    w.expect_from(&w.work, &["-o", "claimhook.json", "HEAD"], verdict, words)
}

/// Pushes work that must land, and returns the marks of each tick that earned any.
#[track_caller]
pub fn marks_of_push(w: &World) -> Vec<String> {
    let decision = push(w, "ACCEPTED", &[]).decision();
    let list = |value: &Value| value.as_array().cloned().unwrap_or_default();
    let ticks = list(&decision["claims"])
        .into_iter()
        .flat_map(|claim| list(&claim["proof"]));
    let marks_of = |tick: Value| {
        let marks: Vec<String> = serde_json::from_value(tick["marks"].clone()).unwrap();
        marks.join(" ")
    };
    ticks.map(marks_of).collect()
}

/// Commits `files` with a claim that gives a reason under `key`, and lists all but the checklist.
pub fn claim_with_reason(w: &World, key: &str, files: &[(&str, &str)]) -> String {
    let paths: Vec<&str> = files
        .iter()
        .map(|file| file.0)
        .filter(|&path| path != LIST)
        .collect();
    let mut claim: Value =
        serde_json::from_str(&w.work.claim_json("T1", "Change it.", &paths)).unwrap();
    claim[key] = json!("That is how it is.");
    w.work.write(&[(CLAIM, &claim.to_string())]);
    w.work.commit(files)
}

/// Has the hook write its process id to the file `pid` in the temporary directory.
pub fn note_the_hook_s_id(w: &World) {
    let hook = w.server.read("hooks/pre-receive");
    let note = format!("\necho $$ >{}/pid\n", w.root.display());
    w.server
        .write(&[("hooks/pre-receive", &hook.replacen('\n', &note, 1))]);
}

/// A token in GitHub's form, which is built here so that no file holds one.
pub fn made_up_token() -> String {
    format!("ghp_{}", "q7Rk2LmX9vTb4ZcW1n".repeat(2))
}
