//! Keys: bytes that are equal when the keys are equal, and sort as they do.
//!
//! A number is the largest float not above it, then whatever is needed to tell it from that float, so `1`,
//! `1.0` and `Decimal(1)` are the same bytes. `to_value` gives a key its usual spelling; the few keys that
//! are spelled otherwise carry their first spelling beside them.

use super::short;
use super::special::{Meaning, Special};
use super::time::{Clock, DAY};
use super::token::{Token, UNITS};
use super::varint::{take, take_array};
use crate::runtime::platform::{Lanes, Span, for_each_mask};

pub const MAX_DEPTH: usize = 100;

/// The first byte of a key, which orders the kinds.
#[derive(Clone, Copy, PartialEq)]
#[repr(u8)]
pub enum Kind {
    None = 1,
    Number,
    NaN,
    Str,
    Bytes,
    Date,
    DateTime,
    ZonedDateTime,
    Time,
    ZonedTime,
    Duration,
    NotATime,
    // The kinds from here on hold other keys, and then `END`.
    Tuple,
    /// Its members in key order.
    Set,
    /// The name of a class, and what its instances are compared by.
    Object,
    /// Its keys in key order, each with its value.
    Dict,
}

/// What a key is for. Keys that only order records may hold mutable containers, and none is a prefix of another.
#[derive(Clone, Copy, PartialEq)]
pub enum Purpose {
    Group,
    /// A list is the same as a tuple.
    Sort,
    /// A list sorts right after the tuple of its items, and dicts and sets are allowed.
    Distinct,
}

impl Purpose {
    /// Ends a tuple or a list.
    pub fn end_sequence(self, is_list: bool, out: &mut Vec<u8>) {
        out.push(END);
        out.extend((self == Self::Distinct).then_some(u8::from(is_list)));
    }
}

/// Ends a tuple, a string inside one, and a number that needs no digits.
pub const END: u8 = 0;
/// From here up to `WIDE_END`, floats skip integers, so a number also holds its distance from the float.
const WIDE_START: f64 = (1_u64 << 53) as f64;
const WIDE_END: f64 = u64::MAX as f64;
/// The bytes that a nested string escapes.
const BELOW_TWO: [Span; 1] = [Span::new(0, 1)];
/// Enough for 2^63 days in nanoseconds.
const TIME_BYTES: usize = 14;

#[inline(always)]
pub fn write_int(out: &mut Vec<u8>, number: i64) {
    let (words, length) = int_words(number);
    short::put(out, words.to_le_bytes(), length);
}

/// The key of an integer as little-endian words and a length, made without touching memory.
#[inline(always)]
pub fn int_words(number: i64) -> (u128, usize) {
    let (below, distance) =
        if number.unsigned_abs() < 1 << 53 { (number as f64, 0) } else { below_and_distance(number.into()) };
    let words = Kind::Number as u128
        | u128::from(ordered_bits(below).swap_bytes()) << 8
        | u128::from(distance.swap_bytes()) << 72;
    (words, if number.unsigned_abs() < 1 << 53 { 10 } else { 12 })
}

#[inline(always)]
fn ordered_bits(number: f64) -> u64 {
    number.to_bits() ^ ((number.to_bits() as i64 >> 63) as u64 | 1 << 63)
}

#[inline(always)]
fn below_and_distance(number: i128) -> (f64, u16) {
    // A float keeps 53 bits, and clearing the rest rounds down.
    let spare_bits = (128 - number.unsigned_abs().leading_zeros()).saturating_sub(53);
    let kept = number >> spare_bits;
    (kept as i64 as f64 * f64::from(1 << spare_bits), (number - (kept << spare_bits)) as u16)
}

/// Any signed or unsigned 64-bit integer.
pub fn write_wide(out: &mut Vec<u8>, number: i128) {
    let (below, distance) = below_and_distance(number);
    write_number(out, below, distance, None);
}

#[inline(always)]
pub fn write_float(out: &mut Vec<u8>, number: f64) {
    // Adding zero turns -0.0 into 0.0.
    if number.is_nan() { out.push(Kind::NaN as u8) } else { write_number(out, number + 0.0, 0, None) }
}

/// `distance` is the whole part of the number minus `below`; `digits`, its decimal text if that leaves a rest.
#[inline(always)]
pub fn write_number(out: &mut Vec<u8>, below: f64, distance: u16, digits: Option<&[u8]>) {
    let mut head = [Kind::Number as u8; 9];
    head[1..].copy_from_slice(&ordered_bits(below).to_be_bytes());
    short::put_all(out, head);
    if is_wide(below) {
        out.extend_from_slice(&distance.to_be_bytes());
    }
    out.push(u8::from(digits.is_some()));
    if let Some(digits) = digits {
        super::decimal::write_key(digits, out);
    }
}

#[inline(always)]
fn is_wide(below: f64) -> bool {
    (WIDE_START..=WIDE_END).contains(&below.abs())
}

/// A string that is the whole key needs no end mark, and so no escapes.
#[inline(always)]
pub fn write_string(out: &mut Vec<u8>, kind: Kind, bytes: &[u8], nested: bool) {
    // With its kind and its end, such a string is one move.
    if nested && bytes.len() <= 14 {
        let words = short::words(bytes);
        // The zeros after the string are below two, so the first such byte shows whether it has any itself.
        if Lanes::new(&words.to_le_bytes()).within_any(&BELOW_TWO).trailing_zeros() as usize == bytes.len() {
            return short::put(out, (words << 8 | kind as u128).to_le_bytes(), bytes.len() + 2);
        }
    }
    out.push(kind as u8);
    if !nested {
        return short::extend(out, bytes);
    }
    if is_above_one(bytes) {
        short::extend(out, bytes);
    } else {
        bytes.iter().for_each(|&byte| if byte > 1 { out.push(byte) } else { out.extend([1, byte + 1]) });
    }
    out.push(END);
}

#[inline(always)]
fn is_above_one(bytes: &[u8]) -> bool {
    for_each_mask(bytes, |lanes| lanes.within_any(&BELOW_TWO), |_, bits| (bits == 0).then_some(())).is_some()
}

/// Dates, times and durations.
pub fn write_time(out: &mut Vec<u8>, kind: Kind, nanoseconds: i128) {
    out.push(kind as u8);
    out.extend_from_slice(&(nanoseconds + (1 << (8 * TIME_BYTES - 1))).to_be_bytes()[16 - TIME_BYTES..]);
}

/// Writes the key of a value that has no items. Returns whether `to_value` would spell it the same, or `None`
/// if only the host can make a key of it.
#[inline(always)]
pub fn write_scalar(out: &mut Vec<u8>, value: Token, nested: bool) -> Option<bool> {
    match value {
        Token::None => out.push(Kind::None as u8),
        Token::Int(number) => write_int(out, number),
        Token::Str(bytes) => write_string(out, Kind::Str, bytes, nested),
        Token::Float(number) => {
            write_float(out, number);
            return Some(as_integer(number, 0).is_none());
        }
        _ => return write_rarer(out, value, nested),
    }
    Some(true)
}

fn write_rarer(out: &mut Vec<u8>, value: Token, nested: bool) -> Option<bool> {
    let mut time = |kind, micros: i64| write_time(out, kind, i128::from(micros) * 1000);
    match value {
        Token::Date(days) => time(Kind::Date, i64::from(days) * DAY),
        Token::DateTime(clock) => {
            time(if clock.offset.is_some() { Kind::ZonedDateTime } else { Kind::DateTime }, clock.utc())
        }
        Token::Time(clock) => {
            time(if clock.offset.is_some() { Kind::ZonedTime } else { Kind::Time }, clock.utc())
        }
        Token::Duration(micros) => time(Kind::Duration, micros),
        Token::Bool(flag) => write_int(out, flag.into()),
        Token::BigInt(digits)
            if let Some(number) = str::from_utf8(digits).ok().and_then(|text| text.parse::<u64>().ok()) =>
        {
            write_wide(out, number.into())
        }
        Token::BigInt(text) | Token::DecimalText(text) => write_long(out, text)?,
        Token::Decimal(number) => match number.float_below() {
            Some((below, true)) => write_number(out, below + 0.0, 0, None),
            Some((below, false)) => {
                write_number(out, below, 0, None);
                *out.last_mut()? = 1;
                super::decimal::write_units_key(number.units, number.exponent, out)?;
            }
            None => write_long(out, format!("{}e{}", number.units, number.exponent).as_bytes())?,
        },
        Token::Bytes(bytes) => write_string(out, Kind::Bytes, bytes, nested),
        Token::Surrogates(bytes) => write_string(out, Kind::Str, bytes, nested),
        Token::Special(bytes) => write_special(out, Special::read(bytes)),
        Token::Instant { ticks: i64::MIN, .. } => out.push(Kind::NotATime as u8),
        Token::Instant { unit, ticks } => {
            let kind = if unit == 0 { Kind::Date } else { Kind::DateTime };
            write_time(out, kind, i128::from(ticks) * i128::from(UNITS[usize::from(unit)].1));
        }
        _ => return None,
    }
    Some(match value {
        Token::DateTime(clock) => matches!(clock.offset, None | Some(0)),
        Token::Time(clock) => clock.offset.is_none(),
        _ => matches!(value, Token::Bytes(_) | Token::Date(_) | Token::Duration(_)),
    })
}

#[cold]
fn write_long(out: &mut Vec<u8>, text: &[u8]) -> Option<()> {
    let (below, whole, has_rest) = super::decimal::float_below(text)?;
    let distance = if is_wide(below) { u16::try_from(&whole).ok()? } else { 0 };
    write_number(out, below, distance, (has_rest || whole != distance.into()).then_some(text));
    Some(())
}

/// The key of the object that the host would make of it.
fn write_special(out: &mut Vec<u8>, special: Special) {
    let kind = match special.meaning {
        Meaning::Timestamp if special.rest.is_empty() => Kind::DateTime,
        Meaning::Timestamp => Kind::ZonedDateTime,
        Meaning::Duration => Kind::Duration,
        Meaning::Date => Kind::Date,
        // Python's times of day end at microseconds.
        Meaning::Time => return write_time(out, Kind::Time, special.nanoseconds() / 1000 * 1000),
        Meaning::Uuid => {
            out.push(Kind::Object as u8);
            write_string(out, Kind::Str, b"uuid.UUID", true);
            write_string(out, Kind::Bytes, special.rest, true);
            return out.push(END);
        }
    };
    write_time(out, kind, special.nanoseconds());
}

/// As `write_scalar`, for the next value of these tokens, which lies in `depth` containers.
#[inline(always)]
pub fn write_tokens(out: &mut Vec<u8>, tokens: &mut &[u8], depth: usize, purpose: Purpose) -> Option<bool> {
    let token = Token::read(tokens);
    match token.items() {
        Some(_) => write_container(out, token, tokens, depth, purpose),
        None => write_scalar(out, token, depth > 0 || purpose != Purpose::Group),
    }
}

fn write_container(
    out: &mut Vec<u8>,
    container: Token,
    tokens: &mut &[u8],
    depth: usize,
    purpose: Purpose,
) -> Option<bool> {
    let is_hashable = matches!(container, Token::Tuple(_) | Token::FrozenSet(_));
    let is_allowed = is_hashable
        || purpose == Purpose::Distinct
        || (purpose, container) == (Purpose::Sort, Token::List(container.items()?));
    (depth < MAX_DEPTH && is_allowed).then_some(())?;
    let mut write = |out: &mut Vec<u8>, count| {
        (0..count).try_fold(true, |all, _| Some(all & write_tokens(out, tokens, depth + 1, purpose)?))
    };
    let (kind, members, each) = match container {
        Token::Tuple(items) | Token::List(items) => {
            out.push(Kind::Tuple as u8);
            return write(out, items).inspect(|_| purpose.end_sequence(!is_hashable, out));
        }
        Token::Set(members) | Token::FrozenSet(members) => (Kind::Set, members, 1),
        Token::Dict(members) => (Kind::Dict, members, 2),
        _ => return None,
    };
    let mut keys = vec![Vec::new(); members];
    keys.iter_mut().try_for_each(|key| write(key, each).map(drop))?;
    write_unordered(out, kind, keys);
    Some(false)
}

/// Takes the members of a set, and gives them in key order: a set's own order changes with the hash seed.
pub fn sorted_members<'a>(tokens: &mut &'a [u8], count: usize) -> Vec<&'a [u8]> {
    let mut members: Vec<_> = (0..count).map(|_| super::token::take(tokens)).collect();
    members.sort_by_cached_key(|member| {
        let mut key = Vec::new();
        write_tokens(&mut key, &mut { member }, 0, Purpose::Sort);
        key
    });
    members
}

/// A set or a dict, from the keys of its members.
pub fn write_unordered(out: &mut Vec<u8>, kind: Kind, mut members: Vec<Vec<u8>>) {
    members.sort_unstable();
    out.push(kind as u8);
    out.extend(members.into_iter().flatten());
    out.push(END);
}

#[inline(always)]
fn as_integer(below: f64, distance: u16) -> Option<i64> {
    let whole = below as i64;
    (whole as f64 == below && below < i64::MAX as f64).then(|| whole + i64::from(distance))
}

/// Reads a number's float and distance, and passes over its digits.
#[inline(always)]
fn read_number(key: &mut &[u8]) -> (f64, u16) {
    let ordered = u64::from_be_bytes(take_array(key));
    let below = f64::from_bits(ordered ^ ((!ordered as i64 >> 63) as u64 | 1 << 63));
    let distance = if is_wide(below) { u16::from_be_bytes(take_array(key)) } else { 0 };
    if take_array(key) != [END] {
        take(key, super::decimal::key_length(key));
    }
    (below, distance)
}

/// Appends the usual spelling of a key that has one.
#[inline]
pub fn to_value(mut key: &[u8], out: &mut Vec<u8>) {
    match key[0] {
        kind if kind == Kind::Str as u8 => Token::Str(&key[1..]).write(out),
        kind if kind == Kind::Bytes as u8 => Token::Bytes(&key[1..]).write(out),
        _ => nested_to_value(&mut key, out),
    }
}

fn nested_to_value(key: &mut &[u8], out: &mut Vec<u8>) {
    let [kind] = take_array(key);
    if kind == Kind::Number as u8 {
        let (below, distance) = read_number(key);
        as_integer(below, distance).map_or(Token::Float(below), Token::Int).write(out);
    } else if kind == Kind::Tuple as u8 {
        let mut rest = *key;
        let items = std::iter::from_fn(|| (rest[0] != END).then(|| visit(&mut rest, &mut |_| {}))).count();
        Token::Tuple(items).write(out);
        (0..items).for_each(|_| nested_to_value(key, out));
        take(key, 1);
    } else if kind == Kind::Str as u8 || kind == Kind::Bytes as u8 {
        let escaped = take_string(key);
        let mut plain = Vec::new();
        if escaped.contains(&1) {
            let mut bytes = escaped.iter();
            while let Some(&byte) = bytes.next() {
                plain.push(if byte == 1 { bytes.next().unwrap() - 1 } else { byte });
            }
        }
        let bytes = if plain.is_empty() { escaped } else { &plain };
        if kind == Kind::Str as u8 { Token::Str(bytes) } else { Token::Bytes(bytes) }.write(out);
    } else if (Kind::Date as u8..=Kind::Duration as u8).contains(&kind) {
        let biased = take(key, TIME_BYTES).iter().fold(0, |all, &byte| all << 8 | i128::from(byte));
        let micros = ((biased - (1 << (8 * TIME_BYTES - 1))) / 1000) as i64;
        match kind {
            _ if kind == Kind::Date as u8 => Token::Date((micros / DAY) as i32),
            _ if kind == Kind::Duration as u8 => Token::Duration(micros),
            _ if kind == Kind::Time as u8 => Token::Time(Clock { micros, offset: None }),
            _ => Token::DateTime(Clock { micros, offset: (kind == Kind::ZonedDateTime as u8).then_some(0) }),
        }
        .write(out);
    } else {
        if kind == Kind::NaN as u8 { Token::Float(f64::NAN) } else { Token::None }.write(out);
    }
}

fn take_string<'a>(key: &mut &'a [u8]) -> &'a [u8] {
    let length = key.iter().position(|&byte| byte == END).unwrap();
    &take(key, length + 1)[..length]
}

/// Reports the kind of a key and of each of its parts, with `END` after a tuple's last.
pub fn kinds(mut key: &[u8], report: &mut impl FnMut(u8)) {
    if key[0] == Kind::Tuple as u8 { visit(&mut key, report) } else { report(key[0]) }
}

/// What `kinds` reported, in words, as in `(number, str)`.
pub fn name_kinds(kinds: &[u8]) -> String {
    const NAMES: [&str; Kind::Dict as usize + 1] = [
        ")",
        "None",
        "number",
        "NaN",
        "str",
        "bytes",
        "date",
        "datetime",
        "aware datetime",
        "time",
        "aware time",
        "timedelta",
        "NaT",
        "(",
        "frozenset",
        "object",
        "dict",
    ];
    let names: Vec<_> = kinds.iter().map(|&kind| NAMES[usize::from(kind)]).collect();
    names.join(", ").replace("(, ", "(").replace(", )", ")")
}

fn visit(key: &mut &[u8], report: &mut dyn FnMut(u8)) {
    let [kind] = take_array(key);
    report(kind);
    if kind >= Kind::Tuple as u8 {
        // Only a tuple's parts are keys in their own right.
        let report: &mut dyn FnMut(u8) = if kind == Kind::Tuple as u8 { report } else { &mut |_| {} };
        while key[0] != END {
            visit(key, report);
        }
        visit(key, report);
    } else if kind == Kind::Number as u8 {
        read_number(key);
    } else if kind == Kind::Str as u8 || kind == Kind::Bytes as u8 {
        take_string(key);
    } else if (Kind::Date as u8..=Kind::Duration as u8).contains(&kind) {
        take(key, TIME_BYTES);
    }
}

/// Hadoop's hash of the matching Writable: `Text`, `BytesWritable` or `LongWritable`.
pub fn hadoop_hash(key: &[u8]) -> i32 {
    if key[0] == Kind::Number as u8 {
        let (below, distance) = read_number(&mut &key[1..]);
        if let Some(number) = as_integer(below, distance) {
            return number as i32;
        }
    }
    let is_string = key[0] == Kind::Str as u8 || key[0] == Kind::Bytes as u8;
    if is_string { text_hash(1, &key[1..]) } else { crc32fast::hash(key) as i32 }
}

/// Java's usual hash, over bytes taken as signed. `Text` starts it at 1.
pub fn text_hash(start: i32, bytes: &[u8]) -> i32 {
    bytes.iter().fold(start, |hash, &byte| hash.wrapping_mul(31).wrapping_add((byte as i8).into()))
}
