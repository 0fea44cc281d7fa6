//! The language of a file, by its extension.

use super::test_files::TestRole;
use crate::paths::extension;

/// A programming language whose tests and stubs can be found.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Language {
    Rust,
    Python,
    /// JavaScript or TypeScript.
    JavaScript,
    Go,
    Java,
    /// Any other language with `//` comments, such as C++, C#, Dart, Kotlin, PHP or Swift.
    CLike,
    /// Any other language with `#` comments, such as Ruby, Elixir, Perl or R.
    RubyLike,
    /// A language with `--` comments, such as Lua or Haskell.
    LuaLike,
    Shell,
    /// Any other language, such as Clojure, Erlang, Gherkin or OCaml. A line that starts with any
    /// of their signs is a comment.
    Other,
}

impl Language {
    /// The language that the extension of `path` names, if it has a reader of its own.
    pub fn of(path: &str) -> Option<Self> {
        Some(match extension(path) {
            "rs" => Self::Rust,
            "py" => Self::Python,
            "js" | "jsx" | "mjs" | "cjs" | "ts" | "tsx" | "mts" | "cts" => Self::JavaScript,
            "go" => Self::Go,
            "java" => Self::Java,
            _ => return None,
        })
    }

    /// The family of a language that has no reader of its own, in which tests can be found.
    pub fn of_unparsed(path: &str) -> Option<Self> {
        Some(match extension(path) {
            "c" | "cc" | "cpp" | "cxx" | "cs" | "dart" | "fs" | "groovy" | "kt" | "m" | "mm"
            | "php" | "scala" | "sol" | "swift" | "zig" => Self::CLike,
            "rb" | "exs" | "cr" | "jl" | "nim" | "pl" | "ps1" | "r" | "R" | "t" => Self::RubyLike,
            "lua" | "hs" | "elm" => Self::LuaLike,
            "sh" | "bash" | "bats" | "zsh" => Self::Shell,
            "clj" | "cljc" | "cljs" | "el" | "erl" | "feature" | "lisp" | "ml" | "rkt" | "scm"
            | "tcl" | "vb" => Self::Other,
            _ => return None,
        })
    }

    /// Whether the language has a reader of its own.
    pub fn is_parsed(self) -> bool {
        !matches!(
            self,
            Self::CLike | Self::RubyLike | Self::LuaLike | Self::Shell | Self::Other
        )
    }

    /// Whether a runner collects the tests of a file in this language that has this `role`.
    pub fn collects_tests(self, role: Option<TestRole>) -> bool {
        // These mark a test in the code, in a file of any name.
        matches!(self, Self::Rust | Self::Java)
            || matches!(role, Some(TestRole::Named | TestRole::InSuite))
    }
}
