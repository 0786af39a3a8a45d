//! JSON as objects. Its structure, plain strings and short integers are read here, since a call to jiter
//! for each costs more than the reading. jiter reads the rest, and says what is wrong with a text that is not JSON.

use jiter::{Jiter, JiterErrorType, JiterResult, JsonErrorType, NumberAny, NumberInt};

use super::big;
use super::prelude::*;
use crate::runtime::platform::{Lanes, Span};

/// What ends a plain string, or shows that it is not one of ASCII.
const NOT_PLAIN: [Span; 4] =
    [Span::new(0, 0x1f), Span::new(b'"', b'"'), Span::new(b'\\', b'\\'), Span::new(0x80, 0xff)];

pub fn parse<'a>(m: M<'a>, text: &'a [u8]) -> Out<'a> {
    let mut reader = Reader { m, text, at: 0 };
    reader.value().filter(|_| reader.next().is_none()).or_else(|| {
        let mut parser = Jiter::new(text).with_allow_inf_nan();
        need(m.has_only_declined())?;
        sure(m, parser.next_value().and_then(|_| parser.finish())).and(None)
    })
}

/// Raises for the faults that Python's parser surely finds too. It takes half a surrogate pair, for one.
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
    at: usize,
}

impl<'a> Reader<'a> {
    /// Takes the next byte that is no space.
    #[inline(always)]
    fn next(&mut self) -> Option<u8> {
        loop {
            self.at += 1;
            match *self.text.get(self.at - 1)? {
                b' ' => {}
                byte if byte > b' ' || !matches!(byte, b'\t' | b'\n' | b'\r') => return Some(byte),
                _ => {}
            }
        }
    }

    #[inline(always)]
    fn value(&mut self) -> Out<'a> {
        self.next().and_then(|first| self.value_from(first))
    }

    #[inline(always)]
    fn value_from(&mut self, first: u8) -> Out<'a> {
        match first {
            b'"' => self.string(),
            b'{' => self.m.nested(|| self.object()),
            b'[' => self.m.nested(|| self.array()),
            _ => self.scalar(),
        }
    }

    /// Its opening quote has been taken.
    #[inline(always)]
    fn string(&mut self) -> Out<'a> {
        let (start, mut end) = (self.at, self.at);
        while let Some(sixteen) = self.text.get(end..)?.first_chunk() {
            let marks = Lanes::new(sixteen).within_any(&NOT_PLAIN);
            end += (marks | 1 << 16).trailing_zeros() as usize;
            if marks != 0 {
                break;
            }
        }
        while self.text.get(end).is_some_and(|&byte| matches!(byte, b' '..0x80) && !b"\"\\".contains(&byte)) {
            end += 1;
        }
        if self.text.get(end) != Some(&b'"') {
            return self.with_jiter(|m, parser| m.keep(parser.next_str().ok()?.as_bytes()).map(Obj::str));
        }
        self.at = end + 1;
        Some(Text { bytes: &self.text[start..end], is_narrow: true, is_bytes: false }.into())
    }

    /// Its first byte has been taken.
    fn scalar(&mut self) -> Out<'a> {
        let rest = &self.text[self.at - 1..];
        let digits = rest.iter().take(18).take_while(|byte| byte.is_ascii_digit()).count();
        let (length, value) = match rest {
            [b't', b'r', b'u', b'e', ..] => (4, Obj::bool(true)),
            [b'f', b'a', b'l', b's', b'e', ..] => (5, Obj::bool(false)),
            [b'n', b'u', b'l', b'l', ..] => (4, Obj::NONE),
            _ if digits > 0
                && (digits == 1 || rest[0] != b'0')
                && matches!(rest.get(digits), Some(b',' | b'}' | b']')) =>
            {
                (
                    digits,
                    Obj::int(
                        rest[..digits].iter().fold(0, |number, digit| number * 10 + i64::from(digit - b'0')),
                    ),
                )
            }
            _ => {
                return self.with_jiter(|m, parser| match parser.next_number().ok()? {
                    NumberAny::Int(NumberInt::Int(number)) => Some(Obj::int(number)),
                    NumberAny::Int(NumberInt::BigInt(number)) => big::object(m, &number),
                    NumberAny::Float(number) => Some(Obj::float(number)),
                });
            }
        };
        self.at += length - 1;
        Some(value)
    }

    /// Reads the value whose first byte has been taken.
    #[inline(never)]
    fn with_jiter(&mut self, read: impl FnOnce(M<'a>, &mut Jiter) -> Out<'a>) -> Out<'a> {
        let mut parser = Jiter::new(&self.text[self.at - 1..]).with_allow_inf_nan();
        read(self.m, &mut parser).inspect(|_| self.at += parser.current_index() - 1)
    }

    /// Gives `item` the first byte of each item, up to the closing bracket.
    #[inline(always)]
    fn items(&mut self, closing: u8, mut item: impl FnMut(&mut Self, u8) -> Option<()>) -> Option<()> {
        let mut first = self.next()?;
        if first == closing {
            return Some(());
        }
        loop {
            item(self, first)?;
            match self.next()? {
                b',' => first = self.next()?,
                last => return need(last == closing),
            }
        }
    }

    #[inline(never)]
    fn array(&mut self) -> Out<'a> {
        let (m, list) = (self.m, List::new(self.m, 4)?);
        self.items(
            b']',
            #[inline(always)]
            |this, first| list.push(m, this.value_from(first)?),
        )
        .map(|()| Obj::of(list))
    }

    #[inline(never)]
    fn object(&mut self) -> Out<'a> {
        let (m, dict) = (self.m, Dict::new(self.m, Flavor::Plain, 6)?);
        self.items(
            b'}',
            #[inline(always)]
            |this, first| {
                need(first == b'"')?;
                let name = this.string()?;
                need(this.next()? == b':')?;
                dict.set(m, name, this.value()?)
            },
        )?;
        Some(Obj::of(dict))
    }
}
