//! What the gate decided about one ref. It is printed, logged, stored with a park and sent to
//! `notify`.
//!
//! Later versions only add keys, so every key that was added has a default.

use std::collections::{HashMap, HashSet};
use std::fmt;

use gix_hash::{Kind, ObjectId as Id};
use itertools::Itertools;
use serde::{Deserialize, Serialize};
use serde_with::{As, DisplayFromStr as Hex};
use smart_default::SmartDefault;

use crate::checklist::Item;
use crate::claim::Claim;
use crate::finding::{Code, Finding, Verdict};
use crate::objection::Objection;
use crate::policy::EXCUSABLE;
use crate::proof::{Excuse, ItemProof, ProofMark};
use crate::usage::Usage;
use crate::{secrets, strikes, text};

/// The gate's answer to one ref update, with its reasons.
#[derive(Debug, Clone, PartialEq, SmartDefault, Serialize, Deserialize)]
pub struct Decision {
    /// The version of this format, which is 1.
    #[default(1)]
    pub version: u32,
    /// The full name of the ref, such as `refs/heads/main`.
    #[serde(rename = "ref")]
    pub reference: String,
    /// The object id that the ref had before the push; null if it did not exist.
    #[serde(with = "As::<Hex>")]
    #[default(Id::null(Kind::Sha1))]
    pub old: Id,
    /// The object id that was pushed; null for a deletion.
    #[serde(with = "As::<Hex>")]
    #[default(Id::null(Kind::Sha1))]
    pub new: Id,
    /// The pusher's name, as the host gives it.
    pub pusher: String,
    /// The task at fault, or else the last one claimed.
    pub task: Option<String>,
    /// Whether the update was accepted, parked or rejected.
    #[default(Verdict::Rejected)]
    pub verdict: Verdict,
    /// Which strike this push was for its task; 0 if it cost none.
    pub strike: u32,
    /// Whether a claim of this push was put to the judge.
    pub judged: bool,
    /// The ref under which the push was parked, if it was.
    pub parked_as: Option<String>,
    /// The faults that led to the verdict.
    pub findings: Vec<Finding>,
    /// How many more findings there were than are listed.
    #[serde(default, skip_serializing_if = "is_default")]
    pub findings_omitted: usize,
    /// What a judge that may only advise holds against the push. It has no part in the verdict.
    #[serde(default, skip_serializing_if = "is_default")]
    pub advice: Vec<Finding>,
    /// The findings that the judge set aside.
    #[serde(default, skip_serializing_if = "is_default")]
    pub excused: Vec<Excuse>,
    /// What the judge spent on this push. An answer that was remembered costs nothing.
    #[serde(default, skip_serializing_if = "is_default")]
    pub judge_usage: Usage,
    /// The examiner's objections to the items that it ticks, each with what came of it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub objections: Vec<Objection>,
    /// What the examiner spent on this push.
    #[serde(default, skip_serializing_if = "is_default")]
    pub examiner_usage: Usage,
    /// Whether the pusher is an operator, to whom no rule applies.
    #[serde(default, skip_serializing_if = "is_default")]
    pub operator: bool,
    /// Whether the pusher is one of the policy's `people`, who need no claim and get no strikes.
    #[serde(default, skip_serializing_if = "is_default")]
    pub person: bool,
    /// Whether this push used up its task's strikes and became a dead letter.
    #[serde(default, skip_serializing_if = "is_default")]
    pub dead_letter: bool,
    /// Whether the pushed content was kept off the server, because it has a secret, or hit a
    /// protected path or a limit. The dead letter then points at accepted history instead.
    #[serde(default, skip_serializing_if = "is_default")]
    pub withheld: bool,
    /// Whether this was a dry run. Nothing was landed, parked or counted, and the verdict is what a
    /// real push would get.
    #[serde(default, skip_serializing_if = "is_default")]
    pub check: bool,
    /// In observe mode, the verdict that was not enforced.
    #[serde(default, skip_serializing_if = "is_default")]
    pub observed: Option<Verdict>,
    /// The push's ranges of commits, each with its claim.
    #[serde(default, skip_serializing_if = "is_default")]
    pub claims: Vec<ClaimRecord>,
    /// A claim for the real diff, with blanks to fill in.
    #[serde(default, skip_serializing_if = "is_default")]
    pub draft: Option<Claim>,
    /// What the pusher should do now.
    #[serde(default, skip_serializing_if = "is_default")]
    pub next: Vec<NextStep>,
    /// How the parked entry was closed, once it has been.
    #[serde(default, skip_serializing_if = "is_default")]
    pub closed: Option<Closing>,
    /// When it was parked, in microseconds since 1970. A tag's own time cannot order two pushes of
    /// one second.
    #[serde(default, skip_serializing_if = "is_default")]
    pub parked_micros: i64,
    /// The tests, or whole commands, that failed at the gate and passed when run again.
    #[serde(default, skip_serializing_if = "is_default")]
    pub flaky: Vec<String>,
    /// The verify commands that the pusher named in push options. Their scripts count as harness.
    #[serde(default, skip_serializing_if = "is_default")]
    pub runner_verify: Vec<String>,
}

/// One range of commits and the claim that covered it.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct ClaimRecord {
    /// The claim's task id, or `None` if no claim was readable.
    pub task: Option<String>,
    /// The claim's summary.
    pub summary: Option<String>,
    /// The commit that wrote the claim.
    #[serde(default, with = "As::<Option<Hex>>")]
    pub commit: Option<Id>,
    /// The path of the claim file.
    pub file: Option<String>,
    /// The commits that the range builds on. Its net change starts from their automatic merge.
    #[serde(default, with = "As::<Vec<Hex>>")]
    pub bases: Vec<Id>,
    /// The last commit of the range.
    #[serde(with = "As::<Hex>")]
    pub end: Id,
    /// The titles of the checklist items that it ticks.
    #[serde(default)]
    pub items: Vec<String>,
    /// The keys that identify its task; see [`strikes`]. A range that is only bookkeeping has none.
    #[serde(default)]
    pub keys: Vec<String>,
    /// The strikes that its task had before this push.
    #[serde(default)]
    pub earlier_strikes: u32,
    /// The marks that its ticks earned. A tick that earned none is not listed.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub proof: Vec<ItemProof>,
}

/// A line of advice, and the shell command that carries it out.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct NextStep {
    /// The advice.
    pub say: String,
    /// The command, if there is one.
    #[serde(default, skip_serializing_if = "is_default")]
    pub run: Option<String>,
}

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

impl Decision {
    /// Starts a decision with no findings. Its verdict is a rejection until something accepts it.
    pub fn new(reference: &str, old: Id, new: Id, pusher: &str) -> Self {
        Self {
            reference: reference.to_owned(),
            old,
            new,
            pusher: pusher.to_owned(),
            ..Self::default()
        }
    }

    /// Whether the ref may move: the update is accepted, and is no dry run.
    pub fn lands(&self) -> bool {
        self.verdict == Verdict::Accepted && !self.check
    }

    /// Whether any listed finding has `code`.
    pub fn has(&self, code: Code) -> bool {
        self.findings.iter().any(|finding| finding.code == code)
    }

    /// The codes of the findings, each once, in the order found.
    pub fn codes(&self) -> Vec<Code> {
        self.findings.iter().map(|it| it.code).unique().collect()
    }

    /// The codes of the advice, each once, in the order found.
    pub fn advice_codes(&self) -> Vec<Code> {
        self.advice.iter().map(|it| it.code).unique().collect()
    }

    /// The keys of all the tasks in this push.
    pub fn keys(&self) -> impl Iterator<Item = &String> {
        self.claims.iter().flat_map(|claim| &claim.keys)
    }

    /// The keys of the one task that this decision is about.
    pub fn task_keys(&self) -> &[String] {
        let claim = self
            .claims
            .iter()
            .find(|claim| claim.task == self.task && !claim.keys.is_empty());
        claim.map_or(&[], |claim| &claim.keys)
    }

    /// The first item that the claim for its own task ticks. A push may carry other tasks' claims.
    pub fn own_item(&self) -> Option<&str> {
        let own = self.claims.iter().filter(|claim| claim.task == self.task);
        own.flat_map(|it| &it.items).next().map(String::as_str)
    }

    /// Whether this push worked on `item`.
    pub fn concerns(&self, item: &Item) -> bool {
        let item_key = strikes::item_key(item);
        let related_keys = strikes::keys_of_item(item);
        self.claims.iter().any(|claim| {
            let ticks_item = claim.keys.contains(&item_key);
            let is_named_after_item = claim.keys.iter().any(|key| related_keys.contains(key));
            // Of two items with the same text, a claim is about only the one that it ticks,
            // whatever the claim is called.
            let ticks_same_title =
                || claim.item_key_count() > 0 && claim.items.contains(&ClaimRecord::title(item));
            ticks_item || (is_named_after_item && !ticks_same_title())
        })
    }

    /// The first of `items` that a claim of this push ticks.
    pub fn first_ticked<'a>(&self, items: &'a [Item]) -> Option<&'a Item> {
        let keys: HashSet<&String> = self.keys().collect();
        items
            .iter()
            .find(|item| keys.contains(&strikes::item_key(item)))
    }

    /// Reads a decision from the ledger or the queue, where an earlier release may have stored it.
    pub fn from_stored(json: &str) -> serde_json::Result<Self> {
        let mut decision: Self = serde_json::from_str(json)?;
        for finding in decision.findings.iter_mut().chain(&mut decision.advice) {
            secrets::mask_in_place(&mut finding.message);
        }
        Ok(decision)
    }

    /// Takes the item keys from claims that ticked more than the limit, as earlier versions stored
    /// them. Such a claim is no work on any one of those items, and must not hold them all up.
    pub fn forget_excess_ticks(&mut self) {
        if self.has(Code::TooManyTicks) {
            let claims = self.claims.iter_mut();
            claims
                .filter(|claim| claim.item_key_count() > 1)
                .for_each(ClaimRecord::forget_item_keys);
        }
    }

    /// Whether the only faults are that verify, the judge or the examiner was unavailable. Such a park
    /// needs no person: the same commit can land when it is pushed again later.
    pub fn only_lacks_a_check(&self) -> bool {
        let is_outage = |finding: &Finding| finding.code.is_outage();
        !self.dead_letter && !self.findings.is_empty() && self.findings.iter().all(is_outage)
    }

    /// Keeps the first `per_code` findings of each code, and clips their messages and paths to
    /// `chars` characters. It does the same to the advice, and keeps as many excuses.
    pub fn abridge(&mut self, per_code: usize, chars: usize) {
        let before = self.findings.len();
        abridge_findings(&mut self.findings, per_code, chars);
        self.findings_omitted += before - self.findings.len();
        abridge_findings(&mut self.advice, per_code, chars);
        self.excused
            .truncate(per_code.saturating_mul(EXCUSABLE.len()));
    }

    /// One line of JSON that is safe to print.
    pub fn to_json(&self) -> String {
        text::printable_json(&serde_json::to_string(self).expect("a decision has only string keys"))
    }
}

fn abridge_findings(findings: &mut Vec<Finding>, per_code: usize, chars: usize) {
    let mut seen = HashMap::<Code, usize>::new();
    findings.retain(|finding| {
        let count = seen.entry(finding.code).or_default();
        *count += 1;
        *count <= per_code
    });
    for finding in findings {
        finding.abridge_message(chars);
        if let Some(path) = &mut finding.path {
            *path = text::clip(path, chars).into_owned();
        }
    }
}

impl ClaimRecord {
    /// The record of a range from `bases` to `end`, whose claim has not been read.
    pub fn new(bases: Vec<Id>, end: Id) -> Self {
        Self {
            task: None,
            summary: None,
            commit: None,
            file: None,
            bases,
            end,
            items: Vec::new(),
            keys: Vec::new(),
            earlier_strikes: 0,
            proof: Vec::new(),
        }
    }

    /// Leaves its task known only by its id and its diff, and not by the items that it ticks.
    pub fn forget_item_keys(&mut self) {
        self.keys.retain(|key| !strikes::is_item_key(key));
    }

    fn item_key_count(&self) -> usize {
        self.keys
            .iter()
            .filter(|key| strikes::is_item_key(key))
            .count()
    }

    /// Notes that the tick of `item` has earned `mark`.
    pub fn award(&mut self, item: &Item, mark: ProofMark) {
        match self.proof.iter_mut().rfind(|proof| proof.item == item.key) {
            Some(proof) => {
                proof.marks.insert(mark);
            }
            None => self.proof.push(ItemProof {
                item: item.key.clone(),
                marks: [mark].into(),
                ..ItemProof::default()
            }),
        }
    }

    /// Notes that the tick of `item` rests on `excuses`. The judge, and no test, then speaks for it.
    pub fn excuse(&mut self, item: &Item, excuses: &[Excuse]) {
        for proof in self.proof.iter_mut().filter(|proof| proof.item == item.key) {
            proof.marks.remove(&ProofMark::Tested);
            proof.excused = excuses.to_vec();
            proof.excused.dedup_by_key(|excuse| excuse.code);
        }
    }

    /// The title of `item`, clipped as it is in [`Self::items`].
    pub fn title(item: &Item) -> String {
        text::clip(&secrets::mask(&item.title), 200).into_owned()
    }
}

impl NextStep {
    /// Advice with no command.
    pub fn say(say: impl Into<String>) -> Self {
        Self {
            say: say.into(),
            run: None,
        }
    }

    /// Advice with the command that carries it out.
    pub fn run(say: impl Into<String>, run: impl Into<String>) -> Self {
        Self {
            say: say.into(),
            run: Some(run.into()),
        }
    }
}

/// The ways in which a queue entry closes. Their spelling is part of the stable interface.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum ClosingKind {
    /// An operator landed it in spite of its findings.
    Approved,
    /// An operator turned it down.
    Rejected,
    /// It passed when it was checked again, and landed.
    Retried,
    /// An operator gave its task a fresh start.
    Requeued,
    /// An operator sent it back to its agent, to be brought up to date.
    Returned,
    /// Its commit reached its branch some other way.
    Landed,
    /// The same pusher's later claim for its task landed.
    Superseded,
    /// It waited only for the judge, was pushed again, and the judge rejected it.
    Judged,
    /// A way that a later version of the gate knows, met in a stored entry.
    #[serde(other)]
    Unknown,
}

impl ClosingKind {
    /// The verdict under which the log records this closing.
    pub fn verdict(self) -> Verdict {
        match self {
            Self::Approved | Self::Retried | Self::Landed => Verdict::Accepted,
            Self::Rejected | Self::Judged => Verdict::Rejected,
            Self::Requeued | Self::Returned | Self::Superseded | Self::Unknown => Verdict::Parked,
        }
    }
}

impl fmt::Display for ClosingKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

/// How a queue entry ended, by whose hand, and why.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Closing {
    /// How the entry ended.
    pub how: ClosingKind,
    /// The operator who closed the entry, or the pusher whose push did.
    pub by: String,
    /// The operator's reason, if one was given.
    pub reason: Option<String>,
}

impl Closing {
    /// A closing of `kind` by the operator or pusher `by`.
    pub fn new(kind: ClosingKind, by: &str, reason: Option<&str>) -> Self {
        Self {
            how: kind,
            by: by.to_owned(),
            reason: reason.map(str::to_owned),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_first_keys_suffice_and_later_ones_are_ignored() {
        let json = r#"{"version": 1, "ref": "refs/heads/main", "pusher": "agent",
            "old": "0000000000000000000000000000000000000000",
            "new": "1111111111111111111111111111111111111111",
            "task": "T012", "verdict": "parked", "strike": 1, "judged": true, "parked_as": null, "later": 1,
            "claims": [{"end": "1111111111111111111111111111111111111111"}],
            "findings": [{"code": "LATER_CODE", "path": null, "message": "m", "fix": "f"}]}"#;
        let decision: Decision = serde_json::from_str(json).unwrap();
        assert_eq!(
            (decision.verdict, decision.codes()),
            (Verdict::Parked, vec![Code::Unknown])
        );
    }

    #[test]
    fn a_kind_keeps_its_released_spelling_and_a_later_one_is_unknown() {
        let read = |spelling: &str| serde_json::from_value::<ClosingKind>(spelling.into()).unwrap();
        assert_eq!(read("superseded"), ClosingKind::Superseded);
        assert_eq!(read("expired"), ClosingKind::Unknown);
    }
}
