//! Writes groups to a run: each one's logged values, then the value that it holds.

use super::fold::{Fold, Group, Log};
use super::{Hooks, item};
use crate::Result;
use crate::pipeline::MapTask;
use crate::runtime::platform::prefetch;
use crate::shuffle::{RunWriter, partition};
use crate::typed::varint::take_array;

/// A large group is written as several records of about this size, so that no block need hold it whole.
const RECORD_BYTES: usize = 2 << 10;

pub struct GroupWriter<'a, 'job> {
    fold: Fold,
    writer: RunWriter<'job>,
    task: &'a mut MapTask<'job>,
    items: Vec<u8>,
    combined: Vec<u8>,
}

impl<'a, 'job> GroupWriter<'a, 'job> {
    pub fn new(fold: Fold, writer: RunWriter<'job>, task: &'a mut MapTask<'job>) -> Self {
        Self { fold, writer, task, items: Vec::new(), combined: Vec::new() }
    }

    #[inline(always)]
    pub fn write(&mut self, key: &[u8], group: &Group, logged: &Logged, hooks: &mut dyn Hooks) -> Result<()> {
        self.items.clear();
        if group.id != 0 || self.fold == Fold::Collect {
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
        let Self { fold, writer, task, items, combined } = self;
        let mut values = logged.of(group);
        let spelling = item::take_spelling(&mut values);
        if let Some(spelling) = spelling {
            item::write(items, item::SPELLING, spelling);
        }
        let start = items.len();
        match item::all(if *fold == Fold::Last { values } else { &[] }).last() {
            Some((count, last)) if !group.holds_value() => item::write(items, count, last),
            Some(_) => {}
            None => items.extend_from_slice(values),
        }
        group.write_items(&[], items);
        let (counters, plain_key) = (&mut task.counters, partition::split(task.context, key).1);
        if *fold != Fold::Collect {
            counters.combine_output_records += item::all(&items[start..]).count() as u64;
        } else if hooks.combine(plain_key, spelling, &items[start..], combined)? {
            counters.combine_input_records += item::all(&items[start..]).map(|(count, _)| count).sum::<u64>();
            counters.combine_output_records += item::all(combined).count() as u64;
            items.truncate(start);
            items.append(combined);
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
    }

    pub fn finish(self) -> Result<()> {
        self.task.add(Some(self.writer.finish()?));
        Ok(())
    }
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
            bytes[ends[id]..][..item.len()].copy_from_slice(item);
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
