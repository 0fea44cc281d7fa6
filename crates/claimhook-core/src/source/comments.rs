//! The one answer to "did only comments change?".

use super::language::Language;
use super::token_list::TokenList;
use crate::paths::file_name;

/// Signs of a comment that a tool obeys or shows, such as a doctest, a help text or a type.
const OBEYED_COMMENTS: &[&str] = &["///", "//!", "/**", "@", "# type:", "+build"];

/// Whether a change from `old` to `new` leaves the code at `path` as it was: only comments and
/// layout differ, or the file is new and has no code.
///
/// It is never true in doubt: not in a language that is not read, and not for a docstring or a
/// comment that a tool obeys or shows.
pub fn only_comments_changed(path: &str, old: Option<&str>, new: &str) -> bool {
    let Some(language) = Language::of(path) else {
        return false;
    };
    // An empty `__init__.py` makes a package, and cgo compiles comments.
    if (old.is_none() && file_name(path) == "__init__.py") || new.contains("import \"C\"") {
        return false;
    }
    let old = old.unwrap_or_default();
    // In the text of JSX, white space counts and `//` starts no comment.
    if language == Language::JavaScript && [old, new].iter().any(|it| it.contains("</")) {
        return false;
    }
    // Such a comment may go on over lines that have no sign.
    let has_block = language != Language::Python && [old, new].iter().any(|it| it.contains("/**"));
    let obeyed_lines = |text| {
        str::lines(text).filter(move |line| {
            OBEYED_COMMENTS.iter().any(|sign| line.contains(sign))
                || (has_block && line.trim_start().starts_with('*'))
        })
    };
    let (before, after) = (TokenList::new(language, old), TokenList::new(language, new));
    obeyed_lines(old).eq(obeyed_lines(new)) && before.with_layout().eq(after.with_layout())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_change_is_inert_if_no_tool_can_tell() {
        for (path, old, new, expected) in [
            ("a.py", Some("a = 1\n"), "a = 1  # done\n", true),
            ("a.js", Some("f();"), "/* done */\nf( );\n", true),
            ("a.py", None, "", true),
            ("a.py", None, "# to do\n", true),
            ("a.py", Some("a = 1\n"), "a = 2\n", false),
            ("a.py", Some("if a:\n b\nc\n"), "if a:\n b\n c\n", false),
            ("a.py", Some(""), "'Help.'\n", false),
            ("p/__init__.py", None, "", false),
            ("a.rs", Some("struct A;"), "/// Help.\nstruct A;", false),
            ("a.js", Some("/**\n * A\n */"), "/**\n * B\n */", false),
            ("a.go", Some("var a T"), "//go:embed a\nvar a T", false),
            ("a.jsx", Some("<p>a // b</p>"), "<p>a // c</p>", false),
            (
                "a.py",
                Some("q = (\n\"\"\"\n-- a\n\"\"\")"),
                "q = (\n\"\"\"\n-- b\n\"\"\")",
                false,
            ),
            ("py.typed", None, "", false),
        ] {
            assert_eq!(
                only_comments_changed(path, old, new),
                expected,
                "{path}: {new}"
            );
        }
    }
}
