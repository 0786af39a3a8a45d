//! The map side of grouping: batches of pairs go into a table, and a full table becomes a run.

use super::fold::{Fold, Group, Log, Staged};
use super::item;
use crate::Result;
use crate::jobs::MapTask;
use crate::runtime::platform::prefetch;
use crate::shuffle::{Probe, RunWriter, Table, partition};
use crate::typed::column::Column;
use crate::typed::varint::take_array;
use crate::typed::{Value, key};

/// Enough pairs to hide the delay of their prefetches, and few enough to stay in the first-level cache.
const BATCH_PAIRS: usize = 256;
const BATCH_BYTES: usize = 32 << 10;
/// A large group is written as several records of about this size, so that no block need hold it whole.
const RECORD_BYTES: usize = 2 << 10;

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

struct Pair {
    key: [u32; 2],
    value: Staged,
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
        self.pairs.push(Pair { key: [key.start as u32, key.end as u32], value });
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
    table: Table<Group>,
    probes: Vec<Probe>,
    log: Log,
    /// A second log, so that a spelling comes before its group's values.
    spellings: Vec<u8>,
}

impl Grouper {
    pub fn new(fold: Fold) -> Self {
        Self {
            batch: Batch::default(),
            fold,
            table: Table::new(),
            probes: Vec::new(),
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

    /// Numbers need no batch: their keys are made in registers.
    fn add_numbers(
        &mut self,
        keys: &[i64],
        value: impl Fn(usize) -> Staged,
        task: &mut MapTask,
        hooks: &mut dyn Hooks,
    ) -> Result<()> {
        for (keys, first) in keys.chunks(4 * BATCH_PAIRS).zip((0..).step_by(4 * BATCH_PAIRS)) {
            self.admit(keys.len(), task, hooks)?;
            let Self { fold, table, probes, log, .. } = self;
            probes.clear();
            probes.extend(
                keys.iter()
                    .map(|&number| key::int_words(number))
                    .map(|(words, length)| table.probe_short(words, length)),
            );
            match *fold {
                Fold::Sum => table
                    .update_all(probes, &[], |at, group| group.add(Fold::Sum, value(first + at), &[], log)),
                fold => {
                    table.update_all(probes, &[], |at, group| group.add(fold, value(first + at), &[], log))
                }
            }
        }
        Ok(())
    }

    /// Counts pairs that are about to go into the table, and makes room for them.
    fn admit(&mut self, pairs: usize, task: &mut MapTask, hooks: &mut dyn Hooks) -> Result<()> {
        task.counters.map_output_records += pairs as u64;
        if self.fold != Fold::Collect {
            task.counters.combine_input_records += pairs as u64;
        }
        // The log is copied once to bring each group's values together, and each group needs an offset.
        let logged =
            |this: &Self| 2 * (this.log.bytes.len() + this.spellings.len()) + 8 * this.log.groups as usize;
        while !self.table.make_room(pairs, task.context.budget.buffer.saturating_sub(logged(self))) {
            let is_mostly_table = logged(self) < task.context.budget.buffer / 16;
            self.drain(task, hooks, is_mostly_table)?;
        }
        Ok(())
    }

    /// Moves the batch into the table.
    pub fn flush(&mut self, task: &mut MapTask, hooks: &mut dyn Hooks) -> Result<()> {
        self.absorb(task, hooks, &mut |hooks, nth, out| hooks.spell(nth, out))
    }

    fn absorb(&mut self, task: &mut MapTask, hooks: &mut dyn Hooks, spell: &mut Spell) -> Result<()> {
        self.admit(self.batch.len(), task, hooks)?;
        let Self { batch: Batch { bytes, pairs, spelled }, fold, table, probes, log, spellings } = self;
        bytes.extend_from_slice(&[0; 16]);
        probes.clear();
        probes
            .extend(pairs.iter().map(|pair| table.probe(bytes, pair.key[0] as usize, pair.key[1] as usize)));
        let mut new_spellings = Vec::new();
        match (*fold, spelled.is_empty()) {
            (Fold::Sum, true) => {
                table.update_all(probes, bytes, |at, group| group.add(Fold::Sum, pairs[at].value, bytes, log))
            }
            _ => table.update_all(probes, bytes, |at, group| {
                if group.is_new()
                    && let Ok(nth) = spelled.binary_search(&at)
                {
                    new_spellings.push((log.id_of(group), nth));
                }
                group.add(*fold, pairs[at].value, bytes, log);
            }),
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
        if self.table.len() == 0 { Ok(()) } else { self.drain(task, hooks, false) }
    }

    fn drain(&mut self, task: &mut MapTask, hooks: &mut dyn Hooks, keep_slots: bool) -> Result<()> {
        let (context, fold) = (task.context, self.fold);
        let logged = Logged::new(&std::mem::take(&mut self.spellings), &std::mem::take(&mut self.log));
        let size =
            self.table.key_bytes() + 24 * self.table.len() + logged.bytes.len() + logged.bytes.len() / 16;
        let mut writer = RunWriter::new(context, size)?;
        let hooks = std::cell::RefCell::new(hooks);
        let part_of = |key: &[u8], group: &Group| {
            let chosen = hooks.borrow_mut().part(key, item::take_spelling(&mut logged.of(group)))?;
            Ok(chosen.unwrap_or_else(|| partition::of_hash(context, key::hadoop_hash(key))))
        };
        let (mut items, mut combined) = (Vec::new(), Vec::new());
        let ahead = |group: &Group, is_near| logged.prefetch(group, is_near);
        self.table.drain(context, ahead, part_of, |key, group| {
            let mut values = logged.of(group);
            let spelling = item::take_spelling(&mut values);
            items.clear();
            if let Some(spelling) = spelling {
                item::write(&mut items, item::SPELLING, spelling);
            }
            let start = items.len();
            match item::all(if fold == Fold::Last { values } else { &[] }).last() {
                Some((count, last)) if !group.holds_value() => item::write(&mut items, count, last),
                Some(_) => {}
                None => items.extend_from_slice(values),
            }
            group.write_items(&[], &mut items);
            combined.clear();
            if fold != Fold::Collect {
                task.counters.combine_output_records +=
                    if values.is_empty() { 1 } else { item::all(&items[start..]).count() as u64 };
            } else if hooks.borrow_mut().combine(
                partition::split(context, key).1,
                spelling,
                &items[start..],
                &mut combined,
            )? {
                task.counters.combine_input_records +=
                    item::all(&items[start..]).map(|(count, _)| count).sum::<u64>();
                task.counters.combine_output_records += item::all(&combined).count() as u64;
                items.truncate(start);
                items.append(&mut combined);
            }
            let mut rest = &items[..];
            while rest.len() > RECORD_BYTES {
                let record = rest;
                while record.len() - rest.len() < RECORD_BYTES && !rest.is_empty() {
                    item::read(&mut rest);
                }
                writer.push(key, &record[..record.len() - rest.len()])?;
            }
            if rest.is_empty() { Ok(()) } else { writer.push(key, rest) }
        })?;
        self.table.reset(keep_slots);
        task.add(Some(writer.finish()?));
        Ok(())
    }
}

/// The logs' items, brought together by group.
struct Logged {
    bytes: Vec<u8>,
    /// Where each group's items end; the group before the first is empty.
    ends: Vec<usize>,
}

impl Logged {
    fn new(spellings: &[u8], log: &Log) -> Self {
        let entries = || {
            let mut logs = [spellings, &log.bytes];
            std::iter::from_fn(move || {
                let rest = logs.iter_mut().find(|log| !log.is_empty())?;
                let (id, whole) = (u32::from_le_bytes(take_array(rest)) as usize, *rest);
                item::read(rest);
                Some((id, &whole[..whole.len() - rest.len()]))
            })
        };
        let mut ends = vec![0; log.groups as usize + 1];
        entries().for_each(|(id, item)| ends[id] += item.len());
        let mut bytes =
            vec![0; ends.iter_mut().fold(0, |start, size| start + std::mem::replace(size, start))];
        for (id, item) in entries() {
            bytes[ends[id]..][..item.len()].copy_from_slice(item);
            ends[id] += item.len();
        }
        Self { bytes, ends }
    }

    #[inline(always)]
    fn of(&self, group: &Group) -> &[u8] {
        let id = group.id as usize;
        if id == 0 { &[] } else { &self.bytes[self.ends[id - 1]..self.ends[id]] }
    }

    #[inline(always)]
    fn prefetch(&self, group: &Group, is_near: bool) {
        if is_near { prefetch(self.of(group).as_ptr()) } else { prefetch(&self.ends[group.id as usize]) }
    }
}
