//! Starts the agent on a prompt, and reads what it prints until it has ended.

use std::ffi::OsString;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use claimhook_core::attempt::AttemptRecord;
use claimhook_core::checklist::Item;
use claimhook_core::error::{Error, Result};
use claimhook_core::text::clip;
use jiff::Timestamp;

use crate::agent_output::{AgentOutputReader, AgentReport};
use crate::checkout::Checkout;
use crate::context::RunContext;
use crate::events::{Activity, RunEvent};
use crate::locking::locked;
use crate::run_dir::write_file;
use crate::supervision::{Job, JobDir, JobEnd};

/// How much of an item's title `CLAIMHOOK_ITEM` holds, since a variable has a size limit.
const MAX_ITEM_CHARS: usize = 8000;

/// One start of an agent.
pub(super) struct AgentRun<'s, 'a> {
    /// The job's surroundings.
    pub context: RunContext<'a>,
    /// Where the agent works.
    pub checkout: &'s Checkout<'a>,
    /// The item to work on.
    pub item: &'s Item,
    /// The name of the attempt.
    pub name: &'s str,
    /// Which of the item's attempts it is, from 1.
    pub number: usize,
    /// The shell command that takes the agent's place, for an item's last attempt.
    pub escalation: Option<&'s str>,
}

/// An agent that has ended.
pub(super) struct EndedAgent {
    /// How it ended.
    pub end: JobEnd,
    /// How long it ran.
    pub duration: Duration,
    /// What it printed.
    pub report: AgentReport,
}

impl AgentRun<'_, '_> {
    /// Runs the agent on `prompt`. What it spent and said is recorded even if a signal ends it.
    pub fn run(&self, prompt: &str) -> Result<EndedAgent> {
        let RunContext {
            settings,
            run_dir,
            recorder,
            ..
        } = self.context;
        let prompt_file = run_dir.path("prompt.md");
        write_file(&prompt_file, prompt)?;
        let log = run_dir.log(self.name);
        log.add_section("prompt", prompt);
        log.add_section("agent", "");
        self.announce();

        let feed = recorder
            .feed
            .agent_writer(settings.job_number(self.context.job()));
        let reader = Arc::new(Mutex::new(AgentOutputReader::new(feed)));
        let started = Instant::now();
        let result = self.context.commands().run(&Job {
            command: match self.escalation {
                Some(script) => ["sh", "-c", script].map(OsString::from).to_vec(),
                None => settings.agent.words(self.checkout.dir(), &prompt_file),
            },
            dir: JobDir::Checkout(self.checkout.dir()),
            variables: self.variables(prompt_file.clone().into())?,
            input: Some(&prompt_file),
            log: Some(&log),
            listener: Some(reader.clone()),
            timeout: settings.timeout,
            idle_timeout: settings.idle_timeout,
        });
        let (duration, report) = (started.elapsed(), locked(&reader).report());
        recorder.change_attempt(self.name, |record| {
            (record.seconds, record.usage) = (duration.as_secs(), report.usage);
            record.last_words = report.last_words();
        });

        let result = result?;
        log.add_section(&format!("the agent {}", result.end), "");
        match &result.start_failure {
            None => Ok(EndedAgent {
                end: result.end,
                duration,
                report,
            }),
            Some(cause) => Err(Error::usage(format!("cannot start {cause}")).with_hint(
                "If it is a script, look at its first line: \
                 the interpreter must exist, and the line end in LF.",
            )),
        }
    }

    fn announce(&self) {
        let RunContext { observer, .. } = self.context;
        let (item, number, name) = (self.item.title.as_str(), self.number, self.name);
        let limit = self.context.settings.strikes;
        observer.event(RunEvent::AttemptStarted {
            item,
            number,
            limit,
            name,
        });
        if self.escalation.is_some() {
            observer.event(RunEvent::Escalated);
        }
        observer.activity(Activity::Attempting {
            item,
            number,
            limit,
        });

        let mut record = AttemptRecord::default();
        (record.name, record.number) = (name.to_owned(), number);
        (record.key, record.item) = (self.item.key.clone(), item.to_owned());
        (record.started, record.escalated) = (Timestamp::now(), self.escalation.is_some());
        self.context.recorder.add_attempt(record);
    }

    fn variables(&self, prompt_file: OsString) -> Result<Vec<(String, OsString)>> {
        let title = clip(&self.item.title, MAX_ITEM_CHARS).replace('\0', "");
        let job = self.context.job() + 1;
        let guard = &self.checkout.push_guard;
        let mut variables = guard.activate()?;
        guard.guard_checkout(self.checkout.repo())?;
        variables.extend([
            guard.copy_user_settings()?,
            ("CLAIMHOOK_PROMPT".into(), prompt_file),
            ("CLAIMHOOK_ITEM".into(), title.into()),
            ("CLAIMHOOK_ATTEMPT".into(), self.number.to_string().into()),
            ("CLAIMHOOK_JOB".into(), job.to_string().into()),
        ]);
        Ok(variables)
    }
}
