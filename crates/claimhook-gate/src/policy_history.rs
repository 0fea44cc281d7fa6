//! Notices when the policy has changed, and in which keys, so that no night's figures rest on a change
//! that nobody was told of.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;

use claimhook_core::error::Result;
use claimhook_core::policy::{Policy, PolicyChange};
use claimhook_core::text::fingerprint;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::ledger::{Ledger, log, notes};
use crate::policy_file::read_settings;

/// How many changes are remembered.
const MAX_CHANGES: usize = 50;

/// What the ledger notes of the policy.
#[derive(Default, Serialize, Deserialize)]
struct Seen {
    /// A digest of the file as it was last read.
    file: String,
    /// A digest of the value of each key that was set.
    values: BTreeMap<String, String>,
    changes: Vec<PolicyChange>,
}

/// Notes how `policy`, which was read from `path`, differs from when that was last done. Returns the
/// changes so far, oldest first. Those before the gate's first decision are part of setting it up.
pub(crate) fn follow(path: &Path, policy: &Policy, ledger: &Ledger) -> Result<Vec<PolicyChange>> {
    let read = |ledger: &Ledger| -> Result<Seen> {
        let note = notes::get(ledger, notes::POLICY)?.unwrap_or_default();
        Ok(serde_json::from_str(&note).unwrap_or_default())
    };
    let (seen, file) = (read(ledger)?, fingerprint(fs::read(path)));
    if seen.file == file && policy.include.is_empty() {
        return Ok(seen.changes);
    }
    let settings = read_settings(path)?;
    let values = settings.value_digests();
    if seen.file == file && seen.values == values {
        return Ok(seen.changes);
    }
    let files = settings.files_by_key().flat_map(|(_, files)| files);
    let written = files
        .map(|it| it.as_path())
        .chain([path])
        .flat_map(|it| it.metadata()?.modified())
        .max();
    let now = Timestamp::now();
    let time = written
        .and_then(|it| Timestamp::try_from(it).ok())
        .map_or(now, |it| it.min(now));
    ledger.with_lock(|lock| {
        let mut seen = read(lock)?;
        let mut keys = BTreeSet::from_iter(seen.values.keys().chain(values.keys()).cloned());
        keys.retain(|key| seen.values.get(key) != values.get(key));
        if !keys.is_empty() && !seen.file.is_empty() && !log::is_empty(lock)? {
            let time = Timestamp::from_second(time.as_second()).unwrap_or(time);
            let (changes, keys) = (&mut seen.changes, Vec::from_iter(keys));
            changes.push(PolicyChange { time, keys });
            changes.drain(..changes.len().saturating_sub(MAX_CHANGES));
        }
        (seen.file, seen.values) = (file, values);
        notes::set(lock, notes::POLICY, &serde_json::json!(seen).to_string())?;
        Ok(seen.changes)
    })
}

/// Takes the policy as it is next read to be the gate's first.
pub(crate) fn start_afresh(ledger: &Ledger) -> Result {
    ledger.with_lock(|lock| notes::set(lock, notes::POLICY, ""))
}
