//! `str` and `repr`. Whatever would show an address, a set's order or a rare class's name declines.

use std::io::Write;

use super::prelude::*;
use super::{Decimal, big, encodings};
use crate::compile::unicode::Trait;
use crate::formats::text::write_scalar;
use crate::typed::time::{self, DAY, SECOND};
use crate::typed::{Token, short};

pub fn define(t: &mut Table) {
    t.function("str(object=, encoding=, errors=)", |m, [object, codec, errors]| match object.kind() {
        _ if codec.given().or(errors.given()).is_some() => {
            encodings::decode(m, object.text().filter(|text| text.is_bytes)?, codec, errors)
        }
        Kind::Str => Some(object),
        Kind::Absent => Some(Obj::str(b"")),
        _ => m.string(|out| write_str(m, object, out)),
    });
    t.function("repr(object, /)", |m, [object]| m.string(|out| write_repr(m, object, out)));
    for (declaration, spec) in [("hex(number, /)", "#x"), ("oct(number, /)", "#o"), ("bin(number, /)", "#b")]
    {
        t.function(declaration, move |m, [number]| {
            m.string(|out| super::specs::write(m, Obj::int(number.whole()?), spec.as_bytes(), out))
        });
    }
}

#[inline(always)]
pub fn write_str<'a>(m: M<'a>, object: Obj<'a>, out: &mut Vec<u8>) -> Option<()> {
    match object.as_str() {
        Some(text) => short::extend(out, text),
        None => write_other(m, object, out)?,
    }
    m.afford(out.len())
}

fn write_other<'a>(m: M<'a>, object: Obj<'a>, out: &mut Vec<u8>) -> Option<()> {
    match object.kind() {
        Kind::Decimal => object.get::<Decimal>()?.write(out),
        Kind::Date => time::write_date(object.as_date()?, out),
        Kind::Time => object.clock()?.write_time(out),
        Kind::DateTime => {
            time::write_date(object.clock()?.days(), out);
            out.push(b' ');
            object.clock()?.write_time(out);
        }
        Kind::Duration => {
            let micros = object.as_duration()?;
            let (days, seconds, micro) =
                (micros.div_euclid(DAY), micros.rem_euclid(DAY) / SECOND, micros.rem_euclid(SECOND));
            if days != 0 {
                write!(out, "{days} day{}, ", if days.abs() == 1 { "" } else { "s" }).ok()?;
            }
            write!(out, "{}:{:02}:{:02}", seconds / 3600, seconds / 60 % 60, seconds % 60).ok()?;
            if micro != 0 {
                write!(out, ".{micro:06}").ok()?;
            }
        }
        _ => write_repr(m, object, out)?,
    }
    Some(())
}

pub(super) fn write_repr<'a>(m: M<'a>, object: Obj<'a>, out: &mut Vec<u8>) -> Option<()> {
    match object.kind() {
        Kind::None => out.extend(b"None"),
        Kind::Bool => write_scalar(Token::Bool(object.truth(m)?), out),
        Kind::Int => write_scalar(Token::Int(object.as_int()?), out),
        Kind::Float => write_scalar(Token::Float(object.as_float()?), out),
        Kind::Big => out.extend(big::digits(object)?.bytes()),
        Kind::Str | Kind::Bytes => write_quoted(m, object.text()?, out)?,
        Kind::List => {
            write_all(m, out, ["[", "]"], object.items()?, |out, item| write_repr(m, item.get(), out))?
        }
        Kind::Tuple if object.class() == 0 => {
            let ends = ["(", if object.len(m)? == 1 { ",)" } else { ")" }];
            write_all(m, out, ends, object.items()?, |out, item| write_repr(m, item.get(), out))?;
        }
        Kind::Dict => {
            let dict = object.dict(m).filter(|dict| matches!(dict.flavor, Flavor::Plain))?;
            write_all(m, out, ["{", "}"], dict.entries(), |out, (key, value)| {
                write_repr(m, key, out)?;
                out.extend(b": ");
                write_repr(m, value, out)
            })?;
        }
        _ => return None,
    }
    m.afford(out.len())
}

fn write_all<T>(
    m: M,
    out: &mut Vec<u8>,
    [open, close]: [&str; 2],
    items: impl IntoIterator<Item = T>,
    write: impl Fn(&mut Vec<u8>, T) -> Option<()>,
) -> Option<()> {
    out.extend(open.bytes());
    for (at, item) in items.into_iter().enumerate() {
        out.extend(if at > 0 { &b", "[..] } else { &[] });
        m.nested(|| write(out, item))?;
    }
    out.extend(close.bytes());
    Some(())
}

fn write_quoted(m: M, text: Text, out: &mut Vec<u8>) -> Option<()> {
    let quote = if text.bytes.contains(&b'\'') && !text.bytes.contains(&b'"') { b'"' } else { b'\'' };
    out.extend(text.is_bytes.then_some(b'b').into_iter().chain([quote]));
    for (code, bytes) in text.characters() {
        match (code, bytes) {
            (_, &[byte]) if byte == quote || byte == b'\\' => out.extend([b'\\', byte]),
            (_, b"\t") => out.extend(b"\\t"),
            (_, b"\n") => out.extend(b"\\n"),
            (_, b"\r") => out.extend(b"\\r"),
            _ if (code < 0x80 || !text.is_bytes) && m.has_trait(code, Trait::Printable)? => out.extend(bytes),
            (..0x100, _) => write!(out, "\\x{code:02x}").ok()?,
            (..0x10000, _) => write!(out, "\\u{code:04x}").ok()?,
            _ => write!(out, "\\U{code:08x}").ok()?,
        }
    }
    out.push(quote);
    Some(())
}
