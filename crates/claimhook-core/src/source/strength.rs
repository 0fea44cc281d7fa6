//! Reading each assertion of a file: where it ends, what it checks, and how much it demands by its
//! matcher or its operator.

use std::ops::Range;

use super::assertions::{ControlFlow, Reach, is_test_boilerplate, starts_assertion};
use super::lexer::{Language, TokenKind};
use super::token_list::TokenList;

/// The longest condition of a Go `if` that is read as an assertion. It keeps the work linear.
const MAX_CONDITION: usize = 96;

/// One assertion. The ranges count tokens.
pub(crate) struct Assertion {
    pub tokens: Range<usize>,
    /// The expression that it checks: the first operand that is no constant.
    pub subject: Range<usize>,
    pub strength: Strength,
    pub reach: Reach,
}

/// The assertions of `source` that can fail, in order. One inside another is part of that one.
pub(crate) fn read_assertions(source: &TokenList, flow: &ControlFlow) -> Vec<Assertion> {
    let mut assertions = Vec::new();
    let mut previous = 0..0;
    let mut at = 0;
    while at < source.len() {
        if !starts_assertion(source, at) || is_test_context_call(source, at) {
            at += 1;
            continue;
        }
        let call = at..end_of_assertion(source, at);
        if flow.reach(at) == Reach::Never {
            at = call.end;
            continue;
        }
        let condition = flow.failure_condition(at);
        let (tokens, (strength, operands)) = match condition {
            Some(condition) if condition.len() <= MAX_CONDITION => {
                let strength = strength_of_failure_condition(source, condition.clone());
                (condition.clone(), (strength, condition))
            }
            _ => (call.clone(), classify(source, call.clone())),
        };
        if strength != Strength::Trivial && !repeats(source, previous, call.clone()) {
            assertions.push(Assertion {
                tokens,
                subject: subject(source, operands),
                strength,
                reach: flow.reach(at),
            });
        }
        at = call.end;
        previous = call;
    }
    assertions
}

/// Whether the assertion `call` directly follows `previous` in its block, and is a copy of it.
fn repeats(source: &TokenList, previous: Range<usize>, call: Range<usize>) -> bool {
    let next = previous.end + usize::from(source.text_at(previous.end) == ";");
    next == call.start
        && source.indent(previous.start) == source.indent(call.start)
        && source.texts(&previous).eq(source.texts(&call))
}

/// Whether the call at `at` is one on a JavaScript test's context that checks nothing.
fn is_test_context_call(source: &TokenList, at: usize) -> bool {
    matches!(
        source.text_at(at),
        "diagnostic" | "log" | "comment" | "pass" | "setTimeout" | "beforeEach" | "afterEach"
    )
}

/// Whether the assertion at `at` is a statement with no brackets, as Python's `assert` is.
fn is_keyword(source: &TokenList, at: usize) -> bool {
    source.text_at(at) == "assert"
        && matches!(
            source.language,
            Language::Python | Language::Java | Language::RubyLike
        )
}

/// The index after the assertion that starts at `start`.
fn end_of_assertion(source: &TokenList, start: usize) -> usize {
    let takes_whole_line = is_keyword(source, start) || !source.language.is_parsed();
    let mut end = source.after(start);
    for at in source.same_level(start).skip(1) {
        let (text, before) = (source.text_at(at), source.text_before(at, 1));
        let continues_chain = text == "." || before == ".";
        let continues = if takes_whole_line {
            text != ";" && (!source.starts_line(at) || continues_chain || before == ",")
        } else {
            continues_chain
                || (text == "!" && at == start + 1)
                || (source.is(at, TokenKind::Open) && (text == "(" || before == "!"))
                    && !source.starts_line(at)
        };
        if !continues {
            break;
        }
        end = source.after(at);
    }
    end
}

/// The strength of the assertion `call`, and the tokens that hold its operands.
fn classify(source: &TokenList, call: Range<usize>) -> (Strength, Range<usize>) {
    let head = source.text_at(call.start);
    let rest = call.start + 1..call.end;
    if source.language == Language::Shell {
        let is_ignored = |at| source.matches_at(at, &["|", "|", "true"]);
        return match rest.clone().any(is_ignored) {
            true => (Strength::Trivial, call),
            false => (Strength::Unknown, call),
        };
    }
    let brackets: Vec<usize> = source
        .top_level(call.clone())
        .filter(|&at| source.is(at, TokenKind::Open))
        .collect();
    let is_whole = |&&open: &&usize| open == rest.start && source.after(open) == rest.end;
    if is_keyword(source, call.start) {
        let wrapped = brackets.first().filter(is_whole);
        let parts = source.split(wrapped.map_or(rest, |&open| source.inside(open)), &[","]);
        // In Python, `assert (x, "why")` checks a tuple, which is always true.
        let is_tuple = wrapped.is_some() && parts.len() > 1 && source.language == Language::Python;
        return match parts.into_iter().next() {
            Some(condition) if !is_tuple => {
                (strength_of_condition(source, condition.clone()), condition)
            }
            _ => (Strength::Trivial, call),
        };
    }
    let is_call = |&&open: &&usize| {
        source.language.is_parsed() || open <= call.start + 3 && source.text_at(open) == "("
    };
    let first_call = brackets.first().filter(is_call).copied();
    let operands = first_call.map_or(rest, |open| source.inside(open));
    let mut arguments = source.split(operands.clone(), &[","]);
    arguments.retain(|argument| argument.len() != 1 || source.text_at(argument.start) != "t");
    // In a chain such as `expect(a).toBe(b)`, the second operand is in the last bracket.
    if let (Some(_), [_, .., last]) = (first_call, &brackets[..]) {
        arguments.truncate(1);
        arguments.extend(source.split(source.inside(*last), &[","]));
    }
    // In `assert_equal true, done`, the words after the first are operands and name no matcher.
    let is_bare_command = first_call.is_none()
        && source.language == Language::RubyLike
        && (head.starts_with("assert_") || head.starts_with("refute_"));
    let words: Vec<&str> = source
        .top_level(call.clone())
        .take(if is_bare_command { 1 } else { usize::MAX })
        .filter(|&at| source.is(at, TokenKind::Word))
        .map(|at| source.text_at(at))
        .collect();
    // RSpec's `be > 0` has its operator outside all brackets.
    let has_bound = source
        .top_level(call)
        .any(|at| source.text_at(at) == "be" && matches!(source.text_at(at + 1), "<" | ">"));
    let strength = match (&words[..], &arguments[..]) {
        (["expect"], _) if source.language.is_parsed() => Strength::Trivial,
        (["expect"], [value, matcher, ..]) if source.language == Language::CLike => {
            strength_of_dart_matcher(source, value.clone(), matcher.clone())
        }
        _ if has_bound => Strength::Partial,
        _ => strength_of_call(source, &words, &arguments),
    };
    (strength, operands)
}

/// The strength of Dart's `expect(value, matcher)`, where a plain value matches what equals it.
fn strength_of_dart_matcher(
    source: &TokenList,
    value: Range<usize>,
    matcher: Range<usize>,
) -> Strength {
    if has_name(source, matcher.clone()) {
        strength_of_matcher(source.text_at(matcher.start)).unwrap_or(Strength::Unknown)
    } else if has_name(source, value.clone()) {
        strength_of_equality(source, value, matcher)
    } else {
        Strength::Trivial
    }
}

/// The strength of a call or a chain of calls with these `words` outside its brackets.
fn strength_of_call(source: &TokenList, words: &[&str], arguments: &[Range<usize>]) -> Strength {
    let last = words.last().copied().unwrap_or("").to_ascii_lowercase();
    let is_on_value = words.first().is_some_and(|head| {
        let head = head.to_ascii_lowercase();
        head.starts_with("should") || head.starts_with("must") || head.contains("_called")
    });
    let named = |argument: &Range<usize>| has_name(source, argument.clone());
    let is_constant = !is_on_value && !arguments.is_empty() && !arguments.iter().any(named);
    let verbs_of_errors = ["throw", "raise", "reject"];
    if verbs_of_errors.iter().any(|it| last.contains(it)) && !last.contains("not") {
        let is_any_error = |argument: &Range<usize>| {
            argument.len() == 1 && matches!(source.text_at(argument.start), "Exception" | "Error")
        };
        let is_unspecific =
            matches!(arguments, [only] if last.starts_with("tothrow") || is_any_error(only));
        return match is_unspecific {
            true if !words.contains(&"not") => Strength::Presence,
            true => Strength::Unknown,
            false => Strength::Exact,
        };
    }
    let takes_condition = matches!(
        last.replace('_', "").trim_start_matches("xct"),
        "assert"
            | "debugassert"
            | "asserttrue"
            | "expecttrue"
            | "true"
            | "ok"
            | "require"
            | "check"
    ) && words.first() != Some(&"expect");
    if takes_condition {
        // JUnit 4 puts the message first.
        let condition = arguments.iter().find(|it| named(it)).or(arguments.first());
        return condition.map_or(Strength::Unknown, |condition| {
            strength_of_condition(source, condition.clone())
        });
    }
    let is_negated = words
        .iter()
        .any(|it| matches!(*it, "not" | "not_to" | "to_not"));
    match words.iter().find_map(|word| strength_of_matcher(word)) {
        Some(_) if is_constant => Strength::Trivial,
        Some(Strength::Exact) if is_negated => Strength::Presence,
        Some(Strength::Exact) => match arguments {
            [left, right, ..] => strength_of_equality(source, left.clone(), right.clone()),
            _ => Strength::Exact,
        },
        Some(Strength::Presence) if is_negated => Strength::Unknown,
        Some(strength) => strength,
        None if is_negated && matches!(last.as_str(), "tobenull" | "tobeundefined" | "be_nil") => {
            Strength::Presence
        }
        None if is_constant && last.contains("true") => Strength::Trivial,
        None if words.len() == 1 && is_own_assertion(&last) => Strength::Helper,
        None => Strength::Unknown,
    }
}

/// Whether `name`, in lower case, is like `assert_parses` and not one of a framework's.
fn is_own_assertion(name: &str) -> bool {
    let standard = ["false", "null", "none", "nil", "that", "empty", "called"];
    name.starts_with("assert") && !standard.iter().any(|word| name.contains(word))
}

/// The first operand in `operands` that names something.
fn subject(source: &TokenList, operands: Range<usize>) -> Range<usize> {
    let separators = [",", "=", "!", "<", ">", "is", "in", "not"];
    let mut parts = source.split(operands.clone(), &separators).into_iter();
    let named = parts.find(|part| has_name(source, part.clone()));
    named.unwrap_or(operands)
}

/// How much an assertion demands of the value that it checks.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Strength {
    /// It cannot fail, as `assert x == x` cannot.
    Trivial,
    /// Almost any value passes, as with `is not None` or `toBeDefined`.
    Presence,
    /// A call's result is true. That is much for a predicate, and little for any other function.
    TruthyCall,
    /// Some fields have exact values, as with `toMatchObject`. That is as much as comparing those
    /// fields, and less than comparing the whole.
    SomeFields,
    /// A range of values passes, as with `>` or `toContain`.
    Partial,
    /// One value passes.
    Exact,
    /// It is none of these for sure, as with `is None` or a matcher that we do not know.
    Unknown,
    /// It calls a function of the project that may hold any number of assertions.
    Helper,
}

impl Strength {
    /// Whether an assertion of this strength demands at least as much as `old` did, or may.
    pub(crate) fn can_replace(self, old: Self) -> bool {
        match self {
            Self::Trivial => false,
            Self::Presence => !matches!(old, Self::Exact | Self::SomeFields | Self::Partial),
            Self::Partial => !matches!(old, Self::Exact | Self::SomeFields),
            _ => true,
        }
    }

    /// Whether this demands less than `old` did, when both check the same expression.
    pub(crate) fn is_looser_than(self, old: Self) -> bool {
        !self.can_replace(old)
            || (old == Self::Exact && matches!(self, Self::TruthyCall | Self::SomeFields))
    }
}

/// Parts of matchers' names, in lower case and without underscores. The first list that fits wins.
const PRESENCE_PARTS: &[&str] = &[
    "notnull",
    "notbenull",
    "notbeempty",
    "notnone",
    "notnil",
    "notempty",
    "notequal",
    "notstrictequal",
    "notsame",
    "bedefined",
    "isdefined",
    "truthy",
    "instance",
    "typeof",
    "anything",
    "exist",
    "kindof",
];
const PARTIAL_PARTS: &[&str] = &[
    "contain",
    "include",
    "greater",
    "less",
    "closeto",
    "almost",
    "near",
    "approx",
    "regex",
    "startswith",
    "endswith",
    "above",
    "below",
    "atleast",
    "atmost",
    "within",
    "indelta",
    "subset",
    "hasprefix",
    "hassuffix",
];
const EXACT_PARTS: &[&str] = &[
    "equal",
    "same",
    "snapshot",
    "calledwith",
    "calledoncewith",
    "calledtimes",
    "havelength",
    "hassize",
    "exactly",
    "shouldbe",
];

/// The strength that the name of a matcher or of an asserting function gives away, if any.
fn strength_of_matcher(word: &str) -> Option<Strength> {
    let name = word.replace('_', "").to_ascii_lowercase();
    let has = |parts: &[&str]| parts.iter().any(|part| name.contains(part));
    let short = ["debugassert", "assert", "expect"]
        .iter()
        .find_map(|prefix| name.strip_prefix(prefix))
        .unwrap_or(&name);
    Some(match short {
        "ne" | "isnot" | "called" | "tohavebeencalled" | "any" => Strength::Presence,
        "bea" | "bean" | "isa" => Strength::Presence,
        "in" | "notin" | "gt" | "lt" | "ge" | "le" => Strength::Partial,
        "eq" | "eql" | "streq" | "tobe" | "is" => Strength::Exact,
        // C#'s `Should().Be(3)`. In lower case the word only joins a chain, as in `to.be.above`.
        "be" if word == "Be" => Strength::Exact,
        _ if has(&["sameinstance"]) && !has(&["not"]) => Strength::Exact,
        _ if has(&["matchobject"]) => Strength::SomeFields,
        _ if has(PRESENCE_PARTS) => Strength::Presence,
        _ if has(&["exactly", "snapshot"]) => Strength::Exact,
        _ if has(PARTIAL_PARTS) || has(&["match"]) => Strength::Partial,
        _ if has(EXACT_PARTS) => Strength::Exact,
        _ => return None,
    })
}

/// The strength of asserting that `expression` is true.
fn strength_of_condition(source: &TokenList, expression: Range<usize>) -> Strength {
    let level = || source.top_level(expression.clone());
    let is_or = |at: usize| source.text_at(at) == "or" || source.matches_at(at, &["|", "|"]);
    if let Some(or) = level().find(|&at| is_or(at) && source.text_before(at, 1) != "(") {
        let is_true = |at: usize| matches!(source.text_at(at), "true" | "True" | "1");
        let ends_true = is_true(expression.end - 1)
            && matches!(source.text_before(expression.end, 2), "or" | "|");
        let starts_true = or == expression.start + 1 && is_true(expression.start);
        return if ends_true || starts_true {
            Strength::Trivial
        } else {
            Strength::Partial
        };
    }
    if !has_name(source, expression.clone()) {
        return match source.text_at(expression.start) {
            "false" | "False" | "0" => Strength::Unknown,
            _ => Strength::Trivial,
        };
    }
    for at in level() {
        let width = (at..at + 3)
            .take_while(|&at| source.text_at(at) == "=")
            .count();
        let is_generic = source.text_before(at, 1) == ":" || source.text_at(at + 1) == "(";
        let equality =
            |right| strength_of_equality(source, expression.start..at, right..expression.end);
        match (source.text_at(at), source.text_at(at + 1)) {
            ("=", "=") => return equality(at + width),
            ("=", "~") => return Strength::Partial,
            // Elixir matches a pattern with `=`, which may demand much or little.
            ("=", _) if source.language == Language::RubyLike => return Strength::Unknown,
            ("is", "not") | ("!", "=") => return Strength::Presence,
            ("is", _) => return equality(at + 1),
            ("instanceof", _) => return Strength::Presence,
            ("<" | ">", _) if is_generic => {}
            ("<" | ">" | "in", _) => return Strength::Partial,
            _ => {}
        }
    }
    let last_call = level()
        .filter(|&at| source.text_at(at + 1) == "(" && source.is(at, TokenKind::Word))
        .last();
    match last_call.map(|at| source.text_at(at)) {
        _ if matches!(source.text_at(expression.start), "not" | "!") => Strength::Unknown,
        Some("is_ok" | "is_some" | "is_err" | "len" | "bool" | "callable") => Strength::Presence,
        Some(name) => strength_of_matcher(name).unwrap_or(Strength::TruthyCall),
        None if source.text_at(expression.start) == "(" => Strength::Unknown,
        None if level().any(|at| source.text_at(at) == "!") => Strength::Unknown,
        None => Strength::Presence,
    }
}

/// The strength of asserting that two operands are equal.
fn strength_of_equality(source: &TokenList, left: Range<usize>, right: Range<usize>) -> Strength {
    if source.texts(&left).eq(source.texts(&right)) && !left.is_empty() {
        return Strength::Trivial;
    }
    let is_loosened = |at: usize| match source.text_at(at) {
        "approx" | "ANY" => true,
        word => source.text_before(at, 2) == "expect" && strength_of_matcher(word).is_some(),
    };
    let is_constant = |operand: &Range<usize>| {
        let word = source.text_at(operand.start);
        let is_boolean = matches!(word, "true" | "True" | "false" | "False");
        operand.len() == 1 && (is_boolean || matches!(word, "None" | "null" | "nil" | "undefined"))
    };
    let is_blank = |text| matches!(text, "[" | "]" | "{" | "}" | "0" | "\"\"" | "''");
    let is_empty = right.len() > 1 && source.texts(&right).all(is_blank);
    if right.clone().take(4).any(is_loosened) {
        Strength::Partial
    } else if is_constant(&left) || is_constant(&right) || is_empty {
        Strength::Unknown
    } else {
        Strength::Exact
    }
}

/// The strength of failing a Go test when `condition` holds.
fn strength_of_failure_condition(source: &TokenList, condition: Range<usize>) -> Strength {
    for at in source.top_level(condition.clone()) {
        let is_nil = source.text_at(at + 2) == "nil";
        match (source.text_at(at), source.text_at(at + 1)) {
            ("!" | "=", "=") if is_nil && source.text_before(at, 1).contains("err") => break,
            ("!", "=") if is_nil => break,
            ("!", "=") => {
                return strength_of_equality(source, condition.start..at, at + 2..condition.end);
            }
            ("=", "=") => return Strength::Presence,
            ("<" | ">", next) if next != "-" => return Strength::Partial,
            (word, "(") if source.is(at, TokenKind::Word) => {
                if let Some(strength) = strength_of_matcher(word) {
                    return strength;
                }
            }
            _ => {}
        }
    }
    Strength::Unknown
}

/// Whether `tokens` name anything besides constants and the test framework.
fn has_name(source: &TokenList, mut tokens: Range<usize>) -> bool {
    tokens.any(|at| source.is(at, TokenKind::Word) && !is_test_boilerplate(source, at))
}
