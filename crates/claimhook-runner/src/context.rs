//! What every part of one job may use.

use claimhook_client::Upstream;
use claimhook_core::error::Result;

use crate::events::{Activity, RunObserver};
use crate::gate_client::GateClient;
use crate::leases::GateLink;
use crate::limits::NightLimits;
use crate::recorder::NightRecorder;
use crate::run_dir::RunDir;
use crate::settings::{ProcessInfo, RunSettings};
use crate::supervision::JobRunner;

/// The surroundings of one job of a run.
#[derive(Clone, Copy)]
pub(crate) struct RunContext<'a> {
    /// The user's choices.
    pub settings: &'a RunSettings,
    /// The facts of the calling process.
    pub process: &'a ProcessInfo,
    /// The job's view of the run's directory, which is locked.
    pub run_dir: &'a RunDir,
    /// Who is told what happens.
    pub observer: &'a dyn RunObserver,
    /// Writes down the night and its attempts.
    pub recorder: &'a NightRecorder,
    /// Says whether the night may go on.
    pub limits: &'a NightLimits<'a>,
}

impl<'a> RunContext<'a> {
    /// The job's index, from 0.
    pub fn job(self) -> usize {
        self.run_dir.job()
    }

    /// Runs commands under supervisors that belong to this job.
    pub fn commands(self) -> JobRunner<'a> {
        self.run_dir.job_runner(&self.process.supervisor)
    }

    /// The way by which this job reaches the gate from `upstream`.
    pub fn gate_link(self, upstream: &'a Upstream) -> GateLink<'a> {
        let client = GateClient::new(self.run_dir);
        GateLink { client, upstream }
    }

    /// Runs the user's health check, if there is one, and returns what is wrong if it fails.
    pub fn health_fault(self) -> Result<Option<String>> {
        let Some(health) = &self.settings.health else {
            return Ok(None);
        };
        self.observer.activity(Activity::CheckingHealth);
        let process = self.process;
        health.fault(self.commands(), &process.working_dir, &process.environment)
    }
}
