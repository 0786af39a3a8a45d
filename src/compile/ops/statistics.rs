//! The `statistics` module, which sums exactly and rounds once.

use num_bigint::BigInt;
use num_integer::Integer;
use num_traits::{Float, Zero};

use super::numbers::to_float;
use super::prelude::*;
use super::{big, binary, dicts, sorting};
use crate::compile::ir::Operator::{Add, Div, Mult};

pub fn define(t: &mut Table) {
    t.function("statistics.mean(data)", |m, [data]| {
        let sums = Sums::of(some(m, data)?, false)?;
        sums.typed(m, &sums.plain, &(BigInt::from(sums.count) << sums.places))
    });
    t.function("statistics.fmean(data)", |m, [data]| {
        let items = some(m, data)?;
        Some(Obj::float(float_sum(m, items)? / items.len() as f64))
    });
    for (declaration, lost, is_root) in [
        ("statistics.variance(data)", 1, false),
        ("statistics.pvariance(data)", 0, false),
        ("statistics.stdev(data)", 1, true),
        ("statistics.pstdev(data)", 0, true),
    ] {
        t.function(declaration, move |m, [data]| {
            // Python 3.10 rounds along the way.
            need(m.habits().minor_version > 10)?;
            let sums = Sums::of(some(m, data)?, true)?;
            need(sums.count > lost).or_else(|| m.raise(StatisticsError))?;
            let above = &sums.squares * sums.count - &sums.plain * &sums.plain;
            let below = (BigInt::from(sums.count) * (sums.count - lost)) << (2 * sums.places);
            if is_root { big::root(&above, &below).map(Obj::float) } else { sums.typed(m, &above, &below) }
        });
    }
    t.function("statistics.median(data)", |m, [data]| match middle(m, data)? {
        (low, None) => Some(low),
        (low, Some(high)) => binary(m, Div, binary(m, Add, low, high)?, Obj::int(2)),
    });
    t.function("statistics.median_low(data)", |m, [data]| Some(middle(m, data)?.0));
    t.function("statistics.median_high(data)", |m, [data]| {
        middle(m, data).map(|(low, high)| high.unwrap_or(low))
    });
    t.function("statistics.quantiles(data, *, n=, method=)", |m, [data, parts, method]| {
        let is_inclusive = [&b"exclusive"[..], b"inclusive"]
            .iter()
            .position(|&name| method.given().map_or(name[0] == b'e', |given| given.as_str() == Some(name)))?
            == 1;
        quantiles(
            m,
            sorting::sorted(m, data, Obj::NONE, false).or_else(|| m.decline())?.items(),
            parts.whole_or(4)?,
            is_inclusive,
        )
    });
    t.function("statistics.mode(data)", |m, [data]| {
        let counts = Dict::new(m, Flavor::Counter, 4)?;
        dicts::tally(m, counts, Obj::tuple(some(m, data)?), Add)?;
        Some(counts.entries().min_by_key(|(_, count)| std::cmp::Reverse(count.as_int()))?.0)
    });
}

/// Python uses each item as it comes, so it may refuse one before the iterator gets as far as raising.
pub(super) fn gathered<'a>(m: M<'a>, data: Obj<'a>) -> Option<&'a [Slot<'a>]> {
    m.items(data).or_else(|| m.decline())
}

fn some<'a>(m: M<'a>, data: Obj<'a>) -> Option<&'a [Slot<'a>]> {
    let items = gathered(m, data)?;
    if items.is_empty() { m.raise(StatisticsError) } else { Some(items) }
}

/// Each cut is a weighted mean of two neighbours. Python's versions differ on fewer than two items.
fn quantiles<'a>(m: M<'a>, items: &[Slot<'a>], parts: i64, is_inclusive: bool) -> Out<'a> {
    let length = items.len() as i64;
    need(length > 1 && (1..10_000).contains(&parts))?;
    let cut = |nth: usize| {
        let scaled = (nth as i64 + 1) * if is_inclusive { length - 1 } else { length + 1 };
        let whole = if is_inclusive { scaled / parts } else { (scaled / parts).clamp(1, length - 1) };
        let (low, rest) = ((whole - i64::from(!is_inclusive)) as usize, scaled - whole * parts);
        let weighted = |at: usize, weight| binary(m, Mult, items.get(at)?.get(), Obj::int(weight));
        binary(
            m,
            Div,
            binary(m, Add, weighted(low, parts - rest)?, weighted(low + 1, rest)?)?,
            Obj::int(parts),
        )
    };
    m.list(parts as usize - 1, cut).map(Obj::of)
}

/// The middle item, or the two.
fn middle<'a>(m: M<'a>, data: Obj<'a>) -> Option<(Obj<'a>, Option<Obj<'a>>)> {
    let items = sorting::sorted(m, Obj::tuple(some(m, data)?), Obj::NONE, false)?.items();
    Some((
        items[(items.len() - 1) / 2].get(),
        items.len().is_multiple_of(2).then(|| items[items.len() / 2].get()),
    ))
}

pub(super) fn float_sum<'a>(m: M<'a>, items: &[Slot<'a>]) -> Option<f64> {
    let floats = m.list(items.len(), |at| to_float(m, items[at].get()).map(Obj::float))?.items();
    // Python's sum of nothing but negative zeros depends on its version.
    need(floats.is_empty() || !floats.iter().all(|number| number.get().is_twin_of(Obj::float(-0.0))))?;
    let sums = Sums::of(floats, false)?;
    big::quotient(&sums.plain, &(BigInt::from(1) << sums.places))
}

/// Exact sums of integers and floats, in units of two to the minus `places`.
struct Sums {
    count: usize,
    places: usize,
    plain: BigInt,
    squares: BigInt,
    has_floats: bool,
}

impl Sums {
    fn of(items: &[Slot], with_squares: bool) -> Option<Self> {
        let parts = |item: &Slot| match item.get().as_float() {
            None => Some((item.get().as_int()?, 0)),
            Some(0.0) => Some((0, 0)),
            Some(number) => {
                let (mantissa, exponent, sign) =
                    Some(number).filter(|number| number.abs() < 1e100)?.integer_decode();
                let zeros = mantissa.trailing_zeros();
                Some(((mantissa >> zeros) as i64 * i64::from(sign), i32::from(exponent) + zeros as i32))
            }
        };
        let places = items.iter().try_fold(0, |places, item| Some(places.max(-parts(item)?.1)))?;
        let (mut plain, mut squares, mut near) = (BigInt::zero(), BigInt::zero(), [0_i128; 2]);
        for item in items {
            let (units, exponent) = parts(item)?;
            let shift = (exponent + places) as u32;
            let small = (shift < 64).then(|| i128::from(units) << shift);
            let square =
                small.and_then(|small| if with_squares { small.checked_mul(small) } else { Some(0) });
            match small
                .and_then(|small| near[0].checked_add(small))
                .zip(square.and_then(|square| near[1].checked_add(square)))
            {
                Some(sums) => near = sums.into(),
                None => {
                    plain += BigInt::from(units) << shift;
                    squares += BigInt::from(i128::from(units).pow(2)) << (2 * shift);
                }
            }
        }
        let has_floats = items.iter().any(|item| item.get().is(Kind::Float));
        Some(Self {
            count: items.len(),
            places: places as usize,
            plain: plain + near[0],
            squares: squares + near[1],
            has_floats,
        })
    }

    /// A fraction as an integer, if it and all the data are that, and else as a float.
    fn typed<'a>(&self, m: M<'a>, above: &BigInt, below: &BigInt) -> Out<'a> {
        if !self.has_floats && above.is_multiple_of(below) {
            return big::object(m, &(above / below));
        }
        big::quotient(above, below).map(Obj::float)
    }
}
