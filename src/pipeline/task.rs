//! What one thread has made of its splits.

use std::ops::Range;

use super::{Journal, Stretch};
use crate::error::BadRecord;
use crate::input::{BadRecords, Chunk, Piece, Position, Reading, Record, Spot, for_each_record};
use crate::runtime::{Context, Counters};
use crate::shuffle::Run;
use crate::{Error, Location, Result};

pub struct MapTask<'a> {
    pub context: &'a Context,
    pub counters: Counters,
    /// Each run with the start of the unbroken stretch of input that it came from.
    pub(super) runs: Vec<(Position, Run)>,
    /// What a job with no shuffle gives instead, in files whose names start with `store`.
    pub(super) stretches: Vec<Stretch>,
    pub(super) store: &'a Location,
    pub(super) bad_records: BadRecords,
    pub(super) stretch: Position,
    pub(super) position: Position,
    pub(super) journal: Option<&'a Journal>,
    /// With a journal: its ticks at the last checkpoint, and what has been mapped since.
    pub(super) ticks: u32,
    pub(super) covered: Vec<Range<Spot>>,
}

impl<'a> MapTask<'a> {
    pub(super) fn new(context: &'a Context, store: &'a Location, journal: Option<&'a Journal>) -> Self {
        let (counters, runs, stretches, bad_records, stretch, position, covered) = Default::default();
        Self {
            context,
            counters,
            runs,
            stretches,
            store,
            bad_records,
            stretch,
            position,
            journal,
            ticks: 0,
            covered,
        }
    }

    /// Whether its runs must hold what came of its own splits, and nothing else.
    pub fn is_kept(&self) -> bool {
        self.journal.is_some()
    }

    pub fn add(&mut self, run: Option<Run>) {
        self.runs.extend(run.map(|run| (self.stretch, run)));
    }

    /// Gives `map` each chunk of the piece, and rejects the lines that do not decode.
    pub fn for_each_chunk(
        &mut self,
        piece: Piece,
        reading: &mut Reading,
        mut map: impl FnMut(Chunk, &mut Self) -> Result<()>,
    ) -> Result<()> {
        let size = piece.size();
        reading.read(piece, &mut |chunk, undecodable| match undecodable {
            None => map(chunk, self),
            Some(explain) => {
                self.counters.map_input_records += 1;
                self.reject(|| chunk.bad_record(0, chunk.bytes, explain()))
            }
        })?;
        self.advance(size);
        Ok(())
    }

    /// Gives `map` each record of the chunk. If a checkpoint falls due meanwhile it stops, and says where.
    #[inline(always)]
    pub fn for_each_record(
        &mut self,
        chunk: Chunk,
        mut map: impl FnMut(Record, &mut Self) -> Result<()>,
    ) -> Result<Option<Spot>> {
        let (mut passed, mut before, mut reached) = (Counters::default(), None, None);
        let outcome = for_each_record(
            chunk,
            &mut passed,
            #[inline(always)]
            |record| {
                if self.is_due() && before.is_some() {
                    reached = Some(chunk.spot(record.start, before));
                    return Err(Error::Cancelled);
                }
                before = Some(record.start);
                map(record, self)
            },
        );
        self.counters.add(passed);
        if reached.is_some() { Ok(reached) } else { outcome.map(|()| None) }
    }

    /// Counts bytes of the input as mapped.
    pub fn advance(&mut self, bytes: u64) {
        self.counters.bytes_read += bytes;
        self.context.advance(bytes);
    }

    /// Skips a bad record if the job may, and fails with it if not.
    #[cold]
    pub fn reject(&mut self, describe: impl FnOnce() -> BadRecord) -> Result<()> {
        self.counters.bad_records += 1;
        self.bad_records.skip(self.context, self.position, describe)
    }
}
