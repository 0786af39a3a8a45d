//! A run's sparse index: for each block, where it ends and a key that separates it from the one before.

use std::ops::Range;

use serde::{Deserialize, Serialize};

/// Longer separators are cut short, so that an index stays small beside its run.
pub const LONGEST_SEPARATOR: usize = 1024;

/// What a record costs to reduce, however few bytes it is stored in.
pub const RECORD_WEIGHT: u64 = 16;

/// Running totals up to the end of a block.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
struct Totals {
    separators: usize,
    bytes: u64,
    records: u64,
    checksum: u32,
}

/// What a block takes in its index, beside its separator.
pub const ENTRY_BYTES: usize = size_of::<Totals>();

/// No record of a block is below its separator, and no record of an earlier block is above it, unless the
/// separator was cut short.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Index {
    #[serde(with = "serde_bytes")]
    separators: Vec<u8>,
    blocks: Vec<Totals>,
}

impl Index {
    pub fn push(&mut self, separator: &[u8], bytes: u64, records: u64, checksum: u32) {
        let before = self.before(self.len());
        self.separators.extend_from_slice(&separator[..separator.len().min(LONGEST_SEPARATOR)]);
        let separators = self.separators.len();
        self.blocks.push(Totals {
            separators,
            bytes: before.bytes + bytes,
            records: before.records + records,
            checksum,
        });
    }

    pub fn extend(&mut self, other: &Self, blocks: Range<usize>) {
        for block in blocks {
            let one = block..block + 1;
            self.push(
                other.separator(block),
                other.size(one.clone()),
                other.records(one),
                other.checksum(block),
            );
        }
    }

    pub fn slice(&self, blocks: Range<usize>) -> Self {
        let mut slice = Self::default();
        slice.extend(self, blocks);
        slice
    }

    pub fn shrink_to_fit(&mut self) {
        self.separators.shrink_to_fit();
        self.blocks.shrink_to_fit();
    }

    pub fn len(&self) -> usize {
        self.blocks.len()
    }

    pub fn all(&self) -> Range<usize> {
        0..self.len()
    }

    fn before(&self, block: usize) -> Totals {
        block.checked_sub(1).map_or_else(Totals::default, |last| self.blocks[last])
    }

    pub fn separator(&self, block: usize) -> &[u8] {
        &self.separators[self.before(block).separators..self.blocks[block].separators]
    }

    pub fn checksum(&self, block: usize) -> u32 {
        self.blocks[block].checksum
    }

    pub fn offset(&self, block: usize) -> u64 {
        self.before(block).bytes
    }

    pub fn size(&self, blocks: Range<usize>) -> u64 {
        self.offset(blocks.end) - self.offset(blocks.start)
    }

    pub fn records(&self, blocks: Range<usize>) -> u64 {
        self.before(blocks.end).records - self.before(blocks.start).records
    }

    pub fn weight(&self, blocks: Range<usize>) -> u64 {
        self.size(blocks.clone()).max(self.records(blocks) * RECORD_WEIGHT)
    }

    /// How many blocks at the front have a separator for which `holds` is true.
    pub fn count_while(&self, holds: impl Fn(&[u8]) -> bool) -> usize {
        let (mut low, mut high) = (0, self.len());
        while low < high {
            let middle = low.midpoint(high);
            if holds(self.separator(middle)) { low = middle + 1 } else { high = middle }
        }
        low
    }
}
