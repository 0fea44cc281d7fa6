//! A source file as a list of tokens, and ways to move along it. An index past either end reads as
//! an empty token.

use std::ops::Range;

use super::lexer::{self, Language, Token, TokenKind};
use crate::paths::file_name;

/// The tokens of one file, without its comments.
pub(crate) struct TokenList<'a> {
    pub language: Language,
    text: &'a str,
    tokens: Vec<Token>,
}

impl<'a> TokenList<'a> {
    /// Splits `text` into tokens.
    pub fn new(language: Language, text: &'a str) -> Self {
        let text = text.strip_prefix('\u{feff}').unwrap_or(text);
        // Offsets have 32 bits.
        let text = &text[..text.floor_char_boundary(u32::MAX as usize)];
        Self {
            language,
            text,
            tokens: lexer::lex(language, text),
        }
    }

    pub fn len(&self) -> usize {
        self.tokens.len()
    }

    /// The text of the token at `index`.
    pub(crate) fn text_at(&self, index: usize) -> &'a str {
        let range = match self.tokens.get(index) {
            Some(token) if token.kind == TokenKind::Open => {
                token.start as usize..token.start as usize + 1
            }
            Some(token) => token.start as usize..token.end as usize,
            None => return "",
        };
        self.text.get(range).unwrap_or("")
    }

    /// The text of the token at `index`, without the quotes around it.
    pub(crate) fn unquoted(&self, index: usize) -> &'a str {
        self.text_at(index).trim_matches(['"', '\'', '`'])
    }

    /// Where the token at `index` starts, in bytes after any byte order mark.
    pub(crate) fn offset(&self, index: usize) -> usize {
        let token = self.tokens.get(index);
        token.map_or(self.text.len(), |token| token.start as usize)
    }

    /// The text of the token `steps` before `index`.
    pub(crate) fn text_before(&self, index: usize, steps: usize) -> &'a str {
        self.text_at(index.wrapping_sub(steps))
    }

    /// Whether there is a token of `kind` at `index`.
    pub fn is(&self, index: usize, kind: TokenKind) -> bool {
        self.tokens
            .get(index)
            .is_some_and(|token| token.kind == kind)
    }

    /// Whether the tokens from `index` on are `words`.
    pub(crate) fn matches_at(&self, index: usize, words: &[&str]) -> bool {
        (words.iter().zip(index..)).all(|(word, at)| self.text_at(at) == *word)
    }

    /// Whether the token at `index` is the first on its line.
    pub fn starts_line(&self, index: usize) -> bool {
        self.tokens
            .get(index)
            .is_some_and(|token| token.starts_line)
    }

    /// The index after the token at `index`, or after the whole bracket that it opens.
    pub fn after(&self, index: usize) -> usize {
        match self.tokens.get(index) {
            Some(token) if token.kind == TokenKind::Open => token.end as usize + 1,
            _ => index + 1,
        }
    }

    /// The indexes of the tokens inside the bracket at `open`.
    pub fn inside(&self, open: usize) -> Range<usize> {
        open + 1..(self.after(open) - 1).max(open + 1)
    }

    /// The tokens from `index` to the end of the bracket around it, without those in deeper
    /// brackets.
    pub(crate) fn same_level(&self, index: usize) -> impl Iterator<Item = usize> {
        std::iter::successors(Some(index), |&index| Some(self.after(index)))
            .take_while(|&index| index < self.len() && !self.is(index, TokenKind::Close))
    }

    /// The tokens of `range` that are in none of its brackets.
    pub(crate) fn top_level(&self, range: Range<usize>) -> impl Iterator<Item = usize> {
        self.same_level(range.start)
            .take_while(move |&at| at < range.end)
    }

    /// The parts of `range` between the tokens that are `separators` and in none of its brackets. Empty
    /// parts are left out.
    pub(crate) fn split(&self, range: Range<usize>, separators: &[&str]) -> Vec<Range<usize>> {
        let ends =
            (self.top_level(range.clone())).filter(|&at| separators.contains(&self.text_at(at)));
        let mut start = range.start;
        let parts =
            (ends.chain([range.end])).map(|end| std::mem::replace(&mut start, end + 1)..end);
        parts.filter(|part| !part.is_empty()).collect()
    }

    /// The first `{` among the `limit` tokens that [`Self::same_level`] gives from `index`.
    pub(crate) fn next_brace(&self, index: usize, limit: usize) -> Option<usize> {
        let mut tokens = self.same_level(index).take(limit);
        tokens.find(|&at| self.text_at(at) == "{")
    }

    /// The text of each token in `range`.
    pub fn texts(&self, range: &Range<usize>) -> impl Iterator<Item = &'a str> + use<'a, '_> {
        range.clone().map(|at| self.text_at(at))
    }

    /// Whether a token in `range` is one of `words`.
    pub fn has_any(&self, range: &Range<usize>, words: &[&str]) -> bool {
        self.texts(range).any(|text| words.contains(&text))
    }

    /// The width of the white space before a token that starts a line.
    pub fn indent(&self, index: usize) -> usize {
        let start = self.tokens.get(index).map_or(0, |token| token.start);
        let before = self.text.get(..start as usize).unwrap_or("").bytes().rev();
        let blanks = before.take_while(|byte| matches!(byte, b' ' | b'\t'));
        blanks.map(|byte| if byte == b'\t' { 8 } else { 1 }).sum()
    }

    /// The text of each token in `range`, with a number for any white space before it that has a
    /// meaning, such as Python's indentation. Two files with equal sequences are the same program.
    pub(crate) fn with_layout(
        &self,
        range: Range<usize>,
    ) -> impl Iterator<Item = (&'a str, usize)> {
        let mut indents = vec![0];
        range.map(move |index| {
            let layout = if self.language == Language::Python && self.starts_line(index) {
                let indent = self.indent(index);
                while indents.pop_if(|open| *open >= indent).is_some() {}
                indents.push(indent);
                indents.len()
            } else {
                usize::from(self.line_break_ends_statement(index) || self.continues_operator(index))
            };
            (self.text_at(index), layout)
        })
    }

    /// Whether a line break before `index` stands for a semicolon that would not be there without
    /// it.
    fn line_break_ends_statement(&self, index: usize) -> bool {
        let previous = self.text_before(index, 1);
        self.starts_line(index)
            && matches!(self.language, Language::Go | Language::JavaScript)
            && matches!(previous, "return" | "break" | "continue" | "yield")
            && self.text_at(index) != "}"
    }

    /// Whether the token at `index` is the second half of an operator such as `--`, `&&` or `<=`,
    /// which tells `a--b` from `a - -b`.
    fn continues_operator(&self, index: usize) -> bool {
        let (first, second) = (self.text_before(index, 1), self.text_at(index));
        let is_sign = |text: &str| text.len() == 1 && "+-*/&|<>=!".contains(text);
        is_sign(first)
            && is_sign(second)
            && (first == second || second == "=")
            && self.tokens[index - 1].end == self.tokens[index].start
    }
}

/// Signs of a comment that a tool obeys or shows, such as a doctest, a help text or a type.
const OBEYED_COMMENTS: &[&str] = &[
    "///", "//!", "/**", "@", "# type:", "+build", "coding:", "Output:",
];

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
    obeyed_lines(old).eq(obeyed_lines(new))
        && before
            .with_layout(0..before.len())
            .eq(after.with_layout(0..after.len()))
}

/// Like [`only_comments_changed`], but docstrings and the comments that tools only show may differ too.
pub fn only_documentation_changed(path: &str, old: &str, new: &str) -> bool {
    let code = |text: &str| {
        let is_python = Language::of(path) == Some(Language::Python);
        let (mut code, mut copied) = (String::new(), 0);
        let tokens = TokenList::new(Language::Python, if is_python { text } else { "" });
        for (index, token) in tokens.tokens.iter().enumerate() {
            if tokens.starts_line(index) && tokens.text_at(index).starts_with("\"\"\"") {
                code += &text[copied..token.start as usize];
                copied = token.end as usize;
            }
        }
        code += &text[copied..];
        // The sign of a comment for the documentation becomes that of a plain one.
        let plain = |line: &str| match line.trim_start().split_at_checked(2) {
            Some((sign @ ("//" | "/*"), rest)) if rest.starts_with(['/', '!', '*']) => {
                format!("{sign} {rest}")
            }
            _ => line.to_owned(),
        };
        String::from_iter(code.split_inclusive('\n').map(plain))
    };
    only_comments_changed(path, Some(&code(old)), &code(new))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn documentation_is_no_code() {
        for (path, text, expected) in [
            ("a.py", "def f():\n    \"\"\"WORD\"\"\"\n    g()\n", true),
            ("a.py", "f(\n    \"\"\"WORD\"\"\"\n)\n", false),
            ("a.py", "q = \"\"\"WORD\"\"\"\n", false),
            ("a.rs", "/// WORD\nstruct A;", true),
            ("a.js", "/**\n * WORD\n */\nf();", true),
            ("a.go", "//go:embed WORD\nvar a T", false),
        ] {
            let new = text.replace("WORD", "other");
            assert_eq!(
                only_documentation_changed(path, text, &new),
                expected,
                "{text}"
            );
        }
    }

    #[test]
    fn only_comments_changed_if_no_tool_can_tell() {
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
            ("a.rs", Some("a & &b"), "a && b", false),
            ("a_test.go", Some("// Output: 1"), "// Output: 2", false),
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
