//! Dates, times and durations, with no zone or a fixed one. Local time declines near a change of the clocks.

use chrono::{Datelike, NaiveDate};

use super::decimal::{Rounding, divide};
use super::prelude::*;
use crate::compile::ir::Operator::{self, *};
use crate::typed::time::{Clock, DAY, SECOND, date_of, days_of};

pub(super) const DATES: &[Kind] = &[Kind::Date, Kind::DateTime];
const CLOCKS: &[Kind] = &[Kind::Time, Kind::DateTime];
pub(super) const ALL: &[Kind] = &[Kind::Date, Kind::Time, Kind::DateTime];
const DATETIME: &[Kind] = &[Kind::DateTime];
const DURATION: &[Kind] = &[Kind::Duration];
/// The days of the years 1 to 9999, counted from 1970.
const DAYS: std::ops::RangeInclusive<i64> = -719_162..=2_932_896;

pub fn define(t: &mut Table) {
    t.function("datetime.date(year, month, day)", |m, parts| Some(Obj::date(days(m, parts)?)));
    t.function("datetime.time(hour=, minute=, second=, microsecond=, tzinfo=)", |m, parts| {
        clock(m, 0, parts).map(Obj::time)
    });
    t.function(
        "datetime.datetime(year, month, day, hour=, minute=, second=, microsecond=, tzinfo=)",
        |m, [year, month, day, rest @ ..]: [_; 8]| {
            are_numbers(&rest[..4])
                .and_then(|()| clock(m, days(m, [year, month, day])?, rest))
                .map(Obj::datetime)
        },
    );
    t.function(
        "datetime.timedelta(days=, seconds=, microseconds=, milliseconds=, minutes=, hours=, weeks=)",
        |_, [d, s, us, ms, min, h, w]| {
            duration([
                (us, 1),
                (ms, 1000),
                (s, SECOND),
                (min, 60 * SECOND),
                (h, 3600 * SECOND),
                (d, DAY),
                (w, 7 * DAY),
            ])
        },
    );
    t.function("datetime.timezone(offset)", |_, [offset]| {
        offset
            .as_duration()
            .filter(|micros| micros % SECOND == 0 && micros.abs() < DAY)
            .map(|micros| Obj::zone((micros / SECOND) as i32))
    });
    t.function("datetime.datetime.combine(date, time)", |_, [date, time]| {
        let time = time.clock().filter(|_| time.is(Kind::Time))?;
        Some(Obj::datetime(Clock { micros: i64::from(day_of(date)?) * DAY + time.micros, ..time }))
    });
    t.function("datetime.date.fromordinal(ordinal, /)", |_, [ordinal]| {
        date(ordinal.whole()?.checked_add(*DAYS.start() - 1)?)
    });
    t.member(
        ALL,
        "replace(*, year=, month=, day=, hour=, minute=, second=, microsecond=, tzinfo=)",
        |m, [old, new @ ..]: [_; 9]| replace(m, old, new),
    );
    t.member(DATETIME, "date()", |_, [moment]| day_of(moment).map(Obj::date));
    t.member(DATETIME, "time()", |_, [moment]| {
        Some(Obj::time(Clock { micros: moment.clock()?.micros.rem_euclid(DAY), offset: None }))
    });
    define_fields(t);
    define_stamps(t);
}

fn define_fields(t: &mut Table) {
    t.member(DATES, "year", |_, [date]| Some(Obj::int(date_of(day_of(date)?).0.into())));
    t.member(DATES, "month", |_, [date]| count(date_of(day_of(date)?).1.into()));
    t.member(DATES, "day", |_, [date]| count(date_of(day_of(date)?).2.into()));
    t.member(CLOCKS, "hour", |_, [time]| count(time.clock()?.time_of_day().0[0].into()));
    t.member(CLOCKS, "minute", |_, [time]| count(time.clock()?.time_of_day().0[1].into()));
    t.member(CLOCKS, "second", |_, [time]| count(time.clock()?.time_of_day().0[2].into()));
    t.member(CLOCKS, "microsecond", |_, [time]| count(time.clock()?.time_of_day().1 as usize));
    t.member(CLOCKS, "tzinfo", |_, [time]| Some(time.clock()?.offset.map_or(Obj::NONE, Obj::zone)));
    t.member(CLOCKS, "utcoffset()", |_, [time]| {
        Some(time.clock()?.offset.map_or(Obj::NONE, |offset| Obj::duration(i64::from(offset) * SECOND)))
    });
    t.member(DATES, "weekday()", |_, [date]| Some(Obj::int(weekday(day_of(date)?).into())));
    t.member(DATES, "isoweekday()", |_, [date]| Some(Obj::int((weekday(day_of(date)?) + 1).into())));
    t.member(DATES, "toordinal()", |_, [date]| Some(Obj::int(i64::from(day_of(date)?) - DAYS.start() + 1)));
    t.member(DATES, "isocalendar()", |m, [date]| {
        let (days, week) = (day_of(date)?, NaiveDate::from_epoch_days(day_of(date)?)?.iso_week());
        m.named_tuple(
            "datetime.IsoCalendarDate",
            [week.year(), week.week() as i32, weekday(days) + 1].map(|part| Obj::int(part.into())),
        )
    });
    t.member(DATES, "timetuple()", |m, [date]| broken_down(m, clock_of(date)?, -1));
    t.member(DURATION, "days", |_, [length]| Some(Obj::int(length.as_duration()?.div_euclid(DAY))));
    t.member(DURATION, "seconds", |_, [length]| {
        Some(Obj::int(length.as_duration()?.rem_euclid(DAY) / SECOND))
    });
    t.member(DURATION, "microseconds", |_, [length]| {
        Some(Obj::int(length.as_duration()?.rem_euclid(SECOND)))
    });
    t.member(DURATION, "total_seconds()", |m, [length]| seconds(m, length.as_duration()?));
}

fn define_stamps(t: &mut Table) {
    t.function("datetime.datetime.fromtimestamp(timestamp, tz=)", |m, [stamp, zone]| {
        datetime(in_zone(m, micros_of(m, stamp)?, zone)?)
    });
    t.function("datetime.datetime.utcfromtimestamp(timestamp, /)", |m, [stamp]| {
        datetime(Clock { micros: micros_of(m, stamp)?, offset: None })
    });
    t.function("datetime.date.fromtimestamp(timestamp, /)", |m, [stamp]| {
        date(in_zone(m, whole_seconds(m, stamp)?, Obj::NONE)?.days().into())
    });
    t.member(DATETIME, "timestamp()", |m, [moment]| {
        let (micros, is_local) = (utc(m, moment.clock()?)?, moment.clock()?.offset.is_none());
        // Here Python adds two floats, and rounds twice.
        if is_local {
            Some(Obj::float(micros.div_euclid(SECOND) as f64 + micros.rem_euclid(SECOND) as f64 / 1e6))
        } else {
            seconds(m, micros)
        }
    });
    t.member(DATETIME, "astimezone(tz)", |m, [moment, zone]| {
        let micros = utc(m, moment.clock()?).filter(|micros| DAYS.contains(&micros.div_euclid(DAY)))?;
        datetime(in_zone(m, micros, zone.some()?)?)
    });
    t.function("time.gmtime(seconds, /)", |m, [stamp]| {
        broken_down(
            m,
            datetime(Clock { micros: whole_seconds(m, stamp.some()?)?, offset: None })?.clock()?,
            0,
        )
    });
    t.function("time.localtime(seconds, /)", |m, [stamp]| {
        let micros = whole_seconds(m, stamp.some()?)?;
        broken_down(m, in_zone(m, micros, Obj::NONE)?, local(m, micros)?.1.into())
    });
    t.function("calendar.timegm(tuple)", |m, [parts]| Some(Obj::int(assembled(m, parts)?.micros / SECOND)));
    t.function("time.mktime(tuple, /)", |m, [parts]| {
        let (clock, claimed) = (assembled(m, parts)?, parts.as_tuple()?.last()?.get().as_int()?);
        need(claimed == -1 || claimed == i64::from(local(m, clock.micros)?.1))?;
        seconds(m, utc(m, clock)?)
    });
}

pub fn date<'a>(days: i64) -> Out<'a> {
    DAYS.contains(&days).then(|| Obj::date(days as i32))
}

pub fn datetime<'a>(clock: Clock) -> Out<'a> {
    date(clock.micros.div_euclid(DAY)).map(|_| Obj::datetime(clock))
}

fn day_of(date: Obj) -> Option<i32> {
    date.as_date().or_else(|| date.clock().filter(|_| date.is(Kind::DateTime)).map(Clock::days))
}

/// A date is at midnight, and a time on the first day of 1900.
pub(super) fn clock_of(moment: Obj) -> Option<Clock> {
    match moment.kind() {
        Kind::Date => Some(Clock::new(moment.as_date()?, [0; 3], 0, None)),
        Kind::Time => moment.clock().map(|time| Clock { micros: time.micros - 25_567 * DAY, ..time }),
        _ => moment.clock(),
    }
}

/// From 0 for Monday.
pub(super) fn weekday(days: i32) -> i32 {
    (days + 3).rem_euclid(7)
}

/// Any other argument raises another error than a number out of range does, and sooner.
fn are_numbers(parts: &[Obj]) -> Option<()> {
    parts.iter().try_for_each(|part| i32::try_from(part.whole_or(0)?).ok().map(drop))
}

fn days<'a>(m: M<'a>, parts @ [year, month, day]: [Obj<'a>; 3]) -> Option<i32> {
    are_numbers(&parts)?;
    let small = |part: Obj| u8::try_from(part.whole()?).ok();
    let days = || days_of(year.whole().filter(|&year| year < 10_000)? as i32, small(month)?, small(day)?);
    days().or_else(|| m.raise(ValueError))
}

fn clock<'a>(
    m: M<'a>,
    days: i32,
    parts @ [hour, minute, second, micro, zone]: [Obj<'a>; 5],
) -> Option<Clock> {
    are_numbers(&parts[..4])?;
    let offset = zone.some().map_or(Some(None), |zone| zone.as_zone().map(Some))?;
    let below = |part: Obj, limit| {
        part.whole_or(0).filter(|part| (0..limit).contains(part)).or_else(|| m.raise(ValueError))
    };
    Some(Clock::new(
        days,
        [below(hour, 24)?, below(minute, 60)?, below(second, 60)?].map(|part| part as u8),
        below(micro, SECOND)? as u32,
        offset,
    ))
}

fn replace<'a>(m: M<'a>, old: Obj<'a>, new: [Obj<'a>; 8]) -> Out<'a> {
    let unfit = if old.is(Kind::Date) { &new[3..] } else { &new[..if old.is(Kind::Time) { 3 } else { 0 }] };
    need(unfit.iter().all(|part| part.is(Kind::Absent))).and_then(|()| are_numbers(&new[..7]))?;
    let own = clock_of(old)?;
    let ((year, month, day), ([hour, minute, second], micro)) = (date_of(own.days()), own.time_of_day());
    let kept: [i64; 7] =
        [year.into(), month.into(), day.into(), hour.into(), minute.into(), second.into(), micro.into()];
    let own =
        |at: usize| kept.get(at).map_or(own.offset.map_or(Obj::NONE, Obj::zone), |&part| Obj::int(part));
    let [year, month, day, rest @ ..]: [_; 8] = std::array::from_fn(|at| new[at].given().unwrap_or(own(at)));
    Some(match old.kind() {
        Kind::Date => Obj::date(days(m, [year, month, day])?),
        Kind::Time => Obj::time(clock(m, 0, rest)?),
        _ => Obj::datetime(clock(m, days(m, [year, month, day])?, rest)?),
    })
}

/// Amounts with their units, from the smallest. Fractions of a microsecond are rounded once, in the end.
fn duration<'a>(parts: [(Obj<'a>, i64); 7]) -> Out<'a> {
    let (mut micros, mut left) = (0_i64, 0.0);
    for (amount, unit) in parts {
        let (whole, fraction) = match amount.as_float() {
            Some(amount) => (amount.abs() < 1e18).then(|| (amount as i64, amount.fract() * unit as f64))?,
            None => (amount.whole_or(0)?, 0.0),
        };
        micros = micros.checked_add(whole.checked_mul(unit)?)?.checked_add(fraction as i64)?;
        left += fraction.fract();
    }
    let odd = (micros & 1) as f64;
    let extra = if left.fract().abs() == 0.5 { (left + odd).round_ties_even() - odd } else { left.round() };
    micros.checked_add(extra as i64).map(Obj::duration)
}

fn seconds<'a>(m: M<'a>, micros: i64) -> Out<'a> {
    super::binary(m, Div, Obj::int(micros), Obj::int(SECOND))
}

fn micros_of<'a>(m: M<'a>, stamp: Obj<'a>) -> Option<i64> {
    match stamp.as_float() {
        Some(stamp) => (stamp.abs() < 1e12)
            .then(|| stamp as i64 * SECOND + (stamp.fract() * 1e6).round_ties_even() as i64),
        None => stamp
            .whole()
            .or_else(|| stamp.refused(m))
            .filter(|stamp| stamp.unsigned_abs() < 1 << 40)
            .map(|stamp| stamp * SECOND),
    }
}

fn whole_seconds<'a>(m: M<'a>, stamp: Obj<'a>) -> Option<i64> {
    micros_of(m, stamp.as_float().map_or(stamp, |stamp| Obj::float(stamp.floor())))
}

/// The local offset around a time, and whether that is summer time.
fn local(m: M, micros: i64) -> Option<(i32, bool)> {
    let day = Some(micros.div_euclid(DAY)).filter(|day| (0..100_000).contains(day))?;
    let known = m.thread.utc_offsets.borrow().get(&day).copied();
    known.unwrap_or_else(|| {
        m.or_fail(m.oracle().utc_offset(day))
            .inspect(|&found| m.thread.utc_offsets.borrow_mut().extend([(day, found)]))?
    })
}

fn utc(m: M, clock: Clock) -> Option<i64> {
    Some(Clock { offset: clock.offset.or_else(|| Some(local(m, clock.micros)?.0)).map(Some)?, ..clock }.utc())
}

/// With no zone, it is local time.
fn in_zone(m: M, micros: i64, zone: Obj) -> Option<Clock> {
    let offset = zone.some().map_or_else(|| Some(local(m, micros)?.0), Obj::as_zone)?;
    Some(Clock { micros: micros + i64::from(offset) * SECOND, offset: zone.as_zone() })
}

/// A `struct_time`.
pub(super) fn broken_down<'a>(m: M<'a>, clock: Clock, is_summer: i32) -> Out<'a> {
    let (days, [hour, minute, second]) = (clock.days(), clock.time_of_day().0.map(i32::from));
    let (year, month, day) = date_of(days);
    let parts = [
        year,
        month.into(),
        day.into(),
        hour,
        minute,
        second,
        weekday(days),
        days - days_of(year, 1, 1)? + 1,
        is_summer,
    ];
    m.named_tuple("time.struct_time", parts.map(|part| Obj::int(part.into())))
}

/// The time that a `struct_time` shows.
pub(super) fn assembled<'a>(m: M<'a>, parts: Obj<'a>) -> Option<Clock> {
    let parts = <&[_; 9]>::try_from(parts.as_tuple().filter(|_| m.is_from_library(parts))?).ok()?;
    let [year, month, day, hour, minute, second, ..] = parts.each_ref().map(Slot::get);
    clock(m, days(m, [year, month, day])?, [hour, minute, second, Obj::ABSENT, Obj::NONE])
}

pub(super) fn binary<'a>(m: M<'a>, operator: Operator, one: Obj<'a>, other: Obj<'a>) -> Out<'a> {
    use Kind::{Date, DateTime, Duration, Int};
    let signed = |amount: i64| if operator == Sub { amount.checked_neg() } else { Some(amount) };
    match (one.kind(), operator, other.kind()) {
        (Date, Add | Sub, Duration) => {
            date(i64::from(one.as_date()?) + signed(other.as_duration()?.div_euclid(DAY))?)
        }
        (DateTime, Add | Sub, Duration) => {
            let clock = one.clock()?;
            datetime(Clock { micros: clock.micros.checked_add(signed(other.as_duration()?)?)?, ..clock })
        }
        (Duration, Add, Date | DateTime) | (Int | Kind::Float, Mult, Duration) => {
            binary(m, operator, other, one)
        }
        (Date, Sub, Date) | (DateTime, Sub, DateTime) => {
            let (one, other) = (clock_of(one)?, clock_of(other)?);
            (one.offset.is_some() == other.offset.is_some()).then(|| Obj::duration(one.utc() - other.utc()))
        }
        (Duration, Div | FloorDiv, Duration) => {
            super::binary(m, operator, Obj::int(one.as_duration()?), Obj::int(other.as_duration()?))
        }
        (Duration, Add | Sub | Mod, Duration) | (Duration, Mult | FloorDiv, Int) => super::binary(
            m,
            operator,
            Obj::int(one.as_duration()?),
            other.as_duration().map_or(other, Obj::int),
        )?
        .as_int()
        .map(Obj::duration),
        (Duration, Mult, Kind::Float) => {
            let (above, below) = super::big::ratio(other)?;
            let product = i128::try_from(above * one.as_duration()?).ok()?;
            divide(product, below.try_into().ok()?, Rounding::HalfEven).try_into().ok().map(Obj::duration)
        }
        (Duration, Div, Int) => Some(Obj::duration(divide(
            one.as_duration()?.into(),
            other.as_int().filter(|&parts| parts > 0)?.into(),
            Rounding::HalfEven,
        ) as i64)),
        (_, _, Kind::None) if operator != BitOr => m.raise(TypeError),
        _ => None,
    }
}
