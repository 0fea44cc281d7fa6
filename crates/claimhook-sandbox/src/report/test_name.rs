//! Takes a test's name apart, to know it again after a move, a rename or a change of parameters.

use std::collections::BTreeSet;

/// The name that all cases of a test share.
pub(crate) fn without_parameters(name: &str) -> String {
    let mut name = name;
    // pytest's `test[1-2]`, and JUnit's `test(int)[1]`.
    if name.ends_with(']') {
        name = before(name, "[");
    }
    let is_sentence = |text: &str| text.contains(' ');
    if name.ends_with(')') && !is_sentence(before(name, "(")) {
        name = before(name, "(");
    }
    // Go's subtests, and the cases of rstest.
    if ["Test", "Fuzz"].iter().any(|start| name.starts_with(start)) && !is_sentence(name) {
        name = before(name, "/");
    }
    name = before(name, "::case_");
    if !is_sentence(name) {
        return name.to_owned();
    }
    // JavaScript's runners write the values into the title. Only numbers can be told from words.
    let is_number = |word: &str| {
        word.contains(|c: char| c.is_ascii_digit()) && !word.contains(char::is_alphabetic)
    };
    let words = name.split(' ');
    let words = words.map(|word| if is_number(word) { "#" } else { word });
    words.collect::<Vec<_>>().join(" ")
}

/// The last part of a name, without the modules or `describe` blocks around it.
pub(crate) fn last_part(name: &str) -> &str {
    ["::", " > ", " › "].iter().fold(name, |name, separator| {
        name.rsplit_once(separator).map_or(name, |(_, last)| last)
    })
}

/// The words of a name, in lower case, apart from those that say nothing of its subject.
pub(crate) fn words(name: &str) -> BTreeSet<String> {
    let mut spaced = String::new();
    let mut previous = ' ';
    for c in name.chars() {
        if c.is_uppercase() && previous.is_lowercase() {
            spaced.push(' ');
        }
        spaced.extend(c.to_lowercase());
        previous = c;
    }
    (spaced.split(|c: char| !c.is_alphanumeric()))
        .filter(|word| !["", "test", "tests", "it", "should", "the"].contains(word))
        .map(str::to_owned)
        .collect()
}

/// Whether one name only adds words to the other, at most doubling it. A word swapped for another,
/// as in `parses_ipv4` and `parses_ipv6`, is how two different tests are usually named.
pub(crate) fn is_rewording(a: &BTreeSet<String>, b: &BTreeSet<String>) -> bool {
    let (short, long) = if a.len() <= b.len() { (a, b) } else { (b, a) };
    !short.is_empty() && long.len() <= 2 * short.len() && short.is_subset(long)
}

/// `name` up to `separator`, unless that leaves nothing.
fn before<'a>(name: &'a str, separator: &str) -> &'a str {
    match name.split_once(separator) {
        Some((start, _)) if !start.is_empty() => start.trim_end(),
        _ => name,
    }
}
