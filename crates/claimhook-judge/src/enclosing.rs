//! Finds the definitions that a line of code lies in, from indentation.

use std::sync::LazyLock;

use regex::Regex;

/// Follows one file from its top. Hunks come in order, so each line is looked at once.
#[derive(Default)]
pub struct EnclosingDefinitions<'a> {
    /// How many lines have been looked at.
    seen: usize,
    /// The first lines of the definitions that are open after those, the outermost first.
    open: Vec<&'a str>,
}

impl<'a> EnclosingDefinitions<'a> {
    /// The first lines of the outermost and the innermost definition around `lines[start]`.
    pub fn around(&mut self, lines: &[&'a str], start: usize) -> Vec<&'a str> {
        for line in &lines[self.seen.min(start)..start] {
            self.close_before(line);
            if opens_definition(line) {
                self.open.push(line);
            }
        }
        self.seen = start;
        if let Some(line) = lines[start..].iter().find(|line| !line.trim().is_empty()) {
            self.close_before(line);
        }
        match self.open[..] {
            [outermost, .., innermost] => vec![outermost, innermost],
            _ => self.open.clone(),
        }
    }

    /// Closes the definitions that `line` is not indented under. The end of a long signature, a
    /// brace on its own line and a preprocessor's line close nothing.
    fn close_before(&mut self, line: &str) {
        let code = line.trim_start();
        if !code.is_empty() && !code.starts_with([')', '{', '#']) && code != "where" {
            let indent = indentation(line);
            self.open.retain(|opener| indentation(opener) < indent);
        }
    }
}

/// The number of spaces and tabs that `line` starts with.
pub fn indentation(line: &str) -> usize {
    line.len() - line.trim_start_matches([' ', '\t']).len()
}

fn opens_definition(line: &str) -> bool {
    static KEYWORD: LazyLock<Regex> = LazyLock::new(|| {
        let pattern = r"^\s*((pub(\(\w+\))?|export|async|unsafe|const|static|override) )*(def|fn|fun|func|function|class|impl|struct|enum|trait|interface|public|private|protected)[ <]";
        Regex::new(pattern).expect("a valid pattern")
    });
    let opens_block = line.trim_end().ends_with(['(', '{', ':']);
    opens_block && line.starts_with(char::is_alphabetic) || KEYWORD.is_match(line)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_method_is_named_with_its_class_until_it_ends() {
        let code = "class A:\n  def f(\n    x,\n  ):\n    if x:\n      y\n\n  z = 1\nw = 2";
        let lines: Vec<_> = code.lines().collect();
        let mut definitions = EnclosingDefinitions::default();
        assert_eq!(definitions.around(&lines, 5), ["class A:", "  def f("]);
        assert_eq!(definitions.around(&lines, 6), ["class A:"]);
        assert_eq!(definitions.around(&lines, 8), [""; 0]);
    }
}
