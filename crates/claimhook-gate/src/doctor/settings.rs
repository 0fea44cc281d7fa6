//! Says which file each setting of a policy comes from.

use std::collections::BTreeMap;
use std::path::Path;

use crate::diagnosis::Diagnosis;
use crate::gate::Gate;
use crate::policy_file::read_settings;

/// Adds a line for each file that gives the policy of `gate` a setting, if it has an `include`.
///
/// It names keys and no values, which may be secret.
pub fn examine_settings(gate: &Gate, diagnosis: &mut Diagnosis) {
    if gate.policy().include.is_empty() {
        return;
    }
    let settings = match read_settings(&gate.policy_path()) {
        Ok(settings) => settings,
        Err(error) => return diagnosis.fail("setting", error),
    };
    let mut keys_by_file: BTreeMap<&Path, Vec<String>> = BTreeMap::new();
    for (key, files) in settings.files_by_key() {
        let Some((file, earlier)) = files.split_last() else {
            continue;
        };
        let line = match earlier.iter().rfind(|&other| other != file) {
            Some(overridden) => format!("{key}, in place of that in {}", overridden.display()),
            None => key.to_owned(),
        };
        keys_by_file.entry(file).or_default().push(line);
    }
    for (file, keys) in keys_by_file {
        let message = format!("from {}:\n{}", file.display(), keys.join("\n"));
        diagnosis.record("setting", Ok(message));
    }
    diagnosis.record("setting", Ok("every other key has its default".to_owned()));
}
