//! Reducing code to text that stays the same when only its comments and layout change.

use std::ops::Range;

use super::setting::{SettingRole, Settings};
use crate::source::TestPaths;
use crate::source::{Language, TokenKind, TokenList, starts_assertion};

/// The tokens in `range`, without the commas, semicolons and quotes that formatters differ on.
pub(super) fn token_text(source: &TokenList, range: Range<usize>) -> String {
    let mut text = String::new();
    for at in range {
        let token = source.text_at(at);
        if source.is(at, TokenKind::Text) {
            text.push_str(token.trim_matches(['"', '\'', '`']));
        } else if !matches!(token, "," | ";") {
            text.push_str(token);
        }
        text.push(' ');
    }
    text
}

/// As [`token_text`], with the depth of each line where indentation has a meaning.
pub(super) fn program_text(source: &TokenList, range: Range<usize>) -> String {
    if source.language != Language::Python {
        return token_text(source, range);
    }
    let (mut text, mut indents) = (String::new(), Vec::new());
    for at in range {
        if source.starts_line(at) {
            let indent = source.indent(at);
            while indents.pop_if(|open| *open >= indent).is_some() {}
            indents.push(indent);
            text.push_str(&format!("{}: ", indents.len()));
        }
        text.push_str(&token_text(source, at..at + 1));
    }
    text
}

/// The lines of a script or a recipe without comment lines, each ended by ` ;`.
pub(super) fn command_lines(text: &str) -> String {
    let mut commands = String::new();
    for line in text.lines().map(str::trim) {
        if line.is_empty() || (line.starts_with('#') && !line.starts_with("#!")) {
            continue;
        }
        match line.strip_suffix('\\') {
            Some(continued) => commands.extend([continued, " "]),
            None => commands.extend([line, " ; "]),
        }
    }
    commands
}

/// What matters in a script that a test command starts: all of its code.
///
/// A test file that is run directly, as in `node test.js`, must be free to gain tests. The rule for
/// lost tests watches its assertions, so here only the ways in which it can end matter.
pub(crate) fn script_settings(tests: &TestPaths, path: &str, text: &str) -> Settings {
    let mut settings = Settings::default();
    let Some(language) = Language::of(path) else {
        settings.add("its commands", SettingRole::Neutral, &command_lines(text));
        return settings;
    };
    let source = TokenList::new(language, text);
    if !tests.contains(path) || !(0..source.len()).any(|at| starts_assertion(&source, at)) {
        let code = program_text(&source, 0..source.len());
        settings.add("its code", SettingRole::Neutral, &code);
        return settings;
    }
    let mut endings = String::new();
    for at in 0..source.len() {
        let ends = match source.text_at(at) {
            "exit" | "_exit" | "quit" | "exitCode" | "SystemExit" => true,
            "uncaughtException" | "'uncaughtException'" | "\"uncaughtException\"" => true,
            "main" => matches!(source.text_before(at, 2), "unittest" | "pytest"),
            _ => false,
        };
        if ends {
            let end = source.after(at + 1).min(at + 16);
            endings.push_str(&token_text(&source, at..end));
        }
    }
    settings.add("how it ends", SettingRole::Neutral, &endings);
    settings
}
