//! Gitea over HTTP, and over its own SSH server for a deploy key.

use serde_json::{Value, json};

use super::test_host::{Daemon, SERVICE, TestHost, free_port};
use crate::clock::wait_until;
use crate::command_output::CommandOutput;
use crate::endpoint::ScriptedJudge;
use crate::hosted::project::Hosted;
use crate::hosted::week::{FIRST_ITEMS, run_week};

const PASSWORD: &str = "not-a-secret-1";

/// Nothing in it reaches beyond loopback.
fn config(root: &str, port: u16, ssh_port: u16) -> String {
    format!(
        "RUN_USER = {SERVICE}\nWORK_PATH = {root}/host\n\
         [server]\nHTTP_ADDR = 127.0.0.1\nHTTP_PORT = {port}\nDOMAIN = 127.0.0.1\nOFFLINE_MODE = true\n\
         START_SSH_SERVER = true\nSSH_LISTEN_HOST = 127.0.0.1\nSSH_PORT = {ssh_port}\n\
         SSH_SERVER_HOST_KEYS = {root}/host/host-key\n\
         [database]\nDB_TYPE = sqlite3\nSQLITE_JOURNAL_MODE = WAL\nSQLITE_TIMEOUT = 20000\n\
         [repository]\nROOT = {root}/host/repositories\n\
         [security]\nINSTALL_LOCK = true\nPASSWORD_HASH_ALGO = pbkdf2_v1\n\
         [cron.update_checker]\nENABLED = false\n[actions]\nENABLED = false\n[mirror]\nENABLED = false\n\
         [picture]\nDISABLE_GRAVATAR = true\nENABLE_FEDERATED_AVATAR = false\n\
         [webhook]\nALLOWED_HOST_LIST = loopback\n"
    )
}

/// A running Gitea with four accounts.
struct Gitea<'a> {
    s: &'a TestHost,
    /// The shell command that starts its program.
    program: String,
    port: u16,
    ssh_port: u16,
    _daemon: Daemon,
}

impl<'a> Gitea<'a> {
    fn start(s: &'a TestHost) -> Self {
        let (root, port, ssh_port) = (s.root(), free_port(), free_port());
        let program = std::env::var("GITEA").expect("GITEA names the gitea binary");
        let gitea = format!("{program} --config {root}/host/app.ini");
        s.top()
            .write(&[("host/app.ini", &config(&root, port, ssh_port))]);
        s.top().sh(&format!("chown {SERVICE} host/app.ini"));
        s.run_as(
            SERVICE,
            &format!("ssh-keygen -q -t ed25519 -N '' -f host-key; {gitea} migrate"),
        )
        .ok();
        for user in ["admin-only", "boss", "agent", "reader"] {
            let account =
                format!("--username {user} --email {user}@example.com --password {PASSWORD}");
            let admin = user == "admin-only";
            s.run_as(
            SERVICE,
            &format!(
                "{gitea} admin user create {account} --admin={admin} --must-change-password=false"
            ),
        )
        .ok();
        }
        let daemon = s.serve(
            port,
            "setpriv",
            &s.become_user(SERVICE, &format!("exec {gitea} web")),
        );

        Self {
            s,
            program: gitea,
            port,
            ssh_port,
            _daemon: daemon,
        }
    }

    fn url(&self, user: &str, path: &str) -> String {
        format!("http://{user}:{PASSWORD}@127.0.0.1:{}/{path}", self.port)
    }

    /// Calls the API as `user`.
    fn call(&self, user: &str, method: &str, path: &str, body: Value) -> CommandOutput {
        let (url, body) = (self.url(user, &format!("api/v1/{path}")), body.to_string());
        let args = [
            "-sS",
            "--fail-with-body",
            "-X",
            method,
            "--json",
            &body,
            &url,
        ];
        self.s.top().run("curl", &args)
    }
}

#[test]
#[ignore = "run by .ci/hosts"]
fn gitea_with_no_gate_merges_three_nights_in_three_ways() {
    let s = TestHost::new(SERVICE, "repositories/boss/app.git");
    let gitea = Gitea::start(&s);
    let call = |path: &str, body: Value| gitea.call("boss", "POST", path, body);
    call(
        "user/repos",
        json!({"name": "app", "default_branch": "main"}),
    )
    .ok();
    let world = Hosted::world(&FIRST_ITEMS);
    world.work.git(&[
        "remote",
        "set-url",
        "origin",
        &gitea.url("boss", "boss/app.git"),
    ]);
    world.work.push(&["main"]).ok();
    run_week(&Hosted::around(world), |how| {
        let request = json!({"title": "A night", "head": how, "base": "main"});
        let number = call("repos/boss/app/pulls", request).ok().json()["number"].clone();
        wait_until("the pull request merges", || {
            let merge = json!({"Do": how, "delete_branch_after_merge": true});
            call(&format!("repos/boss/app/pulls/{number}/merge"), merge).code == 0
        });
    });
}

#[test]
#[ignore = "run by .ci/hosts"]
fn gitea_notices_what_lands_and_keeps_its_own_rules() {
    let s = TestHost::new(SERVICE, "repositories/boss/app.git");
    let server = Gitea::start(&s);
    let (gitea, ssh_port) = (&server.program, server.ssh_port);
    let url = |user: &str, path: &str| server.url(user, path);
    let try_call =
        |user: &str, method: &str, path: &str, body: Value| server.call(user, method, path, body);
    let call = |user: &str, method: &str, path: &str, body: Value| {
        try_call(user, method, &format!("repos/boss/App/{path}"), body)
    };

    let webhook = ScriptedJudge::start();
    try_call(
        "boss",
        "POST",
        "user/repos",
        json!({"name": "App", "default_branch": "main"}),
    )
    .ok();
    call(
        "boss",
        "PUT",
        "collaborators/agent",
        json!({"permission": "write"}),
    )
    .ok();
    call(
        "boss",
        "PUT",
        "collaborators/reader",
        json!({"permission": "read"}),
    )
    .ok();
    let hook = json!({"url": webhook.url, "content_type": "json"});
    call(
        "boss",
        "POST",
        "hooks",
        json!({"type": "gitea", "active": true, "events": ["push"], "config": hook}),
    )
    .ok();
    s.w.work
        .git(&["push", &url("boss", "boss/App.git"), "main"]);
    s.install("boss").says(&["pusher     $GITEA_PUSHER_NAME"]);
    s.on_server("git config --local core.hooksPath").exits(1);
    s.run_as(SERVICE, &format!("{gitea} admin regenerate hooks"))
        .ok();

    let [boss, agent, reader] = ["boss", "agent", "reader"]
        .map(|user| s.clone_from(&s.top(), &url(user, "boss/App.git"), user));
    let approved = s.prove(&agent, "agent", &boss);
    let pusher_of = |commit: &str| {
        let events = webhook
            .requests()
            .into_iter()
            .map(|body| serde_json::from_str::<Value>(&body).unwrap());
        events
            .filter(|event| event["after"] == commit)
            .map(|event| event["pusher"]["login"].clone())
            .next()
    };
    for (commit, pusher) in [
        (agent.git(&["rev-parse", "HEAD~"]), "agent"),
        (approved, "boss"),
    ] {
        wait_until("Gitea sends its push event", || {
            pusher_of(&commit).is_some()
        });
        assert_eq!(pusher_of(&commit).unwrap(), pusher);
    }
    s.assert_review_from_clone(&agent, &boss, "boss");
    s.assert_no_disguise(&agent, "boss");
    s.assert_refusal_is_harmless(&reader, &["Gitea refuses this push"]);

    // Gitea names a deploy key after the repository's owner, who is the operator here.
    let key = s.with_key("deploy");
    call(
        "boss",
        "POST",
        "keys",
        json!({"title": "k", "key": s.top().read("keys/deploy.pub"), "read_only": false}),
    )
    .ok();
    let deploy = s.clone_from(
        &key,
        &format!("ssh://{SERVICE}@127.0.0.1:{ssh_port}/boss/App.git"),
        "deploy",
    );
    deploy
        .tool(&["log"])
        .exits(1)
        .says(&["deploy key 1, who is not an operator"]);
    s.assert_no_disguise(&deploy, "boss");
    deploy.claim("T3", &[("src/a.py", "a = 3\n")]);
    s.expect(&deploy, "ACCEPTED", &[r#""pusher":"deploy key 1""#]);

    // An edit in the browser is a push with no claim, and a pull request merges work that has had
    // one.
    let before = s.tip();
    call(
        "agent",
        "POST",
        "contents/new.txt",
        json!({"content": "eAo="}),
    )
    .exits(22);
    assert_eq!(s.tip(), before);
    agent.start_over();
    let topic = agent.claim("T4", &[("src/a.py", "a = 4\n")]);
    agent.push(&["HEAD:refs/heads/topic"]).ok();
    call(
        "agent",
        "POST",
        "pulls",
        json!({"title": "T4", "head": "topic", "base": "main"}),
    )
    .ok();
    s.on_server("git rev-parse refs/pull/1/head")
        .says(&[&topic]);
    agent.push(&["HEAD:refs/pull/2/head"]).exits(1);
    wait_until("the pull request merges", || {
        call("agent", "POST", "pulls/1/merge", json!({"Do": "merge"})).code == 0
    });
    s.on_server("git rev-parse main^2").says(&[&topic]);

    call(
        "boss",
        "POST",
        "branch_protections",
        json!({"rule_name": "main", "enable_push": false}),
    )
    .ok();
    s.assert_refusal_is_harmless(&agent, &["protected branch"]);

    s.on_server("rm hooks/pre-receive.d/zz-claimhook; claimhook doctor")
        .exits(2)
        .says(&["zz-claimhook is missing"]);
}
