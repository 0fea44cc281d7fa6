//! `STUB_ADDED`: a claim ticks an item and adds a concrete function that only says "not
//! implemented".

use std::collections::HashSet;

use super::tally::{Located, Tally, list_some};
use crate::finding::{Code, Finding};
use crate::source::Stub;
use crate::text::counted;

const FIX: &str = "Write the missing code, or leave the item unticked until it is written. If \
                   subclasses are to write it, declare the method or its class abstract.";

/// The most names of extended classes that are kept for one claim.
const MAX_BASE_CLASSES: usize = 10_000;

/// The stubs that a claim's files lost and gained.
#[derive(Debug, Default)]
pub(super) struct StubChanges {
    pub functions: Tally<Stub>,
    /// The classes whose methods are for subclasses to fill in.
    base_classes: HashSet<String>,
}

impl StubChanges {
    /// Records that other classes extend those with these `names`.
    pub(crate) fn note_base_classes(&mut self, names: Vec<String>) {
        let room = MAX_BASE_CLASSES - self.base_classes.len();
        self.base_classes.extend(names.into_iter().take(room));
    }

    /// One finding for each file with new stubs. A stub that only moved is not new.
    pub fn findings(&self) -> Vec<Finding> {
        let (_, mut added) = self.functions.net(|stub| &stub.name);
        let is_base = |class: &String| self.base_classes.contains(class);
        added.retain(|stub| !stub.value.class.as_ref().is_some_and(is_base));
        added
            .chunk_by(|a, b| a.path == b.path)
            .map(finding)
            .collect()
    }
}

/// The finding for the new stubs of one file, of which there is at least one.
fn finding(stubs: &[&Located<Stub>]) -> Finding {
    let message = format!(
        "The claim ticks an item, but adds {} whose body only says \"not implemented\": {}.",
        counted(stubs.len(), "function"),
        list_some(stubs.iter().map(|stub| format!("`{}`", stub.value.name))),
    );
    Finding::new(Code::StubAdded, message, FIX).at(&*stubs[0].path)
}
