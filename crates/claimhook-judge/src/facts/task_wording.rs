//! Guesses at what a checklist item asks for. They only choose among facts.

use std::sync::LazyLock;

use regex::Regex;

use crate::file_kind::FileKind;

/// A pattern that ignores case.
fn pattern(text: &str) -> Regex {
    Regex::new(&format!("(?i){text}")).expect("a valid pattern")
}

/// Whether `text` speaks of files of this `kind` at all. Any item may be about code.
pub fn speaks_of(text: &str, kind: FileKind) -> bool {
    static TESTS: LazyLock<Regex> = LazyLock::new(|| {
        pattern(
            r"test|\b(cover|specs?\b|assert|verif|demonstrat|check (that|for)|make sure|prove|reproduc|bench|fixture|mock|snapshot|flak|e2e|ci\b|prueb)|테스트|テスト|测试|тест",
        )
    });
    static DOCS: LazyLock<Regex> = LazyLock::new(|| {
        pattern(
            r"\b(do[ck]|readme|guide|manual|tutorial|faq|explain|describ|mention|clarif|write.?up|translat|chapter|section|wording|adr\b|contributing)|\.(md|rst|adoc)\b|문서|설명|ドキュメント|文档|докум",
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
            r"\b(update|(describe|document|mention|list|explain|note|show|add)\b[^,.;]* (in|to)) the (readme|docs|documentation|guide|manual)\b|\band document\b",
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

/// Whether `requirement` opens with upkeep, which may lie in files of any kind.
pub fn is_upkeep(requirement: &str) -> bool {
    static UPKEEP: LazyLock<Regex> = LazyLock::new(|| {
        pattern(
            r"^\W*(\w+\d[.:]? )?(clean|tidy|lint|(re)?format|refactor|rename|move|migrate|convert|split|delete|update|prepare|release|research|investigate|review|audit|decide|plan|draft)\b|\b(uses? of|typos?|spelling|grammar|indentation)\b|^v[0-9]",
        )
    });
    UPKEEP.is_match(requirement)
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
/// member starts and the last ends cannot be told, so each of those is one word.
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
    LIST.captures_iter(requirement)
        .take(8)
        .map(members)
        .collect()
}

/// `requirement` without what it only points to, such as "see `docs/plan.md`" or "like `Retry`".
pub fn without_references(requirement: &str) -> String {
    static REFERENCE: LazyLock<Regex> = LazyLock::new(|| {
        pattern(
            r"\b(see|per|like|such as|e\.g\.|as in|unlike|according to|following|(described|specified|defined) in|depends on)[,:]? (the )?\S+",
        )
    });
    REFERENCE.replace_all(requirement, "").into_owned()
}
