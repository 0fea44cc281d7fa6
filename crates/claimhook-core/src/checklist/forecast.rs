//! What a night would make of a list: the order of its items, and what is likely to stop.
//!
//! An item's words only suggest what its work will be, so this can miss a stop and can warn in vain.

use std::fmt;
use std::sync::LazyLock;

use regex::Regex;
use serde::Serialize;

use super::{Checklist, Item, ItemState, WorkOrder};
use crate::finding::Code;
use crate::policy::Policy;
use crate::policy::patterns::Patterns;

/// How the title starts, after any label, of work that no new test can show; or what it is about.
const UNTESTABLE: &str = r"(?ix) ^\W* (\S*\d\S*\s+)? (\[\w+\]\s+)* (
      refactor | rename | reorgani[sz]e | restructure | simplify | clean\s?up | tidy | reformat | document\b | explain | docs?\b
    | (bump | upgrade | update) \b.* \b(dependenc\w+ | packages? | to\s+v?\d)
    | (add | write | update | improve | fix) \s+ (\w+\s+){0,3}?
      (tests? | docs | documentation | docstrings? | comments | typos? | type\s(hints | annotations)) \b
    | .* \b(readme | changelog) \b
)";

/// The same for work that takes tests away with their feature.
const REMOVAL: &str = r"(?i)^\W*(\S*\d\S*\s+)?(\[\w+\]\s+)*(remove|delete|drop)\b.*\b(tests?|deprecated|legacy|feature|support)\b";

/// Words that name a host's workflows with no path.
const WORKFLOW: &str = r"(?i)\b(github actions?|(ci|release) (workflow|pipeline))\b";

static SIGNS: LazyLock<[Regex; 3]> = LazyLock::new(|| {
    [UNTESTABLE, REMOVAL, WORKFLOW].map(|it| Regex::new(it).expect("the pattern is valid"))
});

/// One thing that is likely to keep work from being done.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct Obstacle {
    /// The line of the item that it concerns, unless it is about how the list is read.
    pub line: Option<usize>,
    /// The finding that the item's work is likely to get.
    pub code: Option<Code>,
    /// What will happen, and why. It quotes the list.
    pub cause: String,
    /// What the list's owner can do about that, unless the cause says so.
    pub cure: Option<&'static str>,
}

impl fmt::Display for Obstacle {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.cause)?;
        self.cure.map_or(Ok(()), |cure| write!(f, ". {cure}"))
    }
}

/// The first `count` items of `list` that one agent would get, in order, if each were done.
pub fn order(list: &Checklist, count: usize) -> Vec<&Item> {
    let (mut future, mut order) = (list.clone(), Vec::new());
    while order.len() < count {
        let waits = WorkOrder::of(&future.items);
        let mut parents = future.free_parents().into_iter();
        let is_ready =
            |&index: &usize| !list.items[index].manual && waits.awaited_by(index).is_none();
        let free_tick = parents.find(is_ready);
        let Some(index) = free_tick.or_else(|| future.pending_for_agents().find(is_ready)) else {
            break;
        };
        future.items[index].state = ItemState::Done;
        order.extend(free_tick.is_none().then_some(&list.items[index]));
    }
    order
}

/// All that is likely to stop in a night on `list`, or that the night would not count.
pub fn obstacles(list: &Checklist, policy: &Policy) -> Vec<Obstacle> {
    // Some shapes of open work are warned of only once every box is ticked, which would be too late.
    let finished =
        Checklist::parse(&list.with_state(&Vec::from_iter(0..list.items.len()), ItemState::Done));
    let later = finished
        .warnings()
        .iter()
        .filter(|it| !list.warnings().contains(it));
    let of_list = |cause: &String| Obstacle {
        line: None,
        code: None,
        cause: cause.clone(),
        cure: None,
    };
    let mut obstacles = Vec::from_iter(list.warnings().iter().chain(later).map(of_list));
    let waits = WorkOrder::of(&list.items);
    for index in list.pending_for_agents() {
        let item = &list.items[index];
        if let Some(first) = waits.awaited_by(index).map(|at| &list.items[at])
            && (first.manual || first.state == ItemState::Skipped)
        {
            let cause = format!("will not start, since it waits for {}", first.label());
            let cure = "Do that one yourself, or approve or requeue it.";
            obstacles.push(obstacle_to(item, None, &cause, cure));
        }
        let group = &list.items[list.group_of(index)];
        let has_check = group.iter().any(|it| it.check().is_some());
        obstacles.extend(likely_findings(item, has_check, policy));
    }
    obstacles
}

/// An obstacle whose `cause` continues a sentence that starts with the name of `item`.
fn obstacle_to(item: &Item, code: Option<Code>, cause: &str, cure: &'static str) -> Obstacle {
    Obstacle {
        line: Some(item.line),
        code,
        cause: format!("{} {cause}", item.label()),
        cure: Some(cure),
    }
}

/// An obstacle for each finding that the words of `item` suggest.
fn likely_findings(item: &Item, has_check: bool, policy: &Policy) -> Vec<Obstacle> {
    let [untestable, removal, workflow] = SIGNS.each_ref().map(|sign| sign.is_match(&item.title));
    let words = item
        .requirement
        .split(|c: char| c.is_whitespace() || "`'\"()[]<>,;:*".contains(c));
    let words = words.map(|word| {
        word.trim_start_matches("./")
            .trim_end_matches(['.', '!', '?'])
    });
    let paths = words.filter(|it| it.contains(['.', '/']) || *it == "CODEOWNERS");
    let paths = Vec::from_iter(paths.chain(workflow.then_some(".github/workflows/")));
    let first_path_in = |patterns: &Patterns| {
        let covers = |path: &str| patterns.find(path.as_bytes()).is_some();
        // The word may be that of a directory.
        let below = |path: &str| format!("{}/file", path.trim_end_matches('/'));
        paths.iter().find(|it| covers(it) || covers(&below(it)))
    };
    let mut obstacles = Vec::new();
    let mut add = |code, reason: &str, cure| {
        let cause = format!("is likely to stop with {code}: {reason}");
        obstacles.push(obstacle_to(item, Some(code), &cause, cure));
    };
    if let Some(path) = first_path_in(&policy.paths.protected) {
        let cure =
            "If it must change, mark the item <!-- manual -->, or move the path to `paths.review`.";
        add(Code::ProtectedPath, &format!("it names {path}"), cure);
    }
    if let Some(path) = first_path_in(&policy.paths.review) {
        let cure = "If it must change, the work will wait for your approval.";
        add(Code::ReviewPath, &format!("it names {path}"), cure);
    }
    let is_excused = |code| policy.judge.excuses.contains(&code);
    let needs_test = policy.verify.require_proof && !has_check && !item.annotations.no_test;
    if untestable && needs_test && !is_excused(Code::Unproven) {
        let reason = "it reads like work that no new test can show";
        let cure = "Put <!-- no-test --> or a <!-- check: COMMAND --> on it, or let a judge excuse it with `init --judge NAME`.";
        add(Code::Unproven, reason, cure);
    }
    if removal && policy.checks.tests && !is_excused(Code::TestsWeakened) {
        let reason = "it reads like work that takes tests away";
        let cure = "Approve it in the morning, or let a judge excuse it with `init --judge NAME`.";
        add(Code::TestsWeakened, reason, cure);
    }
    obstacles
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_item_s_words_suggest_its_finding() {
        let policy = Policy::parse(b"[verify]\ncommand = 'x'\nrequire_proof = true").unwrap();
        for (item, expected) in [
            ("T1 Lint in `./.github/workflows/ci.yml`.", "PROTECTED_PATH"),
            ("Add a GitHub Action for releases", "PROTECTED_PATH"),
            ("Read .env.example and process.env.PORT", ""),
            ("T2 [P] Refactor the parser", "UNPROVEN"),
            ("Explain the prices in the README <!-- no-test -->", ""),
            ("Rename x <!-- check: ! grep -r x -->", ""),
            ("Add unit tests for the cart", "UNPROVEN"),
            ("Add a cart to the shop, with tests", ""),
            ("Bump lodash to 4.17", "UNPROVEN"),
            ("Remove the deprecated --old flag", "TESTS_WEAKENED"),
            ("Remove an entry from the cart", ""),
            ("Edit CODEOWNERS <!-- manual -->", ""),
        ] {
            let found = obstacles(
                &Checklist::parse(format!("- [ ] {item}\n").as_bytes()),
                &policy,
            );
            let codes = found.iter().map(|it| it.code.unwrap().to_string());
            assert_eq!(String::from_iter(codes), expected, "{item}");
        }
    }

    #[test]
    fn children_and_prerequisites_come_first() {
        let list = b"- [ ] A1 <!-- after: B1 -->\n- [ ] B1\n  - [ ] C1\n- [!] D1\n- [ ] E1 <!-- after: D1 -->\n- [ ] F1\n";
        let list = Checklist::parse(list);
        assert_eq!(
            Vec::from_iter(order(&list, 9).iter().map(|it| &it.title)),
            ["C1", "A1", "F1"]
        );
        assert!(
            obstacles(&list, &Policy::default())[0]
                .cause
                .contains("will not start")
        );
    }
}
