//! The map side of grouping: batches of pairs go into a table, and a full table becomes a run.

use super::dense::Dense;
use super::drain::{GroupWriter, Logged};
use super::fold::{Fold, Group, Log, Staged};
use super::item;
use super::numbers::{Terms, estimate_distinct};
use crate::Result;
use crate::jobs::MapTask;
use crate::runtime::Context;
use crate::shuffle::{Key, RunWriter, Table, partition};
use crate::typed::column::Column;
use crate::typed::{Value, key};

/// Enough pairs to hide the delay of their prefetches, and few enough to stay in the first-level cache.
const BATCH_PAIRS: usize = 512;
/// With the byte for its kind, such a string fits in a slot.
pub const SHORT_STRING: usize = 14;
/// From this many distinct integer keys, sorting their terms beats a table.
const SORTED_FROM: usize = 2 << 20;
const BATCH_BYTES: usize = 32 << 10;

/// The parts of grouping that only the host can do.
pub trait Hooks {
    /// Appends, as a typed value, the key of the batch's `nth` pair that was marked as spelled.
    fn spell(&mut self, nth: usize, out: &mut Vec<u8>) -> Result<()>;

    /// The part for a key, if the host chooses parts.
    fn part(&mut self, key: &[u8], spelling: Option<&[u8]>) -> Result<Option<u16>>;

    /// Appends items that stand for `items`, and returns true, if the host combines such a group.
    fn combine(
        &mut self,
        key: &[u8],
        spelling: Option<&[u8]>,
        items: &[u8],
        out: &mut Vec<u8>,
    ) -> Result<bool>;
}

type Spell<'a> = dyn FnMut(&mut dyn Hooks, usize, &mut Vec<u8>) -> Result<()> + 'a;

/// A key as a slot's two words, or its start and end in the batch's bytes, and then zero.
struct Pair {
    key: (u64, u64),
    value: Staged,
}

impl Pair {
    #[inline(always)]
    fn key<'a>(&self, bytes: &'a [u8]) -> Key<'a> {
        match self.key {
            (span, 0) => Key::within(bytes, [span as u32, (span >> 32) as u32]),
            (low, high) => Key::Short(low, high),
        }
    }
}

/// Pairs waiting for the table. Their keys and values are appended to `bytes` first.
#[derive(Default)]
pub struct Batch {
    pub bytes: Vec<u8>,
    pairs: Vec<Pair>,
    /// The indexes of the pairs whose keys are not spelled the usual way.
    spelled: Vec<usize>,
}

impl Batch {
    #[inline(always)]
    pub fn push(&mut self, key: std::ops::Range<usize>, is_usual: bool, value: Staged) {
        if !is_usual {
            self.spelled.push(self.pairs.len());
        }
        self.pairs.push(Pair { key: (key.start as u64 | (key.end as u64) << 32, 0), value });
    }

    /// Adds a pair whose key is a string of `length` bytes, at most `SHORT_STRING`, at the low end of `words`.
    #[inline(always)]
    pub fn push_string(&mut self, (words, length): (u128, usize), value: Staged) {
        if let Key::Short(low, high) = Key::of_words((words << 8 | key::Kind::Str as u128, length + 1)) {
            self.pairs.push(Pair { key: (low, high), value });
        }
    }

    /// Stages a value that has no items.
    #[inline(always)]
    pub fn stage(&mut self, value: Value) -> Staged {
        match value {
            Value::Int(number) => Staged::Int(number),
            Value::Float(number) => Staged::Float(number),
            _ => {
                let start = self.bytes.len() as u32;
                value.write(&mut self.bytes);
                Staged::Bytes(start, self.bytes.len() as u32)
            }
        }
    }

    #[inline(always)]
    pub fn is_full(&self) -> bool {
        self.pairs.len() >= BATCH_PAIRS || self.bytes.len() >= BATCH_BYTES
    }

    pub fn len(&self) -> usize {
        self.pairs.len()
    }

    pub fn size(&self) -> usize {
        self.bytes.len() + self.pairs.len() * size_of::<Pair>()
    }

    /// Forgets all but the first `length` pairs, and returns how many of those are spelled.
    pub fn truncate(&mut self, length: usize) -> usize {
        self.pairs.truncate(length);
        self.spelled.retain(|&index| index < length);
        self.spelled.len()
    }
}

pub struct Grouper {
    pub batch: Batch,
    fold: Fold,
    /// Only one of `table`, `dense` and `terms` is in use at a time, so a key's values stay in order.
    table: Table<Group>,
    dense: Dense,
    terms: Terms,
    /// A guess at how many distinct keys the arrays have, made when the first arrives after a drain.
    distinct: Option<usize>,
    has_drained: bool,
    log: Log,
    /// A second log, so that a spelling comes before its group's values.
    spellings: Vec<u8>,
}

impl Grouper {
    pub fn new(context: &Context, fold: Fold) -> Self {
        Self {
            batch: Batch::default(),
            fold,
            table: Table::new(context),
            dense: Dense::default(),
            terms: Terms::default(),
            distinct: None,
            has_drained: false,
            log: Log::default(),
            spellings: Vec::new(),
        }
    }

    /// Adds a pair for each row; without `values`, each value is 1. The batch must be empty.
    pub fn add_columns(
        &mut self,
        keys: Column,
        values: Option<Column>,
        rows: usize,
        task: &mut MapTask,
        hooks: &mut dyn Hooks,
    ) -> Result<()> {
        match (keys, values) {
            (Column::Int(keys), None) => return self.add_numbers(keys, |_| Staged::Int(1), task, hooks),
            (Column::Int(keys), Some(Column::Int(values))) => {
                return self.add_numbers(keys, |row| Staged::Int(values[row]), task, hooks);
            }
            (Column::Int(keys), Some(Column::Float(values))) => {
                return self.add_numbers(keys, |row| Staged::Float(values[row]), task, hooks);
            }
            _ => {}
        }
        let (mut buffer, mut spelled_rows) = (Vec::new(), Vec::new());
        for row in 0..rows {
            let start = self.batch.bytes.len();
            let is_usual = key::write_scalar(&mut self.batch.bytes, keys.get(row, &mut buffer), false);
            let key = start..self.batch.bytes.len();
            let value = match values.map_or(Value::Int(1), |values| values.get(row, &mut buffer)) {
                Value::Bool(flag) if matches!(self.fold, Fold::Sum | Fold::Mean) => Staged::Int(flag.into()),
                value => self.batch.stage(value),
            };
            self.batch.push(key, is_usual, value);
            spelled_rows.extend((!is_usual).then_some(row));
            if self.batch.is_full() || row + 1 == rows {
                self.absorb(task, hooks, &mut |_, nth, out| {
                    keys.get(spelled_rows[nth], &mut buffer).write(out);
                    Ok(())
                })?;
                spelled_rows.clear();
            }
        }
        Ok(())
    }

    /// Numbers need no batch: they index an array, or are sorted, or their keys are made in registers.
    fn add_numbers(
        &mut self,
        keys: &[i64],
        value: impl Fn(usize) -> Staged,
        task: &mut MapTask,
        hooks: &mut dyn Hooks,
    ) -> Result<()> {
        let context = task.context;
        if context.settings.partitions == 1 && self.table.len() == 0 && !keys.is_empty() {
            let distinct = *self.distinct.get_or_insert_with(|| estimate_distinct(keys));
            // Draining reads the whole array, so it must not be much longer than its keys or pairs are many.
            let share = context.settings.expected_bytes as usize / (16 * context.threads());
            let pairs = (4 * keys.len()).max(if self.has_drained { 0 } else { share });
            let limit = pairs.min(8 * distinct).min(context.budget.buffer / 4 * 3 / size_of::<Group>());
            let Self { fold, dense, terms, log, .. } = self;
            let is_taken = if terms.len() == 0 && dense.cover(keys, limit) {
                match *fold {
                    Fold::Sum => {
                        dense.update_all(keys, |at, group| group.add(Fold::Sum, value(at), &[], log))
                    }
                    fold => dense.update_all(keys, |at, group| group.add(fold, value(at), &[], log)),
                }
                true
            } else {
                distinct > SORTED_FROM
                    && dense.span() == 0
                    && matches!(fold, Fold::Sum | Fold::Mean)
                    && terms.extend(keys, &value)
            };
            if is_taken {
                self.count(keys.len(), task);
                let held = self.log_bytes() + self.dense.span() * size_of::<Group>() + self.terms.size();
                return if held > context.budget.buffer { self.drain(task, hooks, false) } else { Ok(()) };
            }
        }
        for (keys, first) in keys.chunks(4 * BATCH_PAIRS).zip((0..).step_by(4 * BATCH_PAIRS)) {
            self.admit(keys.len(), task, hooks)?;
            let Self { fold, table, log, .. } = self;

            match *fold {
                Fold::Sum => table.update_all(
                    keys.len(),
                    #[inline(always)]
                    |at| Key::of_words(key::int_words(keys[at])),
                    |at, group| group.add(Fold::Sum, value(first + at), &[], log),
                ),
                fold => table.update_all(
                    keys.len(),
                    #[inline(always)]
                    |at| Key::of_words(key::int_words(keys[at])),
                    |at, group| group.add(fold, value(first + at), &[], log),
                ),
            }
        }
        Ok(())
    }

    fn count(&self, pairs: usize, task: &mut MapTask) {
        task.counters.map_output_records += pairs as u64;
        if self.fold != Fold::Collect {
            task.counters.combine_input_records += pairs as u64;
        }
    }

    /// The log is copied once to bring each group's values together, and each group needs an offset.
    fn log_bytes(&self) -> usize {
        2 * (self.log.bytes.len() + self.spellings.len()) + 8 * self.log.groups as usize
    }

    /// Counts pairs that are about to go into the table, and makes room for them.
    fn admit(&mut self, pairs: usize, task: &mut MapTask, hooks: &mut dyn Hooks) -> Result<()> {
        self.count(pairs, task);
        if pairs > 0 && self.dense.span() + self.terms.len() > 0 {
            self.drain(task, hooks, false)?;
        }
        let buffer = task.context.budget.buffer;
        while !self.table.make_room(pairs, buffer.saturating_sub(self.log_bytes())) {
            self.drain(task, hooks, self.log_bytes() < buffer / 16)?;
        }
        Ok(())
    }

    /// Moves the batch into the table.
    pub fn flush(&mut self, task: &mut MapTask, hooks: &mut dyn Hooks) -> Result<()> {
        self.absorb(task, hooks, &mut |hooks, nth, out| hooks.spell(nth, out))
    }

    fn absorb(&mut self, task: &mut MapTask, hooks: &mut dyn Hooks, spell: &mut Spell) -> Result<()> {
        self.admit(self.batch.len(), task, hooks)?;
        let Self { batch: Batch { bytes, pairs, spelled }, fold, table, log, spellings, .. } = self;
        bytes.extend_from_slice(&[0; 16]);

        let mut new_spellings = Vec::new();
        match (*fold, spelled.is_empty()) {
            (Fold::Sum, true) => table.update_all(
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
                    if group.is_new()
                        && let Ok(nth) = spelled.binary_search(&at)
                    {
                        new_spellings.push((log.id_of(group), nth));
                    }
                    group.add(*fold, pairs[at].value, bytes, log);
                },
            ),
        }
        for (id, nth) in new_spellings {
            bytes.clear();
            spell(hooks, nth, bytes)?;
            spellings.extend_from_slice(&id.to_le_bytes());
            item::write(spellings, item::SPELLING, bytes);
        }
        bytes.clear();
        self.batch.truncate(0);
        Ok(())
    }

    pub fn seal(&mut self, task: &mut MapTask, hooks: &mut dyn Hooks) -> Result<()> {
        self.flush(task, hooks)?;
        if self.table.len() + self.dense.span() + self.terms.len() == 0 {
            Ok(())
        } else {
            self.drain(task, hooks, false)
        }
    }

    fn drain(&mut self, task: &mut MapTask, hooks: &mut dyn Hooks, keep_slots: bool) -> Result<()> {
        let (context, dense, terms) =
            (task.context, std::mem::take(&mut self.dense), std::mem::take(&mut self.terms));
        let logged = Logged::new(&std::mem::take(&mut self.spellings), &std::mem::take(&mut self.log));
        let size = self.table.key_bytes()
            + 24 * (self.table.len() + dense.span() + terms.len())
            + logged.bytes.len() / 16 * 17;
        let mut writer = GroupWriter::new(self.fold, RunWriter::new(context, size)?, task);
        if dense.span() > 0 {
            dense.drain(|key, group| writer.write(key, group, &logged, hooks))?;
        } else if terms.len() > 0 {
            terms.drain(self.fold, &mut writer, hooks)?;
        } else {
            let hooks = std::cell::RefCell::new(hooks);
            let part_of = |key: &[u8], group: &Group| {
                let chosen = hooks.borrow_mut().part(key, item::take_spelling(&mut logged.of(group)))?;
                Ok(chosen.unwrap_or_else(|| partition::of_hash(context, key::hadoop_hash(key))))
            };
            let ahead = |group: &Group, is_near| logged.prefetch(group, is_near);
            self.table.drain(context, ahead, part_of, |key, group| {
                writer.write(key, group, &logged, *hooks.borrow_mut())
            })?;
            self.table.reset(keep_slots);
        }
        (self.has_drained, self.distinct) = (true, None);
        writer.finish()
    }
}
