//! Finds the directories that a verify command needs, and that the sandbox would hide.

use std::path::{Path, PathBuf};

use claimhook_core::environment::Environment;
use claimhook_sandbox::{ToolchainPaths, find_toolchains};

use crate::sandboxed_run::with_home_expanded;

/// A file at the top of a project, and the program that its tests need however they are started.
const PROGRAM_BY_FILE: &[(&str, &str)] = &[
    ("Cargo.toml", "cargo"),
    ("go.mod", "go"),
    ("package.json", "node"),
    ("pyproject.toml", "python3"),
];

/// The toolchains and installed packages that `command` needs to test the working tree `project`.
///
/// They are what a new policy's `readable` starts with. A directory that may hold anything else,
/// such as `~/bin`, is never among them.
pub fn known_toolchains(command: &str, project: &Path, environment: &Environment) -> Vec<PathBuf> {
    search(command, "", Some(project), environment).known
}

/// The directories that `readable` lacks, as far as `command` and its failed run's `output` tell.
pub(super) fn lacking_paths(
    command: &str,
    output: &str,
    readable: &[PathBuf],
    project: Option<&Path>,
    environment: &Environment,
) -> Vec<PathBuf> {
    let found = search(command, output, project, environment);
    let readable: Vec<PathBuf> = readable.iter().map(|it| with_home_expanded(it)).collect();
    let mut paths = [found.known, found.unknown].concat();
    paths.retain(|path| !readable.iter().any(|above| path.starts_with(above)));
    paths
}

fn search(
    command: &str,
    output: &str,
    project: Option<&Path>,
    environment: &Environment,
) -> ToolchainPaths {
    let mut programs: Vec<&str> = words(command).collect();
    let complaints = output
        .lines()
        .filter(|line| line.contains("not found") || line.contains("No such file"));
    // The output is the project's text, so it may name a program but not a place.
    programs.extend(complaints.flat_map(words).filter(|it| !it.contains('/')));
    for (file, program) in PROGRAM_BY_FILE {
        if project.is_some_and(|project| project.join(file).exists()) {
            programs.push(program);
        }
    }
    find_toolchains(&programs, project, environment)
}

/// The words of shell `text` that could name a program or a file.
pub(super) fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !c.is_alphanumeric() && !"/._+-@".contains(c))
        .filter(|word| !word.is_empty())
}
