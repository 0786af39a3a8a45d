//! Decimals as Python prints floats: up to 17 digits, no needless zero, and an exponent only for the very large
//! and the very small. A code counts all such numbers from zero upwards.

use std::io::Write;
use std::ops::RangeInclusive;

use super::{POWERS, around_point};
use crate::runtime::platform::{marks, places_of};
use crate::typed::digits::sixteen;

const DIGITS: usize = 17;
/// The least number of that many digits.
const LEAST: u64 = 10_u64.pow(DIGITS as u32 - 1);
/// Where the point may be, counted from just before the first digit: as many places as 63 bits have room for.
const POINTS: RangeInclusive<i64> = -50..=51;
const WITHOUT_EXPONENT: RangeInclusive<i64> = -3..=16;

/// `digits` are `count` in number, and the first is not zero.
#[inline(always)]
fn code(digits: u64, count: usize, point: i64) -> Option<u64> {
    let padded = digits * POWERS[DIGITS.checked_sub(count)?];
    POINTS.contains(&point).then(|| (point - POINTS.start()) as u64 * (9 * LEAST) + (padded - LEAST) + 1)
}

/// The text's code, if it proves to be spelled as `write` spells that.
pub fn nearest_code(text: &str) -> Option<i64> {
    let (mantissa, exponent) = text.split_once('e').unwrap_or((text, "0"));
    let places = mantissa.split_once('.').map_or(0, |(_, fraction)| fraction.len());
    let digits: i64 = mantissa.replacen('.', "", 1).parse().ok()?;
    let Some(count) = digits.unsigned_abs().checked_ilog10().map(|log| log as usize + 1) else {
        return Some(0);
    };
    let point = count as i64 - places as i64 + i64::from(exponent.parse::<i32>().ok()?);
    Some(code(digits.unsigned_abs(), count, point)? as i64 * digits.signum())
}

#[inline(always)]
pub fn quick_parse(bytes: &[u8], start: usize, end: usize) -> Option<u64> {
    let point = start + marks(bytes.get(start..)?, 1, |block| places_of(b'.', block)).next()?;
    let (whole, fraction) = around_point(bytes, start, point, end)?;
    let places = end - point - 1;
    let count = if whole == 0 { fraction.checked_ilog10()? as usize + 1 } else { end - start - 1 };
    let point = count as i64 - places as i64;
    let is_plain =
        (count <= DIGITS) & ((bytes[end - 1] != b'0') | (places == 1)) & WITHOUT_EXPONENT.contains(&point);
    is_plain.then(|| code(whole * POWERS[places.min(DIGITS)] + fraction, count, point))?
}

#[inline(always)]
pub fn write(code: u64, out: &mut [u8]) -> usize {
    let (point, padded) = match code.checked_sub(1) {
        Some(code) => ((code / (9 * LEAST)) as i64 + POINTS.start(), code % (9 * LEAST) + LEAST),
        None => (1, 0),
    };
    let (first, rest) = (b'0' + (padded / LEAST) as u8, sixteen(padded % LEAST));
    let count = DIGITS - (rest ^ u128::from_le_bytes([b'0'; 16])).leading_zeros() as usize / 8;
    let mut put = |at: usize, bytes: u128| out[at..at + 16].copy_from_slice(&bytes.to_le_bytes());
    let length = match point {
        1.. if WITHOUT_EXPONENT.contains(&point) => {
            let point = point as usize;
            put(1, rest);
            put(point + 1, rest >> (8 * (point - 1)));
            (out[0], out[point]) = (first, b'.');
            count.max(point + 1) + 1
        }
        _ if WITHOUT_EXPONENT.contains(&point) => {
            let start = 2 + point.unsigned_abs() as usize;
            put(0, u128::from_le_bytes(*b"0.00000000000000"));
            put(start + 1, rest);
            out[start] = first;
            start + count
        }
        _ => {
            put(2, rest);
            (out[0], out[1]) = (first, b'.');
            let (whole, mut room) = (out.len(), &mut out[count + usize::from(count > 1)..]);
            write!(room, "e{:+03}", point - 1).unwrap();
            whole - room.len()
        }
    };
    out[length] = b'\n';
    length + 1
}
