//! Types, callables and the job's classes, with `rmr.context`.

use super::prelude::*;
use super::{Member, number_of};
use crate::compile::call::Partial;
use crate::runtime::Counters;

pub fn define(t: &mut Table) {
    t.function("bool(x=, /)", |m, [object]| {
        object.given().map_or(Some(false), |object| object.truth(m)).map(Obj::bool)
    });
    t.function("type(object, /)", |_, [object]| {
        number_of(types(object)?.first().filter(|_| object.class() == 0)?).map(Obj::operation)
    });
    t.function(".type_name(object)", |_, [object]| {
        Some(Obj::str(types(object)?.first().filter(|_| object.class() == 0)?.rsplit('.').next()?.as_bytes()))
    });
    // The lowering names each type, and numbers each of the job's classes from 0.
    t.function(".isinstance(object, wanted)", |_, [object, wanted]| {
        let own = types(object)?;
        let is_one = |wanted: Obj| match wanted.as_int() {
            Some(class) => class + 1 == i64::from(object.class()),
            None => own.iter().any(|name| wanted.as_str() == Some(name.as_bytes())),
        };
        Some(Obj::bool(wanted.as_tuple()?.iter().map(Slot::get).any(is_one)))
    });
    // For a `case`. Whether a group's values count as one is left to Python.
    t.function(".is_sequence(object)", |_, [object]| {
        let is_sure = !(object.is(Kind::Values) || object.is(Kind::Range) || object.is(Kind::Deque));
        is_sure.then(|| Obj::bool(object.items().is_some()))
    });
    t.function("getattr(object, name, /)", |m, [object, name]| attribute(m, object, name));
    let one = t.function(".attribute(name, object)", |m, [name, object]| attribute(m, object, name));
    let several = t.function(".attributes(names, object)", |m, [names, object]| {
        let names = names.as_tuple()?;
        Some(Obj::tuple(m.list(names.len(), |at| attribute(m, object, names[at].get()))?.items()))
    });
    t.function("operator.attrgetter(*names)", move |m, [names]| match names.as_tuple()? {
        [] => None,
        [name] => m.partial(Obj::operation(one), name.get()),
        _ => m.partial(Obj::operation(several), names),
    });
    t.function(
        "functools.partial(function, /, *arguments, **keywords)",
        |m, [function, arguments, keywords]| {
            need(matches!(function.kind(), Kind::Closure | Kind::Operation | Kind::Partial))?;
            let named: Vec<_> = keywords.dict(m)?.entries().map(<[_; 2]>::from).collect();
            m.hold(Partial {
                function,
                arguments: arguments.as_tuple()?,
                keywords: m.slice(named.len(), |at| named[at])?,
            })
        },
    );
    // A cache is unseen if its keys cannot be taken for each other and its results cannot change.
    t.function(".cached(function, /, *arguments)", |m, [function, arguments]| {
        let arguments: Vec<_> = arguments.as_tuple()?.iter().map(Slot::get).collect();
        need(arguments.iter().all(|one| matches!(one.kind(), Kind::Str | Kind::Int | Kind::None)))?;
        m.call(function, &arguments).filter(|&result| hash(m, result).is_some())
    });
    define_instances(t);
    define_context(t);
}

fn define_instances(t: &mut Table) {
    t.member(&[Kind::Tuple], "_asdict()", |m, [instance]| fields_by_name(m, instance));
    t.function("dataclasses.asdict(obj)", |m, [instance]| {
        // It copies what it finds inside, deeply.
        need(
            instance.is(Kind::Instance)
                && instance.fields()?.iter().all(|field| Emitted(m, field.get()).token().is_some()),
        )?;
        fields_by_name(m, instance)
    });
    t.member(&[Kind::Tuple], "_fields", |m, [instance]| {
        let names = field_names(m, instance)?;
        Some(Obj::tuple(m.list(names.len(), |at| Some(Obj::str(names[at].as_bytes())))?.items()))
    });
    t.member(&[Kind::Tuple], "_replace(**changes)", replace);
    t.function("dataclasses.replace(obj, /, **changes)", |m, all @ [instance, _]| {
        need(instance.is(Kind::Instance)).and_then(|()| replace(m, all))
    });
}

fn replace<'a>(m: M<'a>, [instance, changes]: [Obj<'a>; 2]) -> Out<'a> {
    let (names, fields) = (field_names(m, instance)?, m.collect(Obj::tuple(instance.fields()?))?.items());
    for (name, value) in changes.dict(m)?.entries() {
        fields[names.iter().position(|own| name.as_str() == Some(own.as_bytes()))?].set(value);
    }
    Some(Obj::instance(instance.class(), instance.is(Kind::Tuple), fields))
}

fn define_context(t: &mut Table) {
    t.function("rmr.context.count(name, n=)", |m, [name, amount]| {
        let (name, (names, counts)) = (name.as_str()?, &mut *m.thread.counts.borrow_mut());
        need(!Counters::NAMES.iter().any(|own| own.as_bytes() == name))?;
        let amount = amount.whole_or(1)?;
        names.extend_from_slice(name);
        counts.push((names.len(), amount));
        done(m.afford(names.len() + size_of_val(&counts[..])))
    });
    t.function("rmr.context.path()", |m, []| match m.place.and_then(|place| place.source.path()) {
        Some(path) => m.keep(path.to_str()?.as_bytes()).map(Obj::str),
        None => Some(Obj::NONE),
    });
    t.function("rmr.context.offset()", |m, []| {
        m.place
            .filter(|place| place.source.path().is_some())
            .map_or(Some(Obj::NONE), |place| count(place.offset as usize))
    });
    t.function("rmr.context.input()", |m, []| {
        m.place.map_or(Some(Obj::NONE), |place| count(place.source.reader.input as usize))
    });
}

/// An object's own type, and then those of its bases that the lowering knows.
fn types(object: Obj) -> Option<&'static [&'static str]> {
    Some(match object.kind() {
        Kind::None => &["NoneType"],
        Kind::Bool => &["bool", "int"],
        Kind::Int | Kind::Big => &["int"],
        Kind::Float => &["float"],
        Kind::Str => &["str"],
        Kind::Bytes => &["bytes"],
        Kind::Tuple => &["tuple"],
        Kind::List => &["list"],
        Kind::Dict | Kind::Set => match object.table()?.flavor {
            Flavor::Plain if object.is(Kind::Set) => &["set"],
            Flavor::Plain => &["dict"],
            Flavor::FrozenSet => &["frozenset"],
            Flavor::Counter => &["collections.Counter", "dict"],
            Flavor::Ordered => &["collections.OrderedDict", "dict"],
            Flavor::Default(_) => &["collections.defaultdict", "dict"],
        },
        Kind::Decimal => &["decimal.Decimal"],
        Kind::Date => &["datetime.date"],
        Kind::Time => &["datetime.time"],
        Kind::DateTime => &["datetime.datetime", "datetime.date"],
        Kind::Duration => &["datetime.timedelta"],
        Kind::Instance | Kind::Values | Kind::Deque | Kind::Range | Kind::View | Kind::Match => &[],
        _ => return None,
    })
}

fn attribute<'a>(m: M<'a>, object: Obj<'a>, name: Obj<'a>) -> Out<'a> {
    let name = str::from_utf8(name.as_str()?).ok()?;
    let own = object.class() != 0;
    match own.then(|| m.class(object.class()).fields.iter().position(|field| field == name)).flatten() {
        Some(at) => Some(object.fields()?.get(at)?.get()),
        None => Member::named(name).get(m, object),
    }
}

fn field_names<'a>(m: M<'a>, instance: Obj<'a>) -> Option<&'a [String]> {
    (instance.class() != 0 && !m.is_from_library(instance)).then(|| &m.class(instance.class()).fields[..])
}

fn fields_by_name<'a>(m: M<'a>, instance: Obj<'a>) -> Out<'a> {
    let (names, dict) = (field_names(m, instance)?, Dict::new(m, Flavor::Plain, 4)?);
    let mut pairs = names.iter().zip(instance.fields()?);
    pairs
        .try_for_each(|(name, field)| dict.set(m, Obj::str(name.as_bytes()), field.get()))
        .map(|()| Obj::of(dict))
}
