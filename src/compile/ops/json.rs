//! The `json` module.

use std::io::Write;

use super::json_parser::parse;
use super::prelude::*;
use super::printing::write_repr;
use super::sorting;

pub fn define(t: &mut Table) {
    t.function("json.loads(s)", |m, [text]| {
        let text = text.text().or_else(|| text.refused(m))?;
        // Python guesses the encoding of bytes, and says so in its errors.
        if text.is_bytes { parse(m, text.bytes).or_else(|| m.decline()) } else { parse(m, text.bytes) }
    });
    t.function(
        "json.dumps(obj, *, ensure_ascii=, sort_keys=, separators=, default=)",
        |m, [object, is_ascii, sorts, separators, _]| {
            let separators = match separators.some().map(Obj::items) {
                None => [&b", "[..], b": "],
                Some(given) => <&[_; 2]>::try_from(given?)
                    .ok()
                    .and_then(|[item, key]| Some([item.get().as_str()?, key.get().as_str()?]))?,
            };
            let style = Style { m, is_ascii: is_ascii.whole_or(1)? != 0, sorts: sorts.flag()?, separators };
            m.string(|out| style.write(object, out))
        },
    );
}

struct Style<'a> {
    m: M<'a>,
    is_ascii: bool,
    sorts: bool,
    /// After an item, and after a key.
    separators: [&'a [u8]; 2],
}

impl<'a> Style<'a> {
    fn write(&self, object: Obj<'a>, out: &mut Vec<u8>) -> Option<()> {
        let m = self.m;
        let all = |[open, close]: [u8; 2],
                   items: &[Slot<'a>],
                   out: &mut Vec<u8>,
                   write: &dyn Fn(Obj<'a>, &mut Vec<u8>) -> Option<()>| {
            out.push(open);
            for (at, item) in items.iter().enumerate() {
                out.extend(if at > 0 { self.separators[0] } else { &[] });
                m.nested(|| write(item.get(), out))?;
            }
            out.push(close);
            Some(())
        };
        match object.kind() {
            Kind::None => out.extend(b"null"),
            Kind::Bool => out.extend(if object.truth(m)? { &b"true"[..] } else { b"false" }),
            Kind::Int | Kind::Big | Kind::Float => match object.as_float() {
                Some(f64::INFINITY) => out.extend(b"Infinity"),
                Some(f64::NEG_INFINITY) => out.extend(b"-Infinity"),
                Some(number) if number.is_nan() => out.extend(b"NaN"),
                _ => write_repr(m, object, out)?,
            },
            Kind::Str => self.write_string(object.text()?, out)?,
            Kind::List | Kind::Tuple => {
                all(*b"[]", object.items()?, out, &|item, out| self.write(item, out))?
            }
            Kind::Dict => {
                let keys = if self.sorts {
                    sorting::sorted(m, object, Obj::NONE, false)?
                } else {
                    m.collect(object)?
                };
                all(*b"{}", keys.items(), out, &|key, out| {
                    let quotes = if key.is(Kind::Str) {
                        &b""[..]
                    } else {
                        need(key.is_number() || key.is(Kind::None)).map(|()| b"\"")?
                    };
                    out.extend(quotes);
                    self.write(key, out)?;
                    out.extend(quotes.iter().chain(self.separators[1]));
                    self.write(object.dict(m)?.find(m, key)?, out)
                })?;
            }
            _ => return None,
        }
        m.afford(out.len())
    }

    fn write_string(&self, text: Text, out: &mut Vec<u8>) -> Option<()> {
        out.push(b'"');
        for (code, bytes) in text.characters() {
            match code {
                0x22 | 0x5c => out.extend([b'\\', code as u8]),
                0x20..0x7f => out.push(code as u8),
                8..=10 | 12 | 13 => out.extend([b'\\', b"btn fr"[code as usize - 8]]),
                0x7f.. if !self.is_ascii => out.extend(bytes),
                _ => char::from_u32(code)?
                    .encode_utf16(&mut [0; 2])
                    .iter()
                    .try_for_each(|unit| write!(out, "\\u{unit:04x}").ok())?,
            }
        }
        out.push(b'"');
        Some(())
    }
}
