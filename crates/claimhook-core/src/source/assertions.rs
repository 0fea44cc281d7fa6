//! Recognising assertions and the words that every test has, and whether the code at each token can
//! fail its test: not under `if False`, after a `return`, or inside a `try` that swallows failures.

use std::collections::{HashMap, HashSet};
use std::ops::Range;

use super::lexer::Language::{self, Go, Java, JavaScript, Python, Rust};
use super::lexer::TokenKind;
use super::token_list::TokenList;

/// What follows `assert` in the names of the frameworks' own assertions. These are boilerplate,
/// unlike a project's `assert_parses`, which says what is tested.
const STANDARD_ASSERTIONS: &[&str] = &[
    "",
    "_eq",
    "_ne",
    "True",
    "False",
    "Equal",
    "Equals",
    "NotEqual",
    "That",
    "Null",
    "NotNull",
    "IsNone",
    "IsNotNone",
];

/// Whether an assertion starts at the token `at`. Importing one does not count.
pub(crate) fn starts_assertion(source: &TokenList, at: usize) -> bool {
    if !source.language.is_parsed() {
        return starts_common_assertion(source, at);
    }
    if !source.is(at, TokenKind::Word) {
        return false;
    }
    let (word, next) = (source.text_at(at), source.text_at(at + 1));
    let is_call = next == "("
        && !matches!(
            source.text_before(at, 1),
            "def" | "func" | "function" | "void"
        );
    let calls_method =
        next == "." && (source.text_at(at + 3) == "(" || source.text_at(at + 5) == "(");
    let is_called_on = |receivers: &[&str]| {
        is_call
            && source.text_before(at, 1) == "."
            && receivers.contains(&source.text_before(at, 2))
    };
    let calls_assert_function = is_call && word.starts_with("assert");
    match source.language {
        Rust => word.contains("assert") && next == "!",
        Python => {
            word == "assert"
                || calls_assert_function
                || (is_called_on(&["pytest"]) && matches!(word, "raises" | "warns" | "fail"))
        }
        Java => {
            word == "assert"
                || calls_assert_function
                || (is_call && matches!(word, "verify" | "fail"))
        }
        Go => {
            calls_assert_function
                || (matches!(word, "assert" | "require") && calls_method)
                || (is_called_on(&["t", "tb"])
                    && ["Error", "Fatal", "Fail"]
                        .iter()
                        .any(|start| word.starts_with(start)))
        }
        JavaScript => {
            calls_assert_function
                || (word == "expect" && is_call)
                || (word == "assert" && calls_method)
                || (word == "should" && source.text_before(at, 1) == ".")
                || (is_called_on(&["t"])
                    && !matches!(
                        word,
                        "test" | "plan" | "end" | "after" | "before" | "teardown" | "skip"
                    ))
        }
        _ => false,
    }
}

/// As [`starts_assertion`], by the names that most frameworks of other languages share.
fn starts_common_assertion(source: &TokenList, at: usize) -> bool {
    let word = source.text_at(at);
    let starts_with = |prefix: &&str| {
        let start = word.get(..prefix.len());
        start.is_some_and(|it| it.eq_ignore_ascii_case(prefix))
    };
    let has_prefix = |prefixes: &[&str]| prefixes.iter().any(starts_with);
    if source.language == Language::Shell {
        let is_check = matches!(word, "[" | "test" | "grep" | "diff" | "cmp");
        let starts_command = source.starts_line(at) || source.text_before(at, 1) == "|";
        return starts_command && (is_check || has_prefix(&["assert", "refute"]));
    }
    let is_imported = matches!(source.text_before(at, 1), "<" | "def" | "function" | "fun")
        || (source.starts_line(at + 1) && source.text_before(at, 1) == ".")
        || matches!(source.text_at(at + 1), ";" | "=");
    let is_assertion = has_prefix(&["assert", "refute", "xctassert", "expect_", "test_assert"])
        || has_prefix(&["must_", "shouldbe", "boost_check"])
        || matches!(
            word,
            "expect" | "is_expected" | "Should" | "REQUIRE" | "CHECK"
        );
    source.is(at, TokenKind::Word) && is_assertion && !is_imported
}

/// Whether the token at `at` is a word that any test might hold, and so tells nothing of what is
/// tested.
pub(crate) fn is_test_boilerplate(source: &TokenList, at: usize) -> bool {
    if !source.is(at, TokenKind::Word) {
        return false;
    }
    let word = source.text_at(at);
    let is_standard_assertion = word
        .strip_prefix("assert")
        .is_some_and(|rest| STANDARD_ASSERTIONS.contains(&rest));
    let is_constant = matches!(
        word,
        "true" | "True" | "false" | "False" | "None" | "null" | "nil" | "Ok" | "pass"
    );
    let is_keyword = matches!(
        word,
        "return" | "async" | "await" | "function" | "let" | "const" | "var" | "if" | "not"
    );
    let is_framework_name = matches!(
        word,
        "Assert" | "Assertions" | "expect" | "require" | "pytest"
    );
    let is_common_name = matches!(word, "self" | "t" | "_" | "done" | "print" | "println")
        || (!source.language.is_parsed()
            && matches!(word, "do" | "end" | "exit" | "echo" | "this" | "to" | "eq"));
    is_standard_assertion
        || is_constant
        || is_keyword
        || is_framework_name
        || is_common_name
        || is_matcher(source, at)
}

/// Whether the word at `at` is a framework's way to compare, as in `.toBe` or `require.Equal`.
fn is_matcher(source: &TokenList, at: usize) -> bool {
    const PREFIXES: &[&str] = &["toBe", "toEqual", "toStrictEqual", "isEqualTo", "isTrue"];
    if source.text_before(at, 1) != "." {
        return false;
    }
    let word = source.text_at(at);
    let is_on_framework = matches!(
        source.text_before(at, 2),
        "t" | "assert" | "require" | "pytest" | "Assert" | "Assertions"
    );
    is_on_framework
        || matches!(word, "to" | "be" | "equal")
        || PREFIXES.iter().any(|prefix| word.starts_with(prefix))
}

/// How many tokens of a condition, a statement or a handler are read. It keeps the work linear.
const MAX_LOOKAHEAD: usize = 96;

/// When a piece of code can fail its test, from always to never.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum Reach {
    Always,
    Conditional,
    Never,
}

/// The reach of every token of a file.
pub(crate) struct ControlFlow {
    reach: Vec<Reach>,
    /// For each of Go's calls such as `t.Error` directly inside an `if`, the tokens of the
    /// condition. Together they are one assertion, which has the reach of the `if`.
    failure_conditions: HashMap<usize, Range<usize>>,
}

/// A block that the reader is inside.
struct Block {
    /// The token after it or, where indentation makes blocks, the indent of its first line.
    limit: usize,
    /// The reach at its start.
    initial: Reach,
    /// The reach of its next statement.
    reach: Reach,
    /// The condition, if it is the body of an `if`.
    condition: Option<Range<usize>>,
    /// It reports a failure, so leaving the test from here hides nothing.
    has_assertion: bool,
    /// The token at which a `return` in it takes effect.
    returns_at: Option<usize>,
}

impl Block {
    fn new(limit: usize, reach: Reach, condition: Option<Range<usize>>) -> Self {
        Self {
            limit,
            initial: reach,
            reach,
            condition,
            has_assertion: false,
            returns_at: None,
        }
    }
}

impl ControlFlow {
    /// Reads `source` in one pass.
    pub fn of(source: &TokenList) -> Self {
        let mut flow = Self {
            reach: Vec::with_capacity(source.len()),
            failure_conditions: HashMap::new(),
        };
        match source.language {
            Rust | JavaScript | Go | Java | Language::CLike => flow.read_braced(source),
            _ => flow.read_indented(source),
        }
        flow
    }

    pub fn reach(&self, at: usize) -> Reach {
        self.reach.get(at).copied().unwrap_or(Reach::Always)
    }

    /// The condition under which the call at `at` fails a Go test.
    pub(super) fn failure_condition(&self, at: usize) -> Option<Range<usize>> {
        self.failure_conditions.get(&at).cloned()
    }

    fn read_braced(&mut self, source: &TokenList) {
        let mut file = Block::new(usize::MAX, Reach::Always, None);
        let mut open: Vec<Block> = Vec::new();
        // The blocks whose keyword has been read, by their first token.
        let mut upcoming: HashMap<usize, Block> = HashMap::new();
        for at in 0..source.len() {
            while let Some(ended) = open.pop_if(|block| block.limit <= at) {
                leave(&ended, open.last_mut().unwrap_or(&mut file));
            }
            let word = source.text_at(at);
            let block = open.last_mut().unwrap_or(&mut file);
            if matches!(word, "case" | "default") && source.starts_line(at) {
                (block.reach, block.returns_at) = (block.initial, None);
            } else if block.returns_at.is_some_and(|end| end <= at) {
                block.reach = Reach::Never;
            }
            let outer = block.reach;
            let announced = (!upcoming.is_empty()).then(|| upcoming.remove(&at));
            let plain = || (word == "{").then(|| Block::new(source.after(at), outer, None));
            open.extend(announced.flatten().or_else(plain));

            let parent = open.iter().nth_back(1).map_or(file.reach, |it| it.reach);
            let block = open.last_mut().unwrap_or(&mut file);
            let mut reach = block.reach;
            if starts_assertion(source, at) {
                let is_first = !std::mem::replace(&mut block.has_assertion, true);
                if let Some(condition) = &block.condition
                    && source.language == Language::Go
                    && matches!(source.text_before(at, 2), "t" | "tb")
                    && reach != Reach::Never
                {
                    // Further reports of the same failure are no assertions of their own.
                    reach = if is_first { parent } else { Reach::Never };
                    self.failure_conditions.insert(at, condition.clone());
                }
            } else if matches!(word, "return" | "continue") && starts_statement(source, at) {
                if block.condition.is_none() || is_bare_return(source, at) {
                    block.returns_at.get_or_insert(statement_end(source, at));
                }
            } else {
                upcoming.extend(braced_block(source, at, reach));
            }
            self.reach.push(reach);
        }
    }

    fn read_indented(&mut self, source: &TokenList) {
        let lines: Vec<usize> = (0..source.len())
            .filter(|&at| source.starts_line(at))
            .collect();
        let swallowing = swallowing_try_lines(source, &lines);
        let mut file = Block::new(0, Reach::Always, None);
        let mut open: Vec<Block> = Vec::new();
        for (index, &start) in lines.iter().enumerate() {
            let line = start..lines.get(index + 1).copied().unwrap_or(source.len());
            let indent = source.indent(start);
            while let Some(ended) = open.pop_if(|block| block.limit >= indent) {
                leave(&ended, open.last_mut().unwrap_or(&mut file));
            }
            let parent = open.last_mut().unwrap_or(&mut file);
            let mut block = Block::new(indent, parent.reach, None);
            let has = |word: &str| source.has_any(&line, &[word]);
            let (first, last) = (source.text_at(start), source.text_before(line.end, 1));
            let is_shell_exit = source.matches_at(start, &["exit", "0"]);
            match first {
                "if" | "elif" | "elsif" | "unless" | "while" => {
                    block = branch(source, indent, parent.reach, start + 1..line.end);
                    block.returns_at = matches!(last, "return" | "continue").then_some(line.end);
                }
                "else" | "except" | "rescue" => block.reach = block.reach.max(Reach::Conditional),
                "with" if has("suppress") && line.clone().any(|at| is_broad_error(source, at)) => {
                    block.reach = Reach::Never;
                }
                _ if swallowing.contains(&start) => block.reach = Reach::Never,
                "return" if has("if") || has("unless") => {
                    parent.reach = parent.reach.max(Reach::Conditional);
                }
                _ if is_shell_exit || matches!(first, "return" | "continue") => {
                    (parent.reach, parent.returns_at) = (Reach::Never, Some(start));
                }
                _ => {}
            }
            parent.has_assertion |= line.clone().any(|at| starts_assertion(source, at));
            self.reach.resize(line.end, block.reach);
            open.push(block);
        }
    }
}

/// Ends a block. If it was a branch that leaves the test quietly, the rest may not run.
fn leave(ended: &Block, parent: &mut Block) {
    let leaves_quietly = ended.returns_at.is_some() && !ended.has_assertion;
    if leaves_quietly && ended.condition.is_some() && ended.initial != Reach::Never {
        parent.reach = parent.reach.max(Reach::Conditional);
    }
}

/// The body of an `if` or a `while` with this condition, in code whose reach is `outer`.
fn branch(source: &TokenList, limit: usize, outer: Reach, condition: Range<usize>) -> Block {
    let sample = || condition.clone().take(MAX_LOOKAHEAD);
    let is_false = |at: usize| {
        let before = source.text_before(at, 1);
        let is_operand = at == condition.start || matches!(before, "&" | "and");
        let ends = matches!(source.text_at(at + 1), ":" | ";" | "&" | "and" | "then");
        matches!(source.text_at(at), "false" | "False" | "0")
            && is_operand
            && (ends || at + 1 == condition.end)
    };
    let has_alternative = sample().any(|at| matches!(source.text_at(at), "|" | "or"));
    let reach = if sample().any(is_false) && !has_alternative {
        Reach::Never
    } else {
        Reach::Conditional
    };
    Block::new(limit, outer.max(reach), Some(condition))
}

/// The block that the keyword at `at` announces, with the index of its first token.
fn braced_block(source: &TokenList, at: usize, outer: Reach) -> Option<(usize, Block)> {
    let brace = || source.next_brace(at + 1, MAX_LOOKAHEAD);
    let has_parentheses =
        !matches!(source.language, Language::Go | Language::Rust) && source.text_at(at + 1) == "(";
    let (start, reach) = match source.text_at(at) {
        "if" | "while" => {
            let (condition, start) = if has_parentheses {
                (source.inside(at + 1), source.after(at + 1))
            } else {
                brace().map(|open| (at + 1..open, open))?
            };
            let end = match source.text_at(start) {
                "{" => source.after(start),
                _ => statement_end(source, start),
            };
            return Some((start, branch(source, end, outer, condition)));
        }
        "else" if source.text_at(at + 1) == "{" => (at + 1, Reach::Conditional),
        "catch" if source.text_before(at, 1) == "}" => (brace()?, Reach::Conditional),
        "try" => brace()
            .filter(|&open| catch_swallows(source, source.after(open)))
            .map(|open| (open, Reach::Never))?,
        _ => return None,
    };
    Some((
        start,
        Block::new(source.after(start), outer.max(reach), None),
    ))
}

/// Whether a `catch` at `at` takes a failed assertion and lets the test go on.
fn catch_swallows(source: &TokenList, at: usize) -> bool {
    if source.text_at(at) != "catch" {
        return false;
    }
    let has_parameter = source.text_at(at + 1) == "(";
    let catches_all = !has_parameter
        || source.language == Language::JavaScript
        || source.inside(at + 1).len() == 1
        || (source.inside(at + 1).take(MAX_LOOKAHEAD)).any(|at| is_broad_error(source, at));
    let body = if has_parameter {
        source.after(at + 1)
    } else {
        at + 1
    };
    catches_all && !reports_failure(source, source.inside(body))
}

/// The first tokens of the `try` lines that have a handler which swallows a failed assertion.
fn swallowing_try_lines(source: &TokenList, lines: &[usize]) -> HashSet<usize> {
    let mut swallowing = HashSet::new();
    let mut open: Vec<(usize, usize)> = Vec::new();
    for (index, &line) in lines.iter().enumerate() {
        let indent = source.indent(line);
        let is_handler = matches!(source.text_at(line), "except" | "rescue");
        let has_ended = |outer: usize| outer > indent || (outer == indent && !is_handler);
        while open.pop_if(|(outer, _)| has_ended(*outer)).is_some() {}
        if matches!(source.text_at(line), "try" | "begin") {
            open.push((indent, line));
        } else if is_handler && let Some(&(_, start)) = open.last() {
            let mut following = lines[index + 1..].iter().copied().take(MAX_LOOKAHEAD);
            let header_end = lines.get(index + 1).copied().unwrap_or(source.len());
            let end = following.find(|&next| source.indent(next) <= indent);
            let catches_all = source.text_at(line + 1) == ":"
                || header_end == line + 1
                || (line..header_end).any(|at| is_broad_error(source, at));
            if catches_all && !reports_failure(source, line..end.unwrap_or(source.len())) {
                swallowing.insert(start);
            }
        }
    }
    swallowing
}

/// Whether the token at `at` names a type of error that a failed assertion has.
fn is_broad_error(source: &TokenList, at: usize) -> bool {
    let word = source.text_at(at);
    word.contains("Assert") || matches!(word, "Exception" | "BaseException" | "Throwable" | "Error")
}

/// Whether a handler hands the failure on, or checks it.
fn reports_failure(source: &TokenList, handler: Range<usize>) -> bool {
    handler.take(MAX_LOOKAHEAD).any(|at| {
        let is_called_with_error = source.text_at(at + 1) == "(" && source.text_at(at + 2) != ")";
        match source.text_at(at) {
            "raise" | "throw" | "fail" | "reject" | "exit" | "exitCode" => true,
            "done" => is_called_with_error,
            _ => starts_assertion(source, at),
        }
    })
}

fn starts_statement(source: &TokenList, at: usize) -> bool {
    let before = source.text_before(at, 1);
    matches!(before, ";" | "{" | "}" | ")") || (source.starts_line(at) && before != ">")
}

/// Whether the `return` at `at` gives nothing back but success.
fn is_bare_return(source: &TokenList, at: usize) -> bool {
    matches!(source.text_at(at + 1), ";" | "}")
        || source.starts_line(at + 1)
        || source.matches_at(at + 1, &["Ok", "(", "(", ")"])
        || source.matches_at(at + 1, &["done", "(", ")"])
}

/// The index after the statement that starts at `start`.
fn statement_end(source: &TokenList, start: usize) -> usize {
    let mut end = start + 1;
    for at in source.same_level(start).take(MAX_LOOKAHEAD) {
        let starts_next = at > start
            && source.starts_line(at)
            && source.is(at, TokenKind::Word)
            && !source.is(at - 1, TokenKind::Punctuation);
        if starts_next || source.text_at(at) == ";" {
            break;
        }
        end = source.after(at);
    }
    end
}
