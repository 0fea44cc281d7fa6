//! Sends prompts to the endpoint: each once, in parallel, inside one deadline.

use std::collections::HashMap;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::thread;
use std::time::{Duration, Instant};

use claimhook_core::policy::JudgePolicy;

use crate::answer::{ModelAnswer, Outage, PromptOutcome};
use crate::cache::Cache;
use crate::cache_keys::CacheKeys;
use crate::endpoint::Endpoint;
use crate::lazy_endpoint::{JudgeRole, LazyEndpoint};
use crate::prompt::Prompt;
use crate::provider::Parameter;

const PROGRESS_INTERVAL: Duration = Duration::from_secs(1);

/// After this many outages in a row the endpoint is taken to be down, and the rest is not sent.
const MAX_OUTAGES_IN_A_ROW: usize = 4;

/// The prompts that share one deadline, and what came of each.
pub struct RequestBatch<'a> {
    endpoint: &'a LazyEndpoint,
    cache: &'a dyn Cache,
    progress: &'a mut dyn FnMut(usize, usize),
    keys: CacheKeys,
    deadline: Instant,
    /// What came of each prompt, by its cache key.
    outcomes: HashMap<String, PromptOutcome>,
    /// The outcome of every prompt that was not sent: the latest outage.
    unsent_outcome: PromptOutcome,
}

/// A prompt that the cache could not answer.
struct PendingPrompt<'a> {
    cache_key: String,
    prompt: &'a Prompt,
}

/// What a worker thread hands back for one prompt.
struct FinishedPrompt<'a> {
    cache_key: &'a str,
    outcome: PromptOutcome,
}

/// The prompts that the worker threads share out among themselves.
struct PromptQueue<'a> {
    pending: &'a [PendingPrompt<'a>],
    next_index: AtomicUsize,
    outages_in_a_row: AtomicUsize,
}

impl<'a> RequestBatch<'a> {
    /// An empty batch, whose deadline is the policy's timeout from now.
    pub fn new(
        endpoint: &'a LazyEndpoint,
        cache: &'a dyn Cache,
        progress: &'a mut dyn FnMut(usize, usize),
    ) -> Self {
        Self {
            endpoint,
            cache,
            progress,
            keys: CacheKeys::new(endpoint.policy()),
            deadline: Instant::now() + Duration::from_secs(endpoint.policy().timeout_secs),
            outcomes: HashMap::new(),
            unsent_outcome: PromptOutcome::Outage(Outage::new(
                "no thread could be started",
                "check the server's process limits",
            )),
        }
    }

    /// The judge's settings.
    pub fn policy(&self) -> &JudgePolicy {
        self.endpoint.policy()
    }

    /// Which judge is asked.
    pub fn role(&self) -> JudgeRole {
        self.endpoint.role()
    }

    /// What came of a prompt that was given to [`Self::ask`].
    pub fn outcome(&self, prompt: &Prompt) -> &PromptOutcome {
        self.outcomes
            .get(&self.keys.answer(prompt))
            .unwrap_or(&self.unsent_outcome)
    }

    /// Gets an outcome for each of `prompts`, from the cache or else from the endpoint.
    pub fn ask<'p>(&mut self, prompts: impl IntoIterator<Item = &'p Prompt>) {
        let mut pending: Vec<PendingPrompt> = Vec::new();
        for prompt in prompts {
            let cache_key = self.keys.answer(prompt);
            if self.outcomes.contains_key(&cache_key)
                || pending.iter().any(|other| other.cache_key == cache_key)
            {
                continue;
            }
            match self.cached_answer(&cache_key) {
                Some(answer) => {
                    let outcome = PromptOutcome::Answered(answer);
                    self.outcomes.insert(cache_key, outcome);
                }
                None if self.cache.has_overflowed(&cache_key) => {
                    self.outcomes.insert(cache_key, PromptOutcome::Overflow);
                }
                None => pending.push(PendingPrompt { cache_key, prompt }),
            }
        }
        if pending.is_empty() {
            return;
        }
        match self.endpoint.get() {
            Ok(endpoint) => self.send(endpoint, &pending),
            Err(outage) => self.unsent_outcome = PromptOutcome::Outage(outage),
        }
    }

    /// Sends `pending` without the parameters that the model is known to refuse, and notes any others
    /// that it turns out to refuse.
    fn send(&mut self, endpoint: &Endpoint, pending: &[PendingPrompt]) {
        let was_refused =
            |&parameter: &Parameter| self.cache.was_refused(&self.keys.refusal(parameter));
        endpoint.leave_out(Parameter::ALL.into_iter().filter(was_refused));
        self.send_in_parallel(endpoint, pending);
        for parameter in endpoint.take_confirmed_refusals() {
            self.cache.note_refusal(&self.keys.refusal(parameter));
        }
    }

    fn send_in_parallel(&mut self, endpoint: &Endpoint, pending: &[PendingPrompt]) {
        let total = self.outcomes.len() + pending.len();
        let deadline = self.deadline;
        let queue = &PromptQueue {
            pending,
            next_index: AtomicUsize::new(0),
            outages_in_a_row: AtomicUsize::new(0),
        };
        let (sender, receiver) = mpsc::channel();
        thread::scope(|scope| {
            for _ in 0..self.policy().parallel.min(pending.len()) {
                let sender = sender.clone();
                let worker = move || queue.work(endpoint, deadline, &sender);
                // The threads that did start share the work. With none, no prompt is sent.
                if thread::Builder::new().spawn_scoped(scope, worker).is_err() {
                    break;
                }
            }
            drop(sender);
            self.collect(&receiver, total);
        });
    }

    /// Records outcomes and reports progress until every worker has ended.
    fn collect(&mut self, receiver: &Receiver<FinishedPrompt>, total: usize) {
        let mut next_report = Instant::now() + PROGRESS_INTERVAL;
        loop {
            match receiver.recv_timeout(next_report.saturating_duration_since(Instant::now())) {
                Ok(finished) => self.record(finished),
                Err(RecvTimeoutError::Timeout) => {
                    (self.progress)(self.outcomes.len(), total);
                    next_report = Instant::now() + PROGRESS_INTERVAL;
                }
                Err(RecvTimeoutError::Disconnected) => break,
            }
        }
    }

    fn record(&mut self, finished: FinishedPrompt) {
        let FinishedPrompt { cache_key, outcome } = finished;
        match &outcome {
            PromptOutcome::Answered(answer) => {
                let json = serde_json::json!(answer).to_string();
                self.cache.put(cache_key, &json);
            }
            PromptOutcome::Overflow => self.cache.note_overflow(cache_key),
            PromptOutcome::Outage(_) => self.unsent_outcome = outcome.clone(),
        }
        self.outcomes.insert(cache_key.to_owned(), outcome);
    }

    /// The answer that the cache has under `cache_key`.
    fn cached_answer(&self, cache_key: &str) -> Option<ModelAnswer> {
        serde_json::from_str(&self.cache.get(cache_key)?).ok()
    }
}

impl<'a> PromptQueue<'a> {
    /// Sends one prompt after another, until none is left or the endpoint seems to be down.
    fn work(&self, endpoint: &Endpoint, deadline: Instant, results: &Sender<FinishedPrompt<'a>>) {
        while let Some(pending) = self.pending.get(self.next_index.fetch_add(1, Relaxed)) {
            let outcome = endpoint.ask(pending.prompt, deadline);
            let seems_down = if matches!(outcome, PromptOutcome::Outage(_)) {
                self.outages_in_a_row.fetch_add(1, Relaxed) + 1 >= MAX_OUTAGES_IN_A_ROW
            } else {
                self.outages_in_a_row.store(0, Relaxed);
                false
            };
            let cache_key = &pending.cache_key;
            let sent = results.send(FinishedPrompt { cache_key, outcome });
            if sent.is_err() || seems_down {
                break;
            }
        }
    }
}
