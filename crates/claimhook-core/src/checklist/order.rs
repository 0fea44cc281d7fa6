//! Which items must wait for others: reading `after` comments and "(depends on ...)", and finding
//! the items that would wait for ever.

use std::cell::LazyCell;
use std::collections::{HashMap, HashSet};
use std::ops::RangeInclusive;

use super::item::{Item, ItemState};
use crate::text::clip;

/// What holds back each item of a list, as its boxes now stand.
///
/// An item waits for its own prerequisites, for those of the items that it is nested in, and for
/// those of its `together` group. A prerequisite that is unknown or part of a cycle is passed over.
#[derive(Debug, Default)]
pub struct WorkOrder {
    /// For each item, an unfinished one that it waits for. It is empty if no item names another.
    awaited: Vec<Option<usize>>,
    /// For each item, the first item of its `together` group, or else itself.
    leaders: Vec<usize>,
    /// For each leader, the unfinished items that its group names.
    named: Vec<Vec<usize>>,
    pub(super) warnings: Vec<String>,
}

impl WorkOrder {
    /// The order of `items`, which are all the items of one list.
    pub fn of(items: &[Item]) -> Self {
        let mut warnings = Vec::new();
        let mut pairs = prerequisites(items, &mut warnings);
        if pairs.is_empty() {
            return Self {
                warnings,
                ..Self::default()
            };
        }
        let leaders = group_leaders(items);
        pairs.retain(|&(item, first)| {
            let is_within_group = items[item].group().is_some() && leaders[item] == leaders[first];
            items[first].state != ItemState::Done && !is_within_group
        });

        let components = strong_components(&wait_graph(items, &leaders, &pairs));
        let mut named = vec![Vec::new(); items.len()];
        for (item, first) in pairs {
            if components[start(leaders[item])] == components[end(leaders[first])] {
                warnings.push(format!(
                    "line {}: waiting for {} would be a cycle, so this item does not",
                    items[item].line,
                    items[first].label()
                ));
            } else {
                named[leaders[item]].push(first);
            }
        }
        let mut awaited = Vec::from_iter(named.iter().map(|named| named.first().copied()));
        // A leader and a parent each come before the item, and so are already decided.
        for (index, item) in items.iter().enumerate() {
            awaited[index] = awaited[leaders[index]].or_else(|| awaited[item.parent?]);
        }
        Self {
            awaited,
            leaders,
            named,
            warnings,
        }
    }

    /// The index of each unfinished item that the one at `index` of `items` waits for.
    pub fn all_awaited_by(&self, items: &[Item], index: usize) -> impl Iterator<Item = usize> {
        let waiting = self.awaited_by(index).map(|_| index);
        let with_parents = std::iter::successors(waiting, |&index| items[index].parent);
        let mut seen = HashSet::new();
        with_parents
            .flat_map(|index| self.named[self.leaders[index]].iter().copied())
            .filter(move |&awaited| seen.insert(awaited))
    }

    /// The index of an unfinished item that the one at `index` waits for.
    pub fn awaited_by(&self, index: usize) -> Option<usize> {
        self.awaited.get(index).copied().flatten()
    }
}

/// For each item, the index of the first item of its `together` group, or else its own.
fn group_leaders(items: &[Item]) -> Vec<usize> {
    let mut leaders: Vec<usize> = (0..items.len()).collect();
    for index in 1..items.len() {
        if items[index].group().is_some() && items[index].group() == items[index - 1].group() {
            leaders[index] = leaders[index - 1];
        }
    }
    leaders
}

/// The node of the graph that stands for the start of work on the item at `index`.
fn start(index: usize) -> usize {
    2 * index
}

/// The node of the graph that stands for the item at `index` being done.
fn end(index: usize) -> usize {
    2 * index + 1
}

/// For each node, the nodes that must come before it.
fn wait_graph(items: &[Item], leaders: &[usize], pairs: &[(usize, usize)]) -> Vec<Vec<usize>> {
    let mut graph = vec![Vec::new(); 2 * items.len()];
    for (item, &leader) in items.iter().zip(leaders) {
        graph[end(leader)].push(start(leader));
        if let Some(parent) = item.parent.map(|parent| leaders[parent]) {
            graph[start(leader)].push(start(parent));
            if item.state != ItemState::Done {
                graph[end(parent)].push(end(leader));
            }
        }
    }
    for &(item, first) in pairs {
        graph[start(leaders[item])].push(end(leaders[first]));
    }
    graph
}

/// A number for each node of `graph`, which two nodes share only if each leads to the other.
///
/// This is Kosaraju's algorithm, with no recursion, since a chain may be as long as the list.
fn strong_components(graph: &[Vec<usize>]) -> Vec<Option<usize>> {
    let mut reversed = vec![Vec::new(); graph.len()];
    let mut is_seen = vec![false; graph.len()];
    let mut finished = Vec::new();
    for root in 0..graph.len() {
        if std::mem::replace(&mut is_seen[root], true) {
            continue;
        }
        let mut path = vec![(root, graph[root].iter())];
        while let Some((node, targets)) = path.last_mut() {
            let Some(&target) = targets.next() else {
                finished.push(*node);
                path.pop();
                continue;
            };
            reversed[target].push(*node);
            if !std::mem::replace(&mut is_seen[target], true) {
                path.push((target, graph[target].iter()));
            }
        }
    }

    let mut components = vec![None; graph.len()];
    for root in finished.into_iter().rev() {
        let mut reached = vec![root];
        while let Some(node) = reached.pop() {
            if components[node].is_none() {
                components[node] = Some(root);
                reached.extend(&reversed[node]);
            }
        }
    }
    components
}

/// The words that start a list of prerequisites in brackets.
const DEPENDS_ON: &str = "depends on";

/// The most items that a range such as `T01-T09` may span, which keeps the cost linear.
const MAX_RANGE_ITEMS: usize = 100;

/// Pairs the index of each unfinished item with that of each item which it names. A name that fits
/// no item adds to `warnings`.
fn prerequisites(items: &[Item], warnings: &mut Vec<String>) -> Vec<(usize, usize)> {
    let mut pairs = Vec::new();
    let known = LazyCell::new(|| NameIndex::of(items));
    for (index, item) in items.iter().enumerate() {
        if item.state == ItemState::Done {
            continue;
        }
        let in_comments = item.after().iter().flat_map(|entry| known.names_in(entry));
        for name in in_comments.chain(labels_in_text(&item.title)) {
            match known.resolve(name, index) {
                Some(named) => pairs.extend(named.map(|first| (index, first))),
                None => warnings.push(format!(
                    "line {}: no item has the label \"{}\", so this one does not wait for it",
                    item.line,
                    clip(name, 80)
                )),
            }
        }
    }
    pairs
}

/// The indexes of the items that have each label or title, in document order.
struct NameIndex<'a> {
    names: HashMap<String, Vec<usize>>,
    items: &'a [Item],
}

impl<'a> NameIndex<'a> {
    fn of(items: &'a [Item]) -> Self {
        let mut names = HashMap::<String, Vec<usize>>::new();
        for (index, item) in items.iter().enumerate() {
            let label = item.title.split_whitespace().next().filter(has_digit);
            for name in label.into_iter().chain([item.title.as_str()]) {
                names.entry(folded(name)).or_default().push(index);
            }
        }
        Self { names, items }
    }

    /// The names in one `entry` of an `after` comment, which may be labels with no comma between.
    fn names_in<'e>(&self, entry: &'e str) -> Vec<&'e str> {
        let labels: Vec<&str> = entry.split_whitespace().filter(has_digit).collect();
        if labels.is_empty() || self.names.contains_key(&folded(entry)) {
            return vec![entry];
        }
        labels
    }

    /// The items that `name` means in the item at `from`: one, or a range such as `T01-T09`.
    fn resolve(&self, name: &str, from: usize) -> Option<RangeInclusive<usize>> {
        if let Some(only) = self.nearest(name, from) {
            return Some(only..=only);
        }
        let dashes: Vec<_> = name.match_indices(['-', '–', '~']).collect();
        // The labels may have dashes of their own, as many in one as in the other.
        let &(at, dash) = dashes.get(dashes.len() / 2)?;
        let first = self.nearest(&name[..at], from)?;
        let last = self.nearest(&name[at + dash.len()..], from)?;
        (last.checked_sub(first)? < MAX_RANGE_ITEMS).then_some(first..=last)
    }

    /// The last item called `name` above the one at `from`, or else the first from there on. The
    /// latter also counts if only it is under the same heading, since two lists may number alike.
    fn nearest(&self, name: &str, from: usize) -> Option<usize> {
        let indexes = self.names.get(&folded(name))?;
        let above = indexes.partition_point(|&index| index < from);
        let last_above = indexes[above.saturating_sub(1)];
        let is_beside = |index: &usize| self.items[*index].headings == self.items[from].headings;
        match indexes.get(above) {
            Some(below) if *below != from && is_beside(below) && !is_beside(&last_above) => {
                Some(*below)
            }
            _ => Some(last_above),
        }
    }
}

/// The labels in each "(depends on ...)" of `title`. Other words there, and bare numbers, are prose.
fn labels_in_text(title: &str) -> Vec<&str> {
    let lists = title.split(['(', '（']).skip(1).filter_map(|bracket| {
        let (inside, _) = bracket.split_once([')', '）'])?;
        let (start, list) = inside.trim_start().split_at_checked(DEPENDS_ON.len())?;
        start.eq_ignore_ascii_case(DEPENDS_ON).then_some(list)
    });
    lists
        .flat_map(|list| list.split(|c: char| c.is_whitespace() || ",，、;:/&+".contains(c)))
        .filter(|word| has_digit(word) && word.parse::<u64>().is_err())
        .collect()
}

fn has_digit(word: &&str) -> bool {
    word.contains(|c: char| c.is_ascii_digit())
}

/// `name` in lower case, without the punctuation around it.
fn folded(name: &str) -> String {
    name.trim_matches(|c: char| !c.is_alphanumeric())
        .to_lowercase()
}
