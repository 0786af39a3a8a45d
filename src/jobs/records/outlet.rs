//! Takes a mapper's items into a table, a sort buffer or a store, capturing each as it is now.

use super::reducing::GroupHooks;
use super::{Failure, Item, RecordJob};
use crate::Result;
use crate::error::message;
use crate::groups::join::Sides;
use crate::groups::{Batch, Grouper, Spelling, Staged};
use crate::pipeline::{MapTask, StretchWriter};
use crate::plan::{Grouping, Kernel};
use crate::runtime::{Context, EarlySums};
use crate::shuffle::Sorter;
use crate::typed::column::Column;
use crate::typed::key::{self, Purpose};
use crate::typed::{Token, decimal};

pub struct Outlet<'a> {
    job: &'a RecordJob,
    route: Route<'a>,
    /// Which of the job's inputs the records are from.
    pub(super) input: u32,
    record_limit: usize,
    bytes: Vec<u8>,
}

enum Route<'a> {
    Stored(StretchWriter<'a>),
    Sorted { sorter: Sorter, reverse: &'a [bool], unique: bool },
    Joined { sorter: Sorter, sides: Sides, left_inputs: u32 },
    Grouped(Box<Grouped<'a>>),
}

struct Grouped<'a> {
    grouper: Grouper,
    grouping: &'a Grouping,
    adds_integers: bool,
    adds_decimals: bool,
    /// Then nothing can put right a sum in which decimals round around integers that were added early.
    runs_once: bool,
}

/// How far an outlet was filled.
#[derive(Clone, Copy)]
pub struct Mark {
    items: usize,
    bytes: usize,
}

impl<'a> Outlet<'a> {
    pub(super) fn new(job: &'a RecordJob, context: &'a Context) -> Self {
        // With fewer digits than this, even a sum of prices is likely to round.
        let (early, has_room) = (context.settings.early_sums, context.settings.decimal_digits >= 20);
        let route = match &job.plan.kernel {
            Kernel::SortBy { reverse, unique } => {
                Route::Sorted { sorter: Sorter::default(), reverse, unique: *unique }
            }
            &Kernel::Join { left_inputs, .. } => {
                Route::Joined { sorter: Sorter::default(), sides: Sides::default(), left_inputs }
            }
            Kernel::Group(grouping) => Route::Grouped(Box::new(Grouped {
                grouper: Grouper::new(context, grouping.fold),
                grouping,
                adds_integers: early == EarlySums::All
                    || (early == EarlySums::AllButDecimals && has_room)
                    || !grouping.fold.adds(),
                adds_decimals: early == EarlySums::All && has_room,
                runs_once: early == EarlySums::AllButDecimals,
            })),
            _ => Route::Stored(StretchWriter::new(context, &job.plan.style())),
        };
        Self { job, route, input: 0, record_limit: context.record_limit(), bytes: Vec::new() }
    }

    /// Whether each item is a key and a value.
    #[inline(always)]
    pub fn takes_pairs(&self) -> bool {
        matches!(self.route, Route::Grouped(_) | Route::Joined { .. })
    }

    #[inline(always)]
    pub(super) fn mark(&self) -> Mark {
        let (items, bytes) = match &self.route {
            Route::Stored(writer) => (writer.records, writer.bytes.len()),
            Route::Sorted { sorter, .. } | Route::Joined { sorter, .. } => (sorter.len(), 0),
            Route::Grouped(grouped) => (grouped.grouper.batch.len(), 0),
        };
        Mark { items, bytes }
    }

    /// Takes back all that came since the mark. The outlet must not have been settled meanwhile.
    pub(super) fn undo(&mut self, Mark { items, bytes }: Mark) {
        match &mut self.route {
            Route::Stored(writer) => {
                writer.records = items;
                writer.bytes.truncate(bytes);
            }
            Route::Sorted { sorter, .. } | Route::Joined { sorter, .. } => sorter.truncate(items),
            Route::Grouped(grouped) => grouped.grouper.batch.truncate(items),
        }
    }

    /// Takes the commonest pair of all, a short string and an integer, if there is room without settling.
    #[inline(always)]
    pub fn word(
        &mut self,
        word: impl FnOnce() -> Option<(u128, usize)>,
        number: impl FnOnce() -> Option<i64>,
    ) -> Option<()> {
        let Route::Grouped(grouped) = &mut self.route else { return None };
        (grouped.adds_integers && !grouped.grouper.batch.is_full()).then_some(())?;
        let number = if grouped.grouping.counts { 1 } else { number()? };
        grouped.grouper.batch.push_string(word()?, Staged::Int(number));
        Some(())
    }

    /// Takes an item that is no pair. To be sorted, it is its own key.
    #[inline(always)]
    pub fn item<T: Item>(&mut self, item: &T, context: &Context) -> Result<(), Failure> {
        let Route::Stored(writer) = &mut self.route else {
            return self.own_key(item, context);
        };
        let start = writer.bytes.len();
        item.write(&mut writer.bytes)?;
        writer.records += 1;
        check_size(writer.bytes.len() - start, self.record_limit)
    }

    /// `keyed` is large, and each place that inlines it adds seconds to the build.
    #[inline(never)]
    fn own_key(&mut self, item: &impl Item, context: &Context) -> Result<(), Failure> {
        self.keyed(std::slice::from_ref(item), item, context)
    }

    /// Takes a value whose key is this one part, or the tuple of several.
    #[inline(always)]
    pub fn keyed(&mut self, key: &[impl Item], value: &impl Item, context: &Context) -> Result<(), Failure> {
        let bytes = &mut self.bytes;
        bytes.clear();
        match &mut self.route {
            Route::Grouped(grouped) => return check_size(grouped.push(key, value)?, self.record_limit),
            Route::Sorted { sorter, reverse, unique } => {
                for (part, &is_reversed) in key.iter().zip(reverse.iter().cycle()) {
                    let start = bytes.len();
                    part.write_key(bytes, 0, if *unique { Purpose::Distinct } else { Purpose::Sort })?;
                    if is_reversed {
                        decimal::invert(&mut bytes[start..]);
                    }
                }
                let key_end = bytes.len();
                value.write(bytes)?;
                sorter.push(&bytes[..key_end], &bytes[key_end..]);
            }
            Route::Joined { sorter, sides, left_inputs } => {
                let (is_usual, key_end) = (write_key(key, bytes)?, bytes.len());
                if !is_usual {
                    spell(key, bytes)?;
                }
                let value_start = bytes.len();
                value.write(bytes)?;
                let key = (&bytes[..key_end], (!is_usual).then(|| &bytes[key_end..value_start]));
                sides.push(
                    context,
                    sorter,
                    key,
                    (u8::from(self.input >= *left_inputs), &bytes[value_start..]),
                );
            }
            Route::Stored(_) => unreachable!("a job with no shuffle has no keys"),
        }
        check_size(bytes.len(), self.record_limit)
    }

    /// Whether each value must be a dict, to be merged with another.
    pub fn takes_rows(&self) -> bool {
        matches!(self.job.plan.kernel, Kernel::Join { merged: Some(_), .. })
    }

    /// The writer of a job with no shuffle.
    pub(super) fn writer(&mut self) -> Option<&mut StretchWriter<'a>> {
        if let Route::Stored(writer) = &mut self.route { Some(writer) } else { None }
    }

    /// Whether `arrays` may be called.
    pub fn takes_arrays(&self) -> bool {
        matches!(self.route, Route::Grouped(_))
    }

    /// Takes a pair for each row. They cannot be taken back.
    pub fn arrays(
        &mut self,
        [keys, values]: [Column; 2],
        rows: usize,
        task: &mut MapTask,
    ) -> Result<(), Failure> {
        let Route::Grouped(grouped) = &mut self.route else { unreachable!("only a table takes arrays") };
        let Grouped { grouper, grouping, .. } = &mut **grouped;
        if grouping.fold.adds() && !grouping.counts && matches!(values, Column::Str(..) | Column::Bytes(..)) {
            return Err(Failure::emitted(message!(
                "an array of strings cannot be summed; convert it with astype(float)"
            )));
        }
        let hooks = &mut GroupHooks::new(grouping, self.job, task.context);
        grouper.flush(task, hooks)?;
        Ok(grouper.add_columns(keys, (!grouping.counts).then_some(values), rows, task, hooks)?)
    }

    /// Called between the items of one record, which may be endless.
    #[inline(always)]
    pub fn make_room(&mut self, task: &mut MapTask) -> Result<(), Failure> {
        // While a record may yet be skipped, what it emitted must stay where it can be taken back.
        if task.context.settings.max_bad_records == 0 {
            return Ok(self.settle(task)?);
        }
        if self.excess(task.context) <= self.record_limit {
            return Ok(());
        }
        Err(Failure::emitted(message!(
            "with `max_bad_records`, all that one record emits is held back, and may take a quarter of the memory budget, up to 1 GB; raise `memory=`"
        )))
    }

    /// How many more bytes it holds than it would if it had been settled.
    #[inline(always)]
    pub(super) fn excess(&self, context: &Context) -> usize {
        let (held, usual) = match &self.route {
            Route::Stored(writer) => (writer.bytes.len(), crate::output::PARCEL_BYTES),
            Route::Sorted { sorter, .. } | Route::Joined { sorter, .. } => {
                (sorter.size(), context.budget.buffer)
            }
            Route::Grouped(grouped) => (grouped.grouper.batch.size(), 0),
        };
        held.saturating_sub(usual)
    }

    /// Moves on what has been taken, if there is enough of it.
    #[inline(always)]
    pub(super) fn settle(&mut self, task: &mut MapTask) -> Result<()> {
        match &mut self.route {
            Route::Stored(writer) => writer.settle(task),
            Route::Grouped(grouped) if grouped.grouper.batch.is_full() => grouped.flush(self.job, task),
            Route::Sorted { sorter, .. } | Route::Joined { sorter, .. }
                if sorter.is_full(task.context.budget.buffer) =>
            {
                self.seal(task)
            }
            _ => Ok(()),
        }
    }

    #[inline(never)]
    pub(super) fn seal(&mut self, task: &mut MapTask) -> Result<()> {
        let interpreter = &*self.job.interpreter;
        let (sorter, unique) = match &mut self.route {
            Route::Stored(writer) => return writer.seal(task),
            Route::Sorted { sorter, unique, .. } => (sorter, *unique),
            Route::Joined { sorter, .. } => (sorter, false),
            Route::Grouped(grouped) => {
                let Grouped { grouper, grouping, .. } = &mut **grouped;
                let mut hooks = GroupHooks::new(grouping, self.job, task.context);
                if task.context.settings.hands_over
                    || (grouping.combiner.is_none() && grouping.partitioner.is_none())
                {
                    return grouper.seal(task, &mut hooks);
                }
                let counted = interpreter.hold(None, &mut || grouper.seal(task, &mut hooks))?;
                task.counters.add(counted);
                return Ok(());
            }
        };
        task.counters.map_output_records += sorter.len() as u64;
        interpreter.release(&mut || sorter.drain(task.context, unique).map(|run| task.add(run)))
    }
}

impl Grouped<'_> {
    /// Returns how many bytes the pair took.
    #[inline(always)]
    fn push(&mut self, key: &[impl Item], value: &impl Item) -> Result<usize, Failure> {
        let start = self.grouper.batch.bytes.len();
        let (is_usual, end) =
            (write_key(key, &mut self.grouper.batch.bytes)?, self.grouper.batch.bytes.len());
        let staged = match if self.grouping.counts { Some(Token::Int(1)) } else { value.scalar() } {
            Some(Token::Int(number)) if self.adds_integers => Staged::Int(number),
            Some(Token::Float(number)) => Staged::Float(number),
            token if self.grouping.fold.adds() => self.stage_term(token, value)?,
            _ => stage(&mut self.grouper.batch, |out| value.write(out))?,
        };
        let batch = &mut self.grouper.batch;
        let spelling = match key {
            _ if is_usual => None,
            [whole] if let Some(later) = whole.write_later() => Some(Spelling::Later(later)),
            _ => {
                let first = batch.bytes.len();
                spell(key, &mut batch.bytes)?;
                Some(Spelling::Staged(first..batch.bytes.len()))
            }
        };
        batch.push(start..end, spelling, staged);
        Ok(batch.bytes.len() - start)
    }

    #[inline]
    fn stage_term(&mut self, token: Option<Token>, value: &impl Item) -> Result<Staged, Failure> {
        let batch = &mut self.grouper.batch;
        match token {
            Some(Token::Bool(flag)) => return Ok(Staged::Int(flag.into())),
            Some(Token::Duration(micros)) => return Ok(Staged::Duration(micros)),
            Some(Token::Decimal(term))
                if self.adds_decimals
                    && let Ok(places) = u8::try_from(-term.exponent) =>
            {
                return Ok(Staged::Decimal(term.units, places));
            }
            Some(Token::Int(_) | Token::BigInt(_) | Token::Decimal(_)) => {
                self.adds_integers &= !(self.runs_once && matches!(token, Some(Token::Decimal(_))));
                return stage(batch, |out| value.write(out));
            }
            _ => {}
        }
        let start = batch.bytes.len();
        let staged = stage(batch, |out| value.write_term(out))?;
        Ok(match Token::peek(&batch.bytes[start..]) {
            Token::Int(number) => Staged::Int(number),
            Token::Float(number) => Staged::Float(number),
            other => {
                // A sum with so long a term is likely to round.
                let is_long = matches!(other, Token::DecimalText(_));
                self.adds_decimals &= !is_long;
                self.adds_integers &= !(self.runs_once && is_long);
                staged
            }
        })
    }

    #[inline(never)]
    fn flush(&mut self, job: &RecordJob, task: &mut MapTask) -> Result<()> {
        self.grouper.flush(task, &mut GroupHooks::new(self.grouping, job, task.context))
    }
}

#[inline(always)]
fn stage(
    batch: &mut Batch,
    write: impl FnOnce(&mut Vec<u8>) -> Result<(), Failure>,
) -> Result<Staged, Failure> {
    let start = batch.bytes.len() as u32;
    write(&mut batch.bytes)?;
    Ok(Staged::Bytes(start, batch.bytes.len() as u32))
}

/// Returns whether the key is spelled the usual way.
#[inline(always)]
fn write_key(parts: &[impl Item], out: &mut Vec<u8>) -> Result<bool, Failure> {
    if let [whole] = parts {
        return whole.write_key(out, 0, Purpose::Group);
    }
    out.push(key::Kind::Tuple as u8);
    let is_usual =
        parts.iter().try_fold(true, |all, part| part.write_key(out, 1, Purpose::Group).map(|is| all & is));
    out.push(key::END);
    is_usual
}

fn spell(parts: &[impl Item], out: &mut Vec<u8>) -> Result<(), Failure> {
    if parts.len() > 1 {
        Token::Tuple(parts.len()).write(out);
    }
    parts.iter().try_for_each(|part| part.write(out))
}

#[inline(always)]
fn check_size(bytes: usize, limit: usize) -> Result<(), Failure> {
    if bytes <= limit {
        return Ok(());
    }
    Err(Failure::emitted(message!(
        "an emitted record takes {} MB; one record may take a quarter of the memory budget, up to 1 GB, so raise `memory=`",
        format!("{:.1}", bytes as f64 / f64::from(1 << 20))
    )))
}
