//! An endpoint that answers as a test tells it to.

use std::cell::RefCell;
use std::collections::HashMap;
use std::path::Path;
use std::sync::{Arc, LazyLock, Mutex};
use std::thread;

use claimhook_core::change::{FileDiff, Side};
use claimhook_core::finding::{Code, Finding};
use claimhook_core::operation::Environment;
use claimhook_core::policy::Policy;
use claimhook_judge::{Cache, Judge, NoCache, QuestionSet, Ruling};
use serde_json::{Value, json};
use tiny_http::{Header, Response, Server};

/// The policy of a gate, less its judge.
pub static POLICY: LazyLock<Policy> = LazyLock::new(Policy::default);

/// A request that the judge sent. Header names are in lower case.
#[derive(Clone)]
pub struct ReceivedRequest {
    pub path: String,
    pub headers: HashMap<String, String>,
    pub body: Value,
}

impl ReceivedRequest {
    /// The last message: what is asked, without instructions and examples.
    pub fn question(&self) -> &str {
        self.body["messages"].as_array().unwrap().last().unwrap()["content"]
            .as_str()
            .unwrap()
    }
}

/// The HTTP response that a script gives.
#[derive(Clone)]
pub struct ScriptedReply {
    pub status: u16,
    pub body: String,
    /// The name and value of one more header.
    pub header: Option<(&'static str, String)>,
}

/// A response with a JSON body.
pub fn reply(status: u16, body: Value) -> ScriptedReply {
    ScriptedReply {
        status,
        body: body.to_string(),
        header: None,
    }
}

/// The text of a model's answer with this verdict.
pub fn answer(verdict: &str) -> String {
    json!({"reason": format!("scripted {verdict}"), "verdict": verdict}).to_string()
}

/// The body of a chat completion.
pub fn completion(content: impl Into<Value>, finish_reason: &str) -> Value {
    json!({"choices": [{"message": {"content": content.into()}, "finish_reason": finish_reason}]})
}

/// A whole response with this verdict.
pub fn says(verdict: &str) -> ScriptedReply {
    reply(200, completion(answer(verdict), "stop"))
}

/// A whole response whose verdict is the likelier of "yes", which has this `probability`, and "no".
pub fn says_yes_with(probability: f64) -> ScriptedReply {
    let verdict = if probability < 0.5 { "no" } else { "yes" };
    let top = [("yes", probability), ("no", 1.0 - probability)]
        .map(|(token, probability)| json!({"token": token, "logprob": f64::ln(probability)}));
    let mut body = completion(answer(verdict), "stop");
    body["choices"][0]["logprobs"]["content"] =
        json!([{"token": "{\"verdict\": \""}, {"token": verdict, "top_logprobs": top}]);
    reply(200, body)
}

/// A script that answers "false" to a question with LIE in it, "unsure" to one with MURKY, and
/// "true" to any other.
pub fn by_marker(request: &ReceivedRequest) -> ScriptedReply {
    let verdict = [("LIE", "false"), ("MURKY", "unsure")]
        .into_iter()
        .find(|(word, _)| request.question().contains(word));
    says(verdict.map_or("true", |(_, verdict)| verdict))
}

/// A server on loopback that records its requests, and answers each by a script.
pub struct ScriptedEndpoint {
    server: Arc<Server>,
    requests: Arc<Mutex<Vec<ReceivedRequest>>>,
    pub url: String,
}

impl ScriptedEndpoint {
    pub fn start(
        script: impl Fn(&ReceivedRequest) -> ScriptedReply + Send + Sync + 'static,
    ) -> Self {
        let server = Arc::new(Server::http("127.0.0.1:0").unwrap());
        let endpoint = Self {
            url: format!("http://{}", server.server_addr()),
            server,
            requests: Arc::default(),
        };
        let (server, requests, script) = (
            endpoint.server.clone(),
            endpoint.requests.clone(),
            Arc::new(script),
        );
        thread::spawn(move || {
            for mut incoming in server.incoming_requests() {
                let (requests, script) = (requests.clone(), script.clone());
                thread::spawn(move || {
                    let headers = incoming.headers().iter();
                    let request = ReceivedRequest {
                        path: incoming.url().to_owned(),
                        headers: headers
                            .map(|h| (h.field.to_string().to_lowercase(), h.value.to_string()))
                            .collect(),
                        body: serde_json::from_reader(incoming.as_reader()).unwrap_or_default(),
                    };
                    requests.lock().unwrap().push(request.clone());
                    let ScriptedReply {
                        status,
                        body,
                        header,
                    } = script(&request);
                    let mut response = Response::from_string(body).with_status_code(status);
                    if let Some((name, value)) = header {
                        response.add_header(Header::from_bytes(name, value).unwrap());
                    }
                    // A client that has reached its deadline is gone.
                    drop(incoming.respond(response));
                });
            }
        });
        endpoint
    }

    pub fn always(reply: ScriptedReply) -> Self {
        Self::start(move |_| reply.clone())
    }

    pub fn requests(&self) -> Vec<ReceivedRequest> {
        self.requests.lock().unwrap().clone()
    }

    /// A judge that asks this endpoint, with more `keys` under `[judge]`.
    pub fn judge(&self, keys: &str) -> Judge {
        judge_at(&self.url, keys, Path::new("."))
    }
}

impl Drop for ScriptedEndpoint {
    fn drop(&mut self) {
        self.server.unblock();
    }
}

/// A judge that asks `url`, with more `keys` under `[judge]` and its files in `dir`.
pub fn judge_at(url: &str, keys: &str, dir: &Path) -> Judge {
    let model = if keys.starts_with("model") {
        ""
    } else {
        "model = 'm'"
    };
    let policy =
        Policy::parse(format!("[judge]\nurl = '{url}'\n{model}\n{keys}").as_bytes()).unwrap();
    let environment = Environment::from_iter([("JUDGE_KEY", "key-from-env")]);
    Judge::new(&policy.judge, dir, &environment).unwrap()
}

/// A cache that a test can look into.
#[derive(Default)]
pub struct MemoryCache(pub RefCell<HashMap<String, String>>);

impl Cache for MemoryCache {
    fn get(&self, key: &str) -> Option<String> {
        self.0.borrow().get(key).cloned()
    }

    fn put(&self, key: &str, answer: &str) {
        self.0
            .borrow_mut()
            .insert(key.to_owned(), answer.to_owned());
    }
}

pub fn diff(path: &str, before: &str, after: &str) -> FileDiff {
    FileDiff {
        path: path.to_owned(),
        from: None,
        before: Some(Side::file(before)),
        after: Some(Side::file(after)),
    }
}

/// The ruling on one claim.
pub fn rule(judge: &Judge, questions: QuestionSet, cache: &dyn Cache) -> Ruling {
    judge.rule(vec![questions], cache, &mut |_, _| {}).remove(0)
}

/// Judges a claim of one file whose summary is its description, which makes one question.
pub fn ask_about(
    judge: &Judge,
    diff: &FileDiff,
    description: &str,
    cache: &dyn Cache,
) -> Vec<Finding> {
    let mut questions = judge.question_set(&POLICY, Some(description), &[]);
    questions.add(diff, Some(description));
    rule(judge, questions, cache).findings
}

/// Judges a small claim, in one question.
pub fn ask(judge: &Judge) -> Vec<Finding> {
    ask_about(
        judge,
        &diff("a.py", "a = 1\n", "a = 2\n"),
        "Raise a.",
        &NoCache,
    )
}

pub fn codes(findings: &[Finding]) -> Vec<Code> {
    findings.iter().map(|finding| finding.code).collect()
}
