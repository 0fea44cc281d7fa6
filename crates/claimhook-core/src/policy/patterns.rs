//! The policy's lists of patterns: globs over branch names, and `.gitignore`-style patterns that
//! match a path under every name that a file system could give it.

use bstr::ByteSlice;
use globset::{Glob, GlobBuilder, GlobSet, GlobSetBuilder};
use serde::de::Error;
use serde::{Deserialize, Deserializer, Serialize};

use super::glob_index::GlobIndex;
use crate::paths::{fold_case, windows_parts};

/// Globs over whole branch names: `*` stays within one part of a name, and `**` does not.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(try_from = "Vec<String>", into = "Vec<String>")]
pub struct BranchPatterns {
    written: Vec<String>,
    globs: GlobSet,
}

impl BranchPatterns {
    /// The list that holds only `**`.
    pub(super) fn all() -> Self {
        Self {
            written: vec!["**".to_owned()],
            globs: GlobSet::empty(),
        }
    }

    /// Whether a pattern matches `branch`, in any case. The name comes without `refs/heads/`.
    pub fn matches(&self, branch: &str) -> bool {
        self.written.iter().any(|it| it == "**") || self.globs.is_match(fold_case(branch))
    }
}

impl TryFrom<Vec<String>> for BranchPatterns {
    type Error = String;

    fn try_from(written: Vec<String>) -> Result<Self, String> {
        let mut globs = GlobSetBuilder::new();
        // `**` is the usual policy, and is answered without compiling anything.
        for pattern in written.iter().filter(|pattern| *pattern != "**") {
            let name = pattern.trim().trim_start_matches("refs/heads/");
            if name.is_empty() || name.starts_with('!') {
                return Err(format!(
                    "bad pattern {pattern:?}: name branches, as in \"main\" or \"release/*\""
                ));
            }
            let glob = fold_case(name) + if name.ends_with('/') { "**" } else { "" };
            let glob = GlobBuilder::new(&glob).literal_separator(true).build();
            globs.add(glob.map_err(|error| format!("bad pattern {pattern:?}: {}", error.kind()))?);
        }
        Ok(Self {
            globs: globs.build().map_err(|error| error.to_string())?,
            written,
        })
    }
}

impl From<BranchPatterns> for Vec<String> {
    fn from(patterns: BranchPatterns) -> Self {
        patterns.written
    }
}

/// The entry of `paths.harness` and `paths.tests` that stands for the files that are known by default.
pub const USUAL: &str = "...";

/// Whether `pattern` ends in a name with an extension, as `*.lock` does and `vendor` does not.
pub(crate) fn names_files(pattern: &str) -> bool {
    let name = pattern.trim().rsplit('/').next().unwrap_or_default();
    name.trim_start_matches(['!', '.']).contains('.')
}

/// A list of `.gitignore`-style patterns. The last one that matches a path or a directory above it
/// decides.
#[derive(Debug, Clone, Default, Serialize)]
#[serde(transparent)]
pub struct Patterns {
    written: Vec<String>,
    #[serde(skip)]
    globs: GlobIndex,
    /// Each pattern of `written`, case-folded and split at its slashes.
    #[serde(skip)]
    components: Vec<Vec<String>>,
}

impl Patterns {
    /// Compiles the patterns, or says what is wrong with the first bad one.
    pub fn new(written: Vec<String>) -> Result<Self, String> {
        let compiled = written.iter().map(|pattern| compile(pattern));
        let (globs, components) = compiled.collect::<Result<_, _>>()?;
        Ok(Self {
            globs: GlobIndex::new(globs)?,
            written,
            components,
        })
    }

    /// A list that is written in this program, and so is known to be valid.
    pub(crate) fn built_in(written: &[&str]) -> Self {
        Self::new(written.iter().map(|&pattern| pattern.to_owned()).collect())
            .expect("built-in patterns are valid")
    }

    /// The patterns as they were given.
    pub fn written(&self) -> &[String] {
        &self.written
    }

    /// The pattern that covers `path`, ignoring case but no other disguise.
    pub fn find(&self, path: &[u8]) -> Option<&str> {
        self.last_match(&fold_case(&path.to_str_lossy()))
    }

    /// Like [`Self::find`], but a pattern such as `*.lock` covers no directory of that name. Use
    /// this for a rule that exempts files.
    pub(crate) fn find_file(&self, path: &[u8]) -> Option<&str> {
        let covers_directories = |pattern: &str| pattern.starts_with('!') || !names_files(pattern);
        let folded = fold_case(&path.to_str_lossy());
        self.unless_negated(self.last_index(&folded, covers_directories)?)
    }

    /// The pattern that covers `path`, or any file that macOS or Windows would write for it. Use
    /// this for a rule that guards files.
    pub(crate) fn find_disguised(&self, path: &[u8]) -> Option<&str> {
        if self.written.is_empty() {
            return None;
        }
        let folded = fold_case(&path.to_str_lossy());
        if let Some(pattern) = self.last_match(&folded) {
            return Some(pattern);
        }
        let parts = windows_parts(&folded);
        let on_windows = parts.join("/");
        if on_windows != folded
            && let Some(pattern) = self.last_match(&on_windows)
        {
            return Some(pattern);
        }
        let is_numbered = |rest: &str| rest.starts_with(|c: char| c.is_ascii_digit());
        if !on_windows.split('~').skip(1).any(is_numbered) {
            return None;
        }
        let has_short_name = |long: &String| parts.iter().any(|part| is_short_name(part, long));
        self.components
            .iter()
            .filter(|long_names| long_names.iter().any(has_short_name))
            .find_map(|long_names| self.last_match(&expand_short_names(&parts, long_names)))
    }

    /// The pattern that names something below `path`. A symlink or submodule there would supply
    /// that file.
    pub(crate) fn find_below(&self, path: &[u8]) -> Option<&str> {
        let folded = fold_case(&path.to_str_lossy());
        let parts = windows_parts(&folded);
        let is_above = |long_names: &[String]| {
            long_names.len() > parts.len()
                && parts
                    .iter()
                    .zip(long_names)
                    .all(|(part, long)| part == long || is_short_name(part, long))
        };
        (0..self.components.len())
            .filter(|&index| is_above(&self.components[index]))
            .find_map(|index| self.unless_negated(index))
    }

    /// Whether the last pattern that covers `path` starts with `!`.
    pub(crate) fn exempts(&self, path: &[u8]) -> bool {
        self.deciding_index(&path.to_str_lossy())
            .is_some_and(|index| self.unless_negated(index).is_none())
    }

    /// The index of the last pattern that covers `path`, whether or not it starts with `!`.
    pub(crate) fn deciding_index(&self, path: &str) -> Option<usize> {
        self.last_index(&fold_case(path), |_| true)
    }

    /// The last pattern that matches `folded` or a directory above it, unless that one is negated.
    fn last_match(&self, folded: &str) -> Option<&str> {
        self.unless_negated(self.last_index(folded, |_| true)?)
    }

    /// The index of the last pattern that matches `folded` or, if it `covers_directories`, a
    /// directory above it.
    fn last_index(&self, folded: &str, covers_directories: impl Fn(&str) -> bool) -> Option<usize> {
        let matches = |&index: &usize| {
            let mut directories = folded.match_indices('/').map(|(end, _)| &folded[..end]);
            self.globs.is_match(index, folded)
                || (covers_directories(self.written[index].trim())
                    && directories.any(|directory| self.globs.is_match(index, directory)))
        };
        self.globs.candidates(folded).into_iter().find(matches)
    }

    /// The pattern at `index`, or `None` if it starts with `!`.
    fn unless_negated(&self, index: usize) -> Option<&str> {
        Some(self.written[index].trim()).filter(|pattern| !pattern.starts_with('!'))
    }
}

impl<'de> Deserialize<'de> for Patterns {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        /// One valid pattern. Each is checked alone, so that an error names its own line and not
        /// the first line of the list.
        #[derive(Deserialize)]
        struct Pattern(#[serde(deserialize_with = "valid_pattern")] String);

        fn valid_pattern<'de, D: Deserializer<'de>>(deserializer: D) -> Result<String, D::Error> {
            let pattern = String::deserialize(deserializer)?;
            compile(&pattern).map(|_| pattern).map_err(D::Error::custom)
        }

        let patterns = Vec::<Pattern>::deserialize(deserializer)?;
        let written = patterns.into_iter().map(|pattern| pattern.0).collect();
        Self::new(written).map_err(D::Error::custom)
    }
}

/// Compiles one pattern without its leading `!`, or says what is wrong with it. The glob comes with
/// its components.
fn compile(pattern: &str) -> Result<(Glob, Vec<String>), String> {
    let folded = fold_case(pattern.trim());
    let body = folded.strip_prefix('!').unwrap_or(&folded);
    let body = body.trim_end_matches('/');
    let prefix = if body.contains('/') { "" } else { "**/" };
    let body = body.trim_start_matches("./").trim_start_matches('/');
    // `dir/**` names the directory too: a symlink of that name would replace all that is below it.
    let body = body.strip_suffix("/**").unwrap_or(body);
    if body.is_empty() {
        return Err(format!(
            "the pattern {pattern:?} names nothing; \"**\" matches every path"
        ));
    }
    let starts_name = |text: &str| text.starts_with(|c: char| c.is_alphanumeric() || c == '.');
    if body.split('\\').skip(1).any(starts_name) {
        return Err(format!(
            "the pattern {pattern:?} has a backslash between names; write / instead"
        ));
    }
    let glob = GlobBuilder::new(&format!("{prefix}{body}"))
        .literal_separator(true)
        .backslash_escape(true)
        .build()
        .map_err(|error| format!("bad pattern {pattern:?}: {}", error.kind()))?;
    Ok((glob, body.split('/').map(str::to_owned).collect()))
}

/// Whether NTFS could give the file `long` the 8.3 name `short`, as it gives `.github` the name
/// `GITHUB~1`.
fn is_short_name(short: &str, long: &str) -> bool {
    let Some((stem, rest)) = short.split_once('~') else {
        return false;
    };
    let (number, extension) = rest.split_once('.').unwrap_or((rest, ""));
    let long = long.trim_start_matches('.');
    let (long_stem, long_extension) = long.rsplit_once('.').unwrap_or((long, ""));
    let abbreviates = |short: &str, long: &str, length| {
        let letters = long.chars().filter(|c| !matches!(c, '.' | ' '));
        short.chars().eq(letters.take(length))
    };
    number.parse::<u8>().is_ok()
        && abbreviates(stem, long_stem, 6)
        && abbreviates(extension, long_extension, 3)
}

/// Joins `parts` into a path, with each 8.3 name of one of `long_names` written out.
fn expand_short_names(parts: &[&str], long_names: &[String]) -> String {
    let expanded = parts.iter().map(|&part| {
        let long_name = long_names.iter().find(|long| is_short_name(part, long));
        long_name.map_or(part, String::as_str)
    });
    Vec::from_iter(expanded).join("/")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn patterns(written: &[&str]) -> Patterns {
        Patterns::new(written.iter().map(|&pattern| pattern.to_owned()).collect()).unwrap()
    }

    #[test]
    fn patterns_read_like_gitignore() {
        for (pattern, path, expected) in [
            (".env", "deploy/.env", true),
            (".env", ".env.example", false),
            ("secrets/", "app/secrets/key", true),
            ("secrets/**", "secrets", true),
            ("secrets/**", "app/secrets/key", false),
            ("/ci/**", "ci/a/b", true),
            ("./ci", "ci/a", true),
            ("src/*.rs", "src/a/b.rs", false),
            ("src/**/*.rs", "src/a/b.rs", true),
            ("*.pem", "a/b/key.pem", true),
            ("**", "a/b", true),
            ("app/\\[id\\].tsx", "app/[id].tsx", true),
        ] {
            assert_eq!(
                patterns(&[pattern]).find(path.as_bytes()).is_some(),
                expected,
                "{pattern} on {path}"
            );
        }
    }

    #[test]
    fn no_spelling_hides_a_path() {
        let protected = patterns(&[
            ".github/workflows/",
            "CODEOWNERS",
            "clés/**",
            "straße",
            ".gitlab-ci.yml",
        ]);
        for path in [
            ".GitHub/WORKFLOWS/x",
            ".g\u{200c}ithub/workflows/x",
            ".gıthub/workflows/x",
            ".GİTHUB/workflows/x",
            ".github/wor\u{212a}flows/x",
            ".github\\workflows\\x",
            "a\\..\\.github\\workflows\\x",
            ".github. /workflows./x",
            ".github::$INDEX_ALLOCATION/workflows/x",
            "GITHUB~1/WORKFL~1/x",
            "GITLAB~1.YML",
            "docs/codeowners:stream",
            "CLE\u{301}S/x",
            "STRASSE",
        ] {
            assert!(
                protected.find_disguised(path.as_bytes()).is_some(),
                "{path}"
            );
        }
        for path in ["github/workflows/x", "cles/x", "notes~1", "CODEOWNERS.md"] {
            assert_eq!(protected.find_disguised(path.as_bytes()), None, "{path}");
        }
    }

    #[test]
    fn tricks_earn_no_exemption() {
        assert_eq!(patterns(&["*.lock"]).find(b"a.lock:main.rs"), None);
        let protected = patterns(&["keys/", "!keys/README.md"]);
        assert_eq!(protected.find_disguised(b"keys/readme.md"), None);
        assert_eq!(protected.find_disguised(b"keys/README.md:x"), Some("keys/"));
    }

    #[test]
    fn a_link_above_a_pattern_is_found() {
        let protected = patterns(&[".github/workflows/", ".env"]);
        assert_eq!(protected.find_below(b".GitHub"), Some(".github/workflows/"));
        assert_eq!(protected.find_below(b"docs"), None);
    }

    #[test]
    fn patterns_that_would_protect_nothing_are_errors() {
        for pattern in ["", "/", "a[", ".github\\workflows"] {
            assert!(
                Patterns::new(vec![pattern.to_owned()]).is_err(),
                "{pattern}"
            );
        }
    }
}
