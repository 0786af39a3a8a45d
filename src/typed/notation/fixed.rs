//! Decimals with a fixed number of places, whose code is their digits without the point.

use super::{POWERS, Printer, around_point};

/// This many digits always fit in a code.
const MOST_DIGITS: usize = 18;

/// How many places the text has, if a code can have so many.
pub fn places(text: &[u8]) -> usize {
    text.iter().rev().take(MOST_DIGITS).position(|&byte| byte == b'.').unwrap_or(0)
}

#[inline(always)]
pub fn quick_parse(bytes: &[u8], start: usize, end: usize, places: usize) -> Option<u64> {
    let (whole, fraction) = around_point(bytes, start, end.checked_sub(places + 1)?, end)?;
    (end - start <= MOST_DIGITS + 1).then(|| whole * POWERS[places] + fraction)
}

#[inline(always)]
pub fn write(code: u64, places: usize, [wholes, fractions]: &mut Printer, out: &mut [u8]) -> usize {
    let unit = POWERS[places];
    let point = wholes.write(code / unit, 0, out.first_chunk_mut().unwrap()) - 1;
    // A leading 1 keeps the fraction's zeros, and its place is the point's.
    let length = fractions.write(unit + code % unit, b'\n', out[point..].first_chunk_mut().unwrap());
    out[point] = b'.';
    point + length
}
