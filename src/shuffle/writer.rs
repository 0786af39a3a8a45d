//! Writes sorted records as a run: in memory if the budget has room, and on disk if not.

use super::index::{ENTRY_BYTES, Index, LONGEST_SEPARATOR, RECORD_WEIGHT};
use super::order::common_prefix;
use super::packed::Packing;
use super::record::{self, Span};
use super::run::{Run, Spill, Storage};
use crate::runtime::{Context, Counters, Reservation, Sink, platform};
use crate::typed::short;
use crate::{Location, Result};

const WRITE_BYTES: usize = 256 << 10;
const TINY_RUN: usize = 256 << 10;
/// Larger runs keep their huge pages, since mapping one cannot be cancelled.
const SMALL_RUN: usize = 16 << 20;

pub struct RunWriter<'a> {
    context: &'a Context,
    target: Target,
    index: Index,
    block_bytes: usize,
    largest_block: usize,
    /// Blocks not yet written out, the open one last.
    bytes: Vec<u8>,
    block_start: usize,
    block_records: u64,
    last_record: usize,
    /// The start of the last key of the previous block.
    key_before: Vec<u8>,
    packing: Option<Packing>,
}

enum Target {
    Memory(Reservation),
    File(Box<dyn Sink>, Storage),
}

impl<'a> RunWriter<'a> {
    /// `size` is an upper estimate of the run's bytes.
    pub fn new(context: &'a Context, size: usize) -> Result<Self> {
        // The index of a resident run takes up to a sixteenth again.
        let target = match context.budget.reserve(size + size / 16) {
            Some(reservation) => Target::Memory(reservation),
            None => {
                let location = context.scratch_file();
                Target::File(location.create(&*context.host)?, Storage::Spilled(Spill(location)))
            }
        };
        Ok(Self::with_target(context, target, size))
    }

    pub fn shared(context: &'a Context, location: Location, size: usize) -> Result<Self> {
        let target = Target::File(location.create(&*context.host)?, Storage::Shared { location, offset: 0 });
        Ok(Self::with_target(context, target, size))
    }

    fn with_target(context: &'a Context, target: Target, size: usize) -> Self {
        // Even a tiny run has enough blocks to be shared among workers, whose reducer may be slow.
        let largest_block = if size < TINY_RUN { size / 64 + 1 } else { usize::MAX };
        context.budget.count_run(size);
        let block_bytes = context.budget.block_bytes(ENTRY_BYTES).min(largest_block);
        let capacity =
            if matches!(target, Target::Memory(_)) { size } else { size.min(WRITE_BYTES + 2 * block_bytes) };
        Self {
            context,
            target,
            index: Index::default(),
            block_bytes,
            largest_block,
            bytes: Vec::with_capacity(capacity + short::SPARE),
            block_start: 0,
            block_records: 0,
            last_record: 0,
            key_before: Vec::new(),
            packing: None,
        }
    }

    /// For a run that will take all of its estimate.
    pub fn populate(&mut self) {
        if self.bytes.capacity() <= SMALL_RUN {
            platform::populate(&mut self.bytes);
        }
    }

    #[inline(always)]
    pub fn push(&mut self, key: &[u8], value: &[u8]) -> Result<()> {
        self.last_record = self.bytes.len();
        record::write(&mut self.bytes, key, value);
        self.end_record()
    }

    /// Adds the record that is the first `length` of these bytes.
    #[inline(always)]
    pub(super) fn push_encoded(&mut self, bytes: &[u8], length: usize) -> Result<()> {
        self.last_record = self.bytes.len();
        short::append(&mut self.bytes, bytes, length);
        self.end_record()
    }

    #[inline(always)]
    fn end_record(&mut self) -> Result<()> {
        self.block_records += 1;
        if self.bytes.len() - self.block_start < self.block_bytes { Ok(()) } else { self.close_block() }
    }

    fn close_block(&mut self) -> Result<()> {
        let key_at = |start| Span::at(&self.bytes, start).key(&self.bytes);
        let (first, last) = (key_at(self.block_start), key_at(self.last_record));
        let needed =
            if self.index.len() == 0 { first.len() } else { common_prefix(first, &self.key_before) + 1 };
        let checksum = self.checksum();
        let size = (self.bytes.len() - self.block_start) as u64;
        self.index.push(&first[..needed.min(first.len())], size, self.block_records, checksum);
        self.block_bytes = self
            .context
            .budget
            .block_bytes(ENTRY_BYTES + needed.min(LONGEST_SEPARATOR))
            .min(self.largest_block);
        self.key_before.clear();
        self.key_before.extend_from_slice(&last[..last.len().min(LONGEST_SEPARATOR)]);
        self.open_block()
    }

    /// Packed blocks are sized by weight, since equal numbers take no bytes at all.
    pub(super) fn numbers_per_block(&self, numbers: usize) -> usize {
        self.context.budget.count_run(numbers * RECORD_WEIGHT as usize / 2);
        (self.context.budget.block_bytes(ENTRY_BYTES) / RECORD_WEIGHT as usize).max(16)
    }

    /// Adds a block that `fill` appends to the bytes it is given.
    pub(super) fn push_block(
        &mut self,
        separator: &[u8],
        records: u64,
        packing: Option<Packing>,
        fill: impl FnOnce(&mut Vec<u8>),
    ) -> Result<()> {
        self.packing = packing;
        fill(&mut self.bytes);
        let checksum = self.checksum();
        self.index.push(separator, (self.bytes.len() - self.block_start) as u64, records, checksum);
        self.open_block()
    }

    fn checksum(&self) -> u32 {
        if matches!(self.target, Target::File(..)) {
            crc32fast::hash(&self.bytes[self.block_start..])
        } else {
            0
        }
    }

    fn open_block(&mut self) -> Result<()> {
        if let Target::File(sink, _) = &mut self.target
            && self.bytes.len() >= WRITE_BYTES
        {
            sink.write(&self.bytes)?;
            self.bytes.clear();
        }
        (self.block_start, self.block_records) = (self.bytes.len(), 0);
        if self.index.len().is_multiple_of(64) { self.context.check() } else { Ok(()) }
    }

    pub fn finish(self) -> Result<Run> {
        self.finish_with(|_| Vec::new())
    }

    /// Ends a file with the bytes that `trailer` makes from the index.
    pub(super) fn finish_with(mut self, trailer: impl FnOnce(&Index) -> Vec<u8>) -> Result<Run> {
        if self.block_records > 0 {
            self.close_block()?;
        }
        self.index.shrink_to_fit();
        let storage = match self.target {
            Target::Memory(mut reservation) => {
                self.bytes.shrink_to_fit();
                reservation.shrink_to(self.bytes.len() + self.bytes.len() / 16);
                Storage::Memory { bytes: self.bytes, _reservation: reservation }
            }
            Target::File(mut sink, storage) => {
                sink.write(&self.bytes)?;
                sink.write(&trailer(&self.index))?;
                sink.finish()?;
                storage
            }
        };
        let run = Run { index: self.index, storage, packing: self.packing };
        if matches!(run.storage, Storage::Spilled(_)) {
            self.context.add(Counters { spilled_records: run.records(), ..Counters::default() });
        }
        Ok(run)
    }
}
