//! Sets. Their members are not in CPython's order, so only what cannot show that order may walk them.

use super::prelude::*;
use crate::compile::ir::Operator::{self, *};

const SET: &[Kind] = &[Kind::Set];

pub fn define(t: &mut Table) {
    t.function("set(items=, /)", |m, [items]| build(m, items, false).map(Obj::of));
    t.function("frozenset(items=, /)", |m, [items]| build(m, items, true).map(Obj::of));
    t.function(".unordered(items)", |m, [items]| match items.get::<Set>() {
        Some(set) if set.0.len() > 1 => m.iterator(Unordered(m.entries(&set.0, Part::Keys)?)),
        _ => Some(items),
    });
    t.member(SET, "add(member, /)", |m, [set, member]| done(changing(set)?.add(m, member)));
    t.member(SET, "discard(member, /)", |m, [set, member]| {
        done(changing(set)?.0.remove(m, member).map(drop))
    });
    t.member(SET, "remove(member, /)", |m, [set, member]| {
        changing(set)?.0.remove(m, member)?.given().or_else(|| m.raise(KeyError))
    });
    t.member(SET, "clear()", |_, [set]| done(changing(set)?.0.clear()));
    t.member(SET, "pop()", |_, [set]| {
        let member = changing(set).filter(|set| set.0.len() == 1)?.members().next()?;
        changing(set)?.0.clear().map(|()| member)
    });
    t.member(SET, "copy()", |m, [set]| build(m, set, set.get::<Set>()?.is_frozen()).map(Obj::of));
    for (making, changing_it, operator) in [
        ("union(*others)", "update(*others)", BitOr),
        ("intersection(*others)", "intersection_update(*others)", BitAnd),
        ("difference(*others)", "difference_update(*others)", Sub),
    ] {
        t.member(SET, making, move |m, [set, others]| {
            let result = build(m, set, set.get::<Set>()?.is_frozen())?;
            others
                .as_tuple()?
                .iter()
                .try_for_each(|other| update(m, operator, result, other.get()))
                .map(|()| Obj::of(result))
        });
        t.member(SET, changing_it, move |m, [set, others]| {
            done(
                others
                    .as_tuple()?
                    .iter()
                    .try_for_each(|other| update(m, operator, changing(set)?, other.get())),
            )
        });
    }
    t.member(SET, "symmetric_difference(other, /)", |m, [set, other]| {
        binary(m, BitXor, set, Obj::of(as_set(m, other)?))
    });
    t.member(SET, "issubset(other, /)", |m, [set, other]| {
        are_all_in(m, set.get()?, as_set(m, settled(other)?)?, true)
    });
    t.member(SET, "issuperset(other, /)", |m, [set, other]| {
        are_all_in(m, as_set(m, settled(other)?)?, set.get()?, true)
    });
    t.member(SET, "isdisjoint(other, /)", |m, [set, other]| {
        are_all_in(m, as_set(m, settled(other)?)?, set.get()?, false)
    });
}

/// A set's members, for code that the lowering has shown to be blind to their order.
struct Unordered<'a>(Iter<'a>);

impl<'a> Iterate<'a> for Unordered<'a> {
    fn push(&self, m: M<'a>, sink: &mut dyn Sink<'a>) -> Option<()> {
        m.unordered.update(|count| count.wrapping_add(1));
        // Which exception comes first, and what was done before it, depend on the order.
        let outer = m.is_unordered.replace(true);
        self.0.0.push(m, sink).or_else(|| m.decline()).map(|()| m.is_unordered.set(outer))
    }
}

/// Anything but an iterator, which Python may leave half used.
fn settled(items: Obj) -> Option<Obj> {
    (!items.is(Kind::Iterator)).then_some(items)
}

fn changing<'a>(set: Obj<'a>) -> Option<&'a Set<'a>> {
    set.get::<Set>().filter(|set| !set.is_frozen())
}

fn build<'a>(m: M<'a>, items: Obj<'a>, is_frozen: bool) -> Option<&'a Set<'a>> {
    let set = Set::new(m, is_frozen)?;
    items.given().map_or(Some(()), |items| update(m, BitOr, set, items)).map(|()| set)
}

fn as_set<'a>(m: M<'a>, items: Obj<'a>) -> Option<&'a Set<'a>> {
    items.get::<Set>().or_else(|| build(m, items, false))
}

fn are_all_in<'a>(m: M<'a>, one: &Set<'a>, other: &Set<'a>, is_in: bool) -> Out<'a> {
    one.members().try_fold(true, |all, member| Some(all && other.0.has(m, member)? == is_in)).map(Obj::bool)
}

/// Of two equal members, such as 1 and 1.0, the one that is kept may depend on order and on sizes. So that
/// declines, unless they are surely alike.
pub(super) fn are_alike<'a>(one: Obj<'a>, other: Obj<'a>) -> bool {
    one.has_head_of(other)
        && match one.kind() {
            Kind::Str | Kind::Bytes => true,
            Kind::Tuple => one
                .as_tuple()
                .into_iter()
                .flatten()
                .zip(other.as_tuple().into_iter().flatten())
                .all(|(one, other)| are_alike(one.get(), other.get())),
            _ => one.is_twin_of(other),
        }
}

pub(super) fn update<'a>(m: M<'a>, operator: Operator, set: &Set<'a>, other: Obj<'a>) -> Option<()> {
    let walks = m.unordered.get();
    let remove = |member| set.0.remove(m, member).map(drop);
    match operator {
        BitOr if let Some(other) = other.get::<Set>() => {
            other.members().try_for_each(|member| set.add(m, member))
        }
        BitOr => each(m, other, |member| {
            need(
                m.unordered.get() == walks
                    || set.0.key(m, member)?.given().is_none_or(|own| are_alike(own, member)),
            )?;
            set.add(m, member).map(|()| true)
        }),
        Sub | BitAnd => {
            let other = as_set(m, if operator == BitAnd { settled(other)? } else { other })?;
            set.members().collect::<Vec<_>>().into_iter().try_for_each(|member| {
                match other.0.key(m, member)?.given() {
                    Some(theirs) if operator == BitAnd => need(are_alike(member, theirs)),
                    found if found.is_some() == (operator == Sub) => remove(member),
                    _ => Some(()),
                }
            })
        }
        BitXor => {
            as_set(m, other)?.members().collect::<Vec<_>>().into_iter().try_for_each(|member| {
                if set.0.has(m, member)? { remove(member) } else { set.add(m, member) }
            })
        }
        _ => None,
    }
}

/// Either side may be a dict's keys.
pub(super) fn binary<'a>(m: M<'a>, operator: Operator, one: Obj<'a>, other: Obj<'a>) -> Out<'a> {
    need([one, other].iter().all(|side| side.get::<View>().is_none_or(|view| view.1 == Part::Keys)))?;
    let is_frozen = other.is(Kind::Set) && one.get::<Set>().is_some_and(Set::is_frozen);
    // A captured table may be large, and is not copied to be intersected.
    let (one, other) =
        if operator == BitAnd && one.len(m)? > other.len(m)? { (other, one) } else { (one, other) };
    let result = build(m, one, is_frozen)?;
    update(m, operator, result, other).map(|()| Obj::of(result))
}
