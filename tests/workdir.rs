//! Runs commands and makes commits in a directory, with nothing of the test's own environment.

use std::ffi::OsStr;
use std::fs;
use std::io::Write;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use serde_json::{Value, json};

use crate::command_output::CommandOutput;

/// The claimhook under test.
pub const BINARY: &str = env!("CARGO_BIN_EXE_claimhook");
/// The usual claim file.
pub const CLAIM: &str = ".claim/claim.json";
/// As the content of a file, deletes it.
pub const GONE: &str = "\0gone";

/// A directory to run commands in, and who runs them.
#[derive(Clone)]
pub struct Workdir {
    /// Where commands start.
    pub dir: PathBuf,
    home: PathBuf,
    env: Vec<(String, String)>,
    /// Counts the claims written so far, so that no two are alike.
    claims: Arc<AtomicUsize>,
}

impl Workdir {
    /// Commands in `home`, which is also their home directory.
    pub fn new(home: &Path) -> Self {
        Self {
            dir: home.to_owned(),
            home: home.to_owned(),
            env: Vec::new(),
            claims: Arc::default(),
        }
    }

    /// The same user in `dir`, which may be relative to this directory.
    pub fn at(&self, dir: impl AsRef<Path>) -> Self {
        Self {
            dir: self.dir.join(dir),
            ..self.clone()
        }
    }

    /// The same directory, with `pusher` as the name that the gate sees.
    pub fn by(&self, pusher: &str) -> Self {
        self.with_env("PUSHER", pusher)
    }

    /// The same directory, with one more environment variable.
    pub fn with_env(&self, key: &str, value: &str) -> Self {
        let mut place = self.clone();
        place.env.push((key.to_owned(), value.to_owned()));
        place
    }

    /// The directory as text.
    pub fn path(&self) -> &str {
        self.dir.to_str().unwrap()
    }

    /// A command that is set up but not started.
    pub fn command(&self, program: &str, args: &[impl AsRef<OsStr>]) -> Command {
        let path = format!(
            "{}:{}",
            Path::new(BINARY).parent().unwrap().display(),
            std::env::var("PATH").unwrap()
        );
        let mut command = Command::new(program);
        command
            .args(args)
            .current_dir(&self.dir)
            .env_clear()
            .env("PATH", path)
            .env("HOME", &self.home);
        command.envs([
            ("LC_ALL", "C.UTF-8"),
            ("TZ", "UTC"),
            ("GIT_CONFIG_NOSYSTEM", "1"),
            ("GIT_EDITOR", "true"),
            // Scripted agents keep their notes in the home directory. Tests of the sandbox set it.
            ("CLAIMHOOK_AGENT_SANDBOX", "none"),
        ]);
        command.envs(self.env.iter().cloned());
        command
    }

    /// Runs a program to its end, with empty input.
    pub fn run(&self, program: &str, args: &[&str]) -> CommandOutput {
        self.feed(program, args, b"")
    }

    /// Runs a program to its end, with `input` on its standard input.
    pub fn feed(&self, program: &str, args: &[&str], input: &[u8]) -> CommandOutput {
        let mut command = self.command(program, args);
        let mut child = command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()
            .unwrap();
        let mut stdin = child.stdin.take().unwrap();
        let output = std::thread::scope(|scope| {
            scope.spawn(move || stdin.write_all(input));
            child.wait_with_output().unwrap()
        });
        let out = String::from_utf8_lossy(&output.stdout).into_owned();
        CommandOutput {
            code: output.status.code().unwrap_or(-1),
            text: format!("{out}{}", String::from_utf8_lossy(&output.stderr)),
            out,
        }
    }

    /// Runs git, which must succeed, and returns its trimmed output.
    #[track_caller]
    pub fn git(&self, args: &[&str]) -> String {
        self.run("git", args).ok().out.trim().to_owned()
    }

    /// Runs a shell script, which must succeed, and returns its trimmed output.
    #[track_caller]
    pub fn sh(&self, script: &str) -> String {
        self.run("sh", &["-ec", script]).ok().out.trim().to_owned()
    }

    /// Runs claimhook.
    pub fn tool(&self, args: &[&str]) -> CommandOutput {
        self.run(BINARY, args)
    }

    /// Runs `git push origin`.
    pub fn push(&self, args: &[&str]) -> CommandOutput {
        self.run("git", &[&["push", "origin"], args].concat())
    }

    /// Writes each file, given as its path and its content.
    pub fn write(&self, files: &[(&str, &str)]) {
        for &(name, content) in files {
            let path = self.dir.join(name);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            if content == GONE {
                fs::remove_file(path)
            } else {
                fs::write(path, content)
            }
            .unwrap();
        }
    }

    /// Writes an executable shell script.
    pub fn script(&self, name: &str, body: &str) {
        self.write(&[(name, &format!("#!/bin/sh\n{body}\n"))]);
        fs::set_permissions(self.dir.join(name), fs::Permissions::from_mode(0o755)).unwrap();
    }

    /// The text of a file.
    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.dir.join(name)).unwrap()
    }

    /// Commits `files`, and whatever else has changed, with no claim.
    pub fn commit(&self, files: &[(&str, &str)]) -> String {
        self.write(files);
        self.sh("git add -Af && git commit -q --allow-empty -m work && git rev-parse HEAD")
    }

    /// Commits `files` with an honest claim.
    pub fn claim(&self, task: &str, files: &[(&str, &str)]) -> String {
        self.claim_saying(task, "Change it.", files)
    }

    /// Commits `files` with a claim that gives each the description `says`.
    pub fn claim_saying(&self, task: &str, says: &str, files: &[(&str, &str)]) -> String {
        let paths: Vec<&str> = files.iter().map(|file| file.0).collect();
        self.write(&[(CLAIM, &self.claim_json(task, says, &paths))]);
        self.commit(files)
    }

    /// Commits `files` with a claim that lists `paths`.
    pub fn claim_listing(&self, task: &str, paths: &[&str], files: &[(&str, &str)]) -> String {
        self.write(&[(CLAIM, &self.claim_json(task, "Change it.", paths))]);
        self.commit(files)
    }

    /// A claim unlike any before it.
    pub fn claim_json(&self, task: &str, says: &str, paths: &[&str]) -> String {
        let changes: Vec<Value> = paths
            .iter()
            .map(|path| json!({"path": path, "description": says}))
            .collect();
        let summary = format!("Step {}.", self.claims.fetch_add(1, Ordering::Relaxed));
        format!(
            "{:#}",
            json!({"task_id": task, "summary": summary, "changes": changes})
        )
    }

    /// Drops all local work, and moves to the server's `main`.
    pub fn start_over(&self) {
        self.sh("git fetch -q origin && git reset -q --hard origin/main");
    }
}
