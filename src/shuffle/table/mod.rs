//! A hash table from byte strings to small values, built for batches: a key is hashed and its slot is
//! prefetched well before it is looked up. A key of up to 15 bytes lives in its slot.

mod drain;
mod key;

use key::INLINE;
pub use key::Key;

use super::order::Entry;
use crate::runtime::Context;
use crate::runtime::platform::prefetch;
use crate::typed::{short, varint};

/// The top byte of a slot's key is 0 if it is empty, this for a long key, or else the length plus one.
const LONG: u64 = 0xff << 56;
const FIRST_CAPACITY: usize = 256;
/// A larger table costs page faults and a slower sort. It pays only if drained keys keep coming back.
/// Many threads start with smaller ones, as they share the processor's last cache.
const FIRST_WORTHWHILE: usize = 1 << 21;
/// One key in this many is sampled to find that out.
const SAMPLED: usize = 512;
/// Input seldom has a new key more often than this, so a small one starts with a small table.
const BYTES_PER_SLOT: u64 = 16;
/// How many keys ahead a batch prefetches: enough to cover a trip to main memory.
const LOOKAHEAD: usize = 32;
/// Sorting a key takes an entry and a spare one.
const SORT_BYTES: usize = 2 * size_of::<Entry>();

/// A key that is being looked up: its slot's words, less a long key's offset, and where its search starts.
#[derive(Clone, Copy, Default)]
struct Probe {
    low: u64,
    high: u64,
    home: usize,
}

/// A long key's slot holds its hash, and its offset in `long_keys`.
#[derive(Clone, Copy, Default)]
#[repr(C)]
struct Slot<V> {
    key: [[u8; 8]; 2],
    value: V,
}

impl<V> Slot<V> {
    #[inline(always)]
    fn words(&self) -> (u64, u64) {
        (u64::from_le_bytes(self.key[0]), u64::from_le_bytes(self.key[1]))
    }
}

pub struct Table<V> {
    slots: Vec<Slot<V>>,
    long_keys: Vec<u8>,
    probes: Vec<Probe>,
    len: usize,
    hasher: ahash::RandomState,
    seeds: [u64; 2],
    /// The table grows no further than this, whatever the budget allows.
    worthwhile_slots: usize,
    /// A sample of the keys drained so far.
    drained: ahash::HashSet<(u64, u64)>,
}

impl<V: Copy + Default> Table<V> {
    pub fn new(context: &Context) -> Self {
        Self::growing_to((Self::slots_in_all(context) / context.threads()).clamp(1 << 16, FIRST_WORTHWHILE))
    }

    /// For one of so many `tables` that have no key in common.
    pub fn one_of(context: &Context, tables: usize) -> Self {
        Self::growing_to((Self::slots_in_all(context) / tables).clamp(1 << 14, FIRST_WORTHWHILE))
    }

    fn slots_in_all(context: &Context) -> usize {
        (2 * FIRST_WORTHWHILE as u64).min(context.settings.expected_bytes / BYTES_PER_SLOT) as usize
    }

    fn growing_to(worthwhile_slots: usize) -> Self {
        let hasher = ahash::RandomState::new();
        Self {
            slots: vec![Slot::default(); FIRST_CAPACITY],
            long_keys: Vec::new(),
            probes: Vec::new(),
            len: 0,
            seeds: [0, 1].map(|nth| hasher.hash_one(nth)),
            hasher,
            worthwhile_slots,
            drained: ahash::HashSet::default(),
        }
    }

    /// Keeps to this many slots, until drained keys are seen to come back.
    pub fn start_within(&mut self, slots: usize) {
        self.worthwhile_slots = self.worthwhile_slots.min(slots);
    }

    pub fn len(&self) -> usize {
        self.len
    }

    /// The bytes of all keys, at most.
    pub fn key_bytes(&self) -> usize {
        self.len * (INLINE + 2) + self.long_keys.len()
    }

    /// Makes room for `more` keys within `limit` bytes. False means that the table must be drained first.
    #[inline]
    pub fn make_room(&mut self, more: usize, limit: usize) -> bool {
        let (wanted, capacity) = (self.len + more, self.slots.len());
        let beside = self.long_keys.len() + wanted * SORT_BYTES;
        // While a table is small, empty slots cost nothing and spare most lookups a mispredicted second try.
        if wanted * if capacity < 1 << 14 { 8 } else { 2 } > capacity {
            self.grow(wanted, limit);
        }
        let fits = self.slots.len() * size_of::<Slot<V>>() + beside <= limit;
        self.len == 0 || (fits && wanted * 4 <= self.slots.len() * 3)
    }

    #[cold]
    fn grow(&mut self, wanted: usize, limit: usize) {
        let (slot, capacity) = (size_of::<Slot<V>>(), self.slots.len());
        // The largest table that still fits when it is three quarters full of keys like these.
        let per_key = SORT_BYTES + self.long_keys.len() / self.len.max(1);
        let largest = (limit / (slot + per_key * 3 / 4)).min(self.worthwhile_slots);
        let mut grown = (capacity * 4).max(wanted * 2);
        if grown * 2 >= largest {
            grown = largest;
        }
        if self.len == 0 {
            grown = grown.max(wanted * 2);
        } else if grown * 4 < capacity * 5 || (capacity + grown) * slot + self.long_keys.len() > limit {
            return;
        }
        for slot in std::mem::replace(&mut self.slots, vec![Slot::default(); grown]) {
            let (low, high) = slot.words();
            if high != 0 {
                let mut at = home(if high >= LONG { low } else { hash_short(self.seeds, low, high) }, grown);
                while self.slots[at].words().1 != 0 {
                    at = if at + 1 == grown { 0 } else { at + 1 };
                }
                self.slots[at] = slot;
            }
        }
    }

    /// Calls `update` with the index and value of each of `count` keys; a new key has the default value.
    /// `make_room` has allowed them all.
    #[inline(always)]
    pub fn update_all<'a>(
        &mut self,
        count: usize,
        key: impl Fn(usize) -> Key<'a>,
        update: impl FnMut(usize, &mut V),
    ) {
        self.update_hashed(count, key, |hasher, _, key| hash_long(hasher, key), update)
    }

    /// The same, for a caller that always has the `hash` of a long key already.
    #[inline(always)]
    pub fn update_hashed<'a>(
        &mut self,
        count: usize,
        key: impl Fn(usize) -> Key<'a>,
        hash: impl Fn(&ahash::RandomState, usize, &[u8]) -> u64,
        mut update: impl FnMut(usize, &mut V),
    ) {
        let (slots, hasher, seeds, mut added) = (&mut self.slots[..], &self.hasher, self.seeds, 0);
        if self.probes.len() < count + LOOKAHEAD {
            self.probes.resize(count + LOOKAHEAD, Probe::default());
        }
        let (probes, capacity) = (&mut self.probes[..count + LOOKAHEAD], slots.len());
        for (index, probe) in probes[..count].iter_mut().enumerate() {
            *probe = match key(index) {
                Key::Short(low, high) => {
                    Probe { low, high, home: home(hash_short(seeds, low, high), capacity) }
                }
                Key::Long(key) => {
                    let hash = hash(hasher, index, key);
                    Probe { low: hash, high: LONG, home: home(hash, capacity) }
                }
            };
        }
        probes[..LOOKAHEAD].iter().for_each(|probe| prefetch_slot(slots, probe.home));
        for (index, (probe, ahead)) in probes.iter().zip(&probes[LOOKAHEAD..]).enumerate() {
            prefetch_slot(slots, ahead.home);
            let mut at = probe.home;
            if slots[at].words() != (probe.low, probe.high) {
                at = find(slots, &mut self.long_keys, probe, || key(index), &mut added);
            }
            update(index, &mut slots[at].value);
        }
        self.len += added;
    }

    /// Slots are in hash order, so the first few hold the same share of all possible keys each time.
    fn learn_from_sample(&mut self) {
        if self.slots.len() < self.worthwhile_slots || self.drained.len() > FIRST_WORTHWHILE / 32 {
            return self.drained.clear();
        }
        let (mut sampled, mut returned) = (0, 0);
        for (low, high) in
            self.slots[..self.slots.len() / SAMPLED].iter().map(Slot::words).filter(|words| words.1 != 0)
        {
            sampled += 1;
            returned += usize::from(!self.drained.insert((low, high.min(LONG))));
        }
        if 3 * returned > sampled {
            self.worthwhile_slots *= 4;
        }
    }

    /// Readies a drained table for more keys. It keeps its slots if it is likely to fill them again.
    pub fn reset(&mut self, keep_slots: bool) {
        if keep_slots {
            self.slots.fill(Slot::default());
            self.long_keys.clear();
        } else {
            *self = Self::growing_to(self.worthwhile_slots.min(FIRST_WORTHWHILE));
        }
    }
}

/// Only a hash's top bits choose a slot, which takes one step less than mixing all of them.
#[inline(always)]
pub(super) fn hash_short(seeds: [u64; 2], low: u64, high: u64) -> u64 {
    let product = u128::from(low ^ seeds[0]) * u128::from(high ^ seeds[1]);
    (product as u64 ^ (product >> 64) as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15)
}

#[inline(never)]
pub(super) fn hash_long(hasher: &ahash::RandomState, key: &[u8]) -> u64 {
    hasher.hash_one(key)
}

/// Slots are in the order of their hashes, so growing reads and writes memory in sequence.
#[inline(always)]
fn home(hash: u64, slots: usize) -> usize {
    ((u128::from(hash) * slots as u128) >> 64) as usize
}

#[inline(always)]
fn prefetch_slot<V>(slots: &[Slot<V>], at: usize) {
    prefetch(slots.as_ptr().wrapping_add(at));
    // A slot may lie across two lines of the cache, and so may the search for a key that is not at home.
    prefetch(slots.as_ptr().wrapping_add(at).wrapping_byte_add(39));
}

/// The slot of a key that is long, new, or not at home.
#[inline(always)]
fn find<'a, V>(
    slots: &mut [Slot<V>],
    long_keys: &mut Vec<u8>,
    probe: &Probe,
    key: impl Fn() -> Key<'a>,
    added: &mut usize,
) -> usize {
    let mut at = probe.home;
    loop {
        let (low, high) = slots[at].words();
        if low == probe.low
            && (high == probe.high || (probe.high == LONG && is_stored(long_keys, high, key())))
        {
            return at;
        }
        if high == 0 {
            let offset = if probe.high == LONG { store(long_keys, key()) } else { 0 };
            slots[at].key = [probe.low.to_le_bytes(), (probe.high | offset).to_le_bytes()];
            *added += 1;
            return at;
        }
        at = if at + 1 == slots.len() { 0 } else { at + 1 };
    }
}

/// Returns the key's offset, which is never zero, so that no slot equals a long key that is being looked up.
#[inline(never)]
fn store(long_keys: &mut Vec<u8>, key: Key) -> u64 {
    long_keys.extend(long_keys.is_empty().then_some(0));
    let offset = long_keys.len() as u64;
    if let Key::Long(key) = key {
        varint::write_bytes(long_keys, key);
    }
    offset
}

#[inline(never)]
fn is_stored(long_keys: &[u8], high: u64, key: Key) -> bool {
    matches!(key, Key::Long(key) if high > LONG && short::are_equal(varint::read_bytes(&mut &long_keys[(high & !LONG) as usize..]), key))
}
