//! Pairing the net change of a range with the entries of its claim, recognising renames, and telling
//! which files earn the exemption of `paths.generated`: they are neither judged nor counted in lines.
//! The pusher chooses a file's name, so a matching pattern is not enough.

use std::collections::{HashMap, HashSet};

use crate::change::{Change, EntryKind};
use crate::claim::{Claim, ClaimedChange};
use crate::diff;
use crate::paths::{file_name, fold_case};
use crate::policy::Limits;
use crate::policy::patterns::Patterns;
use crate::text::{self, normal};

/// One file of the change. A rename is one file with two paths.
#[derive(Debug)]
pub struct File<'a> {
    /// The change itself; for a rename, the addition of the new path.
    pub change: &'a Change,
    /// The deletion that is the other half of a rename.
    pub from: Option<&'a Change>,
    /// What the claim says of it; empty if it says nothing.
    pub description: String,
    /// Whether it is exempt as a generated file.
    pub generated: bool,
}

/// The files that a range changes, and where its claim disagrees with them.
#[derive(Debug)]
pub struct Work<'a> {
    /// Every changed file, whether the claim lists it or not.
    pub files: Vec<File<'a>>,
    /// Changes that the claim does not list.
    pub unclaimed: Vec<&'a Change>,
    /// Paths that the claim lists and that did not change.
    pub unchanged: Vec<String>,
}

impl<'a> Work<'a> {
    /// Matches the entries of `claim` to `changes`, which is the range's net change without
    /// bookkeeping such as the claim file.
    pub fn pair(changes: &[&'a Change], claim: &Claim, generated: &Patterns) -> Self {
        Self::pair_with(changes, claim, |change| {
            has_generated_name(generated, change)
        })
    }

    /// Like [`Self::pair`], for a caller that has itself decided which changes are generated.
    pub fn pair_with(
        changes: &[&'a Change],
        claim: &Claim,
        is_generated: impl Fn(&Change) -> bool,
    ) -> Self {
        let is_generated = Vec::from_iter(changes.iter().map(|change| is_generated(change)));
        let find_path = path_finder(changes);
        let mut descriptions = vec![Vec::new(); changes.len()];
        let (mut renamed_from, mut unchanged) = (HashMap::new(), Vec::new());
        for entry in &claim.changes {
            let mut look_up = |path: &String| {
                let index = find_path(path);
                unchanged.extend(index.is_none().then(|| path.clone()));
                index
            };
            let (to, from) = (look_up(&entry.path), entry.from.as_ref().and_then(look_up));
            // An old path that still exists has a change of its own, and needs its own entry.
            let from = from.filter(|&from| changes[from].new.is_none());
            for index in [to, from].into_iter().flatten() {
                descriptions[index].push(entry.description.as_str());
            }
            // A rename into or out of the generated files would move content that the judge never reads.
            if let (Some(to), Some(from)) = (to, from)
                && changes[to].old.is_none()
                && is_generated[from] == is_generated[to]
            {
                renamed_from.entry(to).or_insert(from);
            }
        }
        add_exact_renames(&mut renamed_from, changes, &is_generated);

        let file = |index: usize| {
            let from = renamed_from.get(&index).copied();
            let both_paths = from.into_iter().chain([index]);
            let mut sentences = Vec::from_iter(both_paths.flat_map(|it| descriptions[it].clone()));
            sentences.dedup();
            File {
                change: changes[index],
                from: from.map(|from| changes[from]),
                description: sentences.join("\n"),
                generated: is_generated[index],
            }
        };
        let old_paths: HashSet<&usize> = renamed_from.values().collect();
        let files = (0..changes.len()).filter(|index| !old_paths.contains(index));
        let unclaimed = (0..changes.len()).filter(|&index| descriptions[index].is_empty());
        Self {
            files: files.map(file).collect(),
            unclaimed: unclaimed.map(|index| changes[index]).collect(),
            unchanged,
        }
    }

    /// A claim that lists exactly these files, and keeps what `claim` says of them.
    pub fn draft(&self, claim: &Claim) -> Claim {
        let entry = |file: &File<'_>| ClaimedChange {
            path: file.change.name(),
            from: file.from.map(Change::name),
            description: file.description.clone(),
        };
        Claim {
            changes: self.files.iter().map(entry).collect(),
            ..claim.clone()
        }
    }
}

/// Adds to `renamed_from`, which has the index of each old path by that of the new one, each further
/// deletion and addition that have the same non-empty content and are both generated or both not.
fn add_exact_renames(
    renamed_from: &mut HashMap<usize, usize>,
    changes: &[&Change],
    is_generated: &[bool],
) {
    let taken: HashSet<usize> = renamed_from
        .iter()
        .flat_map(|(&to, &from)| [to, from])
        .collect();
    let (mut deleted, mut added) = (Vec::new(), Vec::new());
    for index in (0..changes.len()).filter(|index| !taken.contains(index)) {
        match (&changes[index].old, &changes[index].new) {
            (Some(old), None) if old.bytes > 0 => deleted.push((index, &old.id)),
            (None, Some(new)) => added.push((index, &new.id)),
            _ => {}
        }
    }
    let pairs = diff::pair_off(&mut added, &mut deleted, |&(index, id)| {
        (id, is_generated[index])
    });
    renamed_from.extend(pairs.into_iter().map(|((to, _), (from, _))| (to, from)));
}

/// A function that finds the index of the one among `changes` that a claim's path means. An unusual
/// path is also known by its normal form, and by git's quoted form, which agents copy.
fn path_finder(changes: &[&Change]) -> impl Fn(&str) -> Option<usize> {
    let (mut exact, mut respelled) = (HashMap::new(), HashMap::new());
    for (index, change) in changes.iter().enumerate() {
        exact.insert(change.name(), index);
        let is_plain = |byte: &u8| byte.is_ascii_graphic() && !matches!(byte, b'"' | b'\\');
        if !change.path.iter().all(is_plain) {
            let quoted = gix_quote::ansi_c::quote(change.path.as_ref());
            respelled.insert(normal(&String::from_utf8_lossy(&change.path)), index);
            respelled.insert(quoted.to_string(), index);
        }
    }
    move |path| {
        let path = path.trim_start_matches("./");
        let index = exact.get(path).or_else(|| respelled.get(&normal(path)));
        index.copied()
    }
}

/// The pattern that stands for the files of [`LOCK_FILES`], and not for any name that ends so.
const ANY_LOCK_FILE: &str = "*.lock";

/// The lock files of package managers, in the case in which their tools write them.
const LOCK_FILES: &str = "\
    Berksfile.lock Brewfile.lock Cargo.lock Cartfile.resolved Chart.lock Gemfile.lock Gopkg.lock \
    MODULE.bazel.lock Package.resolved Pipfile.lock Podfile.lock Puppetfile.lock Scarb.lock \
    berksfile.lock buf.lock bun.lock cabal.project.freeze composer.lock conan.lock deno.lock \
    devbox.lock devenv.lock dvc.lock flake.lock gems.locked glide.lock go.sum go.work.sum \
    gradle.lockfile helmfile.lock mise.lock mix.lock nimble.lock npm-shrinkwrap.json \
    package-lock.json packages.lock.json paket.lock pdm.lock pixi.lock pnpm-lock.yaml poetry.lock \
    pubspec.lock rebar.lock renv.lock requirements-dev.lock requirements.lock shard.lock \
    soldeer.lock spago.lock stack.yaml.lock symfony.lock uv.lock yarn.lock";

/// The ends of the lock files that are named after the file that they lock.
const LOCK_FILE_ENDINGS: [&str; 4] = [".gemfile.lock", ".py.lock", ".yaml.lock", ".nix.lock"];

/// Words that start a statement in common languages, and no line of a lock file.
const KEYWORDS: &str = "\
    #include async class const curl def echo eval exec export fn for from func function if import \
    let package private pub public return use var while";

/// How many lines that read like statements make a file source code, however long it is.
const MAX_STATEMENTS: usize = 4;

/// The most bytes of generated files that one claim has exempted. The rest are ordinary files.
pub fn max_generated_bytes(limits: &Limits) -> u64 {
    limits.file_bytes.saturating_mul(2)
}

/// Whether the path and the mode of `change` earn the exemption.
pub fn has_generated_name(patterns: &Patterns, change: &Change) -> bool {
    let kind_before = change.old.as_ref().map(|old| old.kind);
    let is_plain_file = change.new.as_ref().is_none_or(|new| match new.kind {
        EntryKind::File => true,
        EntryKind::Executable => kind_before == Some(EntryKind::Executable),
        EntryKind::Symlink | EntryKind::Submodule => false,
    });
    let path = change.name();
    let name = file_name(&path);
    let is_disguised = |pattern: &str| {
        let mut known = LOCK_FILES.split(' ');
        let is_other_case = known.any(|known| fold_case(known) == fold_case(name));
        !is_lock_file(change) && (pattern == ANY_LOCK_FILE || is_other_case) && pattern != name
    };
    is_plain_file
        && patterns
            .find_file(&change.path)
            .is_some_and(|pattern| !is_disguised(pattern))
}

/// Whether `change` is to a file with the name of a package manager's lock file.
pub fn is_lock_file(change: &Change) -> bool {
    let path = change.name();
    let name = file_name(&path);
    LOCK_FILES.split(' ').any(|known| known == name)
        || LOCK_FILE_ENDINGS.iter().any(|end| name.ends_with(end))
}

/// Whether `content` reads like a program, which no lock file does.
pub fn reads_like_source(content: &[u8]) -> bool {
    let text = text::decode(content);
    let (mut lines, mut statements) = (0, 0);
    for line in diff::lines(&*text) {
        lines += 1;
        statements += usize::from(is_statement(line.trim_start()));
    }
    text.starts_with("#!") || statements > MAX_STATEMENTS.min(lines / 20)
}

/// Whether `line` starts with a call, or with a keyword and a name.
fn is_statement(line: &str) -> bool {
    let is_in_name = |c: char| c.is_alphanumeric() || matches!(c, '_' | '.' | '#');
    let (word, rest) = line.split_at(line.find(|c| !is_in_name(c)).unwrap_or(line.len()));
    let starts_name = |c: char| c.is_alphabetic() || matches!(c, '_' | '{' | '<' | '$');
    let is_followed_by_name = rest.starts_with(' ') && rest.trim_start().starts_with(starts_name);
    (word.starts_with(char::is_alphabetic) && rest.starts_with('('))
        || (is_followed_by_name && KEYWORDS.split(' ').any(|keyword| keyword == word))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::change::{EntryKind, TreeEntry};

    /// `changes` are `(path, old id, new id)`, and `listed` are paths or `from>path`.
    fn pair(changes: &[(&[u8], &str, &str)], listed: &[&str]) -> String {
        let entry = |id: &str| {
            (!id.is_empty()).then(|| TreeEntry {
                kind: EntryKind::File,
                id: id.to_owned(),
                bytes: 1,
            })
        };
        let changes: Vec<Change> = changes
            .iter()
            .map(|&(path, old, new)| Change {
                path: path.into(),
                old: entry(old),
                new: entry(new),
            })
            .collect();
        let claimed = |word: &&str| {
            let (from, path) = word
                .split_once('>')
                .map_or((None, *word), |(from, path)| (Some(from.to_owned()), path));
            ClaimedChange {
                path: path.to_owned(),
                from,
                description: "d".to_owned(),
            }
        };
        let claim = Claim {
            changes: listed.iter().map(claimed).collect(),
            ..Claim::default()
        };
        let generated = Patterns::new(vec!["*.lock".to_owned()]).unwrap();
        let work = Work::pair(&changes.iter().collect::<Vec<_>>(), &claim, &generated);
        let unclaimed: Vec<String> = work.unclaimed.iter().map(|change| change.name()).collect();
        format!(
            "{} files +{} -{}",
            work.files.len(),
            unclaimed.join(","),
            work.unchanged.join(",")
        )
    }

    #[test]
    fn a_rename_is_two_entries_or_one() {
        let renamed: &[(&[u8], _, _)] = &[(b"a", "1", ""), (b"b", "", "1")];
        assert_eq!(pair(renamed, &["a", "b"]), "1 files + -");
        assert_eq!(pair(renamed, &["a>b"]), "1 files + -");
        assert_eq!(pair(renamed, &["b"]), "1 files +a -");
        assert_eq!(
            pair(&[(b"a", "1", ""), (b"b", "", "2")], &["a>b"]),
            "1 files + -"
        );
    }

    #[test]
    fn from_hides_nothing() {
        assert_eq!(
            pair(&[(b"a", "1", "3"), (b"b", "", "2")], &["a>b"]),
            "2 files +a -"
        );
        assert_eq!(pair(&[(b"b", "", "2")], &["a>b"]), "1 files + -a");
        assert_eq!(
            pair(&[(b"uv.lock", "1", ""), (b"b", "", "1")], &["uv.lock>b"]),
            "2 files + -"
        );
    }

    #[test]
    fn a_path_may_be_spelled_in_several_ways() {
        for (path, spelled) in [
            ("é".as_bytes(), "./e\u{301}"),
            ("e\u{301}".as_bytes(), "é"),
            ("é".as_bytes(), "\"\\303\\251\""),
            (b"caf\xe9", "caf\\351"),
            (b"caf\xe9", "caf\u{fffd}"),
        ] {
            assert_eq!(
                pair(&[(path, "", "1")], &[spelled]),
                "1 files + -",
                "{spelled}"
            );
        }
        assert_eq!(
            pair(&[(b"a.rs", "", "1")], &["*.rs"]),
            "1 files +a.rs -*.rs"
        );
        assert_eq!(
            pair(
                &[("é".as_bytes(), "", "1"), ("e\u{301}".as_bytes(), "", "2")],
                &["é"]
            ),
            "2 files +e\u{301} -"
        );
    }

    #[test]
    fn a_name_earns_the_exemption_only_on_a_plain_file_that_bears_it_exactly() {
        let written = [
            "*.lock", "go.sum", "own.lock", "*.pb.go", "vendor", "a.out/",
        ];
        let patterns = Patterns::new(written.map(str::to_owned).to_vec()).unwrap();
        for (path, kind, expected) in [
            ("web/yarn.lock", EntryKind::File, true),
            ("gemfiles/rails7.gemfile.lock", EntryKind::File, true),
            ("own.lock", EntryKind::File, true),
            ("api/a.pb.go", EntryKind::File, true),
            ("vendor/a/b.go", EntryKind::File, true),
            ("a.out/b", EntryKind::File, true),
            ("main.lock", EntryKind::File, false),
            ("YARN.LOCK", EntryKind::File, false),
            ("Go.Sum", EntryKind::File, false),
            ("yarn.lock/main.py", EntryKind::File, false),
            ("a.pb.go/main.go", EntryKind::File, false),
            ("yarn.lock", EntryKind::Executable, false),
            ("yarn.lock", EntryKind::Symlink, false),
            ("yarn.lock", EntryKind::Submodule, false),
        ] {
            let id = "1".to_owned();
            let change = Change {
                path: path.into(),
                old: None,
                new: Some(TreeEntry { kind, id, bytes: 1 }),
            };
            let found = has_generated_name(&patterns, &change);
            assert_eq!(found, expected, "{path} as {kind:?}");
        }
    }

    #[test]
    fn lock_files_do_not_read_like_source() {
        for (content, expected) in [
            (include_str!("../../../Cargo.lock"), false),
            ("GEM\n  specs:\n    import (1.0)\n      let (~> 2)\n", false),
            ("a@^1:\n  dependencies:\n    const \"^1.0\"\n", false),
            ("packages:\n  a@1.0(b@2.0):\n    version: 1.0(b@2)\n", false),
            ("[package.dependencies]\nclass = \">=1\"\n", false),
            ("%{\n  \"plug\": {:hex, :plug, \"1.0\"},\n}\n", false),
            ("example.com/a v1.0.0/go.mod h1:AAAA=\n", false),
            ("#!/bin/sh\nls\n", true),
            ("import os\nx = 1\n", true),
            ("x = 1\rconsole.log(x)\r", true),
        ] {
            assert_eq!(reads_like_source(content.as_bytes()), expected, "{content}");
        }
    }
}
