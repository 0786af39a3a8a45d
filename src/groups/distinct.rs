//! Counts a group's distinct values, which are stored as keys.

use super::condense::reset;
use super::{Store, item};
use crate::Result;
use crate::runtime::Context;
use crate::shuffle::Sorter;
use crate::typed::short;

#[derive(Default)]
pub struct Distinct {
    hasher: ahash::RandomState,
    /// Where each distinct value's item starts.
    table: hashbrown::HashTable<u32>,
}

impl Distinct {
    /// `values` may be put in another order.
    pub fn count(&mut self, context: &Context, values: &mut Store, sorter: &mut Sorter) -> Result<u64> {
        if let Some(items) = values.in_memory().filter(|items| u32::try_from(items.len()).is_ok()) {
            return Ok(self.count_in_memory(items));
        }
        *values = std::mem::take(values).sorted(context, sorter, |value, key| {
            key.extend_from_slice(value);
            Ok(())
        })?;
        let (mut count, mut last) = (0, Vec::new());
        values.for_each(|_, value| {
            if value != last {
                count += 1;
                value.clone_into(&mut last);
            }
            Ok(())
        })?;
        Ok(count)
    }

    fn count_in_memory(&mut self, items: &[u8]) -> u64 {
        let (Self { hasher, table }, mut rest) = (self, items);
        let value_at = |&place: &u32| item::read(&mut &items[place as usize..]).1;
        reset(table, items.len() / 8);
        while !rest.is_empty() {
            let (place, (_, value)) = ((items.len() - rest.len()) as u32, item::read(&mut rest));
            let is_same = |at: &u32| short::are_equal(value_at(at), value);
            table
                .entry(short::hash(hasher, value), is_same, |at| short::hash(hasher, value_at(at)))
                .or_insert(place);
        }
        table.len() as u64
    }
}
