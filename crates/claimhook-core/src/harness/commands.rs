//! Splitting shell text into simple commands, and telling what each starts: a script, some tasks, or
//! nothing of the project's. Nothing is expanded, and any text is accepted.

use crate::paths::file_name;

/// Words that come before the real program and leave it to do the work.
const WRAPPERS: &[&str] = &[
    "!",
    "{",
    "if",
    "then",
    "else",
    "elif",
    "do",
    "while",
    "until",
    "exec",
    "command",
    "time",
    "env",
    "nice",
    "nohup",
    "timeout",
    "stdbuf",
    "xvfb-run",
    "npx",
    "corepack",
    "cross-env",
    "c8",
    "nyc",
];

/// Tools whose `run` or `exec` starts the program that follows.
const LAUNCHERS: &[&str] = &["uv", "poetry", "pipenv", "pdm", "hatch", "bundle", "pnpm"];

/// Programs that run the file that is their first argument, without any version number.
const INTERPRETERS: &[&str] = &[
    ".", "source", "sh", "bash", "dash", "zsh", "ksh", "python", "pypy", "node", "tsx", "ts-node",
    "ruby", "perl", "php", "lua", "pwsh", "Rscript", "elixir", "coverage", "deno",
];

/// Options of interpreters whose value is the next word.
const OPTIONS_WITH_VALUE: &[&str] = &["-W", "-X", "-I", "-r", "--require", "--import", "--loader"];

/// A program that runs named tasks from a file.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum TaskRunner {
    Make,
    Just,
    /// npm, and the package managers that read the same scripts.
    Npm,
    Composer,
}

impl TaskRunner {
    /// The files that it looks for, in its order of preference.
    pub(super) fn file_names(self) -> &'static [&'static str] {
        match self {
            Self::Make => &["GNUmakefile", "makefile", "Makefile"],
            Self::Just => &["justfile", "Justfile", ".justfile"],
            Self::Npm => &["package.json"],
            Self::Composer => &["composer.json"],
        }
    }
}

/// A call of a task runner.
pub(super) struct TaskCall<'a> {
    pub runner: TaskRunner,
    /// The directory that an option names; empty for the current one.
    pub directory: &'a str,
    /// The file of tasks, if an option names it.
    pub file: Option<&'a str>,
    /// The tasks. An empty name stands for the default one.
    pub names: Vec<&'a str>,
}

/// What a simple command does that bears on the harness.
pub(super) enum Invocation<'a> {
    ChangeDirectory(&'a str),
    /// It runs the file at this path.
    Script(&'a str),
    /// It runs this Python module, as in `python -m tools.check`.
    PythonModule(&'a str),
    /// It runs this shell text, as in `sh -c TEXT`.
    Inline(&'a str),
    Tasks(TaskCall<'a>),
    /// It is a test runner that reads its settings from this path.
    Config(&'a str),
}

impl<'a> Invocation<'a> {
    /// Reads the words of one simple command.
    pub fn of(words: &'a [String]) -> Option<Self> {
        let (program, arguments) = without_wrappers(words).split_first()?;
        let name = file_name(program).trim_end_matches(|c: char| c.is_ascii_digit() || c == '.');
        let tasks = |runner| Some(Self::Tasks(task_call(runner, arguments)));
        match if program == "." { "." } else { name } {
            "cd" | "pushd" => arguments.first().map(|to| Self::ChangeDirectory(to)),
            "make" | "gmake" | "$(MAKE)" | "${MAKE}" => tasks(TaskRunner::Make),
            "just" => tasks(TaskRunner::Just),
            "composer" => tasks(TaskRunner::Composer),
            "npm" | "yarn" | "pnpm" | "bun" | "run-s" | "run-p" | "npm-run-all" => {
                tasks(TaskRunner::Npm)
            }
            // A variable in this place most often names an interpreter.
            name if INTERPRETERS.contains(&name) || name.starts_with('$') => interpreted(arguments),
            _ if program.contains('/') && !program.contains("bin/pytest") => {
                Some(Self::Script(program))
            }
            _ => config_option(arguments),
        }
    }
}

/// `words` from the real program on, without assignments, wrappers and their options.
fn without_wrappers(mut words: &[String]) -> &[String] {
    while let Some((word, rest)) = words.split_first() {
        let is_launched = LAUNCHERS.contains(&word.as_str())
            && rest
                .first()
                .is_some_and(|verb| verb == "exec" || (verb == "run" && word != "pnpm"));
        let is_duration = word
            .trim_end_matches(['s', 'm', 'h'])
            .parse::<f32>()
            .is_ok();
        let is_prefix = WRAPPERS.contains(&file_name(word))
            || word.contains('=')
            || word.starts_with('-')
            || is_duration;
        words = match (is_launched, is_prefix) {
            (true, _) => &rest[1..],
            (false, true) => rest,
            (false, false) => break,
        };
    }
    words
}

/// What an interpreter with these arguments runs.
fn interpreted(arguments: &[String]) -> Option<Invocation<'_>> {
    let mut rest = arguments.iter().map(String::as_str);
    while let Some(word) = rest.next() {
        let is_short_option = word.starts_with('-') && !word.starts_with("--") && word.len() <= 5;
        match word {
            // These make it a test runner, whose arguments are tests.
            "--test" | "test" => return None,
            "run" => {}
            "-m" => {
                let module = rest.next().map(Invocation::PythonModule);
                return config_option(arguments).or(module);
            }
            _ if is_short_option && word.ends_with('c') => {
                return rest.next().map(Invocation::Inline);
            }
            _ if OPTIONS_WITH_VALUE.contains(&word) || (is_short_option && word.ends_with('o')) => {
                rest.next();
            }
            _ if word.starts_with(['-', '+']) => {}
            _ => return Some(Invocation::Script(word)),
        }
    }
    None
}

/// The file of settings that a test runner's options name.
fn config_option(arguments: &[String]) -> Option<Invocation<'_>> {
    let path = arguments.iter().enumerate().find_map(|(index, word)| {
        let is_option = matches!(word.as_str(), "-c" | "--config" | "--configuration");
        let next = arguments.get(index + 1).filter(|_| is_option);
        next.map(String::as_str).or(word.strip_prefix("--config="))
    })?;
    let extensions = [
        ".ini", ".cfg", ".toml", ".js", ".ts", "js", ".json", ".xml", ".yml",
    ];
    let is_config = extensions.iter().any(|end| path.ends_with(end));
    is_config.then_some(Invocation::Config(path))
}

fn task_call(runner: TaskRunner, arguments: &[String]) -> TaskCall<'_> {
    let mut call = TaskCall {
        runner,
        directory: "",
        file: None,
        names: Vec::new(),
    };
    let has_targets = matches!(runner, TaskRunner::Make | TaskRunner::Just);
    let mut rest = arguments.iter().map(String::as_str);
    while let Some(word) = rest.next() {
        let (option, attached) = match word.split_once('=') {
            Some((option, value)) => (option, Some(value)),
            None => (word, None),
        };
        match option {
            "--" => break,
            "-C" | "--directory" | "--prefix" | "--cwd" | "--dir" | "-w" | "--workspace" => {
                call.directory = attached.or_else(|| rest.next()).unwrap_or("");
            }
            "-f" | "--file" | "--justfile" if has_targets => {
                call.file = attached.or_else(|| rest.next());
            }
            "run" | "run-script" if !has_targets => {}
            "t" if !has_targets => call.names.push("test"),
            _ if word.starts_with('-') || attached.is_some() || word.parse::<u32>().is_ok() => {}
            _ => call.names.push(word),
        }
    }
    if has_targets && call.names.is_empty() {
        call.names.push("");
    }
    call
}

/// The simple commands in `text`, each as its words without quotes.
///
/// A redirection of output is dropped. A substitution such as `$(pwd)` stays inside its word.
pub(super) fn simple_commands(text: &str) -> Vec<Vec<String>> {
    let mut splitter = CommandSplitter::default();
    let mut chars = text.chars().peekable();
    let mut quote = None;
    let mut substitution_depth = 0_usize;
    while let Some(c) = chars.next() {
        match c {
            '(' if substitution_depth > 0 || splitter.word.ends_with('$') => {
                substitution_depth += 1;
                splitter.word.push(c);
            }
            _ if substitution_depth > 0 => {
                substitution_depth -= usize::from(c == ')');
                splitter.word.push(c);
            }
            _ if quote == Some(c) => quote = None,
            '\\' if quote != Some('\'') => splitter.word.extend(chars.next_if(|&c| c != '\n')),
            _ if quote.is_some() => splitter.word.push(c),
            '"' | '\'' => quote = Some(c),
            '#' if splitter.word.is_empty() => while chars.next_if(|&c| c != '\n').is_some() {},
            '>' => {
                if splitter.word.chars().all(|c| c.is_ascii_digit()) {
                    splitter.word.clear();
                }
                splitter.end_word();
                while chars.next_if(|&c| matches!(c, '>' | '&')).is_some() {}
                splitter.drops_word = true;
            }
            ';' | '&' | '|' | '(' | ')' | '`' | '\n' => splitter.end_command(),
            _ if c.is_whitespace() || c == '<' => splitter.end_word(),
            _ => splitter.word.push(c),
        }
        if c == '\\' && quote != Some('\'') {
            chars.next_if_eq(&'\n');
        }
    }
    splitter.end_command();
    splitter.commands
}

#[derive(Default)]
struct CommandSplitter {
    commands: Vec<Vec<String>>,
    words: Vec<String>,
    word: String,
    /// The next word is where output goes.
    drops_word: bool,
}

impl CommandSplitter {
    fn end_word(&mut self) {
        let word = std::mem::take(&mut self.word);
        if !word.is_empty() && !std::mem::take(&mut self.drops_word) {
            self.words.push(word);
        }
    }

    fn end_command(&mut self) {
        self.end_word();
        if !self.words.is_empty() {
            self.commands.push(std::mem::take(&mut self.words));
        }
    }
}
