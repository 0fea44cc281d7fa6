//! Reading `claimhook.toml` from disk, with the files that it includes, and changing its keys.

use std::fmt::Display;
use std::fs::{self, File};
use std::io::Read;
use std::path::{Path, PathBuf};

use claimhook_core::error::{Error, Result};
use claimhook_core::policy::includes::PolicySettings;
use claimhook_core::policy::{self, ExaminerPolicy, Policy, VerifyPolicy};
use claimhook_core::text::decode;
use claimhook_git::{Repo, write_atomically};
use toml_edit::{DocumentMut, InlineTable, Item, Value};

/// The name of the policy, in the bare repository's own directory.
pub(crate) const POLICY_FILE: &str = "claimhook.toml";

/// The git setting with the directories in which `init` or `install` found the policy's programs.
pub(crate) const PROGRAM_PATH_KEY: &str = "claimhook.programPath";

/// How many files one policy may read, counting each time that one is included.
const MAX_FILES: usize = 32;

/// Where the policy of `repo` is, if it has one.
pub(crate) fn policy_path(repo: &Repo) -> PathBuf {
    repo.git_dir().join(POLICY_FILE)
}

/// Reads and checks the policy in the file `path`, and in the files that it includes.
pub fn read_policy(path: &Path) -> Result<Policy> {
    let bytes = read_file(path).map_err(|cause| broken(path, cause))?;
    let own = Policy::parse(&bytes).map_err(|cause| broken(path, cause))?;
    if own.include.is_empty() {
        return Ok(own);
    }
    let with_includes = |cause| broken(path, format!("with the files that it includes: {cause}"));
    let whole = read_settings(path)?.to_policy().map_err(with_includes)?;
    Ok(Policy {
        include: own.include,
        ..whole
    })
}

/// Reads the keys that the policy at `path` and its included files set.
pub(crate) fn read_settings(path: &Path) -> Result<PolicySettings> {
    Ok(IncludeReader::of(path)?.settings)
}

/// The policy at `path` and the files that it includes.
pub(crate) fn files_of_policy(path: &Path) -> Result<Vec<PathBuf>> {
    Ok(IncludeReader::of(path)?.files_read)
}

/// A key of the policy, such as `verify.command`, and its new value. With none, the key is removed.
pub(crate) type KeyChange = (&'static str, Option<Value>);

/// Makes `changes` in the policy at `path`, and returns their keys. Its comments and other keys stay.
pub(crate) fn edit_policy(path: &Path, changes: &[KeyChange]) -> Result<Vec<&'static str>> {
    if changes.is_empty() {
        return Ok(Vec::new());
    }
    let cannot = || Error::cannot(format!("edit {}", path.display()));
    let text = decode(&fs::read(path).map_err(cannot())?).into_owned();
    let edited = with_changes(&text, changes)?;
    let real_path = path.canonicalize().map_err(cannot())?;
    write_atomically(&real_path, edited.as_bytes()).map_err(cannot())?;
    Ok(changes.iter().map(|(key, _)| *key).collect())
}

/// The `text` of a policy with `changes`. It fails if that is no valid policy.
pub(crate) fn with_changes(text: &str, changes: &[KeyChange]) -> Result<String> {
    // A key of no table goes to the top of a document, and an opening comment must stay above it.
    let is_comment = |block: &str| block.lines().all(|line| line.starts_with('#'));
    let opening = text
        .split_once("\n\n")
        .filter(|(block, _)| is_comment(block));
    let (opening, keys) = text.split_at(opening.map_or(0, |(block, _)| block.len() + 2));
    let mut document: DocumentMut = keys.parse().map_err(Error::cannot("read the policy"))?;
    for (key, value) in changes {
        let item = match key.split_once('.') {
            Some((table, key)) => &mut document[table].or_insert(toml_edit::table())[key],
            None => &mut document[key],
        };
        *item = value.clone().map_or(Item::None, Item::Value);
    }
    // The library writes every line end as Unix does.
    let line_end = if text.contains("\r\n") { "\r\n" } else { "\n" };
    let edited = Vec::from_iter(format!("{opening}{document}").lines()).join(line_end) + line_end;
    Policy::parse(edited.as_bytes())
        .map_err(|cause| Error::usage(format!("those options make a bad policy: {cause}")))?;
    Ok(edited)
}

/// Writes the keys of `[verify]` that `init` manages and that differ between `old` and `new` into the
/// policy at `path`, and returns their names.
pub(crate) fn write_verify(
    path: &Path,
    old: &VerifyPolicy,
    new: &VerifyPolicy,
) -> Result<Vec<&'static str>> {
    let keys = |verify: &VerifyPolicy| -> [KeyChange; 8] {
        let readable = verify.readable.iter().filter_map(|it| it.to_str());
        let files = Value::from_iter(verify.setup_files.written());
        let variables = InlineTable::from_iter(&verify.setup_env);
        [
            ("verify.setup", verify.setup.as_ref().map(Value::from)),
            ("verify.setup_files", Some(files)),
            ("verify.setup_env", Some(variables.into())),
            ("verify.command", verify.command.as_ref().map(Value::from)),
            ("verify.report", verify.report.as_ref().map(Value::from)),
            ("verify.require_proof", Some(verify.require_proof.into())),
            ("verify.readable", Some(Value::from_iter(readable))),
            ("verify.cache", Some(Value::from_iter(&verify.cache))),
        ]
    };
    let mut changes = differing(keys(old), keys(new));
    if new.command.is_none() {
        // An examiner is of no use to a gate that cannot run its tests.
        let old = read_policy(path)?.examiner;
        changes.extend(examiner_changes(&old, &ExaminerPolicy::default()));
    }
    edit_policy(path, &changes)
}

/// The keys that say who the examiner is, where they differ between `old` and `new`.
pub(crate) fn examiner_changes(old: &ExaminerPolicy, new: &ExaminerPolicy) -> Vec<KeyChange> {
    let keys = |examiner: &ExaminerPolicy| {
        let command = Some(&examiner.command).filter(|words| !words.is_empty());
        [
            ("examiner.agent", examiner.agent.as_ref().map(Value::from)),
            ("examiner.model", examiner.model.as_ref().map(Value::from)),
            ("examiner.command", command.map(Value::from_iter)),
        ]
    };
    differing(keys(old), keys(new))
}

/// The keys of `new` whose values differ from those at the same places in `old`.
pub(crate) fn differing<const N: usize>(
    old: [KeyChange; N],
    new: [KeyChange; N],
) -> Vec<KeyChange> {
    let text = |change: &KeyChange| change.1.as_ref().map(Value::to_string);
    let pairs = old
        .into_iter()
        .zip(new)
        .filter(|(old, new)| text(old) != text(new));
    pairs.map(|(_, new)| new).collect()
}

#[derive(Default)]
struct IncludeReader {
    settings: PolicySettings,
    /// The real paths of the files that are being read. Each includes the next.
    chain: Vec<PathBuf>,
    files_read: Vec<PathBuf>,
}

impl IncludeReader {
    fn of(path: &Path) -> Result<Self> {
        let mut reader = Self::default();
        reader.read(&std::path::absolute(path).map_err(|cause| broken(path, cause))?)?;
        Ok(reader)
    }

    /// Adds the files that `path` includes, in their order, and then its own keys.
    fn read(&mut self, path: &Path) -> Result {
        let unusable = |cause: &dyn Display| match self.chain.last() {
            Some(parent) => broken(
                parent,
                format_args!("it includes {}: {cause}", path.display()),
            ),
            None => broken(path, cause),
        };
        let real_path = path.canonicalize().map_err(|cause| unusable(&cause))?;
        if self.chain.contains(&real_path) {
            return Err(unusable(&"that makes a circle of includes"));
        }
        if self.files_read.len() == MAX_FILES {
            return Err(unusable(&format_args!(
                "a policy reads at most {MAX_FILES} files"
            )));
        }
        let bytes = read_file(path).map_err(|cause| unusable(&cause))?;
        let includes = PolicySettings::includes_of(&bytes).map_err(|cause| broken(path, cause))?;

        self.files_read.push(path.to_owned());
        self.chain.push(real_path);
        for included in includes {
            self.read(&path.parent().unwrap_or(path).join(included))?;
        }
        self.chain.pop();
        (self.settings.add_file(path, &bytes)).map_err(|cause| broken(path, cause))
    }
}

fn read_file(path: &Path) -> std::io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    File::open(path)?
        .take(policy::MAX_BYTES + 1)
        .read_to_end(&mut bytes)?;
    if bytes.len() as u64 > policy::MAX_BYTES {
        let cause = format!("it is larger than {} bytes", policy::MAX_BYTES);
        return Err(std::io::Error::other(cause));
    }
    Ok(bytes)
}

fn broken(path: &Path, cause: impl Display) -> Error {
    Error::usage(format!("{}: {cause}", path.display()))
        .with_hint("An operator mends the policy; `claimhook doctor` checks it.")
}
