//! `claimhook run`, which starts a night, and `watch` and `stop`, which follow or end it. The runner and
//! the gate start the hidden `claimhook supervise` for each command.

use std::ffi::OsString;
use std::fs::File;
use std::os::fd::AsFd;
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use claimhook_client::Upstream;
use claimhook_core::error::{Error, Result};
use claimhook_report::night::{stop, watch};
use claimhook_runner::{
    AgentCommand, AgentPreset, HealthCheck, MAX_JOBS, ProcessInfo, RunEnd, RunOutcome, RunSettings,
    read_instructions,
};
use claimhook_sandbox::{Grants, SupervisorStreams, supervise};
use clap::builder::{PossibleValue, PossibleValuesParser, TypedValueParser};
use jiff::Timestamp;

use crate::terminal::{print_as, print_json, print_line};
use crate::views::live_line::LiveLine;
use crate::{process, terminal, times, views};

const AFTER_HELP: &str = "\
Examples:
  claimhook run --agent opencode --verify 'npm test' --health http://127.0.0.1:8000/health
  claimhook run --agent claude -- --model sonnet
  claimhook run --agent claude --jobs 4 --until 06:30 --max-cost 25
  claimhook run --agent claude --item T12 --item T14
  claimhook run -- ./my-agent.sh

The agent starts in a sandbox, in a checkout of the runner's own. Its prompt is on stdin and in the file
$CLAIMHOOK_PROMPT, and the item's text is $CLAIMHOOK_ITEM. It does the work and writes the claim.

Exit codes: 0 all items, or all that --item names, are done, 1 some are not, 2 wrong usage or configuration, 3 stopped by the environment,
130 or 143 stopped by Ctrl-C or SIGTERM. A later run goes on where this one stopped.";

/// Hand the checklist to an agent, item by item, and count only what the gate accepts
#[derive(clap::Args)]
#[command(after_help = AFTER_HELP)]
pub(crate) struct RunArgs {
    /// A known agent's command line. Arguments after `--` are added to it
    #[arg(
        long,
        value_name = "NAME",
        ignore_case = true,
        value_parser = preset_parser(),
        required_unless_present = "command"
    )]
    agent: Option<AgentPreset>,
    /// Only this item, with its sub-items and its group: its text, label or line (repeatable)
    #[arg(long, value_name = "ITEM", value_parser = super::queue::fold_spaces)]
    item: Vec<String>,
    /// Run this many agents at once, each in a checkout of its own
    #[arg(long, short, value_name = "N", default_value_t = 1)]
    #[arg(value_parser = clap::value_parser!(u8).range(1..=MAX_JOBS as i64))]
    jobs: u8,
    /// A shell command that starts another agent, for an item's last attempt
    #[arg(long, value_name = "COMMAND")]
    escalate: Option<String>,
    /// Where the agent, --verify and items' checks run. With none, they can do all that you can
    #[arg(
        long,
        value_name = "KIND",
        env = "CLAIMHOOK_AGENT_SANDBOX",
        hide_env_values = true
    )]
    #[arg(ignore_case = true, default_value = "bubblewrap")]
    agent_sandbox: AgentSandbox,
    /// Let them read PATH too (repeatable)
    #[arg(long, value_name = "PATH")]
    readable: Vec<PathBuf>,
    /// Let them write PATH too (repeatable)
    #[arg(long, value_name = "PATH")]
    writable: Vec<PathBuf>,
    /// Give them the variable NAME too (repeatable)
    #[arg(long, value_name = "NAME")]
    pass_env: Vec<String>,
    /// Start no attempt from this time on: a clock time such as 06:30, or a span such as 8h
    #[arg(long, value_name = "TIME", value_parser = times::parse_ahead)]
    until: Option<Timestamp>,
    /// Start no attempt once the agents say that they have spent this many US dollars
    #[arg(long, value_name = "USD", value_parser = parse_dollars)]
    max_cost: Option<f64>,
    /// Add the project's own instructions in FILE to every prompt
    #[arg(long, value_name = "FILE")]
    prompt: Option<PathBuf>,
    /// A shell command that must pass in a fresh clone of the work before that is pushed
    #[arg(long, value_name = "COMMAND")]
    verify: Option<String>,
    /// A shell command that must pass, or a URL that must answer, before each attempt
    #[arg(long, value_name = "COMMAND|URL")]
    health: Option<String>,
    /// A shell command that gets one JSON event on stdin at each skip, stop and finish
    #[arg(long, value_name = "COMMAND")]
    notify: Option<String>,
    /// Skip an item after this many failed attempts
    #[arg(long, value_name = "N", default_value_t = 3)]
    #[arg(value_parser = clap::value_parser!(u32).range(1..))]
    strikes: u32,
    /// End an attempt, or verify, after this long; 0 for no limit
    #[arg(long, value_name = "SECS", default_value_t = 3600)]
    timeout: u64,
    /// End an attempt that prints nothing for this long; 0 for no limit
    #[arg(long, value_name = "SECS", default_value_t = 900)]
    idle_timeout: u64,
    /// Stop after waiting this long for an outage or a rate limit to pass
    #[arg(long, value_name = "SECS", default_value_t = 21_600)]
    max_wait: u64,
    /// Stop when this many items in a row are skipped; 0 for no limit
    #[arg(long, value_name = "N", default_value_t = 5)]
    max_skips: u32,
    /// Stop after this many attempts; 0 for no limit
    #[arg(long, value_name = "N", default_value_t = 500)]
    max_attempts: u32,
    /// Print the status at the end as JSON
    #[arg(long)]
    json: bool,
    /// Any other agent
    #[arg(last = true)]
    command: Vec<OsString>,
}

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
enum AgentSandbox {
    Bubblewrap,
    None,
}

/// Runs a command for the runner or the gate, and ends all that it started.
#[derive(clap::Args)]
pub(crate) struct SuperviseArgs {
    input: PathBuf,
    program: OsString,
    #[arg(trailing_var_arg = true, allow_hyphen_values = true)]
    arguments: Vec<OsString>,
}

impl RunArgs {
    /// Works through the checklist, and prints the status at the end.
    pub(crate) fn run(self) -> Result<ExitCode> {
        let process = ProcessInfo {
            environment: process::environment(),
            working_dir: process::working_dir()?,
            binary: process::binary()?,
        };
        let repo = process::open_clone()?;
        let settings = self.settings(&process)?;
        let clone = Upstream::of(repo)?;
        let outcome = claimhook_runner::run(clone, &settings, &process, &LiveLine::for_night())?;
        Ok(self.show(outcome))
    }

    fn settings(&self, process: &ProcessInfo) -> Result<RunSettings> {
        let dir = &process.working_dir;
        let agent = AgentCommand::new(self.agent, self.command.clone(), dir, &process.environment)?;
        let time_limit = |seconds| (seconds > 0).then(|| Duration::from_secs(seconds));
        let count_limit = |count| (count > 0).then_some(count);
        let script = |given: &Option<String>| given.clone().filter(|it| !it.trim().is_empty());
        let instructions = self
            .prompt
            .as_ref()
            .map(|path| read_instructions(path, dir));
        let grants = Grants::new(&self.readable, &self.writable, &self.pass_env, dir)?;
        Ok(RunSettings {
            agent,
            sandbox: (self.agent_sandbox == AgentSandbox::Bubblewrap).then_some(grants),
            escalate: script(&self.escalate),
            items: self.item.clone(),
            jobs: self.jobs.into(),
            instructions: instructions.transpose()?,
            verify: script(&self.verify),
            health: self.health.as_deref().map(HealthCheck::parse).transpose()?,
            notify: self.notify.clone(),
            strikes: self.strikes as usize,
            timeout: time_limit(self.timeout),
            idle_timeout: time_limit(self.idle_timeout),
            max_wait: Duration::from_secs(self.max_wait),
            max_skips: count_limit(self.max_skips),
            max_attempts: count_limit(self.max_attempts),
            max_cost: self.max_cost,
            until: self.until,
        })
    }

    /// Prints the status and any error, and returns the exit code.
    fn show(&self, outcome: RunOutcome) -> ExitCode {
        let error = match &outcome.end {
            RunEnd::Failed(error) => Some(error),
            _ => None,
        };
        match outcome.status {
            Some(status) if self.json => terminal::print_json(&status),
            Some(mut status) => {
                if error.is_some() {
                    // The error follows, and its own fix is the next step.
                    status.next.clear();
                    if let Some(night) = &mut status.run {
                        (night.reason, night.fix) = (None, None);
                    }
                }
                anstream::println!("{}", views::status::text(&status).trim_end());
            }
            None => {}
        }
        error.map_or(
            ExitCode::from(outcome.end.exit_code()),
            terminal::report_error,
        )
    }
}

impl SuperviseArgs {
    /// Supervises the command, and exits with its exit code.
    pub(crate) fn run(self) -> Result<ExitCode> {
        let streams = SupervisorStreams {
            control: duplicate(std::io::stdin())?,
            output: duplicate(std::io::stderr())?,
        };
        supervise(&self.program, &self.arguments, &self.input, streams).map(ExitCode::from)
    }
}

fn parse_dollars(text: &str) -> std::result::Result<f64, &'static str> {
    let amount = text.trim().trim_start_matches('$').parse::<f64>().ok();
    amount
        .filter(|amount| amount.is_finite() && *amount > 0.0)
        .ok_or("write an amount above 0, such as 25 or 2.50; for no limit, leave the option out")
}

fn preset_parser() -> impl TypedValueParser<Value = AgentPreset> {
    let names = AgentPreset::ALL
        .iter()
        .map(|preset| PossibleValue::new(preset.name()).aliases(preset.aliases().iter().copied()));
    PossibleValuesParser::new(names)
        .try_map(|name| AgentPreset::named(&name).ok_or("no such agent"))
}

fn duplicate(stream: impl AsFd) -> Result<File> {
    let copy = stream.as_fd().try_clone_to_owned();
    copy.map(File::from)
        .map_err(Error::cannot("use the runner's streams"))
}

/// Follow the night that runs in this clone, with what its agents say and do
#[derive(clap::Args)]
#[command(after_help = "Example:\n  claimhook watch --quiet\n\n\
                        It ends when the night does. Ctrl-C ends only the watching.")]
pub(crate) struct WatchArgs {
    /// Show only the runner's own lines
    #[arg(long, short)]
    quiet: bool,
    /// Print each line as JSON, and last the night itself
    #[arg(long)]
    json: bool,
}

/// End the night that runs in this clone, once the attempts under way are over
#[derive(clap::Args)]
#[command(after_help = "Example:\n  claimhook stop --wait\n\n\
                        Finished work still lands. To end the agents at once, send the runner Ctrl-C or SIGTERM.")]
pub(crate) struct StopArgs {
    /// Return only when the night has ended
    #[arg(long)]
    wait: bool,
}

impl WatchArgs {
    /// Prints the night's lines as they come, and then how it ended.
    pub(crate) fn run(self) -> Result<ExitCode> {
        let night = watch(&process::open_clone()?, |line| match line {
            _ if self.quiet && line.from_agent => {}
            _ if self.json => print_json(line),
            _ => print_line(views::night::feed_line(line)),
        })?;
        print_as(self.json, &night, views::night::print_summary);
        Ok(ExitCode::SUCCESS)
    }
}

impl StopArgs {
    /// Asks the night to stop, and says what it still waits for.
    pub(crate) fn run(self) -> Result<ExitCode> {
        let clone = process::open_clone()?;
        let Some(night) = stop(&clone)? else {
            print_line("No night is running in this clone.");
            return Ok(ExitCode::SUCCESS);
        };
        print_line("The night starts no more attempts, and ends once those under way are over.");
        views::night::jobs(&night).iter().for_each(print_line);
        if self.wait {
            views::night::print_summary(&watch(&clone, |_| ())?);
        }
        Ok(ExitCode::SUCCESS)
    }
}
