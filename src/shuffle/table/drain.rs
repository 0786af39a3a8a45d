//! Sorts a table's keys where they lie.

use super::{LONG, Table, prefetch_slot};
use crate::Result;
use crate::runtime::Context;
use crate::runtime::platform::prefetch;
use crate::shuffle::order::{self, Entry, Keys};
use crate::shuffle::{partition, radix};
use crate::typed::varint;

impl<V: Copy + Default> Table<V> {
    /// Empties the table through `visit`, in order of part and key. Each key comes with its part's prefix.
    /// `look_ahead` sees each value twice before that, far and then near, to prefetch what it points to.
    pub fn drain(
        &mut self,
        context: &Context,
        look_ahead: impl Fn(&V, bool),
        mut part_of: impl FnMut(&[u8], &V) -> Result<u16>,
        mut visit: impl FnMut(&[u8], &V) -> Result<()>,
    ) -> Result<()> {
        self.learn_from_sample();
        let mut kept = 0;
        for at in 0..self.slots.len() {
            let slot = self.slots[at];
            self.slots[kept] = slot;
            kept += usize::from(slot.words().1 != 0);
        }
        let mut entries = Vec::with_capacity(kept);
        let mut scratch = Vec::new();
        let is_split = context.settings.partitions > 1;
        for id in 0..kept {
            self.prefetch_long((id + 16).min(kept - 1));
            let prefix =
                if is_split { part_of(self.key(id), &self.slots[id].value)?.into() } else { self.prefix(id) };
            entries.push(Entry { prefix, id });
        }
        if is_split {
            radix::sort(&mut entries, &mut scratch);
        }
        let mut prefixed = Vec::new();
        for entries in entries.chunk_by_mut(|one, other| !is_split || one.prefix == other.prefix) {
            context.check()?;
            let part = entries[0].prefix as u16;
            if is_split {
                entries.iter_mut().for_each(|entry| entry.prefix = self.prefix(entry.id));
            }
            order::sort(entries, &mut scratch, self, |_| {});
            for (at, entry) in entries.iter().enumerate() {
                entries.get(at + 24).inspect(|ahead| self.prefetch(ahead.id));
                entries.get(at + 12).inspect(|ahead| self.prefetch_long(ahead.id));
                entries.get(at + 12).inspect(|ahead| look_ahead(&self.slots[ahead.id].value, false));
                entries.get(at + 4).inspect(|ahead| look_ahead(&self.slots[ahead.id].value, true));
                let mut key = self.key(entry.id);
                if is_split {
                    prefixed.clear();
                    partition::write_prefix(context, part, &mut prefixed);
                    prefixed.extend_from_slice(key);
                    key = &prefixed;
                }
                visit(key, &self.slots[entry.id].value)?;
            }
        }
        self.len = 0;
        Ok(())
    }

    #[inline(always)]
    fn prefix(&self, at: usize) -> u64 {
        let (bytes, length) = self.padded(at);
        order::prefix_in(bytes, 0, length)
    }

    #[inline(always)]
    fn prefetch_long(&self, at: usize) {
        let high = self.slots[at].words().1;
        prefetch(self.long_keys.as_ptr().wrapping_add(if high >= LONG {
            (high & !LONG) as usize
        } else {
            0
        }));
    }
}

impl<V> Keys for Table<V> {
    #[inline(always)]
    fn padded(&self, at: usize) -> (&[u8], usize) {
        let high = self.slots[at].words().1;
        if high < LONG {
            return (self.slots[at].key.as_flattened(), (high >> 56) as usize - 1);
        }
        let mut bytes = &self.long_keys[(high & !LONG) as usize..];
        let length = varint::read(&mut bytes) as usize;
        (bytes, length)
    }

    #[inline(always)]
    fn prefetch(&self, at: usize) {
        prefetch_slot(&self.slots, at);
    }
}
