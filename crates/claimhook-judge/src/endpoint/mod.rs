//! Gets one prompt answered by an HTTP API: the request, what its failures mean, and the retries.

mod connection;
mod request;
mod response;

use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Mutex, MutexGuard, PoisonError, RwLock};
use std::thread;
use std::time::{Duration, Instant};

use claimhook_core::operation::Environment;
use claimhook_core::policy::{Api, JudgePolicy};
use claimhook_core::text;
use serde_json::Value;
use ureq::http::{HeaderMap, Request, Response, Uri};
use ureq::{Agent, AsSendBody};

pub use self::connection::tls_config;
use self::connection::{Credentials, is_certificate_error, parse_retry_after};
pub use self::request::Parameter;
use self::request::Parameters;
pub(crate) use self::request::chat_url;
use self::response::{ApiError, ModelReply, StopReason};
use crate::answer::{Cost, MAX_REASON_CHARS, ModelAnswer, Outage, PromptOutcome, Reply};
use crate::question::{Prompt, tokens};

/// How often a request is sent while its failures are transient.
const MAX_ATTEMPTS: u32 = 3;
const FIRST_RETRY_DELAY: Duration = Duration::from_millis(400);
const MAX_REPLY_BYTES: u64 = 16 << 20;
/// The most tokens that a reply is given. OpenAI advises 25,000 for a model that reasons.
const MAX_REPLY_TOKENS: usize = 32_768;
const MAX_ERROR_CHARS: usize = 200;

/// A model's API, shared by the threads that send prompts to it.
pub(crate) struct Endpoint {
    policy: JudgePolicy,
    client: Agent,
    /// Where prompts are posted.
    url: Uri,
    headers: HeaderMap,
    /// The credentials to hide in whatever comes back.
    credentials: Credentials,
    /// Parameters that this endpoint has turned down.
    refused_parameters: Mutex<Parameters>,
    /// Whether the server has shown that it has room for only one request.
    is_one_at_a_time: AtomicBool,
    /// Shared by the requests that run side by side, and held alone by one that must not.
    in_flight: RwLock<()>,
}

/// Why one request brought no answer.
enum RequestError {
    /// The prompt overflows the model's context.
    Overflow,
    /// The endpoint refused an optional parameter.
    ParameterRefused(Parameter),
    /// The requests in flight do not fit the server's context together.
    TooManyAtOnce,
    /// The model used up its reply before it reached a verdict.
    ReplyCutOff,
    /// The same request may succeed soon. The server may say how long to wait.
    Transient(Outage, Option<Duration>),
    /// Sending the request again would not help.
    Permanent(Outage),
}

impl Endpoint {
    /// Reads the key and the certificates, from paths that start at `dir`. It sends nothing.
    pub fn open(
        policy: &JudgePolicy,
        dir: &Path,
        environment: &Environment,
    ) -> Result<Self, Outage> {
        let url = chat_url(policy).ok_or_else(|| connection::invalid_setting("url"))?;
        let key = connection::read_api_key(policy, dir, environment)?;
        Ok(Self {
            policy: policy.clone(),
            credentials: Credentials::of(policy, key.as_deref()),
            headers: connection::headers(policy, &url, key)?,
            client: connection::http_client(policy, dir)?,
            url,
            refused_parameters: Mutex::default(),
            is_one_at_a_time: AtomicBool::new(false),
            in_flight: RwLock::default(),
        })
    }

    /// The parameters that are left out of all later requests.
    pub fn refused(&self) -> MutexGuard<'_, Parameters> {
        (self.refused_parameters.lock()).unwrap_or_else(PoisonError::into_inner)
    }

    /// Sends `prompt`, and again after each failure that a retry can mend before `deadline`.
    ///
    /// Returns the reply, whose cost has no time yet, and the parameters that were refused on the way.
    pub fn ask(&self, prompt: &Prompt, deadline: Instant) -> (Reply, Vec<Parameter>) {
        let usual_reply_tokens = tokens::for_reply(self.policy.context_tokens());
        let mut reply_tokens = usual_reply_tokens;
        let (mut failures, mut refused, mut cost) = (0, Vec::new(), Cost::default());
        let outcome = loop {
            let is_reply_enlarged = reply_tokens > usual_reply_tokens;
            match self.attempt(prompt, reply_tokens, deadline, &mut cost) {
                Ok(answer) => break PromptOutcome::Answered(answer),
                // Each parameter is refused at most once, so this ends.
                Err(RequestError::ParameterRefused(parameter)) => {
                    self.refused().insert(parameter);
                    refused.push(parameter);
                }
                // A request that is sent alone does not fail so.
                Err(RequestError::TooManyAtOnce) => self.is_one_at_a_time.store(true, Relaxed),
                Err(RequestError::ReplyCutOff) if reply_tokens < MAX_REPLY_TOKENS => {
                    reply_tokens = MAX_REPLY_TOKENS.min(4 * reply_tokens);
                }
                Err(RequestError::Overflow) if !is_reply_enlarged => break PromptOutcome::Overflow,
                Err(RequestError::ReplyCutOff | RequestError::Overflow) => {
                    break PromptOutcome::Outage(Outage::new(
                        "the model used up its reply before it reached a verdict",
                        "have the model think less, under [judge.body], or serve it with a larger context",
                    ));
                }
                Err(RequestError::Permanent(outage)) => break PromptOutcome::Outage(outage),
                Err(RequestError::Transient(outage, retry_after)) => {
                    let delay = retry_delay(failures, retry_after);
                    let time_left = deadline.saturating_duration_since(Instant::now());
                    failures += 1;
                    if failures == MAX_ATTEMPTS || delay >= time_left {
                        break PromptOutcome::Outage(outage);
                    }
                    thread::sleep(delay);
                }
            }
        };
        (Reply::new(outcome, cost), refused)
    }

    /// Sends one request once it is its turn, adds it to `cost`, and reads the answer.
    fn attempt(
        &self,
        prompt: &Prompt,
        reply_tokens: usize,
        deadline: Instant,
        cost: &mut Cost,
    ) -> Result<ModelAnswer, RequestError> {
        let is_alone = self.is_one_at_a_time.load(Relaxed);
        let _own_turn = is_alone.then(|| self.in_flight.write());
        let _shared_turn = (!is_alone).then(|| self.in_flight.read());

        let (url, refused) = (&self.url, self.refused().clone());
        let request = request::body(&self.policy, url, prompt, reply_tokens, &refused);
        cost.requests += 1;
        let response = self.post(&request, deadline)?;
        let body = response.body();
        if let Some(api_error) = ApiError::from_response(response.status().as_u16(), body) {
            if api_error.is_content_filter() {
                let reason = "the provider's content filter refused the question.".to_owned();
                return Ok(ModelAnswer::refusal(reason));
            }
            let refused_parameter = api_error
                .refused_parameter(&request, &refused)
                .filter(|parameter| !self.policy.body.contains_key(parameter.name()));
            return Err(match refused_parameter {
                _ if api_error.is_shared_context_full() && !is_alone => RequestError::TooManyAtOnce,
                _ if api_error.is_reply_cut_off() => RequestError::ReplyCutOff,
                _ if api_error.is_overflow() => RequestError::Overflow,
                Some(parameter) => RequestError::ParameterRefused(parameter),
                None => self.classify(&api_error, response.headers()),
            });
        }
        let reply = ModelReply::parse(self.policy.api, body)
            .ok_or_else(|| self.malformed_reply("the reply is not a chat completion", body))?;
        *cost += Cost {
            prompt_tokens: reply.prompt_tokens,
            reply_tokens: reply.reply_tokens,
            ..Cost::default()
        };
        if self.was_prompt_truncated(prompt, &reply, deadline) {
            return Err(RequestError::Overflow);
        }
        let answer = match reply.stop_reason {
            StopReason::Overflow => return Err(RequestError::Overflow),
            StopReason::Length => return Err(RequestError::ReplyCutOff),
            StopReason::Refusal => {
                ModelAnswer::refusal(format!("the model refused to answer. {}", reply.text))
            }
            StopReason::Complete => ModelAnswer::parse(&reply.text).ok_or_else(|| {
                self.malformed_reply("the model's reply holds no verdict", &reply.text)
            })?,
        };
        Ok(ModelAnswer {
            reason: self.credentials.hide(&answer.reason, MAX_REASON_CHARS),
            confidence: reply.confidence,
            ..answer
        })
    }

    /// Whether the endpoint dropped some of the prompt and answered all the same, as Ollama does on
    /// `/v1`.
    fn was_prompt_truncated(&self, prompt: &Prompt, reply: &ModelReply, deadline: Instant) -> bool {
        /// The smallest context there is. The usual sizes are its multiples.
        const CONTEXT_STEP: u64 = 256;
        /// How near Ollama cuts a prompt to the size of the context, or to half of it.
        const TOLERANCE: u64 = 4;

        let read = reply.prompt_tokens;
        if read == 0 || self.policy.api == Api::Anthropic {
            return false;
        }
        let [min_system, min_question] = prompt.texts().map(|text| tokens::at_least(text) as u64);
        let min_prompt = min_system + min_question;
        let is_near_a_context_size =
            read >= CONTEXT_STEP && read.saturating_add(TOLERANCE) % CONTEXT_STEP <= 2 * TOLERANCE;
        if !reply.from_ollama {
            // Ollama behind a gateway, or too old to know `truncate`. Natively it may leave out
            // what it had cached.
            return self.policy.api == Api::OpenAi && (CONTEXT_STEP..min_question).contains(&read)
                || is_near_a_context_size && read < min_prompt;
        }
        let used = read.saturating_add(reply.reply_tokens);
        let looks_truncated =
            read.is_multiple_of(CONTEXT_STEP) || is_near_a_context_size && read < min_prompt;
        min_question >= CONTEXT_STEP && read < min_question
            || self
                .ollama_context(deadline)
                .map_or(looks_truncated, |context| used >= context)
    }

    /// The context with which Ollama has loaded the model. Any client can change it, so it is asked
    /// each time.
    fn ollama_context(&self, deadline: Instant) -> Option<u64> {
        let chat = self.url.to_string();
        let (root, query) = chat.rsplit_once("/v1/chat/completions")?;
        let url = format!("{root}/api/ps{query}");
        let response = self.send(Request::get(url).body(()), deadline).ok()?;
        let loaded: Value = serde_json::from_str(response.body()).ok()?;
        let bare = |name: &str| name.trim_end_matches(":latest").to_lowercase();
        let model = bare(self.policy.model.as_deref()?);
        let mut models = loaded["models"].as_array()?.iter();
        let entry =
            models.find(|entry| entry["name"].as_str().is_some_and(|it| bare(it) == model))?;
        entry["context_length"].as_u64().filter(|&size| size > 0)
    }

    /// Sends `request` with the endpoint's headers, and reads a response of any status.
    fn send(
        &self,
        request: ureq::http::Result<Request<impl AsSendBody>>,
        deadline: Instant,
    ) -> Result<Response<String>, ureq::Error> {
        let mut request = request?;
        let time_left = deadline.checked_duration_since(Instant::now());
        let time_left = time_left.ok_or(ureq::Error::Timeout(ureq::Timeout::Global))?;
        request.headers_mut().clone_from(&self.headers);
        let request = self.client.configure_request(request);
        let request = request.timeout_global(Some(time_left)).build();
        let mut response = self.client.run(request)?;
        let body = response.body_mut().with_config();
        let bytes = body.limit(MAX_REPLY_BYTES).read_to_vec()?;
        Ok(response.map(|_| text::decode(&bytes).into_owned()))
    }

    /// Posts `body`, and classifies a failure to get any response.
    fn post(&self, body: &Value, deadline: Instant) -> Result<Response<String>, RequestError> {
        let request = Request::post(&self.url).body(body.to_string());
        self.send(request, deadline).map_err(|error| {
            let message = self.credentials.hide(&error.to_string(), MAX_ERROR_CHARS);
            match error {
                ureq::Error::Timeout(_) => RequestError::Permanent(Outage::new(
                    format!("it timed out after {} s", self.policy.timeout_secs()),
                    "raise timeout_secs, or use a faster model",
                )),
                _ if is_certificate_error(&error) => RequestError::Permanent(Outage::new(
                    format!("the endpoint's certificate is not trusted: {message}"),
                    "for a private CA, set ca_file",
                )),
                _ => {
                    let cause = format!("the request failed: {message}");
                    let remedy = "start the model's server, or correct url";
                    RequestError::Transient(Outage::new(cause, remedy), None)
                }
            }
        })
    }

    /// Decides what an error from the API means, where no other form of the request would mend it.
    fn classify(&self, api_error: &ApiError, headers: &HeaderMap) -> RequestError {
        let retry_after = headers.get("retry-after");
        let retry_after = retry_after.and_then(|value| parse_retry_after(value.to_str().ok()?));
        let status = api_error.status;
        let message = self.credentials.hide(&api_error.message, MAX_ERROR_CHARS);
        let cause = format!("the endpoint answered HTTP {status} {message}");
        let outage = |remedy| Outage::new(cause.trim_end(), remedy);
        let permanent = |remedy| RequestError::Permanent(outage(remedy));
        let transient = |remedy| RequestError::Transient(outage(remedy), retry_after);
        match status {
            // These replies tend to quote a part of the key.
            401 | 403 => RequestError::Permanent(Outage::new(
                format!("the endpoint refused the API key with HTTP {status}"),
                "check api_key_file or api_key_env",
            )),
            _ if api_error.is_out_of_credit() => permanent("check the account's quota and billing"),
            _ if api_error.is_shared_context_full() => {
                transient("serve the model with a larger context, or to fewer clients")
            }
            300..=399 => permanent("redirects are not followed; set url to the final address"),
            404 | 405 => permanent(
                "check url, api and model; for a model that only the Responses API serves, set agent = \"codex\"",
            ),
            408 | 409 | 429 => transient("lower parallel, or try later"),
            400..=499 => permanent("check model, api and [judge.body]"),
            _ => transient("look at the model server's log"),
        }
    }

    /// The error for a reply that cannot be read. It quotes the start of `message`.
    fn malformed_reply(&self, fault: &str, message: &str) -> RequestError {
        let start = self.credentials.hide(message, MAX_ERROR_CHARS / 2);
        let cause = format!("{fault}: {start:?}");
        let remedy = "check url and api, and use a model that can answer in JSON";
        RequestError::Transient(Outage::new(cause, remedy), None)
    }
}

/// How long to wait before a retry: what the server asks for, or else three times as long after
/// each earlier failure, with jitter.
fn retry_delay(earlier_failures: u32, retry_after: Option<Duration>) -> Duration {
    match retry_after {
        Some(delay) => delay.max(FIRST_RETRY_DELAY),
        None => {
            (FIRST_RETRY_DELAY * 3u32.pow(earlier_failures)).mul_f64(0.75 + fastrand::f64() / 2.0)
        }
    }
}
