//! Runs the project's install step, in the agent's checkout and in the copies that are verified.

use claimhook_core::error::Result;
use claimhook_core::operation::Reporter;
use claimhook_core::policy::VerifyPolicy;
use claimhook_core::text::one_line;
use claimhook_gate::verify::project::{setup_digest, with_first_recipe};
use claimhook_gate::verify::tells_of_outage;
use claimhook_git::Id;
use claimhook_sandbox::{CommandRun, find_on_path};

use super::confinement::Site;
use super::{Job, Outcome, StepResult};
use crate::outage::{OutageKind, first_lines};

/// The log that takes the output of installs in a checkout.
const LOG: &str = "base-install";

impl Job<'_> {
    /// Installs in the checkout, which holds `tree`, unless that was done for the same manifests.
    /// Returns whether the step ran, and so may have changed tracked files.
    ///
    /// A step that fails for another cause than an outage stops nothing: the item may be to mend it.
    pub(super) fn install_for_agent(&mut self, tree: Id) -> StepResult<bool> {
        let Some(settings) = self.install_step(tree)? else {
            return Ok(false);
        };
        let digest = setup_digest(self.repo(), tree, &settings)?;
        let Some(setup) = settings.setup.filter(|_| digest != self.installed_for) else {
            return Ok(false);
        };
        self.log
            .say(format!("installing packages with `{}`", one_line(&setup)));
        self.log.doing("installing packages");
        let untracked = self.checkout.other_paths(&[])?;
        let run = self.run_script(&setup, Site::Checkout, LOG)?;
        self.checkout.ignore_new_paths(&untracked)?;
        self.installed_for = digest.filter(|_| run.succeeded());
        if !run.succeeded() {
            let (ending, output) = (run.ending, run.last_lines(5, 1000));
            let fault = format!("the install step {ending}\n{output}");
            if self.policy.verify.setup.is_some() && tells_of_outage(&run) {
                return Err(Outcome::Outage(OutageKind::BlocksAttempt, fault));
            }
            self.log.warning(&first_lines(&fault));
        }
        Ok(true)
    }

    /// Installs in the clean copy of `tree`, and returns the run if the gate's own step fails.
    /// A step that was only guessed may not be needed, so the commands decide.
    pub(super) fn install_in_copy(&self, tree: Id, log: &str) -> Result<Option<CommandRun>> {
        let Some(setup) = self.install_step(tree)?.and_then(|it| it.setup) else {
            return Ok(None);
        };
        self.log
            .add_section(log, &format!("install with {}", one_line(&setup)), "");
        let run = self.run_script(&setup, Site::CleanCopy, log)?;
        Ok(Some(run).filter(|run| !run.succeeded() && self.policy.verify.setup.is_some()))
    }

    /// The gate's settings if they have an install step, or else those that `tree` suggests.
    fn install_step(&self, tree: Id) -> Result<Option<VerifyPolicy>> {
        let verify = &self.policy.verify;
        if verify.setup.is_some() {
            return Ok(Some(verify.clone()));
        }
        let environment = &self.night.process.environment;
        let search = environment.get("PATH").unwrap_or_default();
        let has_program = |name: &str| find_on_path(search, name).is_some();
        with_first_recipe(self.repo(), tree, verify, &has_program)
    }
}
