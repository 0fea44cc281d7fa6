//! Runs the agent, and every command on what it wrote, in the sandbox or else behind the push guard.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use claimhook_core::error::{Error, Result};
use claimhook_core::operation::Reporter;
use claimhook_core::text::one_line;
use claimhook_sandbox::agent::reach::{Reach, is_script};
use claimhook_sandbox::{
    AgentFiles, CommandRun, Limits, OpenWorkplace, Place, Task, Workplace, with_package_programs,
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
pub(super) struct ConfinedRun {
    pub run: CommandRun,
    pub lacked: Vec<String>,
}

impl Job<'_> {
    /// Fails if the sandbox is wanted and cannot start, and warns of grants that it will not make.
    pub(crate) fn require_sandbox(&self) -> Result {
        let Some(grants) = &self.night.settings.sandbox else {
            return Ok(());
        };
        for path in grants.readable.iter().chain(&grants.writable) {
            let real = path.canonicalize().unwrap_or_default();
            if self
                .checkout
                .closed_paths
                .iter()
                .any(|it| real.starts_with(it))
            {
                let path = path.display();
                self.log.warning(&format!("{path} stays out of the agent's reach: it is the gate's, your clone's or the runner's"));
            }
        }
        let Some(open) = self.open_workplace(Site::Checkout, &Reach::default(), &[])? else {
            return Ok(());
        };
        let run = self.run_in(
            &open,
            Task::shell("true", Place::Checkout(self.checkout.dir())),
        )?;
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
    pub(super) fn run_as_agent(&self, task: Task<'_>, reach: &Reach) -> Result<ConfinedRun> {
        let guard = self
            .checkout
            .prepare_for_agent(self.night.settings.sandbox.is_some())?;
        self.run_at(Site::Checkout, task, reach, &reach.agents, guard)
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
            log: Some(self.log.open_file(log)?),
            limits: Limits {
                time: settings.timeout,
                ..Limits::default()
            },
            ..Task::shell(script, Place::Checkout(&dir))
        };
        // A script may be an item's check, which an agent can have written.
        let is_users = settings.verify.as_deref() == Some(script);
        let reach = Reach::of_script(
            script,
            |file| is_users && is_script(file),
            &process.environment,
        );
        let finished = self.run_at(site, task, &reach, &[], variables)?;
        if !finished.run.succeeded() {
            self.name_lacking_flags(&finished.lacked);
        }
        Ok(finished.run)
    }

    /// Says which `flags` a command that has failed may have needed, if any.
    pub(super) fn name_lacking_flags(&self, flags: &[String]) {
        if !flags.is_empty() {
            let flags = one_line(&flags.join(" "));
            self.log.say(format!("the sandbox hides what that asked for. If it should have it, run again with {flags}"));
        }
    }

    fn run_at(
        &self,
        site: Site,
        mut task: Task<'_>,
        reach: &Reach,
        agents: &[&'static AgentFiles],
        variables: Vec<(String, OsString)>,
    ) -> Result<ConfinedRun> {
        task.variables.extend(variables);
        let Some(open) = self.open_workplace(site, reach, agents)? else {
            let run = self.dir.supervisor().run(task)?;
            return Ok(ConfinedRun {
                run,
                lacked: Vec::new(),
            });
        };
        let run = self.run_in(&open, task)?;
        Ok(ConfinedRun {
            lacked: open.flags_for(&run.output, &self.night.process.environment),
            run,
        })
    }

    fn run_in(&self, open: &OpenWorkplace, task: Task<'_>) -> Result<CommandRun> {
        let run = self
            .dir
            .supervisor()
            .run(task.at(Place::Sandboxed(&open.sandbox, &open.scratch)));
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

    /// The sandbox for a command at `site`, unless the user has switched that off.
    fn open_workplace(
        &self,
        site: Site,
        reach: &Reach,
        agents: &[&'static AgentFiles],
    ) -> Result<Option<OpenWorkplace>> {
        let (Some(grants), process) = (&self.night.settings.sandbox, self.night.process) else {
            return Ok(None);
        };
        let (checkout, git_dir) = (&self.checkout, &self.checkout.layout.git_dir);
        let (mut writable, mut readable) =
            (vec![self.dir_of(site)], checkout.users_ignore_files.clone());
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
        let is_closed = |file: &Path| {
            checkout
                .closed_repositories
                .iter()
                .any(|it| file.starts_with(it))
        };
        let files = reach
            .files
            .iter()
            .filter(|it| it.canonicalize().is_ok_and(|it| !is_closed(&it)));
        readable.extend(files.filter(|it| !it.starts_with(&writable[0])).cloned());
        readable.extend([PathBuf::from(&process.binary), self.dir.path(PROMPT_FILE)]);
        let workplace = Workplace {
            environment: &process.environment,
            hidden: &checkout.closed_paths,
            own_home: &own_home,
            git_settings: &checkout.sandbox_settings,
            programs: reach
                .programs
                .iter()
                .map(String::as_str)
                .chain([process.binary.as_str()])
                .collect(),
            grants,
            writable,
            readable,
            agents,
            only_logins: false,
            examined: None,
        };
        workplace.open().map(Some)
    }
}

/// The file in a job's directory that holds the prompt of its last attempt.
pub(super) const PROMPT_FILE: &str = "prompt.md";
