//! Merges one key range of many runs with a tree of losers.

use std::hint::select_unpredictable;

use super::cursor::Cursor;
use super::order::{IS_LONGER, prefix_in};
use super::range::{Cut, Edge, Extent, KeyRange};
use super::run::Run;
use crate::Result;
use crate::runtime::Context;
use crate::typed::short;

/// Above every prefix, whose last byte is at most `IS_LONGER`.
const EXHAUSTED: u64 = u64::MAX;

#[derive(Clone, Copy)]
struct Player {
    prefix: u64,
    cursor: usize,
}

pub struct Merge<'a> {
    cursors: Vec<Cursor<'a>>,
    /// The winner, then the loser of each match. Cursor `c` enters below node `(c + cursors.len()) / 2`.
    tree: Vec<Player>,
    /// Bytes that all keys in the range share, and which prefixes therefore leave out.
    skip: usize,
    /// The last key of a window that its cursor has moved on from.
    unloaded_key: Vec<u8>,
}

/// How much of each of `runs` runs to read at once.
pub(super) fn window_bytes(context: &Context, runs: usize) -> usize {
    context.budget.merge / 4 / runs.max(1)
}

impl<'a> Merge<'a> {
    /// The merge starts on its first record.
    pub fn new(context: &'a Context, runs: &'a [Run], range: &'a KeyRange) -> Result<Self> {
        let mut cursors = Vec::new();
        for (number, run) in runs.iter().enumerate() {
            let mut cursor = Cursor::new(
                context,
                run,
                range.extent(number, &run.index),
                window_bytes(context, runs.len()),
            );
            if cursor.advance()? {
                cursors.push(cursor);
            }
        }
        let nobody = Player { prefix: EXHAUSTED, cursor: 0 };
        let mut merge = Self {
            tree: vec![nobody; cursors.len().max(1)],
            cursors,
            skip: range.shared_prefix(),
            unloaded_key: Vec::new(),
        };
        if !merge.cursors.is_empty() {
            merge.tree[0] = merge.play(1);
        }
        Ok(merge)
    }

    fn play(&mut self, node: usize) -> Player {
        if let Some(cursor) = node.checked_sub(self.cursors.len()) {
            return self.player(cursor);
        }
        let (one, other) = (self.play(2 * node), self.play(2 * node + 1));
        let (winner, loser) = if self.beats(one, other) { (one, other) } else { (other, one) };
        self.tree[node] = loser;
        winner
    }

    #[inline(always)]
    fn player(&self, cursor: usize) -> Player {
        let Cursor { bytes, record, .. } = &self.cursors[cursor];
        Player { prefix: prefix_in(bytes, record.key + self.skip, record.value), cursor }
    }

    #[inline(always)]
    fn beats(&self, one: Player, other: Player) -> bool {
        if one.prefix == other.prefix && one.prefix as u8 == IS_LONGER {
            return self.beats_further(one.cursor, other.cursor);
        }
        let rank = |player: Player| u128::from(player.prefix) << 64 | player.cursor as u128;
        rank(one) < rank(other)
    }

    /// For keys whose prefixes tie. Most differ within a few more, sooner than a call to `memcmp` would return.
    #[inline(always)]
    fn beats_further(&self, one: usize, other: usize) -> bool {
        let (first, second) = (&self.cursors[one], &self.cursors[other]);
        for depth in [7, 14, 21, 28] {
            let own = prefix_in(&first.bytes, first.record.key + self.skip + depth, first.record.value);
            let others = prefix_in(&second.bytes, second.record.key + self.skip + depth, second.record.value);
            if own != others || own as u8 != IS_LONGER {
                return (own, one) < (others, other);
            }
        }
        (&first.key()[self.skip..], one) < (&second.key()[self.skip..], other)
    }

    /// The current key and value.
    #[inline(always)]
    pub fn peek(&self) -> Option<(&[u8], &[u8])> {
        let winner = self.tree[0];
        (winner.prefix != EXHAUSTED).then(|| {
            let Cursor { bytes, record, .. } = &self.cursors[winner.cursor];
            (record.key(bytes), record.value(bytes))
        })
    }

    /// Moves to the next record, and says whether it has the same key.
    #[inline(always)]
    pub fn advance(&mut self) -> Result<bool> {
        let Player { cursor, prefix } = self.tree[0];
        let own = &mut self.cursors[cursor];
        let (before, stays) = (own.record, own.has_next_loaded());
        if !stays {
            own.key().clone_into(&mut self.unloaded_key);
        }
        let mut winner =
            if own.advance()? { self.player(cursor) } else { Player { prefix: EXHAUSTED, cursor } };
        let is_long = prefix as u8 == IS_LONGER;
        let is_same = |merge: &Self, next: Player| {
            let key = if stays { before.key(&merge.cursors[cursor].bytes) } else { &merge.unloaded_key };
            are_same(merge.cursors[next.cursor].key(), key)
        };
        // A key that repeats in its run wins again, however many other runs have it too.
        if winner.prefix == prefix && (!is_long || is_same(self, winner)) {
            return Ok(true);
        }
        let mut node = (cursor + self.cursors.len()) / 2;
        while node > 0 {
            let other = self.tree[node];
            let loses = self.beats(other, winner);
            self.tree[node] = select_unpredictable(loses, winner, other);
            winner = select_unpredictable(loses, other, winner);
            node /= 2;
        }
        self.tree[0] = winner;
        Ok(winner.prefix == prefix && (!is_long || winner.cursor > cursor && is_same(self, winner)))
    }

    /// Passes the values of the next key to `visit`, in order, and leaves that key in `key`. False at the end.
    #[inline(always)]
    pub fn next_group(
        &mut self,
        key: &mut Vec<u8>,
        mut visit: impl FnMut(&[u8]) -> Result<()>,
    ) -> Result<bool> {
        let Some((first, _)) = self.peek() else { return Ok(false) };
        key.clear();
        short::extend(key, first);
        while let Some((_, value)) = self.peek() {
            visit(value)?;
            if !self.advance()? {
                break;
            }
        }
        Ok(true)
    }
}

/// Neighbours in a merge share their starts, so their ends are compared first.
#[inline(always)]
fn are_same(one: &[u8], other: &[u8]) -> bool {
    one.last_chunk::<8>() == other.last_chunk() && one == other
}

/// Counts the records in a range, reading only the blocks at its edges.
pub fn count_records(context: &Context, runs: &[Run], range: &KeyRange) -> Result<u64> {
    let mut total = 0;
    for (number, run) in runs.iter().enumerate() {
        let Extent { blocks, from, to } = range.extent(number, &run.index);
        let inner = (blocks.start + 1).min(blocks.end)..blocks.end.saturating_sub(1);
        let edges = if blocks.len() < 2 {
            vec![Extent { blocks, from, to }]
        } else {
            total += run.index.records(inner.clone());
            let head = Extent { blocks: blocks.start..inner.start, from, to: Edge::Exact };
            vec![head, Extent { blocks: inner.end..blocks.end, from: Edge::Exact, to }]
        };
        for edge in edges {
            if let Some(count) = super::packed::count(context, run, &edge)? {
                total += count;
                continue;
            }
            let mut cursor = Cursor::new(context, run, edge, 0);
            while cursor.advance()? {
                total += 1;
            }
        }
    }
    Ok(total)
}

/// Whether the range's first key also has records before the range.
pub fn starts_mid_group(context: &Context, runs: &[Run], range: &KeyRange) -> Result<bool> {
    let Some(cut @ Cut { key, among: Some(_) }) = &range.from else { return Ok(false) };
    let at = |among| Cut { key: key.clone(), among };
    let group_end = range.to.iter().cloned().chain([at(Some((usize::MAX, 0)))]).min();
    let before = KeyRange { from: Some(at(None)), to: Some(cut.clone()) };
    let within = KeyRange { from: Some(cut.clone()), to: group_end };
    Ok(count_records(context, runs, &before)? > 0 && count_records(context, runs, &within)? > 0)
}
