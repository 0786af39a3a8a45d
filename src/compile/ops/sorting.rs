//! `sorted`, `min`, `max` and their kin. Keys with no total order, as where one is NaN, decline.

use super::prelude::*;
use super::sets::are_alike;

/// A key, and the item that it is of.
type Keyed<'a> = (Obj<'a>, Obj<'a>);

pub fn define(t: &mut Table) {
    t.function("sorted(items, /, *, key=, reverse=)", |m, [items, key, reverse]| {
        sorted(m, items, key, reverse.flag()?).map(Obj::of)
    });
    t.member(&[Kind::List], "sort(*, key=, reverse=)", |m, [list, key, reverse]| {
        // The list is empty while its keys are made, and a failure may leave it partly sorted.
        let (own, items) = (list.get::<List>()?, m.collect(list)?);
        own.truncate(0)?;
        let sorted = sorted(m, Obj::of(items), key, reverse.flag()?).or_else(|| m.decline())?;
        need(own.len() == 0)?;
        done(sorted.items().iter().try_for_each(|item| own.push(m, item.get())))
    });
    t.function("min(first, second=, /, *rest=, key=, default=)", |m, all| extreme(m, all, false));
    t.function("max(first, second=, /, *rest=, key=, default=)", |m, all| extreme(m, all, true));
    t.function("heapq.nsmallest(n, iterable, key=)", |m, [most, items, key]| {
        first(m, items, key, most.whole().filter(|&most| most > 0)? as usize, false).map(Obj::of)
    });
    t.function("heapq.nlargest(n, iterable, key=)", |m, [most, items, key]| {
        need(most.whole()? > 0).and_then(|()| first(m, items, key, most.whole()? as usize, true)).map(Obj::of)
    });
}

pub(super) fn sorted<'a>(m: M<'a>, items: Obj<'a>, key: Obj<'a>, is_reversed: bool) -> Option<&'a List<'a>> {
    first(m, items, key, usize::MAX, is_reversed)
}

/// The first `most` items of `sorted`.
fn first<'a>(m: M<'a>, items: Obj<'a>, key: Obj<'a>, most: usize, is_reversed: bool) -> Option<&'a List<'a>> {
    let walks = m.unordered.get();
    // `heapq` makes each key as its item comes, so a key may raise before the iterator does.
    let list = m.collect(items).or_else(|| if most < usize::MAX { m.decline() } else { None })?;
    let (is_unordered, items) = (m.unordered.get() != walks, list.items());
    if key.some().is_none() && items.iter().all(|item| item.get().is(Kind::Int)) {
        let numbers = m.slice(items.len(), |at| {
            items[at].get().as_int().map_or(0, |number| if is_reversed { !number } else { number })
        })?;
        let kept = if most < numbers.len() { numbers.select_nth_unstable(most).0 } else { numbers };
        kept.sort_unstable();
        items
            .iter()
            .zip(&*kept)
            .for_each(|(item, &number)| item.set(Obj::int(if is_reversed { !number } else { number })));
        return list.truncate(most).map(|()| list);
    }
    // Beyond a plain sort, which exception comes first depends on how CPython goes about it.
    let stop = || if is_unordered || most < usize::MAX { m.decline() } else { None };
    let keyed = |item: &Slot<'a>| {
        Some((key.some().map_or(Some(item.get()), |key| m.call(key, &[item.get()]))?, item.get()))
    };
    m.afford(2 * size_of::<Keyed>() * items.len())?;
    let keyed = items.iter().map(keyed).collect::<Option<_>>().or_else(stop)?;
    let ranked = best(m, keyed, if is_unordered { usize::MAX } else { most }, is_reversed)?;
    for pair in ranked.windows(2).filter(|_| is_unordered) {
        need(
            !equal(m, pair[0].0, pair[1].0)?
                || (equal(m, pair[0].1, pair[1].1)? && are_alike(pair[0].1, pair[1].1)),
        )?;
    }
    items.iter().zip(&ranked).for_each(|(slot, (_, item))| slot.set(*item));
    list.truncate(most).map(|()| list)
}

/// The first `most` of a stable sort.
pub(super) fn best<'a>(
    m: M<'a>,
    mut all: Vec<Keyed<'a>>,
    most: usize,
    is_reversed: bool,
) -> Option<Vec<Keyed<'a>>> {
    let are_all = |is: fn(Obj) -> bool| all.iter().all(|(key, _)| is(*key));
    let directed = |order: std::cmp::Ordering| if is_reversed { order.reverse() } else { order };
    if are_all(|key| key.is(Kind::Int)) {
        let compare = |one: &Keyed, other: &Keyed| directed(one.0.as_int().cmp(&other.0.as_int()));
        if most == 1 {
            return Some(all.into_iter().min_by(compare).into_iter().collect());
        }
        all.sort_by(compare);
    } else if are_all(|key| key.is(Kind::Str)) {
        all.sort_by(|one, other| directed(one.0.as_str().cmp(&other.0.as_str())));
    } else if are_all(|key| key.as_float().is_some_and(|key| !key.is_nan())) {
        let number = |keyed: &Keyed| keyed.0.as_float().unwrap_or(0.0) + 0.0;
        all.sort_by(|one, other| directed(number(one).total_cmp(&number(other))));
    } else {
        let is_before = |one: Keyed<'a>, other: Keyed<'a>| {
            if is_reversed { is_less(m, other.0, one.0) } else { is_less(m, one.0, other.0) }
        };
        merge_sort(&mut all.clone(), &mut all, &|one, other| m.tick().and_then(|()| is_before(one, other)))
            .or_else(|| m.decline())?;
    }
    all.truncate(most);
    Some(all)
}

/// The library's sorts cannot stop when a comparison fails. Both slices start with the same items.
fn merge_sort<T: Copy>(
    spare: &mut [T],
    items: &mut [T],
    is_before: &impl Fn(T, T) -> Option<bool>,
) -> Option<()> {
    if items.len() < 2 {
        return Some(());
    }
    let ((left, right), (first, second)) =
        (spare.split_at_mut(items.len() / 2), items.split_at_mut(items.len() / 2));
    merge_sort(first, left, is_before).and_then(|()| merge_sort(second, right, is_before))?;
    let (mut left, mut right) = (&*left, &*right);
    for item in items {
        let is_right = match (left.first(), right.first()) {
            (Some(one), Some(other)) => is_before(*other, *one)?,
            (one, _) => one.is_none(),
        };
        *item = *if is_right { &mut right } else { &mut left }.split_off_first()?;
    }
    Some(())
}

#[inline(always)]
fn extreme<'a>(m: M<'a>, [first, second, rest, key, default]: [Obj<'a>; 5], is_largest: bool) -> Out<'a> {
    let (walks, mut best) = (m.unordered.get(), None::<Keyed>);
    let mut offer = |item: Obj<'a>| {
        let score = key.some().map_or(Some(item), |key| m.call(key, &[item]))?;
        let Some((record, holder)) = best else {
            best = Some((score, item));
            return Some(true);
        };
        if if is_largest { is_less(m, record, score)? } else { is_less(m, score, record)? } {
            best = Some((score, item));
        } else if m.unordered.get() != walks && equal(m, record, score)? {
            need(equal(m, holder, item)? && are_alike(holder, item))?;
        }
        Some(true)
    };
    if second.is(Kind::Absent) {
        each(m, first, offer)?;
    } else {
        need(default.is(Kind::Absent)).and_then(|()| offer(first)).and_then(|_| offer(second))?;
        rest.as_tuple().unwrap_or_default().iter().try_for_each(|item| offer(item.get()).map(drop))?;
    }
    best.map(|(_, item)| item).or(default.given()).or_else(|| m.raise(ValueError))
}
