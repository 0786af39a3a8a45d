//! The reduce side of every sort: records pass through in order, or only the first of each key.

use super::Reducer;
use crate::Result;
use crate::output::Emitter;
use crate::runtime::Context;
use crate::shuffle::{KeyRange, Merge, Run, count_records};

pub struct Sorted<'a, F> {
    pub context: &'a Context,
    pub unique: bool,
    /// Appends the record for a rank, key and value.
    pub write: F,
}

impl<F: Fn(u64, &[u8], &[u8], &mut Vec<u8>)> Reducer for Sorted<'_, F> {
    fn reduce(&mut self, runs: &[Run], range: &KeyRange, out: &mut Emitter) -> Result<()> {
        let (mut merge, mut last_key) = (Merge::new(self.context, runs, range)?, None::<Vec<u8>>);
        while let Some((key, value)) = merge.peek() {
            let is_new = last_key.as_deref() != Some(key);
            if is_new {
                key.clone_into(last_key.get_or_insert_default());
            }
            out.counters.reduce_input_groups += u64::from(is_new);
            out.counters.reduce_input_records += 1;
            if is_new || !self.unique {
                (self.write)(out.rank(), key, value, out.record()?);
            }
            merge.advance()?;
        }
        Ok(())
    }

    fn count(&mut self, runs: &[Run], range: &KeyRange) -> Result<u64> {
        if !self.unique {
            return count_records(self.context, runs, range);
        }
        let (mut merge, mut key, mut count) = (Merge::new(self.context, runs, range)?, Vec::new(), 0);
        while merge.next_group(&mut key, |_| Ok(()))? {
            count += 1;
        }
        Ok(count)
    }
}
