//! The claim file, `.claim/claim.json`, in which the pusher says what the push did: its format, and
//! how it is read and written.

use itertools::Itertools;
use schemars::JsonSchema;
use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::text;

/// Where a claim goes unless an agent has a file of its own.
pub const DEFAULT_PATH: &str = ".claim/claim.json";
/// The directory that holds all claim files.
pub const DIRECTORY: &str = ".claim";
/// The largest claim file, in bytes. A larger one is refused unread.
pub const MAX_BYTES: u64 = 1 << 20;

/// Whether `path` is `.claim/<name>.json`.
pub fn is_claim_path(path: &[u8]) -> bool {
    let name = path
        .strip_prefix(b".claim/")
        .and_then(|name| name.strip_suffix(b".json"));
    name.is_some_and(|name| !name.is_empty() && !name.contains(&b'/'))
}

// The doc comments of `Claim` and of its entries' fields are printed by `claimhook claim --schema`.
/// What a push did, committed with the work as .claim/claim.json.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Claim {
    /// The version of this format.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 1, max = 1))]
    pub version: Option<u8>,
    /// Any stable name for the piece of work. A retry keeps it.
    #[schemars(pattern(r"\S"), extend("type" = ["string", "number"]))]
    pub task_id: String,
    /// A label for the agent, never an identity.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub agent_id: Option<String>,
    /// What the whole change does.
    #[schemars(pattern(r"\S"))]
    pub summary: String,
    /// One entry for each path that was added, changed or deleted.
    pub changes: Vec<ClaimedChange>,
    /// Why no test can show that the ticked item is done. Where proof is required, a person decides.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub no_test: Option<String>,
    /// Why the ticked item needed no change. Its own check, or else a person, decides.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub no_change: Option<String>,
    /// Why the item cannot be done. The runner skips it at once, and such a claim may tick nothing.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub blocked: Option<String>,
    /// Why the examiner's test asks for what the item does not. A person then decides.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub dispute: Option<String>,
}

/// What a claim says of one file.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
// The empty description keeps the line above out of the schema.
#[schemars(description = "")]
pub struct ClaimedChange {
    /// A literal path from the top of the repository, never a glob.
    #[schemars(pattern(r"\S"))]
    pub path: String,
    /// The old path of a renamed file.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub from: Option<String>,
    /// What changed in this file, with nothing material left out.
    #[schemars(pattern(r"\S"))]
    pub description: String,
}

impl Claim {
    /// Reads a claim, or says everything that is wrong with it.
    pub fn parse(bytes: &[u8]) -> Result<Self, Vec<String>> {
        match Self::salvage(bytes) {
            (claim, faults) if faults.is_empty() => Ok(claim),
            (_, faults) => Err(faults),
        }
    }

    /// Reads as much of a claim as it can, and returns that with a message for each fault. A draft
    /// starts from this, so that nothing the pusher wrote is lost.
    pub fn salvage(bytes: &[u8]) -> (Self, Vec<String>) {
        let source = text::decode(bytes);
        let mut reader = ClaimReader::default();
        let unreadable = |fault| (Self::default(), vec![fault]);
        let claim = match serde_json::from_str(&source) {
            Ok(Value::Object(object)) => reader.claim(&object),
            Ok(_) => return unreadable("the claim is not a JSON object".to_owned()),
            Err(error) => return unreadable(describe_syntax_error(&source, &error)),
        };
        if reader.faults.is_empty()
            && let Err(error) = serde_json::from_str::<KeysOnce>(&source)
        {
            reader.faults.push(error.to_string());
        }
        (claim, reader.faults)
    }

    /// The JSON Schema of a claim file.
    pub fn schema() -> Value {
        schemars::schema_for!(Self).to_value()
    }

    /// Formats the claim as people write it, with one line for each change.
    pub fn to_json(&self) -> String {
        let quoted = |value: &str| text::printable_json(&Value::from(value).to_string());
        let entry = |change: &ClaimedChange| {
            let from = change.from.as_deref().map(quoted);
            let from = from.map_or(String::new(), |from| format!(", \"from\": {from}"));
            let (path, description) = (quoted(&change.path), quoted(&change.description));
            format!("\n    {{ \"path\": {path}{from}, \"description\": {description} }}")
        };
        let optional = |key: &str, value: &Option<String>| match value {
            Some(value) => format!("\n  \"{key}\": {},", quoted(value)),
            None => String::new(),
        };
        format!(
            "{{\n  \"task_id\": {},{}\n  \"summary\": {},{}{}{}{}\n  \"changes\": [{}\n  ]\n}}\n",
            quoted(&self.task_id),
            optional("agent_id", &self.agent_id),
            quoted(&self.summary),
            optional("no_test", &self.no_test),
            optional("no_change", &self.no_change),
            optional("blocked", &self.blocked),
            optional("dispute", &self.dispute),
            self.changes.iter().map(entry).join(",")
        )
    }
}

/// The message for a claim that is not JSON, with the likely cause.
fn describe_syntax_error(source: &str, error: &serde_json::Error) -> String {
    let line = source
        .lines()
        .nth(error.line().saturating_sub(1))
        .unwrap_or_default()
        .trim_start();
    if source.trim().is_empty() {
        return "the claim is an empty file".to_owned();
    }
    // serde_json has no error category for its nesting limit, so only the text tells.
    let cause = if error.to_string().starts_with("recursion limit") {
        "it is nested too deeply (over 128 levels)"
    } else if line.starts_with("<<<<<<<") {
        "it holds the markers of a merge conflict"
    } else if line.starts_with("```") {
        "it is wrapped in a Markdown code fence"
    } else if line.starts_with("//") || line.starts_with("/*") || line.starts_with('#') {
        "JSON has no comments"
    } else if line.starts_with(['\'', '“', '”']) {
        "JSON takes straight double quotes only"
    } else {
        "it is not valid JSON"
    };
    format!("{cause}: {error}")
}

/// The keys of a claim, read only to make serde refuse a duplicate. A map would keep the last of
/// two equal keys, while a person who reads the file may see the first.
#[derive(Deserialize)]
#[expect(dead_code, reason = "only the attempt to read it matters")]
struct KeysOnce {
    task_id: Option<IgnoredAny>,
    summary: Option<IgnoredAny>,
    changes: Option<Vec<ChangeKeysOnce>>,
}

/// The same as [`KeysOnce`], for one entry of `changes`.
#[derive(Deserialize)]
#[expect(dead_code, reason = "only the attempt to read it matters")]
struct ChangeKeysOnce {
    path: Option<IgnoredAny>,
    from: Option<IgnoredAny>,
    description: Option<IgnoredAny>,
}

/// Builds a claim from JSON and collects every fault. Serde would stop at the first, and each new
/// try costs the pusher a strike.
#[derive(Default)]
struct ClaimReader {
    faults: Vec<String>,
}

impl ClaimReader {
    fn claim(&mut self, object: &Map<String, Value>) -> Claim {
        let is_version_1 =
            |value: &Value| value.as_f64() == Some(1.0) || value.as_str() == Some("1");
        if let Some(version) = field(object, "version")
            && !is_version_1(version)
        {
            self.faults.push(format!(
                "\"version\" is {}, and this gate reads version 1",
                text::clip(&version.to_string(), 20)
            ));
        }
        let task_id = match field(object, "task_id") {
            Some(Value::Number(number)) => number.to_string(),
            _ => self
                .required_string(object, "task_id", "")
                .trim()
                .to_owned(),
        };
        let summary = self.required_string(object, "summary", "");
        let changes = match field(object, "changes") {
            Some(Value::Array(entries)) => entries
                .iter()
                .enumerate()
                .filter_map(|(n, entry)| self.change(n, entry))
                .collect(),
            other => {
                let fault = other.map_or("is missing", |_| "is not a list");
                self.faults.push(format!("\"changes\" {fault}"));
                Vec::new()
            }
        };
        let agent_id = field(object, "agent_id")
            .and_then(Value::as_str)
            .map(str::to_owned);
        // Unlike an excuse, a block must hold also where its reason is left to the summary.
        let is_blocked = field(object, "blocked") == Some(&Value::Bool(true));
        Claim {
            blocked: reason(object, "blocked")
                .filter(|it| !says_nothing(it))
                .or(is_blocked.then(|| summary.clone())),
            version: None,
            task_id,
            agent_id,
            summary,
            changes,
            no_test: reason(object, "no_test"),
            no_change: reason(object, "no_change"),
            dispute: reason(object, "dispute").filter(|it| !says_nothing(it)),
        }
    }

    /// Reads the entry at `index` of `changes`.
    fn change(&mut self, index: usize, entry: &Value) -> Option<ClaimedChange> {
        let Some(object) = entry.as_object() else {
            self.faults.push(format!(
                "changes[{index}] is not an object with \"path\" and \"description\""
            ));
            return None;
        };
        let path = self.required_string(object, "path", &format!(" in changes[{index}]"));
        let place = format!(" in changes[{index}] ({})", text::clip(&path, 200));
        let description = self.required_string(object, "description", &place);
        let from = field(object, "from")
            .filter(|from| *from != "")
            .map(|_| self.required_string(object, "from", &place));
        Some(ClaimedChange {
            from: from.filter(|from| *from != path),
            path,
            description,
        })
    }

    /// The non-blank string under `key`. Otherwise it records a fault that ends with `place`, and
    /// returns an empty string.
    fn required_string(&mut self, object: &Map<String, Value>, key: &str, place: &str) -> String {
        let fault = match field(object, key) {
            Some(Value::String(text)) if !text.chars().all(is_invisible) => return text.clone(),
            Some(Value::String(_)) => "is blank",
            Some(_) => "is not a string",
            None => "is missing",
        };
        self.faults.push(format!("\"{key}\" {fault}{place}"));
        String::new()
    }
}

/// Whether `c` shows nothing, so that a text of such characters is blank.
fn is_invisible(c: char) -> bool {
    c.is_whitespace()
        || c.is_control()
        || matches!(c, '\u{200b}'..='\u{200f}' | '\u{2060}' | '\u{feff}')
}

/// The text under the optional `key`. A blank, or a value such as `true`, gives no reason.
fn reason(object: &Map<String, Value>, key: &str) -> Option<String> {
    let text = field(object, key)?.as_str()?;
    (!text.chars().all(is_invisible)).then(|| text.to_owned())
}

/// Whether `text` is only a word with which a model fills in a key that does not apply.
fn says_nothing(text: &str) -> bool {
    let word = text
        .trim_matches(|c: char| !c.is_alphanumeric())
        .to_lowercase();
    matches!(
        word.as_str(),
        "" | "no" | "none" | "false" | "null" | "n/a" | "nothing" | "not blocked"
    )
}

/// The value of `key`, or of its only other spelling, such as `Task_ID` or `taskId`. Null counts as
/// absent.
fn field<'a>(object: &'a Map<String, Value>, key: &str) -> Option<&'a Value> {
    let is_alike = |other: &&String| text::run_together(other) == text::run_together(key);
    let respelled = || object.get(object.keys().filter(is_alike).exactly_one().ok()?);
    object
        .get(key)
        .or_else(respelled)
        .filter(|it| !it.is_null())
}

#[cfg(test)]
mod tests {
    use super::*;

    const CLEAN: &str =
        r#"{"task_id": "7", "summary": "요약", "changes": [{"path": "a", "description": "d"}]}"#;

    #[test]
    fn other_ways_of_saving_read_the_same() {
        let utf16: Vec<u8> = format!("\u{feff}{CLEAN}")
            .encode_utf16()
            .flat_map(u16::to_le_bytes)
            .collect();
        for variant in [
            format!("\u{feff}{}\r\n", CLEAN.replace(", ", ",\r\n")).into_bytes(),
            utf16,
            CLEAN.replace("\"7\"", "7").into_bytes(),
            CLEAN
                .replace("task_id", "taskId")
                .replace("path", "PATH")
                .into_bytes(),
            CLEAN
                .replace("\"path\"", "\"from\": null, \"note\": [1], \"path\"")
                .into_bytes(),
            CLEAN.replacen('{', "{\"version\": 1,", 1).into_bytes(),
        ] {
            assert_eq!(
                Claim::parse(&variant),
                Claim::parse(CLEAN.as_bytes()),
                "{}",
                String::from_utf8_lossy(&variant)
            );
        }
    }

    #[test]
    fn every_fault_is_named_at_once() {
        let faults =
            Claim::parse(br#"{"summary": 1, "changes": [{"path": "a", "description": " "}, "b"]}"#);
        assert_eq!(
            faults.unwrap_err(),
            [
                "\"task_id\" is missing",
                "\"summary\" is not a string",
                "\"description\" is blank in changes[0] (a)",
                "changes[1] is not an object with \"path\" and \"description\"",
            ]
        );
    }

    #[test]
    fn broken_files_name_their_cause() {
        for (source, cause) in [
            (String::new(), "empty file"),
            ("{\n\"task_id\": }".to_owned(), "line 2"),
            (
                format!("{{\"x\": {}", "[".repeat(100_000)),
                "nested too deeply",
            ),
            ("{\n<<<<<<< HEAD\n".to_owned(), "merge conflict"),
            (format!("```json\n{CLEAN}\n```"), "code fence"),
            ("[]".to_owned(), "not a JSON object"),
            (
                CLEAN.replacen('{', "{\"summary\": \"other\",", 1),
                "duplicate field `summary`",
            ),
            (
                CLEAN.replacen('{', "{\"version\": 2,", 1),
                "reads version 1",
            ),
        ] {
            let faults = Claim::parse(source.as_bytes()).unwrap_err();
            assert!(faults[0].contains(cause), "{faults:?}");
        }
    }

    #[test]
    fn a_printed_claim_reads_back_and_stays_printable() {
        let change = ClaimedChange {
            path: "a\n\u{85}\"".into(),
            from: Some("b".into()),
            description: "\u{202e}d".into(),
        };
        let claim = Claim {
            task_id: "t".into(),
            summary: "s".into(),
            changes: vec![change],
            no_test: Some("docs\n".into()),
            no_change: Some("lint".into()),
            ..Claim::default()
        };
        assert!(
            !claim
                .to_json()
                .replace('\n', "")
                .contains(text::is_unprintable)
        );
        assert_eq!(Claim::parse(claim.to_json().as_bytes()), Ok(claim));
    }

    #[test]
    fn only_json_files_directly_in_the_directory_are_claims() {
        for (path, expected) in [
            (".claim/a.json", true),
            (".claim/a/b.json", false),
            (".claim/run.sh", false),
            ("x/.claim/a.json", false),
        ] {
            assert_eq!(is_claim_path(path.as_bytes()), expected, "{path}");
        }
    }
}
