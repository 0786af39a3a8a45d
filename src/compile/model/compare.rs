//! Truth, equality, order and hashes, as Python has them.

use std::cmp::Ordering;

use super::{Deque, Dict, Flavor, Kind, Obj, Range, Set, Slot, Values, View};
use crate::compile::ir::Form;
use crate::compile::ops::{Decimal, big};
use crate::compile::{M, need};
use crate::typed::short;

impl<'a> Obj<'a> {
    #[inline(always)]
    pub fn truth(self, m: M<'a>) -> Option<bool> {
        match self.whole() {
            Some(number) => Some(number != 0),
            None if self.is(Kind::None) => Some(false),
            None => self.text().map(|text| !text.bytes.is_empty()).or_else(|| self.other_truth(m)),
        }
    }

    fn other_truth(self, m: M<'a>) -> Option<bool> {
        Some(match self.kind() {
            Kind::Float => self.as_float()? != 0.0,

            Kind::Decimal => self.get::<Decimal>()?.units != 0,
            Kind::Duration => self.as_duration()? != 0,
            Kind::Tuple | Kind::List | Kind::Dict | Kind::Set => self.len(m)? > 0,
            Kind::Deque | Kind::Range | Kind::View | Kind::Values => self.len(m)? > 0,
            Kind::Absent => return None,
            _ => true,
        })
    }

    #[inline(always)]
    pub fn len(self, m: M<'a>) -> Option<usize> {
        let narrow = self.text().filter(|text| text.is_narrow).map(|text| text.bytes.len());
        narrow.or(self.items().map(<[_]>::len)).or_else(|| self.other_len(m))
    }

    fn other_len(self, m: M<'a>) -> Option<usize> {
        Some(match self.kind() {
            Kind::Str | Kind::Bytes => self.text()?.len(m)?,
            Kind::Tuple | Kind::List | Kind::Deque => self.sequence()?.len(),
            Kind::Dict | Kind::Set => self.table()?.filled(m)?.len(),
            Kind::View => self.get::<View>()?.0.len(),
            Kind::Range => self.get::<Range>()?.length,
            Kind::Values => self.get::<Values>()?.len(),
            _ => return self.refused(m),
        })
    }

    pub fn is_number(self) -> bool {
        matches!(self.kind(), Kind::Bool | Kind::Int | Kind::Float | Kind::Big | Kind::Decimal)
    }

    fn is_nan(self) -> bool {
        self.as_float().is_some_and(f64::is_nan)
    }

    /// Whether it equals nothing of another kind, but for one number and another.
    fn is_data(self) -> bool {
        self.kind() as u8 <= Kind::Instance as u8
    }
}

/// `one == other`.
#[inline(always)]
pub fn equal<'a>(m: M<'a>, one: Obj<'a>, other: Obj<'a>) -> Option<bool> {
    match (one.as_str(), other.as_str()) {
        (Some(one), Some(other)) => Some(short::are_equal(one, other)),
        _ if one.is(Kind::Int) && other.is(Kind::Int) => Some(one.is_twin_of(other)),
        _ => equal_otherwise(m, one, other),
    }
}

/// Equality within a container, where an object equals itself. Only for a NaN does that differ.
#[inline(always)]
pub fn same<'a>(m: M<'a>, one: Obj<'a>, other: Obj<'a>) -> Option<bool> {
    need(!(one.is_nan() && other.is_nan()))?;
    equal(m, one, other)
}

fn equal_otherwise<'a>(m: M<'a>, one: Obj<'a>, other: Obj<'a>) -> Option<bool> {
    if one.is_number() && other.is_number() {
        return Some(order_numbers(one, other)? == Some(Ordering::Equal));
    }
    if one.kind() != other.kind() {
        if let Some((values, list)) =
            [(one, other), (other, one)].into_iter().find(|(one, _)| one.is(Kind::Values))
        {
            return if list.is(Kind::List) {
                all_same(m, m.items(values)?, list.items()?)
            } else {
                Some(false)
            };
        }
        let is_scalar = |object: Obj| (object.kind() as u8) < Kind::Tuple as u8;
        return ((one.is_data() && other.is_data()) || is_scalar(one) || is_scalar(other)).then_some(false);
    }
    match one.kind() {
        Kind::None | Kind::Date | Kind::Duration | Kind::Zone | Kind::Operation => {
            Some(one.is_twin_of(other))
        }

        Kind::Bytes => Some(one.text()?.bytes == other.text()?.bytes),
        Kind::Time | Kind::DateTime => {
            let (one, other) = (one.clock()?, other.clock()?);
            Some(one.offset.is_some() == other.offset.is_some() && one.utc() == other.utc())
        }
        Kind::Tuple | Kind::List => all_same(m, one.items()?, other.items()?),
        Kind::Deque => all_same(m, one.get::<Deque>()?.items.items(), other.sequence()?),
        Kind::Instance if one.class() != other.class() => Some(false),
        Kind::Instance => all_same(m, one.fields()?, other.fields()?),
        Kind::Dict | Kind::Set => equal_tables(m, one.table()?.filled(m)?, other.table()?.filled(m)?),
        _ => None,
    }
}

fn all_same<'a>(m: M<'a>, one: &[Slot<'a>], other: &[Slot<'a>]) -> Option<bool> {
    Some(one.len() == other.len() && first_difference(m, one, other)?.is_none())
}

fn first_difference<'a>(m: M<'a>, one: &[Slot<'a>], other: &[Slot<'a>]) -> Option<Option<[Obj<'a>; 2]>> {
    m.nested(|| {
        for (one, other) in one.iter().zip(other) {
            if !same(m, one.get(), other.get())? {
                return Some(Some([one.get(), other.get()]));
            }
        }
        Some(None)
    })
}

fn equal_tables<'a>(m: M<'a>, one: &Dict<'a>, other: &Dict<'a>) -> Option<bool> {
    // Two counters ignore their zeros, and two ordered dicts mind their order.
    need(!matches!(
        (one.flavor, other.flavor),
        (Flavor::Counter, Flavor::Counter) | (Flavor::Ordered, Flavor::Ordered)
    ))?;
    if one.len() != other.len() {
        return Some(false);
    }
    m.nested(|| {
        for (key, value) in one.entries() {
            let found = other.find(m, key)?;
            if found.is(Kind::Absent) || !same(m, value, found)? {
                return Some(false);
            }
        }
        Some(true)
    })
}

/// `one < other`, where no NaN takes part, so that the order is total.
#[inline(always)]
pub fn is_less<'a>(m: M<'a>, one: Obj<'a>, other: Obj<'a>) -> Option<bool> {
    need(!one.is(Kind::Set))?;
    Some(order(m, one, other)?? == Ordering::Less)
}

/// How two objects compare. The inner `None` is neither less, equal nor greater, as a NaN is.
#[inline(always)]
pub fn order<'a>(m: M<'a>, one: Obj<'a>, other: Obj<'a>) -> Option<Option<Ordering>> {
    match (one.as_int(), other.as_int()) {
        (Some(one), Some(other)) => Some(Some(one.cmp(&other))),
        _ => order_otherwise(m, one, other),
    }
}

fn order_otherwise<'a>(m: M<'a>, one: Obj<'a>, other: Obj<'a>) -> Option<Option<Ordering>> {
    if one.is_number() && other.is_number() {
        // A decimal raises when it is ordered against a NaN.
        return order_numbers(one, other)
            .filter(|order| order.is_some() || !(one.is(Kind::Decimal) || other.is(Kind::Decimal)));
    }
    if one.kind() != other.kind() {
        return if one.is(Kind::None) { one } else { other }.refused(m);
    }
    Some(Some(match one.kind() {
        Kind::Str | Kind::Bytes => one.text()?.bytes.cmp(other.text()?.bytes),
        Kind::Date => one.as_date().cmp(&other.as_date()),
        Kind::Duration => one.as_duration().cmp(&other.as_duration()),
        Kind::Time | Kind::DateTime => {
            let (one, other) = (one.clock()?, other.clock()?);
            need(one.offset.is_some() == other.offset.is_some()).map(|()| one.utc().cmp(&other.utc()))?
        }
        Kind::Tuple | Kind::List => match first_difference(m, one.items()?, other.items()?)? {
            Some([one, other]) => return need(!one.is(Kind::Set)).and_then(|()| order(m, one, other)),
            None => one.items()?.len().cmp(&other.items()?.len()),
        },
        Kind::Set => {
            let (one, other) = (one.get::<Set>()?, other.get::<Set>()?);
            let (small, large) = if one.0.len() <= other.0.len() { (one, other) } else { (other, one) };
            let is_within =
                small.members().try_fold(true, |all, member| Some(all && large.0.has(m, member)?))?;
            return Some(is_within.then(|| one.0.len().cmp(&other.0.len())));
        }
        _ => return None,
    }))
}

fn order_numbers(one: Obj, other: Obj) -> Option<Option<Ordering>> {
    // Up to 2^53 an integer is exactly a float.
    let exact = |number: Obj| {
        number
            .as_float()
            .or(number.whole().filter(|whole| whole.unsigned_abs() <= 1 << 53).map(|whole| whole as f64))
    };
    if let (Some(one), Some(other)) = (exact(one), exact(other)) {
        return Some(one.partial_cmp(&other));
    }
    if let (Some(one), Some(other)) = (Decimal::of(one), Decimal::of(other))
        && let Some(order) = one.compare(other)
    {
        return Some(Some(order));
    }
    match (one.as_float(), other.as_float()) {
        (Some(wild), _) if !wild.is_finite() => Some(wild.partial_cmp(&0.0)),
        (_, Some(wild)) if !wild.is_finite() => Some(0.0.partial_cmp(&wild)),
        _ => {
            let ((a, b), (c, d)) = (big::ratio(one)?, big::ratio(other)?);
            Some(Some((a * d).cmp(&(c * b))))
        }
    }
}

/// Equal objects have equal hashes. It is not CPython's hash. A NaN, which is found by its identity, declines.
#[inline(always)]
pub fn hash<'a>(m: M<'a>, object: Obj<'a>) -> Option<u64> {
    match object.text() {
        Some(text) => Some(m.hasher().hash_one(text.bytes)),
        None => hash_otherwise(m, object),
    }
}

fn hash_otherwise<'a>(m: M<'a>, object: Obj<'a>) -> Option<u64> {
    let of = |number: i64| m.hasher().hash_one(number);
    let of_float = |number: f64| {
        of(if number as i64 as f64 == number { number as i64 } else { number.to_bits() as i64 })
    };
    Some(match object.kind() {
        Kind::None => 0,
        Kind::Bool | Kind::Int => of(object.whole()?),
        Kind::Float => of_float(object.as_float().filter(|number| !number.is_nan())?),
        Kind::Big => of_float(big::to_float(&big::of(object)?)?),
        Kind::Decimal => object
            .get::<Decimal>()
            .and_then(|number| number.whole().map(of).or(number.to_float().map(of_float)))?,
        Kind::Date => of(object.as_date()?.into()),
        Kind::Duration => of(object.as_duration()?),
        Kind::Time | Kind::DateTime => of(object.clock()?.utc()),
        Kind::Instance if m.class(object.class()).form != Form::FrozenDataclass => return None,
        Kind::Tuple | Kind::Instance => m.nested(|| {
            object
                .fields()?
                .iter()
                .try_fold(1, |all: u64, item| Some(of((all.rotate_left(5) ^ hash(m, item.get())?) as i64)))
        })?,
        Kind::Set => {
            let mut members = object.get::<Set>().filter(|set| set.is_frozen())?.members();
            m.nested(|| members.try_fold(2, |all: u64, member| Some(all.wrapping_add(hash(m, member)?))))?
        }
        _ => return None,
    })
}
