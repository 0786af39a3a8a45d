//! Holds records back for a mapper that takes several at once, and finds the bad one if it fails on them.

use std::ops::Range;
use std::sync::Arc;

use arrow_array::{RecordBatch, RecordBatchOptions};
use arrow_schema::Schema;

use super::mapping::fail;
use super::{Batch, Failure, Outlet, RecordJob};
use crate::error::{BadRecord, Blame, Message, message};
use crate::formats::arrow::{BatchBuilder, Fit, Observer, RowType, Wishes, published};
use crate::formats::{json_reader, lines};
use crate::input::{Chunk, Content, Source, Spot};
use crate::pipeline::MapTask;
use crate::plan::{Batching, Input};
use crate::runtime::Host;
use crate::typed::Value;
use crate::{Error, Location, Result};

pub struct Batches<'a> {
    job: &'a RecordJob,
    input: &'a Input,
    batching: Batching,
    /// What the mapper is told of. It has no path, as a batch may span files.
    source: Arc<Source>,
    /// Records stay tokens, so that a second try sees them as they were before the mapper changed any.
    tokens: Vec<u8>,
    texts: Vec<u8>,
    held: Vec<Held>,
}

struct Held {
    origin: Origin,
    tokens: Range<usize>,
    text: Option<Range<usize>>,
}

/// Where a record is, as for `Source::bad_record`.
struct Origin(Arc<Source>, u64, u64);

impl<'a> Batches<'a> {
    pub fn new(job: &'a RecordJob, input: &'a Input, batching: Batching) -> Self {
        let source = Arc::new(Source::new(Location::Memory, None, &input.reader));
        Self { job, input, batching, source, tokens: Vec::new(), texts: Vec::new(), held: Vec::new() }
    }

    /// As `MapTask::for_each_record`.
    pub fn add_chunk(
        &mut self,
        chunk: Chunk,
        outlet: &mut Outlet,
        task: &mut MapTask,
    ) -> Result<Option<Spot>> {
        let (mut counted, mut lines) = (0, chunk.lines_before);
        task.for_each_record(chunk, |record, task| {
            if record.text.is_some() {
                lines += lines::count_endings(
                    &chunk.bytes[std::mem::replace(&mut counted, record.start)..record.start],
                );
            }
            self.add(
                record.content,
                record.text,
                Origin(Arc::clone(chunk.source), chunk.uncounted, lines),
                outlet,
                task,
            )
        })
    }

    pub fn add_row(
        &mut self,
        row: Value,
        source: &Arc<Source>,
        outlet: &mut Outlet,
        task: &mut MapTask,
    ) -> Result<()> {
        self.add(Content::Value(row), None, Origin(Arc::clone(source), 0, 0), outlet, task)
    }

    fn add(
        &mut self,
        record: Content,
        text: Option<&[u8]>,
        origin: Origin,
        outlet: &mut Outlet,
        task: &mut MapTask,
    ) -> Result<()> {
        task.counters.map_input_records += 1;
        let (interpreter, start) = (&*self.job.interpreter, self.tokens.len());
        let written = match record {
            Content::Value(value) => value.write(&mut self.tokens),
            Content::Json(text) => json_reader::read(text, &mut self.tokens),
            _ => None,
        };
        if written.is_none() {
            self.tokens.truncate(start);
            let mut outcome = Ok(());
            let counted = interpreter.hold(Some(&origin.0), &mut || {
                outcome = interpreter.convert(record, &mut self.tokens);
                Ok(())
            })?;
            task.counters.add(counted);
            if let Err(failure) = outcome {
                self.tokens.truncate(start);
                let describe =
                    |cause| origin.0.bad_record(origin.1, origin.2, text.unwrap_or_default(), cause);
                return fail(outlet, failure, outlet.mark(), task, &describe);
            }
        }
        let text = text.map(|text| {
            let start = self.texts.len();
            self.texts.extend_from_slice(&text[..text.len().min(BadRecord::KEPT_BYTES)]);
            start..self.texts.len()
        });
        self.held.push(Held { origin, tokens: start..self.tokens.len(), text });
        if self.held.len() < self.batching.records && self.tokens.len() < task.context.record_limit() / 2 {
            return Ok(());
        }
        self.flush(outlet, task)
    }

    /// Maps the records that are held.
    pub fn flush(&mut self, outlet: &mut Outlet, task: &mut MapTask) -> Result<()> {
        if !self.held.is_empty() {
            self.map(&self.held, outlet, task)?;
        }
        self.held.clear();
        self.tokens.clear();
        self.texts.clear();
        Ok(())
    }

    /// Says whether the mapper took them without failing.
    fn map(&self, records: &[Held], outlet: &mut Outlet, task: &mut MapTask) -> Result<bool> {
        let (interpreter, mark, mut outcome) = (&*self.job.interpreter, outlet.mark(), Ok(()));
        let tokens = &self.tokens[records[0].tokens.start..records[records.len() - 1].tokens.end];
        let counted = interpreter.hold(Some(&self.source), &mut || {
            let batch = match self.batching.is_arrow {
                true => Batch::Arrow(self.table(tokens, records.len(), &*task.context.host)?),
                false => Batch::List(tokens),
            };
            outcome = interpreter.map_batch(self.batching.function, batch, outlet, task);
            Ok(())
        })?;
        let describe = |cause| self.describe(&records[0], cause);
        match (outcome, records.len()) {
            (Ok(()), _) => {
                task.counters.add(counted);
                outlet.settle(task).map(|()| true)
            }
            (Err(Failure::Bad { cause, raised, .. }), 2..) => {
                // Otherwise the job fails, whatever comes of the records by themselves.
                if task.context.settings.max_bad_records > 0 {
                    outlet.undo(mark);
                }
                if records
                    .chunks(1)
                    .try_fold(true, |all, one| self.map(one, outlet, task).map(|is| all & is))?
                {
                    let place = message!(
                        "the mapper failed on the batch of {} records that starts here, and on none of them alone; \
                         mend it, or lower `batch=`. The failure was ",
                        records.len()
                    );
                    let bad =
                        BadRecord { blame: Blame::Emitted, raised, ..describe(place.followed_by(cause)) };
                    return Err(Error::Record(Box::new(bad)));
                }
                Ok(false)
            }
            (Err(failure), _) => {
                task.counters.add(counted);
                fail(outlet, failure, mark, task, &describe).map(|()| false)
            }
        }
    }

    fn describe(
        &self,
        Held { origin: Origin(source, uncounted, lines), tokens, text }: &Held,
        cause: Message,
    ) -> BadRecord {
        match text {
            Some(text) => source.bad_record(*uncounted, *lines, &self.texts[text.clone()], cause),
            None => {
                let shown =
                    self.job.interpreter.show(Content::Value(Value::encoded(&self.tokens[tokens.clone()])));
                source.bad_record(*uncounted, *lines, shown.as_bytes(), cause)
            }
        }
    }

    /// The columns are those that the input is known to have, or else those that the records call for.
    fn table(&self, records: &[u8], count: usize, host: &dyn Host) -> Result<RecordBatch> {
        let build = |row_type: RowType| {
            let mut builder = BatchBuilder::new(&row_type);
            builder.extend(records, host)?;
            let (schema, options) = (Schema::new(published(&row_type.fields)), RecordBatchOptions::new());
            RecordBatch::try_new_with_options(
                schema.into(),
                builder.finish()?,
                &options.with_row_count(Some(count)),
            )
            .map_err(|error| Error::Internal(error.to_string()))
        };
        let wishes = Wishes { kept: self.input.fields.clone(), set: Vec::new() };
        if self.input.columns.is_some() {
            match build(RowType::of(wishes.kept.clone().into(), Fit::Equal)) {
                Err(Error::Misfit(_)) => {}
                other => return other,
            }
        }
        let mut observer = Observer::new(&wishes);
        observer.extend(records, host)?;
        build(observer.finish().row_type(&wishes, Vec::new(), true)?)
    }
}
