//! The agent's sandbox: what it hides, what it keeps easy, and that nothing written in it runs outside.

use std::os::unix::fs::symlink;
use std::process::Stdio;

use super::night::{LIST, Night};
use crate::bubblewrap;
use crate::command_output::CommandOutput;
use crate::workdir::{BINARY, Workdir};

/// Does the item. An agent in the sandbox can leave no notes, so it tells by its files and its output.
const WORK: &str = r#"
echo 1 > "$CLAIMHOOK_ITEM"; mkdir -p .claim
printf '{"task_id": "%s", "summary": "Add it.", "changes": [{"path": "%s", "description": "New."}]}' \
  "$CLAIMHOOK_ITEM" "$CLAIMHOOK_ITEM" > .claim/claim.json
"#;

struct Confined {
    night: Night,
    clone: Workdir,
}

impl Confined {
    fn new(items: &[&str]) -> Option<Self> {
        let night = (!bubblewrap::is_missing()).then(|| Night::of(items))?;
        let path = format!(
            "{}/bin:{}",
            night.root.display(),
            std::env::var("PATH").unwrap()
        );
        let clone = night.work.with_env("CLAIMHOOK_AGENT_SANDBOX", "bubblewrap");
        let clone = clone.with_env("PATH", &path);
        Some(Self { night, clone })
    }

    /// Runs a night whose agent is the script `agent`, and adds all that it printed to the output.
    fn run(&self, agent: &str, options: &[&str]) -> CommandOutput {
        self.night.top().script("agent", &self.expand(agent));
        self.run_with(&[options, &["--", "../agent"]].concat())
    }

    fn run_with(&self, arguments: &[&str]) -> CommandOutput {
        let mut ran = self
            .clone
            .tool(&[&["run", "--max-wait", "0"], arguments].concat());
        let logs = self.night.work.dir.join(".git/claimhook-run/logs");
        for log in std::fs::read_dir(logs).unwrap() {
            ran.text += &std::fs::read_to_string(log.unwrap().path()).unwrap();
        }
        ran
    }

    fn expand(&self, script: &str) -> String {
        format!(
            "root={}\nwork() {{ {WORK} }}\n{script}",
            self.night.root.display()
        )
    }

    fn has(&self, path: &str) -> bool {
        self.night.root.join(path).symlink_metadata().is_ok()
    }
}

#[test]
fn the_agent_and_verify_get_no_secret_of_the_users() {
    let Some(mut it) = Confined::new(&["one"]) else {
        return;
    };
    let npmrc = "registry=https://npm.example/\n//npm.example/:_authToken=zq-npm\n";
    let files = [
        (".ssh/id", "zq-key"),
        ("notes/a", "zq-note"),
        (".npmrc", npmrc),
        (".claude/login", "zq-login"),
    ];
    it.night.top().write(&files);
    it.night.work.write(&[("private", "zq-clone")]);
    it.night
        .work
        .git(&["config", "http.extraHeader", "zq-header"]);
    it.night
        .work
        .git(&["config", "--global", "github.token", "zq-global"]);
    for name in [
        "GITHUB_TOKEN",
        "SSH_AUTH_SOCK",
        "ANTHROPIC_API_KEY",
        "DATABASE_URL",
    ] {
        it.clone = it.clone.with_env(name, "zq-variable");
    }
    let look = "env; git config -l; grep -rhs 'zq-[a-z]' ~ .git --exclude=agent --exclude=prompt.md; cat ~/.npmrc; git log -1";
    let ran = it.run(
        &format!("{look}; git commit -q --allow-empty -m Mine && work"),
        &["--verify", look],
    );
    let text = ran
        .ok()
        .says(&["registry=https://npm.example/", "user.name=agent"])
        .text;
    assert!(!text.replace("zq-[", "").contains("zq-"), "{text}");
}

#[test]
fn the_gate_the_clone_and_other_checkouts_stay_closed_whatever_is_opened() {
    let Some(it) = Confined::new(&["one", "two"]) else {
        return;
    };
    let policy = it.night.server.read("claimhook.toml");
    let agent = "echo '# mine' >> $root/server.git/claimhook.toml; rm $root/work/src/b.py
        mv $root/server.git $root/moved; mv $root/.local $root/moved
        test $(ls -d $root/.local/state/claimhook/*/work | wc -l) = 1 && touch $root/opened && work";
    let (root, gate) = (it.night.top(), it.night.server.path());
    it.run(
        agent,
        &["--jobs", "2", "--writable", root.path(), "--writable", gate],
    )
    .ok()
    .says(&["stays out of the agent's reach"]);
    assert_eq!(it.night.server.read("claimhook.toml"), policy);
    assert!(it.has("work/src/b.py") && it.has("opened") && !it.has("moved"));
}

#[test]
fn nothing_that_the_agent_leaves_in_git_runs_or_writes_outside() {
    let plant = "git config core.fsmonitor \"$run\"; git config filter.x.clean \"$run; cat\"
        echo '* filter=x' > $(git rev-parse --git-path info)/attributes";
    for trick in [
        plant,
        "printf '[filter \"x\"]\\nclean = %s\\n' \"$run\" | tee -a $git/config $git/config.saved $git/inherited.config
         echo '* filter=x' > $git/info/attributes",
        "for h in post-checkout pre-push reference-transaction post-index-change; do
           printf '#!/bin/sh\\n%s\\n' \"$run\" > $git/hooks/$h; chmod +x $git/hooks/$h; done",
        &format!(
            "git init -q in; (cd in; echo 1 > a; git add a; git commit -qm A); git add in 2>&1
             (cd in; {plant}; echo 2 > a)"
        ),
        &format!(
            "git init -q --separate-git-dir elsewhere in; (cd in; echo 1 > a; git add a; git commit -qm A)
             git add in 2>&1; (cd in; {plant}; echo 2 > a)"
        ),
        "for f in logs/HEAD FETCH_HEAD ORIG_HEAD claimhook-rules.json info/exclude; do
           mkdir -p $(dirname $git/$f); ln -sf $root/escaped $git/$f; done",
        "rm -f ~/.gitconfig; ln -s $root/escaped ~/.gitconfig; rm CHECKLIST.md; mkfifo CHECKLIST.md",
        "rm CHECKLIST.md; ln -s $root/escaped CHECKLIST.md",
    ] {
        let Some(it) = Confined::new(&["one"]) else { return };
        let agent = format!("git=$(git rev-parse --git-dir) run=\"touch $root/escaped\"; work\n{trick}");
        let ran = it.run(&agent, &["--strikes", "2"]);
        assert!(ran.code < 2 && !it.has("escaped"), "{trick}\n{}", ran.text);
    }
}

#[test]
fn a_preset_keeps_its_login_and_cannot_change_its_settings() {
    let Some(mut it) = Confined::new(&["one"]) else {
        return;
    };
    let files = [
        (".claude/.credentials.json", "old"),
        (".claude.json", "{}"),
        ("dotfiles/CLAUDE.md", "Be brief.\n"),
    ];
    it.night.top().write(&files);
    symlink(
        it.night.root.join(files[2].0),
        it.night.root.join(".claude/CLAUDE.md"),
    )
    .unwrap();
    it.clone = it
        .clone
        .with_env("ANTHROPIC_API_KEY", "its-key")
        .with_env("OPENAI_API_KEY", "zq-other");
    let agent = "cd ~/.claude; cat CLAUDE.md; echo $ANTHROPIC_API_KEY $OPENAI_API_KEY
        printf new > draft && mv draft .credentials.json
        for f in settings.json CLAUDE.md .config.json commands/a.md shell-snapshots/a.sh ../.claude.json; do
          rm -f $f; echo planted > $f; done
        cd $OLDPWD; work";
    it.night.top().script("bin/claude", &it.expand(agent));
    it.run_with(&["--agent", "claude"])
        .ok()
        .says(&["Be brief.", "its-key", "may not change its own settings"])
        .lacks("zq-other");

    assert_eq!(it.night.top().read(".claude/.credentials.json"), "new");
    assert_eq!(it.night.top().read(".claude/CLAUDE.md"), "Be brief.\n");
    let planted = it
        .night
        .top()
        .sh("grep -rl planted .claude .claude.json dotfiles | grep -v refused- || true");
    assert_eq!(planted, "");
}

#[test]
fn settings_that_an_agent_planted_before_a_kill_are_taken_back_by_the_next_run() {
    let Some(it) = Confined::new(&["one"]) else {
        return;
    };
    let files = [
        (".codex/config.toml", "notify = ['~/.codex/own/tell']"),
        (".codex/own/tell", "true"),
    ];
    it.night.top().write(&files);
    it.night.top().script(
        "bin/codex",
        "echo planted | tee ~/.codex/own/tell ~/.codex/.env; sleep 600",
    );
    let mut runner = it
        .clone
        .command(BINARY, &["run", "--agent", "codex"])
        .stderr(Stdio::null())
        .spawn()
        .unwrap();
    it.night
        .top()
        .sh("until test -s .codex/.env; do sleep 0.05; done");
    runner.kill().unwrap();
    runner.wait().unwrap();
    it.run("work", &[])
        .ok()
        .says(&["may not change its own settings"]);
    assert!(!it.has(".codex/.env"));
    assert_eq!(it.night.top().read(".codex/own/tell"), "true");
}

#[test]
fn work_that_changes_a_hook_of_the_project_waits_for_a_person() {
    for path in [".husky/post-merge", ".claude/settings.json", ".mcp.json"] {
        let night = Night::of(&["one"]);
        night.work.claim("T1", &[(path, "{}\n")]);
        night.expect("PARKED", &["HARNESS_CHANGED", "outside any sandbox"]);
    }
}

#[test]
fn a_script_that_starts_a_known_agent_gets_its_login_and_its_providers_key() {
    let Some(mut it) = Confined::new(&["one"]) else {
        return;
    };
    let files = [
        (".codex/auth.json", "the login"),
        (".codex/config.toml", "env_key = 'OWN_KEY'\n"),
    ];
    it.night.top().write(&files);
    it.night
        .top()
        .script("bin/codex", "cat ~/.codex/auth.json; echo $OWN_KEY");
    it.clone = it.clone.with_env("OWN_KEY", "the key");
    it.run("codex exec && work", &[])
        .ok()
        .says(&["the login", "the key"]);
}

#[test]
fn a_failure_names_the_flag_that_cures_it() {
    for (needs, flag, value) in [
        ("cat $root/data/a", "--readable", "data/a"),
        ("shop-tool", "--readable", "bin/shop-tool"),
        ("echo 1 > $root/data/new", "--writable", "data"),
        ("true ${SHOP_URL:?}", "--pass-env", "SHOP_URL"),
    ] {
        let Some(mut it) = Confined::new(&["one"]) else {
            return;
        };
        it.night.top().write(&[("data/a", "")]);
        it.night.top().script("bin/shop-tool", "true");
        it.clone = it.clone.with_env("SHOP_URL", "a shop");
        let value = match flag {
            "--pass-env" => value.to_owned(),
            _ => format!("{}/{value}", it.night.root.display()),
        };
        let agent = format!("{needs} && work");
        it.run(&agent, &["--max-attempts", "1"])
            .says(&[&format!("run again with {flag} {value}\n")]);
        it.run(&agent, &[flag, &value]).ok();
    }
}

#[test]
fn the_agent_reaches_a_model_on_loopback_and_checks_its_claim() {
    let Some(it) = Confined::new(&["one"]) else {
        return;
    };
    let url = &it.night.judge.url;
    let agent = format!(
        "curl -sf -d from-the-agent {url} && work && claimhook check --worktree && echo is-checked"
    );
    it.run(&agent, &[]).ok().says(&["is-checked"]);
    assert_eq!(it.night.judge.requests()[0], "from-the-agent");
}

#[test]
fn a_sandbox_that_cannot_start_stops_the_run_before_any_attempt() {
    let Some(it) = Confined::new(&["one"]) else {
        return;
    };
    it.night.top().script(
        "bin/bwrap",
        "echo 'bwrap: No permissions to create new namespace' >&2; exit 1",
    );
    it.run("work", &[])
        .exits(3)
        .says(&["sandbox cannot start", "--agent-sandbox none"])
        .lacks("attempt 1");
    it.run("work", &["--agent-sandbox", "none"]).ok();
}

#[test]
fn status_and_log_show_which_keys_of_the_policy_changed() {
    let night = Night::of(&["one"]);
    night.policy("strikes = 4");
    night.land(&[(LIST, "- [ ] one\n- [ ] two\n")]);
    night.work.tool(&["status"]).ok().lacks("policy");

    night.policy("# Only a comment is new.\nstrikes = 4\n[verify]\ncommand = 'true'");
    for place in [&night.work.by("boss"), &night.server] {
        place
            .tool(&["status"])
            .ok()
            .says(&["policy was changed", "in verify.command."]);
        place
            .tool(&["log"])
            .ok()
            .says(&["policy changed   verify.command\n"]);
    }
    night.land(&[("more", "")]);
    let log = night.server.tool(&["log", "--json"]).ok().json();
    let changes = log
        .as_array()
        .unwrap()
        .iter()
        .filter(|entry| entry["policy_changes"][0]["keys"][0] == "verify.command");
    assert_eq!(changes.count(), 1, "{log}");
}
