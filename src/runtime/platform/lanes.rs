//! Compares sixteen bytes at once, for texts as short as one line or one field.
#![allow(unsafe_code)]

#[derive(Clone, Copy)]
pub struct Lanes([u8; 16]);

impl Lanes {
    #[inline(always)]
    pub fn new(bytes: &[u8; 16]) -> Self {
        Self(*bytes)
    }

    /// A bit for each byte that is this one.
    #[inline(always)]
    pub fn equal(self, byte: u8) -> u32 {
        self.within_any(&[(byte, byte)])
    }

    /// A bit for each byte that is in one of the spans, which include their ends.
    #[inline(always)]
    pub fn within_any<const N: usize>(self, spans: &[(u8, u8); N]) -> u32 {
        #[cfg(target_arch = "x86_64")]
        // SAFETY: every x86-64 processor has SSE2, and the load takes just these sixteen bytes.
        return unsafe {
            use std::arch::x86_64::*;
            let bytes = _mm_loadu_si128(self.0.as_ptr().cast());
            let found = spans.iter().fold(_mm_setzero_si128(), |found, &(first, last)| {
                let above = _mm_sub_epi8(bytes, _mm_set1_epi8(first as i8));
                _mm_or_si128(
                    found,
                    _mm_cmpeq_epi8(_mm_min_epu8(above, _mm_set1_epi8((last - first) as i8)), above),
                )
            });
            _mm_movemask_epi8(found) as u32
        };
        #[cfg(not(target_arch = "x86_64"))]
        self.portable(spans)
    }

    #[cfg(any(test, not(target_arch = "x86_64")))]
    #[inline(always)]
    fn portable(self, spans: &[(u8, u8)]) -> u32 {
        super::vectors::bits(&self.0, |byte| {
            spans.iter().fold(false, |any, &(first, last)| any | (first..=last).contains(&byte))
        }) as u32
    }
}

/// Gives `visit` the start of each 64 bytes, and the bits that `marks` gives for them.
#[inline(always)]
pub fn for_each_mask(
    bytes: &[u8],
    marks: impl Fn(Lanes) -> u32,
    mut visit: impl FnMut(usize, u64) -> Option<()>,
) -> Option<()> {
    let Some(last) = bytes.len().checked_sub(16) else {
        let mut padded = [0; 16];
        padded[..bytes.len()].copy_from_slice(bytes);
        return visit(0, u64::from(marks(Lanes(padded))) & ((1 << bytes.len()) - 1));
    };
    (0..bytes.len()).step_by(64).try_for_each(
        #[inline(always)]
        |base| {
            // Near the end, a load steps back so as to stay inside, and its first bits are dropped.
            let sixteen = |at: usize| {
                let lanes = Lanes(*bytes[at.min(last)..].first_chunk().unwrap_or(&[0; 16]));
                u64::from(marks(lanes)) >> (at - at.min(last)).min(16)
            };
            visit(
                base,
                sixteen(base)
                    | sixteen(base + 16) << 16
                    | sixteen(base + 32) << 32
                    | sixteen(base + 48) << 48,
            )
        },
    )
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
            let marks = |lanes: Lanes| {
                Some(lanes.within_any(&spans)).filter(|&bits| bits == lanes.portable(&spans)).unwrap()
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
