//! Counts keys on many threads, with each key in one table.
//!
//! With a table for each thread, a common key would be stored, sorted and merged once for each. So a thread keeps
//! only a small cache of the keys that it met last. What falls out of that goes, in batches, to the `Shards`.

use std::sync::{Arc, Mutex};

use super::table::{Key, Table, hash_long, hash_short};
use crate::Result;
use crate::runtime::Context;
use crate::runtime::platform::prefetch;
use crate::typed::short;

/// This many stay in the second-level cache, beside the input and the batches.
const CACHE_SLOTS: usize = 1 << 13;
/// Keys are prefetched, and then looked up, this many at a time: one for each bit of a word.
const STEP: usize = 64;
const LONGEST_CACHED: usize = 256;
/// A batch is worth taking a lock for.
const BATCH_KEYS: usize = 256;
const BATCH_BYTES: usize = 16 << 10;

/// Empties a table. The flag says that it will be filled again.
pub type Drain<'a> = dyn FnMut(&mut Table<u64>, bool) -> Result<()> + 'a;

pub struct Shards {
    tables: Vec<Mutex<Table<u64>>>,
    /// The bytes that each may take.
    limit: usize,
    hasher: ahash::RandomState,
}

impl Shards {
    /// They take a `buffer` for each of so many `threads`. There are enough that a thread seldom finds one locked.
    pub fn new(context: &Context, threads: usize, buffer: usize) -> Arc<Self> {
        let (memory, expected) = (buffer / 8 * 7 * threads, context.settings.expected_bytes);
        let wanted = (2 * threads).next_power_of_two().max(8);
        let count =
            1 << wanted.min(memory >> 20).min((expected >> 18).max(threads as u64) as usize).max(1).ilog2();
        let table = |_| Mutex::new(Table::one_of(context, count * context.threads() / threads));
        Arc::new(Self {
            tables: (0..count).map(table).collect(),
            limit: memory / count,
            hasher: Default::default(),
        })
    }

    /// Once no thread adds any more, each calls this, and they share the work.
    pub fn drain(&self, drain: &mut Drain) -> Result<()> {
        let free = self.tables.iter().filter_map(|table| table.try_lock().ok());
        free.filter(|table| table.len() > 0).try_for_each(|mut table| drain(&mut table, false))
    }
}

/// A short key as a table's slot has it. An unused one is all zero.
#[derive(Clone, Copy, Default)]
struct Counted {
    low: u64,
    high: u64,
    count: u64,
}

#[derive(Clone, Copy, Default)]
#[repr(align(32))]
struct Slot {
    counted: Counted,
    hash: u64,
}

/// Some keys that go into the cache, and then those that they pushed out. Each field is apart, since a wide read of
/// what narrow writes have just stored would stall.
struct Step {
    lows: [u64; STEP],
    highs: [u64; STEP],
    counts: [u64; STEP],
    hashes: [u64; STEP],
}

impl Step {
    /// Returns a bit for each key that was new. No branch depends on that, since it cannot be predicted.
    #[inline(never)]
    fn swap(&mut self, count: usize, cache: &mut [Slot]) -> u64 {
        let (mut misses, Some(mask)) = (0, cache.len().checked_sub(1)) else { return 0 };
        for at in (0..count.min(STEP)).rev() {
            let Slot { counted, hash } = &mut cache[place(self.hashes[at]) & mask];

            let (low, high) = (std::mem::replace(&mut counted.low, self.lows[at]), counted.high);
            let is_miss = u64::from((low ^ self.lows[at]) | (high ^ self.highs[at]) != 0);
            let count =
                std::hint::select_unpredictable(is_miss == 0, counted.count, 0).wrapping_add(self.counts[at]);
            (self.lows[at], counted.high) = (low, std::mem::replace(&mut self.highs[at], high));
            self.counts[at] = std::mem::replace(&mut counted.count, count);
            std::mem::swap(hash, &mut self.hashes[at]);
            misses = misses << 1 | is_miss;
        }
        misses
    }
}

#[inline(always)]
fn place(hash: u64) -> usize {
    (hash >> (64 - CACHE_SLOTS.ilog2())) as usize
}

#[derive(Clone, Default)]
struct LongSlot {
    hash: u64,
    /// The hash of the last other key that came here. A key gets the slot by coming twice in a row.
    rival: u64,
    count: u64,
    key: Vec<u8>,
}

/// Keys on their way to one shard.
#[derive(Clone, Default)]
struct Batch {
    short: Vec<Counted>,
    /// The hash, the count, and the start and end in `bytes`.
    long: Vec<(u64, u64, usize, usize)>,
    bytes: Vec<u8>,
}

/// One thread's way into the shards.
pub struct Tally {
    pub shards: Arc<Shards>,
    seeds: [u64; 2],
    cache: Vec<Slot>,
    long_cache: Vec<LongSlot>,
    batches: Vec<Batch>,
    /// The shards whose batches have filled up.
    ready: Vec<usize>,
    batch_keys: usize,
}

impl Tally {
    pub fn new(context: &Context, shards: Arc<Shards>) -> Self {
        let room =
            (context.budget.buffer / 512).min(context.settings.expected_bytes.max(1 << 12) as usize / 16);
        let slots = 1 << room.clamp(64, CACHE_SLOTS).ilog2();
        Self {
            seeds: [0, 1].map(|nth| shards.hasher.hash_one(nth)),
            cache: vec![Slot::default(); slots],
            long_cache: vec![LongSlot::default(); slots / 4],
            batches: vec![Batch::default(); shards.tables.len()],
            ready: Vec::new(),
            batch_keys: (slots / shards.tables.len()).max(BATCH_KEYS.min(slots) / 2),
            shards,
        }
    }

    /// Adds an `amount` to each of `count` keys.
    #[inline(always)]
    pub fn add_all<'a>(
        &mut self,
        count: usize,
        key: impl Fn(usize) -> Key<'a>,
        amount: impl Fn(usize) -> u64,
        drain: &mut Drain,
    ) -> Result<()> {
        let (seeds, mask) = (self.seeds, self.cache.len() - 1);
        let mut step = Step { lows: [0; STEP], highs: [0; STEP], counts: [0; STEP], hashes: [0; STEP] };
        for first in (0..count).step_by(STEP) {
            let (cache, count, mut long) = (self.cache.as_ptr(), STEP.min(count - first), 0_u64);
            for at in 0..count {
                // A long key leaves an unused one in its place.
                let (low, high) = if let Key::Short(low, high) = key(first + at) {
                    (low, high)
                } else {
                    long |= 1 << at;
                    (0, 0)
                };
                let hash = hash_short(seeds, low, high);
                prefetch(cache.wrapping_add(place(hash) & mask));
                (step.lows[at], step.highs[at], step.counts[at], step.hashes[at]) =
                    (low, high, amount(first + at), hash);
            }
            for at in bits(step.swap(count, &mut self.cache)) {
                self.pass_on(Slot {
                    counted: Counted { low: step.lows[at], high: step.highs[at], count: step.counts[at] },
                    hash: step.hashes[at],
                });
            }
            for at in bits(long) {
                if let Key::Long(key) = key(first + at) {
                    self.add_long(key, amount(first + at));
                }
            }
        }
        if self.ready.is_empty() { Ok(()) } else { self.send(false, drain) }
    }

    /// The cache's slot comes from a hash's top bits, so the shard comes from others.
    #[inline(always)]
    fn shard(&self, hash: u64) -> usize {
        (hash >> 24) as usize & (self.batches.len() - 1)
    }

    #[inline(always)]
    fn pass_on(&mut self, Slot { counted, hash }: Slot) {
        let shard = self.shard(hash);
        let batch = &mut self.batches[shard].short;
        if counted.high != 0 {
            batch.push(counted);
            if batch.len() == self.batch_keys {
                self.ready.push(shard);
            }
        }
    }

    #[inline(never)]
    fn add_long(&mut self, key: &[u8], amount: u64) {
        let hash = hash_long(&self.shards.hasher, key);
        let at = (hash >> 8) as usize & (self.long_cache.len() - 1);
        let slot = &mut self.long_cache[at];
        if slot.hash == hash && short::are_equal(&slot.key, key) {
            slot.count = slot.count.wrapping_add(amount);
        } else if std::mem::replace(&mut slot.rival, hash) != hash || key.len() > LONGEST_CACHED {
            self.pass_on_long(hash, key, amount);
        } else {
            let mut room = self.evict_long(at);
            room.extend_from_slice(key);
            self.long_cache[at] = LongSlot { hash, rival: 0, count: amount, key: room };
        }
    }

    /// Returns the slot's buffer, empty.
    fn evict_long(&mut self, at: usize) -> Vec<u8> {
        let LongSlot { hash, count, mut key, .. } = std::mem::take(&mut self.long_cache[at]);
        if !key.is_empty() {
            self.pass_on_long(hash, &key, count);
        }
        key.clear();
        key
    }

    #[inline(always)]
    fn pass_on_long(&mut self, hash: u64, key: &[u8], count: u64) {
        let (shard, full) = (self.shard(hash), 32 * self.batch_keys);
        let Batch { long, bytes, .. } = &mut self.batches[shard];
        let start = bytes.len();
        bytes.extend_from_slice(key);
        long.push((hash, count, start, bytes.len()));
        if (start..bytes.len()).contains(&full) {
            self.ready.push(shard);
        }
    }

    /// Moves the ready batches into their shards. Unless it `waits`, one that is locked is left for later.
    #[inline(never)]
    fn send(&mut self, waits: bool, drain: &mut Drain) -> Result<()> {
        for shard in std::mem::take(&mut self.ready) {
            let (batch, table) = (&mut self.batches[shard], &self.shards.tables[shard]);
            let is_overdue = batch.short.len() + batch.bytes.len() / 32 > 8 * self.batch_keys;
            let locked = if waits || is_overdue { table.lock().ok() } else { table.try_lock().ok() };
            match locked {
                Some(mut table) => batch.add_to(&mut table, self.shards.limit, drain)?,
                // Another thread has panicked.
                None if table.is_poisoned() => return Err(crate::Error::Cancelled),
                None => self.ready.push(shard),
            }
        }
        Ok(())
    }

    /// Moves all that this thread holds into the shards.
    pub fn flush(&mut self, drain: &mut Drain) -> Result<()> {
        for at in 0..self.cache.len() {
            let slot = std::mem::take(&mut self.cache[at]);
            self.pass_on(slot);
        }
        (0..self.long_cache.len()).for_each(|at| drop(self.evict_long(at)));
        self.ready = (0..self.batches.len()).collect();
        self.send(false, drain).and_then(|()| self.send(true, drain))
    }
}

impl Batch {
    fn add_to(&mut self, table: &mut Table<u64>, limit: usize, drain: &mut Drain) -> Result<()> {
        let mut make_room = |table: &mut Table<u64>, keys| -> Result<()> {
            while !table.make_room(keys, limit) {
                drain(table, true)?;
            }
            Ok(())
        };
        for short in self.short.chunks(4 * BATCH_KEYS) {
            make_room(table, short.len())?;
            table.update_all(
                short.len(),
                #[inline(always)]
                |at| Key::Short(short[at].low, short[at].high),
                |at, count| *count = count.wrapping_add(short[at].count),
            );
        }
        for long in self.long.chunks(4 * BATCH_KEYS) {
            make_room(table, long.len())?;
            table.update_hashed(
                long.len(),
                #[inline(always)]
                |at| Key::Long(&self.bytes[long[at].2..long[at].3]),
                |_, at, _| long[at].0,
                |at, count| *count = count.wrapping_add(long[at].1),
            );
        }
        self.short.clear();
        self.long.clear();
        self.bytes.clear();
        self.bytes.shrink_to(4 * BATCH_BYTES);
        Ok(())
    }
}

#[inline(always)]
fn bits(mut mask: u64) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let at = (mask != 0).then(|| mask.trailing_zeros() as usize % STEP)?;
        mask &= mask - 1;
        Some(at)
    })
}
