//! Runs of numbers as 64-bit codes, which need neither keys nor a merge tree: a range of them is gathered and
//! sorted again while it is in cache. A block is its least number and each number's distance from it.
//!
//! The indexes hold the keys that `decimal` would give the same numbers, and `to_records` turns a block
//! into the records that they would be, so these runs can be cut and merged with runs of decimals.

use serde::{Deserialize, Serialize};

use super::blocks::Blocks;
use super::merge::window_bytes;
use super::range::{Edge, Extent, KeyRange, is_left};
use super::{Run, RunWriter, radix, record};
use crate::Result;
use crate::runtime::Context;
use crate::typed::decimal;
use crate::typed::notation::Notation;

/// The least number, the width of a distance, and padding that lets the last one be read as eight bytes.
const OVERHEAD: usize = 8 + 1 + 8;

/// Maps numbers' codes to the unsigned numbers that sort in the wanted order.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Packing {
    pub reverse: bool,
    pub notation: Notation,
}

impl Packing {
    #[inline(always)]
    fn flip(self) -> u64 {
        if self.reverse { u64::MAX >> 1 } else { 1 << 63 }
    }

    #[inline(always)]
    pub fn rank(self, number: i64) -> u64 {
        number as u64 ^ self.flip()
    }

    #[inline(always)]
    pub fn number(self, rank: u64) -> i64 {
        (rank ^ self.flip()) as i64
    }

    fn write_key(self, rank: u64, key: &mut Vec<u8>) {
        key.clear();
        decimal::write_key(self.notation.format(self.number(rank), &mut [0; _]), key);
        if self.reverse {
            decimal::invert(key);
        }
    }

    /// How many of the sorted `ranks` are left of `edge`, which is `exact` for an exact edge.
    fn left_of(self, ranks: &[u64], edge: Edge, exact: usize) -> usize {
        let Edge::Key { key, after_equal } = edge else { return exact };
        let mut own = key.to_vec();
        if self.reverse {
            decimal::invert(&mut own);
        }
        let whole = match self.notation {
            Notation::Fixed(places) => decimal::integer_of_key(&own, places).map(|number| self.rank(number)),
            Notation::Shortest => None,
        };
        ranks.partition_point(|&rank| {
            let ordering = whole.map(|edge| rank.cmp(&edge)).unwrap_or_else(|| {
                self.write_key(rank, &mut own);
                own[..].cmp(key)
            });
            is_left(after_equal, ordering)
        })
    }

    /// Replaces `out` with the loaded blocks as records, and returns where the last block's begin.
    pub(super) fn to_records(self, blocks: &Blocks, out: &mut Vec<u8>) -> usize {
        let (mut ranks, mut key, mut last_block) = (Vec::new(), Vec::new(), 0);
        out.clear();
        for block in blocks.loaded.clone() {
            last_block = out.len();
            unpack(blocks, block, &mut ranks);
            for rank in ranks.drain(..) {
                self.write_key(rank, &mut key);
                record::write(out, &key, self.notation.format(self.number(rank), &mut [0; _]));
            }
        }
        last_block
    }

    /// Appends sorted ranks to a run.
    pub fn write(self, ranks: &[u64], writer: &mut RunWriter) -> Result<()> {
        let mut key = Vec::new();
        for block in ranks.chunks(writer.numbers_per_block(ranks.len())) {
            let (least, width) = (block[0], width_of(block));
            self.write_key(least, &mut key);
            writer.push_block(&key, block.len() as u64, Some(self), |out| {
                out.extend_from_slice(&least.to_le_bytes());
                out.push(width as u8);
                let start = out.len();
                out.resize(start + block.len() * width + 8, 0);
                for (at, rank) in block.iter().enumerate() {
                    out[start + at * width..][..8].copy_from_slice(&(rank - least).to_le_bytes());
                }
            })?;
        }
        Ok(())
    }

    pub fn to_run(self, context: &Context, ranks: &[u64]) -> Result<Run> {
        let size = ranks.chunks(256).map(|block| OVERHEAD + block.len() * width_of(block)).sum::<usize>();
        let mut writer = RunWriter::new(context, size + size / 8)?;
        self.write(ranks, &mut writer)?;
        writer.finish()
    }
}

fn width_of(sorted: &[u64]) -> usize {
    (64 - (sorted[sorted.len() - 1] - sorted[0]).leading_zeros()).div_ceil(8) as usize
}

fn unpack(blocks: &Blocks, block: usize, ranks: &mut Vec<u64>) {
    let (least, rest) = blocks.block(block).split_first_chunk().unwrap();
    let (least, width, distances) = (u64::from_le_bytes(*least), usize::from(rest[0]), &rest[1..]);
    let mask = ((1_u128 << (8 * width)) - 1) as u64;
    let count = blocks.run.index.records(block..block + 1) as usize;
    ranks.extend(
        (0..count)
            .map(|at| least + (u64::from_le_bytes(*distances[at * width..].first_chunk().unwrap()) & mask)),
    );
}

/// Appends the ranks of one packed run that lie in `extent`.
fn read(context: &Context, run: &Run, extent: &Extent, packing: Packing, ranks: &mut Vec<u64>) -> Result<()> {
    let mut blocks = Blocks::new(context, run, extent.blocks.clone(), window_bytes(context, 1));
    while blocks.advance()? {
        for block in blocks.loaded.clone() {
            let start = ranks.len();
            unpack(&blocks, block, ranks);
            if block + 1 == extent.blocks.end {
                ranks.truncate(start + packing.left_of(&ranks[start..], extent.to, ranks.len() - start));
            }
            if block == extent.blocks.start {
                ranks.drain(start..start + packing.left_of(&ranks[start..], extent.from, 0));
            }
        }
    }
    Ok(())
}

/// The number of ranks in `extent`, if the run is packed.
pub(super) fn count(context: &Context, run: &Run, extent: &Extent) -> Result<Option<u64>> {
    let mut ranks = Vec::new();
    run.packing
        .map(|packing| read(context, run, extent, packing, &mut ranks).map(|()| ranks.len() as u64))
        .transpose()
}

/// Buffers for sorting ranks, kept from one use to the next.
#[derive(Default)]
pub struct Ranks {
    pub ranks: Vec<u64>,
    scratch: Vec<u64>,
}

impl Ranks {
    pub fn sort(&mut self, unique: bool) -> &[u64] {
        radix::sort(&mut self.ranks, &mut self.scratch);
        if unique && !self.ranks.is_empty() {
            // Unlike `dedup`, this has no branch to mispredict.
            let (ranks, mut kept) = (&mut self.ranks[..], 1);
            let mut before = ranks[0];
            for at in 1..ranks.len() {
                let rank = ranks[at];
                ranks[kept] = rank;
                kept += usize::from(rank != std::mem::replace(&mut before, rank));
            }
            self.ranks.truncate(kept);
        }
        &self.ranks
    }

    /// Replaces the ranks with those in a range of runs that are all packed, and returns how many there are.
    pub fn gather(&mut self, context: &Context, runs: &[Run], range: &KeyRange) -> Result<usize> {
        self.ranks.clear();
        for (number, run) in runs.iter().enumerate() {
            read(context, run, &range.extent(number, &run.index), run.packing.unwrap(), &mut self.ranks)?;
        }
        Ok(self.ranks.len())
    }
}
