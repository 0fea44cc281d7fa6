//! The list of checks that `doctor` returns.

use claimhook_core::error::{Error, ErrorKind, Result};
use claimhook_core::policy::{Mode, Policy};
use serde::Serialize;
use smart_default::SmartDefault;

/// How one check went.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum DoctorStatus {
    /// It passed.
    Ok,
    /// The gate works, but less well than its operator may think.
    Warning,
    /// The gate does not work.
    Failed,
}

/// One thing that `doctor` looked at.
#[derive(Debug, Serialize)]
pub struct DoctorCheck {
    /// One word for what was looked at.
    pub name: &'static str,
    /// How it went.
    pub health: DoctorStatus,
    /// What was found.
    pub message: String,
    /// What to do about it.
    pub fix: Option<String>,
}

/// All that `doctor` found, in the order in which it looked.
#[derive(Debug, SmartDefault, Serialize)]
pub struct Diagnosis {
    #[default = true]
    healthy: bool,
    checks: Vec<DoctorCheck>,
    #[serde(skip)]
    first_failure: Option<ErrorKind>,
}

impl Diagnosis {
    /// The checks so far.
    pub fn checks(&self) -> &[DoctorCheck] {
        &self.checks
    }

    /// The kind of the first check's error that failed, which gives the exit code.
    pub fn first_failure(&self) -> Option<ErrorKind> {
        self.first_failure
    }

    /// Adds the check `name`, which passed with a message or failed with an error.
    pub fn record(&mut self, name: &'static str, outcome: Result<String>) -> DoctorStatus {
        let (health, message, fix) = match outcome {
            Ok(message) => (DoctorStatus::Ok, message, None),
            Err(error) => {
                self.healthy = false;
                self.first_failure.get_or_insert(error.kind());
                let fix = error.hint().map(str::to_owned);
                (DoctorStatus::Failed, error.to_string(), fix)
            }
        };
        self.checks.push(DoctorCheck {
            name,
            health,
            message,
            fix,
        });
        health
    }

    /// Adds the check `name` as failed.
    pub fn fail(&mut self, name: &'static str, error: Error) {
        self.record(name, Err(error));
    }

    /// Adds the check `name` as a warning.
    pub fn warn(&mut self, name: &'static str, message: &str, fix: &str) {
        self.checks.push(DoctorCheck {
            name,
            health: DoctorStatus::Warning,
            message: message.to_owned(),
            fix: Some(fix.to_owned()),
        });
    }

    /// Warns of those settings of `policy` that a clone can see too.
    pub fn check_rules(&mut self, policy: &Policy) {
        if policy.mode == Mode::Observe {
            self.warn(
                "mode",
                "the gate only observes, and lets everything in",
                "Set mode = \"enforce\" in the policy.",
            );
        }
    }
}
