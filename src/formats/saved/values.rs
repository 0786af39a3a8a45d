//! Checks the values in a column of any kind. Today they are the engine's tokens, which it reads with no checks of
//! its own. If those ever change, this is where a file's values become them.

use std::ops::RangeInclusive;

use crate::typed::time::DAY;
use crate::typed::token::MAX_DEPTH;
use crate::typed::{decimal, varint};

/// The years 1 to 9999.
pub const DAYS: RangeInclusive<i64> = -719_162..=2_932_896;
pub const MICROS: RangeInclusive<i64> = *DAYS.start() * DAY..=(*DAYS.end() + 1) * DAY - 1;
const UNITS: u64 = 7;
/// For a time: 0 if it has no offset, or else one more than its seconds with their sign folded.
const ZONES: u64 = 2 * 86_400;

/// Where each of `count` values starts, and where the last ends.
pub fn edges(bytes: &[u8], count: usize, has_pickles: &mut bool) -> Option<Vec<u32>> {
    let (mut rest, mut edges) = (bytes, Vec::with_capacity(count.min(bytes.len()) + 1));
    edges.push(0);
    for _ in 0..count {
        pass(&mut rest, 0, has_pickles)?;
        edges.push((bytes.len() - rest.len()) as u32);
    }
    rest.is_empty().then_some(edges)
}

#[inline(always)]
fn number(bytes: &mut &[u8]) -> Option<u64> {
    let mut number = 0;
    for shift in (0..64).step_by(7) {
        let byte = *bytes.split_off_first()?;
        number |= u64::from(byte & 0x7f) << shift;
        // A number has one spelling, so that equal values have equal bytes.
        if byte < 0x80 {
            return (shift == 0 || (byte > 0 && (shift < 63 || byte == 1))).then_some(number);
        }
    }
    None
}

#[inline(always)]
fn counted<'a>(bytes: &mut &'a [u8]) -> Option<&'a [u8]> {
    number(bytes).and_then(|length| bytes.split_off(..usize::try_from(length).ok()?))
}

fn fixed(bytes: &mut &[u8]) -> Option<i64> {
    Some(i64::from_le_bytes(*bytes.split_off(..8)?.first_chunk()?))
}

fn pass(bytes: &mut &[u8], depth: usize, has_pickles: &mut bool) -> Option<()> {
    let is_sound = match *bytes.split_off_first()? {
        0..=2 => true,
        3 | 18 => number(bytes).is_some(),
        4 => fixed(bytes).is_some(),
        5 => counted(bytes).is_some_and(|text| text.is_ascii() || str::from_utf8(text).is_ok()),
        6 => counted(bytes).is_some(),
        // A job's own pair, row or list adds a few levels to those of its values.
        tag @ (7..=9 | 19 | 20) if depth < MAX_DEPTH + 8 => {
            let items = number(bytes)?.checked_mul(1 + u64::from(tag == 9))?;
            (0..items).all(|_| pass(bytes, depth + 1, has_pickles).is_some())
        }
        10 => decimal::plain_integer(counted(bytes)?).is_some(),
        11 => number(bytes)? < UNITS && fixed(bytes).is_some(),
        12 => {
            *has_pickles = true;
            counted(bytes).is_some()
        }
        13 => varint::unfold(number(bytes)?).unsigned_abs() <= 1000 && number(bytes).is_some(),
        14 => is_decimal(counted(bytes)?),
        15 => DAYS.contains(&varint::unfold(number(bytes)?)),
        16 => number(bytes)? < ZONES && (0..DAY).contains(&fixed(bytes)?),
        17 => number(bytes)? < ZONES && MICROS.contains(&fixed(bytes)?),
        22 => has_only_surrogates_amiss(counted(bytes)?),
        23 => match counted(bytes)?.split_first_chunk::<10>()? {
            ([4, 0, ..], uuid) => uuid.len() == 16,
            (&[..=3, unit, ..], zone) => u64::from(unit) < UNITS && str::from_utf8(zone).is_ok(),
            _ => false,
        },
        _ => false,
    };
    is_sound.then_some(())
}

fn is_decimal(text: &[u8]) -> bool {
    let mut halves = decimal::split_sign(text).1.splitn(2, |byte| matches!(byte, b'e' | b'E'));
    let are_digits = |digits: &[u8]| !digits.is_empty() && digits.iter().all(u8::is_ascii_digit);
    let digits: Vec<_> =
        halves.next().unwrap_or_default().splitn(2, |&byte| byte == b'.').flatten().copied().collect();
    are_digits(&digits)
        && halves.next().is_none_or(|power| power.len() < 20 && are_digits(decimal::split_sign(power).1))
}

fn has_only_surrogates_amiss(mut text: &[u8]) -> bool {
    while let Err(error) = str::from_utf8(text) {
        let [0xed, 0xa0..=0xbf, 0x80..=0xbf, rest @ ..] = &text[error.valid_up_to()..] else { return false };
        text = rest;
    }
    true
}
