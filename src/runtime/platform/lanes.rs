//! Compares sixteen bytes at once, for texts as short as one line or one field.
#![allow(unsafe_code)]

#[derive(Clone, Copy)]
pub struct Lanes([u8; 16]);

/// The bytes from one to another, ready to be compared with.
#[derive(Clone, Copy)]
pub struct Span {
    first: [u8; 16],
    width: [u8; 16],
}

impl Span {
    #[inline(always)]
    pub const fn new(first: u8, last: u8) -> Self {
        Self { first: [first; 16], width: [last - first; 16] }
    }
}

impl Lanes {
    #[inline(always)]
    pub fn new(bytes: &[u8; 16]) -> Self {
        Self(*bytes)
    }

    /// A bit for each byte that is this one.
    #[inline(always)]
    pub fn equal(self, byte: u8) -> u32 {
        self.within_any(&[Span::new(byte, byte)])
    }

    /// A bit for each byte that is in one of the spans.
    #[inline(always)]
    pub fn within_any<const N: usize>(self, spans: &[Span; N]) -> u32 {
        #[cfg(target_arch = "x86_64")]
        // SAFETY: every x86-64 processor has SSE2, and each load takes just the sixteen bytes of an array.
        return unsafe {
            use std::arch::x86_64::*;
            let load = |bytes: &[u8; 16]| _mm_loadu_si128(bytes.as_ptr().cast());
            let found = spans.iter().fold(_mm_setzero_si128(), |found, span| {
                let above = _mm_sub_epi8(load(&self.0), load(&span.first));
                _mm_or_si128(found, _mm_cmpeq_epi8(_mm_min_epu8(above, load(&span.width)), above))
            });
            _mm_movemask_epi8(found) as u32
        };
        #[cfg(not(target_arch = "x86_64"))]
        self.portable(spans)
    }

    #[cfg(any(test, not(target_arch = "x86_64")))]
    #[inline(always)]
    fn portable(self, spans: &[Span]) -> u32 {
        super::vectors::bits(&self.0, |byte| {
            spans.iter().fold(false, |any, span| any | (byte.wrapping_sub(span.first[0]) <= span.width[0]))
        }) as u32
    }
}

/// From 1 to 16 bytes as a little-endian number, whose other bytes may be anything. `None` if that takes more than
/// one load. Strings differ in length at random, so a branch on that would often be guessed wrong.
#[inline(always)]
pub fn load_short(bytes: &[u8]) -> Option<u128> {
    #[cfg(target_arch = "x86_64")]
    if (1..=16).contains(&bytes.len()) && bytes.as_ptr().addr() % 4096 <= 4096 - 16 {
        let (low, high): (u64, u64);
        // SAFETY: the sixteen bytes lie in the page of the first, so they can be read. What lies past the slice is
        // read by the processor and not by Rust, and comes back as a plain number.
        unsafe {
            std::arch::asm!("mov {0}, [{2}]", "mov {1}, [{2} + 8]", out(reg) low, lateout(reg) high, in(reg) bytes.as_ptr(), options(pure, readonly, nostack, preserves_flags));
        }
        return Some(u128::from(high) << 64 | u128::from(low));
    }
    let _ = bytes;
    None
}

/// Gives `visit` the start of each 64 bytes, and the bits that `marks` gives for them.
#[inline(always)]
pub fn for_each_mask(
    bytes: &[u8],
    marks: impl Fn(Lanes) -> u32,
    mut visit: impl FnMut(usize, u64) -> Option<()>,
) -> Option<()> {
    let Some(last) = bytes.len().checked_sub(16) else {
        let padded = load_short(bytes)
            .map_or_else(|| std::array::from_fn(|at| bytes.get(at).copied().unwrap_or(0)), u128::to_le_bytes);
        return visit(0, u64::from(marks(Lanes(padded))) & ((1 << bytes.len()) - 1));
    };
    let mut base = 0;
    while base < bytes.len() {
        // Near the end, a load steps back so as to stay inside, and its first bits are dropped.
        let mut bits = 0;
        for offset in [0, 16, 32, 48] {
            let start = (base + offset).min(last);
            bits |= u64::from(marks(Lanes(*bytes[start..].first_chunk()?)))
                >> (base + offset - start).min(16)
                << offset;
        }
        visit(base, bits)?;
        base += 64;
    }
    Some(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn masks_mark_the_bytes_that_a_loop_finds() {
        let mut random = fastrand::Rng::with_seed(1);
        for length in (0..200).cycle().take(2000) {
            let bytes: Vec<u8> = (0..length).map(|_| random.u8(..)).collect();
            let (spans, mut found) = ([(0, random.u8(..60)), (random.u8(120..), 255)], Vec::new());
            let ready = spans.map(|(first, last)| Span::new(first, last));
            let marks = |lanes: Lanes| {
                Some(lanes.within_any(&ready)).filter(|&bits| bits == lanes.portable(&ready)).unwrap()
            };
            for_each_mask(&bytes, marks, |base, bits| {
                found.extend((0..64).filter(|bit| bits >> bit & 1 == 1).map(|bit| base + bit));
                Some(())
            });
            let is_marked =
                |at: &usize| spans.iter().any(|&(first, last)| (first..=last).contains(&bytes[*at]));
            assert_eq!(found, (0..length).filter(is_marked).collect::<Vec<_>>());
        }
    }
}
