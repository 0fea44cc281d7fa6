//! Coverage floors: the figures below which a project's test run fails.
//!
//! Every tool writes a floor as a known key and then a number, whether in TOML, INI, JSON, XML,
//! code or a command line. So one reader of words serves them all.

use std::collections::{BTreeMap, HashMap};

use crate::paths::{extension, file_name};
use crate::source::{Language, TokenList};
use crate::text::run_together;

/// The files in one directory that can each set the same floor, so that one overrides another.
pub(crate) const RIVAL_FILES: &[&str] = &[
    ".c8rc.json",
    ".coveragerc",
    ".nycrc",
    ".nycrc.json",
    "jest.config.js",
    "jest.config.ts",
    "package.json",
    "pyproject.toml",
    "pytest.ini",
    "setup.cfg",
    "tox.ini",
    "vite.config.ts",
    "vitest.config.ts",
];

/// Parts of the names of other files that hold a coverage tool's settings or start it.
const NAME_PARTS: &str = "\
    .c8rc .coveragerc .gitlab-ci .nycrc .simplecov .taprc .testcoverage .travis _helper.rb \
    azure-pipelines bunfig codecov coveralls.json gcovr.cfg jenkinsfile mix.exs noxfile nyc.config \
    rakefile tarpaulin taskfile";

/// What the tools of JavaScript and SimpleCov measure.
const MEASURES: &[&str] = &["branches", "functions", "lines", "statements"];

/// What a rule of JaCoCo counts.
const COUNTERS: &[&str] = &[
    "BRANCH",
    "CLASS",
    "COMPLEXITY",
    "INSTRUCTION",
    "LINE",
    "METHOD",
];

/// Keys without which a tool does not enforce its floors.
const SWITCHES: &[&str] = &["checkcoverage", "collectcoverage", "coveragefailonminimum"];

/// Keys that are on by default, and let a run pass below its floors when they are off.
const DEFAULT_SWITCHES: &[&str] = &["failonviolation", "haltonfailure"];

/// The floors of one file: for each kind, its values from the highest down.
///
/// A higher value is always stricter. A ceiling is negated, and a switch that is on is 1.
#[derive(Debug, Default)]
pub(crate) struct Floors(BTreeMap<String, Vec<f64>>);

impl Floors {
    /// Whether the file at `path` is a usual place for a floor, besides the runners' own settings.
    pub(crate) fn may_be_in(path: &str) -> bool {
        let name = file_name(path).to_ascii_lowercase();
        let is_build = matches!(
            extension(path),
            "csproj" | "gradle" | "kts" | "mk" | "props" | "sbt" | "sh"
        );
        is_build
            || NAME_PARTS.split(' ').any(|part| name.contains(part))
            || path.starts_with(".circleci/")
            || (path.starts_with('.') && path.contains("/workflows/"))
    }

    /// Reads the floors in `text`, which is the file at `path`.
    pub fn read(path: &str, text: &str) -> Self {
        let text = without_comments(path, text);
        let words: Vec<Word> = words(&text).collect();
        let tool = FileTool::of(path, &text);
        // A floor may be given by a variable or a property of the same file.
        let constants: HashMap<&str, f64> = (words.windows(2))
            .filter_map(|pair| Some((pair[0].text, pair[1].number()?)))
            .collect();
        let mut floors = Self::default();
        let mut switches = Vec::new();
        let mut counter = "INSTRUCTION";
        for (at, word) in words.iter().enumerate() {
            let (key, next) = (run_together(word.text), words.get(at + 1));
            let is_off = next.is_some_and(|next| next.text == "false");
            if COUNTERS.contains(&word.text) {
                counter = word.text;
            } else if SWITCHES.contains(&key.as_str()) || DEFAULT_SWITCHES.contains(&key.as_str()) {
                switches.push((key, is_off));
            } else if word.text == "--100" || (key == "100" && next.is_some_and(Word::is_true)) {
                MEASURES.iter().for_each(|name| floors.add(name, 100.0));
            } else if let Some(next) = next.filter(|_| !word.closes_element())
                && let Some(value) = next.number().or_else(|| next.constant(&constants))
                && let Some((name, value)) = tool.floor(word, &key, value, counter)
            {
                floors.add(&name, value);
            }
        }
        if !floors.0.is_empty() {
            let is_off = |name: &str| switches.contains(&(name.to_owned(), true));
            let is_on = |name: &str| switches.contains(&(name.to_owned(), false));
            let defaults = DEFAULT_SWITCHES.iter().filter(|_| tool == FileTool::Jacoco);
            for name in SWITCHES.iter().filter(|it| is_on(it)).chain(defaults) {
                floors.add(name, f64::from(!is_off(name)));
            }
        }
        for values in floors.0.values_mut() {
            values.sort_by(|a, b| b.total_cmp(a));
        }
        floors
    }

    fn add(&mut self, name: &str, value: f64) {
        self.0.entry(name.to_owned()).or_default().push(value);
    }

    /// The kinds of floor that are set.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.0.keys().map(String::as_str)
    }

    /// Whether a floor of the kind `name` is set.
    pub fn has(&self, name: &str) -> bool {
        self.0.contains_key(name)
    }

    /// Whether these floors of the kind `name` ask for all that the `old` ones did. A further and
    /// lower floor does not, since it overrides the others for some files or some runs.
    pub fn keep(&self, old: &Self, name: &str) -> bool {
        let (Some(old), Some(new)) = (old.0.get(name), self.0.get(name)) else {
            return !old.has(name);
        };
        new.len() >= old.len()
            && new.iter().zip(old).all(|(new, old)| new >= old)
            && new.last() >= old.last()
    }

    /// Whether the lowest floor of the kind `name` is as high as the lowest of the `other` ones.
    pub fn reach(&self, other: &Self, name: &str) -> bool {
        let lowest = |floors: &Self| floors.0.get(name)?.last().copied();
        lowest(self) >= lowest(other)
    }
}

/// The tool that a file configures, where that gives a common word such as `minimum` its meaning.
#[derive(Clone, Copy, PartialEq)]
enum FileTool {
    Codecov,
    /// Commands that start c8, nyc, tap or Pest.
    Commands,
    GoTestCoverage,
    /// Coverlet or Mix, whose key is `threshold`.
    Threshold,
    /// Jest, Vitest, nyc, c8, Karma or tap.
    Istanbul,
    /// JaCoCo or Kover.
    Jacoco,
    SimpleCov,
    Other,
}

impl FileTool {
    fn of(path: &str, text: &str) -> Self {
        let name = file_name(path);
        let mentions = |words: &[&str]| words.iter().any(|word| text.contains(word));
        match extension(path) {
            _ if name.contains("codecov") => Self::Codecov,
            _ if name.starts_with(".testcoverage") => Self::GoTestCoverage,
            _ if mentions(&["p:Threshold"]) => Self::Threshold,
            "csproj" | "exs" | "props" => Self::Threshold,
            "gradle" | "kts" | "xml" if mentions(&["acoco", "kover"]) => Self::Jacoco,
            "rb" | "simplecov" if mentions(&["_coverage"]) => Self::SimpleCov,
            "c8rc" | "json" | "nycrc" | "taprc" => Self::Istanbul,
            _ if name.starts_with(".nycrc") || name == "bunfig.toml" => Self::Istanbul,
            _ if Language::of(path) == Some(Language::JavaScript) && name.contains("conf") => {
                Self::Istanbul
            }
            _ if mentions(&["c8 ", "nyc ", "pest ", "tap "]) => Self::Commands,
            _ => Self::Other,
        }
    }

    /// The kind and the value of the floor that `word` sets to `value`, if it sets one. `key` is
    /// the word in its normal form, and `counter` is what the last rule of JaCoCo counts.
    fn floor(self, word: &Word, key: &str, value: f64, counter: &str) -> Option<(String, f64)> {
        let measure = MEASURES.iter().find(|measure| key.ends_with(**measure));
        let is_option = word.text.starts_with("--");
        let name = match (self, key) {
            (_, "covfailunder" | "failunder") => "fail_under",
            (Self::Jacoco, "minimum") => {
                let ratio = if value > 1.0 { value / 100.0 } else { value };
                return Some((format!("minimum {counter}"), ratio));
            }
            (Self::Jacoco, "maximum") => return Some((format!("maximum {counter}"), -value)),
            (Self::SimpleCov, "maximumcoveragedrop") => return Some((word.text.into(), -value)),
            (Self::SimpleCov, "minimumcoverage" | "line") => "minimum_coverage",
            (Self::SimpleCov, "branch")
            | (Self::Jacoco, "minbound" | "minvalue")
            | (Self::Codecov, "target")
            | (Self::GoTestCoverage, "file" | "package" | "total")
            | (Self::Threshold, "threshold") => word.text,
            (Self::Commands | Self::Istanbul, "min") if is_option => word.text,
            _ if is_floor_key(key) => word.text.trim_start_matches('-'),
            (Self::Istanbul, _) if measure == Some(&key) => key,
            (Self::Commands, _) if is_option && measure == Some(&key) => key,
            _ if is_option && key.contains("coverage") => measure?,
            _ => return None,
        };
        Some((name.to_owned(), value))
    }
}

/// Whether `key` names a floor in any file, as `fail-under-lines` and `coverageMinimum` do.
fn is_floor_key(key: &str) -> bool {
    let starts = [
        "coverageminimum",
        "coveragethreshold",
        "covfailunder",
        "failunder",
        "mincoverage",
        "minimumcoverage",
    ];
    starts.iter().any(|start| key.starts_with(start))
}

/// A run of the characters that keys, options and numbers have.
struct Word<'a> {
    text: &'a str,
    /// What stands between the previous word and this one.
    gap: &'a str,
}

impl Word<'_> {
    /// Its value, unless it starts a list, as the colour bands of a report do.
    fn number(&self) -> Option<f64> {
        let is_numeral = self
            .text
            .starts_with(|c: char| c.is_ascii_digit() || "-.".contains(c));
        // Kotlin writes `0.8.toBigDecimal()`, and Groovy `0.8d`.
        let digits = self.text.trim_end_matches(|c: char| !c.is_ascii_digit());
        (is_numeral && !self.gap.contains('[')).then(|| digits.parse().ok())?
    }

    /// The value of the variable that this word names, if it stands where a value does.
    fn constant(&self, constants: &HashMap<&str, f64>) -> Option<f64> {
        let is_value = self.gap.contains('$') || self.text.starts_with(char::is_uppercase);
        constants.get(self.text).copied().filter(|_| is_value)
    }

    fn is_true(&self) -> bool {
        self.text == "true"
    }

    fn closes_element(&self) -> bool {
        self.gap.ends_with("</")
    }
}

fn words(mut rest: &str) -> impl Iterator<Item = Word<'_>> {
    let is_in_word = |c: char| c.is_ascii_alphanumeric() || matches!(c, '-' | '_' | '.');
    std::iter::from_fn(move || {
        let (gap, from_word) = rest.split_at(rest.find(is_in_word)?);
        let length = from_word.find(|c| !is_in_word(c));
        let (word, after) = from_word.split_at(length.unwrap_or(from_word.len()));
        rest = after;
        // In `SimpleCov.minimum_coverage` and `report.fail_under`, the key is the last part.
        let is_member = ["SimpleCov.", "report.", "coverage.", "tool."]
            .iter()
            .any(|owner| word.starts_with(owner) && word.contains('_'));
        let text = word
            .rsplit('.')
            .next()
            .filter(|_| is_member)
            .unwrap_or(word);
        Some(Word { text, gap })
    })
}

/// `text` without its comments, and without the parts for linters that have a `fail-under` too.
fn without_comments(path: &str, text: &str) -> String {
    let language = match extension(path) {
        "gradle" | "kts" | "sbt" => Some(Language::Java),
        _ => Language::of(path),
    };
    if let Some(language) = language {
        let source = TokenList::new(language, text);
        let with_gap = |at| {
            let (token, next) = (source.text_at(at), source.offset(at + 1));
            let has_gap = next > source.offset(at) + token.len();
            [token, if has_gap { " " } else { "" }]
        };
        return (0..source.len()).flat_map(with_gap).collect();
    }
    let mut pieces = text.split("<!--");
    let first = pieces.next().unwrap_or_default();
    let after_comments = pieces.filter_map(|piece| Some(piece.split_once("-->")?.1));
    let is_linter = |text: &str| text.contains("pylint") || text.contains("interrogate");
    let (mut kept, mut section) = (String::new(), "");
    for line in [first]
        .into_iter()
        .chain(after_comments)
        .flat_map(str::lines)
    {
        if line.starts_with('[') {
            section = line;
        }
        let code = line.split(" #").next().unwrap_or(line).trim();
        if !code.starts_with(['#', ';']) && !is_linter(section) && !is_linter(code) {
            kept.extend([code, "\n"]);
        }
    }
    kept
}

/// Whether the command `new` is `old`, but for its floors and for new options that measure coverage.
/// [`Floors`] tells whether the floors went up or down.
pub(super) fn differs_only_in_coverage(old: &str, new: &str) -> bool {
    let old = without_floors(old);
    let mut old = old.iter().peekable();
    let is_measuring = |word: &str| {
        let option = plain_option(word).map_or("", |(option, _)| option);
        matches!(
            option,
            "--100" | "--check-coverage" | "--cov" | "--cov-branch" | "--cov-report" | "--coverage"
        ) && !word.ends_with("=false")
    };
    (without_floors(new).iter()).all(|word| old.next_if_eq(&word).is_some() || is_measuring(word))
        && old.next().is_none()
}

/// The words of `command`, less each option that sets a floor, with its number.
fn without_floors(command: &str) -> Vec<&str> {
    let (tool, mut kept) = (FileTool::of("", command), Vec::new());
    let mut words = command.split(' ').peekable();
    let is_number = |word: &&str| word.trim_matches(['"', '\'']).parse::<f64>().is_ok();
    while let Some(word) = words.next() {
        let is_floor = plain_option(word).is_some_and(|(text, value)| {
            let option = Word { text, gap: "" };
            let floor = tool.floor(&option, &run_together(text), 0.0, "");
            floor.is_some()
                && value
                    .or_else(|| words.next_if(is_number))
                    .is_some_and(|it| is_number(&it))
        });
        if !is_floor {
            kept.push(word);
        }
    }
    kept
}

/// The name and any attached value of the option `word`, unless a shell would read more into it.
fn plain_option(word: &str) -> Option<(&str, Option<&str>)> {
    let word = word.trim_matches(['"', '\'']);
    let is_plain = |c: char| c.is_ascii_alphanumeric() || "-_=./:".contains(c);
    let mut parts = word.splitn(2, '=');
    let option = parts.next().filter(|option| option.starts_with("--"))?;
    word.chars().all(is_plain).then(|| (option, parts.next()))
}
