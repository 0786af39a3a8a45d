//! Lets a job be resumed. Every few seconds each thread puts what it has mapped in files, and hands those over with
//! the spots that they cover.

use std::ops::Range;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::sync::mpsc::{RecvTimeoutError, channel};
use std::time::Duration;

use super::{MapTask, Mapper, Stretch};
use crate::Result;
use crate::input::{BadRecords, Piece, Position, Reading, Spot, count_lines, spot};
use crate::runtime::Counters;
use crate::shuffle::shared::{Outline, export};
use crate::shuffle::{KeyRange, Run};

/// All that came of some of the input.
pub struct Checkpoint {
    pub covered: Vec<Range<Spot>>,
    pub runs: Vec<(Position, Outline)>,
    pub stretches: Vec<Stretch>,
    pub counters: Counters,
    pub bad_records: BadRecords,
}

pub struct Journal {
    pub keep: Box<dyn Fn(Checkpoint) -> Result<()> + Send + Sync>,
    pub interval: Duration,
    /// Whether a thread also hands over what it has when it ends.
    pub keeps_all: bool,
    /// How many intervals have passed. Reading the clock for each record would be slow.
    pub ticks: AtomicU32,
}

impl Journal {
    pub(super) fn ticking<T>(&self, work: impl FnOnce() -> T) -> T {
        let (working, ended) = channel::<()>();
        std::thread::scope(|scope| {
            scope.spawn(move || {
                while ended.recv_timeout(self.interval) == Err(RecvTimeoutError::Timeout) {
                    self.ticks.fetch_add(1, Relaxed);
                }
            });
            let _working = working;
            work()
        })
    }
}

/// The runs of each unbroken stretch of input.
pub(super) fn by_stretch(runs: Vec<(Position, Run)>) -> Vec<(Position, Vec<Run>)> {
    let mut stretches = Vec::<(Position, Vec<Run>)>::new();
    for (start, run) in runs {
        match stretches.last_mut() {
            Some((last, runs)) if *last == start => runs.push(run),
            _ => stretches.push((start, vec![run])),
        }
    }
    stretches
}

impl MapTask<'_> {
    /// Whether the mapper is to seal what it has, and call `checkpoint`.
    #[inline(always)]
    pub fn is_due(&self) -> bool {
        self.journal.is_some_and(|journal| journal.ticks.load(Relaxed) != self.ticks)
    }

    /// Maps what earlier runs have left of a piece.
    pub(super) fn map_rest(
        &mut self,
        mapper: &mut dyn Mapper,
        piece: Piece,
        reading: &mut Reading,
        is_ordered: bool,
    ) -> Result<()> {
        let extent = piece.extent();
        let gaps = piece.source().gaps(&extent);
        if gaps.is_empty() {
            self.advance(piece.size());
        }
        for (piece, gap) in std::iter::repeat_n(piece, gaps.len()).zip(gaps) {
            let own = gap.start.max(extent.start)..gap.end.min(extent.end);
            if self.covered.last().is_none_or(|last| last.end != own.start) {
                if is_ordered || self.covered.is_empty() {
                    mapper.seal(self)?;
                    self.stretch = spot::position(own.start);
                }
                self.covered.push(own.start..own.start);
            }
            (self.position, reading.window) = (spot::position(own.start), Some(gap));
            mapper.map(piece, reading, self)?;
            self.covered.last_mut().expect("it covers this piece").end = own.end;
            if self.is_due() {
                mapper.seal(self)?;
                self.checkpoint(own.end)?;
            }
        }
        Ok(())
    }

    /// Hands over all that came of the records before `reached`.
    #[cold]
    pub fn checkpoint(&mut self, reached: Spot) -> Result<()> {
        let (Some(journal), Some(last)) = (self.journal, self.covered.last_mut()) else { return Ok(()) };
        last.end = reached;
        let mut covered = std::mem::replace(&mut self.covered, vec![reached..reached; 1]);
        covered.retain(|range| !range.is_empty());
        (self.stretch, self.position) = (spot::position(reached), spot::position(reached));
        if let Some(first) = covered.first() {
            let export = |(number, (start, runs))| {
                let location = self.store.with_suffix(&format!("{:x}-{number}", first.start));
                Ok((start, export(self.context, runs, KeyRange::default(), location)?))
            };
            let runs = by_stretch(std::mem::take(&mut self.runs))
                .into_iter()
                .enumerate()
                .map(export)
                .collect::<Result<_>>()?;
            let (stretches, mut bad_records) =
                (std::mem::take(&mut self.stretches), std::mem::take(&mut self.bad_records));
            count_lines(&*self.context.host, bad_records.kept.values_mut())?;
            // A later run counts the bytes that it passes over.
            let mut counters = std::mem::take(&mut self.counters);
            self.counters.bytes_read = std::mem::take(&mut counters.bytes_read);
            (journal.keep)(Checkpoint { covered, runs, stretches, counters, bad_records })?;
        }
        self.ticks = journal.ticks.load(Relaxed);
        Ok(())
    }
}
