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

/// The latest actions, oldest first.
#[derive(Default)]
pub struct Actions(Mutex<VecDeque<Arc<Action>>>);

/// What an action is about.
#[derive(Serialize)]
pub struct ActionSubject {
    /// The same for each sending of one form, and for no other in any run of the server.
    pub id: String,
    pub repo: String,
    /// What was asked for, such as "Approve".
    pub verb: &'static str,
    /// The entry's task, or the items.
    pub title: String,
    pub branch: String,
    /// The ref of the entry on whose page it was asked for, if any.
    pub entry: Option<String>,
    /// The name under which the browser keeps what is typed into the form.
    pub draft: String,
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
    /// Starts `work` and waits a moment for it. A form that is sent again, as by a double click, starts
    /// nothing.
    pub fn start(
        &self,
        subject: ActionSubject,
        work: impl FnOnce(&dyn Reporter) -> Result<Value> + Send + 'static,
    ) -> Result {
        let mut actions = locked(&self.0);
        if actions.iter().any(|it| it.subject.id == subject.id) {
            return Ok(());
        }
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
        if actions.len() == MAX_REMEMBERED {
            actions.pop_front();
        }
        actions.push_back(action);
        drop(actions);
        // The page of a slower action shows its progress.
        let _ = end.recv_timeout(QUICK_ACTION);
        Ok(())
    }

    /// The action with this `id`.
    pub fn find(&self, id: &str) -> Result<Arc<Action>> {
        let actions = locked(&self.0);
        let found = actions.iter().find(|action| action.subject.id == id);
        found.cloned().ok_or_else(|| {
            Error::new(ErrorKind::NotFound, "the server no longer knows how this ended").with_hint(
                "It may have been started again. The queue and its closed entries show what came of it.",
            )
        })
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

pub(crate) fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
