//! A map task: one mapper process for one of Hadoop's splits.

use std::ffi::OsString;
use std::sync::Arc;

use super::command::{Invocation, Stdin};
use super::protocol::{Pairs, pair_of, write_line};
use super::{Reduce, Streaming};
use crate::input::{Piece, Reading, Source, Wants};
use crate::pipeline::{MapTask, Mapper};
use crate::runtime::Context;
use crate::shuffle::partition;
use crate::typed::key::text_hash;
use crate::{Error, Location, Result};

/// How much of a split is read and sent at once.
const STEP: u64 = 256 << 10;

pub struct Mapping<'a> {
    job: &'a Streaming,
    pairs: Pairs,
    /// Of the current task, or else the last, for the combiner.
    input: String,
    variables: Vec<(&'static str, OsString)>,
}

impl<'a> Mapping<'a> {
    pub fn new(job: &'a Streaming) -> Self {
        Self { job, pairs: Pairs::default(), input: String::new(), variables: Vec::new() }
    }

    /// Replaces the buffered pairs with what the combiner makes of them, one part at a time.
    fn combine(&mut self, command: &super::Command, task: &mut MapTask) -> Result<()> {
        let (job, context, mut combined) = (self.job, task.context, Pairs::default());
        task.counters.combine_input_records += self.pairs.sorter.len() as u64;
        let mut pairs = self.pairs.sorter.sorted().map(|record| pair_of(job, context, record)).peekable();
        while let Some(&(part, ..)) = pairs.peek() {
            let feed = |feed: &mut Stdin| {
                while let Some((_, key, value)) = pairs.next_if(|pair| pair.0 == part) {
                    write_line(&mut feed.buffer, key, &job.reduce_input_separator, value);
                    feed.send_if_full();
                }
                Ok(())
            };
            let call =
                Invocation { role: "combiner", command, input: &self.input, variables: &self.variables };
            let ((), counted) = job.launch.run(context, call, feed, |line| {
                task.counters.combine_output_records += 1;
                combined.push(job, context, part as u16, job.reduce_output.cut(line));
                if combined.sorter.is_full(context.budget.buffer / 2) {
                    task.add(combined.sorter.drain(context, false)?);
                }
                Ok(())
            })?;
            task.counters.add(counted);
        }
        drop(pairs);
        self.pairs = combined;
        Ok(())
    }
}

impl Mapper for Mapping<'_> {
    /// The piece is one of Hadoop's splits, which the thread that feeds the command reads.
    fn map(&mut self, piece: Piece, _: &mut Reading, task: &mut MapTask) -> Result<()> {
        let source = piece.source();
        let (job, context, split) =
            (self.job, task.context, source.split.as_ref().expect("a source with a split"));
        let (name, range) = (source.location.name(), &split.range);
        let uri = OsString::from_iter([
            if matches!(source.location, Location::Local(_)) { "file:" } else { "" }.as_ref(),
            &*name,
        ]);
        let place = [
            (["mapreduce_map_input_file", "map_input_file"], uri),
            (["mapreduce_map_input_start", "map_input_start"], range.start.to_string().into()),
            (
                ["mapreduce_map_input_length", "map_input_length"],
                (range.end - range.start).to_string().into(),
            ),
        ];
        let mut variables = job.launch.task_variables('m', split.number);
        variables
            .extend(place.into_iter().flat_map(|(names, value)| names.map(|name| (name, value.clone()))));
        let input = format!("{} (bytes {} to {})", name.to_string_lossy(), range.start, range.end);
        (self.input, self.variables) = (input.clone(), variables.clone());

        let limit = context.budget.buffer / if job.combiner.is_some() { 2 } else { 1 };
        let mut finished_line = Vec::new();
        let call = Invocation { role: "mapper", command: &job.mapper, input: &input, variables: &variables };
        let (records, counted) = job.launch.run(
            context,
            call,
            |feed| send_split(job, context, source, feed),
            |line| {
                let (key, value) = job.map_output.cut(line);
                task.counters.map_output_records += 1;
                if let Reduce::None = job.reduce {
                    finished_line.clear();
                    write_line(
                        &mut finished_line,
                        key,
                        if job.map_output.gives_values() { &job.output_separator } else { &[] },
                        value,
                    );
                    self.pairs.push(job, context, split.number as u16, (&[], &finished_line));
                } else {
                    let hash = match (&job.partitioner, context.settings.partitions) {
                        (_, 1) => 0,
                        (Some(partitioner), _) => partitioner.hash(key),
                        (None, _) => text_hash(1, key),
                    };
                    self.pairs.push(job, context, partition::of_hash(context, hash), (key, value));
                }
                if self.pairs.sorter.is_full(limit) { self.seal(task) } else { Ok(()) }
            },
        )?;
        task.counters.add(counted);
        task.counters.map_input_records += records;
        task.counters.bytes_read += range.end - range.start;
        if job.combiner.is_some() { self.seal(task) } else { Ok(()) }
    }

    fn seal(&mut self, task: &mut MapTask) -> Result<()> {
        if let Some(combiner) = &self.job.combiner {
            self.combine(combiner, task)?;
        }
        task.add(self.pairs.sorter.drain(task.context, false)?);
        Ok(())
    }
}

/// Returns how many lines the split has.
fn send_split(job: &Streaming, context: &Context, source: &Arc<Source>, feed: &mut Stdin) -> Result<u64> {
    let (mut reading, mut buffer, mut records) = (Reading::new(context, Wants::Lines, false), Vec::new(), 0);
    let mut send = |piece: Piece| {
        let size = piece.size();
        reading.read(piece, &mut |chunk, undecodable| {
            if let Some(explain) = undecodable {
                return Err(Error::Record(Box::new(chunk.bad_record(0, chunk.bytes, explain()))));
            }
            records += chunk.count_lines();
            if feed.is_open() {
                feed.send(job.map_input.lines(chunk, &mut buffer)?);
            }
            context.check()
        })?;
        context.advance(size);
        Ok(())
    };
    match source.split.as_ref().and_then(|split| split.line_starts.clone()) {
        Some(starts) => starts.clone().step_by(STEP as usize).try_for_each(|start| {
            send(Piece::Range(Arc::clone(source), start..starts.end.min(start + STEP)))
        }),
        None => send(Piece::Whole(Arc::clone(source))),
    }
    .map(|()| records)
}
