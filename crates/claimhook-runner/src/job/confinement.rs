//! Runs the agent, and every command on what it wrote, in the sandbox or else behind the push guard.

use std::path::{Path, PathBuf};

use claimhook_core::error::{Error, Result};
use claimhook_core::operation::Reporter;
use claimhook_core::text::one_line;
use claimhook_sandbox::agent::reach::{Reach, is_script};
use claimhook_sandbox::{
    CommandRun, Grants, Limits, OpenWorkplace, Place, Task, Workplace, with_package_programs,
};

use super::Job;
use crate::night::run_dir::make_dir;

/// Where a command on the agent's work runs.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Site {
    /// In the agent's checkout, with the agent's package caches.
    Checkout,
    /// In the clean copy, with caches that the agent cannot change.
    CleanCopy,
}

/// A finished run, and the flags that would give it what it says that it lacked.
type ConfinedRun = (CommandRun, Vec<String>);

impl Job<'_> {
    /// Fails if the sandbox is wanted and cannot start, and warns of grants that it will not make.
    pub(crate) fn require_sandbox(&self) -> Result {
        let Some(grants) = &self.night.settings.sandbox else {
            return Ok(());
        };
        let closed = &self.checkout.closed_paths;
        for path in grants.readable.iter().chain(&grants.writable) {
            let real = path.canonicalize().unwrap_or_default();
            if closed.iter().any(|it| real.starts_with(it)) {
                let path = path.display();
                self.log.warning(&format!("{path} stays out of the agent's reach: it is the gate's, your clone's or the runner's"));
            }
        }
        let open = self.open_workplace(grants, Site::Checkout, &Reach::default())?;
        let task = Task::shell("true", Place::Checkout(self.checkout.dir()));
        let run = self.run_in(&open, task)?;
        if run.succeeded() {
            return Ok(());
        }
        let cause = format!("the agent's sandbox cannot start: {}", run.output.trim());
        Err(Error::environment(cause).with_hint(format!(
            "{} Or, on a machine that holds nothing of value, let the agent do all that you can: \
             --agent-sandbox none.",
            open.sandbox.cure(&run.output)
        )))
    }

    /// Runs the agent's `task` in its checkout. The task's own place is not used.
    pub(super) fn run_as_agent(&self, mut task: Task<'_>, reach: &Reach) -> Result<ConfinedRun> {
        let is_sandboxed = self.night.settings.sandbox.is_some();
        (task.variables).extend(self.checkout.prepare_for_agent(is_sandboxed)?);
        self.run_at(Site::Checkout, task, reach)
    }

    /// Runs a shell `script` at `site`, with its output in the log named `log`. It gets no agent's login.
    pub(super) fn run_script(&self, script: &str, site: Site, log: &str) -> Result<CommandRun> {
        let (settings, process, dir) = (self.night.settings, self.night.process, self.dir_of(site));
        let mut variables = Vec::new();
        if settings.sandbox.is_none() {
            variables = self.checkout.push_guard.activate()?;
        } else if site == Site::Checkout {
            self.checkout.withhold_settings()?;
        }
        if let Some(search) = process.environment.get_os("PATH")
            && self.policy.verify.setup.is_some()
        {
            // An item's check finds the installed programs as it does at the gate.
            variables.push(("PATH".to_owned(), with_package_programs(search, &dir)));
        }
        let task = Task {
            variables,
            log: Some(self.log.open_file(log)?),
            limits: Limits {
                time: settings.timeout,
                ..Limits::default()
            },
            ..Task::shell(script, Place::Checkout(&dir))
        };
        // A script may be an item's check, which an agent can have written.
        let is_users = settings.verify.as_deref() == Some(script);
        let may_read = |file: &Path| is_users && is_script(file);
        let mut reach = Reach::of_script(script, may_read, &process.environment);
        reach.agents.clear();
        let (run, lacked) = self.run_at(site, task, &reach)?;
        if !run.succeeded() {
            self.name_lacking_flags(&lacked);
        }
        Ok(run)
    }

    /// Says which `flags` a command that has failed may have needed, if any.
    pub(super) fn name_lacking_flags(&self, flags: &[String]) {
        if !flags.is_empty() {
            let flags = one_line(&flags.join(" "));
            self.log.say(format!("the sandbox hides what that asked for. If it should have it, run again with {flags}"));
        }
    }

    /// Runs `task` at `site`, in the sandbox unless the user has switched that off.
    fn run_at(&self, site: Site, task: Task<'_>, reach: &Reach) -> Result<ConfinedRun> {
        let Some(grants) = &self.night.settings.sandbox else {
            return Ok((self.dir.supervisor().run(task)?, Vec::new()));
        };
        let open = self.open_workplace(grants, site, reach)?;
        let run = self.run_in(&open, task)?;
        let lacked = open.flags_for(&run.output, &self.night.process.environment);
        Ok((run, lacked))
    }

    fn run_in(&self, open: &OpenWorkplace, task: Task<'_>) -> Result<CommandRun> {
        let task = task.at(Place::Sandboxed(&open.sandbox, &open.scratch));
        let run = self.dir.supervisor().run(task);
        for path in open.close()? {
            let path = path.display();
            self.log.warning(&format!(
                "the agent may not change its own settings; what it wrote is now {path}"
            ));
        }
        run
    }

    fn dir_of(&self, site: Site) -> PathBuf {
        match site {
            Site::Checkout => self.checkout.dir().to_owned(),
            Site::CleanCopy => self.checkout.layout.clean_copy_dir(),
        }
    }

    /// The sandbox for a command at `site`. It has the logins of the agents in `reach`.
    fn open_workplace(&self, grants: &Grants, site: Site, reach: &Reach) -> Result<OpenWorkplace> {
        let (checkout, process) = (&self.checkout, self.night.process);
        let git_dir = &checkout.layout.git_dir;
        let mut writable = vec![self.dir_of(site)];
        let mut readable = checkout.users_ignore_files.clone();
        let home = match site {
            Site::Checkout => {
                writable.push(git_dir.clone());
                "home"
            }
            Site::CleanCopy => {
                readable.push(git_dir.join("objects"));
                "verify-home"
            }
        };
        let own_home = checkout.dir().with_added_extension(home);
        make_dir(&own_home)?;
        // One file of the user's clone may be shown, since an agent's script is often there.
        let closed = &checkout.closed_repositories;
        let is_open = |real: PathBuf| !closed.iter().any(|it| real.starts_with(it));
        for file in &reach.files {
            if file.canonicalize().is_ok_and(is_open) && !file.starts_with(&writable[0]) {
                readable.push(file.clone());
            }
        }
        readable.extend([PathBuf::from(&process.binary), self.dir.path(PROMPT_FILE)]);
        let programs = reach.programs.iter().chain([&process.binary]);
        let workplace = Workplace {
            environment: &process.environment,
            hidden: &checkout.closed_paths,
            own_home: &own_home,
            git_settings: &checkout.sandbox_settings,
            programs: programs.map(String::as_str).collect(),
            grants,
            writable,
            readable,
            agents: &reach.agents,
            only_logins: false,
            examined: None,
        };
        workplace.open()
    }
}

/// The file in a job's directory that holds the prompt of its last attempt.
pub(super) const PROMPT_FILE: &str = "prompt.md";
