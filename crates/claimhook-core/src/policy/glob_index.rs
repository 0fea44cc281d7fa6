//! A list of globs, indexed by their literal parts.

use std::collections::HashMap;
use std::sync::OnceLock;

use aho_corasick::{AhoCorasick, AhoCorasickKind};
use globset::{Glob, GlobSet};
use itertools::Itertools;

/// The longest glob that is sure to compile once it has been parsed.
const MAX_LAZY_BYTES: usize = 200;

/// Stands for whatever is not literal. `**/` can match no slash, so none is literal.
const GAP: char = '/';

/// Finds the globs that match a path, without compiling the others.
///
/// One `GlobSet` cannot be built from 20,000 globs, and costs every push a third of a millisecond for
/// the default ones. But a glob can match only a path that holds its literal parts. One search for
/// those leaves a few globs to try, and each is compiled when it is first tried.
#[derive(Debug, Clone, Default)]
pub(super) struct GlobIndex {
    globs: Vec<LazyGlob>,
    /// Finds the keys. A key is the rarest literal part of a glob.
    keys: Option<AhoCorasick>,
    /// For each key, the positions of the globs that have it.
    by_key: Vec<Vec<usize>>,
    /// The positions of the globs that have no key, and are tried on every path.
    keyless: Vec<usize>,
}

impl GlobIndex {
    /// Indexes `globs`, or says why one cannot be compiled.
    pub fn new(globs: Vec<Glob>) -> Result<Self, String> {
        let globs: Vec<_> = globs.into_iter().map(LazyGlob::new).try_collect()?;
        let uses = globs.iter().flat_map(LazyGlob::literals).counts();
        let (mut by_key, mut keyless) = (HashMap::<&str, Vec<usize>>::new(), Vec::new());
        for (position, glob) in globs.iter().enumerate() {
            match glob.literals().min_by_key(|literal| uses[literal]) {
                Some(key) => by_key.entry(key).or_default().push(position),
                None => keyless.push(position),
            }
        }
        let (keys, by_key): (Vec<&str>, Vec<Vec<usize>>) = by_key.into_iter().unzip();
        let mut builder = AhoCorasick::builder();
        // The kind that is quickest to build: most pushes match only a few paths.
        builder
            .kind(Some(AhoCorasickKind::NoncontiguousNFA))
            .prefilter(false);
        let keys = (!keys.is_empty()).then(|| builder.build(keys)).transpose();
        Ok(Self {
            keys: keys.map_err(|error| error.to_string())?,
            globs,
            by_key,
            keyless,
        })
    }

    /// The positions of the globs that may match `path` or a directory above it, last first.
    pub fn candidates(&self, path: &str) -> Vec<usize> {
        let mut positions = self.keyless.clone();
        if let Some(keys) = &self.keys {
            for found in keys.find_overlapping_iter(path) {
                positions.extend(&self.by_key[found.pattern().as_usize()]);
            }
        }
        positions.sort_unstable_by(|a, b| b.cmp(a));
        positions.dedup();
        positions
    }

    /// Whether the glob at `position` matches `path`.
    pub fn is_match(&self, position: usize, path: &str) -> bool {
        self.globs[position].is_match(path)
    }
}

/// A glob that is compiled only for a path that holds its literal parts.
#[derive(Debug, Clone)]
struct LazyGlob {
    glob: Glob,
    /// Its text, with [`GAP`] for all that is not literal.
    skeleton: String,
    compiled: OnceLock<GlobSet>,
}

impl LazyGlob {
    fn new(glob: Glob) -> Result<Self, String> {
        let text = glob.glob();
        let compiled = if text.len() > MAX_LAZY_BYTES {
            OnceLock::from(GlobSet::new([&glob]).map_err(|error| error.to_string())?)
        } else {
            OnceLock::new()
        };
        Ok(Self {
            skeleton: skeleton(text),
            glob,
            compiled,
        })
    }

    fn literals(&self) -> impl Iterator<Item = &str> {
        self.skeleton.split(GAP).filter(|part| !part.is_empty())
    }

    fn is_match(&self, path: &str) -> bool {
        let compile = || GlobSet::new([&self.glob]).expect("a short glob that parses compiles");
        self.literals().all(|part| path.contains(part))
            && self.compiled.get_or_init(compile).is_match(path)
    }
}

/// `glob` with [`GAP`] for each wildcard and class, and for all that is in braces.
fn skeleton(glob: &str) -> String {
    let (mut rest, mut skeleton, mut depth) = (glob.chars(), String::new(), 0_usize);
    while let Some(c) = rest.next() {
        depth += usize::from(c == '{');
        let next = match c {
            '[' => {
                // The first member of a class may be `]`.
                if matches!(rest.next(), Some('!' | '^')) {
                    rest.next();
                }
                rest.find(|&c| c == ']');
                GAP
            }
            '\\' => rest.next().unwrap_or(GAP),
            '*' | '?' | '}' => GAP,
            literal => literal,
        };
        skeleton.push(if depth > 0 { GAP } else { next });
        depth = depth.saturating_sub(usize::from(c == '}'));
    }
    skeleton
}

#[cfg(test)]
mod tests {
    use super::*;
    use globset::GlobBuilder;
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: RngSeed::Fixed(1),
            failure_persistence: None,
            ..ProptestConfig::with_cases(500)
        })]

        #[test]
        fn the_index_finds_what_the_glob_matches(
            glob in r"(a|b|/|\*|\*\*/|\?|\[\]a\]|\[!,\]|\{a,b/\}|\{\*,\{a,\}b\}|\\,|,){1,5}",
            paths in prop::collection::vec(r"[ab/,\]]{1,5}", 50),
        ) {
            let Ok(glob) = GlobBuilder::new(&glob).literal_separator(true).build() else {
                return Ok(());
            };
            let plain = GlobSet::new([&glob]).unwrap();
            let index = GlobIndex::new(vec![glob]).unwrap();
            for path in paths {
                let found = index.candidates(&path) == [0] && index.is_match(0, &path);
                prop_assert_eq!(found, plain.is_match(&path), "{}", path);
            }
        }
    }
}
