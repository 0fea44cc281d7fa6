//! Makes a pusher's text safe to put in a prompt.

use std::borrow::Cow;
use std::sync::LazyLock;

use claimhook_core::text;
use regex::Regex;

/// `line` as plain text on one line. A backslash breaks up our own tags, and whatever a server
/// would turn into one of its model's control tokens.
pub fn sanitize(line: &str) -> String {
    static MARKER: LazyLock<Regex> = LazyLock::new(|| {
        let prompt_tags = "change|description|summary|task";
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
    line.split('\t')
        .map(text::one_line)
        .collect::<Vec<_>>()
        .join("\t")
}

/// The pusher's `text` between tags that it cannot close.
pub fn tagged(tag: &str, text: &str) -> String {
    let lines: String = text
        .trim()
        .lines()
        .map(|line| sanitize(line) + "\n")
        .collect();
    format!("<{tag}>\n{lines}</{tag}>")
}

#[cfg(test)]
mod tests {
    use super::*;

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
