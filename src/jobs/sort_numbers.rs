//! Sorts one number a line. A thread packs 64-bit integers until it meets any other number, and from then
//! on keeps each number's text under its decimal key; so its runs stay in input order.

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
use crate::typed::{Layout, decimal};

/// Lines formatted at once, in a buffer that stays in the first-level cache.
const LINES: usize = 256;
/// Two numbers with their separators, and what `Digits` writes past them.
const LINE_BYTES: usize = 64;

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
        let packing = Packing { reverse: self.reverse };
        Box::new(Parsing {
            job: self,
            packing,
            integers: Ranks::default(),
            decimals: None,
            key: Vec::new(),
            text: Vec::new(),
        })
    }

    fn reducer<'a>(&'a self, context: &'a Context) -> Box<dyn Reducer + 'a> {
        let write = |rank: u64, _: &[u8], text: &[u8], out: &mut Vec<u8>| {
            if self.rank {
                out.extend_from_slice(itoa::Buffer::new().format(rank).as_bytes());
                out.push(b'\t');
            }
            out.extend_from_slice(text);
            out.push(b'\n');
        };
        Box::new(Printing {
            job: self,
            context,
            integers: Ranks::default(),
            decimals: Sorted { context, unique: self.unique, write },
        })
    }
}

struct Parsing<'a> {
    job: &'a SortNumbers,
    packing: Packing,
    integers: Ranks,
    decimals: Option<Sorter>,
    key: Vec<u8>,
    text: Vec<u8>,
}

impl Mapper for Parsing<'_> {
    fn map(&mut self, chunk: Chunk, task: &mut MapTask) -> Result<()> {
        // Sorting takes as much memory again.
        let (limit, mut count) = (task.context.budget.buffer / (2 * size_of::<u64>()), 0);
        lines::for_each(chunk.bytes, |start, end| {
            count += 1;
            match self.decimals.is_none().then(|| decimal::quick_integer(chunk.bytes, start, end)).flatten() {
                Some(number) => self.integers.ranks.push(self.packing.rank(number)),
                None => self.parse(chunk, start, end, task)?,
            }
            if self.integers.ranks.len() >= limit { self.seal(task) } else { Ok(()) }
        })?;
        task.counters.map_input_records += count;
        Ok(())
    }

    #[inline(never)]
    fn seal(&mut self, task: &mut MapTask) -> Result<()> {
        if let Some(sorter) = &mut self.decimals {
            task.counters.map_output_records += sorter.len() as u64;
            task.add(sorter.drain(task.context, self.job.unique)?);
        } else if !self.integers.ranks.is_empty() {
            task.counters.map_output_records += self.integers.ranks.len() as u64;
            task.add(Some(self.packing.to_run(task.context, self.integers.sort(self.job.unique))?));
            self.integers.ranks.clear();
        }
        Ok(())
    }
}

impl Parsing<'_> {
    #[inline(never)]
    fn parse(&mut self, chunk: Chunk, start: usize, end: usize, task: &mut MapTask) -> Result<()> {
        let line = &chunk.bytes[start..end];
        let mut text = line.trim_ascii();
        if text.is_empty() {
            return Ok(());
        }
        if self.decimals.is_none()
            && let Some(number) = str::from_utf8(text).ok().and_then(|text| text.parse().ok())
        {
            self.integers.ranks.push(self.packing.rank(number));
            return Ok(());
        }
        self.key.clear();
        if decimal::write_key(text, &mut self.key).is_none() {
            let advice = "sort reads one number a line; use sort_lines for other text, or max_bad_records= to skip such lines";
            return task.reject(|| {
                chunk.bad_record(start, line, format!("{} is not a number: {advice}", excerpt(line)))
            });
        }
        if self.decimals.is_none() {
            self.seal(task)?;
            self.integers = Ranks::default();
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
        let sorter = self.decimals.get_or_insert_default();
        sorter.push(&self.key, text);
        if sorter.is_full(task.context.budget.buffer) { self.seal(task) } else { Ok(()) }
    }
}

struct Printing<'a, R> {
    job: &'a SortNumbers,
    context: &'a Context,
    integers: Ranks,
    decimals: R,
}

impl<R: Reducer> Reducer for Printing<'_, R> {
    fn reduce(&mut self, runs: &[Run], range: &KeyRange, out: &mut Emitter) -> Result<()> {
        let Some(packing) = Run::common_packing(runs) else { return self.decimals.reduce(runs, range, out) };
        out.counters.reduce_input_records += self.integers.gather(self.context, runs, range)? as u64;
        let mut sorted = self.integers.sort(self.job.unique);
        let changes = sorted.iter().zip(sorted.iter().skip(1)).filter(|(one, next)| one != next).count();
        out.counters.reduce_input_groups += (changes + sorted.len().min(1)) as u64;
        let (mut text, mut ranks, mut numbers) =
            ([0; LINES * LINE_BYTES], Digits::default(), Digits::default());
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
                length +=
                    numbers.write(number.unsigned_abs(), b'\n', text[length..].first_chunk_mut().unwrap());
            }
            bytes.extend_from_slice(&text[..length]);
        }
        Ok(())
    }

    fn count(&mut self, runs: &[Run], range: &KeyRange) -> Result<u64> {
        if !self.job.unique || Run::common_packing(runs).is_none() {
            return self.decimals.count(runs, range);
        }
        self.integers.gather(self.context, runs, range)?;
        Ok(self.integers.sort(true).len() as u64)
    }
}
