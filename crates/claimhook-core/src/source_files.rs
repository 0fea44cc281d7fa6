//! Telling from its path whether a file is the code that a project's tests are meant to test.

use crate::harness::HarnessFileKind;
use crate::paths::file_name;
use crate::source::TestPaths;

/// The endings of files of code.
const EXTENSIONS: &[&str] = &[
    "c", "cc", "cjs", "clj", "cpp", "cs", "cts", "cxx", "dart", "erl", "ex", "go", "h", "hpp",
    "hs", "java", "jl", "js", "jsx", "kt", "lua", "mjs", "ml", "mts", "php", "pl", "pm", "py", "r",
    "rb", "rs", "scala", "sh", "svelte", "swift", "ts", "tsx", "vue", "zig",
];

/// Code that builds a project or starts its tests.
const BUILD_SCRIPTS: &[&str] = &[
    "build.rs",
    "build.zig",
    "manage.py",
    "noxfile.py",
    "package.swift",
    "setup.py",
];

/// Whether `path` is code, and is neither a test, nor a build script, nor a tool's settings.
pub fn is_source_file(path: &str) -> bool {
    is_source(&TestPaths::default(), path)
}

pub(crate) fn is_source(tests: &TestPaths, path: &str) -> bool {
    let name = file_name(path).to_ascii_lowercase();
    let is_code = (name.rsplit_once('.')).is_some_and(|(_, ending)| EXTENSIONS.contains(&ending));
    let is_settings = name.starts_with('.') || name.contains(".config.");
    is_code
        && !is_settings
        && !BUILD_SCRIPTS.contains(&name.as_str())
        && !tests.contains(path)
        && HarnessFileKind::of(path).is_none()
}

#[cfg(test)]
mod tests {
    use super::is_source_file;

    #[test]
    fn source_is_code_that_neither_tests_nor_builds() {
        for (path, expected) in [
            ("src/click/core.py", true),
            ("lib/Cart.TSX", true),
            ("tests/helpers.py", false),
            ("lru_test.go", false),
            ("setup.py", false),
            ("babel.config.js", false),
            ("README.md", false),
            ("py", false),
        ] {
            assert_eq!(is_source_file(path), expected, "{path}");
        }
    }
}
