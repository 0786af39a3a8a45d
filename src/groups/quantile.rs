//! A group's median or other quantile: the two values around it, and the point between those.

use serde::{Deserialize, Serialize};

use super::{Store, item};
use crate::Result;
use crate::typed::Token;
use crate::typed::fixed::Decimal;

#[derive(Clone, Copy, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Quantile {
    /// The mean of the middle two, which may differ in its last bit from the point halfway between them.
    Median,
    At(f64),
}

/// Finds values by rank without sorting them, where all are numbers of one kind.
#[derive(Default)]
pub struct Ranks {
    /// Integers that are in the values' order, each with its count.
    entries: Vec<(i64, u64)>,
    kind: Option<Kind>,
}

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Float,
    /// With its exponent.
    Decimal(i32),
}

impl Quantile {
    /// The rank of the lower value, from 0, and how far it is from there to the next.
    pub fn place(self, count: u64) -> (u64, f64) {
        let place = (count - 1) as f64 * if let Self::At(share) = self { share } else { 0.5 };
        (place as u64, place.fract())
    }

    /// `None` if only the host can tell. Decimals are exact, if they have no more than these digits.
    pub fn between<'a>(self, [low, high]: [Token<'a>; 2], count: u64, digits: u32) -> Option<Token<'a>> {
        let rest = self.place(count).1;
        Some(match (as_float(low), as_float(high), self) {
            (Some(low), Some(high), _) if rest == 0.0 || low == high => Token::Float(low),
            _ if rest == 0.0 => low,
            (Some(low), Some(high), Self::Median) => Token::Float(low.midpoint(high)),
            (Some(low), Some(high), _) if (high - low).is_infinite() => {
                Token::Float(low * (1.0 - rest) + high * rest)
            }
            // As NumPy does it, from the nearer of the two.
            (Some(low), Some(high), _) if rest < 0.5 => Token::Float(low + (high - low) * rest),
            (Some(low), Some(high), _) => Token::Float(high - (high - low) * (1.0 - rest)),
            _ => {
                let [Token::Decimal(low), Token::Decimal(high)] = [low, high] else { return None };
                Token::Decimal(self.between_decimals(low, high, count).filter(|_| digits >= 19)?)
            }
        })
    }

    fn between_decimals(self, low: Decimal, high: Decimal, count: u64) -> Option<Decimal> {
        let share = match self {
            Self::Median => Decimal { units: 5, exponent: -1 },
            Self::At(share) => Decimal::parse(ryu::Buffer::new().format_finite(share).as_bytes())?,
        };
        let (usual, one) =
            (low.exponent.min(high.exponent), 10_i128.checked_pow(share.exponent.unsigned_abs())?);
        let rest = i128::from(share.units) * i128::from(count - 1)
            - i128::from(self.place(count).0).checked_mul(one)?;
        let (low, high) = (low.units_at(usual)?, high.units_at(usual)?);
        let mut units = low.checked_mul(one)?.checked_add(high.checked_sub(low)?.checked_mul(rest)?)?;
        let mut exponent = usual + share.exponent;
        while exponent < usual && units % 10 == 0 {
            (units, exponent) = (units / 10, exponent + 1);
        }
        Some(Decimal { units: units.try_into().ok()?, exponent })
    }
}

/// Only if the float is exact.
#[inline(always)]
fn as_float(value: Token) -> Option<f64> {
    match value {
        Token::Int(number) if number.unsigned_abs() <= 1 << 53 => Some(number as f64),
        // Adding zero turns -0.0 into 0.0.
        Token::Float(number) => Some(number + 0.0),
        _ => None,
    }
}

/// From a float's bits to an integer in the same order, and back.
#[inline(always)]
fn ordered(bits: i64) -> i64 {
    bits ^ ((bits >> 63) as u64 >> 1) as i64
}

impl Ranks {
    /// Says whether it can take these values.
    pub fn load(&mut self, values: &Store) -> bool {
        self.entries.clear();
        self.kind = None;
        let add = |(count, value)| {
            let (kind, order) = match Token::peek(value) {
                Token::Decimal(number) => (Kind::Decimal(number.exponent), number.units),
                other => (
                    Kind::Float,
                    ordered(as_float(other).filter(|number| !number.is_nan())?.to_bits() as i64),
                ),
            };
            (*self.kind.get_or_insert(kind) == kind).then(|| self.entries.push((order, count)))
        };
        values.in_memory().and_then(|items| item::all(items).try_for_each(add)).is_some()
    }

    /// The value of this rank, and the next one or else the same.
    pub fn around(&mut self, mut rank: u64) -> [Token<'static>; 2] {
        let (mut entries, mut next) = (&mut self.entries[..], None);
        while entries.len() > 24 {
            let middle = entries.len() / 2;
            let (below, &mut (pivot, _), _) = entries.select_nth_unstable_by_key(middle, |entry| entry.0);
            let weight: u64 = below.iter().map(|entry| entry.1).sum();
            if rank < weight {
                (entries, next) = (&mut entries[..middle], Some(pivot));
            } else {
                (entries, rank) = (&mut entries[middle..], rank - weight);
            }
        }
        entries.sort_unstable_by_key(|entry| entry.0);
        let of_rank = |mut rank: u64| {
            entries
                .iter()
                .find(|entry| rank.checked_sub(entry.1).map(|rest| rank = rest).is_none())
                .map(|entry| entry.0)
        };
        let low = of_rank(rank).expect("a rank is below the count");
        [low, of_rank(rank + 1).or(next).unwrap_or(low)].map(|order| match self.kind {
            Some(Kind::Decimal(exponent)) => Token::Decimal(Decimal { units: order, exponent }),
            _ => Token::Float(f64::from_bits(ordered(order) as u64)),
        })
    }
}

/// As `Ranks::around`, for any values that are sorted.
pub fn around_in_sorted(values: &Store, rank: u64) -> Result<[Vec<u8>; 2]> {
    let of_rank = |rank: u64| -> Result<_> {
        let (page, mut end) = values.locate(rank);
        let items = values.page(page)?;
        let found = item::all(&items).find(|(count, _)| {
            end += count;
            end > rank
        });
        Ok(found.expect("a page holds its values").1.to_vec())
    };
    Ok([of_rank(rank)?, of_rank((rank + 1).min(values.len() - 1))?])
}
