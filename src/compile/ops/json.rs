//! The `json` module.

use std::io::Write;

use jiter::{Jiter, JiterErrorType, JiterResult, JsonErrorType, NumberAny, NumberInt, Peek};

use super::prelude::*;
use super::printing::write_repr;
use super::{big, sorting};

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

pub fn parse<'a>(m: M<'a>, text: &'a [u8]) -> Out<'a> {
    let mut reader = Reader { m, text, parser: Jiter::new(text).with_allow_inf_nan() };
    let first = sure(m, reader.parser.peek())?;
    let value = reader.value(first)?;
    sure(m, reader.parser.finish()).map(|()| value)
}

/// Raises for the faults that Python's parser surely finds too. It takes half a surrogate pair, for one.
#[inline(always)]
fn sure<T>(m: M, result: JiterResult<T>) -> Option<T> {
    use JsonErrorType::*;
    match result.map_err(|error| error.error_type) {
        Ok(found) => Some(found),
        Err(
            JiterErrorType::JsonError(
                EofWhileParsingList
                | EofWhileParsingObject
                | EofWhileParsingString
                | EofWhileParsingValue
                | ExpectedColon
                | ExpectedListCommaOrEnd
                | ExpectedObjectCommaOrEnd
                | ExpectedSomeIdent
                | ExpectedSomeValue
                | KeyMustBeAString
                | TrailingComma
                | TrailingCharacters
                | InvalidNumber
                | ControlCharacterWhileParsingString,
            )
            | JiterErrorType::WrongType { .. },
        ) => m.raise(JSONDecodeError),
        Err(_) => None,
    }
}

struct Reader<'a> {
    m: M<'a>,
    text: &'a [u8],
    parser: Jiter<'a>,
}

/// A string with no escapes is a part of the text, and is not copied.
#[inline(always)]
fn string<'a>(m: M<'a>, text: &'a [u8], parsed: &str) -> Out<'a> {
    let start = parsed.as_ptr().addr().wrapping_sub(text.as_ptr().addr());
    text.get(start..)
        .and_then(|rest| rest.get(..parsed.len()))
        .or_else(|| m.keep(parsed.as_bytes()))
        .map(Obj::str)
}

impl<'a> Reader<'a> {
    #[inline(always)]
    fn value(&mut self, peeked: Peek) -> Out<'a> {
        let m = self.m;
        match peeked {
            Peek::String => string(m, self.text, sure(m, self.parser.known_str())?),
            Peek::Null => sure(m, self.parser.known_null()).map(|()| Obj::NONE),
            Peek::True | Peek::False => sure(m, self.parser.known_bool(peeked)).map(Obj::bool),
            Peek::Array => m.nested(|| self.array()),
            Peek::Object => m.nested(|| self.object()),
            _ => match sure(m, self.parser.known_number(peeked))? {
                NumberAny::Int(NumberInt::Int(number)) => Some(Obj::int(number)),
                NumberAny::Int(NumberInt::BigInt(number)) => big::object(m, &number),
                NumberAny::Float(number) => Some(Obj::float(number)),
            },
        }
    }

    #[inline(never)]
    fn array(&mut self) -> Out<'a> {
        let (m, list) = (self.m, List::new(self.m, 4)?);
        let mut next = sure(m, self.parser.known_array())?;
        while let Some(peeked) = next {
            list.push(m, self.value(peeked)?)?;
            next = sure(m, self.parser.array_step())?;
        }
        Some(Obj::of(list))
    }

    #[inline(never)]
    fn object(&mut self) -> Out<'a> {
        let (m, text, dict) = (self.m, self.text, Dict::new(self.m, Flavor::Plain, 6)?);
        let mut next = sure(m, self.parser.known_object())?;
        while let Some(name) = next {
            let (name, peeked) = (string(m, text, name)?, sure(m, self.parser.peek())?);
            dict.set(m, name, self.value(peeked)?)?;
            next = sure(m, self.parser.next_key())?;
        }
        Some(Obj::of(dict))
    }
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
