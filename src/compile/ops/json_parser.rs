//! JSON as objects. jiter says what is wrong with a text that is not JSON.

use jiter::{Jiter, JiterErrorType, JiterResult, JsonErrorType};

use super::big;
use super::prelude::*;
use crate::formats::json_scanner::Scanner;
use crate::typed::Token;

pub fn parse<'a>(m: M<'a>, text: &'a [u8]) -> Out<'a> {
    let mut scanner = Scanner::new(text);
    scanner
        .next()
        .and_then(|first| value(m, &mut scanner, first))
        .filter(|_| scanner.next().is_none())
        .or_else(|| {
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

#[inline(always)]
fn value<'a>(m: M<'a>, text: &mut Scanner<'a>, first: u8) -> Out<'a> {
    match first {
        b'"' => string(m, text),
        b'{' => m.nested(|| object(m, text)),
        b'[' => m.nested(|| array(m, text)),
        _ => scalar(m, text),
    }
}

#[inline(always)]
fn string<'a>(m: M<'a>, text: &mut Scanner<'a>) -> Out<'a> {
    match text.plain_string() {
        Some(bytes) => Some(Text { bytes, is_narrow: true, is_bytes: false }.into()),
        None => text.string(|bytes| m.keep(bytes).map(Obj::str)),
    }
}

fn scalar<'a>(m: M<'a>, text: &mut Scanner<'a>) -> Out<'a> {
    let small = |token: Token| {
        Some(match token {
            Token::Bool(flag) => Obj::bool(flag),
            Token::Int(number) => Obj::int(number),
            Token::Float(number) => Obj::float(number),
            _ => Obj::NONE,
        })
    };
    text.scalar(small, |number| big::object(m, &number))
}

#[inline(never)]
fn array<'a>(m: M<'a>, text: &mut Scanner<'a>) -> Out<'a> {
    let list = List::new(m, 4)?;
    text.items(
        b']',
        #[inline(always)]
        |text, first| list.push(m, value(m, text, first)?),
    )?;
    Some(Obj::of(list))
}

#[inline(never)]
fn object<'a>(m: M<'a>, text: &mut Scanner<'a>) -> Out<'a> {
    let dict = Dict::new(m, Flavor::Plain, 6)?;
    text.items(
        b'}',
        #[inline(always)]
        |text, first| {
            need(first == b'"')?;
            let name = string(m, text)?;
            let first = text.expect(b':').and_then(|()| text.next())?;
            dict.set(m, name, value(m, text, first)?)
        },
    )?;
    Some(Obj::of(dict))
}
