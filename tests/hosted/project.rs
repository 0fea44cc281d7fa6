//! The set-up of these tests: a host with no gate, the owner's clone with a local gate, and a mate's clone.

use serde_json::Value;

use crate::command_output::CommandOutput;
use crate::workdir::Workdir;
use crate::world::World;

/// The checklist.
pub const LIST: &str = "CHECKLIST.md";

/// Every agent starts with this. `work` adds a file named like the item, and a line to `notes`.
const PRELUDE: &str = r#"
item=$CLAIMHOOK_ITEM
claim() {
  mkdir -p .claim
  changes=$(printf '{"path": "%s", "description": "Change it."},' "$@")
  printf '{"task_id": "%s", "summary": "Try %s.", "changes": [%s]}' "$item" $$ "${changes%,}" > .claim/claim.json
}
work() { echo "$item" > "$item"; claim "$item"; }
work_with_notes() { work; echo "$item" >> notes; claim "$item" notes; }
"#;

/// A project on a host.
pub struct Hosted {
    /// The host's bare repository, where it is one on disk.
    pub host: Workdir,
    /// The local gate.
    pub gate: Workdir,
    /// The owner's clone.
    pub work: Workdir,
    /// Someone else's clone of the host.
    pub mate: Workdir,
    pub world: World,
}

impl Hosted {
    /// A project whose checklist has these pending `items`.
    pub fn new(items: &[&str]) -> Self {
        Self::around(Self::world(items))
    }

    /// A world with such a checklist, and no gate.
    pub fn world(items: &[&str]) -> World {
        let list: String = items.iter().map(|item| format!("- [ ] {item}\n")).collect();
        World::ungated(&[(LIST, &list), ("notes", "notes\n")], &[])
    }

    /// Makes a local gate for the clone of `world`, whose `origin` is the host.
    pub fn around(world: World) -> Self {
        let work = world.work.clone();
        work.tool(&["init", "--gate", "../gate.git"]).ok();
        work.sh("rm AGENTS.md; git clone -q \"$(git remote get-url origin)\" ../mate");
        Self {
            host: world.server.clone(),
            gate: world.top().at("gate.git"),
            mate: world.top().at("mate"),
            work,
            world,
        }
    }

    /// Replaces the gate's policy.
    pub fn policy(&self, text: &str) {
        self.gate.write(&[("claimhook.toml", text)]);
    }

    /// Runs a night with the shell script `agent`.
    pub fn night(&self, agent: &str) -> CommandOutput {
        self.night_verified_by("true", agent)
    }

    /// Like [`Self::night`], with the runner's `verify` command.
    pub fn night_verified_by(&self, verify: &str, agent: &str) -> CommandOutput {
        self.world
            .top()
            .script("agent", &format!("{PRELUDE}{agent}"));
        self.work.tool(&[
            "run",
            "--max-wait",
            "60",
            "--verify",
            verify,
            "--",
            "../agent",
        ])
    }

    /// Asserts that the gate holds a dead letter for `task`.
    #[track_caller]
    pub fn dead_letter(&self, task: &str) {
        assert_eq!(
            self.work
                .tool(&["review", "show", task, "--json"])
                .ok()
                .json()["dead_letter"],
            true
        );
    }

    pub fn sync(&self) -> CommandOutput {
        self.work.tool(&["sync"])
    }

    pub fn publish(&self, branch: &str) -> CommandOutput {
        self.work.tool(&["publish", "--branch", branch])
    }

    /// Has the mate commit `files` on the host's `main`.
    pub fn mate_pushes(&self, files: &[(&str, &str)]) {
        self.mate.start_over();
        self.mate.commit(files);
        self.mate.push(&["HEAD:main"]).ok();
    }

    /// Merges `branch` on the host by `merge`, `squash` or `rebase`.
    pub fn merge(&self, branch: &str, how: &str) {
        self.mate.start_over();
        self.mate.sh(&match how {
            "merge" => format!("git merge --no-ff --no-edit origin/{branch}"),
            "squash" => format!("git merge --squash origin/{branch} && git commit -m 'A night'"),
            _ => format!("GIT_COMMITTER_NAME=host git cherry-pick HEAD..origin/{branch}"),
        });
        self.mate.push(&["HEAD:main"]).ok();
    }

    /// The subjects of the commits that the host's `branch` has beyond `main`, oldest first.
    pub fn published(&self, branch: &str) -> Vec<String> {
        self.mate.git(&["fetch", "-q"]);
        let range = format!("origin/main..origin/{branch}");
        let log = self.mate.git(&["log", "--reverse", "--format=%s", &range]);
        log.lines().map(String::from).collect()
    }

    /// The markers of the accepted list.
    pub fn markers(&self) -> String {
        let list = self.gate.git(&["show", &format!("main:{LIST}")]);
        list.split("- [")
            .skip(1)
            .filter_map(|rest| rest.chars().next())
            .collect()
    }

    /// The status, with each item.
    pub fn status(&self) -> Value {
        self.work.tool(&["status", "--json", "--items"]).ok().json()
    }

    /// Where the branches of the gate, the owner's clone and the host stand, and the clone's files.
    pub fn snapshot(&self) -> [String; 4] {
        let branches = |place: &Workdir| place.git(&["for-each-ref", "refs/heads"]);
        let files = self.work.sh("git status --porcelain; git diff HEAD");
        [
            branches(&self.gate),
            branches(&self.work),
            branches(&self.host),
            files,
        ]
    }
}
