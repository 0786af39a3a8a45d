//! Counts words in one hash table a thread.

use super::words::{WordRules, Words};
use super::{Buffer, Job, MapTask, Mapper, Reducer, Shape};
use crate::Result;
use crate::input::{Chunk, Wants};
use crate::output::Emitter;
use crate::runtime::Context;
use crate::shuffle::{Key, KeyRange, Merge, Run, RunWriter, Table, Together, partition};
use crate::typed::key::text_hash;
use crate::typed::{Layout, varint};

pub struct WordCount {
    pub rules: WordRules,
    pub raw: bool,
    /// A bad record is a whole line, so lines cannot then be cut between words.
    pub skips_lines: bool,
}

impl Job for WordCount {
    fn shape(&self, _partitions: u32) -> Shape {
        Shape {
            wants: if self.skips_lines || self.rules.needs_lines() { Wants::Lines } else { Wants::Words },
            layout: Layout::Counts { raw: self.raw },
            buffer: Buffer::Table,
            is_ordered: false,
            together: Together::Groups,
            is_numbered: false,
        }
    }

    fn mapper<'a>(&'a self, context: &'a Context) -> Box<dyn Mapper + 'a> {
        Box::new(Counting { words: Words::new(&self.rules), table: Table::new(context) })
    }

    fn reducer<'a>(&'a self, context: &'a Context) -> Box<dyn Reducer + 'a> {
        Box::new(Summing(context))
    }
}

struct Counting<'a> {
    words: Words<'a>,
    table: Table<u64>,
}

impl Mapper for Counting<'_> {
    fn map(&mut self, chunk: Chunk, task: &mut MapTask) -> Result<()> {
        let Self { words, table } = self;
        task.counters.map_input_records += chunk.count_lines();
        words.for_each(chunk.bytes, |bytes, words| {
            while !table.make_room(words.len(), task.context.budget.buffer) {
                drain(table, task, true)?;
            }
            table.update_all(
                words.len(),
                #[inline(always)]
                |at| Key::within(bytes, words[at]),
                |_, count| *count += 1,
            );
            task.counters.map_output_records += words.len() as u64;
            task.counters.combine_input_records += words.len() as u64;
            Ok(())
        })
    }

    fn seal(&mut self, task: &mut MapTask) -> Result<()> {
        if self.table.len() == 0 { Ok(()) } else { drain(&mut self.table, task, false) }
    }
}

#[inline(never)]
fn drain(table: &mut Table<u64>, task: &mut MapTask, will_refill: bool) -> Result<()> {
    let context = task.context;
    task.counters.combine_output_records += table.len() as u64;
    let mut writer = RunWriter::new(context, table.key_bytes() + 4 * table.len())?;
    let mut value = Vec::new();
    let part_of = |word: &[u8], _: &u64| Ok(partition::of_hash(context, text_hash(1, word)));
    table.drain(
        context,
        |_, _| {},
        part_of,
        |word, &count| {
            value.clear();
            varint::write(&mut value, count);
            writer.push(word, &value)
        },
    )?;
    table.reset(will_refill);
    task.add(Some(writer.finish()?));
    Ok(())
}

struct Summing<'a>(&'a Context);

impl Reducer for Summing<'_> {
    fn reduce(&mut self, runs: &[Run], range: &KeyRange, out: &mut Emitter) -> Result<()> {
        let (mut merge, mut key) = (Merge::new(self.0, runs, range)?, Vec::new());
        loop {
            let mut count = 0;
            let add = |mut value: &[u8]| {
                count += varint::read(&mut value);
                out.counters.reduce_input_records += 1;
                Ok(())
            };
            if !merge.next_group(&mut key, add)? {
                return Ok(());
            }
            let (part, word) = partition::split(self.0, &key);
            out.counters.reduce_input_groups += 1;
            out.set_part(part)?;
            let line = out.record()?;
            line.extend_from_slice(word);
            if count < 10 {
                line.extend_from_slice(&[b'\t', b'0' + count as u8, b'\n']);
            } else {
                line.push(b'\t');
                line.extend_from_slice(itoa::Buffer::new().format(count).as_bytes());
                line.push(b'\n');
            }
        }
    }
}
