//! The `itertools` module.

use std::cell::Cell;

use super::iterators::{filter, transform};
use super::prelude::*;
use crate::compile::ir::Operator::Add;

pub fn define(t: &mut Table) {
    t.function("itertools.chain(*iterables)", |m, [all]| chain(m, all));
    t.function("itertools.chain.from_iterable(iterables, /)", |m, [all]| chain(m, all));
    t.function("itertools.starmap(function, items, /)", |m, [function, items]| starmap(m, function, items));
    t.function("itertools.filterfalse(function, items, /)", |m, [function, items]| {
        filter(m, function, items, false)
    });
    t.function("itertools.compress(data, selectors)", |m, [items, selectors]| {
        let (items, selectors) = (m.iterate(items)?, m.iterate(selectors)?);
        pulled(m, move |_| {
            while let Some(item) = items.0.next(m)?.given()
                && let Some(selector) = selectors.0.next(m)?.given()
            {
                if m.tick().and_then(|()| selector.truth(m))? {
                    return Some(item);
                }
            }
            Some(Obj::ABSENT)
        })
    });
    t.function("itertools.count(start=, step=)", |m, [start, step]| {
        let (start, step) = (start.whole_or(0).filter(|_| !start.is(Kind::Bool))?, step.whole_or(1)?);
        pulled(m, move |at| step.checked_mul(at as i64)?.checked_add(start).map(Obj::int))
    });
    t.function("itertools.repeat(object, times=)", |m, [item, times]| {
        let times = times.whole_or(i64::MAX)?;
        m.hold(m.counting(move |at| ((at as i64) < times).then_some(item))?)
    });
    t.function("itertools.islice(items, start, stop=, step=, /)", |m, [items, start, stop, step]| {
        let (start, stop) = stop.given().map_or((Obj::NONE, start), |stop| (start, stop));
        let number = |given: Obj, default| {
            given.some().map_or(Some(default), |given| usize::try_from(given.whole()?).ok())
        };
        let (start, stop, step) =
            (number(start, 0)?, number(stop, usize::MAX)?, number(step, 1).filter(|&step| step > 0)?);
        m.iterator(Slice {
            source: m.iterate(items)?,
            taken: Cell::new(0),
            start,
            stop: stop.max(start),
            step,
        })
    });
    t.function("itertools.pairwise(items, /)", |m, [items]| {
        let last = Cell::new(Obj::ABSENT);
        transform(m, items, move |item| {
            last.replace(item).given().map_or(Some(Obj::ABSENT), |last| m.tuple([last, item]))
        })
    });
    t.function("itertools.accumulate(iterable, func=, *, initial=)", |m, [items, function, initial]| {
        let total = Cell::new(Obj::ABSENT);
        let items = initial.some().map_or(Some(items), |first| {
            chain(m, m.tuple([m.tuple([first])?, m.hold(m.iterate(items)?)?])?)
        })?;
        transform(m, items, move |item| {
            total.set(match (total.get().given(), function.some()) {
                (None, _) => item,
                (Some(total), None) => super::binary(m, Add, total, item)?,
                (Some(total), Some(function)) => m.call_lazily(function, &[total, item])?,
            });
            Some(total.get())
        })
    });
    t.function("itertools.takewhile(function, items, /)", |m, [function, items]| {
        let source = m.iterate(items)?;
        pulled(m, move |_| match source.0.next(m)?.given() {
            Some(item) if m.call_lazily(function, &[item])?.truth(m)? => Some(item),
            _ => Some(Obj::ABSENT),
        })
    });
    t.function("itertools.dropwhile(function, items, /)", |m, [function, items]| {
        let is_dropping = Cell::new(true);
        transform(m, items, move |item| {
            is_dropping.set(is_dropping.get() && m.call_lazily(function, &[item])?.truth(m)?);
            Some(if is_dropping.get() { Obj::ABSENT } else { item })
        })
    });
    t.function("itertools.zip_longest(*iterables, fillvalue=)", |m, [all, fill]| {
        let all = all.as_tuple()?;
        let sources = m.list(all.len(), |at| m.hold(m.iterate(all[at].get())?))?.items();
        pulled(m, move |_| {
            let items = m.list(sources.len(), |at| sources[at].get().get::<Iter>()?.0.next(m))?.items();
            let has_any = items.iter().any(|item| item.get().given().is_some());
            items
                .iter()
                .for_each(|item| item.update(|item| item.given().or(fill.given()).unwrap_or(Obj::NONE)));
            Some(if has_any { Obj::tuple(items) } else { Obj::ABSENT })
        })
    });
    t.function("itertools.groupby(iterable, key=)", |m, [items, key]| groupby(m, items, key));
    t.function("itertools.product(*iterables, repeat=)", |m, [all, times]| {
        // With no repeats, Python does not look at the iterables.
        let times = usize::try_from(times.whole_or(1)?).ok()?;
        let all = if times == 0 { &[] } else { all.as_tuple()? };
        let pools = m.list(all.len(), |at| Some(Obj::tuple(m.collect(all[at].get())?.items())))?.items();
        let length = pools.len().checked_mul(times)?;
        choices(
            m,
            length,
            move |place| pools[place % pools.len()].get().as_tuple().unwrap_or_default(),
            |_, _| true,
        )
    });
    t.function("itertools.combinations(iterable, r)", |m, [items, length]| {
        from_pool(m, items, length, |before, next| before.last().is_none_or(|last| last.get() < next))
    });
    t.function("itertools.combinations_with_replacement(iterable, r)", |m, [items, length]| {
        from_pool(m, items, length, |before, next| before.last().is_none_or(|last| last.get() <= next))
    });
    t.function("itertools.permutations(iterable, r=)", |m, [items, length]| {
        let items = Obj::of(m.collect(items)?);
        from_pool(m, items, length.some().or(count(items.len(m)?))?, |before, next| {
            before.iter().all(|one| one.get() != next)
        })
    });
}

/// An iterator over what `item` gives for 0, 1 and so on, until that is absent.
pub(super) fn pulled<'a>(m: M<'a>, item: impl Fn(usize) -> Out<'a> + 'a) -> Out<'a> {
    m.hold(m.cursor(move |at| m.nested(|| item(std::mem::replace(at, *at + 1))).or_else(|| m.decline()))?)
}

pub(super) fn starmap<'a>(m: M<'a>, function: Obj<'a>, items: Obj<'a>) -> Out<'a> {
    transform(m, items, move |item| {
        m.call_lazily(function, &m.items(item)?.iter().map(Slot::get).collect::<Vec<_>>())
    })
}

fn chain<'a>(m: M<'a>, all: Obj<'a>) -> Out<'a> {
    m.iterator(Chain { outer: m.iterate(all)?, inner: Cell::new(None), is_busy: Cell::new(false) })
}

struct Chain<'a> {
    outer: Iter<'a>,
    inner: Cell<Option<Iter<'a>>>,
    is_busy: Cell<bool>,
}

impl<'a> Iterate<'a> for Chain<'a> {
    fn push(&self, m: M<'a>, sink: &mut dyn Sink<'a>) -> Option<()> {
        need(!self.is_busy.replace(true))?;
        let mut drain = || {
            let mut wants_more = true;
            if let Some(inner) = self.inner.get() {
                m.nested(|| inner.0.push(m, &mut |item| sink.item(item).inspect(|&more| wants_more = more)))?;
            }
            Some(wants_more)
        };
        if drain()? {
            m.nested(|| {
                self.outer.0.push(m, &mut |items| {
                    m.iterate(items).map(|inner| self.inner.set(Some(inner))).and_then(|()| drain())
                })
            })?;
        }
        self.is_busy.set(false);
        Some(())
    }
}

struct Slice<'a> {
    source: Iter<'a>,
    taken: Cell<usize>,
    start: usize,
    /// How many items it takes from its source in all.
    stop: usize,
    step: usize,
}

impl<'a> Iterate<'a> for Slice<'a> {
    fn push(&self, m: M<'a>, sink: &mut dyn Sink<'a>) -> Option<()> {
        let mut visit = |item| {
            let place = self.taken.replace(self.taken.get() + 1).checked_sub(self.start);
            let is_wanted = place.is_some_and(|place| place.is_multiple_of(self.step));
            Some((!is_wanted || sink.item(item)?) && self.taken.get() < self.stop)
        };
        if self.taken.get() >= self.stop {
            Some(())
        } else {
            m.nested(|| self.source.0.push(m, &mut visit)).or_else(|| m.decline())
        }
    }
}

/// What `groupby` and its groups share: the item that was read ahead, with its key.
struct Runs<'a> {
    source: Iter<'a>,
    function: Obj<'a>,
    ahead: Cell<Option<(Obj<'a>, Obj<'a>)>>,
    /// The number and key of the only group that may still give items.
    current: Cell<Option<(usize, Obj<'a>)>>,
}

impl<'a> Runs<'a> {
    /// The next key and item, and whether they are of the current group.
    fn peek(&self, m: M<'a>) -> Option<Option<(Obj<'a>, Obj<'a>, bool)>> {
        if self.ahead.get().is_none() {
            let Some(item) = self.source.0.next(m)?.given() else { return Some(None) };
            self.ahead.set(Some((
                self.function.some().map_or(Some(item), |function| m.call(function, &[item]))?,
                item,
            )));
        }
        let (key, item) = self.ahead.get()?;
        Some(Some((key, item, self.current.get().map_or(Some(false), |(_, own)| same(m, own, key))?)))
    }
}

fn groupby<'a>(m: M<'a>, items: Obj<'a>, function: Obj<'a>) -> Out<'a> {
    let runs = m.alloc(Runs {
        source: m.iterate(items)?,
        function,
        ahead: Cell::new(None),
        current: Cell::new(None),
    })?;
    pulled(m, move |number| {
        while let Some((key, _, is_current)) = runs.peek(m)? {
            if !is_current {
                runs.current.set(Some((number, key)));
                let group = pulled(m, move |_| {
                    let next = if runs.current.get()?.0 == number { runs.peek(m)? } else { None };
                    Some(next.filter(|(.., is_current)| *is_current).map_or(Obj::ABSENT, |(_, item, _)| {
                        runs.ahead.set(None);
                        item
                    }))
                })?;
                return m.tuple([key, group]);
            }
            runs.ahead.set(None);
            m.tick()?;
        }
        Some(Obj::ABSENT)
    })
}

/// Whether an index may follow those before it.
type Rule = fn(&[Cell<usize>], usize) -> bool;

fn from_pool<'a>(m: M<'a>, items: Obj<'a>, length: Obj<'a>, may_follow: Rule) -> Out<'a> {
    let (pool, length) = (m.collect(items)?.items(), usize::try_from(length.whole()?).ok()?);
    // The search would try every shorter choice before it found that there is none.
    need(length <= 4 || pool.len() <= 12)?;
    choices(m, length, move |_| pool, may_follow)
}

/// Tuples with an item from each place's pool, in the order of their indexes.
fn choices<'a>(
    m: M<'a>,
    length: usize,
    pool: impl Fn(usize) -> &'a [Slot<'a>] + 'a,
    may_follow: Rule,
) -> Out<'a> {
    let indexes = &*m.slice(length, |_| Cell::new(0))?;
    pulled(m, move |number| {
        // The place to fill next, and the first index to try there.
        let (mut place, mut from) = match indexes.last() {
            _ if number == 0 => (0, 0),
            Some(last) => (length - 1, last.get() + 1),
            None => return Some(Obj::ABSENT),
        };
        while place < length {
            m.tick()?;
            (place, from) =
                match (from..pool(place).len()).find(|&index| may_follow(&indexes[..place], index)) {
                    Some(index) => {
                        indexes[place].set(index);
                        (place + 1, 0)
                    }
                    None if place == 0 => return Some(Obj::ABSENT),
                    None => (place - 1, indexes[place - 1].get() + 1),
                };
        }
        Some(Obj::tuple(m.slice(length, |place| pool(place)[indexes[place].get()].clone())?))
    })
}
