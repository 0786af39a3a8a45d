//! Values as bytes. A token is a tag byte and its content, and a container's token is followed by its items.

use std::cmp::Ordering;

use super::fixed::Decimal;
use super::short;
use super::time::Clock;
use super::varint::{self, take_array};

/// Containers nest this deep at most, which bounds every recursion over a value.
pub const MAX_DEPTH: usize = 200;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Token<'a> {
    None,
    Bool(bool),
    Int(i64),
    Float(f64),
    /// Valid UTF-8.
    Str(&'a [u8]),
    Bytes(&'a [u8]),
    Tuple(usize),
    List(usize),
    /// Followed by this many keys, each with its value.
    Dict(usize),
    Set(usize),
    FrozenSet(usize),
    /// As a `Dict`, for the fields of a named tuple or a dataclass. Only `Host::plain` gives these.
    Fields(usize),
    /// The digits of an integer that 64 bits do not hold.
    BigInt(&'a [u8]),
    Decimal(Decimal),
    /// Any other finite decimal, or one that must print as it was typed.
    DecimalText(&'a [u8]),
    /// Days since 1970.
    Date(i32),
    /// Since midnight.
    Time(Clock),
    /// Since 1970.
    DateTime(Clock),
    /// In microseconds.
    Duration(i64),
    /// A string with half a surrogate pair, which is encoded as if it were a character.
    Surrogates(&'a [u8]),
    /// NumPy's `datetime64`, in one of `UNITS`.
    Instant {
        unit: u8,
        ticks: i64,
    },
    /// See `special`.
    Special(&'a [u8]),
    /// Bytes that only the host can read.
    Opaque(&'a [u8]),
}

/// NumPy's name for each unit of an `Instant`, and its length in nanoseconds.
pub const UNITS: [(&str, i64); 7] = [
    ("D", 86_400_000_000_000),
    ("h", 3_600_000_000_000),
    ("m", 60_000_000_000),
    ("s", 1_000_000_000),
    ("ms", 1_000_000),
    ("us", 1_000),
    ("ns", 1),
];

impl<'a> Token<'a> {
    #[inline(always)]
    pub fn write(self, out: &mut Vec<u8>) {
        #[inline(always)]
        fn counted(out: &mut Vec<u8>, tag: u8, count: u64, content: &[u8]) {
            if count < 0x80 {
                short::put_all(out, [tag, count as u8]);
            } else {
                out.push(tag);
                varint::write(out, count);
            }
            if !content.is_empty() {
                short::extend(out, content);
            }
        }
        match self {
            Self::None => out.push(0),
            Self::Bool(flag) => out.push(1 + u8::from(flag)),
            Self::Int(number) => counted(out, 3, varint::fold(number), &[]),
            Self::Float(number) => {
                out.push(4);
                short::put_all(out, number.to_le_bytes());
            }
            Self::Str(bytes) => counted(out, 5, bytes.len() as u64, bytes),
            Self::Bytes(bytes) => counted(out, 6, bytes.len() as u64, bytes),
            Self::Tuple(items) => counted(out, 7, items as u64, &[]),
            Self::List(items) => counted(out, 8, items as u64, &[]),
            Self::Dict(items) => counted(out, 9, items as u64, &[]),
            Self::BigInt(text) => counted(out, 10, text.len() as u64, text),
            Self::Decimal(Decimal { units, exponent }) => {
                counted(out, 13, varint::fold(exponent.into()), &[]);
                varint::write(out, varint::fold(units));
            }
            Self::DecimalText(text) => counted(out, 14, text.len() as u64, text),
            Self::Date(days) => counted(out, 15, varint::fold(days.into()), &[]),
            Self::Time(clock) => counted(out, 16, clock.zone_code(), &clock.micros.to_le_bytes()),
            Self::DateTime(clock) => counted(out, 17, clock.zone_code(), &clock.micros.to_le_bytes()),
            Self::Duration(micros) => counted(out, 18, varint::fold(micros), &[]),
            Self::Set(items) => counted(out, 19, items as u64, &[]),
            Self::FrozenSet(items) => counted(out, 20, items as u64, &[]),
            Self::Fields(items) => counted(out, 21, items as u64, &[]),
            Self::Surrogates(text) => counted(out, 22, text.len() as u64, text),
            Self::Special(content) => counted(out, 23, content.len() as u64, content),
            Self::Instant { unit, ticks } => counted(out, 11, unit.into(), &ticks.to_le_bytes()),
            Self::Opaque(bytes) => counted(out, 12, bytes.len() as u64, bytes),
        }
    }

    #[inline(always)]
    pub fn read(bytes: &mut &'a [u8]) -> Self {
        match take_array(bytes) {
            [0] => Self::None,
            [tag @ (1 | 2)] => Self::Bool(tag == 2),
            [3] => Self::Int(varint::read_signed(bytes)),
            [4] => Self::Float(f64::from_le_bytes(take_array(bytes))),
            [5] => Self::Str(varint::read_bytes(bytes)),
            [6] => Self::Bytes(varint::read_bytes(bytes)),
            [7] => Self::Tuple(varint::read(bytes) as usize),
            [8] => Self::List(varint::read(bytes) as usize),
            [9] => Self::Dict(varint::read(bytes) as usize),
            [10] => Self::BigInt(varint::read_bytes(bytes)),
            [11] => Self::Instant {
                unit: varint::read(bytes) as u8,
                ticks: i64::from_le_bytes(take_array(bytes)),
            },
            [12] => Self::Opaque(varint::read_bytes(bytes)),
            [13] => Self::Decimal(Decimal {
                exponent: varint::read_signed(bytes) as i32,
                units: varint::read_signed(bytes),
            }),
            [14] => Self::DecimalText(varint::read_bytes(bytes)),
            [15] => Self::Date(varint::read_signed(bytes) as i32),
            [16] => Self::Time(Clock::coded(varint::read(bytes), i64::from_le_bytes(take_array(bytes)))),
            [17] => Self::DateTime(Clock::coded(varint::read(bytes), i64::from_le_bytes(take_array(bytes)))),
            [18] => Self::Duration(varint::read_signed(bytes)),
            [19] => Self::Set(varint::read(bytes) as usize),
            [20] => Self::FrozenSet(varint::read(bytes) as usize),
            [21] => Self::Fields(varint::read(bytes) as usize),
            [22] => Self::Surrogates(varint::read_bytes(bytes)),
            [23] => Self::Special(varint::read_bytes(bytes)),
            [tag] => unreachable!("no value has tag {tag}"),
        }
    }

    /// The first value in `bytes`, without its items.
    #[inline(always)]
    pub fn peek(mut bytes: &'a [u8]) -> Self {
        Self::read(&mut bytes)
    }

    /// How many values follow, if this is a container.
    #[inline(always)]
    pub fn items(self) -> Option<usize> {
        match self {
            Self::Tuple(items) | Self::List(items) | Self::Set(items) | Self::FrozenSet(items) => Some(items),
            Self::Dict(items) | Self::Fields(items) => Some(2 * items),
            _ => None,
        }
    }

    /// How Python compares two values, where they are of one plain type. NaN is neither less nor greater.
    #[inline(always)]
    pub fn compare(self, other: Self) -> Option<Ordering> {
        match (self, other) {
            (Self::Int(one), Self::Int(other)) | (Self::Duration(one), Self::Duration(other)) => {
                Some(one.cmp(&other))
            }
            (Self::Float(one), Self::Float(other)) => {
                Some(one.partial_cmp(&other).unwrap_or(Ordering::Equal))
            }
            (Self::Str(one), Self::Str(other)) | (Self::Bytes(one), Self::Bytes(other)) => {
                Some(one.cmp(other))
            }
            (Self::Decimal(one), Self::Decimal(other)) => one.compare(other),
            (Self::Date(one), Self::Date(other)) => Some(one.cmp(&other)),
            (Self::Time(one), Self::Time(other)) | (Self::DateTime(one), Self::DateTime(other)) => {
                (one.offset.is_some() == other.offset.is_some()).then(|| one.utc().cmp(&other.utc()))
            }
            _ => None,
        }
    }
}

/// Writes the first `length` of these bytes as a string. Bytes after them make it quicker.
#[inline(always)]
pub fn write_text(out: &mut Vec<u8>, bytes: &[u8], length: usize) {
    if length > short::SPARE {
        return Token::Str(&bytes[..length]).write(out);
    }
    short::put_all(out, [5, length as u8]);
    short::append(out, bytes, length);
}

/// If the next token is a string, takes what comes before its text, and returns the text's length.
#[inline(always)]
pub fn read_text_length(bytes: &mut &[u8]) -> Option<usize> {
    *bytes = bytes.strip_prefix(&[5])?;
    Some(varint::read(bytes) as usize)
}

/// Takes one whole value, items included, from the front of `bytes`.
#[inline(always)]
pub fn take<'a>(bytes: &mut &'a [u8]) -> &'a [u8] {
    let (whole, mut rest, mut left) = (*bytes, *bytes, 1);
    while left > 0 {
        left = left + Token::read(&mut rest).items().unwrap_or(0) - 1;
    }
    *bytes = rest;
    &whole[..whole.len() - rest.len()]
}

/// Corrects the count of the container at `start`, whose token was written with a count of zero.
#[inline(always)]
pub fn set_count(out: &mut Vec<u8>, start: usize, count: usize) {
    if count < 0x80 {
        return out[start + 1] = count as u8;
    }
    let mut digits = Vec::new();
    varint::write(&mut digits, count as u64);
    out.splice(start + 1..start + 2, digits);
}

/// The key and value of a record that is a tuple of two.
#[inline(always)]
pub fn as_pair(mut record: &[u8]) -> Option<(&[u8], &[u8])> {
    matches!(Token::read(&mut record), Token::Tuple(2)).then(|| (take(&mut record), record))
}
