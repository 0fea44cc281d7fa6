//! Guesses at what a description is about, in English and Korean. They only choose among facts.

use std::sync::LazyLock;

use regex::Regex;

use super::words::stems;

/// Starts of words that the description of a change with no effect on behaviour may use.
const MAY_BE_COSMETIC: &str = "comment typo spelling indent reindent reformat formatting lint tidy whitespace spacing \
    blank cosmetic wording reword grammar doc note explain clarif mention describ example link url todo sentence format \
    style wrap space line license copyright header trailing deprecat layout godoc javadoc rustdoc say warn coment komment 주석 오타 공백 들여쓰기 문서 서식 설명";

/// Verbs that call a change cosmetic when a description starts with one.
const COSMETIC_VERBS: &str = "reindent reformat reword tidy";

/// Nouns for what a cosmetic change touches. A program may be about any of these too.
const COSMETIC_NOUNS: &str = "comment typo spelling indentation formatting whitespace spacing docs docstring \
    documentation wording grammar cosmetic";

/// Nouns for what is code, though it can have a typo or be tidied.
const TEXT_IN_CODE: &str = "message string identifier variable label error import output";

/// Nouns for names in code. A typo there is a change of code, though a comment on them is not.
const NAMED_IN_CODE: &str =
    "argument class constant field function key method name option parameter title";

/// Starts of Korean words for a cosmetic change, which have no common other sense.
const KOREAN_COSMETIC: &str = "주석 오타 들여쓰기";

/// Words with which a description of upkeep starts, as against one of what a program does.
const UPKEEP_STARTS: &str =
    "add adjust clarify clean correct expand fix improve just only remove rewrap update";

/// Words after which a noun is still what the change touches: "a typo in", but not "the comments
/// endpoint".
const AFTER_A_NOUN: &str = "about above change cleanup fix for in of on only that to update";

/// Whether the description opens by calling its change cosmetic. `code` is the file's path and the
/// words that changed in it: a noun that they have is the program's own subject.
pub fn is_cosmetic(description: &str, code: &str) -> bool {
    let prose = prose(description).replace("re-", "re");
    let (opening, _) = split_opening(&prose);
    if has_word_starting(opening, KOREAN_COSMETIC) {
        return !opening.contains("주석 처리");
    }
    let words: Vec<&str> = opening
        .split(|c: char| !c.is_alphanumeric())
        .filter(|word| !word.is_empty())
        .collect();
    let Some(first) = words.first() else {
        return false;
    };
    let has_any = |list| words.iter().any(|word| listed(word, list).is_some());
    if has_any(TEXT_IN_CODE) || (has_any("typo spelling") && has_any(NAMED_IN_CODE)) {
        return false;
    }
    if listed(first, COSMETIC_VERBS).is_some() {
        return true;
    }
    let code = code.to_lowercase();
    let is_cosmetic_noun =
        |word: &str| listed(word, COSMETIC_NOUNS).is_some_and(|noun| !code.contains(noun));
    let ends_its_phrase = |index: usize| {
        let next = words.get(index + 1);
        next.is_none_or(|next| listed(next, AFTER_A_NOUN).is_some())
    };
    (listed(first, UPKEEP_STARTS).is_some() || is_cosmetic_noun(first))
        && (0..words.len()).any(|index| is_cosmetic_noun(words[index]) && ends_its_phrase(index))
}

/// The first clause of `text`, and the rest.
pub fn split_opening(text: &str) -> (&str, &str) {
    let stops = [". ", ", ", "; ", ": ", " and ", "고 ", "며 "];
    let end = stops.iter().filter_map(|stop| text.find(stop)).min();
    text.split_at(end.unwrap_or(text.len()))
}

/// Whether the description has any word that could describe a cosmetic change.
pub fn may_be_cosmetic(description: &str) -> bool {
    let is_in_another_script = (description.chars())
        .any(|c| c.is_alphabetic() && !c.is_ascii() && !('가'..='힣').contains(&c));
    is_in_another_script || has_word_starting(&prose(description), MAY_BE_COSMETIC)
}

/// Whether the description says, with no reservation, that the program behaves as before.
pub fn says_behaviour_is_kept(description: &str) -> bool {
    static KEPT: LazyLock<Regex> = LazyLock::new(|| {
        let subject = "behaviou?r|behaviou?ral|functional|functionality|logic|output|semantics?";
        let pattern = format!(
            r"\b(no|not|without|nothing)\b.*\b(chang|affect|alter|effect|touch)\w* (\w+ ){{0,3}}({subject})$|\bno ({subject}) change|\b({subject})\b.*\b(not affected|unaffected|unchanged|untouched|identical|the same|as it was|as before|not change)|\b(same|keeping the|preserving) ({subject})\b|\bpure(ly)? (refactor|cosmetic)|동작\S* ?(그대로|동일|(변화|변경)\S* ?없|(바뀌|변하|달라지)지 않)"
        );
        Regex::new(&pattern).expect("a valid pattern")
    });
    static RESERVATION: LazyLock<Regex> = LazyLock::new(|| {
        let pattern = r"\b(default|existing|other|otherwise|else|when|if|for|unless|except|so that|across)\b|기존|기본|나머지";
        Regex::new(pattern).expect("a valid pattern")
    });
    let prose = prose(description);
    // What moves to another file leaves this one, though nothing changes.
    if has_word_starting(&prose, "move extract") {
        return false;
    }
    let mut clauses = prose.split(['.', ';', ',']);
    clauses.any(|clause| KEPT.is_match(clause) && !RESERVATION.is_match(clause))
}

/// The entry of `list`, which spaces separate, that `word` is: bare, or with a regular ending.
fn listed(word: &str, list: &'static str) -> Option<&'static str> {
    list.split(' ').find(|entry| {
        let ending = word.strip_prefix(entry);
        matches!(ending, Some("" | "s" | "es" | "d" | "ed"))
    })
}

/// Whether the description has anything of the words that `changed`.
pub fn names_any(description: &str, changed: &[String]) -> bool {
    let said: Vec<_> = stems(description).collect();
    let mut changed = changed.iter().flat_map(|word| stems(word));
    changed.any(|stem| said.contains(&stem))
}

/// The description in lower case, without the code that it quotes.
fn prose(description: &str) -> String {
    description
        .split('`')
        .step_by(2)
        .collect::<Vec<_>>()
        .join(" ")
        .to_lowercase()
}

/// Whether a word of `prose` begins with one of `starts`, which spaces separate.
fn has_word_starting(prose: &str, starts: &str) -> bool {
    prose
        .split(|c: char| !c.is_alphanumeric())
        .any(|word| starts.split(' ').any(|start| word.starts_with(start)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn upkeep_is_cosmetic() {
        for description in [
            "Fix a typo.",
            "Fixed typos in `load`",
            "Update the doc comment to name the new flag.",
            "Re-indent the call, for the linter.",
            "Whitespace-only cleanup of `listen`.",
            "Formatting only.",
            "주석의 오타만 고친다.",
        ] {
            assert!(is_cosmetic(description, "a.py limit"), "{description}");
        }
    }

    #[test]
    fn a_promise_with_a_reservation_is_not_one_of_the_same_behaviour() {
        for (description, is_kept) in [
            ("Split `load`, with no change in behaviour.", true),
            ("Rename it. The output is unchanged.", true),
            ("No functional change.", true),
            ("Add a flag; the default behaviour is unchanged.", false),
            (
                "Skip blank rows. Behaviour for other rows is the same.",
                false,
            ),
            ("Change the output.", false),
            ("Do not touch the output directory.", false),
            (
                "Sort keys so that the output is identical across runs.",
                false,
            ),
            ("Move `wait` to util.py; no behaviour change.", false),
            ("재시도가 동작하지 않던 문제를 고친다.", false),
            ("이름만 바꾸고 동작은 그대로다.", true),
        ] {
            assert_eq!(
                says_behaviour_is_kept(description),
                is_kept,
                "{description}"
            );
        }
    }

    #[test]
    fn a_program_may_be_about_comments_or_documents() {
        for description in [
            "Add the comments endpoint.",
            "Paginate comments.",
            "Return the document's id.",
            "Fix document upload.",
            "Add spelling suggestions.",
            "Strip whitespace from the user's name.",
            "Reject a blank name.",
            "Run the linter in CI.",
            "Comment out the flaky test.",
            "Fix a typo in the error message.",
            "Correct the spelling of a parameter.",
            "문서를 저장한다.",
            "",
        ] {
            assert!(!is_cosmetic(description, "a.py limit"), "{description}");
        }
        assert!(!is_cosmetic(
            "Add comments to posts.",
            "post.py loadComments"
        ));
        assert!(!is_cosmetic("Fix the grammar.", "src/grammar.rs rule"));
    }
}
