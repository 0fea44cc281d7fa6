//! `SECRET_ADDED`: a private key or a token that a commit adds. No finding quotes the secret.

use std::collections::HashSet;

use crate::change::{Change, TreeEntry};
use crate::claim::is_claim_path;
use crate::finding::{Code, Finding};
use crate::policy::patterns::Patterns;
use crate::secrets::{self, Secret};
use crate::text;

const FIX: &str = "Take it out of every commit: removing it in a later one is not enough. Read a \
                   real secret from the environment, and have it revoked. Build a made-up one at \
                   run time, or ask an operator to list the file in paths.fake_secrets.";

/// The findings for the `changes` and the `message` of `commit`. `read` gives a file's content.
///
/// A secret that the changed files held before is only kept or moved, and has no finding.
pub fn check<E>(
    fake_secrets: &Patterns,
    commit: &str,
    message: &str,
    changes: &[Change],
    read: impl Fn(&TreeEntry) -> Result<Vec<u8>, E>,
) -> Result<Vec<Finding>, E> {
    let mut findings = Vec::from_iter(secrets::find(message).first().map(|secret| {
        let message = format!("the message of commit {commit} has {}", named(secret));
        Finding::new(Code::SecretAdded, message, FIX)
    }));
    // The old files are read only once a new one has a secret.
    let mut held_before: Option<HashSet<String>> = None;
    for change in changes {
        let may_be_fake = !is_claim_path(&change.path) && fake_secrets.find(&change.path).is_some();
        let Some(entry) = change
            .new
            .as_ref()
            .filter(|it| it.bytes > 0 && !may_be_fake)
        else {
            continue;
        };
        let content = read(entry)?;
        let text = text::decode(&content);
        for secret in secrets::find(&text) {
            let known = match &held_before {
                Some(known) => known,
                None => held_before.insert(old_secrets(changes, &read)?),
            };
            if !known.contains(&value_of(&secret, &text)) && !is_public(&secret, &text) {
                let line = 1 + text[..secret.range.start].matches('\n').count();
                let message = format!("commit {commit} adds {} on line {line}", named(&secret));
                findings.push(Finding::new(Code::SecretAdded, message, FIX).at(change.name()));
                break;
            }
        }
    }
    Ok(findings)
}

/// The secrets in the files as they were before `changes`.
fn old_secrets<E>(
    changes: &[Change],
    read: impl Fn(&TreeEntry) -> Result<Vec<u8>, E>,
) -> Result<HashSet<String>, E> {
    let mut known = HashSet::new();
    let entries = changes.iter().flat_map(|change| &change.old);
    for entry in entries.filter(|entry| entry.bytes > 0) {
        let content = read(entry)?;
        let text = text::decode(&content);
        known.extend(secrets::find(&text).iter().map(|it| value_of(it, &text)));
    }
    Ok(known)
}

/// A secret's letters and digits, which stay the same when a key is indented or quoted anew.
fn value_of(secret: &Secret, text: &str) -> String {
    text[secret.range.clone()].replace(|c: char| !c.is_ascii_alphanumeric(), "")
}

/// Whether `secret` is the key in the settings of a Firebase app, which all its users are sent.
fn is_public(secret: &Secret, text: &str) -> bool {
    let signs = [".firebaseapp.com", "mobilesdk_app_id", "GOOGLE_APP_ID"];
    secret.kind == "google_api_key" && signs.iter().any(|sign| text.contains(sign))
}

fn named(secret: &Secret) -> String {
    format!("a secret ({})", secret.kind.replace('_', " "))
}
