//! Sorts one number a line. A thread packs numbers into 64 bits while they have as many decimal places as its
//! first. From then on it keeps each number's text under its decimal key; so its runs stay in input order.

use super::sorted::Sorted;
use super::{Buffer, Job, MapTask, Mapper, Reducer, Shape};
use crate::Result;
use crate::input::{Chunk, Wants, lines};
use crate::output::Emitter;
use crate::runtime::Context;
use crate::shuffle::packed::{Packing, Ranks};
use crate::shuffle::{KeyRange, Run, Sorter, Together};
use crate::typed::digits::Digits;
use crate::typed::text::excerpt;
use crate::typed::{Layout, decimal, fixed_point};

/// Lines formatted at once, in a buffer that stays in the first-level cache.
const LINES: usize = 256;
/// Two numbers with their separators, and what `Digits` writes past them.
const LINE_BYTES: usize = 80;

pub struct SortNumbers {
    pub rank: bool,
    pub reverse: bool,
    pub unique: bool,
}

impl Job for SortNumbers {
    fn shape(&self, partitions: u32) -> Shape {
        Shape {
            wants: Wants::Lines,
            layout: if self.rank { Layout::Ranks } else { Layout::Numbers },
            buffer: Buffer::Sort,
            is_ordered: true,
            together: Together::groups_if(self.unique),
            is_numbered: self.rank || partitions > 1,
        }
    }

    fn mapper<'a>(&'a self, _context: &'a Context) -> Box<dyn Mapper + 'a> {
        let (packed, places, others, key, text) = Default::default();
        Box::new(Parsing { job: self, packed, places, others, key, text })
    }

    fn reducer<'a>(&'a self, context: &'a Context) -> Box<dyn Reducer + 'a> {
        let others = Sorted::new(context, self.unique, |_, text, out| {
            let (rank, bytes) = (out.rank(), out.record()?);
            if self.rank {
                bytes.extend_from_slice(itoa::Buffer::new().format(rank).as_bytes());
                bytes.push(b'\t');
            }
            bytes.extend_from_slice(text);
            bytes.push(b'\n');
            Ok(())
        });
        Box::new(Printing { job: self, context, packed: Ranks::default(), others })
    }
}

struct Parsing<'a> {
    job: &'a SortNumbers,
    packed: Ranks,
    /// The decimal places of the thread's first number, and so of all that it packs.
    places: Option<usize>,
    others: Option<Sorter>,
    key: Vec<u8>,
    text: Vec<u8>,
}

impl Mapper for Parsing<'_> {
    fn map(&mut self, chunk: Chunk, task: &mut MapTask) -> Result<()> {
        task.counters.map_input_records += chunk.count_lines();
        // Sorting takes as much memory again.
        let (limit, mut start) = (task.context.budget.buffer / (2 * size_of::<u64>()), 0);
        lines::for_each_window(chunk.bytes, |mut ends| {
            while !ends.is_empty() {
                let packed = match self.places.filter(|_| self.others.is_none()) {
                    Some(0) => self.pack(chunk.bytes, &mut start, ends, 0),
                    Some(places) => self.pack(chunk.bytes, &mut start, ends, places),
                    None => 0,
                };
                ends = &ends[packed..];
                if let Some(end) = ends.split_off_first().map(|&end| end as usize) {
                    self.parse(chunk, std::mem::replace(&mut start, end + 1), end, task)?;
                }
            }
            if self.packed.ranks.len() >= limit { self.seal(task) } else { Ok(()) }
        })
    }

    #[inline(never)]
    fn seal(&mut self, task: &mut MapTask) -> Result<()> {
        if let Some(sorter) = &mut self.others {
            task.counters.map_output_records += sorter.len() as u64;
            task.add(sorter.drain(task.context, self.job.unique)?);
        } else if !self.packed.ranks.is_empty() {
            task.counters.map_output_records += self.packed.ranks.len() as u64;
            task.add(Some(self.packing().to_run(task.context, self.packed.sort(self.job.unique))?));
            self.packed.ranks.clear();
        }
        Ok(())
    }
}

impl Parsing<'_> {
    fn packing(&self) -> Packing {
        Packing { reverse: self.job.reverse, places: self.places.unwrap_or(0) }
    }

    /// Takes lines from `start` on while they are empty or quick to read, and returns how many that was.
    #[inline(always)]
    fn pack(&mut self, bytes: &[u8], start: &mut usize, ends: &[u32], places: usize) -> usize {
        let (packing, mut ranks, mut at) = (self.packing(), std::mem::take(&mut self.packed.ranks), *start);
        let mut taken = 0;
        for end in ends.iter().map(|&end| end as usize) {
            match fixed_point::quick_parse(bytes, at, end, places) {
                Some(number) => ranks.push(packing.rank(number)),
                None if at == end => {}
                None => break,
            }
            (at, taken) = (end + 1, taken + 1);
        }
        (self.packed.ranks, *start) = (ranks, at);
        taken
    }

    #[inline(never)]
    fn parse(&mut self, chunk: Chunk, start: usize, end: usize, task: &mut MapTask) -> Result<()> {
        let line = &chunk.bytes[start..end];
        let mut text = line.trim_ascii();
        if text.is_empty() {
            return Ok(());
        }
        if self.others.is_none()
            && let Some((number, places)) = fixed_point::parse(text)
            && *self.places.get_or_insert(places) == places
        {
            let rank = self.packing().rank(number);
            self.packed.ranks.push(rank);
            return Ok(());
        }
        self.key.clear();
        if decimal::write_key(text, &mut self.key).is_none() {
            let advice = "sort reads one number a line; use sort_lines for other text, or max_bad_records= to skip such lines";
            return task.reject(|| {
                chunk.bad_record(start, line, format!("{} is not a number: {advice}", excerpt(line)))
            });
        }
        if self.others.is_none() {
            self.seal(task)?;
            self.packed = Ranks::default();
        }
        if self.job.reverse {
            decimal::invert(&mut self.key);
        }
        if let Some((negative, digits)) = decimal::plain_integer(text) {
            self.text.clear();
            self.text.extend(negative.then_some(b'-'));
            self.text.extend_from_slice(digits);
            text = &self.text;
        }
        let sorter = self.others.get_or_insert_default();
        sorter.push(&self.key, text);
        if sorter.is_full(task.context.budget.buffer) { self.seal(task) } else { Ok(()) }
    }
}

struct Printing<'a, R> {
    job: &'a SortNumbers,
    context: &'a Context,
    packed: Ranks,
    others: R,
}

impl<R: Reducer> Reducer for Printing<'_, R> {
    fn reduce(&mut self, runs: &[Run], range: &KeyRange, out: &mut Emitter) -> Result<()> {
        let Some(packing) = Run::common_packing(runs) else { return self.others.reduce(runs, range, out) };
        out.counters.reduce_input_records += self.packed.gather(self.context, runs, range)? as u64;
        let mut sorted = self.packed.sort(self.job.unique);
        let changes = sorted.iter().zip(sorted.iter().skip(1)).filter(|(one, next)| one != next).count();
        out.counters.reduce_input_groups += (changes + sorted.len().min(1)) as u64;
        let (mut text, unit) = ([0; LINES * LINE_BYTES], 10_u64.pow(packing.places as u32));
        let (mut ranks, mut wholes, mut fractions) =
            (Digits::default(), Digits::default(), Digits::default());
        while !sorted.is_empty() {
            let first_rank = out.rank();
            let (count, bytes) = out.records(sorted.len().min(LINES))?;
            let mut length = 0;
            for (rank, &number) in (first_rank..).zip(sorted.split_off(..count).unwrap()) {
                let number = packing.number(number);
                if self.job.rank {
                    length += ranks.write(rank, b'\t', text[length..].first_chunk_mut().unwrap());
                }
                text[length] = b'-';
                length += usize::from(number < 0);
                let whole = if unit == 1 { number.unsigned_abs() } else { number.unsigned_abs() / unit };
                length += wholes.write(whole, b'\n', text[length..].first_chunk_mut().unwrap());
                if unit > 1 {
                    // A leading 1 keeps the fraction's zeros, and its place is the point's.
                    let (point, fraction) = (length - 1, number.unsigned_abs() % unit + unit);
                    length =
                        point + fractions.write(fraction, b'\n', text[point..].first_chunk_mut().unwrap());
                    text[point] = b'.';
                }
            }
            bytes.extend_from_slice(&text[..length]);
        }
        Ok(())
    }

    fn count(&mut self, runs: &[Run], range: &KeyRange) -> Result<u64> {
        if !self.job.unique || Run::common_packing(runs).is_none() {
            return self.others.count(runs, range);
        }
        self.packed.gather(self.context, runs, range)?;
        Ok(self.packed.sort(true).len() as u64)
    }
}
