//! The trailers by which `publish` and `sync` know their commits again.

use claimhook_git::{CommitDetails, Id, parse_id};

/// In a published commit: the commit of the gate's that it is a copy of.
pub const SOURCE: &str = "Claimhook-Source";

/// In a commit of `sync`: a commit of the gate's whose copy the host has merged.
pub const MERGED: &str = "Claimhook-Merged";

/// In a commit of `sync`: a former tip of the host's branch, which the host has since rewritten.
pub const REWRITTEN: &str = "Claimhook-Rewritten";

/// How each of claimhook's trailers starts.
const PREFIX: &str = "claimhook-";

/// The commits that `key` names in the message of `commit`.
///
/// Any line counts, since a squash quotes and indents the messages that it joins.
pub fn ids_in(commit: &CommitDetails, key: &str) -> Vec<Id> {
    let value =
        |line: &str| parse_id(line.trim().strip_prefix(key)?.strip_prefix(':')?.trim()).ok();
    commit.message.lines().filter_map(value).collect()
}

/// `message` without any of claimhook's trailers.
pub fn without_own(message: &str) -> String {
    let is_own = |line: &&str| {
        let key = line.trim().split_once(':').map_or("", |(key, _)| key);
        key.to_lowercase().starts_with(PREFIX) && !key.contains(' ')
    };
    let lines: Vec<&str> = message.lines().filter(|line| !is_own(line)).collect();
    lines.join("\n").trim().to_owned()
}
