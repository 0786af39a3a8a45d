//! Fractions of large integers, rounded once to a float.

use num_bigint::{BigInt, Sign};
use num_integer::Integer;
use num_traits::{Signed, ToPrimitive, Zero};

/// The float nearest to a fraction whose denominator is positive, unless it is near the ends of floats' range.
pub fn quotient(above: &BigInt, below: &BigInt) -> Option<f64> {
    let shift = 60 + below.bits() as i64 - above.bits() as i64;
    let (whole, rest) = (above.abs() << shift.max(0)).div_rem(&(below << (-shift).max(0)));
    let magnitude = scaled(whole.to_u64()? | u64::from(!rest.is_zero()), -shift)?;
    Some(if above.sign() == Sign::Minus { -magnitude } else { magnitude })
}

/// The float nearest to the square root of a fraction.
pub fn root(above: &BigInt, below: &BigInt) -> Option<f64> {
    let shift = (120 + below.bits() as i64 - above.bits() as i64) / 2;
    let (above, below) = (above << (2 * shift).max(0), below << (-2 * shift).max(0));
    let whole = (&above / &below).sqrt();
    scaled(whole.to_u64()? | u64::from(&whole * &whole * below != above), -shift)
}

/// The last of the bits stands for all that were cut off, so that they round as the exact number would.
fn scaled(bits: u64, exponent: i64) -> Option<f64> {
    (exponent.abs() < 900).then(|| bits as f64 * f64::from_bits(((1023 + exponent) as u64) << 52))
}
