//! The second step: gets the checkout ready, and runs the agent on the item's prompt.

use std::ffi::OsString;
use std::path::Path;
use std::time::{Duration, Instant};

use claimhook_core::attempt::AttemptRecord;
use claimhook_core::bookkeeping::SkipCause;
use claimhook_core::checklist::{Item, ItemState};
use claimhook_core::decision::ClosingKind;
use claimhook_core::error::{Error, Result};
use claimhook_core::finding::Code;
use claimhook_core::text::{clip, one_line};
use claimhook_sandbox::agent::output::AgentOutput;
use claimhook_sandbox::agent::reach::Reach;
use claimhook_sandbox::{Ending, Limits, Place, Task};
use jiff::Timestamp;

use super::confinement::PROMPT_FILE;
use super::{Assignment, Base, Job, Outcome, StepResult};
use crate::agent::prompt::AgentPrompt;
use crate::checkout::working_tree::StartingPoint;
use crate::night::branch::WorkUnit;
use crate::night::log::quoted_title;
use crate::night::run_dir::write_file;
use crate::night::state::{ItemRecord, RunningAttempt};
use crate::outage::OutageKind;

/// How much of an item's title `CLAIMHOOK_ITEM` holds, since a variable has a size limit.
const MAX_ITEM_CHARS: usize = 8000;

/// An attempt whose agent has ended, and whose files are so far only in the checkout.
pub(super) struct Attempt {
    /// Its name, and the commit on which it began.
    pub running: RunningAttempt,
    /// The files that the agent started with.
    pub start: StartingPoint,
    /// When the agent started.
    pub started: Instant,
    /// How long it ran.
    pub duration: Duration,
    /// How it ended.
    pub ending: Ending,
    /// What it printed.
    pub output: AgentOutput,
    /// The flags that would give it what it says that its sandbox kept from it.
    pub lacked: Vec<String>,
}

impl Job<'_> {
    /// Runs the agent on `item`, if its model is up and the accepted branch passes verify.
    pub(super) fn run_agent(&mut self, item: &mut Assignment) -> StepResult<Attempt> {
        if let Some(fault) = self.fault_before_attempt()? {
            return Err(Outcome::Outage(OutageKind::BlocksAttempt, fault));
        }
        // Those checks may have taken long.
        if self.night.stops_agents().is_some() {
            self.night.shared().attempts -= 1;
            return Err(Outcome::Stale);
        }
        self.learn_worked_out_command()?;
        let mut start = self.prepare_files(item).or_else(|fault| {
            // All earlier work is in commits, so no file here is needed.
            self.checkout.layout.discard_files()?;
            self.remake_checkout(&fault)?;
            item.base = Base::accepted(self.branch.tip);
            self.prepare_files(item)
        })?;
        if self.install_for_agent(start.tree)? {
            start = self.prepare_files(item)?;
        }
        let prompt = self.compose_prompt(item, &start)?;
        let running = self.begin_attempt(item)?;

        self.night.shared().agents_at_work += 1;
        let attempt = self.supervise_agent(item, running, start, &prompt);
        self.night.shared().agents_at_work -= 1;
        if attempt.is_err() {
            self.keep_unfinished_attempt()?;
        }
        Ok(attempt?)
    }

    /// Runs the user's health check, if there is one, and returns what is wrong if it fails.
    pub(super) fn health_fault(&self) -> Result<Option<String>> {
        let Some(health) = &self.night.settings.health else {
            return Ok(None);
        };
        self.log.doing("checking health");
        let (process, supervisor) = (self.night.process, self.dir.supervisor());
        health.fault(supervisor, &process.working_dir, &process.environment)
    }

    /// Asks the gate for its command, if it had none to give before the project's first code landed.
    fn learn_worked_out_command(&mut self) -> Result {
        if self.policy.verify.is_auto() && !self.branch.lacks_code {
            let leases = &self.night.leases;
            self.policy = self.backoff.retry(|| leases.probe(self.gate()))?.policy;
            let verify = &self.policy.verify;
            if let Some(command) = verify.command.as_deref().filter(|_| !verify.is_auto()) {
                let command = one_line(command);
                (self.log).say(format!("the gate has worked out its command: {command}"));
            }
        }
        Ok(())
    }

    /// Checks out the item's base with the last attempt's files, and takes back that attempt's tick.
    fn prepare_files(&mut self, item: &mut Assignment) -> Result<StartingPoint> {
        self.log.doing("preparing the checkout");
        self.find_earlier_work(item)?;
        let checkout = &self.checkout;
        let (record, base) = (&item.record, item.base.commit);
        let start = checkout.restore_work(record.work.as_ref(), &record.objections, base)?;
        // The agent's `claimhook check` cannot ask the gate, since asking is a push.
        checkout.upstream.remember_rules(&self.policy);
        let keys = WorkUnit::of(&self.branch.list, &item.key).keys();
        let is_this_work = |item: &Item| keys.contains(item.key.as_str());
        checkout.set_markers(ItemState::Pending, is_this_work)?;
        Ok(start)
    }

    fn compose_prompt(&mut self, item: &Assignment, start: &StartingPoint) -> Result<String> {
        let (record, upstream) = (&item.record, &self.checkout.upstream);
        let requeued_for = (self.requeues).find(&upstream.repo, &self.branch, &item.key)?;
        // Once the item has new strikes, they say more.
        let last_failure = (self.log.last_failure(&item.key)).filter(|_| record.strikes.is_empty());
        let reviewed =
            self.last_closed_entry(item, &[ClosingKind::Rejected, ClosingKind::Returned])?;
        let missing = (self.branch).missing_before(self.listed(item), &self.night.shared().state);
        let prompt = AgentPrompt {
            item: self.listed(item),
            list: &self.branch.list,
            policy: &self.policy,
            is_first_code: self.branch.lacks_code,
            settings: self.night.settings,
            strikes: &record.strikes,
            objections: &record.objections,
            missing,
            review: reviewed.and_then(|entry| entry.decision.closed),
            requeue_reason: requeued_for.as_deref(),
            last_failure,
            start,
        };
        Ok(prompt.text())
    }

    /// Names the attempt, picks its agent, and saves and announces that it is under way.
    fn begin_attempt(&self, item: &mut Assignment) -> Result<RunningAttempt> {
        let (settings, started) = (self.night.settings, Timestamp::now());
        let running = self.night.update_state(|state| {
            state.attempts_started += 1;
            let time = started.strftime("%Y%m%dT%H%M%SZ");
            let running = RunningAttempt {
                key: item.key.clone(),
                name: format!("{time}-{}", state.attempts_started),
                base: item.base.commit,
                built_on: item.base.unlanded.clone(),
            };
            state.job(self.dir.job).running = Some(running.clone());
            running
        })?;
        item.attempt = Some(running.name.clone());
        item.escalated = settings.escalate.is_some() && self.may_be_last(&item.record);

        let (title, number) = (&self.listed(item).title, item.record.attempt_number());
        let (limit, quoted) = (settings.strikes, quoted_title(title));
        let doing = format!("attempt {number} of {limit}: {quoted}");
        self.log.say(format!("{doing} ({})", running.name));
        if item.escalated {
            (self.log).say("this last attempt goes to the agent of --escalate");
        }
        self.log.doing(&doing);
        self.log.add_attempt(AttemptRecord {
            name: running.name.clone(),
            key: item.key.clone(),
            item: title.clone(),
            escalated: item.escalated,
            number,
            started,
            ..AttemptRecord::default()
        });
        Ok(running)
    }

    /// Whether one more failure can skip the item, by the runner's count or by the gate's.
    fn may_be_last(&self, record: &ItemRecord) -> bool {
        // Work with a secret never reaches the gate.
        let is_gates =
            |cause: &_| matches!(cause, SkipCause::Finding(code) if *code != Code::SecretAdded);
        let strikes = record.strikes.iter();
        let at_gate = strikes.filter(|strike| is_gates(&strike.cause)).count();
        record.attempt_number() >= self.night.settings.strikes
            || (at_gate > 0 && at_gate + 1 == self.policy.strikes as usize)
    }

    /// Runs the agent to its end. What it spent and said is recorded even if a signal ends it.
    fn supervise_agent(
        &self,
        item: &Assignment,
        running: RunningAttempt,
        start: StartingPoint,
        prompt: &str,
    ) -> Result<Attempt> {
        let (settings, name) = (self.night.settings, &running.name);
        let prompt_file = self.dir.path(PROMPT_FILE);
        write_file(&prompt_file, prompt)?;
        self.log.add_section(name, "prompt", prompt);
        self.log.add_section(name, "agent", "");

        let dir = self.checkout.dir();
        let place = Place::Checkout(dir);
        let environment = &self.night.process.environment;
        let (task, reach);
        if let Some(script) = settings.escalate.as_ref().filter(|_| item.escalated) {
            reach = Reach::of_script(script, |_| true, environment);
            task = Task::shell(script, place);
        } else {
            let words = settings.agent.words(dir, &prompt_file);
            reach = Reach::of_words(&words, environment);
            task = Task::new(words, place);
        }
        let (mut output, mut show) = (AgentOutput::default(), self.log.agent_writer());
        let started = Instant::now();
        let read_line = &mut |line: &str| output.read_line(line, &mut show);
        let task = Task {
            variables: self.agents_variables(item, &prompt_file),
            input: Some(&prompt_file),
            limits: Limits {
                time: settings.timeout,
                silence: settings.idle_timeout,
                ..Limits::default()
            },
            log: Some(self.log.open_file(name)?),
            on_line: Some(read_line),
            ..task
        };
        let run = self.run_as_agent(task, &reach);
        output.end_message(&mut show);
        let duration = started.elapsed();
        (self.log).change_summary(|night| night.time_spent.agents += duration.as_secs_f64());
        self.log.change_attempt(name, |record| {
            (record.seconds, record.usage) = (duration.as_secs(), output.usage());
            record.last_words = output.last_words();
        });

        let (run, lacked) = run?;
        if run.ending == Ending::NotStarted {
            let cause = format!("cannot start {}", run.output.trim());
            return Err(Error::usage(cause).with_hint(
                "If it is a script, look at its first line: \
                 the interpreter must exist, and the line end in LF.",
            ));
        }
        (self.log).add_section(name, &format!("the agent {}", run.ending), "");
        Ok(Attempt {
            ending: run.ending,
            running,
            start,
            started,
            duration,
            output,
            lacked,
        })
    }

    fn agents_variables(&self, item: &Assignment, prompt_file: &Path) -> Vec<(String, OsString)> {
        let title = clip(&self.listed(item).title, MAX_ITEM_CHARS).replace('\0', "");
        let number = item.record.attempt_number();
        let job = self.night.shared().seats.seat_of(self.dir.job) + 1;
        vec![
            ("CLAIMHOOK_PROMPT".into(), prompt_file.into()),
            ("CLAIMHOOK_ITEM".into(), title.into()),
            ("CLAIMHOOK_ATTEMPT".into(), number.to_string().into()),
            ("CLAIMHOOK_JOB".into(), job.to_string().into()),
        ]
    }
}
