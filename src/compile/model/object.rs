//! An object is two words, so that it and an `Option` of it pass in registers. It owns nothing: it borrows from
//! the record, the arena or the program's constants. All that is `unsafe` about that is in this file.
#![allow(unsafe_code)]

use std::cell::Cell;
use std::marker::PhantomData;
use std::num::NonZeroU64;
use std::ptr;

use super::{Deque, Dict, Iter, List, Range, Set, Text, Values, View};
use crate::compile::M;
use crate::compile::call::{Closure, Partial};
use crate::compile::ops::{Decimal, Digest, Match, Pattern};
use crate::typed::time::Clock;

/// The low byte of `head` is a `Kind`, the next a flag, the next two a class, and its high half a length.
#[derive(Clone, Copy)]
pub struct Obj<'a> {
    head: NonZeroU64,
    word: *const u8,
    /// What it points to may be changed to hold other objects, so the lifetime is invariant.
    life: PhantomData<Cell<&'a ()>>,
}

pub type Slot<'a> = Cell<Obj<'a>>;

#[derive(Clone, Copy, Debug, PartialEq)]
#[repr(u8)]
pub enum Kind {
    /// No object: an unbound variable, an argument that was left out, or the end of an iterator.
    Absent = 1,
    None,
    Bool,
    Int,
    Float,
    Str,
    Bytes,
    /// A named tuple too.
    Tuple,
    List,
    Dict,
    Set,
    /// An integer past 64 bits.
    Big,
    Decimal,
    Date,
    Time,
    DateTime,
    Duration,
    Zone,
    /// Of a dataclass.
    Instance,
    Deque,
    Range,
    View,
    Values,
    Iterator,
    Closure,
    Operation,
    Partial,
    Pattern,
    Match,
    Digest,
}

/// Each character of the text is one byte. Equal texts have equal heads, so it is set whenever it is true.
const NARROW: u64 = 1 << 8;

/// A type that an object may point to.
///
/// # Safety
/// No other type, and no other constructor of `Obj`, may use its kind.
pub unsafe trait Held<'a>: Sized + 'a {
    const KIND: Kind;
}

macro_rules! held {
    ($($kind:ident: $type:ty,)*) => {$(
        // SAFETY: each kind is listed once, and the constructors below use only other kinds.
        unsafe impl<'a> Held<'a> for $type {
            const KIND: Kind = Kind::$kind;
        }
    )*};
}

held! {
    List: List<'a>,
    Dict: Dict<'a>,
    Set: Set<'a>,
    Decimal: Decimal,
    Deque: Deque<'a>,
    Range: Range,
    View: View<'a>,
    Values: Values<'a>,
    Iterator: Iter<'a>,
    Closure: Closure<'a>,
    Partial: Partial<'a>,
    Pattern: Pattern<'a>,
    Match: Match<'a>,
    Digest: Digest<'a>,
}

impl<'a> Obj<'a> {
    pub const ABSENT: Self = Self::number(Kind::Absent, 0, 0);
    pub const NONE: Self = Self::number(Kind::None, 0, 0);

    /// Neither a record nor an arena reaches 4 GB. A longer slice would be cut short, which is still safe.
    #[inline(always)]
    const fn pointing<T>(kind: Kind, flags: u64, length: usize, target: *const T) -> Self {
        let head = NonZeroU64::new(kind as u64 | flags | (length as u64) << 32).unwrap();
        Self { head, word: target.cast(), life: PhantomData }
    }

    #[inline(always)]
    const fn number(kind: Kind, detail: u32, number: i64) -> Self {
        Self::pointing(kind, 0, detail as usize, ptr::without_provenance::<u8>(number as usize))
    }

    #[inline(always)]
    pub fn kind(self) -> Kind {
        // SAFETY: `pointing` is the only constructor, and no flag is in the low byte.
        unsafe { std::mem::transmute(self.head.get() as u8) }
    }

    #[inline(always)]
    pub fn is(self, kind: Kind) -> bool {
        self.head.get() as u8 == kind as u8
    }

    #[inline(always)]
    fn detail(self) -> usize {
        (self.head.get() >> 32) as usize
    }

    #[inline(always)]
    fn word_if(self, kind: Kind) -> Option<i64> {
        self.is(kind).then_some(self.word.addr() as i64)
    }

    /// Whether both have the same two words.
    #[inline(always)]
    pub fn is_twin_of(self, other: Self) -> bool {
        self.head == other.head && self.word == other.word
    }

    /// Whether both have the same kind and length.
    #[inline(always)]
    pub fn has_head_of(self, other: Self) -> bool {
        self.head == other.head
    }

    #[inline(always)]
    pub fn of<T: Held<'a>>(target: &'a T) -> Self {
        Self::pointing(T::KIND, 0, 0, target)
    }

    #[inline(always)]
    pub fn get<T: Held<'a>>(self) -> Option<&'a T> {
        // SAFETY: only `of` makes an object of this kind, from a `&'a T`.
        self.is(T::KIND).then(|| unsafe { &*self.word.cast::<T>() })
    }

    #[inline(always)]
    pub const fn bool(flag: bool) -> Self {
        Self::number(Kind::Bool, 0, flag as i64)
    }

    #[inline(always)]
    pub const fn int(number: i64) -> Self {
        Self::number(Kind::Int, 0, number)
    }

    #[inline(always)]
    pub fn float(number: f64) -> Self {
        Self::number(Kind::Float, 0, number.to_bits() as i64)
    }

    /// An `int`, but no `bool`.
    #[inline(always)]
    pub fn as_int(self) -> Option<i64> {
        self.word_if(Kind::Int)
    }

    /// An `int` or a `bool`.
    #[inline(always)]
    pub fn whole(self) -> Option<i64> {
        self.as_int().or(self.word_if(Kind::Bool))
    }

    #[inline(always)]
    pub fn as_float(self) -> Option<f64> {
        self.word_if(Kind::Float).map(|bits| f64::from_bits(bits as u64))
    }

    /// The bytes must be UTF-8.
    #[inline(always)]
    pub fn str(bytes: &'a [u8]) -> Self {
        Self::from(Text { bytes, is_narrow: super::text::is_ascii(bytes), is_bytes: false })
    }

    #[inline(always)]
    pub fn bytes(bytes: &'a [u8]) -> Self {
        Self::from(Text { bytes, is_narrow: true, is_bytes: true })
    }

    /// A `str` or `bytes`.
    #[inline(always)]
    pub fn text(self) -> Option<Text<'a>> {
        let (is_bytes, is_narrow) = (self.is(Kind::Bytes), self.head.get() & NARROW != 0);
        let kind = if is_bytes { Kind::Bytes } else { Kind::Str };
        Some(Text { bytes: self.bytes_if(kind)?, is_narrow, is_bytes })
    }

    #[inline(always)]
    pub fn as_str(self) -> Option<&'a [u8]> {
        self.bytes_if(Kind::Str)
    }

    /// In two's complement, low byte first.
    pub fn big(bytes: &'a [u8]) -> Self {
        Self::pointing(Kind::Big, 0, bytes.len(), bytes.as_ptr())
    }

    pub fn as_big(self) -> Option<&'a [u8]> {
        self.bytes_if(Kind::Big)
    }

    #[inline(always)]
    fn bytes_if(self, kind: Kind) -> Option<&'a [u8]> {
        // SAFETY: the callers' kinds are made only from a `&'a [u8]` of at least this length.
        self.is(kind).then(|| unsafe { std::slice::from_raw_parts(self.word, self.detail()) })
    }

    /// Nothing may change the slots afterwards.
    #[inline(always)]
    pub fn tuple(items: &'a [Slot<'a>]) -> Self {
        Self::pointing(Kind::Tuple, 0, items.len(), items.as_ptr())
    }

    /// A named tuple, or else a dataclass's instance, of a class that is numbered from 1.
    pub fn instance(class: u16, is_tuple: bool, fields: &'a [Slot<'a>]) -> Self {
        let kind = if is_tuple { Kind::Tuple } else { Kind::Instance };
        Self::pointing(kind, u64::from(class) << 16, fields.len(), fields.as_ptr())
    }

    /// 0 unless it is a named tuple or an instance.
    #[inline(always)]
    pub fn class(self) -> u16 {
        (self.head.get() >> 16) as u16
    }

    #[inline(always)]
    pub fn as_tuple(self) -> Option<&'a [Slot<'a>]> {
        self.fields().filter(|_| self.is(Kind::Tuple))
    }

    /// Those of a tuple or an instance.
    #[inline(always)]
    pub fn fields(self) -> Option<&'a [Slot<'a>]> {
        // SAFETY: these kinds are made only from a `&'a [Slot<'a>]` of at least this length.
        (self.is(Kind::Tuple) || self.is(Kind::Instance))
            .then(|| unsafe { std::slice::from_raw_parts(self.word.cast(), self.detail()) })
    }

    /// Days since 1970.
    pub fn date(days: i32) -> Self {
        Self::number(Kind::Date, 0, days.into())
    }

    pub fn as_date(self) -> Option<i32> {
        self.word_if(Kind::Date).map(|days| days as i32)
    }

    pub fn datetime(clock: Clock) -> Self {
        Self::number(Kind::DateTime, clock.zone_code() as u32, clock.micros)
    }

    pub fn time(clock: Clock) -> Self {
        Self::number(Kind::Time, clock.zone_code() as u32, clock.micros)
    }

    /// That of a datetime or a time.
    #[inline(always)]
    pub fn clock(self) -> Option<Clock> {
        Some(Clock::coded(self.detail() as u64, self.word_if(Kind::DateTime).or(self.word_if(Kind::Time))?))
    }

    pub fn duration(micros: i64) -> Self {
        Self::number(Kind::Duration, 0, micros)
    }

    pub fn as_duration(self) -> Option<i64> {
        self.word_if(Kind::Duration)
    }

    /// A `timezone` with no name, so many seconds east.
    pub fn zone(offset: i32) -> Self {
        Self::number(Kind::Zone, 0, offset.into())
    }

    pub fn as_zone(self) -> Option<i32> {
        self.word_if(Kind::Zone).map(|offset| offset as i32)
    }

    /// The function of this number in the table of operations.
    pub fn operation(number: usize) -> Self {
        Self::number(Kind::Operation, 0, number as i64)
    }

    pub fn as_operation(self) -> Option<usize> {
        self.word_if(Kind::Operation).map(|number| number as usize)
    }
}

impl<'a> From<Text<'a>> for Obj<'a> {
    #[inline(always)]
    fn from(Text { bytes, is_narrow, is_bytes }: Text<'a>) -> Self {
        let kind = if is_bytes { Kind::Bytes } else { Kind::Str };
        Self::pointing(kind, NARROW * u64::from(is_narrow), bytes.len(), bytes.as_ptr())
    }
}

/// The start of a buffer, which is never written again, and the room after it.
pub struct Buffer<'a> {
    start: *mut u8,
    used: usize,
    size: usize,
    life: PhantomData<&'a mut [u8]>,
}

impl<'a> Buffer<'a> {
    pub fn new(room: &'a mut [u8]) -> Self {
        Self { start: room.as_mut_ptr(), used: 0, size: room.len(), life: PhantomData }
    }

    pub fn filled(&self) -> &'a [u8] {
        // SAFETY: these bytes are within the borrowed room, and `push` writes only after them.
        unsafe { std::slice::from_raw_parts(self.start, self.used) }
    }

    /// `None` if there is no room.
    pub fn push(&mut self, bytes: &[u8]) -> Option<()> {
        // SAFETY: these bytes are within the borrowed room, and `filled` has given none of them out.
        let room =
            unsafe { std::slice::from_raw_parts_mut(self.start.add(self.used), self.size - self.used) };
        room.get_mut(..bytes.len())?.copy_from_slice(bytes);
        self.used += bytes.len();
        Some(())
    }
}

/// An object that all threads share.
#[derive(Clone, Copy)]
pub struct Constant(Obj<'static>);

// SAFETY: all that a constant reaches is frozen, and frozen objects refuse every write.
unsafe impl Send for Constant {}
// SAFETY: as above.
unsafe impl Sync for Constant {}

impl Constant {
    pub const ABSENT: Self = Self(Obj::ABSENT);

    /// Freezes the object. `None` if it holds something with a state of its own, such as an iterator.
    ///
    /// # Safety
    /// What it borrows must outlive every machine that it is given to.
    pub unsafe fn new(object: Obj) -> Option<Self> {
        object.freeze()?;
        Some(Self(Obj { head: object.head, word: object.word, life: PhantomData }))
    }

    #[inline(always)]
    pub fn get<'a>(self, _: M<'a>) -> Obj<'a> {
        Obj { head: self.0.head, word: self.0.word, life: PhantomData }
    }

    /// To look at while closures are built.
    pub fn peek<T>(self, look: impl for<'a> FnOnce(Obj<'a>) -> T) -> T {
        look(self.0)
    }
}

impl Obj<'_> {
    fn freeze(self) -> Option<()> {
        let all = |items: &[Slot]| items.iter().try_for_each(|item| item.get().freeze());
        match self.kind() {
            Kind::Tuple => all(self.as_tuple()?),
            Kind::List => all(self.get::<List>()?.freeze()),
            Kind::Dict | Kind::Set => {
                let table = self.table()?;
                table.freeze()?.freeze()?;
                table.entries().try_for_each(|(key, value)| key.freeze().and(value.freeze()))
            }
            Kind::Closure => all(self.get::<Closure>().filter(|closure| closure.parent.is_none())?.defaults),
            Kind::Partial => self.get::<Partial>()?.parts().try_for_each(Obj::freeze),
            Kind::Instance | Kind::Deque | Kind::View | Kind::Values => None,
            Kind::Iterator | Kind::Match | Kind::Digest => None,
            _ => Some(()),
        }
    }
}

const _: () = assert!(size_of::<Option<Obj>>() == 16);

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_buffer_gives_what_a_vector_would() {
        let (mut room, mut twin, mut earlier) = ([0; 40], Vec::new(), Vec::new());
        let mut buffer = Buffer::new(&mut room);
        for length in 0..12 {
            let bytes = vec![length as u8; length];
            let fits = twin.len() + length <= 40;
            assert_eq!(buffer.push(&bytes).is_some(), fits);
            twin.extend(bytes.into_iter().filter(|_| fits));
            earlier.push((buffer.filled(), twin.len()));
        }
        assert!(earlier.iter().all(|(filled, length)| **filled == twin[..*length]));
    }
}
