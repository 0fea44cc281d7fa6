//! Summarising the tests, skip markers and assertions of one version of a file, so that versions can
//! be compared without keeping their text.

use std::collections::{HashMap, HashSet};
use std::hash::{DefaultHasher, Hash, Hasher};

use super::tally::union;
use crate::diff::pair_off;
use crate::source::{
    Assertion, ControlFlow, Language, Reach, SourceOutline, Strength, TokenKind, TokenList,
    function_end, is_test_boilerplate, read_assertions,
};
use crate::text::shorten;

/// How many of a test's words are kept. The bound keeps the work linear.
const SAMPLE_SIZE: usize = 48;

/// Enough of one test to recognise it after a move, a rename or an edit.
#[derive(Debug, Default)]
pub(super) struct TestSummary {
    pub name: String,
    /// It names nothing but assertions and constants, so it cannot replace a test that runs code.
    pub is_empty: bool,
    /// A hash of the body's tokens.
    pub body_hash: u64,
    /// The lowest hashes of the body's names and literals, in order: a fair sample for comparing
    /// two bodies.
    words: Vec<u32>,
    /// It runs over rows, and so may take the place of several tests.
    pub is_table: bool,
    /// It has subtests. If it is removed, they count as lost and it does not.
    pub has_subtests: bool,
    /// What it asserts.
    pub body: BodyAssertions,
    /// A bare `return` came before any real code, so the rest never runs.
    has_returned: bool,
    /// A condition has begun, under which a call to skip may stand.
    has_branched: bool,
}

/// A marker that keeps a test, a group or a file from running or failing.
#[derive(Debug)]
pub(super) struct SkipSummary {
    pub marker: String,
    /// It applies only under a condition, such as a platform.
    pub conditional: bool,
    /// The name of its test. Empty for a marker on a whole group or file.
    pub test: String,
    /// Its test was in this file before; for a marker on a group, some test was.
    pub on_old_test: bool,
}

impl SkipSummary {
    /// What makes two markers the same one.
    pub fn key(&self) -> impl Hash + Eq + use<> {
        (self.marker.clone(), self.conditional, self.test.clone())
    }
}

/// The tests and skip markers in one version of one file.
#[derive(Debug, Default)]
pub(super) struct FileTests {
    pub cases: Vec<TestSummary>,
    pub skips: Vec<SkipSummary>,
    /// The functions of its test code that are no tests.
    pub helpers: Vec<HelperSummary>,
    /// The Rust modules of tests that it declares.
    pub modules: Vec<String>,
}

impl FileTests {
    /// Summarises each test and marker of `outline`, in one pass over the tokens.
    pub fn of(source: &TokenList, outline: &SourceOutline) -> Self {
        let modules = outline.test_modules.iter().copied().map(shorten).collect();
        let has_test_code = !outline.tests.is_empty() || outline.test_code_start.is_some();
        if !has_test_code && outline.markers.is_empty() {
            return Self {
                modules,
                ..Self::default()
            };
        }
        let owners = token_owners(source, outline);
        let mut bodies = assertions_by_owner(source, outline, &owners).into_iter();
        let mut cases: Vec<_> = (outline.tests.iter().zip(&mut bodies))
            .map(|(test, body)| TestSummary {
                name: shorten(test.name),
                is_empty: true,
                body,
                ..TestSummary::default()
            })
            .collect();
        let helpers = (owners.helpers.iter().zip(bodies)).map(|(&name, body)| HelperSummary {
            name: shorten(name),
            name_hash: hash_words([name]),
            body,
        });
        let mut skips = Vec::new();
        let mut markers = outline.markers.iter().peekable();
        for at in 0..source.len() {
            let test = owners
                .of(at)
                .and_then(|index| outline.tests.get(index).zip(cases.get_mut(index)));
            while let Some(marker) = markers.next_if(|marker| marker.at <= at) {
                let is_in_branch = test.as_ref().is_some_and(|(_, case)| case.has_branched);
                skips.push(SkipSummary {
                    marker: shorten(marker.word),
                    conditional: marker.conditional || is_in_branch,
                    test: shorten(test.as_ref().map_or("", |(test, _)| test.name)),
                    on_old_test: false,
                });
            }
            match test {
                Some((test, case)) if test.body.contains(&at) => case.push(source, at),
                Some((_, case)) => case.push_before_body(source, at),
                None => {}
            }
        }
        for &parent in &owners.tests_with_subtests {
            cases[parent].has_subtests = true;
        }
        Self {
            cases,
            skips,
            helpers: helpers.collect(),
            modules,
        }
    }

    /// The tests and markers that either side of a conflict has, with those on both sides counted
    /// once.
    pub fn union(self, other: Self) -> Self {
        let (mut ours, mut theirs) = (self.cases, other.cases);
        let same = pair_off(&mut ours, &mut theirs, |case| {
            (case.name.clone(), case.body_hash)
        });
        let mut cases: Vec<_> = same.into_iter().map(|(case, _)| case).collect();
        let edited = pair_off(&mut ours, &mut theirs, |case| case.name.clone());
        // Either side's version of a test may be kept, so neither's assertions are owed.
        cases.extend(edited.into_iter().map(|(case, _)| TestSummary {
            body: BodyAssertions::default(),
            ..case
        }));
        cases.extend(union(ours, theirs, |case| case.body_hash));
        Self {
            cases,
            skips: union(self.skips, other.skips, SkipSummary::key),
            helpers: Vec::new(),
            modules: union(self.modules, other.modules, String::clone),
        }
    }
}

impl TestSummary {
    /// Takes in a token of the body.
    fn push(&mut self, source: &TokenList, at: usize) {
        let text = source.text_at(at);
        if text == "return" && self.is_empty {
            let ends_line = source.starts_line(at + 1)
                && !matches!(source.language, Language::Rust | Language::Java);
            self.has_returned |= ends_line || source.text_at(at + 1) == ";";
        }
        self.has_branched |= matches!(text, "if" | "unless" | "except" | "catch" | "rescue");
        self.is_table |= text == "for";
        let hash = token_hash(source, at);
        self.body_hash = self.body_hash.rotate_left(5).wrapping_mul(31) ^ hash;
        let is_name = source.is(at, TokenKind::Word) && !is_test_boilerplate(source, at);
        self.is_empty &= !is_name || self.has_returned;
        if is_name || is_literal(source, at) {
            self.sample(hash);
        }
    }

    /// Takes in a token before the body, where the rows of a table may stand.
    fn push_before_body(&mut self, source: &TokenList, at: usize) {
        self.is_table |= matches!(
            source.text_at(at),
            "parametrize"
                | "each"
                | "ParameterizedTest"
                | "case"
                | "test_case"
                | "Theory"
                | "TestCase"
                | "DataRow"
        );
        if self.is_table && is_literal(source, at) {
            self.sample(token_hash(source, at));
        }
    }

    /// Adds a word's hash to the sample, if it is among the lowest.
    fn sample(&mut self, hash: u64) {
        if let Err(place @ ..SAMPLE_SIZE) = self.words.binary_search(&(hash as u32)) {
            self.words.truncate(SAMPLE_SIZE - 1);
            self.words.insert(place, hash as u32);
        }
    }

    /// The percentage of this test's words that `other` has too.
    pub(crate) fn percent_kept_in(&self, other: &Self) -> usize {
        // Compare only up to the last hash of a full sample: it dropped all words above that.
        let limit = *other.words.get(SAMPLE_SIZE - 1).unwrap_or(&u32::MAX);
        let words = &self.words[..self.words.partition_point(|&word| word <= limit)];
        let is_kept = |word: &&u32| other.words.binary_search(word).is_ok();
        let kept = words.iter().filter(is_kept).count();
        100 * kept / words.len().max(1)
    }
}

/// Hashes a token without its quotes, and a number with its sign.
fn token_hash(source: &TokenList, at: usize) -> u64 {
    let mut hasher = DefaultHasher::new();
    hasher.write(source.text_at(at).trim_matches(['"', '\'']).as_bytes());
    let is_negative = source.is(at, TokenKind::Number) && source.text_before(at, 1) == "-";
    hasher.finish() ^ u64::from(is_negative)
}

/// How many tokens of a call to a helper are hashed, and how many of an assertion's literals kept.
const MAX_SAMPLE: usize = 24;

/// Enough of one assertion to recognise it after a move or an edit.
#[derive(Debug, PartialEq, Eq)]
pub(super) struct AssertionSummary {
    /// A hash of its names, literals and operators.
    pub hash: u32,
    /// A hash of the expression that it checks.
    pub subject: u32,
    /// A hash of all but how that expression is reached: `price == 45` for `cart.price == 45`.
    pub expectation: u32,
    pub strength: Strength,
    pub reach: Reach,
    /// The hashes of its first strings and numbers.
    pub literals: Box<[u32]>,
}

/// What one test or helper asserts.
#[derive(Debug, Default, PartialEq, Eq)]
pub(super) struct BodyAssertions {
    pub assertions: Vec<AssertionSummary>,
    /// The hashes of the strings and numbers in code that runs, in order.
    pub literals: Vec<u32>,
    /// The functions that it calls for their effect alone, in order.
    pub calls: Vec<CalledName>,
    /// How often it can fail with no assertion, as by `unwrap` or `raise`.
    pub implicit_checks: usize,
    /// How many loops and tables of rows it has.
    pub loops: usize,
}

/// The name of a called function.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct CalledName {
    pub hash: u32,
    /// It is like `check_total`, and so probably asserts something.
    pub suggests_check: bool,
}

/// A function of a test file that is no test. Code outside all functions is one with no name.
#[derive(Debug)]
pub(super) struct HelperSummary {
    pub name: String,
    pub name_hash: u32,
    pub body: BodyAssertions,
}

/// Which body each token belongs to: a test's index, or a helper's after those.
struct TokenOwners<'a> {
    of_token: Vec<Option<u32>>,
    /// The names of the helpers. The first is the code outside all functions.
    helpers: Vec<&'a str>,
    tests_with_subtests: Vec<usize>,
}

impl TokenOwners<'_> {
    fn of(&self, at: usize) -> Option<usize> {
        Some(self.of_token.get(at).copied()?? as usize)
    }
}

/// What each test asserts, and then each helper, at the indexes that `owners` gives them.
fn assertions_by_owner(
    source: &TokenList,
    outline: &SourceOutline,
    owners: &TokenOwners,
) -> Vec<BodyAssertions> {
    let flow = ControlFlow::of(source);
    let test_count = outline.tests.len();
    let mut bodies = Vec::new();
    bodies.resize_with(test_count + owners.helpers.len(), BodyAssertions::default);
    let mut starts = HashSet::new();
    for assertion in read_assertions(source, &flow) {
        if let Some(index) = owners.of(assertion.tokens.start) {
            starts.insert(assertion.tokens.start);
            bodies[index].assertions.push(summarise(source, &assertion));
        }
    }
    let helper_bodies = owners.helpers.iter().zip(&bodies[test_count..]);
    let asserting: HashSet<&str> = helper_bodies
        .filter(|(_, body)| !body.assertions.is_empty())
        .map(|(name, _)| *name)
        .collect();
    for at in (0..source.len()).filter(|&at| flow.reach(at) != Reach::Never) {
        let Some(body) = owners.of(at).map(|index| &mut bodies[index]) else {
            continue;
        };
        body.add_token(source, at);
        if is_call_statement(source, at) && !starts.contains(&at) {
            body.add_call(source, at, &asserting, flow.reach(at));
        }
    }
    for body in &mut bodies {
        body.literals.sort_unstable();
        body.literals.dedup();
        body.calls.sort_unstable();
    }
    bodies
}

impl BodyAssertions {
    fn add_token(&mut self, source: &TokenList, at: usize) {
        match source.text_at(at) {
            "unwrap" | "unwrap_err" | "expect_err" | "panic" | "raise" | "throw" | "?" => {
                self.implicit_checks += 1;
            }
            "for" | "forEach" | "each" | "parametrize" | "ParameterizedTest" | "Theory" => {
                self.loops += 1
            }
            text if is_literal(source, at) => self.literals.push(hash_words([text])),
            _ => {}
        }
    }

    /// Takes in the call at `at`. It is an assertion if its function is one of those `asserting`.
    fn add_call(&mut self, source: &TokenList, at: usize, asserting: &HashSet<&str>, reach: Reach) {
        let name = source.text_at(at);
        let lower = name.trim_start_matches('_').to_ascii_lowercase();
        if asserting.contains(name) {
            let open = at + 1 + usize::from(source.text_at(at + 1) == "!");
            let tokens = at..source.after(open).min(at + MAX_SAMPLE);
            let call = Assertion {
                subject: tokens.clone(),
                tokens,
                strength: Strength::Helper,
                reach,
            };
            self.assertions.push(summarise(source, &call));
        } else if !lower.contains("print") && !lower.starts_with("log") {
            let checks = ["check", "verify", "expect", "validate", "ensure", "compare"];
            self.calls.push(CalledName {
                hash: hash_words([name]),
                suggests_check: checks.iter().any(|start| lower.starts_with(start)),
            });
        }
    }
}

/// Gives each token of test code to the innermost test around it, or else to the outermost helper.
fn token_owners<'a>(source: &TokenList<'a>, outline: &SourceOutline) -> TokenOwners<'a> {
    let mut owners = TokenOwners {
        of_token: Vec::with_capacity(source.len()),
        helpers: vec![""],
        tests_with_subtests: Vec::new(),
    };
    let mut helper_by_name = HashMap::from([("", 0)]);
    let mut tests = outline.tests.iter().enumerate().peekable();
    let mut open: Vec<(usize, usize)> = Vec::new();
    // The index of the open helper, and that of the token after it.
    let mut helper: Option<(usize, usize)> = None;
    for at in 0..source.len() {
        while open.pop_if(|(_, end)| *end <= at).is_some() {}
        while let Some((index, test)) = tests.next_if(|(_, test)| test.start <= at) {
            owners
                .tests_with_subtests
                .extend(open.last().map(|&(parent, _)| parent));
            open.push((index, test.body.end));
        }
        helper = helper.filter(|&(_, end)| at < end);
        let is_test_code = outline.test_code_start.is_some_and(|start| start <= at);
        if is_test_code && open.is_empty() && helper.is_none() {
            helper = function_end(source, at).map(|end| {
                let name = source.text_at(at);
                let index = *helper_by_name.entry(name).or_insert_with(|| {
                    owners.helpers.push(name);
                    owners.helpers.len() - 1
                });
                (index, end)
            });
        }
        let helper_index = outline.tests.len() + helper.map_or(0, |(index, _)| index);
        let test_index = open.last().map(|&(index, _)| index);
        let owner = test_index.or(is_test_code.then_some(helper_index));
        owners.of_token.push(owner.map(|index| index as u32));
    }
    owners
}

/// Whether the word at `at` is a function that is called as a statement, as in `self.check(x)`.
fn is_call_statement(source: &TokenList, at: usize) -> bool {
    let is_called = source.text_at(at + 1) == "(" || source.matches_at(at + 1, &["!", "("]);
    if !is_called || !source.is(at, TokenKind::Word) || is_test_boilerplate(source, at) {
        return false;
    }
    let mut start = at - 2 * usize::from(at >= 2 && source.text_before(at, 1) == ".");
    start -= usize::from(matches!(source.text_before(start, 1), "await" | "return"));
    let before = source.text_before(start, 1);
    matches!(before, ";" | "{") || (source.starts_line(start) && !matches!(before, "(" | "," | "="))
}

fn summarise(source: &TokenList, assertion: &Assertion) -> AssertionSummary {
    let Assertion {
        tokens, subject, ..
    } = assertion;
    let last_name = source
        .top_level(subject.clone())
        .filter(|&at| source.is(at, TokenKind::Word))
        .last();
    let is_expectation = |at: &usize| !subject.contains(at) || Some(*at) == last_name;
    let literals = tokens.clone().filter(|&at| is_literal(source, at));
    AssertionSummary {
        hash: hash_tokens(source, tokens.clone()),
        subject: hash_tokens(source, subject.clone()),
        expectation: hash_tokens(source, tokens.clone().filter(is_expectation)),
        strength: assertion.strength,
        reach: assertion.reach,
        literals: literals
            .take(MAX_SAMPLE)
            .map(|at| hash_words([source.text_at(at)]))
            .collect(),
    }
}

/// Whether the token at `at` is a string or a number.
fn is_literal(source: &TokenList, at: usize) -> bool {
    source.is(at, TokenKind::Text) || source.is(at, TokenKind::Number)
}

/// Hashes tokens without the commas and parentheses that a formatter may add.
fn hash_tokens(source: &TokenList, tokens: impl Iterator<Item = usize>) -> u32 {
    let texts = tokens.map(|at| source.text_at(at));
    hash_words(texts.filter(|text| !matches!(*text, "," | "(" | ")")))
}

/// Hashes words without their quotes.
fn hash_words<'a>(words: impl IntoIterator<Item = &'a str>) -> u32 {
    let mut hasher = DefaultHasher::new();
    for word in words {
        hasher.write(word.trim_matches(['"', '\'']).as_bytes());
        hasher.write_u8(0);
    }
    hasher.finish() as u32
}
