//! The exact sum of a group's values and of their squares, from which its standard deviation is rounded once.

use num_bigint::BigInt;
use num_traits::{Float, Zero};

use super::item;
use crate::typed::{Token, fraction};

/// A decimal whose exponent is beyond this counts as its float.
const LARGEST_EXPONENT: u32 = 5000;

/// Sums are in units of two to the first of these powers, times ten to the second.
type Scale = [i32; 2];

#[derive(Clone, Copy, Default)]
struct Near {
    scale: Scale,
    sum: i128,
    squares: u128,
}

#[derive(Default)]
pub struct Moments {
    count: u64,
    /// Values of one scale add up here, until they overflow or another scale needs the place.
    near: [Near; 8],
    scale: Scale,
    sum: BigInt,
    squares: BigInt,
    is_undefined: bool,
}

impl Moments {
    /// Takes an item: a number, or what `write` made.
    #[inline]
    pub fn add(&mut self, count: u64, mut value: &[u8]) {
        self.count += count;
        match Token::read(&mut value) {
            Token::Int(number) => self.add_units(count, number, [0, 0]),
            Token::Float(number) => self.add_float(count, number),
            Token::Decimal(number) => self.add_units(count, number.units, [0, number.exponent]),
            Token::BigInt(text) | Token::DecimalText(text) => self.add_text(count, text),
            _ => {
                let [Token::Int(twos), Token::Int(tens), Token::Bytes(sum), Token::Bytes(squares)] =
                    std::array::from_fn(|_| Token::read(&mut value))
                else {
                    unreachable!("any other value is refused when it is emitted")
                };
                let [sum, squares] = [sum, squares].map(BigInt::from_signed_bytes_le);
                self.add_sums([twos as i32, tens as i32], sum, squares);
            }
        }
    }

    fn add_float(&mut self, count: u64, number: f64) {
        self.is_undefined |= !number.is_finite();
        if number.is_finite() {
            // Four neighbouring exponents share a scale.
            let (mantissa, exponent, sign) = number.integer_decode();
            let units = (mantissa << (exponent & 3)) as i64 * i64::from(sign);
            self.add_units(count, units, [(exponent & !3).into(), 0]);
        }
    }

    #[cold]
    fn add_text(&mut self, count: u64, text: &[u8]) {
        let text = String::from_utf8_lossy(text);
        let (digits, exponent) = text.split_once(['e', 'E']).unwrap_or((&text, "0"));
        let (whole, places) = digits.split_once('.').unwrap_or((digits, ""));
        let exponent =
            exponent.parse::<i32>().ok().filter(|exponent| exponent.unsigned_abs() <= LARGEST_EXPONENT);
        match [whole, places].concat().parse::<BigInt>().ok().zip(exponent) {
            Some((units, exponent)) => {
                self.add_sums([0, exponent - places.len() as i32], &units * count, &units * &units * count)
            }
            None => self.add_float(count, text.parse().unwrap_or(f64::NAN)),
        }
    }

    #[inline(always)]
    fn add_units(&mut self, count: u64, units: i64, scale: Scale) {
        if units == 0 {
            return;
        }
        let (place, square) =
            ((scale[0] / 4 + scale[1]) as usize % 8, u128::from(units.unsigned_abs()).pow(2));
        if self.near[place].scale != scale || self.near[place].squares >= 1 << 126 {
            self.empty(place);
        }
        let near = &mut self.near[place];
        // The sum is never larger than that of the squares.
        match square.checked_mul(count.into()).filter(|&squares| squares < 1 << 126) {
            Some(squares) => {
                let sum = near.sum + i128::from(units) * i128::from(count);
                *near = Near { scale, sum, squares: near.squares + squares };
            }
            None => self.add_sums(scale, BigInt::from(units) * count, BigInt::from(square) * count),
        }
    }

    fn empty(&mut self, place: usize) {
        if let Near { scale, sum, squares: squares @ 1.. } = std::mem::take(&mut self.near[place]) {
            self.add_sums(scale, sum.into(), squares.into());
        }
    }

    fn add_sums(&mut self, scale: Scale, mut sum: BigInt, mut squares: BigInt) {
        if self.squares.is_zero() {
            return (self.scale, self.sum, self.squares) = (scale, sum, squares);
        }
        let least = [0, 1].map(|at| scale[at].min(self.scale[at]));
        for (own, sum, squares) in
            [(scale, &mut sum, &mut squares), (self.scale, &mut self.sum, &mut self.squares)]
        {
            let [twos, tens] = [0, 1].map(|at| own[at].abs_diff(least[at]));
            *sum <<= twos;
            *squares <<= 2 * twos;
            if tens > 0 {
                *sum *= BigInt::from(10).pow(tens);
                *squares *= BigInt::from(100).pow(tens);
            }
        }
        self.scale = least;
        self.sum += sum;
        self.squares += squares;
    }

    /// Appends one item that stands for all the values.
    pub fn write(mut self, out: &mut Vec<u8>) {
        if self.is_undefined {
            return item::write_number(out, self.count, Token::Float(f64::NAN));
        }
        (0..8).for_each(|place| self.empty(place));
        let (mut tokens, sums) = (Vec::new(), [self.sum, self.squares].map(|sum| sum.to_signed_bytes_le()));
        Token::Tuple(4).write(&mut tokens);
        self.scale.iter().for_each(|&power| Token::Int(power.into()).write(&mut tokens));
        sums.iter().for_each(|sum| Token::Bytes(sum).write(&mut tokens));
        item::write(out, self.count, &tokens);
    }

    /// That of a sample, which one value does not have.
    pub fn stdev(mut self) -> Option<f64> {
        if self.count < 2 || self.is_undefined {
            return (self.count >= 2).then_some(f64::NAN);
        }
        (0..8).for_each(|place| self.empty(place));
        let (mut above, [twos, tens]) = (self.squares * self.count - &self.sum * &self.sum, self.scale);
        let mut below = BigInt::from(u128::from(self.count) * u128::from(self.count - 1));
        if above.is_zero() {
            return Some(0.0);
        }
        if tens != 0 {
            *(if tens > 0 { &mut above } else { &mut below }) *= BigInt::from(100).pow(tens.unsigned_abs());
        }
        // The root is taken near 1, where no float overflows.
        let shift = (above.bits() as i32 - below.bits() as i32) / 2;
        let root = fraction::root(&(above << (-2 * shift).max(0)), &(below << (2 * shift).max(0)))?;
        let power = (shift + twos).clamp(-1100, 1100);
        Some(root * 2_f64.powi(power / 2) * 2_f64.powi(power - power / 2))
    }
}
