//! Gets one model's replies to prompts: from the cache, or else from its endpoint or its program,
//! each prompt once, in parallel and inside one deadline.

use std::cell::RefCell;
use std::collections::{HashMap, HashSet};
use std::path::Path;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::thread;
use std::time::{Duration, Instant};

use claimhook_core::operation::Environment;
use claimhook_core::policy::JudgePolicy;
use claimhook_core::text::fingerprint;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::answer::{Cost, ModelAnswer, Outage, PromptOutcome, Reply};
use crate::endpoint::{self, Endpoint, Parameter};
use crate::program::{JUDGE_WORDS, Program};
use crate::question::Prompt;

const PROGRESS_INTERVAL: Duration = Duration::from_secs(1);

/// After this many outages in a row the endpoint is taken to be down, and the rest is not sent.
const MAX_OUTAGES_IN_A_ROW: usize = 4;

/// Stores answers, so that asking the same question again cannot change its answer.
///
/// A key is a digest of the endpoint, the model, its settings and the whole prompt. The request
/// parameters that a model has refused today are kept in the same way.
pub trait Cache {
    /// The text that was stored under `key`, if any.
    fn get(&self, key: &str) -> Option<String>;

    /// Stores `text` under `key`.
    fn put(&self, key: &str, text: &str);
}

/// A [`Cache`] that keeps nothing.
pub struct NoCache;

impl Cache for NoCache {
    fn get(&self, _key: &str) -> Option<String> {
        None
    }

    fn put(&self, _key: &str, _text: &str) {}
}

/// An answer as the cache holds it, in JSON.
#[derive(Serialize, Deserialize)]
struct CachedAnswer {
    #[serde(flatten)]
    answer: ModelAnswer,
    /// Absent in older ledgers.
    #[serde(default)]
    cost: Cost,
}

/// The model that one table of the policy describes.
pub struct Model {
    /// What a finding calls it.
    pub name: &'static str,
    pub policy: JudgePolicy,
    /// The address or the command, and the settings that can change an answer. Every cache key has them.
    pub identity: [String; 2],
    /// A key file or a program that is missing matters only to a prompt that is not cached.
    source: Result<Source, Outage>,
    /// The cache keys of the prompts that overflowed its context. They are not stored, since an
    /// overflow ends when an operator serves the model with a larger context.
    overflows: RefCell<HashSet<String>>,
}

/// What gives a model's answers.
enum Source {
    Endpoint(Box<Endpoint>),
    Program(Box<Program>),
}

impl Model {
    /// Reads the key and the certificates or finds the program, from paths that start at `dir`. It sends nothing.
    pub fn new(
        name: &'static str,
        policy: &JudgePolicy,
        dir: &Path,
        environment: &Environment,
    ) -> Self {
        let (address, source) = if policy.is_program() {
            let program = Program::find(policy, JUDGE_WORDS, dir, environment).map(Box::new);
            let address = json!([policy.agent, policy.command]).to_string();
            (address, program.map(Source::Program))
        } else {
            let endpoint = Endpoint::open(policy, dir, environment).map(Box::new);
            let address = endpoint::chat_url(policy).map(|url| url.to_string());
            (address.unwrap_or_default(), endpoint.map(Source::Endpoint))
        };
        let asks_for_confidence = policy.min_confidence > 0.0;
        let settings = json!([policy.model, policy.body, asks_for_confidence]);
        Self {
            name,
            policy: policy.clone(),
            identity: [address, settings.to_string()],
            source,
            overflows: RefCell::default(),
        }
    }
}

/// The prompts to one model that share a deadline, and the reply to each.
pub struct Batch<'a> {
    pub model: &'a Model,
    cache: &'a dyn Cache,
    progress: &'a mut dyn FnMut(usize, usize),
    deadline: Instant,
    /// The replies by cache key.
    replies: HashMap<String, Reply>,
    /// The reply to every prompt that was not sent: the latest outage.
    unsent: Reply,
}

impl<'a> Batch<'a> {
    /// An empty batch, whose deadline is the policy's timeout from now.
    pub fn new(
        model: &'a Model,
        cache: &'a dyn Cache,
        progress: &'a mut dyn FnMut(usize, usize),
    ) -> Self {
        let remedy = "check the server's process limits";
        let outage = model.source.as_ref().err().cloned();
        let outage = outage.unwrap_or(Outage::new("no thread could be started", remedy));
        Self {
            model,
            cache,
            progress,
            deadline: Instant::now() + Duration::from_secs(model.policy.timeout_secs()),
            replies: HashMap::new(),
            unsent: PromptOutcome::Outage(outage).into(),
        }
    }

    /// The cache key of a prompt that was given to [`Self::ask`], and the reply to it.
    pub fn reply(&self, prompt: &Prompt) -> (String, &Reply) {
        let key = self.key(&prompt.texts());
        let reply = self.replies.get(&key).unwrap_or(&self.unsent);
        (key, reply)
    }

    /// Gets a reply to each of `prompts`.
    pub fn ask<'p>(&mut self, prompts: impl IntoIterator<Item = &'p Prompt>) {
        let (mut pending, mut seen) = (Vec::new(), HashSet::new());
        for prompt in prompts {
            let key = self.key(&prompt.texts());
            if self.replies.contains_key(&key) || !seen.insert(key.clone()) {
                continue;
            }
            match self.known_reply(&key) {
                Some(reply) => drop(self.replies.insert(key, reply)),
                None => pending.push((key, prompt)),
            }
        }
        let deadline = self.deadline;
        match &self.model.source {
            Ok(Source::Endpoint(endpoint)) if !pending.is_empty() => {
                let was_refused = |&it: &Parameter| self.cache.get(&self.refusal_key(it)).is_some();
                let refused = Parameter::ALL.into_iter().filter(was_refused);
                endpoint.refused().extend(refused);
                self.send(&pending, &|prompt| endpoint.ask(prompt, deadline));
            }
            Ok(Source::Program(program)) => {
                self.send(&pending, &|prompt| {
                    (program.ask(prompt, deadline), Vec::new())
                });
            }
            _ => {}
        }
    }

    fn key(&self, texts: &[&str]) -> String {
        let identity = self.model.identity.iter().map(String::as_str);
        fingerprint(identity.chain(texts.iter().copied()))
    }

    /// The key that stands for this model's refusal of `parameter`. Servers get upgraded, so it has
    /// the date and lapses each day.
    fn refusal_key(&self, parameter: Parameter) -> String {
        let today = Timestamp::now().strftime("%F");
        format!("{} {today}", self.key(&[parameter.name()]))
    }

    /// The reply under `key` that needs no request.
    fn known_reply(&self, key: &str) -> Option<Reply> {
        if self.model.overflows.borrow().contains(key) {
            return Some(PromptOutcome::Overflow.into());
        }
        let CachedAnswer { answer, cost } = serde_json::from_str(&self.cache.get(key)?).ok()?;
        let outcome = PromptOutcome::Answered(answer);
        Some(Reply {
            outcome,
            cost,
            is_remembered: true,
        })
    }

    /// Has worker threads `ask` each of `pending`, until none is left or the model seems to be down.
    fn send(
        &mut self,
        pending: &[(String, &Prompt)],
        ask: &(impl Fn(&Prompt) -> (Reply, Vec<Parameter>) + Sync),
    ) {
        let (next, outages_in_a_row) = (&AtomicUsize::new(0), &AtomicUsize::new(0));
        let (sender, receiver) = mpsc::channel();
        let worker = move || {
            while let Some((key, prompt)) = pending.get(next.fetch_add(1, Relaxed)) {
                let (reply, refused) = ask(prompt);
                let seems_down = if matches!(reply.outcome, PromptOutcome::Outage(_)) {
                    outages_in_a_row.fetch_add(1, Relaxed) + 1 >= MAX_OUTAGES_IN_A_ROW
                } else {
                    outages_in_a_row.store(0, Relaxed);
                    false
                };
                if sender.send((key.as_str(), reply, refused)).is_err() || seems_down {
                    break;
                }
            }
        };
        let workers = self.model.policy.parallel().min(pending.len());
        thread::scope(|scope| {
            for worker in std::iter::repeat_n(worker, workers) {
                // The threads that did start share the work. With none, no prompt is sent.
                let _ = thread::Builder::new().spawn_scoped(scope, worker);
            }
            self.collect(&receiver, self.replies.len() + pending.len());
        });
    }

    /// Records replies and reports progress until every worker has ended.
    fn collect(&mut self, receiver: &Receiver<(&str, Reply, Vec<Parameter>)>, total: usize) {
        let mut last_reply = Instant::now();
        let mut next_report = last_reply + PROGRESS_INTERVAL;
        loop {
            match receiver.recv_timeout(next_report.saturating_duration_since(Instant::now())) {
                Ok((key, mut reply, refused)) => {
                    // Requests overlap. Counted so, their times add up to the time waited.
                    reply.cost.seconds = last_reply.elapsed().as_secs_f64();
                    last_reply = Instant::now();
                    self.record(key, reply, refused);
                }
                Err(RecvTimeoutError::Timeout) => {
                    (self.progress)(self.replies.len(), total);
                    next_report = Instant::now() + PROGRESS_INTERVAL;
                }
                Err(RecvTimeoutError::Disconnected) => break,
            }
        }
    }

    fn record(&mut self, key: &str, reply: Reply, refused: Vec<Parameter>) {
        match reply.outcome.clone() {
            PromptOutcome::Answered(answer) => {
                let cost = reply.cost;
                let cached = json!(CachedAnswer { answer, cost });
                self.cache.put(key, &cached.to_string());
                // An error may name a parameter only because it quotes the prompt, so a refusal
                // counts only once that prompt was answered without the parameter.
                for parameter in refused {
                    self.cache.put(&self.refusal_key(parameter), "refused");
                }
            }
            PromptOutcome::Overflow => {
                self.model.overflows.borrow_mut().insert(key.to_owned());
            }
            outage @ PromptOutcome::Outage(_) => self.unsent = outage.into(),
        }
        self.replies.insert(key.to_owned(), reply);
    }
}
