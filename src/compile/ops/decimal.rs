//! Decimals of up to 38 digits, under the caller's context. A negative zero, a NaN and an infinity decline.

use std::cmp::Ordering;

use num_bigint::BigInt;
use num_integer::Integer;
use num_traits::{Signed, ToPrimitive, Zero};

use super::prelude::*;
use super::strings;
use crate::compile::ir::Operator::{self, *};
use crate::typed::fixed;

#[derive(Clone, Copy)]
pub struct Decimal {
    pub units: i128,
    pub exponent: i32,
}

#[derive(Clone, Copy)]
pub(super) enum Rounding {
    HalfEven,
    HalfUp,
    HalfDown,
    Down,
    Up,
    Floor,
    Ceiling,
}

const LARGEST_EXPONENT: u32 = 99;
const DECIMAL: &[Kind] = &[Kind::Decimal];

pub fn define(t: &mut Table) {
    t.function("decimal.Decimal(value=)", |m, [value]| match value.kind() {
        Kind::Absent => m.hold(Decimal { units: 0, exponent: 0 }),
        Kind::Str => {
            let text = strings::without_spaces(m, value.text().filter(|text| text.is_narrow)?, [true; 2])?;
            Decimal::parse(text).map_or_else(|| refuse(m, text), |number| m.hold(number))
        }
        _ => m.hold(Decimal::of(value).or_else(|| value.refused(m))?),
    });
    t.member(DECIMAL, "quantize(exp, rounding=)", |m, [number, unit, rounding]| {
        let rounding = rounding.some().map_or(Some(context(m)?.1), |name| Rounding::named(name.as_str()?))?;
        quantize(m, *number.get()?, unit.get::<Decimal>()?.exponent, rounding)
    });
    t.member(DECIMAL, "to_integral_value(rounding=)", |m, [number, rounding]| {
        let rounding = rounding.some().map_or(Some(context(m)?.1), |name| Rounding::named(name.as_str()?))?;
        number.get::<Decimal>().and_then(|number| m.hold(number.at(number.exponent.max(0), rounding)?))
    });
    t.member(DECIMAL, "normalize()", |m, [number]| {
        let number = fitted(m, *number.get()?)?;
        m.hold(if number.units == 0 { Decimal { units: 0, exponent: 0 } } else { number.shortened(i32::MAX) })
    });
    t.member(DECIMAL, "is_zero()", |m, [number]| Some(Obj::bool(!number.truth(m)?)));
    t.member(DECIMAL, "is_finite()", |_, [_]| Some(Obj::bool(true)));
    t.member(DECIMAL, "is_nan()", |_, [_]| Some(Obj::bool(false)));
}

/// Raises only for text that is surely no number of any kind.
fn refuse<'a>(m: M<'a>, text: &[u8]) -> Out<'a> {
    let unsigned = crate::typed::decimal::split_sign(text).1.to_ascii_lowercase();
    let is_special = [&b"nan"[..], b"snan", b"inf"].iter().any(|word| unsigned.starts_with(word));
    context(m)?;
    need(!is_special && !text.contains(&b'_') && fast_float2::parse::<f64, _>(text).is_err())?;
    m.raise(InvalidOperation)
}

impl Rounding {
    pub fn of_context(m: M) -> Option<Self> {
        Some(context(m)?.1)
    }

    fn named(name: &[u8]) -> Option<Self> {
        Some(match name {
            b"ROUND_HALF_EVEN" => Self::HalfEven,
            b"ROUND_HALF_UP" => Self::HalfUp,
            b"ROUND_HALF_DOWN" => Self::HalfDown,
            b"ROUND_DOWN" => Self::Down,
            b"ROUND_UP" => Self::Up,
            b"ROUND_FLOOR" => Self::Floor,
            b"ROUND_CEILING" => Self::Ceiling,
            _ => return None,
        })
    }
}

fn context(m: M) -> Option<(u32, Rounding)> {
    let (precision, rounding) = m.habits().decimal.as_ref()?;
    Some((*precision, Rounding::named(rounding.as_bytes())?))
}

/// The quotient, rounded. The divisor is positive.
pub(super) fn divide(above: i128, below: i128, rounding: Rounding) -> i128 {
    let (whole, rest) = (above / below, (above % below).abs());
    let half = rest.cmp(&(below - rest));
    let goes_out = match rounding {
        Rounding::HalfEven => half.is_gt() || (half.is_eq() && whole % 2 != 0),
        Rounding::HalfUp => half.is_ge(),
        Rounding::HalfDown => half.is_gt(),
        Rounding::Down => false,
        Rounding::Up => true,
        Rounding::Floor => above < 0,
        Rounding::Ceiling => above > 0,
    };
    whole + if goes_out && rest != 0 { above.signum() } else { 0 }
}

impl Decimal {
    pub fn of(number: Obj) -> Option<Self> {
        number.get::<Self>().copied().or_else(|| Some(Self { units: number.whole()?.into(), exponent: 0 }))
    }

    pub fn parse(text: &[u8]) -> Option<Self> {
        if let Some(number) = fixed::Decimal::parse(text) {
            return Some(Self { units: number.units.into(), exponent: number.exponent });
        }
        let (whole, fraction) = str::from_utf8(text).ok()?.split_once('.')?;
        need(
            fraction.bytes().all(|byte| byte.is_ascii_digit()) && fraction.len() <= LARGEST_EXPONENT as usize,
        )?;
        let units =
            [whole, fraction].concat().parse().ok().filter(|&units| units != 0 && units != i128::MIN)?;
        Some(Self { units, exponent: -(fraction.len() as i32) })
    }

    pub fn narrowed(self) -> Option<fixed::Decimal> {
        Some(fixed::Decimal {
            units: self.units.try_into().ok().filter(|&units| units != i64::MIN)?,
            exponent: self.exponent,
        })
    }

    pub fn write(self, out: &mut Vec<u8>) {
        fixed::write(self.units, self.exponent, out);
    }

    fn digits(self) -> u32 {
        self.units.unsigned_abs().checked_ilog10().map_or(1, |log| log + 1)
    }

    /// At another exponent.
    pub(super) fn at(self, exponent: i32, rounding: Rounding) -> Option<Self> {
        let units = match u32::try_from(exponent - self.exponent) {
            Ok(cut @ 1..) => divide(self.units, 10_i128.checked_pow(cut)?, rounding),
            _ => fixed::rescale(self.units, self.exponent, exponent)?,
        };
        (units != 0 || self.units >= 0).then_some(Self { units, exponent })
    }

    /// Without the zeros at its end, as far as an exponent.
    fn shortened(mut self, most: i32) -> Self {
        while self.exponent < most && self.units % 10 == 0 {
            (self.units, self.exponent) = (self.units / 10, self.exponent + 1);
        }
        self
    }

    fn aligned(self, other: Self) -> Option<(i128, i128, i32)> {
        let exponent = self.exponent.min(other.exponent);
        Some((
            fixed::rescale(self.units, self.exponent, exponent)?,
            fixed::rescale(other.units, other.exponent, exponent)?,
            exponent,
        ))
    }

    pub fn compare(self, other: Self) -> Option<Ordering> {
        self.aligned(other).map(|(one, other, _)| one.cmp(&other))
    }

    /// If it is an integer of 64 bits.
    pub fn whole(self) -> Option<i64> {
        let Self { units, exponent } = self.shortened(0);
        if units == 0 { Some(0) } else { fixed::rescale(units, exponent, 0)?.try_into().ok() }
    }

    /// The integer that a function on floats, such as `f64::floor`, would round it to.
    pub(super) fn to_whole(self, rounding: fn(f64) -> f64) -> Option<i64> {
        let direction = match (rounding(0.75) > 0.0, rounding(-0.75) < 0.0) {
            (true, true) => Rounding::HalfEven,
            (true, false) => Rounding::Ceiling,
            (false, true) => Rounding::Floor,
            (false, false) => Rounding::Down,
        };
        let (units, one, _) = self.aligned(Self { units: 1, exponent: 0 })?;
        divide(units, one, direction).try_into().ok()
    }

    pub fn to_float(self) -> Option<f64> {
        format!("{}e{}", self.units, self.exponent).parse().ok()
    }
}

/// Rounded to the context's precision.
fn fitted(m: M, mut number: Decimal) -> Option<Decimal> {
    let (precision, rounding) = context(m)?;
    // Rounding up may bring one more digit.
    while let Some(excess @ 1..) = number.digits().checked_sub(precision) {
        number = number.at(number.exponent + excess as i32, rounding)?;
    }
    (number.exponent.unsigned_abs() <= LARGEST_EXPONENT).then_some(number)
}

fn quantize<'a>(m: M<'a>, number: Decimal, exponent: i32, rounding: Rounding) -> Out<'a> {
    let precision = context(m)?.0;
    m.hold(number.at(exponent, rounding).filter(|result| result.digits() <= precision)?)
}

pub(super) fn round<'a>(m: M<'a>, number: Decimal, places: Option<Obj>) -> Out<'a> {
    match places {
        None => number.to_whole(f64::round_ties_even).map(Obj::int),
        Some(places) => quantize(
            m,
            number,
            -i32::from(i8::try_from(places.whole()?).ok().filter(|places| places.unsigned_abs() < 40)?),
            context(m)?.1,
        ),
    }
}

pub(super) fn binary<'a>(m: M<'a>, operator: Operator, one: Obj, other: Obj) -> Out<'a> {
    let (one, other, (precision, rounding)) = (Decimal::of(one)?, Decimal::of(other)?, context(m)?);
    let is_negative = (one.units < 0) != (other.units < 0);
    let (units, exponent, has_sign) = match operator {
        Add | Sub => {
            let (one, other, exponent) = one.aligned(other)?;
            (
                one.checked_add(if operator == Add { other } else { -other })?,
                exponent,
                matches!(rounding, Rounding::Floor),
            )
        }
        Mult => (one.units.checked_mul(other.units)?, one.exponent + other.exponent, is_negative),
        Div if other.units != 0 => {
            quotient(one, other, precision).map(|result| (result.units, result.exponent, is_negative))?
        }
        FloorDiv | Mod if other.units != 0 => {
            let (above, below, exponent) = one.aligned(other)?;
            need(Decimal { units: above / below, exponent }.digits() <= precision)?;
            if operator == Mod {
                (above % below, exponent, above < 0)
            } else {
                (above / below, 0, is_negative)
            }
        }
        _ => return None,
    };
    need((units != 0 || !has_sign) && units != i128::MIN)?;
    m.hold(fitted(m, Decimal { units, exponent })?)
}

/// With a few digits to spare, the last of which is not zero if the quotient is not exact.
fn quotient(one: Decimal, other: Decimal, precision: u32) -> Option<Decimal> {
    let ideal = one.exponent - other.exponent;
    let shift = (precision.min(40) + 2 + other.digits()).saturating_sub(one.digits());
    let (whole, rest) = (BigInt::from(one.units) * BigInt::from(10).pow(shift)).div_rem(&other.units.into());
    let exponent = ideal - shift as i32;
    if rest.is_zero() {
        return Some(Decimal { units: whole.to_i128()?, exponent }.shortened(ideal));
    }
    Some(Decimal { units: (&whole * 10_u8 + whole.signum()).to_i128()?, exponent: exponent - 1 })
}
