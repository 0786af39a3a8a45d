//! Numbers as 64-bit integers, less their decimal point: `-12.50` is -1250 with two places.
//!
//! A decimal must print as it was typed, so it has this form only if it is spelled as `format` spells it.

use crate::runtime::platform::sixteen_digits;

/// This many digits always fit in 64 bits.
const MOST_DIGITS: usize = 18;

/// The integer and its places, if the text has this form.
pub fn parse(text: &[u8]) -> Option<(i64, usize)> {
    let text = str::from_utf8(text).ok()?;
    let Some((whole, fraction)) = text.split_once('.') else { return Some((text.parse().ok()?, 0)) };
    let places = Some(fraction.len()).filter(|places| *places < MOST_DIGITS)?;
    let number = whole.parse::<i64>().ok()?.checked_abs()?.checked_mul(10_i64.pow(places as u32))?;
    let number = number.checked_add(fraction.parse().ok()?)?.checked_mul(if text.starts_with('-') {
        -1
    } else {
        1
    })?;
    (FixedPoint::new(places).format(number) == text.as_bytes()).then_some((number, places))
}

/// Reads `bytes[start..end]` as `parse` does if it has so many places. It gives up on rare spellings, and
/// near the front of `bytes`.
#[inline(always)]
pub fn quick_parse(bytes: &[u8], start: usize, end: usize, places: usize) -> Option<i64> {
    let negative = *bytes.get(start)? == b'-';
    let start = start + usize::from(negative);
    let magnitude = if places == 0 {
        digits(bytes, start, end)?
    } else {
        let point = end.checked_sub(places + 1)?;
        let (whole, fraction) = (digits(bytes, start, point)?, digits(bytes, point + 1, end)?);
        let is_plain = (bytes[point] == b'.')
            & (end - start <= MOST_DIGITS + 1)
            & ((bytes[start] != b'0') | (point - start == 1))
            & (!negative | (whole | fraction != 0));
        is_plain.then(|| whole * POWERS[places] + fraction)?
    };
    let number = i64::try_from(magnitude).ok()?;
    Some(std::hint::select_unpredictable(negative, -number, number))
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

/// The 16 bytes from `n` on mask all but the last `n` bytes of a number.
static KEEP: [u8; 32] = {
    let mut mask = [0xff; 32];
    *mask.first_chunk_mut().unwrap() = [0; 16];
    mask
};

static POWERS: [u64; MOST_DIGITS] = {
    let (mut powers, mut at) = ([1; MOST_DIGITS], 1);
    while at < MOST_DIGITS {
        powers[at] = 10 * powers[at - 1];
        at += 1;
    }
    powers
};

/// Room for the text of one number.
pub struct FixedPoint {
    places: usize,
    text: [u8; 22],
}

impl FixedPoint {
    pub fn new(places: usize) -> Self {
        Self { places, text: [b'0'; 22] }
    }

    pub fn format(&mut self, number: i64) -> &[u8] {
        let mut buffer = itoa::Buffer::new();
        let (digits, end) = (buffer.format(number.unsigned_abs()).as_bytes(), self.text.len());
        self.text.fill(b'0');
        self.text[end - digits.len()..].copy_from_slice(digits);
        let mut start = end - digits.len().max(self.places + 1);
        if self.places > 0 {
            self.text.copy_within(start..end - self.places, start - 1);
            self.text[end - self.places - 1] = b'.';
            start -= 1;
        }
        self.text[start - 1] = b'-';
        &self.text[start - usize::from(number < 0)..]
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::typed::decimal;

    #[test]
    fn text_and_keys_give_the_number_back() {
        let mut random = fastrand::Rng::with_seed(2);
        for _ in 0..100_000 {
            let (number, places) = (random.i64(..) >> random.u32(..64), random.usize(..2 * MOST_DIGITS) / 2);
            let (text, mut key) = (FixedPoint::new(places).format(number).to_vec(), Vec::new());
            assert_eq!(parse(&text), Some((number, places)));
            decimal::write_key(&text, &mut key);
            assert_eq!(decimal::integer_of_key(&key, places), Some(number));

            let mut padded = [&[b'9'; 32][..], &text].concat();
            if random.bool() {
                padded[32 + random.usize(..text.len())] = b"0019.-+ x"[random.usize(..9)];
            } else if text.len() <= MOST_DIGITS {
                assert_eq!(quick_parse(&padded, 32, padded.len(), places), Some(number));
            }
            if let Some(quick) = quick_parse(&padded, 32, padded.len(), places) {
                assert_eq!(parse(&padded[32..]), Some((quick, places)));
            }
        }
    }
}
