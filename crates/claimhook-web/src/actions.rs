//! Runs each action on a thread of its own, and keeps what it reports for its page.
//!
//! An approval can wait minutes for verify, so it does not depend on the request that started it.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, mpsc};
use std::time::Duration;

use claimhook_core::error::{Error, ErrorKind, Result};
use claimhook_core::operation::Reporter;
use serde::Serialize;
use serde_json::{Value, json};

/// How many actions are remembered. The log has them all.
const MAX_REMEMBERED: usize = 200;

/// How many lines of one action's progress are kept.
const MAX_LINES: usize = 200;

/// How long a form waits for its action, so that a quick one shows its result at once.
const QUICK_ACTION: Duration = Duration::from_millis(800);

/// The latest actions, oldest first, each with its number.
#[derive(Default)]
pub struct Actions(Mutex<VecDeque<(u64, Arc<Action>)>>);

/// What an action is about.
#[derive(Serialize)]
pub struct ActionSubject {
    pub repo: String,
    /// What was asked for, such as "Approve".
    pub verb: &'static str,
    /// The entry's task, or the items.
    pub title: String,
    /// The address of the page on which it was asked for.
    pub back: String,
    /// What the operator wrote. It is shown again, so that a refusal does not lose it.
    pub reason: String,
}

/// One action, under way or over.
pub struct Action {
    pub subject: ActionSubject,
    pub state: Mutex<ActionState>,
}

/// How far an action has got.
#[derive(Default, Serialize)]
pub struct ActionState {
    lines: VecDeque<String>,
    /// The operation's result under `done`, or its error under `failed`.
    end: Option<Value>,
}

impl Actions {
    /// Starts `work`, waits a moment for it, and returns its number.
    pub fn start(
        &self,
        subject: ActionSubject,
        work: impl FnOnce(&dyn Reporter) -> Result<Value> + Send + 'static,
    ) -> Result<u64> {
        let action = Arc::new(Action {
            subject,
            state: Mutex::default(),
        });
        let running = Arc::clone(&action);
        let (ended, end) = mpsc::channel();
        let run = move || {
            let end = match work(&*running) {
                Ok(done) => json!({"done": done}),
                Err(error) => json!({"failed": {"cause": error.to_string(), "hint": error.hint()}}),
            };
            locked(&running.state).end = Some(end);
            ended.send(())
        };
        (std::thread::Builder::new().spawn(run)).map_err(Error::cannot("start a thread"))?;
        let number = self.remember(action);
        // The page of a slower action shows its progress.
        let _ = end.recv_timeout(QUICK_ACTION);
        Ok(number)
    }

    /// The action with this `number`.
    pub fn find(&self, number: u64) -> Result<Arc<Action>> {
        let actions = locked(&self.0);
        let found = actions.iter().find(|(own, _)| *own == number);
        found.map(|(_, action)| Arc::clone(action)).ok_or_else(|| {
            Error::new(ErrorKind::NotFound, "this action is no longer remembered")
                .with_hint("The queue and its closed entries show what came of it.")
        })
    }

    fn remember(&self, action: Arc<Action>) -> u64 {
        let mut actions = locked(&self.0);
        let number = actions.back().map_or(1, |(last, _)| last + 1);
        if actions.len() == MAX_REMEMBERED {
            actions.pop_front();
        }
        actions.push_back((number, action));
        number
    }
}

impl Reporter for Action {
    fn progress(&self, message: &str) {
        let lines = &mut locked(&self.state).lines;
        if lines.len() == MAX_LINES {
            lines.pop_front();
        }
        lines.push_back(message.to_owned());
    }

    fn warning(&self, message: &str) {
        self.progress(&format!("warning: {message}"));
    }

    fn program_output(&self, output: &[u8]) {
        String::from_utf8_lossy(output)
            .lines()
            .for_each(|line| self.progress(line));
    }
}

fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
