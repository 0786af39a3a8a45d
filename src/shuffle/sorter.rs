//! Collects records, then writes them as a run in stable key order.

use super::order::{self, Entry, Keys};
use super::record::{self, Span};
use super::{Run, RunWriter};
use crate::Result;
use crate::runtime::Context;
use crate::runtime::platform::prefetch;

/// Marks an entry whose key an earlier record had.
const REPEAT: usize = usize::MAX;

#[derive(Default)]
pub struct Sorter {
    records: Records,
    /// An entry's id is its record's offset, so ids rise in input order.
    entries: Vec<Entry>,
    scratch: Vec<Entry>,
}

#[derive(Default)]
struct Records(Vec<u8>);

impl Keys for Records {
    #[inline(always)]
    fn padded(&self, id: usize) -> (&[u8], usize) {
        let record = Span::at(&self.0, id);
        (&self.0[record.key..], record.value - record.key)
    }

    #[inline(always)]
    fn prefetch(&self, id: usize) {
        prefetch(self.0.as_ptr().wrapping_add(id));
    }
}

impl Sorter {
    #[inline(always)]
    pub fn push(&mut self, key: &[u8], value: &[u8]) {
        self.entries.push(Entry { prefix: 0, id: self.records.0.len() });
        record::write(&mut self.records.0, key, value);
    }

    #[inline(always)]
    pub fn is_full(&self, limit: usize) -> bool {
        self.size() >= limit
    }

    #[inline(always)]
    pub fn size(&self) -> usize {
        self.records.0.len() + self.entries.len() * 2 * size_of::<Entry>()
    }

    pub fn len(&self) -> usize {
        self.entries.len()
    }

    pub fn clear(&mut self) {
        self.records.0.clear();
        self.entries.clear();
    }

    /// Forgets all but the first `length` records.
    pub fn truncate(&mut self, length: usize) {
        self.records.0.truncate(self.entries.get(length).map_or(usize::MAX, |entry| entry.id));
        self.entries.truncate(length);
    }

    /// Returns about how many bytes the records take. With `unique`, only each key's first is kept.
    fn sort(&mut self, unique: bool) -> usize {
        for entry in &mut self.entries {
            let (bytes, length) = self.records.padded(entry.id);
            entry.prefix = order::prefix_in(bytes, 0, length);
        }
        let bytes = &self.records.0;
        let mut size = bytes.len();
        order::sort(&mut self.entries, &mut self.scratch, &self.records, |equal| {
            let first = Span::at(bytes, equal[0].id);
            if unique {
                let kept = equal.iter().map(|entry| entry.id).min().unwrap();
                size -= (equal.len() - 1) * (first.value - equal[0].id);
                equal.iter_mut().filter(|entry| entry.id != kept).for_each(|entry| entry.id = REPEAT);
            } else {
                equal.sort_unstable_by_key(|entry| entry.id);
            }
        });
        if unique {
            self.entries.retain(|entry| entry.id != REPEAT);
        }
        size
    }

    /// The keys and values in order, for a caller that needs no run.
    pub fn sorted(&mut self) -> impl Iterator<Item = (&[u8], &[u8])> {
        self.sort(false);
        let bytes = &self.records.0;
        self.entries
            .iter()
            .map(|entry| Span::at(bytes, entry.id))
            .map(|record| (record.key(bytes), record.value(bytes)))
    }

    pub fn drain(&mut self, context: &Context, unique: bool) -> Result<Option<Run>> {
        let pushed = self.entries.len();
        if pushed == 0 {
            return Ok(None);
        }
        let mut writer = RunWriter::new(context, self.sort(unique))?;
        let bytes = &self.records.0;
        for (at, entry) in self.entries.iter().enumerate() {
            if let Some(ahead) = self.entries.get(at + 12) {
                (0..2).for_each(|line| self.records.prefetch(ahead.id + 64 * line));
            }
            writer.push_encoded(&bytes[entry.id..Span::at(bytes, entry.id).end])?;
        }
        // Short records and long ones fill different buffers, and both at their largest would be too much.
        if pushed < self.scratch.len() / 2 || bytes.len() > 2 * context.budget.buffer {
            *self = Self::default();
        }
        self.clear();
        writer.finish().map(Some)
    }
}
