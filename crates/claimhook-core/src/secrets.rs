//! Finding private keys and well-known tokens in text, and masking them.
//!
//! The tokens' formats come from the `redact-secret` crate. Only those with a prefix of their own are
//! used, since guesses from a variable's name or from randomness are too often wrong.

use std::borrow::Cow;
use std::collections::HashSet;
use std::ops::Range;

use redact_secret::composition::{self as format, Composition};
use redact_secret::{DetectorRegistry, run_detector_pipeline};

/// What stands in the place of a secret. It needs no escape in JSON, HTML or a shell.
const MASK: &str = "[secret]";

/// The credentials that are masked and reject no push, because tests and examples are full of them.
const ONLY_MASKED: [&str; 3] = ["jwt", "bearer-token", "connection-string"];

/// The tokens that the crate does not know: each one's prefix, kind, and fewest further characters.
const OTHER_TOKENS: [(&str, &str, usize); 4] = [
    ("sk-ant-oat01-", "anthropic_oauth_token", 40),
    ("sk-ant-ort01-", "anthropic_oauth_token", 40),
    ("AGE-SECRET-KEY-1", "age_private_key", 58),
    ("hooks.slack.com/services/T", "slack_webhook", 42),
];

/// The starts of tokens whose form hardly any name or encoded data has, so that they count even right
/// after a letter or digit, as in `-pghp_…`, `%3Dghp_…` or a database's file.
const SURE_PREFIXES: [&str; 10] = [
    "ghp_",
    "gho_",
    "ghs_",
    "ghu_",
    "github_pat_",
    "glpat-",
    "sk-ant-",
    "sk-proj-",
    "xoxb-",
    "xoxp-",
];

/// What shows that a token is only an example, in lower case.
const SIGNS_OF_EXAMPLES: [&str; 6] = [
    "example", "xxxxxx", "000000", "1234567", "abcdefg", "_test_",
];

/// The fewest base64 characters in a row that show a key's body. Its lines have 64 or more.
const KEY_LINE_CHARS: usize = 40;

/// What stands on both sides of the labels that begin and end a key.
const KEY_DASHES: &str = "-----";

/// One secret in a text.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Secret {
    /// What it is, such as `github_token`.
    pub kind: String,
    /// Its bytes in the text.
    pub range: Range<usize>,
}

/// The private keys and well-known tokens in `text`, in order.
pub fn find(text: &str) -> Vec<Secret> {
    scan(text, &ONLY_MASKED)
}

/// `text` with each secret replaced, and also each JWT, bearer token and password in a URL. The
/// number of lines stays the same.
pub fn mask(text: &str) -> Cow<'_, str> {
    let secrets = scan(text, &[]);
    if secrets.is_empty() {
        return text.into();
    }
    let (mut masked, mut done) = (String::new(), 0);
    for Secret { range, .. } in secrets {
        if range.start >= done {
            masked += &text[done..range.start];
            masked += &vec![MASK; text[range.clone()].split('\n').count()].join("\n");
        }
        done = done.max(range.end);
    }
    (masked + &text[done..]).into()
}

/// Masks `text` where it stands.
pub fn mask_in_place(text: &mut String) {
    if let Cow::Owned(masked) = mask(text) {
        *text = masked;
    }
}

/// The secrets in `text` in order, without those that the `ignored` detectors of the crate find.
fn scan(text: &str, ignored: &[&str]) -> Vec<Secret> {
    let mut plain = without_escapes(text);
    for prefix in SURE_PREFIXES {
        for (start, _) in text.match_indices(prefix) {
            if text[..start].ends_with(|c: char| c.is_ascii_alphanumeric()) {
                plain.replace_range(start - 1..start, " ");
            }
        }
    }
    let mut secrets = other_tokens(&plain);
    match DETECTORS.with(|detectors| run_detector_pipeline(&plain, detectors)) {
        Ok(found) => {
            let wanted = found.iter().filter(|it| !ignored.contains(&it.detector()));
            secrets.extend(wanted.map(|it| Secret {
                kind: it.type_name().to_owned(),
                range: it.range().start()..it.range().end(),
            }));
            secrets.retain(|secret| !is_example(&plain[secret.range.clone()]));
        }
        // Text that cannot be searched may hold anything.
        Err(_) => secrets.push(Secret {
            kind: "unsearchable_text".to_owned(),
            range: 0..text.len(),
        }),
    }
    secrets.extend(private_keys(&plain));
    secrets.sort_by_key(|secret| secret.range.start);
    secrets
}

thread_local! {
    /// The crate wants its detectors in the order of its own list.
    static DETECTORS: DetectorRegistry = {
        let formats = [
            format::aws_access_key(),
            format::aws_secret_access_key(),
            format::aws_bedrock_long_term_api_key(),
            format::github_token(),
            format::gitlab_token(),
            format::openai_token(),
            format::anthropic_token(),
            format::shopify_token(),
            format::vault_token(),
            format::stripe_token(),
            format::slack_token(),
            format::pypi_token(),
            format::huggingface_token(),
            format::docker_token(),
            format::digitalocean_token(),
            format::npm_token(),
            format::google_api_key(),
            format::google_oauth_client_secret(),
            format::sendgrid_token(),
            format::terraform_cloud_token(),
            format::groq_api_key(),
            format::xai_api_key(),
            format::openrouter_api_key(),
            format::rubygems_api_key(),
            format::crates_io_token(),
            format::jwt(),
            format::bearer_token(),
            format::connection_string(),
        ];
        Composition::new("claimhook", false, formats)
            .and_then(|formats| DetectorRegistry::with_composition(&formats, []))
            .expect("the formats are in the crate's order")
    };
}

/// `text` with spaces in the place of `\n` and the like, and of a terminal's colours. Both end in a
/// letter, which would make the token after them look like the rest of a word.
fn without_escapes(text: &str) -> String {
    let (mut plain, mut rest) = (String::with_capacity(text.len()), text);
    while let Some(start) = rest.find(['\\', '\u{1b}']) {
        let (before, escape) = rest.split_at(start);
        let colour = ["\u{1b}[", "\\u001b[", "\\x1b[", "\\033["]
            .iter()
            .find_map(|opening| escape.strip_prefix(opening))
            .map(|codes| codes.trim_start_matches(|c: char| c.is_ascii_digit() || c == ';'));
        let after = colour.map_or_else(
            || escape[1..].strip_prefix(['n', 'r', 't']),
            |end| end.strip_prefix('m'),
        );
        rest = after.unwrap_or(&escape[1..]);
        plain += before;
        plain.extend(std::iter::repeat_n(' ', escape.len() - rest.len()));
    }
    plain + rest
}

fn other_tokens(text: &str) -> Vec<Secret> {
    let is_token_char = |c: char| c.is_ascii_alphanumeric() || "-_/".contains(c);
    let mut secrets = Vec::new();
    for (prefix, kind, min_chars) in OTHER_TOKENS {
        let mut from = 0;
        while let Some(start) = text[from..].find(prefix).map(|offset| from + offset) {
            let rest = &text[start + prefix.len()..];
            let length = rest.find(|c| !is_token_char(c)).unwrap_or(rest.len());
            from = start + prefix.len() + length;
            if length >= min_chars {
                let (kind, range) = (kind.to_owned(), start..from);
                secrets.push(Secret { kind, range });
            }
        }
    }
    secrets
}

/// Whether `token` is a stand-in, as documentation has them.
fn is_example(token: &str) -> bool {
    let lower = token.to_lowercase();
    let last_chars: HashSet<char> = token.chars().rev().take(16).collect();
    SIGNS_OF_EXAMPLES.iter().any(|sign| lower.contains(sign)) || last_chars.len() < 4
}

/// The bodies of the private keys in PEM, OpenSSH or PGP form, also where one end was cut off.
///
/// The crate's own detector misses those, and takes code that only names the labels for a key.
fn private_keys(text: &str) -> Vec<Secret> {
    let (mut keys, mut start, mut label_before) = (Vec::new(), 0, None);
    let mut parts = text.split(KEY_DASHES).peekable();
    while let Some(part) = parts.next() {
        let has_begun = label_before == Some("BEGIN");
        let ends = parts.peek().and_then(|next| key_label(next)) == Some("END");
        let body = (has_begun || ends).then(|| key_body(part)).flatten();
        // A body is next to its label, but for quotes, indentation and the headers of an encrypted key.
        let is_by_label = |body: &Range<usize>| {
            (has_begun && body.start < 160) || (ends && part.len() - body.end < 80)
        };
        if let Some(body) = body.filter(is_by_label) {
            // The last line is often too short to be known as a body's.
            let last_line = part.rfind(is_base64).filter(|_| ends);
            let end = last_line.map_or(body.end, |last| last + 1);
            keys.push(Secret {
                kind: "private_key".to_owned(),
                range: start + body.start..start + end,
            });
        }
        label_before = key_label(part);
        start += part.len() + KEY_DASHES.len();
    }
    keys
}

/// `BEGIN` or `END`, if `part` is such a label of a private key.
fn key_label(part: &str) -> Option<&str> {
    // A diff puts one more dash before a line that it removes.
    let (label, name) = part.trim_start_matches('-').split_once(' ')?;
    let is_key = name.len() < 40 && name.trim_end_matches(" BLOCK").ends_with("PRIVATE KEY");
    (is_key && matches!(label, "BEGIN" | "END")).then_some(label)
}

/// From the first to the last line of base64 in `text`.
fn key_body(text: &str) -> Option<Range<usize>> {
    let is_key_line = |run: &&str| {
        run.len() >= KEY_LINE_CHARS
            && run.contains(|c: char| c.is_ascii_uppercase())
            && run.contains(|c: char| c.is_ascii_digit())
    };
    let mut lines = text.split(|c| !is_base64(c)).filter(is_key_line);
    let first = lines.next()?;
    let last = lines.next_back().unwrap_or(first);
    Some(text.find(first)?..text.rfind(last)? + last.len())
}

fn is_base64(c: char) -> bool {
    c.is_ascii_alphanumeric() || "+/=".contains(c)
}

#[cfg(test)]
pub(crate) mod tests {
    use super::*;

    /// The random part of a made-up secret.
    pub(crate) fn noise(length: usize) -> String {
        let alphabet = b"Qw3Er7Ty1Ui9Op5As2Df8Gh4Jk6Lz0XcVbNm";
        let pick = |n: usize| char::from(alphabet[(n * 7 + n / 36 + length) % alphabet.len()]);
        (0..length).map(pick).collect()
    }

    fn key(name: &str) -> String {
        let body = [noise(64), noise(63), noise(10)].join("\n");
        format!("-----BEGIN {name}-----\n{body}\n-----END {name}-----")
    }

    #[test]
    fn secrets_are_found_and_masked_however_they_are_quoted() {
        let (token, rsa) = (format!("ghp_{}", noise(36)), key("RSA PRIVATE KEY"));
        for (text, kind) in [
            (format!("TOKEN = '{token}'"), "github_token"),
            (format!("{{\"out\": \"one\\n{token}\"}}"), "github_token"),
            (format!("\u{1b}[1;32m{token}\u{1b}[0m"), "github_token"),
            (format!("https://bot:{token}@host/app.git"), "github_token"),
            (format!("docker login -p{token}"), "github_token"),
            (format!("/login?next=%2F%3Ftoken%3D{token}"), "github_token"),
            (format!("'\\x1b[32mnpm_{}'", noise(36)), "npm_access_token"),
            (format!("Authorization: Bearer {token}"), "github_token"),
            (
                format!("sk-ant-oat01-{}", noise(95)),
                "anthropic_oauth_token",
            ),
            (format!("sk_live_{}", noise(24)), "stripe_credential"),
            (key("OPENSSH PRIVATE KEY"), "private_key"),
            (key("PGP PRIVATE KEY BLOCK"), "private_key"),
            (rsa.replace('\n', "\\n"), "private_key"),
            (rsa.replace('\n', "\r\n    "), "private_key"),
            (rsa.replace('\n', "\n-"), "private_key"),
            (rsa.replace('\n', "\\n\" +\n  \""), "private_key"),
            (rsa[..150].to_owned(), "private_key"),
            (rsa[50..].to_owned(), "private_key"),
        ] {
            let kinds: Vec<String> = find(&text).into_iter().map(|it| it.kind).collect();
            assert_eq!(kinds, [kind], "{text}");
            let masked = mask(&text);
            assert_eq!(masked.lines().count(), text.lines().count(), "{masked}");
            for length in [10, 24, 36, 63, 64, 95] {
                assert!(!masked.contains(&noise(length)[..10]), "{masked}");
            }
        }
    }

    #[test]
    fn examples_and_code_about_keys_are_no_secrets() {
        let [begin, end] = ["BEGIN", "END"].map(|label| format!("-----{label} PRIVATE KEY-----"));
        for text in [
            format!("ghp_{}", "x".repeat(36)),
            format!("ghp_{}", "a1".repeat(18)),
            format!("AKIA{}", "IOSFODNN7EXAMPLE"),
            format!("sk_test_{}", noise(24)),
            format!("{begin}\n...\n{end}"),
            format!("pem.replace(\"{begin}\", \"\").replace(\"{end}\", \"\")"),
            format!("is_key(\"{begin}\") // see commit {}", "9f3a".repeat(10)),
            format!("task_live_{}", noise(24)),
            key("PUBLIC KEY"),
            key("CERTIFICATE"),
            format!("password = \"{}\"", noise(30)),
        ] {
            assert_eq!((find(&text), mask(&text)), (vec![], text.as_str().into()));
        }
    }

    #[test]
    fn a_password_in_a_url_is_masked_and_stops_nothing() {
        let text = format!("postgres://app:{}@db/shop", noise(12));
        assert_eq!(find(&text), []);
        assert_eq!(mask(&text), "postgres://app:[secret]@db/shop");
    }
}
