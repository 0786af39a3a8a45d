//! Values in memory. A `Value` is two words, so it passes in registers, and it owns nothing: it borrows from a
//! chunk of input or from an arena. `view` is the only way to look inside, which keeps all `unsafe` here.
#![allow(unsafe_code)]

use std::marker::PhantomData;
use std::ptr;
use std::sync::Arc;

use super::fixed::Decimal;
use super::time::Clock;
use super::{Token, short, token};

/// The low byte of `head` is a `Tag`, and its high half a length. `word` is a pointer, or else a number.
#[derive(Clone, Copy)]
pub struct Value<'a> {
    head: u64,
    word: *const u8,
    borrowed: PhantomData<&'a [u8]>,
}

#[derive(Clone, Copy)]
pub enum View<'a> {
    Scalar(Token<'a>),
    /// A container's token and its items. A dict's keys and values alternate.
    Items(Token<'a>, &'a [Value<'a>]),
    /// Any value, still as its tokens.
    Encoded(&'a [u8]),
    /// A dict whose cells are fetched only as they are needed.
    Row(&'a &'a dyn Table, u32),
    /// A string or bytes that the host has yet to pass through the callable of this number.
    Unconverted(u32, Token<'a>),
}

pub trait Table {
    /// The same `Arc` for as long as the names stay the same, so that they can be recognised by address.
    fn names(&self) -> &Arc<Names>;

    fn cell(&self, row: u32, column: usize) -> Value<'_>;

    /// Appends the tokens of a row's cells, each after its name or not. `None` as for `Value::write`.
    fn write_cells(&self, row: u32, with_names: bool, out: &mut Vec<u8>) -> Option<()> {
        let names = self.names();
        for column in 0..names.len() {
            if with_names {
                names.write(column, out);
            }
            self.cell(row, column).write(out)?;
        }
        Some(())
    }
}

/// The names of a table's columns, each as a token.
#[derive(PartialEq)]
pub struct Names {
    /// With room after the last, so that each can be copied at a fixed size.
    tokens: Vec<u8>,
    /// Where each starts, and where the last ends.
    edges: Vec<usize>,
}

impl Names {
    pub fn new<'a>(names: impl IntoIterator<Item = Token<'a>>) -> Arc<Self> {
        let (mut tokens, mut edges) = (Vec::new(), vec![0]);
        for name in names {
            name.write(&mut tokens);
            edges.push(tokens.len());
        }
        tokens.extend([0; short::SPARE]);
        Arc::new(Self { tokens, edges })
    }

    pub fn len(&self) -> usize {
        self.edges.len() - 1
    }

    pub fn iter(&self) -> impl Iterator<Item = &[u8]> {
        self.edges.windows(2).map(|edges| &self.tokens[edges[0]..edges[1]])
    }

    pub fn find(&self, name: &[u8]) -> Option<usize> {
        self.iter().position(|own| short::are_equal(own, name))
    }

    /// The column whose name is this string.
    pub fn find_text(&self, name: &[u8]) -> Option<usize> {
        self.iter()
            .position(|mut own| token::read_text_length(&mut own).is_some() && short::are_equal(own, name))
    }

    pub fn repeated(&self) -> Option<Token<'_>> {
        let mut seen = ahash::AHashSet::new();
        self.iter().find(|&name| !seen.insert(name)).map(Token::peek)
    }

    #[inline(always)]
    pub fn write(&self, column: usize, out: &mut Vec<u8>) {
        short::append(out, &self.tokens[self.edges[column]..], self.edges[column + 1] - self.edges[column]);
    }
}

#[derive(Clone, Copy)]
#[repr(u8)]
enum Tag {
    None,
    Bool,
    Int,
    Float,
    Str,
    Bytes,
    BigInt,
    Decimal,
    DecimalText,
    Date,
    Time,
    DateTime,
    Duration,
    Instant,
    Surrogates,
    Special,
    Opaque,
    Tuple,
    List,
    Set,
    FrozenSet,
    Dict,
    Fields,
    Encoded,
    Row,
    UnconvertedStr,
    UnconvertedBytes,
}

impl<'a> Value<'a> {
    #[inline(always)]
    fn pointing<T>(tag: Tag, length: usize, target: *const T) -> Self {
        // No record may be longer than a gigabyte. A longer slice would be cut short, which is still safe.
        Self { head: tag as u64 | (length as u64) << 32, word: target.cast(), borrowed: PhantomData }
    }

    #[inline(always)]
    fn number(tag: Tag, detail: u32, number: i64) -> Self {
        Self::pointing(tag, detail as usize, ptr::without_provenance::<u8>(number as usize))
    }

    #[inline(always)]
    pub fn scalar(token: Token<'a>) -> Self {
        Self::new(token, &[])
    }

    /// `items` are a container's own, and its token's count follows from them.
    #[inline(always)]
    pub fn new(token: Token<'a>, items: &'a [Self]) -> Self {
        let bytes = |tag, bytes: &'a [u8]| Self::pointing(tag, bytes.len(), bytes.as_ptr());
        let holding = |tag| Self::pointing(tag, items.len(), items.as_ptr());
        match token {
            Token::None => Self::number(Tag::None, 0, 0),
            Token::Bool(flag) => Self::number(Tag::Bool, 0, flag.into()),
            Token::Int(number) => Self::number(Tag::Int, 0, number),
            Token::Float(number) => Self::number(Tag::Float, 0, number.to_bits() as i64),
            Token::Str(text) => bytes(Tag::Str, text),
            Token::Bytes(content) => bytes(Tag::Bytes, content),
            Token::BigInt(digits) => bytes(Tag::BigInt, digits),
            Token::Decimal(number) => Self::number(Tag::Decimal, number.exponent as u32, number.units),
            Token::DecimalText(text) => bytes(Tag::DecimalText, text),
            Token::Date(days) => Self::number(Tag::Date, days as u32, 0),
            Token::Time(clock) => Self::number(Tag::Time, clock.zone_code() as u32, clock.micros),
            Token::DateTime(clock) => Self::number(Tag::DateTime, clock.zone_code() as u32, clock.micros),
            Token::Duration(micros) => Self::number(Tag::Duration, 0, micros),
            Token::Instant { unit, ticks } => Self::number(Tag::Instant, unit.into(), ticks),
            Token::Surrogates(text) => bytes(Tag::Surrogates, text),
            Token::Special(content) => bytes(Tag::Special, content),
            Token::Opaque(content) => bytes(Tag::Opaque, content),
            Token::Tuple(_) => holding(Tag::Tuple),
            Token::List(_) => holding(Tag::List),
            Token::Set(_) => holding(Tag::Set),
            Token::FrozenSet(_) => holding(Tag::FrozenSet),
            Token::Dict(_) => holding(Tag::Dict),
            Token::Fields(_) => holding(Tag::Fields),
        }
    }

    #[inline(always)]
    pub fn encoded(tokens: &'a [u8]) -> Self {
        Self::pointing(Tag::Encoded, tokens.len(), tokens.as_ptr())
    }

    #[inline(always)]
    pub fn row(table: &'a &'a dyn Table, row: u32) -> Self {
        Self::pointing(Tag::Row, row as usize, table)
    }

    /// `callable` must be under 2^24.
    pub fn unconverted(callable: u32, text: &'a [u8], is_raw: bool) -> Self {
        let value = Self::pointing(
            if is_raw { Tag::UnconvertedBytes } else { Tag::UnconvertedStr },
            text.len(),
            text.as_ptr(),
        );
        Self { head: value.head | u64::from(callable << 8), ..value }
    }

    #[inline(always)]
    pub fn view(self) -> View<'a> {
        let (detail, number) = ((self.head >> 32) as u32, self.word.addr() as i64);
        let length = detail as usize;
        // SAFETY: only the constructors above make a value. Each stores a `Tag`, and for the tags that use
        // these below, the address and at most the length of what it borrowed for 'a.
        let (tag, bytes, items, table) = unsafe {
            (
                std::mem::transmute::<u8, Tag>(self.head as u8),
                || std::slice::from_raw_parts(self.word, length),
                || std::slice::from_raw_parts(self.word.cast::<Self>(), length),
                || &*self.word.cast::<&dyn Table>(),
            )
        };
        View::Scalar(match tag {
            Tag::None => Token::None,
            Tag::Bool => Token::Bool(number != 0),
            Tag::Int => Token::Int(number),
            Tag::Float => Token::Float(f64::from_bits(number as u64)),
            Tag::Str => Token::Str(bytes()),
            Tag::Bytes => Token::Bytes(bytes()),
            Tag::BigInt => Token::BigInt(bytes()),
            Tag::Decimal => Token::Decimal(Decimal { units: number, exponent: detail as i32 }),
            Tag::DecimalText => Token::DecimalText(bytes()),
            Tag::Date => Token::Date(detail as i32),
            Tag::Time => Token::Time(Clock::coded(detail.into(), number)),
            Tag::DateTime => Token::DateTime(Clock::coded(detail.into(), number)),
            Tag::Duration => Token::Duration(number),
            Tag::Instant => Token::Instant { unit: detail as u8, ticks: number },
            Tag::Surrogates => Token::Surrogates(bytes()),
            Tag::Special => Token::Special(bytes()),
            Tag::Opaque => Token::Opaque(bytes()),
            Tag::Tuple => return View::Items(Token::Tuple(length), items()),
            Tag::List => return View::Items(Token::List(length), items()),
            Tag::Set => return View::Items(Token::Set(length), items()),
            Tag::FrozenSet => return View::Items(Token::FrozenSet(length), items()),
            Tag::Dict => return View::Items(Token::Dict(length / 2), items()),
            Tag::Fields => return View::Items(Token::Fields(length / 2), items()),
            Tag::Encoded => return View::Encoded(bytes()),
            Tag::Row => return View::Row(table(), detail),
            Tag::UnconvertedStr => return View::Unconverted(self.head as u32 >> 8, Token::Str(bytes())),
            Tag::UnconvertedBytes => return View::Unconverted(self.head as u32 >> 8, Token::Bytes(bytes())),
        })
    }

    /// As `view`, for the commonest case, with no jump by the tag.
    #[inline(always)]
    pub fn as_str(self) -> Option<&'a [u8]> {
        (self.head as u8 == Tag::Str as u8).then_some(())?;
        if let View::Scalar(Token::Str(text)) = self.view() { Some(text) } else { None }
    }

    /// The value's one token, if it is no container.
    #[inline(always)]
    pub fn token(self) -> Option<Token<'a>> {
        match self.view() {
            View::Scalar(token) => Some(token),
            View::Encoded(tokens) => Some(Token::peek(tokens)).filter(|token| token.items().is_none()),
            _ => None,
        }
    }

    /// Appends the value's tokens. `None` if it holds text that only the host can convert.
    #[inline(always)]
    pub fn write(self, out: &mut Vec<u8>) -> Option<()> {
        match self.view() {
            View::Scalar(token) => token.write(out),
            View::Encoded(tokens) => short::extend(out, tokens),
            _ => return self.write_container(out),
        }
        Some(())
    }

    fn write_container(self, out: &mut Vec<u8>) -> Option<()> {
        match self.view() {
            View::Items(token, items) => {
                token.write(out);
                items.iter().try_for_each(|item| item.write(out))
            }
            View::Row(table, row) => {
                Token::Dict(table.names().len()).write(out);
                table.write_cells(row, true, out)
            }
            _ => None,
        }
    }

    /// The two items of a tuple of two.
    #[inline(always)]
    pub fn pair(self) -> Option<[Self; 2]> {
        match self.view() {
            View::Items(Token::Tuple(_), &[key, value]) => Some([key, value]),
            View::Encoded(tokens) => {
                token::as_pair(tokens).map(|(key, value)| [key, value].map(Self::encoded))
            }
            _ => None,
        }
    }

    /// A dict's value for a name, or a sequence's item at an index. The label is a token.
    #[inline(always)]
    pub fn column(self, label: &[u8]) -> Option<Self> {
        let View::Row(table, row) = self.view() else { return self.item(label) };
        Some(table.cell(row, table.names().find(label)?))
    }

    fn item(self, label: &[u8]) -> Option<Self> {
        let index = |items: usize| match Token::peek(label) {
            Token::Int(index) => usize::try_from(if index < 0 { index + items as i64 } else { index }).ok(),
            _ => None,
        };
        match self.view() {
            View::Items(Token::Tuple(_) | Token::List(_), items) => items.get(index(items.len())?).copied(),
            View::Encoded(mut tokens) => {
                let container = Token::read(&mut tokens);
                let mut items = std::iter::repeat_with(|| token::take(&mut tokens)).take(container.items()?);
                Some(Self::encoded(match container {
                    Token::Tuple(count) | Token::List(count) => items.nth(index(count)?)?,
                    Token::Dict(_) => loop {
                        let (name, value) = (items.next()?, items.next()?);
                        if short::are_equal(name, label) {
                            break value;
                        }
                    },
                    _ => return None,
                }))
            }
            _ => None,
        }
    }
}

// A number is kept in a pointer's place.
const _: () = assert!(size_of::<usize>() == 8 && size_of::<Value>() == 16);

#[cfg(test)]
mod tests {
    use super::*;

    /// Tokens are the safe twin: whatever passes through a `Value` must encode as it did before.
    #[test]
    fn every_kind_of_token_survives() {
        let clock = |offset| Clock { micros: -5, offset };
        let scalars = [
            Token::None,
            Token::Bool(true),
            Token::Int(i64::MIN),
            Token::Float(-0.0),
            Token::Str(b"text"),
            Token::Bytes(b""),
            Token::BigInt(b"18446744073709551616"),
            Token::Decimal(Decimal { units: -150, exponent: -2 }),
            Token::DecimalText(b"-0"),
            Token::Date(-719_162),
            Token::Time(clock(None)),
            Token::DateTime(clock(Some(-86_399))),
            Token::Duration(i64::MAX),
            Token::Instant { unit: 6, ticks: -1 },
            Token::Surrogates(b"\xed\xa0\x80"),
            Token::Opaque(b"?"),
            Token::Special(b"!"),
            Token::Bool(false),
        ];
        let (items, count) = (scalars.map(Value::scalar), scalars.len());
        let sequences = [Token::Tuple, Token::List, Token::Set, Token::FrozenSet].map(|kind| kind(count));
        for container in sequences.into_iter().chain([Token::Dict(count / 2), Token::Fields(count / 2)]) {
            let (mut written, mut expected) = (Vec::new(), Vec::new());
            Value::new(container, &items).write(&mut written).unwrap();
            std::iter::once(container).chain(scalars).for_each(|token| token.write(&mut expected));
            assert_eq!(written, expected);
            let mut tokens = &written[..];
            assert_eq!(Token::read(&mut tokens), container);
            assert_eq!(scalars.map(|_| Token::read(&mut tokens)), scalars);
        }
    }
}
