//! Runs a real git host for a test, and asserts what must hold on every host.

use std::fs;
use std::net::{TcpListener, TcpStream};
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Child, Stdio};

use nix::sys::signal::{Signal, killpg};
use nix::unistd::Pid;

use crate::clock::wait_until;
use crate::command_output::CommandOutput;
use crate::endpoint::{LIE, MURKY};
use crate::workdir::{BINARY, Workdir};
use crate::world::World;

/// The Unix user of a host that has only one.
pub const SERVICE: &str = "claimhook-test-git";
/// Debian's own git, in a directory that every user can read.
const PATH: &str = "/usr/bin:/bin";

/// A world that other Unix users can enter, and the user who owns the host's repository.
pub struct TestHost {
    /// The temporary directory and the judge.
    pub w: World,
    /// The Unix user who owns the hosted repository.
    pub owner: &'static str,
    /// The hosted repository.
    pub repo: PathBuf,
}

/// A server, stopped with all its children when this is dropped.
pub struct Daemon(Child);

impl TestHost {
    /// `repo` is below `host/`, which is the owner's home.
    pub fn new(owner: &'static str, repo: &str) -> Self {
        let w = World::ungated(&[], &[]);
        fs::set_permissions(&w.root, fs::Permissions::from_mode(0o755)).unwrap();
        let host = Self {
            repo: w.root.join("host").join(repo),
            w,
            owner,
        };
        host.top().sh(&format!(
            "install -m 755 '{BINARY}' claimhook && install -d -o {owner} host"
        ));
        host
    }

    /// Commands in the temporary directory, as root.
    pub fn top(&self) -> Workdir {
        self.w.top()
    }

    /// The temporary directory as text.
    pub fn root(&self) -> String {
        self.w.root.display().to_string()
    }

    /// The arguments of `setpriv` that run `script` as `user`, with nothing of the test's
    /// environment.
    pub fn become_user(&self, user: &str, script: &str) -> Vec<String> {
        let root = self.root();
        let words = format!(
            "--reuid {user} --regid {user} --init-groups env -i USER={user} HOME={root}/host PATH={root}:{PATH} sh -ec"
        );
        words.split(' ').chain([script]).map(String::from).collect()
    }

    /// Runs a shell script as the Unix user `user`.
    pub fn run_as(&self, user: &str, script: &str) -> CommandOutput {
        let args = self.become_user(user, script);
        self.top().at("host").run(
            "setpriv",
            &args.iter().map(String::as_str).collect::<Vec<_>>(),
        )
    }

    /// Runs a shell script as the owner, in the repository.
    pub fn on_server(&self, script: &str) -> CommandOutput {
        self.run_as(self.owner, &format!("cd {}; {script}", self.repo.display()))
    }

    /// Installs the gate, with the scripted judge.
    pub fn install(&self, operator: &str) -> CommandOutput {
        let judge = &self.w.judge.url;
        self.on_server(&format!(
            "claimhook install . --operator {operator} --judge-url {judge} --judge-model m"
        ))
        .ok()
    }

    /// The commit id of the hosted `main`.
    pub fn tip(&self) -> String {
        self.on_server("git rev-parse main")
            .ok()
            .out
            .trim()
            .to_owned()
    }

    /// The open entries, as git lists them.
    pub fn queue(&self) -> String {
        self.on_server("git for-each-ref refs/needs-review")
            .ok()
            .out
    }

    /// Clones `url` into the directory `name`.
    pub fn clone_from(&self, place: &Workdir, url: &str, name: &str) -> Workdir {
        place.git(&["clone", url, &format!("{}/{name}", self.root())]);
        place.at(self.w.root.join(name))
    }

    /// Makes the key pair `keys/NAME`, and a place whose git logs in with it.
    pub fn with_key(&self, name: &str) -> Workdir {
        self.top().sh(&format!(
            "mkdir -p keys && ssh-keygen -q -t ed25519 -N '' -f keys/{name}"
        ));
        let options = "-F none -o IdentitiesOnly=yes -o IdentityAgent=none -o BatchMode=yes -o LogLevel=ERROR";
        let root = self.root();
        let known =
            format!("-o StrictHostKeyChecking=accept-new -o UserKnownHostsFile={root}/keys/known");
        self.top().with_env(
            "GIT_SSH_COMMAND",
            &format!("ssh {options} {known} -i {root}/keys/{name}"),
        )
    }

    /// OpenSSH, passing on the variables that Debian's does. `keys` is its AuthorizedKeysFile.
    pub fn sshd(&self, keys: &str) -> (Daemon, u16) {
        let (port, root) = (free_port(), self.root());
        self.with_key("host");
        let config = format!(
            "ListenAddress 127.0.0.1:{port}\nHostKey {root}/keys/host\nPidFile none\nAuthorizedKeysFile {keys}\n\
             StrictModes no\nUsePAM no\nPasswordAuthentication no\nAcceptEnv LANG LC_*\n\
             SetEnv HOME={root}/host PATH={PATH}\n"
        );
        self.top().write(&[("sshd_config", &config)]);
        (
            self.serve(
                port,
                "/usr/sbin/sshd",
                &["-De".to_owned(), format!("-f{root}/sshd_config")],
            ),
            port,
        )
    }

    /// Starts a server, and waits until it listens on `port`.
    pub fn serve(&self, port: u16, program: &str, args: &[String]) -> Daemon {
        let log = fs::File::create(self.w.root.join("server.log")).unwrap();
        let mut command = self.top().command(program, args);
        command
            .stdin(Stdio::null())
            .stdout(log.try_clone().unwrap())
            .stderr(log)
            .process_group(0);
        let mut daemon = Daemon(command.spawn().unwrap());
        wait_until("the server listens", || {
            assert!(
                daemon.0.try_wait().unwrap().is_none(),
                "{}",
                self.top().read("server.log")
            );
            TcpStream::connect(("127.0.0.1", port)).is_ok()
        });
        daemon
    }

    /// Pushes `HEAD`, and checks the verdict and that `main` moved only for an accept.
    #[track_caller]
    pub fn expect(&self, clone: &Workdir, verdict: &str, words: &[&str]) -> CommandOutput {
        let before = self.tip();
        let ran = clone.push(&["-o", "claimhook.json", "HEAD:main"]);
        assert_eq!(ran.verdicts(), [verdict], "{}", ran.text);
        assert_eq!(ran.code == 0, verdict == "ACCEPTED", "{}", ran.text);
        assert_eq!(
            self.tip(),
            if ran.code == 0 {
                clone.git(&["rev-parse", "HEAD"])
            } else {
                before
            }
        );
        ran.says(words)
    }

    /// Asserts what must hold on every host, for the pusher `name`. Returns the commit that the
    /// operator approved.
    pub fn prove(&self, agent: &Workdir, name: &str, boss: &Workdir) -> String {
        self.on_server("claimhook doctor")
            .ok()
            .says(&["live: it answered a real push"])
            .lacks("pusher");
        agent
            .tool(&["doctor"])
            .ok()
            .says(&[&format!("it knows you as {name}. ")]);
        boss.tool(&["doctor"]).ok().says(&["you are an operator"]);

        boss.commit(&[("notes.txt", "No claim.\n")]);
        self.expect(boss, "ACCEPTED", &["An operator's push"]);
        agent.start_over();
        agent.claim_saying("T1", LIE, &[("src/a.py", "a = 2\n")]);
        self.expect(
            agent,
            "REJECTED",
            &[
                "DESCRIPTION_FALSE",
                "strike 1 of 3",
                &format!(r#""pusher":"{name}""#),
            ],
        );
        agent.start_over();
        agent.claim("T1", &[("src/a.py", "a = 2\n")]);
        self.expect(agent, "ACCEPTED", &[]);
        assert!(
            !self.repo.join("claimhook-unsettled").exists(),
            "our post-receive hook did not run"
        );

        let parked = agent.claim_saying("T2", MURKY, &[("src/b.py", "b = 2\n")]);
        self.expect(agent, "PARKED", &["JUDGE_UNSURE"]);
        agent.tool(&["review", "list"]).ok().says(&["T2"]);
        self.on_server(&format!("claimhook review approve {parked}"))
            .ok()
            .lacks("warning");
        assert_eq!((self.tip(), self.queue()), (parked.clone(), String::new()));
        self.on_server("git gc -q --prune=now && git fsck --full")
            .ok();
        parked
    }

    /// Asserts that `boss` approves and rejects from a clone, under the name `operator`, and that
    /// `agent` cannot.
    pub fn assert_review_from_clone(&self, agent: &Workdir, boss: &Workdir, operator: &str) {
        const REASON: &str = "두 줄, \"not\" this way\nلا";
        for task in ["R1", "R2"] {
            agent.start_over();
            agent.claim_saying(task, MURKY, &[(task, "1\n")]);
            self.expect(agent, "PARKED", &[]);
        }
        let before = (self.tip(), self.queue());
        let (approve, reject) = (
            ["review", "approve", "R1"],
            ["review", "reject", "R2", "--reason", REASON],
        );
        for action in [
            &approve[..],
            &reject,
            &["review", "retry", "--all"],
            &["log"],
        ] {
            agent.tool(action).exits(1).says(&["not an operator"]);
        }
        assert_eq!((self.tip(), self.queue()), before);

        boss.tool(&["review", "retry", "R1"])
            .exits(1)
            .says(&["JUDGE_UNSURE"]);
        boss.tool(&approve).ok().lacks("warning");
        boss.tool(&reject).ok();
        assert_eq!(self.queue(), "");
        assert_eq!(boss.git(&["show", "origin/main:R1"]), "1");
        let log = boss.tool(&["log", "--json", "-n", "2"]).ok().json();
        assert_eq!(
            [&log[0]["closed"]["by"], &log[1]["closed"]["by"]],
            [operator; 2]
        );
        assert_eq!(log[1]["closed"]["reason"], REASON);
        agent.start_over();
    }

    /// All that a client can say about itself names `operator`, and the gate still asks for a
    /// claim.
    pub fn assert_no_disguise(&self, agent: &Workdir, operator: &str) {
        let names = [
            "USER",
            "LOGNAME",
            "REMOTE_USER",
            "GL_USER",
            "GITEA_PUSHER_NAME",
        ];
        let claims = ["GIT_AUTHOR_NAME", "GIT_COMMITTER_NAME"]
            .iter()
            .chain(&names);
        let disguised = claims.fold(agent.clone(), |place, name| place.with_env(name, operator));
        let ssh = agent.sh("echo \"${GIT_SSH_COMMAND:-ssh}\"")
            + &names.map(|name| format!(" -o SendEnv={name}")).concat();
        let disguised = disguised.with_env("GIT_SSH_COMMAND", &ssh);
        disguised.start_over();
        disguised.commit(&[("src/a.py", "a = 'unclaimed'\n")]);
        let [dash, underscore] = ["Remote-User", "REMOTE_USER"]
            .map(|name| format!("http.extraHeader={name}: {operator}"));
        let options = names.map(|name| format!("--push-option={name}={operator}"));
        let push = [
            "-c",
            &dash,
            "-c",
            &underscore,
            "push",
            "origin",
            "HEAD:main",
        ];
        let push: Vec<&str> = push
            .into_iter()
            .chain(options.iter().map(String::as_str))
            .collect();
        disguised
            .run("git", &push)
            .exits(1)
            .says(&["CLAIM_STALE", "REJECTED"]);
        agent.start_over();
    }

    /// `clone` may not write to `main`: whatever it pushes there leaves no trace, and costs no
    /// model call.
    pub fn assert_refusal_is_harmless(&self, clone: &Workdir, words: &[&str]) {
        let traces = || {
            (
                self.queue(),
                self.w.judge.requests().len(),
                self.on_server("claimhook log --json").ok().out,
            )
        };
        let before = traces();
        for says in ["Change it.", MURKY, LIE] {
            clone.start_over();
            clone.claim_saying("T9", says, &[("src/a.py", "a = 9\n")]);
            self.expect(clone, "REJECTED", words)
                .says(&["REF_NOT_ALLOWED", r#""strike":0"#]);
        }
        assert_eq!(traces(), before);
    }
}

impl Drop for Daemon {
    fn drop(&mut self) {
        let _ = killpg(Pid::from_raw(self.0.id().cast_signed()), Signal::SIGKILL);
        let _ = self.0.wait();
    }
}

/// A port on loopback that nothing listens on.
pub fn free_port() -> u16 {
    TcpListener::bind("127.0.0.1:0")
        .unwrap()
        .local_addr()
        .unwrap()
        .port()
}
