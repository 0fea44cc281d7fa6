//! Works out from a project's files how it is installed and tested.
//!
//! Files only suggest. So each tool gives several ways, the best first, and a trial picks among them.

mod model;
mod narrowing;
mod node;
mod python;
mod table;
#[cfg(test)]
mod tests;

use std::cmp::Reverse;

use itertools::Itertools;

pub use self::model::{Project, Recipe, TestCommand};
pub use self::narrowing::with_test_files;
use self::table::{TOOLS, make_commands};
use crate::paths::{extension, file_name, is_manifest};

/// The `.gitignore` pattern for what a recipe's commands write besides the project's own outputs.
pub const OWN_FILES: &str = ".claimhook-*";

/// The endings of files that an empty project may have: plans, notes and pictures.
const PROSE: &[&str] = &[
    "md", "markdown", "mdc", "txt", "rst", "adoc", "org", "pdf", "png", "jpg", "jpeg", "gif", "svg",
];

/// The recipes that fit `project`. Those for the language that most of it is written in come first.
pub fn recipes_for(project: &Project<'_>) -> Vec<Recipe> {
    let mut tools = Vec::from_iter(TOOLS.iter().filter(|tool| (tool.fits)(project)));
    tools.sort_by_cached_key(|tool| Reverse(project.count_ending_in(tool.endings)));
    let mut recipes: Vec<Recipe> = tools.iter().flat_map(|it| (it.recipes)(project)).collect();
    // A Makefile mostly wraps one of those tools, and then needs that tool's packages.
    if recipes.is_empty() {
        recipes.push(Recipe::default());
    }
    recipes[0].commands.extend(make_commands(project));
    recipes.retain(|recipe| !recipe.commands.is_empty());
    recipes
}

/// The programs that the tools which fit `project` may start, or that any tool may.
pub fn programs_for(project: Option<&Project<'_>>) -> Vec<&'static str> {
    let fitting = (TOOLS.iter()).filter(|tool| project.is_none_or(|it| (tool.fits)(it)));
    fitting.flat_map(|tool| tool.programs).copied().collect()
}

/// Whether the file at `path` shows that its project has code. Any kind of file does that is not
/// known as prose, a licence, a manifest or a tool's settings, so that no language is overlooked.
pub fn is_code(path: &str) -> bool {
    let name = file_name(path).to_ascii_lowercase();
    let is_notice = [
        "license",
        "licence",
        "copying",
        "notice",
        "readme",
        "codeowners",
    ]
    .iter()
    .any(|start| name.starts_with(start));
    let is_hidden = path.starts_with('.') || name.starts_with('.');
    !(is_notice || is_hidden || is_manifest(path) || PROSE.contains(&extension(&name)))
}

/// The JUnit XML that `command` writes, if one option of pytest or gotestsum plainly names a file
/// of the project.
pub fn report_of(command: &str) -> Option<&str> {
    let words: Vec<&str> = command.split([' ', '=']).collect();
    let is_option = |word| matches!(word, "--junitxml" | "--junit-xml" | "--junitfile");
    let named = words.windows(2).filter(|pair| is_option(pair[0]));
    let path = named.exactly_one().ok()?[1];
    let is_plain = |c: char| c.is_alphanumeric() || "._-/".contains(c);
    let is_inside = !path.starts_with('/') && !path.contains("..");
    // After a `cd`, or beside another test command, the path would mislead.
    let is_one_command = !command.contains([';', '&', '|', '\n']);
    let is_file = path.ends_with(".xml") && path.chars().all(is_plain);
    (is_one_command && is_inside && is_file).then(|| path.trim_start_matches("./"))
}
