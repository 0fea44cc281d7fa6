//! Finds the definitions that a line of code lies in, from indentation.

use std::sync::LazyLock;

use regex::Regex;

/// Follows one file from its top. Hunks come in order, so each line is looked at once.
#[derive(Default)]
pub struct EnclosingDefinitions<'a> {
    /// How many lines have been looked at.
    seen: usize,
    /// The indentation and first line of each definition that is open after those, the outermost
    /// first.
    open: Vec<(usize, &'a str)>,
}

impl<'a> EnclosingDefinitions<'a> {
    /// The first lines of the outermost and the innermost definition around a hunk that follows
    /// `lines_before`, and whose first line with text is `first_line`.
    pub fn around(&mut self, lines_before: &[&'a str], first_line: &str) -> Vec<&'a str> {
        for line in lines_before.iter().skip(self.seen) {
            self.close_before(line);
            if opens_definition(line) {
                self.open.push((indentation(line), line));
            }
        }
        self.seen = lines_before.len();
        self.close_before(first_line);
        match self.open[..] {
            [] => Vec::new(),
            [(_, only)] => vec![only],
            [(_, outermost), .., (_, innermost)] => vec![outermost, innermost],
        }
    }

    /// Closes the definitions that `line` is not indented under. The end of a long signature, a
    /// brace on its own line and a preprocessor's line close nothing.
    fn close_before(&mut self, line: &str) {
        let code = line.trim_start();
        if !code.is_empty() && !code.starts_with([')', '{', '#']) && code != "where" {
            let indent = indentation(line);
            let still_open = self.open.partition_point(|&(opener, _)| opener < indent);
            self.open.truncate(still_open);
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
        assert_eq!(
            definitions.around(&lines[..5], lines[5]),
            ["class A:", "  def f("]
        );
        assert_eq!(definitions.around(&lines[..6], lines[7]), ["class A:"]);
        assert_eq!(definitions.around(&lines[..8], lines[8]), [""; 0]);
    }
}
