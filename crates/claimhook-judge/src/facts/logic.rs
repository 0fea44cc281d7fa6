//! Finds the parts of a change that a refactoring would have left alone.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use regex::Regex;

/// The values that enter or leave the code, and the tests and error paths whose number changes,
/// between the lines that were `removed` and those that were `added`.
pub fn changed_logic(removed: &[&str], added: &[&str]) -> Vec<String> {
    let mut counts: BTreeMap<&str, [usize; 2]> = BTreeMap::new();
    for (side, lines) in [removed, added].into_iter().enumerate() {
        for token in lines.iter().flat_map(|line| logic_tokens(line)) {
            counts.entry(token).or_default()[side] += 1;
        }
    }
    let has_changed = |token: &str, [before, after]: [usize; 2]| match token {
        // Flattening branches, or sharing a repeated one, takes tests away and changes nothing.
        "if" => after > before,
        "raise" | "throw" | "panic" | "catch" | "except" => after > before || after == 0,
        _ => before == 0 || after == 0,
    };
    let changed = counts
        .into_iter()
        .filter(|&(token, counts)| has_changed(token, counts));
    changed.map(|(token, _)| token.to_owned()).collect()
}

/// The strings without their quotes, and the numbers, comparisons and keywords that steer a program.
fn logic_tokens(line: &str) -> impl Iterator<Item = &str> {
    static TOKEN: LazyLock<Regex> = LazyLock::new(|| {
        let pattern = r#"(?:#|//) .*|"[^"]*"|'[^' ]*'|\b(?:[0-9][0-9.]*|if|raise|throw|panic|catch|except)\b|[=!<>]=|&&|\|\|"#;
        Regex::new(pattern).expect("a valid pattern")
    });
    let is_import = ["import ", "from ", "use ", "#include"]
        .iter()
        .any(|start| line.starts_with(start));
    let tokens = TOKEN.find_iter(if is_import { "" } else { line });
    tokens
        .filter(|token| !token.as_str().starts_with(['#', '/']))
        .map(|token| token.as_str().trim_matches(['"', '\'']))
        .filter(|token| !token.is_empty())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_refactoring_keeps_its_values_and_tests() {
        for (removed, added, expected) in [
            ("if a == b { return true }", "return a == b", ""),
            ("f('x', 30)", "let y = 30; g(\"x\", y)", ""),
            ("f(x)", "g(x)  # raise if slow", ""),
            ("import 'a'", "import 'b'", ""),
            ("tag(\"id\")", "tag(\"key\")", "id key"),
            ("f(x)", "if x >= 1 { throw e }", "1 >= if throw"),
        ] {
            assert_eq!(changed_logic(&[removed], &[added]).join(" "), expected);
        }
    }
}
