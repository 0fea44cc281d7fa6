//! Guesses at what a checklist item asks for. They only choose among facts.

use std::sync::LazyLock;

use regex::Regex;

use crate::file_kind::FileKind;

/// Matches up to the next comma, semicolon or full stop, but past the dot of a file's name.
const REST_OF_CLAUSE: &str = r"([^,;.]|\.\S)*";

/// A pattern that ignores case.
fn pattern(text: &str) -> Regex {
    Regex::new(&format!("(?i){text}")).expect("a valid pattern")
}

/// Whether `text` speaks of files of this `kind` at all. Any item may be about code.
pub fn speaks_of(text: &str, kind: FileKind) -> bool {
    static TESTS: LazyLock<Regex> = LazyLock::new(|| {
        pattern(
            r"(\b|_|py|unit)test|\b(cover|specs?\b|assert|verif|demonstrat|check (that|for)|make sure|prove|reproduc|bench|fixture|mock|snapshot|flak|e2e|ci\b|prueb)|테스트|テスト|测试|тест",
        )
    });
    static DOCS: LazyLock<Regex> = LazyLock::new(|| {
        pattern(
            r"\b(docs?\b|docum|docstring|godoc|javadoc|comments?$|comments? (about|on|in)\b|doku|readme|guide|the manual|runbook|instructions|spec\b|proposal|notes\b|tutorial|faq|explain|describ|mention|clarif|write.?up|translat|chapter|section|wording|adr\b|contributing)|\.(md|rst|adoc)\b|문서|설명|ドキュメント|文档|докум",
        )
    });
    static CHANGELOG: LazyLock<Regex> = LazyLock::new(|| {
        pattern(r"change ?log|release.notes?|\b(changes|news|history)\.\w|변경 (이력|내역)")
    });
    match kind {
        FileKind::Code => true,
        FileKind::Tests => TESTS.is_match(text),
        FileKind::Docs => DOCS.is_match(text),
        FileKind::Changelog => CHANGELOG.is_match(text),
    }
}

/// Whether `requirement` in so many words asks for work on files of this `kind`.
pub fn asks_for(requirement: &str, kind: FileKind) -> bool {
    static TESTS: LazyLock<Regex> = LazyLock::new(|| {
        pattern(
            r"\b(add|write|include|, with|and) (an? |some |the )?(new |unit |regression |integration )*tests?(\.|,|$| (for|that|of|it|them|this|both)\b)|, with tests\b|테스트를 (추가|작성)",
        )
    });
    static DOCS: LazyLock<Regex> = LazyLock::new(|| {
        pattern(
            r"\b(update|(describe|document|mention|list|explain|note|show|add)\b[^,.;]* (in|to)) the (readme|docs|documentation)\b|\band document (it|them|the|this)\b",
        )
    });
    static CHANGELOG: LazyLock<Regex> = LazyLock::new(|| {
        pattern(
            r"\b(update|(mention|note|record|announce|list|add)\b[^,.;]* (in|to)) the change ?log\b|\bchange ?log (entry|line|note)",
        )
    });
    match kind {
        FileKind::Code => false,
        FileKind::Tests => TESTS.is_match(requirement),
        FileKind::Docs => DOCS.is_match(requirement),
        FileKind::Changelog => CHANGELOG.is_match(requirement),
    }
}

/// Whether `requirement` is for upkeep or study, which may change only files of this `kind`.
pub fn may_lie_in(requirement: &str, kind: FileKind) -> bool {
    static ANY_KIND: LazyLock<Regex> = LazyLock::new(|| {
        pattern(
            r"^(clean|tidy|lint|reformat|prepare|release|research|investigate|review|audit|decide|plan|draft|v[0-9])\b|\b(typos?|spelling|grammar|indentation)\b",
        )
    });
    static CODE_UPKEEP: LazyLock<Regex> = LazyLock::new(|| {
        pattern(r"^(refactor|rename|move|migrate|convert|split|delete)\b|\buses? of\b")
    });
    ANY_KIND.is_match(requirement) || kind == FileKind::Tests && CODE_UPKEEP.is_match(requirement)
}

/// Whether `requirement` reads like work on a program. Items about prose are worded in too many ways
/// to be known by their own words.
pub fn reads_like_code_work(requirement: &str) -> bool {
    static CODE_WORK: LazyLock<Regex> = LazyLock::new(|| {
        let verbs = "implement|add|fix|create|build|support|allow|let|make|handle|reject|return|raise|retry|\
                     prevent|stop|enable|expose|accept|validate|speed|optimi[sz]e|cache|log|parse|migrate";
        pattern(&format!(
            r"^({verbs})\b|\b(must|should|logic|crash(es)?|panics?|fails?)\b|구현|추가|수정|지원"
        ))
    });
    CODE_WORK.is_match(requirement)
}

/// Whether `requirement` may be met by a change to the checklist.
pub fn speaks_of_planning(requirement: &str) -> bool {
    static PLANNING: LazyLock<Regex> = LazyLock::new(|| {
        pattern(
            r"\b(plan|checklist|(sub-?)?tasks|items|to-?do|backlog|research|investigat|break down)",
        )
    });
    PLANNING.is_match(requirement)
}

/// Whether `requirement` may be met by generated files, such as a lock file.
pub fn speaks_of_generated_files(requirement: &str) -> bool {
    static GENERATED: LazyLock<Regex> = LazyLock::new(|| {
        pattern(r"generat|\b(bump|up(grade|date)|dependenc|lock|pin\b|vendor|snapshot|rebuild)")
    });
    GENERATED.is_match(requirement)
}

/// The first thing that `requirement` asks for.
pub fn first_demand(requirement: &str) -> &str {
    let ends = [
        ", and ",
        ", with ",
        "; ",
        " and test",
        " and add ",
        " and document",
    ];
    let end = ends.iter().filter_map(|end| requirement.find(end)).min();
    &requirement[..end.unwrap_or(requirement.len())]
}

/// The members of each list in `requirement` that has the form "a, b and c". Where the first
/// member starts and the last ends cannot be told, so each of those is one word. A list that opens
/// a sentence is one of verbs, which code need not repeat.
pub fn lists(requirement: &str) -> Vec<Vec<&str>> {
    static LIST: LazyLock<Regex> = LazyLock::new(|| {
        pattern(r"([^\s,]+)((?:, [^\s,]+(?: [^\s,]+)?)+?),? and (?:the |an? )?([^\s,]+)")
    });
    let members = |list: regex::Captures<'_>| {
        let spans = list.iter().skip(1).flatten();
        spans
            .flat_map(|span| requirement[span.range()].split(", "))
            .map(|member| member.trim_matches(['`', '.', ':', ';', '(', ')']))
            .filter(|member| !member.is_empty())
            .take(32)
            .collect()
    };
    let opens_sentence = |list: &regex::Captures<'_>| {
        let before = &requirement[..list.get(0).map_or(0, |list| list.start())];
        before.is_empty() || before.ends_with('\n')
    };
    LIST.captures_iter(requirement)
        .filter(|list| !opens_sentence(list))
        .take(8)
        .map(members)
        .collect()
}

/// `requirement` on one line, without its label, what it only points to, and what it forbids.
pub fn demands(requirement: &str) -> String {
    static ASIDE: LazyLock<Regex> = LazyLock::new(|| {
        let label = r"^(\W*\[?(([a-z]{1,4}-?)?[0-9][0-9.]*|\[p\])\]?[*:.)]* +)*\W*?";
        let pointer = "see|per|like|such as|e\\.g\\.|as in|unlike|similar to|according to|following|depends on|spec:|(described|specified|defined) in";
        let ban = "do not|don't|never|no need to|must not|should not|without";
        pattern(&format!(
            r"{label}|\[[^\]]*\]\([^)]*\)|\((see|e\.g\.)[^)]*\)|\b({pointer})[,:]? (the )?\S+|\b({ban}) {REST_OF_CLAUSE}"
        ))
    });
    let words: Vec<_> = requirement.split_whitespace().collect();
    ASIDE.replace_all(&words.join(" "), "").trim().to_owned()
}

/// The part of `demands` that names what is to change: its first sentence, without conditions and
/// motives. What those name is often in files that rightly stay as they are.
pub fn subject(demands: &str) -> String {
    static CONTEXT: LazyLock<Regex> = LazyLock::new(|| {
        let opener = "if|when|whenever|unless|after|before|because|so that|until|while";
        pattern(&format!(
            r"(\. | - | \* |\bacceptance\b).*|\b({opener}) {REST_OF_CLAUSE},?"
        ))
    });
    CONTEXT.replace_all(demands, "").trim().to_owned()
}
