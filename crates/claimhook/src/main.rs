//! claimhook: a git pre-receive hook that holds a coding agent's claim against its real diff.
//!
//! This crate is the command line: flags and terminal views. The operations are in the libraries.
//! This file lists the commands, and says which of them an agent may run.

mod commands;
mod process;
mod terminal;
mod times;
mod views;

use std::path::PathBuf;
use std::process::ExitCode;

use claimhook_core::error::{Error, Result};
use clap::{CommandFactory, Parser, Subcommand};

use crate::commands::{
    claim_and_check, completions_and_man, eval, hooks, night, plan, progress, queue, setup,
    sync_and_publish,
};

/// Holds a coding agent's claim against the real diff of its push.
#[derive(Parser)]
#[command(name = "claimhook", version, max_term_width = 110, after_help = EXIT_CODES)]
struct Cli {
    /// Run as if started in DIR
    #[arg(short = 'C', value_name = "DIR", global = true, display_order = 100)]
    directory: Option<PathBuf>,
    #[command(subcommand)]
    command: Command,
}

const EXIT_CODES: &str = "\
Example:
  claimhook install /srv/git/app.git

Exit codes: 0 done, 1 declined or unfinished, 2 wrong usage or configuration, 3 stopped by the environment.";

#[derive(Subcommand)]
enum Command {
    Install(setup::InstallArgs),
    Uninstall(setup::UninstallArgs),
    Doctor(setup::DoctorArgs),
    Init(setup::InitArgs),
    Sync(sync_and_publish::SyncArgs),
    Publish(sync_and_publish::PublishArgs),
    Land(setup::LandArgs),
    Claim(claim_and_check::ClaimArgs),
    Check(claim_and_check::CheckArgs),
    Review(queue::ReviewArgs),
    Serve(queue::ServeArgs),
    Plan(plan::PlanArgs),
    Run(night::RunArgs),
    Watch(night::WatchArgs),
    Stop(night::StopArgs),
    Status(progress::StatusArgs),
    Show(progress::ShowArgs),
    Report(progress::ReportArgs),
    Requeue(queue::RequeueArgs),
    Log(queue::LogArgs),
    Completions(completions_and_man::CompletionsArgs),
    #[command(hide = true)]
    Man(completions_and_man::ManArgs),
    Eval(eval::EvalArgs),
    #[command(hide = true)]
    Hook(hooks::HookArgs),
    #[command(hide = true)]
    MergeFile(hooks::MergeFileArgs),
    #[command(hide = true, name = claimhook_sandbox::SUPERVISE_SUBCOMMAND)]
    Supervise(night::SuperviseArgs),
    #[command(hide = true, name = claimhook_judge::examiner::tool::TOOL_SUBCOMMAND)]
    ExaminerTool(hooks::ExaminerToolArgs),
}

fn main() -> ExitCode {
    run().unwrap_or_else(|error| terminal::report_error(&error))
}

impl Command {
    /// Whether an agent that the runner started may run this. Any command that is not listed here,
    /// and so any new one, is the owner's.
    fn is_open_to_agents(&self) -> bool {
        match self {
            Self::Review(args) => args.only_reads(),
            // An agent's own tools, and the commands that only read.
            Self::Claim(_)
            | Self::Check(_)
            | Self::Status(_)
            | Self::Show(_)
            | Self::Report(_)
            | Self::Watch(_)
            | Self::Completions(_)
            | Self::Man(_) => true,
            // Git, an agent's program and claimhook itself start these.
            Self::Hook(_) | Self::MergeFile(_) | Self::Supervise(_) | Self::ExaminerTool(_) => true,
            _ => false,
        }
    }
}

/// Parses the command line, and runs the command that it names.
fn run() -> Result<ExitCode> {
    // Every push starts here, and has no need of a parser for all the commands.
    if std::env::args_os().skip(1).eq(["hook", "pre-receive"]) {
        return hooks::pre_receive();
    }
    let cli = Cli::parse();
    if !cli.command.is_open_to_agents() {
        process::refuse_runners_agent(cli.directory.as_deref())?;
    }
    if let Some(dir) = cli.directory {
        std::env::set_current_dir(&dir)
            .map_err(|cause| Error::usage(format!("cannot go to {}: {cause}", dir.display())))?;
    }
    match cli.command {
        Command::Install(args) => args.run(),
        Command::Uninstall(args) => args.run(),
        Command::Doctor(args) => args.run(),
        Command::Init(args) => args.run(),
        Command::Sync(args) => args.run(),
        Command::Publish(args) => args.run(),
        Command::Land(args) => args.run(),
        Command::Claim(args) => args.run(),
        Command::Check(args) => args.run(),
        Command::Review(args) => args.run(),
        Command::Serve(args) => args.run(),
        Command::Plan(args) => args.run(),
        Command::Run(args) => args.run(),
        Command::Supervise(args) => args.run(),
        Command::Watch(args) => args.run(),
        Command::Stop(args) => args.run(),
        Command::Status(args) => args.run(),
        Command::Show(args) => args.run(),
        Command::Report(args) => args.run(),
        Command::Requeue(args) => args.run(),
        Command::Log(args) => args.run(),
        Command::Completions(args) => args.run(&Cli::command()),
        Command::Man(args) => args.run(Cli::command()),
        Command::Eval(args) => args.run(),
        Command::Hook(args) => args.run(),
        Command::MergeFile(args) => args.run(),
        Command::ExaminerTool(args) => args.run(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_command_s_help_has_an_example_that_parses() {
        let mut commands = vec![Cli::command()];
        while let Some(command) = commands.pop() {
            let help = command
                .get_after_help()
                .map(ToString::to_string)
                .unwrap_or_default();
            let examples: Vec<&str> = help
                .lines()
                .filter(|line| line.starts_with("  claimhook "))
                .collect();
            assert!(
                !examples.is_empty(),
                "{} has no example",
                command.get_name()
            );
            for example in examples {
                let words = shlex::split(example).expect("an example is valid shell");
                let parsed = Cli::try_parse_from(
                    words
                        .iter()
                        .take_while(|word| !matches!(word.as_str(), ">" | "|")),
                );
                assert!(parsed.is_ok(), "{example}");
            }
            commands.extend(
                command
                    .get_subcommands()
                    .filter(|command| !command.is_hide_set())
                    .cloned(),
            );
        }
    }
}
