//! Arrays of one type, laid out as NumPy lays them out.

use super::Token;

#[derive(Clone, Copy)]
pub enum Column<'a> {
    Int(&'a [i64]),
    Unsigned(&'a [u64]),
    Float(&'a [f64]),
    Bool(&'a [u8]),
    /// Each string is this many code points, padded with zeros.
    Str(&'a [u32], usize),
    Bytes(&'a [u8], usize),
    Instant(&'a [i64], u8),
}

impl<'a> Column<'a> {
    /// `buffer` holds what the array itself does not.
    #[inline(always)]
    pub fn get<'b>(self, row: usize, buffer: &'b mut Vec<u8>) -> Token<'b>
    where
        'a: 'b,
    {
        match self {
            Self::Int(numbers) => Token::Int(numbers[row]),
            Self::Float(numbers) => Token::Float(numbers[row]),
            Self::Bool(flags) => Token::Bool(flags[row] != 0),
            Self::Instant(ticks, unit) => Token::Instant { unit, ticks: ticks[row] },
            Self::Bytes(bytes, width) => Token::Bytes(unpadded(bytes, row, width)),
            Self::Unsigned(numbers) => i64::try_from(numbers[row]).map(Token::Int).unwrap_or_else(|_| {
                itoa::Buffer::new().format(numbers[row]).as_bytes().clone_into(buffer);
                Token::BigInt(buffer)
            }),
            Self::Str(points, width) => {
                buffer.clear();
                for &point in unpadded(points, row, width) {
                    match char::from_u32(point).unwrap_or(char::REPLACEMENT_CHARACTER) {
                        letter if letter.is_ascii() => buffer.push(letter as u8),
                        letter => buffer.extend_from_slice(letter.encode_utf8(&mut [0; 4]).as_bytes()),
                    }
                }
                Token::Str(buffer)
            }
        }
    }
}

fn unpadded<T: Default + PartialEq>(items: &[T], row: usize, width: usize) -> &[T] {
    let padded = &items[row * width..][..width];
    &padded[..padded.iter().rposition(|item| *item != T::default()).map_or(0, |last| last + 1)]
}

/// Collects values for as long as one array type holds them all exactly.
#[derive(Default)]
pub enum Collected {
    #[default]
    Nothing,
    Int(Vec<i64>),
    Float(Vec<f64>),
    Bool(Vec<bool>),
    Instant(Vec<i64>, u8),
    Mixed,
}

impl Collected {
    #[inline(always)]
    pub fn push(&mut self, value: Token) {
        match (&mut *self, value) {
            (Self::Int(numbers), Token::Int(number)) => numbers.push(number),
            (Self::Float(numbers), Token::Float(number)) => numbers.push(number),
            (Self::Mixed, _) => {}
            (_, Token::Int(number)) => self.append(Self::Int(vec![number])),
            (_, Token::Float(number)) => self.append(Self::Float(vec![number])),
            (_, Token::Bool(flag)) => self.append(Self::Bool(vec![flag])),
            (_, Token::Instant { unit, ticks }) => self.append(Self::Instant(vec![ticks], unit)),
            _ => *self = Self::Mixed,
        }
    }

    pub fn append(&mut self, other: Self) {
        let are_exact = |numbers: &[i64]| numbers.iter().all(|number| number.unsigned_abs() <= 1 << 53);
        let as_float = |number: &i64| *number as f64;
        match (&mut *self, other) {
            (_, Self::Nothing) => {}
            (Self::Nothing, other) => *self = other,
            (Self::Int(own), Self::Int(more)) => own.extend(more),
            (Self::Float(own), Self::Float(more)) => own.extend(more),
            (Self::Bool(own), Self::Bool(more)) => own.extend(more),
            (Self::Instant(own, unit), Self::Instant(more, same)) if *unit == same => own.extend(more),
            (Self::Float(own), Self::Int(more)) if are_exact(&more) => own.extend(more.iter().map(as_float)),
            (Self::Int(own), Self::Float(more)) if are_exact(own) => {
                *self = Self::Float(own.iter().map(as_float).chain(more).collect())
            }
            _ => *self = Self::Mixed,
        }
    }
}

/// Cells whose tokens are `like` one, but for their number or a float's bits.
#[derive(Clone, Copy)]
pub struct Numbers<'a> {
    pub like: Token<'static>,
    pub bits: &'a [i64],
    /// If some are `None`: a bitmap of the others, and the first cell's place in it.
    pub present: Option<(&'a [u8], usize)>,
}
