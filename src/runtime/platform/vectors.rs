//! Finds line ends, word edges and separators 64 bytes at a time, with instructions chosen at run time.
#![allow(unsafe_code)]

/// Bytes searched in one call: small enough that they and their marks stay in the first-level cache.
pub const WINDOW: usize = 4096;
/// Room for a mark on every byte, and for the writes that `flatten` makes past the last one.
pub const MARKS: usize = WINDOW + 64;

#[derive(Clone, Copy)]
pub enum Class {
    /// Each LF and CR.
    LineBreaks,
    /// Each byte that begins a word or follows its end, given whether the byte before the window is in a word.
    WordEdges { in_word: bool },
}

/// Writes the positions of `class` in `window`, plus `base`, and returns how many there are.
pub fn find(window: &[u8], base: u32, class: Class, marks: &mut [u32; MARKS]) -> usize {
    #[cfg(target_arch = "x86_64")]
    if !*super::PORTABLE && avx512::is_available() {
        // SAFETY: the processor has the features that this function is compiled for.
        return unsafe { avx512::find(window, base, class, marks) };
    }
    #[cfg(target_arch = "x86_64")]
    if !*super::PORTABLE && avx2::is_available() {
        // SAFETY: the processor has the features that this function is compiled for.
        return unsafe { avx2::find(window, base, class, marks) };
    }
    portable(window, base, class, marks)
}

/// Asks for the cache line that holds `item`.
#[inline(always)]
pub fn prefetch<T>(item: *const T) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: a prefetch never faults, whatever the address.
    unsafe {
        std::arch::x86_64::_mm_prefetch(item.cast(), std::arch::x86_64::_MM_HINT_T0)
    };
    #[cfg(target_arch = "aarch64")]
    // SAFETY: a prefetch never faults, whatever the address.
    unsafe {
        std::arch::asm!("prfm pldl1keep, [{}]", in(reg) item, options(nostack, readonly, preserves_flags))
    };
    let _ = item;
}

/// The places of the bits that `marks_of` gives for each 64 of the first `length` bytes; some may lie past
/// them. Bytes after those make it quicker.
#[inline(always)]
pub fn marks(
    bytes: &[u8],
    length: usize,
    mut marks_of: impl FnMut(&[u8; 64]) -> u64,
) -> impl Iterator<Item = usize> {
    let (mut next_block, mut bits) = (0, 0_u64);
    std::iter::from_fn(
        #[inline(always)]
        move || {
            while bits == 0 {
                let rest = bytes.get(next_block..).filter(|_| next_block < length)?;
                bits = match rest.first_chunk() {
                    Some(block) => marks_of(block),
                    None => marks_of(&padded(rest)),
                };
                next_block += 64;
            }
            let place = next_block - 64 + bits.trailing_zeros() as usize;
            bits &= bits - 1;
            Some(place)
        },
    )
}

#[cold]
fn padded(bytes: &[u8]) -> [u8; 64] {
    std::array::from_fn(|at| bytes.get(at).copied().unwrap_or(0))
}

/// A bit for each byte of the block that is `byte`.
#[inline(always)]
pub fn places_of(byte: u8, block: &[u8; 64]) -> u64 {
    #[cfg(target_arch = "x86_64")]
    return block.as_chunks::<16>().0.iter().rev().fold(0, |bits, sixteen| {
        use std::arch::x86_64::*;
        // SAFETY: every x86-64 processor has SSE2, and the load takes just these sixteen bytes.
        let found = unsafe {
            _mm_movemask_epi8(_mm_cmpeq_epi8(
                _mm_loadu_si128(sixteen.as_ptr().cast()),
                _mm_set1_epi8(byte as i8),
            ))
        };
        bits << 16 | found as u64
    });
    #[cfg(not(target_arch = "x86_64"))]
    bits(block, |other| other == byte)
}

/// Written so that the compiler turns the comparisons into the vector instructions of any processor.
#[inline(always)]
pub(super) fn bits<const N: usize>(block: &[u8; N], wanted: impl Fn(u8) -> bool) -> u64 {
    let flags = block.map(|byte| u8::from(wanted(byte)));
    let gather = |eight: &[u8; 8]| u64::from_le_bytes(*eight).wrapping_mul(0x0102_0408_1020_4080) >> 56;
    flags.as_chunks().0.iter().rev().fold(0, |bits, eight| bits << 8 | gather(eight))
}

fn portable(window: &[u8], base: u32, class: Class, marks: &mut [u32; MARKS]) -> usize {
    let breaks = |block: &_| bits(block, |byte| (byte == b'\n') | (byte == b'\r'));
    let spaces = |block: &_| bits(block, |byte| byte.is_ascii_whitespace());
    scan(window, base, class, marks, breaks, spaces, flatten)
}

#[inline(always)]
fn scan(
    window: &[u8],
    base: u32,
    class: Class,
    marks: &mut [u32; MARKS],
    breaks: impl Fn(&[u8; 64]) -> u64,
    spaces: impl Fn(&[u8; 64]) -> u64,
    flatten: impl Fn(u64, u32, &mut [u32; 64]) -> usize,
) -> usize {
    let (blocks, rest) = window.as_chunks::<64>();
    let mut last = [0; 64];
    last[..rest.len()].copy_from_slice(rest);
    let mut carry = u64::from(matches!(class, Class::WordEdges { in_word: true }));
    let mut count = 0;
    for index in 0..window.len().div_ceil(64) {
        let (block, valid) =
            blocks.get(index).map_or_else(|| (&last, (1 << rest.len()) - 1), |block| (block, !0));
        let bits = match class {
            Class::LineBreaks => breaks(block),
            Class::WordEdges { .. } => {
                let words = !spaces(block);
                words ^ (words << 1 | std::mem::replace(&mut carry, words >> 63))
            }
        };
        count += flatten(bits & valid, base + index as u32 * 64, marks[count..].first_chunk_mut().unwrap());
    }
    count
}

/// Writes marks eight at a time, used or not: a loop over single bits mispredicts once a block.
#[inline(always)]
fn flatten(mut bits: u64, base: u32, marks: &mut [u32; 64]) -> usize {
    let count = bits.count_ones() as usize;
    for eight in marks.as_chunks_mut::<8>().0 {
        for mark in eight {
            *mark = base + bits.trailing_zeros();
            bits &= bits.wrapping_sub(1);
        }
        if bits == 0 {
            break;
        }
    }
    count
}

#[cfg(target_arch = "x86_64")]
mod avx2 {
    use std::arch::x86_64::*;

    use super::{Class, MARKS, scan};

    pub fn is_available() -> bool {
        is_x86_feature_detected!("avx2")
            && is_x86_feature_detected!("bmi1")
            && is_x86_feature_detected!("popcnt")
    }

    #[target_feature(enable = "avx2,bmi1,popcnt")]
    pub fn find(window: &[u8], base: u32, class: Class, marks: &mut [u32; MARKS]) -> usize {
        // A byte is wanted if the table holds it at the index of its low four bits.
        let breaks = _mm_setr_epi8(-1, 0, 0, 0, 0, 0, 0, 0, 0, 0, 10, 0, 0, 13, 0, 0);
        let spaces = _mm_setr_epi8(32, 0, 0, 0, 0, 0, 0, 0, 0, 9, 10, 0, 12, 13, 0, 0);
        let bits = |table, block: &[u8; 64]| {
            let half = |at: usize| {
                // SAFETY: 32 bytes from 0 or 32 lie inside the block.
                let bytes = unsafe { _mm256_loadu_si256(block.as_ptr().add(at).cast()) };
                let wanted = _mm256_shuffle_epi8(_mm256_broadcastsi128_si256(table), bytes);
                u64::from(_mm256_movemask_epi8(_mm256_cmpeq_epi8(wanted, bytes)) as u32)
            };
            half(0) | half(32) << 32
        };
        scan(
            window,
            base,
            class,
            marks,
            |block| bits(breaks, block),
            |block| bits(spaces, block),
            super::flatten,
        )
    }
}

#[cfg(target_arch = "x86_64")]
mod avx512 {
    use std::arch::x86_64::*;

    use super::{Class, MARKS, scan};

    pub fn is_available() -> bool {
        is_x86_feature_detected!("avx512bw")
            && is_x86_feature_detected!("avx512vbmi2")
            && is_x86_feature_detected!("popcnt")
    }

    /// As in `avx2`, but one instruction gathers the places of a block's marks.
    #[target_feature(enable = "avx512f,avx512bw,avx512vbmi2,popcnt")]
    pub fn find(window: &[u8], base: u32, class: Class, marks: &mut [u32; MARKS]) -> usize {
        let breaks = _mm_setr_epi8(-1, 0, 0, 0, 0, 0, 0, 0, 0, 0, 10, 0, 0, 13, 0, 0);
        let spaces = _mm_setr_epi8(32, 0, 0, 0, 0, 0, 0, 0, 0, 9, 10, 0, 12, 13, 0, 0);
        // SAFETY: the load takes just these 64 bytes.
        let load = |block: &[u8; 64]| unsafe { _mm512_loadu_si512(block.as_ptr().cast()) };
        let bits = |table, block: &_| {
            _mm512_cmpeq_epi8_mask(
                _mm512_shuffle_epi8(_mm512_broadcast_i32x4(table), load(block)),
                load(block),
            )
        };
        let all = load(&std::array::from_fn(|at| at as u8));
        let flatten = |bits: u64, base: u32, marks: &mut [u32; 64]| {
            let (mut places, count) = (_mm512_maskz_compress_epi8(bits, all), bits.count_ones() as usize);
            for (at, sixteen) in marks.as_chunks_mut::<16>().0.iter_mut().enumerate() {
                if at == 2 && count <= 32 {
                    break;
                }
                let own = _mm512_add_epi32(
                    _mm512_cvtepu8_epi32(_mm512_castsi512_si128(places)),
                    _mm512_set1_epi32(base as i32),
                );
                // SAFETY: the store fills just these sixteen marks.
                unsafe { _mm512_storeu_si512(sixteen.as_mut_ptr().cast(), own) };
                places = _mm512_alignr_epi32::<4>(places, places);
            }
            count
        };
        scan(window, base, class, marks, |block| bits(breaks, block), |block| bits(spaces, block), flatten)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn all_searches_match_a_plain_loop() {
        let mut random = fastrand::Rng::with_seed(1);
        for length in (0..200).chain([WINDOW - 1, WINDOW]) {
            let byte =
                |_| if random.bool() { random.u8(..) } else { b" \t\n\r\x0c\x0b\0"[random.usize(..7)] };
            let window: Vec<u8> = (0..length).map(byte).collect();
            if let Some(block) = window.first_chunk() {
                assert_eq!(places_of(b' ', block), bits(block, |byte| byte == b' '));
            }
            for class in
                [Class::LineBreaks, Class::WordEdges { in_word: false }, Class::WordEdges { in_word: true }]
            {
                let word_at = |at: usize| !window[at].is_ascii_whitespace();
                let is_mark = |&at: &usize| match class {
                    Class::LineBreaks => matches!(window[at], b'\n' | b'\r'),
                    Class::WordEdges { in_word } => word_at(at) != at.checked_sub(1).map_or(in_word, word_at),
                };
                let expected: Vec<u32> = (0..length).filter(is_mark).map(|at| at as u32 + 7).collect();
                let mut searches = vec![find as fn(&[u8], u32, Class, &mut [u32; MARKS]) -> usize, portable];
                #[cfg(target_arch = "x86_64")]
                if avx2::is_available() {
                    // SAFETY: the processor has the features.
                    searches
                        .push(|window, base, class, marks| unsafe { avx2::find(window, base, class, marks) });
                }
                for search in searches {
                    let mut marks = [0; MARKS];
                    let count = search(&window, 7, class, &mut marks);
                    assert_eq!(marks[..count], expected);
                }
            }
        }
    }
}
