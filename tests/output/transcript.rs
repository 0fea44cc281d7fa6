//! Records commands and their output as text that is the same on every run and machine.

use std::fmt::Write;
use std::sync::LazyLock;

use regex::Regex;

use crate::command_output::CommandOutput;
use crate::workdir::{BINARY, Workdir};

/// What differs between runs, machines and versions of git, and what stands in its place.
const BLANKS: &[(&str, &str)] = &[
    (r"/[^\s'\x22]*/claimhook-test-\w+", "<root>"),
    (r"127\.0\.0\.1:\d{4,5}", "127.0.0.1:<port>"),
    (r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(\.\d+)?Z", "<instant>"),
    (r"\d{4}-\d\d-\d\d \d\d:\d\d:\d\d", "<local time>"),
    (r"\d+ (second|minute)s? ago +", "<ago> "),
    (r"\d+ (second|minute)s? ago", "<ago>"),
    (r"(?m)^(\w+_seconds(\{.*\})?) [\d.]+$", "$1 <seconds>"),
    (r#"("time_spent":)\{.*?\}"#, "$1<times>"),
    (r"(?m)^.*  time: agents .*\n", ""),
    (r#"("\w*seconds\w*": ?)[\d.e-]+"#, "$1<seconds>"),
    (r#"_micros":\d+"#, r#"_micros":<micros>"#),
    (r"took \d+ s, [\d.]+ s a case", "took <n> s, <n> s a case"),
    (r"(finished|stopped) after \d+ s,", "$1 after <n> s,"),
    (r#""id":"\d+-\d+""#, r#""id":"<night>""#),
    (r"\d{8}T\d{6}Z-", "<start>-"),
    (r"(not a git repository|fatal:) .*", "<git's words>"),
    (r"\b2\.\d\d\.\d+\b", "<git version>"),
    (r"\b[0-9a-f]{40}\b", "<id>"),
    (r"\b[0-9a-f]{12}\b", "<id12>"),
    (r"index [0-9a-f]+\.\.[0-9a-f]+", "index <blob>..<blob>"),
    // These lines appear only on a slow machine.
    (r"(?m)^.*judging: \d+ of \d+.*\n", ""),
    (r"(?m)^.*waiting for what the last run left running\n", ""),
];

/// The commands of one scenario, each with its exit code and output.
#[derive(Default)]
pub struct Transcript {
    text: String,
}

impl Transcript {
    /// Adds a heading that says what the next commands show.
    pub fn section(&mut self, title: &str) {
        writeln!(self.text, "# {title}\n").unwrap();
    }

    /// Runs a line of shell in `place`, and records it.
    pub fn run(&mut self, place: &Workdir, line: &str) {
        let ran = place.run("sh", &["-c", line]);
        self.record(place, line, &ran, ran.stderr());
    }

    /// Runs `git push origin` with `arguments`. Records what the server said, and none of git's
    /// own words, which change with its version.
    pub fn push(&mut self, place: &Workdir, arguments: &[&str]) {
        let ran = place.push(arguments);
        let remote: String = ran
            .remote()
            .iter()
            .map(|line| format!("remote: {line}\n"))
            .collect();
        let line = format!("git push origin {}", arguments.join(" "));
        self.record(place, &line, &ran, &remote);
    }

    /// The text for a snapshot.
    pub fn finish(self) -> String {
        self.text
    }

    fn record(&mut self, place: &Workdir, line: &str, ran: &CommandOutput, stderr: &str) {
        let directory = blank(place.path());
        let directory = directory.trim_start_matches("<root>/");
        writeln!(self.text, "{directory}$ {}", blank(line)).unwrap();
        writeln!(self.text, "exit {}", ran.code).unwrap();
        for (stream, output) in [("out", ran.out.as_str()), ("err", stderr)] {
            for line in blank(output).lines() {
                writeln!(self.text, "{}", format!("{stream}| {line}").trim_end()).unwrap();
            }
        }
        self.text.push('\n');
    }
}

fn blank(text: &str) -> String {
    static PATTERNS: LazyLock<Vec<(Regex, &str)>> = LazyLock::new(|| {
        let compile = |&(pattern, blank)| (Regex::new(pattern).unwrap(), blank);
        BLANKS.iter().map(compile).collect()
    });
    let binary = std::fs::canonicalize(BINARY).unwrap();
    let text = text
        .replace(binary.to_str().unwrap(), "<binary>")
        .replace(BINARY, "<binary>");
    PATTERNS.iter().fold(text, |text, (pattern, blank)| {
        pattern.replace_all(&text, *blank).into_owned()
    })
}
