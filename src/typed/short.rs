//! Copies and comparisons for strings that are mostly short. A call to the C library would cost more than the work.

use crate::runtime::platform::{Lanes, load_short};

/// How many bytes may be written past a string, and then dropped.
pub const SPARE: usize = 32;

/// Appends the first `length` bytes of an array. In a large function, `extend_from_slice` is not inlined
/// even for those.
#[inline(always)]
#[allow(unsafe_code)]
pub fn put<const N: usize>(out: &mut Vec<u8>, bytes: [u8; N], length: usize) {
    let start = out.len();
    if out.capacity() - start < N {
        out.reserve(N);
    }
    // SAFETY: there is room for all of the array, and no more than that becomes part of the vector.
    unsafe {
        out.as_mut_ptr().add(start).cast::<[u8; N]>().write(bytes);
        out.set_len(start + length.min(N));
    }
}

#[inline(always)]
pub fn put_all<const N: usize>(out: &mut Vec<u8>, bytes: [u8; N]) {
    put(out, bytes, N);
}

/// Appends the first `length` of these bytes.
#[inline(always)]
pub fn append(out: &mut Vec<u8>, bytes: &[u8], length: usize) {
    match bytes.first_chunk::<SPARE>().filter(|_| length <= SPARE) {
        Some(padded) => put(out, *padded, length),
        None => out.extend_from_slice(&bytes[..length]),
    }
}

/// As `extend_from_slice`.
#[inline(always)]
pub fn extend(out: &mut Vec<u8>, bytes: &[u8]) {
    match bytes.len() {
        length @ ..=16 => put(out, words(bytes).to_le_bytes(), length),
        _ => out.extend_from_slice(bytes),
    }
}

/// As `copy_from_slice`.
#[inline(always)]
pub fn copy(into: &mut [u8], bytes: &[u8]) {
    #[inline(always)]
    fn ends<const N: usize>(into: &mut [u8], bytes: &[u8]) {
        let last = bytes.len() - N;
        into[..N].copy_from_slice(&bytes[..N]);
        into[last..][..N].copy_from_slice(&bytes[last..][..N]);
    }
    match bytes.len() {
        4..=8 => ends::<4>(into, bytes),
        9..=16 => ends::<8>(into, bytes),
        _ => into.copy_from_slice(bytes),
    }
}

/// Up to sixteen bytes as a little-endian number.
#[inline(always)]
pub fn words(bytes: &[u8]) -> u128 {
    static MASKS: [u128; 17] = {
        let (mut masks, mut length) = ([0; 17], 1);
        while length < masks.len() {
            masks[length] = u128::MAX >> (128 - 8 * length);
            length += 1;
        }
        masks
    };
    load_short(bytes)
        .zip(MASKS.get(bytes.len()))
        .map_or_else(|| words_by_length(bytes), |(words, mask)| words & mask)
}

fn words_by_length(bytes: &[u8]) -> u128 {
    let (low, high) = match (bytes.first_chunk(), bytes.last_chunk()) {
        (Some(first), Some(last)) => (
            u64::from_le_bytes(*first),
            u64::from_le_bytes(*last).unbounded_shr(8 * (16 - bytes.len()) as u32),
        ),
        _ => (word(bytes), 0),
    };
    u128::from(high) << 64 | u128::from(low)
}

/// Under eight bytes as a little-endian word, from reads that overlap so that they need no loop.
#[inline(always)]
pub fn word(bytes: &[u8]) -> u64 {
    let byte = |at: usize| u64::from(bytes[at]) << (8 * at);
    match (bytes.first_chunk(), bytes.last_chunk()) {
        (Some(first), Some(last)) => {
            u64::from(u32::from_le_bytes(*first))
                | u64::from(u32::from_le_bytes(*last)) << (8 * (bytes.len() - 4))
        }
        _ if bytes.is_empty() => 0,
        _ => byte(0) | byte(bytes.len() / 2) | byte(bytes.len() - 1),
    }
}

#[inline(always)]
pub fn are_equal(one: &[u8], other: &[u8]) -> bool {
    one.len() == other.len()
        && match one.len() {
            ..=16 => words(one) == words(other),
            17..=32 => {
                (one.first_chunk::<16>() == other.first_chunk())
                    & (one.last_chunk::<16>() == other.last_chunk())
            }
            _ => one == other,
        }
}

#[inline(always)]
pub fn hash(hasher: &ahash::RandomState, bytes: &[u8]) -> u64 {
    if bytes.len() <= 16 { hasher.hash_one(words(bytes)) } else { hasher.hash_one(bytes) }
}

#[inline(always)]
pub fn contains(bytes: &[u8], wanted: u8) -> bool {
    position(bytes, wanted).is_some()
}

#[inline(always)]
pub fn position(bytes: &[u8], wanted: u8) -> Option<usize> {
    let first = |sixteen: &[u8; 16]| Lanes::new(sixteen).equal(wanted).trailing_zeros() as usize;
    match bytes.len() {
        length @ ..=16 => Some(first(&words(bytes).to_le_bytes())).filter(|&at| at < length),
        _ => memchr::memchr(wanted, bytes),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn one_load_gives_what_several_do_at_every_place_in_a_page() {
        let bytes: Vec<u8> = (0..9000).map(|at| (at % 251 + 1) as u8).collect();
        for (start, length) in (0..8900).flat_map(|start| (0..=16).map(move |length| (start, length))) {
            assert_eq!(words(&bytes[start..start + length]), words_by_length(&bytes[start..start + length]));
        }
    }
}
