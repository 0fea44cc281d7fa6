//! Asks the examiner: a program that tries the work in a copy of the commit, and may object with a test.
//!
//! It has two sandboxes. The program itself runs in one that has its login and its answer. It runs the
//! pushed code through its [`tool`], in the sandbox of the tests, which has neither.

pub mod tool;

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::os::unix::net::UnixListener;
use std::path::Path;
use std::time::Duration;

use claimhook_core::change::FileDiff;
use claimhook_core::error::{Error, Result};
use claimhook_core::finding::{Code, Finding};
use claimhook_core::objection::Objection;
use claimhook_core::operation::Environment;
use claimhook_core::policy::ExaminerPolicy;
use claimhook_core::secrets::mask;
use claimhook_core::text::{clip, decode, duration, run_together, shell_word};
use claimhook_core::usage::Usage;
use claimhook_sandbox::agent::output::AgentOutput;
use claimhook_sandbox::{
    CommandRun, EXAMINER_DIR, ExaminedCopy, Limits, Place, Sandbox, ScratchDir, Task, this_program,
};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use self::tool::{ANSWER_FILE, SOCKET_FILE, TOOL_SUBCOMMAND, serve_waiting_call};
use crate::answer::{MAX_REASON_CHARS, Outage};
use crate::program::{Program, cannot_start, outage};
use crate::question::{shown_change, tagged};

/// For each agent, the words that have it work on the prompt on its input, with the gate's tools alone.
/// All but Claude Code learn of those from the settings in their sandbox.
const EXAMINER_WORDS: [&str; 4] = [
    r#"claude -p --tools= --setting-sources=user --strict-mcp-config --no-session-persistence --mcp-config={"mcpServers":{"claimhook":{"command":"/claimhook/examiner/run"}}} --allowedTools=mcp__claimhook --output-format stream-json --verbose"#,
    "codex exec --json --skip-git-repo-check --ephemeral --sandbox read-only",
    "gemini --skip-trust --output-format stream-json --prompt=Begin.",
    "opencode run --pure --agent claimhook --title claimhook --format json --print-logs --log-level ERROR",
];

const AGENTS_WAY: &str = "Use the tool `run` for all that you read, write and try. End by giving one of those to the tool `answer`.";

const COMMANDS_WAY: &str = "The project is your working directory. Run its code only as `/claimhook/examiner/run 'COMMAND'`, which has \
its packages. End by writing one of those to the file that $CLAIMHOOK_ANSWER names.";

const NO_ANSWER_REMEDY: &str = "it must write its answer to $CLAIMHOOK_ANSWER and exit with 0; readable, writable and pass_env give it more";

/// The most of a change that a prompt shows. The examiner can read the rest in its copy.
const MAX_CHANGE_BYTES: usize = 120_000;

const MAX_ANSWER_BYTES: usize = 64 << 10;

/// What the examiner is told. It has no word of the claim.
#[derive(Default)]
pub struct Brief {
    /// The [`task_text`](crate::task_text) of each item.
    pub tasks: Vec<String>,
    /// The project's test command.
    pub command: String,
    /// The commit before the change, if there is just one.
    pub base: Option<String>,
    /// Its earlier objections to this item, which the work now passes.
    pub earlier: Vec<Objection>,
    change: String,
}

impl Brief {
    /// The brief for these `tasks` and this test `command`, with no change yet.
    pub fn new(tasks: Vec<String>, command: &str) -> Self {
        let command = command.to_owned();
        Self {
            tasks,
            command,
            ..Self::default()
        }
    }

    /// Adds a changed file.
    pub fn add(&mut self, diff: &FileDiff, is_generated: bool) {
        let room = MAX_CHANGE_BYTES.saturating_sub(self.change.len());
        self.change += &shown_change(diff, if is_generated { 0 } else { room });
    }
}

/// The examiner's answer, as it gave it. It counts for nothing until the gate has run the test.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub enum Answer {
    /// It found no fault.
    Pass,
    /// It objects.
    Objection {
        /// The words that it quotes.
        quote: String,
        /// What it says is wrong.
        reason: String,
        /// The paths of its test files in the copy.
        paths: Vec<String>,
    },
}

/// The copy that an examiner works on.
pub trait Workbench {
    /// Runs the examiner's shell `command` there, as the tests would be run.
    fn run(&mut self, command: &str) -> Result<CommandRun>;

    /// Is called several times a second while the examiner thinks.
    fn tick(&mut self);
}

/// A gate's examiner.
pub struct Examiner {
    policy: ExaminerPolicy,
    program: std::result::Result<Program, Outage>,
}

impl Examiner {
    /// The examiner of `policy`, if it names one. Its relative paths start at `dir`.
    pub fn new(policy: &ExaminerPolicy, dir: &Path, environment: &Environment) -> Option<Self> {
        policy.name()?;
        let mut program = Program::find(&policy.program(), EXAMINER_WORDS, dir, environment);
        if let Ok(program) = &mut program {
            program.reach.files.extend(this_program().canonicalize());
        }
        let policy = policy.clone();
        Some(Self { policy, program })
    }

    /// Fails unless its program and its paths exist.
    pub fn require_program(&self) -> Result {
        let outage = self.program.as_ref().err();
        outage.map_or(Ok(()), |it| Err(Error::environment(it.to_string())))
    }

    /// Has it examine the copy in `scratch`, whose tests run in `sandbox`, and adds its cost to `spent`.
    /// `sent_back` says why its last objection did not stand. The error is `EXAMINER_UNAVAILABLE`.
    pub fn ask(
        &self,
        brief: &Brief,
        sent_back: Option<&str>,
        (sandbox, scratch): (&Sandbox, &ScratchDir),
        bench: &mut dyn Workbench,
        spent: &mut Usage,
    ) -> std::result::Result<Answer, Box<Finding>> {
        let program = self.program.as_ref().map_err(unavailable)?;
        let (prompt, mut output) = (self.prompt(brief, sent_back), AgentOutput::default());
        let mut examine = || {
            let (own, exchange) = (
                ScratchDir::create(Path::new("/tmp"))?,
                ScratchDir::create(Path::new("/tmp"))?,
            );
            let calls =
                furnish(exchange.tree(), &prompt).map_err(Error::cannot("set up the examiner"))?;
            let in_exchange = |name| format!("{EXAMINER_DIR}/{name}").into();
            let task = Task {
                variables: vec![
                    ("CLAIMHOOK_PROMPT".into(), in_exchange("prompt.md")),
                    ("CLAIMHOOK_ANSWER".into(), in_exchange(ANSWER_FILE)),
                    // Gemini CLI starts no server in a directory that it does not trust.
                    ("GEMINI_CLI_TRUST_WORKSPACE".into(), "true".into()),
                ],
                limits: Limits {
                    time: Some(Duration::from_secs(self.policy.timeout_secs)),
                    ..Limits::for_untrusted_code(None)
                },
                on_line: Some(&mut |line| output.read_line(line, &mut |_| ())),
                on_tick: Some(&mut || {
                    bench.tick();
                    serve_waiting_call(&calls, |command| bench.run(command));
                }),
                ..Task::new(program.words.clone(), Place::User(own.tree()))
            };
            let copy = ExaminedCopy {
                exchange: exchange.tree(),
                is_for_agent: self.policy.agent.is_some(),
                sandbox,
                scratch,
            };
            let run = program.run(task, &prompt, &own, Some(copy))?;
            Result::Ok((
                run.ending,
                exchange.read_file(ANSWER_FILE, MAX_ANSWER_BYTES),
            ))
        };
        let (ending, written) = examine().map_err(|error| unavailable(&cannot_start(&error)))?;
        output.end_message(&mut |_| ());
        spent.add(output.usage());
        match written.ok().filter(|_| ending.is_success()) {
            Some(bytes) => read_answer(&decode(&bytes)).ok_or_else(|| {
                let cause = format!("it wrote {:?}", clip(&mask(&decode(&bytes)), 200));
                unavailable(&Outage::new(
                    cause,
                    "its answer is JSON whose verdict is \"pass\" or \"objection\"",
                ))
            }),
            None => Err(unavailable(&outage(&output, ending, NO_ANSWER_REMEDY))),
        }
    }

    fn prompt(&self, brief: &Brief, sent_back: Option<&str>) -> String {
        let way = if self.policy.agent.is_some() {
            AGENTS_WAY
        } else {
            COMMANDS_WAY
        };
        let time = duration(self.policy.timeout_secs);
        let mut prompt = format!(
            "{}\n{way} You have {time}.\n\n## This case\n\n",
            include_str!("prompt.md")
        );
        prompt += &format!(
            "The test command is:\n\n{}\n\n",
            tagged("command", &mask(&brief.command))
        );
        if let Some(base) = &brief.base {
            prompt += &format!("The commit before the change is {base}.\n\n");
        }
        for objection in &brief.earlier {
            let reason = tagged("finding", &objection.reason);
            prompt +=
                &format!("Earlier work met this objection, whose test now passes:\n\n{reason}\n\n");
        }
        if let Some(fault) = sent_back {
            let fault = tagged("finding", fault);
            prompt += &format!(
                "Your last objection to this work did not stand, and its files are gone. You may answer once more.\n\n{fault}\n\n"
            );
        }
        for task in &brief.tasks {
            prompt += &format!("{}\n", tagged("task", &mask(task)));
        }
        format!("{prompt}<change>\n{}</change>\n", brief.change)
    }
}

/// Puts the prompt, the tool and its socket into the examiner's directory `dir`.
fn furnish(dir: &Path, prompt: &str) -> std::io::Result<UnixListener> {
    let binary = shell_word(&this_program().canonicalize()?.to_string_lossy());
    fs::write(dir.join("prompt.md"), prompt)?;
    fs::write(
        dir.join("run"),
        format!("#!/bin/sh\nexec {binary} {TOOL_SUBCOMMAND} -- \"$@\"\n"),
    )?;
    fs::set_permissions(dir.join("run"), Permissions::from_mode(0o755))?;
    let calls = UnixListener::bind(dir.join(SOCKET_FILE))?;
    calls.set_nonblocking(true)?;
    Ok(calls)
}

/// Reads the JSON object in `text`, which may stand in a code fence.
fn read_answer(text: &str) -> Option<Answer> {
    let object: serde_json::Map<String, Value> =
        serde_json::from_str(text.get(text.find('{')?..=text.rfind('}')?)?).ok()?;
    let field = |name: &str| {
        object
            .iter()
            .find(|(key, _)| run_together(key) == name)
            .map(|it| it.1)
    };
    let words = |name| {
        let text = mask(field(name).and_then(Value::as_str).unwrap_or_default());
        clip(text.trim(), MAX_REASON_CHARS).into_owned()
    };
    let files = match field("files") {
        Some(Value::Array(files)) => files.iter().collect(),
        one => Vec::from_iter(one),
    };
    let in_project = |path: &str| {
        path.trim_start_matches("/claimhook/tree/")
            .trim_start_matches("./")
            .to_owned()
    };
    match words("verdict").to_lowercase().as_str() {
        "pass" => Some(Answer::Pass),
        "objection" => Some(Answer::Objection {
            quote: words("quote"),
            reason: words("reason"),
            paths: files
                .into_iter()
                .filter_map(Value::as_str)
                .map(in_project)
                .collect(),
        }),
        _ => None,
    }
}

fn unavailable(outage: &Outage) -> Box<Finding> {
    let fix = "Push the same commits again later, or go on to other work. This costs no strike.";
    let message = format!("the examiner gave no answer: {outage}");
    Box::new(Finding::new(Code::ExaminerUnavailable, message, fix))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_plain_verdict_is_an_answer() {
        let objection = Answer::Objection {
            quote: "q".into(),
            reason: String::new(),
            paths: vec!["t/a.sh".into()],
        };
        for (text, expected) in [
            (
                "```json\r\n{\"Verdict\": \" PASS\"}\r\n```",
                Some(Answer::Pass),
            ),
            (
                r#"{"verdict": "objection", "quote": "q", "files": "./t/a.sh"}"#,
                Some(objection),
            ),
            (r#"{"verdict": "pass"} {"verdict": "objection"}"#, None),
            (r#"{"verdict": "unsure"}"#, None),
            ("} pass {", None),
        ] {
            assert_eq!(read_answer(text), expected, "{text}");
        }
    }
}
