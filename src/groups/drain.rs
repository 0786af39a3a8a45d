//! Writes groups to a run: each one's logged values, then the value that it holds.

use super::aggregates::{Aggregates, FIRST_AGGREGATE, ROWS};
use super::condense::Condenser;
use super::fold::{Fold, Group, Log};
use super::{Hooks, item};
use crate::Result;
use crate::pipeline::MapTask;
use crate::runtime::platform::prefetch;
use crate::shuffle::{RunWriter, partition};
use crate::typed::varint::{self, take_array};
use crate::typed::{Token, short};

/// A large group is written as several records of about this size, so that no block need hold it whole.
const RECORD_BYTES: usize = 2 << 10;

pub struct GroupWriter<'a, 'job> {
    fold: Fold,
    writer: RunWriter<'job>,
    task: &'a mut MapTask<'job>,
    items: Vec<u8>,
    combined: Vec<u8>,
    /// The record of a key that has several aggregates.
    row: Vec<u8>,
    condenser: Condenser,
}

impl<'a, 'job> GroupWriter<'a, 'job> {
    pub fn new(fold: Fold, writer: RunWriter<'job>, task: &'a mut MapTask<'job>) -> Self {
        let condenser = Condenser::new(task.context);
        Self { fold, writer, task, items: Vec::new(), combined: Vec::new(), row: Vec::new(), condenser }
    }

    #[inline(always)]
    pub fn write(&mut self, key: &[u8], group: &Group, logged: &Logged, hooks: &mut dyn Hooks) -> Result<()> {
        self.items.clear();
        if group.id != 0 || self.fold.collects() {
            return self.write_logged(key, group, logged, hooks);
        }
        group.write_items(&[], &mut self.items);
        self.task.counters.combine_output_records += 1;
        self.writer.push(key, &self.items)
    }

    fn write_logged(
        &mut self,
        key: &[u8],
        group: &Group,
        logged: &Logged,
        hooks: &mut dyn Hooks,
    ) -> Result<()> {
        let mut values = logged.of(group);
        let spelling = item::take_spelling(&mut values);
        if let Some(spelling) = spelling {
            item::write(&mut self.items, item::SPELLING, spelling);
        }
        let start = self.items.len();
        if self.add_items((0, self.fold), (key, spelling), group, values, hooks)?
            || self.fold != Fold::Collect
        {
            self.task.counters.combine_output_records += item::all(&self.items[start..]).count() as u64;
        }
        pieces(&self.items).try_for_each(|piece| self.writer.push(key, piece))
    }

    /// As `write`, for a key that has several aggregates.
    pub fn write_row(
        &mut self,
        key: &[u8],
        slot: &Group,
        aggregates: &Aggregates,
        logged: &Logged,
        hooks: &mut dyn Hooks,
    ) -> Result<()> {
        let spelling = item::take_spelling(&mut logged.of(slot));
        self.row.clear();
        if let Some(spelling) = spelling {
            item::write(&mut self.row, item::SPELLING, spelling);
        }
        item::write_number(&mut self.row, ROWS, Token::Int(slot.rows().0 as i64));
        let taken = self.task.counters.combine_input_records;
        for (column, (group, &fold)) in aggregates.of(slot).iter().zip(&aggregates.folds).enumerate() {
            let tag = FIRST_AGGREGATE + column as u64;
            if group.id == 0 {
                varint::write(&mut self.row, tag);
                // What a group holds is short enough for a length of one byte.
                self.row.push(0);
                let start = self.row.len();
                group.write_items(&[], &mut self.row);
                self.row[start - 1] = (self.row.len() - start) as u8;
                continue;
            }
            self.items.clear();
            self.add_items((column, fold), (key, spelling), group, logged.of(group), hooks)?;
            for piece in pieces(&self.items) {
                if self.row.len() >= RECORD_BYTES {
                    self.writer.push(key, &self.row)?;
                    self.row.clear();
                }
                item::write(&mut self.row, tag, piece);
            }
        }
        // These count rows, and not the cells of each aggregate.
        self.task.counters.combine_input_records = taken;
        self.task.counters.combine_output_records += 1;
        self.writer.push(key, &self.row)
    }

    /// Appends to `items` a group's logged `values` and the one that it holds, or fewer that stand for them.
    /// Says whether it was the latter.
    #[inline(always)]
    fn add_items(
        &mut self,
        (aggregate, fold): (usize, Fold),
        (key, spelling): (&[u8], Option<&[u8]>),
        group: &Group,
        values: &[u8],
        hooks: &mut dyn Hooks,
    ) -> Result<bool> {
        let Self { task, items, combined, condenser, .. } = self;
        let start = items.len();
        match item::all(if fold == Fold::Last { values } else { &[] }).last() {
            Some((count, last)) if !group.holds_value() => item::write(items, count, last),
            Some(_) => {}
            None => short::extend(items, values),
        }
        group.write_items(&[], items);
        let (counters, plain_key) = (&mut task.counters, partition::split(task.context, key).1);
        let is_combined = match fold {
            Fold::Collect => hooks.combine(aggregate, plain_key, spelling, &items[start..], combined)?,
            _ => condenser.condense(fold, &items[start..], combined),
        };
        if is_combined {
            if fold == Fold::Collect {
                counters.combine_input_records +=
                    item::all(&items[start..]).map(|(count, _)| count).sum::<u64>();
            }
            items.truncate(start);
            items.append(combined);
        }
        Ok(is_combined)
    }

    pub fn finish(self) -> Result<()> {
        self.task.add(Some(self.writer.finish()?));
        Ok(())
    }
}

/// Cuts items into stretches of about `RECORD_BYTES`.
#[inline(always)]
fn pieces(mut rest: &[u8]) -> impl Iterator<Item = &[u8]> {
    std::iter::from_fn(move || {
        let whole = Some(rest).filter(|rest| !rest.is_empty())?;
        if whole.len() <= RECORD_BYTES {
            return Some(std::mem::take(&mut rest));
        }
        while whole.len() - rest.len() < RECORD_BYTES {
            item::read(&mut rest);
        }
        Some(&whole[..whole.len() - rest.len()])
    })
}

/// The logs' items, brought together by group.
pub struct Logged {
    pub bytes: Vec<u8>,
    /// Where each group's items end; the group before the first is empty.
    ends: Vec<usize>,
}

/// Each item of a log, with its group's id.
#[inline(always)]
fn entries(mut rest: &[u8]) -> impl Iterator<Item = (usize, &[u8])> {
    std::iter::from_fn(
        #[inline(always)]
        move || {
            rest.first()?;
            let (id, whole) = (u32::from_le_bytes(take_array(&mut rest)) as usize, rest);
            item::read(&mut rest);
            Some((id, &whole[..whole.len() - rest.len()]))
        },
    )
}

impl Logged {
    pub fn new(log: &Log) -> Self {
        Self::within(Vec::new(), &[], log)
    }

    /// `bytes` is room to use again.
    pub fn within(mut bytes: Vec<u8>, spellings: &[u8], log: &Log) -> Self {
        let mut ends = vec![0; log.groups as usize + 1];
        for (id, item) in entries(spellings).chain(entries(&log.bytes)) {
            ends[id] += item.len();
        }
        let size = ends.iter_mut().fold(0, |start, size| start + std::mem::replace(size, start));
        if bytes.capacity() < size {
            bytes = vec![0; size]
        } else {
            bytes.resize(size, 0)
        }
        for (id, item) in entries(spellings).chain(entries(&log.bytes)) {
            short::copy(&mut bytes[ends[id]..][..item.len()], item);
            ends[id] += item.len();
        }
        Self { bytes, ends }
    }

    #[inline(always)]
    pub fn of(&self, group: &Group) -> &[u8] {
        let id = group.id as usize;
        if id == 0 { &[] } else { &self.bytes[self.ends[id - 1]..self.ends[id]] }
    }

    #[inline(always)]
    pub fn prefetch(&self, group: &Group, is_near: bool) {
        if is_near { prefetch(self.of(group).as_ptr()) } else { prefetch(&self.ends[group.id as usize]) }
    }
}
