//! The map side of grouping: batches of pairs go into a table, and a full table becomes a run.

use super::aggregates::{Aggregates, Lane};
use super::batch::{Batch, Spelling};
use super::dense::Dense;
use super::drain::{GroupWriter, Logged};
use super::few::Few;
use super::fold::{Fold, Group, Log};
use super::item;
use super::numbers::Terms;
use super::pool::Pooling;
use crate::Result;
use crate::pipeline::MapTask;
use crate::runtime::Context;
use crate::shuffle::{RunWriter, Table, partition};
use crate::typed::key;

/// A log that outgrows the cache is slow to sort by group, and each new page of it costs a fault. So it becomes a run
/// once it is this large, and has this many bytes for each key, whose cost comes again in every run.
const CACHED_LOG: usize = 8 << 20;
const LOG_PER_KEY: usize = 96;
/// A key with several aggregates takes so much room that a larger table pays only once keys are seen to come back.
const CACHED_ROWS: usize = 1 << 18;

/// The parts of grouping that only the host can do.
pub trait Hooks {
    /// The part for a key, if the host chooses parts.
    fn part(&mut self, key: &[u8], spelling: Option<&[u8]>) -> Result<Option<u16>>;

    /// Appends items that stand for `items`, and returns true, if the host combines such a group.
    fn combine(
        &mut self,
        aggregate: usize,
        key: &[u8],
        spelling: Option<&[u8]>,
        items: &[u8],
        out: &mut Vec<u8>,
    ) -> Result<bool>;
}

pub struct Grouper {
    pub batch: Batch,
    pooling: Option<Pooling>,
    pub(super) fold: Fold,
    /// Only one of `table`, `dense`, `few` and `terms` is in use at a time, so a key's values stay in order.
    pub(super) table: Table<Group>,
    pub(super) dense: Dense,
    pub(super) few: Few,
    pub(super) terms: Terms,
    /// A guess at how many distinct keys the arrays have, made when the first arrives after a drain.
    pub(super) distinct: Option<usize>,
    pub(super) has_drained: bool,
    pub(super) log: Log,
    /// With these, `fold` is not used.
    aggregates: Option<Aggregates>,
    /// A second log, so that a spelling comes before its group's values.
    spellings: Vec<u8>,
    /// Room for the log's next copy.
    spare: Vec<u8>,
}

impl Grouper {
    pub fn of_pairs(context: &Context, fold: Fold, pooling: Option<Pooling>) -> Self {
        Self {
            batch: Batch::default(),
            pooling,
            fold,
            table: Table::new(context),
            dense: Dense::default(),
            few: Few::default(),
            terms: Terms::default(),
            distinct: None,
            has_drained: false,
            log: Log::default(),
            aggregates: None,
            spellings: Vec::new(),
            spare: Vec::new(),
        }
    }

    /// Takes rows that have a cell for each of these folds.
    pub fn of_rows(context: &Context, folds: Vec<Fold>) -> Self {
        let mut grouper = Self::of_pairs(context, Fold::Sum, None);
        grouper.batch.columns = vec![Vec::new(); folds.len()];
        grouper.table.start_within(CACHED_ROWS);
        grouper.aggregates = Some(Aggregates::new(folds));
        grouper
    }

    pub(super) fn count(&self, pairs: usize, task: &mut MapTask) {
        task.counters.map_output_records += pairs as u64;
        if self.fold != Fold::Collect {
            task.counters.combine_input_records += pairs as u64;
        }
    }

    /// The log is copied once to bring each group's values together, and each group needs an offset.
    pub(super) fn log_bytes(&self) -> usize {
        2 * (self.log.bytes.len() + self.spellings.len())
            + 8 * self.log.groups as usize
            + self.aggregates.as_ref().map_or(0, Aggregates::size)
    }

    /// At most how many keys are held outside the table.
    pub(super) fn integer_keys(&self) -> usize {
        self.dense.span() + self.few.len() + self.terms.len()
    }

    /// Counts pairs that are about to go into the table, and makes room for them.
    pub(super) fn admit(&mut self, pairs: usize, task: &mut MapTask, hooks: &mut dyn Hooks) -> Result<()> {
        self.count(pairs, task);
        if pairs > 0 && self.integer_keys() > 0 {
            self.drain(task, hooks, false)?;
        }
        let buffer =
            task.context.budget.buffer >> u8::from(self.pooling.as_ref().is_some_and(Pooling::is_used));
        if self.log.bytes.len() > CACHED_LOG.max(LOG_PER_KEY * self.table.len()) {
            self.drain(task, hooks, true)?;
        }
        while !self.table.make_room(pairs, buffer.saturating_sub(self.log_bytes())) {
            self.drain(task, hooks, self.log_bytes() < buffer / 16)?;
        }
        Ok(())
    }

    /// Moves the batch into the table.
    pub fn flush(&mut self, task: &mut MapTask, hooks: &mut dyn Hooks) -> Result<()> {
        self.flush_with(&[], task, hooks)
    }

    /// An aggregate that has a lane takes its cells from there, and not from the batch.
    pub fn flush_with(&mut self, lanes: &[Lane], task: &mut MapTask, hooks: &mut dyn Hooks) -> Result<()> {
        self.batch.bytes.extend_from_slice(&[0; 16]);
        if let Some(pooling) = &mut self.pooling
            && pooling.take(&self.batch, task)?
        {
            self.count(self.batch.len(), task);
            self.batch.truncate(0);
        }
        self.admit(self.batch.len(), task, hooks)?;
        let Self { batch, fold, table, log, spellings, aggregates, .. } = self;
        let Batch { bytes, pairs, spelled, .. } = &*batch;
        let mut new_spellings = Vec::new();
        let mut note_spelling = |at: usize, group: &mut Group, log: &mut Log| {
            if group.is_new()
                && let Ok(nth) = spelled.binary_search_by_key(&at, |(index, _)| *index)
            {
                new_spellings.push((log.id_of(group), nth));
            }
        };
        match (aggregates, *fold, spelled.is_empty()) {
            (Some(aggregates), ..) => {
                table.update_all(
                    pairs.len(),
                    #[inline(always)]
                    |at| pairs[at].key(bytes),
                    |at, slot| {
                        note_spelling(at, slot, log);
                        aggregates.count(slot);
                    },
                );
                aggregates.add(batch, lanes, log);
            }
            (_, Fold::Sum, true) => table.update_all(
                pairs.len(),
                #[inline(always)]
                |at| pairs[at].key(bytes),
                |at, group| group.add(Fold::Sum, pairs[at].value, bytes, log),
            ),
            _ => table.update_all(
                pairs.len(),
                #[inline(always)]
                |at| pairs[at].key(bytes),
                |at, group| {
                    note_spelling(at, group, log);
                    group.add(*fold, pairs[at].value, bytes, log);
                },
            ),
        }
        let Batch { bytes, spelled, .. } = batch;
        for (id, nth) in new_spellings {
            let start = bytes.len();
            let span = match &spelled[nth].1 {
                Spelling::Staged(span) => span.clone(),
                Spelling::Later(spell) => spell(bytes).map(|()| start..bytes.len())?,
            };
            spellings.extend_from_slice(&id.to_le_bytes());
            item::write(spellings, item::SPELLING, &bytes[span]);
        }
        bytes.clear();
        self.batch.truncate(0);
        Ok(())
    }

    pub fn seal(&mut self, task: &mut MapTask, hooks: &mut dyn Hooks) -> Result<()> {
        self.flush(task, hooks)?;
        self.pooling.as_mut().map_or(Ok(()), |pooling| pooling.flush(task))?;
        if self.table.len() + self.integer_keys() == 0 { Ok(()) } else { self.drain(task, hooks, false) }
    }

    pub(super) fn drain(
        &mut self,
        task: &mut MapTask,
        hooks: &mut dyn Hooks,
        keep_slots: bool,
    ) -> Result<()> {
        let (context, keys) = (task.context, self.table.len() + self.integer_keys());
        let (dense, few, terms) =
            (std::mem::take(&mut self.dense), std::mem::take(&mut self.few), std::mem::take(&mut self.terms));
        let logged =
            Logged::within(std::mem::take(&mut self.spare), &std::mem::take(&mut self.spellings), &self.log);
        // Where the budget is not what ended the run, its buffers serve the next.
        let keeps_buffers = keep_slots && 4 * self.log.bytes.capacity() < context.budget.buffer;
        self.log.bytes.clear();
        self.log = Log {
            bytes: if keeps_buffers { std::mem::take(&mut self.log.bytes) } else { Vec::new() },
            groups: 0,
        };
        let size = self.table.key_bytes()
            + 24 * keys
            + self.aggregates.as_ref().map_or(0, |aggregates| aggregates.size() / 2)
            + logged.bytes.len() / 16 * 17;
        let mut writer = GroupWriter::new(self.fold, RunWriter::new(context, size)?, task);
        if dense.span() > 0 {
            dense.drain(|key, group| writer.write(key, group, &logged, hooks))?;
        } else if few.len() > 0 {
            few.drain(|key, group| writer.write(key, group, &logged, hooks))?;
        } else if terms.len() > 0 {
            terms.drain(self.fold, &mut writer, hooks)?;
        } else {
            let hooks = std::cell::RefCell::new(hooks);
            let part_of = |key: &[u8], group: &Group| {
                let chosen = hooks.borrow_mut().part(key, item::take_spelling(&mut logged.of(group)))?;
                Ok(chosen.unwrap_or_else(|| partition::of_hash(context, key::hadoop_hash(key))))
            };
            let aggregates = self.aggregates.as_ref();
            let ahead = |group: &Group, is_near| match aggregates {
                Some(all) if is_near => all.of(group).iter().for_each(|own| logged.prefetch(own, false)),
                Some(all) => all.prefetch(group),
                None => logged.prefetch(group, is_near),
            };
            self.table.drain(context, ahead, part_of, |key, group| match aggregates {
                Some(all) => writer.write_row(key, group, all, &logged, *hooks.borrow_mut()),
                None => writer.write(key, group, &logged, *hooks.borrow_mut()),
            })?;
            self.table.reset(keep_slots);
            self.aggregates.iter_mut().for_each(|aggregates| aggregates.reset(keep_slots));
        }
        (self.has_drained, self.distinct) = (true, None);
        if keeps_buffers {
            self.spare = logged.bytes;
        }
        writer.finish()
    }
}
