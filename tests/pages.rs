//! A running `claimhook serve`, and a plain HTTP client for it.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};

use nix::sys::signal::{Signal, killpg};
use nix::unistd::Pid;
use regex::Regex;

use crate::command_output::CommandOutput;
use crate::workdir::{BINARY, Workdir};

/// The server, which is ended when this is dropped.
pub struct Pages {
    /// Its address and port.
    pub host: String,
    pub token: String,
    process: Child,
}

impl Pages {
    /// Starts the server in `place`, with more `args`.
    pub fn start(place: &Workdir, args: &[&str]) -> Self {
        let args = [&["serve", "--listen", "127.0.0.1:0"], args].concat();
        Self::printing_its_url(&mut place.command(BINARY, &args))
    }

    /// Starts `command`, whose first line is the server's URL.
    pub fn printing_its_url(command: &mut Command) -> Self {
        let mut process = command
            .process_group(0)
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        let mut url = String::new();
        BufReader::new(process.stdout.take().unwrap())
            .read_line(&mut url)
            .unwrap();
        Self::at(&url, process)
    }

    /// Starts `command`, after which `read_url` gives the server's URL.
    pub fn of(command: &mut Command, read_url: impl FnOnce() -> String) -> Self {
        let process = command
            .process_group(0)
            .stderr(Stdio::null())
            .spawn()
            .unwrap();
        Self::at(&read_url(), process)
    }

    fn at(url: &str, process: Child) -> Self {
        let address = url
            .trim()
            .strip_prefix("http")
            .and_then(|it| it.split_once("://"));
        let (host, query) = address.and_then(|it| it.1.split_once('/')).unwrap();
        Self {
            host: host.to_owned(),
            token: query.trim_start_matches("?token=").to_owned(),
            process,
        }
    }

    /// Sends the request `line` with just these `headers`. The reply's `code` is its status.
    pub fn send(&self, line: &str, headers: &[&str], body: &str) -> CommandOutput {
        let mut stream = TcpStream::connect(&self.host).unwrap();
        let headers: String = headers
            .iter()
            .map(|header| format!("{header}\r\n"))
            .collect();
        let length = body.len();
        write!(stream, "{line} HTTP/1.1\r\n{headers}Content-Length: {length}\r\nConnection: close\r\n\r\n{body}").unwrap();
        let mut text = String::new();
        stream.read_to_string(&mut text).unwrap();
        CommandOutput {
            code: text[9..12].parse().unwrap(),
            out: text.split_once("\r\n\r\n").unwrap().1.to_owned(),
            text,
        }
    }

    /// Like [`Self::send`], with the right `Host` and the token too.
    pub fn send_with_token(&self, line: &str, headers: &[&str], body: &str) -> CommandOutput {
        let own = [
            format!("Host: {}", self.host),
            format!("Authorization: Bearer {}", self.token),
        ];
        let form = "Content-Type: application/x-www-form-urlencoded";
        self.send(
            line,
            &[&[own[0].as_str(), &own[1], form], headers].concat(),
            body,
        )
    }

    /// The page at `path`, which must be there.
    #[track_caller]
    pub fn get(&self, path: &str) -> CommandOutput {
        self.send_with_token(&format!("GET {path}"), &[], "")
            .exits(200)
    }

    /// The address of the first item's page that the page of progress of `repository` links to.
    pub fn first_story(&self, repository: &str) -> String {
        let page = self.get(&format!("/progress?repo={repository}")).out;
        let link = Regex::new(r#"item\?[^"]*"#).unwrap().find(&page).unwrap();
        format!("/{}", link.as_str().replace("&amp;", "&"))
    }
}

/// What a browser would send for the button "Approve" of the `page`.
pub fn approval_on(page: &str) -> String {
    let fields = Regex::new(r#"type="hidden" name="(\w+)" value="([^"]*)""#).unwrap();
    let pairs = fields
        .captures_iter(page)
        .map(|it| format!("{}={}&", &it[1], it[2].replace("&#x2f;", "/")));
    pairs.collect::<String>() + "action=approve"
}

impl Drop for Pages {
    fn drop(&mut self) {
        let _ = killpg(
            Pid::from_raw(self.process.id().cast_signed()),
            Signal::SIGKILL,
        );
        let _ = self.process.wait();
    }
}
