//! What git gives a `pre-receive` hook: ref updates on its input, and the rest in variables.

use std::ffi::OsString;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};

use bstr::ByteSlice;
use claimhook_core::error::{Error, Result};
use claimhook_core::operation::Environment;
use claimhook_core::text::clip;
use claimhook_git::{Repo, parse_id};

use crate::protocol::{
    AHEAD_OPTION, ATTEMPT_OPTION, CHECK_OPTION, JSON_OPTION, LEASE_OPTION, OPERATOR_OPTION,
    PROBE_REF, PUSH_ID_OPTION, VERIFY_OPTION,
};
use crate::ref_update::RefUpdate;

/// One push, as git describes it. Git has verified none of it yet.
pub(crate) struct PushRequest {
    /// At least one, all with the same kind of object id.
    pub updates: Vec<RefUpdate>,
    /// The push options that start with `claimhook`, with their names in lower case. The others
    /// belong to the host.
    options: Vec<String>,
}

impl PushRequest {
    /// Reads the hook's `input`, and the push options in its `environment`.
    pub fn read(input: &[u8], environment: &Environment) -> Result<Self> {
        Ok(Self {
            updates: parse_updates(input)?,
            options: push_options(environment),
        })
    }

    /// Opens the repository that runs the hook in `working_dir`, with the objects of this push.
    pub fn open_repo(&self, working_dir: &Path, environment: &Environment) -> Result<Repo> {
        let git_dir = environment.get_os("GIT_DIR").unwrap_or_default();
        let git_dir: PathBuf = working_dir.join(git_dir).components().collect();
        let pushed = pushed_object_dirs(&git_dir, working_dir, environment);
        Ok(Repo::with_pushed_objects(
            git_dir,
            pushed,
            self.updates[0].new,
        )?)
    }

    /// Fails if this is a check, and `repo` cannot read an object that it brings.
    ///
    /// No rule looks at an operator's push, so `doctor` would otherwise prove nothing for one.
    pub(crate) fn require_checked_objects(&self, repo: &Repo) -> Result {
        let brought = self.updates.iter().map(|update| update.new);
        for id in brought.filter(|id| self.is_check() && !id.is_null()) {
            repo.peel(id)?;
        }
        Ok(())
    }

    /// Whether the pusher asks only for the exact checks, with nothing landed.
    pub fn is_check(&self) -> bool {
        self.has(CHECK_OPTION)
    }

    /// Whether the pusher asks for its last claim to be tried ahead of its turn, with nothing landed.
    pub fn is_ahead(&self) -> bool {
        self.has(AHEAD_OPTION)
    }

    /// Whether it has this push `option`.
    pub fn has(&self, option: &str) -> bool {
        self.options.iter().any(|it| it == option)
    }

    /// The name that the pusher gives this push, and gives it again if the answer is lost.
    pub fn push_id(&self) -> Option<&str> {
        self.values_of(PUSH_ID_OPTION).next()
    }

    /// Whether this is the check by which a clone asks the gate about itself.
    pub(crate) fn is_probe(&self) -> bool {
        self.is_check() && matches!(&self.updates[..], [update] if update.reference == PROBE_REF)
    }

    /// What follows `prefix` in each option that starts with it.
    pub(crate) fn values_of(&self, prefix: &str) -> impl Iterator<Item = &str> {
        let options = self.options.iter();
        options.filter_map(move |option| option.strip_prefix(prefix))
    }

    /// Fails on an option that this version does not know, since a misspelled check would land.
    pub(crate) fn refuse_unknown_options(&self) -> Result {
        let is_known = |option: &str| {
            let is_for_probe = [LEASE_OPTION, ATTEMPT_OPTION, OPERATOR_OPTION]
                .iter()
                .any(|prefix| option.starts_with(prefix));
            [AHEAD_OPTION, CHECK_OPTION, JSON_OPTION].contains(&option)
                || option.starts_with(VERIFY_OPTION)
                || option.starts_with(PUSH_ID_OPTION)
                || (is_for_probe && self.is_probe())
        };
        match self.options.iter().find(|option| !is_known(option)) {
            Some(unknown) => Err(Error::usage(format!(
                "there is no push option {}",
                clip(unknown, 100)
            ))
            .with_hint(format!("Use -o {CHECK_OPTION} or -o {JSON_OPTION}."))),
            None => Ok(()),
        }
    }
}

fn push_options(environment: &Environment) -> Vec<String> {
    let count: usize = environment
        .get("GIT_PUSH_OPTION_COUNT")
        .and_then(|count| count.parse().ok())
        .unwrap_or(0);
    (0..count)
        .map_while(|index| environment.get_os(&format!("GIT_PUSH_OPTION_{index}")))
        .map(|option| {
            let option = option.to_string_lossy();
            let (name, value) = option.split_at(option.find('=').unwrap_or(option.len()));
            name.to_lowercase() + value
        })
        .filter(|option| option.starts_with("claimhook"))
        .collect()
}

/// Reads lines of `OLD NEW REF`.
fn parse_updates(input: &[u8]) -> Result<Vec<RefUpdate>> {
    let text = String::from_utf8_lossy(input);
    let updates: Option<Vec<RefUpdate>> = text.split_terminator('\n').map(parse_update).collect();
    let has_one_kind_of_id = |updates: &Vec<RefUpdate>| {
        let mut kinds = updates
            .iter()
            .flat_map(|update| [update.old.kind(), update.new.kind()]);
        kinds
            .next()
            .is_some_and(|first| kinds.all(|kind| kind == first))
    };
    updates.filter(has_one_kind_of_id).ok_or_else(|| {
        Error::declined("GATE_ERROR: the hook's input is not lines of OLD NEW REF")
            .with_hint("Let git run this, as a pre-receive hook.")
    })
}

fn parse_update(line: &str) -> Option<RefUpdate> {
    let mut words = line.splitn(3, ' ');
    Some(RefUpdate {
        old: parse_id(words.next()?).ok()?,
        new: parse_id(words.next()?).ok()?,
        reference: words.next()?.to_owned(),
    })
}

/// The object directories that `environment` names, without that of the repository at `git_dir`.
///
/// Git sets all three variables, but Gitaly passes only the first two on. Where it has put one
/// quarantine over another, some of the objects are in an alternate.
fn pushed_object_dirs(
    git_dir: &Path,
    working_dir: &Path,
    environment: &Environment,
) -> Vec<PathBuf> {
    let path_in = |variable| environment.get_os(variable).map(PathBuf::from);
    let alternates = environment.get_os("GIT_ALTERNATE_OBJECT_DIRECTORIES");
    let named = path_in("GIT_OBJECT_DIRECTORY")
        .into_iter()
        .chain(split_alternates(alternates.unwrap_or_default().as_bytes()))
        .chain(path_in("GIT_QUARANTINE_PATH"))
        .filter(|path| !path.as_os_str().is_empty());

    let mut seen = Vec::from_iter(git_dir.join("objects").canonicalize());
    let own_dirs = seen.len();
    for path in named {
        // To git a relative path starts at the working directory, and to Gitaly at the repository.
        let found = [working_dir, git_dir]
            .into_iter()
            .find_map(|base| base.join(&path).canonicalize().ok());
        if let Some(dir) = found.filter(|dir| !seen.contains(dir)) {
            seen.push(dir);
        }
    }
    seen.split_off(own_dirs)
}

/// Splits a list of paths at its colons. A path in double quotes has the escapes of C.
fn split_alternates(mut list: &[u8]) -> Vec<PathBuf> {
    let mut paths = Vec::new();
    while !list.is_empty() {
        let (path, length) = match gix_quote::ansi_c::undo(list.into()) {
            Ok((path, length)) if list[0] == b'"' => (path.to_vec(), length),
            _ => {
                let length = list.find_byte(b':').unwrap_or(list.len());
                (list[..length].to_vec(), length)
            }
        };
        paths.push(OsString::from_vec(path).into());
        list = list[length..].strip_prefix(b":").unwrap_or(&list[length..]);
    }
    paths
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn input_that_git_would_not_send_is_refused() {
        let (short, long) = ("1".repeat(40), "2".repeat(64));
        let updates =
            parse_updates(format!("{short} {short} refs/heads/a b\n").as_bytes()).unwrap();
        assert_eq!(updates[0].reference, "refs/heads/a b");
        for input in [
            String::new(),
            "\n".into(),
            format!("{short} {short}"),
            format!("{short} {long} r"),
            format!("{short} {short} r\nx\n"),
        ] {
            assert!(parse_updates(input.as_bytes()).is_err(), "{input:?}");
        }
    }

    #[test]
    fn alternates_split_as_git_splits_them() {
        let cases: &[(&str, &[&str])] = &[
            ("", &[]),
            ("/a:b/c", &["/a", "b/c"]),
            (r#""/a:b":/c"#, &["/a:b", "/c"]),
            (r#"/c:"/\303\251:\t\"\\""#, &["/c", "/é:\t\"\\"]),
            (r#""open:/c"#, &["\"open", "/c"]),
        ];
        for (list, paths) in cases {
            let paths: Vec<PathBuf> = paths.iter().map(PathBuf::from).collect();
            assert_eq!(split_alternates(list.as_bytes()), paths, "{list}");
        }
    }
}
