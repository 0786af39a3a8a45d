//! Counts words.

use std::sync::{Arc, OnceLock};

use crate::input::{Chunk, Piece, Reading, Wants};
use crate::output::Emitter;
use crate::pipeline::{Buffer, Job, MapTask, Mapper, Needs, Reducer, ShuffleJob};
use crate::runtime::{Context, Settings};
use crate::shuffle::tally::{Shards, Tally};
use crate::shuffle::{Key, KeyRange, Merge, Run, RunWriter, Table, Together, partition};
use crate::typed::key::text_hash;
use crate::typed::{Layout, short, varint};
use crate::{Result, plan};
mod pattern;
mod words;

use words::{WordRules, Words};

pub struct WordCount {
    rules: WordRules,
    raw: bool,
    shards: OnceLock<Arc<Shards>>,
}

impl WordCount {
    pub fn new(plan: &plan::WordCount) -> Result<Self> {
        Ok(Self { rules: WordRules::new(plan)?, raw: plan.raw, shards: OnceLock::new() })
    }
}

impl Job for WordCount {
    fn needs(&self, settings: &Settings) -> Needs {
        // A bad record is a whole line, so lines cannot then be cut between words.
        Needs {
            wants: if settings.max_bad_records > 0 || self.rules.needs_lines() {
                Wants::Lines
            } else {
                Wants::Words
            },
            layout: Layout::Counts { raw: self.raw },
            buffer: Buffer::Table,
            is_ordered: false,
            together: Together::Groups,
            is_numbered: false,
        }
    }

    fn mapper<'a>(&'a self, _: &'a Context) -> Box<dyn Mapper + 'a> {
        Box::new(Counting { job: self, words: Words::new(&self.rules), tally: None })
    }

    fn seal_shared(&self, task: &mut MapTask) -> Result<()> {
        self.shards.get().map_or(Ok(()), |shards| {
            shards.drain(&mut |table, refills| drain(table, &self.rules, task, refills))
        })
    }
}

impl ShuffleJob for WordCount {
    fn reducer<'a>(&'a self, context: &'a Context) -> Box<dyn Reducer + 'a> {
        Box::new(Summing(context))
    }
}

struct Counting<'a> {
    job: &'a WordCount,
    words: Words<'a>,
    tally: Option<Tally>,
}

impl Counting<'_> {
    fn map_chunk(&mut self, chunk: Chunk, task: &mut MapTask) -> Result<()> {
        let (Self { job, words, tally }, context) = (self, task.context);
        let shared = || {
            Arc::clone(
                job.shards.get_or_init(|| Shards::new(context, context.threads(), context.budget.buffer)),
            )
        };
        let tally = tally.get_or_insert_with(|| {
            Tally::new(
                context,
                if task.is_kept() { Shards::new(context, 1, context.budget.buffer) } else { shared() },
            )
        });
        task.counters.map_input_records += chunk.count_lines();
        words.for_each(chunk.bytes, |bytes, words| {
            tally.add_all(
                words.len(),
                #[inline(always)]
                |at| Key::within(bytes, words[at]),
                |_| 1,
                &mut |table, refills| drain(table, &job.rules, task, refills),
            )
        })
    }
}

impl Mapper for Counting<'_> {
    fn map(&mut self, piece: Piece, reading: &mut Reading, task: &mut MapTask) -> Result<()> {
        task.for_each_chunk(piece, reading, |chunk, task| self.map_chunk(chunk, task))
    }

    fn seal(&mut self, task: &mut MapTask) -> Result<()> {
        let (Some(tally), is_kept) = (&mut self.tally, task.is_kept()) else { return Ok(()) };
        let drain = &mut |table: &mut _, refills| drain(table, &self.job.rules, task, refills);
        tally.flush(drain).and_then(|()| if is_kept { tally.shards.drain(drain) } else { Ok(()) })
    }
}

#[inline(never)]
fn drain(table: &mut Table<u64>, rules: &WordRules, task: &mut MapTask, will_refill: bool) -> Result<()> {
    let context = task.context;
    let mut writer = RunWriter::new(context, table.key_bytes() + 4 * table.len())?;
    let (mut value, mut words) = (Vec::new(), 0);
    let part_of = |word: &[u8], _: &u64| Ok(partition::of_hash(context, text_hash(1, word)));
    table.drain(
        context,
        |_, _| {},
        part_of,
        |word, &count| {
            if rules.is_dropped_late(partition::split(context, word).1) {
                return Ok(());
            }
            words += count;
            value.clear();
            varint::write(&mut value, count);
            writer.push(word, &value)
        },
    )?;
    table.reset(will_refill);
    let run = writer.finish()?;
    task.counters.map_output_records += words;
    task.counters.combine_input_records += words;
    task.counters.combine_output_records += run.records();
    task.add((words > 0).then_some(run));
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
            short::extend(line, word);
            if count < 10 {
                short::put_all(line, [b'\t', b'0' + count as u8, b'\n']);
            } else {
                line.push(b'\t');
                line.extend_from_slice(itoa::Buffer::new().format(count).as_bytes());
                line.push(b'\n');
            }
        }
    }
}
