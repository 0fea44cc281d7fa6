//! `claimhook install`, `uninstall`, `doctor`, `land` and `init`: setting up a gate and a clone, and
//! proving that they work.

use std::ffi::OsString;
use std::path::PathBuf;
use std::process::ExitCode;

use claimhook_client::doctor::doctor;
use claimhook_client::init::{InitRequest, init};
use claimhook_client::stop_hook::{STOP_HOOK_AGENTS, StopHookAgent};
use claimhook_core::error::{ErrorKind, Result};
use claimhook_core::policy::JUDGE_AGENTS;
use claimhook_gate::install::{Host, PolicyChoices, install, uninstall};
use claimhook_gate::land::{LandRequest, land};
use claimhook_gate::verify::configure::VerifyChoice;
use claimhook_git::{branch_name, short};
use clap::builder::{PossibleValuesParser, TypedValueParser};

use crate::terminal::{Terminal, print_as, success_if};
use crate::{process, views};

/// Gate a bare repository, or upgrade its gate to this binary
#[derive(clap::Args)]
#[command(after_help = "Examples:
  claimhook install /srv/git/app.git --operator alice --verify --judge claude
  claimhook install /srv/git/app.git --judge-url http://127.0.0.1:8000/v1 --judge-model NAME

Exits 1 if the verify command or the judge fails its trial.")]
pub(crate) struct InstallArgs {
    /// The bare repository that agents push to
    #[arg(default_value = ".")]
    repo: PathBuf,
    /// The software that serves the repository, for when install cannot tell
    #[arg(long, ignore_case = true, value_parser = one_of(Host::ALL, Host::name))]
    host: Option<Host>,
    /// Have the gate install the project's packages, with the network, and run its tests on each push [default: the project's own command]
    #[arg(long, value_name = "COMMAND", num_args = 0..=1, default_missing_value = "auto")]
    verify: Option<String>,
    #[command(flatten)]
    policy: PolicyArgs,
}

/// Take the gate out of a repository; its policy, ledger and queue stay
#[derive(clap::Args)]
#[command(after_help = "Example:\n  claimhook uninstall /srv/git/app.git")]
pub(crate) struct UninstallArgs {
    /// The bare repository
    #[arg(default_value = ".")]
    repo: PathBuf,
}

/// The flags that set keys of the policy.
#[derive(clap::Args)]
pub(crate) struct PolicyArgs {
    /// Have this agent judge each push and examine each ticked item, with your login
    #[arg(long, value_name = "NAME", ignore_case = true, group = "any_judge")]
    #[arg(value_parser = one_of(&JUDGE_AGENTS, |name| name))]
    judge: Option<&'static str>,
    /// An OpenAI-compatible endpoint for the judge, such as http://127.0.0.1:8000/v1
    #[arg(
        long,
        value_name = "URL",
        requires = "judge_model",
        group = "any_judge"
    )]
    #[allow(rustdoc::bare_urls, reason = "this comment is the flag's help")]
    judge_url: Option<String>,
    /// The model that the judge is to use
    #[arg(long, value_name = "NAME", requires = "any_judge")]
    judge_model: Option<String>,
    /// Have no second agent try the work on each item
    #[arg(long)]
    no_examiner: bool,
    /// A pusher to whom no rule applies (repeatable)
    #[arg(long = "operator", value_name = "NAME")]
    operators: Vec<String>,
    /// The variable in which the host names the pusher [default: that of a known host, else the Unix user]
    #[arg(long, value_name = "VARIABLE")]
    pusher_env: Option<String>,
}

impl From<PolicyArgs> for PolicyChoices {
    fn from(args: PolicyArgs) -> Self {
        Self {
            judge_agent: args.judge.map(str::to_owned),
            judge_url: args.judge_url,
            judge_model: args.judge_model,
            no_examiner: args.no_examiner,
            operators: args.operators,
            pusher_env: args.pusher_env,
        }
    }
}

impl InstallArgs {
    /// Installs the gate, and prints its settings.
    pub(crate) fn run(self) -> Result<ExitCode> {
        let (binary, environment) = (process::binary()?, process::environment());
        let (repo, choices) = (&self.repo, self.policy.into());
        let verify = self.verify.map(VerifyChoice::of).transpose()?;
        let mut installation =
            install(repo, self.host, &binary, &choices, &environment, &Terminal)?;
        let trial =
            installation.configure_tests(verify.as_ref(), &choices, &environment, &Terminal)?;
        views::setup::print_installation(&installation, &trial);
        Ok(success_if(
            trial
                .first_failure()
                .or(installation.judge_trial.first_failure())
                .is_none(),
        ))
    }
}

impl UninstallArgs {
    /// Takes the gate out, and says what stays.
    pub(crate) fn run(self) -> Result<ExitCode> {
        let repository = uninstall(&self.repo)?;
        anstream::println!(
            "There is no gate in {} now. Its policy, ledger and queue are kept.",
            repository.display()
        );
        Ok(ExitCode::SUCCESS)
    }
}

/// Reads a flag's value as the one of `choices` that has this `name`.
fn one_of<T: Copy + Send + Sync + 'static>(
    choices: &'static [T],
    name: fn(T) -> &'static str,
) -> impl TypedValueParser<Value = T> {
    PossibleValuesParser::new(choices.iter().copied().map(name)).try_map(move |given| {
        let is_meant = |&choice: &T| name(choice).eq_ignore_ascii_case(&given);
        choices.iter().copied().find(is_meant).ok_or("no such name")
    })
}

/// Prove that the gate is live, the policy valid and the judge and tests working, and clear what killed pushes left
#[derive(clap::Args)]
#[command(after_help = "Example:
  claimhook -C /srv/git/app.git doctor

Exits 0 unless a check fails.")]
pub(crate) struct DoctorArgs {
    /// Print JSON
    #[arg(long)]
    json: bool,
}

impl DoctorArgs {
    /// Runs the checks, and prints them.
    pub(crate) fn run(self) -> Result<ExitCode> {
        let diagnosis = doctor(&process::working_dir()?, &process::environment(), &Terminal)?;
        print_as(self.json, &diagnosis, views::setup::print_diagnosis);
        Ok(diagnosis
            .first_failure()
            .map_or(0, ErrorKind::exit_code)
            .into())
    }
}

/// Take a branch from a path or URL as an operator's push, as for a first import
#[derive(clap::Args)]
#[command(after_help = "Example:\n  claimhook -C /srv/git/app.git land ~/src/app main")]
pub(crate) struct LandArgs {
    /// The repository to take it from
    source: OsString,
    /// Its name, there and here
    branch: String,
    /// Also if that drops commits from the branch
    #[arg(long)]
    force: bool,
}

impl LandArgs {
    /// Lands the branch, and says where it stands.
    pub(crate) fn run(self) -> Result<ExitCode> {
        let (gate, branch) = (process::open_gate()?, branch_name(&self.branch));
        let request = LandRequest {
            source: &self.source,
            branch,
            force: self.force,
            may_be_shallow: false,
        };
        match land(&gate, &gate.operator(), &request, &Terminal)? {
            Some(update) => anstream::println!("Landed {} on {branch}.", short(update.new)),
            None => anstream::println!("Nothing to land: {branch} is up to date."),
        }
        Ok(ExitCode::SUCCESS)
    }
}

/// Tell agents the protocol in AGENTS.md, and set up merging for the claim and the checklist
#[derive(clap::Args)]
#[command(after_help = "Examples:
  claimhook init
  claimhook init --agent claude
  claimhook init --gate ../app-gate.git --judge claude
  claimhook init --gate ../app-gate.git --verify 'npm run test:unit'
  claimhook init --gate ../app-gate.git --judge-url http://127.0.0.1:8000/v1 --judge-model NAME

Run again with other flags, it changes those keys. Exits 1 if the verify command or the judge fails its trial.")]
#[command(mut_group("PolicyArgs", |group| group.requires("gate")))]
pub(crate) struct InitArgs {
    /// Also make a gate in DIR and have the current branch push to it, for a host that takes no hooks
    #[arg(long, value_name = "DIR")]
    gate: Option<PathBuf>,
    /// Have that gate run COMMAND on each push in a sandbox, and take a tick only with a test that failed before [default: the project's own command]
    #[arg(long, value_name = "COMMAND", requires = "gate")]
    verify: Option<String>,
    /// Have that gate run no tests
    #[arg(long, requires = "gate", conflicts_with = "verify")]
    no_verify: bool,
    /// Also install this agent's stop hook, so that it hears the gate's findings before it stops. Repeatable
    #[arg(long, value_name = "NAME", ignore_case = true)]
    #[arg(value_parser = one_of(&STOP_HOOK_AGENTS, |agent| agent.name))]
    agent: Vec<StopHookAgent>,
    #[command(flatten)]
    policy: PolicyArgs,
}

impl InitArgs {
    /// Sets the clone up, and says what was done.
    pub(crate) fn run(self) -> Result<ExitCode> {
        let dir = process::working_dir()?;
        let verify = match self.verify {
            Some(command) => VerifyChoice::of(command)?,
            None if self.no_verify => VerifyChoice::Nothing,
            None => VerifyChoice::WorkOut,
        };
        let request = InitRequest {
            binary: process::binary()?,
            local_gate: self.gate.map(|dir| (dir, self.policy.into())),
            agents: self.agent,
            verify,
        };
        let summary = init(&dir, &request, &process::environment(), &Terminal)?;
        views::setup::print_init(&summary);
        let of_judge =
            (summary.local_gate).and_then(|it| it.installation.judge_trial.first_failure());
        Ok(success_if(
            summary.verify_trial.first_failure().or(of_judge).is_none(),
        ))
    }
}
