//! Sorts byte strings without moving them: seven bytes at a time, as integers.

use super::radix::{self, Keyed};
use crate::typed::short;

/// The last byte of a prefix is the number of key bytes in it, or this if the key goes on.
pub const IS_LONGER: u8 = 8;
/// A tie among this few keys is settled by comparing them.
const COMPARE_UP_TO: usize = 4;

#[derive(Clone, Copy, Default)]
pub struct Entry {
    pub prefix: u64,
    /// Tells the owner which key this is.
    pub id: usize,
}

impl Keyed for Entry {
    fn key(&self) -> u64 {
        self.prefix
    }
}

#[inline(always)]
pub fn prefix(key: &[u8]) -> u64 {
    prefix_in(key, 0, key.len())
}

/// The prefix of `bytes[start..end]`. Bytes after `end` make it quicker, and do not change it.
#[inline(always)]
pub fn prefix_in(bytes: &[u8], start: usize, end: usize) -> u64 {
    let length = end - start;
    let word = match bytes[start..].first_chunk() {
        Some(word) => u64::from_be_bytes(*word),
        None => short::word(&bytes[start..end]).swap_bytes(),
    };
    word & !(u64::MAX >> (8 * length.min(7))) | length.min(IS_LONGER.into()) as u64
}

pub fn common_prefix(one: &[u8], other: &[u8]) -> usize {
    let words =
        one.as_chunks::<8>().0.iter().zip(other.as_chunks::<8>().0).take_while(|(a, b)| a == b).count() * 8;
    words + one[words..].iter().zip(&other[words..]).take_while(|(a, b)| a == b).count()
}

/// Where the keys that entries stand for are kept.
pub trait Keys {
    /// Some bytes that start with the key, and the key's length.
    fn padded(&self, id: usize) -> (&[u8], usize);

    fn prefetch(&self, id: usize);

    #[inline(always)]
    fn key(&self, id: usize) -> &[u8] {
        let (bytes, length) = self.padded(id);
        &bytes[..length]
    }
}

/// Sorts entries whose prefixes are those of their keys. `tie` is given each group of equal keys.
pub fn sort(
    entries: &mut [Entry],
    scratch: &mut Vec<Entry>,
    keys: &impl Keys,
    mut tie: impl FnMut(&mut [Entry]),
) {
    radix::sort(entries, scratch);
    // Each range is sorted by the prefixes at that depth. A stack, as keys may share millions of bytes.
    let mut pending = vec![(0..entries.len(), 0)];
    let mut fetched = 0;
    while let Some((range, depth)) = pending.pop() {
        let Some(start) =
            (range.start + 1..range.end).find(|&at| entries[at - 1].prefix == entries[at].prefix)
        else {
            continue;
        };
        let (start, prefix) = (start - 1, entries[start].prefix);
        let end = (start..range.end).find(|&at| entries[at].prefix != prefix).unwrap_or(range.end);
        pending.push((end..range.end, depth));
        if prefix as u8 != IS_LONGER {
            tie(&mut entries[start..end]);
            continue;
        }
        if depth == 0 {
            // Small ties come in streaks, so the keys just after this one are likely to be needed too.
            let ahead = (start + 32).max(end + 8).min(entries.len()).min(start + 1024);
            entries[fetched.clamp(start, ahead)..ahead].iter().for_each(|entry| keys.prefetch(entry.id));
            fetched = ahead;
        }
        let group = &mut entries[start..end];
        let rest = |entry: &Entry| &keys.key(entry.id)[depth + 7..];
        if group.len() <= COMPARE_UP_TO {
            group.sort_unstable_by(|one, other| rest(one).cmp(rest(other)));
            group
                .chunk_by_mut(|one, other| rest(one) == rest(other))
                .filter(|equal| equal.len() > 1)
                .for_each(&mut tie);
            continue;
        }
        let mut shared = rest(&group[0]);
        for entry in &group[1..] {
            shared = &shared[..common_prefix(shared, rest(entry))];
            if shared.is_empty() {
                break;
            }
        }
        let depth = depth + 7 + shared.len();
        for entry in group.iter_mut() {
            let (bytes, length) = keys.padded(entry.id);
            entry.prefix = prefix_in(bytes, depth, length);
        }
        radix::sort(group, scratch);
        pending.push((start..end, depth));
    }
}
