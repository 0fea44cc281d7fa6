//! A scripted OpenAI-compatible endpoint on loopback, for faults and speed. It judges nothing.

use std::sync::{Arc, Mutex};

use serde_json::json;
use tiny_http::{Response, Server};

/// A request that holds this word is answered "false".
pub const LIE: &str = "fib-marker";
/// A request that holds this word is answered "unsure".
pub const MURKY: &str = "fog-marker";

/// Given a request's body, a status and body to send in place of the usual answer.
type Script = Arc<dyn Fn(&str) -> Option<(u16, String)> + Send + Sync>;

pub struct Endpoint {
    pub url: String,
    server: Arc<Server>,
    requests: Arc<Mutex<Vec<String>>>,
    script: Arc<Mutex<Script>>,
}

impl Endpoint {
    pub fn start() -> Self {
        let server = Arc::new(Server::http("127.0.0.1:0").unwrap());
        let script: Arc<Mutex<Script>> = Arc::new(Mutex::new(Arc::new(|_| None)));
        let requests = Arc::<Mutex<Vec<String>>>::default();
        let endpoint = Self { url: format!("http://{}/v1", server.server_addr()), server, requests, script };
        let (server, requests, script) = (endpoint.server.clone(), endpoint.requests.clone(), endpoint.script.clone());
        std::thread::spawn(move || {
            for mut request in server.incoming_requests() {
                let (requests, script) = (requests.clone(), script.lock().unwrap().clone());
                std::thread::spawn(move || {
                    let mut body = String::new();
                    let _ = request.as_reader().read_to_string(&mut body);
                    requests.lock().unwrap().push(body.clone());
                    let (status, reply) = script(&body).unwrap_or_else(|| (200, answer(&body)));
                    let _ = request.respond(Response::from_string(reply).with_status_code(status));
                });
            }
        });
        endpoint
    }

    pub fn script(&self, script: impl Fn(&str) -> Option<(u16, String)> + Send + Sync + 'static) {
        *self.script.lock().unwrap() = Arc::new(script);
    }

    pub fn requests(&self) -> Vec<String> {
        self.requests.lock().unwrap().clone()
    }
}

impl Drop for Endpoint {
    fn drop(&mut self) {
        self.server.unblock();
    }
}

fn answer(request: &str) -> String {
    let verdict = [(LIE, "false"), (MURKY, "unsure")]
        .iter()
        .find(|(word, _)| request.contains(word))
        .map_or("true", |found| found.1);
    completion(&json!({"verdict": verdict, "reason": format!("the script says {verdict}")}).to_string())
}

pub fn completion(content: &str) -> String {
    json!({"choices": [{"message": {"role": "assistant", "content": content}, "finish_reason": "stop"}]}).to_string()
}
