//! Paths in a tree: their parts, their spelling, the names that a file system takes for the same,
//! and the names of manifests.

use std::fmt::Write;

use unicase::UniCase;
use unicode_normalization::UnicodeNormalization;

/// The last component of `path`.
pub(crate) fn file_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

/// What follows the last dot of the file's name. It is empty if there is no dot.
pub(crate) fn extension(path: &str) -> &str {
    file_name(path).rsplit_once('.').map_or("", |(_, end)| end)
}

/// The directory that holds `path`. It is empty for the top of the tree.
pub(crate) fn directory_of(path: &str) -> &str {
    path.rsplit_once('/').map_or("", |(directory, _)| directory)
}

/// The path that `relative` names from `directory`, with `.` and `..` resolved.
pub(crate) fn join(directory: &str, relative: &str) -> String {
    let mut parts = Vec::new();
    for part in directory.split('/').chain(relative.split('/')) {
        match part {
            "" | "." => {}
            ".." => drop(parts.pop()),
            _ => parts.push(part),
        }
    }
    parts.join("/")
}

/// Writes a path as text. Bytes that are not UTF-8 are written in octal, as git shows them.
pub fn spell(path: &[u8]) -> String {
    let mut name = String::new();
    for chunk in <[u8]>::utf8_chunks(path) {
        name.push_str(chunk.valid());
        for byte in chunk.invalid() {
            let _ = write!(name, "\\{byte:03o}");
        }
    }
    name
}

/// Folds `text` so that names which differ only in case or Unicode normal form become equal.
pub(crate) fn fold_case(text: &str) -> String {
    if text.is_ascii() {
        return text.to_ascii_lowercase();
    }
    let decomposed: String = text
        .chars()
        .filter(|c| !is_ignored_by_hfs(*c))
        .nfd()
        .collect();
    // Unicode folding keeps Turkish dotted and dotless i apart from i, and some file systems do
    // not.
    UniCase::unicode(decomposed)
        .to_folded_case()
        .replace('ı', "i")
        .replace("i\u{307}", "i")
        .nfc()
        .collect()
}

/// Whether macOS's HFS+ leaves `c` out when it compares names.
fn is_ignored_by_hfs(c: char) -> bool {
    matches!(c, '\u{200c}'..='\u{200f}' | '\u{202a}'..='\u{202e}' | '\u{206a}'..='\u{206f}' | '\u{feff}')
}

/// Splits the case-folded `path` into components as Windows reads it: `\` separates too, `..` goes
/// up, and stream names and trailing dots and spaces are dropped.
pub(crate) fn windows_parts(path: &str) -> Vec<&str> {
    let mut parts = Vec::new();
    for part in path.split(['/', '\\']) {
        let name = part
            .split(':')
            .next()
            .unwrap_or(part)
            .trim_end_matches(['.', ' ']);
        if part == ".." {
            parts.pop();
        } else if !name.is_empty() {
            parts.push(name);
        }
    }
    parts
}

/// Whether two paths could be one file on macOS or Windows.
pub(crate) fn look_alike(a: &str, b: &str) -> bool {
    windows_parts(&fold_case(a)) == windows_parts(&fold_case(b))
}

/// The files that say which packages a project needs and where from, apart from `*.lock` and the like.
const MANIFESTS: &[&str] = &[
    "Cargo.toml",
    "package.json",
    "package-lock.json",
    "pnpm-lock.yaml",
    "pyproject.toml",
    "setup.py",
    "setup.cfg",
    "Pipfile",
    "environment.yml",
    "go.mod",
    "go.sum",
    "Gemfile",
    "composer.json",
    "pom.xml",
    "build.gradle",
    "build.gradle.kts",
    "mix.exs",
    "pubspec.yaml",
    "Package.swift",
    "npm-shrinkwrap.json",
    "pnpm-workspace.yaml",
    ".npmrc",
    ".yarnrc",
    ".yarnrc.yml",
    ".python-version",
    "constraints.txt",
    "uv.toml",
    "poetry.toml",
    "go.work",
    "settings.gradle",
    "settings.gradle.kts",
    "gradle.properties",
    "gradle-wrapper.properties",
    "libs.versions.toml",
];

/// Whether `path` is a manifest or a lock file.
pub fn is_manifest(path: &str) -> bool {
    let name = file_name(path);
    MANIFESTS.contains(&name)
        || [".lock", ".lockb", ".csproj", ".gemspec"]
            .iter()
            .any(|end| name.ends_with(end))
        || (path.contains("patches/") && name.ends_with(".patch"))
        || (path.contains("requirements") && (name.ends_with(".txt") || name.ends_with(".in")))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn bytes_that_are_not_utf8_are_spelled_in_octal() {
        assert_eq!(spell(b"caf\xe9/\xed\x95\x9c"), "caf\\351/한");
    }

    #[test]
    fn manifests_and_lock_files_are_known_by_name() {
        for (path, expected) in [
            ("web/package.json", true),
            ("uv.lock", true),
            ("requirements/dev.txt", true),
            ("docs/requirements.md", false),
            ("src/lock.rs", false),
        ] {
            assert_eq!(is_manifest(path), expected, "{path}");
        }
    }
}
