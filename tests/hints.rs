//! An agent that has never heard of claimhook gets through by doing what the output says, and so does
//! an operator: at a server's gate, and at a local one.

use crate::command_output::CommandOutput;
use crate::endpoint::{LIE, MURKY};
use crate::hosted::project::{Hosted, LIST};
use crate::workdir::{CLAIM, Workdir};
use crate::world::{CI, World};

/// A clone and its gate, whose path has a space in it.
struct Gated {
    world: World,
    /// The clone, as an agent.
    work: Workdir,
    /// The clone, as the gate's operator or owner.
    operator: Workdir,
    /// Whether the gate is the remote `gate`, and `origin` is the host.
    is_local: bool,
}

impl Gated {
    /// A project with these further `files` behind a server's gate, and one behind a local gate.
    fn both(files: &[(&str, &str)]) -> [Self; 2] {
        [false, true].map(|is_local| {
            let mut world = World::ungated(files, &[]);
            if is_local {
                let init = "claimhook init --gate '../the gate.git' --no-verify; rm AGENTS.md";
                world.work.sh(init);
                world.server = world.server.at(world.root.join("the gate.git"));
            } else {
                world.move_server("the gate.git");
                world.server.tool(&["install"]).ok();
            }
            let gated = Self {
                work: world.work.clone(),
                operator: world.work.by("boss"),
                world,
                is_local,
            };
            gated.policy("");
            gated
        })
    }

    /// Replaces the policy with `extra` and the scripted judge.
    fn policy(&self, extra: &str) {
        self.world.policy(extra);
        if self.is_local {
            self.world
                .server
                .sh("sed -i.old /^pusher_env/d claimhook.toml");
        }
    }

    /// Runs a plain `git push`, and checks its verdict and the words shown.
    #[track_caller]
    fn expect(&self, verdict: &str, words: &[&str]) -> CommandOutput {
        let ran = self.work.run("git", &["push"]);
        assert_eq!(ran.verdicts(), [verdict], "{}", ran.text);
        ran.exits(i32::from(verdict != "ACCEPTED")).says(words)
    }

    /// Puts the operator's commit of `files` on the gate's branch.
    fn land(&self, files: &[(&str, &str)]) {
        self.work.commit(files);
        (self.operator).sh(if self.is_local {
            "claimhook sync"
        } else {
            "git push"
        });
    }

    fn file(&self, path: &str) -> String {
        self.world.file(path)
    }
}

/// The first command that `ran` quotes and that has `words` in it.
#[track_caller]
fn quoted<'a>(ran: &'a CommandOutput, words: &str) -> &'a str {
    let lines = ran.text.lines();
    let mut commands = lines.flat_map(|line| line.split('`').skip(1).step_by(2));
    let found = commands.find(|command| command.contains(words));
    found.unwrap_or_else(|| panic!("no command has {words:?} in:\n{}", ran.text))
}

/// Runs each printed command in a subdirectory, and before the last one saves the printed claim with
/// its blanks filled in.
fn obey(w: &Gated, ran: &CommandOutput) {
    let lines = ran.remote();
    let draft: Vec<&str> = lines
        .iter()
        .copied()
        .skip_while(|line| *line != "{")
        .take_while(|line| !line.starts_with("claimhook:"))
        .collect();
    let commands: Vec<&str> = lines
        .iter()
        .filter_map(|line| line.strip_prefix("  $ "))
        .collect();
    assert!(!commands.is_empty(), "{}", ran.text);
    for (index, command) in commands.iter().enumerate() {
        if index + 1 == commands.len() && !draft.is_empty() {
            w.work
                .write(&[(CLAIM, &draft.join("\n").replace("\"\"", "\"Filled in.\""))]);
        }
        w.work.at("src").sh(command);
    }
}

#[test]
fn from_no_claim_at_all_even_where_the_claim_is_ignored() {
    for w in Gated::both(&[(".gitignore", ".*/\n")]) {
        w.work.sh("git mv src/b.py 'src/읽기 b.py'");
        w.work.commit(&[("src/a.py", "a = 2\n")]);
        obey(&w, &w.expect("REJECTED", &["\"from\": \"src/b.py\""]));
        w.expect("ACCEPTED", &[]);
    }
}

#[test]
fn from_every_fault_at_once_with_nothing_lost() {
    for w in Gated::both(&[]) {
        w.policy("[limits]\nfile_bytes = 100");
        w.work
            .commit(&[("it's [1]/.env", "KEY=1\n"), ("dump", &"x".repeat(101))]);
        w.work.claim_listing(
            "T1",
            &["src/b.py"],
            &[("src/a.py", "a = 2\n"), (CI, "off\n")],
        );
        obey(
            &w,
            &w.expect(
                "REJECTED",
                &[
                    "PROTECTED_PATH",
                    "FILE_TOO_LARGE",
                    "UNCLAIMED_CHANGE",
                    "CLAIMED_NOT_CHANGED",
                ],
            ),
        );
        w.expect("ACCEPTED", &[]);
        assert_eq!(
            [w.file("src/a.py"), w.file(CI), w.work.read("it's [1]/.env")],
            ["a = 2\n", "on: push\n", "KEY=1\n"]
        );
    }
}

#[test]
fn from_a_half_written_claim_whose_words_are_kept() {
    for w in Gated::both(&[]) {
        let claim = r#"{"summary": "Raise a.", "changes": [{"path": "src/a.py", "description": "Raise a to 2."}]}"#;
        w.work.commit(&[("src/a.py", "a = 2\n"), (CLAIM, claim)]);
        obey(&w, &w.expect("REJECTED", &["\"task_id\" is missing"]));
        w.expect("ACCEPTED", &[]);
        assert!(w.file(CLAIM).contains("Raise a to 2."));
    }
}

#[test]
fn from_a_fault_in_a_claim_that_others_follow() {
    for w in Gated::both(&[]) {
        w.work.claim_listing("T1", &[], &[("src/a.py", "a = 2\n")]);
        w.work.claim("T2", &[("src/b.py", "b = 2\n")]);
        let ran = w.expect("REJECTED", &[]);
        obey(&w, &ran);
        w.expect("ACCEPTED", &[]);
        let bring_back = quoted(&ran, "git cherry-pick");
        w.work.sh(&format!(
            "{bring_back} || {{ git checkout --theirs {CLAIM}; git commit -a --no-edit; }}"
        ));
        w.expect("ACCEPTED", &[]);
        assert_eq!(
            [w.file("src/a.py"), w.file("src/b.py")],
            ["a = 2\n", "b = 2\n"]
        );
    }
}

#[test]
fn from_a_park_on_to_other_work() {
    for w in Gated::both(&[]) {
        w.work.claim_saying("T1", MURKY, &[("src/a.py", "a = 2\n")]);
        let ran = w.expect("PARKED", &[]);
        if !w.is_local {
            insta::assert_snapshot!(ran.stable());
        }
        obey(&w, &ran);
        w.work.claim("T2", &[("src/b.py", "b = 2\n")]);
        w.expect("ACCEPTED", &[]);
        assert_eq!(w.file("src/a.py"), "a = 1\n");
    }
}

#[test]
fn from_a_false_description() {
    for w in Gated::both(&[]) {
        w.work.claim_saying("T1", LIE, &[("src/a.py", "a = 2\n")]);
        w.expect("REJECTED", &["in one more commit"]);
        w.work.claim_listing("T1", &["src/a.py"], &[]);
        w.expect("ACCEPTED", &[]);
    }
}

#[test]
fn from_a_push_that_drops_accepted_work() {
    for w in Gated::both(&[]) {
        w.land(&[("notes", "mine\n")]);
        w.work.sh("git reset -q --hard HEAD~");
        w.work.claim("T1", &[("src/a.py", "a = 2\n")]);
        let ran = w.work.run("git", &["push", "--force"]).exits(1);
        w.work.sh(quoted(&ran, "git pull"));
        w.expect("ACCEPTED", &[]);
    }
}

#[test]
fn from_a_conflict_on_approve() {
    for (strikes, command) in [(3, "send-back"), (1, "requeue")] {
        for w in Gated::both(&[(LIST, "- [ ] one\n")]) {
            w.policy(&format!("strikes = {strikes}"));
            w.work
                .sh("git config push.default current; git switch -qc \"it's\"");
            w.land(&[("notes", "mine\n")]);
            w.work.claim_saying("T1", MURKY, &[("src/a.py", "a = 2\n")]);
            obey(&w, &w.expect("PARKED", &[]));
            w.land(&[("src/a.py", "a = 3\n")]);
            w.work.sh("git switch -q main");
            let ran = w.operator.tool(&["review", "approve", "T1"]).exits(1);
            // A clone of a server can requeue only skipped items, and says so.
            let needs_server = command == "requeue" && !w.is_local;
            let place = if needs_server {
                &w.world.server
            } else {
                &w.operator
            };
            place.sh(quoted(&ran, command));
            assert_eq!(w.world.queue(), [""; 0]);
        }
    }
}

#[test]
fn from_an_approval_that_meets_new_findings() {
    for w in Gated::both(&[]) {
        w.work.claim_saying("T1", MURKY, &[("src/a.py", "a = 2\n")]);
        w.expect("PARKED", &[]);
        w.policy("[paths]\nreview = ['src/a.py']");
        let ran = w.operator.tool(&["review", "approve", "T1"]).exits(1);
        assert!(
            w.operator
                .sh(quoted(&ran, "review show"))
                .contains("REVIEW_PATH")
        );
    }
}

#[test]
fn from_a_judge_that_gave_no_answer() {
    for w in Gated::both(&[]) {
        let absent = "sed -i.old '/^url/d; s/^model.*/command = [\"false\"]/' claimhook.toml";
        w.world.server.sh(absent);
        w.work.claim("T1", &[("src/a.py", "a = 2\n")]);
        let ran = w.expect("PARKED", &["JUDGE_UNAVAILABLE"]);
        w.policy("");
        w.operator.sh(quoted(&ran, "review retry"));
        assert_eq!(w.file("src/a.py"), "a = 2\n");
    }
}

#[test]
fn from_a_gate_that_runs_no_tests() {
    for w in Gated::both(&[]) {
        w.policy("[verify]\nsandbox = 'none'");
        let ran = w.work.tool(&["doctor"]).ok();
        let command = "'test -s src/a.py -a -s src/b.py'";
        let operator = w.operator.with_env("PIP_INDEX_URL", "http://127.0.0.1:1/");
        operator.sh(&quoted(&ran, "--verify").replace("COMMAND", command));
        w.work.tool(&["doctor"]).ok().says(&["passes on main"]);
        // The hook of a local gate has its owner's variables as they are at each push.
        let keeps_mirror = w
            .world
            .server
            .read("claimhook.toml")
            .contains("PIP_INDEX_URL");
        assert_eq!(keeps_mirror, !w.is_local);
    }
}

#[test]
fn from_each_damage_that_doctor_finds_in_another_directory() {
    for w in Gated::both(&[]) {
        let (gate, elsewhere) = (&w.world.server, w.world.top().by("boss"));
        let doctor = || elsewhere.tool(&["-C", gate.path(), "doctor"]);
        for (damage, sign, command) in [
            ("rm hooks/pre-receive", "is missing", "claimhook install"),
            (
                "git config receive.fsckObjects false",
                "is off",
                "claimhook install",
            ),
            (
                "git symbolic-ref HEAD refs/heads/gone",
                "does not exist",
                "symbolic-ref",
            ),
            ("rm claimhook.toml", "there is no", "claimhook install"),
        ] {
            gate.sh(damage);
            elsewhere.sh(quoted(&doctor().says(&[sign]), command));
            doctor().ok().lacks(sign);
        }
    }
}

#[test]
fn from_a_damaged_record_of_proof_marks() {
    for w in Gated::both(&[(LIST, "- [ ] one\n")]) {
        let damage = "git update-ref refs/claimhook/proof $(git rev-parse main:src/a.py)";
        w.world.server.sh(damage);
        w.work
            .claim("T1", &[("src/a.py", "a = 2\n"), (LIST, "- [x] one\n")]);
        w.work.sh(quoted(&w.expect("REJECTED", &[]), "update-ref"));
        w.expect("ACCEPTED", &[]);
    }
}

#[test]
fn from_a_host_that_lacks_the_branch() {
    let p = Hosted::new(&["one"]);
    p.night("work").ok();
    p.host
        .sh("git branch -m main other; git symbolic-ref HEAD refs/heads/main");
    p.work.sh(quoted(&p.publish("night").exits(2), "git push"));
    p.publish("night").ok();
    assert_eq!(p.published("night").len(), 1);
}

#[test]
fn from_each_stop_of_sync_on_a_branch_whose_name_needs_quotes() {
    let world = Hosted::world(&["one"]);
    world
        .work
        .sh("git switch -qc 'a(1)'; git push -qu origin HEAD");
    let p = Hosted::around(world);
    p.work.claim("T1", &[("notes", "accepted\n")]);
    p.work.sh(quoted(&p.sync().exits(1), "git push"));

    let resolve = |merge: &str| {
        p.work.sh(&format!(
            "{merge} || {{ echo both > notes; git commit -qam Resolve; }}"
        ));
        p.sync().ok();
    };
    p.work.sh("git reset -q --hard HEAD~");
    p.work.commit(&[("notes", "mine\n")]);
    resolve(quoted(&p.sync().exits(1), "git merge"));

    p.mate
        .sh("git switch -q 'a(1)'; echo theirs > notes; git commit -qam Edit; git push -q");
    let ran = p.sync().exits(1);
    p.work.sh(quoted(&ran, "gate/"));
    resolve(quoted(&ran, "origin/"));
}

#[test]
fn from_a_shallow_clone_that_shares_no_history_with_its_host() {
    let mut world = Hosted::world(&["one"]);
    world.work.sh(
        "git commit -q --allow-empty -m Later; git commit -q --allow-empty -m Last; git push -q
                   git clone -q --depth 1 \"file://$(git remote get-url origin)\" ../shallow",
    );
    world.work = world.work.at("../shallow");
    let p = Hosted::around(world);
    p.mate
        .sh("git reset -q HEAD~; git commit -q --amend --allow-empty -m Rewritten; git push -qf");
    p.work.sh("git update-ref -d refs/remotes/origin/main");
    p.work.sh(quoted(&p.sync().exits(2), "--unshallow"));
    p.sync().ok();
}
