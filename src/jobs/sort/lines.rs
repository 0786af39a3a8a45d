//! Sorts lines by their bytes, by one field, or as numbers.

use super::repeats::Repeats;
use crate::error::{excerpt, message};
use crate::formats::{Field, lines};
use crate::input::{Chunk, Piece, Reading, Wants};
use crate::pipeline::sorted::Sorted;
use crate::pipeline::{Buffer, Job, MapTask, Mapper, Needs, Reducer, ShuffleJob};
use crate::runtime::{Context, Settings};
use crate::shuffle::{Sorter, Together};
use crate::typed::{Layout, decimal, short};
use crate::{Result, plan};

pub struct SortLines {
    field: Option<Field>,
    /// The usual separators that are not in use.
    other_separators: Vec<u8>,
    numeric: bool,
    reverse: bool,
    unique: bool,
    raw: bool,
}

impl SortLines {
    pub fn new(plan: &plan::SortLines) -> Self {
        let &plan::SortLines { numeric, reverse, unique, raw, .. } = plan;
        let field = plan
            .field
            .map(|number| Field::new(number, plan.separator.as_ref().map(|separator| &separator[..])));
        let in_use = plan.separator.as_ref().map_or(&b" \t"[..], |separator| &separator[..]);
        let is_text = field.is_some() && !raw;
        let other_separators =
            b"\t,;|".iter().copied().filter(|other| is_text && !in_use.contains(other)).collect();
        Self { field, other_separators, numeric, reverse, unique, raw }
    }

    /// Then equal keys cannot be told apart, and a record's value is empty or counts its repeats.
    fn line_is_key(&self) -> bool {
        self.field.is_none() && !self.numeric
    }
}

impl Job for SortLines {
    fn needs(&self, settings: &Settings) -> Needs {
        Needs {
            wants: Wants::Lines,
            layout: Layout::Lines { raw: self.raw },
            buffer: Buffer::Sort,
            is_ordered: !self.line_is_key(),
            together: Together::groups_if(self.unique),
            is_numbered: settings.partitions > 1,
        }
    }

    fn mapper<'a>(&'a self, context: &'a Context) -> Box<dyn Mapper + 'a> {
        // Several parts are cut by counting records, so each must then be one line.
        let counts = !self.unique && self.line_is_key() && context.settings.partitions == 1;
        let repeats = (self.unique || counts).then(|| Repeats::new(counts));
        Box::new(Keying {
            job: self,
            sorter: Sorter::with_huge_pages(),
            repeats,
            key: Vec::new(),
            has_field: false,
            other_separator: None,
        })
    }
}

impl ShuffleJob for SortLines {
    fn reducer<'a>(&'a self, context: &'a Context) -> Box<dyn Reducer + 'a> {
        Box::new(Sorted::new(
            context,
            self.unique,
            #[inline(always)]
            |key, value, out| {
                let (line, repeats) = if self.line_is_key() { (key, value.first()) } else { (value, None) };
                let mut left = repeats.map_or(1, |&repeats| usize::from(repeats));
                out.counters.reduce_input_records += left as u64 - 1;
                while left > 0 {
                    let bytes = out.record()?;
                    if self.line_is_key() && self.reverse {
                        bytes.extend(
                            line[..line.len() - 1].iter().map(|&byte| !byte - u8::from(!byte <= b'\n')),
                        );
                    } else {
                        short::extend(bytes, line);
                    }
                    bytes.push(b'\n');
                    left -= 1;
                }
                Ok(())
            },
        ))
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
    repeats: Option<Repeats>,
    key: Vec<u8>,
    /// Whether any line had something in the field to sort by.
    has_field: bool,
    /// A usual separator in the first line of a chunk, for when no line has.
    other_separator: Option<u8>,
}

impl Keying<'_> {
    fn map_chunk(&mut self, chunk: Chunk, task: &mut MapTask) -> Result<()> {
        let (job, limit) = (self.job, task.context.budget.buffer);
        if !self.has_field && self.other_separator.is_none() {
            let first = &chunk.bytes[..lines::line_end(chunk.bytes, 0).0];
            self.other_separator = job.other_separators.iter().copied().find(|other| first.contains(other));
        }
        lines::for_each(chunk.bytes, |start, end| {
            let line = &chunk.bytes[start..end];
            let mut key =
                job.field.as_ref().map_or(line, |field| field.of(&chunk.bytes[start..], line.len()));
            task.counters.map_input_records += 1;
            self.has_field |= !key.is_empty();
            self.key.clear();
            if job.numeric {
                if line.trim_ascii().is_empty() {
                    return Ok(());
                }
                if decimal::write_key(key.trim_ascii(), &mut self.key).is_none() {
                    let template = "{} is not a number; check `field=` and `sep=`, or pass `max_bad_records=1` to skip a header line";
                    return task.reject(|| chunk.bad_record(start, line, message!(template, excerpt(key))));
                }
                if job.reverse {
                    decimal::invert(&mut self.key);
                }
                key = &self.key;
            } else if job.reverse {
                write_reversed(key, &mut self.key);
                key = &self.key;
            }
            let value = if job.line_is_key() { &[] } else { line };
            match &mut self.repeats {
                Some(repeats) => repeats.push(&mut self.sorter, key, value),
                None => drop(self.sorter.push(key, value)),
            }
            task.counters.map_output_records += 1;
            let size = self.sorter.size() + self.repeats.as_ref().map_or(0, Repeats::size);
            if size >= limit { self.seal(task) } else { Ok(()) }
        })
    }
}

impl Mapper for Keying<'_> {
    fn map(&mut self, piece: Piece, reading: &mut Reading, task: &mut MapTask) -> Result<()> {
        task.for_each_chunk(piece, reading, |chunk, task| self.map_chunk(chunk, task))
    }

    fn seal(&mut self, task: &mut MapTask) -> Result<()> {
        task.counters.seen.extend(self.has_field.then(|| ("field", String::new())));
        task.counters.seen.extend(self.other_separator.map(|other| ("separator", char::from(other).into())));
        if let Some(repeats) = &mut self.repeats {
            repeats.settle(&mut self.sorter);
        }
        task.add(self.sorter.drain(task.context, self.job.unique)?);
        Ok(())
    }
}
