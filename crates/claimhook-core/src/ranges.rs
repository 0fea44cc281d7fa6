//! Dividing the new commits of a push into ranges, one for each claim.

use std::collections::{HashMap, HashSet};
use std::hash::Hash;

/// The graph of a push's commits that the gate has not accepted before.
#[derive(Debug)]
pub struct NewCommits<Id> {
    /// The commits. Parents come before children, a merged branch before the first-parent line, and
    /// the tip last.
    order: Vec<Id>,
    /// The index of each commit in `order`.
    position: HashMap<Id, usize>,
    parents: HashMap<Id, Vec<Id>>,
}

/// The commits that one claim covers, or all of them if there is no claim.
#[derive(Debug, PartialEq, Eq)]
pub struct Range<Id> {
    /// The index of its claim among those given to [`NewCommits::ranges`].
    pub claim: Option<usize>,
    /// The last commit of the range.
    pub end: Id,
    /// Its commits, parents first.
    pub commits: Vec<Id>,
    /// What the range builds on: accepted commits and the ends of earlier ranges, first-parent line
    /// first.
    pub bases: Vec<Id>,
}

impl<Id: Copy + Eq + Hash> NewCommits<Id> {
    /// Orders the commits that `tip` reaches. `parents` has an entry for each new commit, and for
    /// no other.
    pub fn new(tip: Id, parents: HashMap<Id, Vec<Id>>) -> Self {
        /// A step of the depth-first walk.
        enum Visit<Id> {
            /// Visit the commit's parents.
            Enter(Id),
            /// Its parents are listed, so list the commit.
            Leave(Id),
        }

        let mut order = Vec::new();
        let mut seen = HashSet::new();
        let mut stack = vec![Visit::Enter(tip)];
        while let Some(visit) = stack.pop() {
            match visit {
                Visit::Enter(commit) => {
                    if let Some(own_parents) = parents.get(&commit)
                        && seen.insert(commit)
                    {
                        stack.push(Visit::Leave(commit));
                        stack.extend(own_parents.iter().copied().map(Visit::Enter));
                    }
                }
                Visit::Leave(commit) => order.push(commit),
            }
        }
        let position = order.iter().copied().zip(0..).collect();
        Self {
            order,
            position,
            parents,
        }
    }

    /// The commits, with parents before children and the tip last.
    pub fn in_order(&self) -> &[Id] {
        &self.order
    }

    /// The parents of a new commit. Empty for any other commit.
    pub fn parents(&self, commit: Id) -> &[Id] {
        self.parents.get(&commit).map_or(&[], Vec::as_slice)
    }

    /// The accepted commits that the new ones build on.
    pub fn bases(&self) -> Vec<Id> {
        self.order
            .last()
            .map(|&tip| self.range(None, tip, |_| true).bases)
            .unwrap_or_default()
    }

    /// Whether the new commit `ancestor` is `commit` or in its history.
    pub fn reaches(&self, commit: Id, ancestor: Id) -> bool {
        let Some(&ancestor_position) = self.position.get(&ancestor) else {
            return false;
        };
        let (mut stack, mut seen) = (vec![commit], HashSet::new());
        while let Some(commit) = stack.pop() {
            if commit == ancestor {
                return true;
            }
            // A commit listed before `ancestor` cannot have it in its history.
            if self.position.get(&commit) > Some(&ancestor_position) && seen.insert(commit) {
                stack.extend(self.parents(commit));
            }
        }
        false
    }

    /// Divides the commits among `claims`, leaving out a claim that a later one supersedes.
    ///
    /// Each claim is given as the commit that wrote it and, if it is readable, its task. They must
    /// be in the order of [`Self::in_order`].
    pub fn ranges(&self, claims: &[(Id, Option<String>)]) -> Vec<Range<Id>> {
        let Some(&tip) = self.order.last() else {
            return Vec::new();
        };
        let commit_of = |index: usize| claims[index].0;
        let task_of = |index: usize| &claims[index].1;
        // The first of the claims `among` that has the claim at `index` in its history.
        let successor = |among: &[usize], index: usize| {
            let later = &among[among.partition_point(|&other| other <= index)..];
            later
                .iter()
                .copied()
                .find(|&other| self.reaches(commit_of(other), commit_of(index)))
        };
        // An unreadable claim is superseded by any later one.
        let all: Vec<usize> = (0..claims.len()).collect();
        let mut candidates = all.clone();
        candidates.retain(|&index| task_of(index).is_some() || successor(&all, index).is_none());
        // A claim is also superseded by a next one for the same task.
        let mut in_force = candidates.clone();
        in_force.retain(|&index| {
            successor(&candidates, index).is_none_or(|next| task_of(next) != task_of(index))
        });

        // A commit inside an earlier range does not end a later one, because only that range's end was judged.
        let mut ends = HashSet::new();
        let mut ranges = Vec::new();
        for &claim in in_force.iter().take(in_force.len().saturating_sub(1)) {
            ranges.push(self.range(Some(claim), commit_of(claim), |id| !ends.contains(&id)));
            ends.insert(commit_of(claim));
        }
        ranges.push(self.range(in_force.last().copied(), tip, |id| !ends.contains(&id)));
        ranges
    }

    /// Collects the new commits that `end` reaches without passing one that is not `inside`.
    pub fn range(&self, claim: Option<usize>, end: Id, inside: impl Fn(Id) -> bool) -> Range<Id> {
        let (mut commits, mut bases, mut seen) = (Vec::new(), Vec::new(), HashSet::new());
        let mut stack = vec![end];
        while let Some(commit) = stack.pop() {
            if !seen.insert(commit) {
                continue;
            }
            if self.position.contains_key(&commit) && inside(commit) {
                commits.push(commit);
                stack.extend(self.parents(commit).iter().rev());
            } else {
                bases.push(commit);
            }
        }
        commits.sort_by_key(|commit| self.position[commit]);
        Range {
            claim,
            end,
            commits,
            bases,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// `graph` is words such as `m:ab`, a commit and its parents, with the tip last. Capitals are
    /// accepted. `claims` is words such as `a1`, a commit and its task, where `?` is unreadable.
    fn ranges(graph: &str, claims: &str) -> String {
        let commits: Vec<(char, Vec<char>)> = graph
            .split(' ')
            .map(|word| (word.chars().next().unwrap(), word.chars().skip(2).collect()))
            .collect();
        let new = NewCommits::new(commits.last().unwrap().0, commits.into_iter().collect());
        let claim = |&commit: &char| {
            let word = claims.split(' ').find(|word| word.starts_with(commit))?;
            Some((
                commit,
                Some(word[1..].to_owned()).filter(|task| task != "?"),
            ))
        };
        let claims: Vec<_> = new.in_order().iter().filter_map(claim).collect();
        let describe = |range: Range<char>| {
            let claim = range.claim.map_or('-', |index| claims[index].0);
            format!(
                "{claim}={}..{}",
                String::from_iter(range.bases),
                String::from_iter(range.commits)
            )
        };
        new.ranges(&claims)
            .into_iter()
            .map(describe)
            .collect::<Vec<_>>()
            .join(" ")
    }

    #[test]
    fn each_claim_covers_the_commits_since_the_one_before() {
        for (graph, claims, expected) in [
            ("a:A b:a", "", "-=A..ab"),
            ("a:A b:a c:b", "b1", "b=A..abc"),
            ("a:A b:a c:b d:c", "a1 c2", "a=A..a c=a..bcd"),
            ("a:A b:a", "a1 b1", "b=A..ab"),
            ("a:A b:a c:b", "a1 b? c1", "c=A..abc"),
            ("a:A b:a", "a1 b?", "a=A..a b=a..b"),
            ("a:A b:a c:b", "a1 b2 c1", "a=A..a b=a..b c=b..c"),
            ("a:A m:aB", "a1", "a=AB..am"),
            ("a:A b:A m:ab", "a1 b1", "b=A..b a=Ab..am"),
            (
                "a:A b:a c:a m:bc d:m",
                "b1 c2 d3",
                "c=A..ac b=A..ab d=bc..md",
            ),
            ("a: m:Aa", "a1", "a=A..am"),
        ] {
            assert_eq!(ranges(graph, claims), expected, "{graph} with {claims}");
        }
    }
}
