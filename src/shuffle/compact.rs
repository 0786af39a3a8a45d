//! Merges neighbouring runs until few enough are left to be read together within the budget.

use std::ops::Range;

use super::blocks::Blocks;
use super::index::Index;
use super::merge::window_bytes;
use super::packed::Ranks;
use super::run::Storage;
use super::{KeyRange, Merge, Run, RunWriter, Together, divide};
use crate::Result;
use crate::runtime::Context;

/// A range spans this many blocks of each run, so that the blocks at its edges, read twice, are few.
const BLOCKS_PER_RANGE: u64 = 4;
/// A range smaller than this costs more to hand out than it gains from the cache.
const LEAST_RANGE: u64 = 512 << 10;

fn indexes(runs: &[Run]) -> Vec<&Index> {
    runs.iter().map(|run| &run.index).collect()
}

/// Divides `range` into ranges that are small enough to stay in cache, and many enough for all threads.
pub fn small_ranges(context: &Context, runs: &[Run], range: &KeyRange, together: Together) -> Vec<KeyRange> {
    let indexes = indexes(runs);
    let block = |index: &&Index| index.weight(index.all()) / index.len().max(1) as u64;
    let weight = (BLOCKS_PER_RANGE * indexes.iter().map(block).sum::<u64>()).max(LEAST_RANGE);
    let weight = if together == Together::Parts { 1 } else { weight.min(context.budget.merge as u64 / 2) };
    divide(&indexes, range, weight, together)
}

/// How many runs one thread can merge. Sixteen blocks of each fit in its room: see `small_ranges`.
fn fan_in(context: &Context, runs: &[Run]) -> usize {
    let largest =
        |run: &Run| run.index.all().map(|block| run.index.size(block..block + 1)).max().unwrap_or(0);
    let usual = |run: &Run| run.index.size(run.index.all()) / run.index.len().max(1) as u64;
    let cost = |run: &Run| match run.storage {
        Storage::Memory { .. } => 8 * usual(run),
        _ if run.packing.is_some() => 8 * run.index.weight(run.index.all()) / run.index.len().max(1) as u64,
        _ => (8 * usual(run)).max(2 * largest(run)),
    };
    (context.budget.merge / runs.iter().map(cost).max().unwrap_or(0).max(1) as usize).max(2)
}

/// Returns runs and a range that hold the same records in the same order, in no more runs than fit.
pub fn compact(context: &Context, mut runs: Vec<Run>, mut range: KeyRange) -> Result<(Vec<Run>, KeyRange)> {
    // Decided once: merged runs have somewhat larger blocks, and asking again would add pass after pass.
    let fan_in = fan_in(context, &runs);
    loop {
        if runs.len() <= fan_in {
            return Ok((runs, range));
        }
        let excess = runs.len() - fan_in;
        let groups = excess.div_ceil(fan_in - 1).max(context.threads().min(fan_in / 2));
        // A cut names a run by its number, so a bounded range is first copied out of every run.
        let is_bounded = range.from.is_some() || range.to.is_some();
        let merged = if is_bounded { runs.len() } else { runs.len().min(excess + groups) };
        let size = merged.div_ceil(groups).min(fan_in);
        let untouched = runs.split_off(merged);
        let mut rest = runs.into_iter();
        let groups =
            (0..merged).step_by(size).map(|first| (first, rest.by_ref().take(size).collect::<Vec<_>>()));
        runs = context.map(groups.collect(), |(first, group)| {
            let range = range.for_runs(first..first + group.len());
            let mut writer = RunWriter::new(context, stored_size(&group, &range))?;
            merge_into(context, &group, &range, &mut writer)?;
            writer.finish()
        })?;
        runs.extend(untouched);
        range = KeyRange::default();
    }
}

/// An upper estimate of the bytes that `merge_into` writes.
pub(super) fn stored_size(runs: &[Run], range: &KeyRange) -> usize {
    let is_unpacked = Run::common_packing(runs).is_none();
    let size = |(number, run): (usize, &Run)| {
        let blocks = range.extent(number, &run.index).blocks;
        if is_unpacked && run.packing.is_some() {
            2 * run.index.weight(blocks)
        } else {
            run.index.size(blocks)
        }
    };
    runs.iter().enumerate().map(size).sum::<u64>() as usize
}

pub(super) fn merge_into(
    context: &Context,
    runs: &[Run],
    range: &KeyRange,
    writer: &mut RunWriter,
) -> Result<()> {
    if let ([run], None, None) = (runs, &range.from, &range.to) {
        return copy_blocks(context, run, run.index.all(), writer);
    }
    let mut ranks = Ranks::default();
    for range in small_ranges(context, runs, range, Together::Nothing) {
        if let Some(packing) = Run::common_packing(runs) {
            ranks.gather(context, runs, &range)?;
            packing.write(ranks.sort(false), writer)?;
            continue;
        }
        let mut merge = Merge::new(context, runs, &range)?;
        while let Some((key, value)) = merge.peek() {
            writer.push(key, value)?;
            merge.advance()?;
        }
    }
    Ok(())
}

pub(super) fn copy_blocks(
    context: &Context,
    run: &Run,
    blocks: Range<usize>,
    writer: &mut RunWriter,
) -> Result<()> {
    let mut blocks = Blocks::new(context, run, blocks, window_bytes(context, 1));
    while blocks.advance()? {
        for block in blocks.loaded.clone() {
            let (separator, records) = (run.index.separator(block), run.index.records(block..block + 1));
            writer.push_block(separator, records, run.packing, |out| {
                out.extend_from_slice(blocks.block(block))
            })?;
        }
    }
    Ok(())
}
