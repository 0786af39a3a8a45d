//! Cuts the merged order of all runs into ranges of equal weight, from their indexes alone.

use std::cmp::Ordering;
use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::index::{Index, LONGEST_SEPARATOR};

/// A place in the merged order: before all records with `key`, or among them, at a block of one run.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Cut {
    pub key: Vec<u8>,
    /// The run and the block.
    pub among: Option<(usize, usize)>,
}

/// Where a cut falls in one run.
#[derive(Clone, Copy)]
pub enum Edge<'a> {
    /// Between two blocks, or at an end of the run.
    Exact,
    /// Inside a block: keys below `key` are left of it, and so are equal ones if `after_equal`.
    Key { key: &'a [u8], after_equal: bool },
}

/// Whether a key that compares so with an edge's own key is left of the edge.
pub fn is_left(after_equal: bool, ordering: Ordering) -> bool {
    ordering.is_lt() || (after_equal && ordering.is_eq())
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct KeyRange {
    pub from: Option<Cut>,
    pub to: Option<Cut>,
}

/// The blocks of one run that a range touches. The edges are in the first and the last of them.
pub struct Extent<'a> {
    pub blocks: Range<usize>,
    pub from: Edge<'a>,
    pub to: Edge<'a>,
}

impl Cut {
    /// How many blocks start left of the cut, and where it is in the last of those.
    fn locate(&self, run: usize, index: &Index) -> (usize, Edge<'_>) {
        let after_equal = match self.among {
            Some((own, block)) if own == run => return (block.min(index.len()), Edge::Exact),
            among => among.is_some_and(|(own, _)| run < own),
        };
        match index.count_while(|separator| is_left(after_equal, separator.cmp(&self.key))) {
            0 => (0, Edge::Exact),
            blocks => (blocks, Edge::Key { key: &self.key, after_equal }),
        }
    }
}

impl KeyRange {
    pub fn extent(&self, run: usize, index: &Index) -> Extent<'_> {
        let (before, from) = self.from.as_ref().map_or((0, Edge::Exact), |cut| cut.locate(run, index));
        let (end, to) = self.to.as_ref().map_or((index.len(), Edge::Exact), |cut| cut.locate(run, index));
        let start = before - usize::from(matches!(from, Edge::Key { .. }));
        Extent { blocks: start.min(end)..end, from, to }
    }

    /// The same range for only these runs, numbered from zero.
    pub fn for_runs(&self, runs: Range<usize>) -> Self {
        let renumber = |cut: &Cut| Cut {
            key: cut.key.clone(),
            among: cut.among.and_then(|(run, block)| Some((run.checked_sub(runs.start)?, block))),
        };
        Self { from: self.from.as_ref().map(renumber), to: self.to.as_ref().map(renumber) }
    }

    pub fn weight(&self, indexes: &[&Index]) -> u64 {
        indexes.iter().enumerate().map(|(run, index)| index.weight(self.extent(run, index).blocks)).sum()
    }

    /// How many bytes every key in the range starts with alike.
    pub fn shared_prefix(&self) -> usize {
        self.from
            .as_ref()
            .zip(self.to.as_ref())
            .map_or(0, |(from, to)| super::order::common_prefix(&from.key, &to.key))
    }
}

/// What must never be divided between ranges.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum Together {
    Nothing,
    Groups,
    Parts,
    /// What `Parts` means when there is only one.
    Everything,
}

impl Together {
    pub fn groups_if(condition: bool) -> Self {
        if condition { Self::Groups } else { Self::Nothing }
    }

    /// How much of a key may be used to cut at.
    fn shorten(self, key: &[u8]) -> &[u8] {
        match self {
            Self::Nothing | Self::Groups => key,
            Self::Parts => &key[..key.len().min(super::partition::PREFIX_BYTES)],
            Self::Everything => &[],
        }
    }
}

/// Divides `range` into consecutive ranges of about `weight` each.
pub fn divide(indexes: &[&Index], range: &KeyRange, weight: u64, together: Together) -> Vec<KeyRange> {
    // A few samples from each run for each range are enough, and keep this serial step short.
    let sample_weight = weight / (2 * indexes.len().max(1) as u64);
    let mut samples = Vec::new();
    for (run, index) in indexes.iter().enumerate() {
        let blocks = range.extent(run, index).blocks;
        let mut start = blocks.start;
        for end in blocks.start + 1..=blocks.end {
            if index.weight(start..end) >= sample_weight || end == blocks.end {
                let key = together.shorten(index.separator(start));
                samples.push((super::order::prefix(key), key, run, start, index.weight(start..end)));
                start = end;
            }
        }
    }
    samples.sort();
    let mut ranges = Vec::new();
    let (mut from, mut gathered, mut key_before) = (range.from.clone(), 0, &[][..]);
    for (_, key, run, block, sample_weight) in samples {
        if gathered >= weight {
            let is_heavy = key == key_before && key.len() < LONGEST_SEPARATOR;
            let cut = Some(Cut {
                key: key.to_vec(),
                among: (is_heavy && together == Together::Nothing).then_some((run, block)),
            });
            if cut > from
                && (key != key_before || together == Together::Nothing)
                && (range.to.is_none() || cut < range.to)
            {
                ranges.push(KeyRange { from: std::mem::replace(&mut from, cut.clone()), to: cut });
                gathered = 0;
            }
        }
        gathered += sample_weight;
        key_before = key;
    }
    ranges.push(KeyRange { from, to: range.to.clone() });
    ranges
}
