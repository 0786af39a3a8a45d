//! Times from text and back. Names of months and days decline unless the locale's are English.

use std::io::Write;

use chrono::{Datelike, NaiveDate};

use super::prelude::*;
use super::specs::take;
use super::times::{ALL, assembled, broken_down, clock_of, weekday};
use crate::compile::unicode::Trait;
use crate::formats::text::write_scalar;
use crate::typed::time::{Clock, date_of, days_of, parse_date};

const MONTHS: [&str; 12] = [
    "January",
    "February",
    "March",
    "April",
    "May",
    "June",
    "July",
    "August",
    "September",
    "October",
    "November",
    "December",
];
const WEEKDAYS: [&str; 7] = ["Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday"];

pub fn define(t: &mut Table) {
    t.function("datetime.datetime.strptime(text, format, /)", |m, [text, format]| {
        Some(Obj::datetime(strptime(m, text, format)?.0))
    });
    t.function("time.strptime(text, format, /)", |m, [text, format]| {
        // A `struct_time` keeps the weekday that the text names, even if that is wrong.
        let (clock, named) = strptime(m, text, format)?;
        need(named.is_none_or(|named| named == weekday(clock.days())))?;
        broken_down(m, clock, -1)
    });
    t.function("datetime.datetime.fromisoformat(text, /)", |m, [text]| {
        from_iso(m, text.as_str().or_else(|| text.refused(m))?).map(Obj::datetime)
    });
    t.function("datetime.date.fromisoformat(text, /)", |m, [text]| {
        let text = text.as_str().or_else(|| text.refused(m))?;
        parse_date(text).or_else(|| refuse_iso(m, text)).map(Obj::date)
    });
    t.member(ALL, "strftime(format)", |m, [moment, format]| {
        m.string(|out| strftime(m, moment, format.as_str()?, out))
    });
    t.function("time.strftime(format, tuple, /)", |m, [format, parts]| {
        // These mean more to a `struct_time` than its fields show, or else nothing.
        let format = format
            .as_str()
            .filter(|format| !format.windows(2).any(|pair| matches!(pair, [b'%', b'z' | b'Z' | b'f'])))?;
        m.string(|out| strftime(m, Obj::datetime(assembled(m, parts)?), format, out))
    });
    t.member(ALL, "isoformat(sep=, timespec=)", |m, [moment, separator, unit]| {
        need(moment.is(Kind::DateTime) || separator.given().or(unit.given()).is_none())?;
        let moment = match unit.given().map_or(Some(&b"auto"[..]), Obj::as_str)? {
            b"auto" => moment,
            b"seconds" => moment.clock().map(|clock| {
                Obj::datetime(Clock { micros: clock.micros - i64::from(clock.time_of_day().1), ..clock })
            })?,
            _ => return None,
        };
        m.string(|out| {
            write_scalar(Emitted(m, moment).token()?, out);
            if let Some(separator) = separator.given() {
                out[10] = <[u8; 1]>::try_from(separator.as_str()?).ok()?[0];
            }
            Some(())
        })
    });
}

fn from_iso(m: M, text: &[u8]) -> Option<Clock> {
    // Python 3.10 reads only what `isoformat` writes.
    let places = text
        .get(20..)
        .filter(|_| text[19] == b'.')
        .map_or(3, |rest| rest.iter().take_while(|byte| byte.is_ascii_digit()).count());
    need(m.habits().minor_version > 10 || (!text.ends_with(b"Z") && matches!(places, 3 | 6)))?;
    let to_the_minute = || Clock::parse(&[text.get(..16).filter(|_| text.len() == 16)?, b":00"].concat());
    Clock::parse(text).or_else(to_the_minute).or_else(|| refuse_iso(m, text))
}

/// Raises if no version of Python would read a date at the start of the text.
fn refuse_iso<T>(m: M, text: &[u8]) -> Option<T> {
    let has_no_year = text.len() < 7 || !text[..4].iter().all(u8::is_ascii_digit);
    let has_bad_date = || {
        matches!(text, [_, _, _, _, b'-', b'0'..=b'9', _, _, _, _, ..]) && parse_date(&text[..10]).is_none()
    };
    if has_no_year || matches!(text[4], b'/' | b'.') || has_bad_date() { m.raise(ValueError) } else { None }
}

/// The fields that a text has given so far.
struct Read {
    date: [i32; 3],
    time: [u8; 3],
    micro: u32,
    weekday: Option<i32>,
    offset: Option<i32>,
    /// With `%I`, the hour is from 1 to 12.
    is_half_day: bool,
    is_afternoon: bool,
    /// Whether it stopped at what Python may read: a space before a lone digit, or a leap second.
    is_in_doubt: bool,
}

/// Python tries two digits and then one, and goes back if what follows does not fit. This takes only its first
/// choices, so a failure is sure only if no other choice could have done better. It also returns any weekday
/// that the text names.
fn strptime<'a>(m: M<'a>, text: Obj<'a>, format: Obj<'a>) -> Option<(Clock, Option<i32>)> {
    let (text, format) =
        (text.as_str().or_else(|| text.refused(m))?, format.text().filter(|format| format.is_narrow)?);
    let mut read = Read {
        date: [1900, 1, 1],
        time: [0; 3],
        micro: 0,
        weekday: None,
        offset: None,
        is_half_day: false,
        is_afternoon: false,
        is_in_doubt: false,
    };
    let is_sure = m
        .thread
        .time_format
        .get()
        .filter(|(known, _)| format.bytes == &known.0[..known.1])
        .map(|(_, is_sure)| is_sure);
    let is_sure = is_sure.or_else(|| examine(m, format.bytes)).filter(|_| !format.is_bytes)?;
    let clock = read.take_all(text, format.bytes).and_then(|()| {
        let ([year, month, day], [hour, minute, second]) = (read.date, read.time);
        let hour = if read.is_half_day { hour % 12 + 12 * u8::from(read.is_afternoon) } else { hour };
        Some(Clock::new(
            days_of(year, month as u8, day as u8)?,
            [hour, minute, second],
            read.micro,
            read.offset,
        ))
    });
    // Python also reads other digits and spaces, more kinds of offset, and the 29th of February in no year.
    clock.map(|clock| (clock, read.weekday)).or_else(|| {
        let may_fit =
            read.is_in_doubt || !text.is_ascii() || read.offset.is_some() || read.date == [1900, 2, 29];
        if is_sure && !may_fit { m.raise(ValueError) } else { None }
    })
}

/// Whether a failure to read a format is sure. `None` if it has a directive that is rare, or repeated.
fn examine(m: M, format: &[u8]) -> Option<bool> {
    let (mut rest, mut seen, mut is_sure, mut follows_number) = (format, 0_u32, true, false);
    let fields = ["Yy", "mbB", "d", "HI", "M", "S", "f", "z", "p", "aA"];
    while let Some(&byte) = rest.split_off_first() {
        let directive = if byte == b'%' {
            Some(*rest.split_off_first()?).filter(|&directive| directive != b'%')
        } else {
            None
        };
        if let Some(directive) = directive {
            let bit = 1 << fields.iter().position(|field| field.as_bytes().contains(&directive))?;
            need(seen & bit == 0 && (m.habits().is_english || !b"bBpaA".contains(&directive)))?;
            seen |= bit;
        }
        is_sure &= !(follows_number
            && (directive.is_some_and(|directive| b"YymdHIMSf".contains(&directive))
                || byte.is_ascii_digit()));
        follows_number = directive.is_some_and(|directive| b"mdHIMSfz".contains(&directive));
    }
    let mut known = [0; _];
    if let Some(room) = known.get_mut(..format.len()) {
        room.copy_from_slice(format);
        m.thread.time_format.set(Some(((known, format.len()), is_sure)));
    }
    Some(is_sure)
}

/// Takes exactly so many digits.
#[inline(always)]
fn digits(text: &mut &[u8], length: usize) -> Option<i32> {
    let number = text
        .get(..length)?
        .iter()
        .try_fold(0, |all, byte| byte.is_ascii_digit().then(|| all * 10 + i32::from(byte - b'0')))?;
    *text = &text[length..];
    Some(number)
}

/// Takes two digits if they are in range, and else one.
#[inline(always)]
fn number(text: &mut &[u8], least: i32, most: i32) -> Option<i32> {
    let length =
        if digits(&mut { *text }, 2).is_some_and(|both| (least..=most).contains(&both)) { 2 } else { 1 };
    digits(text, length).filter(|&number| number >= least)
}

/// Takes one of the names, or its first three letters, in any case. Returns its number from 1.
#[inline(always)]
fn name<const N: usize>(text: &mut &[u8], names: &[&str; N], is_short: bool) -> Option<i32> {
    let code =
        |name: &[u8]| name.first_chunk().map(|&[a, b, c]| u32::from_le_bytes([a, b, c, 0]) | 0x20_2020);
    let start = code(text)?;
    // With no early end, this is a few comparisons and no branch.
    let at = (0..N).fold(N, |found, at| if code(names[at].as_bytes()) == Some(start) { at } else { found });
    need(at < N)?;
    let length = if is_short { 3 } else { names[at].len() };
    need(text.split_off(..length)?.eq_ignore_ascii_case(&names[at].as_bytes()[..length]))
        .map(|()| at as i32 + 1)
}

impl Read {
    fn take_all(&mut self, mut text: &[u8], mut format: &[u8]) -> Option<()> {
        let spaces =
            |text: &[u8]| text.iter().take_while(|&&byte| Trait::Space.holds_for_ascii(byte)).count();
        while let Some(&byte) = format.split_off_first() {
            match byte {
                b'%' => {
                    let (directive, before) = (*format.split_off_first()?, text);
                    self.take(&mut text, directive).or_else(|| {
                        self.is_in_doubt =
                            matches!((directive, before), (_, [b' ', b'0'..=b'9', ..]) | (b'S', [b'6', ..]));
                        None
                    })?;
                }
                _ if byte <= b' ' && Trait::Space.holds_for_ascii(byte) => {
                    format = &format[spaces(format)..];
                    need(!text.split_off(..spaces(text))?.is_empty())?;
                }
                _ => need(
                    text.split_off_first().is_some_and(|own| *own == byte || own.eq_ignore_ascii_case(&byte)),
                )?,
            }
        }
        need(text.is_empty())
    }

    #[inline(always)]
    fn take(&mut self, text: &mut &[u8], directive: u8) -> Option<()> {
        match directive {
            b'Y' => self.date[0] = digits(text, 4)?,
            b'y' => self.date[0] = digits(text, 2).map(|year| year + if year < 69 { 2000 } else { 1900 })?,
            b'm' => self.date[1] = number(text, 1, 12)?,
            b'b' | b'B' => self.date[1] = name(text, &MONTHS, directive == b'b')?,
            b'd' => self.date[2] = number(text, 1, 31)?,
            b'a' | b'A' => self.weekday = Some(name(text, &WEEKDAYS, directive == b'a')? - 1),
            b'H' => self.time[0] = number(text, 0, 23)? as u8,
            b'I' => (self.time[0], self.is_half_day) = (number(text, 1, 12)? as u8, true),
            b'M' => self.time[1] = number(text, 0, 59)? as u8,
            b'S' => self.time[2] = number(text, 0, 61).filter(|&second| second < 60)? as u8,
            b'p' => self.is_afternoon = take(text, b"aApP").zip(take(text, b"mM"))?.0 | 0x20 == b'p',
            b'f' => {
                let length = text.iter().take(6).take_while(|byte| byte.is_ascii_digit()).count().max(1);
                self.micro = digits(text, length)? as u32 * 10_u32.pow(6 - length as u32);
            }
            b'z' => {
                self.offset = Some(0);
                if let sign @ (b'+' | b'-') = take(text, b"+-Z")? {
                    let hours = digits(text, 2).filter(|&hours| hours < 24)?;
                    take(text, b":");
                    let minutes = digits(text, 2).filter(|&minutes| minutes < 60)?;
                    need(!matches!(text.first(), Some(b'0'..=b':')))?;
                    self.offset = Some((hours * 3600 + minutes * 60) * if sign == b'-' { -1 } else { 1 });
                }
            }
            _ => drop(take(text, b"%")?),
        }
        Some(())
    }
}

pub(super) fn strftime<'a>(m: M<'a>, moment: Obj<'a>, mut format: &[u8], out: &mut Vec<u8>) -> Option<()> {
    let clock = clock_of(moment)?;
    let (days, ([hour, minute, second], micro)) = (clock.days(), clock.time_of_day());
    let ((year, month, day), weekday) = (date_of(days), weekday(days));
    // C libraries differ in how they pad early years, and in what they do outside ASCII.
    need(year >= 1000 && (format.is_ascii() || cfg!(unix)) && !format.contains(&0))?;
    let (into_year, week) =
        (|| Some(days - days_of(year, 1, 1)?), || Some(NaiveDate::from_epoch_days(days)?.iso_week()));
    while let Some(&byte) = format.split_off_first() {
        if byte != b'%' {
            out.push(byte);
            continue;
        }
        let is_bare = cfg!(target_os = "linux") && take(&mut format, b"-").is_some();
        let (number, width) = match *format.split_off_first()? {
            b'Y' => (year, 4),
            b'y' => (year % 100, 2),
            b'm' => (month.into(), 2),
            b'd' => (day.into(), 2),
            b'H' => (hour.into(), 2),
            b'I' => (i32::from(hour + 11) % 12 + 1, 2),
            b'M' => (minute.into(), 2),
            b'S' => (second.into(), 2),
            b'f' if !is_bare => (micro as i32, 6),
            b'j' => (into_year()? + 1, 3),
            b'w' => ((weekday + 1) % 7, 1),
            b'u' => (weekday + 1, 1),
            b'U' => ((into_year()? + 7 - (weekday + 1) % 7) / 7, 2),
            b'W' => ((into_year()? + 7 - weekday) / 7, 2),
            b'V' => (week()?.week() as i32, 2),
            b'G' => (week().map(|week| week.year()).filter(|&year| year >= 1000)?, 4),
            _ if is_bare => return None,
            other => {
                write_words(m, moment, other, out)?;
                continue;
            }
        };
        let mut digits = itoa::Buffer::new();
        let digits = digits.format(number);
        out.extend(
            std::iter::repeat_n(b'0', if is_bare { 0 } else { width - digits.len().min(width) })
                .chain(digits.bytes()),
        );
    }
    Some(())
}

/// Writes a directive that is not one number.
fn write_words<'a>(m: M<'a>, moment: Obj<'a>, directive: u8, out: &mut Vec<u8>) -> Option<()> {
    let clock = clock_of(moment)?;
    let (month, weekday) =
        (MONTHS[usize::from(date_of(clock.days()).1) - 1], WEEKDAYS[weekday(clock.days()) as usize]);
    let words = match (directive, clock.offset) {
        (b'F', _) => return strftime(m, moment, b"%Y-%m-%d", out),
        (b'T', _) => return strftime(m, moment, b"%H:%M:%S", out),
        (b'%', _) => "%",
        (b'z' | b'Z', None) => "",
        (b'Z', Some(0)) => "UTC",
        (b'z', Some(offset)) if offset % 60 == 0 => {
            return write!(
                out,
                "{}{:02}{:02}",
                if offset < 0 { '-' } else { '+' },
                offset.abs() / 3600,
                offset.abs() / 60 % 60
            )
            .ok();
        }
        _ if !m.habits().is_english => return None,
        (b'b', _) => &month[..3],
        (b'B', _) => month,
        (b'a', _) => &weekday[..3],
        (b'A', _) => weekday,
        (b'p', _) => ["AM", "PM"][usize::from(clock.time_of_day().0[0] / 12)],
        _ => return None,
    };
    out.extend(words.bytes());
    Some(())
}
