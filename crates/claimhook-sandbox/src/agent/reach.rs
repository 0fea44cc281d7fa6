//! What a command names, and so needs in its sandbox: programs, files, and the logins of known agents.

use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};

use claimhook_core::operation::Environment;

use crate::confinement::toolchains::find_on_path;
use crate::files::has_dots;
use crate::workplace::logins::{AgentFiles, agents_among};

/// The largest file that is read as a script.
const MAX_SCRIPT_BYTES: u64 = 64 << 10;

/// What one command needs.
#[derive(Default)]
pub struct Reach {
    /// Programs, each by its name or its absolute path.
    pub programs: Vec<String>,
    /// Files, by their absolute paths.
    pub files: Vec<PathBuf>,
    /// The known agents that it starts.
    pub agents: Vec<&'static AgentFiles>,
}

impl Reach {
    /// What the user's command of these `words` needs. A script that it names may start a known agent.
    pub fn of_words(words: &[OsString], environment: &Environment) -> Self {
        let words = Vec::from_iter(words.iter().filter_map(|word| word.to_str()));
        // An option may have its value after an equals sign.
        let paths = words
            .iter()
            .flat_map(|word| [*word, word.split_once('=').unwrap_or_default().1]);
        let files = paths
            .map(Path::new)
            .filter(|it| it.is_absolute() && it.is_file());
        let files = Vec::from_iter(files.map(without_dots));

        let is_small =
            |file: &&PathBuf| file.metadata().is_ok_and(|it| it.len() <= MAX_SCRIPT_BYTES);
        let scripts = files.iter().filter(is_small).flat_map(fs::read_to_string);
        let scripts = Vec::from_iter(scripts);
        let lines = scripts.iter().flat_map(|text| text.lines());
        let (comments, code): (Vec<_>, Vec<_>) =
            lines.partition(|it| it.trim_start().starts_with('#'));
        let interpreters = comments.iter().filter_map(|line| line.strip_prefix("#!"));
        let mut programs = Vec::from_iter(words.iter().take(1).copied());
        programs.extend(interpreters.flat_map(shell_words));

        let search = environment.get("PATH").unwrap_or_default();
        let mut named =
            Vec::from_iter(code.iter().chain(&words).flat_map(|text| shell_words(text)));
        named.retain(|word| {
            !agents_among(&[word]).is_empty() && find_on_path(search, word).is_some()
        });
        if !agents_among(&programs[..words.len().min(1)]).is_empty() {
            // The files and the words that a known agent is given are no script.
            named = vec![words[0]];
        }
        programs.extend(&named);
        Self {
            programs: programs.into_iter().map(str::to_owned).collect(),
            agents: agents_among(&named),
            files,
        }
    }

    /// What a shell `script` needs. Of the files that it names, it gets those that it `may_read`.
    pub fn of_script(
        script: &str,
        may_read: impl Fn(&Path) -> bool,
        environment: &Environment,
    ) -> Self {
        let home = Path::new(environment.get_os("HOME").unwrap_or_default());
        let expanded = |word: &str| match word.strip_prefix("~/") {
            Some(rest) => home.join(rest).into_os_string(),
            None => word.into(),
        };
        let words = shlex::split(script).unwrap_or_default();
        let words = words.iter().map(String::as_str).chain(shell_words(script));
        let words = Vec::from_iter(words.map(expanded).filter(|it| may_read(it.as_ref())));
        let mut reach = Self::of_words(&words, environment);
        let names = shell_words(script).filter(|word| !word.contains('/'));
        reach.programs.extend(names.map(str::to_owned));
        reach
    }
}

/// Whether `file` is a program or a script, by its mode or its ending.
pub fn is_script(file: &Path) -> bool {
    let ending = file.extension().unwrap_or_default();
    let endings = ["sh", "bash", "py", "js", "mjs", "rb", "pl"];
    endings.iter().any(|it| ending == *it) || find_on_path("/", &file.to_string_lossy()).is_some()
}

fn shell_words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| c.is_whitespace() || ";&|()<>'\"`,=[]".contains(c))
        .filter(|word| !word.is_empty())
}

/// `file` by a path with no `..` in it, since the directories on the way may not be in the sandbox.
pub fn without_dots(file: &Path) -> PathBuf {
    let real = || Some(file.parent()?.canonicalize().ok()?.join(file.file_name()?));
    match has_dots(file) {
        true => real().unwrap_or_else(|| file.to_owned()),
        false => file.components().collect(),
    }
}
