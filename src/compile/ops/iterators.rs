//! The built-in functions that make iterators and use them up.

use std::cell::Cell;

use super::binary;
use super::prelude::*;
use crate::compile::ir::Operator::Add;

pub fn define(t: &mut Table) {
    t.function("range(start, stop=, step=, /)", |m, [start, stop, step]| {
        let (start, stop) =
            stop.given().map_or((Some(0), start.whole()), |stop| (start.whole(), stop.whole()));
        let step = step.whole_or(1).filter(|&step| step != 0)?;
        let distance = stop?.checked_sub(start?)?.checked_mul(step.signum())?.max(0) as usize;
        m.hold(Range { start: start?, step, length: distance.div_ceil(step.unsigned_abs() as usize) })
    });
    t.function("iter(items, /)", |m, [items]| {
        if items.is(Kind::Iterator) { Some(items) } else { m.hold(m.iterate(items)?) }
    });
    t.function("next(iterator, default=, /)", |m, [iterator, default]| {
        iterator.get::<Iter>()?.0.next(m)?.given().or(default.given()).or_else(|| m.raise(StopIteration))
    });
    t.function("reversed(items, /)", |m, [items]| reversed(m, items).and_then(|iterator| m.hold(iterator)));
    t.function("enumerate(iterable, start=)", |m, [items, start]| {
        let next = Cell::new(start.whole_or(0)?);
        transform(m, items, move |item| m.tuple([Obj::int(next.replace(next.get().checked_add(1)?)), item]))
    });
    t.function("zip(*iterables, strict=)", |m, [all, is_strict]| {
        m.iterator(Zip::new(m, all.as_tuple()?, is_strict.flag()?)?)
    });
    t.function("map(function, first, /, *rest=)", |m, [function, first, rest]| {
        match rest.as_tuple().unwrap_or_default() {
            [] => transform(m, first, move |item| m.call_lazily(function, &[item])),
            _ => {
                let all = binary(m, Add, m.tuple([first])?, rest)?;
                super::itertools::starmap(m, function, m.iterator(Zip::new(m, all.as_tuple()?, false)?)?)
            }
        }
    });
    t.function("filter(function, items, /)", |m, [function, items]| filter(m, function, items, true));
    t.function("sum(items, /, start=)", |m, [items, start]| {
        sum(m, items, start.given().unwrap_or(Obj::int(0)))
    });
    t.function("any(items, /)", |m, [items]| has_one(m, items, true).map(Obj::bool));
    t.function("all(items, /)", |m, [items]| has_one(m, items, false).map(|has_false| Obj::bool(!has_false)));
    t.function("functools.reduce(function, items, initial=, /)", |m, [function, items, mut total]| {
        each(m, items, |item| {
            total = total.given().map_or(Some(item), |total| m.call(function, &[total, item]))?;
            Some(true)
        })?;
        total.given()
    });
}

/// An iterator over what `change` makes of each item. One that it makes absent is left out.
pub(super) fn transform<'a>(m: M<'a>, items: Obj<'a>, change: impl Fn(Obj<'a>) -> Out<'a> + 'a) -> Out<'a> {
    struct Transform<'a, F>(Iter<'a>, F);

    impl<'a, F: Fn(Obj<'a>) -> Out<'a>> Iterate<'a> for Transform<'a, F> {
        fn push(&self, m: M<'a>, sink: &mut dyn Sink<'a>) -> Option<()> {
            m.nested(|| {
                self.0.0.push(m, &mut |item| self.1(item)?.given().map_or(Some(true), |item| sink.item(item)))
            })
        }
    }
    m.iterator(Transform(m.iterate(items)?, change))
}

pub(super) fn filter<'a>(m: M<'a>, function: Obj<'a>, items: Obj<'a>, keeps: bool) -> Out<'a> {
    transform(m, items, move |item| {
        let verdict = function.some().map_or(Some(item), |function| m.call_lazily(function, &[item]))?;
        Some(if verdict.truth(m)? == keeps { item } else { Obj::ABSENT })
    })
}

fn reversed<'a>(m: M<'a>, items: Obj<'a>) -> Option<Iter<'a>> {
    need(matches!(items.kind(), Kind::List | Kind::Tuple | Kind::Str | Kind::Range | Kind::Values))?;
    let length = items.len(m)?;
    m.cursor(move |taken| {
        *taken += 1;
        let Some(at) = length.checked_sub(*taken) else { return Some(Obj::ABSENT) };
        // A list that has shrunk ends the iteration.
        super::index(m, items, Obj::int(at as i64)).or_else(|| m.decline())
    })
}

struct Zip<'a> {
    first: Iter<'a>,
    rest: &'a [Cell<Iter<'a>>],
    is_strict: bool,
}

impl<'a> Zip<'a> {
    fn new(m: M<'a>, all: &[Slot<'a>], is_strict: bool) -> Option<Self> {
        let (first, others) = all.split_first()?;
        let first = m.iterate(first.get())?;
        let rest = m.slice(others.len(), |_| Cell::new(first))?;
        rest.iter()
            .zip(others)
            .try_for_each(|(slot, items)| m.iterate(items.get()).map(|iterator| slot.set(iterator)))?;
        Some(Self { first, rest, is_strict })
    }
}

impl<'a> Iterate<'a> for Zip<'a> {
    fn push(&self, m: M<'a>, sink: &mut dyn Sink<'a>) -> Option<()> {
        let mut is_first_done = true;
        let mut visit = |first: Obj<'a>| {
            let items = m.slice(self.rest.len() + 1, |_| Cell::new(first))?;
            is_first_done = false;
            for (item, iterator) in items[1..].iter().zip(self.rest) {
                item.set(iterator.get().0.next(m)?);
                if item.get().is(Kind::Absent) {
                    return (!self.is_strict).then_some(false);
                }
            }
            is_first_done = sink.item(Obj::tuple(items))?;
            Some(is_first_done)
        };
        m.nested(|| self.first.0.push(m, &mut visit))?;
        let rest = self.rest.iter().filter(|_| self.is_strict && is_first_done);
        rest.map(Cell::get).try_for_each(|iterator| need(iterator.0.next(m)?.is(Kind::Absent)))
    }
}

/// Whether an item's truth is as wanted. All of a set is looked at, since any member might have raised first.
fn has_one<'a>(m: M<'a>, items: Obj<'a>, wanted: bool) -> Option<bool> {
    let (walks, mut has) = (m.unordered.get(), false);
    each(m, items, |item| {
        has |= item.truth(m)? == wanted;
        Some(!has || m.unordered.get() != walks)
    })?;
    Some(has)
}

pub(super) fn sum<'a>(m: M<'a>, items: Obj<'a>, start: Obj<'a>) -> Out<'a> {
    if let Some(total) = items
        .get::<Values>()
        .zip(start.as_int())
        .and_then(|(values, start)| values.whole_sum()?.checked_add(start))
    {
        return Some(Obj::int(total));
    }
    need(start.text().is_none())?;
    // From 3.12 on, Python keeps what each addition of floats loses, and adds it at the end.
    let compensates = m.habits().minor_version >= 12;
    let (walks, mut total, mut lost, mut is_plain) = (m.unordered.get(), start, 0.0, !start.is(Kind::Bool));
    each(m, items, |item| {
        let before = total;
        if let Some(sum) = before.as_int().zip(item.whole()).and_then(|(total, item)| total.checked_add(item))
        {
            total = Obj::int(sum);
            return Some(true);
        }
        need(m.unordered.get() == walks)?;
        total = binary(m, Add, before, item)?;
        if let (true, Some(before), Some(sum)) = (compensates, before.as_float(), total.as_float()) {
            let term = item.as_float().or(item.whole().map(|whole| whole as f64))?;
            let error =
                if before.abs() >= term.abs() { (before - sum) + term } else { (term - sum) + before };
            // Its versions differ where an integer is added to a float, and after one that is too large.
            need(error == 0.0 || (item.is(Kind::Float) && is_plain))?;
            lost += error;
        }
        is_plain &= total.is(Kind::Int) || total.is(Kind::Float);
        Some(true)
    })?;
    Some(
        total
            .as_float()
            .filter(|_| lost != 0.0 && f64::is_finite(lost))
            .map_or(total, |total| Obj::float(total + lost)),
    )
}
