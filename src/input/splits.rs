//! Hands out the input, a split at a time.
//!
//! Each worker owns a span of neighbouring units and takes them from the front, so what it maps is mostly
//! one stretch of the input. An idle worker takes the back half of the longest span, and when none is
//! left, takes turns with the reader of a stream.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::{Arc, Mutex};

use serde::{Deserialize, Serialize};

use super::read::CHUNK_BYTES;
use super::stream::Stream;
use super::{Piece, Source, Wants, ahead, bzip2_blocks, limit};
use crate::runtime::{Context, Expected, Host};
use crate::{Location, Result};

/// Opening a file costs about as much as reading this many bytes.
const FILE_WEIGHT: u64 = 4096;
/// A unit has at most this many remote files, which are asked for together.
const REMOTE_BATCH: u64 = 16;
/// How many requests all workers together make ahead of need, and how many units each looks through for them.
const REQUESTS_AHEAD: usize = 96;
const UNITS_AHEAD: u64 = 256;

/// A unit, and the number of the cut if it is a stream. Positions rise in input order.
pub type Position = (u64, u64);

#[derive(Clone, Serialize, Deserialize)]
pub struct Split {
    pub position: Position,
    /// The position of the split that comes right after this one in the input.
    pub next: Position,
    pub pieces: Vec<Piece>,
}

/// Where a map task gets its splits.
pub trait Supply: Sync {
    fn next(&self, context: &Context, worker: usize) -> Result<Option<Split>>;
}

#[derive(Clone, Copy)]
pub struct SplitSizes {
    pub usual: u64,
    /// The portions of a source whose size is unknown start at this size.
    pub first: u64,
    /// The portions of a stream that workers share grow to this size.
    pub largest: u64,
}

enum Units {
    /// One unit: small pieces, read together.
    Batch(Vec<(Arc<Source>, Option<Range<u64>>)>),
    /// A unit for each step through the range.
    Ranges { source: Arc<Source>, range: Range<u64>, step: u64 },
    /// One unit, cut as it is read. It is one source, or all those of an input that has a limit.
    Stream(VecDeque<Arc<Source>>),
}

struct OpenStream {
    unit: u64,
    /// The first is being read.
    sources: VecDeque<Arc<Source>>,
    /// How many more records may be read, if there is a limit.
    left: Option<u64>,
    /// `None` until the first turn.
    stream: Option<Stream>,
    cuts: u64,
    last_reader: Option<usize>,
    is_shared: bool,
    is_over: bool,
}

enum Turn {
    Split(Split),
    Stream(Arc<Mutex<OpenStream>>),
}

#[derive(Default)]
struct Worker {
    span: Range<u64>,
    /// A worker that has not started keeps its first unit, so a tiny input still reaches every worker.
    has_started: bool,
    stream: Option<Arc<Mutex<OpenStream>>>,
}

/// The reads that a worker has started for its next units, in order.
#[derive(Default)]
struct Started {
    /// The units that have been looked through.
    units: Range<u64>,
    /// Each with its unit and its bytes.
    reads: VecDeque<(u64, u64, Option<Expected>)>,
}

pub struct Splits {
    /// With the number of the first unit of each.
    units: Vec<(u64, Units)>,
    workers: Vec<Mutex<Worker>>,
    /// For each worker, if any source is remote.
    started: Vec<Mutex<Started>>,
    wants: Wants,
    sizes: SplitSizes,
    /// How many threads all streams together may decompress on.
    decoders: Arc<usize>,
}

impl Splits {
    pub fn new(
        context: &Context,
        pieces: Vec<Piece>,
        workers: usize,
        wants: Wants,
        sizes: SplitSizes,
    ) -> Result<Self> {
        let split_bytes = sizes.usual;
        let pieces = pieces.into_iter().filter(|piece| !piece.source().is_done()).collect();
        let pieces = super::csv_ranges::cut(context, pieces, split_bytes, workers)?;
        let is_remote = |source: &Source| matches!(source.location, Location::Remote(_));
        let has_remote = pieces.iter().any(|piece| is_remote(piece.source()));
        // Requests are large, but not so large that some worker gets none.
        let share = pieces.iter().map(Piece::size).sum::<u64>() / (2 * workers.max(1) as u64);
        let step_of = |source: &Source| {
            let is_cut_coarsely = is_remote(source) && split_bytes >= 64 << 10 && source.rows.is_none();
            if is_cut_coarsely {
                ahead::block_bytes(context).min(share).max(split_bytes)
            } else {
                split_bytes
            }
        };
        let is_small = |source: &Source| {
            // One request then brings all of a file, where its head and its range would take two.
            let most = if source.head().is_some() && !source.version.in_order {
                step_of(source)
            } else {
                split_bytes
            };
            source.split.is_some()
                || source.header.is_some()
                || source.expected_bytes().is_some_and(|bytes| bytes <= most)
        };
        let ranges = seekable_ranges(&*context.host, &pieces, is_small)?;
        let sized = pieces.iter().map(Piece::source).zip(ranges).flat_map(|(source, range)| {
            let ranges =
                range.map_or(vec![None], |range| source.remaining(range).into_iter().map(Some).collect());
            ranges.into_iter().map(|range| (Arc::clone(source), range, is_small(source)))
        });
        let (mut units, mut count, mut batch_weight) = (Vec::new(), 0, 0);
        for (source, range, is_small) in sized {
            let (first, step) = (count, step_of(&source));
            if is_small {
                // Starting a command is work enough for a unit.
                let opening = match source.location {
                    _ if source.split.is_some() => split_bytes,
                    Location::Remote(_) => FILE_WEIGHT.max(split_bytes / REMOTE_BATCH),
                    _ => FILE_WEIGHT,
                };
                let weight = range
                    .as_ref()
                    .map_or(source.expected_bytes().unwrap_or(0), |range| range.end - range.start)
                    + opening;
                batch_weight += weight;
                match units.last_mut() {
                    Some((_, Units::Batch(batch))) if batch_weight <= split_bytes => {
                        batch.push((source, range))
                    }
                    _ => {
                        units.push((first, Units::Batch(vec![(source, range)])));
                        (count, batch_weight) = (count + 1, weight);
                    }
                }
            } else if let Some(range) = range {
                count += (range.end - range.start).div_ceil(step);
                units.push((first, Units::Ranges { source, range, step }));
            } else if let Some((_, Units::Stream(earlier))) = units.last_mut()
                && source.limit.is_some()
                && earlier[0].reader.input == source.reader.input
            {
                earlier.push_back(source);
            } else {
                count += 1;
                units.push((first, Units::Stream([source].into())));
            }
        }
        let edge = |worker: usize| (count * worker as u64).div_ceil(workers as u64);
        let decoders = Arc::new(workers.min(context.settings.memory / 8 / bzip2_blocks::THREAD_BYTES));
        let started = (0..if has_remote { workers } else { 0 }).map(|_| Mutex::default()).collect();
        let workers = (0..workers)
            .map(|worker| Mutex::new(Worker { span: edge(worker)..edge(worker + 1), ..Worker::default() }));
        Ok(Self { units, workers: workers.collect(), started, wants, sizes, decoders })
    }

    /// The workers that have something to start on.
    pub fn busy_workers(&self) -> Vec<usize> {
        let has_stream = self.units.iter().any(|(_, units)| matches!(units, Units::Stream(_)));
        (0..self.workers.len())
            .filter(|&worker| has_stream || !self.workers[worker].lock().unwrap().span.is_empty())
            .collect()
    }

    /// Takes the worker's next unit, or else part of another's span, or else a share in a stream.
    fn take(&self, worker: usize) -> Option<Turn> {
        loop {
            let mut own = self.workers[worker].lock().unwrap();
            own.has_started = true;
            if let Some(stream) = &own.stream {
                return Some(Turn::Stream(Arc::clone(stream)));
            }
            if let Some(unit) = own.span.next() {
                return Some(self.begin(unit, &mut own));
            }
            drop(own);
            let spare =
                |other: &Worker| (other.span.end - other.span.start + u64::from(other.has_started)) / 2;
            let mut victim =
                self.workers.iter().max_by_key(|other| spare(&other.lock().unwrap()))?.lock().unwrap();
            let taken = victim.span.end - spare(&victim)..victim.span.end;
            victim.span.end = taken.start;
            drop(victim);
            if !taken.is_empty() {
                self.workers[worker].lock().unwrap().span = taken;
                continue;
            }
            // Starting from the next worker spreads helpers over the streams.
            let mut others =
                (1..self.workers.len()).map(|step| &self.workers[(worker + step) % self.workers.len()]);
            let shared = others.find_map(|other| {
                let mut other = other.lock().unwrap();
                let waiting = other
                    .span
                    .clone()
                    .next()
                    .filter(|&unit| matches!(self.units_of(unit).1, Units::Stream(_)));
                if let (None, Some(unit)) = (&other.stream, waiting) {
                    other.span.start += 1;
                    self.begin(unit, &mut other);
                }
                other.stream.clone()
            })?;
            return Some(Turn::Stream(shared));
        }
    }

    fn units_of(&self, unit: u64) -> &(u64, Units) {
        &self.units[self.units.partition_point(|(first, _)| *first <= unit) - 1]
    }

    fn pieces_of(&self, unit: u64) -> Vec<Piece> {
        match self.units_of(unit) {
            (_, Units::Batch(batch)) => {
                batch.iter().cloned().map(|(source, range)| piece(source, range)).collect()
            }
            (first, Units::Ranges { source, range, step }) => {
                let start = range.start + (unit - first) * step;
                vec![Piece::Range(Arc::clone(source), start..range.end.min(start + step))]
            }
            (_, Units::Stream(sources)) => vec![Piece::Whole(Arc::clone(&sources[0]))],
        }
    }

    fn begin(&self, unit: u64, owner: &mut Worker) -> Turn {
        let (_, Units::Stream(sources)) = self.units_of(unit) else {
            return Turn::Split(Split {
                position: (unit, 0),
                next: (unit + 1, 0),
                pieces: self.pieces_of(unit),
            });
        };
        let open = OpenStream {
            unit,
            sources: sources.clone(),
            left: sources[0].limit,
            stream: None,
            cuts: 0,
            last_reader: None,
            is_shared: false,
            is_over: false,
        };
        Turn::Stream(Arc::clone(owner.stream.insert(Arc::new(Mutex::new(open)))))
    }

    fn cut(&self, context: &Context, open: &mut OpenStream) -> Result<Split> {
        // A failure leaves the stream over, so that nobody else reads on after it.
        open.is_over = true;
        let source = Arc::clone(&open.sources[0]);
        // Lines are counted whole.
        let wants = if open.left.is_some() { Wants::Lines } else { self.wants };
        let mut stream = open
            .stream
            .take()
            .map_or_else(|| Stream::open(context, &source, wants, Some(&self.decoders), Vec::new()), Ok)?;
        // Workers that take turns make a run of each cut, so cuts grow with the stream.
        let largest = if open.is_shared { self.sizes.largest } else { 0 }.max(CHUNK_BYTES as u64);
        let least = if source.stored_bytes().is_some() { self.sizes.usual } else { self.sizes.first };
        let length = (stream.offset() / 4).min(largest).max(least);
        let mut portion = stream.next(context, length as usize, Vec::new())?;
        let position = (open.unit, open.cuts);
        open.cuts += 1;
        if let Some(left) = &mut open.left {
            limit::count(context, &source, &mut portion, left)?;
        }
        open.sources.drain(..usize::from(stream.is_finished()));
        open.is_over = open.sources.is_empty() || open.left == Some(0);
        open.stream = Some(stream).filter(|stream| !open.is_over && !stream.is_finished());
        let next = if open.is_over { (open.unit + 1, 0) } else { (open.unit, open.cuts) };
        Ok(Split { position, next, pieces: vec![Piece::Portion(source, portion)] })
    }
}

impl Supply for Splits {
    fn next(&self, context: &Context, worker: usize) -> Result<Option<Split>> {
        let split = self.hand_out(context, worker)?;
        if let Some(started) = self.started.get(worker) {
            let started = &mut *started.lock().unwrap();
            match &split {
                Some(split) => self.read_ahead(context, worker, split.position.0, started)?,
                None => *started = Started::default(),
            }
        }
        Ok(split)
    }
}

impl Splits {
    /// Starts the reads of the unit that a worker has just taken, and of those that follow in its span.
    fn read_ahead(
        &self,
        context: &Context,
        worker: usize,
        current: u64,
        started: &mut Started,
    ) -> Result<()> {
        let span = self.workers[worker].lock().unwrap().span.clone();
        let end = if span.start == current + 1 { span.end } else { current + 1 };
        if !started.units.contains(&current) {
            started.units = current..current;
        }
        // What another worker has taken over is that one's to read.
        started.units = current..started.units.end.min(end);
        let Started { units, reads } = started;
        reads.retain(|(unit, ..)| units.contains(unit));
        let most = REQUESTS_AHEAD.div_ceil(self.workers.len()).max(5);
        let mut bytes: u64 = reads.iter().map(|(_, bytes, _)| bytes).sum();
        while units.end < end.min(current + UNITS_AHEAD)
            && reads.len() < most
            && bytes <= ahead::room(context)
        {
            for piece in self.pieces_of(units.end) {
                // A stream has made its first read by the time that it gives a split.
                let is_open = units.end == current && matches!(self.units_of(current).1, Units::Stream(_));
                if let Some(range) = ahead::first_read(context, &piece).filter(|_| !is_open) {
                    let length = range.end - range.start;
                    reads.push_back((units.end, length, piece.source().expect(&*context.host, range)?));
                    bytes += length;
                }
            }
            units.end += 1;
        }
        Ok(())
    }

    /// The next split, for a reader elsewhere, so nothing is read ahead for it.
    pub fn hand_out(&self, context: &Context, worker: usize) -> Result<Option<Split>> {
        loop {
            let shared = match self.take(worker) {
                None => return Ok(None),
                Some(Turn::Split(split)) => return Ok(Some(split)),
                Some(Turn::Stream(shared)) => shared,
            };
            let mut open = shared.lock().unwrap();
            if !open.is_over {
                open.is_shared |= open.last_reader.replace(worker).is_some_and(|last| last != worker);
                return self.cut(context, &mut open).map(Some);
            }
            for other in &self.workers {
                other.lock().unwrap().stream.take_if(|stream| Arc::ptr_eq(stream, &shared));
            }
        }
    }
}

pub(super) fn piece(source: Arc<Source>, range: Option<Range<u64>>) -> Piece {
    match range {
        Some(range) => Piece::Range(source, range),
        None => Piece::Whole(source),
    }
}

/// The bytes of each piece that can be read by range. A small file is not opened here just to find out.
pub(super) fn seekable_ranges(
    host: &dyn Host,
    pieces: &[Piece],
    is_small: impl Fn(&Source) -> bool,
) -> Result<Vec<Option<Range<u64>>>> {
    const HEADS_AT_ONCE: usize = 1024;
    let may_seek = |source: &Source| {
        source.split.is_none() && (source.rows.is_some() || !(is_small(source) || source.version.in_order))
    };
    let mut ranges = Vec::with_capacity(pieces.len());
    for pieces in pieces.chunks(HEADS_AT_ONCE) {
        let mut heads = Vec::new();
        for piece in pieces {
            if let Piece::Whole(source) = piece
                && let Some(head) = source.head().filter(|_| may_seek(source))
            {
                heads.extend(source.expect(host, head)?);
            }
        }
        for piece in pieces {
            let source = piece.source();
            ranges.push(match piece {
                Piece::Range(_, range) => Some(range.clone()),
                _ => (may_seek(source) && source.is_seekable(host)?).then(|| 0..piece.size()),
            });
        }
    }
    Ok(ranges)
}
