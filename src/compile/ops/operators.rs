//! Operators on any objects, and the `operator` module.

use std::cmp::Ordering;

use super::prelude::*;
use super::{decimal, dicts, formatting, index, lists, numbers, sets, strings, times};
use crate::compile::ir::Comparison::{self, *};
use crate::compile::ir::Operator::{self, *};

pub fn define(t: &mut Table) {
    for (declaration, operator) in [
        ("operator.add(a, b, /)", Add),
        ("operator.sub(a, b, /)", Sub),
        ("operator.mul(a, b, /)", Mult),
        ("operator.truediv(a, b, /)", Div),
        ("operator.floordiv(a, b, /)", FloorDiv),
        ("operator.mod(a, b, /)", Mod),
        ("operator.pow(a, b, /)", Pow),
        ("operator.or_(a, b, /)", BitOr),
        ("operator.and_(a, b, /)", BitAnd),
        ("operator.xor(a, b, /)", BitXor),
    ] {
        t.function(declaration, move |m, [one, other]| binary(m, operator, one, other));
    }
    for (declaration, comparison) in [
        ("operator.eq(a, b, /)", Eq),
        ("operator.ne(a, b, /)", NotEq),
        ("operator.lt(a, b, /)", Lt),
        ("operator.le(a, b, /)", LtE),
        ("operator.gt(a, b, /)", Gt),
        ("operator.ge(a, b, /)", GtE),
    ] {
        t.function(declaration, move |m, [one, other]| compare(m, comparison, one, other).map(Obj::bool));
    }
    t.function("operator.not_(a, /)", |m, [object]| Some(Obj::bool(!object.truth(m)?)));
    t.function("operator.contains(a, b, /)", |m, [items, item]| contains(m, items, item).map(Obj::bool));
    t.function("operator.getitem(a, b, /)", |m, [base, key]| index(m, base, key));
    t.member(&[Kind::Dict, Kind::List], "__getitem__(key, /)", |m, [base, key]| index(m, base, key));
    let item = t.function(".item(key, object)", |m, [key, base]| index(m, base, key));
    let items = t.function(".items(keys, object)", |m, [keys, base]| {
        let keys = keys.as_tuple()?;
        Some(Obj::tuple(m.list(keys.len(), |at| index(m, base, keys[at].get()))?.items()))
    });
    t.function("operator.itemgetter(*keys)", move |m, [keys]| match keys.as_tuple()? {
        [] => None,
        [key] => m.partial(Obj::operation(item), key.get()),
        _ => m.partial(Obj::operation(items), keys),
    });
}

#[inline(always)]
pub fn binary<'a>(m: M<'a>, operator: Operator, one: Obj<'a>, other: Obj<'a>) -> Out<'a> {
    let quick = match (one.as_int(), other.as_int()) {
        (Some(one), Some(other)) => numbers::on_integers(operator, one, other).map(Obj::int),
        _ => one
            .as_float()
            .zip(other.as_float())
            .and_then(|(one, other)| numbers::on_floats(operator, one, other))
            .map(Obj::float),
    };
    quick.or_else(|| binary_otherwise(m, operator, one, other))
}

fn binary_otherwise<'a>(m: M<'a>, operator: Operator, one: Obj<'a>, other: Obj<'a>) -> Out<'a> {
    use Kind::*;
    match (one.kind(), operator, other.kind()) {
        (Bool | Int | Float | Big, _, Bool | Int | Float | Big) => numbers::binary(m, operator, one, other),
        (Str | Bytes, Add, Str | Bytes) => one.text()?.joined(m, other.text()?),
        (Str, Mod, _) => formatting::percent(m, one.as_str()?, other),
        (Tuple, Add, Tuple) | (List, Add, List) => {
            let (head, tail) = (one.items()?, other.items()?);
            let item = |at: usize| head.get(at).or_else(|| tail.get(at - head.len())).map(Slot::get);
            Some(lists::like(one, m.list(head.len() + tail.len(), item)?))
        }
        (Str | Bytes | Tuple | List, Mult, Int | Bool) => repeat(m, one, other.whole()?),
        (Int | Bool, Mult, Str | Bytes | Tuple | List) => repeat(m, other, one.whole()?),
        (Decimal, _, Decimal | Int | Bool) | (Int | Bool, _, Decimal) => {
            decimal::binary(m, operator, one, other)
        }
        (Date | DateTime | Duration, _, _) | (_, _, Duration) => times::binary(m, operator, one, other),
        (Set | View, _, Set | View) => sets::binary(m, operator, one, other),
        (Dict, _, Dict) => dicts::binary(m, operator, one.dict(m)?, other.dict(m)?),
        (None, _, _) | (_, Add | Sub | Mult | Div | FloorDiv, None) if operator != BitOr => {
            m.raise(TypeError)
        }
        (Str, Add | Sub | Div, Int | Float) | (Int | Float, Add | Sub | Div, Str) => m.raise(TypeError),
        _ => Option::None,
    }
}

fn repeat<'a>(m: M<'a>, sequence: Obj<'a>, times: i64) -> Out<'a> {
    let times = times.max(0) as usize;
    if let Some(text) = sequence.text() {
        m.afford(text.bytes.len().saturating_mul(times))?;
        return Some(text.like(m.keep(&text.bytes.repeat(times))?));
    }
    let items = sequence.items()?;
    Some(lists::like(
        sequence,
        m.list(items.len().saturating_mul(times), |at| Some(items[at % items.len()].get()))?,
    ))
}

/// `one += other` and its like, which change a container where it is.
#[inline(always)]
pub fn update<'a>(m: M<'a>, operator: Operator, one: Obj<'a>, other: Obj<'a>) -> Out<'a> {
    match one.kind() {
        Kind::List | Kind::Deque => need(operator == Add).and_then(|()| lists::extend(m, one, other)),
        Kind::Set if !one.get::<Set>()?.is_frozen() => {
            sets::update(m, operator, one.get()?, other.get::<Set>().map(Obj::of)?)
        }
        Kind::Dict => dicts::update(m, operator, one.dict(m)?, other.dict(m)?),
        _ => return binary(m, operator, one, other),
    }
    .map(|()| one)
}

#[inline(always)]
pub fn compare<'a>(m: M<'a>, comparison: Comparison, one: Obj<'a>, other: Obj<'a>) -> Option<bool> {
    let holds = |test: fn(Ordering) -> bool| Some(order(m, one, other)?.is_some_and(test));
    match comparison {
        Eq | NotEq => Some(equal(m, one, other)? == (comparison == Eq)),
        Is | IsNot => Some(is_identical(one, other)? == (comparison == Is)),
        In | NotIn => Some(contains(m, other, one)? == (comparison == In)),
        Lt => holds(Ordering::is_lt),
        LtE => holds(Ordering::is_le),
        Gt => holds(Ordering::is_gt),
        GtE => holds(Ordering::is_ge),
    }
}

/// Whether two equal numbers or strings are one object is an accident of CPython's, so that declines.
#[inline(always)]
fn is_identical<'a>(one: Obj<'a>, other: Obj<'a>) -> Option<bool> {
    let is_sure =
        one.kind() != other.kind() || matches!(one.kind(), Kind::None | Kind::Bool | Kind::Operation);
    let is_sure = is_sure || (matches!(one.kind(), Kind::List | Kind::Dict) && one.is_twin_of(other));
    is_sure.then(|| one.is_twin_of(other))
}

pub fn contains<'a>(m: M<'a>, items: Obj<'a>, item: Obj<'a>) -> Option<bool> {
    if let Some(table) = items.table() {
        return table.has(m, item);
    }
    match items.kind() {
        Kind::Str | Kind::Bytes => {
            let text = items.text()?;
            Some(strings::find(text.bytes, text.other(item).or_else(|| item.refused(m))?).is_some())
        }
        Kind::View if let View(dict, Part::Keys) = items.get::<View>()? => dict.has(m, item),
        // Python checks such a pair's key as a dict does.
        Kind::View if items.get::<View>()?.1 == Part::Items => None,
        Kind::Range => {
            let (range, number) = (items.get::<Range>()?, item.whole()?);
            let (distance, step) = (i128::from(number) - i128::from(range.start), i128::from(range.step));
            Some(distance % step == 0 && (0..range.length as i128).contains(&(distance / step)))
        }
        _ => Some(lists::position(m, items, item)?.is_some()),
    }
}
