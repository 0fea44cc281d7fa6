//! Splits the text of a language into tokens, drops comments and pairs brackets. It never goes back
//! over what it has read.

use bstr::ByteSlice;

use self::Language::{CLike, Go, Java, JavaScript, LuaLike, Other, Python, RubyLike, Rust, Shell};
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
    pub(crate) fn of_unparsed(path: &str) -> Option<Self> {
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
    pub(crate) fn is_parsed(self) -> bool {
        matches!(self, Rust | Python | JavaScript | Go | Java)
    }

    /// Whether a runner collects the tests of a file in this language that has this `role`.
    pub(crate) fn collects_tests(self, role: Option<TestRole>) -> bool {
        // These mark a test in the code, in a file of any name.
        matches!(self, Self::Rust | Self::Java)
            || matches!(role, Some(TestRole::Named | TestRole::InSuite))
    }
}

/// The class of a token.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum TokenKind {
    /// A name or a keyword.
    Word,
    /// A word that starts with a digit.
    Number,
    /// A string, character or regular expression with its quotes, or a comment that the tool chain
    /// obeys.
    Text,
    /// An opening bracket of any shape.
    Open,
    /// A closing bracket that matches an opening one.
    Close,
    /// Any other character, one to a token.
    Punctuation,
}

/// A token's place in the text. It is kept to twelve bytes, because a file may hold millions.
#[derive(Clone, Copy)]
pub(super) struct Token {
    /// The offset of its first byte.
    pub start: u32,
    /// The end in bytes; for an opening bracket, the index of the token that closes it.
    pub end: u32,
    pub kind: TokenKind,
    /// First on its line. In Python, on its logical line.
    pub starts_line: bool,
}

/// Splits `text` into tokens. Any text is accepted, and an unclosed bracket ends with the file.
pub(super) fn lex(language: Language, text: &str) -> Vec<Token> {
    let mut lexer = Lexer {
        language,
        text: text.as_bytes(),
        at: 0,
        starts_line: true,
        tokens: Vec::new(),
        open: Vec::new(),
    };
    while let Some(&byte) = lexer.text.get(lexer.at) {
        lexer.step(byte);
    }
    while !lexer.open.is_empty() {
        lexer.close_innermost();
    }
    lexer.tokens
}

struct Lexer<'a> {
    language: Language,
    text: &'a [u8],
    /// The offset of the next byte to read.
    at: usize,
    /// Whether the next token is the first on its line.
    starts_line: bool,
    tokens: Vec<Token>,
    /// The tokens not yet closed: brackets, and pieces of a template that end in `${`.
    open: Vec<u32>,
}

fn is_word_byte(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'$' | 0x80..)
}

impl Lexer<'_> {
    /// Reads the token, comment or white space that starts with `byte`.
    fn step(&mut self, byte: u8) {
        let next = self.byte(self.at + 1);
        if !self.language.is_parsed() && self.skip_unparsed_comment() {
            return;
        }
        match (byte, self.language) {
            (b'\n' | b'\r', language) => {
                self.starts_line |= language != Python || self.open.is_empty();
                self.at += 1;
            }
            (b' ' | b'\t' | 0x0c, _) => self.at += 1,
            (b'\\', Python) if matches!(next, b'\n' | b'\r') => {
                self.at = self.offset_after(self.at, b"\n")
            }
            (b'#', Python | JavaScript) if self.at == 0 && next == b'!' => {
                self.push(TokenKind::Text, self.line_end())
            }
            (b'#', Python) => self.at = self.line_end(),
            (b'/', Go) if self.rest().starts_with(b"//go:") => {
                self.push(TokenKind::Text, self.line_end())
            }
            // A URL in JSX text.
            (b':', JavaScript)
                if self.rest().starts_with(b"://") && self.previous().starts_with(b"http") =>
            {
                self.push(TokenKind::Punctuation, self.at + 3);
            }
            (b'/', Rust | JavaScript | Go | Java) if next == b'/' => self.at = self.line_end(),
            (b'/', Rust) if next == b'*' => self.at = self.nested_comment_end(),
            (b'/', JavaScript | Go | Java) if next == b'*' => {
                self.at = self.offset_after(self.at + 2, b"*/")
            }
            (b'/', JavaScript | RubyLike) if self.expects_value() => {
                self.push(TokenKind::Text, self.regex_end())
            }
            (b'`', Go | CLike) => self.push(TokenKind::Text, self.offset_after(self.at + 1, b"`")),
            (b'`', JavaScript) => self.template(),
            (b'\'', Rust) if self.is_lifetime() => self.push(TokenKind::Punctuation, self.at + 1),
            // An apostrophe in JSX text, a here document or a regular expression.
            (b'\'', JavaScript | RubyLike | LuaLike)
                if is_word_byte(self.byte(self.at.wrapping_sub(1))) && !self.expects_value() =>
            {
                self.push(TokenKind::Punctuation, self.at + 1);
            }
            (b'\'', Other) => self.push(TokenKind::Punctuation, self.at + 1),
            (b'"' | b'\'', _) => self.push(TokenKind::Text, self.string_end(self.at)),
            (b'(' | b'[' | b'{', _) => {
                self.open.push(self.tokens.len() as u32);
                self.push(TokenKind::Open, self.at + 1);
            }
            (b')' | b']' | b'}', _) => self.close(byte),
            _ if is_word_byte(byte) => self.word(),
            _ => self.push(TokenKind::Punctuation, self.at + 1),
        }
    }

    /// Moves past a comment of a language that has no reader of its own, if one starts here.
    fn skip_unparsed_comment(&mut self) -> bool {
        let rest = self.rest();
        let starts_word = self.at == 0 || self.byte(self.at - 1).is_ascii_whitespace();
        let closer: &[u8] = match self.language {
            CLike if rest.starts_with(b"/*") => b"*/",
            CLike if rest.starts_with(b"#if 0") => b"#endif",
            CLike if rest.starts_with(b"//") || rest.starts_with(b"# ") => b"\n",
            RubyLike if self.starts_line && rest.starts_with(b"=begin") => b"\n=end",
            RubyLike if self.starts_line && rest.starts_with(b"__END__") => b"\0",
            RubyLike | Shell if starts_word && rest.starts_with(b"#") => b"\n",
            LuaLike if rest.starts_with(b"--[[") => b"]]",
            LuaLike if rest.starts_with(b"{-") => b"-}",
            LuaLike if rest.starts_with(b"--") => b"\n",
            Other if self.starts_line && rest.starts_with(b"(*") => b"*)",
            Other if self.starts_line && matches!(rest, [b'#' | b'%' | b'\'' | b';', ..]) => b"\n",
            _ => return false,
        };
        let end = self.offset_after(self.at + 1, closer);
        let comment = &self.text[self.at..end];
        // PHPUnit takes a method for a test if its documentation says so.
        if comment.starts_with(b"/**") && comment.contains_str("@test") {
            self.push(TokenKind::Text, end);
        } else {
            self.starts_line |= closer == b"\n";
            self.at = end;
        }
        true
    }

    /// Adds a token from the current offset to `end`, and moves past it.
    fn push(&mut self, kind: TokenKind, end: usize) {
        let end = end.min(self.text.len());
        if self.tokens.len() == self.tokens.capacity() {
            // Doubles the list, but not past what the rest of the text could fill.
            let rest = self.text.len().saturating_sub(self.at);
            self.tokens
                .reserve_exact(self.tokens.len().max(64).min(rest));
        }
        self.tokens.push(Token {
            start: self.at as u32,
            end: end as u32,
            kind,
            starts_line: self.starts_line,
        });
        (self.at, self.starts_line) = (end, false);
    }

    /// The byte at `at`, or 0 past the end.
    fn byte(&self, at: usize) -> u8 {
        self.text.get(at).copied().unwrap_or(0)
    }

    fn rest(&self) -> &[u8] {
        &self.text[self.at..]
    }

    /// The text of the last token. Empty if that is an opening bracket.
    fn previous(&self) -> &[u8] {
        let last = self
            .tokens
            .last()
            .filter(|token| token.kind != TokenKind::Open);
        last.map_or(b"", |token| {
            &self.text[token.start as usize..token.end as usize]
        })
    }

    fn line_end(&self) -> usize {
        self.rest()
            .find_byteset(b"\r\n")
            .map_or(self.text.len(), |offset| self.at + offset)
    }

    /// The offset after the first `end` at or after `from`, or else the end of the text.
    fn offset_after(&self, from: usize, end: &[u8]) -> usize {
        self.text[from..]
            .find(end)
            .map_or(self.text.len(), |offset| from + offset + end.len())
    }

    /// How many bytes in a row, from the offset `from`, pass `test`.
    fn run_length(&self, from: usize, test: impl Fn(u8) -> bool) -> usize {
        self.text[from..].iter().take_while(|&&it| test(it)).count()
    }

    /// Reads a name or a number, or a string with a prefix such as `r`.
    fn word(&mut self) {
        let length = self.run_length(self.at, is_word_byte);
        let (word, end) = (&self.rest()[..length], self.at + length);
        if self.language == Rust && matches!(word, b"r" | b"br" | b"cr") {
            let hashes = self.run_length(end, |byte| byte == b'#');
            if self.byte(end + hashes) == b'"' {
                let closer = [b"\"", &self.text[end..end + hashes]].concat();
                let end = self.offset_after(end + hashes + 1, &closer);
                return self.push(TokenKind::Text, end);
            }
        }
        let is_prefix = self.language == Python
            && length <= 2
            && word.iter().all(|byte| b"rbfutRBFUT".contains(byte));
        if is_prefix && matches!(self.byte(end), b'"' | b'\'') {
            return self.push(TokenKind::Text, self.string_end(end));
        }
        let kind = if word[0].is_ascii_digit() {
            TokenKind::Number
        } else {
            TokenKind::Word
        };
        self.push(kind, end);
    }

    /// The end of the string whose quote is at `start`. One that may not span lines ends with its
    /// line, so that a stray quote hides no more than that.
    fn string_end(&self, start: usize) -> usize {
        let quote = self.byte(start);
        let triple =
            matches!(self.language, Python | Java) && self.text[start..].starts_with(&[quote; 3]);
        let width = if triple { 3 } else { 1 };
        let spans_lines = triple || (self.language == Rust && quote == b'"');
        let mut at = start + width;
        while let Some(&byte) = self.text.get(at) {
            match byte {
                b'\\' if self.text[at..].starts_with(b"\\\r\n") => at += 3,
                b'\\' => at += 2,
                b'\n' if !spans_lines => break,
                _ if byte == quote && self.text[at..].starts_with(&[quote; 3][..width]) => {
                    return at + width;
                }
                _ => at += 1,
            }
        }
        at
    }

    /// Whether the apostrophe here starts a Rust lifetime and not a character.
    fn is_lifetime(&self) -> bool {
        let (_, width) = bstr::decode_utf8(&self.rest()[1..]);
        self.byte(self.at + 1) != b'\\' && self.byte(self.at + 1 + width) != b'\''
    }

    fn nested_comment_end(&self) -> usize {
        let (mut at, mut depth) = (self.at + 2, 1);
        while depth > 0 && at < self.text.len() {
            match &[self.byte(at), self.byte(at + 1)] {
                b"/*" => (at, depth) = (at + 2, depth + 1),
                b"*/" => (at, depth) = (at + 2, depth - 1),
                _ => at += 1,
            }
        }
        at
    }

    /// Whether a value may come next, so that a slash starts a regular expression and is no
    /// division or JSX tag.
    fn expects_value(&self) -> bool {
        let Some(last) = self.tokens.last() else {
            return true;
        };
        match last.kind {
            TokenKind::Open => true,
            // TypeScript's `size! / 2`.
            TokenKind::Punctuation if self.previous() == b"!" => {
                !is_word_byte(self.byte((last.start as usize).wrapping_sub(1)))
            }
            TokenKind::Punctuation => !matches!(self.previous(), b"<" | b"+" | b"-"),
            TokenKind::Word => matches!(
                self.previous(),
                b"return" | b"case" | b"typeof" | b"from" | b"import" | b"in"
            ),
            TokenKind::Text => self.previous().ends_with(b"${"),
            TokenKind::Number | TokenKind::Close => false,
        }
    }

    fn regex_end(&self) -> usize {
        let (mut at, mut in_class) = (self.at + 1, false);
        while let Some(&byte) = self.text.get(at) {
            match byte {
                b'\n' => break,
                b'/' if !in_class => return at + 1,
                b'\\' => at += 1,
                b'[' | b']' => in_class = byte == b'[',
                _ => {}
            }
            at += 1;
        }
        at
    }

    /// Reads one piece of a JavaScript template: from a backtick or `}` to a backtick or `${`.
    fn template(&mut self) {
        let mut at = self.at + 1;
        while let Some(&byte) = self.text.get(at) {
            at += if byte == b'\\' { 2 } else { 1 };
            if byte == b'$' && self.byte(at) == b'{' {
                self.open.push(self.tokens.len() as u32);
                return self.push(TokenKind::Text, at + 1);
            }
            if byte == b'`' {
                break;
            }
        }
        self.push(TokenKind::Text, at);
    }

    /// Reads a closing bracket. A brace also closes whatever was left open inside it, and any other
    /// bracket that does not fit is plain punctuation.
    fn close(&mut self, closer: u8) {
        while let Some(&index) = self.open.last() {
            let token = self.tokens[index as usize];
            match (token.kind, self.byte(token.start as usize), closer) {
                (TokenKind::Text, _, b'}') => {
                    self.open.pop();
                    return self.template();
                }
                (_, b'(', b')') | (_, b'[', b']') | (_, b'{', b'}') => {
                    self.close_innermost();
                    return self.push(TokenKind::Close, self.at + 1);
                }
                (_, _, b'}') => self.close_innermost(),
                _ => break,
            }
        }
        self.push(TokenKind::Punctuation, self.at + 1);
    }

    /// Ends the innermost open bracket at the next token.
    fn close_innermost(&mut self) {
        let here = self.tokens.len() as u32;
        if let Some(index) = self.open.pop()
            && self.tokens[index as usize].kind == TokenKind::Open
        {
            self.tokens[index as usize].end = here;
        }
    }
}
