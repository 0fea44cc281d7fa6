//! A model of a project's files that knows what a merge must result in, with no help from git.
//!
//! A cell is a place that can change by itself. No cell ever gets the same value twice, so its values
//! have a history: each follows from the value that its writer saw.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::fs;
use std::os::unix::fs::PermissionsExt;

use super::project::LIST;
use crate::workdir::Workdir;

/// Makes the first files. All append to `notes`, which merges by union.
pub const FIRST_FILES: &str = "
    echo 'notes merge=union' > .gitattributes
    for f in 0 1; do printf '%s=0\n--\n' 0 1 2 3 > text-$f; printf '\\0%s' 0 > binary-$f; done
    for f in 0 1 2 3; do echo $f > old-$f; echo tool $f > tool-$f; done";

/// A place that can change by itself.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Cell {
    /// A numbered line of a text file.
    Line(String, usize),
    /// All of a binary file, which may be a new one.
    Binary(String),
    /// Whether one of the first files is deleted.
    Deleted(String),
    /// Whether a file is executable.
    Executable(String),
    /// Whether `notes` has this line.
    Note(String),
    /// An item of the checklist: `pending` or `done`.
    Item(String),
}

/// The value of each cell that has one.
pub type State = BTreeMap<Cell, String>;

impl Cell {
    /// The file that has it.
    pub fn path(&self) -> &str {
        match self {
            Self::Line(path, _)
            | Self::Binary(path)
            | Self::Deleted(path)
            | Self::Executable(path) => path,
            Self::Note(_) => "notes",
            Self::Item(_) => LIST,
        }
    }

    /// The shell commands that give it `value`.
    pub fn script(&self, value: &str) -> String {
        match self {
            Self::Line(path, line) => format!("sed -i 's/^{line}=.*/{line}={value}/' {path}\n"),
            Self::Binary(path) => format!("printf '\\0%s' {value} > {path}\n"),
            Self::Deleted(path) => format!("rm {path}\n"),
            Self::Executable(path) => format!("chmod +x {path}\n"),
            Self::Note(line) => format!("echo {line} >> notes\n"),
            Self::Item(title) if value == "pending" => {
                format!("printf '\\n- [ ] {title}\\n' >> {LIST}\n")
            }
            Self::Item(title) => format!(
                "grep -q '] {title}$' {LIST} || printf '\\n- [ ] {title}\\n' >> {LIST}
                 sed -i 's/\\[ ] {title}$/[x] {title}/' {LIST}\n"
            ),
        }
    }
}

/// The cells of the working tree of `clone`.
pub fn read_state(clone: &Workdir) -> State {
    let mut state = State::new();
    let mut set = |cell, value: &str| state.insert(cell, value.to_owned());
    for entry in fs::read_dir(&clone.dir).unwrap().map(Result::unwrap) {
        let name = entry.file_name().into_string().unwrap();
        if name.starts_with("binary-") {
            set(Cell::Binary(name.clone()), &clone.read(&name)[1..]);
        } else if name.starts_with("text-") {
            for line in clone.read(&name).lines().filter(|&line| line != "--") {
                let (number, value) = line.split_once('=').unwrap();
                let cell = Cell::Line(name.clone(), number.parse().unwrap());
                assert_eq!(set(cell, value), None, "{name} has {line} twice");
            }
        } else if name.starts_with("tool-")
            && entry.metadata().unwrap().permissions().mode() & 0o100 != 0
        {
            set(Cell::Executable(name), "yes");
        }
    }
    for name in (0..4).map(|number| format!("old-{number}")) {
        if !clone.dir.join(&name).exists() {
            set(Cell::Deleted(name), "yes");
        }
    }
    for line in clone.read("notes").lines() {
        set(Cell::Note(line.to_owned()), "yes");
    }
    for line in clone.read(LIST).lines().filter(|line| !line.is_empty()) {
        let (marker, title) = line.split_once("] ").unwrap();
        let value = if marker == "- [x" { "done" } else { "pending" };
        assert_eq!(
            set(Cell::Item(title.to_owned()), value),
            None,
            "{title} is listed twice"
        );
    }
    state
}

/// For each value of a cell, the earlier values that it replaces.
#[derive(Default)]
pub struct History(HashMap<(Cell, String), BTreeSet<String>>);

impl History {
    /// Records that `value` replaces what `cell` has in `seen`.
    pub fn replace(&mut self, cell: &Cell, seen: &State, value: &str) {
        let Some(old) = seen.get(cell) else { return };
        let mut replaced = self
            .0
            .get(&(cell.clone(), old.clone()))
            .cloned()
            .unwrap_or_default();
        replaced.insert(old.clone());
        self.0
            .entry((cell.clone(), value.to_owned()))
            .or_default()
            .extend(replaced);
    }

    /// The newer value of each cell, and the cells where neither value follows from the other.
    pub fn merge(&self, ours: &State, theirs: &State) -> (State, Vec<Cell>) {
        let (mut merged, mut conflicts) = (ours.clone(), Vec::new());
        for (cell, their) in theirs {
            let follows = |new: &String, old: &String| {
                new == old
                    || self
                        .0
                        .get(&(cell.clone(), new.clone()))
                        .is_some_and(|it| it.contains(old))
            };
            match ours.get(cell) {
                Some(our) if follows(our, their) => {}
                Some(our) if !follows(their, our) => conflicts.push(cell.clone()),
                _ => drop(merged.insert(cell.clone(), their.clone())),
            }
        }
        (merged, conflicts)
    }
}
