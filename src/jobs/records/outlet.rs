//! Takes a mapper's items into a table, a sort buffer or a store, capturing each as it is now.

use std::ops::Range;

use super::folders::Folders;
use super::interpreter::OrDecline;
use super::picking::Places;
use super::reducing::{Early, GroupHooks};
use super::rows::{self, RowStager};
use super::staging::{Stager, spell, stage_key, write_key};
use super::{Failure, Item, Picks, RecordJob};
use crate::Result;
use crate::error::message;
use crate::formats::arrow::{BatchRows, Cells};
use crate::groups::join::{Pairing, Sides};
use crate::groups::{Fold, Grouper, Pooling, Staged};
use crate::pipeline::{MapTask, StretchWriter};
use crate::plan::Kernel;
use crate::runtime::Context;
use crate::shuffle::Sorter;
use crate::typed::column::Column;
use crate::typed::key::Purpose;
use crate::typed::{Token, Value, decimal};

/// Up to this many cells of a row are held on the stack.
pub(super) const FEW_CELLS: usize = 8;

pub struct Outlet<'a> {
    job: &'a RecordJob,
    route: Route<'a>,
    /// Which of the job's inputs the records are from.
    pub(super) input: u32,
    record_limit: usize,
    bytes: Vec<u8>,
    /// For each of the job's picks, whether any item has had that column.
    pub has: Vec<bool>,
    places: Places,
}

enum Route<'a> {
    Stored(StretchWriter<'a>),
    Sorted { sorter: Sorter, reverse: &'a [bool], unique: bool },
    Joined { sorter: Sorter, sides: Sides, left_inputs: u32, pairing: Pairing },
    Grouped(Box<Grouped<'a>>),
    Filed(Box<Folders<'a>>),
}

struct Grouped<'a> {
    grouper: Grouper,
    early: Early,
    stager: Stager,
    /// With these it takes rows, and `stager` is not used.
    rows: Option<RowStager<'a>>,
}

/// How far an outlet was filled.
#[derive(Clone, Copy)]
pub struct Mark {
    items: usize,
    bytes: usize,
}

impl<'a> Outlet<'a> {
    pub(super) fn new(job: &'a RecordJob, context: &'a Context) -> Self {
        let route = match &job.plan.kernel {
            Kernel::SortBy { reverse, unique } => {
                Route::Sorted { sorter: Sorter::default(), reverse, unique: *unique }
            }
            &Kernel::Join { left_inputs, pairing, .. } => {
                Route::Joined { sorter: Sorter::default(), sides: Sides::default(), left_inputs, pairing }
            }
            Kernel::Group(grouping) => Route::Grouped(Box::new(Grouped {
                grouper: Grouper::of_pairs(
                    context,
                    grouping.aggregate.fold,
                    (grouping.aggregate.fold == Fold::Sum && grouping.partitioner.is_none())
                        .then(|| Pooling::new(&job.pool)),
                ),
                early: Early {
                    partitioner: grouping.partitioner,
                    combiners: vec![grouping.aggregate.combiner],
                },
                stager: Stager::new(&grouping.aggregate, context),
                rows: None,
            })),
            Kernel::GroupBy(aggregation) => {
                let kept = rows::kept(aggregation).0;
                Route::Grouped(Box::new(Grouped {
                    grouper: Grouper::of_rows(context, kept.iter().map(|(_, own)| own.fold).collect()),
                    early: Early {
                        partitioner: None,
                        combiners: kept.iter().map(|(_, own)| own.combiner).collect(),
                    },
                    stager: Stager::idle(),
                    rows: job.picks.as_ref().map(|picks| RowStager::new(&kept, picks, context)),
                }))
            }
            Kernel::Folders { columns } => {
                Route::Filed(Box::new(Folders::new(columns, context, &job.plan.style())))
            }
            _ => Route::Stored(StretchWriter::new(context, &job.plan.style())),
        };
        let (has, places) =
            (vec![false; job.picks.as_ref().map_or(0, |picks| picks.labels.len())], Places::default());
        Self { job, route, input: 0, record_limit: context.record_limit(), bytes: Vec::new(), has, places }
    }

    /// The columns to take from each item, if items go to `row`.
    #[inline(always)]
    pub fn picks(&self) -> Option<&'a Picks> {
        self.job.picks.as_ref()
    }

    /// Takes an item with its cells in the columns of `picks`.
    #[inline(always)]
    pub fn row(&mut self, cells: &[impl Item], item: &impl Item) -> Result<(), Failure> {
        let bytes = match &mut self.route {
            Route::Grouped(grouped) => {
                let (batch, rows) =
                    (&mut grouped.grouper.batch, grouped.rows.as_mut().expect("it has picks"));
                let start = batch.bytes.len();
                rows.push(batch, cells).map(|()| batch.bytes.len() - start)?
            }
            Route::Filed(folders) => folders.push(cells, item)?,
            _ => unreachable!("only these have picks"),
        };
        check_size(bytes, self.record_limit)
    }

    /// As `row`, with the cells that the engine finds in `value`.
    #[inline(always)]
    pub(super) fn pick(&mut self, picks: &Picks, value: Value, item: &impl Item) -> Result<(), Failure> {
        let (none, count) = (Value::scalar(Token::None), picks.labels.len());
        let (mut few, mut many) =
            ([none; FEW_CELLS], if count > FEW_CELLS { vec![none; count] } else { Vec::new() });
        let cells = few.get_mut(..count).unwrap_or(&mut many);
        picks.take(value, &mut self.places, cells, &mut self.has).or_decline()?;
        self.row(cells, item)
    }

    /// Takes the first of these rows as whole columns, if it can. Returns how many it took.
    pub(super) fn columns(
        &mut self,
        batch: &BatchRows,
        rows: Range<usize>,
        task: &mut MapTask,
    ) -> Result<usize> {
        let picked = self.picks().and_then(|picks| picks.find(&batch.names, &mut self.places, &mut self.has));
        let picked: Option<Vec<_>> =
            picked.and_then(|places| places.iter().map(|&place| Some(&batch.columns[place?])).collect());
        let is_taken = match (&mut self.route, picked, &batch.arrays) {
            (Route::Stored(writer), _, Some(arrays)) => writer.take_columns(arrays, rows.clone(), task)?,
            (Route::Filed(folders), Some(picked), Some(arrays)) => {
                folders.push_columns(&picked, arrays, rows.clone(), task)?
            }
            (Route::Grouped(grouped), Some(picked), _) => {
                return grouped.push_columns(&picked, rows, self.job, task);
            }
            _ => false,
        };
        self.settle(task).map(|()| if is_taken { rows.len() } else { 0 })
    }

    /// Takes an item that is the engine's own value, or none of it.
    pub fn value(&mut self, value: Value, context: &Context) -> Result<(), Failure> {
        let mark = self.mark();
        let taken = match (self.picks(), value.pair()) {
            (Some(picks), _) => self.pick(picks, value, &value),
            _ if !self.takes_pairs() => self.item(&value, context),
            (_, Some([key, value])) => self.keyed(&[key], &value, context),
            _ => Err(Failure::Declined),
        };
        taken.inspect_err(|_| self.undo(mark))
    }

    /// Whether each item is a key and a value.
    #[inline(always)]
    pub fn takes_pairs(&self) -> bool {
        matches!(self.route, Route::Grouped(_) | Route::Joined { .. }) && self.picks().is_none()
    }

    #[inline(always)]
    pub(super) fn mark(&self) -> Mark {
        let (items, bytes) = match &self.route {
            Route::Stored(writer) => (writer.records, writer.bytes.len()),
            Route::Sorted { sorter, .. } | Route::Joined { sorter, .. } => (sorter.len(), 0),
            Route::Grouped(grouped) => (grouped.grouper.batch.len(), 0),
            Route::Filed(folders) => (folders.len(), 0),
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
            Route::Filed(folders) => folders.truncate(items),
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
        (grouped.stager.takes_integers && !grouped.grouper.batch.is_full()).then_some(())?;
        let number = if grouped.stager.counts { 1 } else { number()? };
        grouped.grouper.batch.push_string(word()?, Staged::int(number));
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
            Route::Joined { sorter, sides, left_inputs, pairing } => {
                let (is_usual, key_end) = (write_key(key, bytes)?, bytes.len());
                if !is_usual {
                    spell(key, bytes)?;
                }
                let (value_start, is_right) = (bytes.len(), self.input >= *left_inputs);
                match pairing {
                    Pairing::Left { .. } if is_right => Token::None.write(bytes),
                    _ => value.write(bytes)?,
                }
                let key = (&bytes[..key_end], (!is_usual).then(|| &bytes[key_end..value_start]));
                sides.push(context, sorter, key, (u8::from(is_right), &bytes[value_start..]));
            }
            Route::Stored(_) | Route::Filed(_) => unreachable!("`map` has no keys"),
        }
        check_size(bytes.len(), self.record_limit)
    }

    /// Whether each value must be a dict, to be merged with another.
    pub fn takes_rows(&self) -> bool {
        matches!(self.job.plan.kernel, Kernel::Join { merged: Some(_), .. })
    }

    /// Whether `arrays` may be called.
    pub fn takes_arrays(&self) -> bool {
        matches!(self.job.plan.kernel, Kernel::Group(_))
    }

    /// Takes a pair for each row. They cannot be taken back.
    pub fn arrays(
        &mut self,
        [keys, values]: [Column; 2],
        rows: usize,
        task: &mut MapTask,
    ) -> Result<(), Failure> {
        let Route::Grouped(grouped) = &mut self.route else { unreachable!("only a table takes arrays") };
        let Grouped { grouper, early, stager: Stager { fold, counts, .. }, .. } = &mut **grouped;
        let is_unfit = match values {
            Column::Str(..) | Column::Bytes(..) => fold.needs_numbers() && !*counts,
            Column::Instant(..) => *fold == Fold::Stdev,
            _ => false,
        };
        if is_unfit {
            return Err(Failure::emitted(message!(
                "an array of {} cannot be {}; convert it with astype(float)",
                if let Column::Instant(..) = values { "times" } else { "strings" },
                if fold.adds() { "summed" } else { "measured" }
            )));
        }
        let hooks = &mut GroupHooks::new(early, self.job, task.context);
        grouper.flush(task, hooks)?;
        Ok(grouper.add_columns(keys, (!*counts).then_some(values), rows, task, hooks)?)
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
            Route::Filed(folders) => (folders.size(), context.budget.buffer),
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
            Route::Filed(folders) if folders.is_full() => self.seal(task),
            _ => Ok(()),
        }
    }

    #[inline(never)]
    pub(super) fn seal(&mut self, task: &mut MapTask) -> Result<()> {
        let interpreter = &*self.job.interpreter;
        let had = self.has.iter().enumerate().filter(|(_, has)| **has);
        task.counters.seen.extend(had.map(|(at, _)| ("column", at.to_string())));
        let (sorter, unique) = match &mut self.route {
            Route::Stored(writer) => return writer.seal(task),
            Route::Filed(folders) => return interpreter.release(&mut || folders.seal(task)),
            Route::Sorted { sorter, unique, .. } => (sorter, *unique),
            Route::Joined { sorter, .. } => (sorter, false),
            Route::Grouped(grouped) => {
                let Grouped { grouper, early, .. } = &mut **grouped;
                let mut hooks = GroupHooks::new(early, self.job, task.context);
                if task.context.settings.hands_over
                    || (early.combiners.iter().all(Option::is_none) && early.partitioner.is_none())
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
        let batch = &mut self.grouper.batch;
        let (key, spelling) = stage_key(batch, key)?;
        let (start, staged) = (key.start, self.stager.stage(batch, value.scalar(), value)?);
        batch.push(key, spelling, staged);
        Ok(batch.bytes.len() - start)
    }

    fn push_columns(
        &mut self,
        columns: &[&Cells],
        rows: Range<usize>,
        job: &RecordJob,
        task: &mut MapTask,
    ) -> Result<usize> {
        let (mut start, mut lanes) = (rows.start, Vec::new());
        // A lane starts with the first pair of its batch.
        self.flush(job, task)?;
        while start < rows.end {
            let (batch, stager) = (&mut self.grouper.batch, self.rows.as_mut().expect("it has picks"));
            let (mark, end) = ((batch.len(), batch.bytes.len()), rows.end.min(start + batch.room()));
            // If all of these rows are within the limit on a record, then so is each.
            if stager.push_columns(batch, columns, start..end, &mut lanes).is_none()
                || batch.bytes.len() - mark.1 > task.context.record_limit()
            {
                batch.truncate(mark.0);
                batch.bytes.truncate(mark.1);
                break;
            }
            self.grouper.flush_with(&lanes, task, &mut GroupHooks::new(&self.early, job, task.context))?;
            start = end;
        }
        Ok(start - rows.start)
    }

    #[inline(never)]
    fn flush(&mut self, job: &RecordJob, task: &mut MapTask) -> Result<()> {
        self.grouper.flush(task, &mut GroupHooks::new(&self.early, job, task.context))
    }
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
