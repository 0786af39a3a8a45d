//! Templates: `str.format` and `%`. Every mistake in one declines.

use super::numbers::to_whole;
use super::prelude::*;
use super::printing::write_repr;
use super::specs::{self, Spec, take, take_number};
use super::{Member, index, write_str};
use crate::typed::short;

pub fn define(t: &mut Table) {
    t.function("format(value, spec=, /)", |m, [value, spec]| {
        m.string(|out| specs::write(m, value, spec.given().map_or(Some(&[][..]), Obj::as_str)?, out))
    });
    t.member(STR, "format(*arguments, **keywords)", |m, [template, arguments, keywords]| {
        let mut fields = Fields { m, arguments: arguments.as_tuple()?, keywords, next: None };
        m.string(|out| fields.write(template.as_str()?, true, out))
    });
    t.member(STR, "format_map(keywords, /)", |m, [template, keywords]| {
        m.string(|out| {
            Fields { m, arguments: &[], keywords, next: None }.write(template.as_str()?, true, out)
        })
    });
}

struct Fields<'a> {
    m: M<'a>,
    arguments: &'a [Slot<'a>],
    keywords: Obj<'a>,
    /// Once a field has shown how they are numbered: the next number, or none if each gives its own.
    next: Option<Option<usize>>,
}

impl<'a> Fields<'a> {
    fn write(&mut self, mut template: &'a [u8], may_nest: bool, out: &mut Vec<u8>) -> Option<()> {
        while let Some(at) = template.iter().position(|byte| matches!(byte, b'{' | b'}')) {
            let (brace, rest) = (template[at], &template[at + 1..]);
            short::extend(out, &template[..at]);
            if rest.first() == Some(&brace) {
                need(may_nest)?;
                out.push(brace);
                template = &rest[1..];
                continue;
            }
            let mut depth = 1;
            let end = rest.iter().position(|byte| {
                depth += i32::from(*byte == b'{') - i32::from(*byte == b'}');
                depth == 0
            })?;
            need(brace == b'{').and_then(|()| self.write_field(&rest[..end], may_nest, out))?;
            template = &rest[end + 1..];
        }
        short::extend(out, template);
        Some(())
    }

    fn write_field(&mut self, field: &'a [u8], may_nest: bool, out: &mut Vec<u8>) -> Option<()> {
        let m = self.m;
        let (name, mut spec) =
            field.split_at(field.iter().position(|byte| b"!:".contains(byte)).unwrap_or(field.len()));
        // Python finds a field's faults before it looks for the value.
        let conversion = if take(&mut spec, b"!").is_some() { Some(take(&mut spec, b"rs")?) } else { None };
        need(spec.is_empty() || take(&mut spec, b":").is_some())?;
        need(name.iter().rfind(|byte| b"[]".contains(byte)) != Some(&b'['))?;
        let mut value = self.value(name)?;
        if let Some(conversion) = conversion {
            let write = if conversion == b'r' { write_repr } else { write_str };
            value = m.string(|out| write(m, value, out))?;
        }
        if spec.contains(&b'{') {
            spec = m.written(|out| need(may_nest).and_then(|()| self.write(spec, false, out)))?;
        }
        specs::write(m, value, spec, out)
    }

    /// For a name such as `0`, `row[price]` or `when.year`.
    fn value(&mut self, name: &'a [u8]) -> Out<'a> {
        let m = self.m;
        need(name.is_ascii() && !name.contains(&b'{'))?;
        let word = |text: &'a [u8]| {
            text.split_at(text.iter().position(|byte| b".[]".contains(byte)).unwrap_or(text.len()))
        };
        let key = |text: &'a [u8]| match text.first()?.is_ascii_digit() {
            true => str::from_utf8(text).ok()?.parse().ok().map(Obj::int),
            false => Some(Obj::str(text)),
        };
        let (first, mut rest) = word(name);
        let mut value = if first.is_empty() {
            let next = self.next.get_or_insert(Some(0)).as_mut()?;
            self.arguments.get(std::mem::replace(next, *next + 1))?.get()
        } else if let Some(number) = key(first)?.as_int() {
            need(self.next.get_or_insert(None).is_none())?;
            self.arguments.get(number as usize)?.get()
        } else {
            index(m, self.keywords, key(first)?)?
        };
        while let Some(step) = take(&mut rest, b".[") {
            let part;
            (part, rest) = word(rest);
            value = match step {
                b'.' => {
                    Member::named(str::from_utf8(part).ok().filter(|name| !name.is_empty())?).get(m, value)?
                }
                _ => take(&mut rest, b"]").and_then(|_| index(m, value, key(part)?))?,
            };
        }
        rest.is_empty().then_some(value)
    }
}

pub(super) fn percent<'a>(m: M<'a>, mut template: &'a [u8], given: Obj<'a>) -> Out<'a> {
    let (lone, mut is_named) = ([Slot::new(given)], false);
    let mut arguments = given.as_tuple().unwrap_or(&lone).iter().map(Slot::get);
    m.string(|out| {
        while let Some(at) = template.iter().position(|&byte| byte == b'%') {
            short::extend(out, &template[..at]);
            template = &template[at + 1..];
            if take(&mut template, b"%").is_some() {
                out.push(b'%');
                continue;
            }
            let value = if take(&mut template, b"(").is_some() {
                let (name, rest) = template.split_at(template.iter().position(|&byte| byte == b')')?);
                need(given.is(Kind::Dict) && !name.contains(&b'('))?;
                (template, is_named) = (&rest[1..], true);
                index(m, given, Obj::str(name))?
            } else {
                arguments.next().filter(|_| !is_named)?
            };
            convert(m, &mut template, value, out)?;
        }
        need(is_named || arguments.next().is_none()).map(|()| short::extend(out, template))
    })
}

/// Takes what follows a `%` and its name, and writes the value so.
fn convert<'a>(m: M<'a>, template: &mut &[u8], value: Obj<'a>, out: &mut Vec<u8>) -> Option<()> {
    let (mut spec, mut has_zeros) = (Spec { align: Some(b'>'), ..Spec::default() }, false);
    while let Some(flag) = take(template, b"-+ 0") {
        match flag {
            b'-' => spec.align = Some(b'<'),
            b'0' => has_zeros = true,
            _ => spec.sign = spec.sign.max(Some(flag)),
        }
    }
    spec.width = take_number(template).unwrap_or(0);
    spec.precision = take(template, b".").map(|_| take_number(template).unwrap_or(0));
    let form = take(template, b"srdixXofFeEgG")?;
    let number = match form {
        b's' if spec.width == 0 && spec.precision.is_none() => return write_str(m, value, out),
        b's' => return spec.write_text(m, m.string(|out| write_str(m, value, out))?.text()?, out),
        b'r' => return spec.write_text(m, m.string(|out| write_repr(m, value, out))?.text()?, out),
        b'd' | b'i' => to_whole(m, value, f64::trunc)?,
        b'x' | b'X' | b'o' => Some(value).filter(|value| value.is(Kind::Int) || value.is(Kind::Big))?,
        _ => Obj::float(super::numbers::to_float(m, value)?),
    };
    if has_zeros && spec.align == Some(b'>') {
        (spec.fill, spec.align) = (Some(&b"0"[..]), Some(b'='));
    }
    Spec { form: Some(if form == b'i' { b'd' } else { form }), ..spec }.write_number(m, number, out)
}
