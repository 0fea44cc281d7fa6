//! Finds in a failed command's output what its sandbox kept from it.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use claimhook_core::operation::Environment;
use claimhook_core::text::shell_word;

use crate::confinement::bubblewrap::{SYSTEM, SandboxAccess, UserView, is_reserved};
use crate::confinement::toolchains::find_toolchains;

/// How many flags are named, and how many complaints are looked into.
const MAX_FLAGS: usize = 4;
const MAX_COMPLAINTS: usize = 50;

/// What programs say of a file that they cannot find, in lower case.
const MISSING: &[&str] = &[
    "no such",
    "not found",
    "enoent",
    "cannot open",
    "cannot find",
    "does not exist",
];

/// What they say of one that they cannot write.
const UNWRITABLE: &[&str] = &[
    "cannot create",
    "cannot touch",
    "read-only",
    "erofs",
    "nonexistent",
];

/// The flags of `run` that would give a command with `access` what its `output` complains of.
pub(super) fn flags_for(
    output: &str,
    access: &SandboxAccess,
    environment: &Environment,
) -> Vec<String> {
    let Some(view) = &access.user else {
        return Vec::new();
    };
    let mut flags = BTreeSet::new();
    // An agent's events hold the lines of its commands' output in JSON strings.
    let output = output.replace("\\n", "\n");
    let says = |line: &str, signs: &[&str]| signs.iter().any(|it| line.to_lowercase().contains(it));
    let is_complaint = |line: &&str| says(line, MISSING) || says(line, UNWRITABLE);
    for line in (output.lines().filter(is_complaint).rev()).take(MAX_COMPLAINTS) {
        let is_write = says(line, UNWRITABLE);
        let as_path = |word: &str| match word.strip_prefix("~/") {
            Some(rest) => Some(view.home.join(rest)),
            None => word.starts_with('/').then(|| word.into()),
        };
        // The first word names the program that complains.
        let paths = words(line).skip(1).filter_map(as_path);
        let programs = find_toolchains(missing_program(line).as_slice(), environment);
        for path in paths.chain(programs) {
            flags.extend(flag_for(path, is_write, access, view));
        }
    }
    let is_withheld = |name: &&str| {
        name.contains('_')
            && environment.get_os(name).is_some()
            && !view.variables.contains_key(*name)
    };
    let names = output.split(|c: char| !c.is_ascii_alphanumeric() && c != '_');
    let withheld = BTreeSet::from_iter(names.filter(is_withheld));
    let variables = withheld.iter().map(|name| format!("--pass-env {name}"));
    flags.into_iter().chain(variables).take(MAX_FLAGS).collect()
}

/// The program in a `line` such as `sh: 1: cargo: not found`.
fn missing_program(line: &str) -> Option<&str> {
    let mut pairs = line.split(": ").zip(line.split(": ").skip(1));
    let found =
        pairs.find(|(name, rest)| rest.trim_end().ends_with("not found") && !name.contains(' '));
    found.map(|(name, _)| name)
}

fn words(line: &str) -> impl Iterator<Item = &str> {
    let words = line.split(|c: char| !c.is_alphanumeric() && !"/._+-@~".contains(c));
    words.map(|word| word.trim_end_matches('.'))
}

/// The flag for `path`, if the user has it and a flag can show it. One that is absent outside too was
/// probably to be made.
fn flag_for(
    path: PathBuf,
    is_write: bool,
    access: &SandboxAccess,
    view: &UserView,
) -> Option<String> {
    let is_write = is_write || !path.exists();
    let existing = path.ancestors().take(2).find(|it| it.exists())?;
    let is_in = |top: &Path| existing.starts_with(top);
    let is_writable = view.writable.keys().any(|it| *it != view.home && is_in(it));
    let is_readable =
        access.readable.iter().any(|it| is_in(it)) || SYSTEM.iter().any(|it| is_in(Path::new(it)));
    let is_closed = is_reserved(existing)
        || view.home.starts_with(existing)
        || access.hidden.iter().any(|it| is_in(it));
    // A program that is missing from a visible directory is missing outside too.
    if is_closed || is_writable || is_readable && !(is_write && path.exists()) {
        return None;
    }
    let flag = if is_write { "--writable" } else { "--readable" };
    let path = shell_word(&existing.to_string_lossy());
    Some(format!("{flag} {path}"))
}
