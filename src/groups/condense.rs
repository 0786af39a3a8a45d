//! Makes fewer items of a group's collected values, on their way into a run.

use super::moments::Moments;
use super::{Fold, item};
use crate::runtime::Context;
use crate::typed::short;

/// Fewer bytes of items than this are not worth it.
const LEAST_BYTES: usize = 192;
/// After this many items, the share of repeats among them decides whether to look for more.
const TRIAL_ITEMS: usize = 32 << 10;

pub struct Condenser {
    hasher: ahash::RandomState,
    /// Indexes into `found`, which has each distinct value's place among the items, and its count.
    table: hashbrown::HashTable<u32>,
    found: Vec<(usize, u64)>,
    /// How many distinct values are held at once.
    room: usize,
    taken: usize,
    kept: usize,
}

impl Condenser {
    pub fn new(context: &Context) -> Self {
        let (hasher, table, found) = Default::default();
        Self {
            hasher,
            table,
            found,
            room: (context.budget.buffer / 256).clamp(256, 1 << 20),
            taken: 0,
            kept: 0,
        }
    }

    /// Appends items that stand for `items`, and returns true, if this fold can do with fewer.
    #[inline(always)]
    pub fn condense(&mut self, fold: Fold, items: &[u8], out: &mut Vec<u8>) -> bool {
        let are_repeats_rare = self.taken > TRIAL_ITEMS && self.kept > self.taken / 4 * 3;
        match fold {
            _ if items.len() < LEAST_BYTES => false,
            Fold::Distinct | Fold::Ranked if !are_repeats_rare => self.count_repeats(items, out),
            Fold::Stdev => {
                let mut moments = Moments::default();
                item::all(items).for_each(|(count, value)| moments.add(count, value));
                moments.write(out);
                true
            }
            _ => false,
        }
    }

    fn count_repeats(&mut self, items: &[u8], out: &mut Vec<u8>) -> bool {
        let Self { hasher, table, found, .. } = self;
        let (value_at, mut rest) = (|place: usize| item::read(&mut &items[place..]).1, items);
        while !rest.is_empty() {
            reset(table, (rest.len() / 8).min(self.room));
            while !rest.is_empty() && found.len() < self.room {
                let (place, (count, value)) = (items.len() - rest.len(), item::read(&mut rest));
                let known = |&at: &u32| value_at(found[at as usize].0);
                let entry = table.entry(
                    short::hash(hasher, value),
                    #[inline(always)]
                    |at| short::are_equal(known(at), value),
                    |at| short::hash(hasher, known(at)),
                );
                let at = *entry.or_insert(found.len() as u32).get() as usize;
                match found.get_mut(at) {
                    Some((_, total)) => *total += count,
                    None => found.push((place, count)),
                }
                self.taken += 1;
            }
            self.kept += found.len();
            found.drain(..).for_each(|(place, count)| item::write(out, count, value_at(place)));
        }
        true
    }
}

/// Empties a table for about this many entries. Emptying one that is far too large would take longer than filling it.
pub(super) fn reset(table: &mut hashbrown::HashTable<u32>, entries: usize) {
    if (entries..=16 * entries + 64).contains(&table.capacity()) {
        table.clear();
    } else {
        *table = hashbrown::HashTable::with_capacity(entries);
    }
}
