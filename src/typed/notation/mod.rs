//! Numbers as 64-bit codes that sort as they do. A decimal must print as it was typed, so it has a code only
//! in a notation that spells it the same.

mod fixed;
mod shortest;

use serde::{Deserialize, Serialize};

use super::digits::Digits;
use crate::runtime::platform::sixteen_digits;

/// Room for any number, its line end, and what is written past them.
pub type Text = [u8; 56];

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Notation {
    /// With this many places, so `-12.50` is -1250. Integers have none.
    Fixed(usize),
    /// As Python prints a float.
    Shortest,
}

/// What printing numbers in order keeps from one to the next.
pub type Printer = [Digits; 2];

impl Notation {
    pub const INTEGER: Self = Self::Fixed(0);

    /// The notation in which most of these texts have a code.
    pub fn of<'a>(texts: impl Iterator<Item = &'a [u8]> + Clone) -> Self {
        let fixed = Self::Fixed(texts.clone().next().map_or(0, fixed::places));
        let fitting = |notation: Self| texts.clone().filter_map(|text| notation.parse(text)).count();
        if fitting(Self::Shortest) > fitting(fixed) { Self::Shortest } else { fixed }
    }

    pub fn parse(self, text: &[u8]) -> Option<i64> {
        let text = str::from_utf8(text).ok()?;
        let code = match self {
            Self::INTEGER => return text.parse().ok(),
            Self::Fixed(_) => text.replacen('.', "", 1).parse().ok()?,
            Self::Shortest => shortest::nearest_code(text)?,
        };
        (self.format(code, &mut [0; _]) == text.as_bytes()).then_some(code)
    }

    /// Reads `bytes[start..end]` as `parse` does. It gives up on rare spellings, and near the front of `bytes`.
    #[inline(always)]
    pub fn quick_parse(self, bytes: &[u8], start: usize, end: usize) -> Option<i64> {
        let negative = *bytes.get(start)? == b'-';
        let start = start + usize::from(negative);
        let magnitude = match self {
            Self::INTEGER => digits(bytes, start, end)?,
            Self::Fixed(places) => {
                fixed::quick_parse(bytes, start, end, places).filter(|&code| !negative | (code != 0))?
            }
            Self::Shortest => shortest::quick_parse(bytes, start, end)?,
        };
        let code = i64::try_from(magnitude).ok()?;
        Some(std::hint::select_unpredictable(negative, -code, code))
    }

    /// Writes the number and a line end, and returns their length.
    #[inline(always)]
    pub fn write(self, code: i64, printer: &mut Printer, out: &mut Text) -> usize {
        out[0] = b'-';
        let (sign, magnitude) = (usize::from(code < 0), code.unsigned_abs());
        sign + match self {
            Self::INTEGER => printer[0].write(magnitude, b'\n', out[sign..].first_chunk_mut().unwrap()),
            Self::Fixed(places) => fixed::write(magnitude, places, printer, &mut out[sign..]),
            Self::Shortest => shortest::write(magnitude, &mut out[sign..]),
        }
    }

    pub fn format(self, code: i64, out: &mut Text) -> &[u8] {
        let length = self.write(code, &mut Printer::default(), out);
        &out[..length - 1]
    }
}

/// From 1 to 19 digits.
#[inline(always)]
fn digits(bytes: &[u8], start: usize, end: usize) -> Option<u64> {
    let last = |end: usize, count: usize| {
        sixteen_digits(bytes.get(end.checked_sub(16)?..end)?.first_chunk()?, KEEP[count..].first_chunk()?)
    };
    match end.wrapping_sub(start) {
        count @ 1..=16 => last(end, count),
        count @ 17..=19 => Some(last(end, 16)? + last(end - 16, count - 16)? * POWERS[16]),
        _ => None,
    }
}

/// The numbers before and after the point, unless the first has a needless zero.
#[inline(always)]
fn around_point(bytes: &[u8], start: usize, point: usize, end: usize) -> Option<(u64, u64)> {
    let parts = (digits(bytes, start, point)?, digits(bytes, point + 1, end)?);
    ((bytes[point] == b'.') & ((bytes[start] != b'0') | (point - start == 1))).then_some(parts)
}

/// The 16 bytes from `n` on mask all but the last `n` bytes of a number.
static KEEP: [u8; 32] = {
    let mut mask = [0xff; 32];
    *mask.first_chunk_mut().unwrap() = [0; 16];
    mask
};

static POWERS: [u64; 19] = {
    let (mut powers, mut at) = ([1; 19], 1);
    while at < powers.len() {
        powers[at] = 10 * powers[at - 1];
        at += 1;
    }
    powers
};

#[cfg(test)]
mod tests {
    use super::*;
    use crate::typed::decimal;

    fn key(notation: Notation, code: i64) -> Vec<u8> {
        let mut key = Vec::new();
        decimal::write_key(notation.format(code, &mut [0; _]), &mut key).unwrap();
        key
    }

    #[test]
    fn codes_sort_as_their_numbers_and_both_parsers_give_them_back() {
        let mut random = fastrand::Rng::with_seed(2);
        let mut quick = 0;
        for _ in 0..100_000 {
            let notation = [Notation::INTEGER, Notation::Fixed(random.usize(1..18)), Notation::Shortest]
                [random.usize(..3)];
            let round = POWERS[random.usize(..17)] as i64;
            let code = match notation {
                Notation::Shortest => random.i64(-9 * 10_i64.pow(18)..9 * 10_i64.pow(18)) / round * round,
                _ => random.i64(..) >> random.u32(1..64),
            };
            let text = notation.format(code, &mut [0; _]).to_vec();
            assert_eq!(notation.parse(&text), Some(code));
            assert!(key(notation, code) < key(notation, code + 1));
            if let Notation::Fixed(places) = notation {
                assert_eq!(decimal::integer_of_key(&key(notation, code), places), Some(code));
            }
            let mut padded = [&[b'9'; 32][..], &text].concat();
            if random.bool() {
                padded[32 + random.usize(..text.len())] = b"0019.-+ e"[random.usize(..9)];
            }
            if let Some(code) = notation.quick_parse(&padded, 32, padded.len()) {
                assert_eq!(notation.parse(&padded[32..]), Some(code));
                quick += 1;
            }
        }
        assert!(quick > 40_000);
    }
}
