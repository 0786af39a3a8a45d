//! Dicts, with `Counter`, `defaultdict` and `OrderedDict`.

use super::prelude::*;
use super::sorting;
use crate::compile::ir::Operator::{self, *};

const DICT: &[Kind] = &[Kind::Dict];

pub fn define(t: &mut Table) {
    t.function("dict(source=, /, **keywords)", |m, [source, keywords]| {
        build(m, Flavor::Plain, source, keywords)
    });
    t.function("collections.OrderedDict(source=, /, **keywords)", |m, [source, keywords]| {
        build(m, Flavor::Ordered, source, keywords)
    });
    t.function("collections.Counter(source=, /)", |m, [source]| {
        build(m, Flavor::Counter, source, Obj::ABSENT)
    });
    t.function("collections.defaultdict(factory=, source=, /)", |m, [factory, source]| {
        need(matches!(
            factory.kind(),
            Kind::Absent | Kind::None | Kind::Closure | Kind::Operation | Kind::Partial
        ))?;
        build(m, Flavor::Default(factory.given().unwrap_or(Obj::NONE)), source, Obj::ABSENT)
    });
    t.function("dict.fromkeys(keys, value=, /)", |m, [keys, value]| {
        let dict = Dict::new(m, Flavor::Plain, 4)?;
        each(m, keys, |key| dict.set(m, key, value.given().unwrap_or(Obj::NONE)).map(|()| true))
            .map(|()| Obj::of(dict))
    });
    t.member(DICT, "get(key, default=, /)", |m, [dict, key, default]| {
        Some(dict.get::<Dict>()?.find(m, key)?.given().or(default.given()).unwrap_or(Obj::NONE))
    });
    t.member(DICT, "keys()", |m, [dict]| m.hold(View(dict.dict(m)?, Part::Keys)));
    t.member(DICT, "values()", |m, [dict]| m.hold(View(dict.dict(m)?, Part::Values)));
    t.member(DICT, "items()", |m, [dict]| m.hold(View(dict.dict(m)?, Part::Items)));
    t.member(DICT, "copy()", |m, [dict]| copy(m, dict.dict(m)?).map(Obj::of));
    t.member(DICT, "clear()", |m, [dict]| done(dict.dict(m)?.clear()));
    t.member(DICT, "setdefault(key, default=, /)", |m, [dict, key, default]| {
        let slot = dict.dict(m)?.entry(m, key)?;
        slot.update(|value| value.given().or(default.given()).unwrap_or(Obj::NONE));
        Some(slot.get())
    });
    t.member(DICT, "pop(key, default=, /)", |m, [dict, key, default]| {
        dict.dict(m)?.remove(m, key)?.given().or(default.given()).or_else(|| m.raise(KeyError))
    });
    t.member(DICT, "popitem(last=)", |m, [dict, is_last]| {
        let dict =
            dict.dict(m).filter(|dict| is_last.is(Kind::Absent) || matches!(dict.flavor, Flavor::Ordered))?;
        let entry =
            if is_last.whole_or(1)? != 0 { dict.entries().next_back() } else { dict.entries().next() };
        let (key, _) = entry.or_else(|| m.raise(KeyError))?;
        m.tuple([key, dict.remove(m, key)?])
    });
    t.member(DICT, "update(source=, /, **keywords)", |m, [dict, source, keywords]| {
        done(add_all(m, dict.dict(m)?, source, keywords))
    });
    t.member(DICT, "subtract(source, /)", |m, [counts, source]| {
        done(tally(m, counter(counts)?, source, Sub))
    });
    t.member(DICT, "total()", |m, [counts]| {
        super::iterators::sum(m, m.hold(View(counter(counts)?, Part::Values))?, Obj::int(0))
    });
    t.member(DICT, "most_common(n=)", |m, [counts, most]| {
        let counts = counter(counts)?;

        let ranked = counts.entries().map(|(key, count)| (count, key)).collect();
        let most = most.some().map_or(Some(usize::MAX), |most| Some(most.whole()?.max(0) as usize))?;
        let best = sorting::best(m, ranked, most, true)?;
        m.list(best.len(), |at| m.tuple([best[at].1, best[at].0])).map(Obj::of)
    });
}

fn counter<'a>(dict: Obj<'a>) -> Option<&'a Dict<'a>> {
    dict.get::<Dict>().filter(|dict| matches!(dict.flavor, Flavor::Counter))
}

fn copy<'a>(m: M<'a>, dict: &Dict<'a>) -> Option<&'a Dict<'a>> {
    Dict::new(m, dict.flavor, dict.len()).filter(|new| new.merge(m, dict).is_some())
}

fn build<'a>(m: M<'a>, flavor: Flavor<'a>, source: Obj<'a>, keywords: Obj<'a>) -> Out<'a> {
    let dict = Dict::new(m, flavor, 4)?;
    add_all(m, dict, source, keywords).map(|()| Obj::of(dict))
}

fn add_all<'a>(m: M<'a>, dict: &Dict<'a>, source: Obj<'a>, keywords: Obj<'a>) -> Option<()> {
    [source, keywords].into_iter().filter_map(Obj::given).try_for_each(|source| {
        match (dict.flavor, source.kind()) {
            (Flavor::Counter, Kind::None) => Some(()),
            (Flavor::Counter, Kind::Dict) if dict.len() == 0 => dict.merge(m, source.dict(m)?),
            (Flavor::Counter, _) => tally(m, dict, source, Add),
            (_, Kind::Dict) => dict.merge(m, source.dict(m)?),
            _ => each(m, source, |pair| {
                let [key, value] = m.unpack(pair, 2)? else { return None };
                dict.set(m, key.get(), value.get()).map(|()| true)
            }),
        }
    })
}

/// Adds or takes away a dict's counts, or one for each item.
pub(super) fn tally<'a>(m: M<'a>, counts: &Dict<'a>, source: Obj<'a>, operator: Operator) -> Option<()> {
    let add = |key, amount| {
        let slot = counts.entry(m, key)?;
        let old = slot.get().given().unwrap_or(Obj::int(0));
        // Python's versions differ in which term comes first.
        need(old.is_number() && Obj::is_number(amount))?;
        super::binary(m, operator, old, amount).or_else(|| m.decline()).map(|new| slot.set(new))
    };
    match source.kind() {
        Kind::Dict => source.dict(m)?.entries().try_for_each(|(key, amount)| add(key, amount)),
        _ => each(m, source.some()?, |key| add(key, Obj::int(1)).map(|()| true)),
    }
}

pub(super) fn binary<'a>(m: M<'a>, operator: Operator, one: &Dict<'a>, other: &Dict<'a>) -> Out<'a> {
    let result = copy(m, one)?;
    update(m, operator, result, other)?;
    // The class of a mixed result depends on the two.
    need(matches!(other.flavor, Flavor::Plain) == matches!(one.flavor, Flavor::Plain))
        .map(|()| Obj::of(result))
}

pub(super) fn update<'a>(m: M<'a>, operator: Operator, dict: &Dict<'a>, other: &Dict<'a>) -> Option<()> {
    match (dict.flavor, operator, other.flavor) {
        (Flavor::Plain, BitOr, _) => dict.merge(m, other),
        (Flavor::Counter, Add | Sub, Flavor::Counter) => {
            need(
                !std::ptr::eq(dict, other)
                    && dict.entries().chain(other.entries()).all(|(_, count)| count.is(Kind::Int)),
            )?;
            tally(m, dict, Obj::of(copy(m, other)?), operator)?;
            let spent: Vec<_> =
                dict.entries().filter(|(_, count)| count.as_int().is_some_and(|count| count <= 0)).collect();
            spent.into_iter().try_for_each(|(key, _)| dict.remove(m, key).map(drop))
        }
        _ => None,
    }
}
