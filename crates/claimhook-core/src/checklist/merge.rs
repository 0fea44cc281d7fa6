//! Merging two versions of a list item by item.

use std::collections::{HashMap, HashSet};
use std::hash::{Hash, Hasher};
use std::ops::Range;

use similar::DiffTag;

use super::encoding::{self, Bom, ChecklistSize};
use super::item::ItemState;
use super::list::Checklist;
use super::pairing::Pairing;
use crate::diff::{edit_script, pair_off};

/// The outcome of a merge.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Merged {
    /// The merged file. After a conflict, it holds the lines of both sides and no conflict markers.
    pub bytes: Vec<u8>,
    /// Whether there was no conflict.
    pub clean: bool,
}

/// Merges the text, then gives each item the marker that the two sides have for that very item.
///
/// So markers never conflict, and a tick on an item that the other side reworded or removed is
/// dropped. If a version is past the limits of [`ChecklistSize`], the result is `ours`, as a conflict.
pub fn merge(base: &[u8], ours: &[u8], theirs: &[u8]) -> Merged {
    let files = [base, ours, theirs];
    let whole = |file: &[u8], clean| Merged {
        bytes: file.to_vec(),
        clean,
    };
    if base == ours || base == theirs || ours == theirs {
        return whole(pick_changed(files), true);
    }
    let is_too_large = |file| ChecklistSize::of(file).excess().is_some();
    if files.into_iter().any(is_too_large) {
        return whole(ours, false);
    }
    let base = Checklist::parse(&Bom::of(base).strip(base));
    let [ours, theirs] =
        [ours, theirs].map(|bytes| base.parse_version(&Bom::of(bytes).strip(bytes)));
    let lists = [&base, &ours, &theirs];
    let line_end = pick_changed(lists.map(line_end)).unwrap_or(b"\n");
    let units = lists.map(|list| split_into_units(list, line_end));
    let (mut text, clean) = merge_units(&units[0], &units[1], &units[2]);
    if pick_changed(lists.map(lacks_final_line_end)) {
        text.pop_if(|last| *last == b'\n');
        text.pop_if(|last| *last == b'\r');
    }
    let mut merged = ours.parse_version(&text);
    if let Some(text) = without_doubled_items(&merged, &ours, &theirs) {
        merged = Checklist::parse(&text);
    }
    let marked = with_merged_markers(&merged, lists);
    Merged {
        bytes: pick_changed(files.map(Bom::of)).restore(&marked),
        clean,
    }
}

/// Picks the side that differs from the base, or ours if both do.
fn pick_changed<T: PartialEq>([base, ours, theirs]: [T; 3]) -> T {
    if ours == base { theirs } else { ours }
}

fn lacks_final_line_end(list: &Checklist) -> bool {
    list.bytes
        .last()
        .is_some_and(|last| !b"\r\n".contains(last))
}

/// The line end of the file's first line, if it has one.
fn line_end(list: &Checklist) -> Option<&[u8]> {
    encoding::lines(&list.bytes)
        .next()
        .map(|line| line.end)
        .filter(|end| !end.is_empty())
}

/// Splits the file into the units that are merged whole, written with the merged file's line ends.
fn split_into_units(list: &Checklist, merged_line_end: &[u8]) -> Vec<Unit> {
    // A file that already has the right kind of line end keeps each of its own, even if they are
    // mixed.
    let keeps_line_ends = line_end(list) == Some(merged_line_end);
    let unmarked = list.unmarked();
    let mut items = list.items.iter().peekable();
    let (mut units, mut item_end) = (Vec::<Unit>::new(), 0);
    let lines = encoding::lines(&list.bytes).zip(encoding::lines(&unmarked));
    for (number, (line, unmarked_line)) in (1..).zip(lines) {
        let item = items.next_if(|item| item.line <= number);
        if item.is_some() || number > item_end {
            units.push(Unit {
                text: Vec::new(),
                bytes: Vec::new(),
                is_item: item.is_some(),
            });
            item_end = item.map_or(number, |item| item.last_line);
        }
        if let Some(unit) = units.last_mut() {
            let end = if keeps_line_ends && !line.end.is_empty() {
                line.end
            } else {
                merged_line_end
            };
            unit.text.extend(unmarked_line.text.iter().chain(b"\n"));
            unit.bytes.extend(line.text.iter().chain(end));
        }
    }
    units
}

/// The bytes of `merged` without the later copy of each item that both sides added, or moved, at
/// different lines under the same heading and parent. `None` if there is no such item.
fn without_doubled_items(
    merged: &Checklist,
    ours: &Checklist,
    theirs: &Checklist,
) -> Option<Vec<u8>> {
    let mut counts = HashMap::<_, [usize; 3]>::new();
    for (side, list) in [merged, ours, theirs].into_iter().enumerate() {
        for item in &list.items {
            counts.entry((&item.place, &item.block)).or_default()[side] += 1;
        }
    }
    let parents: HashSet<usize> = merged.items.iter().filter_map(|item| item.parent).collect();
    let lines: Vec<_> = encoding::lines(&merged.bytes).collect();
    let is_blank = |index: usize| {
        lines
            .get(index)
            .is_none_or(|it| it.text.trim_ascii().is_empty())
    };
    let mut dropped = HashSet::new();
    for (index, item) in merged.items.iter().enumerate().rev() {
        let [copies, in_ours, in_theirs] = counts.get_mut(&(&item.place, &item.block))?;
        if *copies > *in_ours.max(in_theirs) && *copies > 1 && !parents.contains(&index) {
            *copies -= 1;
            dropped.extend(item.line - 1..item.last_line);
            // In a list with blank lines between its items, one of those goes too.
            let before = item.line.checked_sub(2);
            dropped.extend(before.filter(|&it| is_blank(it) && is_blank(item.last_line)));
        }
    }
    let kept = (0..lines.len()).filter(|index| !dropped.contains(index));
    let kept = kept.flat_map(|index| [lines[index].text, lines[index].end]);
    (!dropped.is_empty()).then(|| Vec::from_iter(kept).concat())
}

/// The bytes of `merged`, in which each item has the marker of the side that changed it. If both
/// did, the higher [`rank`] wins, and then ours.
fn with_merged_markers(merged: &Checklist, [base, ours, theirs]: [&Checklist; 3]) -> Vec<u8> {
    let [ours, theirs] = [ours, theirs].map(|side| markers_on_side(merged, base, side));
    let mut bytes = merged.bytes.clone();
    for (index, item) in merged.items.iter().enumerate() {
        bytes[item.marker_offset] = match (ours[index], theirs[index]) {
            (Some(ours), Some(theirs)) if ours.rank.is_none() || theirs.rank > ours.rank => {
                theirs.marker
            }
            (Some(side), _) | (None, Some(side)) => side.marker,
            // Both sides changed its text, so nobody has done the item as it now reads.
            (None, None) => ItemState::Pending.marker(),
        };
    }
    bytes
}

/// An item's marker on one side of a merge.
#[derive(Clone, Copy)]
struct SideMarker {
    marker: u8,
    /// The marker's [`rank`], or `None` if the base has the item too, with this same marker.
    rank: Option<u8>,
}

/// For each item of `merged`, its marker on `side`, if that side has the item.
fn markers_on_side(
    merged: &Checklist,
    base: &Checklist,
    side: &Checklist,
) -> Vec<Option<SideMarker>> {
    let in_base = Pairing::of(base, side).with_moved().origin;
    let in_side = Pairing::of(side, merged).with_moved().origin;
    let side_marker = |index: usize| {
        let marker = side.marker(index);
        let is_changed = in_base[index].is_none_or(|origin| base.marker(origin) != marker);
        let rank = is_changed.then(|| rank(marker));
        SideMarker { marker, rank }
    };
    in_side.iter().map(|it| it.map(side_marker)).collect()
}

/// The precedence of a marker when both sides changed it: done, then skipped, then pending.
fn rank(marker: u8) -> u8 {
    match ItemState::of(marker) {
        Some(ItemState::Done) => 2,
        Some(ItemState::Skipped) => 1,
        Some(ItemState::Pending) | None => 0,
    }
}

/// What is merged as a whole: an item's text up to its first child, or any other single line.
#[derive(Debug)]
pub(super) struct Unit {
    /// What is compared: the lines with an empty box, each ending in `\n`.
    pub text: Vec<u8>,
    /// What is written.
    pub bytes: Vec<u8>,
    pub is_item: bool,
}

impl PartialEq for Unit {
    fn eq(&self, other: &Self) -> bool {
        self.text == other.text
    }
}

impl Eq for Unit {}

impl Hash for Unit {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.text.hash(state);
    }
}

impl Unit {
    fn is_blank(&self) -> bool {
        self.text.trim_ascii().is_empty()
    }

    fn is_heading(&self) -> bool {
        self.text.starts_with(b"#")
    }

    fn indent(&self) -> usize {
        encoding::run_length(&self.text, b" \t")
    }

    /// How deeply it is nested. A heading has `None`, and so is shallower than any other unit.
    fn depth(&self) -> Option<usize> {
        (!self.is_heading()).then(|| self.indent())
    }
}

/// One of the two versions that are merged.
#[derive(Clone, Copy, PartialEq)]
enum MergeSide {
    Ours,
    Theirs,
}

/// One side's replacement for a range of the base.
struct Hunk<'a> {
    side: MergeSide,
    base: Range<usize>,
    units: &'a [Unit],
}

/// Merges both sides' changes to `base`, and says whether there was no conflict. A conflict keeps
/// our units and then theirs.
///
/// A usual line merge, such as git's, calls two changes a conflict when they are on adjacent lines.
/// In a list that is the common case, so here only changes that overlap conflict.
fn merge_units(base: &[Unit], ours: &[Unit], theirs: &[Unit]) -> (Vec<u8>, bool) {
    let mut hunks = Vec::new();
    collect_hunks(base, theirs, MergeSide::Theirs, &mut hunks);
    let kept = collect_hunks(base, ours, MergeSide::Ours, &mut hunks);
    hunks.sort_by_key(|hunk| (hunk.base.start, hunk.base.end));

    let mut merged: Vec<&Unit> = Vec::new();
    let mut clean = true;
    let mut copied_until = 0;
    let mut rest = hunks.as_slice();
    while let Some(first) = rest.first() {
        let mut range = first.base.clone();
        let overlaps = |hunk: &&Hunk| {
            let overlaps = hunk.base.start < range.end || hunk.base == range;
            if overlaps {
                range.end = range.end.max(hunk.base.end);
            }
            overlaps
        };
        let overlapping = rest.iter().take_while(overlaps).count();
        let (cluster, later) = rest.split_at(overlapping);
        rest = later;
        merged.extend(&kept[copied_until..range.start]);
        copied_until = range.end;
        match [MergeSide::Ours, MergeSide::Theirs]
            .map(|side| apply_hunks(&kept, range.clone(), cluster, side))
        {
            [Some(ours), Some(theirs)] if ours == theirs => merged.extend(ours),
            [Some(ours), Some(theirs)] if range.is_empty() => {
                merged.extend(interleave_insertions(&ours, &theirs))
            }
            sides => {
                clean &= sides.iter().any(Option::is_none);
                merged.extend(sides.into_iter().flatten().flatten());
            }
        }
    }
    merged.extend(&kept[copied_until..]);
    let bytes = merged.iter().flat_map(|unit| &unit.bytes);
    (bytes.copied().collect(), clean)
}

/// Adds the changes from `base` to `version` to `hunks`. Returns the base, with the version's own
/// copy of each unit that it kept.
fn collect_hunks<'a>(
    base: &'a [Unit],
    version: &'a [Unit],
    side: MergeSide,
    hunks: &mut Vec<Hunk<'a>>,
) -> Vec<&'a Unit> {
    let mut kept: Vec<&Unit> = base.iter().collect();
    let mut add = |base, units| hunks.push(Hunk { side, base, units });
    for step in edit_script(base, version) {
        let (tag, old, new) = step.as_tag_tuple();
        let units = &version[new];
        if tag == DiffTag::Equal {
            old.zip(units).for_each(|(at, unit)| kept[at] = unit);
        } else if old.len() == units.len() {
            // Neighbours reworded one for one are separate changes, so the other side may add
            // between them.
            for (at, unit) in old.zip(units.chunks(1)) {
                add(at..at + 1, unit);
            }
        } else {
            add(old, units);
        }
    }
    kept
}

/// The units in `range` after the hunks of `side`, or `None` if that side has none in `cluster`.
fn apply_hunks<'a>(
    base: &[&'a Unit],
    range: Range<usize>,
    cluster: &[Hunk<'a>],
    side: MergeSide,
) -> Option<Vec<&'a Unit>> {
    let mut hunks = cluster.iter().filter(|hunk| hunk.side == side).peekable();
    hunks.peek()?;
    let (mut units, mut copied_until) = (Vec::new(), range.start);
    for hunk in hunks {
        units.extend(&base[copied_until..hunk.base.start]);
        units.extend(hunk.units);
        copied_until = hunk.base.end;
    }
    units.extend(&base[copied_until..range.end]);
    Some(units)
}

/// Joins two insertions at one place, so that each new item stays under the parent and heading that
/// it was given.
fn interleave_insertions<'a>(ours: &[&'a Unit], theirs: &[&'a Unit]) -> Vec<&'a Unit> {
    // Other lines are never shared: two code blocks start alike, and each needs its own fence.
    let shareable = |unit: &Unit| unit.is_item || unit.is_heading() || unit.is_blank();
    let alike = ours
        .iter()
        .zip(theirs)
        .take_while(|(a, b)| a == b && shareable(a))
        .count();
    let shared = end_of_content(&ours[..alike]).unwrap_or(0);
    let mut units = ours[..shared].to_vec();

    let mut rests = [ours[shared..].to_vec(), theirs[shared..].to_vec()];
    let shorter = usize::from(rests[1].len() <= rests[0].len());
    rests[shorter] = without_items_of(&rests[1 - shorter], &rests[shorter]);
    let mut sides = rests.each_ref().map(Vec::as_slice);
    let first_depth = |units: &[&Unit]| Some(units.iter().find(|it| !it.is_blank())?.depth());
    // Children of the item above go first, then its siblings and so on outwards, and new sections
    // last.
    while let [Some(our_depth), Some(their_depth)] = sides.map(first_depth) {
        let (side, depth) = (
            usize::from(their_depth > our_depth),
            our_depth.max(their_depth),
        );
        let is_shallower = |it: &&Unit| (it.is_heading() || it.is_item) && it.depth() < depth;
        let end = sides[side]
            .iter()
            .take_while(|it| !is_shallower(it))
            .count();
        let end = end_of_content(&sides[side][..end]).unwrap_or(end);
        units.extend(&sides[side][..end]);
        sides[side] = &sides[side][end..];
        if sides[side].iter().all(|unit| unit.is_blank()) {
            units.extend(std::mem::take(&mut sides[side]));
        }
    }
    units.extend(sides.concat());
    units
}

/// The inserted `units`, less each item that the `other` insertion has too, with all that is nested
/// in it. An item below a new heading is in another place, and stays.
fn without_items_of<'a>(other: &[&'a Unit], units: &[&'a Unit]) -> Vec<&'a Unit> {
    let content = |block: &[&'a Unit]| -> Vec<&'a Unit> {
        block.iter().copied().filter(|it| !it.is_blank()).collect()
    };
    let mut others: Vec<_> = outermost_blocks(other).map(|it| (0, content(it))).collect();
    let blocks: Vec<_> = outermost_blocks(units).collect();
    let mut items: Vec<_> = blocks.iter().map(|it| content(it)).enumerate().collect();
    items.retain(|(_, block)| block[0].is_item);
    let twice = pair_off(&mut items, &mut others, |(_, block)| block.clone());
    let twice: HashSet<usize> = twice.into_iter().map(|((index, _), _)| index).collect();
    let after_blocks = &units[blocks.iter().map(|block| block.len()).sum()..];
    let kept = (0..blocks.len()).filter(|index| !twice.contains(index));
    let kept = kept.flat_map(|index| blocks[index]);
    kept.chain(after_blocks).copied().collect()
}

/// Splits `units`, up to their first heading, into blocks: any blank lines, one unit, and all that
/// is indented below that unit.
fn outermost_blocks<'u, 'a>(mut units: &'u [&'a Unit]) -> impl Iterator<Item = &'u [&'a Unit]> {
    std::iter::from_fn(move || {
        let first = units.iter().position(|unit| !unit.is_blank())?;
        let head = Some(units[first]).filter(|unit| !unit.is_heading())?;
        let is_below = |unit: &&&Unit| unit.is_blank() || unit.indent() > head.indent();
        let end = first + 1 + units[first + 1..].iter().take_while(is_below).count();
        let length = end_of_content(&units[..end])?;
        units.split_off(..length)
    })
}

/// The index after the last unit that is not blank, if there is one.
fn end_of_content(units: &[&Unit]) -> Option<usize> {
    let last = units.iter().rposition(|unit| !unit.is_blank())?;
    Some(last + 1)
}
