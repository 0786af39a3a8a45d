//! Sorts lines by their bytes, by one field, or as numbers.

use memchr::memmem::Finder;

use super::sorted::Sorted;
use super::{Buffer, Job, MapTask, Mapper, Reducer, Shape};
use crate::Result;
use crate::input::{Chunk, Wants, lines};
use crate::runtime::Context;
use crate::shuffle::{Sorter, Together};
use crate::typed::text::excerpt;
use crate::typed::{Layout, decimal};

pub struct SortLines {
    pub field: Option<Field>,
    pub numeric: bool,
    pub reverse: bool,
    pub unique: bool,
    pub raw: bool,
}

pub struct Field {
    /// From zero.
    index: usize,
    /// Without one, fields are separated by runs of blanks.
    separator: Option<Finder<'static>>,
}

impl Field {
    pub fn new(number: usize, separator: Option<&[u8]>) -> Self {
        Self { index: number - 1, separator: separator.map(|separator| Finder::new(separator).into_owned()) }
    }

    /// Empty where the line has too few fields.
    #[inline]
    fn of<'a>(&self, mut line: &'a [u8]) -> &'a [u8] {
        let Some(separator) = &self.separator else {
            let mut fields =
                line.split(|byte| matches!(byte, b' ' | b'\t')).filter(|field| !field.is_empty());
            return fields.nth(self.index).unwrap_or_default();
        };
        if let [separator] = separator.needle() {
            return line.split(|byte| byte == separator).nth(self.index).unwrap_or_default();
        }
        for _ in 0..self.index {
            let Some(at) = separator.find(line) else { return &[] };
            line = &line[at + separator.needle().len()..];
        }
        &line[..separator.find(line).unwrap_or(line.len())]
    }
}

impl SortLines {
    /// Then a record needs no value, and equal keys cannot be told apart.
    fn line_is_key(&self) -> bool {
        self.field.is_none() && !self.numeric
    }
}

impl Job for SortLines {
    fn shape(&self, partitions: u32) -> Shape {
        Shape {
            wants: Wants::Lines,
            layout: Layout::Lines { raw: self.raw },
            buffer: Buffer::Sort,
            is_ordered: !self.line_is_key(),
            together: Together::groups_if(self.unique),
            is_numbered: partitions > 1,
        }
    }

    fn mapper<'a>(&'a self, _context: &'a Context) -> Box<dyn Mapper + 'a> {
        Box::new(Keying { job: self, sorter: Sorter::default(), key: Vec::new() })
    }

    fn reducer<'a>(&'a self, context: &'a Context) -> Box<dyn Reducer + 'a> {
        let write = |_, key: &[u8], value: &[u8], out: &mut Vec<u8>| {
            match (self.line_is_key(), self.reverse) {
                (true, true) => {
                    out.extend(key[..key.len() - 1].iter().map(|&byte| !byte - u8::from(!byte <= b'\n')))
                }
                (true, false) => out.extend_from_slice(key),
                (false, _) => out.extend_from_slice(value),
            }
            out.push(b'\n');
        };
        Box::new(Sorted { context, unique: self.unique, write })
    }
}

/// A key that sorts backwards. No line holds LF, so the bytes below it move up and leave room for an end mark.
fn write_reversed(text: &[u8], key: &mut Vec<u8>) {
    key.extend(text.iter().map(|&byte| !(byte + u8::from(byte < b'\n'))));
    key.push(0xff);
}

struct Keying<'a> {
    job: &'a SortLines,
    sorter: Sorter,
    key: Vec<u8>,
}

impl Mapper for Keying<'_> {
    fn map(&mut self, chunk: Chunk, task: &mut MapTask) -> Result<()> {
        let (job, limit) = (self.job, task.context.budget.buffer);
        lines::for_each(chunk.bytes, |start, end| {
            let line = &chunk.bytes[start..end];
            let mut key = job.field.as_ref().map_or(line, |field| field.of(line));
            task.counters.map_input_records += 1;
            self.key.clear();
            if job.numeric {
                if line.trim_ascii().is_empty() {
                    return Ok(());
                }
                if decimal::write_key(key.trim_ascii(), &mut self.key).is_none() {
                    let advice = "check field= and sep=, or pass max_bad_records=1 to skip a header line";
                    return task.reject(|| {
                        chunk.bad_record(start, line, format!("{} is not a number; {advice}", excerpt(key)))
                    });
                }
                if job.reverse {
                    decimal::invert(&mut self.key);
                }
                key = &self.key;
            } else if job.reverse {
                write_reversed(key, &mut self.key);
                key = &self.key;
            }
            self.sorter.push(key, if job.line_is_key() { &[] } else { line });
            if self.sorter.is_full(limit) { self.seal(task) } else { Ok(()) }
        })
    }

    fn seal(&mut self, task: &mut MapTask) -> Result<()> {
        task.counters.map_output_records += self.sorter.len() as u64;
        task.add(self.sorter.drain(task.context, self.job.unique)?);
        Ok(())
    }
}
