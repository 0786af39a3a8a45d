//! Collects records, and gives them back in stable key order: as a run, or one by one.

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
    keeps_huge_pages: bool,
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
    /// For a job that does so little else to its bytes that mapping small pages would show in its time.
    pub fn with_huge_pages() -> Self {
        Self { keeps_huge_pages: true, ..Self::default() }
    }

    /// Returns a place for `key_at`, which holds until the records are cleared.
    #[inline(always)]
    pub fn push(&mut self, key: &[u8], value: &[u8]) -> usize {
        let id = self.records.0.len();
        self.entries.push(Entry { prefix: 0, id });
        record::write(&mut self.records.0, key, value);
        id
    }

    #[inline(always)]
    pub fn key_at(&self, place: usize) -> &[u8] {
        self.records.key(place)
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

    /// With `unique`, only each key's first record is kept.
    fn sort(&mut self, unique: bool) {
        // Not in `push`, where reading a key that has only just been written would stall.
        for entry in &mut self.entries {
            let (bytes, length) = self.records.padded(entry.id);
            entry.prefix = order::prefix_in(bytes, 0, length);
        }
        order::sort(&mut self.entries, &mut self.scratch, &self.records, |equal| {
            if !equal.is_sorted_by_key(|entry| entry.id) {
                equal.sort_unstable_by_key(|entry| entry.id);
            }
            if unique {
                equal[1..].iter_mut().for_each(|entry| entry.id = REPEAT);
            }
        });
        if unique {
            self.entries.retain(|entry| entry.id != REPEAT);
        }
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
        self.sort(unique);
        let (bytes, entries) = (&self.records.0[..], &self.entries[..]);
        let length = |entry: &Entry| Span::at(bytes, entry.id).end - entry.id;
        let size = if entries.len() < pushed / 2 { entries.iter().map(length).sum() } else { bytes.len() };
        let mut writer = RunWriter::new(context, size)?;
        if entries.len() == pushed && !self.keeps_huge_pages {
            writer.populate();
        }
        for (at, entry) in entries.iter().enumerate() {
            if let Some(ahead) = entries.get(at + 12) {
                (0..2).for_each(|line| self.records.prefetch(ahead.id + 64 * line));
            }
            writer.push_encoded(&bytes[entry.id..], length(entry))?;
        }
        // Short records and long ones fill different buffers, and both at their largest would be too much.
        if pushed < self.scratch.len() / 2 || bytes.len() > 2 * context.budget.buffer {
            *self = Self { keeps_huge_pages: self.keeps_huge_pages, ..Self::default() };
        }
        self.clear();
        writer.finish().map(Some)
    }
}
