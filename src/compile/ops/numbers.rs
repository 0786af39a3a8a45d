//! Integers and floats: arithmetic, parsing and rounding.

use super::prelude::*;
use super::{Decimal, big, decimal, strings};
use crate::compile::ir::Operator::{self, *};
use crate::compile::unicode::Trait;
use crate::runtime::platform::sixteen_digits;
use crate::typed::short;

pub fn define(t: &mut Table) {
    t.function("int(x=, /, base=)", |m, [number, base]| match (number.text(), base.given()) {
        (Some(text), None) => plain_int(text.bytes).map(Obj::int).or_else(|| parse_int(m, text, 10)),
        (Some(text), Some(base)) => {
            parse_int(m, text, base.whole().filter(|base| (2..=36).contains(base))? as u32)
        }
        (None, None) => number.given().map_or(Some(Obj::int(0)), |number| to_whole(m, number, f64::trunc)),
        _ => None,
    });
    t.function("float(x=, /)", |m, [number]| match number.text() {
        Some(text) => parse_float(m, text).map(Obj::float),
        None => number.given().map_or(Some(0.0), |number| to_float(m, number)).map(Obj::float),
    });
    t.function("round(number, ndigits=)", |m, [number, places]| match (number.kind(), places.some()) {
        (Kind::Decimal, places) => decimal::round(m, *number.get()?, places),
        (_, None) => to_whole(m, number, f64::round_ties_even),
        (Kind::Float, Some(places)) => round_float(number.as_float()?, places.whole()?).map(Obj::float),
        (_, Some(places)) => {
            round_int(number.whole().or_else(|| number.refused(m))?, places.whole()?).map(Obj::int)
        }
    });
    t.function("abs(x, /)", |m, [number]| match number.kind() {
        Kind::Float => Some(Obj::float(number.as_float()?.abs())),
        Kind::Duration => number.as_duration()?.checked_abs().map(Obj::duration),
        _ => signed(m, number, if is_less(m, number, Obj::int(0))? { Sub } else { Add }),
    });
    t.function("operator.neg(a, /)", |m, [number]| signed(m, number, Sub));
    t.function("operator.pos(a, /)", |m, [number]| signed(m, number, Add));
    t.function("operator.invert(a, /)", |_, [number]| Some(Obj::int(!number.as_int()?)));
    t.function("divmod(a, b, /)", |m, [one, other]| {
        m.tuple([super::binary(m, FloorDiv, one, other)?, super::binary(m, Mod, one, other)?])
    });
    t.function("pow(base, exp, mod=)", |m, [base, exponent, modulus]| match modulus.some() {
        None => super::binary(m, Pow, base, exponent),
        Some(modulus) => {
            need(exponent.whole()? >= 0 && modulus.whole()? > 0)?;
            big::object(m, &big::of(base)?.modpow(&big::of(exponent)?, &big::of(modulus)?))
        }
    });
    t.member(&[Kind::Float], "is_integer()", |_, [number]| {
        Some(Obj::bool(number.as_float()?.fract() == 0.0))
    });
    t.member(&[Kind::Int], "bit_length()", |_, [number]| {
        count(64 - number.as_int()?.unsigned_abs().leading_zeros() as usize)
    });
    t.member(&[Kind::Int], "bit_count()", |_, [number]| {
        count(number.as_int()?.unsigned_abs().count_ones() as usize)
    });
}

/// `-number` or `+number`.
fn signed<'a>(m: M<'a>, number: Obj<'a>, sign: Operator) -> Out<'a> {
    match number.kind() {
        Kind::Float => number.as_float().map(|number| Obj::float(if sign == Sub { -number } else { number })),
        Kind::Duration => super::binary(m, sign, Obj::duration(0), number),
        Kind::Decimal => super::binary(m, sign, m.hold(Decimal { units: 0, ..*number.get()? })?, number),
        _ if number.is_number() => super::binary(m, sign, Obj::int(0), number),
        _ => number.refused(m),
    }
}

/// `None` leaves it to `binary`.
#[inline(always)]
pub(super) fn on_integers(operator: Operator, one: i64, other: i64) -> Option<i64> {
    match operator {
        Add => one.checked_add(other),
        Sub => one.checked_sub(other),
        Mult => one.checked_mul(other),
        FloorDiv if other > 0 => Some(one.div_euclid(other)),
        Mod if other > 0 => Some(one.rem_euclid(other)),
        Pow => one.checked_pow(other.try_into().ok()?),
        LShift if (0..63).contains(&other) => one.checked_mul(1 << other),
        RShift if other >= 0 => Some(one >> other.min(63)),
        BitOr => Some(one | other),
        BitXor => Some(one ^ other),
        BitAnd => Some(one & other),
        _ => None,
    }
}

/// `None` leaves it to `binary`.
#[inline(always)]
pub(super) fn on_floats(operator: Operator, one: f64, other: f64) -> Option<f64> {
    match operator {
        Add => Some(one + other),
        Sub => Some(one - other),
        Mult => Some(one * other),
        Div if other != 0.0 => Some(one / other),
        _ => None,
    }
}

pub(super) fn binary<'a>(m: M<'a>, operator: Operator, one: Obj<'a>, other: Obj<'a>) -> Out<'a> {
    let divides_by_zero = || Some(matches!(operator, Div | FloorDiv | Mod) && !other.truth(m)?);
    if one.is(Kind::Float) || other.is(Kind::Float) {
        let (left, right) = (to_float(m, one)?, to_float(m, other)?);
        return Some(Obj::float(match operator {
            _ if divides_by_zero()? => return m.raise(ZeroDivisionError),
            FloorDiv => float_divmod(left, right)?.0,
            Mod => float_divmod(left, right)?.1,
            Pow => power(left, right)?,
            _ => on_floats(operator, left, right)?,
        }));
    }
    if divides_by_zero()? {
        return m.raise(ZeroDivisionError);
    }
    if let (Some(left), Some(right)) = (one.whole(), other.whole()) {
        match (operator, on_integers(operator, left, right)) {
            (BitOr | BitXor | BitAnd, Some(bit)) if one.is(Kind::Bool) && other.is(Kind::Bool) => {
                return Some(Obj::bool(bit == 1));
            }
            (_, Some(number)) => return Some(Obj::int(number)),
            (Div, _) if left.unsigned_abs().max(right.unsigned_abs()) <= 1 << 53 => {
                return Some(Obj::float(left as f64 / right as f64));
            }
            (Pow, _) if right < 0 => return power(left as f64, right as f64).map(Obj::float),
            _ => {}
        }
    }
    big::binary(m, operator, big::of(one)?, big::of(other)?)
}

/// Python raises, or gives a complex number, where the result is not finite.
pub(super) fn power(base: f64, exponent: f64) -> Option<f64> {
    Some(base.powf(exponent)).filter(|result| result.is_finite() && base.is_finite() && exponent.is_finite())
}

/// The remainder has the divisor's sign, and the quotient is the whole number nearest to what goes with it.
fn float_divmod(one: f64, other: f64) -> Option<(f64, f64)> {
    need(one.is_finite() && other.is_finite())?;
    let remainder = one % other;
    let is_opposed = remainder != 0.0 && (remainder < 0.0) != (other < 0.0);
    let quotient = (one - remainder) / other - f64::from(is_opposed);
    let whole = match quotient.floor() {
        _ if quotient == 0.0 => 0.0_f64.copysign(one / other),
        below if quotient - below > 0.5 => below + 1.0,
        below => below,
    };
    Some((whole, if is_opposed { remainder + other } else { remainder.copysign(other) }))
}

#[inline(always)]
pub(super) fn to_float<'a>(m: M<'a>, number: Obj<'a>) -> Option<f64> {
    number.as_float().or(number.whole().map(|whole| whole as f64)).or_else(|| match number.kind() {
        Kind::Big => big::to_float(&big::of(number)?),
        Kind::Decimal => number.get::<Decimal>()?.to_float(),
        _ => number.refused(m),
    })
}

/// The integer that `rounding` makes of any number.
pub(super) fn to_whole<'a>(m: M<'a>, number: Obj<'a>, rounding: fn(f64) -> f64) -> Out<'a> {
    match number.kind() {
        Kind::Bool | Kind::Int => number.whole().map(Obj::int),
        Kind::Big => Some(number),
        Kind::Float => match rounding(number.as_float()?) {
            whole if whole.abs() < 9e18 => Some(Obj::int(whole as i64)),
            whole if whole.is_nan() => m.raise(ValueError),
            whole => big::object(m, &num_traits::FromPrimitive::from_f64(whole)?),
        },
        Kind::Decimal => number.get::<Decimal>()?.to_whole(rounding).map(Obj::int),
        _ => number.refused(m),
    }
}

/// Up to 16 digits, and nothing else.
#[inline(always)]
fn plain_int(text: &[u8]) -> Option<i64> {
    if let spare @ ..8 = 8_usize.wrapping_sub(text.len()) {
        // Pairs of digits become numbers, then fours, then all eight.
        let digits = (short::words(text) as u64 ^ 0x3030_3030_3030_3030) << (8 * spare);
        need((digits | digits.wrapping_add(0x7676_7676_7676_7676)) & 0x8080_8080_8080_8080 == 0)?;
        let pairs = (digits.wrapping_mul(10 << 8 | 1) >> 8) & 0x00ff_00ff_00ff_00ff;
        let fours = (pairs.wrapping_mul(100 << 16 | 1) >> 16) & 0x0000_ffff_0000_ffff;
        return Some((fours.wrapping_mul(10_000 << 32 | 1) >> 32) as i64);
    }
    let spare = 16_usize.checked_sub(text.len()).filter(|&spare| spare < 16)?;
    sixteen_digits(
        &(short::words(text) << (8 * spare)).to_le_bytes(),
        &(u128::MAX << (8 * spare)).to_le_bytes(),
    )
    .map(|number| number as i64)
}

/// The text without the spaces around it. It declines if Python might read more in it than ASCII digits.
fn numeral<'a>(m: M<'a>, text: Text<'a>) -> Option<&'a [u8]> {
    for (code, _) in text.characters() {
        let is_wide = code >= 0x80 && !text.is_bytes;
        need(!matches!(code, 0x5f | 0x1c..=0x1f))?;
        need(!(is_wide && (m.has_trait(code, Trait::Decimal)? || m.has_trait(code, Trait::Space)?)))?;
    }
    strings::without_spaces(m, text, [true; 2])
}

fn parse_int<'a>(m: M<'a>, given: Text<'a>, base: u32) -> Out<'a> {
    let text = numeral(m, given)?;
    let (is_negative, digits) = crate::typed::decimal::split_sign(text);
    let digits = match (base, digits) {
        (16, [b'0', b'x' | b'X', rest @ ..])
        | (8, [b'0', b'o' | b'O', rest @ ..])
        | (2, [b'0', b'b' | b'B', rest @ ..]) => rest,
        _ => digits,
    };
    if digits.is_empty() || !digits.iter().all(|&digit| char::from(digit).is_digit(base)) {
        let words = "invalid literal for int() with base 10: ";
        return if base == 10 { m.raise_about(ValueError, words, given.into()) } else { m.raise(ValueError) };
    }
    let number = big::parse(m, digits, base)?;
    if is_negative { signed(m, number, Sub) } else { Some(number) }
}

fn parse_float<'a>(m: M<'a>, text: Text<'a>) -> Option<f64> {
    let refused = || m.raise_about(ValueError, "could not convert string to float: ", text.into());
    fast_float2::parse(text.bytes)
        .ok()
        .or_else(|| fast_float2::parse(numeral(m, text)?).ok().or_else(refused))
}

fn round_float(number: f64, places: i64) -> Option<f64> {
    if !number.is_finite() {
        return Some(number);
    }
    if let Ok(places @ 0..=22) = usize::try_from(places) {
        // The scale is exact, so away from a tie the product's own rounding cannot change the result.
        let scale = (0..places).fold(1.0, |scale, _| scale * 10.0);
        let scaled: f64 = number * scale;
        if scaled.abs() < 1e12 && (scaled.fract().abs() - 0.5).abs() > 1e-3 {
            return Some(scaled.round() / scale);
        }
        return format!("{number:.places$}").parse().ok();
    }
    need(places < 0 && number.abs() < 1e15)?;
    // A fraction only breaks a tie, so half of one stands for it.
    let doubled = 2 * number as i64 + if number.fract() == 0.0 { 0 } else { number.signum() as i64 };
    Some((round_int(5 * doubled, places.checked_sub(1)?)? as f64 / 10.0).copysign(number))
}

fn round_int(number: i64, places: i64) -> Option<i64> {
    if places >= 0 {
        return Some(number);
    }
    let unit = 10_i64.checked_pow(places.unsigned_abs().try_into().ok()?)?;
    decimal::divide(number.into(), unit.into(), decimal::Rounding::HalfEven)
        .checked_mul(unit.into())?
        .try_into()
        .ok()
}
