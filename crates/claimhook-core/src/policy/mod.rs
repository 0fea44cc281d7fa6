//! The policy file, `claimhook.toml`: the rules of one repository, their defaults and how they are
//! read.

mod examiner;
mod glob_index;
pub mod includes;
mod judge;
pub mod patterns;
mod verify;

use std::path::PathBuf;

use serde::de::Error;
use serde::{Deserialize, Deserializer, Serialize};
use smart_default::SmartDefault;

pub use self::examiner::ExaminerPolicy;
pub use self::judge::{Api, Authority, EXCUSABLE, JUDGE_AGENTS, JudgePolicy};
use self::patterns::{BranchPatterns, Patterns, USUAL};
pub use self::verify::{AUTO_COMMAND, SandboxChoice, VerifyPolicy};
use crate::source::TestPaths;
use crate::text;

/// The largest policy file, in bytes. A larger one is refused unread.
pub const MAX_BYTES: u64 = 1 << 20;

/// The default of `paths.protected` for files of environment variables: all but their examples.
const ENV_FILES: &[&str] = &[
    ".env.*",
    "!.env.*{example,sample,template}*",
    "!.env*.{defaults,dist,schema,tmpl,tpl}",
];

/// The rest of that default. Older policy files spell out this list and no more.
const GUARDED_FILES: &[&str] = &[
    ".github/workflows/",
    ".gitea/workflows/",
    ".forgejo/workflows/",
    ".gitlab-ci.yml",
    "CODEOWNERS",
    ".env",
];

/// Why a policy cannot be used. The message names the line.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct PolicyError(pub(crate) String);

/// Whether the gate acts on its verdicts.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Mode {
    /// Pushes are rejected and parked as the rules say.
    #[default]
    Enforce,
    /// Verdicts are printed and logged, but every push lands.
    Observe,
}

/// The rules of one repository.
///
/// Serialising a policy gives what the gate tells pushers: the rules, without operators, endpoints
/// or the server's paths.
#[derive(Debug, Clone, SmartDefault, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Policy {
    /// The policy files that are read before this one, as it names them.
    #[serde(skip_serializing)]
    pub include: Vec<PathBuf>,
    /// Whether verdicts are enforced.
    pub mode: Mode,
    /// The pushers to whom no rule applies.
    #[serde(skip_serializing)]
    pub operators: Vec<String>,
    /// The pushers who need no claim and get no strikes.
    #[serde(skip_serializing)]
    pub people: Vec<String>,
    /// The environment variable in which the host names the pusher. Without one, the pusher is the
    /// Unix user.
    #[serde(skip_serializing, deserialize_with = "variable_name")]
    pub pusher_env: Option<String>,
    /// The strike that makes a task a dead letter; 0 for never.
    #[default(3)]
    pub strikes: u32,
    /// The path of the task list, from the top of the tree.
    #[serde(deserialize_with = "path_in_tree")]
    #[default("CHECKLIST.md")]
    pub checklist: String,
    /// Which branches are guarded.
    pub branches: Branches,
    /// Which paths get special treatment.
    pub paths: Paths,
    /// How large a push may be.
    pub limits: Limits,
    /// Which optional rules are on.
    pub checks: Checks,
    /// The command that proves work.
    pub verify: VerifyPolicy,
    /// The model that judges claims.
    #[serde(serialize_with = "JudgePolicy::serialize_rules")]
    pub judge: JudgePolicy,
    /// The agent that tries the work on each ticked item.
    #[serde(skip_serializing)]
    pub examiner: ExaminerPolicy,
    /// The command that is told of decisions.
    #[serde(skip_serializing)]
    pub notify: Notify,
    /// The latest changes to the policy, oldest first. The gate fills it in, and no file can.
    #[serde(skip_deserializing)]
    pub changes: Vec<PolicyChange>,
}

/// One change to a policy.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct PolicyChange {
    /// When the file was written.
    pub time: jiff::Timestamp,
    /// The keys that were set, changed or removed, such as `verify.command`.
    pub keys: Vec<String>,
}

/// The `[branches]` table.
#[derive(Debug, Clone, SmartDefault, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Branches {
    /// Branches whose pushes need a claim.
    #[default(BranchPatterns::all())]
    pub guarded: BranchPatterns,
    /// Branches that may only grow, besides the default branch.
    pub append_only: BranchPatterns,
}

/// The `[paths]` table: paths that get special treatment.
#[derive(Debug, Clone, SmartDefault, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Paths {
    /// Paths that only an operator may add, change, delete or rename.
    #[serde(deserialize_with = "protected_paths")]
    #[default(Patterns::built_in(&[ENV_FILES, GUARDED_FILES].concat()))]
    pub protected: Patterns,
    /// Paths whose every change is parked for a person.
    pub review: Patterns,
    /// Paths that must be claimed, but are neither judged nor counted in lines.
    #[default(Patterns::built_in(&["*.lock", "package-lock.json", "pnpm-lock.yaml", "go.sum"]))]
    pub generated: Patterns,
    /// Paths that decide which tests run, and whose every change is parked. [`USUAL`] stands
    /// for the settings of the common test runners. An empty list switches the rule off.
    #[default(Patterns::built_in(&[USUAL]))]
    pub harness: Patterns,
    /// Paths whose keys and tokens are made up, and so are no secrets.
    pub fake_secrets: Patterns,
    /// Paths that are tests, or that only tests use. [`USUAL`] stands for the usual layouts.
    pub tests: TestPaths,
}

impl Paths {
    /// Whether the file at `path` is a test, or something that only tests use.
    pub fn is_test(&self, path: &str) -> bool {
        self.tests.contains(path)
    }

    /// The names of the tests in `text`, which is the file at `path`. The list is empty for a script
    /// that is one test as a whole. `None` if the file is no test, as a helper is not.
    pub fn test_names(&self, path: &str, text: &str) -> Option<Vec<String>> {
        crate::source::test_names(&self.tests, path, text)
    }

    /// Whether `path` is code, and is neither a test, nor a build script, nor a tool's settings.
    pub fn is_source(&self, path: &str) -> bool {
        crate::harness::is_source(&self.tests, path)
    }
}

/// The `[limits]` table: the most that the gate takes.
#[derive(Debug, Clone, SmartDefault, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Limits {
    /// Changed files under one claim.
    #[default(100)]
    pub files: usize,
    /// Lines added plus lines removed under one claim.
    #[default(5000)]
    pub lines: usize,
    /// Checklist items ticked under one claim.
    #[default(1)]
    pub ticks: usize,
    /// The size of one file, in bytes.
    #[default(5 << 20)]
    pub file_bytes: u64,
    /// New commits for one ref of a push.
    #[default(200)]
    pub commits: usize,
    /// Open parked entries for one pusher.
    #[default(200)]
    pub parked: usize,
}

/// The `[checks]` table: switches for the rules that read source text.
#[derive(Debug, Clone, SmartDefault, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Checks {
    /// Whether lost or skipped tests park a push.
    #[default(true)]
    pub tests: bool,
    /// Whether a new stub parks a push that ticks an item.
    #[default(true)]
    pub stubs: bool,
    /// Whether a new private key or token rejects a push.
    #[default(true)]
    pub secrets: bool,
}

/// The `[notify]` table: a command that is told of decisions.
#[derive(Debug, Clone, SmartDefault, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Notify {
    /// The program and its arguments, run without a shell. Empty for none.
    pub command: Vec<String>,
    /// The outcomes for which it is run.
    #[default(vec![Event::Parked, Event::DeadLetter])]
    pub events: Vec<Event>,
}

/// An outcome for which the notify command can be run.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Event {
    /// A push was accepted.
    Accepted,
    /// A push was rejected.
    Rejected,
    /// A push was parked.
    Parked,
    /// A task used up its strikes.
    DeadLetter,
}

impl Policy {
    /// Reads and validates a policy file. A missing key takes its default, and an unknown key is an
    /// error.
    ///
    /// A file with an `include` is only part of a policy. [`includes`] puts the
    /// parts together, and checks the rules that involve several keys.
    pub fn parse(bytes: &[u8]) -> Result<Self, PolicyError> {
        let policy = Self::parse_keys(bytes)?;
        if policy.include.is_empty() {
            policy.validate()?;
        }
        Ok(policy)
    }

    /// Reads a policy file, and checks each key by itself.
    pub(crate) fn parse_keys(bytes: &[u8]) -> Result<Self, PolicyError> {
        let source = text::decode(bytes);
        toml::from_str(&source).map_err(|error| {
            // Give the line's number and not its text: pushers read this, and it may hold a secret.
            let offset = error.span().map_or(0, |span| span.start.min(source.len()));
            let before_error = &source.as_bytes()[..offset];
            let line = 1 + before_error.iter().filter(|&&byte| byte == b'\n').count();
            let odd_space = source.lines().nth(line - 1).and_then(odd_space_note);
            let note = odd_space.unwrap_or_default();
            PolicyError(format!("line {line}: {}{note}", error.message()))
        })
    }

    /// Checks the rules that involve more than one key.
    pub(crate) fn validate(&self) -> Result<(), PolicyError> {
        self.judge.validate().map_err(PolicyError)?;
        if let Some(fault) = self.examiner.fault(self.verify.command.is_some()) {
            return Err(PolicyError(format!("[examiner]: {fault}")));
        }
        let in_table = |message| PolicyError(format!("[verify]: {message}"));
        self.verify.validate().map_err(in_table)
    }

    /// Whether `pusher` is one of `people`, and no operator. An empty name never is.
    pub fn is_person(&self, pusher: &str) -> bool {
        let is_listed = !pusher.is_empty() && self.people.iter().any(|name| name == pusher);
        is_listed && !self.is_operator(pusher)
    }

    /// Whether `pusher` is one of the operators. An empty name never is.
    pub fn is_operator(&self, pusher: &str) -> bool {
        !pusher.is_empty() && self.operators.iter().any(|operator| operator == pusher)
    }
}

/// Names a space in `line` that TOML does not take for one, as in text pasted from a web page.
fn odd_space_note(line: &str) -> Option<String> {
    let space = line.chars().find(|c| c.is_whitespace() && !c.is_ascii())?;
    Some(format!(
        "; the line holds U+{:04X}, which only looks like a space",
        u32::from(space)
    ))
}

/// Reads `paths.protected`. A list that repeats all of [`GUARDED_FILES`] and says nothing of
/// `.env.*` was copied from the default, so it gets the rest of the default too.
fn protected_paths<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Patterns, D::Error> {
    let patterns = Patterns::deserialize(deserializer)?;
    let written = patterns.written();
    let is_copied = (GUARDED_FILES.iter()).all(|file| written.iter().any(|it| it == file));
    let names_env_files = |pattern: &String| pattern.trim_start_matches('!') == ENV_FILES[0];
    if !is_copied || written.iter().any(names_env_files) {
        return Ok(patterns);
    }
    let env_files = ENV_FILES.iter().map(|&pattern| pattern.to_owned());
    Patterns::new(env_files.chain(written.iter().cloned()).collect()).map_err(D::Error::custom)
}

/// Reads the name of an environment variable whose value the pusher cannot choose.
fn variable_name<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<String>, D::Error> {
    let name = String::deserialize(deserializer)?;
    let fault = if !judge::is_variable_name(&name) {
        format!("{name:?} is not the name of an environment variable, such as \"GL_USER\"")
    } else if name.starts_with("GIT_PUSH_OPTION") || name == "GIT_PROTOCOL" {
        format!("the pusher chooses the value of {name}; name a variable that the host sets")
    } else {
        return Ok(Some(name));
    };
    Err(D::Error::custom(fault))
}

/// Reads a path from the top of the tree, and drops any leading `./`.
fn path_in_tree<'de, D: Deserializer<'de>>(deserializer: D) -> Result<String, D::Error> {
    let written = String::deserialize(deserializer)?;
    let path = written.trim_start_matches("./");
    if path.contains('\\') || path.split('/').any(|part| matches!(part, "" | "." | "..")) {
        return Err(D::Error::custom(format!(
            "{written:?} is not a path from the top of the tree, such as \"docs/PLAN.md\""
        )));
    }
    Ok(path.to_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_error_names_its_line_and_cause() {
        for (source, expected) in [
            (
                "strikes = 2\n[paths]\nprotcted = []",
                "line 3: unknown field `protcted`",
            ),
            (
                "[paths]\nprotected = [\n  'a',\n  'b[',\n]",
                "line 4: bad pattern \"b[\"",
            ),
            ("[branches]\nguarded = ['{a']", "line 2: bad pattern"),
            ("mode = 'watch'", "line 1: unknown variant `watch`"),
            ("\nchecklist = '../x'", "line 2: \"../x\" is not a path"),
            (
                "pusher_env = '$GL_USER'",
                "line 1: \"$GL_USER\" is not the name",
            ),
            (
                "pusher_env = 'GIT_PUSH_OPTION_0'",
                "line 1: the pusher chooses",
            ),
            (
                "[examiner]\nagent = 'claude'",
                "[examiner]: the gate must run",
            ),
            ("[limits]\nfiles = -1", "line 2: invalid value"),
        ] {
            let error = Policy::parse(source.as_bytes()).unwrap_err().to_string();
            assert!(error.starts_with(expected), "{source}: {error}");
        }
    }

    #[test]
    fn a_policy_saved_on_windows_reads_the_same() {
        let source = "\u{feff}strikes = 5\r\noperators = ['주인']\r\n";
        let utf16: Vec<u8> = source.encode_utf16().flat_map(u16::to_le_bytes).collect();
        for bytes in [source.as_bytes(), &utf16] {
            let policy = Policy::parse(bytes).unwrap();
            assert_eq!(policy.strikes, 5);
            assert!(policy.is_operator("주인"));
        }
    }

    #[test]
    fn env_files_are_protected_and_their_examples_are_not() {
        let spelled_out = format!("paths.protected = {GUARDED_FILES:?}");
        for source in ["", &spelled_out] {
            let protected = Policy::parse(source.as_bytes()).unwrap().paths.protected;
            let is_protected = |path: &str| protected.find_disguised(path.as_bytes()).is_some();
            for path in
                ".env .env.local api/.env.production.local .ENV.Test .env.distant".split(' ')
            {
                assert!(is_protected(path), "{path}");
            }
            let free = ".env.example web/.env.sample .env.template .env.dist .env.local.example \
                        .env.example.local .env.test.dist src/env.ts .envrc";
            for path in free.split(' ') {
                assert!(!is_protected(path), "{path}");
            }
        }
    }

    #[test]
    fn a_list_of_the_operator_s_own_decides_about_env_files() {
        for list in [vec![".env"], [GUARDED_FILES, &["!.env.*"]].concat()] {
            let policy = Policy::parse(format!("paths.protected = {list:?}").as_bytes()).unwrap();
            assert_eq!(policy.paths.protected.find(b".env.local"), None, "{list:?}");
        }
    }

    #[test]
    fn a_helper_has_no_test_names_and_a_script_has_an_empty_list() {
        for (path, text, expected) in [
            ("tests/test_utils.py", "def test_a(): pass", Some("test_a")),
            ("tests/test_utils.py", "def make(): pass", None),
            ("test/test_helper.rb", "require 'a'", None),
            ("test_a.py", "assert a", Some("")),
            ("tests/a.sh", "grep -q a b", Some("")),
        ] {
            let names = Paths::default().test_names(path, text);
            assert_eq!(names.map(|it| it.concat()).as_deref(), expected, "{path}");
        }
    }

    #[test]
    fn nobody_is_never_an_operator() {
        assert!(!Policy::parse(b"operators = ['']").unwrap().is_operator(""));
    }

    #[test]
    fn what_pushers_are_told_leaves_out_the_server_s_affairs() {
        let source = b"operators = ['boss']\n[judge]\nurl = 'http://hidden/v1'\nmodel = 'm'\n[limits]\nfiles = 7";
        let told = serde_json::to_string(&Policy::parse(source).unwrap()).unwrap();
        assert!(!told.contains("boss") && !told.contains("hidden"), "{told}");
        assert!(told.contains(r#""files":7"#), "{told}");
    }

    #[test]
    fn patterns_match_whole_names() {
        let patterns = BranchPatterns::try_from(
            ["refs/heads/main", "release/*", "team/"]
                .map(String::from)
                .to_vec(),
        );
        let patterns = patterns.unwrap();
        for (branch, expected) in [
            ("Main", true),
            ("x/main", false),
            ("release/1", true),
            ("release/1/rc", false),
            ("team/a/b", true),
        ] {
            assert_eq!(patterns.matches(branch), expected, "{branch}");
        }
    }
}
