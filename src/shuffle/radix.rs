//! Sorts items by a 64-bit key, whatever the keys' distribution.
//!
//! Counting passes order the items by the highest bits in which they differ, just enough of them to tell
//! most items apart. The few groups left in disorder are sorted the same way.

/// Below this, clearing and summing the counters costs more than comparing.
const COMPARE_BELOW: usize = 192;
/// Two tables of this many counters fit in the first-level cache.
const DIGIT_BITS: u32 = 11;

pub trait Keyed: Copy + Default {
    fn key(&self) -> u64;
}

impl Keyed for u64 {
    fn key(&self) -> u64 {
        *self
    }
}

/// Not stable. `scratch` grows to the length of `items`.
#[inline]
pub fn sort<T: Keyed>(items: &mut [T], scratch: &mut Vec<T>) {
    if items.len() < COMPARE_BELOW {
        items.sort_unstable_by_key(T::key)
    } else {
        count_and_sort(items, scratch)
    }
}

fn count_and_sort<T: Keyed>(items: &mut [T], scratch: &mut Vec<T>) {
    if items.is_sorted_by_key(T::key) {
        return;
    }
    if items.iter().rev().is_sorted_by_key(T::key) {
        return items.reverse();
    }
    if scratch.len() < items.len() {
        scratch.resize(items.len(), T::default());
    }
    let (least, most) =
        items.iter().fold((u64::MAX, 0), |(least, most), item| (item.key().min(least), item.key().max(most)));
    let span_bits = (most - least).ilog2() + 1;
    let digit_bits = DIGIT_BITS.min(span_bits.div_ceil(2)).min(items.len().ilog2());
    let shift = span_bits.saturating_sub(2 * digit_bits);
    let top = |item: &T| (item.key() - least) >> shift;
    let digit = |bits: u64| (bits & ((1 << digit_bits) - 1)) as usize % (1 << DIGIT_BITS);

    let mut counters = [[0_u32; 1 << DIGIT_BITS]; 2];
    let [low, high] = &mut counters;
    for bits in items.iter().map(top) {
        low[digit(bits)] += 1;
        high[digit(bits >> digit_bits)] += 1;
    }
    let spare = &mut scratch[..items.len()];
    scatter(items, spare, low, 1 << digit_bits, |item| digit(top(item)));
    scatter(spare, items, high, 1 << digit_bits, |item| digit(top(item) >> digit_bits));

    let mut at = if shift == 0 { items.len() } else { 1 };
    while let Some(ahead) = items[at - 1..].windows(2).position(|pair| pair[0].key() > pair[1].key()) {
        at += ahead;
        let group = top(&items[at]);
        let start = at - items[..at].iter().rev().take_while(|item| top(item) == group).count();
        at += items[at..].iter().take_while(|item| top(item) == group).count();
        if at - start == 2 { items.swap(start, start + 1) } else { sort(&mut items[start..at], scratch) }
    }
}

#[inline(always)]
fn scatter<T: Copy>(
    from: &[T],
    to: &mut [T],
    counts: &mut [u32; 1 << DIGIT_BITS],
    used: usize,
    digit: impl Fn(&T) -> usize,
) {
    counts[..used].iter_mut().fold(0, |start, count| start + std::mem::replace(count, start));
    for item in from {
        let next = &mut counts[digit(item)];
        to[*next as usize] = *item;
        *next += 1;
    }
}
