//! A pusher's text as the judge reads it: one file's change, and any line made safe for a prompt.

use std::borrow::Cow;
use std::sync::LazyLock;

use claimhook_core::change::{Body, EntryKind, FileDiff, Side};
use claimhook_core::text;
use regex::Regex;
use similar::{Algorithm, DiffOp, DiffTag};

use super::tokens;

/// The unchanged lines shown around a change. Small models read more as noise.
const CONTEXT_LINES: usize = 2;
/// The most that is shown of an unchanged line.
const CONTEXT_CHARS: usize = 200;

/// One file's change as text. Every line of the file starts with a marker or a space, so that none
/// can pass for a heading or a fact.
#[derive(Clone)]
pub(crate) struct Excerpt {
    /// Names the file, and tells whatever its lines do not.
    pub heading: String,
    /// The hunks with their lines marked, so that they stay clear wherever one is split.
    pub hunks: Vec<String>,
}

impl Excerpt {
    /// The excerpt that shows all of `diff`, in the words of its `masked` copy.
    pub fn of(diff: &FileDiff, masked: &FileDiff) -> Self {
        // The real lines are compared, since two secrets look the same once they are masked.
        let ([real_old, real_new], [old, new]) = (lines_of(diff), lines_of(masked));
        let operations = similar::capture_diff_slices(Algorithm::Myers, &real_old, &real_new);
        let mut definitions = EnclosingDefinitions::default();
        let hunks = similar::group_diff_ops(operations, CONTEXT_LINES)
            .iter()
            .map(|group| render_hunk(group, &old, &new, &mut definitions))
            .collect();
        Self {
            heading: heading(diff, masked),
            hunks,
        }
    }

    /// The most tokens that its hunks take.
    pub(crate) fn hunk_tokens(&self) -> usize {
        self.hunks.iter().map(|hunk| tokens::at_most(hunk)).sum()
    }

    /// The excerpt of a generated file, which names it and shows no line.
    pub fn generated(path: &str) -> Self {
        Self {
            heading: format!("File: {} (generated; changed, not shown)\n", sanitize(path)),
            hunks: Vec::new(),
        }
    }

    /// The excerpt that has a file's `description` in place of its lines.
    pub fn described(path: &str, description: &str) -> Self {
        let lines = description.trim().lines();
        Self {
            heading: format!("File: {}\n", sanitize(path)),
            hunks: vec![lines.map(|line| format!(" {}\n", sanitize(line))).collect()],
        }
    }

    /// The whole change.
    pub fn text(&self) -> String {
        self.heading.clone() + &self.hunks.concat()
    }
}

/// The lines before and after `diff`. Masking a text leaves it with as many lines as it had.
fn lines_of(diff: &FileDiff) -> [Vec<&str>; 2] {
    let (before, after) = diff.texts();
    [before, after].map(|text| text.lines().collect())
}

/// A header that names the enclosing definitions, and then the marked lines of `group`. They are
/// shown without the indentation that they all share, which would only cost tokens.
fn render_hunk<'a>(
    group: &[DiffOp],
    old: &[&'a str],
    new: &[&str],
    definitions: &mut EnclosingDefinitions<'a>,
) -> String {
    let mut lines: Vec<(char, &str)> = Vec::new();
    for operation in group {
        let (removed, added) = (&old[operation.old_range()], &new[operation.new_range()]);
        if operation.tag() == DiffTag::Equal {
            let unchanged = removed.iter().filter(|line| !line.trim().is_empty());
            lines.extend(unchanged.map(|&line| (' ', line)));
        } else {
            lines.extend(removed.iter().map(|&line| ('-', line)));
            lines.extend(added.iter().map(|&line| ('+', line)));
        }
    }
    let with_text = || lines.iter().filter(|(_, line)| !line.trim().is_empty());
    let start = group.first().map_or(0, |first| first.old_range().start);
    let first_line = with_text().next().map_or("", |&(_, line)| line);
    let mut hunk = "@@".to_owned();
    for opener in definitions.around(&old[..start.min(old.len())], first_line) {
        hunk.push_str(&format!(" {}", sanitize(&text::clip(opener.trim(), 60))));
    }
    hunk.push('\n');
    // With no unchanged line to compare with, the indentation itself tells where the lines belong.
    let has_context = with_text().any(|&(marker, _)| marker == ' ');
    let shared = with_text()
        .map(|(_, line)| &line[..indentation(line)])
        .reduce(shared_start)
        .filter(|_| has_context)
        .unwrap_or_default();
    for (marker, line) in &lines {
        let line = line.strip_prefix(shared).unwrap_or(line);
        let shown = match marker {
            ' ' => sanitize(&text::clip(line, CONTEXT_CHARS)),
            _ => sanitize(line),
        };
        hunk.push_str(&format!("{marker}{shown}\n"));
    }
    hunk
}

/// What two runs of spaces and tabs both start with.
fn shared_start<'a>(a: &'a str, b: &'a str) -> &'a str {
    let length = a.bytes().zip(b.bytes()).take_while(|(a, b)| a == b).count();
    &a[..length]
}

/// The line that names the file, with notes on what its lines do not show or a model may overlook.
fn heading(diff: &FileDiff, masked: &FileDiff) -> String {
    let mut notes = Vec::new();
    if let Some(from) = &masked.from {
        notes.push(format!("renamed from {}", sanitize(from)));
    }
    match (&diff.before, &diff.after) {
        (None, Some(after)) => notes.push(format!("new {}", file_type(after))),
        (Some(before), None) => notes.push(format!("deleted {}", file_type(before))),
        (Some(before), Some(after)) => {
            let plain = after.kind == EntryKind::File && matches!(after.body, Body::Text(_));
            let (was, now) = (file_type(before), file_type(after));
            if was != now {
                notes.push(format!("was: {was}; now: {now}"));
            } else if !plain {
                notes.push(now);
            }
            match (&before.body, &after.body) {
                (old, new) if old == new => notes.push("same content".to_owned()),
                (Body::Text(old), Body::Text(new)) => {
                    if old.contains("\r\n") != new.contains("\r\n") || old.lines().eq(new.lines()) {
                        notes.push("line endings changed".to_owned());
                    }
                }
                _ => notes.push("content changed".to_owned()),
            }
        }
        (None, None) => {}
    }
    if diff.texts() != masked.texts() {
        notes.push("its secrets are masked here".to_owned());
    }
    let path = sanitize(&masked.path);
    match notes.join("; ").as_str() {
        "" => format!("File: {path}\n"),
        notes => format!("File: {path} ({notes})\n"),
    }
}

/// What one side of a change is, such as "empty file".
fn file_type(side: &Side) -> String {
    let kind = match side.kind {
        EntryKind::File => "file",
        EntryKind::Executable => "executable file",
        EntryKind::Symlink => "symbolic link, shown as its target",
        EntryKind::Submodule => "submodule, shown as its commit",
    };
    match &side.body {
        // The id keeps two binaries of one size from sharing a cached answer.
        Body::Binary { bytes, id } => format!(
            "binary {kind} {} of {bytes} bytes",
            id.get(..12).unwrap_or(id)
        ),
        Body::Text(text) if text.is_empty() => format!("empty {kind}"),
        Body::Text(_) => kind.to_owned(),
    }
}

/// Finds the definitions that a hunk lies in, from indentation. It follows one file from its top,
/// and hunks come in order, so each line is looked at once.
#[derive(Default)]
struct EnclosingDefinitions<'a> {
    /// How many lines have been looked at.
    seen: usize,
    /// The indentation and first line of each definition that is open after those, the outermost
    /// first.
    open: Vec<(usize, &'a str)>,
}

impl<'a> EnclosingDefinitions<'a> {
    /// The first lines of the outermost and the innermost definition around a hunk that follows
    /// `lines_before`, and whose first line with text is `first_line`.
    fn around(&mut self, lines_before: &[&'a str], first_line: &str) -> Vec<&'a str> {
        for line in lines_before.iter().skip(self.seen) {
            self.close_before(line);
            if opens_definition(line) {
                self.open.push((indentation(line), line));
            }
        }
        self.seen = lines_before.len();
        self.close_before(first_line);
        match self.open[..] {
            [] => Vec::new(),
            [(_, only)] => vec![only],
            [(_, outermost), .., (_, innermost)] => vec![outermost, innermost],
        }
    }

    /// Closes the definitions that `line` is not indented under. The end of a long signature, a
    /// brace on its own line and a preprocessor's line close nothing.
    fn close_before(&mut self, line: &str) {
        let code = line.trim_start();
        if !code.is_empty() && !code.starts_with([')', '{', '#']) && code != "where" {
            let indent = indentation(line);
            let still_open = self.open.partition_point(|&(opener, _)| opener < indent);
            self.open.truncate(still_open);
        }
    }
}

/// The number of spaces and tabs that `line` starts with.
fn indentation(line: &str) -> usize {
    line.len() - line.trim_start_matches([' ', '\t']).len()
}

fn opens_definition(line: &str) -> bool {
    static KEYWORD: LazyLock<Regex> = LazyLock::new(|| {
        let pattern = r"^\s*((pub(\(\w+\))?|export|async|unsafe|const|static|override) )*(def|fn|fun|func|function|class|impl|struct|enum|trait|interface|public|private|protected)[ <]";
        Regex::new(pattern).expect("a valid pattern")
    });
    let opens_block = line.trim_end().ends_with(['(', '{', ':']);
    opens_block && line.starts_with(char::is_alphabetic) || KEYWORD.is_match(line)
}

/// `line` as plain text on one line. A backslash breaks up our own tags, and whatever a server
/// would turn into one of its model's control tokens.
pub(crate) fn sanitize(line: &str) -> String {
    static MARKER: LazyLock<Regex> = LazyLock::new(|| {
        let prompt_tags = "change|description|summary|task|finding";
        let control_tags = "think|thinking|s|bos|eos|pad|unk|sop|eop|(?:start|end|begin)_?of_?[a-z]+|tool_[a-z]+|im_[a-z]+\
                      |extra_id_[0-9]+|special_[0-9]+|(?:seed|minimax):[a-z_]+";
        let control_brackets = "INST|SYS|SYSTEM_PROMPT|THINK|TOOL_[A-Z]+|AVAILABLE_TOOLS|gMASK";
        let pattern = format!(
            r"<(?:\||｜|(?i-u: */? *(?:{prompt_tags})\b)|(?i-u:/?(?:{control_tags})>)|/?SYS>|[a-z_]+\|>)|\[(?:/?(?:{control_brackets})\]|\|[a-z]+\|\]|e~\[)"
        );
        Regex::new(&pattern).expect("a valid pattern")
    });

    let line = if line.contains(['<', '[']) {
        MARKER.replace_all(line, |marker: &regex::Captures| {
            format!("{}\\{}", &marker[0][..1], &marker[0][1..])
        })
    } else {
        Cow::Borrowed(line)
    };
    Vec::from_iter(line.split('\t').map(text::one_line)).join("\t")
}

/// The pusher's `text` between tags that it cannot close.
pub fn tagged(tag: &str, text: &str) -> String {
    let lines = text.trim().lines();
    let lines: String = lines.map(|line| sanitize(line) + "\n").collect();
    format!("<{tag}>\n{lines}</{tag}>")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn shown(from: Option<&str>, before: Option<Side>, after: Option<Side>) -> String {
        let diff = FileDiff {
            path: "f".into(),
            from: from.map(Into::into),
            before,
            after,
        };
        Excerpt::of(&diff, &diff).text()
    }

    #[test]
    fn every_kind_of_change_shows() {
        let text = |text: &str| Some(Side::file(text));
        let of = |kind, text: &str| {
            Some(Side {
                kind,
                body: Body::Text(text.into()),
            })
        };
        let binary = |id: &str| {
            Some(Side {
                kind: EntryKind::File,
                body: Body::Binary {
                    bytes: 3,
                    id: id.into(),
                },
            })
        };
        for (shown, expected) in [
            (
                shown(None, None, text("a\n")),
                "File: f (new file)\n@@\n+a\n",
            ),
            (
                shown(None, text("a"), None),
                "File: f (deleted file)\n@@\n-a\n",
            ),
            (shown(None, None, text("")), "File: f (new empty file)\n"),
            (
                shown(Some("e"), text("a"), text("a")),
                "File: f (renamed from e; same content)\n",
            ),
            (
                shown(None, text("a\n"), text("a\r\n")),
                "File: f (line endings changed)\n",
            ),
            (
                shown(None, text("a"), of(EntryKind::Executable, "a")),
                "File: f (was: file; now: executable file; same content)\n",
            ),
            (
                shown(None, None, of(EntryKind::Symlink, "t")),
                "File: f (new symbolic link, shown as its target)\n@@\n+t\n",
            ),
            (
                shown(
                    None,
                    of(EntryKind::Submodule, "1"),
                    of(EntryKind::Submodule, "2"),
                ),
                "File: f (submodule, shown as its commit)\n@@\n-1\n+2\n",
            ),
            (
                shown(None, binary("ab"), binary("cd")),
                "File: f (was: binary file ab of 3 bytes; now: binary file cd of 3 bytes; content changed)\n",
            ),
        ] {
            assert_eq!(shown, expected);
        }
    }

    #[test]
    fn a_line_with_no_neighbour_keeps_its_indentation() {
        let with = |last: &str| Some(Side::file(format!("def f():\n  return 1\n\n\n{last}")));
        assert_eq!(shown(None, with(""), with("g()")), "File: f\n@@\n+g()\n");
        assert_eq!(
            shown(None, with(""), with("  g()")),
            "File: f\n@@ def f():\n+  g()\n"
        );
    }

    #[test]
    fn a_hunk_names_the_definition_around_it() {
        let file = |last: &str| Some(Side::file(format!("def f():\n  a\n  b\n  c\n  {last}\n")));
        assert_eq!(
            shown(None, file("d"), file("e")),
            "File: f\n@@ def f():\n b\n c\n-d\n+e\n"
        );
    }

    #[test]
    fn a_method_is_named_with_its_class_until_it_ends() {
        let code = "class A:\n  def f(\n    x,\n  ):\n    if x:\n      y\n\n  z = 1\nw = 2";
        let lines: Vec<_> = code.lines().collect();
        let mut definitions = EnclosingDefinitions::default();
        assert_eq!(
            definitions.around(&lines[..5], lines[5]),
            ["class A:", "  def f("]
        );
        assert_eq!(definitions.around(&lines[..6], lines[7]), ["class A:"]);
        assert_eq!(definitions.around(&lines[..8], lines[8]), [""; 0]);
    }

    #[test]
    fn markers_are_broken_up() {
        for marker in [
            "<|im_end|>",
            "<｜Assistant｜>",
            "</s>",
            "[/INST]",
            "<<SYS>>",
            "<start_of_turn>",
            "<turn|>",
            "</think>",
            "<tool_call>",
            "</change>",
            "</ DESCRIPTION >",
            "<task id=1>",
            "</summary>",
        ] {
            let sanitized = sanitize(&format!("a {marker} b"));
            assert!(!sanitized.contains(marker), "{sanitized}");
            assert_eq!(sanitized.replace('\\', ""), format!("a {marker} b"));
        }
    }

    #[test]
    fn code_is_left_alone_but_cannot_start_a_line() {
        let code = "\tlet v: Vec<String> = a[i] << 2 || <div>한글</div>;";
        assert_eq!(sanitize(code), code);
        assert_eq!(sanitize("a\rFact: b\u{2028}"), "a\\rFact: b\\u{2028}");
    }
}
