//! A value on its way into the table.

use crate::typed::Token;
use crate::typed::fixed::Decimal;
use crate::typed::time::Clock;

/// What a staged value is, and what a group holds.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct Held(u8);

impl Held {
    pub const NEW: Self = Self(0);
    pub const NOTHING: Self = Self(1);
    pub const INT: Self = Self(2);
    /// A group has a second float, which keeps a sum exact.
    pub const FLOAT: Self = Self(3);
    /// A decimal in a sum. A group also has the sum of its terms' magnitudes, which bounds every sum along the way.
    pub const TERM: Self = Self(4);
    pub const DECIMAL: Self = Self(5);
    pub const DURATION: Self = Self(6);
    pub const DATE: Self = Self(7);
    pub const DATE_TIME: Self = Self(8);
    pub const BYTES: Self = Self(9);
}

const QUARTER_HOUR: i32 = 900;
const UTC: i32 = 128;

/// Two plain numbers stay in registers, where an enum would be copied through memory at several times the cost.
#[derive(Clone, Copy)]
pub struct Staged {
    form: u16,
    pub(super) bits: i64,
}

impl Staged {
    /// A cell of `None`, which no aggregate takes.
    pub const NOTHING: Self = Self::new(Held::NOTHING, 0, 0);

    #[inline(always)]
    pub(super) const fn new(held: Held, detail: u8, bits: i64) -> Self {
        Self { form: u16::from_le_bytes([held.0, detail]), bits }
    }

    #[inline(always)]
    pub fn int(number: i64) -> Self {
        Self::new(Held::INT, 0, number)
    }

    #[inline(always)]
    pub fn float(number: f64) -> Self {
        Self::new(Held::FLOAT, 0, number.to_bits() as i64)
    }

    #[inline(always)]
    pub fn term(decimal: Decimal) -> Option<Self> {
        Some(Self::new(Held::TERM, u8::try_from(-decimal.exponent).ok()?, decimal.units))
    }

    /// Where the bytes of a value start and end in its batch.
    #[inline(always)]
    pub fn bytes(start: usize, end: usize) -> Self {
        Self::new(Held::BYTES, 0, start as i64 | (end as i64) << 32)
    }

    /// A value that is in the order of its bits, among those of its detail.
    #[inline(always)]
    pub fn counted(token: Token) -> Option<Self> {
        Some(match token {
            Token::Decimal(own) => Self::new(Held::DECIMAL, u8::try_from(-own.exponent).ok()?, own.units),
            Token::Duration(micros) => Self::new(Held::DURATION, 0, micros),
            Token::Date(days) => Self::new(Held::DATE, 0, days.into()),
            Token::DateTime(Clock { micros, offset: None }) => Self::new(Held::DATE_TIME, 0, micros),
            Token::DateTime(Clock { micros, offset: Some(offset) }) if offset % QUARTER_HOUR == 0 => {
                Self::new(Held::DATE_TIME, (UTC + offset / QUARTER_HOUR) as u8, micros)
            }
            _ => return None,
        })
    }

    #[inline(always)]
    pub(super) fn held(self) -> Held {
        Held(self.form as u8)
    }

    /// A decimal's places, or a time's offset.
    #[inline(always)]
    pub(super) fn detail(self) -> u8 {
        (self.form >> 8) as u8
    }

    #[inline(always)]
    pub(super) fn as_float(self) -> f64 {
        f64::from_bits(self.bits as u64)
    }

    #[inline(always)]
    pub(super) fn as_bytes(self, batch: &[u8]) -> &[u8] {
        &batch[self.bits as u32 as usize..(self.bits >> 32) as usize]
    }

    /// Of an integer, or of what `counted` or `term` made.
    #[inline(always)]
    pub(super) fn token(self) -> Token<'static> {
        let detail = i32::from(self.detail());
        match self.held() {
            Held::DECIMAL | Held::TERM => Token::Decimal(Decimal { units: self.bits, exponent: -detail }),
            Held::DURATION => Token::Duration(self.bits),
            Held::DATE => Token::Date(self.bits as i32),
            Held::DATE_TIME => Token::DateTime(Clock {
                micros: self.bits,
                offset: (detail > 0).then_some((detail - UTC) * QUARTER_HOUR),
            }),
            _ => Token::Int(self.bits),
        }
    }
}
