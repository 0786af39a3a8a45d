//! The second phase: finished records come out of numbered ranges, in parallel, and go into parts in order.

use super::{ShuffleJob, scan};
use crate::Result;
use crate::input::{Reading, Split, Wants};

use crate::output::{Emitter, Numbering, Part, Target, write_ranges};
use crate::runtime::Context;
use crate::shuffle::compact::{compact, small_ranges};
use crate::shuffle::{KeyRange, Run, Together, starts_mid_group};
use crate::typed::short;

/// Smaller row groups compress badly, and are not worth a thread.
const LEAST_GROUP: u64 = 1 << 20;

pub trait Ranges: Sync {
    fn len(&self) -> usize;

    /// Of all ranges, for the progress bar.
    fn bytes(&self) -> u64;

    /// Whether each part lies in one range.
    fn are_parts(&self) -> bool;

    /// One thread's means of reading ranges.
    fn reader<'a>(&'a self, context: &'a Context) -> Box<dyn RangeReader + 'a>;
}

pub trait RangeReader {
    /// How many records `emit` would give.
    fn count(&mut self, range: usize) -> Result<u64>;

    fn emit(&mut self, range: usize, out: &mut Emitter) -> Result<()>;
}

pub fn count(context: &Context, ranges: &dyn Ranges) -> Result<Vec<u64>> {
    // Several ranges share a reader, and so its buffers.
    let numbers: Vec<_> = (0..ranges.len()).collect();
    let groups = numbers.chunks(numbers.len().div_ceil(8 * context.threads()).max(1)).collect();
    let count = |numbers: &[usize]| {
        let mut reader = ranges.reader(context);
        numbers.iter().map(|&range| context.check().and_then(|()| reader.count(range))).collect()
    };
    Ok(context.map::<_, Vec<u64>>(groups, count)?.concat())
}

/// If the records `are_numbered`, `place` is where these ranges stand among all of the job's, unless they are all.
pub fn write(
    context: &Context,
    ranges: &dyn Ranges,
    target: &Target,
    are_numbered: bool,
    place: Option<Numbering>,
) -> Result<Vec<Part>> {
    let mut numberings = vec![None; ranges.len()];
    if are_numbered {
        let counts = count(context, ranges)?;
        let mut place = place.unwrap_or(Numbering { before: 0, total: counts.iter().sum() });
        for (numbering, count) in numberings.iter_mut().zip(counts) {
            *numbering = Some(place);
            place.before += count;
        }
    }
    let range_bytes = ranges.bytes().div_ceil(ranges.len().max(1) as u64);
    context.begin_phase(range_bytes * ranges.len() as u64);
    // A row group ends with its range, so neighbours are written as one. All threads get as many groups.
    let together = if let Some(style) = target.style().filter(|_| target.is_parquet() && !ranges.are_parts())
    {
        let groups = ranges
            .bytes()
            .div_ceil(style.group_bytes(context) as u64)
            .next_multiple_of(context.threads() as u64);
        ranges.len().div_ceil(groups.min(ranges.bytes() / LEAST_GROUP).max(1) as usize).max(1)
    } else {
        1
    };
    let numberings: Vec<_> = numberings.into_iter().step_by(together).collect();
    write_ranges(context, target, &numberings, ranges.are_parts(), || {
        let mut reader = ranges.reader(context);
        move |number: usize, out: &mut Emitter| {
            let mut own = (number * together..ranges.len()).take(together);
            own.try_for_each(|range| reader.emit(range, out).map(|()| context.advance(range_bytes)))
        }
    })
}

/// Ranges of keys, whose records are what a job's reducer makes of its runs.
pub struct Reduction<'a> {
    job: &'a dyn ShuffleJob,
    together: Together,
    pub runs: Vec<Run>,
    ranges: Vec<KeyRange>,
    /// Whether the first range's first key was already counted as a group, by another task.
    starts_mid_group: bool,
}

impl<'a> Reduction<'a> {
    pub fn new(context: &Context, job: &'a dyn ShuffleJob, runs: Vec<Run>, range: KeyRange) -> Result<Self> {
        let (starts_mid_group, together) =
            (starts_mid_group(context, &runs, &range)?, job.needs(&context.settings).together);
        let (runs, range) = compact(context, runs, range)?;
        let ranges = small_ranges(context, &runs, &range, together);
        Ok(Self { job, together, runs, ranges, starts_mid_group })
    }
}

impl Ranges for Reduction<'_> {
    fn len(&self) -> usize {
        self.ranges.len()
    }

    fn bytes(&self) -> u64 {
        self.runs.iter().map(|run| run.index.size(run.index.all())).sum()
    }

    fn are_parts(&self) -> bool {
        self.together == Together::Parts
    }

    fn reader<'a>(&'a self, context: &'a Context) -> Box<dyn RangeReader + 'a> {
        Box::new(Reducing { context, all: self, reducer: self.job.reducer(context) })
    }
}

struct Reducing<'a> {
    context: &'a Context,
    all: &'a Reduction<'a>,
    reducer: Box<dyn super::Reducer + 'a>,
}

impl RangeReader for Reducing<'_> {
    fn count(&mut self, range: usize) -> Result<u64> {
        self.reducer.count(self.context, &self.all.runs, &self.all.ranges[range])
    }

    fn emit(&mut self, number: usize, out: &mut Emitter) -> Result<()> {
        let (runs, range) = (&self.all.runs, &self.all.ranges[number]);
        self.reducer.reduce(runs, range, out)?;
        let is_counted = if number == 0 {
            self.all.starts_mid_group
        } else {
            starts_mid_group(self.context, runs, range)?
        };
        out.counters.reduce_input_groups = out.counters.reduce_input_groups.saturating_sub(is_counted.into());
        Ok(())
    }
}

/// Splits of stored records, which are finished already.
impl Ranges for Vec<Split> {
    fn len(&self) -> usize {
        self.len()
    }

    fn bytes(&self) -> u64 {
        self.iter().flat_map(|split| &split.pieces).map(|piece| piece.size()).sum()
    }

    fn are_parts(&self) -> bool {
        false
    }

    fn reader<'a>(&'a self, context: &'a Context) -> Box<dyn RangeReader + 'a> {
        Box::new(Copying { splits: self, reading: Reading::new(context, Wants::Records, false) })
    }
}

struct Copying<'a> {
    splits: &'a [Split],
    reading: Reading<'a>,
}

impl RangeReader for Copying<'_> {
    fn count(&mut self, range: usize) -> Result<u64> {
        let mut count = 0;
        scan::for_each_record(&mut self.reading, self.splits[range].pieces.clone(), |_| {
            count += 1;
            Ok(())
        })?;
        Ok(count)
    }

    fn emit(&mut self, range: usize, out: &mut Emitter) -> Result<()> {
        for piece in &self.splits[range].pieces {
            if let Some((folder, number)) = &piece.source().part {
                out.set_folder(folder)?;
                out.set_part(*number)?;
            }
            scan::for_each_record(&mut self.reading, [piece.clone()], |record| {
                out.record().map(|bytes| short::extend(bytes, record))
            })?;
        }
        Ok(())
    }
}
