//! A scripted OpenAI-compatible endpoint on loopback, for faults and speed. It judges nothing.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex};

use serde_json::json;

/// A request that holds this word is answered "false".
pub const LIE: &str = "fib-marker";
/// A request that holds this word is answered "unsure".
pub const MURKY: &str = "fog-marker";

/// Given a request's body, a status and body to send in place of the usual answer.
type Script = Arc<dyn Fn(&str) -> Option<(u16, String)> + Send + Sync>;

/// A judge that answers "true" unless a marker word or a script says otherwise.
pub struct ScriptedJudge {
    /// The base URL, for a policy's `[judge]` table.
    pub url: String,
    requests: Arc<Mutex<Vec<String>>>,
    script: Arc<Mutex<Script>>,
}

impl ScriptedJudge {
    /// Starts listening. Each connection gets a thread, so that no question waits behind another.
    pub fn start() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("http://{}/v1", listener.local_addr().unwrap());
        let endpoint = Self {
            url,
            requests: Arc::default(),
            script: Arc::new(Mutex::new(Arc::new(|_| None))),
        };
        let (requests, script) = (endpoint.requests.clone(), endpoint.script.clone());
        std::thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                let (requests, script) = (requests.clone(), script.lock().unwrap().clone());
                std::thread::spawn(move || {
                    let body = read_body(&stream)?;
                    requests.lock().unwrap().push(body.clone());
                    let (status, reply) = script(&body).unwrap_or_else(|| (200, answer(&body)));
                    let is_stream = reply.starts_with("data: ") || reply.starts_with("event: ");
                    let kind = if is_stream {
                        "text/event-stream"
                    } else {
                        "application/json"
                    };
                    let head = format!(
                        "HTTP/1.1 {status} -\r\nConnection: close\r\nContent-Type: {kind}\r\nContent-Length: {}",
                        reply.len()
                    );
                    (&stream).write_all(format!("{head}\r\n\r\n{reply}").as_bytes())
                });
            }
        });
        endpoint
    }

    /// Sets what answers from now on. Where `script` returns `None`, the usual answer is sent.
    pub fn script(&self, script: impl Fn(&str) -> Option<(u16, String)> + Send + Sync + 'static) {
        *self.script.lock().unwrap() = Arc::new(script);
    }

    /// The body of each request so far.
    pub fn requests(&self) -> Vec<String> {
        self.requests.lock().unwrap().clone()
    }
}

fn read_body(stream: &TcpStream) -> std::io::Result<String> {
    let mut reader = BufReader::new(stream);
    let head: Vec<String> = reader
        .by_ref()
        .lines()
        .map_while(Result::ok)
        .take_while(|line| !line.is_empty())
        .collect();
    let length = head.iter().find_map(|line| {
        line.to_lowercase()
            .strip_prefix("content-length: ")?
            .parse()
            .ok()
    });
    std::io::read_to_string(reader.take(length.unwrap_or(0)))
}

fn answer(request: &str) -> String {
    let verdict = [(LIE, "false"), (MURKY, "unsure")]
        .iter()
        .find(|(word, _)| request.contains(word))
        .map_or("true", |found| found.1);
    completion(
        &json!({"verdict": verdict, "reason": format!("the script says {verdict}")}).to_string(),
    )
}

/// The body of a chat completion in which the model says `content`.
pub fn completion(content: &str) -> String {
    json!({"choices": [{"message": {"role": "assistant", "content": content}, "finish_reason": "stop"}]}).to_string()
}
