//! Steps through JSON. Its structure, plain strings and short integers are read here, since a call to jiter for each
//! costs more than the reading. jiter reads the rest.

use jiter::{Jiter, NumberAny, NumberInt};
use num_bigint::BigInt;

use crate::runtime::platform::{Lanes, Span};
use crate::typed::Token;

/// What ends a plain string, or shows that it is not one of ASCII.
const NOT_PLAIN: [Span; 4] =
    [Span::new(0, 0x1f), Span::new(b'"', b'"'), Span::new(b'\\', b'\\'), Span::new(0x80, 0xff)];

/// Each method gives `None` if the text is not JSON.
pub struct Scanner<'a> {
    text: &'a [u8],
    at: usize,
}

impl<'a> Scanner<'a> {
    pub fn new(text: &'a [u8]) -> Self {
        Self { text, at: 0 }
    }

    /// Takes the next byte that is no space.
    #[inline(always)]
    pub fn next(&mut self) -> Option<u8> {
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
    pub fn expect(&mut self, byte: u8) -> Option<()> {
        (self.next()? == byte).then_some(())
    }

    /// Takes the string whose opening quote has been taken, if it is ASCII with no escapes.
    #[inline(always)]
    pub fn plain_string(&mut self) -> Option<&'a [u8]> {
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
        (self.text.get(end) == Some(&b'"')).then_some(())?;
        self.at = end + 1;
        Some(&self.text[start..end])
    }

    /// Takes any string whose opening quote has been taken.
    pub fn string<T>(&mut self, keep: impl FnOnce(&[u8]) -> Option<T>) -> Option<T> {
        self.with_jiter(|parser| keep(parser.next_str().ok()?.as_bytes()))
    }

    /// Takes the word or number whose first byte has been taken. An integer that 64 bits do not hold goes to `big`.
    #[inline(always)]
    pub fn scalar<T>(
        &mut self,
        mut small: impl FnMut(Token) -> Option<T>,
        big: impl FnOnce(BigInt) -> Option<T>,
    ) -> Option<T> {
        let rest = &self.text[self.at - 1..];
        let digits = rest.iter().take(18).take_while(|byte| byte.is_ascii_digit()).count();
        let (length, value) = match rest {
            [b't', b'r', b'u', b'e', ..] => (4, small(Token::Bool(true))),
            [b'f', b'a', b'l', b's', b'e', ..] => (5, small(Token::Bool(false))),
            [b'n', b'u', b'l', b'l', ..] => (4, small(Token::None)),
            _ if digits > 0
                && (digits == 1 || rest[0] != b'0')
                && matches!(rest.get(digits), Some(b',' | b'}' | b']')) =>
            {
                let number =
                    rest[..digits].iter().fold(0, |number, digit| number * 10 + i64::from(digit - b'0'));
                (digits, small(Token::Int(number)))
            }
            _ => {
                return self.with_jiter(|parser| match parser.next_number().ok()? {
                    NumberAny::Int(NumberInt::Int(number)) => small(Token::Int(number)),
                    NumberAny::Int(NumberInt::BigInt(number)) => match i64::try_from(&number) {
                        Ok(number) => small(Token::Int(number)),
                        Err(_) => big(number),
                    },
                    NumberAny::Float(number) => small(Token::Float(number)),
                });
            }
        };
        self.at += length - 1;
        value
    }

    /// Reads the value whose first byte has been taken.
    #[inline(never)]
    fn with_jiter<T>(&mut self, read: impl FnOnce(&mut Jiter) -> Option<T>) -> Option<T> {
        let mut parser = Jiter::new(&self.text[self.at - 1..]).with_allow_inf_nan();
        read(&mut parser).inspect(|_| self.at += parser.current_index() - 1)
    }

    /// Gives `item` the first byte of each item, up to the closing bracket.
    #[inline(always)]
    pub fn items(&mut self, closing: u8, mut item: impl FnMut(&mut Self, u8) -> Option<()>) -> Option<()> {
        let mut first = self.next()?;
        if first == closing {
            return Some(());
        }
        loop {
            item(self, first)?;
            match self.next()? {
                b',' => first = self.next()?,
                last => return (last == closing).then_some(()),
            }
        }
    }
}
