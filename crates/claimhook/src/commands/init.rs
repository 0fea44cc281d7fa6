//! `claimhook init`: prepares a clone for agents.

use std::path::PathBuf;
use std::process::ExitCode;

use claimhook_client::init::{InitRequest, LocalGateRequest, init};
use claimhook_client::stop_hook::StopHookAgent;
use claimhook_core::error::Result;
use claimhook_gate::install::{PolicyChoices, VerifyChoice};

use super::install::PolicyArgs;
use crate::terminal::Terminal;
use crate::{process, views};

/// Tell agents the protocol in AGENTS.md, and set up merging for the claim and the checklist
#[derive(clap::Args)]
#[command(after_help = "Examples:
  claimhook init
  claimhook init --agent claude
  claimhook init --gate ../app-gate.git --verify 'npm test'
  claimhook init --gate ../app-gate.git --judge-url http://127.0.0.1:8000/v1 --judge-model NAME")]
#[command(mut_group("PolicyArgs", |group| group.requires("gate")))]
pub struct InitArgs {
    /// Also make a gate in DIR and have the current branch push to it, for a host that takes no hooks
    #[arg(long, value_name = "DIR")]
    gate: Option<PathBuf>,
    /// Have that gate run COMMAND on each push in a sandbox, and take a tick only with a test that failed before
    #[arg(long, value_name = "COMMAND", requires = "gate")]
    verify: Option<String>,
    /// Also install this agent's stop hook, so that it hears the gate's findings before it stops. Repeatable
    #[arg(long, value_name = "NAME", ignore_case = true)]
    agent: Vec<AgentArg>,
    #[command(flatten)]
    policy: PolicyArgs,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum AgentArg {
    Claude,
    Codex,
    Gemini,
}

impl From<AgentArg> for StopHookAgent {
    fn from(agent: AgentArg) -> Self {
        match agent {
            AgentArg::Claude => Self::Claude,
            AgentArg::Codex => Self::Codex,
            AgentArg::Gemini => Self::Gemini,
        }
    }
}

impl InitArgs {
    /// Sets the clone up, and says what was done.
    pub fn run(self) -> Result<ExitCode> {
        let dir = process::working_dir()?;
        let mut choices = PolicyChoices::from(self.policy);
        choices.verify = self.verify.map(VerifyChoice::new).transpose()?;
        let request = InitRequest {
            binary: process::binary()?,
            local_gate: self.gate.map(|dir| LocalGateRequest { dir, choices }),
            agents: self.agent.into_iter().map(StopHookAgent::from).collect(),
        };
        views::setup::print_init(&init(&dir, &request, &process::environment(), &Terminal)?);
        Ok(ExitCode::SUCCESS)
    }
}
