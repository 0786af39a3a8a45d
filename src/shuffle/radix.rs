//! Sorts items by a 64-bit key, whatever the keys' distribution.
//!
//! Counting passes order the items by the highest bits in which they differ, just enough of them to tell
//! most items apart. The few groups left in disorder are sorted the same way. Where a sample shows that
//! those bits would tell little, the items are first split at the sample's own keys.

/// Below this, clearing and summing the counters costs more than comparing.
const COMPARE_BELOW: usize = 192;
/// Two tables of this many counters fit in the first-level cache.
const DIGIT_BITS: u32 = 11;
const SAMPLE: usize = 32;
/// Below this, sorting a sample costs more than a wasted pass.
const SAMPLED_FROM: usize = 4096;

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
    let widest_digit = DIGIT_BITS.min(items.len().ilog2());
    let mut low = [0_u32; 1 << DIGIT_BITS];
    if span_bits <= widest_digit {
        let digit = |item: &T| (item.key() - least) as usize % (1 << DIGIT_BITS);
        let spare = &mut scratch[..items.len()];
        spare.copy_from_slice(items);
        spare.iter().for_each(|item| low[digit(item)] += 1);
        return scatter(spare, items, &mut low, 1 << span_bits, digit);
    }
    let digit_bits = widest_digit.min(span_bits.div_ceil(2));
    let shift = span_bits.saturating_sub(2 * digit_bits);
    let top = |key: u64| (key - least) >> shift;
    if let Some(sample) = crowded_sample(items, top) {
        return split_and_sort(items, scratch, &sample);
    }
    let digit = |bits: u64| (bits & ((1 << digit_bits) - 1)) as usize % (1 << DIGIT_BITS);

    let mut high = [0_u32; 1 << DIGIT_BITS];
    for bits in items.iter().map(|item| top(item.key())) {
        low[digit(bits)] += 1;
        high[digit(bits >> digit_bits)] += 1;
    }
    let spare = &mut scratch[..items.len()];
    scatter(items, spare, &mut low, 1 << digit_bits, |item| digit(top(item.key())));
    scatter(spare, items, &mut high, 1 << digit_bits, |item| digit(top(item.key()) >> digit_bits));

    let mut at = if shift == 0 { items.len() } else { 1 };
    while let Some(ahead) = items[at - 1..].windows(2).position(|pair| pair[0].key() > pair[1].key()) {
        at += ahead;
        let group = top(items[at].key());
        let start = at - items[..at].iter().rev().take_while(|item| top(item.key()) == group).count();
        at += items[at..].iter().take_while(|item| top(item.key()) == group).count();
        if at - start == 2 { items.swap(start, start + 1) } else { sort(&mut items[start..at], scratch) }
    }
}

/// A sorted sample of the keys, if `top` takes many different ones among them for the same.
fn crowded_sample<T: Keyed>(items: &[T], top: impl Fn(u64) -> u64) -> Option<[u64; SAMPLE]> {
    let step = Some(items.len()).filter(|&length| length >= SAMPLED_FROM)? / SAMPLE;
    let mut sample: [u64; SAMPLE] = std::array::from_fn(|at| items[at * step + at].key());
    sample.sort_unstable();
    let confused = sample.windows(2).filter(|pair| pair[0] != pair[1] && top(pair[0]) == top(pair[1]));
    (confused.count() > SAMPLE / 4).then_some(sample)
}

/// The sample holds different keys, so no bucket gets every item.
fn split_and_sort<T: Keyed>(items: &mut [T], scratch: &mut Vec<T>, sample: &[u64; SAMPLE]) {
    let bucket = |item: &T| {
        (0..SAMPLE.ilog2())
            .rev()
            .fold(0, |at, bit| at | usize::from(item.key() >= sample[at | 1 << bit]) << bit)
    };
    let buckets: Vec<u8> = items.iter().map(|item| bucket(item) as u8).collect();
    let (mut ends, spare) = ([0; 256], &mut scratch[..items.len()]);
    buckets.iter().for_each(|&bucket| ends[usize::from(bucket)] += 1);
    spare.copy_from_slice(items);
    let mut buckets = buckets.into_iter();
    scatter(spare, items, &mut ends, SAMPLE, |_| buckets.next().unwrap_or(0).into());
    let mut start = 0;
    for end in ends[..SAMPLE].iter().map(|&end| end as usize) {
        sort(&mut items[std::mem::replace(&mut start, end)..end], scratch);
    }
}

/// Turns the first `used` counts into the places where their items end.
#[inline(always)]
fn scatter<T: Copy, const DIGITS: usize>(
    from: &[T],
    to: &mut [T],
    counts: &mut [u32; DIGITS],
    used: usize,
    mut digit: impl FnMut(&T) -> usize,
) {
    counts[..used].iter_mut().fold(0, |start, count| start + std::mem::replace(count, start));
    for item in from {
        let next = &mut counts[digit(item)];
        to[*next as usize] = *item;
        *next += 1;
    }
}
