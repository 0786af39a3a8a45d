//! Integers past 64 bits, as hashes and checksums make them, and exact fractions.

use num_bigint::BigInt;
use num_integer::Integer;
use num_traits::{Float, Signed, ToPrimitive, Zero};

use super::Decimal;
use super::prelude::*;
use crate::compile::ir::Operator::{self, *};
pub use crate::typed::fraction::{quotient, root};

/// Python may be set to refuse numbers of 640 digits as text. Larger ones than this are left to it.
const MOST_BITS: u64 = 2048;

pub fn of(number: Obj) -> Option<BigInt> {
    number.whole().map(BigInt::from).or_else(|| number.as_big().map(BigInt::from_signed_bytes_le))
}

pub fn object<'a>(m: M<'a>, number: &BigInt) -> Out<'a> {
    need(number.bits() <= MOST_BITS)?;
    number.to_i64().map(Obj::int).or_else(|| m.keep(&number.to_signed_bytes_le()).map(Obj::big))
}

pub fn parse<'a>(m: M<'a>, digits: &[u8], base: u32) -> Out<'a> {
    let small = i64::from_str_radix(str::from_utf8(digits).ok().filter(|digits| digits.len() < 600)?, base);
    small.ok().map(Obj::int).or_else(|| object(m, &BigInt::parse_bytes(digits, base)?))
}

pub fn digits(number: Obj) -> Option<String> {
    of(number).map(|number| number.to_string())
}

pub fn to_float(number: &BigInt) -> Option<f64> {
    quotient(number, &1.into())
}

/// Any finite number as a fraction.
pub fn ratio(number: Obj) -> Option<(BigInt, BigInt)> {
    let (units, base, exponent) = match number.kind() {
        Kind::Float => {
            let (mantissa, exponent, sign) =
                number.as_float().filter(|number| number.is_finite())?.integer_decode();
            (BigInt::from(mantissa) * sign, 2, i32::from(exponent))
        }
        Kind::Decimal => number.get::<Decimal>().map(|number| (number.units.into(), 10, number.exponent))?,
        _ => (of(number)?, 1, 0),
    };
    let scale = BigInt::from(base).pow(exponent.unsigned_abs());
    Some(if exponent < 0 { (units, scale) } else { (units * scale, 1.into()) })
}

/// A divisor is not zero.
pub(super) fn binary<'a>(m: M<'a>, operator: Operator, one: BigInt, other: BigInt) -> Out<'a> {
    let small = || other.to_u32().filter(|&small| u64::from(small) <= MOST_BITS);
    let result = match operator {
        Add => one + other,
        Sub => one - other,
        Mult => one * other,
        Div => {
            return quotient(&(&one * other.signum()), &other.abs())
                .filter(|_| !one.is_zero())
                .map(Obj::float);
        }
        FloorDiv => one.div_floor(&other),
        Mod => one.mod_floor(&other),
        Pow => one.pow(small().filter(|&exponent| one.bits() * u64::from(exponent) <= 2 * MOST_BITS)?),
        LShift => one << small()?,
        RShift => one >> small()?,
        BitOr => one | other,
        BitXor => one ^ other,
        BitAnd => one & other,
    };
    object(m, &result)
}
