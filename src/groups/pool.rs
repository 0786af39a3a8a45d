//! Sums of integers under strings, which all threads keep together, as a word count does.
//!
//! Their order is lost. That shows only beside a decimal that may round, or a key such as an enum that
//! equals a string. If one of those comes too, the job starts again.

use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, OnceLock};

use super::batch::{Batch, Pair};
use super::item;
use super::staged::Held;
use crate::pipeline::MapTask;
use crate::runtime::EarlySums;
use crate::shuffle::tally::{Shards, Tally};
use crate::shuffle::{Key, RunWriter, Table, partition};
use crate::typed::{Token, key};
use crate::{Error, Result};

/// If the magnitudes of each thread's terms add up to less, no sum can wrap.
const MOST_MAGNITUDE: u64 = 1 << 52;

#[derive(Default)]
pub struct Pool {
    shards: OnceLock<Arc<Shards>>,
    is_used: AtomicBool,
    needs_order: AtomicBool,
}

impl Pool {
    /// As `Job::seal_shared`.
    pub fn seal(&self, task: &mut MapTask) -> Result<()> {
        self.shards
            .get()
            .map_or(Ok(()), |shards| shards.drain(&mut |table, refills| drain(table, task, refills)))
    }

    fn set(&self, flag: &AtomicBool) -> Result<()> {
        if !flag.load(SeqCst) {
            flag.store(true, SeqCst);
        }
        if self.is_used.load(SeqCst) && self.needs_order.load(SeqCst) {
            Err(Error::NeedsEveryTerm)
        } else {
            Ok(())
        }
    }
}

/// One thread's way into a pool.
pub struct Pooling {
    pool: Arc<Pool>,
    tally: Option<Tally>,
    magnitude: u64,
}

impl Pooling {
    pub fn new(pool: &Arc<Pool>) -> Self {
        Self { pool: Arc::clone(pool), tally: None, magnitude: 0 }
    }

    pub fn is_used(&self) -> bool {
        self.tally.is_some()
    }

    /// Says whether it took the batch's pairs.
    pub fn take(&mut self, Batch { bytes, pairs, spelled, .. }: &Batch, task: &mut MapTask) -> Result<bool> {
        let (context, pool) = (task.context, &self.pool);
        if context.threads() == 1
            || context.settings.early_sums != EarlySums::All
            || task.is_kept()
            || pairs.is_empty()
        {
            return Ok(false);
        }
        let is_string = |pair: &Pair| {
            key::Kind::Str as u8
                == match pair.key(bytes) {
                    Key::Short(low, _) => low as u8,
                    Key::Long(key) => key[0],
                }
        };
        let (mut are_plain, mut has_others, mut largest) = (true, false, 0);
        for pair in pairs {
            are_plain &= is_string(pair) & (pair.value.held() == Held::INT);
            has_others |= matches!(pair.value.held(), Held::BYTES | Held::TERM);
            largest |= pair.value.bits.unsigned_abs();
        }
        if has_others || spelled.iter().any(|&(at, _)| is_string(&pairs[at])) {
            return pool.set(&pool.needs_order).map(|()| false);
        }
        let magnitude = largest.saturating_mul(pairs.len() as u64).saturating_add(self.magnitude);
        if !are_plain || magnitude >= MOST_MAGNITUDE || pool.needs_order.load(SeqCst) {
            return Ok(false);
        }
        pool.set(&pool.is_used)?;
        self.magnitude = magnitude;
        let shards =
            || pool.shards.get_or_init(|| Shards::new(context, context.threads(), context.budget.buffer / 2));
        self.tally.get_or_insert_with(|| Tally::new(context, Arc::clone(shards()))).add_all(
            pairs.len(),
            #[inline(always)]
            |at| pairs[at].key(bytes),
            |at| pairs[at].value.bits as u64,
            &mut |table, refills| drain(table, task, refills),
        )?;
        Ok(true)
    }

    pub fn flush(&mut self, task: &mut MapTask) -> Result<()> {
        self.tally
            .as_mut()
            .map_or(Ok(()), |tally| tally.flush(&mut |table, refills| drain(table, task, refills)))
    }
}

fn drain(table: &mut Table<u64>, task: &mut MapTask, refills: bool) -> Result<()> {
    let (context, mut value) = (task.context, Vec::new());
    let mut writer = RunWriter::new(context, table.key_bytes() + 16 * table.len())?;
    task.counters.combine_output_records += table.len() as u64;
    let part_of = |key: &[u8], _: &u64| Ok(partition::of_hash(context, key::hadoop_hash(key)));
    table.drain(
        context,
        |_, _| {},
        part_of,
        |key, &sum| {
            value.clear();
            item::write_number(&mut value, 1, Token::Int(sum as i64));
            writer.push(key, &value)
        },
    )?;
    table.reset(refills);
    task.add(Some(writer.finish()?));
    Ok(())
}
