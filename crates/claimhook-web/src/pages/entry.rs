//! The page of an entry: each description beside its diff, with the findings where they apply.

use std::collections::{BTreeSet, HashMap};

use claimhook_core::error::Result;
use claimhook_core::finding::Finding;
use claimhook_core::strikes::ITEM_PREFIX;
use claimhook_gate::Gate;
use claimhook_gate::review::{EntryInspection, InspectedClaim, entries_being_landed, inspect};
use claimhook_git::branch_name;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::html::diff::{DiffBudget, FileView};
use crate::html::patch::PatchView;
use crate::html::{self, Page};
use crate::site::Visitor;

#[derive(Deserialize)]
pub struct EntryQuery {
    repo: String,
    /// The entry's ref.
    name: String,
    /// The one path to show, with more room and time.
    file: Option<String>,
}

/// The page of one entry, open or closed.
pub fn entry(visitor: &Visitor, query: EntryQuery) -> Result<Page> {
    let gate = visitor.open(&query.repo)?.gate;
    let inspection = inspect(&gate, &query.name)?;
    let EntryInspection {
        details, claims, ..
    } = &inspection;
    let decision = &details.entry.decision;

    let mut budget = match query.file {
        Some(_) => DiffBudget::for_one_file(),
        None => DiffBudget::for_entry(),
    };
    // A finding names no claim, so it stands beside a file only if just one claim has that.
    let mut claims_with_path: HashMap<&String, usize> = HashMap::new();
    for file in claims.iter().flat_map(|claim| &claim.files) {
        *claims_with_path.entry(&file.path).or_default() += 1;
    }
    let findings: Vec<&Finding> = (decision.findings.iter().chain(&decision.advice))
        .filter(|it| it.path.as_ref().and_then(|path| claims_with_path.get(path)) == Some(&1))
        .collect();
    let claim_views: Vec<Value> = (claims.iter())
        .map(|claim| claim_view(&gate, claim, &findings, &query, &mut budget))
        .collect::<Result<_>>()?;

    let mut data = json!({
        "repo": query.repo,
        "entry": details.entry,
        "branch": branch_name(&decision.reference),
        "is_readable": details.entry.is_readable,
        "version": json!(details.version),
        "parked_at": details.entry.parked_at(),
        "gate_dir": gate.repo().git_dir().to_string_lossy(),
        "item": decision.own_item(),
        "is_being_landed": entries_being_landed(gate.repo()).contains(&details.entry.name),
        "landing": details.landing,
        "landing_patch": details.landing.iter().find_map(|it| it.diff.as_ref()).map(PatchView::new),
        "carries_rejected": details.carries_rejected,
        "earlier": inspection.earlier,
        "checklist": gate.policy().checklist,
        "only_file": query.file,
    });
    data["claims"] = Value::Array(claim_views);
    Ok(("entry.html", data))
}

fn claim_view(
    gate: &Gate,
    claim: &InspectedClaim,
    findings: &[&Finding],
    query: &EntryQuery,
    budget: &mut DiffBudget,
) -> Result<Value> {
    let mut files = Vec::new();
    for file in &claim.files {
        if query.file.as_ref().is_some_and(|only| *only != file.path) {
            continue;
        }
        let is_own = |finding: &&&Finding| finding.path.as_ref() == Some(&file.path);
        files.push(json!({
            "path": file.path,
            "link": html::link("/entry", &[("repo", &query.repo), ("name", &query.name), ("file", &file.path)]),
            "description": file.description,
            "is_generated": file.is_generated,
            "findings": Vec::from_iter(findings.iter().filter(is_own)),
            "diff": file.read(gate)?.map(|diff| FileView::new(&diff, budget)),
        }));
    }
    let marks: BTreeSet<_> = claim.record.proof.iter().flat_map(|it| &it.marks).collect();
    let keys = claim.record.keys.iter();
    let item_keys = Vec::from_iter(keys.filter_map(|key| key.strip_prefix(ITEM_PREFIX)));
    let mut view = json!({
        "task": claim.record.task,
        "summary": claim.claim.summary,
        "no_test": claim.claim.no_test,
        "no_change": claim.claim.no_change,
        "ticked": claim.record.items,
        "item_keys": item_keys,
        "marks": marks,
    });
    // The macro would copy every line.
    view["files"] = Value::Array(files);
    Ok(view)
}
