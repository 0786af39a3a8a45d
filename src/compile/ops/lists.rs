//! Lists, tuples and deques, with `bisect` and `heapq`.

use super::indexing::{bound, set_slice, within};
use super::prelude::*;

const LIST: &[Kind] = &[Kind::List];
const DEQUE: &[Kind] = &[Kind::Deque];
const GROWING: &[Kind] = &[Kind::List, Kind::Deque];
const SEQUENCES: &[Kind] = &[Kind::List, Kind::Tuple, Kind::Deque, Kind::Values];

pub fn define(t: &mut Table) {
    t.function("len(object, /)", |m, [object]| count(object.len(m)?));
    t.function("list(items=, /)", |m, [items]| {
        items.given().map_or_else(|| List::new(m, 4), |items| m.collect(items)).map(Obj::of)
    });
    t.function("tuple(items=, /)", |m, [items]| {
        Some(Obj::tuple(items.given().map_or(Some(&[][..]), |items| Some(m.collect(items)?.items()))?))
    });
    t.function(".set_slice(items, list, start, stop)", |m, [items, list, start, stop]| {
        done(set_slice(m, list.get()?, [start, stop], items))
    });
    t.member(GROWING, "append(item, /)", |m, [list, item]| done(append(m, list, item)));
    t.member(GROWING, "extend(items, /)", |m, [list, items]| done(extend(m, list, items)));
    t.member(GROWING, "clear()", |_, [list]| done(growing(list)?.truncate(0)));
    t.member(LIST, "insert(index, item, /)", |m, [list, at, item]| {
        list.get::<List>().and_then(|list| done(list.insert(m, bound(at.some()?, 0, list.len())?, item)))
    });
    t.member(LIST, "pop(index=, /)", |m, [list, at]| pop(m, list, at.whole_or(-1)?));
    t.member(LIST, "remove(item, /)", |m, [list, item]| {
        done(list.get::<List>()?.remove(position(m, list, item)?.or_else(|| m.raise(ValueError))?).map(drop))
    });
    t.member(LIST, "reverse()", |_, [list]| done(list.get::<List>()?.items_to_change().map(reverse)));
    t.member(LIST, "copy()", |m, [list]| m.collect(list).map(Obj::of));
    t.member(SEQUENCES, "index(item, /)", |m, [items, item]| {
        count(position(m, items, item)?.or_else(|| m.raise(ValueError))?)
    });
    t.member(SEQUENCES, "count(item, /)", |m, [items, wanted]| {
        let mut found = 0;
        each(m, items, |item| {
            same(m, item, wanted).map(|is_same| found += usize::from(is_same)).map(|()| true)
        })?;
        count(found)
    });
    define_deques(t);
    define_ordered(t);
}

fn define_deques(t: &mut Table) {
    t.function("collections.deque(iterable=, maxlen=)", |m, [items, most]| {
        let most = most.some().map_or(Some(None), |most| usize::try_from(most.whole()?).ok().map(Some))?;
        let deque = m.hold(Deque { items: List::over(&[], 0), most })?;
        items.given().map_or(Some(()), |items| extend(m, deque, items)).map(|()| deque)
    });
    t.member(DEQUE, "pop()", |m, [deque]| pop(m, deque, -1));
    t.member(DEQUE, "popleft()", |m, [deque]| pop(m, deque, 0));
    t.member(DEQUE, "appendleft(item, /)", |m, [deque, item]| {
        // This moves every item, which a long deque must not.
        let deque = deque.get::<Deque>().filter(|deque| deque.items.len() < 256)?;
        done(
            deque
                .items
                .insert(m, 0, item)
                .and_then(|()| deque.items.truncate(deque.most.unwrap_or(usize::MAX))),
        )
    });
    t.member(DEQUE, "maxlen", |_, [deque]| deque.get::<Deque>()?.most.map_or(Some(Obj::NONE), count));
}

fn define_ordered(t: &mut Table) {
    t.function("bisect.bisect_left(a, x, lo=, hi=)", |m, all| count(bisect(m, all, false)?));
    t.function("bisect.bisect_right(a, x, lo=, hi=)", |m, all| count(bisect(m, all, true)?));
    t.function("bisect.insort_right(a, x, lo=, hi=)", |m, all @ [list, item, _, _]| {
        done(list.get::<List>()?.insert(m, bisect(m, all, true)?, item))
    });
    t.function("heapq.heappush(heap, item, /)", |m, [heap, item]| {
        let heap = heap.get::<List>()?;
        done(heap.push(m, item).and_then(|()| rise(m, heap.items(), 0, heap.len() - 1)))
    });
    t.function("heapq.heappop(heap, /)", |m, [heap]| {
        let last = pop(m, heap.get::<List>().map(Obj::of)?, -1)?;
        if heap.truth(m)? { replace_least(m, heap, last) } else { Some(last) }
    });
    t.function("heapq.heapreplace(heap, item, /)", |m, [heap, item]| replace_least(m, heap, item));
    t.function("heapq.heappushpop(heap, item, /)", |m, [heap, item]| {
        match heap.get::<List>()?.items().first() {
            Some(least) if is_less(m, least.get(), item)? => replace_least(m, heap, item),
            _ => Some(item),
        }
    });
    t.function("heapq.heapify(heap, /)", |m, [heap]| {
        let items = heap.get::<List>()?.items_to_change()?;
        done((0..items.len() / 2).rev().try_for_each(|at| sink(m, items, at)))
    });
}

/// A new list as the kind of sequence that `model` is.
pub(super) fn like<'a>(model: Obj<'a>, list: &'a List<'a>) -> Obj<'a> {
    if model.is(Kind::Tuple) { Obj::tuple(list.items()) } else { Obj::of(list) }
}

pub(super) fn reverse(items: &[Slot]) {
    items.iter().zip(items.iter().rev()).take(items.len() / 2).for_each(|(one, other)| one.swap(other));
}

#[inline(always)]
fn growing<'a>(list: Obj<'a>) -> Option<&'a List<'a>> {
    list.get::<List>().or_else(|| Some(&list.get::<Deque>()?.items))
}

#[inline(always)]
fn append<'a>(m: M<'a>, list: Obj<'a>, item: Obj<'a>) -> Option<()> {
    growing(list)?.push(m, item)?;
    match list.get::<Deque>() {
        Some(deque) if deque.most.is_some_and(|most| deque.items.len() > most) => {
            deque.items.remove(0).map(drop)
        }
        _ => Some(()),
    }
}

pub(super) fn extend<'a>(m: M<'a>, list: Obj<'a>, items: Obj<'a>) -> Option<()> {
    let items = if items.is_twin_of(list) { Obj::of(m.collect(items)?) } else { items };
    each(m, items, |item| append(m, list, item).map(|()| true))
}

fn pop<'a>(m: M<'a>, list: Obj<'a>, index: i64) -> Out<'a> {
    growing(list).and_then(|list| list.remove(within(m, index, list.len())?))
}

/// The index of the first of any iterable's items that is the same.
pub(super) fn position<'a>(m: M<'a>, items: Obj<'a>, wanted: Obj<'a>) -> Option<Option<usize>> {
    if let Some(items) = items.items() {
        for (at, item) in items.iter().enumerate() {
            if same(m, item.get(), wanted)? {
                return Some(Some(at));
            }
        }
        return Some(None);
    }
    let (mut seen, mut is_found) = (0, false);
    m.push(items, &mut |item| {
        (seen, is_found) = (seen + 1, same(m, item, wanted)?);
        Some(!is_found)
    })?;
    Some(is_found.then(|| seen - 1))
}

fn bisect<'a>(m: M<'a>, [items, wanted, low, high]: [Obj<'a>; 4], is_right: bool) -> Option<usize> {
    let items = items.items()?;
    let mut low = usize::try_from(low.whole_or(0)?).ok()?;
    let mut high = high.some().map_or(Some(items.len()), |high| usize::try_from(high.whole()?).ok())?;
    while low < high {
        let middle = low.midpoint(high);
        let item = items.get(middle)?.get();
        let is_before = if is_right { is_less(m, wanted, item)? } else { !is_less(m, item, wanted)? };
        if is_before { high = middle } else { low = middle + 1 }
    }
    Some(low)
}

fn replace_least<'a>(m: M<'a>, heap: Obj<'a>, item: Obj<'a>) -> Out<'a> {
    let items = heap.get::<List>()?.items_to_change()?;
    let least = items.first()?.replace(item);
    sink(m, items, 0).map(|()| least)
}

/// A heap is a list that users can see, so its items must move just as CPython moves them.
fn rise<'a>(m: M<'a>, items: &[Slot<'a>], top: usize, mut at: usize) -> Option<()> {
    while at > top && is_less(m, items[at].get(), items[(at - 1) / 2].get()).or_else(|| m.decline())? {
        items[at].swap(&items[(at - 1) / 2]);
        at = (at - 1) / 2;
    }
    Some(())
}

/// The item goes all the way down, by the lesser child or else the right one, and then rises.
fn sink<'a>(m: M<'a>, items: &[Slot<'a>], top: usize) -> Option<()> {
    let mut at = top;
    while let Some(left) = items.get(2 * at + 1) {
        let is_left = items
            .get(2 * at + 2)
            .map_or(Some(true), |right| is_less(m, left.get(), right.get()))
            .or_else(|| m.decline())?;
        let child = 2 * at + 2 - usize::from(is_left);
        items[at].swap(&items[child]);
        at = child;
    }
    rise(m, items, top, at)
}
