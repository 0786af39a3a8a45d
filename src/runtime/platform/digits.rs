//! Reads sixteen decimal digits at once.
#![allow(unsafe_code)]

/// The number that the digits spell, or `None` if any is no digit. Only those where `keep` is 0xff count.
#[inline(always)]
pub fn sixteen_digits(text: &[u8; 16], keep: &[u8; 16]) -> Option<u64> {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: every x86-64 processor has SSE2, and both arrays are as long as what is loaded.
    unsafe {
        use std::arch::x86_64::*;
        let load = |bytes: &[u8; 16]| _mm_loadu_si128(bytes.as_ptr().cast());
        let digits = _mm_and_si128(_mm_xor_si128(load(text), _mm_set1_epi8(0x30)), load(keep));
        let strays = _mm_movemask_epi8(_mm_adds_epu8(digits, _mm_set1_epi8(0x76)));
        let twos = _mm_srli_epi16::<8>(_mm_mullo_epi16(digits, _mm_set1_epi16(10 << 8 | 1)));
        let fours = _mm_madd_epi16(twos, _mm_set1_epi32(1 << 16 | 100));
        let eights = _mm_madd_epi16(_mm_packs_epi32(fours, fours), _mm_set1_epi32(1 << 16 | 10_000));
        let both = _mm_cvtsi128_si64(eights) as u64;
        (strays == 0).then_some((both & 0xffff_ffff) * 100_000_000 + (both >> 32))
    }
    #[cfg(not(target_arch = "x86_64"))]
    portable(text, keep)
}

#[cfg(any(test, not(target_arch = "x86_64")))]
#[inline(always)]
fn portable(text: &[u8; 16], keep: &[u8; 16]) -> Option<u64> {
    let eight = |at: usize| {
        let word = |bytes: &[u8; 16]| u64::from_le_bytes(bytes.as_chunks().0[at]);
        let digits = (word(text) ^ 0x3030_3030_3030_3030) & word(keep);
        let twos = digits.wrapping_mul(10 << 8 | 1) >> 8 & 0x00ff_00ff_00ff_00ff;
        let fours = twos.wrapping_mul(100 << 16 | 1) >> 16 & 0x0000_ffff_0000_ffff;
        let strays = (digits | digits.wrapping_add(0x7676_7676_7676_7676)) & 0x8080_8080_8080_8080;
        (strays == 0).then_some(fours.wrapping_mul(10_000 << 32 | 1) >> 32)
    };
    Some(eight(0)? * 100_000_000 + eight(1)?)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn both_readers_match_a_plain_loop() {
        let mut random = fastrand::Rng::with_seed(3);
        for _ in 0..100_000 {
            let text =
                std::array::from_fn(|_| if random.u8(..20) == 0 { random.u8(..) } else { random.u8(48..58) });
            let first = random.usize(..=16);
            let keep = std::array::from_fn(|at| if at < first { 0 } else { 0xff });
            let add = |number, &byte: &u8| Some(number * 10 + u64::from(char::from(byte).to_digit(10)?));
            let expected = text[first..].iter().try_fold(0, add);
            assert_eq!([sixteen_digits(&text, &keep), portable(&text, &keep)], [expected; 2]);
        }
    }
}
