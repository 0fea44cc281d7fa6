//! Seeded weeks of nights, publications and syncs, in which agents, the owner and the host all change
//! the same few files, and the host takes the work in every way, whole or in part.
//!
//! After each `sync` the owner has the newest value of every cell, or else `sync` has stopped and
//! changed nothing. It may stop only if two values conflict or the host took a part of a branch.
//! `bench/random-weeks.sh` runs many weeks.

use std::collections::{BTreeMap, BTreeSet};
use std::panic::{AssertUnwindSafe, catch_unwind};

use fastrand::Rng;

use super::cells::{Cell, FIRST_FILES, History, State, read_state};
use super::project::Hosted;
use crate::workdir::Workdir;

/// How many weeks one project lasts. Each project has a seed.
const WEEKS_PER_PROJECT: u64 = 5;

/// The ways to take all of the branch `origin/night`.
const WHOLE_MERGES: [(&str, &str); 4] = [
    ("merge", "git merge -q --no-ff --no-edit origin/night"),
    (
        "squash",
        "git merge -q --squash origin/night && git commit -qm Night",
    ),
    (
        "squash with its messages",
        "git merge -q --squash origin/night && git commit -q --no-edit",
    ),
    (
        "rebase",
        "GIT_COMMITTER_NAME=host git cherry-pick HEAD..origin/night",
    ),
];

/// How often each thing happened.
type Tally = BTreeMap<&'static str, usize>;

/// Some changes to cells, as they are made in a clone.
#[derive(Default, Clone)]
struct Edit {
    script: String,
    cells: Vec<(Cell, String)>,
}

struct Project<'a> {
    p: Hosted,
    rng: Rng,
    history: History,
    /// How many names and values have been made up.
    names: usize,
    /// Whether the host has only ever taken whole branches.
    is_orderly: bool,
    tally: &'a mut Tally,
}

impl<'a> Project<'a> {
    fn new(seed: u64, tally: &'a mut Tally) -> Self {
        let world = Hosted::world(&[]);
        world.work.sh(&format!(
            "{FIRST_FILES}\ngit add -A; git commit -qm Files; git push -q"
        ));
        Self {
            p: Hosted::around(world),
            rng: Rng::with_seed(seed),
            history: History::default(),
            names: 0,
            is_orderly: true,
            tally,
        }
    }

    fn week(&mut self) {
        let items = Vec::from_iter((0..self.rng.usize(1..3)).map(|_| self.new_name("item")));
        let author = if self.one_in(3) {
            self.p.work.clone()
        } else {
            self.p.mate.clone()
        };
        let mut list = Edit::default();
        for item in &items {
            self.set(
                &mut list,
                &mut State::new(),
                Cell::Item(item.clone()),
                "pending",
            );
        }
        author.sh(&format!("{}git commit -qam Items", list.script));
        self.host_pushes();
        if self.one_in(2) {
            self.owner_edits();
        }
        self.sync();
        let last_work = self.night(&items);
        if self.one_in(3) {
            self.host_edits();
        }
        if self.publish() {
            if self.one_in(3) {
                self.host_edits();
            }
            self.host_takes_work(&last_work);
        }
        for _ in 0..self.rng.usize(0..3) {
            if self.one_in(2) {
                self.host_edits();
            } else {
                self.owner_edits();
            }
        }
        // Otherwise the next week's first sync meets all this.
        if self.one_in(3) {
            self.sync();
        }
    }

    /// The host merges all that is left, after which both sides have the same files.
    fn finish(&mut self) {
        self.sync();
        if self.publish() {
            self.host_tries(self.rng.clone().choice(WHOLE_MERGES).unwrap().1);
        }
        self.sync();
        assert_eq!(read_state(&self.p.mate), read_state(&self.p.work));
        assert!(!self.publish(), "work was left to publish");
    }

    /// Has agents do `items`, and returns the last one's work.
    fn night(&mut self, items: &[String]) -> Edit {
        let (work, uses_runner) = (self.p.work.clone(), self.one_in(6));
        let (mut state, mut edit, mut agent) = (read_state(&work), Edit::default(), String::new());
        for item in items {
            edit = self.random_edit(&mut state);
            let paths =
                BTreeSet::from_iter(edit.cells.iter().map(|(cell, _)| cell.path().to_owned()));
            let paths = Vec::from_iter(paths.iter().map(String::as_str));
            agent += &format!("{item}) {}claim {};;\n", edit.script, paths.join(" "));
            self.set(&mut edit, &mut state, Cell::Item(item.clone()), "done");
            if !uses_runner {
                work.write(&[(
                    crate::workdir::CLAIM,
                    &work.claim_json(item, "Change it.", &paths),
                )]);
                work.sh(&format!("{}git add -A; git commit -qm {item}", edit.script));
            }
        }
        if uses_runner {
            self.count("night by the runner");
            self.p.night(&format!("case $item in\n{agent}esac")).ok();
            work.git(&["pull", "-q", "--ff-only"]);
        } else {
            self.count("night by git push");
            work.git(&["push", "-q"]);
        }
        assert_eq!(read_state(&work), state);
        edit
    }

    /// Publishes the branch `night`, and tells whether there is one now.
    fn publish(&mut self) -> bool {
        let squash = self.one_in(6).then_some("--squash");
        let args = ["publish", "--branch", "night"].into_iter().chain(squash);
        let ran = self.p.work.tool(&Vec::from_iter(args));
        if ran.code != 0 {
            ran.exits(1).says(&["conflicts with the work here"]);
            self.sync();
            return self.publish();
        }
        self.count(if squash.is_some() {
            "publish --squash"
        } else {
            "publish"
        });
        !ran.text.contains("Nothing to publish")
    }

    fn host_takes_work(&mut self, last_work: &Edit) {
        let mate = self.p.mate.clone();
        let (name, whole) = self.rng.choice(WHOLE_MERGES).unwrap();
        let way = self.rng.usize(0..10);
        self.is_orderly &= way < 4 || way == 9;
        let (name, script) = match way {
            0..4 => (name, whole.to_owned()),
            4 => {
                mate.sh("git fetch -q; git switch -q --detach origin/night");
                let review = self.random_edit(&mut read_state(&mate)).script;
                mate.sh(&format!("{review}git add -A; git commit -qm Review; git push -q origin HEAD:night; git switch -q main"));
                ("edited in review", whole.to_owned())
            }
            5 | 6 => {
                let commits = mate.sh("git fetch -q; git rev-list --reverse HEAD..origin/night");
                let some = Vec::from_iter(commits.lines().filter(|_| self.rng.bool())).join(" ");
                match way {
                    5 => ("some commits", format!("git cherry-pick -x -X ours {some}")),
                    _ => (
                        "some commits as one",
                        format!("git cherry-pick -n {some} && git commit -qm Some"),
                    ),
                }
            }
            7 => {
                let files = mate.sh("git fetch -q; git diff --name-only HEAD...origin/night");
                let file = self.rng.choice(Vec::from_iter(files.lines())).unwrap();
                let how = self
                    .rng
                    .choice(["--squash", "--no-ff --no-commit"])
                    .unwrap();
                let leave_out = format!("git restore -SW --source HEAD {file}");
                (
                    "all but a file",
                    format!(
                        "git merge -q {how} origin/night && {leave_out} && git commit -q --no-edit"
                    ),
                )
            }
            8 => {
                // The host's author finds the agent's very words, on top of whatever the host has.
                let (mut state, mut edit) = (read_state(&mate), Edit::default());
                for (cell, value) in &last_work.cells {
                    if !matches!(cell, Cell::Item(_)) || state.contains_key(cell) {
                        self.set(&mut edit, &mut state, cell.clone(), value);
                    }
                }
                (
                    "the same item by itself",
                    format!("{}git add -A && git commit -qm Same", edit.script),
                )
            }
            _ => ("nothing", "true".to_owned()),
        };
        let name = if self.host_tries(&script) {
            name
        } else {
            "the host gave up"
        };
        self.count(name);
    }

    /// Runs `script` on the host's `main`, or leaves that as it was. The branch `night` is closed either way.
    fn host_tries(&mut self, script: &str) -> bool {
        let undo = "git cherry-pick --abort || true; git reset -q --hard origin/main; echo gave-up";
        let close = "git push -q origin main :night";
        let printed = self
            .p
            .mate
            .sh(&format!("git fetch -q; {{ {script}\n}} || {{ {undo}; }}"));
        // The owner's clone sees a reviewer's commits only if it looks before the branch is deleted.
        if self.one_in(3) {
            self.p.work.git(&["fetch", "-q", "origin"]);
        }
        self.p.mate.sh(close);
        !printed.ends_with("gave-up")
    }

    fn sync(&mut self) {
        let work = self.p.work.clone();
        let (mut ours, theirs) = (read_state(&work), read_state(&self.p.mate));
        let (mut expected, conflicts) = self.history.merge(&ours, &theirs);
        let ran = self.p.sync();
        if ran.code == 0 {
            assert_eq!(conflicts, [], "sync chose a side:\n{}", ran.text);
            self.count("sync");
        } else {
            assert!(
                !conflicts.is_empty() || !self.is_orderly,
                "sync stopped for nothing:\n{}",
                ran.text
            );
            ran.exits(1).says(&["conflicts with the work here"]);
            assert_eq!(read_state(&work), ours);
            self.count(if conflicts.is_empty() {
                "sync stopped in doubt"
            } else {
                "sync stopped at a conflict"
            });
            for cell in conflicts {
                let value = self.new_name("resolved");
                self.history.replace(&cell, &theirs, &value);
                expected.insert(cell, value);
            }
            let mut resolution = Edit::default();
            for (cell, value) in &expected {
                self.set(&mut resolution, &mut ours, cell.clone(), value);
            }
            let script = resolution.script;
            work.sh(&format!("git merge -q -s ours --no-commit origin/main\n{script}git add -A; git commit -qm Resolve"));
            self.p.sync().ok();
        }
        let found = read_state(&work);
        let wrong = expected
            .keys()
            .chain(found.keys())
            .find(|&cell| expected.get(cell) != found.get(cell));
        if let Some(cell) = wrong {
            panic!(
                "{cell:?} is {:?}, and not {:?}",
                found.get(cell),
                expected.get(cell)
            );
        }
    }

    fn owner_edits(&mut self) {
        self.commit_in(&self.p.work.clone());
    }

    fn host_edits(&mut self) {
        self.commit_in(&self.p.mate.clone());
        self.host_pushes();
    }

    fn host_pushes(&self) {
        self.p.mate.git(&["push", "-q"]);
    }

    fn commit_in(&mut self, clone: &Workdir) {
        let script = self.random_edit(&mut read_state(clone)).script;
        clone.sh(&format!("{script}git add -A; git commit -qm Edit"));
    }

    /// Changes one to three cells of `state`.
    fn random_edit(&mut self, state: &mut State) -> Edit {
        let (mut edit, count) = (Edit::default(), self.rng.usize(1..4));
        while edit.cells.len() < count {
            let (file, number, name) = (
                self.rng.usize(0..2),
                self.rng.usize(0..4),
                self.new_name("v"),
            );
            let (cell, value) = match self.rng.usize(0..10) {
                0..4 => (Cell::Line(format!("text-{file}"), number), name.as_str()),
                4 => (Cell::Binary(format!("binary-{file}")), name.as_str()),
                5 => (Cell::Binary(format!("binary-{name}")), name.as_str()),
                6 => (Cell::Deleted(format!("old-{number}")), "yes"),
                7 => (Cell::Executable(format!("tool-{number}")), "yes"),
                _ => (Cell::Note(name), "yes"),
            };
            self.set(&mut edit, state, cell, value);
        }
        edit
    }

    /// Adds to `edit` that `cell` gets `value`, unless it has that in `state`.
    fn set(&mut self, edit: &mut Edit, state: &mut State, cell: Cell, value: &str) {
        if state.get(&cell).is_none_or(|old| old != value) {
            self.history.replace(&cell, state, value);
            edit.script += &cell.script(value);
            edit.cells.push((cell.clone(), value.to_owned()));
            state.insert(cell, value.to_owned());
        }
    }

    fn new_name(&mut self, prefix: &str) -> String {
        self.names += 1;
        format!("{prefix}{}", self.names)
    }

    fn one_in(&mut self, count: usize) -> bool {
        self.rng.usize(0..count) == 0
    }

    #[expect(
        clippy::print_stdout,
        reason = "the events of a failing seed are shown"
    )]
    fn count(&mut self, event: &'static str) {
        println!("  {event}");
        *self.tally.entry(event).or_default() += 1;
    }
}

#[test]
fn however_the_host_merges_sync_undoes_no_work() {
    let setting = |name, default| std::env::var(name).map_or(default, |it| it.parse().unwrap());
    let (first, weeks): (u64, u64) = (setting("FIRST_SEED", 0), setting("WEEKS", 10));
    let mut tally = Tally::new();
    let mut seeds = Vec::from_iter(first..first + weeks.div_ceil(WEEKS_PER_PROJECT));
    seeds.retain(|&seed| {
        println!("seed {seed}");
        let run = AssertUnwindSafe(|| {
            let mut project = Project::new(seed, &mut tally);
            (0..WEEKS_PER_PROJECT).for_each(|_| project.week());
            project.finish();
        });
        catch_unwind(run).is_err()
    });
    println!("{tally:#?}");
    assert!(seeds.is_empty(), "these seeds failed: {seeds:?}");
}
