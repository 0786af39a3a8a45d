//! `object[key]`: reading, slicing, assigning and deleting.

use super::prelude::*;
use super::{Match, lists};

/// An index from either end as one from the front.
#[inline(always)]
pub(super) fn within(m: M, index: i64, length: usize) -> Option<usize> {
    let at = if index < 0 { index + length as i64 } else { index } as usize;
    if at < length { Some(at) } else { m.raise(IndexError) }
}

#[inline(always)]
pub fn index<'a>(m: M<'a>, base: Obj<'a>, key: Obj<'a>) -> Out<'a> {
    match (base.items(), key.as_int()) {
        (Some(items), Some(index)) => Some(items[within(m, index, items.len())?].get()),
        _ => index_otherwise(m, base, key),
    }
}

fn index_otherwise<'a>(m: M<'a>, base: Obj<'a>, key: Obj<'a>) -> Out<'a> {
    if let Some(dict) = base.get::<Dict>() {
        return dict.find(m, key)?.given().or_else(|| dict.missing(m, key));
    }
    let at = || match key.kind() {
        Kind::Str | Kind::None => m.raise(TypeError),
        _ => within(m, key.whole()?, base.len(m)?),
    };
    match base.kind() {
        Kind::Str | Kind::Bytes => base.text().and_then(|text| Some(text.item(text.offset_of(m, at()?)?).0)),
        Kind::Tuple | Kind::List | Kind::Deque => Some(base.sequence()?[at()?].get()),
        Kind::Range => Some(Obj::int(base.get::<Range>()?.at(at()?))),
        Kind::Values => base.get::<Values>()?.get(m, at()?),
        Kind::Match => base.get::<Match>()?.group(m, key),
        Kind::None | Kind::Bool | Kind::Int | Kind::Float => m.raise(TypeError),
        _ => None,
    }
}

/// A bound of a slice that goes forward, as an index from 0 to `length`.
#[inline(always)]
pub(super) fn bound(given: Obj, default: usize, length: usize) -> Option<usize> {
    Some(match given.some() {
        None => default,
        Some(given) => match given.whole()? {
            index @ 0.. => length.min(index as usize),
            index => length.saturating_sub(index.unsigned_abs() as usize),
        },
    })
}

/// The indexes that a slice takes.
fn indexes([start, stop, step]: [Obj; 3], length: usize) -> Option<Range> {
    let step = step.some().map_or(Some(1), Obj::whole).filter(|&step| step != 0 && step != i64::MIN)?;
    if step > 0 {
        let (start, stop) = (bound(start, 0, length)?, bound(stop, length, length)?);
        return Some(Range {
            start: start as i64,
            step,
            length: stop.saturating_sub(start).div_ceil(step as usize),
        });
    }
    let last = length as i64 - 1;
    let backward = |given: Obj, default: i64| match given.some() {
        None => Some(default),
        Some(given) => {
            given.whole().map(|index| if index < 0 { index + last + 1 } else { index }.clamp(-1, last))
        }
    };
    let (start, stop) = (backward(start, last)?, backward(stop, -1)?);
    Some(Range { start, step, length: ((start - stop).max(0) as usize).div_ceil(-step as usize) })
}

#[inline(always)]
pub fn slice<'a>(m: M<'a>, base: Obj<'a>, bounds @ [start, stop, step]: [Obj<'a>; 3]) -> Out<'a> {
    match base.text() {
        Some(text) if text.is_narrow && step.is(Kind::None) => {
            let length = text.bytes.len();
            let (start, stop) = (bound(start, 0, length)?, bound(stop, length, length)?);
            Some(text.like(&text.bytes[start..stop.max(start)]))
        }
        _ => slice_otherwise(m, base, bounds),
    }
}

fn slice_otherwise<'a>(m: M<'a>, base: Obj<'a>, bounds: [Obj<'a>; 3]) -> Out<'a> {
    let taken = indexes(bounds, base.len(m)?)?;
    let at = |nth: usize| taken.at(nth) as usize;
    match base.kind() {
        Kind::Str | Kind::Bytes => {
            let text = base.text()?;
            let between =
                |start, stop| Some(&text.bytes[text.offset_of(m, start)?..text.offset_of(m, stop)?]);
            Some(text.like(match taken.step {
                1 => between(at(0), at(taken.length))?,
                _ => m.written(|out| {
                    (0..taken.length)
                        .try_for_each(|nth| between(at(nth), at(nth) + 1).map(|one| out.extend(one)))
                })?,
            }))
        }
        Kind::Tuple | Kind::List => {
            let items = base.items()?;
            Some(lists::like(base, m.list(taken.length, |nth| Some(items[at(nth)].get()))?))
        }
        Kind::Values => m.list(taken.length, |nth| base.get::<Values>()?.get(m, at(nth))).map(Obj::of),
        _ => None,
    }
}

pub fn set_item<'a>(m: M<'a>, base: Obj<'a>, key: Obj<'a>, value: Obj<'a>) -> Option<()> {
    match base.get::<List>() {
        Some(list) => {
            list.items_to_change()?.get(within(m, key.whole()?, list.len())?).map(|slot| slot.set(value))
        }
        None => base.dict(m)?.set(m, key, value),
    }
}

pub fn delete_item<'a>(m: M<'a>, base: Obj<'a>, key: Obj<'a>) -> Option<()> {
    if let Some(list) = base.get::<List>() {
        return list.remove(within(m, key.whole()?, list.len())?).map(drop);
    }
    let dict = base.dict(m)?;
    let is_missing = dict.remove(m, key)?.is(Kind::Absent) && !matches!(dict.flavor, Flavor::Counter);
    if is_missing { m.raise(KeyError) } else { Some(()) }
}

/// `list[start:stop] = items`.
pub(super) fn set_slice<'a>(
    m: M<'a>,
    list: &List<'a>,
    [start, stop]: [Obj<'a>; 2],
    items: Obj<'a>,
) -> Option<()> {
    let (length, new) = (list.len(), m.collect(items)?);
    let start = bound(start, 0, length).filter(|_| list.len() == length)?;
    list.items()[bound(stop, length, length)?.max(start)..]
        .iter()
        .try_for_each(|item| new.push(m, item.get()))?;
    list.truncate(start)?;
    new.items().iter().try_for_each(|item| list.push(m, item.get()))
}
