//! Gets one prompt answered by a program: a coding agent with its user's login, or any command.
//!
//! Each question gets a sandbox of its own, with an empty directory and an empty home.

use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};
use std::time::Instant;

use claimhook_core::error::{Error, Result};
use claimhook_core::operation::Environment;
use claimhook_core::policy::JudgePolicy;
use claimhook_core::secrets::mask;
use claimhook_core::text::{clip, decode};
use claimhook_sandbox::agent::faults::{CANNOT_USE_MODEL, FaultKind, TIMED_OUT};
use claimhook_sandbox::agent::output::AgentOutput;
use claimhook_sandbox::agent::reach::{Reach, without_dots};
use claimhook_sandbox::{
    CommandRun, Ending, ExaminedCopy, Grants, Limits, Place, ScratchDir, Supervisor, Task,
    Workplace, find_on_path, this_program,
};

use crate::answer::{Cost, MAX_REASON_CHARS, ModelAnswer, Outage, PromptOutcome, Reply};
use crate::question::Prompt;

/// The most that is read of what the program prints.
const MAX_OUTPUT_BYTES: usize = 4 << 20;

/// Keeps the program's answer apart from its standard error, which may quote the question.
const KEEP_STDOUT: &str = r#"exec "$@" >.answer"#;

const NO_VERDICT_REMEDY: &str = "it must print {\"verdict\", \"reason\"} and exit with 0; readable, writable and pass_env give it more";

/// For each agent, the words that have it answer a question on its input. Its sandbox gives it settings
/// with no tools.
pub(crate) const JUDGE_WORDS: [&str; 4] = [
    "claude -p --safe-mode --tools= --strict-mcp-config --no-session-persistence \
     --system-prompt=Answer. --output-format stream-json --verbose",
    "codex exec --json --skip-git-repo-check --ephemeral --sandbox read-only",
    "gemini --skip-trust --output-format stream-json --prompt=Answer.",
    "opencode run --pure --agent claimhook --title claimhook --format json --print-logs --log-level ERROR",
];

const AGENT_VARIABLES: [(&str, &str); 3] = [
    // Even with no tools, Claude Code would read each file that the diff names after an at sign.
    ("CLAUDE_CODE_DISABLE_ATTACHMENTS", "1"),
    // An outage is waited out by whoever pushed.
    ("CLAUDE_CODE_MAX_RETRIES", "2"),
    ("OPENCODE_DISABLE_AUTOUPDATE", "1"),
];

/// A program that answers questions, shared by the threads that ask it.
pub(crate) struct Program {
    pub words: Vec<OsString>,
    pub reach: Reach,
    grants: Grants,
    /// The policy's directory, which stays out of its reach but for what is named.
    hidden: Vec<PathBuf>,
    environment: Environment,
}

impl Program {
    /// Finds the program of `policy`, whose paths start at `dir`. It starts nothing. A known agent gets
    /// those of `agents_words` that start with its name.
    pub fn find(
        policy: &JudgePolicy,
        agents_words: [&str; 4],
        dir: &Path,
        environment: &Environment,
    ) -> std::result::Result<Self, Outage> {
        let dir = dir.canonicalize().unwrap_or_else(|_| dir.to_owned());
        let home = Path::new(environment.get_os("HOME").unwrap_or_default());
        let located = |path: &Path| match path.strip_prefix("~") {
            Ok(rest) => home.join(rest),
            Err(_) => dir.join(path),
        };
        let is_agents = |words: &&&str| words.split(' ').next() == policy.agent.as_deref();
        let words: Vec<OsString> = match agents_words.iter().find(is_agents) {
            Some(words) => {
                let model = (policy.model.as_ref()).map(|name| format!("--model={name}").into());
                words.split(' ').map(OsString::from).chain(model).collect()
            }
            None => Vec::from_iter(policy.command.iter().map(|word| {
                let file = Some(located(word.as_ref())).filter(|it| it.is_file());
                file.map_or(word.into(), |file| without_dots(&file).into())
            })),
        };
        let program = words[0].to_string_lossy();
        if find_on_path(environment.get("PATH").unwrap_or_default(), &program).is_none() {
            return Err(Outage::new(
                format!("{program} is not an executable file, here or on PATH"),
                "install it, and run `init` or `install` again with it on PATH",
            ));
        }
        let [readable, writable] = [&policy.readable, &policy.writable]
            .map(|paths| Vec::from_iter(paths.iter().map(|path| located(path))));
        let remedy = "mend its readable or writable in the policy";
        let grants = Grants::new(&readable, &writable, &policy.pass_env, &dir)
            .map_err(|error| Outage::new(error.to_string(), remedy))?;
        Ok(Self {
            reach: Reach::of_words(&words, environment),
            hidden: Vec::from_iter(dir.join("objects").is_dir().then(|| dir.clone())),
            environment: environment.clone(),
            words,
            grants,
        })
    }

    /// Has the program answer `prompt` before `deadline`. The reply's cost has no time yet.
    ///
    /// A failure with no known cause is tried once more: several first starts of opencode can collide,
    /// and a model may bury its verdict in prose.
    pub fn ask(&self, prompt: &Prompt, deadline: Instant) -> Reply {
        let first = self.ask_once(prompt, deadline);
        if !matches!(&first.outcome, PromptOutcome::Outage(it) if it.remedy == NO_VERDICT_REMEDY) {
            return first;
        }
        let mut second = self.ask_once(prompt, deadline);
        second.cost += first.cost;
        second
    }

    fn ask_once(&self, prompt: &Prompt, deadline: Instant) -> Reply {
        let question = prompt.texts().join("\n\n") + "\n";
        let (run, printed) = match self.run_for_output(&question, deadline) {
            Ok(finished) => finished,
            Err(error) => return PromptOutcome::Outage(cannot_start(&error)).into(),
        };
        let mut output = AgentOutput::default();
        let mut read = |text: &str| {
            text.lines()
                .for_each(|line| _ = output.read_line(line, &mut |_| ()));
            output.end_message(&mut |_| ());
            if output.has_events {
                output.last_words()
            } else {
                text.to_owned()
            }
        };
        let answer = ModelAnswer::parse(&read(&printed)).filter(|_| run.succeeded());
        read(&run.output);
        let outcome = match answer {
            Some(answer) => PromptOutcome::Answered(ModelAnswer {
                reason: clip(&mask(&answer.reason), MAX_REASON_CHARS).into_owned(),
                ..answer
            }),
            None if output.has_overreached() => PromptOutcome::Overflow,
            None => PromptOutcome::Outage(outage(&output, run.ending, NO_VERDICT_REMEDY)),
        };
        let usage = output.usage();
        let tokens = usage.tokens.unwrap_or_default();
        let cost = Cost {
            seconds: 0.0,
            requests: 1,
            prompt_tokens: tokens.input.saturating_add(tokens.cached),
            reply_tokens: tokens.output,
            usd: usage.cost_usd,
        };
        Reply::new(outcome, cost)
    }

    /// Runs the program on `question`, and returns the run with its standard output.
    fn run_for_output(&self, question: &str, deadline: Instant) -> Result<(CommandRun, String)> {
        let scratch = ScratchDir::create(Path::new("/tmp"))?;
        let wrapper = ["sh", "-c", KEEP_STDOUT, "sh"].map(OsString::from);
        let task = Task {
            // This leaves Codex no machine to run commands or edit files on.
            variables: vec![("CODEX_EXEC_SERVER_URL".into(), "none".into())],
            limits: Limits {
                time: Some(deadline.saturating_duration_since(Instant::now())),
                ..Limits::default()
            },
            ..Task::new(
                [&wrapper[..], &self.words].concat(),
                Place::User(scratch.tree()),
            )
        };
        let run = self.run(task, question, &scratch, None)?;
        let printed = (scratch.read_file(".answer", MAX_OUTPUT_BYTES))
            .map_err(Error::cannot("read the answer"))?;
        Ok((run, mask(&decode(&printed)).into_owned()))
    }

    /// Runs `task` in the program's sandbox, which is made in `scratch`, with `question` as its input.
    pub fn run(
        &self,
        task: Task<'_>,
        question: &str,
        scratch: &ScratchDir,
        examined: Option<ExaminedCopy<'_>>,
    ) -> Result<CommandRun> {
        let mut question = question.to_owned();
        if self.reach.agents.iter().any(|it| it.program == "gemini") {
            // It takes what follows a bare at sign for a file to read.
            question =
                question.replace('@', "\\@") + "Each \\@ above stands for a plain at sign.\n";
        }
        let (home, input) = (scratch.home(), scratch.tree().with_file_name("question"));
        (fs::create_dir(&home).and_then(|()| fs::write(&input, question)))
            .map_err(Error::cannot("write the question"))?;
        let workplace = Workplace {
            environment: &self.environment,
            grants: &self.grants,
            hidden: &self.hidden,
            own_home: &home,
            git_settings: "",
            writable: vec![scratch.tree().to_owned()],
            readable: self.reach.files.clone(),
            programs: self.reach.programs.iter().map(String::as_str).collect(),
            agents: &self.reach.agents,
            only_logins: true,
            examined,
        };
        let open = workplace.open()?;
        let mut task = task.at(Place::Sandboxed(&open.sandbox, &open.scratch));
        (task.variables).extend(AGENT_VARIABLES.map(|(name, value)| (name.into(), value.into())));
        task.input = Some(&input);
        let supervisor = Supervisor {
            program: &this_program(),
            tag: &home.to_string_lossy(),
            lock: None,
        };
        let run = supervisor.run(task)?;
        open.close()?;
        if run.ending == Ending::NotStarted {
            let cause = format!("its sandbox cannot start: {}", run.output.trim());
            return Err(Error::environment(cause).with_hint(open.sandbox.cure(&run.output)));
        }
        Ok(run)
    }
}

/// The outage of a program that `error` kept from running.
pub(crate) fn cannot_start(error: &Error) -> Outage {
    let cause = format!("{error}. {}", error.hint().unwrap_or_default());
    Outage::new(cause.trim_end(), "`claimhook -C GATE doctor` tries it")
}

/// Why a program that came to this `ending` gave no verdict, by the signs that tell an agent's outage.
/// `remedy` is for a failure with no known cause.
pub(crate) fn outage(output: &AgentOutput, ending: Ending, remedy: &'static str) -> Outage {
    match output.fault(ending, |_, _| false) {
        Some(fault) if fault.kind == FaultKind::Setup => Outage::new(
            match fault.is_certain {
                true => format!("it {CANNOT_USE_MODEL}: {}", fault.text),
                false => format!("it may not be able to use its model: {}", fault.text),
            },
            "log it in again, or mend its key or the name of its model",
        ),
        Some(fault) => Outage::new(
            format!("it met a rate limit or an outage: {}", fault.text),
            "wait, or lower parallel",
        ),
        None if ending.is_timeout() => {
            Outage::new(TIMED_OUT, "raise timeout_secs, or use a faster model")
        }
        None => Outage::new(
            format!(
                "it {ending}, with no verdict: {:?}",
                clip(&output.last_words(), 400)
            ),
            remedy,
        ),
    }
}
