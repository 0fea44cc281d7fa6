//! The set-up of the runner's tests: a checklist, and a shell script for an agent.

use std::ops::Deref;

use serde_json::Value;

use crate::command_output::CommandOutput;
use crate::endpoint::{LIE, MURKY};
use crate::workdir::BINARY;
use crate::world::World;

/// The checklist.
pub const LIST: &str = "CHECKLIST.md";

/// Every agent starts with this. `$n` counts its starts for the item, and `work [DESCRIPTION]` does
/// the item. `reason KEY TEXT` adds a key to the claim. `push_as_boss` stands for an operator who
/// pushes meanwhile, and so lacks the agent's git settings. `as_a_person` runs a command that is
/// refused to an agent.
const PRELUDE: &str = r#"
printf '%s\n' "$CLAIMHOOK_ITEM" >> ~/items
n=$(grep -cFx -- "$CLAIMHOOK_ITEM" ~/items)
cat > ~/prompt.$(grep -c '' ~/items)
part=part-$(printf %s "$CLAIMHOOK_ITEM" | cksum | cut -d ' ' -f 1)
claim() {
  mkdir -p .claim
  printf '{"task_id": "%s", "summary": "Try %s.", "changes": [{"path": "%s", "description": "%s"}]}' \
    "$part" "$n" "$1" "${2:-Change it.}" > .claim/claim.json
}
work() { echo "$n" > "$part"; claim "$part" "${1:-}"; }
reason() { sed -i "s/^{/{\"$1\": \"$2\", /" .claim/claim.json; }
as_a_person() { (cd; env -u CLAIMHOOK_RUN "$@"); }
push_as_boss() { env -u GIT_CONFIG_SYSTEM -u GIT_CONFIG_PARAMETERS PUSHER=boss git push -q; }
"#;

/// A world whose `main` has a checklist, for a night of `claimhook run`.
pub struct Night(pub World);

impl Deref for Night {
    type Target = World;

    fn deref(&self) -> &World {
        &self.0
    }
}

impl Night {
    /// A checklist of these pending items.
    pub fn of(items: &[&str]) -> Self {
        Self::with(&[(
            LIST,
            &items
                .iter()
                .map(|item| format!("- [ ] {item}\n"))
                .collect::<String>(),
        )])
    }

    /// With these files on `main`, of which one is the checklist.
    pub fn with(files: &[(&str, &str)]) -> Self {
        Self(World::with(files, &[]))
    }

    /// Writes the agent, and returns the arguments that run it.
    pub fn arguments<'a>(&self, agent: &str, options: &[&'a str]) -> Vec<&'a str> {
        self.work
            .at("..")
            .script("agent", &format!("lie={LIE} murky={MURKY}{PRELUDE}{agent}"));
        // A test that meets an outage by mistake must fail, and not wait for hours.
        let max_wait: &[&str] = if options.contains(&"--max-wait") {
            &[]
        } else {
            &["--max-wait", "60"]
        };
        [&["run"], max_wait, options, &["--", "../agent"]].concat()
    }

    /// Runs `claimhook run` with the shell script `agent`.
    pub fn run(&self, agent: &str, options: &[&str]) -> CommandOutput {
        self.work.tool(&self.arguments(agent, options))
    }

    /// Like [`Self::run`], but files' modes hold also if the tests run as root.
    pub fn run_without_roots_powers(&self, agent: &str, options: &[&str]) -> CommandOutput {
        if !nix::unistd::geteuid().is_root() {
            return self.run(agent, options);
        }
        let powerless = ["--bounding-set=-all", "--inh-caps=-all", BINARY];
        let arguments = [&powerless[..], &self.arguments(agent, options)].concat();
        self.work.run("setpriv", &arguments)
    }

    /// A file in the agent's home directory, which is empty until it is written.
    pub fn noted(&self, name: &str) -> String {
        std::fs::read_to_string(self.root.join(name)).unwrap_or_default()
    }

    /// The item of each start of the agent.
    pub fn starts(&self) -> Vec<String> {
        self.noted("items").lines().map(String::from).collect()
    }

    /// The prompt of the agent's `start`, counted from 1.
    #[track_caller]
    pub fn prompt(&self, start: usize) -> CommandOutput {
        let text = self.work.at("..").read(&format!("prompt.{start}"));
        CommandOutput {
            code: 0,
            out: String::new(),
            text,
        }
    }

    /// The markers of the accepted list.
    pub fn markers(&self) -> String {
        self.file(LIST)
            .split("- [")
            .skip(1)
            .filter_map(|rest| rest.chars().next())
            .collect()
    }

    /// The causes in the skip commits of the accepted branch, oldest first.
    pub fn causes(&self) -> String {
        let format = "--format=%(trailers:key=Claimhook-Cause,valueonly)";
        self.server
            .git(&["log", "--reverse", format, "main"])
            .split_whitespace()
            .collect::<Vec<_>>()
            .join(" ")
    }

    /// How many items the commits of the accepted branch name as verified by the runner.
    pub fn verified_count(&self) -> usize {
        let messages = self.server.git(&["log", "--format=%B", "main"]);
        messages.matches("Claimhook-Verified: ").count()
    }

    /// The server's status as JSON.
    pub fn status(&self) -> Value {
        self.server.tool(&["status", "--json"]).ok().json()
    }

    /// Whether any process still runs whose id the agent noted in `pids`.
    pub fn has_survivors(&self) -> bool {
        let pids = self.noted("pids");
        assert!(!pids.is_empty());
        pids.lines().any(|pid| {
            std::fs::read_to_string(format!("/proc/{pid}/stat")).is_ok_and(|s| !s.contains(") Z "))
        })
    }
}
