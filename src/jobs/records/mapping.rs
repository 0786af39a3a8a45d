//! The record loop. The engine takes each record through its step if it can, and the interpreter does the rest.

use std::ops::Range;
use std::sync::Arc;

use super::attempts::{Attempts, Given};
use super::batches::Batches;
use super::emitting::{self, Emitting};
use super::interpreter::OrDecline;
use super::item::Bare;
use super::outlet::Mark;
use super::{Failure, Item, Outlet, RecordJob};
use crate::compile::Place;
use crate::error::{BadRecord, Blame, Message, message};
use crate::formats::arrow::BatchRows;
use crate::formats::{Format, Label, json_reader};
use crate::input::{Chunk, Content, Piece, Reading, Source, Spot, Wants, saved_block};
use crate::pipeline::{MapTask, Mapper};
use crate::plan::Step;
use crate::runtime::Context;
use crate::typed::{Names, Table, Token, Value, View};
use crate::{Error, Result};

/// Keys of more columns than this are left to the interpreter.
const MOST_COLUMNS: usize = 16;

pub struct Mapping<'a> {
    job: &'a RecordJob,
    outlet: Outlet<'a>,
    attempts: Attempts<'a>,
    /// The current input's step, and the tokens of its labels.
    step: &'a Step,
    labels: Vec<Vec<u8>>,
    /// The columns that the plan says its rows have.
    columns: Option<Arc<Names>>,
    parsed: Vec<u8>,
    /// Set while the step takes batches.
    batches: Option<Batches<'a>>,
    /// Until the input shows a saved block of other records. Finding that out means reading it twice.
    may_have_rows: bool,
}

impl<'a> Mapping<'a> {
    pub fn new(job: &'a RecordJob, context: &'a Context) -> Self {
        Self {
            job,
            outlet: Outlet::new(job, context),
            attempts: Attempts::new(job, context),
            step: &Step::Whole,
            labels: Vec::new(),
            columns: None,
            parsed: Vec::new(),
            batches: None,
            may_have_rows: true,
        }
    }

    fn begin(&mut self, number: u32, task: &mut MapTask) -> Result<()> {
        let input = &self.job.plan.inputs[number as usize];
        if std::ptr::eq(self.step, &input.step) {
            return Ok(());
        }
        self.flush(task)?;
        (self.outlet.input, self.step, self.may_have_rows) = (number, &input.step, true);
        self.columns = (input.columns.as_ref())
            .map(|names| Names::new(names.iter().map(|name| Token::Str(name.as_bytes()))));
        self.labels = if let Step::Columns(labels) = self.step {
            labels.iter().map(Label::tokens).collect()
        } else {
            Vec::new()
        };
        self.batches = if let &Step::Batch(batching) = self.step {
            Some(Batches::new(self.job, input, batching))
        } else {
            None
        };
        Ok(())
    }

    fn flush(&mut self, task: &mut MapTask) -> Result<()> {
        self.batches.as_mut().map_or(Ok(()), |batches| batches.flush(&mut self.outlet, task))
    }

    /// Runs `work`, with the interpreter held if every record may need it.
    fn with_source(
        &mut self,
        source: &Arc<Source>,
        needs_host: bool,
        task: &mut MapTask,
        mut work: impl FnMut(&mut Self, &mut MapTask) -> Result<()>,
    ) -> Result<()> {
        if task.context.settings.hands_over
            || (!needs_host && matches!(self.step, Step::Whole | Step::Columns(_) | Step::Batch(_)))
        {
            return work(self, task);
        }
        let counted = self.job.interpreter.hold(Some(source), &mut || work(self, task))?;
        task.counters.add(counted);
        Ok(())
    }

    fn map_chunk(&mut self, mut chunk: Chunk, task: &mut MapTask) -> Result<()> {
        if let (Format::Saved(saved), true) = (&chunk.source.reader.format, self.may_have_rows) {
            let (mut block, rows) = saved_block(chunk, saved)?;
            self.may_have_rows = block.has_rows();
            if self.may_have_rows {
                let spot = |row| chunk.spot(row as usize + 1, None);
                return self.map_batch(chunk.source, &mut block.rows, rows, (chunk.offset, &spot), task);
            }
        }
        while let Some(reached) = self.map_until_due(chunk, task)? {
            self.seal(task)?;
            task.checkpoint(reached)?;
            chunk = chunk.within(&(reached..Spot::MAX), Wants::Records);
        }
        Ok(())
    }

    /// As `MapTask::for_each_record`.
    fn map_until_due(&mut self, chunk: Chunk, task: &mut MapTask) -> Result<Option<Spot>> {
        if let Some(batches) = &mut self.batches {
            return batches.add_chunk(chunk, &mut self.outlet, task);
        }
        let (interpreter, mut reached) = (&*self.job.interpreter, None);
        self.with_source(
            chunk.source,
            matches!(chunk.source.reader.format, Format::Whole),
            task,
            |this, task| {
                reached = task.for_each_record(
                    chunk,
                    #[inline(always)]
                    |record, task| {
                        let size =
                            record.text.map_or(chunk.bytes.len().saturating_sub(record.start), <[u8]>::len);
                        this.map_record(
                            record.content,
                            (chunk.source, chunk.offset + record.start as u64, size),
                            task,
                            &|cause| match record.text {
                                Some(text) => chunk.bad_record(record.start, text, cause),
                                None => {
                                    chunk.bad_record(0, interpreter.show(record.content).as_bytes(), cause)
                                }
                            },
                        )
                    },
                )?;
                Ok(())
            },
        )?;
        Ok(reached)
    }

    /// Returns how many of the first rows the outlet took as whole columns.
    fn take_columns(&mut self, batch: &BatchRows, rows: Range<u32>, task: &mut MapTask) -> Result<u32> {
        self.has_known_columns(Content::Value(Value::row(&(batch as &dyn Table), 0)))?;
        let taken = self.outlet.columns(batch, rows.start as usize..rows.end as usize, task)?;
        task.counters.map_input_records += taken as u64;
        Ok(taken as u32)
    }

    /// `before` is the offset of the batch's first row in the source, and `spot` gives the one before any row.
    fn map_batch(
        &mut self,
        source: &Arc<Source>,
        batch: &mut BatchRows,
        mut rows: Range<u32>,
        (before, spot): (u64, &dyn Fn(u32) -> Spot),
        task: &mut MapTask,
    ) -> Result<()> {
        let interpreter = &*self.job.interpreter;
        if let Step::Whole = self.step {
            rows.start += self.take_columns(batch, rows.clone(), task)?;
        }
        let mut map_until_due = |this: &mut Self, task: &mut MapTask, rows: &mut Range<u32>| -> Result<()> {
            for row in rows {
                batch.arena.reset();
                let table: &dyn Table = batch;
                let record = Value::row(&table, row);
                match &mut this.batches {
                    Some(batches) => batches.add_row(record, source, &mut this.outlet, task)?,
                    None => this.map_record(
                        Content::Value(record),
                        (source, before + u64::from(row), 0),
                        task,
                        &|cause| {
                            source.bad_record(
                                0,
                                0,
                                interpreter.show(Content::Value(record)).as_bytes(),
                                cause,
                            )
                        },
                    )?,
                }
                if task.is_due() {
                    break;
                }
            }
            Ok(())
        };
        while !rows.is_empty() {
            self.with_source(source, false, task, |this, task| map_until_due(this, task, &mut rows))?;
            if task.is_due() {
                self.seal(task)?;
                task.checkpoint(spot(rows.start))?;
            }
        }
        Ok(())
    }

    fn map_arrays(&mut self, source: &Source, rows: Range<u64>, task: &mut MapTask) -> Result<()> {
        self.job.interpreter.fetch(source, rows, &mut |columns, rows| {
            task.counters.map_input_records += rows as u64;
            let mark = self.outlet.mark();
            self.outlet.arrays(columns, rows, task).or_else(|failure| {
                fail(&mut self.outlet, failure, mark, task, &|cause| source.bad_record(0, 0, &[], cause))
            })
        })
    }

    /// The record comes with its source, its offset and about its size. `describe` makes the record a bad one, for a
    /// cause.
    #[inline(always)]
    fn map_record(
        &mut self,
        record: Content,
        (source, offset, size): (&Arc<Source>, u64, usize),
        task: &mut MapTask,
        describe: &dyn Fn(Message) -> BadRecord,
    ) -> Result<()> {
        task.counters.map_input_records += 1;
        let mark = self.outlet.mark();
        let (step, outlet, context) = (self.step, &mut self.outlet, task.context);
        if let Step::Map(function) | Step::Key(function) = step {
            let place = Place { source, offset };
            let given = Given { lent: &record, bytes: size as u64, place: Some(place) };
            let is_done = self.attempts.attempt(
                *function,
                given,
                #[inline(always)]
                |m, function, &record| {
                    let (record, mut sink) =
                        (emitting::record(m, record, place)?, Emitting { m, outlet, context });
                    if let Step::Map(_) = step {
                        sink.map(function, record)
                    } else {
                        sink.key(function, record)
                    }
                },
            )?;
            if is_done {
                task.counters.compiled_map_records += 1;
                return self.outlet.settle(task);
            }
        } else {
            match self.map_natively(record, context) {
                Ok(()) => return self.outlet.settle(task),
                Err(Failure::Declined) => {}
                Err(failure) => return fail(&mut self.outlet, failure, mark, task, describe),
            }
        }
        self.outlet.undo(mark);
        let interpreted = || match self.job.interpreter.map(step, record, offset, &mut self.outlet, task) {
            Err(Failure::Engine(error)) => Err(error),
            outcome => Ok(outcome),
        };
        match self.attempts.interpret(Some(source), interpreted)? {
            Ok(()) => self.outlet.settle(task),
            Err(failure) => fail(&mut self.outlet, failure, mark, task, describe),
        }
    }

    /// Declines whatever is unusual, every mistake too, so that rare types and messages are written once.
    #[inline(never)]
    fn map_natively(&mut self, record: Content, context: &Context) -> Result<(), Failure> {
        let is_bare = self.columns.is_some() && self.has_known_columns(record)?;
        let value = match record {
            Content::Bad(cause) => {
                return Err(Failure::Bad { blame: Blame::Input, cause: cause.clone(), raised: None });
            }
            Content::Unconverted { .. } | Content::File(_) => return Err(Failure::Declined),
            Content::Value(value) => value,
            Content::Json(text) => {
                self.parsed.clear();
                json_reader::read(text, &mut self.parsed).or_decline()?;
                Value::encoded(&self.parsed)
            }
        };
        if self.labels.is_empty() && self.outlet.takes_pairs() {
            let [key, value] = value.pair().or_decline()?;
            return self.outlet.keyed(&[key], &value, context);
        }
        match value.view() {
            View::Row(table, row) if is_bare => {
                emit(&mut self.outlet, &self.labels, value, &Bare(table, row), context)
            }
            _ => emit(&mut self.outlet, &self.labels, value, &value, context),
        }
    }

    #[inline(always)]
    fn has_known_columns(&mut self, record: Content) -> Result<bool> {
        let (Content::Value(row) | Content::Unconverted { row, .. }) = record else { return Ok(false) };
        let (View::Row(table, _), Some(columns)) = (row.view(), &mut self.columns) else { return Ok(false) };
        if Arc::ptr_eq(columns, table.names()) {
            return Ok(true);
        }
        if **columns == **table.names() {
            *columns = Arc::clone(table.names());
            return Ok(true);
        }
        if self.job.plan.row_type.is_some() {
            Err(Error::Misfit(message!("the files have different columns")))
        } else {
            Ok(false)
        }
    }
}

/// Skips the record if the job may, with all that came of it since the mark.
#[cold]
pub(super) fn fail(
    outlet: &mut Outlet,
    failure: Failure,
    mark: Mark,
    task: &mut MapTask,
    describe: &dyn Fn(Message) -> BadRecord,
) -> Result<()> {
    let (blame, cause, raised) = match failure {
        Failure::Declined => unreachable!("an interpreter never declines"),
        Failure::Engine(error) => return Err(error),
        Failure::Bad { blame, cause, raised } => (blame, cause, raised),
    };
    let describe = || BadRecord { blame, raised, ..describe(cause) };
    if blame == Blame::Emitted || task.context.settings.max_bad_records == 0 {
        return Err(Error::Record(Box::new(describe())));
    }
    outlet.undo(mark);
    // What was taken back still lies in a batch until that is flushed.
    outlet.settle(task)?;
    task.reject(describe)
}

/// Takes a record to the outlet as `item`, with the key that the labels choose.
#[inline(always)]
fn emit(
    outlet: &mut Outlet,
    labels: &[Vec<u8>],
    record: Value,
    item: &impl Item,
    context: &Context,
) -> Result<(), Failure> {
    let (one, mut several);
    let key = match labels {
        [] if let Some(picks) = outlet.picks() => return outlet.pick(picks, record, item),
        [] => return outlet.item(item, context),
        [label] => {
            one = [record.column(label).or_decline()?];
            &one[..]
        }
        _ => {
            several = [Value::scalar(Token::None); MOST_COLUMNS];
            let key = several.get_mut(..labels.len()).or_decline()?;
            for (part, label) in key.iter_mut().zip(labels) {
                *part = record.column(label).or_decline()?;
            }
            key
        }
    };
    outlet.keyed(key, item, context)
}

impl Mapper for Mapping<'_> {
    fn map(&mut self, piece: Piece, reading: &mut Reading, task: &mut MapTask) -> Result<()> {
        self.begin(piece.source().reader.input, task)?;
        let (source, Some(rows)) = (piece.source(), reading.rows(&piece)) else {
            return task.for_each_chunk(piece, reading, |chunk, task| self.map_chunk(chunk, task));
        };
        let mut number = rows.start;
        let mut map_batch = |batch: &mut BatchRows, rows: Range<u32>| {
            let before = number - u64::from(rows.start);
            number += rows.len() as u64;
            self.map_batch(
                source,
                batch,
                rows,
                (before, &|row| source.spot(before + u64::from(row), 0)),
                task,
            )
        };
        if !reading.read_batches(&piece, &mut map_batch)? {
            self.map_arrays(source, rows, task)?;
        }
        task.advance(piece.size());
        Ok(())
    }

    fn seal(&mut self, task: &mut MapTask) -> Result<()> {
        self.flush(task)?;
        task.counters.add(self.attempts.take_counters());
        self.outlet.seal(task)
    }
}
